//! The objects that OLM v0 sends to a cluster for a bundle. Each keeps its place in the bundle's files.

use indexmap::IndexMap;
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::json;

use super::{Maker, Objects, Placement, named, rbac, shipped, under_olm_v0};
use crate::{
    catalog::Bundle,
    json::Json,
    kube::{Gvk, Manifest, Olm, csv, kinds},
};

/// The objects that keep their names from one version to the next, so that an upgrade updates them:
/// under either OLM, those that the bundle ships, and the Deployments of its CSV. The last one of a name wins.
pub fn named_objects(bundle: &Bundle, olm: Olm) -> Vec<Manifest> {
    let is_named = |object: &&Manifest| {
        !object.is_csv() && olm.installs(object.kind()) && !object.name().is_empty()
    };
    let shipped = bundle.manifests.iter().filter(is_named).cloned();
    let mut objects = IndexMap::new();
    for object in shipped.chain(deployments(bundle)) {
        objects.insert((object.kind().to_owned(), object.name().to_owned()), object);
    }
    objects.into_values().collect()
}

fn deployments(bundle: &Bundle) -> Vec<Manifest> {
    let Some(manifest) = bundle.csv() else {
        return Vec::new();
    };
    let csv = &manifest.as_csv().value;
    let mut deployments = Vec::new();
    for (pointer, described) in csv.deployments() {
        let created = under_olm_v0(csv, described).into_owned();
        let mut metadata = named(&created.name, None);
        metadata.labels = Some(created.label);
        let deployment = Deployment {
            metadata,
            spec: created.spec,
            status: None,
        };
        deployments.push(Manifest {
            json: Json::from(&json!(deployment)),
            origin: manifest.origin.at(pointer),
        });
    }
    deployments
}

/// The CSV, the named objects, and the accounts and roles that grant the CSV's permissions. OLM
/// gives those roles other names, which no cluster minds. Webhooks and their certificates are left out.
pub fn sent_by_olm_v0(bundle: &Bundle, namespace: &str) -> Vec<Manifest> {
    let Some(csv) = bundle.csv() else {
        return Vec::new();
    };
    let place = |object: Manifest| Manifest {
        json: Json::from(&shipped::placed(&object, namespace)),
        ..object
    };
    let mut granted = Objects::default();
    let own_namespace = Placement {
        namespace,
        watched: vec![namespace],
    };
    rbac::add(
        csv.name(),
        &csv.as_csv().value,
        &own_namespace,
        Maker::Kubectl,
        &mut granted,
    );
    let stated = [csv.clone()]
        .into_iter()
        .chain(named_objects(bundle, Olm::V0));
    stated
        .map(place)
        .chain(granted.in_order_of_creation())
        .collect()
}

/// The API through which OLM creates an object.
pub fn api_of(object: &Manifest) -> Gvk {
    api_of_kind(object.kind(), object.api_version())
}

/// For some kinds, OLM pays no heed to the `apiVersion` that is `stated`.
pub fn api_of_kind(kind: &str, stated: &str) -> Gvk {
    let api_version = match kind {
        kinds::CSV => csv::API_VERSION,
        "ConfigMap" | "Secret" | "Service" | "ServiceAccount" => "v1",
        _ if kinds::is_rbac(kind) => "rbac.authorization.k8s.io/v1",
        _ => stated,
    };
    Gvk::of_object(api_version, kind)
}
