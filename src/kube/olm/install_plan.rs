//! An InstallPlan: the objects that OLM creates in one step, for all Subscriptions of a namespace.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::Deserialize;

use super::{Condition, Kind, Subscription, marks};
use crate::kube::kinds;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct InstallPlan {
    pub metadata: ObjectMeta,
    pub spec: InstallPlanSpec,
    pub status: InstallPlanStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct InstallPlanSpec {
    #[serde(rename = "clusterServiceVersionNames")]
    pub csv_names: Vec<String>,
    pub approved: bool,
    /// It counts the plans of a namespace.
    pub generation: i64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstallPlanStatus {
    /// A word such as `RequiresApproval` or `Complete`. It is empty until OLM has written the steps.
    pub phase: String,
    /// A trimmed plan that has completed has only the steps for CRDs.
    #[serde(rename = "plan")]
    pub steps: Vec<Step>,
    message: String,
    start_time: Option<Time>,
    conditions: Vec<Condition>,
    bundle_lookups: Vec<BundleLookup>,
}

/// One object that the plan creates or updates.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Step {
    /// The name of the CSV that this step is for.
    pub resolving: String,
    pub resource: StepResource,
    /// A word such as `Created` or `UnsupportedResource`.
    pub status: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct StepResource {
    pub group: String,
    pub kind: String,
    pub name: String,
}

/// A bundle image that a Job has to pull and unpack before the plan can run.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct BundleLookup {
    path: String,
    conditions: Vec<Condition>,
}

impl InstallPlan {
    pub fn is_complete(&self) -> bool {
        self.status.phase == "Complete"
    }

    /// When it was made, approved, begun or completed, whichever came last.
    pub fn advanced_at(&self) -> Option<Timestamp> {
        let started = self.status.start_time.as_ref().map(|time| time.0);
        let completed = Condition::holding(&self.status.conditions, "Installed");
        started
            .max(completed.and_then(Condition::since))
            .max(self.edited_at())
    }

    pub fn awaits_approval(&self) -> bool {
        self.status.phase == "RequiresApproval" && !self.spec.approved
    }

    /// The name of a CRD that it has made, and that the cluster does not serve yet.
    pub fn awaited_crd(&self) -> Option<&str> {
        let step = self
            .status
            .steps
            .iter()
            .find(|step| step.status == "WaitingForApi")?;
        Some(&step.resource.name)
    }

    pub fn installs(&self, csv: &str) -> bool {
        self.spec.csv_names.iter().any(|name| name == csv)
    }

    /// Whether the plan brings this CSV along for another one. OLM creates a Subscription for such
    /// a CSV, whereas the others have one already.
    pub fn adds_as_dependency(&self, csv: &str) -> bool {
        let mut steps = self.status.steps.iter();
        steps.any(|step| step.resolving == csv && step.resource.kind == Subscription::KIND)
    }

    /// What OLM says went wrong. It is empty if nothing did.
    pub fn failure(&self) -> &str {
        match Condition::denied(&self.status.conditions, "Installed") {
            Some(condition) if !condition.message.is_empty() => &condition.message,
            _ => &self.status.message,
        }
    }

    /// The first bundle image that is still being unpacked.
    pub fn pending_image(&self) -> Option<&str> {
        let is_pending = |lookup: &&BundleLookup| {
            let mut conditions = lookup.conditions.iter();
            conditions.any(|condition| condition.kind == "BundleLookupPending")
        };
        let lookup = self.status.bundle_lookups.iter().find(is_pending)?;
        Some(&lookup.path)
    }
}

impl Kind for InstallPlan {
    const KIND: &str = "InstallPlan";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
        self.metadata.owner_references = None;
        if self.is_complete() {
            let status = &mut self.status;
            status.steps.retain(|step| step.resource.kind == kinds::CRD);
            status.steps.shrink_to_fit();
            status.bundle_lookups = Vec::new();
        }
    }
}
