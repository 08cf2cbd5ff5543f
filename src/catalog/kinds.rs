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
