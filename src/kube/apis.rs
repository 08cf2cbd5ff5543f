//! Which APIs a cluster has, as far as its release tells.

use super::{Gvk, Knowledge, KubeVersion, OpenShiftVersion, Target, kinds, release};

/// Why a cluster may lack an API.
#[derive(Debug, PartialEq, Eq)]
pub enum Absence {
    /// Its release lacks it. The text is a clause such as `which was removed in Kubernetes 1.25`.
    Release(String),
    /// It has it only if something was installed on top.
    AddOn,
    /// No cluster has it. The text is a clause such as `which no release of Kubernetes has`.
    Unknown(String),
}

/// The stable APIs of Kubernetes: group, version and kinds.
#[rustfmt::skip]
const STABLE: &[(&str, &str, &str)] = &[
    ("", "v1", "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume \
        PersistentVolumeClaim Pod PodAttachOptions PodExecOptions PodPortForwardOptions PodProxyOptions PodTemplate \
        NodeProxyOptions ReplicationController ResourceQuota Secret Service ServiceAccount ServiceProxyOptions \
        Eviction Scale TokenRequest"),
    ("admissionregistration.k8s.io", "v1", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
        MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
        ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io", "v1", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "v1", "APIService"),
    ("apps", "v1", "ControllerRevision DaemonSet Deployment ReplicaSet Scale StatefulSet"),
    ("authentication.k8s.io", "v1", "SelfSubjectReview TokenReview"),
    ("authorization.k8s.io", "v1", "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview \
        SubjectAccessReview"),
    ("autoscaling", "v1", "HorizontalPodAutoscaler"),
    ("autoscaling", "v2", "HorizontalPodAutoscaler"),
    ("batch", "v1", "CronJob Job"),
    ("certificates.k8s.io", "v1", "CertificateSigningRequest ClusterTrustBundle PodCertificateRequest"),
    ("coordination.k8s.io", "v1", "Lease"),
    ("discovery.k8s.io", "v1", "EndpointSlice"),
    ("events.k8s.io", "v1", "Event"),
    ("flowcontrol.apiserver.k8s.io", "v1", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io", "v1", "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR"),
    ("node.k8s.io", "v1", "RuntimeClass"),
    ("policy", "v1", "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io", "v1", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("resource.k8s.io", "v1", "DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice"),
    ("scheduling.k8s.io", "v1", "PriorityClass"),
    ("storage.k8s.io", "v1", "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass"),
];

/// The groups of OpenShift's own whose version is `v1`, without `.openshift.io`.
const OF_OPENSHIFT: &str = "apps authorization build cloudcredential config console image imageregistry.operator \
    ingress.operator machine machineconfiguration network network.operator oauth operator project quota route \
    samples.operator security template tuned user";

/// The other APIs that OpenShift comes with.
#[rustfmt::skip]
const WITH_OPENSHIFT: &[(&str, &str)] = &[
    ("monitoring.coreos.com", "v1"), ("monitoring.coreos.com", "v1alpha1"), ("snapshot.storage.k8s.io", "v1"),
    ("metrics.k8s.io", "v1beta1"), ("k8s.cni.cncf.io", "v1"), ("machine.openshift.io", "v1beta1"),
    ("helm.openshift.io", "v1beta1"), ("operator.openshift.io", "v1alpha1"), ("console.openshift.io", "v1alpha1"),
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
    /// Why the cluster may lack this API, if it may.
    pub fn absence_of(&self, api: &Gvk) -> Option<Absence> {
        let release = self.release();
        let group = api.group.as_str();
        if self.has_added(api) || group.ends_with("operators.coreos.com") {
            None
        } else if let Some(version) = only_version(api).filter(|version| *version != api.version) {
            Some(Absence::Unknown(format!(
                "though that kind is only in {version}"
            )))
        } else if is_unknown_to_kubernetes(api) {
            Some(Absence::Unknown(
                "which no release of Kubernetes has".to_owned(),
            ))
        } else if self.knowledge == Knowledge::Discovered {
            Some(Absence::Release(
                "which the cluster does not serve".to_owned(),
            ))
        } else if is_built_in(group) {
            absence_from_kubernetes(api, release).map(Absence::Release)
        } else if self.openshift.is_some() && is_of_openshift(api) {
            absence_from_openshift(api, release).map(Absence::Release)
        } else {
            Some(Absence::AddOn)
        }
    }
}

/// The version of an add-on's kind that a bundle may hold, if it has had no other.
fn only_version(api: &Gvk) -> Option<&'static str> {
    let is_known_group = matches!(
        &*api.group,
        "monitoring.coreos.com" | "console.openshift.io"
    );
    (is_known_group && kinds::is_from_add_on(&api.kind) && api.kind != "ConsolePlugin")
        .then_some("v1")
}

fn is_built_in(group: &str) -> bool {
    group == "extensions" || STABLE.iter().any(|(known, ..)| *known == group)
}

/// The group of a CRD has a dot. Of Kubernetes' own groups, only the stable versions are all listed here.
fn is_unknown_to_kubernetes(api: &Gvk) -> bool {
    if !is_built_in(&api.group) {
        return !api.group.contains('.');
    }
    let is_stable = !api.version.contains("alpha") && !api.version.contains("beta");
    is_stable
        && !STABLE.iter().any(|(group, version, kinds)| {
            (*group, *version) == (&*api.group, &*api.version)
                && kinds.split(' ').any(|kind| kind == api.kind)
        })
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

fn is_of_openshift(api: &Gvk) -> bool {
    let own = api.group.strip_suffix(".openshift.io");
    let is_own = own.is_some_and(|own| OF_OPENSHIFT.split(' ').any(|known| known == own));
    (is_own && api.version == "v1") || WITH_OPENSHIFT.contains(&(&api.group, &api.version))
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
