//! The commands that need no cluster.

use serde_json::{Value, json};

use super::{desk_with, errors};
use crate::support::{Desk, operators::rope};

const SUBSCRIBE: &str = "subscribe c --olm-v1 --package rope --image example.com/c:1 -o json";

/// The versions that a plan goes through, and the codes of its errors.
fn way(desk: &Desk, arguments: &str) -> String {
    let plan = desk
        .run(&format!("plan --olm-v1 --package rope -o json {arguments}"))
        .json();
    let steps = plan["steps"].as_array().unwrap().iter();
    let versions = steps.map(|step| step["bundles"][0]["version"].as_str().unwrap());
    Vec::from_iter(versions.chain(errors(&plan))).join(" ")
}

#[test]
fn resolution_knows_no_default_channel_and_no_pin_two_edges_away() {
    let both = |major| rope(major).channels("stable,fast");
    let desk = desk_with(&[both(1), both(2), rope(3).channels("fast")]);
    for (arguments, expected) in [
        ("", "3.0.0"),
        ("--channel stable", "2.0.0"),
        ("--version ^1", "1.0.0"),
        ("--version 1.x||2.x", "2.0.0"),
        ("--version 4.x", "unknown-starting-csv"),
        ("--from 1.0.0", "2.0.0 3.0.0"),
        ("--from 1.0.0 --version <3", "2.0.0"),
        ("--from 1.0.0 --version 3.0.0", "stranded"),
        ("--from 1.0.0 --version 3.0.0 --self-certified", "3.0.0"),
    ] {
        assert_eq!(
            way(&desk, &format!("c {arguments}")),
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn a_deprecated_bundle_comes_last_and_can_bar_the_way() {
    let desk = desk_with(&[rope(1), rope(2), rope(3)]);
    desk.ok("render c --out fbc");
    let deprecate = |name: &str| {
        let entry = json!({"reference": {"schema": "olm.bundle", "name": name}, "message": "old"});
        let blob = json!({"schema": "olm.deprecations", "package": "rope", "entries": [entry]});
        desk.write("fbc/rope/deprecations.json", blob.to_string());
    };
    deprecate("rope.v3.0.0");
    assert!(way(&desk, "fbc").starts_with("2.0.0"));
    deprecate("rope.v2.0.0");
    assert_eq!(way(&desk, "fbc --from 1.0.0"), "stranded");
}

#[test]
fn a_graph_that_only_opm_refuses_is_followed_as_it_is_written() {
    let desk = Desk::new();
    let bundle = |major| {
        let property = json!({"type": "olm.package", "value": {"packageName": "rope", "version": format!("{major}.0.0")}});
        json!({"schema": "olm.bundle", "package": "rope", "name": format!("r{major}"), "image": "example.com/r", "properties": [property]})
    };
    for (entries, arguments, expected) in [
        (json!([{"name": "r1"}, {"name": "r2"}]), "", "2.0.0"),
        (
            json!([{"name": "r1"}, {"name": "r2"}]),
            "--from 1.0.0",
            "stranded",
        ),
        (json!([{"name": "r1"}]), "", "2.0.0"),
        (json!([{"name": "r1"}]), "--channel stable", "1.0.0"),
        (
            json!([{"name": "r1", "replaces": "r2"}, {"name": "r2", "replaces": "r1"}]),
            "--from 1.0.0",
            "2.0.0",
        ),
    ] {
        let package = json!({"schema": "olm.package", "name": "rope", "defaultChannel": "stable"});
        let channel = json!({"schema": "olm.channel", "package": "rope", "name": "stable", "entries": entries});
        desk.write(
            "fbc.json",
            [package, channel, bundle(1), bundle(2)]
                .map(|blob| blob.to_string())
                .join("\n"),
        );
        assert_eq!(
            way(&desk, &format!("fbc.json {arguments}")),
            expected,
            "{entries} {arguments}"
        );
    }
}

#[test]
fn an_empty_file_among_the_manifests_is_no_refusal() {
    let desk = desk_with(&[rope(1)]);
    desk.write("c/rope/1/manifests/more.yaml", "# Nothing yet.\n");
    desk.ok("validate c --olm-v1");
    desk.write("c/rope/1/manifests/README.md", "It ties knots.\n");
    desk.fails("validate c --olm-v1", "README.md");
}

#[test]
fn a_certificate_mount_that_olm_does_not_replace_is_told() {
    let is_told = |folder: &str| {
        let webhook = json!({"type": "ValidatingAdmissionWebhook", "generateName": "a.example.com", "deploymentName": "rope",
            "containerPort": 443, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
        let desk = desk_with(&[rope(1).spec(json!({"webhookdefinitions": [webhook]}))]);
        let file = "c/rope/1/manifests/csv.json";
        let mut csv: Value = serde_json::from_str(&desk.read(file)).unwrap();
        let pod = &mut csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"];
        pod["volumes"] = json!([{"name": "own", "secret": {"secretName": "own"}}]);
        pod["containers"][0]["volumeMounts"] = json!([{"name": "own", "mountPath": folder}]);
        desk.write(file, csv.to_string());
        let report = desk.run("validate c --olm-v1 -o json").stdout;
        report.contains("leaves beside its own certificate")
    };
    assert!(is_told("/tmp/k8s-webhook-server/serving-certs/"));
    assert!(!is_told("/tmp/k8s-webhook-server/serving-certs"));
}

#[test]
fn a_feature_gate_admits_one_namespace_but_no_dependency() {
    const GATE: &str = "--feature-gate SingleOwnNamespaceInstallSupport";
    let desk = desk_with(&[rope(1).modes(&["OwnNamespace"])]);
    desk.fails("validate c --olm-v1", "SingleOwnNamespaceInstallSupport");
    desk.ok(&format!("validate c --olm-v1 {GATE}"));
    desk.catalog("c", &[rope(1).needs("rope", ">=1.0.0")]);
    desk.fails(
        &format!("validate c --olm-v1 {GATE}"),
        "no feature gate admits them",
    );
}

/// Whether a role among the objects grants a verb on a resource, or else on the object of that name.
fn grants(objects: &Value, verb: &str, resource: &str, name: Option<&str>) -> bool {
    let holds = |list: &Value, item: &str| {
        list.as_array()
            .is_some_and(|all| all.contains(&item.into()))
    };
    let roles = objects["items"].as_array().unwrap().iter();
    let mut rules = roles.filter_map(|one| one["rules"].as_array()).flatten();
    rules.any(|rule| {
        let names = &rule["resourceNames"];
        holds(&rule["verbs"], verb)
            && holds(&rule["resources"], resource)
            && (names.is_null() || name.is_some_and(|name| holds(names, name)))
    })
}

#[test]
fn the_installer_gets_what_each_version_on_the_way_needs_and_no_more() {
    let second = rope(2).ships("v1", "ConfigMap", json!({"metadata": {"name": "passing"}}));
    let third = rope(3).rights("clusterPermissions", "nodes", &["list"]);
    let desk = desk_with(&[rope(1), second, third]);
    let whole_way = desk.run(&format!("{SUBSCRIBE} --version 1.0.0")).json();
    for (verb, resource, name, is_granted) in [
        ("create", "configmaps", None, true),
        ("watch", "configmaps", None, true),
        ("delete", "configmaps", Some("passing"), true),
        ("delete", "configmaps", Some("another"), false),
        ("patch", "deployments", Some("rope"), true),
        ("patch", "deployments", None, false),
        ("list", "nodes", None, true),
        ("get", "nodes", None, false),
        ("update", "clusterextensions/finalizers", Some("rope"), true),
        ("escalate", "clusterroles", None, false),
        ("list", "secrets", None, false),
    ] {
        assert_eq!(
            grants(&whole_way, verb, resource, name),
            is_granted,
            "{verb} {resource} {name:?}"
        );
    }
    assert!(!whole_way.to_string().contains('*'));
    assert!(!grants(
        &desk.run(SUBSCRIBE).json(),
        "create",
        "configmaps",
        None
    ));
    let from_second = desk.run(&format!("{SUBSCRIBE} --from 2.0.0")).json();
    assert!(grants(
        &from_second,
        "delete",
        "configmaps",
        Some("passing")
    ));
}

#[test]
fn subscribe_prints_what_fits_together_or_nothing() {
    let desk = desk_with(&[rope(1)]);
    insta::assert_snapshot!(desk.ok(&SUBSCRIBE.replace("json", "yaml")));
    assert!(
        desk.ok(&SUBSCRIBE.replace("/c:1", ":5000/c"))
            .contains("example.com:5000/c:latest")
    );
    desk.fails(&format!("{SUBSCRIBE} --version 1.x.y"), "1.x.y");
    desk.catalog("c", &[rope(1).modes(&["MultiNamespace"])]);
    let refused = desk.run(SUBSCRIBE);
    assert_eq!((refused.code, &*refused.stdout), (Some(1), ""));
}
