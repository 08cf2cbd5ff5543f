//! Lists the differences between what two states of a package serve.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use crate::catalog::{Bundle, Channel, Package};

/// One difference. Its fields are also those of `diff -o json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub package: String,
    pub what: What,
    pub change: How,
    /// The name of the channel or bundle. A change to the package itself has none.
    pub name: Option<String>,
    /// The default channel, the channel's head or the deprecation's message, as it was.
    pub old: Option<String>,
    /// The same, as it is now.
    pub new: Option<String>,
}

/// The part of a package that a [`Change`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum What {
    Package,
    DefaultChannel,
    Channel,
    /// A channel has another head.
    Head,
    /// A channel has other entries or edges for the bundles that both states hold.
    Edges,
    Bundle,
    /// The deprecation of the package, of a channel or of a bundle.
    Deprecation,
}

/// What has happened to that part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum How {
    Added,
    Removed,
    Changed,
}

impl Change {
    fn with_values(self, old: Option<&str>, new: Option<&str>) -> Self {
        Self {
            old: old.map(str::to_owned),
            new: new.map(str::to_owned),
            ..self
        }
    }
}

/// Lists the changes to the package itself, then to its channels, its bundles and its deprecations.
/// Both states must have been loaded with their manifests.
pub fn changes(name: &str, old: &Package, new: &Package) -> Vec<Change> {
    let comparison = Comparison {
        name,
        old,
        new,
        old_bundles: served_bundles(old),
        new_bundles: served_bundles(new),
    };
    let mut changes = Vec::from_iter(comparison.package());
    changes.extend(comparison.channels());
    changes.extend(comparison.bundles());
    changes.extend(comparison.deprecations());
    changes
}

fn head_name(channel: &Channel) -> Option<&str> {
    channel.graph().head().map(|head| head.name.as_str())
}

type Bundles<'a> = HashMap<&'a str, &'a Bundle>;

fn served_bundles(package: &Package) -> Bundles<'_> {
    let bundles = package.bundles.iter();
    bundles.map(|bundle| (&*bundle.name, bundle)).collect()
}

struct Comparison<'a> {
    name: &'a str,
    old: &'a Package,
    new: &'a Package,
    old_bundles: Bundles<'a>,
    new_bundles: Bundles<'a>,
}

impl Comparison<'_> {
    fn change(&self, what: What, how: How, name: Option<&str>) -> Change {
        Change {
            package: self.name.to_owned(),
            what,
            change: how,
            name: name.map(str::to_owned),
            old: None,
            new: None,
        }
    }

    fn package(&self) -> Option<Change> {
        let old_default = &self.old.default_channel;
        let new_default = &self.new.default_channel;
        match (self.old.is_served(), self.new.is_served()) {
            (false, true) => Some(self.change(What::Package, How::Added, None)),
            (true, false) => Some(self.change(What::Package, How::Removed, None)),
            _ if old_default != new_default => {
                let change = self.change(What::DefaultChannel, How::Changed, None);
                Some(change.with_values(Some(old_default), Some(new_default)))
            }
            _ => None,
        }
    }

    fn channels(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for old in &self.old.channels {
            if self.new.channel(&old.name).is_none() {
                let removed = self.change(What::Channel, How::Removed, Some(&old.name));
                changes.push(removed.with_values(head_name(old), None));
            }
        }
        for new in &self.new.channels {
            let name = Some(new.name.as_str());
            let new_head = head_name(new);
            let Some(old) = self.old.channel(&new.name) else {
                let added = self.change(What::Channel, How::Added, name);
                changes.push(added.with_values(None, new_head));
                continue;
            };
            let old_head = head_name(old);
            if old_head != new_head {
                let moved = self.change(What::Head, How::Changed, name);
                changes.push(moved.with_values(old_head, new_head));
            }
            // A bundle that only one state holds is a change of its own, so its edges are not.
            if edges(old, &self.new_bundles) != edges(new, &self.old_bundles) {
                changes.push(self.change(What::Edges, How::Changed, name));
            }
        }
        changes
    }

    fn bundles(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for old in &self.old.bundles {
            if !self.new_bundles.contains_key(old.name.as_str()) {
                changes.push(self.change(What::Bundle, How::Removed, Some(&old.name)));
            }
        }
        for new in &self.new.bundles {
            let how = match self.old_bundles.get(new.name.as_str()) {
                None => How::Added,
                Some(old) if old.installs_the_same(new) => continue,
                Some(_) => How::Changed,
            };
            changes.push(self.change(What::Bundle, how, Some(&new.name)));
        }
        changes
    }

    /// Looks only at the channels and bundles that both states hold.
    fn deprecations(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut compare = |name: Option<&str>, old: &Option<String>, new: &Option<String>| {
            let how = match (old, new) {
                _ if old == new => return,
                (None, _) => How::Added,
                (_, None) => How::Removed,
                _ => How::Changed,
            };
            let change = self.change(What::Deprecation, how, name);
            changes.push(change.with_values(old.as_deref(), new.as_deref()));
        };
        compare(None, &self.old.deprecation, &self.new.deprecation);
        for new in &self.new.channels {
            if let Some(old) = self.old.channel(&new.name) {
                compare(Some(&new.name), &old.deprecation, &new.deprecation);
            }
        }
        for new in &self.new.bundles {
            if let Some(old) = self.old_bundles.get(new.name.as_str()) {
                compare(Some(&new.name), &old.deprecation, &new.deprecation);
            }
        }
        changes
    }
}

/// An entry's edges, in a form that does not depend on the order in which they were written.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edges<'a> {
    name: &'a str,
    replaces: &'a str,
    skips: BTreeSet<&'a String>,
    skip_range: &'a str,
}

/// The edges of the channel's entries that are among `bundles`.
fn edges<'a>(channel: &'a Channel, bundles: &Bundles) -> BTreeSet<Edges<'a>> {
    let entries = channel.entries.iter();
    entries
        .filter(|entry| bundles.contains_key(entry.name.as_str()))
        .map(|entry| Edges {
            name: &entry.name,
            replaces: &entry.replaces,
            skips: entry.skips.iter().collect(),
            skip_range: &entry.skip_range,
        })
        .collect()
}
