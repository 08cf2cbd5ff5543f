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
    /// Its latest changes of phase, with the oldest first.
    #[serde(rename = "conditions")]
    pub history: Vec<Transition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Transition {
    pub phase: String,
    pub message: String,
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

    /// OLM's words for its last failure, unless it has succeeded since. OLM tries again and again,
    /// so a CSV that keeps failing is often in another phase.
    pub fn failure(&self) -> Option<&str> {
        let status = &self.status;
        let earlier = status
            .history
            .iter()
            .rev()
            .map(|one| (&one.phase, &one.message));
        let mut phases = [(&status.phase, &status.message)]
            .into_iter()
            .chain(earlier);
        let (phase, message) =
            phases.find(|(phase, _)| matches!(&***phase, "Failed" | "Succeeded"))?;
        (phase == "Failed").then_some(message)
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
