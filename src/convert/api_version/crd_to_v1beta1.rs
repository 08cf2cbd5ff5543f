//! Converts a v1 CRD to v1beta1, for clusters before 1.16. Fields that are not named here stay as they are.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Losses, read};
use crate::{
    convert::{
        crd_conversion::{Conversion, Webhook},
        schema::{self, Schema},
    },
    json::{
        Json,
        edit::{self, without_empty},
    },
    kube::KubeVersion,
};

/// This release first let each version have a schema, subresources and columns of its own.
const OWN_SCHEMAS: KubeVersion = KubeVersion(13);
const NULLABLE: KubeVersion = KubeVersion(14);
/// This release brought pruning, the `x-kubernetes-` keywords and conversion webhooks.
const PRUNING: KubeVersion = KubeVersion(15);

/// The fields of a version that no cluster before 1.16 knows.
const NEWER_FIELDS: [&str; 3] = ["deprecated", "deprecationWarning", "selectableFields"];
/// The fields that versions can share, each with its name in a version and its name in `spec`.
const SHARED_FIELDS: [(&str, &str); 3] = [
    ("schema", "validation"),
    ("subresources", "subresources"),
    ("additionalPrinterColumns", "additionalPrinterColumns"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct NewCrd {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    versions: Vec<Version>,
    conversion: Conversion<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    name: String,
}

pub fn convert(new: &Json, target: KubeVersion, losses: &mut Losses) -> Value {
    let NewCrd { spec: stated } = read(new, losses);
    let mut crd = new.to_value();
    edit::remove(&mut crd, "status");
    schema::edit_all(&mut crd, |schema| {
        stop_requiring_defaulted_fields(schema);
        drop_newer_keywords(schema, target, losses);
    });
    for version in edit::mappings_in(&mut crd, "/spec/versions") {
        convert_version(version, losses);
    }
    for (own_key, shared_key) in SHARED_FIELDS {
        let is_shared = share_if_equal(&mut crd, own_key, shared_key);
        if !is_shared && target < OWN_SCHEMAS {
            losses.insert(format!("each version's own `{own_key}`"));
        }
    }

    let spec = edit::mapping_at(&mut crd, &["spec"]);
    let first_version = stated.versions.first().map(|version| &version.name);
    spec.insert("version".to_owned(), json!(first_version));
    spec.shift_remove("conversion");
    spec.shift_remove("preserveUnknownFields");
    if target >= PRUNING {
        spec.insert("preserveUnknownFields".to_owned(), false.into());
    } else {
        losses.insert("the pruning of unknown fields".to_owned());
    }
    if let Some(webhook) = stated.conversion.into_webhook() {
        if let Some(conversion) = convert_webhook(&webhook, target) {
            spec.insert("conversion".to_owned(), conversion);
        } else {
            losses.insert("its conversion webhook".to_owned());
        }
    }
    crd
}

fn convert_version(version: &mut Value, losses: &mut Losses) {
    for column in edit::mappings_in(version, "/additionalPrinterColumns") {
        if let Some(path) = edit::remove(column, "jsonPath") {
            edit::set(column, "JSONPath", path);
        }
    }
    for key in NEWER_FIELDS {
        if edit::remove(version, key).is_some() {
            losses.insert(format!("`{key}`"));
        }
    }
}

/// Moves a field up to `spec` if it is the same in every version, as v1beta1 demands, and says whether it is.
fn share_if_equal(crd: &mut Value, own_key: &str, shared_key: &str) -> bool {
    let mut versions: Vec<&mut Value> = edit::mappings_in(crd, "/spec/versions").collect();
    let Some((first, others)) = versions.split_first() else {
        return false;
    };
    if others.iter().any(|other| other[own_key] != first[own_key]) {
        return false;
    }
    let mut shared = None;
    for version in versions.iter_mut().rev() {
        shared = edit::remove(version, own_key);
    }
    if let Some(shared) = shared.filter(|value| !value.is_null()) {
        edit::mapping_at(crd, &["spec"]).insert(shared_key.to_owned(), shared);
    }
    true
}

/// The value of `spec.conversion`, if `target` can call this webhook.
fn convert_webhook(webhook: &Webhook<Value>, target: KubeVersion) -> Option<Value> {
    let review_versions = &webhook.conversion_review_versions;
    let takes_old_reviews = review_versions.iter().any(|version| version == "v1beta1");
    if target < PRUNING || !takes_old_reviews {
        return None;
    }
    Some(without_empty(json!({
        "strategy": "Webhook",
        "webhookClientConfig": webhook.client_config,
        "conversionReviewVersions": review_versions,
    })))
}

/// Users never had to write a required field that has a default, and the default is about to go.
fn stop_requiring_defaulted_fields(schema: &mut Schema) {
    let Some(Value::Object(fields)) = schema.get("properties") else {
        return;
    };
    let defaulted: Vec<Value> = fields
        .iter()
        .filter(|(_, field)| !field["default"].is_null())
        .map(|(name, _)| name.as_str().into())
        .collect();
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !defaulted.contains(name));
    }
}

fn drop_newer_keywords(schema: &mut Schema, target: KubeVersion, losses: &mut Losses) {
    schema.retain(|keyword, _| {
        let loss = match keyword.as_str() {
            "default" => "its defaults",
            "x-kubernetes-validations" => "its CEL rules",
            "x-kubernetes-list-type" | "x-kubernetes-list-map-keys" | "x-kubernetes-map-type" => {
                "its list and map types"
            }
            "nullable" if target < NULLABLE => "`nullable`",
            // The other extensions serve pruning, whose loss is reported once for the whole CRD.
            other => return target >= PRUNING || !other.starts_with("x-kubernetes-"),
        };
        losses.insert(loss.to_owned());
        false
    });
}
