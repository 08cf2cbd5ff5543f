//! File-based catalogs. Files and packages are many to many, so a first pass maps packages to
//! documents, and each package then reads only its own.

mod blobs;
mod bundle;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use rayon::prelude::*;

use self::blobs::{Deprecations, Item};
use super::file::{File, unreadable};
use crate::{
    catalog::{Code, Finding, Format, Origin, Package, Span, graph::Draft, suggest},
    document::{self, Part, Scalars},
};

pub use crate::catalog::schema::{BUNDLE, CHANNEL, DEPRECATIONS, PACKAGE};

/// One document, not yet parsed.
pub struct Blob {
    pub file: Arc<File>,
    pub span: Span,
    schema: String,
    hash: OnceLock<blake3::Hash>,
}

/// The first pass over one file.
pub struct Scan {
    file: Arc<File>,
    /// With the package that each names.
    pub blobs: Vec<(String, Blob)>,
    /// Why the rest of the file could not be cut into documents.
    pub error: Option<document::Error>,
}

/// A package's documents in one source.
#[derive(Default)]
pub struct Blobs {
    pub blobs: Vec<Blob>,
    /// Syntax errors in its files.
    pub faults: Vec<Finding>,
}

impl Blob {
    pub fn new(file: &Arc<File>, span: Span, schema: String) -> Self {
        Self {
            file: file.clone(),
            span,
            schema,
            hash: OnceLock::new(),
        }
    }

    pub fn origin(&self) -> Origin {
        Origin::document(self.file.label.clone(), self.span)
    }

    pub fn hash(&self) -> blake3::Hash {
        *self.hash.get_or_init(|| {
            blake3::hash(
                self.file
                    .read_span(self.span)
                    .unwrap_or_default()
                    .as_bytes(),
            )
        })
    }

    fn parse<T>(&self, cost: &str, with: impl FnOnce(Part, &str) -> T) -> Result<T, Box<Finding>> {
        let text = self
            .file
            .read_span(self.span)
            .map_err(|error| unreadable(self.file.origin(), &error, cost))?;
        self.hash.get_or_init(|| blake3::hash(text.as_bytes()));
        let part = Part::new(&text, self.span);
        let json = part
            .to_json(Scalars::Typed)
            .map_err(|error| error.into_finding(self.file.origin(), cost))?;
        Ok(with(part, json.as_deref().unwrap_or("null")))
    }
}

impl Scan {
    pub fn new(file: &Arc<File>) -> Self {
        Self {
            file: file.clone(),
            blobs: Vec::new(),
            error: None,
        }
    }

    /// Adds its documents to their packages. A broken document may have swallowed others, so it
    /// costs every package in the file.
    pub fn distribute(self, packages: &mut BTreeMap<String, Blobs>, findings: &mut Vec<Finding>) {
        let names: BTreeSet<String> = self.blobs.iter().map(|(name, _)| name.clone()).collect();
        let named: Vec<&String> = names.iter().filter(|name| !name.is_empty()).collect();
        let cost = match named[..] {
            [] => "this file".to_owned(),
            [only] => format!("package {only}"),
            _ => format!("every package in this file ({})", suggest::list(&named)),
        };
        // With one package, its own reading finds any error.
        let suspects = self
            .blobs
            .par_iter()
            .filter(|(name, _)| named.len() > 1 || name.is_empty());
        let mut faults: Vec<Finding> = suspects
            .filter_map(|(_, blob)| Some(*blob.parse(&cost, |_, _| ()).err()?))
            .collect();
        faults.extend(
            self.error
                .map(|error| error.into_finding(self.file.origin(), &cost)),
        );
        if faults.is_empty() {
            for (name, blob) in self.blobs {
                packages.entry(name).or_default().blobs.push(blob);
            }
        } else if named.is_empty() {
            findings.extend(faults);
        } else {
            for name in named {
                packages
                    .entry(name.clone())
                    .or_default()
                    .faults
                    .extend(faults.iter().cloned());
            }
        }
    }
}

impl Blobs {
    /// Custom blobs may name a package that is written in another format.
    pub fn is_only_custom(&self) -> bool {
        self.faults.is_empty()
            && self
                .blobs
                .iter()
                .all(|blob| ![PACKAGE, CHANNEL, BUNDLE].contains(&&*blob.schema))
    }

    pub fn origin(&self) -> Origin {
        let declared = self
            .blobs
            .iter()
            .find(|blob| blob.schema == PACKAGE)
            .or(self.blobs.first());
        let broken = || self.faults.first().and_then(|fault| fault.origin.clone());
        declared
            .map(|blob| blob.origin().at("/name"))
            .or_else(broken)
            .unwrap_or_default()
    }

    /// Adds these documents to `draft`, which holds a package of another format or nothing.
    pub fn read(&self, draft: &mut Draft) {
        let name = draft.package.name.clone();
        let cost = format!("package {name}");
        let read =
            |blob: &Blob| blob.parse(&cost, |part, json| blobs::read(blob, part, json, &name));
        let outcomes: Vec<_> = self.blobs.par_iter().map(read).collect();
        let mut faults = self.faults.clone();
        faults.extend(
            outcomes
                .iter()
                .filter_map(|outcome| outcome.as_ref().err().map(|fault| (**fault).clone())),
        );
        if !faults.is_empty() {
            return draft.findings.extend(faults);
        }
        let (mut declarations, mut deprecations, mut is_broken) = (Vec::new(), Vec::new(), false);
        let package = &mut draft.package;
        for (item, findings) in outcomes.into_iter().flatten() {
            draft.findings.extend(findings);
            match item {
                Item::Package(declared) => declarations.push(*declared),
                Item::Channel(channel) => package.channels.push(channel),
                Item::Bundle(bundle) => package.bundles.push(*bundle),
                Item::Deprecations(blob) => deprecations.push(blob),
                Item::Custom(blob) => package.custom.push(blob),
                Item::BrokenPackage => is_broken = true,
                Item::BrokenChannel(channel) => package.unserved_channels.push(channel),
                Item::BrokenBundle(name) => drop(draft.lost.insert(name)),
                Item::Nothing => {}
            }
        }
        if !self.is_only_custom()
            && !name.is_empty()
            && (is_broken || !self.declare(declarations, draft))
        {
            let package = &mut draft.package;
            package.unserved_channels.append(&mut package.channels);
            package.unserved_bundles.append(&mut package.bundles);
            return;
        }
        Deprecations::apply(deprecations, draft);
    }

    /// Takes over the one `olm.package` blob. False if the package cannot be served.
    fn declare(&self, mut declarations: Vec<Package>, draft: &mut Draft) -> bool {
        let Package {
            name,
            channels,
            unserved_channels,
            ..
        } = &draft.package;
        let fault = match &mut declarations[..] {
            [] => Finding::loss(
                Code::InvalidMetadata,
                format!("package {name} has no olm.package blob, so it is left out"),
            )
            .help("add one with its name and defaultChannel, or correct `package` here")
            .at(self
                .blobs
                .first()
                .map(|blob| blob.origin().at("/package"))
                .unwrap_or_default()),
            [first, .., last] => {
                let message = format!(
                    "package {name} is declared here and in {}, so it is left out",
                    first.origin.file
                );
                Finding::loss(Code::DuplicateName, message)
                    .help("keep one olm.package blob")
                    .at(last.origin.at("/name"))
            }
            [only] if channels.is_empty() && unserved_channels.is_empty() => Finding::loss(
                Code::NoChannel,
                format!("package {name} has no channel, so OLM cannot see it"),
            )
            .help("add an olm.channel blob that lists its bundles")
            .at(only.origin.at("/name")),
            [only] => {
                let Package {
                    default_channel,
                    description,
                    icon,
                    extra,
                    origin,
                    ..
                } = std::mem::take(only);
                draft.default_origin = origin.at("/defaultChannel");
                let rest = std::mem::take(&mut draft.package);
                draft.package = Package {
                    default_channel,
                    description,
                    icon,
                    extra,
                    origin,
                    format: Format::Fbc,
                    ..rest
                };
                return true;
            }
        };
        draft.findings.push(fault);
        false
    }
}
