//! Finds the changes to a package that fail those who have installed it.

use std::collections::HashSet;

use super::head_name;
use crate::{
    catalog::{Bundle, Channel, Package, graph::Resolver},
    finding::{Code, Finding},
    wording,
};

/// The ways in which `new` fails those who installed from `old`. Both must have been loaded with
/// their manifests.
pub fn harm(old: &Package, new: &Package) -> Vec<Finding> {
    let name = &old.name;
    if old.is_served() && !new.is_served() {
        return vec![package_removed(name).in_package(name)];
    }
    let mut findings = Vec::new();
    for old_channel in &old.channels {
        let Some(new_channel) = new.channel(&old_channel.name) else {
            findings.push(channel_removed(name, &old_channel.name));
            continue;
        };
        findings.extend(stranded(old, old_channel, new, new_channel));
        if let Some((older, head)) = upgrade_to_new_head(old, old_channel, new, new_channel) {
            findings.extend(dropped_stored_versions(older, head));
        }
    }
    // Channels often share a head, and then give the same finding.
    let mut seen = HashSet::new();
    findings
        .into_iter()
        .filter(|finding| seen.insert(finding.message.clone()))
        .map(|finding| finding.in_package(name))
        .collect()
}

fn package_removed(package: &str) -> Finding {
    let message = format!(
        "package {package} is gone, so its Subscriptions stop resolving, and hold up their namespaces"
    );
    let help = "keep it and deprecate it, or pass `--allow package-removed` if this is meant";
    Finding::error(Code::PackageRemoved, message).help(help)
}

fn channel_removed(package: &str, channel: &str) -> Finding {
    let message =
        format!("channel {channel} of {package} is gone, so its Subscriptions stop resolving");
    let help = "keep it and deprecate it, or pass `--allow channel-removed` if this is meant";
    let finding = Finding::error(Code::ChannelRemoved, message).help(help);
    finding.in_channel(channel)
}

/// Reports the bundles of the old channel that had a way to its head, and have none to the new one.
fn stranded(
    old: &Package,
    old_channel: &Channel,
    new: &Package,
    new_channel: &Channel,
) -> Option<Finding> {
    let old_graph = old_channel.graph();
    let old_resolver = Resolver::new(old, old_channel);
    let new_resolver = Resolver::new(new, new_channel);
    let is_hurt = |bundle: &&Bundle| {
        let version = Some(&bundle.version);
        old_graph.entry(&bundle.name).is_some()
            && old_resolver.reaches_head(&bundle.name, version)
            && !new_resolver.reaches_head(&bundle.name, version)
    };
    let hurt: Vec<&Bundle> = old.bundles.iter().filter(is_hurt).collect();
    let lowest = hurt.first()?;
    let highest = hurt.last()?;
    let head = new_channel.graph().head()?;

    let names = wording::list(hurt.iter().map(|bundle| &bundle.name));
    let message = format!(
        "in channel {} of {}, nothing leads from {names} to the new head, {}",
        new_channel.name, old.name, head.name
    );
    let help = format!(
        "have {} skip what was removed, or give it the skipRange `>={} <={}`",
        head.name, lowest.version, highest.version
    );
    let finding = Finding::error(Code::Stranded, message)
        .help(help)
        .at(head.origin.clone())
        .in_channel(&new_channel.name);
    Some(finding)
}

/// If the channel has a new head, returns the bundle that users upgrade from, and that head.
fn upgrade_to_new_head<'a>(
    old: &'a Package,
    old_channel: &Channel,
    new: &'a Package,
    new_channel: &Channel,
) -> Option<(&'a Bundle, &'a Bundle)> {
    let old_head = head_name(old_channel);
    let head = new_channel.graph().head()?;
    if old_head == Some(&head.name) {
        return None;
    }
    // If the head replaces no known bundle, users come to it straight from the old head.
    let older = new
        .bundle(&head.replaces)
        .or_else(|| old.bundle(&head.replaces))
        .or_else(|| old.bundle(old_head?))?;
    Some((older, new.bundle(&head.name)?))
}

/// Reports each version of a CRD that `older` stores objects in, and that `newer` no longer has.
fn dropped_stored_versions(older: &Bundle, newer: &Bundle) -> Vec<Finding> {
    let mut findings = Vec::new();
    for old_crd in older.crds() {
        let Some(new_crd) = newer.crds().find(|crd| crd.name() == old_crd.name()) else {
            continue;
        };
        let kept = new_crd.as_crd().value.versions();
        for version in old_crd.as_crd().value.versions() {
            if !version.storage || kept.iter().any(|other| other.name == version.name) {
                continue;
            }
            let message = format!(
                "{} drops version {} of {}, which {} stores, so OLM refuses the upgrade",
                newer.name,
                version.name,
                new_crd.name(),
                older.name
            );
            let help = "keep that version in the CRD, with `served: false`, until its objects are migrated";
            let finding = Finding::error(Code::StoredVersionDropped, message)
                .help(help)
                .at(new_crd.origin.clone())
                .about(new_crd.reference())
                .in_bundle(&newer.name);
            findings.push(finding);
        }
    }
    findings
}
