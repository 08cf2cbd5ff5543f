//! Objects that a pod or a binding names, and that nothing in the bundle makes.

use std::collections::HashSet;

use k8s_openapi::{
    api::core::v1::{Container, KeyToPath, PodSpec, Service, Volume},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    install::{certificate_secret, under_olm_v0},
    json::located,
    kube::{
        Csv, Manifest,
        csv::{all_containers, located_containers},
        data::{ConfigMap, Secret},
        rbac::Binding,
    },
    wording,
};

/// Comparing names is slow, and no real bundle has more objects of one kind.
const MOST_HINTED: usize = 50;
const SECRET: &str = "Secret";
const CONFIG_MAP: &str = "ConfigMap";

/// Something without which a pod does not start.
struct Need<'a> {
    /// Its place in the pod.
    pointer: String,
    kind: &'static str,
    name: &'a str,
    keys: Vec<&'a str>,
}

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    if !check.has_all_objects() {
        return;
    }
    for (pointer, described) in csv.deployments() {
        let deployment = under_olm_v0(csv, described);
        let Some(pod) = deployment
            .pod()
            .filter(|_| !check.csv_has_wrong_type_in(&pointer))
        else {
            continue;
        };
        let mut reported = HashSet::new();
        for need in needs(pod) {
            if let Some((lacking, help)) = lacking(check, csv, &need)
                && reported.insert(lacking.clone())
            {
                let message = format!(
                    "the deployment {} of {} needs {lacking}, which the bundle does not create; its pods start only if that exists",
                    described.name, check.bundle.name
                );
                let place = format!("{pointer}/spec/template/spec{}", need.pointer);
                check.report_in_csv(
                    place,
                    Finding::warning(Code::MissingReference, message).help(help),
                );
            }
        }
    }
    check_port_names(check, csv);
    let manifests = check.bundle.manifests.iter();
    for binding in manifests.filter(|manifest| manifest.kind() == "RoleBinding") {
        check_role_exists(check, binding);
    }
}

/// Words what is missing, if anything is, and what to do about it.
fn lacking(check: &BundleCheck, csv: &Csv, need: &Need) -> Option<(String, String)> {
    let Need { kind, name, .. } = *need;
    if let Some(manifest) = check.bundle.object(kind, name) {
        let key = missing_key(manifest, &need.keys)?;
        return Some((
            format!("the key {key} of the {kind} {name}"),
            "add that key".to_owned(),
        ));
    }
    if name.is_empty() || is_made_by_cluster(check, csv, need) {
        return None;
    }
    let others = check
        .bundle
        .manifests
        .iter()
        .filter(|other| other.kind() == kind);
    let hint = wording::hint(name, others.take(MOST_HINTED).map(Manifest::name));
    let help = match kind {
        SECRET | CONFIG_MAP => {
            format!("add it to the bundle, or mark the reference `optional: true`{hint}")
        }
        "PersistentVolumeClaim" => {
            "a bundle cannot hold one: have the operator create it, or use an emptyDir".to_owned()
        }
        _ => format!("add it to the bundle{hint}"),
    };
    Some((format!("the {kind} {name}"), help))
}

/// An object with no data at all is taken to be filled by something else, as OpenShift does with certificates.
fn missing_key<'a>(manifest: &Manifest, wanted: &[&'a str]) -> Option<&'a str> {
    let held = if manifest.kind() == SECRET {
        let secret = &manifest.as_any_version::<Secret>().value;
        [&secret.data, &secret.string_data]
    } else {
        let map = &manifest.as_any_version::<ConfigMap>().value;
        [&map.data, &map.binary_data]
    };
    let is_missing = |key: &&str| !held.iter().any(|data| data.contains_key(*key));
    let has_data = held.iter().any(|data| !data.is_empty());
    wanted.iter().copied().find(is_missing).filter(|_| has_data)
}

fn is_made_by_cluster(check: &BundleCheck, csv: &Csv, need: &Need) -> bool {
    let target = &check.options.target;
    let may_be_openshift = target.openshift.is_some() || target.kube_version.is_none();
    match (need.kind, need.name) {
        (CONFIG_MAP, "kube-root-ca.crt") => true,
        (CONFIG_MAP, "openshift-service-ca.crt") => may_be_openshift,
        ("PriorityClass", "system-cluster-critical" | "system-node-critical") => true,
        ("PriorityClass", "openshift-user-critical") => may_be_openshift,
        (SECRET, name) => {
            let mut deployments = csv.deployments().map(|(_, deployment)| &deployment.name);
            let is_from_olm = deployments
                .any(|one| csv.is_called_by_api_server(one) && certificate_secret(one) == name);
            let mut manifests = check.bundle.manifests.iter();
            is_from_olm
                || (may_be_openshift && manifests.any(|one| asks_for_certificate(one, name)))
        }
        _ => false,
    }
}

/// Whether it is a Service that has OpenShift put a certificate into this Secret.
fn asks_for_certificate(manifest: &Manifest, secret: &str) -> bool {
    manifest.kind() == "Service" && {
        let metadata = &manifest.as_any_version::<Service>().value.metadata;
        let mut annotations = metadata.annotations.iter().flatten();
        annotations.any(|(key, name)| {
            key.ends_with(".openshift.io/serving-cert-secret-name") && name == secret
        })
    }
}

fn needs(pod: &PodSpec) -> Vec<Need<'_>> {
    let mut needs = Needs::default();
    // The kubelet passes over a volume that no container mounts.
    let mounts = all_containers(pod).flat_map(|container| container.volume_mounts.iter().flatten());
    let mounted: HashSet<&String> = mounts.map(|mount| &mount.name).collect();
    for (pointer, volume) in located("/volumes", pod.volumes.iter().flatten()) {
        if mounted.contains(&volume.name) {
            needs.of_volume(&pointer, volume);
        }
    }
    for (pointer, container) in located_containers("", pod) {
        needs.of_variables(&pointer, container);
    }
    if let Some(class) = &pod.priority_class_name {
        needs.add(
            "/priorityClassName",
            "PriorityClass",
            class,
            None,
            Vec::new(),
        );
    }
    needs.0
}

#[derive(Default)]
struct Needs<'a>(Vec<Need<'a>>);

impl<'a> Needs<'a> {
    fn add(
        &mut self,
        pointer: &str,
        kind: &'static str,
        name: &'a str,
        optional: Option<bool>,
        keys: Vec<&'a str>,
    ) {
        if optional != Some(true) {
            let pointer = pointer.to_owned();
            self.0.push(Need {
                pointer,
                kind,
                name,
                keys,
            });
        }
    }

    fn of_volume(&mut self, pointer: &str, volume: &'a Volume) {
        let keys = |items: &'a Option<Vec<KeyToPath>>| {
            items.iter().flatten().map(|item| &*item.key).collect()
        };
        if let Some(secret) = &volume.secret {
            let name = secret.secret_name.as_deref().unwrap_or("");
            self.add(pointer, SECRET, name, secret.optional, keys(&secret.items));
        }
        if let Some(map) = &volume.config_map {
            self.add(
                pointer,
                CONFIG_MAP,
                &map.name,
                map.optional,
                keys(&map.items),
            );
        }
        if let Some(claim) = &volume.persistent_volume_claim {
            self.add(
                pointer,
                "PersistentVolumeClaim",
                &claim.claim_name,
                None,
                Vec::new(),
            );
        }
        for source in volume
            .projected
            .iter()
            .flat_map(|all| all.sources.iter().flatten())
        {
            if let Some(secret) = &source.secret {
                self.add(
                    pointer,
                    SECRET,
                    &secret.name,
                    secret.optional,
                    keys(&secret.items),
                );
            }
            if let Some(map) = &source.config_map {
                self.add(
                    pointer,
                    CONFIG_MAP,
                    &map.name,
                    map.optional,
                    keys(&map.items),
                );
            }
        }
    }

    fn of_variables(&mut self, place: &str, container: &'a Container) {
        for (pointer, variable) in located(format!("{place}/env"), container.env.iter().flatten()) {
            let Some(source) = &variable.value_from else {
                continue;
            };
            if let Some(secret) = &source.secret_key_ref {
                self.add(
                    &pointer,
                    SECRET,
                    &secret.name,
                    secret.optional,
                    vec![&secret.key],
                );
            }
            if let Some(map) = &source.config_map_key_ref {
                self.add(
                    &pointer,
                    CONFIG_MAP,
                    &map.name,
                    map.optional,
                    vec![&map.key],
                );
            }
        }
        for (pointer, source) in located(
            format!("{place}/envFrom"),
            container.env_from.iter().flatten(),
        ) {
            if let Some(secret) = &source.secret_ref {
                self.add(&pointer, SECRET, &secret.name, secret.optional, Vec::new());
            }
            if let Some(map) = &source.config_map_ref {
                self.add(&pointer, CONFIG_MAP, &map.name, map.optional, Vec::new());
            }
        }
    }
}

/// A ClusterRole may be the cluster's own, but a Role must lie in the operator's namespace.
fn check_role_exists(check: &mut BundleCheck, binding: &Manifest) {
    let role = &binding.json.view::<Binding>().value.role_ref;
    if role.kind == "Role"
        && !role.name.is_empty()
        && check.bundle.object("Role", &role.name).is_none()
    {
        let message = format!(
            "{} grants the Role {}, which the bundle does not create in the operator's namespace",
            check.describe(binding),
            role.name
        );
        let help = "OLM moves a RoleBinding into that namespace: add the Role, or move its rules to the CSV";
        check.report_in(
            binding,
            "/roleRef/name",
            Finding::warning(Code::MissingReference, message).help(help),
        );
    }
}

/// A Service sends nothing to a port by a name that no container gives.
fn check_port_names(check: &mut BundleCheck, csv: &Csv) {
    for (pointer, webhook) in csv.webhooks() {
        let mut deployments = csv.spec.install.spec.deployments.iter();
        let deployment = deployments.find(|found| found.name == webhook.deployment_name);
        let (Some(IntOrString::String(name)), Some(pod)) = (
            &webhook.target_port,
            deployment.and_then(|found| found.pod()),
        ) else {
            continue;
        };
        let mut ports = all_containers(pod).flat_map(|container| container.ports.iter().flatten());
        let place = pointer + "/targetPort";
        if !name.is_empty() && !ports.any(|port| port.name.as_ref() == Some(name)) {
            let message = format!(
                "the webhook {:?} of {} is sent to the port {name}, which no container has, so each call fails",
                webhook.generate_name, check.bundle.name
            );
            let help = "give a port of the container that name, or write its number";
            check.report_in_csv(
                place,
                Finding::warning(Code::MissingReference, message).help(help),
            );
        }
    }
}
