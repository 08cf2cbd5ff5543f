//! The name of an API.

use std::fmt;

use kube::core::{ApiResource, GroupVersionKind};
use serde::{Deserialize, Serialize};

/// The group, version and kind that together name an API. OLM's properties spell it the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Gvk {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Gvk {
    /// For a kind whose plural follows the usual rules, as that of each kind in a bundle does.
    pub fn plural(&self) -> String {
        let named = GroupVersionKind::gvk(&self.group, &self.version, &self.kind);
        ApiResource::from_gvk(&named).plural
    }

    pub fn new(group: &str, version: &str, kind: &str) -> Self {
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: kind.to_owned(),
        }
    }

    /// The API of an object that states this `apiVersion` and `kind`.
    pub fn of_object(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self::new(group, version, kind)
    }

    /// Whether it has a version and a kind. The group of Kubernetes' core API is empty.
    pub fn is_complete(&self) -> bool {
        !self.version.is_empty() && !self.kind.is_empty()
    }
}

impl fmt::Display for Gvk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.group, self.version, self.kind)
    }
}

/// The group of an `apiVersion`. One of the core group, such as `v1`, names none.
pub fn api_group(api_version: &str) -> Option<&str> {
    api_version.split_once('/').map(|(group, _)| group)
}
