//! Cuts a package down to a choice of bundles, and mends what the cut breaks.

use std::{
    collections::{HashMap, HashSet},
    iter::successors,
};

use super::filter::Choice;
use crate::{
    catalog::{Channel, Package, Rank},
    finding::{Code, Finding},
    wording,
};

/// The rank of each bundle, by its name.
type Ranks = HashMap<String, Rank>;

/// Removes what is not chosen, and adds a note for each change that follows from that. Afterwards
/// each channel has one head that all its entries lead to, and the default channel exists.
pub fn keep_only(package: &mut Package, choice: &Choice, findings: &mut Vec<Finding>) {
    let ranks: Ranks = package
        .bundles
        .iter()
        .map(|bundle| (bundle.name.clone(), bundle.rank()))
        .collect();
    let mut changes = Vec::new();
    if let Some(reason) = choice.reasons.first() {
        changes.push(format!("it comes along, because {reason}"));
    }
    package.channels.retain_mut(|channel| {
        let Some(kept) = choice.channels.get(&channel.name) else {
            return false;
        };
        let before = channel.entries.len();
        channel.entries.retain(|entry| kept.contains(&entry.name));
        if channel.entries.len() < before {
            let chain = join_pieces(channel, &ranks, &mut changes);
            changes.extend(skip_the_rest(channel, &chain));
        }
        true
    });
    let kept: HashSet<&String> = choice.channels.values().flatten().collect();
    package.bundles.retain(|bundle| kept.contains(&bundle.name));
    package.unserved_bundles.clear();
    package.unserved_channels.clear();
    changes.extend(replace_lost_default(package, &ranks));

    // A loss stays, because what was lost might have been chosen.
    findings.retain(|finding| {
        let bundle = finding.bundle.as_ref();
        finding.left_out || bundle.is_none_or(|name| kept.contains(name))
    });
    for change in changes {
        let message = format!("package {}: {change}", package.name);
        findings.push(Finding::note(Code::Filtered, message));
    }
}

/// If the default channel is gone, makes the one with the highest head the default, and says so.
fn replace_lost_default(package: &mut Package, ranks: &Ranks) -> Option<String> {
    if package.channel(&package.default_channel).is_some() {
        return None;
    }
    let rank_of_head = |channel: &&Channel| ranks.get(&channel.graph().head()?.name);
    let highest = package.channels.iter().max_by_key(rank_of_head)?;
    let change = format!(
        "its default channel is now {}, because {} is not chosen",
        highest.name, package.default_channel
    );
    package.default_channel = highest.name.clone();
    Some(change)
}

/// A cut leaves a channel in pieces, each with a head. This walks down from the highest head, and
/// wherever the `replaces` chain breaks off, it links the next lower piece. It gives the places of
/// the entries on the resulting chain, with the head first.
fn join_pieces(channel: &mut Channel, ranks: &Ranks, changes: &mut Vec<String>) -> Vec<usize> {
    let names = channel.entries.iter().map(|entry| entry.name.clone());
    let places: HashMap<String, usize> = names.zip(0..).collect();
    let graph = channel.graph();
    let is_skipped: Vec<bool> = channel
        .entries
        .iter()
        .map(|entry| graph.is_skipped(&entry.name))
        .collect();
    let mut heads: Vec<String> = graph.heads().iter().map(|head| head.name.clone()).collect();
    heads.sort_by_key(|name| ranks.get(name));
    let Some(highest) = heads.pop() else {
        return Vec::new();
    };
    let mut last = places[&highest];
    let mut chain = vec![last];
    let mut on_chain = HashSet::from([last]);
    loop {
        let replaced_by = |place: &usize| places.get(&channel.entries[*place].replaces).copied();
        if let Some(next) = replaced_by(&last).filter(|next| !on_chain.contains(next)) {
            // OLM follows no edge below a skipped entry.
            if is_skipped[next] {
                return chain;
            }
            chain.push(next);
            on_chain.insert(next);
            last = next;
            continue;
        }
        // Linking a piece that leads back here would make a cycle.
        let leads_back = |head: &String| {
            let piece = successors(Some(places[head]), replaced_by);
            piece.take(places.len()).any(|place| place == last)
        };
        let last_rank = ranks.get(&channel.entries[last].name);
        let lower_count = heads.partition_point(|name| ranks.get(name) < last_rank);
        let lower_heads = &heads[..lower_count];
        let Some(next_head) = lower_heads.iter().rposition(|head| !leads_back(head)) else {
            return chain;
        };
        let next_head = heads.remove(next_head);
        let bottom = &mut channel.entries[last];
        changes.push(format!(
            "in channel {}, {} now replaces {next_head}, across what was cut",
            channel.name, bottom.name
        ));
        // Whoever runs the bundle that was cut keeps a way up.
        let cut = std::mem::replace(&mut bottom.replaces, next_head);
        if !cut.is_empty() && !bottom.skips.contains(&cut) {
            bottom.skips.push(cut);
        }
    }
}

/// Makes the head skip each entry that the chain does not upgrade, and says so if there is any.
fn skip_the_rest(channel: &mut Channel, chain: &[usize]) -> Option<String> {
    let head = *chain.first()?;
    let mut reached = HashSet::from([channel.entries[head].name.as_str()]);
    for place in chain {
        reached.extend(channel.entries[*place].predecessors());
    }
    let names = channel.entries.iter().map(|entry| entry.name.clone());
    let rest: Vec<String> = names
        .filter(|name| !reached.contains(name.as_str()))
        .collect();
    if rest.is_empty() {
        return None;
    }
    let head = &mut channel.entries[head];
    let change = format!(
        "in channel {}, {} now skips {}",
        channel.name,
        head.name,
        wording::list(&rest)
    );
    head.skips.extend(rest);
    Some(change)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        catalog::{Bundle, Entry, Version, graph},
        finding::Origin,
        testing::seeded,
    };

    /// Makes a sound channel with a bundle for each pair of flags, and a head above them. The flags
    /// say whether the bundle is skipped rather than replaced, and whether it is chosen.
    fn package_and_choice(flags: &[(bool, bool)]) -> (Package, Choice) {
        let mut package = Package::default();
        let mut choice = Choice::default();
        let mut channel = Channel {
            name: "stable".into(),
            ..Channel::default()
        };
        let mut last_on_chain = String::new();
        let mut skipped = Vec::new();
        for (&(is_skipped, is_chosen), major) in flags.iter().chain(&[(false, false)]).zip(0..) {
            let name = format!("a.v{major}");
            let bundle = Bundle::new(&name, Version::new(major, 0, 0), Origin::default());
            package.bundles.push(bundle);
            if is_chosen {
                let chosen = choice.channels.entry("stable".into()).or_default();
                chosen.insert(name.clone());
            }
            let mut entry = Entry {
                name: name.clone(),
                replaces: last_on_chain.clone(),
                ..Entry::default()
            };
            if is_skipped {
                skipped.push(name);
            } else {
                entry.skips = std::mem::take(&mut skipped);
                last_on_chain = name;
            }
            channel.entries.push(entry);
        }
        package.channels.push(channel);
        (package, choice)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_choice_from_a_sound_channel_is_sound(
            flags in prop::collection::vec(any::<(bool, bool)>(), 1..12),
        ) {
            let (mut package, choice) = package_and_choice(&flags);
            keep_only(&mut package, &choice, &mut Vec::new());
            let (package, findings) = graph::settle(package.into());
            prop_assert_eq!(findings, []);
            prop_assert_eq!(package.bundles.len(), choice.channels.values().flatten().count());
        }
    }
}
