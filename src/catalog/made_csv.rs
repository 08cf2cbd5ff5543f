//! The CSV that stands in for a bundle with only `olm.csv.metadata`. OLM's package server shows it.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Bundle, Package};
use crate::{
    json::{self, Json},
    kube::{
        Gvk,
        csv::{ApiServiceDescription, CrdDescription, Definitions, InstallMode, Link, Maintainer},
    },
};

/// `olm.csv.metadata` fields, and their names in a CSV's `spec`.
const SPEC_FIELDS: [(&str, &str); 12] = [
    ("maturity", "maturity"),
    ("crdDescriptions", "customresourcedefinitions"),
    ("apiServiceDefinitions", "apiservicedefinitions"),
    ("nativeAPIs", "nativeAPIs"),
    ("minKubeVersion", "minKubeVersion"),
    ("displayName", "displayName"),
    ("description", "description"),
    ("keywords", "keywords"),
    ("maintainers", "maintainers"),
    ("provider", "provider"),
    ("links", "links"),
    ("installModes", "installModes"),
];

/// The fields that it takes from a CSV's `metadata`, under the same names.
const METADATA_FIELDS: [&str; 2] = ["labels", "annotations"];

/// The value of an `olm.csv.metadata` property. It is decoded only to check its types, as opm does.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsvMetadata {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    maturity: String,
    crd_descriptions: Definitions<CrdDescription>,
    api_service_definitions: Definitions<ApiServiceDescription>,
    #[serde(rename = "nativeAPIs")]
    native_apis: Vec<Gvk>,
    min_kube_version: String,
    display_name: String,
    description: String,
    keywords: Vec<String>,
    maintainers: Vec<Maintainer>,
    provider: Link,
    links: Vec<Link>,
    install_modes: Vec<InstallMode>,
}

/// The place in a made CSV of what lies at `pointer` in the metadata.
pub fn place_in_csv(pointer: &str) -> Option<String> {
    let key = pointer.split('/').nth(1)?;
    if METADATA_FIELDS.contains(&key) {
        return Some(format!("/metadata{pointer}"));
    }
    let (_, in_spec) = SPEC_FIELDS.into_iter().find(|(from, _)| *from == key)?;
    Some(format!("/spec{}", pointer.replacen(key, in_spec, 1)))
}

impl Package {
    /// The CSV that OLM is given for a bundle: its own, or else a made one.
    pub fn csv_of(&self, bundle: &Bundle) -> Option<Json> {
        if let Some(csv) = bundle.csv() {
            return Some(csv.json.clone());
        }
        let icon = self.icon.as_ref().map(|icon| json!(icon).to_string());
        let parts = Parts {
            name: &bundle.name,
            version: &bundle.version.to_string(),
            package_description: &self.description,
            metadata_json: bundle.csv_metadata.as_ref()?.text(),
            related_images_json: &json!(bundle.related_images).to_string(),
            icon_json: icon.as_deref(),
        };
        Some(Json::from_compact(parts.to_json()))
    }
}

/// The `olm.csv.metadata` value that stands in for a CSV.
pub fn metadata_of(csv: &Json) -> Json {
    let csv = csv.to_value();
    let from_metadata = METADATA_FIELDS
        .into_iter()
        .map(|key| (key, &csv["metadata"][key]));
    let from_spec = SPEC_FIELDS
        .into_iter()
        .map(|(key, in_spec)| (key, &csv["spec"][in_spec]));
    let fields = from_metadata
        .chain(from_spec)
        .filter(|(_, value)| !value.is_null());
    Json::from(&Value::from(
        fields
            .map(|(key, value)| (key.to_owned(), value.clone()))
            .collect::<Map<_, _>>(),
    ))
}

/// What a made CSV is put together from. The large parts are JSON text and are copied unparsed.
pub struct Parts<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub package_description: &'a str,
    pub metadata_json: &'a str,
    pub related_images_json: &'a str,
    pub icon_json: Option<&'a str>,
}

impl Parts<'_> {
    pub fn to_json(&self) -> String {
        let metadata: HashMap<Cow<str>, &str> = json::fields(self.metadata_json).collect();
        let field = |key: &str| {
            metadata
                .get(key)
                .copied()
                .filter(|raw| !matches!(*raw, "null" | "\"\"" | "[]" | "{}"))
        };
        let quoted = |text: &str| Value::from(text).to_string();

        let size = self.metadata_json.len()
            + self.related_images_json.len()
            + self.icon_json.map_or(0, str::len);
        let mut csv = String::with_capacity(size + 1024);
        csv.push_str(
            r#"{"kind":"ClusterServiceVersion","apiVersion":"operators.coreos.com/v1alpha1","metadata":{"name":"#,
        );
        csv.push_str(&quoted(self.name));
        for key in METADATA_FIELDS {
            push_field(&mut csv, key, field(key));
        }
        // The package server panics on related images unless the strategy is `deployment`.
        csv.push_str(r#"},"spec":{"install":{"strategy":"deployment","spec":{"deployments":null}},"version":"#);
        csv.push_str(&quoted(self.version));
        let description =
            (!self.package_description.is_empty()).then(|| quoted(self.package_description));
        for (from, to) in SPEC_FIELDS {
            let fallback = match from {
                "crdDescriptions" | "apiServiceDefinitions" | "provider" => Some("{}"),
                "displayName" => Some("\"\""),
                "description" => description.as_deref(),
                _ => None,
            };
            push_field(&mut csv, to, field(from).or(fallback));
        }
        if let Some(icon) = self.icon_json {
            csv.extend([r#","icon":["#, icon, "]"]);
        }
        push_field(
            &mut csv,
            "relatedImages",
            Some(self.related_images_json).filter(|images| *images != "[]"),
        );
        csv.push_str(r#","cleanup":{"enabled":false}},"status":{"cleanup":{}}}"#);
        csv
    }
}

fn push_field(object: &mut String, key: &str, json: Option<&str>) {
    if let Some(json) = json {
        object.extend([",\"", key, "\":", json]);
    }
}
