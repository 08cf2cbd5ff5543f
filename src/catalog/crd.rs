//! What a CustomResourceDefinition of either API version defines.

use serde_json::Value;

use super::ValueExt;

pub const V1: &str = "apiextensions.k8s.io/v1";
pub const V1BETA1: &str = "apiextensions.k8s.io/v1beta1";
/// A v1 CRD in one of Kubernetes' own groups must have this annotation.
pub const APPROVAL: &str = "api-approved.kubernetes.io";

pub struct CrdVersion<'a> {
    pub name: &'a str,
    pub served: bool,
    pub storage: bool,
}

pub fn versions(crd: &Value) -> Vec<CrdVersion<'_>> {
    let spec = &crd["spec"];
    match (spec["versions"].items(), spec["version"].as_str()) {
        ([], Some(name)) => vec![CrdVersion {
            name,
            served: true,
            storage: true,
        }],
        (listed, _) => listed
            .iter()
            .map(|item| CrdVersion {
                name: item["name"].text(),
                served: item["served"] == true,
                storage: item["storage"] == true,
            })
            .collect(),
    }
}

/// Whether the group is one of Kubernetes' own.
pub fn is_protected(group: &str) -> bool {
    ["k8s.io", "kubernetes.io"].iter().any(|domain| {
        group
            .strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}
