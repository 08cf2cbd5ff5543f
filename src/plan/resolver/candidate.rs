//! What the resolver chooses among: the bundles that catalogs offer, and the installed operators.

use std::{collections::HashMap, sync::Arc};

use crate::{
    catalog::{
        Bundle, Channel, Edge, Entry, Package, Property, Range, Requirement, Version,
        graph::Installed, property,
    },
    kube::Gvk,
};

/// A bundle in one channel of one catalog. OLM counts it anew for each channel that holds it.
#[derive(Clone)]
pub struct Offer {
    /// The place of its catalog among the namespace's.
    pub catalog: usize,
    /// Its bundles have no manifests.
    pub package: Arc<Package>,
    channel: usize,
    entry: usize,
    bundle: usize,
    /// Each step of a route asks every entry, so the skipRange is parsed only once.
    covered: Option<Arc<Range>>,
}

/// An operator that is installed in the namespace. No catalog need hold it.
#[derive(Clone, Debug)]
pub struct Operator {
    /// It is empty for a CSV that somebody applied by hand.
    pub package: String,
    pub csv: Installed,
    pub properties: Vec<Property>,
}

#[derive(Clone)]
pub enum Candidate<'a> {
    Offered(Offer),
    Installed(&'a Operator),
}

impl Offer {
    /// Each entry of a channel, with those first that OLM prefers.
    pub fn all_in(catalog: usize, package: &Arc<Package>, channel: &Channel) -> Vec<Self> {
        let bundles = places(package.bundles.iter().map(|bundle| &bundle.name));
        let entries = places(channel.entries.iter().map(|entry| &entry.name));
        let channels = places(package.channels.iter().map(|channel| &channel.name));
        let offer = |entry: &Entry| {
            Some(Self {
                catalog,
                package: package.clone(),
                channel: *channels.get(&channel.name)?,
                entry: *entries.get(&entry.name)?,
                bundle: *bundles.get(&entry.name)?,
                covered: entry.covered().map(Arc::new),
            })
        };
        let entries = channel.entries_from_head().into_iter();
        entries.filter_map(offer).collect()
    }

    /// One entry of a channel. It is much quicker than to make them all.
    pub fn named(
        catalog: usize,
        package: &Arc<Package>,
        channel: &Channel,
        name: &str,
    ) -> Option<Self> {
        let entry = channel.entries.iter().rposition(|one| one.name == name)?;
        Some(Self {
            catalog,
            package: package.clone(),
            channel: package
                .channels
                .iter()
                .rposition(|one| one.name == channel.name)?,
            entry,
            bundle: package.bundles.iter().rposition(|one| one.name == name)?,
            covered: channel.entries[entry].covered().map(Arc::new),
        })
    }

    pub fn channel(&self) -> &Channel {
        &self.package.channels[self.channel]
    }

    pub fn entry(&self) -> &Entry {
        &self.channel().entries[self.entry]
    }

    /// It has no manifests.
    pub fn bundle(&self) -> &Bundle {
        &self.package.bundles[self.bundle]
    }

    pub fn edge_from(&self, installed: &Installed) -> Option<Edge> {
        self.entry().edge_from(installed, self.covered.as_deref())
    }

    pub fn is_in_default_channel(&self) -> bool {
        self.channel().name == self.package.default_channel
    }

    /// Tells it from every other offer.
    pub fn key(&self) -> (usize, String, usize, usize) {
        let package = self.package.name.clone();
        (self.catalog, package, self.channel, self.bundle)
    }
}

fn places<'a>(names: impl Iterator<Item = &'a String>) -> HashMap<&'a String, usize> {
    names.zip(0..).collect()
}

impl Operator {
    pub fn of_bundle(package: &str, bundle: &Bundle) -> Self {
        Self {
            package: package.to_owned(),
            csv: Installed::from(bundle),
            properties: bundle.properties.clone(),
        }
    }
}

impl Candidate<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Offered(offer) => &offer.bundle().name,
            Self::Installed(operator) => &operator.csv.name,
        }
    }

    /// An operator of no package counts as a package of its own.
    pub fn package(&self) -> &str {
        match self {
            Self::Offered(offer) => &offer.package.name,
            Self::Installed(operator) if operator.package.is_empty() => &operator.csv.name,
            Self::Installed(operator) => &operator.package,
        }
    }

    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Offered(offer) => Some(&offer.bundle().version),
            Self::Installed(operator) => operator.csv.version.as_ref(),
        }
    }

    pub fn properties(&self) -> &[Property] {
        match self {
            Self::Offered(offer) => &offer.bundle().properties,
            Self::Installed(operator) => &operator.properties,
        }
    }

    pub fn offer(&self) -> Option<&Offer> {
        match self {
            Self::Offered(offer) => Some(offer),
            Self::Installed(_) => None,
        }
    }

    pub fn provided_apis(&self) -> impl Iterator<Item = &Gvk> {
        self.properties().iter().filter_map(Property::provided_api)
    }

    /// They come in the order in which OLM meets them.
    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        self.properties().iter().filter_map(Property::requirement)
    }

    /// Whether it has the property with which OLM never installs a bundle.
    pub fn is_prohibited(&self) -> bool {
        let mut properties = self.properties().iter();
        properties.any(|found| found.kind == property::DEPRECATED)
    }
}
