//! The objects that a bundle ships, other than its CSV and its CRDs.

use k8s_openapi::{
    api::{
        core::v1::{Service, ServiceAccount},
        networking::v1::NetworkPolicy,
        policy::v1::PodDisruptionBudget,
        rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
        scheduling::v1::PriorityClass,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    ApiServer, Verdict, data,
    forms::{AT_MOST_ALL, PATH_SEGMENT, PERCENTAGE, SUBDOMAIN},
    metadata::{CORE_FINALIZER, METADATA, SELECTOR},
    network, rbac,
    table::{Rule::*, Table},
};
use crate::kube::{
    Manifest,
    data::{ConfigMap, Secret},
};

pub const SERVICE_ACCOUNT: Table = &[
    ("metadata.name", &[Is(SUBDOMAIN)]),
    ("metadata.finalizers.*", &[Is(CORE_FINALIZER)]),
];

#[rustfmt::skip]
pub const DISRUPTION_BUDGET: Table = &[
    ("metadata.name", &[Is(PATH_SEGMENT)]),
    ("spec", &[AtMostOne(&["minAvailable", "maxUnavailable"])]),
    ("spec.minAvailable|maxUnavailable", &[NotEmpty, AtLeast(0), Is(PERCENTAGE), Is(AT_MOST_ALL)]),
    ("spec.selector", &[Follows(SELECTOR)]),
    ("spec.unhealthyPodEvictionPolicy", &[NotEmpty, OneOf(&["IfHealthyBudget", "AlwaysAllow"])]),
];

#[rustfmt::skip]
pub const PRIORITY_CLASS: Table = &[
    ("metadata.name", &[Is(SUBDOMAIN), Check(reserved_name)]),
    ("value", &[Between(i32::MIN as i64, 1_000_000_000)]),
    ("preemptionPolicy", &[NotEmpty, OneOf(&["PreemptLowerPriority", "Never"])]),
];

/// The fields that every version of an add-on's own CRD requires. The rest of its schema is unknown.
#[rustfmt::skip]
const ADD_ON: Table = &[
    ("metadata.name", &[Is(SUBDOMAIN)]),
    ("spec", &[Present]),
    ("", &[
        When("kind", &["ServiceMonitor"], &[("spec.selector", &[Present])]),
        When("kind", &["PrometheusRule"], &[("spec.groups.*.name", &[Present]), ("spec.groups.*.rules.*.expr", &[Present])]),
        When("kind", &["VerticalPodAutoscaler"], &[("spec.targetRef", &[Present])]),
        When("kind", &["ConsoleLink"], &[("spec.href|location|text", &[Present])]),
        When("kind", &["ConsoleCLIDownload"], &[("spec.description|displayName|links", &[Present])]),
        When("kind", &["ConsoleYAMLSample"], &[("spec.description|targetResource|title|yaml", &[Present])]),
        When("kind", &["ConsoleQuickStart"], &[("spec.description|displayName|durationMinutes|introduction|tasks", &[Present])]),
        When("apiVersion", &["console.openshift.io/v1"], &[
            ("", &[When("kind", &["ConsolePlugin"], &[("spec.backend|displayName", &[Present])])]),
        ]),
    ]),
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct AnyObject {
    metadata: ObjectMeta,
}

impl ApiServer {
    /// Judges an object of a kind that OLM can install, whichever API version it states.
    pub fn object(&self, manifest: &Manifest) -> Verdict {
        match manifest.kind() {
            "ClusterRole" => self.typed::<ClusterRole>(manifest, rbac::CLUSTER_ROLE),
            "ClusterRoleBinding" => {
                self.typed::<ClusterRoleBinding>(manifest, rbac::CLUSTER_ROLE_BINDING)
            }
            "ConfigMap" => self.typed::<ConfigMap>(manifest, data::CONFIG_MAP),
            "NetworkPolicy" => self.typed::<NetworkPolicy>(manifest, network::NETWORK_POLICY),
            "PodDisruptionBudget" => self.typed::<PodDisruptionBudget>(manifest, DISRUPTION_BUDGET),
            "PriorityClass" => self.typed::<PriorityClass>(manifest, PRIORITY_CLASS),
            "Role" => self.typed::<Role>(manifest, rbac::ROLE),
            "RoleBinding" => self.typed::<RoleBinding>(manifest, rbac::ROLE_BINDING),
            "Secret" => self.typed::<Secret>(manifest, data::SECRET),
            "Service" => self.typed::<Service>(manifest, network::SERVICE),
            "ServiceAccount" => self.typed::<ServiceAccount>(manifest, SERVICE_ACCOUNT),
            _ => {
                let mut verdict = self.typed::<AnyObject>(manifest, &[]);
                let refusals = self.apply(ADD_ON, &manifest.json.to_value(), "");
                verdict.refusals.extend(refusals);
                verdict
                    .dropped
                    .retain(|key| key.pointer.starts_with("/metadata/"));
                verdict
            }
        }
    }

    fn typed<T>(&self, manifest: &Manifest, table: Table) -> Verdict
    where
        T: Serialize + DeserializeOwned + Default + Send + Sync + 'static,
    {
        let decoded = manifest.as_any_version::<T>();
        let object = json!(decoded.value);
        let mut refusals = self.apply(METADATA, &object["metadata"], "/metadata");
        refusals.extend(self.apply(table, &object, ""));
        Verdict::new(decoded, refusals)
    }
}

fn reserved_name(name: &Value) -> Option<String> {
    let is_reserved = name.as_str()?.starts_with("system-");
    is_reserved.then(|| "must not start with `system-`".to_owned())
}
