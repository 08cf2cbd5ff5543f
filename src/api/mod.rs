//! The registry API's protobuf messages and client, and how the model looks in them.

mod client;
mod frames;

use serde_json::{Value, json};

pub use self::{
    client::{ConnectError, connect, connect_once},
    frames::{Field, Frames},
    generated::{registry_client::RegistryClient, *},
};
use crate::{
    catalog::{self, Requirement, property},
    kube::Gvk,
};

#[allow(dead_code, reason = "generated for the whole API")]
mod generated {
    tonic::include_proto!("api");
}

/// The encoded descriptors of `registry.proto`, which server reflection hands out.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/api.descriptors"));

/// The header in which olmcat's answer to ListPackages states the digest of the catalog.
pub const DIGEST_HEADER: &str = "olmcat-digest";

/// The fields of a bundle's message that are the same in every channel, less its manifests.
pub fn summary(package: &str, bundle: &catalog::Bundle) -> Bundle {
    Bundle {
        csv_name: bundle.name.clone(),
        package_name: package.to_owned(),
        bundle_path: bundle.image.clone(),
        provided_apis: bundle.provided_apis().map(Into::into).collect(),
        required_apis: bundle.required_apis().map(Into::into).collect(),
        version: bundle.version.to_string(),
        dependencies: bundle.properties.iter().filter_map(dependency).collect(),
        properties: bundle.properties.iter().map(Into::into).collect(),
        deprecation: bundle.deprecation.clone().map(Into::into),
        ..Bundle::default()
    }
}

/// The API lists a required API or package a second time, as a dependency in an older form.
fn dependency(property: &catalog::Property) -> Option<Dependency> {
    let dependency = match property.requirement()? {
        Requirement::Api(_) => Dependency {
            r#type: property::GVK.to_owned(),
            value: property.value.text().to_owned(),
        },
        Requirement::Package { name, range } => Dependency {
            r#type: property::PACKAGE.to_owned(),
            value: json!({"packageName": name, "version": range}).to_string(),
        },
        Requirement::Label(_) | Requirement::Constraint(_) => return None,
    };
    Some(dependency)
}

/// The answer to GetPackage, which names the head of each served channel.
pub fn package(package: &catalog::Package) -> Package {
    Package {
        name: package.name.clone(),
        channels: package.channels.iter().map(Into::into).collect(),
        default_channel_name: package.default_channel.clone(),
        deprecation: package.deprecation.clone().map(Into::into),
    }
}

/// Converts a JSON object to `google.protobuf.Struct`. Any other value gives an empty one.
pub fn to_struct(object: &Value) -> prost_types::Struct {
    let fields = object.as_object().into_iter().flatten();
    let fields = fields.map(|(key, value)| (key.clone(), to_protobuf_value(value)));
    prost_types::Struct {
        fields: fields.collect(),
    }
}

fn to_protobuf_value(value: &Value) -> prost_types::Value {
    use prost_types::value::Kind;
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(value) => Kind::BoolValue(*value),
        // Every number has an `f64` form, unless serde_json is built for arbitrary precision.
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or(f64::NAN)),
        Value::String(text) => Kind::StringValue(text.clone()),
        Value::Array(items) => Kind::ListValue(prost_types::ListValue {
            values: items.iter().map(to_protobuf_value).collect(),
        }),
        Value::Object(_) => Kind::StructValue(to_struct(value)),
    };
    prost_types::Value { kind: Some(kind) }
}

impl From<&catalog::Channel> for Channel {
    fn from(channel: &catalog::Channel) -> Self {
        let head = channel.graph().head();
        Self {
            name: channel.name.clone(),
            csv_name: head.map_or_else(String::new, |head| head.name.clone()),
            deprecation: channel.deprecation.clone().map(Into::into),
        }
    }
}

impl From<&catalog::Property> for Property {
    fn from(property: &catalog::Property) -> Self {
        Self {
            r#type: property.kind.clone(),
            value: property.value.text().to_owned(),
        }
    }
}

impl From<&Gvk> for GroupVersionKind {
    fn from(api: &Gvk) -> Self {
        Self {
            group: api.group.clone(),
            version: api.version.clone(),
            kind: api.kind.clone(),
            plural: String::new(),
        }
    }
}

impl From<String> for Deprecation {
    fn from(message: String) -> Self {
        Self { message }
    }
}
