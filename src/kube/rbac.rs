//! What RBAC rules grant.

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde::Deserialize;

/// A Role or a ClusterRole, of any API version.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Role {
    pub rules: Vec<PolicyRule>,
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
