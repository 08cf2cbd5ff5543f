//! How OLM v1 chooses within one package.
//!
//! It knows no head and no default channel. It takes the highest version that is not deprecated.
//! With a version installed, it chooses among that and each one that has an edge from it.

use std::{
    cell::RefCell,
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Installed, Step};
use crate::catalog::{
    Bundle, Channel, Edge, Entry, Format, Package, Range, Rank, Version, WantedVersions,
};

/// The entries of some channels, with those first that OLM v1 prefers.
pub struct Choices<'a> {
    all: Vec<Choice<'a>>,
    /// Whether the way from an entry ends at the top. Without it, a long channel would be walked again for each bundle.
    ends: RefCell<HashMap<&'a str, bool>>,
}

pub struct Choice<'a> {
    pub channel: &'a Channel,
    pub entry: &'a Entry,
    pub bundle: &'a Bundle,
    covered: Option<Range>,
}

/// Build metadata counts as a release, and the field of that name does not.
fn rank(version: &Version) -> Rank {
    let plain = Version {
        build: semver::BuildMetadata::EMPTY,
        ..version.clone()
    };
    Rank::new(&plain, &version.build)
}

/// OLM v1 reads a file-based catalog as it is written, with the channels that OLM v0 could not follow. A bundle
/// that is in none gets one with no name, since it counts whenever no channel is asked for.
pub fn as_olm_v1_reads(package: Arc<Package>) -> Arc<Package> {
    let is_whole = package.unserved_channels.is_empty() && package.unserved_bundles.is_empty();
    if is_whole || package.format != Format::Fbc {
        return package;
    }
    let mut package = Arc::unwrap_or_clone(package);
    package.channels.append(&mut package.unserved_channels);
    package.bundles.append(&mut package.unserved_bundles);
    package.bundles.sort_by_cached_key(Bundle::rank);
    let entries = package.channels.iter().flat_map(|channel| &channel.entries);
    let listed: HashSet<_> = entries.map(|entry| &entry.name).collect();
    let loose = package
        .bundles
        .iter()
        .filter(|one| !listed.contains(&one.name));
    let entries = Vec::from_iter(loose.map(|bundle| Entry {
        name: bundle.name.clone(),
        origin: bundle.origin.clone(),
        ..Entry::default()
    }));
    if !entries.is_empty() {
        package.channels.push(Channel {
            entries,
            ..Channel::default()
        });
    }
    package.into()
}

impl<'a> Choices<'a> {
    /// If no `channels` are named, all count.
    pub fn new(package: &'a Package, channels: &[impl AsRef<str>]) -> Self {
        let bundles = package.bundles.iter().enumerate();
        let bundles: HashMap<_, _> = bundles
            .map(|(place, one)| (&one.name, (place, one)))
            .collect();
        let mut choices = Vec::new();
        for channel in &package.channels {
            if channels.is_empty() || channels.iter().any(|name| name.as_ref() == channel.name) {
                choices.extend(channel.entries.iter().filter_map(|entry| {
                    Some(Choice {
                        channel,
                        entry,
                        bundle: bundles.get(&entry.name)?.1,
                        covered: entry.covered(),
                    })
                }));
            }
        }
        choices.sort_by_cached_key(
            |Choice {
                 bundle, channel, ..
             }| {
                (
                    bundle.deprecation.is_some(),
                    Reverse(rank(&bundle.version)),
                    bundles[&bundle.name].0,
                    channel.name != package.default_channel,
                )
            },
        );
        Self {
            all: choices,
            ends: RefCell::default(),
        }
    }

    pub fn within(mut self, wanted: Option<&WantedVersions>) -> Self {
        let is_wanted = |version| wanted.is_none_or(|wanted| wanted.contains(version));
        self.all.retain(|choice| is_wanted(&choice.bundle.version));
        self
    }

    /// The first is what an install gets.
    pub fn all(&self) -> &[Choice<'a>] {
        &self.all
    }

    /// What OLM v1 picks for an installed version, which may be that version again.
    pub fn pick(&self, installed: &Installed) -> Option<&Choice<'a>> {
        let mut choices = self.all.iter();
        choices.find(|choice| choice.step_from(installed).is_some() || choice.is(installed))
    }

    /// The upgrade that OLM v1 makes unasked, if it makes one.
    pub fn next(&self, installed: &Installed) -> Option<Step<'a>> {
        self.pick(installed)?.step_from(installed)
    }

    /// Whether OLM v1 goes on from there until it has what an install would get.
    pub fn reaches_top(&self, from: &Installed) -> bool {
        let (mut installed, mut passed) = (from.clone(), Vec::new());
        let mut ends = self.ends.borrow_mut();
        // Each step is to a choice that is preferred to the last, so there is no loop.
        let reaches = loop {
            let Some(step) = self.next(&installed) else {
                break self.all.first().is_some_and(|top| top.is(&installed));
            };
            if let Some(known) = ends.get(&*step.entry.name) {
                break *known;
            }
            passed.push(&*step.entry.name);
            installed = Installed {
                name: step.entry.name.clone(),
                version: Some(step.version.clone()),
            };
        };
        ends.extend(passed.into_iter().map(|name| (name, reaches)));
        reaches
    }
}

impl<'a> Choice<'a> {
    /// OLM v1 goes by the version alone.
    pub fn is(&self, installed: &Installed) -> bool {
        let own = &self.bundle.version;
        let is_same =
            |other: &Version| other.cmp_precedence(own).is_eq() && rank(other) == rank(own);
        self.bundle.name == installed.name || installed.version.as_ref().is_some_and(is_same)
    }

    pub fn step_from(&self, installed: &Installed) -> Option<Step<'a>> {
        let via: Edge = self.entry.edge_from(installed, self.covered.as_ref())?;
        let (version, old) = (&self.bundle.version, installed.version.as_ref());
        (self.bundle.name != installed.name).then(|| Step {
            entry: self.entry,
            version,
            via,
            is_downgrade: old.is_some_and(|old| version.cmp_precedence(old).is_lt()),
        })
    }
}
