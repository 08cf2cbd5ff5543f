//! A package with its channels. olmcat reads, checks, stores and reloads one package at a time.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use serde::Serialize;
use serde_json::{Map, Value};

use super::Bundle;
use crate::{finding::Origin, kube::csv::Icon};

/// Fields of a file-based catalog that olmcat does not use, kept so that rendering loses nothing.
pub type Extra = Map<String, Value>;

#[derive(Clone, Debug, Default)]
pub struct Package {
    /// Custom blobs that name no package are kept in a package whose name is empty.
    pub name: String,
    pub default_channel: String,
    pub description: String,
    pub icon: Option<Icon>,
    pub deprecation: Option<String>,
    /// After [`super::graph::settle`] these are sorted by name, and each has one head.
    pub channels: Vec<Channel>,
    /// After settling, the lowest version comes first, and each is in some channel.
    pub bundles: Vec<Bundle>,
    /// The channels that cannot be served are kept as they were written, to explain why.
    pub unserved_channels: Vec<Channel>,
    /// The readable bundles that no served channel holds, with the lowest version first.
    pub unserved_bundles: Vec<Bundle>,
    pub custom: Vec<CustomBlob>,
    pub extra: Extra,
    pub format: Format,
    pub origin: Origin,
}

/// How a package was first written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Fbc,
    Bundles,
    PackageManifests,
    OpmIndex,
    Server,
}

/// A blob of a file-based catalog whose schema is not one of OLM's.
#[derive(Clone, Debug, PartialEq)]
pub struct CustomBlob {
    pub schema: String,
    /// The whole blob.
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Channel {
    pub name: String,
    pub entries: Vec<Entry>,
    pub deprecation: Option<String>,
    pub extra: Extra,
    pub origin: Origin,
}

/// A bundle's place in one channel. An edge that is not stated is empty.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub name: String,
    pub replaces: String,
    pub skips: Vec<String>,
    /// It is kept as written, because OLM ignores a range that does not parse.
    pub skip_range: String,
    pub extra: Extra,
    pub origin: Origin,
    /// Whether `origin` is a CSV rather than an entry of an `olm.channel` blob.
    pub from_csv: bool,
}

/// The ways in which an entry can upgrade another bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Edge {
    Replaces,
    Skips,
    SkipRange,
}

impl Package {
    pub fn new(name: &str, format: Format, origin: Origin) -> Self {
        Self {
            name: name.to_owned(),
            format,
            origin,
            ..Self::default()
        }
    }

    pub fn is_served(&self) -> bool {
        !self.channels.is_empty()
    }

    pub fn channel(&self, name: &str) -> Option<&Channel> {
        self.channels.iter().find(|channel| channel.name == name)
    }

    pub fn bundle(&self, name: &str) -> Option<&Bundle> {
        self.bundles.iter().find(|bundle| bundle.name == name)
    }

    /// The served bundles, then the others.
    pub fn all_bundles(&self) -> impl DoubleEndedIterator<Item = &Bundle> {
        self.bundles.iter().chain(&self.unserved_bundles)
    }

    /// In the order of [`Package::all_bundles`].
    pub fn all_bundles_mut(&mut self) -> impl Iterator<Item = &mut Bundle> {
        self.bundles.iter_mut().chain(&mut self.unserved_bundles)
    }

    /// The served channels that have an entry for this bundle.
    pub fn channels_holding(&self, bundle: &str) -> Vec<&Channel> {
        let holds = |channel: &&Channel| channel.entries.iter().any(|entry| entry.name == bundle);
        self.channels.iter().filter(holds).collect()
    }

    pub fn all_channels(&self) -> impl Iterator<Item = &Channel> {
        self.channels.iter().chain(&self.unserved_channels)
    }

    /// Every bundle, served or not. It is quicker than [`Package::bundle`] for many names.
    pub fn bundles_by_name(&self) -> HashMap<&str, &Bundle> {
        self.all_bundles()
            .map(|bundle| (bundle.name.as_str(), bundle))
            .collect()
    }

    /// What a Subscription that names no channel installs.
    pub fn default_head(&self) -> Option<&Bundle> {
        self.bundle(&self.channel(&self.default_channel)?.graph().head()?.name)
    }
}

impl Channel {
    /// Each entry once, with those nearest the head first: those that OLM chooses among, and then
    /// the others, from the last that was written.
    pub fn entries_from_head(&self) -> Vec<&Entry> {
        let mut entries = self.graph().targets();
        let on_chain: HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let others = self.entries.iter().rev();
        entries.extend(others.filter(|entry| !on_chain.contains(entry.name.as_str())));
        entries
    }
}

impl Entry {
    /// The bundles that it replaces or skips.
    pub fn predecessors(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.replaces)
            .chain(&self.skips)
            .map(String::as_str)
            .filter(|name| !name.is_empty())
    }

    pub fn origin_of(&self, edge: Edge) -> Origin {
        self.origin.at(match (edge, self.from_csv) {
            (Edge::Replaces, true) => "/spec/replaces",
            (Edge::Skips, true) => "/spec/skips",
            (Edge::SkipRange, true) => "/metadata/annotations/olm.skipRange",
            (Edge::Replaces, false) => "/replaces",
            (Edge::Skips, false) => "/skips",
            (Edge::SkipRange, false) => "/skipRange",
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fbc => "a file-based catalog",
            Self::Bundles => "bundle directories",
            Self::PackageManifests => "package manifests",
            Self::OpmIndex => "an opm index",
            Self::Server => "a running server",
        })
    }
}
