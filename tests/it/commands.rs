//! What each command shows a person.

use serde_json::json;

use crate::support::{Desk, Outcome};

fn transcript(desk: &Desk, lines: &[&str]) -> String {
    let one = |line: &&str| {
        let Outcome {
            code,
            stdout,
            stderr,
        } = desk.run(line);
        format!(
            "$ olmcat {line}\n{stdout}{stderr}[exit {}]\n",
            code.unwrap()
        )
    };
    lines.iter().map(one).collect::<Vec<_>>().join("\n")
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
    insta::assert_snapshot!(transcript(
        &desk,
        &[
            "validate c",
            "validate c/buoy -o github",
            "validate c/buoy -o json",
            "validate nowhere"
        ]
    ));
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
        "",
        "--channel fast -o mermaid",
        "--channel stable -o dot",
        "--channel fats",
    ]
    .map(|flags| format!("graph c --package lighthouse {flags}"));
    insta::assert_snapshot!(transcript(
        &Desk::new(),
        &lines.each_ref().map(|line| line.trim())
    ));
}

#[test]
fn path() {
    let desk = Desk::new();
    let lines = [
        "1.0.0",
        "lighthouse.v1.1.1",
        "1.0.5 --channel fast -o json",
        "1.0.5",
        "1.2.0",
    ]
    .map(|from| format!("path c --package lighthouse --from {from}"));
    insta::assert_snapshot!(transcript(&desk, &lines.each_ref().map(String::as_str)));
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
    insta::assert_snapshot!(transcript(&Desk::new(), &lines));
}

#[test]
fn doctor() {
    let desk = Desk::new();
    let save = |status, csvs: &[(&str, &str)]| {
        let mut list = desk.json("subscribe c --package buoy --address a:50051");
        list["items"][3]["status"] = status;
        let csv = |(name, phase): &(&str, &str)| json!({"kind": "ClusterServiceVersion", "metadata": {"name": name, "namespace": "buoy"}, "spec": {"replaces": "buoy.v0.1.0"}, "status": {"phase": phase}});
        list["items"]
            .as_array_mut()
            .unwrap()
            .extend(csvs.iter().map(csv));
        desk.write("saved.json", format!("{list:#}"));
        transcript(&desk, &["doctor -f saved.json"])
    };
    let failed = |message: &str| json!([{"type": "ResolutionFailed", "status": "True", "message": format!("constraints not satisfiable: {message}")}]);
    let unreferenced =
        failed("clusterserviceversion buoy.v0.2.0 exists and is not referenced by a subscription");
    let unknown = failed(
        "no operators found in channel alpha of package buoy in the catalog referenced by subscription buoy, subscription buoy exists",
    );
    insta::assert_snapshot!(
        [
            save(json!({"conditions": unknown}), &[]),
            save(
                json!({"conditions": unreferenced}),
                &[("buoy.v0.2.0", "Succeeded")]
            ),
            // The same words in the middle of a healthy upgrade.
            save(
                json!({"conditions": unreferenced, "installedCSV": "buoy.v0.1.0"}),
                &[("buoy.v0.1.0", "Replacing"), ("buoy.v0.2.0", "Pending")]
            ),
        ]
        .join("\n")
    );
}

#[test]
fn colour_and_pipes() {
    let desk = Desk::new();
    let is_coloured = |variables: &str| {
        desk.shell(&format!("{variables} $0 list c"))
            .stdout
            .contains('\x1b')
    };
    assert_eq!(
        ["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(is_coloured),
        [false, true, false]
    );
    for line in ["render c", "list c", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::of(desk.command(line).stdout(writer));
        assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
    }
}
