//! What a bundle needs from some catalog before OLM installs it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bundle, Range};
use crate::{finding::Finding, kube::Gvk};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Requirement {
    Api(Gvk),
    /// The range is as written, and may not parse.
    Package {
        name: String,
        range: String,
    },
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

impl Requirement {
    /// Whether this bundle of that package meets it. Nothing meets a range that does not parse.
    pub fn is_met_by(&self, package: &str, bundle: &Bundle) -> bool {
        match self {
            Self::Api(api) => bundle.provided_apis().any(|provided| provided == api),
            Self::Package { name, range } => {
                let contains = |range: Range| range.contains(&bundle.version);
                name == package && range.parse().is_ok_and(contains)
            }
        }
    }
}

impl From<&RequiredPackage> for Requirement {
    fn from(required: &RequiredPackage) -> Self {
        Self::Package {
            name: required.package_name.clone(),
            range: required.version_range.clone(),
        }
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
