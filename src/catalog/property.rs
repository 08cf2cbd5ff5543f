//! Bundle properties: typed JSON values that say what a bundle is, provides and requires.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RequiredPackage, Requirement, constraint::Constraint};
use crate::{
    finding::{Code, Finding, Origin},
    json::{Decoded, Json},
    kube::Gvk,
};

pub const PACKAGE: &str = "olm.package";
pub const PACKAGE_REQUIRED: &str = "olm.package.required";
pub const GVK: &str = "olm.gvk";
pub const GVK_REQUIRED: &str = "olm.gvk.required";
pub const CONSTRAINT: &str = "olm.constraint";
pub const LABEL: &str = "olm.label";
pub const LABEL_REQUIRED: &str = "olm.label.required";
pub const CHANNEL: &str = "olm.channel";
pub const DEPRECATED: &str = "olm.deprecated";
pub const BUNDLE_OBJECT: &str = "olm.bundle.object";
pub const CSV_METADATA: &str = "olm.csv.metadata";
pub const MAX_OPENSHIFT_VERSION: &str = "olm.maxOpenShiftVersion";

#[derive(Clone, Debug)]
pub struct Property {
    /// What catalogs call its `type`, such as `olm.gvk`.
    pub kind: String,
    /// Its keys are sorted, as opm serves them.
    pub value: Json,
    pub origin: Origin,
}

/// The typed value of a property, for each kind that OLM's resolver reads.
#[derive(Clone, Copy, Debug)]
pub enum Meaning<'a> {
    Package(&'a Decoded<PackageVersion>),
    ProvidedApi(&'a Decoded<Gvk>),
    RequiredApi(&'a Decoded<Gvk>),
    RequiredPackage(&'a Decoded<RequiredPackage>),
    Constraint(&'a Decoded<Constraint>),
    Label(&'a Decoded<Label>),
    RequiredLabel(&'a Decoded<Label>),
    Other,
}

/// The value of an `olm.package` property.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PackageVersion {
    pub package_name: String,
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub release: String,
}

/// The value of an `olm.label` or an `olm.label.required` property.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Label {
    pub label: String,
}

/// A property or a dependency as the list in a file or an annotation spells it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Written {
    #[serde(rename = "type")]
    pub kind: String,
    pub value: Value,
}

impl Property {
    pub fn new(kind: &str, mut value: Value, origin: Origin) -> Self {
        value.sort_all_objects();
        Self {
            kind: kind.to_owned(),
            value: Json::from(&value),
            origin,
        }
    }

    /// `kind` is [`GVK`] or [`GVK_REQUIRED`].
    pub fn api(kind: &str, api: &Gvk, origin: Origin) -> Self {
        Self::new(kind, json!(api), origin)
    }

    pub fn package(name: &str, version: &str, release: &str, origin: Origin) -> Self {
        let value = PackageVersion {
            package_name: name.to_owned(),
            version: version.to_owned(),
            release: release.to_owned(),
        };
        Self::new(PACKAGE, json!(value), origin)
    }

    /// The property that stands for a dependency of bundle metadata or of an SQLite index.
    pub fn from_dependency(kind: &str, value: Value, origin: Origin) -> Self {
        match kind {
            GVK => {
                let keys = [("group", "group"), ("version", "version"), ("kind", "kind")];
                Self::new(GVK_REQUIRED, rekeyed(value, &keys), origin)
            }
            PACKAGE => {
                let keys = [("packageName", "packageName"), ("version", "versionRange")];
                Self::new(PACKAGE_REQUIRED, rekeyed(value, &keys), origin)
            }
            other => Self::new(other, value, origin),
        }
    }

    /// The value is decoded the first time that this is called.
    pub fn meaning(&self) -> Meaning<'_> {
        match self.kind.as_str() {
            PACKAGE => Meaning::Package(self.value.view()),
            GVK => Meaning::ProvidedApi(self.value.view()),
            GVK_REQUIRED => Meaning::RequiredApi(self.value.view()),
            PACKAGE_REQUIRED => Meaning::RequiredPackage(self.value.view()),
            CONSTRAINT => Meaning::Constraint(self.value.view()),
            LABEL => Meaning::Label(self.value.view()),
            LABEL_REQUIRED => Meaning::RequiredLabel(self.value.view()),
            _ => Meaning::Other,
        }
    }

    pub fn provided_api(&self) -> Option<&Gvk> {
        match self.meaning() {
            Meaning::ProvidedApi(api) => Some(&api.value),
            _ => None,
        }
    }

    pub fn provided_label(&self) -> Option<&str> {
        match self.meaning() {
            Meaning::Label(own) => Some(&own.value.label),
            _ => None,
        }
    }

    pub fn required_api(&self) -> Option<&Gvk> {
        match self.meaning() {
            Meaning::RequiredApi(api) => Some(&api.value),
            _ => None,
        }
    }

    /// What OLM must find in some bundle because of it.
    pub fn requirement(&self) -> Option<Requirement> {
        match self.meaning() {
            Meaning::RequiredApi(api) => Some(Requirement::Api(api.value.clone())),
            Meaning::RequiredPackage(package) => Some(Requirement::from(&package.value)),
            Meaning::RequiredLabel(label) => Some(Requirement::Label(label.value.label.clone())),
            Meaning::Constraint(_) => Some(Requirement::Constraint(self.value.text().to_owned())),
            _ => None,
        }
    }

    /// Whether it is one of the dependencies for which OLM v1 refuses a bundle.
    pub fn is_dependency(&self) -> bool {
        [PACKAGE_REQUIRED, GVK_REQUIRED, CONSTRAINT].contains(&self.kind.as_str())
    }
}

/// Warns of an OpenShift version that loses its last zero because it is `written` as a number.
pub fn misread_number(kind: &str, written: &str) -> Option<Finding> {
    if kind != MAX_OPENSHIFT_VERSION {
        return None;
    }
    let number: f64 = written.parse().ok()?;
    let (_, minor) = written.split_once('.')?;
    if minor == "0" || !minor.ends_with('0') {
        return None;
    }
    let message = format!(
        "the {kind} {written} is not in quotes, so opm takes it for {number}, \
         and OLM blocks OpenShift's upgrades beyond that"
    );
    Some(Finding::warning(Code::UnquotedNumber, message).help(format!("write \"{written}\"")))
}

/// A mapping with just the given keys, each under its new name, as opm rewrites a dependency.
///
/// The values are moved as they are, so that a rule can still report one of the wrong type.
fn rekeyed(value: Value, old_and_new_keys: &[(&str, &str)]) -> Value {
    if !value.is_object() && !value.is_null() {
        return value;
    }
    let field = |(old, new): &(&str, &str)| {
        // As in Go, a key matches in any case, and the last such key counts.
        let mut fields = value.as_object().into_iter().flatten();
        match fields.rfind(|(key, _)| key.eq_ignore_ascii_case(old)) {
            None | Some((_, Value::Null)) => ((*new).to_owned(), Value::from("")),
            Some((_, stated)) => ((*new).to_owned(), stated.clone()),
        }
    };
    old_and_new_keys.iter().map(field).collect()
}
