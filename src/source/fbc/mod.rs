//! Reads file-based catalogs (FBC), whose documents are called blobs.
//!
//! One file may hold many packages, and one package may be spread over many files. A first pass
//! therefore notes where each package's blobs lie, and each package later reads only its own.

mod blob;
mod bundle;
mod deprecations;
mod item;
mod scan;
mod strict;

use std::sync::Arc;

use rayon::prelude::*;

pub use self::{blob::Blob, scan::Scan};
use self::{deprecations::Deprecations, item::Item};
use super::file::File;
pub use crate::catalog::schema::{BUNDLE, CHANNEL, DEPRECATIONS, PACKAGE};
use crate::{
    catalog::{Format, Package, graph::Draft},
    finding::{Code, Finding, Origin},
};

/// The blobs that one source has for one package.
#[derive(Default)]
pub struct Blobs {
    pub blobs: Vec<Blob>,
    /// The syntax errors in the package's files. Any one of them leaves the package out.
    pub faults: Vec<Finding>,
}

impl Blobs {
    /// Whether the blobs only add to a package, which may then be written in another format.
    pub fn is_only_custom(&self) -> bool {
        let defines_package = |blob: &Blob| [PACKAGE, CHANNEL, BUNDLE].contains(&&*blob.schema);
        self.faults.is_empty() && !self.blobs.iter().any(defines_package)
    }

    /// The files that hold a blob of this schema.
    pub fn files_with(&self, schema: &str) -> impl Iterator<Item = &Arc<File>> {
        self.blobs
            .iter()
            .filter(move |blob| blob.schema == schema)
            .map(|blob| &blob.file)
    }

    /// The place that best stands for the package, which is the name in its `olm.package` blob.
    pub fn origin(&self) -> Origin {
        let declaration = self.blobs.iter().find(|blob| blob.schema == PACKAGE);
        if let Some(blob) = declaration.or(self.blobs.first()) {
            return blob.origin().at("/name");
        }
        let first_fault = self.faults.first();
        first_fault
            .and_then(|fault| fault.origin.clone())
            .unwrap_or_default()
    }

    /// Adds these blobs to `draft`, which is either empty or holds a package of another format.
    pub fn read(&self, draft: &mut Draft) {
        let name = draft.package.name.clone();
        let items = match self.read_items(&name) {
            Ok(items) => items,
            Err(faults) => return draft.findings.extend(faults),
        };
        let mut declarations = Vec::new();
        let mut deprecations = Vec::new();
        let mut has_broken_declaration = false;
        let package = &mut draft.package;
        for (item, findings) in items {
            draft.findings.extend(findings);
            match item {
                Item::Package(declared) => declarations.push(*declared),
                Item::Channel(channel) => package.channels.push(channel),
                Item::Bundle(bundle) => package.bundles.push(*bundle),
                Item::Deprecations(blob) => deprecations.push(blob),
                Item::Custom(blob) => package.custom.push(blob),
                Item::BrokenPackage => has_broken_declaration = true,
                Item::BrokenChannel(channel) => package.unserved_channels.push(channel),
                Item::BrokenBundle(name) => {
                    draft.lost.insert(name);
                }
                Item::Nothing => {}
            }
        }
        if !self.is_only_custom() && !name.is_empty() {
            if has_broken_declaration {
                return leave_out(package);
            }
            match self.only_declaration(declarations, package) {
                Ok(declared) => take_over(declared, draft),
                Err(finding) => {
                    draft.findings.push(*finding);
                    return leave_out(package);
                }
            }
        }
        Deprecations::apply(deprecations, draft);
    }

    /// Reads every blob of `package`. If any does not parse, it gives only the errors.
    fn read_items(&self, package: &str) -> Result<Vec<(Item, Vec<Finding>)>, Vec<Finding>> {
        let cost = format!("package {package}");
        let read = |blob: &Blob| {
            let outcome = blob.parse(|part, document| item::read(blob, part, document, package));
            outcome.map_err(|error| Box::new(error.into_finding(&blob.file, &cost)))
        };
        let outcomes: Vec<_> = self.blobs.par_iter().map(read).collect();
        let mut items = Vec::new();
        let mut faults = self.faults.clone();
        for outcome in outcomes {
            match outcome {
                Ok(item) => items.push(item),
                Err(fault) => faults.push(*fault),
            }
        }
        if faults.is_empty() {
            Ok(items)
        } else {
            Err(faults)
        }
    }

    /// Gives the one `olm.package` blob, or the reason why `package` cannot be served.
    fn only_declaration(
        &self,
        mut declarations: Vec<Package>,
        package: &Package,
    ) -> Result<Package, Box<Finding>> {
        let name = &package.name;
        let has_channels = !package.channels.is_empty() || !package.unserved_channels.is_empty();
        let finding = match &declarations[..] {
            [_] if has_channels => return Ok(declarations.remove(0)),
            [only] => {
                let message = format!("package {name} has no channel, so OLM cannot see it");
                Finding::loss(Code::NoChannel, message)
                    .help("add an olm.channel blob that lists its bundles")
                    .at(only.origin.at("/name"))
            }
            [first, .., last] => {
                let other = &first.origin.file;
                let message =
                    format!("package {name} is declared here and in {other}, so it is left out");
                Finding::loss(Code::DuplicateName, message)
                    .help("keep one olm.package blob")
                    .at(last.origin.at("/name"))
            }
            [] => {
                let message = format!("package {name} has no olm.package blob, so it is left out");
                let origin = self.blobs.first().map(|blob| blob.origin().at("/package"));
                Finding::loss(Code::InvalidMetadata, message)
                    .help("add one with its name and defaultChannel, or correct `package` here")
                    .at(origin.unwrap_or_default())
            }
        };
        Err(finding.into())
    }
}

/// Copies into `draft` what its `olm.package` blob has `declared`.
fn take_over(declared: Package, draft: &mut Draft) {
    draft.default_origin = declared.origin.at("/defaultChannel");
    let package = &mut draft.package;
    package.default_channel = declared.default_channel;
    package.description = declared.description;
    package.icon = declared.icon;
    package.extra = declared.extra;
    package.origin = declared.origin;
    package.format = Format::Fbc;
}

/// Marks everything in `package` as not served. It is kept, so that the rules can still check it.
fn leave_out(package: &mut Package) {
    package.unserved_channels.append(&mut package.channels);
    package.unserved_bundles.append(&mut package.bundles);
}
