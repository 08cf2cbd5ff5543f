//! How `validate` reports: only what is new, as SARIF, and without the noise of old bundles.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{
    Desk,
    git::{ok, shell},
};

const OLD_CSV: &str = "c/lighthouse/1.1.0/manifests/csv.yaml";
const HEAD_CSV: &str = "c/lighthouse/2.0.0/manifests/csv.yaml";
const NOTHING: [&str; 0] = [];

/// The bundle, or else the code, of each finding that the script's last command reports.
#[track_caller]
fn reported(desk: &Desk, script: &str) -> Vec<String> {
    let report = shell(desk, &format!("{script} -o json")).json();
    let name = |found: &Value| {
        let name = found["bundle"].as_str().or(found["code"].as_str());
        name.unwrap().to_owned()
    };
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(name).collect()
}

fn break_image(desk: &Desk, csv: &str) {
    desk.edit(csv, " image: ", " image: no//");
}

/// A repository whose one commit has an error in lighthouse 1.1.0.
fn faulty_repository() -> Desk {
    let desk = Desk::new();
    break_image(&desk, OLD_CSV);
    desk.write(".gitattributes", "c/lighthouse export-ignore\n");
    ok(&desk, "commit");
    desk
}

#[test]
fn only_new_findings_are_reported_and_fail() {
    let desk = faulty_repository();
    let since = "olmcat validate c --strict --since HEAD";
    let closing = "0 errors and 0 warnings; left out 1 older finding, already there at HEAD";
    assert!(ok(&desk, since).stderr.contains(closing));

    desk.write(OLD_CSV, format!("# Moved.\n\n{}", desk.read(OLD_CSV)));
    ok(&desk, &format!("git mv {OLD_CSV} {OLD_CSV}.yml; {since}"));

    // The new version is not even tracked yet.
    desk.lighthouse("c/lighthouse/3.0.0", "3.0.0", "2.0.0");
    break_image(&desk, "c/lighthouse/3.0.0/manifests/csv.yaml");
    let since = "olmcat validate c --allow dropped-from-channel --since HEAD";
    assert_eq!(reported(&desk, since), ["lighthouse.v3.0.0"]);
    assert_eq!(shell(&desk, since).code, Some(1));
}

#[test]
fn a_new_head_does_not_renew_a_finding_about_the_channel() {
    let desk = Desk::new();
    desk.lighthouse("c/lighthouse/1.0.5", "1.0.5", "1.0.0");
    ok(&desk, "commit");
    assert!(reported(&desk, "olmcat validate c").contains(&"dropped-from-channel".into()));
    desk.lighthouse("c/lighthouse/1.3.0", "1.3.0", "1.2.0");
    let new = ok(&desk, "olmcat validate c --since HEAD").stdout;
    assert!(!new.contains("channel stable"), "{new}");
}

#[test]
fn a_source_may_be_named_in_any_way() {
    let desk = faulty_repository();
    break_image(&desk, HEAD_CSV);
    for script in [
        "olmcat validate ./c/",
        "olmcat validate \"$PWD/c\"",
        "olmcat validate c/buoy c/lighthouse c/tugboat/catalog.yaml c/tugboat/bundles.json",
        "cd c; olmcat validate .",
        "cd c/buoy; olmcat validate ../../c",
        "ln -s c link; olmcat validate link",
        "top=$PWD; cd /; olmcat validate \"$top/c\"",
        "GIT_DIR=.git GIT_INDEX_FILE=.git/index \"$OLMCAT\" validate c",
        &format!("git worktree add -q w; cp {HEAD_CSV} w/{HEAD_CSV}; olmcat validate w/c"),
    ] {
        let new = reported(&desk, &format!("{script} --since HEAD"));
        assert_eq!(new, ["lighthouse.v2.0.0"], "{script}");
    }
}

#[test]
fn the_repository_is_left_as_it_is_and_no_hook_runs() {
    let desk = faulty_repository();
    desk.write(".git/hooks/post-index-change", "#!/bin/sh\n>.git/ran\n");
    ok(&desk, "chmod +x .git/hooks/*; mkdir .tmp");
    ok(&desk, "git config core.splitIndex true");
    let before = desk.contents("");
    ok(&desk, "export TMPDIR=.tmp; olmcat validate c --since HEAD");
    assert!(desk.contents("") == before);
}

#[test]
fn it_works_as_a_hook_of_a_linked_worktree() {
    let desk = faulty_repository();
    let hook = "#!/bin/sh\nexec \"$OLMCAT\" validate c --since HEAD\n";
    desk.write(".git/hooks/pre-commit", hook);
    ok(&desk, "chmod +x .git/hooks/*; git worktree add -q w");
    ok(&desk, "cd w; echo >>c/buoy/package.yaml; git commit -qam a");
    break_image(&desk, &format!("w/{HEAD_CSV}"));
    let refused = shell(&desk, "cd w; git commit -qam b");
    assert!(refused.code == Some(1) && refused.stderr.contains(": 1 error"));
}

#[test]
fn a_link_leads_to_what_its_target_was_then() {
    for is_absolute in [false, true] {
        let desk = Desk::new();
        break_image(&desk, OLD_CSV);
        ok(&desk, "mv c/lighthouse shared");
        let absolute = desk.path("shared").canonicalize().unwrap();
        let target = if is_absolute {
            absolute
        } else {
            "../shared".into()
        };
        symlink(target, desk.path("c/lighthouse")).unwrap();
        ok(&desk, "commit");
        break_image(&desk, HEAD_CSV);
        let new = reported(&desk, "olmcat validate c --since HEAD");
        assert_eq!(new, ["lighthouse.v2.0.0"]);
    }
}

#[test]
fn a_submodule_is_read_at_the_commit_that_was_recorded() {
    let desk = Desk::new();
    break_image(&desk, OLD_CSV);
    ok(&desk, "(cd c; commit); mkdir top; cd top; git init -q");
    ok(&desk, "cd top; git submodule -q add ../c c; commit");
    break_image(&desk, &format!("top/{HEAD_CSV}"));
    ok(&desk, "cd top/c; commit");
    for source in [".", "c", "c/lighthouse"] {
        let script = format!("cd top; olmcat validate {source} --since HEAD");
        assert_eq!(reported(&desk, &script), ["lighthouse.v2.0.0"]);
    }
    let inside = "cd top/c; olmcat validate . --since HEAD";
    assert_eq!(reported(&desk, inside), NOTHING);

    let lost = shell(&desk, "cd top; rm c/.git; olmcat validate . --since HEAD");
    assert!(lost.stderr.contains("every finding counts as new"));
    assert_eq!(lost.code, Some(1));
}

#[test]
fn an_old_side_that_is_absent_or_unreadable_hides_nothing() {
    let desk = faulty_repository();
    let moved = shell(&desk, "cp -r c d; olmcat validate d --since HEAD");
    assert!(moved.code == Some(1) && moved.stderr.contains("d did not exist at HEAD"));

    desk.write("one.yaml", "kind: ConfigMap\napiVersion: v1\n");
    ok(&desk, "commit; cp c/tugboat/catalog.yaml one.yaml");
    let unread = shell(&desk, "olmcat validate one.yaml --since HEAD");
    assert!(unread.code == Some(1) && unread.stderr.contains("every finding counts as new"));

    desk.write("empty/README.md", "");
    let empty = reported(&desk, "commit; olmcat validate empty --since HEAD");
    assert_eq!(empty, ["empty-catalog"]);
}

#[test]
fn what_stands_in_the_way_is_named() {
    let desk = Desk::new();
    let fails = |script: &str, code, words: &str| {
        let outcome = shell(&desk, script);
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
        assert_eq!(outcome.code, Some(code), "{script}");
    };
    let since = "olmcat validate c --since";
    fails(&format!("{since} HEAD"), 1, "the git repository of c");
    ok(&desk, "commit; echo >>c/buoy/package.yaml; commit");
    fails(&format!("{since} nope"), 1, "no commit `nope`");
    fails(&format!("{since}=--all"), 1, "no commit `--all`");
    fails(&format!("{since}="), 1, "no commit ``");
    fails(&format!("PATH=/none; {since} HEAD"), 1, "cannot run git");
    let clone = "git clone -q --depth=1 \"file://$PWD\" s; cd s";
    fails(&format!("{clone}; {since} HEAD~"), 1, "fetch --unshallow");
    fails("olmcat validate x --since HEAD", 1, "cannot read x");
    for source in ["-", "docker://localhost/a", "grpc://localhost:1", "oci:c"] {
        let script = format!("olmcat validate {source} --since HEAD");
        fails(&script, 2, "not a file or a folder");
    }
}

#[test]
fn sarif_has_rules_and_places_from_the_top_of_the_repository() {
    let desk = Desk::new();
    desk.edit(HEAD_CSV, " image: ", " image: a[b](c){0}");
    ok(&desk, "git init -q; mv c 'c é#'; mkdir empty");
    let run = |script: &str| shell(&desk, &format!("{script} -o sarif")).json()["runs"][0].take();

    for script in ["olmcat validate \"$PWD\"/c*", "cd c*; olmcat validate ."] {
        let line = &shell(&desk, &format!("{script} -o json")).json()["findings"][0]["line"];
        let run = run(script);
        let (rule, result) = (&run["tool"]["driver"]["rules"][0], &run["results"][0]);
        assert_eq!([&rule["id"], &result["ruleId"]], ["invalid-image"; 2]);
        let meaning = rule["shortDescription"]["text"].as_str().unwrap();
        assert!(meaning.starts_with("An image reference is"));
        assert_eq!(result["level"], "error");
        let text = result["message"]["text"].as_str().unwrap();
        assert!(text.contains(r"a\[b\](c){{0}}") && text.contains("\nhelp: "));
        let uri = "c%20%C3%A9%23/lighthouse/2.0.0/manifests/csv.yaml";
        let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
        assert_eq!(result["locations"][0]["physicalLocation"], place);
    }

    let place = json!({"artifactLocation": {"uri": "."}, "region": {"startLine": 1}});
    let fileless = &run("olmcat validate empty")["results"][0];
    assert_eq!(fileless["locations"][0]["physicalLocation"], place);
    assert_eq!(run("olmcat diff c* c*")["results"], json!([]));
}

fn use_removed_crd_version(desk: &Desk, version: &str) {
    let crd = format!("c/lighthouse/{version}/manifests/crd.yaml");
    desk.edit(&crd, "k8s.io/v1\n", "k8s.io/v1beta1\n");
}

fn misspell_key(desk: &Desk, version: &str) {
    let csv = format!("c/lighthouse/{version}/manifests/csv.yaml");
    desk.edit(&csv, "\nspec:\n", "\nspec:\n  skip: []\n");
}

#[test]
fn warnings_about_old_bundles_are_counted_and_not_shown() {
    let desk = Desk::new();
    for version in ["1.0.0", "1.1.0"] {
        use_removed_crd_version(&desk, version);
        misspell_key(&desk, version);
    }
    let quiet = desk.run("validate c");
    assert_eq!((quiet.code, &*quiet.stdout), (Some(0), ""));
    let closing = "Not shown: 2 warnings, in 4 places (api-not-served, misspelt-key)";
    assert!(quiet.stderr.contains(closing), "{}", quiet.stderr);
    assert_eq!(desk.codes("validate c").len(), 4);
    assert_eq!(desk.ok("validate c -o github").lines().count(), 4);

    let versions = "the same in 1.0.0 and 1.1.0";
    assert!(desk.ok("validate c --all").contains(versions));
    desk.fails("validate c --strict", "2 warnings, in 4 places");
    assert!(desk.ok("validate c --kube-version 1.21").contains(versions));
    desk.fails("validate c --kube-version 1.34", "error[api-not-served]");

    misspell_key(&desk, "2.0.0");
    let shared = "the same in 1.0.0, 1.1.0 and 2.0.0";
    assert!(desk.ok("validate c").contains(shared));
}

#[test]
fn a_bundle_is_old_only_if_olm_cannot_use_it() {
    let shown = |change: &dyn Fn(&Desk)| {
        let desk = Desk::new();
        change(&desk);
        desk.ok("validate c")
    };
    let head = shown(&|desk| use_removed_crd_version(desk, "2.0.0"));
    assert!(head.contains("api-not-served"));

    let with_old_rbac = shown(&|desk| {
        let role = "apiVersion: rbac.authorization.k8s.io/v1beta1\nkind: Role\nmetadata: {name: a}";
        desk.write("c/lighthouse/1.0.0/manifests/role.yaml", role);
        misspell_key(desk, "1.0.0");
    });
    assert!(with_old_rbac.contains("misspelt-key"));

    let off_the_chain = shown(&|desk| {
        desk.lighthouse("c/lighthouse/1.0.5", "1.0.5", "1.0.0");
        misspell_key(desk, "1.0.5");
    });
    assert!(off_the_chain.contains("dropped-from-channel"));
    assert!(!off_the_chain.contains("misspelt-key"));
}
