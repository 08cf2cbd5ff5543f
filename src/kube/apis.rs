//! Which APIs a cluster has, as far as its release tells.

use super::{Gvk, KubeVersion, OpenShiftVersion, Target, release};

/// Why a cluster may lack an API.
#[derive(Debug, PartialEq, Eq)]
pub enum Absence {
    /// Its release lacks it. The text is a clause such as `which was removed in Kubernetes 1.25`.
    Release(String),
    /// It has it only if something was installed on top.
    AddOn,
    /// The group has no dot, so no CRD can define it, and Kubernetes does not have it either.
    NoSuchGroup,
}

/// The groups of Kubernetes, and of OLM.
#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "", "apps", "autoscaling", "batch", "extensions", "policy", "admissionregistration.k8s.io",
    "apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io",
    "certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io",
    "flowcontrol.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io",
    "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "operators.coreos.com",
];

/// For the kinds that no bundle holds: a version of a group, and the first release without any of it.
#[rustfmt::skip]
const REMOVED: &[(&str, &str, u64)] = &[
    ("apps", "v1beta1", 16), ("apps", "v1beta2", 16), ("extensions", "v1beta1", 22),
    ("apiregistration.k8s.io", "v1beta1", 22), ("authentication.k8s.io", "v1beta1", 22),
    ("authorization.k8s.io", "v1beta1", 22), ("certificates.k8s.io", "v1beta1", 22),
    ("coordination.k8s.io", "v1beta1", 22), ("networking.k8s.io", "v1beta1", 22),
    ("autoscaling", "v2beta1", 25), ("batch", "v1beta1", 25), ("discovery.k8s.io", "v1beta1", 25),
    ("events.k8s.io", "v1beta1", 25), ("node.k8s.io", "v1beta1", 25), ("policy", "v1beta1", 25),
    ("autoscaling", "v2beta2", 26), ("storage.k8s.io", "v1beta1", 27),
];

/// OpenShift's kinds that a bundle may hold and that only some of its releases have: kind, version,
/// and the Kubernetes releases of the first OpenShift with it and of the first without it.
const CONSOLE_KINDS: &[(&str, &str, u64, u64)] = &[
    ("ConsolePlugin", "v1", 25, u64::MAX),
    ("ConsolePlugin", "v1alpha1", 20, 30),
    ("ConsoleQuickStart", "v1", 20, u64::MAX),
];

impl Target {
    /// Why the cluster may lack this API, if it may. Without a release, the newest one is assumed.
    pub fn absence_of(&self, api: &Gvk) -> Option<Absence> {
        let release = self.kube_version.unwrap_or(KubeVersion::NEWEST);
        let group = api.group.as_str();
        if self.has_added(api) {
            None
        } else if BUILT_IN.contains(&group) {
            absence_from_kubernetes(api, release).map(Absence::Release)
        } else if !group.contains('.') {
            Some(Absence::NoSuchGroup)
        } else if self.openshift.is_some() && is_of_openshift(api) {
            absence_from_openshift(api, release).map(Absence::Release)
        } else {
            Some(Absence::AddOn)
        }
    }
}

fn absence_from_kubernetes(api: &Gvk, release: KubeVersion) -> Option<String> {
    let is_it = |known: &release::Lifetime| Gvk::of_object(known.api_version, &api.kind) == *api;
    let removed = match release::lifetimes(&api.kind).find(is_it) {
        Some(own) if release < own.since => {
            return Some(format!("which Kubernetes serves only from {}", own.since));
        }
        Some(own) => own.removed?,
        None => {
            let mut versions = REMOVED.iter();
            let found =
                versions.find(|(group, version, _)| *group == api.group && *version == api.version);
            KubeVersion(found?.2)
        }
    };
    (release >= removed).then(|| format!("which was removed in Kubernetes {removed}"))
}

/// OpenShift has the Prometheus operator, and groups of its own directly under `openshift.io`.
fn is_of_openshift(api: &Gvk) -> bool {
    let own = api.group.strip_suffix(".openshift.io");
    own.is_some_and(|name| !name.contains('.'))
        || (api.group == "monitoring.coreos.com" && api.version == "v1")
}

fn absence_from_openshift(api: &Gvk, release: KubeVersion) -> Option<String> {
    let mut known = CONSOLE_KINDS.iter();
    let &(_, _, since, removed) =
        known.find(|(kind, version, ..)| *kind == api.kind && *version == api.version)?;
    let last_before = |release| OpenShiftVersion::last_before(KubeVersion(release));
    if release.0 < since {
        Some(format!(
            "which OpenShift lacks up to {}",
            last_before(since)
        ))
    } else {
        (release.0 >= removed)
            .then(|| format!("which OpenShift serves only up to {}", last_before(removed)))
    }
}
