//! The OpenAPI schemas of a CRD.
//!
//! The type of `k8s-openapi` would stop at the first value of a wrong type below `items`.

use indexmap::IndexMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    ExternalDocumentation, ValidationRule,
};
use serde::Deserialize;
use serde_json::Value;

use crate::json::{MappingOr, located};

/// Just the schemas of a CRD, of either API version.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schemas {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    validation: Validation,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    name: String,
    schema: Validation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Validation {
    #[serde(rename = "openAPIV3Schema")]
    root: Option<Schema>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    #[serde(rename = "type")]
    pub kind: String,
    pub description: String,
    pub properties: IndexMap<String, Schema>,
    pub items: Option<MappingOr<Box<Schema>>>,
    pub required: Vec<String>,
    pub format: String,
    pub additional_properties: Option<MappingOr<Box<Schema>>>,
    pub default: Option<Box<Value>>,
    #[serde(rename = "enum")]
    pub allowed: Vec<Value>,
    pub pattern: String,
    pub nullable: bool,
    pub title: String,
    pub example: Option<Box<Value>>,
    pub external_docs: Option<Box<ExternalDocumentation>>,

    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub exclusive_minimum: bool,
    pub exclusive_maximum: bool,
    pub multiple_of: Option<f64>,
    pub min_length: Option<i64>,
    pub max_length: Option<i64>,
    pub min_items: Option<i64>,
    pub max_items: Option<i64>,
    pub min_properties: Option<i64>,
    pub max_properties: Option<i64>,
    pub unique_items: bool,

    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,

    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub preserves_unknown_fields: Option<bool>,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    pub is_resource: bool,
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub is_int_or_string: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    pub list_type: Option<String>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub list_map_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-map-type")]
    pub map_type: Option<String>,
    #[serde(rename = "x-kubernetes-validations")]
    pub rules: Vec<ValidationRule>,

    // JSON Schema has these, and Kubernetes refuses them.
    pub id: String,
    #[serde(rename = "$schema")]
    pub dialect: String,
    #[serde(rename = "$ref")]
    pub reference: Option<String>,
    pub additional_items: Option<Box<Value>>,
    pub dependencies: Option<Box<Value>>,
    pub definitions: Option<Box<Value>>,
    pub pattern_properties: Option<Box<Value>>,
}

impl Schemas {
    /// The schema that the older API version can state once for all versions.
    pub fn shared(&self) -> Option<&Schema> {
        self.spec.validation.root.as_ref()
    }

    /// The schema of one version, with its JSON pointer.
    pub fn of_version(&self, name: &str) -> Option<(String, &Schema)> {
        let mut versions = located("/spec/versions", &self.spec.versions);
        let own =
            versions
                .find(|(_, version)| version.name == name)
                .and_then(|(pointer, version)| {
                    Some((
                        pointer + "/schema/openAPIV3Schema",
                        version.schema.root.as_ref()?,
                    ))
                });
        own.or_else(|| {
            Some((
                "/spec/validation/openAPIV3Schema".to_owned(),
                self.shared()?,
            ))
        })
    }

    /// One for each of `spec.versions`.
    pub fn of_versions(&self) -> impl Iterator<Item = Option<&Schema>> {
        let versions = self.spec.versions.iter();
        versions.map(|version| version.schema.root.as_ref())
    }
}

impl Schema {
    /// The schema of each item of a list.
    pub fn item(&self) -> Option<&Schema> {
        self.items.as_ref()?.mapping().map(Box::as_ref)
    }

    /// The schema of each value of a mapping with free keys.
    pub fn entry(&self) -> Option<&Schema> {
        self.additional_properties
            .as_ref()?
            .mapping()
            .map(Box::as_ref)
    }

    /// The schemas that it combines, each with the end of its pointer.
    pub fn combined(&self) -> impl Iterator<Item = (String, &Schema)> {
        let lists = [
            ("allOf", &self.all_of),
            ("anyOf", &self.any_of),
            ("oneOf", &self.one_of),
        ];
        let listed = lists.into_iter().flat_map(|(key, list)| {
            let numbered = list.iter().enumerate();
            numbered.map(move |(i, schema)| (format!("/{key}/{i}"), schema))
        });
        listed.chain(self.not.as_deref().map(|not| ("/not".to_owned(), not)))
    }

    /// The schema at a path such as `.spec.labels['a.b']`.
    pub fn at_path(&self, path: &str) -> Option<&Schema> {
        if path.is_empty() {
            return Some(self);
        }
        let (key, rest) = match path.strip_prefix("['") {
            Some(quoted) => quoted.split_once("']")?,
            None => {
                let plain = path.strip_prefix('.')?;
                plain.split_at(plain.find(['.', '[']).unwrap_or(plain.len()))
            }
        };
        let inner = self.properties.get(key).or(self.entry());
        inner.filter(|_| !key.is_empty())?.at_path(rest)
    }
}
