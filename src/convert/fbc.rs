//! Writes a package as the blobs of a file-based catalog (FBC).
//!
//! A package's blobs are those of [`leading`], then one [`bundle`] for each of its bundles, then those
//! of [`trailing`]. They come in parts so that a caller needs only one bundle's manifests at a time.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    catalog::{Bundle, Channel, Entry, Extra, Package, made_csv, property, schema},
    json::{
        Json,
        edit::{self, without_empty},
    },
    kube::data::decode_base64,
};

/// How a bundle that has an image describes itself. One without an image always keeps its
/// manifests, because OLM has nothing else to install from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// One `olm.csv.metadata` property holds the descriptive fields of the CSV.
    CsvMetadata,
    /// Each manifest is an `olm.bundle.object` property.
    BundleObject,
}

#[derive(Debug, thiserror::Error)]
#[error("the encodings are csv-metadata and bundle-object")]
pub struct UnknownEncoding;

impl std::str::FromStr for Encoding {
    type Err = UnknownEncoding;

    /// Also takes the name of the property, such as `olm.csv.metadata`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("olm.").unwrap_or(text) {
            "csv-metadata" | "csv.metadata" => Ok(Self::CsvMetadata),
            "bundle-object" | "bundle.object" => Ok(Self::BundleObject),
            _ => Err(UnknownEncoding),
        }
    }
}

/// The blobs that come before a package's bundles: the package itself and its channels.
pub fn leading(package: &Package) -> Vec<Value> {
    if !package.is_served() {
        return Vec::new();
    }
    let mut blobs = vec![package_blob(package)];
    for channel in &package.channels {
        blobs.push(channel_blob(&package.name, channel));
    }
    blobs
}

fn package_blob(package: &Package) -> Value {
    // opm refuses a whole catalog for an icon that it cannot decode.
    let icon = package
        .icon
        .as_ref()
        .filter(|icon| decode_base64(&icon.base64data).is_ok());
    let known = json!({
        "schema": schema::PACKAGE,
        "name": package.name,
        "defaultChannel": package.default_channel,
        "icon": icon,
        "description": package.description,
    });
    with_extra(known, &package.extra)
}

fn channel_blob(package: &str, channel: &Channel) -> Value {
    let entries: Vec<Value> = channel.entries.iter().map(channel_entry).collect();
    let known = json!({
        "schema": schema::CHANNEL,
        "name": channel.name,
        "package": package,
        "entries": entries,
    });
    with_extra(known, &channel.extra)
}

fn channel_entry(entry: &Entry) -> Value {
    let known = json!({
        "name": entry.name,
        "replaces": entry.replaces,
        "skips": entry.skips,
        "skipRange": entry.skip_range,
    });
    with_extra(known, &entry.extra)
}

/// The blob of one bundle. If no `encoding` is asked for, the bundle keeps the one that it has.
pub fn bundle(package: &Package, bundle: &Bundle, encoding: Option<Encoding>) -> Value {
    let mut properties = Vec::new();
    for property in &bundle.properties {
        properties.push(property_item(&property.kind, property.value.to_value()));
    }
    properties.extend(payload_properties(package, bundle, encoding));

    // `json!` would copy the properties, which may hold megabytes of manifests.
    let known = Value::from_iter([
        ("schema", json!(schema::BUNDLE)),
        ("name", json!(bundle.name)),
        ("package", json!(package.name)),
        ("image", json!(bundle.image)),
        ("properties", Value::Array(properties)),
        ("relatedImages", json!(bundle.related_images)),
    ]);
    with_extra(known, &bundle.extra)
}

/// The properties that hold the bundle's manifests, or the metadata of its CSV.
fn payload_properties(
    package: &Package,
    bundle: &Bundle,
    encoding: Option<Encoding>,
) -> Vec<Value> {
    let encoding = encoding.filter(|_| !bundle.image.is_empty());
    match (encoding, bundle.csv()) {
        (Some(Encoding::CsvMetadata), Some(csv)) => {
            vec![metadata_property(&made_csv::metadata_of(&csv.json))]
        }
        (Some(Encoding::BundleObject), _) if bundle.manifests.is_empty() => {
            let made_csv = package.csv_of(bundle);
            made_csv.iter().map(object_property).collect()
        }
        _ => {
            let metadata = bundle.csv_metadata.iter().map(metadata_property);
            let manifests = bundle.manifests.iter();
            let objects = manifests.map(|manifest| object_property(&manifest.json));
            metadata.chain(objects).collect()
        }
    }
}

fn metadata_property(metadata: &Json) -> Value {
    property_item(property::CSV_METADATA, metadata.to_value())
}

fn object_property(object: &Json) -> Value {
    let data = BASE64_STANDARD.encode(object.text());
    property_item(property::BUNDLE_OBJECT, Value::from_iter([("data", data)]))
}

fn property_item(kind: &str, value: Value) -> Value {
    Value::from_iter([("type", kind.into()), ("value", value)])
}

/// The blobs that come after a package's bundles: its custom blobs and its deprecations.
pub fn trailing(package: &Package) -> Vec<Value> {
    let custom = package.custom.iter().map(|blob| blob.value.clone());
    custom.chain(deprecations_blob(package)).collect()
}

fn deprecations_blob(package: &Package) -> Option<Value> {
    let mut entries = Vec::new();
    let mut add = |schema: &str, name: &str, message: &Option<String>| {
        if let Some(message) = message {
            let reference = without_empty(json!({"schema": schema, "name": name}));
            entries.push(json!({"reference": reference, "message": message}));
        }
    };
    if package.is_served() {
        // A reference to the package itself has no name.
        add(schema::PACKAGE, "", &package.deprecation);
    }
    for channel in &package.channels {
        add(schema::CHANNEL, &channel.name, &channel.deprecation);
    }
    for bundle in &package.bundles {
        add(schema::BUNDLE, &bundle.name, &bundle.deprecation);
    }
    if entries.is_empty() {
        return None;
    }
    Some(json!({
        "schema": schema::DEPRECATIONS,
        "package": package.name,
        "entries": entries,
    }))
}

/// The `known` fields that are not empty, followed by those that olmcat only passes on.
fn with_extra(known: Value, extra: &Extra) -> Value {
    let mut blob = without_empty(known);
    edit::mapping_at(&mut blob, &[]).extend(extra.clone());
    blob
}
