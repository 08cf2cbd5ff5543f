//! The objects that a bundle ships beside its CSV, as OLM creates them.

use k8s_openapi::{
    api::{
        apps::v1::Deployment, core::v1 as core, networking::v1::NetworkPolicy, rbac::v1 as rbac,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Objects, deployments};
use crate::{
    catalog::Bundle,
    json::edit,
    kube::{Manifest, api_group, kinds},
};

/// The cluster sets the rest of an object's metadata.
const KEPT_METADATA: [&str; 4] = ["name", "labels", "annotations", "finalizers"];

pub fn add(bundle: &Bundle, namespace: &str, objects: &mut Objects) {
    for manifest in &bundle.manifests {
        if manifest.is_csv() || is_example(bundle, manifest) {
            continue;
        }
        let object = placed(manifest, namespace);
        // OLM applies the manifests in order, so the last one of a name wins.
        objects.replace(&as_olm_decodes(manifest.kind(), object));
    }
}

/// The manifests that are resources of the bundle's own APIs. They are no part of an install: OLM
/// never creates one, and `kubectl` cannot apply one together with its CRD.
pub fn examples(bundle: &Bundle) -> impl Iterator<Item = &Manifest> {
    let manifests = bundle.manifests.iter();
    manifests.filter(|manifest| is_example(bundle, manifest))
}

fn is_example(bundle: &Bundle, manifest: &Manifest) -> bool {
    let group = api_group(manifest.api_version()).unwrap_or("");
    bundle.crds().any(|crd| {
        let spec = &crd.as_crd().value.spec;
        spec.group == group && spec.names.kind == manifest.kind()
    })
}

/// The object in the operator's namespace, without the fields that only a cluster may set.
pub fn placed(manifest: &Manifest, namespace: &str) -> Value {
    let mut object = manifest.json.to_value();
    edit::remove(&mut object, "status");
    let metadata = edit::mapping_at(&mut object, &["metadata"]);
    metadata.retain(|key, value| KEPT_METADATA.contains(&key.as_str()) && !value.is_null());
    if kinds::is_namespaced(manifest.kind()) {
        metadata.insert("namespace".to_owned(), namespace.into());
    }
    for (subject, written) in edit::items_as::<rbac::Subject>(&mut object, "/subjects") {
        let lacks_namespace = subject.namespace.is_none_or(|stated| stated.is_empty());
        // In a RoleBinding, that already means the binding's own.
        if subject.kind == "ServiceAccount" && lacks_namespace && manifest.kind() != "RoleBinding" {
            edit::set(written, "namespace", namespace);
        }
    }
    object
}

/// OLM decodes an object of a built-in kind into its Go type, which drops unknown fields.
/// `kubectl apply` refuses such fields, so they are dropped here in the same way.
///
/// An object of another API version, or one that is not valid, stays as it is. The cluster then
/// says what is wrong with it.
pub fn as_olm_decodes(kind: &str, object: Value) -> Value {
    let decoded = match kind {
        kinds::CRD => round_trip::<CustomResourceDefinition>(&object),
        "ClusterRole" => round_trip::<rbac::ClusterRole>(&object),
        "ClusterRoleBinding" => round_trip::<rbac::ClusterRoleBinding>(&object),
        "ConfigMap" => round_trip::<core::ConfigMap>(&object),
        "Deployment" => round_trip_deployment(&object),
        "NetworkPolicy" => round_trip::<NetworkPolicy>(&object),
        "Role" => round_trip::<rbac::Role>(&object),
        "RoleBinding" => round_trip::<rbac::RoleBinding>(&object),
        "Service" => round_trip::<core::Service>(&object),
        "ServiceAccount" => round_trip::<core::ServiceAccount>(&object),
        _ => return object,
    };
    decoded.unwrap_or(object)
}

fn round_trip<T: Serialize + DeserializeOwned>(object: &Value) -> serde_json::Result<Value> {
    serde_json::to_value(T::deserialize(object)?)
}

fn round_trip_deployment(object: &Value) -> serde_json::Result<Value> {
    let mut deployment = Deployment::deserialize(object)?;
    deployments::drop_repeated_keys(&mut deployment.spec);
    serde_json::to_value(deployment)
}
