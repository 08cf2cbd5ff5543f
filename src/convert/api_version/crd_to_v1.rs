//! A v1beta1 CRD as v1: everything moves into its versions, and old defaults are spelt out.

use serde_json::{Map, Value, json};

use super::{Losses, structural};
use crate::{
    catalog::{ValueExt, crd},
    convert::{mapping_at, without_empty},
};

/// The given fields of a mapping. Old clusters dropped unknown ones silently; new ones may refuse them.
fn only(value: &Value, keys: &[&str]) -> Value {
    keys.iter()
        .filter(|key| !value[**key].is_null())
        .map(|key| ((*key).to_owned(), value[*key].clone()))
        .collect::<Map<_, _>>()
        .into()
}

pub fn convert(object: &mut Value, losses: &mut Losses) {
    let old = Value::Object(std::mem::take(mapping_at(object, &["spec"])));
    let listed = match old["versions"].items() {
        [] => vec![json!({"name": old["version"], "served": true, "storage": true})],
        listed => listed.to_vec(),
    };
    let versions: Value = listed
        .iter()
        .map(|listed| version(listed, &old, losses))
        .collect();
    let scope = old["scope"]
        .as_str()
        .filter(|scope| !scope.is_empty())
        .unwrap_or("Namespaced");
    let names = only(
        &old["names"],
        &[
            "kind",
            "listKind",
            "plural",
            "singular",
            "shortNames",
            "categories",
        ],
    );
    object["spec"] =
        json!({"group": old["group"], "names": names, "scope": scope, "versions": versions});
    if old["conversion"]["strategy"] == "Webhook" {
        let reviews = Some(&old["conversion"]["conversionReviewVersions"])
            .filter(|list| !list.items().is_empty());
        let webhook = json!({"clientConfig": old["conversion"]["webhookClientConfig"], "conversionReviewVersions": reviews.unwrap_or(&json!(["v1beta1"]))});
        object["spec"]["conversion"] =
            json!({"strategy": "Webhook", "webhook": without_empty(webhook)});
    }
    mapping_at(object, &[])
        .retain(|key, _| ["apiVersion", "kind", "metadata", "spec"].contains(&key.as_str()));
    if crd::is_protected(old["group"].text()) {
        let annotations = mapping_at(object, &["metadata", "annotations"]);
        annotations
            .entry(crd::APPROVAL)
            .or_insert("unapproved, converted from apiextensions.k8s.io/v1beta1".into());
    }
}

fn version(listed: &Value, spec: &Value, losses: &mut Losses) -> Value {
    let own_or = |own: &str, shared: &str| {
        if listed[own].is_null() {
            &spec[shared]
        } else {
            &listed[own]
        }
    };
    let mut version = only(listed, &["name", "deprecated", "deprecationWarning"]);
    for flag in ["served", "storage"] {
        version[flag] = (listed[flag] == true).into();
    }
    let mut subresources = only(own_or("subresources", "subresources"), &["status", "scale"]);
    if let Some(status) = subresources.get_mut("status") {
        *status = json!({});
    }
    let schema = &own_or("schema", "validation")["openAPIV3Schema"];
    let rules = structural::Rules {
        keeps_unknown: spec["preserveUnknownFields"] != false,
        has_status: subresources.get("status").is_some(),
    };
    version["schema"] = json!({"openAPIV3Schema": structural::root(schema, rules, losses)});
    version["subresources"] = subresources;
    version["additionalPrinterColumns"] =
        own_or("additionalPrinterColumns", "additionalPrinterColumns")
            .items()
            .iter()
            .filter_map(|old| column(old, losses))
            .collect();
    without_empty(version)
}

fn column(old: &Value, losses: &mut Losses) -> Option<Value> {
    let path = old["JSONPath"]
        .as_str()
        .or(old["jsonPath"].as_str())
        .unwrap_or_default();
    let mut column = only(old, &["name", "type", "format", "description", "priority"]);
    if !path.starts_with('.')
        || !["integer", "number", "string", "boolean", "date"].contains(&old["type"].text())
    {
        losses.insert(format!("the invalid printer column {}", old["name"].text()));
        return None;
    }
    column["jsonPath"] = path.into();
    Some(column)
}
