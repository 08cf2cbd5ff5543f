//! `doctor` on saved objects.

use serde_json::{Value, json};

use super::errors;
use crate::support::{
    Desk,
    api_server::{NAMESPACE, merge, object},
    olm_objects::ago,
};

fn condition(kind: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": message, "observedGeneration": 1, "lastTransitionTime": ago(600)})
}

/// The health and the errors of an installed extension whose last try has ended so.
fn diagnose(reason: &str, message: &str, patch: Value) -> (String, Value) {
    let metadata = json!({"generation": 1, "creationTimestamp": ago(600)});
    let conditions = [
        condition("Serving", "Available", ""),
        condition("Progressing", "Succeeded", ""),
    ];
    let catalog = json!({"metadata": metadata, "spec": {"source": {"image": {"ref": "example.com/c:1"}}}, "status": {"conditions": conditions}});
    let mut extension = json!({
        "metadata": metadata,
        "spec": {"namespace": NAMESPACE, "serviceAccount": {"name": "installer"}, "source": {"catalog": {"packageName": "rope"}}},
        "status": {
            "install": {"bundle": {"name": "rope.v1.0.0", "version": "1.0.0"}},
            "conditions": [condition("Installed", "Succeeded", ""), condition("Progressing", reason, message)],
        },
    });
    merge(&mut extension, &patch);
    let items = [
        object("ClusterCatalog", "all", catalog),
        object("ClusterExtension", "rope", extension),
    ];
    let desk = Desk::new();
    desk.write(
        "saved.json",
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
    );
    let report = desk.run("doctor -f saved.json -o json").json();
    let words = [report["health"].as_str().unwrap()]
        .into_iter()
        .chain(errors(&report));
    (Vec::from_iter(words).join(" "), report)
}

#[test]
fn only_success_with_the_latest_spec_is_healthy() {
    let stale = json!({"metadata": {"generation": 2}});
    assert_eq!(diagnose("Succeeded", "", json!({})).0, "healthy");
    for (reason, patch) in [
        ("Succeeded", stale),
        ("Succeeded", json!({"status": null})),
        ("Retrying", json!({})),
        ("Blocked", json!({})),
        ("OfALaterOlm", json!({})),
    ] {
        let (verdict, _) = diagnose(reason, "words that nobody knows", patch.clone());
        assert_eq!(verdict, "stuck stuck", "{reason} {patch}");
    }
}

#[test]
fn a_missing_right_comes_with_the_rule_to_add() {
    let words = r#"configmaps is forbidden: User "system:serviceaccount:ops:installer" cannot create resource "configmaps" in API group "" in the namespace "ops""#;
    let (verdict, report) = diagnose("Retrying", words, json!({}));
    assert_eq!(verdict, "stuck installer-rights");
    let mut findings = report["findings"].as_array().unwrap().iter();
    let command = findings
        .find_map(|one| one["fix"]["command"].as_str())
        .unwrap();
    for part in [
        r#""resources":["configmaps"]"#,
        r#""create""#,
        r#""name":"installer""#,
    ] {
        assert!(command.contains(part), "{command}");
    }
    // The rights let an upgrade go on, of which nothing is known.
    assert!(
        report.to_string().contains(r#""destroys":"any CRD"#),
        "{report}"
    );
}
