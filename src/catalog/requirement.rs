//! What a bundle needs from some catalog before OLM installs it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::constraint::Constraint;
use crate::{finding::Finding, json, kube::Gvk};

/// Each is a test that one installed bundle must pass. It is kept as written, and may not be valid.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Requirement {
    Api(Gvk),
    Package {
        name: String,
        range: String,
    },
    Label(String),
    /// The JSON text of a [`Constraint`].
    Constraint(String),
}

/// The value of an `olm.package.required` property, and of a `package` constraint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequiredPackage {
    pub package_name: String,
    pub version_range: String,
}

/// Something that a package requires, and what to report if the catalog lacks it.
#[derive(Clone, Debug)]
pub struct Need {
    pub requirement: Requirement,
    pub finding: Finding,
}

impl From<&RequiredPackage> for Requirement {
    fn from(required: &RequiredPackage) -> Self {
        Self::Package {
            name: required.package_name.clone(),
            range: required.version_range.clone(),
        }
    }
}

/// The words follow "requires".
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api(api) => write!(f, "the API {api}"),
            Self::Package { name, range } => write!(f, "package {name} {range}"),
            Self::Label(label) => write!(f, "a bundle with the label {label}"),
            Self::Constraint(text) => json::decode::<Constraint>(text).value.fmt(f),
        }
    }
}
