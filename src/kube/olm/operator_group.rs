//! An OperatorGroup, which says what namespaces the operators in its own namespace watch.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::{Deserialize, Serialize};

use super::{Condition, Kind, marks};
use crate::kube::Gvk;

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
    /// If it is set, OLM installs with the rights of this account.
    #[serde(skip_serializing)]
    pub service_account_name: String,
    #[serde(skip_serializing)]
    pub upgrade_strategy: String,
    #[serde(skip_serializing, rename = "staticProvidedAPIs")]
    pub has_static_apis: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct OperatorGroupStatus {
    /// The namespaces that OLM has selected. One empty name stands for all of them.
    pub namespaces: Vec<String>,
    pub conditions: Vec<Condition>,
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

    /// The APIs that its operators own. OLM lists each as `Kind.version.group` in an annotation.
    pub fn provided_apis(&self) -> impl Iterator<Item = Gvk> {
        let listed = self.annotation(marks::PROVIDED_APIS).into_iter();
        listed.flat_map(|text| text.split(',')).filter_map(|api| {
            let (kind, rest) = api.split_once('.')?;
            let (version, group) = rest.split_once('.')?;
            Some(Gvk::new(group, version, kind))
        })
    }

    /// Whether OLM takes dependencies only from the catalogs of the group's own namespace.
    pub fn excludes_global_catalogs(&self) -> bool {
        self.annotation(marks::EXCLUDES_GLOBAL) == Some("true")
    }

    /// Whether OLM may replace a CSV that has failed.
    pub fn fails_forward(&self) -> bool {
        self.spec.upgrade_strategy == "TechPreviewUnsafeFailForward"
    }
}

impl Kind for OperatorGroup {
    const KIND: &str = "OperatorGroup";
    const VERSION: &str = "v1";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
    }
}
