//! What OLM runs: the Deployments of operators, the Jobs that unpack bundles, their pods and those
//! of catalogs, and the kubelet's events about them.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    api::core::v1::{ContainerStatus, EnvVar},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, Time},
};
use serde::Deserialize;

use super::{Condition, Kind, marks};

/// The Deployment that resolves Subscriptions and runs InstallPlans.
pub const CATALOG_OPERATOR: &str = "catalog-operator";
/// The Deployment that runs CSVs.
pub const OLM_OPERATOR: &str = "olm-operator";
/// The two Deployments that make up OLM v1.
pub const OF_OLM_V1: [&str; 2] = [
    "operator-controller-controller-manager",
    "catalogd-controller-manager",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: ObjectMeta,
    spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<EnvVar>,
    startup_probe: Probe,
    readiness_probe: Probe,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    initial_delay_seconds: i32,
    period_seconds: i32,
    failure_threshold: i32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "podIP")]
    pub ip: String,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    pub metadata: ObjectMeta,
    pub spec: WorkloadSpec,
    pub status: WorkloadStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub metadata: ObjectMeta,
    spec: WorkloadSpec,
    pub status: WorkloadStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct WorkloadSpec {
    pub replicas: Option<i32>,
    pub selector: LabelSelector,
    template: Template,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    pub available_replicas: i32,
    replicas: i32,
    updated_replicas: i32,
    observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub metadata: ObjectMeta,
    pub involved_object: Involved,
    /// `Normal` or `Warning`.
    #[serde(rename = "type")]
    pub severity: String,
    pub reason: String,
    pub message: String,
    last_timestamp: Option<Time>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Involved {
    pub kind: String,
    pub name: String,
}

impl Pod {
    /// A pod of which nothing else is known.
    pub fn of(metadata: ObjectMeta) -> Self {
        Self {
            metadata,
            ..Self::default()
        }
    }

    pub fn is_ready(&self) -> bool {
        Condition::holding(&self.status.conditions, "Ready").is_some()
    }

    /// How long its own probes keep it from being ready after it has started.
    pub fn probe_delay(&self) -> SignedDuration {
        let containers = self.spec.containers.iter();
        let probes = containers.flat_map(|one| [&one.startup_probe, &one.readiness_probe]);
        let longest = probes.map(|probe| probe.initial_delay_seconds).max();
        SignedDuration::from_secs(longest.unwrap_or(0).max(0).into())
    }

    /// How long its startup probes let it take before the kubelet gives up.
    pub fn startup_time(&self) -> SignedDuration {
        let probes = self.spec.containers.iter().map(|one| &one.startup_probe);
        let times =
            probes.map(|probe| probe.period_seconds.saturating_mul(probe.failure_threshold));
        SignedDuration::from_secs(times.max().unwrap_or(0).into())
    }

    /// The name of its Deployment. A ReplicaSet has that name, followed by a hash.
    pub fn deployment(&self) -> Option<&str> {
        let mut owners = self.metadata.owner_references.iter().flatten();
        let owner = owners.find(|owner| owner.kind == "ReplicaSet")?;
        Some(owner.name.rsplit_once('-')?.0)
    }
}

impl Deployment {
    /// Whether it is one of the two that make up OLM. An operator's may have the same name.
    pub fn is_of_olm(&self) -> bool {
        let name = self.metadata.name.as_deref();
        matches!(name, Some(CATALOG_OPERATOR | OLM_OPERATOR))
            && self.label(marks::APP) == name
            && self.label(marks::OWNER).is_none()
    }

    pub fn is_of_olm_v1(&self) -> bool {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        OF_OLM_V1.contains(&name)
            && self
                .label(marks::OWNER)
                .or(self.label(marks::EXTENSION))
                .is_none()
    }

    /// Whether all its pods are of its latest spec, and are available.
    pub fn has_rolled_out(&self) -> bool {
        let (wanted, status) = (self.spec.replicas.unwrap_or(1), &self.status);
        status.observed_generation >= self.metadata.generation
            && status.updated_replicas >= wanted.max(status.replicas)
            && status.available_replicas >= wanted
    }

    /// The namespace that OLM's catalog operator is told to take its global catalogs from.
    pub fn global_namespace(&self) -> Option<&str> {
        let containers = self.spec.template.spec.containers.iter();
        let mut words = containers.flat_map(|one| one.command.iter().chain(&one.args));
        let stated = loop {
            match words
                .next()?
                .trim_start_matches('-')
                .strip_prefix("namespace")
            {
                Some("") => break words.next()?.as_str(),
                Some(rest) if rest.starts_with('=') => break &rest[1..],
                _ => {}
            }
        };
        // OLM's manifests have only one variable here, which holds the pod's own namespace.
        match stated.starts_with("$(") {
            true => self.metadata.namespace.as_deref(),
            false => Some(stated),
        }
    }
}

impl Job {
    pub fn is_complete(&self) -> bool {
        Condition::holding(&self.status.conditions, "Complete").is_some()
    }

    /// The bundle image that it unpacks, if OLM has made it for that.
    pub fn bundle_image(&self) -> Option<&str> {
        let mut containers = self.spec.template.spec.containers.iter();
        let mut variables = containers.find(|one| one.name == "extract")?.env.iter();
        let image = variables.find(|one| one.name == "CONTAINER_IMAGE")?;
        image.value.as_deref()
    }
}

impl Event {
    pub fn time(&self) -> Option<Timestamp> {
        let last = self.last_timestamp.as_ref().map(|time| time.0);
        last.or(self.created_at())
    }
}

impl Kind for Pod {
    const KIND: &str = "Pod";
    const GROUP: &str = "";
    const VERSION: &str = "v1";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
        for container in &mut self.spec.containers {
            (container.command, container.args, container.env) = Default::default();
        }
    }
}

impl Kind for Deployment {
    const KIND: &str = "Deployment";
    const GROUP: &str = "apps";
    const VERSION: &str = "v1";
    const LABEL_SELECTOR: &str = marks::OWNER;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
        if !self.is_of_olm() {
            self.spec.template = Template::default();
        }
    }
}

impl Kind for Job {
    const KIND: &str = "Job";
    const GROUP: &str = "batch";
    const VERSION: &str = "v1";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
    }
}

impl Kind for Event {
    const KIND: &str = "Event";
    const GROUP: &str = "";
    const VERSION: &str = "v1";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
    }
}
