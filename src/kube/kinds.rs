//! The kinds of object that OLM can install from a bundle.

use super::Olm;

pub const CSV: &str = "ClusterServiceVersion";
pub const CRD: &str = "CustomResourceDefinition";

const INSTALLABLE: [&str; 22] = [
    CSV,
    CRD,
    "ClusterRole",
    "ClusterRoleBinding",
    "ConfigMap",
    "ConsoleCLIDownload",
    "ConsoleLink",
    "ConsolePlugin",
    "ConsoleQuickStart",
    "ConsoleYAMLSample",
    "NetworkPolicy",
    "PodDisruptionBudget",
    "PriorityClass",
    "PrometheusRule",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
    "ServiceMonitor",
    "Subscription",
    "VerticalPodAutoscaler",
];

/// Under OLM v0, one object of any other kind fails the whole InstallPlan.
pub fn is_installable(kind: &str) -> bool {
    INSTALLABLE.contains(&kind)
}

impl Olm {
    /// Whether it installs an object of this kind from a bundle.
    pub fn installs(self, kind: &str) -> bool {
        match (self, kind) {
            (Self::V1, "PodMonitor") => true,
            (Self::V1, "Subscription") => false,
            _ => is_installable(kind),
        }
    }
}

pub fn is_rbac(kind: &str) -> bool {
    matches!(
        kind,
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding"
    )
}

/// OLM v0 has typed clients for these, and so pays no heed to their `apiVersion`.
pub fn has_typed_client(kind: &str) -> bool {
    is_rbac(kind) || ["ConfigMap", "Secret", "Service", "ServiceAccount"].contains(&kind)
}

/// Whether a bundle may hold the kind, though Kubernetes itself does not have it.
pub fn is_from_add_on(kind: &str) -> bool {
    let is_monitoring = matches!(kind, "PodMonitor" | "PrometheusRule" | "ServiceMonitor");
    is_monitoring
        || kind == "VerticalPodAutoscaler"
        || (kind.starts_with("Console") && is_installable(kind))
}

/// Of the kinds that a bundle may hold. One that is not known counts as namespaced.
pub fn is_namespaced(kind: &str) -> bool {
    !(kind.starts_with("Cluster") && kind != CSV
        || kind.starts_with("Console")
        || kind.ends_with("WebhookConfiguration")
        || [CRD, "PriorityClass", "Namespace", "StorageClass"].contains(&kind))
}
