//! A v1 CRD as v1beta1, for clusters before 1.16.

use serde_json::{Value, json};

use super::Losses;
use crate::{
    catalog::{ValueExt, kube::KubeVersion},
    convert::{
        mapping_at, mappings_in,
        schema::{self, Schema},
        without_empty,
    },
};

/// Brought pruning, and the `x-kubernetes-` keywords that go with it.
const PRUNING: KubeVersion = KubeVersion(15);

pub fn convert(object: &mut Value, target: KubeVersion, losses: &mut Losses) {
    mapping_at(object, &[]).shift_remove("status");
    for root in schema::roots(object) {
        schema::visit(root, &mut |schema| {
            drop_later_keywords(schema, target, losses)
        });
    }
    for version in mappings_in(object, "/spec/versions") {
        for column in
            mappings_in(version, "/additionalPrinterColumns").filter_map(Value::as_object_mut)
        {
            let path = column.shift_remove("jsonPath");
            column.extend(path.map(|path| ("JSONPath".to_owned(), path)));
        }
        for key in ["deprecated", "deprecationWarning", "selectableFields"] {
            losses.extend(
                mapping_at(version, &[])
                    .shift_remove(key)
                    .map(|_| format!("`{key}`")),
            );
        }
    }
    // v1beta1 refuses versions that all say the same.
    for (own, shared) in [
        ("schema", "validation"),
        ("subresources", "subresources"),
        ("additionalPrinterColumns", "additionalPrinterColumns"),
    ] {
        let versions = object["spec"]["versions"].items();
        if let Some(first) = versions
            .first()
            .map(|first| first[own].clone())
            .filter(|first| versions.iter().all(|other| other[own] == *first))
        {
            mappings_in(object, "/spec/versions")
                .for_each(|version| drop(mapping_at(version, &[]).shift_remove(own)));
            mapping_at(object, &["spec"])
                .extend((!first.is_null()).then(|| (shared.to_owned(), first)));
        } else if target < KubeVersion(13) {
            losses.insert(format!("each version's own `{own}`"));
        }
    }
    let (first, conversion) = (
        object["spec"]["versions"][0]["name"].clone(),
        object["spec"]["conversion"].clone(),
    );
    let spec = mapping_at(object, &["spec"]);
    spec.insert("version".into(), first);
    spec.retain(|key, _| key != "conversion" && key != "preserveUnknownFields");
    if target >= PRUNING {
        spec.insert("preserveUnknownFields".into(), false.into());
    } else {
        losses.insert("the pruning of unknown fields".to_owned());
    }
    let webhook = &conversion["webhook"];
    if conversion["strategy"] == "Webhook"
        && target >= PRUNING
        && webhook["conversionReviewVersions"]
            .items()
            .contains(&"v1beta1".into())
    {
        let old = json!({"strategy": "Webhook", "webhookClientConfig": webhook["clientConfig"], "conversionReviewVersions": webhook["conversionReviewVersions"]});
        spec.insert("conversion".into(), without_empty(old));
    } else if conversion["strategy"] == "Webhook" {
        losses.insert("its conversion webhook".to_owned());
    }
}

fn drop_later_keywords(schema: &mut Schema, target: KubeVersion, losses: &mut Losses) {
    // A required field that had a default was never required of the user.
    let fields = schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let defaulted: Vec<Value> = fields
        .filter(|(_, field)| !field["default"].is_null())
        .map(|(name, _)| name.as_str().into())
        .collect();
    if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|name| !defaulted.contains(name));
    }
    schema.retain(|key, _| {
        let loss = match key.as_str() {
            "default" => Some("its defaults"),
            "x-kubernetes-validations" => Some("its CEL rules"),
            "x-kubernetes-list-type" | "x-kubernetes-list-map-keys" | "x-kubernetes-map-type" => {
                Some("its list and map types")
            }
            "nullable" if target < KubeVersion(14) => Some("`nullable`"),
            other => return target >= PRUNING || !other.starts_with("x-kubernetes-"),
        };
        losses.extend(loss.map(str::to_owned));
        false
    });
}
