//! A ClusterServiceVersion in a cluster. Unlike the one in a bundle, it has a status that counts.
//!
//! A cluster can hold tens of thousands, so the view keeps little of what it has decoded.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::Deserialize;

use super::{History, Kind, marks};
use crate::kube::{Gvk, csv, kinds};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct InstalledCsv {
    pub metadata: ObjectMeta,
    pub spec: CsvSpec,
    pub status: CsvStatus,
}

/// The whole spec is decoded first, so that every value of the wrong type is found.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "csv::Spec")]
pub struct CsvSpec {
    pub version: String,
    pub replaces: String,
    /// The install modes that it supports.
    pub modes: Vec<String>,
    /// The names of the CRDs that it owns.
    pub owned_crds: Vec<String>,
    /// The names of the CRDs that it needs from others.
    pub required_crds: Vec<String>,
    pub provided_apis: Vec<Gvk>,
    pub required_apis: Vec<Gvk>,
    /// The names of its Deployments.
    pub deployments: Vec<String>,
    /// Those of them that it gives no replicas.
    pub idle_deployments: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsvStatus {
    /// A word such as `Pending`, `Succeeded` or `Failed`.
    pub phase: String,
    pub reason: String,
    pub message: String,
    /// When it entered this phase.
    last_transition_time: Option<Time>,
    #[serde(rename = "requirementStatus")]
    requirements: Vec<RequirementStatus>,
    #[serde(rename = "conditions")]
    pub history: History,
}

/// Something that must be in the cluster before OLM starts the operator.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RequirementStatus {
    pub kind: String,
    pub name: String,
    pub status: String,
    pub message: String,
    /// For a ServiceAccount, these are the rules that it must be granted.
    dependents: Vec<RequirementStatus>,
}

impl From<csv::Spec> for CsvSpec {
    fn from(spec: csv::Spec) -> Self {
        let (crds, services) = (&spec.crds, &spec.api_services);
        let names =
            |crds: &[csv::CrdDescription]| crds.iter().map(|crd| crd.name.clone()).collect();
        let apis = |crds: &[csv::CrdDescription], services: &[csv::ApiServiceDescription]| {
            let of_crds = crds.iter().map(|crd| crd.api());
            of_crds
                .chain(services.iter().map(|one| one.api()))
                .collect()
        };
        let supported = spec.install_modes.iter().filter(|mode| mode.supported);
        let deployments = spec.install.spec.deployments.iter();
        let idle = deployments
            .clone()
            .filter(|one| one.spec.replicas == Some(0));
        Self {
            idle_deployments: idle.map(|one| one.name.clone()).collect(),
            modes: supported.map(|mode| mode.name.clone()).collect(),
            owned_crds: names(&crds.owned),
            required_crds: names(&crds.required),
            provided_apis: apis(&crds.owned, &services.owned),
            required_apis: apis(&crds.required, &services.required),
            deployments: deployments.map(|one| one.name.clone()).collect(),
            version: spec.version,
            replaces: spec.replaces,
        }
    }
}

impl RequirementStatus {
    fn is_met(&self) -> bool {
        matches!(&*self.status, "Present" | "Satisfied" | "DeploymentFound")
    }

    /// OLM's words for the first of its rules that is not granted.
    pub fn missing_rule(&self) -> Option<&str> {
        let rule = self.dependents.iter().find(|rule| !rule.is_met())?;
        Some(&rule.message)
    }
}

impl InstalledCsv {
    /// Whether it is one of the copies that OLM puts in each namespace that the operator watches.
    pub fn is_copy(&self) -> bool {
        self.status.reason == "Copied" || self.label(marks::COPIED_FROM).is_some()
    }

    /// The namespace in which, by its marks, its operator runs.
    pub fn home(&self) -> Option<&str> {
        self.label(marks::COPIED_FROM)
            .or(self.annotation(csv::OPERATOR_NAMESPACE))
    }

    pub fn has_succeeded(&self) -> bool {
        self.status.phase == "Succeeded"
    }

    /// Whether OLM has stopped looking after it, because a later version takes over.
    pub fn is_giving_way(&self) -> bool {
        matches!(&*self.status.phase, "Replacing" | "Deleting")
    }

    /// OLM's own words for where it stands, such as `in the phase Pending (Reason): message`.
    pub fn standing(&self) -> String {
        let status = &self.status;
        let mut words = format!("in the phase {}", status.phase);
        if !status.reason.is_empty() {
            words += &format!(" ({})", status.reason);
        }
        if !status.message.is_empty() {
            words += &format!(": {}", status.message);
        }
        words
    }

    pub fn unmet_requirements(&self) -> impl Iterator<Item = &RequirementStatus> {
        self.status.requirements.iter().filter(|one| !one.is_met())
    }

    /// OLM's reason and words for its last failure, unless it has succeeded since. OLM tries again
    /// and again, so a CSV that keeps failing is often in another phase.
    pub fn failure(&self) -> Option<(&str, &str)> {
        let status = &self.status;
        match &*status.phase {
            "Failed" => Some((&status.reason, &status.message)),
            "Succeeded" => None,
            _ => status.history.last_failure(),
        }
    }

    /// When it last came a step further. To go round in a loop is no step.
    pub fn advanced_at(&self) -> Option<Timestamp> {
        let status = &self.status;
        let stated = status.last_transition_time.as_ref().map(|time| time.0);
        let own = match status.history.is_empty() {
            true => stated,
            false => status.history.advanced_at,
        };
        own.max(self.created_at())
    }
}

impl Kind for InstalledCsv {
    const KIND: &str = kinds::CSV;
    /// The copies say nothing new, and there can be one in every namespace.
    const LABEL_SELECTOR: &str = "!olm.copiedFrom";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
        self.status.requirements.retain(|one| !one.is_met());
        self.status.requirements.shrink_to_fit();
    }
}
