//! Reads `olm.deprecations` blobs, and marks the package, the channels and the bundles that they name.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    BUNDLE, CHANNEL, DEPRECATIONS, PACKAGE,
    item::{self, Item},
};
use crate::{
    catalog::{Package, graph::Draft},
    finding::{Code, Finding, Origin},
    source::fields::Reader,
    wording,
};

/// One `olm.deprecations` blob.
pub struct Deprecations {
    origin: Origin,
    entries: Vec<Deprecation>,
}

/// One entry of that blob. Its schema and its name say what is deprecated.
struct Deprecation {
    schema: String,
    name: String,
    message: String,
    origin: Origin,
}

/// Why an entry is left out.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("it has no message")]
    NoMessage,
    #[error("an earlier entry has the same reference")]
    Repeated,
    #[error("a reference to the package must have no name")]
    NamedPackage,
    #[error("there is no package {0}")]
    NoPackage(String),
    #[error("the package has no {schema} named {name:?}{hint}")]
    UnknownName {
        schema: String,
        name: String,
        hint: String,
    },
    #[error("its schema is none of {PACKAGE}, {CHANNEL} and {BUNDLE}")]
    UnknownSchema,
}

impl Deprecations {
    /// Reads the blob. Whether its entries name anything is checked by [`Deprecations::apply`].
    pub fn read(reader: &mut Reader, value: Value) -> Item {
        let (mut fields, _) = item::open(reader, value, "package");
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
        item::close(reader, fields);
        if !reader.is_sound() {
            return Item::Nothing;
        }
        let origin = reader.origin.clone();
        Item::Deprecations(Self { origin, entries })
    }

    /// Marks what the `blobs` of one package deprecate. A bad entry costs only itself.
    pub fn apply(blobs: Vec<Self>, draft: &mut Draft) {
        if let [first, .., last] = &blobs[..] {
            let name = &draft.package.name;
            let message =
                format!("package {name} has a second {DEPRECATIONS} blob, which opm refuses");
            let help = format!("move these entries to the one in {}", first.origin.file);
            let finding = Finding::error(Code::DuplicateName, message).help(help);
            draft.findings.push(finding.at(last.origin.at("/schema")));
        }
        let mut seen = HashSet::new();
        for entry in blobs.iter().flat_map(|blob| &blob.entries) {
            let outcome = if entry.message.is_empty() {
                Err(Problem::NoMessage)
            } else if !seen.insert((&entry.schema, &entry.name)) {
                Err(Problem::Repeated)
            } else {
                entry.apply(draft)
            };
            if let Err(problem) = outcome {
                let message = format!("this deprecation is left out: {problem}");
                let finding = Finding::loss(Code::InvalidMetadata, message)
                    .help("correct or remove the entry");
                draft.findings.push(finding.at(entry.origin.clone()));
            }
        }
    }
}

impl Deprecation {
    fn apply(&self, draft: &mut Draft) -> Result<(), Problem> {
        let package = &mut draft.package;
        let name = &self.name;
        let target = match self.schema.as_str() {
            PACKAGE if !name.is_empty() => return Err(Problem::NamedPackage),
            PACKAGE if package.channels.is_empty() => {
                return Err(Problem::NoPackage(package.name.clone()));
            }
            PACKAGE => Some(&mut package.deprecation),
            CHANNEL => {
                let channel = package
                    .channels
                    .iter_mut()
                    .find(|found| found.name == *name);
                channel.map(|channel| &mut channel.deprecation)
            }
            BUNDLE => {
                let bundle = package.bundles.iter_mut().find(|found| found.name == *name);
                bundle.map(|bundle| &mut bundle.deprecation)
            }
            _ => None,
        };
        if let Some(deprecation) = target {
            *deprecation = Some(self.message.clone());
            return Ok(());
        }
        // If it names something that is left out, the finding about that says enough.
        let mut unserved = package.unserved_channels.iter();
        if draft.lost.contains(name) || unserved.any(|channel| channel.name == *name) {
            return Ok(());
        }
        Err(match self.schema.as_str() {
            CHANNEL | BUNDLE => Problem::UnknownName {
                schema: self.schema.clone(),
                name: name.clone(),
                hint: nearest_names(name, package),
            },
            _ => Problem::UnknownSchema,
        })
    }
}

fn nearest_names(name: &str, package: &Package) -> String {
    let channels = package.channels.iter().map(|channel| channel.name.as_str());
    let bundles = package.bundles.iter().map(|bundle| bundle.name.as_str());
    wording::hint(name, channels.chain(bundles))
}
