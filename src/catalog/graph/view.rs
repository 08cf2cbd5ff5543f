//! Lays a channel out for drawing: what each bundle is to the graph, their order, and the edges.

use std::collections::HashSet;

use serde::Serialize;

use super::Upgrades;
use crate::{
    catalog::{Channel, Edge, Entry, Package, Version},
    wording::version_in,
};

/// What a bundle is to the upgrade graph of one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// No other entry replaces or skips it.
    Head,
    /// It is on the head's replaces chain.
    Chain,
    /// It is off that chain, but OLM upgrades from it.
    Skipped,
    /// OLM does not upgrade from it.
    Stranded,
    /// An edge names it, but it is not in the channel.
    Absent,
}

/// A bundle in the picture. Its fields are also those of `graph -o json`.
#[derive(Serialize)]
pub struct Node<'a> {
    pub name: &'a str,
    /// For a bundle that the package lacks, this is read from the name, if that ends in a version.
    pub version: Option<Version>,
    pub role: Role,
    pub deprecated: bool,
    /// Whether the package has its bundle, in any channel or none.
    #[serde(skip)]
    pub is_held: bool,
    /// An absent bundle has none.
    #[serde(skip)]
    pub entry: Option<&'a Entry>,
}

/// The picture of one channel, which need not be one that can be served.
pub struct View<'a> {
    /// These are the chain from the head down, with the other bundles placed by their versions.
    pub nodes: Vec<Node<'a>>,
}

impl Role {
    /// The same word as in JSON.
    pub fn word(self) -> &'static str {
        match self {
            Self::Head => "head",
            Self::Chain => "chain",
            Self::Skipped => "skipped",
            Self::Stranded => "stranded",
            Self::Absent => "absent",
        }
    }
}

impl Node<'_> {
    /// Its version if it has one, and otherwise its name.
    pub fn label(&self) -> String {
        match &self.version {
            Some(version) => version.to_string(),
            None => self.name.to_owned(),
        }
    }
}

impl<'a> View<'a> {
    /// `channel` is one of the package's, served or not.
    pub fn new(package: &'a Package, channel: &'a Channel) -> Self {
        let graph = channel.graph();
        let chain = graph.chain();
        let heads = graph.heads();
        let bundles = package.bundles_by_name();
        let upgrades = Upgrades::new(package, channel);
        let node = |name: &'a str, is_on_chain: bool| {
            let entry = graph.entry(name);
            let bundle = bundles.get(name);
            let version = match bundle {
                Some(bundle) => Some(bundle.version.clone()),
                None => version_in(name),
            };
            let role = match entry {
                None => Role::Absent,
                _ if heads.iter().any(|head| head.name == name) => Role::Head,
                // A channel with no single head has no chain to judge by.
                _ if is_on_chain || chain.is_empty() => Role::Chain,
                _ if upgrades.reaches_head(name, version.as_ref()) => Role::Skipped,
                _ => Role::Stranded,
            };
            Node {
                name,
                version,
                role,
                deprecated: bundle.is_some_and(|bundle| bundle.deprecation.is_some()),
                is_held: bundle.is_some(),
                entry,
            }
        };

        let mut seen: HashSet<&str> = chain.iter().map(|entry| entry.name.as_str()).collect();
        let mut off_chain = Vec::new();
        for entry in &channel.entries {
            for name in entry.predecessors().chain([entry.name.as_str()]) {
                if seen.insert(name) {
                    off_chain.push(node(name, false));
                }
            }
        }
        let on_chain = chain.iter().map(|entry| node(&entry.name, true));
        Self {
            nodes: merge_by_version(on_chain, off_chain),
        }
    }

    /// The nodes that `newer` upgrades, by their places in `nodes`. Each comes with the first of
    /// `replaces`, `skips` and `skipRange` that applies.
    pub fn upgraded_by(&self, newer: &Node) -> Vec<(usize, Edge)> {
        let Some(entry) = newer.entry else {
            return Vec::new();
        };
        let range = entry.covered();
        let edge_to = |older: &Node| {
            if older.name == entry.replaces {
                return Some(Edge::Replaces);
            }
            if entry.skips.iter().any(|skip| skip == older.name) {
                return Some(Edge::Skips);
            }
            let is_covered = range.as_ref()?.contains(older.version.as_ref()?);
            (is_covered && older.name != newer.name).then_some(Edge::SkipRange)
        };
        let nodes = self.nodes.iter().enumerate();
        nodes
            .filter_map(|(place, older)| Some((place, edge_to(older)?)))
            .collect()
    }
}

/// Keeps the order of the chain, and puts each other node before the first link that has a lower
/// version. The head stays first all the same.
fn merge_by_version<'a>(
    mut chain: impl Iterator<Item = Node<'a>>,
    mut others: Vec<Node<'a>>,
) -> Vec<Node<'a>> {
    others.sort_by(|a, b| a.version.cmp(&b.version).then_with(|| a.name.cmp(b.name)));
    let mut nodes = Vec::from_iter(chain.next());
    for link in chain {
        while let Some(higher) = others.pop_if(|other| other.version > link.version) {
            nodes.push(higher);
        }
        nodes.push(link);
    }
    nodes.extend(others.into_iter().rev());
    nodes
}
