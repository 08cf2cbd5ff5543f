//! Conversions of small objects, and what each reports as lost.

use serde_json::json;

use super::{keywords::PRESERVE_UNKNOWN, *};
use crate::finding::Origin;

/// The object as Kubernetes 1.`minor` takes it, and the message about its losses.
fn converted(object: &Value, minor: u64) -> (Value, Option<String>) {
    let mut manifest = Manifest {
        json: object.into(),
        origin: Origin::default(),
    };
    let warning = Converter::new(KubeVersion(minor)).manifest(&mut manifest);
    let message = warning.map(|finding| finding.message);
    (manifest.json.to_value(), message)
}

#[track_caller]
fn assert_loses(message: Option<String>, losses: &str) {
    let message = message.expect("nothing was reported");
    assert_eq!(message.split_once(" loses ").unwrap().1, losses);
}

fn old_crd(schema: &Value) -> Value {
    json!({
        "apiVersion": crd::V1BETA1,
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "as.example.com"},
        "spec": {
            "group": "example.com",
            "names": {"kind": "A", "plural": "as"},
            "version": "v1",
            "subresources": {"status": {}},
            "additionalPrinterColumns": [
                {"name": "Size", "type": "integer", "JSONPath": ".spec.size"},
            ],
            "validation": {"openAPIV3Schema": schema},
        },
    })
}

fn budget(api_version: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": "PodDisruptionBudget", "spec": spec})
}

#[test]
fn unknown_fields_stay_preserved_at_every_level() {
    let old_spec = json!({"properties": {"any": {}, "list": {"type": "array"}}});
    let (crd, message) = converted(&old_crd(&json!({"properties": {"spec": old_spec}})), 34);
    let spec = json!({
        "type": "object",
        PRESERVE_UNKNOWN: true,
        "properties": {
            "any": {PRESERVE_UNKNOWN: true},
            "list": {"type": "array", "items": {PRESERVE_UNKNOWN: true}},
        },
    });
    let schema = json!({"type": "object", PRESERVE_UNKNOWN: true, "properties": {"spec": spec}});
    let version = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": [{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}],
    });
    assert_eq!(crd["spec"]["versions"], json!([version]));
    assert_eq!(crd["spec"]["scope"], "Namespaced");
    assert_eq!(message, None);
}

#[test]
fn a_rule_that_cannot_be_kept_is_reported() {
    let schema = json!({"properties": {
        "spec": {"oneOf": [{"type": "string"}, {"type": "array"}]},
        "tags": {"type": "array", "uniqueItems": true},
    }});
    let (_, message) = converted(&old_crd(&schema), 22);
    assert_loses(message, "`oneOf` at .spec and `uniqueItems` at .tags");
}

#[test]
fn a_value_of_the_wrong_type_is_reported() {
    let mut old = old_crd(&json!({}));
    old["spec"]["additionalPrinterColumns"] = json!({"name": "Size"});
    let (_, message) = converted(&old, 22);
    assert_loses(
        message,
        "the invalid value at /spec/additionalPrinterColumns",
    );
}

#[test]
fn a_schema_that_is_no_mapping_is_reported_wherever_it_stands() {
    for wrong in [json!(["a"]), json!("text"), json!(1)] {
        for (schema, losses) in [
            (wrong.clone(), "the invalid schema at the top"),
            (
                json!({"properties": {"spec": wrong}}),
                "the invalid schema at .spec",
            ),
            (
                json!({"properties": {"metadata": wrong}}),
                "the invalid schema at .metadata",
            ),
            (
                json!({"properties": {"a": {"items": {"properties": {"b": wrong}}}}}),
                "the invalid schema at .a[].b",
            ),
            (
                json!({"properties": {"a": {"type": "array", "items": wrong}}}),
                "`items` at .a",
            ),
            (
                json!({"properties": {"a": {"type": "object", "additionalProperties": wrong}}}),
                "`additionalProperties` at .a",
            ),
            (json!({"properties": {"a": {"not": wrong}}}), "`not` at .a"),
            (
                json!({"properties": {"a": {keywords::INT_OR_STRING: true, "anyOf": [wrong]}}}),
                "`anyOf` at .a",
            ),
        ] {
            let (_, message) = converted(&old_crd(&schema), 22);
            assert_loses(message, losses);
        }
    }
}

#[test]
fn a_schema_that_accepts_anything_loses_nothing() {
    let open = json!({"type": "object", "additionalProperties": true});
    for schema in [Value::Null, json!({"properties": {"a": null, "b": open}})] {
        assert_eq!(converted(&old_crd(&schema), 22).1, None);
    }
}

#[test]
fn a_version_that_is_served_is_left_alone() {
    let old = old_crd(&json!({"properties": {"size": {}}}));
    assert_eq!(converted(&old, 21), (old, None));
}

#[test]
fn the_way_back_shares_what_the_versions_have_in_common_and_drops_defaults() {
    let old = old_crd(&json!({
        "properties": {"size": {"type": "integer", "default": 1}},
        "required": ["size"],
    }));
    let (new, _) = converted(&old, 34);
    let (back, message) = converted(&new, 15);
    let spec = &back["spec"];
    assert_eq!(
        spec["additionalPrinterColumns"],
        old["spec"]["additionalPrinterColumns"]
    );
    assert_eq!(spec["validation"]["openAPIV3Schema"]["required"], json!([]));
    assert_loses(message, "its defaults");
}

#[test]
fn a_conversion_webhook_goes_both_ways() {
    let client = json!({"service": {"name": "a", "namespace": "b"}});
    let mut old = old_crd(&json!({}));
    old["spec"]["conversion"] = json!({"strategy": "Webhook", "webhookClientConfig": client});
    let (new, _) = converted(&old, 22);
    assert_eq!(
        new["spec"]["conversion"]["webhook"],
        json!({"clientConfig": client, "conversionReviewVersions": ["v1beta1"]})
    );
    let (back, _) = converted(&new, 15);
    assert_eq!(back["spec"]["conversion"]["webhookClientConfig"], client);
    let (_, message) = converted(&new, 14);
    assert_loses(
        message,
        "its conversion webhook and the pruning of unknown fields",
    );
}

#[test]
fn an_empty_budget_selector_still_matches_nothing() {
    let old = budget(
        "policy/v1beta1",
        &json!({"minAvailable": 1, "selector": {}}),
    );
    let new = budget("policy/v1", &json!({"minAvailable": 1}));
    assert_eq!(converted(&old, 25), (new, None));
}

#[test]
fn a_budget_selector_of_the_wrong_type_is_not_taken_for_empty() {
    let spec = json!({"selector": {"matchLabels": "app=a"}});
    let (new, _) = converted(&budget("policy/v1beta1", &spec), 25);
    assert_eq!(new, budget("policy/v1", &spec));
}
