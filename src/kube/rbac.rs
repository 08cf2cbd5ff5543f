//! What RBAC rules grant.

use k8s_openapi::api::rbac::v1::{AggregationRule, PolicyRule, RoleRef, Subject};
use serde::Deserialize;

pub const GROUP: &str = "rbac.authorization.k8s.io";

/// A Role or a ClusterRole, of any API version.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Role {
    pub rules: Vec<PolicyRule>,
    /// With one, a cluster replaces the rules with those of the roles that it selects.
    pub aggregation_rule: Option<AggregationRule>,
}

/// A RoleBinding or a ClusterRoleBinding, of any API version.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    pub role_ref: RoleRef,
    pub subjects: Vec<Subject>,
}

/// Whether `rule` grants one of `verbs` on a resource, by name or by `*`.
pub fn grants(rule: &PolicyRule, group: &str, resource: &str, verbs: &[&str]) -> bool {
    covers(rule.api_groups.iter().flatten(), &[group])
        && covers(rule.resources.iter().flatten(), &[resource])
        && covers(&rule.verbs, verbs)
}

fn covers<'a>(granted: impl IntoIterator<Item = &'a String>, wanted: &[&str]) -> bool {
    granted
        .into_iter()
        .any(|name| name == "*" || wanted.contains(&name.as_str()))
}

/// Kubernetes' own resources that belong to no namespace, by group.
///
/// `namespaces` is left out, because a Role can grant its own. So are those that take the verbs
/// `use` or `bind` within a namespace, such as `clusterroles`.
#[rustfmt::skip]
const CLUSTER_SCOPED: &[(&str, &[&str])] = &[
    ("", &["nodes", "persistentvolumes"]),
    ("admissionregistration.k8s.io", &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]),
    ("apiextensions.k8s.io", &["customresourcedefinitions"]),
    ("apiregistration.k8s.io", &["apiservices"]),
    ("authentication.k8s.io", &["tokenreviews"]),
    ("authorization.k8s.io", &["subjectaccessreviews"]),
    ("certificates.k8s.io", &["certificatesigningrequests"]),
    ("networking.k8s.io", &["ingressclasses"]),
    ("node.k8s.io", &["runtimeclasses"]),
    ("rbac.authorization.k8s.io", &["clusterrolebindings"]),
    ("scheduling.k8s.io", &["priorityclasses"]),
    ("storage.k8s.io", &["csidrivers", "csinodes", "storageclasses", "volumeattachments"]),
];

/// Whether it is a resource of Kubernetes' own that only a ClusterRole can grant.
pub fn is_cluster_scoped(group: &str, resource: &str) -> bool {
    let mut groups = CLUSTER_SCOPED.iter();
    groups.any(|(known, resources)| *known == group && resources.contains(&resource))
}
