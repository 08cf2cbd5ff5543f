//! Puts new bundles on top of a published package, so that the upgrade to them can be tried.

use super::{Draft, Member, settle};
use crate::catalog::{Bundle, Channel, Finding, Package};

/// Each bundle becomes the head of the channels that it declares, the lowest first. A published
/// bundle of the same name gives way to it.
pub fn overlay(package: &mut Package, mut top: Vec<(Bundle, Member)>, findings: &mut Vec<Finding>) {
    top.sort_by_key(|(bundle, _)| bundle.rank());
    for (
        bundle,
        Member {
            entry,
            mut channels,
            channels_origin,
            ..
        },
    ) in top
    {
        package.bundles.retain(|old| old.name != bundle.name);
        package
            .unserved_bundles
            .retain(|old| old.name != bundle.name);
        package.bundles.push(bundle);
        if channels.is_empty() {
            channels.push(package.default_channel.clone());
        }
        for name in channels {
            let place = package
                .channels
                .iter()
                .position(|channel| channel.name == name)
                .unwrap_or_else(|| {
                    package.channels.push(Channel {
                        name,
                        origin: channels_origin.clone(),
                        ..Channel::default()
                    });
                    package.channels.len() - 1
                });
            let channel = &mut package.channels[place];
            let graph = channel.graph();
            if graph.entry(&entry.name).is_some() {
                continue;
            }
            let mut entry = entry.clone();
            if let Some(head) = graph.head() {
                // Replacing the head keeps the whole published chain, whatever the CSV states.
                let stated = std::mem::replace(&mut entry.replaces, head.name.clone());
                entry
                    .skips
                    .extend(Some(stated).filter(|stated| !stated.is_empty()));
                let chain = graph.chain();
                entry
                    .skips
                    .retain(|skip| !chain.iter().any(|link| link.name == *skip));
            }
            channel.entries.push(entry);
        }
    }
    if let (None, Some(first)) = (
        package.channel(&package.default_channel),
        package.channels.first(),
    ) {
        package.default_channel = first.name.clone();
    }
    let (settled, new) = settle(Draft::from(std::mem::take(package)));
    *package = settled;
    findings.extend(new);
}
