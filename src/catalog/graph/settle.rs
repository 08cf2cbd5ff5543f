//! Decides what of a package can be served correctly, leaving out the smallest part that cannot.

use std::collections::{HashMap, HashSet};

use super::Graph;
use crate::catalog::{
    Bundle, Channel, Code, Edge, Entry, Finding, Format, Origin, Package, Range, Rank, property,
    suggest,
};

/// A package as it was written, faults and all.
#[derive(Debug, Default)]
pub struct Draft {
    pub package: Package,
    /// Bundles that exist but could not be read. A finding already says why.
    pub lost: HashSet<String>,
    /// Where the default channel is named.
    pub default_origin: Origin,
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

/// After this, every channel has one head, every entry a bundle, and the default channel exists.
pub fn settle(draft: Draft) -> (Package, Vec<Finding>) {
    let Draft {
        mut package,
        mut lost,
        default_origin,
        mut findings,
    } = draft;
    remove_duplicate_bundles(&mut package, &mut lost, &mut findings);
    package
        .bundles
        .sort_by_cached_key(|bundle| (bundle.rank(), bundle.name.clone()));
    report_duplicate_versions(&package.bundles, &mut findings);

    let ranks = package
        .bundles
        .iter()
        .map(|bundle| (bundle.name.clone(), bundle.rank()))
        .collect();
    let mut settler = Settler {
        ranks,
        lost,
        findings,
    };
    let mut written = std::mem::take(&mut package.channels);
    written.sort_by(|a, b| a.name.cmp(&b.name));
    if package.format == Format::Fbc {
        settler.report_bundles_in_no_channel(&package, &written);
    }
    for same in written.chunk_by(|a, b| a.name == b.name) {
        match settler.channel(same) {
            Some(channel) => package.channels.push(channel),
            None => package.unserved_channels.push(same[0].clone()),
        }
    }

    let listed = entry_names(&package.channels);
    let (served, unserved): (Vec<Bundle>, Vec<Bundle>) = package
        .bundles
        .drain(..)
        .partition(|bundle| listed.contains(bundle.name.as_str()));
    package.bundles = served;
    package.unserved_bundles.extend(unserved);
    let mut findings = settler.findings;
    settle_default_channel(&mut package, default_origin, &mut findings);
    (package, findings)
}

fn entry_names(channels: &[Channel]) -> HashSet<&str> {
    channels
        .iter()
        .flat_map(|channel| &channel.entries)
        .map(|entry| entry.name.as_str())
        .collect()
}

fn names(entries: &[&Entry]) -> String {
    suggest::list(entries.iter().map(|entry| &entry.name))
}

/// Nothing tells which of two bundles with one name is meant, so both go.
fn remove_duplicate_bundles(
    package: &mut Package,
    lost: &mut HashSet<String>,
    findings: &mut Vec<Finding>,
) {
    package.bundles.sort_by(|a, b| {
        (&a.name, &a.origin.file, a.origin.span).cmp(&(&b.name, &b.origin.file, b.origin.span))
    });
    for same in package.bundles.chunk_by(|a, b| a.name == b.name) {
        let [first, .., last] = same else { continue };
        let message = format!(
            "{} bundles are named {}; the first is in {}",
            same.len(),
            first.name,
            first.origin.file
        );
        let help =
            "give each bundle its own name, or remove the copy; until then none of them is served";
        let name_field = if package.format == Format::Fbc {
            "/name"
        } else {
            "/metadata/name"
        };
        findings.push(
            Finding::loss(Code::DuplicateName, message)
                .help(help)
                .at(last.origin.at(name_field))
                .in_bundle(&last.name),
        );
        lost.insert(first.name.clone());
    }
    package
        .bundles
        .retain(|bundle| !lost.contains(&bundle.name));
}

fn report_duplicate_versions(bundles: &[Bundle], findings: &mut Vec<Finding>) {
    for same in bundles.chunk_by(|a, b| (&a.version, &a.release) == (&b.version, &b.release)) {
        let [_, .., last] = same else { continue };
        let names = suggest::list(same.iter().map(|bundle| &bundle.name));
        let stated = last
            .properties
            .iter()
            .find(|property| property.kind == property::PACKAGE);
        let origin = stated
            .map(|property| &property.origin)
            .filter(|origin| !origin.file.is_empty());
        let finding =
            Finding::refusal(Code::DuplicateVersion, format!("{names} have the same version, {}", last.version))
                .help("give each bundle its own version: opm refuses the package, and version order cannot place them");
        findings.push(
            finding
                .at(origin.unwrap_or(&last.origin).clone())
                .in_bundle(&last.name),
        );
    }
}

fn settle_default_channel(package: &mut Package, origin: Origin, findings: &mut Vec<Finding>) {
    let Package {
        name,
        default_channel: default,
        ..
    } = &*package;
    let Some(first) = package.channels.first().map(|channel| channel.name.clone()) else {
        if !findings.iter().any(|finding| finding.left_out)
            && !name.is_empty()
            && package.format != Format::Fbc
        {
            let finding = Finding::loss(
                Code::NoChannel,
                format!("package {name} has no channel that can be served"),
            );
            findings.push(
                finding
                    .help("put at least one readable bundle in a channel")
                    .at(package.origin.clone()),
            );
        }
        return;
    };
    if package.channel(default).is_some() {
        return;
    }
    let channels = || package.channels.iter().map(|channel| channel.name.as_str());
    let choose = format!(
        "make one of its channels the default: {}",
        suggest::list(channels())
    );
    let (problem, help) = if default.is_empty() {
        (format!("package {name} names no default channel"), choose)
    } else if package
        .unserved_channels
        .iter()
        .any(|channel| channel.name == *default)
    {
        (
            format!("the default channel of {name}, {default}, is left out"),
            format!("fix channel {default}"),
        )
    } else {
        (
            format!("the default channel of {name}, {default}, does not exist"),
            choose + &suggest::hint(default, channels()),
        )
    };
    findings.push(
        Finding::refusal(
            Code::DefaultChannel,
            format!("{problem}; {first} stands in"),
        )
        .help(help)
        .at(origin),
    );
    package.default_channel = first;
}

struct Settler {
    /// Of the bundles that can be served.
    ranks: HashMap<String, Rank>,
    lost: HashSet<String>,
    findings: Vec<Finding>,
}

impl Settler {
    fn report_bundles_in_no_channel(&mut self, package: &Package, channels: &[Channel]) {
        // An unreadable channel may be the one that lists them.
        if !package.unserved_channels.is_empty() {
            return;
        }
        let listed = entry_names(channels);
        for bundle in package
            .bundles
            .iter()
            .filter(|bundle| !listed.contains(bundle.name.as_str()))
        {
            let finding = Finding::loss(
                Code::NoChannel,
                format!("{} is in no channel, so OLM cannot see it", bundle.name),
            )
            .help("add it to the entries of an olm.channel blob, or remove it");
            self.findings.push(
                finding
                    .at(bundle.origin.at("/name"))
                    .in_bundle(&bundle.name),
            );
        }
    }

    /// What can be served of the channels that share one name.
    fn channel(&mut self, same: &[Channel]) -> Option<Channel> {
        let channel = &same[0];
        let graph = channel.graph();
        if let Some(fault) =
            Self::shape_fault(same, &graph).or_else(|| self.head_fault(channel, &graph))
        {
            self.findings.push(fault);
            return None;
        }
        self.report_missing_bundles(channel);
        if channel
            .entries
            .iter()
            .all(|entry| self.ranks.contains_key(&entry.name))
        {
            self.report_stranded(channel, &graph);
            return Some(channel.clone());
        }
        self.above_the_gap(channel, &graph)
    }

    fn shape_fault(same: &[Channel], graph: &Graph) -> Option<Finding> {
        let Channel {
            name,
            entries,
            origin,
            ..
        } = &same[same.len() - 1];
        if same.len() > 1 {
            let message = format!(
                "channel {name} is defined {} times; the first is in {}",
                same.len(),
                same[0].origin.file
            );
            return Some(
                Finding::loss(Code::DuplicateName, message)
                    .help("join the entries in one channel")
                    .at(origin.at("/name")),
            );
        }
        if entries.is_empty() {
            let finding = Finding::loss(
                Code::InvalidMetadata,
                format!("channel {name} has no entries"),
            );
            return Some(
                finding
                    .help("list its bundles under `entries`, or remove the channel")
                    .at(origin.at("/entries")),
            );
        }
        let twice = entries.iter().find(|entry| {
            graph
                .entry(&entry.name)
                .is_some_and(|last| !std::ptr::eq(*entry, last))
        })?;
        let finding = Finding::loss(
            Code::DuplicateName,
            format!("channel {name} lists {} more than once", twice.name),
        );
        Some(
            finding
                .help("keep one entry for each bundle")
                .at(twice.origin.clone()),
        )
    }

    fn head_fault(&self, channel: &Channel, graph: &Graph) -> Option<Finding> {
        let mut heads = graph.heads();
        heads.sort_by_key(|head| self.ranks.get(&head.name));
        if let [.., lower, highest] = heads[..] {
            let message = format!(
                "channel {} has {} heads, {}; OLM needs exactly one",
                channel.name,
                heads.len(),
                names(&heads)
            );
            // The edge is missing at the bottom of the highest head's chain.
            let bottom = graph.walk(highest, |_| true).pop().unwrap_or(highest);
            let (upper, lower) = (&bottom.name, &lower.name);
            let help = if !bottom.replaces.is_empty() && graph.entry(&bottom.replaces).is_none() {
                format!(
                    "{upper} replaces {}, which is not in the channel; have it replace {lower}",
                    bottom.replaces
                )
            } else if self.ranks.get(upper) > self.ranks.get(lower) {
                let range = if bottom.skip_range.is_empty() {
                    ""
                } else {
                    "; a skipRange does not count as an edge"
                };
                format!("add `replaces: {lower}` to {upper}{range}")
            } else {
                format!("add {lower} to the `skips` of {}", highest.name)
            };
            return Some(
                Finding::loss(Code::MultipleHeads, message)
                    .help(help)
                    .at(bottom.origin_of(Edge::Replaces)),
            );
        }
        let cycle = graph.cycle();
        let lowest = cycle
            .iter()
            .min_by_key(|entry| self.ranks.get(&entry.name))?;
        let round: Vec<&str> = cycle
            .iter()
            .chain(&cycle[..1])
            .map(|entry| entry.name.as_str())
            .collect();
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
        Some(
            Finding::loss(Code::Cycle, message)
                .help(help)
                .at(lowest.origin_of(edge)),
        )
    }

    fn report_missing_bundles(&mut self, channel: &Channel) {
        for entry in &channel.entries {
            if !self.ranks.contains_key(&entry.name) && !self.lost.contains(&entry.name) {
                let message = format!(
                    "channel {} lists {}, but the package has no such bundle",
                    channel.name, entry.name
                );
                let finding = Finding::loss(Code::MissingBundle, message)
                    .help("add the olm.bundle blob, or correct the entry");
                self.findings.push(finding.at(entry.origin.at("/name")));
            }
        }
    }

    /// Entries that the head's chain neither holds nor skips. OLM copes with them, so they stay.
    fn report_stranded(&mut self, channel: &Channel, graph: &Graph) {
        let chain = graph.chain();
        let on_chain: HashSet<&str> = chain.iter().map(|entry| entry.name.as_str()).collect();
        let mut stranded: Vec<&Entry> = channel
            .entries
            .iter()
            .filter(|entry| {
                !on_chain.contains(entry.name.as_str()) && !graph.is_skipped(&entry.name)
            })
            .collect();
        let (Some(last), false) = (chain.last(), stranded.is_empty()) else {
            return;
        };
        stranded.sort_by_key(|entry| self.ranks.get(&entry.name));
        let ranges: Vec<Range> = chain
            .iter()
            .filter_map(|entry| entry.skip_range.parse().ok())
            .collect();
        let covered = |entry: &&Entry| {
            self.ranks
                .get(&entry.name)
                .is_some_and(|rank| ranges.iter().any(|range| range.contains(&rank.version)))
        };
        let effect = if stranded.iter().all(covered) {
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
                chain[0].name
            )
        };
        self.findings.push(
            Finding::refusal(Code::Stranded, message)
                .help(help)
                .at(last.origin_of(Edge::Skips)),
        );
    }

    /// The highest part of a channel that some bundles are missing from.
    fn above_the_gap(&mut self, channel: &Channel, graph: &Graph) -> Option<Channel> {
        let present = |entry: &Entry| self.ranks.contains_key(&entry.name);
        let remaining = || channel.entries.iter().filter(|entry| present(entry));
        // A skipped bundle is usually a bad one, so it becomes the head only if nothing else is left.
        let top = graph.chain().into_iter().find(|entry| present(entry));
        let top = top.or_else(|| remaining().max_by_key(|entry| self.ranks.get(&entry.name)))?;
        let chain = graph.walk(top, present);
        let reached: HashSet<&str> = chain
            .iter()
            .flat_map(|entry| entry.predecessors().chain([entry.name.as_str()]))
            .collect();
        let (kept, stranded): (Vec<&Entry>, Vec<&Entry>) =
            remaining().partition(|entry| reached.contains(entry.name.as_str()));
        let served = Channel {
            entries: kept.into_iter().cloned().collect(),
            ..channel.clone()
        };
        let is_sound = served.graph().head().is_some() && served.graph().cycle().is_empty();
        let stranded = if is_sound {
            stranded
        } else {
            remaining().collect()
        };
        if !stranded.is_empty() {
            let missing: Vec<&Entry> = channel
                .entries
                .iter()
                .filter(|entry| !present(entry))
                .collect();
            let message = format!(
                "without {}, channel {} has no way up from {}, so that is left out too",
                names(&missing),
                channel.name,
                names(&stranded)
            );
            let finding =
                Finding::loss(Code::Stranded, message).help(format!("fix {}", names(&missing)));
            self.findings
                .push(finding.at(chain[chain.len() - 1].origin_of(Edge::Replaces)));
        }
        is_sound.then_some(served)
    }
}
