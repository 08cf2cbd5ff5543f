//! The steps that OLM takes from an installed version.
//!
//! Its resolver picks, among the unskipped entries on the head's replaces chain that replace, skip
//! or cover the installed one, the nearest to the head. It compares no versions.

use std::collections::{HashMap, HashSet};

use crate::catalog::{Channel, Edge, Entry, Package, Range, Version, property, typed_version};

/// A CSV, which the catalog may no longer hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    pub name: String,
    pub version: Option<Version>,
}

#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub entry: &'a Entry,
    pub version: &'a Version,
    /// The first of the edges that applies.
    pub via: Edge,
    pub is_downgrade: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Head,
    /// Nothing leads on from the last version.
    Stuck,
    /// The last step returns to an earlier version.
    Loop,
}

pub struct Resolver<'a> {
    /// Head first.
    chain: Vec<(&'a Entry, &'a Version)>,
    /// For each name, the first place in `chain` that replaces or skips it.
    named: HashMap<&'a str, usize>,
    ranges: Vec<(usize, Range)>,
}

impl<'a> Resolver<'a> {
    pub fn new(package: &'a Package, channel: &'a Channel) -> Self {
        let bundles = package.bundles_by_name();
        let installable = channel
            .graph()
            .chain()
            .into_iter()
            .filter_map(|entry| Some((entry, *bundles.get(&*entry.name)?)));
        // OLM never installs a bundle with this property.
        let installable = installable.filter(|(_, bundle)| {
            bundle
                .properties
                .iter()
                .all(|found| found.kind != property::DEPRECATED)
        });
        let chain: Vec<_> = installable
            .map(|(entry, bundle)| (entry, &bundle.version))
            .collect();
        let entries = || chain.iter().map(|(entry, _)| *entry).enumerate();
        let named = entries()
            .rev()
            .flat_map(|(i, entry)| entry.predecessors().map(move |name| (name, i)))
            .collect();
        let ranges = entries()
            .filter_map(|(i, entry)| Some((i, entry.skip_range.parse().ok()?)))
            .collect();
        Self {
            chain,
            named,
            ranges,
        }
    }

    pub fn head(&self) -> Option<&'a Entry> {
        self.chain.first().map(|(entry, _)| *entry)
    }

    pub fn next(&self, name: &str, version: Option<&Version>) -> Option<Step<'a>> {
        let by_name = self.named.get(name).copied();
        let nearer = self
            .ranges
            .iter()
            .take_while(|(i, _)| by_name.is_none_or(|named| *i < named));
        let by_range = nearer
            .into_iter()
            .find(|(_, range)| version.is_some_and(|version| range.contains(version)));
        let (entry, to) = self.chain[by_range.map(|(i, _)| *i).or(by_name)?];
        let via = match by_range {
            Some(_) => Edge::SkipRange,
            None if entry.replaces == name => Edge::Replaces,
            None => Edge::Skips,
        };
        let is_downgrade = version.is_some_and(|from| to.cmp_precedence(from).is_lt());
        (entry.name != name).then_some(Step {
            entry,
            version: to,
            via,
            is_downgrade,
        })
    }

    pub fn path(&self, from: &Installed) -> (Vec<Step<'a>>, End) {
        let (mut steps, mut seen) = (Vec::<Step>::new(), HashSet::from([&*from.name]));
        let (mut name, mut version) = (&*from.name, from.version.as_ref());
        while let Some(step) = self.next(name, version) {
            steps.push(step);
            (name, version) = (&step.entry.name, Some(step.version));
            if !seen.insert(name) {
                return (steps, End::Loop);
            }
        }
        (
            steps,
            if self.head().is_some_and(|head| head.name == name) {
                End::Head
            } else {
                End::Stuck
            },
        )
    }

    /// Whether an installed version gets to the head at some point.
    pub fn reaches_head(&self, name: &str, version: Option<&Version>) -> bool {
        // From any entry of the chain, OLM moves towards the head.
        self.head().is_some_and(|head| head.name == name) || self.next(name, version).is_some()
    }
}

impl Step<'_> {
    pub fn reason(&self) -> String {
        match self.via {
            Edge::Replaces => "replaces it".to_owned(),
            Edge::Skips => "skips it".to_owned(),
            Edge::SkipRange => format!("its skipRange, {}, covers it", self.entry.skip_range),
        }
    }
}

impl Installed {
    /// `text` is a CSV name or a version. The catalog, or the text itself, supplies the other.
    pub fn parse(text: &str, package: &Package, channel: &Channel) -> Self {
        let version = typed_version(text);
        let graph = channel.graph();
        let known = package
            .all_bundles()
            .filter(|bundle| bundle.name == text || Some(&bundle.version) == version.as_ref());
        if let Some(bundle) =
            known.max_by_key(|bundle| (bundle.name == text, graph.entry(&bundle.name).is_some()))
        {
            return Self {
                name: bundle.name.clone(),
                version: Some(bundle.version.clone()),
            };
        }
        let mut named = channel.entries.iter().flat_map(Entry::predecessors);
        match version {
            Some(_) => Self {
                name: named
                    .find(|name| version_in(name) == version)
                    .unwrap_or(text)
                    .to_owned(),
                version,
            },
            None => Self {
                name: text.to_owned(),
                version: version_in(text),
            },
        }
    }
}

/// The version that a name such as `etcd.v0.9.2` ends with.
pub fn version_in(name: &str) -> Option<Version> {
    let starts = name.match_indices(['.', 'v', '-']).map(|(i, _)| i + 1);
    starts.into_iter().find_map(|i| name[i..].parse().ok())
}
