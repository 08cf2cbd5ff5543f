//! The model as the blobs of a file-based catalog.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::without_empty;
use crate::catalog::{Bundle, Extra, Json, Package, made_csv, property, schema};

/// How a bundle that has an image describes itself. One without keeps its manifests: they are all there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    CsvMetadata,
    BundleObject,
}

impl std::str::FromStr for Encoding {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("olm.").unwrap_or(text) {
            "csv-metadata" | "csv.metadata" => Ok(Self::CsvMetadata),
            "bundle-object" | "bundle.object" => Ok(Self::BundleObject),
            _ => Err("the encodings are csv-metadata and bundle-object"),
        }
    }
}

fn blob(known: Value, extra: &Extra) -> Value {
    let mut blob = without_empty(known);
    super::mapping_at(&mut blob, &[]).extend(extra.clone());
    blob
}

/// Those before its bundles: the package and its channels.
pub fn leading(package: &Package) -> Vec<Value> {
    if !package.is_served() {
        return Vec::new();
    }
    let name = &package.name;
    // opm refuses a whole catalog for an icon that it cannot decode.
    let icon = package
        .icon
        .as_ref()
        .filter(|icon| BASE64_STANDARD.decode(&icon.base64data).is_ok());
    let own = json!({"schema": schema::PACKAGE, "name": name, "defaultChannel": package.default_channel, "icon": icon, "description": package.description});
    let channels = package.channels.iter().map(|channel| {
        let entries = channel.entries.iter().map(|entry| {
            blob(json!({"name": entry.name, "replaces": entry.replaces, "skips": entry.skips, "skipRange": entry.skip_range}), &entry.extra)
        });
        blob(json!({"schema": schema::CHANNEL, "name": channel.name, "package": name, "entries": entries.collect::<Value>()}), &channel.extra)
    });
    std::iter::once(blob(own, &package.extra))
        .chain(channels)
        .collect()
}

/// With no `encoding`, it stays as it is.
pub fn bundle(package: &Package, bundle: &Bundle, encoding: Option<Encoding>) -> Value {
    let own_objects = || {
        bundle
            .manifests
            .iter()
            .map(|manifest| manifest.json.clone())
            .collect()
    };
    let (objects, metadata): (Vec<Json>, _) =
        match (encoding.filter(|_| !bundle.image.is_empty()), bundle.csv()) {
            (Some(Encoding::CsvMetadata), Some(csv)) => {
                (Vec::new(), Some(made_csv::metadata_of(&csv.json)))
            }
            (Some(Encoding::BundleObject), _) if bundle.manifests.is_empty() => {
                (package.csv_of(bundle).into_iter().collect(), None)
            }
            _ => (own_objects(), bundle.csv_metadata.clone()),
        };
    let properties = (bundle
        .properties
        .iter()
        .map(|found| (&*found.kind, found.to_value())))
    .chain(metadata.map(|json| (property::CSV_METADATA, json.to_value())))
    .chain(objects.iter().map(|json| {
        (
            property::BUNDLE_OBJECT,
            json!({"data": BASE64_STANDARD.encode(json.text())}),
        )
    }));
    let properties: Value = properties
        .map(|(kind, value)| Value::from_iter([("type", kind.into()), ("value", value)]))
        .collect();
    let known = [
        ("schema", schema::BUNDLE.into()),
        ("name", bundle.name.as_str().into()),
        ("package", package.name.as_str().into()),
        ("image", bundle.image.as_str().into()),
        ("properties", properties),
        ("relatedImages", json!(bundle.related_images)),
    ];
    blob(Value::from_iter(known), &bundle.extra)
}

/// Those after its bundles: custom blobs and deprecations.
pub fn trailing(package: &Package) -> Vec<Value> {
    let channels = package
        .channels
        .iter()
        .map(|channel| (schema::CHANNEL, &*channel.name, &channel.deprecation));
    let bundles = package
        .bundles
        .iter()
        .map(|bundle| (schema::BUNDLE, &*bundle.name, &bundle.deprecation));
    let own = package
        .is_served()
        .then_some((schema::PACKAGE, "", &package.deprecation));
    let entry = |(schema, name, message): (&str, &str, &Option<String>)| {
        Some(
            json!({"reference": without_empty(json!({"schema": schema, "name": name})), "message": message.as_ref()?}),
        )
    };
    let entries: Vec<Value> = own
        .into_iter()
        .chain(channels)
        .chain(bundles)
        .filter_map(entry)
        .collect();
    let deprecations = (!entries.is_empty()).then(
        || json!({"schema": schema::DEPRECATIONS, "package": package.name, "entries": entries}),
    );
    package
        .custom
        .iter()
        .map(|custom| custom.value.clone())
        .chain(deprecations)
        .collect()
}
