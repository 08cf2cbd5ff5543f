//! How a server follows an image, a git branch or another server, and what it does while one is down.
//!
//! `.ci/checks/polling.sh` does the same two hundred times over, under load.

use std::fs;

use rustix::process::Signal;

use crate::{
    images::{desk, push_to},
    support::{
        Desk, Fault, Front, Line, Registry, Server, eventually, files,
        git::{self, ok},
    },
};

const FLAGS: &str = "--poll 20ms --http 127.0.0.1:0";
const HEAD_CSV: &str = "c/lighthouse/2.0.0/manifests/csv.yaml";

/// The server shows that it is out of date, in its metrics and on its page, and `words` say why.
async fn shows_failure(server: &mut Server, words: &str) {
    server.logged(words).await;
    eventually(&format!("the page said {words:?}"), async || {
        server.get("/findings").await.contains(words)
    })
    .await;
    assert_eq!(server.metric("out_of_date").await, 1);
    assert!(server.metric("failed_reloads_total").await > 0);
    assert!(
        server
            .get("/")
            .await
            .contains("the last good state is served")
    );
}

async fn recovers(server: &mut Server) {
    eventually("the server was up to date", async || {
        server.metric("out_of_date").await == 0
    })
    .await;
}

/// Waits until `count` has risen by five.
async fn five_more(mut count: impl AsyncFnMut() -> usize) {
    let before = count().await;
    eventually("five more polls came", async || count().await >= before + 5).await;
}

#[tokio::test]
async fn follows_a_tag_with_one_request_a_poll_and_keeps_no_old_image() {
    let (desk, registry) = (desk(), Registry::with_login("keeper:open-sesame"));
    desk.write(
        ".docker/config.json",
        registry.auth_file("keeper:open-sesame"),
    );
    let image = format!("{}/c:v1 --plain-http", registry.address);
    desk.ok(&push_to("c --binary arm64", &image));
    let mut server = desk.serve(&format!("docker://{image} {FLAGS}")).await;
    let heads = || registry.requests("HEAD /v2/c/manifests/v1");
    let before = registry.requests_other_than("HEAD /v2/c/manifests/v1");
    five_more(async || heads()).await;
    assert_eq!(
        registry.requests_other_than("HEAD /v2/c/manifests/v1"),
        before
    );
    assert_eq!(server.metric("reloads_total").await, 0);

    let cached = files(&desk.path(".cache")).len();
    for (version, older) in [("2.1.0", "2.0.0"), ("2.2.0", "2.1.0")] {
        desk.lighthouse(&format!("c/lighthouse/{version}"), version, older);
        let pinned = desk.ok(&push_to("c --binary arm64", &image));
        server
            .reaches("lighthouse", &format!("lighthouse.v{version}"))
            .await;
        server
            .logged(pinned.trim().split_once('@').unwrap().1)
            .await;
    }
    assert_eq!(files(&desk.path(".cache")).len(), cached);
}

#[tokio::test]
async fn a_registry_that_states_no_digest_or_asks_for_rest_is_followed_too() {
    let (desk, registry) = (desk(), Registry::start());
    registry.leave_out("docker-content-digest");
    let image = format!("{}/c:v1 --plain-http", registry.address);
    desk.ok(&push_to("c", &image));
    let mut server = desk.serve(&format!("docker://{image} {FLAGS}")).await;
    desk.ok(&push_to("c/buoy", &image));
    server.reaches("lighthouse", "").await;
    assert!(registry.requests("HEAD /v2/c/manifests/") <= 1);

    registry.fail_once("GET /v2/c/manifests/v1", Fault::RetryAfter("7200"));
    shows_failure(&mut server, "left alone for 2 h").await;
    let before = registry.requests("");
    five_more(async || server.metric("reloads_total").await).await;
    assert_eq!(registry.requests(""), before);
}

#[tokio::test]
async fn an_outage_or_a_broken_image_keeps_the_last_good_catalog_also_over_a_restart() {
    let (desk, registry) = (desk(), Registry::start());
    let front = Front::start(&registry.address, None);
    let image = format!("{}/c:v1 --plain-http", registry.address);
    desk.ok(&push_to("c", &image));
    let source = format!("docker://{}/c:v1 --plain-http --index i.db", front.address);
    let mut server = desk.serve(&format!("{source} {FLAGS}")).await;

    let mut manifest = registry.manifest("c", "v1");
    manifest["layers"].as_array_mut().unwrap().pop();
    registry.put_manifest("c", "v1", &manifest);
    shows_failure(&mut server, "neither a catalog nor a bundle").await;
    front.set(Line::Down);
    shows_failure(&mut server, "the connection to").await;
    assert_eq!(server.head("buoy").await, "buoy.v0.2.0");

    drop(server);
    desk.remove(".cache");
    let other_tag = source.replace(":v1", ":v10");
    desk.fails(
        &format!("serve {other_tag} {FLAGS} --listen 127.0.0.1:0"),
        "the connection to",
    );
    assert_eq!(desk.serve(&source).await.head("buoy").await, "buoy.v0.2.0");
    let mut server = desk.serve(&format!("{source} {FLAGS}")).await;
    shows_failure(&mut server, "the connection to").await;
    assert_eq!(server.head("buoy").await, "buoy.v0.2.0");

    desk.ok(&push_to("c/tugboat", &image));
    front.set(Line::Good);
    server.reaches("buoy", "").await;
    recovers(&mut server).await;
    server.logged("can be read again").await;

    // A source that says nothing at all holds up no restart either.
    drop(server);
    front.set(Line::Silent);
    let mut server = desk
        .serve(&format!("{source} {FLAGS} --network-timeout 1h"))
        .await;
    shows_failure(&mut server, "slow to arrive").await;
    front.set(Line::Good);
    recovers(&mut server).await;
}

#[tokio::test]
async fn follows_a_branch_through_broken_commits_an_outage_and_a_force_push() {
    let desk = Desk::new();
    let url = git::repository(&desk);
    let serve = format!("{url}#main:c {FLAGS} --index i.db");
    let mut server = desk.serve(&serve).await;
    desk.lighthouse("r/c/lighthouse/2.1.0", "2.1.0", "2.0.0");
    ok(&desk, "cd r; commit");
    server.reaches("lighthouse", "lighthouse.v2.1.0").await;

    // The sound part of a broken commit is served.
    ok(
        &desk,
        &format!("cd r; echo 'a: [' >{HEAD_CSV}; git rm -qr c/buoy; commit"),
    );
    shows_failure(&mut server, HEAD_CSV).await;
    server.reaches("buoy", "").await;
    drop(server);
    let mut server = desk.serve(&serve).await;
    shows_failure(&mut server, HEAD_CSV).await;
    assert_eq!(server.metric("bundles").await, 8);

    fs::rename(desk.path("r"), desk.path("away")).unwrap();
    shows_failure(&mut server, "git says").await;
    ok(&desk, "cd away; git rm -qr c; commit; cd ..; mv away r");
    shows_failure(&mut server, "has no folder or file").await;
    assert_eq!(server.head("lighthouse").await, "lighthouse.v2.1.0");

    ok(&desk, "cd r; git reset -q --hard HEAD~3");
    server.reaches("lighthouse", "lighthouse.v2.0.0").await;
    recovers(&mut server).await;
    server.signal(Signal::TERM);
    assert!(server.child.wait().unwrap().success());
    assert!(desk.path(".tmp").read_dir().unwrap().next().is_none());
}

#[tokio::test]
async fn an_unchanged_branch_is_only_listed_and_sighup_polls_at_once() {
    let desk = Desk::new();
    let url = git::repository(&desk);
    ok(&desk, "cd r; git tag -a v1 -m v1; git branch feature/v1");
    let mut command = desk.command(&format!("serve {url}#v1 {FLAGS} --listen 127.0.0.1:0"));
    let _server = Server::start(command.env("GIT_TRACE", desk.path("trace"))).await;
    let runs = |words: &str| {
        desk.read("trace")
            .matches(&format!("built-in: git {words}"))
            .count()
    };
    five_more(async || runs("ls-remote")).await;
    assert_eq!(runs("fetch"), 1);

    let server = desk.serve(&format!("{url} --poll 1h")).await;
    ok(&desk, "cd r; git rm -qr c/buoy; commit");
    server.signal(Signal::HUP);
    server.reaches("buoy", "").await;
}

#[tokio::test]
async fn follows_another_server_with_one_call_a_poll() {
    let desk = Desk::new();
    let mut upstream = desk.serve("c --watch --http 127.0.0.1:0").await;
    let front = Front::start(&upstream.address, None);
    let mut server = desk
        .serve(&format!("grpc://{} {FLAGS}", front.address))
        .await;
    let calls = |rpc| format!("grpc_calls_total{{rpc=\"{rpc}\",code=\"OK\"}}");
    five_more(async || upstream.metric(&calls("ListPackages")).await).await;
    assert_eq!(upstream.metric(&calls("ListBundles")).await, 1);

    // No listing shows this change.
    let before = server.get("/packages/buoy").await;
    let deprecation = "schema: olm.deprecations\npackage: buoy\nentries:\n- {reference: {schema: olm.package}, message: Adrift}";
    desk.write("c/buoy-deprecations.yaml", deprecation);
    assert!(!before.contains("Adrift"));
    eventually("the deprecation arrived", async || {
        server.get("/packages/buoy").await.contains("Adrift")
    })
    .await;

    front.set(Line::Down);
    shows_failure(&mut server, "the last good catalog stays").await;
    assert_eq!(server.head("buoy").await, "buoy.v0.2.0");
    let other = desk.serve("c/tugboat").await;
    front.lead_to(&other.address);
    server.reaches("buoy", "").await;
    recovers(&mut server).await;
}

#[tokio::test]
async fn follows_folders_layouts_and_archives_too() {
    let desk = desk();
    let targets = ["oci:out:v1", "docker-archive:a.tar"];
    let write = || targets.map(|target| desk.ok(&format!("image c --binary amd64 --to {target}")));
    write();
    let mut servers = Vec::new();
    for source in targets.into_iter().chain(["c"]) {
        servers.push(desk.serve(&format!("{source} --poll 20ms")).await);
    }
    desk.lighthouse("c/lighthouse/2.1.0", "2.1.0", "2.0.0");
    write();
    for server in servers {
        server.reaches("lighthouse", "lighthouse.v2.1.0").await;
    }
}

#[tokio::test]
async fn the_kept_index_stands_in_only_for_the_same_sources_and_flags() {
    let desk = Desk::new();
    desk.ok("index c --out r/stored.db");
    let url = git::repository(&desk);
    let line = |rest: &str| format!("{url}#main:stored.db {rest} --index i.db");
    // The first run leaves the same content, under another name.
    drop(desk.serve(&format!("{url}#:stored.db --index i.db")).await);
    drop(desk.serve(&line("")).await);
    fs::rename(desk.path("r"), desk.path("away")).unwrap();
    assert_eq!(
        desk.serve(&line("")).await.head("buoy").await,
        "buoy.v0.2.0"
    );
    for rest in ["--package buoy", "typo"] {
        let serve = format!("serve {} --listen 127.0.0.1:0 --poll 1s", line(rest));
        desk.fails(&serve, "made of other sources or with other flags");
    }
}

#[tokio::test]
async fn one_of_several_sources_that_goes_empty_loses_no_package() {
    let desk = Desk::new();
    fs::create_dir(desk.path("spare")).unwrap();
    fs::create_dir(desk.path("other")).unwrap();
    fs::rename(desk.path("c/tugboat"), desk.path("other/tugboat")).unwrap();
    let mut server = desk.serve(&format!("c other spare {FLAGS}")).await;
    fs::rename(desk.path("c/buoy"), desk.path("buoy")).unwrap();
    server.reaches("buoy", "").await;

    fs::rename(desk.path("other/tugboat"), desk.path("tugboat")).unwrap();
    shows_failure(&mut server, "no package is left in other").await;
    assert_ne!(server.head("tugboat").await, "");
    fs::rename(desk.path("tugboat"), desk.path("other/tugboat")).unwrap();
    recovers(&mut server).await;
}
