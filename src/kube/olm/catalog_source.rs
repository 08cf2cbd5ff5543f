//! A CatalogSource, which tells OLM where a catalog is served.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::{Deserialize, Serialize};

use super::{Kind, marks};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CatalogSource {
    pub metadata: ObjectMeta,
    pub spec: CatalogSourceSpec,
    pub status: CatalogSourceStatus,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogSourceSpec {
    pub source_type: String,
    /// The `HOST:PORT` of a server that runs already. OLM ignores it if there is an image.
    pub address: String,
    /// An image that OLM runs in a pod.
    pub image: String,
    pub config_map: String,
    pub grpc_pod_config: Option<GrpcPodConfig>,
    pub update_strategy: Option<UpdateStrategy>,
    /// The Secrets with which OLM pulls the catalog's image and the images of its bundles.
    pub secrets: Vec<String>,
    /// OLM looks for a dependency in a catalog of a higher priority first.
    #[serde(skip_serializing)]
    pub priority: i32,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GrpcPodConfig {
    /// `legacy` or `restricted`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub security_context_config: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extract_content: Option<ExtractContent>,
}

/// The folders that OLM copies out of the image, to serve them with a program of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExtractContent {
    pub catalog_dir: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cache_dir: String,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateStrategy {
    pub registry_poll: RegistryPoll,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct RegistryPoll {
    /// How often OLM looks for a newer image, in Go's spelling.
    pub interval: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogSourceStatus {
    /// Says why OLM could not set the catalog up.
    pub message: String,
    pub reason: String,
    pub connection_state: ConnectionState,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConnectionState {
    /// What OLM has dialled. For an image, that is the Service of its pod.
    pub address: String,
    pub last_observed_state: String,
    last_connect: Option<Time>,
}

impl CatalogSource {
    /// The state of OLM's gRPC connection, such as `READY`. It is empty until OLM has dialled.
    pub fn connection(&self) -> &str {
        &self.status.connection_state.last_observed_state
    }

    /// The connection has been in its state since then at least. OLM also renews this time when
    /// another catalog changes.
    pub fn observed_at(&self) -> Option<Timestamp> {
        Some(self.status.connection_state.last_connect.as_ref()?.0)
    }
}

impl Kind for CatalogSource {
    const KIND: &str = "CatalogSource";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
    }
}
