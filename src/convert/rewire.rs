//! Cuts a package down to a choice of bundles, and mends what the cut breaks.

use std::{
    collections::{HashMap, HashSet},
    iter::successors,
};

use super::filter::Choice;
use crate::catalog::{Channel, Code, Finding, Package, Rank, suggest};

/// Afterwards each channel has one head that all its entries lead to, and the default channel exists.
pub fn keep_only(package: &mut Package, choice: &Choice, findings: &mut Vec<Finding>) {
    let ranks: HashMap<String, Rank> = package
        .bundles
        .iter()
        .map(|bundle| (bundle.name.clone(), bundle.rank()))
        .collect();
    let mut changes: Vec<String> = choice
        .reasons
        .first()
        .map(|reason| format!("it comes along, because {reason}"))
        .into_iter()
        .collect();
    package.channels.retain_mut(|channel| {
        let Some(kept) = choice.channels.get(&channel.name) else {
            return false;
        };
        let before = channel.entries.len();
        channel.entries.retain(|entry| kept.contains(&entry.name));
        if channel.entries.len() < before {
            mend(channel, &ranks, &mut changes);
        }
        true
    });
    let kept: HashSet<&String> = choice.channels.values().flatten().collect();
    package.bundles.retain(|bundle| kept.contains(&bundle.name));
    findings.retain(|finding| {
        finding.left_out
            || finding
                .bundle
                .as_ref()
                .is_none_or(|name| kept.contains(name))
    });
    package.unserved_bundles.clear();
    package.unserved_channels.clear();
    let highest = package.channels.iter().max_by_key(|channel| {
        channel
            .graph()
            .head()
            .and_then(|head| ranks.get(&head.name))
    });
    if let (None, Some(highest)) = (package.channel(&package.default_channel), highest) {
        changes.push(format!(
            "its default channel is now {}, because {} is not chosen",
            highest.name, package.default_channel
        ));
        package.default_channel = highest.name.clone();
    }
    findings.extend(changes.into_iter().map(|change| {
        Finding::note(
            Code::Filtered,
            format!("package {}: {change}", package.name),
        )
    }));
}

fn mend(channel: &mut Channel, ranks: &HashMap<String, Rank>, changes: &mut Vec<String>) {
    let places: HashMap<String, usize> = channel
        .entries
        .iter()
        .enumerate()
        .map(|(i, entry)| (entry.name.clone(), i))
        .collect();
    let graph = channel.graph();
    let is_skipped: Vec<bool> = channel
        .entries
        .iter()
        .map(|entry| graph.is_skipped(&entry.name))
        .collect();
    let mut heads: Vec<String> = graph.heads().iter().map(|head| head.name.clone()).collect();
    heads.sort_by_key(|name| ranks.get(name));
    let Some(top) = heads.pop().map(|name| places[&name]) else {
        return;
    };
    let (mut chain, mut last) = (HashSet::from([top]), top);
    loop {
        let below = |i: &usize| places.get(&channel.entries[*i].replaces).copied();
        if let Some(next) = below(&last).filter(|next| !chain.contains(next)) {
            // Below a skipped entry, no edge counts.
            if is_skipped[next] {
                break;
            }
            chain.insert(next);
            last = next;
            continue;
        }
        let leads_back = |name: &String| {
            successors(Some(places[name]), below)
                .take(places.len())
                .any(|i| i == last)
        };
        let lower =
            heads.partition_point(|name| ranks.get(name) < ranks.get(&channel.entries[last].name));
        let Some(lower) = heads[..lower].iter().rposition(|name| !leads_back(name)) else {
            break;
        };
        let (lower, bottom) = (heads.remove(lower), &mut channel.entries[last]);
        changes.push(format!(
            "in channel {}, {} now replaces {lower}, across what was cut",
            channel.name, bottom.name
        ));
        // Whoever runs the bundle that was cut keeps a way up.
        let cut = std::mem::replace(&mut bottom.replaces, lower);
        bottom
            .skips
            .extend(Some(cut).filter(|cut| !cut.is_empty() && !bottom.skips.contains(cut)));
    }
    let reached: HashSet<&str> = chain
        .iter()
        .flat_map(|i| channel.entries[*i].predecessors())
        .chain([&*channel.entries[top].name])
        .collect();
    let loose: Vec<String> = channel
        .entries
        .iter()
        .map(|entry| entry.name.clone())
        .filter(|name| !reached.contains(&**name))
        .collect();
    if !loose.is_empty() {
        changes.push(format!(
            "in channel {}, {} now skips {}",
            channel.name,
            channel.entries[top].name,
            suggest::list(&loose)
        ));
        channel.entries[top].skips.extend(loose);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        catalog::{Bundle, Entry, Origin, Version, graph},
        testing::seeded,
    };

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_choice_from_a_sound_channel_is_sound(flags in prop::collection::vec((any::<bool>(), any::<bool>()), 1..12)) {
            let (mut package, mut choice, mut entries) = (Package::default(), Choice::default(), Vec::new());
            let (mut last, mut skips) = (String::new(), Vec::new());
            for (i, (is_skipped, is_kept)) in flags.iter().chain(&[(false, false)]).enumerate() {
                let name = format!("a.v{i}");
                package.bundles.push(Bundle::new(&name, Version::new(i as u64, 0, 0), Origin::default()));
                if *is_kept {
                    choice.channels.entry("stable".into()).or_default().insert(name.clone());
                }
                let mut entry = Entry { name: name.clone(), replaces: last.clone(), ..Entry::default() };
                if *is_skipped { skips.push(name) } else { (entry.skips, last) = (std::mem::take(&mut skips), name) }
                entries.push(entry);
            }
            package.channels.push(Channel { name: "stable".into(), entries, ..Channel::default() });
            keep_only(&mut package, &choice, &mut Vec::new());
            let (package, findings) = graph::settle(package.into());
            prop_assert_eq!(findings, []);
            prop_assert_eq!(package.bundles.len(), choice.channels.values().flatten().count());
        }
    }
}
