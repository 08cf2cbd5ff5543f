//! A ClusterServiceVersion (CSV): the object that describes one version of an operator to OLM.
//!
//! The types have every field that OLM decodes, so that whatever would fail there is a fault here.

#![allow(
    dead_code,
    reason = "a field that nothing reads is still decoded, which checks its type"
)]

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        admissionregistration::v1::RuleWithOperations,
        apps::v1::DeploymentSpec,
        core::v1::{Container, PodSpec},
        rbac::v1::PolicyRule,
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Gvk, is_dns_label};
use crate::json::located;

pub const API_VERSION: &str = "operators.coreos.com/v1alpha1";
/// The annotation with the namespace that the operator's author would install it in.
pub const SUGGESTED_NAMESPACE: &str = "operatorframework.io/suggested-namespace";
/// The annotation in which OLM notes the namespace that a CSV, or the original of a copy, lies in.
pub const OPERATOR_NAMESPACE: &str = "olm.operatorNamespace";
/// The annotation with the range of versions that may upgrade straight to this one.
pub const SKIP_RANGE: &str = "olm.skipRange";
/// The annotation with a JSON list of further bundle properties.
pub const PROPERTIES: &str = "olm.properties";
/// The annotation with a JSON list of example custom resources.
pub const EXAMPLES: &str = "alm-examples";
/// An older name of [`EXAMPLES`].
pub const OLD_EXAMPLES: &str = "olm.examples";

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Csv {
    pub api_version: String,
    pub kind: String,
    pub metadata: ObjectMeta,
    pub spec: Spec,
    status: Status,
}

/// A cluster drops the status of a new CSV, but OLM decodes it first.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    message: String,
    reason: String,
    conditions: Vec<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub install: Install,
    pub version: String,
    pub release: String,
    pub maturity: String,
    #[serde(rename = "customresourcedefinitions")]
    pub crds: Definitions<CrdDescription>,
    #[serde(rename = "apiservicedefinitions")]
    pub api_services: Definitions<ApiServiceDescription>,
    #[serde(rename = "webhookdefinitions")]
    pub webhooks: Vec<Webhook>,
    #[serde(rename = "nativeAPIs")]
    pub native_apis: Vec<Gvk>,
    pub min_kube_version: Option<String>,
    pub display_name: String,
    pub description: String,
    pub keywords: Vec<String>,
    pub maintainers: Vec<Maintainer>,
    pub provider: Link,
    pub links: Vec<Link>,
    pub icon: Vec<Icon>,
    pub install_modes: Vec<InstallMode>,
    pub replaces: String,
    pub skips: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub selector: Option<LabelSelector>,
    pub cleanup: Cleanup,
    pub related_images: Vec<RelatedImage>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Install {
    /// OLM knows only `deployment`.
    pub strategy: String,
    pub spec: InstallSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstallSpec {
    pub deployments: Vec<Deployment>,
    /// These are granted in the namespaces that the operator watches.
    pub permissions: Vec<Permission>,
    pub cluster_permissions: Vec<Permission>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    pub name: String,
    pub spec: DeploymentSpec,
    /// The labels of the Deployment itself. OLM's key is in the singular.
    pub label: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Permission {
    pub service_account_name: String,
    /// A cluster takes an empty list here, but not a missing one.
    rules: Option<Vec<PolicyRule>>,
}

/// The APIs of one sort that the operator brings, and those that it needs from others.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Definitions<T> {
    pub owned: Vec<T>,
    pub required: Vec<T>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CrdDescription {
    /// The CRD's name, which is its plural and its group.
    pub name: String,
    pub version: String,
    pub kind: String,
    pub display_name: String,
    pub description: String,
    pub resources: Vec<Resource>,
    spec_descriptors: Vec<Descriptor>,
    status_descriptors: Vec<Descriptor>,
    action_descriptors: Vec<Descriptor>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServiceDescription {
    pub name: String,
    pub group: String,
    pub version: String,
    pub kind: String,
    pub deployment_name: String,
    pub container_port: i32,
    pub display_name: String,
    pub description: String,
    pub resources: Vec<Resource>,
    spec_descriptors: Vec<Descriptor>,
    status_descriptors: Vec<Descriptor>,
    action_descriptors: Vec<Descriptor>,
}

/// Tells a console how to show one field of a custom resource.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    path: String,
    display_name: String,
    description: String,
    #[serde(rename = "x-descriptors")]
    widgets: Vec<String>,
    value: IgnoredAny,
}

/// A kind of object that the operator makes for a custom resource.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub name: String,
    pub kind: String,
    pub version: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub generate_name: String,
    /// `ValidatingAdmissionWebhook`, `MutatingAdmissionWebhook` or `ConversionWebhook`.
    #[serde(rename = "type")]
    pub kind: String,
    pub deployment_name: String,
    pub container_port: i32,
    pub target_port: Option<IntOrString>,
    pub rules: Vec<RuleWithOperations>,
    pub failure_policy: Option<String>,
    pub match_policy: Option<String>,
    pub object_selector: Option<LabelSelector>,
    pub side_effects: Option<String>,
    pub timeout_seconds: Option<i32>,
    pub admission_review_versions: Vec<String>,
    pub reinvocation_policy: Option<String>,
    pub webhook_path: Option<String>,
    #[serde(rename = "conversionCRDs")]
    pub conversion_crds: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct InstallMode {
    /// `OwnNamespace`, `SingleNamespace`, `MultiNamespace` or `AllNamespaces`.
    #[serde(rename = "type")]
    pub name: String,
    pub supported: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Maintainer {
    pub name: String,
    pub email: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Link {
    pub name: String,
    pub url: String,
}

/// An image in base64. A file-based catalog spells a package's icon the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Icon {
    pub base64data: String,
    pub mediatype: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cleanup {
    pub enabled: bool,
}

/// An image that the operator uses. A file-based catalog spells it the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct RelatedImage {
    pub name: String,
    pub image: String,
}

/// The methods that return pairs give each item with its JSON pointer, for a finding to point at.
impl Csv {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        let annotations = self.metadata.annotations.as_ref()?;
        annotations.get(key).map(String::as_str)
    }

    /// The names of the install modes that it supports, such as `AllNamespaces`.
    pub fn install_modes(&self) -> Vec<&str> {
        let supported = self.spec.install_modes.iter().filter(|mode| mode.supported);
        supported.map(|mode| mode.name.as_str()).collect()
    }

    /// Where the operator of `package` runs unless the user says otherwise.
    pub fn default_namespace<'a>(&'a self, package: &'a str) -> &'a str {
        self.annotation(SUGGESTED_NAMESPACE)
            .filter(|name| is_dns_label(name))
            .unwrap_or(package)
    }

    pub fn deployments(&self) -> impl Iterator<Item = (String, &Deployment)> {
        located(
            "/spec/install/spec/deployments",
            &self.spec.install.spec.deployments,
        )
    }

    /// The containers of every deployment, init containers included.
    pub fn containers(&self) -> Vec<(String, &Container)> {
        let mut containers = Vec::new();
        for (pointer, deployment) in self.deployments() {
            let Some(pod) = deployment.pod() else {
                continue;
            };
            let pointer = format!("{pointer}/spec/template/spec");
            containers.extend(located_containers(&pointer, pod));
        }
        containers
    }

    /// Both the namespaced permissions and those for the whole cluster.
    pub fn permissions(&self) -> impl Iterator<Item = (String, &Permission)> {
        let install = &self.spec.install.spec;
        let namespaced = located("/spec/install/spec/permissions", &install.permissions);
        let cluster_wide = located(
            "/spec/install/spec/clusterPermissions",
            &install.cluster_permissions,
        );
        namespaced.chain(cluster_wide)
    }

    /// Whether OLM makes a ServiceAccount of this name, which it does for each permission.
    pub fn makes_account(&self, name: &str) -> bool {
        self.permissions()
            .any(|(_, permission)| permission.service_account_name == name)
    }

    /// The first of its permissions' accounts that a deployment runs as, or else the first of all.
    pub fn main_account(&self) -> &str {
        let pods = self.deployments().filter_map(|(_, one)| one.pod());
        let mut used = pods.filter_map(|pod| pod.service_account_name.as_deref());
        let first = self.permissions().next();
        let first = first.map_or("", |(_, one)| &one.service_account_name);
        used.find(|name| self.makes_account(name)).unwrap_or(first)
    }

    pub fn owned_crds(&self) -> impl Iterator<Item = (String, &CrdDescription)> {
        located(
            "/spec/customresourcedefinitions/owned",
            &self.spec.crds.owned,
        )
    }

    /// Whether OLM waits for the version that one of its entries names. Of several entries for one
    /// CRD it looks only at the last, and at an owned one before a required one.
    pub fn awaits(&self, entry: &CrdDescription) -> bool {
        let crds = &self.spec.crds;
        let last = crds
            .required
            .iter()
            .chain(&crds.owned)
            .rfind(|other| other.name == entry.name);
        last.is_some_and(|last| last.version == entry.version)
    }

    pub fn owns_crd(&self, name: &str) -> bool {
        self.spec.crds.owned.iter().any(|owned| owned.name == name)
    }

    pub fn webhooks(&self) -> impl Iterator<Item = (String, &Webhook)> {
        located("/spec/webhookdefinitions", &self.spec.webhooks)
    }

    /// Whether the deployment serves a webhook or an API, for which OLM gives it a Service and a certificate.
    pub fn is_called_by_api_server(&self, deployment: &str) -> bool {
        let of_webhooks = self.spec.webhooks.iter().map(|one| &one.deployment_name);
        let of_apis = self
            .spec
            .api_services
            .owned
            .iter()
            .map(|one| &one.deployment_name);
        of_webhooks.chain(of_apis).any(|name| name == deployment)
    }

    pub fn related_images(&self) -> impl Iterator<Item = (String, &RelatedImage)> {
        located("/spec/relatedImages", &self.spec.related_images)
    }
}

impl<T> Definitions<T> {
    pub fn is_empty(&self) -> bool {
        self.owned.is_empty() && self.required.is_empty()
    }
}

impl Permission {
    pub fn has_rules(&self) -> bool {
        self.rules.is_some()
    }

    pub fn rules(&self) -> &[PolicyRule] {
        self.rules.as_deref().unwrap_or_default()
    }
}

impl Deployment {
    pub fn pod(&self) -> Option<&PodSpec> {
        self.spec.template.spec.as_ref()
    }
}

/// A pod's containers, followed by its init containers.
pub fn all_containers(pod: &PodSpec) -> impl Iterator<Item = &Container> {
    let init_containers = pod.init_containers.iter().flatten();
    pod.containers.iter().chain(init_containers)
}

/// The same containers with their pointers, for the pod that lies at `pointer`.
pub fn located_containers<'a>(pointer: &str, pod: &'a PodSpec) -> Vec<(String, &'a Container)> {
    let init_containers = pod.init_containers.iter().flatten();
    located(format!("{pointer}/containers"), &pod.containers)
        .chain(located(
            format!("{pointer}/initContainers"),
            init_containers,
        ))
        .collect()
}

impl CrdDescription {
    pub fn api(&self) -> Gvk {
        let group = self.name.split_once('.').map_or("", |(_, group)| group);
        Gvk::new(group, &self.version, &self.kind)
    }
}

impl ApiServiceDescription {
    pub fn api(&self) -> Gvk {
        Gvk::new(&self.group, &self.version, &self.kind)
    }
}

impl Webhook {
    /// The API groups of all its rules.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let groups = self.rules.iter().flat_map(|rule| &rule.api_groups);
        groups.flatten().map(String::as_str)
    }

    /// In spite of its name, `containerPort` is the port of the Service.
    pub fn service_port(&self) -> i32 {
        const DEFAULT_PORT: i32 = 443;
        if self.container_port > 0 {
            self.container_port
        } else {
            DEFAULT_PORT
        }
    }
}
