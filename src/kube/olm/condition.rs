//! The conditions in which OLM and Kubernetes report on their objects.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    last_transition_time: Option<Time>,
}

impl Condition {
    /// The condition of this type, if its status is `True`.
    pub fn holding<'a>(all: &'a [Self], kind: &str) -> Option<&'a Self> {
        all.iter()
            .find(|one| one.kind == kind && one.status == "True")
    }

    /// The condition of this type, if its status is `False`.
    pub fn denied<'a>(all: &'a [Self], kind: &str) -> Option<&'a Self> {
        all.iter()
            .find(|one| one.kind == kind && one.status == "False")
    }

    /// OLM leaves this out of many conditions.
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }
}
