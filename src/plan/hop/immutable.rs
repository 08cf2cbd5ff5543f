//! The fields that a cluster never lets change. OLM updates objects in place, and deletes none to get past one.

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service, scheduling::v1::PriorityClass};

use super::Fault;
use crate::{
    finding::{Code, Finding},
    kube::{
        Manifest,
        data::{ConfigMap, Secret, decode_base64},
        kinds,
        rbac::Binding,
    },
};

/// A field's pointer, its name in a message, and how to read it in the form that a cluster compares.
type Field = (&'static str, &'static str, fn(&Manifest) -> String);

fn fields_of(kind: &str) -> &'static [Field] {
    match kind {
        "Deployment" => &[("/spec/selector", "selector", selector)],
        "RoleBinding" | "ClusterRoleBinding" => &[("/roleRef", "roleRef", role)],
        "Service" => &[("/spec/clusterIP", "clusterIP", cluster_ip)],
        "Secret" => &[("/type", "type", secret_type)],
        "PriorityClass" => &[
            ("/value", "value", priority),
            ("/preemptionPolicy", "preemptionPolicy", preemption),
        ],
        kinds::CRD => &[
            ("/spec/scope", "scope", scope),
            ("/spec/names/kind", "kind", kind_of_crd),
        ],
        _ => &[],
    }
}

pub fn check(old: &Manifest, new: &Manifest) -> Vec<Fault> {
    if old.json == new.json {
        return Vec::new();
    }
    let subject = new.description();
    let help = if new.is_crd() {
        "keep it as it was: the CRD can change in this only if it is deleted, with all its resources"
    } else {
        "keep it as it was, or give the object a new name, so that OLM creates it afresh"
    };
    let fault = |pointer: &str, clause: String| {
        let finding = Finding::error(Code::ImmutableFieldChanged, clause).help(help);
        Fault::in_object(new, pointer, finding)
    };
    let mut faults = Vec::new();
    for (pointer, name, read) in fields_of(new.kind()) {
        let (before, after) = (read(old), read(new));
        // The cluster keeps an address that is left out, and refuses any other empty value by itself.
        if before != after && !after.is_empty() && !(is_alias(old) || is_alias(new)) {
            let before = Some(before).filter(|text| !text.is_empty());
            let before = before.as_deref().unwrap_or("what the cluster chose");
            let clause = format!(
                "changes the {name} of {subject} from {before} to {after}, which a cluster never allows"
            );
            faults.push(fault(pointer, clause));
        }
    }
    if new.kind() == "Service"
        && let kind @ ("NodePort" | "LoadBalancer") = service_type(new)
        && cluster_ip(old) == "None"
        && cluster_ip(new).is_empty()
    {
        let clause =
            format!("makes {subject} a {kind}, though it keeps the clusterIP None for good");
        faults.push(fault("/spec/type", clause));
    }
    let (before, after) = (content(old), content(new));
    if before
        .as_ref()
        .is_some_and(|(is_immutable, _)| *is_immutable)
        && before != after
    {
        // The content of a Secret must not get into a log, so no values are shown.
        let clause = format!("changes {subject}, which was created with `immutable: true`");
        faults.push(fault("/data", clause));
    }
    faults
}

fn selector(deployment: &Manifest) -> String {
    let spec = &deployment.as_any_version::<Deployment>().value.spec;
    let labels = spec.selector.match_labels.iter().flatten();
    let mut terms: Vec<String> = labels
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    for term in spec.selector.match_expressions.iter().flatten() {
        let values = term.values.as_deref().unwrap_or_default().join(" ");
        terms.push(format!("{} {} ({values})", term.key, term.operator));
    }
    terms.join(",")
}

fn role(binding: &Manifest) -> String {
    let role = &binding.json.view::<Binding>().value.role_ref;
    format!("{} {}", role.kind, role.name)
}

fn cluster_ip(service: &Manifest) -> String {
    let spec = service.as_any_version::<Service>().value.spec.as_ref();
    let first_of_list = || spec?.cluster_ips.as_ref()?.first().cloned();
    let address = spec.and_then(|spec| spec.cluster_ip.clone());
    address.or_else(first_of_list).unwrap_or_default()
}

/// A Service that only names another host has no address, and may get any when its type changes.
fn is_alias(object: &Manifest) -> bool {
    object.kind() == "Service" && service_type(object) == "ExternalName"
}

fn service_type(service: &Manifest) -> &str {
    let spec = service.as_any_version::<Service>().value.spec.as_ref();
    spec.and_then(|spec| spec.type_.as_deref())
        .unwrap_or_default()
}

fn secret_type(secret: &Manifest) -> String {
    or_default(&secret.as_any_version::<Secret>().value.r#type, "Opaque")
}

fn priority(class: &Manifest) -> String {
    let class = &class.as_any_version::<PriorityClass>().value;
    class.value.unwrap_or_default().to_string()
}

fn preemption(class: &Manifest) -> String {
    let policy = &class
        .as_any_version::<PriorityClass>()
        .value
        .preemption_policy;
    or_default(policy.as_deref().unwrap_or(""), "PreemptLowerPriority")
}

/// Only the older API version has this default. The newer one refuses a CRD without a scope.
fn scope(crd: &Manifest) -> String {
    or_default(&crd.as_crd().value.spec.scope, "Namespaced")
}

fn kind_of_crd(crd: &Manifest) -> String {
    crd.as_crd().value.spec.names.kind.clone()
}

fn or_default(stated: &str, default: &str) -> String {
    if stated.is_empty() { default } else { stated }.to_owned()
}

/// Whether a ConfigMap or a Secret is immutable, and the bytes of each of its keys.
fn content(object: &Manifest) -> Option<(bool, BTreeMap<&String, Vec<u8>>)> {
    let (is_immutable, encoded, plain) = match object.kind() {
        "ConfigMap" => {
            let map = &object.as_any_version::<ConfigMap>().value;
            (map.immutable, &map.binary_data, &map.data)
        }
        "Secret" => {
            let secret = &object.as_any_version::<Secret>().value;
            (secret.immutable, &secret.data, &secret.string_data)
        }
        _ => return None,
    };
    let decoded = encoded
        .iter()
        .map(|(key, text)| (key, decode_base64(text).unwrap_or_default()));
    let plain = plain.iter().map(|(key, text)| (key, text.clone().into()));
    Some((is_immutable, decoded.chain(plain).collect()))
}
