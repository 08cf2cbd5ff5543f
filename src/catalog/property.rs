//! Bundle properties: typed JSON values that say what a bundle is, provides and requires.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Origin, ValueExt};

pub const PACKAGE: &str = "olm.package";
pub const PACKAGE_REQUIRED: &str = "olm.package.required";
pub const GVK: &str = "olm.gvk";
pub const GVK_REQUIRED: &str = "olm.gvk.required";
pub const CONSTRAINT: &str = "olm.constraint";
pub const DEPRECATED: &str = "olm.deprecated";
pub const BUNDLE_OBJECT: &str = "olm.bundle.object";
pub const CSV_METADATA: &str = "olm.csv.metadata";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Property {
    pub kind: String,
    /// Compact JSON with sorted keys, as it is served.
    pub value: String,
    #[serde(skip)]
    pub origin: Origin,
}

/// An API: group, version and kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Gvk {
    pub group: String,
    pub version: String,
    pub kind: String,
}

/// What a bundle needs from some catalog before OLM installs it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Requirement {
    Api(Gvk),
    Package { name: String, range: String },
}

impl Property {
    pub fn new(kind: &str, mut value: Value, origin: Origin) -> Self {
        value.sort_all_objects();
        Self {
            kind: kind.to_owned(),
            value: value.to_string(),
            origin,
        }
    }

    /// `kind` is [`GVK`] or [`GVK_REQUIRED`].
    pub fn api(kind: &str, api: &Gvk, origin: Origin) -> Self {
        Self::new(kind, json!(api), origin)
    }

    pub fn package(name: &str, version: &str, release: &str, origin: Origin) -> Self {
        let mut value = json!({"packageName": name, "version": version});
        if !release.is_empty() {
            value["release"] = release.into();
        }
        Self::new(PACKAGE, value, origin)
    }

    /// A dependency, as bundle metadata and SQLite indexes write it, in the form of a property.
    pub fn from_dependency(kind: &str, value: Value, origin: Origin) -> Self {
        match kind {
            GVK => Self::api(GVK_REQUIRED, &Gvk::from(&value), origin),
            PACKAGE => {
                let value = json!({"packageName": value["packageName"].text(), "versionRange": spelling(&value["version"])});
                Self::new(PACKAGE_REQUIRED, value, origin)
            }
            other => Self::new(other, value, origin),
        }
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.value).unwrap_or_default()
    }

    /// The API, if this property is of the given kind.
    pub fn gvk(&self, kind: &str) -> Option<Gvk> {
        (self.kind == kind).then(|| serde_json::from_str(&self.value).unwrap_or_default())
    }

    pub fn requirement(&self) -> Option<Requirement> {
        if self.kind == PACKAGE_REQUIRED {
            let value = self.to_value();
            let (name, range) = (
                value["packageName"].text().to_owned(),
                spelling(&value["versionRange"]),
            );
            return Some(Requirement::Package { name, range });
        }
        self.gvk(GVK_REQUIRED).map(Requirement::Api)
    }
}

/// A value as a message would quote it: a string's own text, and JSON for the rest.
pub fn spelling(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Gvk {
    pub fn new(group: &str, version: &str, kind: &str) -> Self {
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: kind.to_owned(),
        }
    }
}

impl From<&Value> for Gvk {
    fn from(value: &Value) -> Self {
        Self::new(
            value["group"].text(),
            value["version"].text(),
            value["kind"].text(),
        )
    }
}

impl fmt::Display for Gvk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.group, self.version, self.kind)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api(api) => write!(f, "the API {api}"),
            Self::Package { name, range } => write!(f, "package {name} {range}"),
        }
    }
}
