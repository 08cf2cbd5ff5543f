//! Finds the changes to a package that fail those who have installed it.

use std::collections::HashSet;

use super::ways::Ways;
use crate::{
    catalog::{Bundle, Channel, Package},
    check::BundleRules,
    finding::{Code, Finding},
    kube::{Olm, Target},
    wording,
};

/// The ways in which `new` fails those who installed from `old`. Both must have been loaded with
/// their manifests.
pub fn harm(old: &Package, new: &Package, target: &Target) -> Vec<Finding> {
    let (name, olm) = (&old.name, target.olm);
    if old.is_served() && !new.is_served() {
        return vec![package_removed(name, olm).in_package(name)];
    }
    let mut findings = Vec::new();
    for old_channel in &old.channels {
        let Some(new_channel) = new.channel(&old_channel.name) else {
            findings.push(channel_removed(name, &old_channel.name, olm));
            continue;
        };
        findings.extend(stranded(old, old_channel, new, new_channel, olm));
    }
    if olm == Olm::V1 {
        findings.extend(lost_pins(old, new));
        findings.extend(refusals(old, new, target));
    }
    findings
        .into_iter()
        .map(|finding| finding.in_package(name))
        .collect()
}

/// The bundles of `new` that `old` lacks, or has with other content.
pub fn fresh<'a>(old: &Package, new: &'a Package) -> impl Iterator<Item = &'a Bundle> {
    let published = old.bundles_by_name();
    let is_fresh = move |bundle: &&Bundle| {
        published
            .get(&*bundle.name)
            .is_none_or(|was| !was.installs_the_same(bundle))
    };
    new.bundles.iter().filter(is_fresh)
}

/// OLM v1 tries no other bundle in place of one that it refuses, so such a one stops all who come to it.
fn refusals(old: &Package, new: &Package, target: &Target) -> Vec<Finding> {
    let mut rules = BundleRules::default();
    let found = fresh(old, new).flat_map(|bundle| rules.for_olm(new, bundle, target, ""));
    found.filter(Finding::is_error).collect()
}

/// Under OLM v0 an installed version need not stay in the catalog.
fn lost_pins(old: &Package, new: &Package) -> Option<Finding> {
    let kept: HashSet<_> = new.bundles.iter().map(|bundle| &bundle.version).collect();
    let lost = Vec::from_iter(
        old.bundles
            .iter()
            .filter(|one| !kept.contains(&one.version)),
    );
    let versions = Some(lost)
        .filter(|all| !all.is_empty())?
        .into_iter()
        .map(|one| one.version.to_string());
    let message = format!(
        "{} no longer has version {}, so a ClusterExtension that is pinned there stops resolving",
        old.name,
        wording::few(versions, "or")
    );
    Some(Finding::warning(Code::MissingBundle, message).help("keep it and deprecate it"))
}

fn followers(olm: Olm) -> &'static str {
    match olm {
        Olm::V0 => "Subscriptions",
        Olm::V1 => "ClusterExtensions",
    }
}

fn package_removed(package: &str, olm: Olm) -> Finding {
    let mut message = format!(
        "package {package} is gone, so its {} stop resolving",
        followers(olm)
    );
    if olm == Olm::V0 {
        message += ", and hold up their namespaces";
    }
    let help = "keep it and deprecate it, or pass `--allow package-removed` if this is meant";
    Finding::error(Code::PackageRemoved, message).help(help)
}

fn channel_removed(package: &str, channel: &str, olm: Olm) -> Finding {
    let message = format!(
        "channel {channel} of {package} is gone, so its {} stop resolving",
        followers(olm)
    );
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
    olm: Olm,
) -> Option<Finding> {
    let old_graph = old_channel.graph();
    let (before, after) = (
        Ways::new(old, old_channel, olm),
        Ways::new(new, new_channel, olm),
    );
    let is_hurt = |bundle: &&Bundle| {
        old_graph.entry(&bundle.name).is_some()
            && before.reach_goal(bundle)
            && !after.reach_goal(bundle)
    };
    let hurt: Vec<&Bundle> = old.bundles.iter().filter(is_hurt).collect();
    let lowest = hurt.first()?;
    let highest = hurt.last()?;
    let head = after.goal().or(new_channel.graph().head())?;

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
