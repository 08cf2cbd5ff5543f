//! A CustomResourceDefinition (CRD) of either API version, without its schemas.

#![allow(
    dead_code,
    reason = "a field that nothing reads is still decoded, which checks its type"
)]

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceColumnDefinition, CustomResourceDefinitionNames,
        CustomResourceSubresourceScale, SelectableField, ServiceReference,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::Gvk;
use crate::json::UnknownKey;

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
    kind: String,
    pub metadata: ObjectMeta,
    pub spec: Spec,
    status: IgnoredAny,
}

/// What only a CRD in a cluster has. A cluster ignores the status of one that it is sent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct InstalledCrd {
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub stored_versions: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub group: String,
    pub names: CustomResourceDefinitionNames,
    pub scope: String,
    /// Only the older API version has this field. [`Crd::versions`] takes it into account.
    pub version: Option<String>,
    pub versions: Vec<Version>,
    pub preserve_unknown_fields: Option<bool>,
    conversion: Option<Conversion>,
    // The older API version can state these once for all versions.
    validation: Option<Validation>,
    subresources: Option<Subresources>,
    additional_printer_columns: Vec<CustomResourceColumnDefinition>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Version {
    pub name: String,
    pub served: bool,
    pub storage: bool,
    deprecated: bool,
    deprecation_warning: Option<String>,
    pub selectable_fields: Vec<SelectableField>,
    schema: Option<Validation>,
    subresources: Option<Subresources>,
    additional_printer_columns: Vec<CustomResourceColumnDefinition>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Validation {
    #[serde(rename = "openAPIV3Schema")]
    schema: Option<AnyMapping>,
}

/// A mapping whose content is passed over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct AnyMapping {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Subresources {
    status: Option<AnyMapping>,
    scale: Option<CustomResourceSubresourceScale>,
}

/// The type of `k8s-openapi` would refuse a `caBundle` with line breaks, which Kubernetes takes.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Conversion {
    strategy: String,
    webhook: Option<ConversionWebhook>,
    // The older API version has these in place of `webhook`.
    webhook_client_config: Option<ClientConfig>,
    conversion_review_versions: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConversionWebhook {
    client_config: Option<ClientConfig>,
    conversion_review_versions: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConfig {
    url: String,
    service: Option<ServiceReference>,
    ca_bundle: String,
}

impl Crd {
    /// The authorities by which a cluster trusts its conversion webhook, in base64.
    pub fn conversion_ca_bundle(&self) -> Option<&str> {
        let webhook = self.spec.conversion.as_ref()?.webhook.as_ref()?;
        Some(&webhook.client_config.as_ref()?.ca_bundle)
    }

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

    /// The names that no other CRD of its group may have.
    pub fn claimed_names(&self) -> Vec<String> {
        let names = &self.spec.names;
        let kind = &names.kind;
        let mut claimed = vec![
            kind.clone(),
            names
                .list_kind
                .clone()
                .unwrap_or_else(|| format!("{kind}List")),
            names.plural.clone(),
            names
                .singular
                .clone()
                .unwrap_or_else(|| kind.to_lowercase()),
        ];
        claimed.extend(names.short_names.iter().flatten().cloned());
        claimed.retain(|name| !name.is_empty());
        claimed
    }

    pub fn has_conversion_webhook(&self) -> bool {
        let conversion = self.spec.conversion.as_ref();
        conversion.is_some_and(|found| found.strategy == "Webhook")
    }

    /// Whether a cluster drops the fields of a resource that the schema does not know.
    pub fn is_pruned(&self) -> bool {
        !self
            .spec
            .preserve_unknown_fields
            .unwrap_or(self.api_version == V1BETA1)
    }

    /// Whether it has the [`APPROVAL`] annotation, with a link to the approval or an admission that there is none.
    pub fn is_approved(&self) -> bool {
        let annotations = self.metadata.annotations.as_ref();
        annotations
            .and_then(|annotations| annotations.get(APPROVAL))
            .is_some_and(|text| text.starts_with("unapproved") || text.contains("://"))
    }

    /// The keys that only the older API version has. The newer one drops them.
    pub fn keys_of_older_version(&self) -> impl Iterator<Item = UnknownKey> {
        let spec = &self.spec;
        let keys = [
            ("version", spec.version.is_some()),
            ("validation", spec.validation.is_some()),
            ("subresources", spec.subresources.is_some()),
            (
                "additionalPrinterColumns",
                !spec.additional_printer_columns.is_empty(),
            ),
        ];
        let stated = keys.into_iter().filter(|(_, is_stated)| *is_stated);
        stated.map(|(key, _)| UnknownKey {
            pointer: format!("/spec/{key}"),
            known: &[],
        })
    }
}

impl Spec {
    pub fn has_shared_schema(&self) -> bool {
        self.validation
            .as_ref()
            .is_some_and(|found| found.schema.is_some())
    }

    /// Whether it turns on the status subresource for all versions.
    pub fn has_status(&self) -> bool {
        self.subresources
            .as_ref()
            .is_some_and(|found| found.status.is_some())
    }
}

impl Version {
    pub fn has_schema(&self) -> bool {
        self.schema
            .as_ref()
            .is_some_and(|found| found.schema.is_some())
    }

    pub fn has_status(&self) -> bool {
        self.subresources
            .as_ref()
            .is_some_and(|found| found.status.is_some())
    }
}

/// Whether the group is one of Kubernetes' own.
pub fn is_protected(group: &str) -> bool {
    ["k8s.io", "kubernetes.io"].iter().any(|domain| {
        let rest = group.strip_suffix(domain);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}
