//! What each command shows a person. The expected text is in `snapshots/`.

use serde_json::{Value, json};

use crate::support::{Desk, Outcome, PROJECT};

/// Runs each line, and shows it with its output and exit code as a terminal would.
fn transcript(desk: &Desk, lines: &[&str]) -> String {
    let mut runs = Vec::new();
    for line in lines {
        let Outcome {
            code,
            stdout,
            stderr,
        } = desk.run(line);
        let code = code.unwrap();
        runs.push(format!("$ olmcat {line}\n{stdout}{stderr}[exit {code}]\n"));
    }
    runs.join("\n")
}

#[test]
fn validate() {
    let desk = Desk::new();
    for version in ["1.0.0", "1.1.0", "1.2.0"] {
        desk.edit(
            &format!("c/lighthouse/{version}/manifests/crd.yaml"),
            "k8s.io/v1",
            "k8s.io/v1beta1",
        );
    }
    desk.edit(
        "c/tugboat/catalog.yaml",
        "replaces: tugboat.v1.0.0",
        "replaces: v1.0.0",
    );
    desk.edit("c/buoy/0.2.0/csv.yaml", "pause:3.10", "pause:%0A,\\e");
    let lines = [
        "validate c",
        "validate c/buoy -o github",
        "validate c/buoy -o json",
        "validate nowhere",
    ];
    insta::assert_snapshot!(transcript(&desk, &lines));
}

#[test]
fn list() {
    let lines = [
        "list c",
        "list c --package tugboat",
        "list c --provides buoy",
        "list c --images",
        "list c --package bouy",
    ];
    insta::assert_snapshot!(transcript(&Desk::new(), &lines));
}

#[test]
fn graph() {
    let lines = [
        "graph c --package lighthouse",
        "graph c --package lighthouse --channel fast -o mermaid",
        "graph c --package lighthouse --channel stable -o dot",
        "graph c --package lighthouse --channel fats",
    ];
    insta::assert_snapshot!(transcript(&Desk::new(), &lines));
}

#[test]
fn path() {
    let desk = Desk::new();
    let lines = [
        "path c --package lighthouse --from 1.0.0",
        "path c --package lighthouse --from lighthouse.v1.1.1",
        "path c --package lighthouse --from 1.0.5 --channel fast -o json",
        "path c --package lighthouse --from 1.0.5",
        "path c --package lighthouse --from 1.2.0",
    ];
    insta::assert_snapshot!(transcript(&desk, &lines));
    desk.edit(
        "c/lighthouse/1.1.0/manifests/csv.yaml",
        "  annotations:\n",
        "  annotations:\n    olm.skipRange: '>=1.2.0'\n",
    );
    desk.fails(
        "path c --package lighthouse --from 1.0.0",
        "round in a loop",
    );
}

#[test]
fn diff() {
    let desk = Desk::new();
    desk.copy("c", "new");
    desk.lighthouse("new/lighthouse/2.1.0", "2.1.0", "2.0.0");
    desk.edit(
        "new/lighthouse/2.1.0/manifests/crd.yaml",
        "name: v1",
        "name: v2",
    );
    desk.remove("new/tugboat");
    desk.remove("new/buoy/0.1.0");
    desk.edit("new/buoy/0.2.0/csv.yaml", "  replaces: buoy.v0.1.0\n", "");
    insta::assert_snapshot!(transcript(&desk, &["diff c new", "diff c c"]));
}

#[test]
fn subscribe() {
    let lines = [
        "subscribe c --package buoy --image example.com/c:1 --version 0.1.0",
        "subscribe c --package tugboat --address a:50051 --watch-namespace b",
        "subscribe c --package buoy",
    ];
    insta::assert_snapshot!(transcript(&Desk::new(), &lines).replace(PROJECT, "."));
}

/// Runs `doctor` on saved objects: a Subscription to buoy that does not resolve, for that `reason`,
/// and the CSVs with these names and phases.
fn diagnose(desk: &Desk, reason: &str, installed: Option<&str>, csvs: &[(&str, &str)]) -> String {
    let message = format!("constraints not satisfiable: {reason}");
    let failure = json!({"type": "ResolutionFailed", "status": "True", "message": message});
    let mut status = json!({"conditions": [failure]});
    if let Some(name) = installed {
        status["installedCSV"] = name.into();
    }
    let mut list = desk.json("subscribe c --package buoy --address a:50051");
    let items: &mut Vec<Value> = list["items"].as_array_mut().unwrap();
    let subscription = items.iter_mut().find(|item| item["kind"] == "Subscription");
    subscription.unwrap()["status"] = status;
    let catalog = items
        .iter_mut()
        .find(|item| item["kind"] == "CatalogSource");
    catalog.unwrap()["status"] = json!({"connectionState": {"lastObservedState": "READY"}});
    for (name, phase) in csvs {
        items.push(json!({
            "kind": "ClusterServiceVersion",
            "metadata": {"name": name, "namespace": "buoy"},
            "spec": {"replaces": "buoy.v0.1.0"},
            "status": {"phase": phase},
        }));
    }
    desk.write("saved.json", format!("{list:#}"));
    transcript(desk, &["doctor -f saved.json"])
}

#[test]
fn doctor() {
    const UNKNOWN: &str = "no operators found in channel alpha of package buoy in the catalog \
        referenced by subscription buoy, subscription buoy exists";
    const UNREFERENCED: &str =
        "clusterserviceversion buoy.v0.2.0 exists and is not referenced by a subscription";
    let desk = Desk::new();
    let upgrading = [("buoy.v0.1.0", "Replacing"), ("buoy.v0.2.0", "Pending")];
    let transcripts = [
        diagnose(&desk, UNKNOWN, None, &[]),
        diagnose(&desk, UNREFERENCED, None, &[("buoy.v0.2.0", "Succeeded")]),
        // OLM says the same in the middle of a healthy upgrade.
        diagnose(&desk, UNREFERENCED, Some("buoy.v0.1.0"), &upgrading),
    ];
    insta::assert_snapshot!(transcripts.join("\n"));
}

#[test]
fn a_pipe_gets_colour_only_on_request() {
    let desk = Desk::new();
    let is_coloured = |variables: &str| {
        let outcome = desk.shell(&format!("{variables} $0 list c"));
        outcome.stdout.contains('\x1b')
    };
    assert!(!is_coloured(""));
    assert!(is_coloured("CLICOLOR_FORCE=1"));
    assert!(!is_coloured("CLICOLOR_FORCE=1 NO_COLOR=1"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let desk = Desk::new();
    for line in ["render c", "list c", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::with_stdout(&mut desk.command(line), writer);
        assert_eq!(outcome.code, Some(0), "{line}");
        assert_eq!(outcome.stderr, "", "{line}");
    }
}

#[test]
fn a_mirror_needs_the_images_of_a_csv_that_a_file_based_catalog_does_not_list() {
    let images = Desk::new().ok("list c/tugboat --images");
    assert_eq!(images, "registry.k8s.io/pause:3.10\n");
}

#[test]
fn subscribe_warns_of_a_deprecated_version() {
    let desk = Desk::new();
    let line = "subscribe c --package tugboat --address example.com:50051";
    let warning = "tugboat.v1.0.0 is deprecated";
    assert!(
        desk.run(&format!("{line} --version 1.0.0"))
            .stderr
            .contains(warning)
    );
    assert_eq!(desk.run(line).stderr, "");
}

#[test]
fn subscribe_warns_of_an_address_that_no_pod_can_reach() {
    let printed = Desk::new().run("subscribe c --package buoy --address localhost:50051");
    assert!(
        printed
            .stderr
            .contains("localhost:50051 is that pod itself")
    );
}

#[test]
fn an_older_spelling_of_a_flag_does_the_same() {
    let desk = Desk::new();
    let push = |flag| {
        desk.ok(&format!(
            "image c/lighthouse/1.0.0 --bundle {flag} oci:out:v1"
        ))
    };
    assert_eq!(push("--out"), push("--to"));
    desk.write("saved.yaml", "apiVersion: v1\nkind: List\nitems: []\n");
    let diagnose = |flag| desk.run(&format!("doctor -f saved.yaml {flag} 1m"));
    let (new, old) = (diagnose("--timeout"), diagnose("--patience"));
    assert_ne!(new.code, Some(2), "{}", new.stderr);
    assert_eq!((new.code, new.stderr), (old.code, old.stderr));
}
