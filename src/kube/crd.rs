//! A CustomResourceDefinition (CRD) of either API version, without its schemas.

#![allow(
    dead_code,
    reason = "a field that nothing reads is still decoded, which checks its type"
)]

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceColumnDefinition, CustomResourceDefinitionNames,
        CustomResourceSubresourceScale, ServiceReference,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;

use super::Gvk;

pub const V1: &str = "apiextensions.k8s.io/v1";
pub const V1BETA1: &str = "apiextensions.k8s.io/v1beta1";
/// A v1 CRD in one of Kubernetes' own groups must have this annotation.
pub const APPROVAL: &str = "api-approved.kubernetes.io";

/// `k8s-openapi` has no type for the older API version, and its type for the newer one would decode
/// the schemas, which are most of a catalog's bytes.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Crd {
    api_version: String,
    pub metadata: ObjectMeta,
    pub spec: Spec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub group: String,
    pub names: CustomResourceDefinitionNames,
    pub scope: String,
    /// Only the older API version has this field. [`Crd::versions`] takes it into account.
    pub version: Option<String>,
    pub versions: Vec<Version>,
    pub preserve_unknown_fields: bool,
    conversion: Conversion,
    // The older API version can state these once for all versions.
    validation: Validation,
    subresources: Subresources,
    additional_printer_columns: Vec<CustomResourceColumnDefinition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Version {
    pub name: String,
    pub served: bool,
    pub storage: bool,
    deprecated: bool,
    deprecation_warning: String,
    schema: Validation,
    subresources: Subresources,
    additional_printer_columns: Vec<CustomResourceColumnDefinition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Validation {
    #[serde(rename = "openAPIV3Schema")]
    schema: Option<AnyMapping>,
}

/// A mapping whose content is passed over.
#[derive(Clone, Debug, Default, Deserialize)]
struct AnyMapping {}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Subresources {
    status: AnyMapping,
    scale: CustomResourceSubresourceScale,
}

/// The type of `k8s-openapi` would refuse a `caBundle` with line breaks, which Kubernetes takes.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Conversion {
    strategy: String,
    webhook: ConversionWebhook,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConversionWebhook {
    client_config: ClientConfig,
    conversion_review_versions: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConfig {
    url: String,
    service: ServiceReference,
    ca_bundle: String,
}

impl Crd {
    /// The versions as a cluster sees them: a lone `spec.version` is both served and stored.
    pub fn versions(&self) -> Vec<Version> {
        match &self.spec.version {
            Some(name) if self.spec.versions.is_empty() => vec![Version {
                name: name.clone(),
                served: true,
                storage: true,
                ..Version::default()
            }],
            _ => self.spec.versions.clone(),
        }
    }

    /// The API of every version that it names, served or not, as opm lists them.
    pub fn apis(&self) -> impl Iterator<Item = Gvk> {
        let listed = self.spec.versions.iter().map(|version| &version.name);
        listed
            .chain(&self.spec.version)
            .filter(|version| !version.is_empty())
            .map(|version| Gvk::new(&self.spec.group, version, &self.spec.names.kind))
    }

    /// Whether it has the [`APPROVAL`] annotation.
    pub fn is_approved(&self) -> bool {
        let annotations = self.metadata.annotations.as_ref();
        annotations
            .and_then(|annotations| annotations.get(APPROVAL))
            .is_some_and(|approval| !approval.is_empty())
    }
}

impl Version {
    pub fn has_schema(&self) -> bool {
        self.schema.schema.is_some()
    }
}

/// Whether the group is one of Kubernetes' own.
pub fn is_protected(group: &str) -> bool {
    ["k8s.io", "kubernetes.io"].iter().any(|domain| {
        let rest = group.strip_suffix(domain);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}
