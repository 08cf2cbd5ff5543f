//! ConfigMaps and Secrets. The types of `k8s-openapi` refuse base64 with line breaks, which Kubernetes takes.

use std::collections::BTreeMap;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMap {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    immutable: bool,
    pub data: BTreeMap<String, String>,
    pub binary_data: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Secret {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    immutable: bool,
    r#type: String,
    pub data: BTreeMap<String, String>,
    pub string_data: BTreeMap<String, String>,
}

/// Decodes base64 as Go does: it passes over line breaks, and over spare bits in the last digit.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    const AS_GO: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let engine = GeneralPurpose::new(&alphabet::STANDARD, AS_GO);
    engine.decode(text.replace(['\r', '\n'], "")).ok()
}
