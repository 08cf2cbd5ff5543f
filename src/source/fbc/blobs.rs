//! Reads one document of a file-based catalog.

use std::collections::HashSet;

use serde_json::Value;

use super::{BUNDLE, Blob, CHANNEL, DEPRECATIONS, PACKAGE, bundle};
use crate::{
    catalog::{
        Bundle, Channel, Code, CustomBlob, Entry, Finding, Format, Icon, Origin, Package,
        graph::Draft, schema, suggest,
    },
    document::Part,
    source::fields::{Mapping, Node, Reader},
};

pub enum Item {
    Package(Box<Package>),
    Channel(Channel),
    Bundle(Box<Bundle>),
    Deprecations(Deprecations),
    Custom(CustomBlob),
    BrokenPackage,
    BrokenChannel(Channel),
    BrokenBundle(String),
    Nothing,
}

pub fn read(blob: &Blob, part: Part, json: &str, package: &str) -> (Item, Vec<Finding>) {
    let cost = match blob.schema.as_str() {
        PACKAGE => "this package",
        CHANNEL => "this channel",
        BUNDLE => "this bundle",
        _ => "this document",
    };
    let mut reader = Reader::new(part, &blob.file.origin(), cost);
    let value = || serde_json::from_str::<Value>(json).unwrap_or_default();
    let item = match blob.schema.as_str() {
        PACKAGE => read_package(&mut reader, value()),
        CHANNEL => read_channel(&mut reader, value()),
        BUNDLE => bundle::read(&mut reader, json),
        DEPRECATIONS => Deprecations::read(&mut reader, value()),
        "" => {
            let help =
                format!("add `schema`, such as {BUNDLE}, or name the file in an .indexignore file");
            reader.fault("", "this document has no schema", help);
            Item::Nothing
        }
        custom => read_custom(&mut reader, custom, package, value()),
    };
    (item, reader.findings)
}

/// The blob's fields, less the two that the first pass has read.
pub fn open(reader: &mut Reader, value: Value, package_key: &'static str) -> (Mapping, String) {
    let mut fields = reader.mapping(value.into());
    reader.take(&mut fields, "schema");
    let package = reader.required(&mut fields, package_key);
    (fields, package)
}

fn read_package(reader: &mut Reader, value: Value) -> Item {
    let (mut fields, name) = open(reader, value, "name");
    let mut package = Package::new(&name, Format::Fbc, reader.origin.clone());
    package.default_channel = reader.name(&mut fields, "defaultChannel");
    package.description = reader.text(&mut fields, "description");
    let icon = reader.take(&mut fields, "icon");
    if !icon.value.is_null() {
        let mut icon = reader.mapping(icon);
        let base64data = reader
            .text(&mut icon, "base64data")
            .split_whitespace()
            .collect();
        package.icon = Some(Icon {
            base64data,
            mediatype: reader.text(&mut icon, "mediatype"),
        });
    }
    package.extra = reader.rest(fields);
    if reader.is_sound() {
        Item::Package(package.into())
    } else {
        Item::BrokenPackage
    }
}

fn read_channel(reader: &mut Reader, value: Value) -> Item {
    let (mut fields, _) = open(reader, value, "package");
    let name = reader.required(&mut fields, "name");
    let entries = reader
        .list(&mut fields, "entries")
        .into_iter()
        .map(|node| read_entry(reader, node))
        .collect();
    let channel = Channel {
        name,
        entries,
        extra: reader.rest(fields),
        origin: reader.origin.clone(),
        deprecation: None,
    };
    if reader.is_sound() {
        Item::Channel(channel)
    } else {
        Item::BrokenChannel(channel)
    }
}

fn read_entry(reader: &mut Reader, node: Node) -> Entry {
    let mut fields = reader.mapping(node);
    let origin = reader.origin.at(&fields.pointer);
    let (name, replaces) = (
        reader.required(&mut fields, "name"),
        reader.name(&mut fields, "replaces"),
    );
    let mut skips: Vec<String> = reader
        .list(&mut fields, "skips")
        .into_iter()
        .map(|node| reader.string(node).trim().to_owned())
        .collect();
    if skips.iter().any(String::is_empty) {
        skips.retain(|skip| !skip.is_empty());
        let finding = Finding::warning(
            Code::InvalidMetadata,
            format!("{name} skips an empty name, which opm refuses"),
        );
        reader.findings.push(
            finding
                .help("remove the empty item")
                .at(origin.at("/skips")),
        );
    }
    let skip_range = reader.text(&mut fields, "skipRange");
    Entry {
        name,
        replaces,
        skips,
        skip_range,
        extra: reader.rest(fields),
        origin,
        from_csv: false,
    }
}

fn read_custom(reader: &mut Reader, schema: &str, package: &str, value: Value) -> Item {
    let is_near = |known: &&str| strsim::osa_distance(known, &schema.to_lowercase()) <= 2;
    if let Some(meant) = [PACKAGE, CHANNEL, BUNDLE, DEPRECATIONS]
        .into_iter()
        .find(is_near)
    {
        let message = format!("the schema {schema} means nothing to OLM; did you mean {meant}?");
        let finding =
            Finding::warning(Code::MisspeltKey, message).help(format!("write `schema: {meant}`"));
        reader
            .findings
            .push(finding.at(reader.origin.at("/schema")));
    }
    if !schema::is_valid_key(schema) || !(package.is_empty() || schema::is_valid_key(package)) {
        let finding = Finding::refusal(
            Code::InvalidMetadata,
            format!("opm refuses the schema {schema:?} of package {package:?}"),
        );
        let help = "use only letters, digits, `.`, `_` and `-` in both";
        reader
            .findings
            .push(finding.help(help).at(reader.origin.at("/schema")));
    }
    Item::Custom(CustomBlob {
        schema: schema.to_owned(),
        value,
    })
}

pub struct Deprecations {
    origin: Origin,
    entries: Vec<Deprecation>,
}

struct Deprecation {
    schema: String,
    name: String,
    message: String,
    origin: Origin,
}

impl Deprecations {
    fn read(reader: &mut Reader, value: Value) -> Item {
        let (mut fields, _) = open(reader, value, "package");
        let mut entries = Vec::new();
        for node in reader.list(&mut fields, "entries") {
            let mut entry = reader.mapping(node);
            let reference = reader.take(&mut entry, "reference");
            let mut reference = reader.mapping(reference);
            entries.push(Deprecation {
                schema: reader.name(&mut reference, "schema"),
                name: reader.name(&mut reference, "name"),
                message: reader.text(&mut entry, "message"),
                origin: reader.origin.at(&entry.pointer),
            });
            reader.rest(entry);
        }
        reader.rest(fields);
        if reader.is_sound() {
            Item::Deprecations(Self {
                origin: reader.origin.clone(),
                entries,
            })
        } else {
            Item::Nothing
        }
    }

    /// A bad entry costs only itself.
    pub fn apply(
        blobs: Vec<Self>,
        Draft {
            package,
            lost,
            findings,
            ..
        }: &mut Draft,
    ) {
        if let [first, .., last] = &blobs[..] {
            let message = format!(
                "package {} has a second {DEPRECATIONS} blob, which opm refuses",
                package.name
            );
            let help = format!("move these entries to the one in {}", first.origin.file);
            findings.push(
                Finding::warning(Code::DuplicateName, message)
                    .help(help)
                    .at(last.origin.at("/schema")),
            );
        }
        let mut seen = HashSet::new();
        for Deprecation {
            schema,
            name,
            message,
            origin,
        } in blobs.into_iter().flat_map(|blob| blob.entries)
        {
            let is_served = !package.channels.is_empty();
            let hint = || {
                let channels = package.channels.iter().map(|channel| channel.name.as_str());
                suggest::hint(
                    &name,
                    channels.chain(package.bundles.iter().map(|bundle| bundle.name.as_str())),
                )
            };
            let channel = package
                .channels
                .iter()
                .position(|channel| schema == CHANNEL && channel.name == name);
            let bundle = package
                .bundles
                .iter()
                .position(|bundle| schema == BUNDLE && bundle.name == name);
            let problem = match (schema.as_str(), channel, bundle) {
                _ if message.is_empty() => "it has no message".to_owned(),
                _ if !seen.insert((schema.clone(), name.clone())) => {
                    "an earlier entry has the same reference".to_owned()
                }
                (PACKAGE, ..) if !name.is_empty() => {
                    "a reference to the package must have no name".to_owned()
                }
                (PACKAGE, ..) if !is_served => format!("there is no package {}", package.name),
                (PACKAGE, ..) | (_, Some(_), _) | (_, _, Some(_)) => {
                    *match (channel, bundle) {
                        (Some(i), _) => &mut package.channels[i].deprecation,
                        (_, Some(i)) => &mut package.bundles[i].deprecation,
                        _ => &mut package.deprecation,
                    } = Some(message);
                    continue;
                }
                _ if lost.contains(&name)
                    || package
                        .unserved_channels
                        .iter()
                        .any(|other| other.name == name) =>
                {
                    continue;
                }
                (CHANNEL | BUNDLE, ..) => {
                    format!("the package has no {schema} named {name:?}{}", hint())
                }
                _ => format!("its schema is none of {PACKAGE}, {CHANNEL} and {BUNDLE}"),
            };
            let finding = Finding::loss(
                Code::InvalidMetadata,
                format!("this deprecation is left out: {problem}"),
            );
            findings.push(finding.help("correct or remove the entry").at(origin));
        }
    }
}
