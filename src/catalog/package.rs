//! A package: the unit of reading, checking, storing and reloading.

use std::{collections::HashMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Bundle, Origin};

/// Fields of a file-based catalog that olmcat does not use, kept so that rendering loses nothing.
pub type Extra = Map<String, Value>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Package {
    /// Empty for the holder of custom blobs that name no package.
    pub name: String,
    pub default_channel: String,
    pub description: String,
    #[serde(skip)]
    pub icon: Option<Icon>,
    pub deprecation: Option<String>,
    /// Once settled: by name, each with one head.
    pub channels: Vec<Channel>,
    /// Once settled: lowest first, each in some channel.
    pub bundles: Vec<Bundle>,
    /// Channels that could not be served, as written, for explaining why.
    pub unserved_channels: Vec<Channel>,
    /// Readable bundles that no served channel holds, lowest first.
    pub unserved_bundles: Vec<Bundle>,
    #[serde(skip)]
    pub custom: Vec<CustomBlob>,
    pub extra: Extra,
    pub format: Format,
    pub origin: Origin,
}

/// How a package was first written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Fbc,
    Bundles,
    PackageManifests,
    OpmIndex,
    Server,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Icon {
    pub base64data: String,
    pub mediatype: String,
}

/// A blob of a file-based catalog whose schema is not one of OLM's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CustomBlob {
    pub schema: String,
    /// The whole blob.
    pub value: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Channel {
    pub name: String,
    pub entries: Vec<Entry>,
    pub deprecation: Option<String>,
    pub extra: Extra,
    pub origin: Origin,
}

/// A bundle's place in one channel. An edge that is not stated is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub replaces: String,
    pub skips: Vec<String>,
    /// As written: OLM ignores a range that does not parse.
    pub skip_range: String,
    pub extra: Extra,
    pub origin: Origin,
    /// `origin` is a CSV rather than an entry of an `olm.channel` blob.
    #[serde(skip)]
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

    pub fn all_channels(&self) -> impl Iterator<Item = &Channel> {
        self.channels.iter().chain(&self.unserved_channels)
    }

    /// For looking up many names.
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
