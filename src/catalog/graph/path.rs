//! Finds the steps that the edges of a channel allow from an installed version to its head.
//!
//! OLM's resolver looks at the entries on the head's replaces chain that replace or skip the
//! installed CSV, or cover its version with a skipRange. Of those it picks the one nearest to the
//! head. It does not check that this is a higher version. Dependencies can make it pick another, which
//! is a matter for `plan/`.

use std::collections::{HashMap, HashSet};

use crate::{
    catalog::{Bundle, Channel, Edge, Entry, Package, Range, Version, property, typed_version},
    wording::{self, version_in},
};

/// The CSV that an upgrade starts from. The catalog need not hold it any more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    pub name: String,
    /// Without a version, no skipRange can cover it.
    pub version: Option<Version>,
}

/// One upgrade, to the bundle of `entry`.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub entry: &'a Entry,
    pub version: &'a Version,
    /// If several edges lead there, this is the first of `replaces`, `skips` and `skipRange`.
    pub via: Edge,
    pub is_downgrade: bool,
}

/// Why a path goes no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It has reached the head of the channel.
    Head,
    /// Nothing leads on from the last version.
    Stuck,
    /// The last step returns to an earlier version.
    Loop,
}

/// Picks upgrades in one channel as OLM's resolver does, but without regard to dependencies.
pub struct Upgrades<'a> {
    /// The entries that OLM may upgrade to, from the head down.
    targets: Vec<(&'a Entry, &'a Version)>,
    /// For each name, the place of the first target that replaces or skips it.
    first_successors: HashMap<&'a str, usize>,
    /// The skipRange of each target that has one, with the target's place.
    ranges: Vec<(usize, Range)>,
    /// Whether some targets lie below a skipped entry, so that they may not lead on to the head.
    has_gap: bool,
}

impl<'a> Upgrades<'a> {
    /// `channel` is one of the package's. If it has no single head, nothing in it is an upgrade.
    pub fn new(package: &'a Package, channel: &'a Channel) -> Self {
        let bundles = package.bundles_by_name();
        let graph = channel.graph();
        let targets = graph.targets();
        let mut upgrades = Self {
            has_gap: targets.len() > graph.chain().len(),
            targets: Vec::new(),
            first_successors: HashMap::new(),
            ranges: Vec::new(),
        };
        for entry in targets {
            // OLM never installs a bundle that has this property.
            if let Some(bundle) = bundles.get(entry.name.as_str())
                && !bundle.has_property(property::DEPRECATED)
            {
                upgrades.add_target(entry, &bundle.version);
            }
        }
        upgrades
    }

    fn add_target(&mut self, entry: &'a Entry, version: &'a Version) {
        let place = self.targets.len();
        self.targets.push((entry, version));
        for name in entry.predecessors() {
            self.first_successors.entry(name).or_insert(place);
        }
        if let Some(range) = entry.covered() {
            self.ranges.push((place, range));
        }
    }

    /// The first entry of the chain that OLM would install.
    pub fn head(&self) -> Option<&'a Entry> {
        self.targets.first().map(|(entry, _)| *entry)
    }

    fn is_head(&self, name: &str) -> bool {
        self.head().is_some_and(|head| head.name == name)
    }

    /// The upgrade that OLM picks for an installed CSV, if there is one.
    pub fn next(&self, name: &str, version: Option<&Version>) -> Option<Step<'a>> {
        let by_name = self.first_successors.get(name).copied();
        // A skipRange counts only if its entry is nearer to the head than that one.
        let by_range = self
            .ranges
            .iter()
            .take_while(|(place, _)| by_name.is_none_or(|named| *place < named))
            .find(|(_, range)| version.is_some_and(|version| range.contains(version)))
            .map(|(place, _)| *place);
        let (entry, new_version) = self.targets[by_range.or(by_name)?];
        if entry.name == name {
            return None;
        }
        let via = match by_range {
            Some(_) => Edge::SkipRange,
            None if entry.replaces == name => Edge::Replaces,
            None => Edge::Skips,
        };
        Some(Step {
            entry,
            version: new_version,
            via,
            is_downgrade: version.is_some_and(|old| new_version.cmp_precedence(old).is_lt()),
        })
    }

    /// Every upgrade that OLM makes from there, in order, and why they end.
    pub fn path(&self, from: &Installed) -> (Vec<Step<'a>>, End) {
        let mut name = from.name.as_str();
        let mut version = from.version.as_ref();
        let mut seen = HashSet::from([name]);
        let mut steps = Vec::new();
        while let Some(step) = self.next(name, version) {
            steps.push(step);
            name = &step.entry.name;
            version = Some(step.version);
            if !seen.insert(name) {
                return (steps, End::Loop);
            }
        }
        let end = if self.is_head(name) {
            End::Head
        } else {
            End::Stuck
        };
        (steps, end)
    }

    /// Whether an installed version gets to the head at some point.
    pub fn reaches_head(&self, name: &str, version: Option<&Version>) -> bool {
        if self.has_gap {
            let (name, version) = (name.to_owned(), version.cloned());
            return self.path(&Installed { name, version }).1 == End::Head;
        }
        // One step is enough to tell, because from any entry of the chain OLM moves on to the head.
        self.is_head(name) || self.next(name, version).is_some()
    }
}

impl Step<'_> {
    pub fn reason(&self) -> String {
        self.entry.reason(self.via)
    }
}

impl Entry {
    /// The versions that its skipRange covers. OLM ignores one that does not parse.
    pub fn covered(&self) -> Option<Range> {
        self.skip_range.parse().ok()
    }

    /// The first of `replaces`, `skips` and `skipRange` by which it upgrades that CSV, if any does.
    /// `covered` is its skipRange, which the caller has parsed once for many questions.
    pub fn edge_from(&self, installed: &Installed, covered: Option<&Range>) -> Option<Edge> {
        if self.replaces == installed.name {
            Some(Edge::Replaces)
        } else if self.skips.contains(&installed.name) {
            Some(Edge::Skips)
        } else {
            let is_covered = covered?.contains(installed.version.as_ref()?);
            is_covered.then_some(Edge::SkipRange)
        }
    }

    /// Says why it upgrades an older bundle, in words such as "replaces it".
    pub fn reason(&self, via: Edge) -> String {
        match via {
            Edge::Replaces => "replaces it".to_owned(),
            Edge::Skips => "skips it".to_owned(),
            Edge::SkipRange => format!("its skipRange, {}, covers it", self.skip_range),
        }
    }
}

impl From<&Bundle> for Installed {
    fn from(bundle: &Bundle) -> Self {
        Self {
            name: bundle.name.clone(),
            version: Some(bundle.version.clone()),
        }
    }
}

impl Installed {
    /// `text` is a CSV's name or a version. The other of the two is taken from the package if it
    /// has that bundle or an edge to it, and otherwise from the text itself.
    pub fn parse(text: &str, package: &Package, channel: &Channel) -> Self {
        let version = typed_version(text);
        let graph = channel.graph();
        // Of several bundles that match, prefer one with that name, then one in the channel.
        let known = package
            .all_bundles()
            .filter(|bundle| bundle.name == text || Some(&bundle.version) == version.as_ref())
            .max_by_key(|bundle| (bundle.name == text, graph.entry(&bundle.name).is_some()));
        if let Some(bundle) = known {
            return Self::from(bundle);
        }
        if version.is_none() {
            return Self {
                name: text.to_owned(),
                version: version_in(text),
            };
        }
        let mut mentioned = channel.entries.iter().flat_map(Entry::predecessors);
        let name = mentioned.find(|name| version_in(name) == version);
        Self {
            name: name.unwrap_or(text).to_owned(),
            version,
        }
    }
}

/// Explains why the path from `from` ends with [`End::Stuck`] at the CSV named `last`, and names
/// the other channels that do lead on.
pub fn why_stuck(package: &Package, channel: &Channel, from: &Installed, last: &str) -> String {
    let upgrades_last = |entry: &&Entry| entry.predecessors().any(|name| name == last);
    let cause = match channel.entries.iter().find(upgrades_last) {
        Some(entry) => format!(
            "only {} upgrades it, and OLM never upgrades to that, because it is skipped, deprecated or off the head's replaces chain",
            entry.name
        ),
        None if from.version.is_none() => {
            let names = package.bundles.iter().map(|bundle| bundle.name.as_str());
            let hint = wording::hint(last, names);
            format!("it is neither a version nor a name that the channel mentions{hint}")
        }
        None => "nothing there replaces it, skips it or covers it with a skipRange".to_owned(),
    };
    let mut message = format!("{last} has no way up in channel {}: {cause}", channel.name);

    let leads_on = |other: &&Channel| {
        Upgrades::new(package, other).reaches_head(&from.name, from.version.as_ref())
    };
    let others = package
        .channels
        .iter()
        .filter(|other| other.name != channel.name);
    let ways_up: Vec<&String> = others.filter(leads_on).map(|other| &other.name).collect();
    if !ways_up.is_empty() {
        message += &format!("; there is one in {}", wording::list(ways_up));
    }
    message
}
