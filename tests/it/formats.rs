//! Tests `render`, and the filters, overlays and conversions that it shares with other commands.

use serde_json::{Value, json};

use crate::support::Desk;

fn blobs(text: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn nothing_is_lost_from_fbc_to_fbc() {
    let desk = Desk::new();
    let version = json!({"type": "olm.package", "value": {"packageName": "a", "version": "1.0.0"}});
    let written = [
        json!({"schema": "note", "text": "no package"}),
        json!({"schema": "olm.package", "name": "a", "defaultChannel": "on", "description": "yes", "properties": [{"type": "t", "value": 1}], "mine": 1}),
        json!({"schema": "olm.channel", "name": "on", "package": "a", "entries": [{"name": "a.v1", "skipRange": "<1.0.0", "mine": "010"}], "mine": [2]}),
        json!({"schema": "olm.bundle", "name": "a.v1", "package": "a", "image": "example.com/a", "mine": 3, "properties": [version, {"type": "olm.csv.metadata", "value": {"displayName": "A"}}]}),
        json!({"schema": "olm.deprecations", "package": "a", "entries": [{"reference": {"schema": "olm.package"}, "message": "Two\nlines"}]}),
    ];
    desk.write(
        "in.json",
        written.iter().map(Value::to_string).collect::<String>(),
    );
    desk.ok("render in.json -o yaml --out folder");
    desk.ok("index folder --out i.db");
    assert_eq!(blobs(&desk.ok("render i.db")), written);

    desk.write(
        "objects.json",
        desk.ok("render in.json --encoding bundle-object"),
    );
    assert!(desk.read("objects.json").contains("olm.bundle.object"));
    let converted = blobs(&desk.ok("render objects.json --encoding csv-metadata"));
    let csv_metadata = &converted[3]["properties"][1]["value"];
    assert_eq!(csv_metadata["displayName"], "A");
}

#[test]
fn filters_bring_dependencies_and_leave_a_valid_catalog() {
    let desk = Desk::new();
    for (flags, served, told) in [
        (
            "--package tugboat",
            "lighthouse:3 tugboat:2",
            "tugboat.v1.1.0 requires package lighthouse",
        ),
        (
            "--package tugboat --heads",
            "lighthouse:1 tugboat:1",
            "comes along",
        ),
        ("--package tugboat --no-dependencies", "tugboat:2", ""),
        (
            "--package lighthouse/fast@!=1.1.0",
            "lighthouse:4",
            "default channel is now fast",
        ),
        (
            "--package lighthouse@!=1.2.0 --package buoy",
            "buoy:2 lighthouse:4",
            "now replaces",
        ),
        ("--heads", "buoy:1 lighthouse:2 tugboat:1", ""),
    ] {
        let outcome = desk.run(&format!("render c {flags}"));
        assert!(outcome.stderr.contains(told), "{flags}: {}", outcome.stderr);
        desk.write("out.json", outcome.stdout);
        assert_eq!(desk.served("out.json"), served, "{flags}");
        assert_eq!(
            desk.codes("validate out.json --allow unmet-dependency"),
            [""; 0],
            "{flags}"
        );
    }
    desk.fails("render c --package buoy@>1.0.0", "it has 0.2.0 and 0.1.0");
}

#[test]
fn an_overlay_becomes_the_head_of_its_channels() {
    let desk = Desk::new();
    desk.write("published.json", desk.ok("render c"));
    desk.lighthouse("mine", "3.0.0", "1.1.0");
    desk.ok("index published.json --overlay mine --out i.db");
    for (channel, from) in [("stable", "1.2.0"), ("fast", "2.0.0")] {
        let command = format!("path i.db --package lighthouse --channel {channel} --from {from}");
        assert_eq!(
            desk.json(&command)["steps"],
            json!([{"name": "lighthouse.v3.0.0", "version": "3.0.0", "via": "replaces"}])
        );
    }
    assert_eq!(desk.codes("validate i.db"), [""; 0]);
}

#[test]
fn slim_touches_only_what_is_too_large() {
    let desk = Desk::new();
    desk.inflate("2.0.0", 2 << 20);
    desk.fails("validate c --strict", "--slim");
    let log = desk.run("index c --slim --out i.db").stderr;
    assert!(log.contains("so it fits now"), "{log}");
    desk.ok("validate i.db");
    let diff = desk.json("diff c i.db");
    assert_eq!(diff["changes"].as_array().unwrap().len(), 1);
}

#[test]
fn api_versions_change_only_on_request() {
    let desk = Desk::new();
    for (flags, wanted) in [("", "v1"), ("--kube-version 1.14", "v1beta1")] {
        desk.write("out.json", desk.ok(&format!("render c {flags}")));
        assert_eq!(
            desk.json("manifests out.json --package buoy")["items"][1]["apiVersion"],
            format!("apiextensions.k8s.io/{wanted}")
        );
    }
    desk.ok("validate out.json --kube-version 1.14");
}
