//! Reads an `olm.bundle` blob. Its large property values are passed on as text, never built into trees.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize,
    de::{Deserializer, MapAccess, Visitor},
};
use serde_json::{Map, Value, value::RawValue};

use super::{
    item::{self, Item},
    strict,
};
use crate::{
    catalog::{
        Bundle, Property, Version, from_csv,
        property::{self, PackageVersion},
    },
    document,
    finding::{Code, Finding},
    json::{self, Json},
    kube::{Manifest, csv::RelatedImage, data::decode_base64},
    source::fields::{Mapping, Reader},
};

/// A property whose value is still text.
#[derive(Deserialize)]
struct RawProperty<'a> {
    #[serde(rename = "type", alias = "Type", alias = "TYPE", default)]
    kind: String,
    #[serde(borrow, alias = "Value", alias = "VALUE")]
    #[serde(default, deserialize_with = "even_if_null")]
    value: Option<&'a RawValue>,
}

/// opm takes a value that is null, but none that is absent.
fn even_if_null<'de, D: Deserializer<'de>>(value: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

/// A blob whose properties are set apart from its other fields, which are small.
#[derive(Default)]
struct RawBundle<'a> {
    properties: Vec<RawProperty<'a>>,
    /// Each way in which the key `properties` is written.
    spellings: Vec<String>,
    others: Map<String, Value>,
}

impl<'de> Visitor<'de> for RawBundle<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Self, A::Error> {
        while let Some(key) = access.next_key::<String>()? {
            if key.eq_ignore_ascii_case("properties") {
                self.properties = access.next_value::<Option<_>>()?.unwrap_or_default();
                self.spellings.push(key);
            } else {
                self.others.insert(key, access.next_value()?);
            }
        }
        Ok(self)
    }
}

/// Why the value of an `olm.bundle.object` property gives no manifest.
#[derive(Debug, thiserror::Error)]
enum ObjectError {
    #[error("it has no `data`")]
    NoData,
    #[error("`data` is not base64 ({0})")]
    NotBase64(base64::DecodeError),
    #[error(transparent)]
    Document(#[from] document::Error),
    #[error("`data` holds no Kubernetes object")]
    NoObject,
}

/// Reads the blob whose JSON is `text`.
pub fn read(reader: &mut Reader, text: &str) -> Item {
    let raw = split(reader, text);
    if let [first, .., last] = &raw.spellings[..]
        && first != last
    {
        strict::report_same_key(reader, first, last);
    }
    let (mut fields, package) = item::open(reader, raw.others.into(), "package");
    let name = reader.required(&mut fields, "name");
    // The version is in a property, so it is set further down.
    let mut bundle = Bundle::new(&name, Version::new(0, 0, 0), reader.origin.clone());
    bundle.image = read_image(reader, &mut fields);
    for node in reader.list(&mut fields, "relatedImages") {
        let mut related = reader.mapping(node);
        bundle.related_images.push(RelatedImage {
            name: reader.text(&mut related, "name"),
            image: reader.text(&mut related, "image"),
        });
    }
    bundle.extra = item::close(reader, fields);
    for (i, raw) in raw.properties.into_iter().enumerate() {
        read_property(reader, &mut bundle, raw, &format!("/properties/{i}"));
    }
    if reader.is_sound() {
        read_version(reader, &mut bundle, &package);
    }
    if reader.is_sound() {
        check_installable(reader, &bundle);
    }
    if !name.is_empty() {
        for finding in &mut reader.findings {
            finding.bundle = Some(name.clone());
        }
    }
    if reader.is_sound() {
        Item::Bundle(bundle.into())
    } else {
        Item::BrokenBundle(name)
    }
}

/// Takes the bundle's image, without the spaces around it.
fn read_image(reader: &mut Reader, fields: &mut Mapping) -> String {
    let image = reader.text(fields, "image");
    if image.trim() != image {
        let message = format!("opm refuses the image {image:?}, because of the space around it");
        let finding = Finding::error(Code::InvalidImage, message).help("remove the space");
        reader.report("/image", finding);
    }
    image.trim().to_owned()
}

/// Sets the properties apart. If they have the wrong shape, the other fields are still read.
fn split<'a>(reader: &mut Reader, text: &'a str) -> RawBundle<'a> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    if let Ok(raw) = deserializer.deserialize_map(RawBundle::default()) {
        return raw;
    }
    let problem = "`properties` is not a list of types and values";
    reader.fault(
        "/properties",
        problem,
        "write each as `- {type: …, value: …}`",
    );
    let others = json::fields(text).map(|(key, value)| (key.into(), json::tree(value)));
    RawBundle {
        others: others.collect(),
        ..RawBundle::default()
    }
}

/// OLM can install a bundle only from its image, or from manifests that include a CSV.
fn check_installable(reader: &mut Reader, bundle: &Bundle) {
    if !bundle.image.is_empty() || bundle.csv().is_some() {
        return;
    }
    let name = &bundle.name;
    if bundle.manifests.is_empty() {
        let problem = format!("{name} has neither an image nor manifests");
        reader.fault("/name", problem, "set `image` to its bundle image");
    } else {
        let message = format!(
            "{name} has no image, and no ClusterServiceVersion among its objects, so it is left out"
        );
        let finding = Finding::loss(Code::MissingCsv, message)
            .help("add the CSV as an olm.bundle.object property");
        reader.report("/name", finding);
    }
}

fn read_property(reader: &mut Reader, bundle: &mut Bundle, raw: RawProperty, pointer: &str) {
    /// The types of property whose value must be a mapping.
    const NEED_A_MAPPING: [&str; 5] = [
        property::GVK,
        property::GVK_REQUIRED,
        property::PACKAGE,
        property::PACKAGE_REQUIRED,
        property::CSV_METADATA,
    ];
    let kind = raw.kind.as_str();
    let value = raw.value.map_or("null", RawValue::get);
    let origin = reader.origin.at(format!("{pointer}/value"));
    match kind {
        "" => reader.fault(pointer, "a property has no type", "add `type`"),
        _ if NEED_A_MAPPING.contains(&kind) && !value.starts_with('{') => {
            let problem = format!("the value of {kind} is not a mapping");
            reader.fault(pointer, problem, "write its fields under `value`");
        }
        property::BUNDLE_OBJECT => match decode_objects(reader, pointer, value) {
            Ok(objects) => {
                for json in objects {
                    let origin = origin.clone();
                    add_manifest(reader, bundle, Manifest { json, origin });
                }
            }
            Err(cause) => {
                let problem = format!("this object cannot be read: {cause}");
                reader.fault(pointer, problem, "render the bundle again");
            }
        },
        property::CSV_METADATA if bundle.csv_metadata.is_some() => {
            reader.fault(
                pointer,
                format!("this is a second {kind} property"),
                "keep one",
            );
        }
        property::CSV_METADATA => bundle.csv_metadata = Some(Json::from_compact(value.to_owned())),
        _ => {
            if raw.value.is_none() {
                let message = format!("this {kind} has no `value`, so opm refuses the catalog");
                let finding = Finding::error(Code::InvalidMetadata, message)
                    .help("add one, or remove the property");
                reader.report(pointer, finding);
            }
            reader.check_number(kind, value, &format!("{pointer}/value"));
            let property = Property::new(kind, json::tree(value), origin);
            bundle.properties.push(property);
        }
    }
}

fn add_manifest(reader: &mut Reader, bundle: &mut Bundle, mut manifest: Manifest) {
    if manifest.is_csv() {
        let warning = from_csv::remove_cluster_fields(&mut manifest);
        reader.findings.extend(warning);
    }
    bundle.manifests.push(manifest);
}

/// Decodes the `value` of an `olm.bundle.object` property, which holds YAML or JSON as base64.
fn decode_objects(
    reader: &mut Reader,
    pointer: &str,
    value: &str,
) -> Result<Vec<Json>, ObjectError> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow, alias = "Data")]
        data: Cow<'a, str>,
    }
    let Object { mut data } = serde_json::from_str(value).map_err(|_| ObjectError::NoData)?;
    if memchr::memchr2(b'\n', b' ', data.as_bytes()).is_some() {
        data = strict::without_spaces(reader, pointer, &data).into();
    }
    let bytes = decode_base64(&data).map_err(ObjectError::NotBase64)?;
    let text = document::decode(&bytes)?;
    let mut objects = Vec::new();
    for document in document::parse_embedded(&text) {
        let document = document?;
        if let Some(mut finding) = document.finding_for_opm(&reader.origin.at(pointer)) {
            // Its line is one of the decoded text, which the user cannot open.
            finding.excerpt = None;
            reader.findings.push(finding);
        }
        objects.push(document.json);
    }
    if objects.is_empty() || objects.iter().any(|json| !json.text().starts_with('{')) {
        return Err(ObjectError::NoObject);
    }
    Ok(objects)
}

/// Sets the version and the release from the one `olm.package` property, which must name `package`.
fn read_version(reader: &mut Reader, bundle: &mut Bundle, package: &str) {
    let name = &bundle.name;
    let is_own = |found: &&Property| found.kind == property::PACKAGE;
    let all: Vec<&Property> = bundle.properties.iter().filter(is_own).collect();
    let [only] = all[..] else {
        let problem = format!(
            "{name} has {} {} properties, not one",
            all.len(),
            property::PACKAGE
        );
        let help = "state its packageName and version in exactly one";
        return reader.fault("/properties", problem, help);
    };
    let stated = &only.value.view::<PackageVersion>().value;
    if stated.package_name != package {
        let other = &stated.package_name;
        let problem = format!("{name} is in package {package}, but its property names {other:?}");
        let pointer = only.origin.at("/packageName").pointer;
        return reader.fault(&pointer, problem, "make the two agree");
    }
    bundle.release = stated.release.clone();
    match from_csv::parse_version(name, &stated.version, only.origin.at("/version")) {
        Ok(version) => bundle.version = version,
        Err(finding) => reader.findings.push(*finding),
    }
}
