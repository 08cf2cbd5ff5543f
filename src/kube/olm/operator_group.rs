//! An OperatorGroup, which says what namespaces the operators in its own namespace watch.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct OperatorGroup {
    pub metadata: ObjectMeta,
    pub spec: OperatorGroupSpec,
    pub status: OperatorGroupStatus,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorGroupSpec {
    pub target_namespaces: Vec<String>,
    pub selector: Option<LabelSelector>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct OperatorGroupStatus {
    /// The namespaces that OLM has selected. One empty name stands for all of them.
    pub namespaces: Vec<String>,
}

impl OperatorGroup {
    /// The namespaces that its operators watch. An empty list means all of them.
    pub fn targets(&self) -> Vec<String> {
        let names = match self.spec.selector {
            Some(_) => &self.status.namespaces,
            None => &self.spec.target_namespaces,
        };
        let named = names.iter().filter(|name| !name.is_empty());
        named.cloned().collect()
    }
}

impl Kind for OperatorGroup {
    const KIND: &str = "OperatorGroup";
    const VERSION: &str = "v1";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}
