//! The list that collects the objects of one install.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde_json::json;

use crate::{
    finding::Origin,
    json::Json,
    kube::{Manifest, kinds},
};

#[derive(Default)]
pub struct Objects(Vec<Manifest>);

impl Objects {
    pub fn push(&mut self, object: &impl Serialize) {
        self.0.push(manifest(object));
    }

    /// Adds the object, unless there is already one of its kind and name in its namespace.
    pub fn push_if_new(&mut self, object: &impl Serialize) {
        let new = manifest(object);
        let is_same = |known: &Manifest| {
            is_named(known, new.kind(), new.name()) && known.namespace() == new.namespace()
        };
        if !self.0.iter().any(is_same) {
            self.0.push(new);
        }
    }

    /// Adds the object in place of any other of its kind and name.
    pub fn replace(&mut self, object: &impl Serialize) {
        let new = manifest(object);
        self.0
            .retain(|known| !is_named(known, new.kind(), new.name()));
        self.0.push(new);
    }

    pub fn find_mut(&mut self, kind: &str, name: &str) -> Option<&mut Manifest> {
        self.0.iter_mut().find(|known| is_named(known, kind, name))
    }

    pub fn contains(&self, kind: &str, name: &str) -> bool {
        self.0.iter().any(|known| is_named(known, kind, name))
    }

    /// Each object comes after those that it refers to. Webhooks come last, because they would
    /// block requests until their Deployment runs.
    pub fn in_order_of_creation(mut self) -> Vec<Manifest> {
        self.0.sort_by_key(|object| match object.kind() {
            "Namespace" => 0,
            kinds::CRD => 1,
            "ServiceAccount" => 2,
            "ClusterRole" | "Role" => 3,
            "ClusterRoleBinding" | "RoleBinding" => 4,
            "Deployment" => 6,
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => 7,
            _ => 5,
        });
        self.0
    }
}

/// The metadata of a new object. One that belongs to the whole cluster has no namespace.
pub fn named(name: &str, namespace: Option<&str>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        namespace: namespace.map(str::to_owned),
        ..ObjectMeta::default()
    }
}

fn manifest(object: &impl Serialize) -> Manifest {
    Manifest {
        json: Json::from(&json!(object)),
        origin: Origin::default(),
    }
}

fn is_named(object: &Manifest, kind: &str, name: &str) -> bool {
    object.kind() == kind && object.name() == name
}

/// Joins a name as OLM v1 does. It cuts the `stem` to fit 63 bytes, but leaves a name of 64 as it is.
pub fn with_suffix(stem: &str, suffix: &str) -> String {
    const LONGEST_NAME: usize = 63;
    let mut stem = stem;
    if stem.len() + suffix.len() > LONGEST_NAME {
        stem = &stem[..stem.floor_char_boundary(LONGEST_NAME - suffix.len() - 1)];
    }
    format!("{stem}-{suffix}")
}
