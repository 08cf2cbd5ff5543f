//! One container of a pod, apart from what it refers to in the rest of the pod.

use serde_json::Value;

use super::{
    forms::*,
    table::{Rule, Rule::*, Table},
};
use crate::{json::ValueExt, kube::quantity};

pub const PROTOCOL: Rule = OneOf(&["TCP", "UDP", "SCTP"]);
pub const PORT_NUMBER: Rule = Between(1, 65_535);
/// The number of a user or of a group.
pub const ID: Rule = Between(0, i32::MAX as i64);

/// Its image has a rule of its own, which also knows the grammar of references.
#[rustfmt::skip]
pub const CONTAINER: Table = &[
    ("name", &[Required, Is(DNS_LABEL)]),
    ("imagePullPolicy", &[OneOf(&["Always", "IfNotPresent", "Never"])]),
    ("terminationMessagePolicy", &[OneOf(&["File", "FallbackToLogsOnError"])]),
    ("restartPolicy", &[Since(35, &OneOf(&["Always", "OnFailure", "Never"]))]),
    ("ports", &[Unique(&["name"])]),
    ("ports.*.name", &[Is(PORT_NAME)]),
    ("ports.*.containerPort", &[PORT_NUMBER]),
    ("ports.*.hostPort", &[Between(0, 65_535)]),
    ("ports.*.protocol", &[PROTOCOL]),
    ("env.*.name", &[Required, Before(32, &Is(PLAIN_VARIABLE)), Is(VARIABLE)]),
    ("env.*", &[AtMostOne(&["value", "valueFrom"])]),
    ("env.*.valueFrom", &[Follows(VALUE_SOURCE)]),
    ("envFrom.*", &[ExactlyOne(&["configMapRef", "secretRef"])]),
    ("envFrom.*.prefix", &[Before(32, &Is(PLAIN_VARIABLE)), Is(VARIABLE)]),
    ("envFrom.*.configMapRef|secretRef.name", &[Required, Is(NAME_OR_PREFIX)]),
    ("resources", &[Follows(RESOURCES)]),
    ("resizePolicy", &[Unique(&["resourceName"])]),
    ("resizePolicy.*.resourceName", &[Required, OneOf(&["cpu", "memory"])]),
    ("resizePolicy.*.restartPolicy", &[Required, OneOf(&["NotRequired", "RestartContainer"])]),
    ("volumeMounts", &[Unique(&["mountPath"])]),
    ("volumeMounts.*", &[Follows(MOUNT)]),
    ("volumeDevices", &[Unique(&["name"]), Unique(&["devicePath"])]),
    ("volumeDevices.*.name|devicePath", &[Required]),
    ("livenessProbe|readinessProbe|startupProbe", &[Follows(PROBE)]),
    ("livenessProbe|startupProbe.successThreshold", &[Check(more_than_once)]),
    ("readinessProbe.terminationGracePeriodSeconds", &[Forbidden]),
    ("lifecycle.postStart|preStop", &[Follows(HOOK)]),
    ("securityContext", &[Follows(SECURITY), Follows(CONTAINER_SECURITY)]),
];

#[rustfmt::skip]
const VALUE_SOURCE: Table = &[
    ("", &[ExactlyOne(&["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"])]),
    ("fieldRef.apiVersion", &[OneOf(&["v1"])]),
    ("fieldRef.fieldPath", &[Required, Is(VARIABLE_FIELD)]),
    ("resourceFieldRef", &[Follows(RESOURCE_FIELD)]),
    ("configMapKeyRef|secretKeyRef.name", &[Required, Is(SUBDOMAIN)]),
    ("configMapKeyRef|secretKeyRef.key", &[Required, Is(DATA_KEY)]),
    ("fileKeyRef", &[NewIn(35)]),
    ("fileKeyRef.key|path|volumeName", &[Required]),
];

#[rustfmt::skip]
pub const RESOURCE_FIELD: Table = &[
    ("resource", &[Required, Is(CONTAINER_FIELD)]),
    ("divisor", &[NotEmpty, Is(QUANTITY)]),
    ("", &[When("resource", &["limits.cpu", "requests.cpu"], &[("divisor", &[Is(CPU_UNIT)])])]),
    ("", &[Unless("resource", &["limits.cpu", "requests.cpu"], &[("divisor", &[Is(SIZE_UNIT)])])]),
];

#[rustfmt::skip]
pub const RESOURCES: Table = &[
    ("limits|requests", &[Keys(RESOURCE_NAME)]),
    ("limits|requests.*", &[NotEmpty, Is(QUANTITY), Is(NOT_NEGATIVE)]),
    ("limits", &[Check(share_of_device)]),
    ("", &[Check(huge_pages_alone)]),
    ("claims.*.name", &[Required]),
];

#[rustfmt::skip]
const MOUNT: Table = &[
    ("name|mountPath", &[Required]),
    ("", &[AtMostOne(&["subPath", "subPathExpr"])]),
    ("subPath|subPathExpr", &[Is(INNER_PATH)]),
    ("mountPropagation", &[NotEmpty, OneOf(&["None", "HostToContainer", "Bidirectional"])]),
    ("recursiveReadOnly", &[NotEmpty, OneOf(&["Disabled", "IfPossible", "Enabled"])]),
    ("", &[Unless("readOnly", &["true"], &[("recursiveReadOnly", &[OneOf(&["Disabled"])])])]),
];

#[rustfmt::skip]
const PROBE: Table = &[
    ("", &[ExactlyOne(&["exec", "httpGet", "tcpSocket", "grpc"]), Follows(ACTIONS)]),
    ("grpc", &[NewIn(24)]),
    ("grpc.port", &[PORT_NUMBER]),
    ("initialDelaySeconds|timeoutSeconds|periodSeconds|successThreshold|failureThreshold", &[AtLeast(0)]),
    ("terminationGracePeriodSeconds", &[AtLeast(1)]),
];

#[rustfmt::skip]
const HOOK: Table = &[
    ("", &[ExactlyOne(&["exec", "httpGet", "tcpSocket", "sleep"]), Follows(ACTIONS)]),
    ("sleep", &[NewIn(30)]),
    ("sleep.seconds", &[Before(33, &AtLeast(1)), AtLeast(0)]),
];

#[rustfmt::skip]
const ACTIONS: Table = &[
    ("exec.command", &[Required]),
    ("httpGet|tcpSocket.port", &[Required, PORT_NUMBER, Is(PORT_NAME)]),
    ("httpGet.scheme", &[OneOf(&["HTTP", "HTTPS"])]),
    ("httpGet.httpHeaders.*.name", &[Required, Is(HEADER)]),
];

/// The part of a security context that a pod and a container have in common.
#[rustfmt::skip]
pub const SECURITY: Table = &[
    ("runAsUser|runAsGroup", &[ID]),
    ("seccompProfile|appArmorProfile.type", &[Required, OneOf(&["RuntimeDefault", "Localhost", "Unconfined"])]),
    ("seccompProfile|appArmorProfile", &[
        When("type", &["Localhost"], &[("localhostProfile", &[Present])]),
        When("type", &["RuntimeDefault", "Unconfined"], &[("localhostProfile", &[Forbidden])]),
    ]),
    ("seccompProfile.localhostProfile", &[Is(INNER_PATH)]),
];

#[rustfmt::skip]
const CONTAINER_SECURITY: Table = &[
    ("procMount", &[NotEmpty, OneOf(&["Default", "Unmasked"])]),
    ("", &[When("allowPrivilegeEscalation", &["false"], &[
        ("privileged", &[Check(is_true)]),
        ("capabilities.add.*", &[Is(NOT_ADMIN)]),
    ])]),
];

/// Kubernetes checks this name as it does the start of a generated one, so it may end in a dash.
const NAME_OR_PREFIX: Form = Form::new("the name of a ConfigMap or a Secret", |text| {
    SUBDOMAIN.problem(text.trim_end_matches('-')).is_none()
});
const HEADER: Form = Form::new("letters, digits and dashes", |text| {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
});
const NOT_ADMIN: Form = Form::new("a capability that allows no escalation", |text| {
    text != "CAP_SYS_ADMIN"
});
const RESOURCE_NAME: Form = Form::new(
    "cpu, memory, ephemeral-storage, hugepages-SIZE or a name such as example.com/gpu",
    |text| is_label_key(text) && (text.contains('/') || is_standard_resource(text)),
);
const CONTAINER_FIELD: Form = Form::new(
    "such as limits.cpu or requests.memory",
    |text| matches!(text.split_once('.'), Some(("limits" | "requests", name)) if is_standard_resource(name)),
);
const CPU_UNIT: Form = Form::new("1 or 1m", |text| {
    quantity(text).is_none_or(|unit| [0.0, 0.001, 1.0].contains(&unit))
});
const SIZE_UNIT: Form = Form::new("1, or one unit such as 1Mi", |text| {
    let is_unit = |unit| (0..=6).any(|n| unit == 1000_f64.powi(n) || unit == 1024_f64.powi(n));
    quantity(text).is_none_or(|unit| unit == 0.0 || is_unit(unit))
});
const VARIABLE_FIELD: Form = Form::new(
    "a field that a pod can read, such as metadata.name, spec.nodeName or metadata.labels['KEY']",
    |text| match text.split_once('.') {
        Some(("spec", field)) => matches!(field, "nodeName" | "host" | "serviceAccountName"),
        Some(("status", field)) => matches!(field, "hostIP" | "hostIPs" | "podIP" | "podIPs"),
        _ => is_metadata_field(text),
    },
);

fn is_standard_resource(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-")
}

/// Whether the path names one value of a pod's own metadata.
pub fn is_metadata_field(path: &str) -> bool {
    match path
        .strip_suffix("']")
        .and_then(|rest| rest.split_once("['"))
    {
        Some(("metadata.labels", key)) => is_label_key(key),
        Some(("metadata.annotations", key)) => is_label_key(&key.to_ascii_lowercase()),
        _ => matches!(
            path,
            "metadata.name" | "metadata.namespace" | "metadata.uid"
        ),
    }
}

/// Whether it is a resource of a device plugin, such as a GPU.
pub fn is_device(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/")
}

fn share_of_device(limits: &Value) -> Option<String> {
    let is_share =
        |amount: &Value| quantity(amount.text()).is_some_and(|amount| amount.fract() != 0.0);
    let mut limits = limits.as_object()?.iter();
    let (name, _) = limits.find(|(name, amount)| is_device(name) && is_share(amount))?;
    Some(format!("must give a whole number of {name}"))
}

fn huge_pages_alone(resources: &Value) -> Option<String> {
    let amounts = [&resources["limits"], &resources["requests"]];
    let names = || {
        amounts
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|map| map.keys())
    };
    let has_pages = names().any(|name| name.starts_with("hugepages-"));
    let has_more = names().any(|name| name == "cpu" || name == "memory");
    (has_pages && !has_more).then(|| "needs cpu or memory beside huge pages".to_owned())
}

fn more_than_once(threshold: &Value) -> Option<String> {
    (threshold.as_i64()? > 1).then(|| "must be 1".to_owned())
}

pub fn is_true(flag: &Value) -> Option<String> {
    (flag.as_bool()?).then(|| "must not be true".to_owned())
}
