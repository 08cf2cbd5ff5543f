//! Runs the steps that take objects from the input, and puts the CSV together from their results.

use serde_json::{Map, Value, json};

use super::{
    Fate, Input, Settings, apis,
    base::Base,
    certificates, images,
    install_modes::{self, InstallModes},
    rbac, webhooks,
};
use crate::{
    catalog::{from_csv, typed_version},
    json::edit::{self, without_empty},
    kube::{csv, kinds},
};

/// The base is often the CSV of the previous version, and these fields hold for that version alone.
const NOT_INHERITED: [&str; 3] = ["replaces", "skips", "release"];

pub fn make(input: &mut Input, settings: &Settings) -> Value {
    let base = Base::choose(input, settings.base);
    let namespace = take_namespace(input);
    let apis = apis::take(input, &base);
    let webhooks = webhooks::take(input);
    certificates::replace(input, &webhooks);
    let mut modes = install_modes::derive(input);
    if webhooks.iter().any(webhooks::Definition::is_conversion) {
        // OLM allows a conversion webhook in no other mode.
        modes = InstallModes::ONLY_ALL_NAMESPACES;
    }
    let permissions = rbac::take(input, modes);
    // The Deployments come last, because the steps above edit them.
    let install = without_empty(json!({
        "deployments": take_deployments(input),
        "permissions": permissions.namespaced,
        "clusterPermissions": permissions.cluster_wide,
    }));

    let crds = json!({"owned": apis.owned, "required": base.required_crds});
    let webhooks: Value = webhooks
        .iter()
        .map(webhooks::Definition::to_value)
        .collect();
    let derived = [
        ("version", json!(settings.version)),
        ("replaces", json!(replaced_csv(settings))),
        ("installModes", modes.to_value()),
        ("customresourcedefinitions", without_empty(crds)),
        ("relatedImages", json!(images::related(input, &base))),
        (
            "install",
            json!({"strategy": "deployment", "spec": install}),
        ),
        ("webhookdefinitions", webhooks),
    ];
    let mut spec = inherited_spec(settings.package, &base);
    for (key, value) in derived {
        spec.insert(key.to_owned(), value);
    }
    let metadata = json!({
        "name": from_csv::name(settings.package, settings.version),
        "labels": base.metadata.labels,
        "annotations": annotations(&base, namespace, apis.examples),
    });
    json!({
        "apiVersion": csv::API_VERSION,
        "kind": kinds::CSV,
        "metadata": without_empty(metadata),
        "spec": without_empty(spec.into()),
    })
}

fn inherited_spec(package: &str, base: &Base) -> Map<String, Value> {
    let mut spec = Map::new();
    spec.insert("displayName".to_owned(), package.into());
    spec.extend(base.spec.clone());
    spec.retain(|key, _| !NOT_INHERITED.contains(&key.as_str()));
    spec
}

/// The user may name the replaced bundle by its version alone.
fn replaced_csv(settings: &Settings) -> Option<String> {
    let stated = settings.replaces?;
    Some(match typed_version(stated) {
        Some(version) => from_csv::name(settings.package, &version),
        None => stated.to_owned(),
    })
}

fn annotations(base: &Base, namespace: Option<String>, examples: Vec<Value>) -> Map<String, Value> {
    let mut annotations = Map::new();
    annotations.extend(base.metadata.annotations.clone().into_iter().flatten());
    if let Some(namespace) = namespace {
        annotations.insert(csv::SUGGESTED_NAMESPACE.to_owned(), namespace.into());
    }
    if !examples.is_empty() {
        let text = format!("{:#}", Value::Array(examples));
        annotations.insert(csv::EXAMPLES.to_owned(), text.into());
    }
    annotations
}

/// The namespace to suggest: the operator's if the input defines it, or else the first that it defines.
fn take_namespace(input: &mut Input) -> Option<String> {
    let defined = input.of_kind(&["Namespace"]);
    let is_operators = |index: &&usize| input.items[**index].name() == input.operator_namespace();
    let index = *defined.iter().find(is_operators).or(defined.first())?;
    let metadata = input.read_metadata(index);
    let loses_metadata = metadata.labels.is_some() || metadata.annotations.is_some();
    input.set_fate(index, Fate::SuggestedNamespace { loses_metadata });
    Some(input.items[index].name().to_owned())
}

fn take_deployments(input: &mut Input) -> Vec<Value> {
    let mut deployments = Vec::new();
    for index in input.of_kind(&["Deployment"]) {
        input.set_fate(index, Fate::Deployment);
        let labels = input.read_metadata(index).labels;
        let item = &input.items[index];
        let mut deployment = item.edited.clone();
        let spec = edit::mapping_at(&mut deployment, &["spec"]);
        // Before apps/v1, a Deployment without a selector selected the labels of its pods.
        spec.entry("selector")
            .or_insert(json!({"matchLabels": item.pod_labels()}));
        let described = json!({"name": item.name(), "label": labels, "spec": spec});
        deployments.push(without_empty(described));
    }
    deployments
}
