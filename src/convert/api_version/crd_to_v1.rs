//! Converts a v1beta1 CRD to v1: what the versions shared moves into each, and old defaults are spelt out.
//!
//! Old clusters dropped unknown fields silently, and new ones may refuse them. So the CRD is written
//! anew from the fields that the types here name.

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{Losses, read, structural};
use crate::{
    convert::crd_conversion::Conversion,
    json::{
        Json,
        edit::{self, without_empty},
    },
    kube::{crd, kinds},
};

const COLUMN_TYPES: [&str; 5] = ["integer", "number", "string", "boolean", "date"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldCrd {
    metadata: Value,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    group: String,
    names: Names,
    scope: String,
    /// This counts only if `versions` is empty.
    version: String,
    versions: Vec<Version>,
    /// This field and the next two apply to each version that does not have its own.
    validation: Validation,
    subresources: Subresources,
    additional_printer_columns: Vec<Column>,
    preserve_unknown_fields: Option<bool>,
    conversion: Conversion<Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Names {
    kind: String,
    list_kind: String,
    plural: String,
    singular: String,
    short_names: Vec<String>,
    categories: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    name: String,
    served: bool,
    storage: bool,
    deprecated: Option<bool>,
    deprecation_warning: String,
    schema: Option<Validation>,
    subresources: Option<Subresources>,
    additional_printer_columns: Option<Vec<Column>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Validation {
    #[serde(rename = "openAPIV3Schema")]
    schema: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subresources {
    /// It has no fields, and only its presence matters.
    status: Option<IgnoredAny>,
    scale: Value,
}

/// A column that `kubectl get` shows.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Column {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    format: String,
    description: String,
    priority: Option<i32>,
    /// v1beta1 spells it `JSONPath`, which is read too, as keys match in any case.
    json_path: String,
}

pub fn convert(old: &Json, losses: &mut Losses) -> Value {
    let OldCrd { mut metadata, spec } = read(old, losses);
    if crd::is_protected(&spec.group) {
        edit::mapping_at(&mut metadata, &["annotations"])
            .entry(crd::APPROVAL)
            .or_insert("unapproved, converted from apiextensions.k8s.io/v1beta1".into());
    }
    let mut object = json!({"apiVersion": crd::V1, "kind": kinds::CRD, "metadata": metadata});
    edit::set(&mut object, "spec", convert_spec(spec, losses));
    object
}

fn convert_spec(mut old: Spec, losses: &mut Losses) -> Value {
    if old.versions.is_empty() {
        old.versions.push(Version {
            name: old.version.clone(),
            served: true,
            storage: true,
            ..Version::default()
        });
    }
    let mut versions = Vec::new();
    for version in &old.versions {
        versions.push(convert_version(version, &old, losses));
    }
    let scope = match old.scope.as_str() {
        "" => "Namespaced",
        stated => stated,
    };
    let mut spec = json!({
        "group": old.group,
        "names": without_empty(json!(old.names)),
        "scope": scope,
    });
    edit::set(&mut spec, "versions", versions);
    if let Some(webhook) = old.conversion.into_webhook() {
        let webhook = without_empty(json!({
            "clientConfig": webhook.client_config,
            "conversionReviewVersions": webhook.review_versions(),
        }));
        let conversion = json!({"strategy": "Webhook", "webhook": webhook});
        edit::set(&mut spec, "conversion", conversion);
    }
    spec
}

fn convert_version(version: &Version, shared: &Spec, losses: &mut Losses) -> Value {
    let validation = version.schema.as_ref().unwrap_or(&shared.validation);
    let subresources = version
        .subresources
        .as_ref()
        .unwrap_or(&shared.subresources);
    let own_columns = version.additional_printer_columns.as_ref();
    let columns = own_columns.unwrap_or(&shared.additional_printer_columns);

    let settings = structural::Settings {
        keeps_unknown_fields: shared.preserve_unknown_fields.unwrap_or(true),
        has_status: subresources.status.is_some(),
    };
    let schema = structural::convert(&validation.schema, settings, losses);
    without_empty(json!({
        "name": version.name,
        "deprecated": version.deprecated,
        "deprecationWarning": version.deprecation_warning,
        "served": version.served,
        "storage": version.storage,
        "schema": {"openAPIV3Schema": schema},
        "subresources": convert_subresources(subresources),
        "additionalPrinterColumns": convert_columns(columns, losses),
    }))
}

fn convert_subresources(old: &Subresources) -> Value {
    let mut subresources = json!({});
    if old.status.is_some() {
        edit::set(&mut subresources, "status", json!({}));
    }
    if !old.scale.is_null() {
        edit::set(&mut subresources, "scale", old.scale.clone());
    }
    subresources
}

fn convert_columns(old: &[Column], losses: &mut Losses) -> Vec<Value> {
    let mut columns = Vec::new();
    for column in old {
        if column.json_path.starts_with('.') && COLUMN_TYPES.contains(&column.kind.as_str()) {
            columns.push(without_empty(json!(column)));
        } else {
            losses.insert(format!("the invalid printer column {}", column.name));
        }
    }
    columns
}
