use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::DeploymentSpec;
use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{fault::Fault, *};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sample {
    name: String,
    is_on: bool,
    count: i32,
    labels: BTreeMap<String, String>,
    children: Vec<Sample>,
}

fn clauses<T>(decoded: &Decoded<T>) -> Vec<String> {
    decoded.faults.iter().map(Fault::to_string).collect()
}

#[test]
fn every_wrong_type_is_named_and_the_rest_is_kept() {
    let text = json!({
        "name": 4.5,
        "isOn": "yes",
        "labels": {"a/b": [], "c": "d"},
        "children": [7, {"count": 1.5, "name": "second"}, {"children": {}}],
    });
    let decoded = decode::<Sample>(&text.to_string());
    assert_eq!(
        clauses(&decoded),
        [
            "name must be text",
            "isOn must be true or false",
            "labels.a/b must be text",
            "children.0 must be a mapping",
            "children.1.count must be a whole number",
            "children.2.children must be a list",
        ]
    );
    assert_eq!(decoded.faults[2].pointer, "/labels/a~1b");
    assert_eq!(decoded.value.name, "4.5");
    assert_eq!(decoded.value.labels["c"], "d");
    assert_eq!(decoded.value.children[1].name, "second");
    assert!(decoded.has_wrong_type("/children/0/name"));
    assert!(!decoded.has_wrong_type("/name") && !decoded.has_wrong_type("/children"));
    assert!(decoded.has_wrong_type_in("/children"));
}

#[test]
fn keys_and_nulls_are_read_as_go_reads_them() {
    let text = r#"{"name":"first","NAME":"last","ison":true,"count":2.0,"labels":null,
        "children":[null],"nmae":1}"#;
    let decoded = decode::<Sample>(text);
    let expected = Sample {
        name: "last".to_owned(),
        is_on: true,
        count: 2,
        children: vec![Sample::default()],
        ..Sample::default()
    };
    assert_eq!(decoded.value, expected);
    assert_eq!(decoded.faults, []);
    let unknown = decoded.unknown_keys.iter().map(|key| &key.pointer);
    assert_eq!(Vec::from_iter(unknown), ["/nmae"]);
}

#[test]
fn a_value_that_its_type_refuses_costs_only_itself() {
    let container = json!({
        "name": "app",
        "resources": {"limits": {"cpu": 1, "memory": true}},
        "livenessProbe": {"httpGet": {"port": [80], "path": "/"}},
    });
    let text = json!({
        "replicas": 1_u64 << 40,
        "template": {"metadata": {"creationTimestamp": "today"}, "spec": {"containers": [container]}},
    });
    let decoded = decode::<DeploymentSpec>(&text.to_string());
    let pointers: Vec<&str> = decoded.faults.iter().map(|fault| &*fault.pointer).collect();
    assert_eq!(
        pointers,
        [
            "/replicas",
            "/template/metadata/creationTimestamp",
            "/template/spec/containers/0/resources/limits/memory",
            "/template/spec/containers/0/livenessProbe/httpGet/port",
        ]
    );
    assert_eq!(
        decoded.value.template.spec.unwrap().containers[0].name,
        "app"
    );
}

#[test]
fn endless_faults_and_depth_are_cut_short() {
    let items = vec![json!({"count": 1_u64 << 40}); 5000];
    let many = decode::<Sample>(&json!({"children": items}).to_string());
    assert!(clauses(&many).last().unwrap().contains("too many faults"));

    let deep = r#"{"children":["#.repeat(5000) + &"]}".repeat(5000);
    assert!(clauses(&decode::<Sample>(&deep))[0].contains("nested too deeply"));
}

#[test]
fn a_text_keeps_one_view_of_each_type() {
    let json = Json::from(&json!({"name": "a"}));
    let twin = json.clone();
    assert_eq!(json.view::<Sample>().value.name, "a");
    assert_eq!(json.view::<BTreeMap<String, String>>().value["name"], "a");
    assert!(std::ptr::eq(json.view::<Sample>(), twin.view::<Sample>()));
}

#[test]
fn a_number_that_no_tree_can_hold_costs_no_other_value() {
    assert_eq!(
        tree(r#"{"a":[1,1e999],"b":true}"#),
        json!({"a": [1, "1e999"], "b": true})
    );
}

#[test]
fn what_is_nested_too_deeply_for_a_tree_is_kept_as_text() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let value = tree(&nested(20_000));
    let innermost = (0..128).fold(&value, |list, _| &list[0]);
    assert_eq!(innermost.as_str(), Some(&*nested(20_000 - 128)));
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "[a\"\\\\é,:}]{0,4}".prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 30, 4, |inner| {
        let key = "name|isOn|count|labels|children|other";
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn it_agrees_with_serde_json_and_points_at_real_values(value in any_json()) {
        let decoded = decode::<Sample>(&format!("{value:#}"));
        for fault in &decoded.faults {
            prop_assert!(value.pointer(&fault.pointer).is_some_and(|at| !at.is_null()));
        }
        // serde_json refuses `null`, and takes a list for a struct. Go does neither.
        match Sample::deserialize(&value) {
            Ok(strict) if decoded.faults.is_empty() => prop_assert_eq!(decoded.value, strict),
            Ok(_) => prop_assert!(clauses(&decoded)[0].ends_with("a mapping")),
            Err(_) => prop_assert!(!decoded.faults.is_empty() || value.to_string().contains("null")),
        }
    }
}
