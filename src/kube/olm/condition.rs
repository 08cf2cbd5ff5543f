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
    observed_generation: Option<i64>,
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

    /// The condition of this type, unless it is about an earlier `generation` of its object.
    pub fn current<'a>(all: &'a [Self], kind: &str, generation: Option<i64>) -> Option<&'a Self> {
        let found = all.iter().find(|one| one.kind == kind)?;
        let is_old = found
            .observed_generation
            .is_some_and(|seen| Some(seen) < generation);
        (!is_old).then_some(found)
    }

    /// OLM leaves this out of many conditions.
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }
}
