//! The commands that `doctor` gives as fixes. `.ci/olm/stuck.sh` pastes them under a real OLM.

use serde_json::{Value, json};

use crate::support::{
    Desk,
    api_server::{ApiServer, merge},
    olm_objects::{HEAD, ago, catalog, csv, group, healthy, plan, subscription},
};

/// The fix of the first error in these saved objects.
fn fix_for(items: &[Value]) -> Value {
    let desk = Desk::new();
    desk.write("saved.json", Value::from(items).to_string());
    let report = desk.json("doctor -f saved.json --context prod");
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings.find(|one| one["severity"] == "error").unwrap()["fix"].clone()
}

#[test]
fn a_new_plan_keeps_the_installed_version_and_needs_to_know_it() {
    let next = "lighthouse.v2.0.0";
    let failed =
        json!({"spec": {"clusterServiceVersionNames": [next]}, "status": {"phase": "Failed"}});
    let upgrading = json!({"status": {"state": "UpgradePending", "currentCSV": next}});
    let objects = [
        group(json!({})),
        subscription(upgrading),
        plan(failed),
        csv(json!({})),
    ];
    let fix = fix_for(&objects);
    let command = fix["command"].as_str().unwrap();
    assert!(
        command
            .starts_with("kubectl --context prod -n ops patch subscriptions.operators.coreos.com/")
    );
    assert!(
        command.contains(&format!("\"installedCSV\":\"{HEAD}\"")),
        "{command}"
    );
    assert_eq!(fix["destroys"], Value::Null);
    assert_eq!(fix_for(&objects[..3]), Value::Null);
}

#[test]
fn a_group_is_not_changed_under_an_operator_that_runs() {
    let unfit = csv(json!({
        "spec": {"installModes": [{"type": "OwnNamespace", "supported": true}]},
        "status": {"phase": "Failed", "reason": "UnsupportedOperatorGroup"},
    }));
    let modes =
        ["OwnNamespace", "AllNamespaces"].map(|mode| json!({"type": mode, "supported": true}));
    let running =
        csv(json!({"metadata": {"name": "buoy.v0.2.0"}, "spec": {"installModes": modes}}));
    let objects = [
        catalog(json!({})),
        group(json!({})),
        subscription(json!({})),
        unfit,
        running,
    ];
    let changes_group = |objects| {
        fix_for(objects)["command"]
            .as_str()
            .unwrap()
            .contains("operatorgroups")
    };
    assert!(changes_group(&objects[..4]));
    assert!(!changes_group(&objects));
}

#[test]
fn the_same_fault_of_two_versions_shows_both_fixes() {
    let desk = Desk::new();
    let failed = |name| {
        let status = json!({"phase": "Failed", "reason": "InvalidInstallModes"});
        csv(json!({"metadata": {"name": name}, "status": status}))
    };
    desk.write(
        "saved.json",
        json!([failed("a.v1.0.0"), failed("a.v2.0.0")]).to_string(),
    );
    let said = desk.run("doctor -f saved.json").stdout;
    assert_eq!(said.matches("kubectl -n ops delete").count(), 2, "{said}");
}

#[test]
fn a_fix_names_its_cluster_and_what_it_destroys_and_keeps_names_as_text() {
    let name = "--all $(touch oops) 'x'";
    let desk = Desk::new();
    let cluster = ApiServer::start(&desk);
    healthy().into_iter().for_each(|object| cluster.put(object));
    let mut second = cluster.only("OperatorGroup");
    merge(
        &mut second,
        &json!({"metadata": {"name": name, "creationTimestamp": ago(0)}}),
    );
    cluster.put(second);
    let report = desk.json("doctor --kubeconfig kubeconfig --context test --objects-only");
    let fix = &report["findings"][0]["fix"];
    assert_eq!(fix["destroys"], format!("the OperatorGroup {name}"));

    let command = fix["command"].as_str().unwrap();
    let words = desk.shell(&format!(
        "kubectl() {{ printf '%s\\n' \"$@\"; }}; {command}"
    ));
    let kubeconfig = desk.path("kubeconfig").canonicalize().unwrap();
    let target = format!("operatorgroups.operators.coreos.com/{name}");
    let chosen = [
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
        "--context",
        "test",
    ];
    let wanted = [chosen, ["-n", "ops", "delete", &target]].concat();
    assert_eq!(Vec::from_iter(words.stdout.lines().take(8)), wanted);
    assert_eq!(cluster.take_writes(), [""; 0]);
}
