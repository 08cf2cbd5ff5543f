//! Finds the changes to a package that fail those who have installed it.

use crate::{
    catalog::{Bundle, Channel, Package, graph::Upgrades},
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
    }
    findings
        .into_iter()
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
    let old_upgrades = Upgrades::new(old, old_channel);
    let new_upgrades = Upgrades::new(new, new_channel);
    let is_hurt = |bundle: &&Bundle| {
        let version = Some(&bundle.version);
        old_graph.entry(&bundle.name).is_some()
            && old_upgrades.reaches_head(&bundle.name, version)
            && !new_upgrades.reaches_head(&bundle.name, version)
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
