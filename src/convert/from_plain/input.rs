//! The objects that a bundle is made from, each with its fate, and the findings about them.
//!
//! The steps refer to an object by its index, because they change several objects at once.

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::DeploymentSpec, core::v1::PodSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Fate,
    views::{self, Labelled, Namespaced, WithMetadata},
};
use crate::{
    finding::{Code, Finding, Severity},
    json::{Fault, Json, edit},
    kube::{Manifest, kinds},
};

/// The kinds other than Deployment that run pods.
const OTHER_WORKLOADS: [&str; 7] = [
    "DaemonSet",
    "StatefulSet",
    "ReplicaSet",
    "DeploymentConfig",
    "Job",
    "CronJob",
    "Pod",
];
/// OLM chooses the namespace, and the cluster sets the rest of an object's metadata.
const KEPT_METADATA: [&str; 3] = ["name", "labels", "annotations"];

pub struct Input {
    pub items: Vec<Item>,
    pub findings: Vec<Finding>,
}

pub struct Item {
    /// The object as it was given. Typed views read this.
    pub manifest: Manifest,
    /// The object as the steps have edited it.
    pub edited: Value,
    /// It has none until a step takes the object.
    pub fate: Option<Fate>,
}

impl Item {
    pub fn kind(&self) -> &str {
        self.manifest.kind()
    }

    pub fn name(&self) -> &str {
        self.manifest.name()
    }

    /// It is empty if the object states none.
    pub fn namespace(&self) -> &str {
        let view = self.manifest.json.view::<WithMetadata<Namespaced>>();
        &view.value.metadata.namespace
    }

    /// The `spec` of a Deployment. It goes into the CSV as it is written, so its faults are reported there.
    fn deployment(&self) -> &DeploymentSpec {
        &self.manifest.json.view::<views::Deployment>().value.spec
    }

    /// The pods of a Deployment, as it was given.
    pub fn pod(&self) -> Option<&PodSpec> {
        self.deployment().template.spec.as_ref()
    }

    pub fn pod_labels(&self) -> Option<&BTreeMap<String, String>> {
        let metadata = self.deployment().template.metadata.as_ref()?;
        metadata.labels.as_ref()
    }

    /// The edited object, without the fields that a bundle's manifest should not have.
    pub fn to_bundle_manifest(&self) -> Manifest {
        let mut object = self.edited.clone();
        edit::mapping_at(&mut object, &["metadata"])
            .retain(|key, _| KEPT_METADATA.contains(&key.as_str()));
        edit::remove(&mut object, "status");
        Manifest {
            json: Json::from(&object),
            origin: self.manifest.origin.clone(),
        }
    }

    fn is_same_object_as(&self, other: &Self) -> bool {
        self.kind() == other.kind()
            && self.name() == other.name()
            && self.namespace() == other.namespace()
    }
}

impl Input {
    /// Marks the repeats, and reports an error if no bundle can be made from these manifests.
    pub fn new(manifests: Vec<Manifest>) -> Self {
        let item = |manifest: Manifest| Item {
            edited: manifest.json.to_value(),
            manifest,
            fate: None,
        };
        let mut input = Self {
            items: manifests.into_iter().map(item).collect(),
            findings: Vec::new(),
        };
        input.warn_of_invalid_namespaces();
        input.mark_repeats();
        input.require_a_deployment();
        input
    }

    /// The indexes of the objects of these kinds, without the repeats.
    pub fn of_kind(&self, kinds: &[&str]) -> Vec<usize> {
        let is_wanted =
            |item: &Item| kinds.contains(&item.kind()) && item.fate != Some(Fate::Repeat);
        (0..self.items.len())
            .filter(|index| is_wanted(&self.items[*index]))
            .collect()
    }

    pub fn deployments(&self) -> impl Iterator<Item = &Item> {
        let indexes = self.of_kind(&["Deployment"]).into_iter();
        indexes.map(|index| &self.items[index])
    }

    /// The namespace that the operator runs in. It is empty if the first Deployment states none.
    pub fn operator_namespace(&self) -> &str {
        self.deployments().next().map_or("", Item::namespace)
    }

    pub fn set_fate(&mut self, index: usize, fate: Fate) {
        self.items[index].fate = Some(fate);
    }

    /// The fate that a step gave the object, or else the one that follows from its kind.
    pub fn final_fate(&mut self, index: usize) -> Fate {
        let item = &self.items[index];
        if let Some(fate) = item.fate {
            return fate;
        }
        if kinds::is_installable(item.kind()) {
            return Fate::Manifest;
        }
        self.warn(
            index,
            Code::UninstallableObject,
            "is left out, because OLM cannot install that kind",
            "have the operator create it, or apply it separately",
        );
        Fate::Uninstallable
    }

    /// Reads an object as a `T`. A value of the wrong type is an error, because the bundle would lack it.
    pub fn read<T>(&mut self, index: usize) -> T
    where
        T: DeserializeOwned + Default + Clone + Send + Sync + 'static,
    {
        let manifest = &self.items[index].manifest;
        let view = manifest.json.view::<T>();
        for finding in losses(manifest, &view.faults, Severity::Error) {
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        view.value.clone()
    }

    /// An object's labels and annotations.
    pub fn read_metadata(&mut self, index: usize) -> Labelled {
        self.read::<WithMetadata<Labelled>>(index).metadata
    }

    /// Warns of an object. `problem` completes a sentence that starts with its kind and name.
    pub fn warn(&mut self, index: usize, code: Code, problem: &str, help: &str) {
        let item = &self.items[index];
        let message = format!("the {} {} {problem}", item.kind(), item.name());
        self.report(index, Finding::warning(code, message).help(help));
    }

    /// Adds a finding about a whole object.
    pub fn report(&mut self, index: usize, finding: Finding) {
        let origin = self.items[index].manifest.origin.at("/kind");
        self.findings.push(finding.at(origin));
    }

    /// This is no error, because a bundle's objects lose their namespaces anyway.
    fn warn_of_invalid_namespaces(&mut self) {
        for Item { manifest, .. } in &self.items {
            let view = manifest.json.view::<WithMetadata<Namespaced>>();
            self.findings
                .extend(losses(manifest, &view.faults, Severity::Warning));
        }
    }

    fn mark_repeats(&mut self) {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            let mut earlier = self.items[..index].iter();
            let Some(first) = earlier.find(|other| other.is_same_object_as(item)) else {
                continue;
            };
            if first.edited != item.edited {
                self.findings
                    .push(conflict(&first.manifest, &item.manifest));
            }
            self.set_fate(index, Fate::Repeat);
        }
    }

    fn require_a_deployment(&mut self) {
        if self.deployments().next().is_some() {
            return;
        }
        let Some(&index) = self.of_kind(&OTHER_WORKLOADS).first() else {
            let message =
                "there is no Deployment among the manifests, so the bundle would run nothing";
            let finding = Finding::error(Code::NoDeployments, message);
            self.findings
                .push(finding.help("add the operator's Deployment"));
            return;
        };
        let kind = self.items[index].kind();
        let name = self.items[index].name();
        let message = format!(
            "the only workload is the {kind} {name}, and OLM cannot run it: \
             a CSV describes Deployments and nothing else"
        );
        let help = format!(
            "run the operator as a Deployment and have it create the {kind}; \
             or install these manifests without OLM"
        );
        self.report(
            index,
            Finding::error(Code::NoDeployments, message).help(help),
        );
    }
}

/// A finding for each of the `faults` that costs a view of `manifest` a value.
pub fn losses(manifest: &Manifest, faults: &[Fault], severity: Severity) -> Vec<Finding> {
    let code = if manifest.is_csv() {
        Code::InvalidCsv
    } else {
        Code::InvalidObject
    };
    let finding = |fault: &Fault| {
        let message = format!("in the {} {}, {fault}", manifest.kind(), manifest.name());
        Finding::new(severity, code.clone(), message)
            .help(fault.help())
            .at(manifest.origin.at(&fault.pointer))
    };
    let losing = faults.iter().filter(|fault| fault.loses_value());
    losing.map(finding).collect()
}

fn conflict(first: &Manifest, second: &Manifest) -> Finding {
    let message = format!(
        "the {} {} is given twice, differently",
        second.kind(),
        second.name()
    );
    Finding::error(Code::DuplicateObject, message)
        .help(format!("keep this one or the one in {}", first.origin.file))
        .at(second.origin.at("/metadata/name"))
}
