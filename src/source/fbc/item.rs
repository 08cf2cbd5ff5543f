//! Reads one blob of a file-based catalog as what its schema says that it is.

use serde_json::Value;

use super::{
    BUNDLE, Blob, CHANNEL, DEPRECATIONS, PACKAGE, bundle, deprecations::Deprecations, strict,
};
use crate::{
    catalog::{Bundle, Channel, CustomBlob, Entry, Extra, Format, Package, schema},
    document::{Document, Part},
    finding::{Code, Finding},
    json,
    kube::csv::Icon,
    source::fields::{Mapping, Node, Reader},
};

/// What one blob adds to its package. A broken one has a finding that says what is wrong with it.
pub enum Item {
    /// The package without its channels and bundles.
    Package(Box<Package>),
    Channel(Channel),
    Bundle(Box<Bundle>),
    Deprecations(Deprecations),
    /// A blob of a schema that OLM does not know, which is passed on as it is.
    Custom(CustomBlob),
    BrokenPackage,
    /// As much of the channel as could be read.
    BrokenChannel(Channel),
    /// The name of the bundle, which is empty if even that could not be read.
    BrokenBundle(String),
    /// A blob that is left out without an effect on anything else.
    Nothing,
}

/// Reads a `blob` of `package`, whose text is `part` and has been parsed to `document`.
pub fn read(
    blob: &Blob,
    part: Part,
    document: Option<&Document>,
    package: &str,
) -> (Item, Vec<Finding>) {
    let cost = match blob.schema.as_str() {
        PACKAGE => "this package",
        CHANNEL => "this channel",
        BUNDLE => "this bundle",
        _ => "this document",
    };
    let mut reader = Reader::of_blob(part, &blob.file.origin(), cost);
    let text = document.map_or("null", |document| document.json.text());
    let item = match blob.schema.as_str() {
        PACKAGE => read_package(&mut reader, json::tree(text)),
        CHANNEL => read_channel(&mut reader, json::tree(text)),
        BUNDLE => bundle::read(&mut reader, text),
        DEPRECATIONS => Deprecations::read(&mut reader, json::tree(text)),
        "" => {
            let help =
                format!("add `schema`, such as {BUNDLE}, or name the file in an .indexignore file");
            reader.fault("", "this document has no schema", help);
            Item::Nothing
        }
        custom => read_custom(&mut reader, custom, package, json::tree(text)),
    };
    let mut findings = reader.findings;
    if let Some(document) = document {
        findings.extend(document.findings(&blob.file.origin()));
        findings.extend(document.finding_for_opm(&blob.file.origin()));
    }
    (item, findings)
}

/// Starts on a blob: takes its schema, and the name of its package from the field `package_key`.
///
/// It returns the other fields and that name.
pub fn open(reader: &mut Reader, value: Value, package_key: &'static str) -> (Mapping, String) {
    let mut fields = reader.mapping(value.into());
    reader.take(&mut fields, "schema");
    let package = reader.required(&mut fields, package_key);
    (fields, package)
}

/// Finishes a blob, and returns the fields that were not taken.
pub fn close(reader: &mut Reader, fields: Mapping) -> Extra {
    let unused = reader.rest(fields);
    strict::check_unused_fields(reader, &unused);
    unused
}

fn read_package(reader: &mut Reader, value: Value) -> Item {
    let (mut fields, name) = open(reader, value, "name");
    let mut package = Package::new(&name, Format::Fbc, reader.origin.clone());
    package.default_channel = reader.name(&mut fields, "defaultChannel");
    package.description = reader.text(&mut fields, "description");
    let icon = reader.take(&mut fields, "icon");
    if !icon.value.is_null() {
        let mut icon = reader.mapping(icon);
        let base64data = reader.text(&mut icon, "base64data");
        package.icon = Some(Icon {
            base64data: strict::without_spaces(reader, "/icon/base64data", &base64data),
            mediatype: reader.text(&mut icon, "mediatype"),
        });
    }
    package.extra = close(reader, fields);
    strict::check_unused_properties(reader, &package.extra);
    if reader.is_sound() {
        Item::Package(package.into())
    } else {
        Item::BrokenPackage
    }
}

fn read_channel(reader: &mut Reader, value: Value) -> Item {
    let (mut fields, _) = open(reader, value, "package");
    let name = reader.required(&mut fields, "name");
    let mut entries = Vec::new();
    for node in reader.list(&mut fields, "entries") {
        entries.push(read_entry(reader, node));
    }
    let channel = Channel {
        name,
        entries,
        extra: close(reader, fields),
        origin: reader.origin.clone(),
        deprecation: None,
    };
    strict::check_unused_properties(reader, &channel.extra);
    if reader.is_sound() {
        Item::Channel(channel)
    } else {
        Item::BrokenChannel(channel)
    }
}

fn read_entry(reader: &mut Reader, node: Node) -> Entry {
    let mut fields = reader.mapping(node);
    let origin = reader.origin.at(&fields.pointer);
    let name = reader.required(&mut fields, "name");
    let replaces = reader.name(&mut fields, "replaces");
    let mut skips = Vec::new();
    for node in reader.list(&mut fields, "skips") {
        skips.push(reader.trimmed(node));
    }
    if skips.iter().any(String::is_empty) {
        skips.retain(|skip| !skip.is_empty());
        let message = format!("{name} skips an empty name, which opm refuses");
        let finding = Finding::error(Code::InvalidMetadata, message).help("remove the empty item");
        reader.findings.push(finding.at(origin.at("/skips")));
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
    const KNOWN: [&str; 4] = [PACKAGE, CHANNEL, BUNDLE, DEPRECATIONS];
    let is_near = |known: &&str| strsim::osa_distance(known, &schema.to_lowercase()) <= 2;
    if let Some(meant) = KNOWN.into_iter().find(is_near) {
        let message = format!("the schema {schema} means nothing to OLM; did you mean {meant}?");
        let finding =
            Finding::warning(Code::MisspeltKey, message).help(format!("write `schema: {meant}`"));
        reader.report("/schema", finding);
    }
    let is_package_valid = package.is_empty() || schema::is_valid_key(package);
    if !schema::is_valid_key(schema) || !is_package_valid {
        let message = format!("opm refuses the schema {schema:?} of package {package:?}");
        let finding = Finding::fatal_to_opm(Code::InvalidMetadata, message)
            .help("use only letters, digits, `.`, `_` and `-` in both");
        reader.report("/schema", finding);
    }
    if let Some(fields) = value.as_object() {
        strict::check_unused_fields(reader, fields);
    }
    Item::Custom(CustomBlob {
        schema: schema.to_owned(),
        value,
    })
}
