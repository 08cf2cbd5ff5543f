use serde_json::json;

use super::*;
use crate::catalog::Origin;

fn converted(object: &Value, minor: u64) -> (Value, String) {
    let mut manifest = Manifest {
        json: object.into(),
        origin: Origin::default(),
    };
    let loss = Converter::new(KubeVersion(minor)).manifest(&mut manifest);
    (
        manifest.json.to_value(),
        loss.map(|finding| finding.message).unwrap_or_default(),
    )
}

fn old_crd(schema: &Value) -> Value {
    json!({"apiVersion": crd::V1BETA1, "kind": "CustomResourceDefinition", "metadata": {"name": "as.example.com"}, "spec": {
        "group": "example.com", "names": {"kind": "A", "plural": "as"}, "version": "v1", "subresources": {"status": {}},
        "additionalPrinterColumns": [{"name": "Size", "type": "integer", "JSONPath": ".spec.size"}],
        "validation": {"openAPIV3Schema": schema},
    }})
}

#[test]
fn unknown_fields_stay_preserved_at_every_level() {
    let (crd, loss) = converted(
        &old_crd(
            &json!({"properties": {"spec": {"properties": {"any": {}, "list": {"type": "array"}}}}}),
        ),
        34,
    );
    let open = "x-kubernetes-preserve-unknown-fields";
    let spec = json!({"type": "object", open: true, "properties": {"any": {open: true}, "list": {"type": "array", "items": {open: true}}}});
    let version = json!({
        "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", open: true, "properties": {"spec": spec}}},
        "additionalPrinterColumns": [{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}],
    });
    assert_eq!(
        (&crd["spec"]["versions"], &crd["spec"]["scope"], &*loss),
        (&json!([version]), &json!("Namespaced"), "")
    );
}

#[test]
fn a_rule_that_cannot_be_kept_is_reported() {
    let schema = json!({"properties": {"spec": {"oneOf": [{"type": "string"}, {"type": "array"}]}, "tags": {"type": "array", "uniqueItems": true}}});
    let (_, loss) = converted(&old_crd(&schema), 22);
    assert!(
        loss.ends_with("loses `oneOf` at .spec and `uniqueItems` at .tags"),
        "{loss}"
    );
}

#[test]
fn a_served_version_is_left_alone_and_the_way_back_hoists_what_is_shared() {
    let old = old_crd(
        &json!({"properties": {"size": {"type": "integer", "default": 1}}, "required": ["size"]}),
    );
    assert_eq!(converted(&old, 21).0, old);
    let (back, loss) = converted(&converted(&old, 34).0, 15);
    assert_eq!(
        back["spec"]["additionalPrinterColumns"],
        old["spec"]["additionalPrinterColumns"]
    );
    assert_eq!(
        back["spec"]["validation"]["openAPIV3Schema"]["required"],
        json!([])
    );
    assert!(loss.ends_with("loses its defaults"), "{loss}");
}

#[test]
fn an_empty_budget_selector_still_matches_nothing() {
    let budget = json!({"apiVersion": "policy/v1beta1", "kind": "PodDisruptionBudget", "spec": {"minAvailable": 1, "selector": {}}});
    assert_eq!(
        converted(&budget, 25).0,
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": {"minAvailable": 1}})
    );
}
