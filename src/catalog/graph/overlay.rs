//! Puts new bundles on top of a published package, so that the upgrade to them can be tried.

use super::{Draft, Member, settle};
use crate::{
    catalog::{Bundle, Channel, Entry, Package},
    finding::{Finding, Origin},
};

/// Each bundle of `top` becomes the head of the channels that it declares, the lowest version first.
/// A published bundle of the same name gives way to it. The package is then settled again.
pub fn overlay(package: &mut Package, mut top: Vec<(Bundle, Member)>, findings: &mut Vec<Finding>) {
    top.sort_by_key(|(bundle, _)| bundle.rank());
    for (bundle, member) in top {
        let has_other_name = |published: &Bundle| published.name != bundle.name;
        package.bundles.retain(has_other_name);
        package.unserved_bundles.retain(has_other_name);
        package.bundles.push(bundle);

        let mut channels = member.channels;
        if channels.is_empty() {
            channels.push(package.default_channel.clone());
        }
        for name in channels {
            let channel = find_or_add_channel(package, name, &member.channels_origin);
            add_as_head(channel, member.entry.clone());
        }
    }
    if package.channel(&package.default_channel).is_none()
        && let Some(first) = package.channels.first()
    {
        package.default_channel = first.name.clone();
    }
    let (settled, new_findings) = settle(Draft::from(std::mem::take(package)));
    *package = settled;
    findings.extend(new_findings);
}

fn find_or_add_channel<'a>(
    package: &'a mut Package,
    name: String,
    origin: &Origin,
) -> &'a mut Channel {
    let channels = &mut package.channels;
    if let Some(place) = channels.iter().position(|channel| channel.name == name) {
        return &mut channels[place];
    }
    channels.push_mut(Channel {
        name,
        origin: origin.clone(),
        ..Channel::default()
    })
}

/// A channel that lists the name already is left as it is.
fn add_as_head(channel: &mut Channel, mut entry: Entry) {
    let graph = channel.graph();
    if graph.entry(&entry.name).is_some() {
        return;
    }
    if let Some(head) = graph.head() {
        // Replacing the head keeps the whole published chain, whatever the CSV states.
        let stated = std::mem::replace(&mut entry.replaces, head.name.clone());
        if !stated.is_empty() {
            entry.skips.push(stated);
        }
        // Skipping an entry of that chain would cut it short.
        let chain = graph.chain();
        let is_on_chain = |name: &String| chain.iter().any(|link| link.name == *name);
        entry.skips.retain(|name| !is_on_chain(name));
    }
    channel.entries.push(entry);
}
