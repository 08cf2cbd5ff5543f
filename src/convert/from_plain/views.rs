//! Typed views that several steps read input objects through.
//!
//! The types of `k8s-openapi` for whole objects each take one API version, so only their parts are used.

use k8s_openapi::api::apps::v1::DeploymentSpec;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The metadata of an object of any kind. `M` holds the fields that are wanted of it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct WithMetadata<M> {
    pub metadata: M,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Namespaced {
    pub namespace: String,
}

/// The values are kept as they are written, and in their order, for copying into the CSV.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Labelled {
    pub labels: Option<Map<String, Value>>,
    pub annotations: Option<Map<String, Value>>,
}

/// The `spec` of an object of any kind.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct WithSpec<S> {
    pub spec: S,
}

pub type Deployment = WithSpec<DeploymentSpec>;
