//! The kinds of object that OLM can install from a bundle.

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

/// One object of any other kind fails the whole InstallPlan.
pub fn is_installable(kind: &str) -> bool {
    INSTALLABLE.contains(&kind)
}

pub fn is_rbac(kind: &str) -> bool {
    matches!(
        kind,
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding"
    )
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
