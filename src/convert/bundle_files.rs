//! A bundle as the files of a registry+v1 folder or image.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::file_name;
use crate::{
    catalog::{
        Bundle, Property, from_csv,
        property::{self, Meaning},
    },
    document::to_yaml,
    kube::Manifest,
};

/// Each file's path and content. A bundle that was read from a folder keeps the files of its `metadata/`.
pub fn bundle_files(
    package: &str,
    bundle: &Bundle,
    annotations: &IndexMap<String, String>,
) -> IndexMap<String, Vec<u8>> {
    let mut files = IndexMap::new();
    for (name, text) in manifest_files(&bundle.manifests) {
        files.insert(format!("manifests/{name}"), text.into_bytes());
    }

    let mut metadata = IndexMap::from([("annotations", json!(annotations))]);
    let has_own_metadata = !bundle.annotations.is_empty();
    if !has_own_metadata {
        for (list, items) in declarations(package, bundle) {
            metadata.insert(list, items.into());
        }
    }
    // Each of these files has one key, which is also its name.
    for (key, content) in metadata {
        let text = to_yaml(&json!({key: content}));
        files.insert(format!("metadata/{key}.yaml"), text.into_bytes());
    }
    for file in &bundle.metadata_files {
        files.insert(format!("metadata/{}", file.name), file.bytes.clone());
    }
    files
}

/// The lists `dependencies` and `properties`, each only if the bundle needs it.
fn declarations(package: &str, bundle: &Bundle) -> IndexMap<&'static str, Vec<Value>> {
    let derived = derived_properties(package, bundle);
    let mut lists: IndexMap<&str, Vec<Value>> = IndexMap::new();
    for property in &bundle.properties {
        let is_same =
            |other: &Property| other.kind == property.kind && other.value == property.value;
        if property.kind == property::PACKAGE || derived.iter().any(is_same) {
            continue;
        }
        let (list, item) = declaration(property);
        lists.entry(list).or_default().push(item);
    }
    lists
}

/// The properties that a reader finds in the manifests alone, and which need no declaration.
fn derived_properties(package: &str, bundle: &Bundle) -> Vec<Property> {
    let Some(csv) = bundle.csv() else {
        return Vec::new();
    };
    match from_csv::bundle(package, csv, bundle.manifests.clone(), Vec::new()) {
        Ok(read_again) => read_again.properties,
        // Nothing follows from a CSV that cannot be read, so every property is declared.
        Err(_) => Vec::new(),
    }
}

/// The list that a property belongs in, and the way that it is spelt there.
fn declaration(property: &Property) -> (&'static str, Value) {
    let item = |kind: &str, value: Value| json!({"type": kind, "value": value});
    let value = property.value.to_value();
    match property.meaning() {
        Meaning::RequiredApi(_) => ("dependencies", item(property::GVK, value)),
        Meaning::RequiredPackage(required) => {
            let value = json!({
                "packageName": required.value.package_name,
                "version": required.value.version_range,
            });
            ("dependencies", item(property::PACKAGE, value))
        }
        Meaning::Constraint(_) => ("dependencies", item(property::CONSTRAINT, value)),
        _ => ("properties", item(&property.kind, value)),
    }
}

/// The name and the YAML text of a file for each object. Objects of one name and kind are numbered.
pub fn manifest_files(manifests: &[Manifest]) -> Vec<(String, String)> {
    let mut taken = HashSet::new();
    let mut files = Vec::new();
    for manifest in manifests {
        let kind = manifest.kind().to_lowercase();
        let stem = file_name(&format!("{}.{kind}", manifest.name()));
        let mut name = format!("{stem}.yaml");
        let mut number = 1;
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}.{number}.yaml");
        }
        files.push((name, to_yaml(&manifest.json.to_value())));
    }
    files
}
