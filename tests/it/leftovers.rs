//! What OLM says that `doctor` must not take at its word, such as what a healthy upgrade leaves behind.

use serde_json::{Value, json};

use crate::{
    stuck::{csv_after, diagnose, verdict},
    support::{
        Desk,
        api_server::object,
        olm_objects::{HEAD, ago, condition, csv, healthy, subscription},
    },
};

const HANDOVER: &str = "constraints not satisfiable: \
                        clusterserviceversion gone.v1 exists and is not referenced by a subscription";

/// The Subscription, which has had these conditions for an hour.
fn saying(conditions: &[(&str, &str)]) -> Value {
    let holding = |(kind, message): &(&str, &str)| json!({"type": kind, "status": "True", "message": message});
    let conditions = Value::from_iter(conditions.iter().map(holding));
    subscription(
        json!({"metadata": {"creationTimestamp": ago(3600)}, "status": {"conditions": conditions}}),
    )
}

fn judge(objects: &[Value]) -> String {
    verdict(&diagnose(objects.to_vec(), "--objects-only"))
}

#[test]
fn a_failed_resolution_that_the_objects_have_outgrown_does_not_count() {
    assert_eq!(
        judge(&[saying(&[("ResolutionFailed", HANDOVER)])]),
        "healthy: "
    );
}

#[test]
fn unpacking_after_a_slow_upgrade_counts_only_if_a_job_is_open() {
    let both = saying(&[("BundleUnpacking", ""), ("ResolutionFailed", HANDOVER)]);
    let job = |conditions: Value| {
        let container =
            json!({"name": "extract", "env": [{"name": "CONTAINER_IMAGE", "value": "a"}]});
        let spec = json!({"template": {"spec": {"containers": [container]}}});
        object(
            "Job",
            "a",
            json!({"spec": spec, "status": {"conditions": conditions}}),
        )
    };
    let complete = job(json!([{"type": "Complete", "status": "True"}]));
    assert_eq!(judge(&[both.clone(), complete]), "healthy: ");
    assert_eq!(
        judge(&[both.clone(), job(json!([]))]),
        "stuck: error bundle-unpacking"
    );

    let desk = Desk::new();
    let mut items = healthy();
    items.retain(|object| object["kind"] != "Subscription");
    items.push(both);
    desk.write("saved.json", Value::from(items).to_string());
    assert_eq!(
        verdict(&desk.json("doctor -f saved.json")),
        "unknown: warning not-checked"
    );
}

#[test]
fn unpacking_does_not_count_once_the_plan_is_made() {
    let mut planned = saying(&[("BundleUnpacking", "")]);
    planned["status"]["state"] = "UpgradePending".into();
    let starting = csv_after(&[("Installing", "InstallWaiting", 1)]);
    assert_eq!(judge(&[planned, starting]), "underWay: note installing");
}

#[test]
fn two_falls_for_different_reasons_are_no_loop() {
    let fall = |reason, age| [("Failed", reason, age), ("Succeeded", "", age)];
    let history = [
        fall("", 30),
        fall("RequirementsNotMet", 20),
        fall("ComponentUnhealthy", 1),
    ];
    assert_eq!(judge(&[csv_after(&history.concat())]), "healthy: ");
}

#[test]
fn csvs_that_all_give_way_to_each_other_are_stuck() {
    let ring = |names: &[&str]| {
        let replacing = |(name, older)| {
            let mut csv = csv_after(&[("Replacing", "BeingReplaced", 60)]);
            csv["metadata"]["name"] = json!(name);
            csv["spec"]["replaces"] = json!(older);
            csv
        };
        judge(&Vec::from_iter(
            names
                .iter()
                .zip(names.iter().cycle().skip(1))
                .map(replacing),
        ))
    };
    assert_eq!(ring(&[HEAD, "a"]), "stuck: error cycle");
    assert_eq!(ring(&[HEAD, "a", "b"]), "stuck: error stuck");
}

#[test]
fn a_csv_that_its_subscription_does_not_name_yet_is_no_orphan() {
    let mut next = csv_after(&[("Pending", "RequirementsUnknown", 0)]);
    next["metadata"]["name"] = "lighthouse.v2.0.0".into();
    next["spec"]["replaces"] = HEAD.into();
    let desk = Desk::new();
    let items = Value::from_iter(healthy().into_iter().chain([next]));
    desk.write("saved.json", items.to_string());
    let report = desk.json("doctor -f saved.json --catalog c");
    assert_eq!(verdict(&report), "underWay: note installing");
}

#[test]
fn a_csv_whose_crd_is_gone_has_not_succeeded_whatever_it_says() {
    let crds = json!({"owned": [{"name": "knots.example.com"}]});
    let owner = csv(json!({"spec": {"customresourcedefinitions": crds}}));
    let crd = object("CustomResourceDefinition", "knots.example.com", json!({}));
    let objects = [owner, crd];
    assert_eq!(judge(&objects), "healthy: ");
    assert_eq!(judge(&objects[..1]), "stuck: error owned-crd-missing");
}

#[test]
fn a_conflict_between_two_providers_is_no_unmet_dependency() {
    let cause = "constraints not satisfiable: bundle a.v1 requires an operator with package: b \
                 and with version in range: >=1.0.0, c/ops/stable/a.v1 and c/ops/stable/b.v1 provide Knot";
    let unresolved = subscription(condition("ResolutionFailed", cause));
    assert_eq!(judge(&[unresolved]), "stuck: error resolution-failed");
}
