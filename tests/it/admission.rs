//! `validate` refuses what an API server refuses. `tests/fixtures/admission/` holds the cases.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Desk, PROJECT};

fn groups(file: &str) -> Vec<Value> {
    let text = fs::read_to_string(format!("{PROJECT}/tests/fixtures/admission/{file}")).unwrap();
    serde_yaml::from_str(&text).unwrap()
}

fn changed(group: &Value, change: &Value) -> Value {
    let mut object = group["object"].clone();
    let place = object.pointer_mut(group["at"].as_str().unwrap()).unwrap();
    for (key, value) in change.as_object().unwrap() {
        place[key] = value.clone();
    }
    object
}

/// Writes a package whose one bundle holds the object, and a sound CSV unless that is one.
fn write_package(desk: &Desk, name: &str, object: &Value) {
    if object["kind"] != "ClusterServiceVersion" {
        let csv = &groups("csv.yaml")[0]["object"];
        desk.write(&format!("cases/{name}/manifests/csv.json"), csv.to_string());
    }
    desk.write(
        &format!("cases/{name}/manifests/object.json"),
        format!("{object:#}"),
    );
    let annotations = json!({"annotations": {
        "operators.operatorframework.io.bundle.mediatype.v1": "registry+v1",
        "operators.operatorframework.io.bundle.package.v1": name,
        "operators.operatorframework.io.bundle.channels.v1": "stable",
    }});
    desk.write(
        &format!("cases/{name}/metadata/annotations.yaml"),
        annotations.to_string(),
    );
}

/// The messages of the errors in each package.
fn errors(report: &Value, package: &str) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    let own = findings.filter(|found| found["package"] == package && found["severity"] == "error");
    own.map(|found| found["message"].as_str().unwrap().to_owned())
        .collect()
}

fn check_cases(file: &str) {
    let desk = Desk::new();
    let mut cases = Vec::new();
    for group in groups(file) {
        for case in group["cases"].as_array().unwrap() {
            write_package(
                &desk,
                &format!("p{}", cases.len()),
                &changed(&group, &case[0]),
            );
            cases.push(case.clone());
        }
    }
    let report = desk
        .run("validate cases --kube-version 1.34 -o json")
        .json();
    let mut failures = Vec::new();
    for (i, case) in cases.iter().enumerate() {
        let found = errors(&report, &format!("p{i}"));
        let holds = match case[1].as_str() {
            Some(words) => found.iter().any(|message| message.contains(words)),
            None => found.is_empty(),
        };
        if !holds {
            failures.push(format!("{case} gives {found:#?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn what_is_made_of_a_csv() {
    check_cases("csv.yaml");
}

#[test]
fn crds_and_their_rules() {
    check_cases("crd.yaml");
}

#[test]
fn other_objects() {
    check_cases("objects.yaml");
}

#[test]
fn the_rules_follow_the_release() {
    let containers = &groups("csv.yaml")[0];
    let rules = groups("crd.yaml").pop().unwrap();
    let first_releases = [
        (containers, json!({"env": [{"name": "a b"}]}), 32),
        (
            containers,
            json!({"livenessProbe": {"grpc": {"port": 1}}}),
            24,
        ),
        (
            containers,
            json!({"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}}),
            30,
        ),
        (&rules, json!({"rule": "has(self.namespace)"}), 32),
        (&rules, json!({"rule": "isIP(self.name)"}), 31),
    ];
    for (group, change, first) in first_releases {
        let desk = Desk::new();
        write_package(&desk, "p", &changed(group, &change));
        desk.ok("validate cases");
        desk.ok(&format!("validate cases --kube-version 1.{first}"));
        let earlier = format!("validate cases --kube-version 1.{}", first - 1);
        desk.fails(&earlier, "a cluster refuses");
    }
}

#[test]
fn a_release_without_rules_does_not_compile_them() {
    let desk = Desk::new();
    let rules = groups("crd.yaml").pop().unwrap();
    write_package(&desk, "p", &changed(&rules, &json!({"rule": "nonsense"})));
    desk.ok("validate cases --kube-version 1.24");
    desk.fails("validate cases --kube-version 1.25", "does not compile");
}

#[test]
fn the_older_crd_needs_no_structure_and_takes_no_default() {
    let crd = |field: Value| {
        let schema = json!({"properties": {"spec": field}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1beta1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "pots.kiln.example.com"},
            "spec": {
                "group": "kiln.example.com",
                "names": {"kind": "Pot", "plural": "pots"},
                "version": "v1",
                "validation": {"openAPIV3Schema": schema},
            },
        })
    };
    let desk = Desk::new();
    write_package(&desk, "p", &crd(json!({"type": "int"})));
    desk.ok("validate cases --kube-version 1.21");
    write_package(&desk, "p", &crd(json!({"default": 1})));
    desk.fails("validate cases --kube-version 1.21", "a v1beta1 CRD cannot");
    write_package(
        &desk,
        "p",
        &crd(json!({"x-kubernetes-int-or-string": true})),
    );
    desk.fails("validate cases --kube-version 1.21", "has no type");
}

#[test]
fn the_deep_rules_also_run_on_an_index() {
    let desk = Desk::new();
    let object = changed(
        &groups("csv.yaml")[0],
        &json!({"imagePullPolicy": "always"}),
    );
    write_package(&desk, "p", &object);
    desk.ok("index cases --out cases.db");
    desk.edit("cases/p/manifests/object.json", "always", "Always");
    desk.fails("validate cases.db", "imagePullPolicy must be");
}

#[test]
fn no_expression_exhausts_the_stack() {
    let desk = Desk::new();
    let rules = groups("crd.yaml").pop().unwrap();
    let deep = [
        "1+".repeat(4000) + "1 > 0",
        "(".repeat(4000),
        "self".to_owned() + &".a".repeat(4000),
    ];
    for (i, rule) in deep.iter().enumerate() {
        write_package(
            &desk,
            &format!("p{i}"),
            &changed(&rules, &json!({"rule": rule})),
        );
    }
    let report = desk.run("validate cases -o json").json();
    for package in ["p0", "p1", "p2"] {
        assert!(errors(&report, package)[0].contains("does not compile"));
    }
}

#[test]
fn target_flags_that_describe_no_cluster_are_wrong_usage() {
    let desk = Desk::new();
    for flags in [
        "--openshift 1.34",
        "--openshift 4.20 --kube-version 1.34",
        "--api-versions monitoring",
    ] {
        assert_eq!(
            desk.run(&format!("validate c {flags}")).code,
            Some(2),
            "{flags}"
        );
    }
}
