//! A ClusterServiceVersion in a cluster. Unlike the one in a bundle, it has a status that counts.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::Kind;
use crate::kube::{csv, kinds};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct InstalledCsv {
    pub metadata: ObjectMeta,
    pub spec: csv::Spec,
    pub status: CsvStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CsvStatus {
    /// A word such as `Pending`, `Succeeded` or `Failed`.
    pub phase: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "requirementStatus")]
    pub requirements: Vec<RequirementStatus>,
}

/// Something that must be in the cluster before OLM starts the operator.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RequirementStatus {
    pub kind: String,
    pub name: String,
    /// The requirement is met only if this is `Present`.
    pub status: String,
    pub message: String,
}

impl InstalledCsv {
    /// Whether it is one of the copies that OLM puts in each namespace that the operator watches.
    pub fn is_copy(&self) -> bool {
        self.status.reason == "Copied"
    }
}

impl Kind for InstalledCsv {
    const KIND: &str = kinds::CSV;
    /// The copies say nothing new, and there can be one in every namespace.
    const LABEL_SELECTOR: &str = "!olm.copiedFrom";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}
