//! The registry API's protobuf messages and client, and how the model looks in them.

mod client;
mod frames;

use serde_json::{Value, json};

pub use self::{
    client::connect,
    frames::{Field, Frames},
    generated::{registry_client::RegistryClient, *},
};
use crate::catalog::{self, Requirement, property};

#[allow(dead_code, reason = "generated for the whole API")]
mod generated {
    tonic::include_proto!("api");
}

/// For server reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/api.descriptors"));

/// The fields of a bundle's message that are the same in every channel, less its manifests.
pub fn summary(package: &str, bundle: &catalog::Bundle) -> Bundle {
    let dependency = |property: &catalog::Property| {
        let (kind, value) = match property.requirement()? {
            Requirement::Api(_) => (property::GVK, property.value.clone()),
            Requirement::Package { name, range } => (
                property::PACKAGE,
                json!({"packageName": name, "version": range}).to_string(),
            ),
        };
        Some(Dependency {
            r#type: kind.to_owned(),
            value,
        })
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
            .map(|property| Property {
                r#type: property.kind.clone(),
                value: property.value.clone(),
            })
            .collect(),
        deprecation: bundle.deprecation.clone().map(Into::into),
        ..Bundle::default()
    }
}

pub fn package(package: &catalog::Package) -> Package {
    let channel = |channel: &catalog::Channel| Channel {
        name: channel.name.clone(),
        csv_name: channel
            .graph()
            .head()
            .map(|head| head.name.clone())
            .unwrap_or_default(),
        deprecation: channel.deprecation.clone().map(Into::into),
    };
    Package {
        name: package.name.clone(),
        channels: package.channels.iter().map(channel).collect(),
        default_channel_name: package.default_channel.clone(),
        deprecation: package.deprecation.clone().map(Into::into),
    }
}

/// A JSON object as `google.protobuf.Struct`.
pub fn to_struct(object: &Value) -> prost_types::Struct {
    fn convert(value: &Value) -> prost_types::Value {
        use prost_types::value::Kind;
        let kind = match value {
            Value::Null => Kind::NullValue(0),
            Value::Bool(value) => Kind::BoolValue(*value),
            Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
            Value::String(text) => Kind::StringValue(text.clone()),
            Value::Array(items) => Kind::ListValue(prost_types::ListValue {
                values: items.iter().map(convert).collect(),
            }),
            Value::Object(_) => Kind::StructValue(to_struct(value)),
        };
        prost_types::Value { kind: Some(kind) }
    }
    let fields = object.as_object().into_iter().flatten();
    prost_types::Struct {
        fields: fields
            .map(|(key, value)| (key.clone(), convert(value)))
            .collect(),
    }
}

impl From<catalog::Gvk> for GroupVersionKind {
    fn from(
        catalog::Gvk {
            group,
            version,
            kind,
        }: catalog::Gvk,
    ) -> Self {
        Self {
            group,
            version,
            kind,
            plural: String::new(),
        }
    }
}

impl From<String> for Deprecation {
    fn from(message: String) -> Self {
        Self { message }
    }
}
