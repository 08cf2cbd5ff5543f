//! A channel as a picture would show it.

use std::collections::HashSet;

use serde::Serialize;

use super::{Resolver, path::version_in};
use crate::catalog::{Channel, Edge, Entry, Package, Range, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Head,
    /// On the head's replaces chain.
    Chain,
    /// Off that chain, with a way up.
    Skipped,
    Stranded,
    /// Named by an edge, but not in the channel.
    Absent,
}

#[derive(Serialize)]
pub struct Node<'a> {
    pub name: &'a str,
    pub version: Option<Version>,
    pub role: Role,
    pub deprecated: bool,
    #[serde(skip)]
    pub entry: Option<&'a Entry>,
}

pub struct View<'a> {
    /// The chain from the head down, with the others placed by version.
    pub nodes: Vec<Node<'a>>,
}

impl Role {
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
    /// Its version, if it has one.
    pub fn label(&self) -> String {
        self.version
            .as_ref()
            .map_or_else(|| self.name.to_owned(), Version::to_string)
    }
}

impl<'a> View<'a> {
    pub fn new(package: &'a Package, channel: &'a Channel) -> Self {
        let (graph, bundles, resolver) = (
            channel.graph(),
            package.bundles_by_name(),
            Resolver::new(package, channel),
        );
        let (chain, heads) = (graph.chain(), graph.heads());
        let node = |name: &'a str, is_on_chain: bool| {
            let (entry, bundle) = (graph.entry(name), bundles.get(name));
            let version = bundle
                .map(|bundle| bundle.version.clone())
                .or_else(|| version_in(name));
            let role = match entry {
                None => Role::Absent,
                _ if heads.iter().any(|head| head.name == name) => Role::Head,
                // A channel with no single head has no chain to judge by.
                _ if is_on_chain || chain.is_empty() => Role::Chain,
                _ if resolver.reaches_head(name, version.as_ref()) => Role::Skipped,
                _ => Role::Stranded,
            };
            Node {
                name,
                version,
                role,
                deprecated: bundle.is_some_and(|bundle| bundle.deprecation.is_some()),
                entry,
            }
        };
        let mut seen: HashSet<&str> = chain.iter().map(|entry| &*entry.name).collect();
        let named = channel
            .entries
            .iter()
            .flat_map(|entry| entry.predecessors().chain([&*entry.name]));
        let mut others: Vec<Node> = named
            .filter(|name| seen.insert(name))
            .map(|name| node(name, false))
            .collect();
        others.sort_by(|a, b| (&a.version, a.name).cmp(&(&b.version, b.name)));
        let mut nodes = Vec::new();
        for link in chain.iter().map(|entry| node(&entry.name, true)) {
            while let Some(higher) =
                others.pop_if(|other| !nodes.is_empty() && other.version > link.version)
            {
                nodes.push(higher);
            }
            nodes.push(link);
        }
        nodes.extend(others.into_iter().rev());
        Self { nodes }
    }

    /// The places in `nodes` that one of them upgrades, each by the first edge that applies.
    pub fn upgraded_by(&self, newer: &Node) -> Vec<(usize, Edge)> {
        let Some(entry) = newer.entry else {
            return Vec::new();
        };
        let range: Option<Range> = entry.skip_range.parse().ok();
        let edge = |older: &Node| match &older.version {
            _ if older.name == entry.replaces => Some(Edge::Replaces),
            _ if entry.skips.iter().any(|skip| skip == older.name) => Some(Edge::Skips),
            Some(version) if older.name != newer.name => {
                range.as_ref()?.contains(version).then_some(Edge::SkipRange)
            }
            _ => None,
        };
        self.nodes
            .iter()
            .enumerate()
            .filter_map(|(i, older)| Some((i, edge(older)?)))
            .collect()
    }
}
