//! The Deployments that a CSV describes.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    hash::Hash,
};

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Maker, Placement, certificate, named};
use crate::{
    catalog::Bundle,
    document,
    json::{go_text, spelling},
    kube::{Csv, Manifest, csv, olm::marks::TARGET_NAMESPACES},
};

/// A CSV's annotations as they are written. One that is a list or a mapping is a fault for
/// `validate`, but it does not keep the operator from running, so it is passed on as JSON text.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotated {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    annotations: BTreeMap<String, Value>,
}

pub fn of(bundle: &Bundle, csv: &Manifest, placement: &Placement, maker: Maker) -> Vec<Deployment> {
    let annotations = pod_annotations(bundle, csv);
    let described = &csv.as_csv().value.spec.install.spec.deployments;
    described
        .iter()
        .map(|described| deployment(described, &annotations, placement, maker))
        .collect()
}

/// The annotations that OLM v1 puts on each pod: those of the CSV, and the bundle's list of properties.
pub fn pod_annotations(bundle: &Bundle, csv: &Manifest) -> BTreeMap<String, String> {
    let stated = &csv.json.view::<Annotated>().value.metadata.annotations;
    let as_text = |(key, value): (&String, _)| (key.clone(), spelling(value));
    let mut annotations: BTreeMap<_, _> = stated.iter().map(as_text).collect();
    if let Some(listed) = listed_properties(bundle) {
        let annotated = annotations.get(csv::PROPERTIES).map_or("", String::as_str);
        let annotated: Vec<Value> = serde_json::from_str(annotated).unwrap_or_default();
        let as_go_writes = |one: &Value| json!({"type": one["type"], "value": one["value"]});
        let all = Vec::from_iter(annotated.iter().chain(&listed).map(as_go_writes));
        let all = json!((!all.is_empty()).then_some(all));
        annotations.insert(csv::PROPERTIES.to_owned(), go_text(&all));
    }
    annotations
}

fn listed_properties(bundle: &Bundle) -> Option<Vec<Value>> {
    let mut files = bundle.metadata_files.iter();
    let file = files.find(|file| file.name == "properties.yaml")?;
    let text = document::decode(&file.bytes).ok()?;
    let mut tree = document::parse_embedded(&text)
        .next()?
        .ok()?
        .json
        .to_value();
    tree.sort_all_objects();
    Some(tree["properties"].as_array().cloned().unwrap_or_default())
}

/// Whether a pod asks for the annotation in which OLM v0 notes its namespace. OLM v1 does not set that.
pub fn reads_own_namespace(described: &csv::Deployment) -> bool {
    let pod = json!(described.pod()).to_string();
    pod.contains(&format!(
        "metadata.annotations['{}']",
        csv::OPERATOR_NAMESPACE
    ))
}

/// A deployment as OLM v0 creates it, but for what that adds to its metadata. Each item of a list
/// keeps its place, so a pointer into it is also one into the CSV.
pub fn under_olm_v0<'a>(csv: &Csv, described: &'a csv::Deployment) -> Cow<'a, csv::Deployment> {
    let mut deployment = Cow::Borrowed(described);
    if csv.is_called_by_api_server(&described.name)
        && let Some(pod) = &mut deployment.to_mut().spec.template.spec
    {
        certificate::mount_in_place(pod, &certificate::certificate_secret(&described.name));
    }
    deployment
}

fn deployment(
    described: &csv::Deployment,
    csv_annotations: &BTreeMap<String, String>,
    placement: &Placement,
    maker: Maker,
) -> Deployment {
    let mut metadata = named(&described.name, Some(placement.namespace));
    if !described.label.is_empty() {
        metadata.labels = Some(described.label.clone());
    }

    let mut spec = described.spec.clone();
    spec.revision_history_limit = Some(1);
    drop_repeated_keys(&mut spec);

    let pod_metadata = spec.template.metadata.get_or_insert_default();
    let annotations = pod_metadata.annotations.get_or_insert_default();
    for (key, value) in csv_annotations {
        annotations
            .entry(key.clone())
            .or_insert_with(|| value.clone());
    }
    annotations.insert(TARGET_NAMESPACES.into(), placement.watched.join(","));
    if maker == Maker::Kubectl && reads_own_namespace(described) {
        annotations.insert(csv::OPERATOR_NAMESPACE.into(), placement.namespace.into());
    }

    Deployment {
        metadata,
        spec,
        status: None,
    }
}

/// Keeps only the last of a container's variables of one name, and of its ports of one number and
/// protocol. A cluster creates a Deployment with such repeats, but a server-side apply refuses it.
pub fn drop_repeated_keys(spec: &mut DeploymentSpec) {
    let Some(pod) = &mut spec.template.spec else {
        return;
    };
    let init_containers = pod.init_containers.iter_mut().flatten();
    for container in pod.containers.iter_mut().chain(init_containers) {
        if let Some(variables) = &mut container.env {
            keep_last(variables, |variable| variable.name.clone());
        }
        if let Some(ports) = &mut container.ports {
            keep_last(ports, |port| {
                let protocol = port.protocol.as_deref().unwrap_or("TCP");
                (port.container_port, protocol.to_owned())
            });
        }
    }
}

fn keep_last<T, K: Eq + Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = HashSet::new();
    items.reverse();
    items.retain(|item| seen.insert(key(item)));
    items.reverse();
}
