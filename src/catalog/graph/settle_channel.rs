//! Decides what of one channel can be served correctly.
//!
//! A channel with several heads or a cycle is left out whole, because any repair would be a guess.
//! One that lacks a bundle is served down to that gap, and no edge is invented across it.

use std::{
    collections::{HashMap, HashSet},
    ptr,
};

use super::Graph;
use crate::{
    catalog::{Bundle, Channel, Edge, Entry, Range, Rank},
    finding::{Code, Finding},
    wording,
};

/// Judges the channels of a package against its bundles.
pub struct ChannelSettler<'a> {
    /// The rank of each bundle that can be served, by its name.
    ranks: HashMap<&'a str, Rank>,
    lost: &'a HashSet<String>,
}

impl<'a> ChannelSettler<'a> {
    /// `lost` names the bundles that are left out, for which a finding exists already.
    pub fn new(bundles: &'a [Bundle], lost: &'a HashSet<String>) -> Self {
        let ranks = bundles.iter().map(|bundle| (&*bundle.name, bundle.rank()));
        Self {
            ranks: ranks.collect(),
            lost,
        }
    }

    /// Returns what can be served of a channel, given every definition that has its name.
    pub fn settle(&self, definitions: &[Channel], findings: &mut Vec<Finding>) -> Option<Channel> {
        let channel = definitions.first()?;
        let graph = channel.graph();
        let fault = defined_twice(definitions)
            .or_else(|| no_entries(channel))
            .or_else(|| repeated_entry(channel, &graph))
            .or_else(|| self.multiple_heads(channel, &graph))
            .or_else(|| self.cycle(channel, &graph));
        if let Some(fault) = fault {
            findings.push(fault);
            return None;
        }
        if channel.entries.iter().all(|entry| self.has_bundle(entry)) {
            findings.extend(self.stranded(channel, &graph));
            return Some(channel.clone());
        }
        self.report_missing_bundles(channel, findings);
        self.part_above_gap(channel, &graph, findings)
    }

    fn rank(&self, entry: &Entry) -> Option<&Rank> {
        self.ranks.get(entry.name.as_str())
    }

    fn has_bundle(&self, entry: &Entry) -> bool {
        self.rank(entry).is_some()
    }

    fn multiple_heads(&self, channel: &Channel, graph: &Graph) -> Option<Finding> {
        let mut heads = graph.heads();
        heads.sort_by_key(|head| self.rank(head));
        let [.., second, highest] = heads[..] else {
            return None;
        };
        let message = format!(
            "channel {} has {} heads, {}; OLM needs exactly one",
            channel.name,
            heads.len(),
            names(&heads)
        );
        // The missing edge most likely belongs at the bottom of the highest head's chain.
        let bottom = graph.walk(highest, |_| true).pop().unwrap_or(highest);
        let upper = &bottom.name;
        let lower = &second.name;
        let help = if !bottom.replaces.is_empty() && graph.entry(&bottom.replaces).is_none() {
            format!(
                "{upper} replaces {}, which is not in the channel; have it replace {lower}",
                bottom.replaces
            )
        } else if self.rank(bottom) <= self.rank(second) {
            format!("add {lower} to the `skips` of {}", highest.name)
        } else if bottom.skip_range.is_empty() {
            format!("add `replaces: {lower}` to {upper}")
        } else {
            format!("add `replaces: {lower}` to {upper}; a skipRange does not count as an edge")
        };
        let finding = Finding::loss(Code::MultipleHeads, message).help(help);
        Some(finding.at(bottom.origin_of(Edge::Replaces)))
    }

    fn cycle(&self, channel: &Channel, graph: &Graph) -> Option<Finding> {
        let cycle = graph.cycle();
        // The edge from the lowest version leads to a higher one, so it is the one at fault.
        let lowest = cycle.iter().min_by_key(|entry| self.rank(entry))?;
        let mut round: Vec<&str> = cycle.iter().map(|entry| entry.name.as_str()).collect();
        round.push(round[0]);
        let message = format!(
            "channel {} goes in a circle: {}",
            channel.name,
            round.join(" -> ")
        );
        let edge = if round.contains(&lowest.replaces.as_str()) {
            Edge::Replaces
        } else {
            Edge::Skips
        };
        let help = format!(
            "remove the edge from {}: a bundle may replace or skip only older ones",
            lowest.name
        );
        let finding = Finding::loss(Code::Cycle, message).help(help);
        Some(finding.at(lowest.origin_of(edge)))
    }

    fn report_missing_bundles(&self, channel: &Channel, findings: &mut Vec<Finding>) {
        for entry in &channel.entries {
            if self.has_bundle(entry) || self.lost.contains(&entry.name) {
                continue;
            }
            let message = format!(
                "channel {} lists {}, but the package has no such bundle",
                channel.name, entry.name
            );
            let finding = Finding::loss(Code::MissingBundle, message)
                .help("add the olm.bundle blob, or correct the entry");
            findings.push(finding.at(entry.origin.at("/name")));
        }
    }

    /// Reports the entries that are neither on the head's chain nor skipped. OLM copes with such
    /// entries, so they are served all the same.
    fn stranded(&self, channel: &Channel, graph: &Graph) -> Option<Finding> {
        let chain = graph.chain();
        let head = chain.first()?;
        let last = chain.last()?;
        let on_chain: HashSet<&str> = chain.iter().map(|entry| entry.name.as_str()).collect();
        let is_reached = |name: &str| on_chain.contains(name) || graph.is_skipped(name);
        let mut stranded: Vec<&Entry> = channel.entries.iter().collect();
        stranded.retain(|entry| !is_reached(&entry.name));
        if stranded.is_empty() {
            return None;
        }
        stranded.sort_by_key(|entry| self.rank(entry));

        let ranges: Vec<Range> = chain.iter().copied().filter_map(Entry::covered).collect();
        let is_in_a_range = |rank: &Rank| ranges.iter().any(|range| range.contains(&rank.version));
        let is_covered = |entry: &&Entry| self.rank(entry).is_some_and(is_in_a_range);
        let effect = if stranded.iter().all(is_covered) {
            "OLM gets by with a skipRange, but opm refuses the package"
        } else {
            "OLM will not upgrade from there"
        };
        let message = format!(
            "in channel {}, the replaces chain from the head does not reach {}; {effect}",
            channel.name,
            names(&stranded)
        );
        let help = if graph.is_skipped(&last.replaces) {
            format!(
                "the chain stops at {}, because it is skipped: take it out of `skips`, or skip these too",
                last.replaces
            )
        } else {
            format!(
                "the edges of a skipped bundle do not count: add these to the `skips` of {}",
                head.name
            )
        };
        let finding = Finding::fatal_to_opm(Code::Stranded, message).help(help);
        Some(finding.at(last.origin_of(Edge::Skips)))
    }

    /// Of a channel that lacks some bundles, keeps the highest chain that is whole and what that
    /// chain skips. The entries below it are reported.
    fn part_above_gap(
        &self,
        channel: &Channel,
        graph: &Graph,
        findings: &mut Vec<Finding>,
    ) -> Option<Channel> {
        let has_bundle = |entry: &&Entry| self.has_bundle(entry);
        let (remaining, missing): (Vec<_>, Vec<_>) = channel.entries.iter().partition(has_bundle);
        // A skipped bundle is usually a bad one, so it becomes the head only if nothing else is left.
        let new_head = match graph.chain().into_iter().find(has_bundle) {
            Some(on_chain) => on_chain,
            None => remaining.iter().max_by_key(|entry| self.rank(entry))?,
        };
        let chain = graph.walk(new_head, |entry| self.has_bundle(entry));
        let mut reached = HashSet::new();
        for entry in &chain {
            reached.insert(entry.name.as_str());
            reached.extend(entry.predecessors());
        }
        let is_reached = |entry: &&Entry| reached.contains(entry.name.as_str());
        let (kept, below): (Vec<_>, Vec<_>) = remaining.iter().copied().partition(is_reached);
        let part = Channel {
            entries: kept.into_iter().cloned().collect(),
            ..channel.clone()
        };

        let part_graph = part.graph();
        let can_be_served = part_graph.head().is_some() && part_graph.cycle().is_empty();
        let stranded = if can_be_served { &below } else { &remaining };
        if !stranded.is_empty() {
            let missing = names(&missing);
            let message = format!(
                "without {missing}, channel {} has no way up from {}, so that is left out too",
                channel.name,
                names(stranded)
            );
            let bottom = chain.last().unwrap_or(&new_head);
            let finding = Finding::loss(Code::Stranded, message).help(format!("fix {missing}"));
            findings.push(finding.at(bottom.origin_of(Edge::Replaces)));
        }
        can_be_served.then_some(part)
    }
}

fn defined_twice(definitions: &[Channel]) -> Option<Finding> {
    let [first, .., last] = definitions else {
        return None;
    };
    let message = format!(
        "channel {} is defined {} times; the first is in {}",
        last.name,
        definitions.len(),
        first.origin.file
    );
    let finding =
        Finding::loss(Code::DuplicateName, message).help("join the entries in one channel");
    Some(finding.at(last.origin.at("/name")))
}

fn no_entries(channel: &Channel) -> Option<Finding> {
    if !channel.entries.is_empty() {
        return None;
    }
    let message = format!("channel {} has no entries", channel.name);
    let finding = Finding::loss(Code::InvalidMetadata, message)
        .help("list its bundles under `entries`, or remove the channel");
    Some(finding.at(channel.origin.at("/entries")))
}

fn repeated_entry(channel: &Channel, graph: &Graph) -> Option<Finding> {
    // The graph knows the last entry of each name, so any other entry is listed again later.
    let is_listed_again = |entry: &&Entry| {
        let last = graph.entry(&entry.name);
        last.is_some_and(|last| !ptr::eq(*entry, last))
    };
    let entry = channel.entries.iter().find(is_listed_again)?;
    let message = format!(
        "channel {} lists {} more than once",
        channel.name, entry.name
    );
    let finding =
        Finding::loss(Code::DuplicateName, message).help("keep one entry for each bundle");
    Some(finding.at(entry.origin.clone()))
}

fn names(entries: &[&Entry]) -> String {
    wording::list(entries.iter().map(|entry| &entry.name))
}
