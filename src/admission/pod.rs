//! The pod of a Deployment: its own fields, where it may run, and what its parts say of each other.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::{
    Refusal,
    container::{CONTAINER, ID, RESOURCES, SECURITY, is_device, is_true},
    forms::*,
    metadata::{LABELS, REQUIREMENT, SELECTOR},
    table::{Rule, Rule::*, Table},
    volumes::VOLUME,
};
use crate::{
    json::{located, pointer_segment},
    kube::{csv::located_containers, quantity},
    wording,
};

const WEIGHT: Rule = Between(1, 100);

#[rustfmt::skip]
pub const POD: Table = &[
    ("containers|initContainers.*", &[Follows(CONTAINER)]),
    // Kubernetes 1.34 drops what the releases before it refuse here, and those after it allow.
    ("containers.*.restartPolicy", &[Since(29, &Before(34, &Forbidden))]),
    ("initContainers.*.restartPolicy", &[NewIn(29), Before(34, &OneOf(&["Always"]))]),
    ("initContainers.*", &[Unless("restartPolicy", &["Always"], &[
        ("lifecycle|livenessProbe|readinessProbe|startupProbe", &[Forbidden]),
    ])]),
    ("ephemeralContainers|activeDeadlineSeconds", &[Forbidden]),
    ("restartPolicy", &[OneOf(&["Always"])]),
    ("volumes", &[Unique(&["name"])]),
    ("volumes.*", &[Follows(VOLUME)]),
    ("serviceAccountName|nodeName|priorityClassName", &[Is(SUBDOMAIN)]),
    ("", &[When("serviceAccountName", &[""], &[("serviceAccount", &[Is(SUBDOMAIN)])])]),
    ("runtimeClassName", &[NotEmpty, Is(SUBDOMAIN)]),
    ("hostname|subdomain", &[Is(DNS_LABEL)]),
    ("preemptionPolicy", &[NotEmpty, OneOf(&["PreemptLowerPriority", "Never"])]),
    ("os.name", &[Required, OneOf(&["linux", "windows"])]),
    ("resources", &[Follows(RESOURCES)]),
    ("overhead.*", &[NotEmpty, Is(QUANTITY)]),
    ("resourceClaims.*.name", &[Required, Is(DNS_LABEL)]),
    ("readinessGates.*.conditionType", &[Required, Is(LABEL_KEY)]),
    ("schedulingGates.*.name", &[Required, Is(LABEL_KEY)]),
    ("hostAliases.*.ip", &[Required, Is(IP)]),
    ("hostAliases.*.hostnames.*", &[Required, Is(SUBDOMAIN)]),
    ("dnsPolicy", &[OneOf(&["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"])]),
    ("", &[When("dnsPolicy", &["None"], &[("dnsConfig", &[Required]), ("dnsConfig.nameservers", &[Required])])]),
    ("dnsConfig.nameservers", &[AtMost(3)]),
    ("dnsConfig.nameservers.*", &[Required, Is(IP)]),
    ("dnsConfig.searches.*", &[Required, Is(SEARCH_DOMAIN)]),
    ("dnsConfig.options.*.name", &[Required]),
    ("", &[When("hostPID", &["true"], &[("shareProcessNamespace", &[Check(is_true)])])]),
    ("", &[When("hostUsers", &["false"], &[("hostNetwork|hostPID|hostIPC", &[Check(is_true)])])]),
    ("", &[Since(33, &Unless("hostUsers", &["false"], &[
        ("containers|initContainers.*.securityContext.procMount", &[OneOf(&["Default"])]),
    ]))]),
    ("securityContext", &[Follows(SECURITY), Follows(POD_SECURITY)]),
    ("nodeSelector", &[Follows(LABELS)]),
    ("tolerations.*", &[Follows(TOLERATION)]),
    ("affinity.nodeAffinity", &[Follows(NODE_AFFINITY)]),
    ("affinity.podAffinity|podAntiAffinity", &[Follows(POD_AFFINITY)]),
    ("topologySpreadConstraints", &[Unique(&["topologyKey", "whenUnsatisfiable"])]),
    ("topologySpreadConstraints.*", &[Follows(SPREAD)]),
];

#[rustfmt::skip]
const POD_SECURITY: Table = &[
    ("fsGroup", &[ID]),
    ("supplementalGroups.*", &[ID]),
    ("fsGroupChangePolicy", &[NotEmpty, OneOf(&["Always", "OnRootMismatch"])]),
    ("supplementalGroupsPolicy", &[NotEmpty, OneOf(&["Merge", "Strict"])]),
    ("seLinuxChangePolicy", &[NotEmpty, OneOf(&["Recursive", "MountOption"])]),
    ("sysctls", &[Unique(&["name"])]),
    ("sysctls.*.name", &[Required, Is(SYSCTL)]),
];

#[rustfmt::skip]
const TOLERATION: Table = &[
    ("key", &[Is(LABEL_KEY)]),
    ("operator", &[OneOf(&["Equal", "Exists"])]),
    ("effect", &[OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute"])]),
    ("", &[When("operator", &["", "Equal"], &[("key", &[Required]), ("value", &[Is(LABEL_VALUE)])])]),
    ("", &[When("operator", &["Exists"], &[("value", &[Forbidden])])]),
    ("", &[Unless("effect", &["NoExecute"], &[("tolerationSeconds", &[Forbidden])])]),
];

#[rustfmt::skip]
const NODE_AFFINITY: Table = &[
    ("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", &[Required]),
    ("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.*", &[
        Follows(NODE_TERM),
        Since(33, &Follows(&[("matchExpressions.*.values.*", &[Is(LABEL_VALUE)])])),
    ]),
    ("preferredDuringSchedulingIgnoredDuringExecution.*.weight", &[WEIGHT]),
    ("preferredDuringSchedulingIgnoredDuringExecution.*.preference", &[Follows(NODE_TERM)]),
];

#[rustfmt::skip]
const NODE_TERM: Table = &[
    ("matchExpressions.*.operator", &[Required, OneOf(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])]),
    ("matchExpressions.*", &[Follows(REQUIREMENT), When("operator", &["Gt", "Lt"], &[("values", &[Required, AtMost(1)])])]),
    ("matchFields.*.key", &[Required, OneOf(&["metadata.name"])]),
    ("matchFields.*.operator", &[Required, OneOf(&["In", "NotIn"])]),
    ("matchFields.*.values", &[Required, AtMost(1)]),
];

#[rustfmt::skip]
const POD_AFFINITY: Table = &[
    ("requiredDuringSchedulingIgnoredDuringExecution.*", &[Follows(POD_TERM)]),
    ("preferredDuringSchedulingIgnoredDuringExecution.*.weight", &[WEIGHT]),
    ("preferredDuringSchedulingIgnoredDuringExecution.*.podAffinityTerm", &[Follows(POD_TERM)]),
];

#[rustfmt::skip]
const POD_TERM: Table = &[
    ("topologyKey", &[Required, Is(LABEL_KEY)]),
    ("labelSelector|namespaceSelector", &[Follows(SELECTOR)]),
    ("namespaces.*", &[Required, Is(DNS_LABEL)]),
    ("matchLabelKeys|mismatchLabelKeys.*", &[Required, Is(LABEL_KEY)]),
    ("", &[When("labelSelector", &[""], &[("matchLabelKeys|mismatchLabelKeys", &[Forbidden])])]),
];

#[rustfmt::skip]
const SPREAD: Table = &[
    ("maxSkew|minDomains", &[AtLeast(1)]),
    ("topologyKey", &[Required]),
    ("whenUnsatisfiable", &[Required, OneOf(&["DoNotSchedule", "ScheduleAnyway"])]),
    ("nodeAffinityPolicy|nodeTaintsPolicy", &[NotEmpty, OneOf(&["Honor", "Ignore"])]),
    ("labelSelector", &[Since(27, &Follows(SELECTOR))]),
    ("matchLabelKeys.*", &[Required, Is(LABEL_KEY)]),
    ("", &[When("labelSelector", &[""], &[("matchLabelKeys", &[Forbidden])])]),
    ("", &[When("whenUnsatisfiable", &["ScheduleAnyway"], &[("minDomains", &[Forbidden])])]),
];

const SEARCH_DOMAIN: Form = Form::new("a lower-case domain", |text| {
    let name = text.trim_end_matches('.').replace('_', "a");
    name.is_empty() || SUBDOMAIN.problem(&name).is_none()
});
const SYSCTL: Form = Form::new("a name such as net.core.somaxconn", |text| {
    SUBDOMAIN
        .problem(&text.replace('_', "-").replace('/', "."))
        .is_none()
});

/// What is wrong between the parts of the pod at `pointer`, which no table can say.
pub fn relations(pod: &PodSpec, pointer: &str) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut names = HashSet::new();
    for (place, container) in located_containers(pointer, pod) {
        let name = &container.name;
        if !name.is_empty() && !names.insert(name) {
            let problem = format!("repeats the name {name:?}");
            refusals.push(Refusal::of_field(&format!("{place}/name"), problem));
        }
        let of_mounts = mounts(pod, container, &place).into_iter();
        refusals.extend(of_mounts.map(|refusal| refusal.reading(&format!("{pointer}/volumes"))));
        refusals.extend(requests_beyond_limits(container, &place));
        refusals.extend(long_sleep(pod, container, &place));
    }
    refusals.extend(host_ports(pod, pointer));
    refusals
}

fn mounts(pod: &PodSpec, container: &Container, place: &str) -> Vec<Refusal> {
    let volumes = || pod.volumes.iter().flatten().map(|volume| &*volume.name);
    let known: HashSet<&str> = volumes().collect();
    let context = container.security_context.as_ref();
    let is_privileged = context.is_some_and(|context| context.privileged == Some(true));
    let mut refusals = Vec::new();
    let mounts = container.volume_mounts.iter().flatten();
    for (pointer, mount) in located(format!("{place}/volumeMounts"), mounts) {
        let name = &mount.name;
        if !name.is_empty() && !known.contains(&**name) {
            let problem = format!("is {name:?}, but the pod has no such volume");
            let hint = wording::hint(name, volumes());
            let refusal = Refusal::of_field(&format!("{pointer}/name"), problem);
            refusals
                .push(refusal.help(format!("add it under `volumes`, or remove the mount{hint}")));
        }
        if mount.mount_propagation.as_deref() == Some("Bidirectional") && !is_privileged {
            let problem = "can be Bidirectional only in a privileged container";
            let refusal = Refusal::of_field(&format!("{pointer}/mountPropagation"), problem);
            refusals.push(refusal.reading(&format!("{place}/securityContext")));
        }
    }
    refusals
}

fn requests_beyond_limits(container: &Container, place: &str) -> Vec<Refusal> {
    let Some(resources) = &container.resources else {
        return Vec::new();
    };
    let mut refusals = Vec::new();
    for (name, request) in resources.requests.iter().flatten() {
        let limit = resources.limits.as_ref().and_then(|all| all.get(name));
        // A node cannot promise more devices or huge pages than it has.
        let is_exact = is_device(name) || name.starts_with("hugepages-");
        let amounts = limit.and_then(|limit| quantity(&request.0).zip(quantity(&limit.0)));
        let problem = match (limit, amounts) {
            (None, _) if is_exact => "needs an equal limit".to_owned(),
            (Some(limit), Some((asked, most))) if is_exact && asked != most => {
                format!("must equal its limit, {}", limit.0)
            }
            (Some(limit), Some((asked, most))) if asked > most => {
                format!("is {}, which is above its limit of {}", request.0, limit.0)
            }
            _ => continue,
        };
        let pointer = format!("{place}/resources/requests/{}", pointer_segment(name));
        let refusal = Refusal::of_field(&pointer, problem);
        refusals.push(refusal.reading(&format!("{place}/resources/limits")));
    }
    refusals
}

fn long_sleep(pod: &PodSpec, container: &Container, place: &str) -> Option<Refusal> {
    const DEFAULT_GRACE_SECONDS: i64 = 30;
    let grace = pod.termination_grace_period_seconds;
    let grace = grace.unwrap_or(DEFAULT_GRACE_SECONDS);
    let lifecycle = container.lifecycle.as_ref()?;
    let hooks = [
        ("postStart", &lifecycle.post_start),
        ("preStop", &lifecycle.pre_stop),
    ];
    hooks.into_iter().find_map(|(key, hook)| {
        let seconds = hook.as_ref()?.sleep.as_ref()?.seconds;
        let problem = format!("must be at most the pod's terminationGracePeriodSeconds, {grace}");
        let pointer = format!("{place}/lifecycle/{key}/sleep/seconds");
        (seconds > grace).then(|| Refusal::of_field(&pointer, problem))
    })
}

fn host_ports(pod: &PodSpec, pointer: &str) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut taken = HashSet::new();
    for (place, container) in located(format!("{pointer}/containers"), &pod.containers) {
        for (place, port) in located(format!("{place}/ports"), container.ports.iter().flatten()) {
            let Some(number) = port.host_port.filter(|number| *number != 0) else {
                continue;
            };
            let protocol = port.protocol.as_deref().unwrap_or("TCP");
            let problem = if pod.host_network == Some(true) && number != port.container_port {
                "must equal containerPort, since hostNetwork is true"
            } else if !taken.insert((number, protocol, &port.host_ip)) {
                "is already taken by another port of the pod"
            } else {
                continue;
            };
            refusals.push(Refusal::of_field(&format!("{place}/hostPort"), problem).reading(&place));
        }
    }
    refusals
}
