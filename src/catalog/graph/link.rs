//! Builds channels for the formats in which each CSV states its own edges. The result depends on
//! the set of bundles, never on the order in which they were read.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    iter,
    str::FromStr,
};

use crate::{
    catalog::{Channel, Edge, Entry, Range, Rank},
    finding::{Code, Finding, Origin},
    wording,
};

/// How the bundle directories of a package are joined into channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The edges are the `replaces` and `skips` that the CSVs state.
    Replaces,
    /// Each version replaces the next lower one.
    Semver,
    /// The highest patch of each minor version skips the lower ones, and replaces the highest patch
    /// of the minor version below.
    SemverSkipPatch,
}

/// A text that names no [`Mode`]. The message leaves the text out, because callers quote it.
#[derive(Debug, thiserror::Error)]
#[error("the graph modes are replaces, semver and semver-skippatch")]
pub struct UnknownMode;

impl FromStr for Mode {
    type Err = UnknownMode;

    /// A name may have `-mode` after it, as it does in `ci.yaml`.
    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        match text.strip_suffix("-mode").unwrap_or(text) {
            "replaces" => Ok(Self::Replaces),
            "semver" => Ok(Self::Semver),
            "semver-skippatch" => Ok(Self::SemverSkipPatch),
            _ => Err(UnknownMode),
        }
    }
}

/// A bundle as the graph sees it. One that could not be read in full is a member too, so that no
/// edge is invented across it.
#[derive(Clone, Debug)]
pub struct Member {
    /// The name and the edges that its CSV states. The name is empty if the CSV is unreadable.
    pub entry: Entry,
    pub rank: Rank,
    /// The channels that its annotations name.
    pub channels: Vec<String>,
    pub channels_origin: Origin,
}

impl Member {
    fn name(&self) -> &str {
        &self.entry.name
    }

    fn has_name(&self) -> bool {
        !self.entry.name.is_empty()
    }
}

/// Joins the bundles of one package into channels, and collects the findings that arise.
pub struct Linker<'a> {
    /// The member with the lowest rank comes first.
    members: Vec<&'a Member>,
    by_name: HashMap<&'a str, &'a Member>,
    has_unreadable_csv: bool,
    /// These bundles have a finding for their `replaces` already, from another channel.
    reported: HashSet<&'a str>,
    pub findings: Vec<Finding>,
}

impl<'a> Linker<'a> {
    /// If the package `has_unreadable_csv`, a `replaces` that names no member is not reported,
    /// because it may well name that CSV.
    pub fn new(members: &'a [Member], has_unreadable_csv: bool) -> Self {
        let mut members: Vec<&Member> = members.iter().collect();
        members.sort_by_key(|member| (&member.rank, member.name()));
        let named = members.iter().copied().filter(|member| member.has_name());
        let by_name = named.map(|member| (member.name(), member)).collect();
        Self {
            members,
            by_name,
            has_unreadable_csv,
            reported: HashSet::new(),
            findings: Vec::new(),
        }
    }

    /// The name of the member with the highest rank.
    pub fn highest(&self) -> Option<&'a str> {
        self.members.last().map(|member| member.name())
    }

    /// Whether a member has that name.
    pub fn knows(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Builds every channel that the members name. Without a mode, the stated edges are used if
    /// there are any, and otherwise the order of the versions.
    pub fn link(&mut self, mode: Option<Mode>) -> Vec<Channel> {
        let mode = mode.unwrap_or_else(|| self.implied_mode());
        let mut by_channel: BTreeMap<&str, Vec<&Member>> = BTreeMap::new();
        for member in &self.members {
            for channel in &member.channels {
                by_channel.entry(channel).or_default().push(member);
            }
        }
        let mut channels = Vec::new();
        for (name, members) in by_channel {
            let entries = match mode {
                Mode::Replaces => self.link_by_replaces(name, &members),
                Mode::Semver | Mode::SemverSkipPatch => {
                    link_by_version(&self.highest_unbroken_run(name, &members), mode)
                }
            };
            if let Some(highest) = members.last()
                && !entries.is_empty()
            {
                channels.push(Channel {
                    name: name.to_owned(),
                    entries,
                    origin: highest.channels_origin.clone(),
                    ..Channel::default()
                });
            }
        }
        channels
    }

    fn implied_mode(&self) -> Mode {
        let states_an_edge = |member: &&Member| member.entry.predecessors().next().is_some();
        if self.members.iter().any(states_an_edge) {
            Mode::Replaces
        } else {
            Mode::Semver
        }
    }

    /// The entries of a channel with that head: its replaces chain, and whatever the chain skips.
    /// The head comes last.
    pub fn chain_from(&mut self, head: &str) -> Vec<Entry> {
        let member = |name: &str| self.by_name.get(name).copied();
        let mut seen = HashSet::new();
        let chain: Vec<&Member> =
            iter::successors(member(head), |newer| member(&newer.entry.replaces))
                .take_while(|member| seen.insert(member.name()))
                .collect();
        let mut entries = Vec::new();
        for link in &chain {
            entries.push(link.entry.clone());
            for skipped in link
                .entry
                .skips
                .iter()
                .rev()
                .filter_map(|name| member(name))
            {
                // The edges of a bundle that is only skipped are not followed.
                if seen.insert(skipped.name()) {
                    entries.push(without_edges(skipped));
                }
            }
        }
        if let Some(last) = chain.last() {
            self.report_missing_predecessor(&last.entry);
        }
        entries.reverse();
        entries
    }

    fn replaces_unknown_name(&self, entry: &Entry) -> bool {
        !entry.replaces.is_empty() && !self.knows(&entry.replaces)
    }

    fn report_missing_predecessor(&mut self, entry: &'a Entry) {
        let Entry { name, replaces, .. } = entry;
        if !self.replaces_unknown_name(entry) || self.has_unreadable_csv {
            return;
        }
        if !self.reported.insert(name) {
            return;
        }
        // The names of a package's bundles differ by a digit or two, so the nearest one would be a
        // poor guess. Only a name that lacks its prefix gets a suggestion.
        let mut names = self.members.iter().map(|member| member.name());
        let meant = names.find(|other| other != name && other.ends_with(replaces.as_str()));
        let help = match meant {
            Some(meant) => format!("`replaces` takes a whole name; did you mean {meant}?"),
            None => format!(
                "add {replaces} or remove `replaces`: OLM accepts the edge, but opm refuses to load it"
            ),
        };
        let message = format!("{name} replaces {replaces}, which is not in this package");
        let finding = Finding::warning(Code::ReplacesMissing, message)
            .help(help)
            .at(entry.origin_of(Edge::Replaces))
            .in_bundle(name);
        self.findings.push(finding);
    }

    fn link_by_replaces(&mut self, channel: &str, members: &[&'a Member]) -> Vec<Entry> {
        let mut named = members.to_vec();
        named.retain(|member| member.has_name());
        let Some(head) = choose_head(&named) else {
            return Vec::new();
        };
        let entries = self.chain_from(head.name());
        self.report_passed_by(channel, &named, &entries);
        entries
    }

    /// Reports the `members` that belong in the channel, but are not among its `entries`.
    pub fn report_passed_by(&mut self, channel: &str, members: &[&Member], entries: &[Entry]) {
        let Some(head) = entries.last() else { return };
        let listed: HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let mut passed_by = members.to_vec();
        passed_by.retain(|member| !listed.contains(member.name()));
        if passed_by.is_empty() {
            return;
        }

        // If the chain ends at a missing bundle, what lies below is stranded, unless a skipRange
        // covers it. The rest has only been bypassed.
        let broken = entries
            .iter()
            .find(|entry| self.replaces_unknown_name(entry));
        let above_gap = broken.and_then(|entry| self.by_name.get(entry.name.as_str()));
        let ranges: Vec<Range> = entries.iter().filter_map(Entry::covered).collect();
        let is_stranded = |member: &&Member| {
            let is_below_gap = above_gap.is_some_and(|above| member.rank < above.rank);
            let version = &member.rank.version;
            is_below_gap && !ranges.iter().any(|range| range.contains(version))
        };
        let (stranded, dropped): (Vec<_>, Vec<_>) = passed_by.into_iter().partition(is_stranded);

        if let Some(above_gap) = above_gap
            && let Some(highest) = stranded.last()
        {
            let Entry { name, replaces, .. } = &above_gap.entry;
            let message = format!(
                "channel {channel} ends at {name}, because {replaces} is missing; that leaves out {}, with no way to upgrade",
                names(&stranded)
            );
            let help = format!(
                "restore {replaces}, or have {name} replace {}",
                highest.name()
            );
            let finding = Finding::loss(Code::Stranded, message)
                .help(help)
                .at(above_gap.entry.origin_of(Edge::Replaces));
            self.findings.push(finding);
        }
        if let Some(highest) = dropped.last() {
            // Only the help names the head, so that a new release does not make this a new finding.
            let message = format!(
                "channel {channel} does not offer {}: not on the replaces chain from its head",
                names(&dropped)
            );
            let help = format!(
                "have a bundle on the chain from {} replace or skip {}",
                head.name,
                highest.name()
            );
            let finding = Finding::warning(Code::DroppedFromChannel, message)
                .help(help)
                .at(highest.channels_origin.clone());
            self.findings.push(finding);
        }
    }

    /// An unreadable bundle, or two bundles with one version, leave a hole that no edge may cross.
    /// This returns the highest members that have no hole between them, and reports those below.
    fn highest_unbroken_run(&mut self, channel: &str, members: &[&'a Member]) -> Vec<&'a Member> {
        let is_hole = |same_rank: &&[&Member]| {
            let first = same_rank[0];
            !first.has_name() || same_rank.iter().any(|other| other.name() != first.name())
        };
        let by_rank: Vec<&[&Member]> = members.chunk_by(|a, b| a.rank == b.rank).collect();
        let mut runs: Vec<Vec<&Member>> = by_rank
            .split(is_hole)
            .filter(|run| !run.is_empty())
            .map(|run| run.iter().map(|same_rank| same_rank[0]).collect())
            .collect();
        let Some(kept) = runs.pop() else {
            return Vec::new();
        };
        let stranded = runs.concat();
        if !stranded.is_empty() {
            let lowest = kept[0];
            let message = format!(
                "channel {channel} ends at {}, because the version below it is left out; so is {}, with no way to upgrade",
                lowest.name(),
                names(&stranded)
            );
            let finding = Finding::loss(Code::Stranded, message)
                .help("fix the bundle that is left out")
                .at(lowest.channels_origin.clone());
            self.findings.push(finding);
        }
        kept
    }
}

/// The highest of the sorted `members`. If several share that rank, it is one that none of those
/// replaces or skips.
fn choose_head<'a>(members: &[&'a Member]) -> Option<&'a Member> {
    let highest = *members.last()?;
    let tied = || members.iter().filter(|member| member.rank == highest.rank);
    let superseded: HashSet<&str> = tied()
        .flat_map(|member| member.entry.predecessors())
        .collect();
    let head = tied().rfind(|member| !superseded.contains(member.name()));
    Some(head.copied().unwrap_or(highest))
}

/// Makes the edges of the sorted `members` from their versions, in place of any that they state.
fn link_by_version(members: &[&Member], mode: Mode) -> Vec<Entry> {
    let minor = |member: &Member| (member.rank.version.major, member.rank.version.minor);
    let is_one_step =
        |a: &&Member, b: &&Member| mode == Mode::SemverSkipPatch && minor(a) == minor(b);
    let mut entries = Vec::new();
    let mut below = "";
    for step in members.chunk_by(is_one_step) {
        let Some((top, skipped)) = step.split_last() else {
            continue;
        };
        entries.extend(skipped.iter().map(|member| without_edges(member)));
        entries.push(Entry {
            replaces: below.to_owned(),
            skips: skipped.iter().map(|member| member.name().into()).collect(),
            ..top.entry.clone()
        });
        below = top.name();
    }
    entries
}

fn without_edges(member: &Member) -> Entry {
    Entry {
        replaces: String::new(),
        skips: Vec::new(),
        ..member.entry.clone()
    }
}

fn names(members: &[&Member]) -> String {
    wording::list(members.iter().map(|member| member.name()))
}
