//! Kubernetes releases, and which of them serve each API version that a bundle may hold.

use std::{fmt, str::FromStr};

/// A Kubernetes release, 1.N, by its minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct KubeVersion(pub u64);

impl KubeVersion {
    /// The release to judge by if none is named. It is the one that `k8s-openapi` describes.
    pub const NEWEST: Self = Self(37);
}

/// A text is not a Kubernetes version. The caller quotes the text, so the message does not.
#[derive(Debug, thiserror::Error)]
#[error("write a Kubernetes version such as 1.34")]
pub struct KubeVersionError;

impl FromStr for KubeVersion {
    type Err = KubeVersionError;

    /// Also takes what `kubectl version` prints, such as `v1.30.2+k3s1`.
    fn from_str(text: &str) -> Result<Self, KubeVersionError> {
        let minor = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.");
        let minor = minor.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok());
        minor.map(Self).ok_or(KubeVersionError)
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// The releases that serve one version of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetime {
    pub api_version: &'static str,
    pub since: KubeVersion,
    /// The first release without it.
    pub removed: Option<KubeVersion>,
}

impl Lifetime {
    pub fn includes(&self, release: KubeVersion) -> bool {
        self.since <= release && self.removed.is_none_or(|removed| release < removed)
    }
}

const RBAC: &[&str] = &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];
const WEBHOOKS: &[&str] = &[
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// Kinds, API version, first release, and first release without it (0 if none). Newest first.
const LIFETIMES: &[(&[&str], &str, u64, u64)] = &[
    (
        &["CustomResourceDefinition"],
        "apiextensions.k8s.io/v1",
        16,
        0,
    ),
    (
        &["CustomResourceDefinition"],
        "apiextensions.k8s.io/v1beta1",
        7,
        22,
    ),
    (RBAC, "rbac.authorization.k8s.io/v1", 8, 0),
    (RBAC, "rbac.authorization.k8s.io/v1beta1", 6, 22),
    (&["PodDisruptionBudget"], "policy/v1", 21, 0),
    (&["PodDisruptionBudget"], "policy/v1beta1", 5, 25),
    (&["PriorityClass"], "scheduling.k8s.io/v1", 14, 0),
    (&["PriorityClass"], "scheduling.k8s.io/v1beta1", 11, 22),
    (&["NetworkPolicy"], "networking.k8s.io/v1", 7, 0),
    (&["NetworkPolicy"], "extensions/v1beta1", 3, 16),
    (WEBHOOKS, "admissionregistration.k8s.io/v1", 16, 0),
    (WEBHOOKS, "admissionregistration.k8s.io/v1beta1", 9, 22),
];

/// The known API versions of a kind, newest first. Empty for a kind that never moved.
pub fn lifetimes(kind: &str) -> impl Iterator<Item = Lifetime> {
    LIFETIMES
        .iter()
        .filter(move |(kinds, ..)| kinds.contains(&kind))
        .map(|&(_, api_version, since, removed)| Lifetime {
            api_version,
            since: KubeVersion(since),
            removed: (removed > 0).then_some(KubeVersion(removed)),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_crd_versions_are_served_from_1_16_to_1_21() {
        let served = |release: &str| {
            lifetimes("CustomResourceDefinition")
                .filter(|api| api.includes(release.parse().unwrap()))
                .count()
        };
        assert_eq!(
            ["1.15", "1.16", "v1.21.3+k3s1", "1.22"].map(served),
            [1, 2, 2, 1]
        );
        let error = "34".parse::<KubeVersion>().unwrap_err();
        assert_eq!(error.to_string(), "write a Kubernetes version such as 1.34");
    }
}
