//! The registry API's protobuf messages and client, and how the model looks in them.

mod client;

use serde_json::json;

pub use self::{
    client::connect,
    generated::{registry_client::RegistryClient, *},
};
use crate::catalog::{self, Requirement, property};

#[allow(dead_code, reason = "generated for the whole API")]
mod generated {
    tonic::include_proto!("api");
}

/// For server reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/api.descriptors"));

/// OLM refuses a larger message, and with it the whole catalog.
pub const MESSAGE_LIMIT: usize = 4 << 20;

/// The fields of a bundle's message that are the same in every channel, less its manifests.
pub fn summary(package: &str, bundle: &catalog::Bundle) -> Bundle {
    let dependency = |property: &catalog::Property| {
        let (kind, value) = match property.requirement()? {
            Requirement::Api(_) => (property::GVK, property.value.clone()),
            Requirement::Package { name, range } => {
                (property::PACKAGE, json!({"packageName": name, "version": range}).to_string())
            }
        };
        Some(Dependency { r#type: kind.to_owned(), value })
    };
    Bundle {
        csv_name: bundle.name.clone(),
        package_name: package.to_owned(),
        bundle_path: bundle.image.clone(),
        provided_apis: bundle.provided_apis().map(Into::into).collect(),
        required_apis: bundle.required_apis().map(Into::into).collect(),
        version: bundle.version.to_string(),
        dependencies: bundle.properties.iter().filter_map(dependency).collect(),
        properties: bundle
            .properties
            .iter()
            .map(|property| Property { r#type: property.kind.clone(), value: property.value.clone() })
            .collect(),
        deprecation: bundle.deprecation.clone().map(Into::into),
        ..Bundle::default()
    }
}

impl From<catalog::Gvk> for GroupVersionKind {
    fn from(catalog::Gvk { group, version, kind }: catalog::Gvk) -> Self {
        Self { group, version, kind, plural: String::new() }
    }
}

impl From<String> for Deprecation {
    fn from(message: String) -> Self {
        Self { message }
    }
}
