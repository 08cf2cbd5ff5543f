//! Decides when a reload keeps a package as it was, so that a slip in an edit loses nothing.
//!
//! A package is kept if it would lack something that it has now, and a file that may hold that
//! thing has stopped being read. What a user removes on purpose leaves no such finding, and goes.

use std::{collections::HashSet, path::Path};

use super::{Result, package::Outcome};
use crate::{
    catalog::Package,
    finding::{Code, Finding, Severity},
    index::Index,
};

/// The findings of `new` that are not among the `old` ones. A finding that has only moved to
/// another line counts as the same.
pub fn newly_found(old: &[Finding], new: &[Finding]) -> Vec<Finding> {
    fn identity(finding: &Finding) -> (Option<&str>, &str) {
        (finding.file(), &finding.message)
    }
    let known: HashSet<_> = old.iter().map(identity).collect();
    let is_new = |finding: &&Finding| !known.contains(&identity(finding));
    new.iter().filter(is_new).cloned().collect()
}

/// Those of [`newly_found`] that say that something is not read.
pub fn newly_unread(old: &[Finding], new: &[Finding]) -> Vec<Finding> {
    let mut findings = newly_found(old, new);
    findings.retain(|finding| {
        // A file that is empty for the moment, as it is after a shell's `>`, gets only a warning.
        let is_ignored = finding.code == Code::IgnoredFile && finding.severity == Severity::Warning;
        finding.left_out || is_ignored
    });
    findings
}

/// Those of `unread`, which name no package, that may be why something of `old` is missing now.
pub fn reasons_to_keep(old: &Package, unread: &[Finding]) -> Vec<Finding> {
    let mut origins = vec![&old.origin];
    origins.extend(old.all_channels().map(|channel| &channel.origin));
    origins.extend(old.all_bundles().map(|bundle| &bundle.origin));
    let folders: HashSet<&Path> = origins
        .iter()
        .filter_map(|origin| Path::new(&*origin.file).parent())
        .collect();
    let is_near = |finding: &&Finding| {
        let Some(path) = finding.file().map(Path::new) else {
            return finding.left_out;
        };
        let is_beside = path.parent().is_some_and(|folder| folders.contains(folder));
        let is_nested = |folder: &&Path| folder.starts_with(path) || path.starts_with(folder);
        // An error may be about a folder that holds the package, or about a file deep inside it.
        // A warning counts only if its file lies right beside those of the package.
        is_beside || (finding.left_out && folders.iter().any(is_nested))
    };
    unread.iter().filter(is_near).cloned().collect()
}

/// Why a package that has been read again is to stay as `previous` serves it. If there is no
/// reason, it is replaced. `unread` holds the new findings that name no package.
pub fn reasons_to_hold(
    previous: &Index,
    outcome: &Outcome,
    unread: &[Finding],
) -> Result<Vec<Finding>> {
    let name = &outcome.package.name;
    let mut reasons = newly_unread(&previous.findings_of(name)?, &outcome.findings);
    if reasons.is_empty() && unread.is_empty() {
        return Ok(Vec::new());
    }
    let old = previous.package_or_empty(name)?;
    if parts(&old).is_subset(&parts(&outcome.package)) {
        return Ok(Vec::new());
    }
    reasons.extend(reasons_to_keep(&old, unread));
    Ok(reasons)
}

/// One thing that a package serves.
#[derive(PartialEq, Eq, Hash)]
enum Part<'a> {
    PackageDeprecation,
    ChannelDeprecation(&'a str),
    BundleDeprecation(&'a str),
    /// A blob of this schema.
    CustomBlob(&'a str),
    /// A channel, and a bundle in it.
    Entry(&'a str, &'a str),
    /// A bundle, and the kind and name of one of its objects.
    Manifest(&'a str, &'a str, &'a str),
    /// A bundle, and the type and value of one of its properties.
    Property(&'a str, &'a str, &'a str),
}

fn parts(package: &Package) -> HashSet<Part<'_>> {
    let mut parts = HashSet::new();
    if package.deprecation.is_some() {
        parts.insert(Part::PackageDeprecation);
    }
    for blob in &package.custom {
        parts.insert(Part::CustomBlob(&blob.schema));
    }
    for channel in &package.channels {
        if channel.deprecation.is_some() {
            parts.insert(Part::ChannelDeprecation(&channel.name));
        }
        for entry in &channel.entries {
            parts.insert(Part::Entry(&channel.name, &entry.name));
        }
    }
    for bundle in &package.bundles {
        let name = &bundle.name;
        if bundle.deprecation.is_some() {
            parts.insert(Part::BundleDeprecation(name));
        }
        for manifest in &bundle.manifests {
            parts.insert(Part::Manifest(name, manifest.kind(), manifest.name()));
        }
        for property in &bundle.properties {
            parts.insert(Part::Property(name, &property.kind, property.value.text()));
        }
    }
    parts
}
