//! ConfigMaps and Secrets. The types of `k8s-openapi` refuse base64 with line breaks, which Kubernetes takes.

use std::collections::BTreeMap;

use base64::{
    DecodeError, Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMap {
    kind: String,
    metadata: ObjectMeta,
    pub immutable: bool,
    pub data: BTreeMap<String, String>,
    pub binary_data: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Secret {
    kind: String,
    metadata: ObjectMeta,
    pub immutable: bool,
    pub r#type: String,
    pub data: BTreeMap<String, String>,
    pub string_data: BTreeMap<String, String>,
}

/// Decodes base64 as Go does: it passes over line breaks, and over spare bits in the last digit.
pub fn decode_base64(text: &str) -> Result<Vec<u8>, DecodeError> {
    const AS_IN_GO: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    // Most texts have no line break, and some are large, so they are not copied.
    match memchr::memchr2(b'\r', b'\n', text.as_bytes()) {
        Some(_) => AS_IN_GO.decode(text.replace(['\r', '\n'], "")),
        None => AS_IN_GO.decode(text),
    }
}
