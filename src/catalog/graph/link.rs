//! Builds channels for the formats in which each CSV states its own edges. The result depends on
//! the set of bundles, never on the order in which they were read.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::catalog::{Channel, Code, Edge, Entry, Finding, Origin, Range, Rank, suggest};

/// How the bundle directories of a package are joined into channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// By the `replaces` and `skips` that the CSVs state.
    Replaces,
    /// Each version replaces the next lower one.
    Semver,
    /// As `Semver`, but lower patches of a minor version are skipped.
    SemverSkipPatch,
}

impl std::str::FromStr for Mode {
    type Err = String;

    /// `ci.yaml` writes each name with `-mode` after it.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix("-mode").unwrap_or(text) {
            "replaces" => Ok(Self::Replaces),
            "semver" => Ok(Self::Semver),
            "semver-skippatch" => Ok(Self::SemverSkipPatch),
            _ => Err("the graph modes are replaces, semver and semver-skippatch".to_owned()),
        }
    }
}

/// A bundle as the graph sees it. One that could not be read in full is a member too, so that no
/// edge is invented across it.
#[derive(Clone, Debug)]
pub struct Member {
    /// The stated edges. The name is empty if the CSV is unreadable.
    pub entry: Entry,
    pub rank: Rank,
    /// The channels that its annotations name.
    pub channels: Vec<String>,
    pub channels_origin: Origin,
}

pub struct Linker<'a> {
    /// Lowest first.
    members: Vec<&'a Member>,
    by_name: HashMap<&'a str, &'a Member>,
    /// Some CSV was unreadable, so a name that is not here may well be its name.
    has_unknown: bool,
    reported: HashSet<&'a str>,
    pub findings: Vec<Finding>,
}

impl<'a> Linker<'a> {
    pub fn new(members: &'a [Member], has_unknown: bool) -> Self {
        let mut members: Vec<&Member> = members.iter().collect();
        members.sort_by_key(|member| (&member.rank, &member.entry.name));
        let named = members
            .iter()
            .filter(|member| !member.entry.name.is_empty());
        let by_name = named
            .map(|member| (member.entry.name.as_str(), *member))
            .collect();
        Self {
            members,
            by_name,
            has_unknown,
            reported: HashSet::new(),
            findings: Vec::new(),
        }
    }

    pub fn highest(&self) -> Option<&'a str> {
        self.members.last().map(|member| member.entry.name.as_str())
    }

    pub fn knows(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Every channel that the members name. Without a mode, stated edges decide if there are any.
    pub fn link(&mut self, mode: Option<Mode>) -> Vec<Channel> {
        let states_edges = self
            .members
            .iter()
            .any(|member| member.entry.predecessors().next().is_some());
        let mode = mode.unwrap_or(if states_edges {
            Mode::Replaces
        } else {
            Mode::Semver
        });
        let mut declaring: BTreeMap<&str, Vec<&Member>> = BTreeMap::new();
        for member in &self.members {
            for channel in &member.channels {
                declaring.entry(channel).or_default().push(member);
            }
        }
        let mut channels = Vec::new();
        for (name, members) in declaring {
            let entries = match mode {
                Mode::Replaces => self.by_replaces(name, &members),
                Mode::Semver | Mode::SemverSkipPatch => self.by_version(name, &members, mode),
            };
            if let (Some(top), false) = (members.last(), entries.is_empty()) {
                channels.push(Channel {
                    name: name.to_owned(),
                    entries,
                    origin: top.channels_origin.clone(),
                    ..Channel::default()
                });
            }
        }
        channels
    }

    /// The replaces chain below `head` and whatever it skips, lowest first.
    pub fn chain_from(&mut self, head: &str) -> Vec<Entry> {
        let mut seen = HashSet::new();
        let chain: Vec<&Member> = std::iter::successors(self.by_name.get(head), |member| {
            self.by_name.get(member.entry.replaces.as_str())
        })
        .take_while(|member| seen.insert(member.entry.name.as_str()))
        .copied()
        .collect();
        if let Some(last) = chain.last() {
            self.report_missing_predecessor(&last.entry);
        }
        let mut entries = Vec::new();
        for member in chain {
            entries.push(member.entry.clone());
            let skipped = member
                .entry
                .skips
                .iter()
                .rev()
                .filter_map(|name| self.by_name.get(name.as_str()));
            // The edges of a bundle that is only skipped are not followed.
            entries.extend(
                skipped
                    .filter(|member| seen.insert(&member.entry.name))
                    .map(|member| without_edges(member)),
            );
        }
        entries.reverse();
        entries
    }

    fn report_missing_predecessor(&mut self, entry: &'a Entry) {
        let Entry { name, replaces, .. } = entry;
        if replaces.is_empty()
            || self.knows(replaces)
            || self.has_unknown
            || !self.reported.insert(name)
        {
            return;
        }
        // Versions of one name differ by a digit, so only a missing prefix is worth a guess.
        let mut whole_names = self.members.iter().map(|member| &member.entry.name);
        let help = match whole_names
            .find(|other| *other != name && other.ends_with(replaces.as_str()))
        {
            Some(meant) => format!("`replaces` takes a whole name; did you mean {meant}?"),
            None => format!(
                "add {replaces} or remove `replaces`: OLM accepts the edge, but opm refuses to load it"
            ),
        };
        let message = format!("{name} replaces {replaces}, which is not in this package");
        let finding = Finding::warning(Code::ReplacesMissing, message).help(help);
        self.findings
            .push(finding.at(entry.origin_of(Edge::Replaces)).in_bundle(name));
    }

    fn by_replaces(&mut self, channel: &str, members: &[&'a Member]) -> Vec<Entry> {
        let named: Vec<&Member> = members
            .iter()
            .filter(|member| !member.entry.name.is_empty())
            .copied()
            .collect();
        let Some(top) = named.last() else {
            return Vec::new();
        };
        let rivals: Vec<&Member> = named
            .iter()
            .filter(|member| member.rank == top.rank)
            .copied()
            .collect();
        let superseded: HashSet<&str> = rivals
            .iter()
            .flat_map(|rival| rival.entry.predecessors())
            .collect();
        let head = rivals
            .iter()
            .rfind(|rival| !superseded.contains(rival.entry.name.as_str()))
            .unwrap_or(top);
        let entries = self.chain_from(&head.entry.name);
        self.report_passed_by(channel, &named, &entries);
        entries
    }

    /// Reports the `members` that the channel's `entries` do not reach.
    pub fn report_passed_by(&mut self, channel: &str, members: &[&Member], entries: &[Entry]) {
        let held: HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let passed: Vec<&Member> = members
            .iter()
            .filter(|member| !held.contains(member.entry.name.as_str()))
            .copied()
            .collect();
        let (Some(head), false) = (entries.last(), passed.is_empty()) else {
            return;
        };
        let ranges: Vec<Range> = entries
            .iter()
            .filter_map(|entry| entry.skip_range.parse().ok())
            .collect();
        let gap = entries
            .iter()
            .find(|entry| !entry.replaces.is_empty() && !self.knows(&entry.replaces));
        let gap = gap.and_then(|entry| self.by_name.get(entry.name.as_str()));
        let (stranded, dropped): (Vec<&Member>, Vec<&Member>) = passed.iter().partition(|member| {
            gap.is_some_and(|gap| member.rank < gap.rank)
                && !ranges
                    .iter()
                    .any(|range| range.contains(&member.rank.version))
        });
        if let (Some(gap), false) = (gap, stranded.is_empty()) {
            let Entry { name, replaces, .. } = &gap.entry;
            let message = format!(
                "channel {channel} ends at {name}, because {replaces} is missing; that leaves out {}, with no way to upgrade",
                names(&stranded)
            );
            let help = format!(
                "restore {replaces}, or have {name} replace {}",
                stranded[stranded.len() - 1].entry.name
            );
            self.findings.push(
                Finding::loss(Code::Stranded, message)
                    .help(help)
                    .at(gap.entry.origin_of(Edge::Replaces)),
            );
        }
        if let Some(highest) = dropped.last() {
            let message = format!(
                "channel {channel} does not offer {}: not on the replaces chain from its head, {}",
                names(&dropped),
                head.name
            );
            let help = format!(
                "have a bundle on that chain replace or skip {}",
                highest.entry.name
            );
            self.findings.push(
                Finding::warning(Code::DroppedFromChannel, message)
                    .help(help)
                    .at(highest.channels_origin.clone()),
            );
        }
    }

    fn by_version(&mut self, channel: &str, members: &[&Member], mode: Mode) -> Vec<Entry> {
        // An unreadable bundle, or two with one version, leave a hole that no edge may cross.
        let is_hole = |same: &[&Member]| {
            same[0].entry.name.is_empty()
                || same
                    .iter()
                    .any(|member| member.entry.name != same[0].entry.name)
        };
        let versions: Vec<&[&Member]> = members.chunk_by(|a, b| a.rank == b.rank).collect();
        let mut runs = versions
            .rsplit(|same| is_hole(same))
            .filter(|run| !run.is_empty());
        let kept: Vec<&Member> = runs
            .next()
            .unwrap_or_default()
            .iter()
            .map(|same| same[0])
            .collect();
        let stranded: Vec<&Member> = runs.rev().flatten().map(|same| same[0]).collect();
        if let (Some(lowest), false) = (kept.first(), stranded.is_empty()) {
            let message = format!(
                "channel {channel} ends at {}, because the version below it is left out; so is {}, with no way to upgrade",
                lowest.entry.name,
                names(&stranded)
            );
            let finding =
                Finding::loss(Code::Stranded, message).help("fix the bundle that is left out");
            self.findings
                .push(finding.at(lowest.channels_origin.clone()));
        }

        let same_step = |a: &&Member, b: &&Member| {
            let (a, b) = (&a.rank.version, &b.rank.version);
            mode == Mode::SemverSkipPatch && (a.major, a.minor) == (b.major, b.minor)
        };
        let mut entries: Vec<Entry> = Vec::new();
        for step in kept.chunk_by(same_step) {
            let replaces = entries
                .last()
                .map(|entry| entry.name.clone())
                .unwrap_or_default();
            entries.extend(step.iter().map(|member| without_edges(member)));
            if let Some(top) = entries.last_mut() {
                top.replaces = replaces;
                top.skips = step[..step.len() - 1]
                    .iter()
                    .map(|member| member.entry.name.clone())
                    .collect();
            }
        }
        entries
    }
}

fn without_edges(member: &Member) -> Entry {
    Entry {
        replaces: String::new(),
        skips: Vec::new(),
        ..member.entry.clone()
    }
}

fn names(members: &[&Member]) -> String {
    suggest::list(members.iter().map(|member| &member.entry.name))
}
