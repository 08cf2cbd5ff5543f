//! A bundle as the files of a registry+v1 folder or image.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::file_name;
use crate::{
    catalog::{Bundle, Property, ValueExt, csv, property},
    document::to_yaml,
};

/// Each file's path and text.
pub fn bundle_files(
    package: &str,
    bundle: &Bundle,
    annotations: &IndexMap<&str, String>,
) -> Vec<(String, String)> {
    let mut files = manifest_files(
        bundle
            .manifests
            .iter()
            .map(|manifest| manifest.json.to_value()),
    );
    files
        .iter_mut()
        .for_each(|(path, _)| path.insert_str(0, "manifests/"));
    files.push((
        "metadata/annotations.yaml".to_owned(),
        to_yaml(&json!({"annotations": annotations})),
    ));
    // Only what cannot be derived from the manifests again has to be declared.
    let derived = bundle
        .csv()
        .and_then(|own| csv::bundle(package, own, bundle.manifests.clone(), Vec::new()).ok());
    let derived = derived.map(|bundle| bundle.properties).unwrap_or_default();
    let is_declared = |found: &&Property| {
        found.kind != property::PACKAGE
            && !derived
                .iter()
                .any(|other| (&other.kind, &other.value) == (&found.kind, &found.value))
    };
    let mut lists: IndexMap<&str, Vec<Value>> = IndexMap::new();
    for found in bundle.properties.iter().filter(is_declared) {
        let value = found.to_value();
        let (list, kind, value) = match found.kind.as_str() {
            property::GVK_REQUIRED => ("dependencies", property::GVK, value),
            property::PACKAGE_REQUIRED => (
                "dependencies",
                property::PACKAGE,
                json!({"packageName": value["packageName"], "version": value["versionRange"]}),
            ),
            property::CONSTRAINT => ("dependencies", property::CONSTRAINT, value),
            other => ("properties", other, value),
        };
        lists
            .entry(list)
            .or_default()
            .push(json!({"type": kind, "value": value}));
    }
    files.extend(lists.into_iter().map(|(list, items)| {
        (
            format!("metadata/{list}.yaml"),
            to_yaml(&json!({list: items})),
        )
    }));
    files
}

/// A YAML file for each object, named after it.
pub fn manifest_files(objects: impl IntoIterator<Item = Value>) -> Vec<(String, String)> {
    let mut taken = HashSet::new();
    let file = |object: Value| {
        let stem = file_name(&format!(
            "{}.{}",
            object["metadata"]["name"].text(),
            object["kind"].text().to_lowercase()
        ));
        let mut names = (1..).map(|n| {
            if n == 1 {
                format!("{stem}.yaml")
            } else {
                format!("{stem}.{n}.yaml")
            }
        });
        (
            names
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default(),
            to_yaml(&object),
        )
    };
    objects.into_iter().map(file).collect()
}
