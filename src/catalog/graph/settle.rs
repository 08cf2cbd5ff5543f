//! Decides what of a package can be served correctly, leaving out the smallest part that cannot.
//!
//! This file deals with the package as a whole, and `settle_channel` with each of its channels.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::settle_channel::ChannelSettler;
use crate::{
    catalog::{Bundle, Channel, Format, Package, property},
    finding::{Code, Finding, Origin},
    wording,
};

/// A package as it was written, with all its faults.
#[derive(Debug, Default)]
pub struct Draft {
    pub package: Package,
    /// The names of bundles that exist but could not be read. A finding already says why.
    pub lost: HashSet<String>,
    /// Where the default channel is named.
    pub default_origin: Origin,
    /// What the reader has found so far.
    pub findings: Vec<Finding>,
}

impl From<Package> for Draft {
    fn from(package: Package) -> Self {
        Self {
            default_origin: package.origin.at("/defaultChannel"),
            package,
            ..Self::default()
        }
    }
}

/// Returns a package in which every channel has one head, every entry has a bundle, and the default
/// channel exists. The findings are the draft's own, followed by those that say what had to change.
pub fn settle(draft: Draft) -> (Package, Vec<Finding>) {
    let Draft {
        mut package,
        mut lost,
        default_origin,
        mut findings,
    } = draft;
    remove_duplicate_bundles(&mut package, &mut lost, &mut findings);
    let rank_then_name = |bundle: &Bundle| (bundle.rank(), bundle.name.clone());
    package.bundles.sort_by_cached_key(rank_then_name);
    report_duplicate_versions(&package.bundles, &mut findings);
    if package.format == Format::Fbc {
        report_bundles_in_no_channel(&package, &mut findings);
    }
    settle_channels(&mut package, &lost, &mut findings);
    set_aside_unlisted_bundles(&mut package);
    if package.channels.is_empty() {
        report_nothing_to_serve(&package, &mut findings);
    } else if package.channel(&package.default_channel).is_none() {
        findings.push(replace_default_channel(&mut package).at(default_origin));
    }
    (package, findings)
}

/// The name of every bundle that one of these channels lists.
pub fn entry_names(channels: &[Channel]) -> HashSet<&str> {
    let entries = channels.iter().flat_map(|channel| &channel.entries);
    entries.map(|entry| entry.name.as_str()).collect()
}

/// Nothing tells which of two bundles with one name is meant, so both are left out.
fn remove_duplicate_bundles(
    package: &mut Package,
    lost: &mut HashSet<String>,
    findings: &mut Vec<Finding>,
) {
    let name_field = match package.format {
        Format::Fbc => "/name",
        _ => "/metadata/name",
    };
    let bundles = &mut package.bundles;
    bundles.sort_by(|a, b| {
        let by_name = a.name.cmp(&b.name);
        by_name
            .then_with(|| a.origin.file.cmp(&b.origin.file))
            .then_with(|| a.origin.span.cmp(&b.origin.span))
    });
    for namesakes in bundles.chunk_by(|a, b| a.name == b.name) {
        let [first, .., last] = namesakes else {
            continue;
        };
        let message = format!(
            "{} bundles are named {}; the first is in {}",
            namesakes.len(),
            first.name,
            first.origin.file
        );
        let help =
            "give each bundle its own name, or remove the copy; until then none of them is served";
        let finding = Finding::loss(Code::DuplicateName, message)
            .help(help)
            .at(last.origin.at(name_field))
            .in_bundle(&last.name);
        findings.push(finding);
        lost.insert(first.name.clone());
    }
    bundles.retain(|bundle| !lost.contains(&bundle.name));
}

/// `bundles` are sorted by rank.
fn report_duplicate_versions(bundles: &[Bundle], findings: &mut Vec<Finding>) {
    // opm compares these texts, so release 1 of 1.0.0 collides with the pre-release 1.0.0-1.
    let mut by_text: IndexMap<String, Vec<&Bundle>> = IndexMap::new();
    for bundle in bundles {
        let text = match bundle.release.as_str() {
            "" => bundle.version.to_string(),
            release => format!("{}-{release}", bundle.version),
        };
        by_text.entry(text).or_default().push(bundle);
    }
    for (text, same_version) in by_text {
        let [_, .., last] = same_version[..] else {
            continue;
        };
        let mut properties = last.properties.iter();
        let origin = match properties.find(|property| property.kind == property::PACKAGE) {
            Some(stated) => last.origin_of(stated),
            None => last.origin.clone(),
        };
        let names = wording::list(same_version.iter().map(|bundle| &bundle.name));
        let message = format!("{names} have the same version, {text}");
        let help = "give each bundle its own version: opm refuses the package, and version order cannot place them";
        let finding = Finding::fatal_to_opm(Code::DuplicateVersion, message)
            .help(help)
            .at(origin)
            .in_bundle(&last.name);
        findings.push(finding);
    }
}

fn report_bundles_in_no_channel(package: &Package, findings: &mut Vec<Finding>) {
    // A channel that could not be read may be the one that lists them.
    if !package.unserved_channels.is_empty() {
        return;
    }
    let listed = entry_names(&package.channels);
    for bundle in &package.bundles {
        if listed.contains(bundle.name.as_str()) {
            continue;
        }
        let message = format!("{} is in no channel, so OLM cannot see it", bundle.name);
        let finding = Finding::loss(Code::NoChannel, message)
            .help("add it to the entries of an olm.channel blob, or remove it")
            .at(bundle.origin.at("/name"))
            .in_bundle(&bundle.name);
        findings.push(finding);
    }
}

/// Sorts the channels by name, and moves those that cannot be served to `unserved_channels`.
fn settle_channels(package: &mut Package, lost: &HashSet<String>, findings: &mut Vec<Finding>) {
    let mut written = std::mem::take(&mut package.channels);
    written.sort_by(|a, b| a.name.cmp(&b.name));
    let settler = ChannelSettler::new(&package.bundles, lost);
    for namesakes in written.chunk_by(|a, b| a.name == b.name) {
        let first = &namesakes[0];
        let mut own = Vec::new();
        match settler.settle(namesakes, &mut own) {
            Some(channel) => package.channels.push(channel),
            None => package.unserved_channels.push(first.clone()),
        }
        findings.extend(
            own.into_iter()
                .map(|finding| finding.in_channel(&first.name)),
        );
    }
}

fn set_aside_unlisted_bundles(package: &mut Package) {
    let listed = entry_names(&package.channels);
    let is_unlisted = |bundle: &mut Bundle| !listed.contains(bundle.name.as_str());
    let unlisted = package.bundles.extract_if(.., is_unlisted);
    package.unserved_bundles.extend(unlisted);
}

/// Makes sure that a package does not go missing without a finding.
fn report_nothing_to_serve(package: &Package, findings: &mut Vec<Finding>) {
    let is_explained = findings.iter().any(|finding| finding.left_out);
    // A package of a file-based catalog, like the one without a name, may hold only custom blobs.
    if is_explained || package.name.is_empty() || package.format == Format::Fbc {
        return;
    }
    let message = format!("package {} has no channel that can be served", package.name);
    let finding = Finding::loss(Code::NoChannel, message)
        .help("put at least one readable bundle in a channel")
        .at(package.origin.clone());
    findings.push(finding);
}

/// Makes the first channel the default, and says why. The package must have a channel.
fn replace_default_channel(package: &mut Package) -> Finding {
    let first = package.channels[0].name.clone();
    let default = std::mem::replace(&mut package.default_channel, first);

    let name = &package.name;
    let channels = || package.channels.iter().map(|channel| channel.name.as_str());
    let mut help = format!(
        "make one of its channels the default: {}",
        wording::list(channels())
    );
    let mut unserved = package.unserved_channels.iter();
    let problem = if default.is_empty() {
        format!("package {name} names no default channel")
    } else if unserved.any(|channel| channel.name == default) {
        help = format!("fix channel {default}");
        format!("the default channel of {name}, {default}, is left out")
    } else {
        help += &wording::hint(&default, channels());
        format!("the default channel of {name}, {default}, does not exist")
    };
    let message = format!("{problem}; {} stands in", package.default_channel);
    let finding = Finding::fatal_to_opm(Code::DefaultChannel, message).help(help);
    if default.is_empty() {
        finding
    } else {
        finding.in_channel(default)
    }
}
