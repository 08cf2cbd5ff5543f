//! An `olm.bundle` blob. Its large property values are passed on as text, never built into trees.

use std::{borrow::Cow, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{
    Deserialize,
    de::{Deserializer, MapAccess, Visitor},
};
use serde_json::{Map, Value, value::RawValue};

use super::blobs::{self, Item};
use crate::{
    catalog::{
        Bundle, Code, Finding, Json, Manifest, Property, RelatedImage, Version, csv, property,
    },
    document,
    source::fields::Reader,
};

#[derive(Deserialize)]
struct RawProperty<'a> {
    #[serde(rename = "type", alias = "Type", alias = "TYPE", default)]
    kind: String,
    #[serde(borrow, alias = "Value", alias = "VALUE")]
    value: Option<&'a RawValue>,
}

#[derive(Default)]
struct RawBundle<'a> {
    properties: Vec<RawProperty<'a>>,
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
            } else {
                self.others.insert(key, access.next_value()?);
            }
        }
        Ok(self)
    }
}

pub fn read(reader: &mut Reader, json: &str) -> Item {
    let raw = serde_json::Deserializer::from_str(json)
        .deserialize_map(RawBundle::default())
        .unwrap_or_else(|_| {
            reader.fault(
                "/properties",
                "`properties` is not a list of types and values",
                "write each as `- {type: …, value: …}`",
            );
            RawBundle {
                properties: Vec::new(),
                others: serde_json::from_str(json).unwrap_or_default(),
            }
        });
    let (mut fields, package) = blobs::open(reader, raw.others.into(), "package");
    let name = reader.required(&mut fields, "name");
    let mut bundle = Bundle::new(&name, Version::new(0, 0, 0), reader.origin.clone());
    bundle.image = reader.name(&mut fields, "image");
    for node in reader.list(&mut fields, "relatedImages") {
        let mut item = reader.mapping(node);
        let (name, image) = (
            reader.text(&mut item, "name"),
            reader.text(&mut item, "image"),
        );
        bundle.related_images.push(RelatedImage { name, image });
    }
    bundle.extra = reader.rest(fields);
    for (i, raw) in raw.properties.into_iter().enumerate() {
        read_property(reader, &mut bundle, raw, &format!("/properties/{i}"));
    }
    if reader.is_sound() {
        read_version(reader, &mut bundle, &package);
    }
    if reader.is_sound() && bundle.image.is_empty() && bundle.csv().is_none() {
        if bundle.manifests.is_empty() {
            reader.fault(
                "/name",
                format_args!("{name} has neither an image nor manifests"),
                "set `image` to its bundle image",
            );
        } else {
            let message = format!(
                "{name} has no image, and no ClusterServiceVersion among its objects, so it is left out"
            );
            let finding = Finding::loss(Code::MissingCsv, message)
                .help("add the CSV as an olm.bundle.object property");
            reader.findings.push(finding.at(reader.origin.at("/name")));
        }
    }
    for finding in reader.findings.iter_mut().filter(|_| !name.is_empty()) {
        finding.bundle = Some(name.clone());
    }
    if reader.is_sound() {
        Item::Bundle(bundle.into())
    } else {
        Item::BrokenBundle(name)
    }
}

fn read_property(
    reader: &mut Reader,
    bundle: &mut Bundle,
    RawProperty { kind, value }: RawProperty,
    pointer: &str,
) {
    let origin = reader.origin.at(format!("{pointer}/value"));
    let json = value.map_or("null", RawValue::get);
    let is_known = [
        property::GVK,
        property::GVK_REQUIRED,
        property::PACKAGE,
        property::PACKAGE_REQUIRED,
        property::CSV_METADATA,
    ]
    .contains(&kind.as_str());
    match kind.as_str() {
        "" => reader.fault(pointer, "a property has no type", "add `type`"),
        _ if is_known && !json.starts_with('{') => {
            reader.fault(
                pointer,
                format_args!("the value of {kind} is not a mapping"),
                "write its fields under `value`",
            );
        }
        property::BUNDLE_OBJECT => match decode_object(json) {
            Ok(objects) => {
                for json in objects {
                    let mut manifest = Manifest {
                        json,
                        origin: origin.clone(),
                    };
                    if manifest.is_csv() {
                        reader
                            .findings
                            .extend(csv::remove_cluster_fields(&mut manifest));
                    }
                    bundle.manifests.push(manifest);
                }
            }
            Err(cause) => reader.fault(
                pointer,
                format_args!("this object cannot be read: {cause}"),
                "render the bundle again",
            ),
        },
        property::CSV_METADATA if bundle.csv_metadata.is_some() => {
            reader.fault(
                pointer,
                format_args!("this is a second {kind} property"),
                "keep one",
            );
        }
        property::CSV_METADATA => bundle.csv_metadata = Some(Json::from_compact(json.to_owned())),
        _ => bundle.properties.push(Property::new(
            &kind,
            serde_json::from_str(json).unwrap_or_default(),
            origin,
        )),
    }
}

fn decode_object(json: &str) -> Result<Vec<Json>, String> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow, alias = "Data")]
        data: Cow<'a, str>,
    }
    let Object { mut data } = serde_json::from_str(json).map_err(|_| "it has no `data`")?;
    if memchr::memchr2(b'\n', b' ', data.as_bytes()).is_some() {
        data = data.split_whitespace().collect();
    }
    let bytes = BASE64_STANDARD
        .decode(&*data)
        .map_err(|error| format!("`data` is not base64 ({error})"))?;
    let text = document::decode(&bytes).map_err(|error| error.to_string())?;
    let objects: Vec<Json> = document::parse(&text)
        .map(|document| Ok(document?.json))
        .collect::<Result<_, document::Error>>()
        .map_err(|error| error.to_string())?;
    if objects.is_empty() || objects.iter().any(|json| !json.text().starts_with('{')) {
        return Err("`data` holds no Kubernetes object".to_owned());
    }
    Ok(objects)
}

fn read_version(reader: &mut Reader, bundle: &mut Bundle, package: &str) {
    let stated: Vec<&Property> = bundle
        .properties
        .iter()
        .filter(|found| found.kind == property::PACKAGE)
        .collect();
    let [stated] = stated[..] else {
        let problem = format!(
            "{} has {} {} properties, not one",
            bundle.name,
            stated.len(),
            property::PACKAGE
        );
        return reader.fault(
            "/properties",
            problem,
            "state its packageName and version in exactly one",
        );
    };
    let (value, origin) = (stated.to_value(), stated.origin.clone());
    let field = |key: &str| {
        let mut fields = value.as_object().into_iter().flatten();
        fields
            .find(|(written, _)| written.eq_ignore_ascii_case(key))
            .map(|(_, value)| property::spelling(value))
            .unwrap_or_default()
    };
    if field("packageName") != package {
        let problem = format!(
            "{} is in package {package}, but its property names {:?}",
            bundle.name,
            field("packageName")
        );
        return reader.fault(
            &origin.at("/packageName").pointer,
            problem,
            "make the two agree",
        );
    }
    bundle.release = field("release");
    match csv::parse_version(&bundle.name, &field("version"), origin.at("/version")) {
        Ok(version) => bundle.version = version,
        Err(finding) => reader.findings.push(*finding),
    }
}
