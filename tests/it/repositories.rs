//! Git repositories as sources.

use std::os::unix::fs::symlink;

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{
    Desk, Front, Line, WHOLE, codes,
    git::{self, ok},
    operators::rope,
};

#[test]
fn a_branch_a_tag_a_commit_and_a_path_can_be_named() {
    let desk = Desk::new();
    let url = git::repository(&desk);
    let first = ok(
        &desk,
        "cd r; git tag -a v1 -m v1; git branch old/one; git rev-parse HEAD",
    )
    .stdout;
    ok(
        &desk,
        "cd r; git mv c/tugboat 'c/tug [boat]'; git rm -qr c/buoy; commit",
    );
    for (fragment, expected) in [
        ("", "lighthouse:5 tugboat:2"),
        ("#main:c/lighthouse/", "lighthouse:5"),
        ("#old/one", WHOLE),
        ("#v1:c", WHOLE),
        (&format!("#{}:c/buoy", first.trim()), "buoy:2"),
    ] {
        assert_eq!(
            desk.served(&format!("{url}{fragment}")),
            expected,
            "{fragment}"
        );
    }
    let odd_name = ok(&desk, &format!("olmcat list '{url}#:c/tug [boat]'"));
    assert!(odd_name.stdout.contains("tugboat"));
    assert_eq!(desk.digest(&format!("{url}#v1")), desk.digest("c"));

    desk.fails(
        &format!("list {url}#main:c/buoy"),
        r#"has no folder or file "c/buoy" at main"#,
    );
    desk.fails(&format!("list {url}#nope"), "couldn't find remote ref nope");
    desk.fails(&format!("list {url}/absent"), "git says");
    assert!(desk.path(".tmp").read_dir().unwrap().next().is_none());
}

#[test]
fn only_the_last_commit_and_the_named_path_are_fetched() {
    let desk = Desk::new();
    let url = git::repository(&desk);
    // The server could not send these two objects if it were asked for them.
    let lose = |name: &str| format!("rm -f .git/objects/$(git rev-parse {name} | sed 's,..,&/,')");
    let (parent, other_file) = (lose("HEAD~:notes.md"), lose("HEAD:c/buoy/package.yaml"));
    ok(
        &desk,
        "cd r; git config uploadpack.allowFilter true; echo 1 >notes.md; commit",
    );
    ok(&desk, &format!("cd r; echo 2 >notes.md; commit; {parent}"));
    assert_eq!(desk.served(&url), WHOLE);
    ok(&desk, &format!("cd r; {other_file}"));
    assert_eq!(desk.served(&format!("{url}#:c/tugboat")), "tugboat:2");
    desk.fails(&format!("list {url}"), "git says");
}

#[test]
fn every_command_reads_one_and_findings_name_its_files() {
    let desk = Desk::new();
    desk.copy(
        &format!("{}/tests/fixtures/plain", crate::support::PROJECT),
        "r/plain",
    );
    let url = git::repository(&desk);
    for line in [
        "render {}",
        "plan {} --package lighthouse --from 1.0.0",
        "path {} --package lighthouse --from 1.0.0",
        "graph {} --package lighthouse",
        "manifests {} --package tugboat",
        "subscribe {} --package buoy --address a:50051",
        "diff c {}",
    ] {
        let printed = desk.ok(&line.replace("{}", &format!("{url}#main:c")));
        assert_eq!(printed, desk.ok(&line.replace("{}", "c")), "{line}");
    }
    desk.ok(&format!(
        "bundle {url}#:plain --package anchor --version 1.0.0 --out anchor"
    ));

    ok(
        &desk,
        "cd r; git checkout -qb edit; echo 'a: [' >c/buoy/package.yaml; commit",
    );
    let report = desk.json(&format!("validate {url}#edit:c --since main"));
    let mut findings = report["findings"].as_array().unwrap().iter();
    let syntax = findings.find(|one| one["code"] == "syntax").unwrap();
    assert_eq!(syntax["file"], format!("{url}#edit:c/buoy/package.yaml"));
    desk.ok(&format!("validate {url}#edit:c --since edit"));
    desk.fails(&format!("diff {url}#edit:c --since main"), "buoy");
}

#[test]
fn each_release_in_one_is_a_catalog_of_its_own() {
    let desk = Desk::new();
    desk.catalog(
        "bundles",
        &[rope(1).spec(serde_json::json!({"minKubeVersion": "1.30.0"}))],
    );
    for release in ["4.16", "4.17"] {
        desk.ok(&format!("render bundles --out r/catalogs/v{release}"));
    }
    let source = format!("{}#main:catalogs", git::repository(&desk));
    let report = desk.json(&format!("validate {source}"));
    assert_eq!(codes(&report), ["error min-kube-version"]);
    assert_eq!(
        report["findings"][0]["file"],
        format!("{source}/v4.16/rope/catalog.json")
    );
    desk.ok(&format!("validate {source} --since main"));
}

#[test]
fn a_link_is_followed_within_the_repository_and_never_out_of_it() {
    const CRD: &str = "r/c/lighthouse/2.0.0/manifests/crd.yaml";
    let desk = Desk::new();
    let source = format!("{}#main:c", git::repository(&desk));
    let link_to = |target: &std::path::Path| {
        desk.remove(CRD);
        symlink(target, desk.path(CRD)).unwrap();
        ok(&desk, "cd r; commit");
    };
    desk.write("r/shared/crd.yaml", desk.read(CRD));
    link_to("../../../../shared/crd.yaml".as_ref());
    assert_eq!(desk.served(&source), WHOLE);

    desk.write("private.yaml", "token: [open-sesame");
    for target in [
        desk.path("private.yaml"),
        "../../../../../repository/config".into(),
    ] {
        link_to(&target);
        let said = desk.run(&format!("validate {source}")).stdout;
        assert!(
            said.contains("not in the repository") && !said.contains("sesame"),
            "{said}"
        );
        assert_eq!(desk.served(&source), "buoy:2 lighthouse:4 tugboat:2");
    }
}

#[test]
fn a_submodule_is_named_as_unread() {
    let desk = Desk::new();
    let url = git::repository(&desk);
    ok(
        &desk,
        "cd r; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),c/more; git commit -qm more",
    );
    assert_eq!(
        desk.codes(&format!("validate {url}")),
        ["warning ignored-file"]
    );
    assert_eq!(desk.codes(&format!("validate {url}#:c/buoy")), [""; 0]);
}

#[test]
fn a_silent_server_ends_the_command_and_no_message_holds_the_login() {
    let desk = Desk::new();
    git::repository(&desk);
    let front = Front::start("", None);
    let list = format!(
        "list git+http://open-sesame@{}/r --network-timeout 500ms",
        front.address
    );
    for (line, words) in [
        (Line::Silent, "git made no progress"),
        (Line::Down, "git says"),
    ] {
        front.set(line);
        let said = desk.run(&list).stderr;
        assert!(said.contains(words) && !said.contains("sesame"), "{said}");
    }
}

#[test]
fn a_refused_address_is_quoted_without_its_password() {
    let desk = Desk::new();
    for address in [
        "git+https://me:sesame@127.0.0.1:1/r#main~1",
        "git+https://me:open/sesame@127.0.0.1:1/r",
        "git+https://me:open#sesame@127.0.0.1:1/r",
        "https://me:sesame@127.0.0.1:1/r",
        "docker://me:sesame@127.0.0.1:1/r:v1",
    ] {
        let outcome = desk.run(&format!("list {address}"));
        let said = outcome.stderr;
        assert_eq!(outcome.code, Some(2), "{said}");
        assert!(
            said.contains("@127.0.0.1:1/r") && !said.contains("sesame"),
            "{said}"
        );
    }
}

#[test]
fn since_refuses_an_unknown_name_and_pairs_no_finding_with_that_of_another_file() {
    let desk = Desk::new();
    desk.write("r/c/a.json", r#"{"schema": "olm.package","#);
    let url = git::repository(&desk);
    ok(
        &desk,
        r#"cd r; git tag old; cp c/a.json c/b.json; echo '{"schema": "x"}' >c/a.json; commit"#,
    );
    desk.fails(&format!("validate {url}#main:c --since old"), "b.json");
    let line = format!("validate {url}#main:c/lighthouse --since nonsense");
    desk.fails(&line, "cannot use --since");
}

#[tokio::test]
async fn git_ends_with_the_command() {
    let desk = Desk::new();
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let line = format!("list git+http://{}/r", server.local_addr().unwrap());
    let mut child = desk.command(&line).spawn().unwrap();
    let (mut connection, _) = server.accept().await.unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    child.wait().unwrap();
    let mut nowhere = tokio::io::sink();
    let closed = tokio::io::copy(&mut connection, &mut nowhere);
    assert!(
        tokio::time::timeout(Duration::from_secs(30), closed)
            .await
            .is_ok()
    );
}
