//! Finds the upgrades that a change adds or takes away, and judges each new one.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{How, ways::Ways};
use crate::{
    catalog::{self, Bundle, Package},
    finding::{Code, Finding},
    kube::Olm,
    plan::{
        edges::{Edge, check_edges, edges},
        hop::{self, History, Parts, Right},
        only_images,
    },
};

/// The upgrades of one channel that lead to one bundle by one kind of edge. Its fields are also
/// those of `diff -o json`.
#[derive(Debug, Serialize)]
pub struct Upgrade {
    pub package: String,
    pub channel: String,
    pub change: How,
    /// The highest version comes first.
    pub from: Vec<String>,
    pub to: String,
    pub via: catalog::Edge,
    /// What a new upgrade gains over the first of `from`. It is null if the catalog does not show that.
    pub rights: Option<Vec<Right>>,
}

/// The upgrades that only one of two states has.
pub struct Edges<'a> {
    olm: Olm,
    old: &'a Package,
    new: &'a Package,
    added: Vec<Edge<'a>>,
    removed: Vec<Edge<'a>>,
    /// The upgrades from what a bundle that changed in place installs from now on.
    from_changed: Vec<Edge<'a>>,
}

fn key<'a>(edge: &Edge<'a>) -> [&'a str; 3] {
    [&edge.channel.name, &edge.old.name, &edge.new.name]
}

impl<'a> Edges<'a> {
    /// Both states must have been loaded with their manifests.
    pub fn between(old: &'a Package, new: &'a Package, olm: Olm) -> Self {
        let published: HashMap<&str, &Bundle> =
            old.bundles.iter().map(|one| (&*one.name, one)).collect();
        // Clusters run a bundle as it was published, even if it has been changed or removed since.
        let fresh = new
            .bundles
            .iter()
            .filter(|one| !published.contains_key(&*one.name));
        let mut installed: Vec<&Bundle> = old.bundles.iter().chain(fresh).collect();
        installed.sort_by_key(|bundle| std::cmp::Reverse(bundle.rank()));

        let mut removed = edges(old, &Vec::from_iter(old.bundles.iter().rev()), olm);
        let mut added = edges(new, &installed, olm);
        let (before, after): (HashSet<_>, HashSet<_>) = (
            removed.iter().map(key).collect(),
            added.iter().map(key).collect(),
        );
        let is_changed = |bundle: &&Bundle| {
            published
                .get(&*bundle.name)
                .is_some_and(|was| !was.installs_the_same(bundle))
        };
        let changed = Vec::from_iter(new.bundles.iter().filter(is_changed));
        let from_changed = edges(new, &changed, olm);
        let changed: HashSet<&String> = changed.iter().map(|one| &one.name).collect();
        removed.retain(|edge| !after.contains(&key(edge)));
        added.retain(|edge| !before.contains(&key(edge)) || changed.contains(&edge.new.name));
        Self {
            olm,
            old,
            new,
            added,
            removed,
            from_changed,
        }
    }

    /// The names of the bundles at either end of a new upgrade.
    pub fn involved(&self) -> BTreeSet<String> {
        let all = self.added.iter().chain(&self.from_changed);
        let ends = all.flat_map(|edge| [edge.old, edge.new]);
        ends.map(|bundle| bundle.name.clone()).collect()
    }

    pub fn list(&self) -> Vec<Upgrade> {
        let mut upgrades = Vec::new();
        for (package, change, edges) in [
            (self.old, How::Removed, &self.removed),
            (self.new, How::Added, &self.added),
        ] {
            let mut groups: IndexMap<_, Vec<&Edge>> = IndexMap::new();
            for edge in edges {
                groups
                    .entry((&edge.channel.name, &edge.new.name, edge.step.via))
                    .or_default()
                    .push(edge);
            }
            for ((channel, to, via), edges) in groups {
                let parts = |bundle| Parts::new(package, bundle, self.olm);
                let gained =
                    || hop::gained_rights(Some(&parts(edges[0].old)), &parts(edges[0].new));
                upgrades.push(Upgrade {
                    package: package.name.clone(),
                    channel: channel.clone(),
                    change,
                    from: edges.iter().map(|edge| edge.old.name.clone()).collect(),
                    to: to.clone(),
                    via,
                    rights: (change == How::Added).then(gained).flatten(),
                });
            }
        }
        upgrades
    }

    pub fn findings(&self) -> Vec<Finding> {
        let history = History::of(self.old.bundles.iter().chain(&self.new.bundles));
        let mut findings = check_edges(self.new, &self.added, &history, self.olm);
        for finding in check_edges(self.new, &self.from_changed, &history, self.olm) {
            let is_told =
                |other: &Finding| other.code == finding.code && other.origin == finding.origin;
            if !findings.iter().any(is_told) {
                findings.push(finding);
            }
        }
        findings.extend(self.lost_switches());
        let ends = self.added.iter().flat_map(|edge| [edge.new, edge.old]);
        let unseen = ends.filter(|bundle| bundle.payload() != catalog::Payload::Objects);
        let unseen: IndexSet<&str> = unseen.map(|bundle| bundle.name.as_str()).collect();
        findings
            .extend(only_images(&Vec::from_iter(unseen)).map(|one| one.in_package(&self.new.name)));
        findings
    }

    /// A fix on an older channel often lacks the edge into a newer one that the version before it had.
    fn lost_switches(&self) -> Vec<Finding> {
        let bundles = self.new.bundles_by_name();
        let mut findings = Vec::new();
        for channel in &self.new.channels {
            let ways = Ways::new(self.new, channel, self.olm);
            let Some((entry, head)) = ways
                .goal()
                .and_then(|entry| Some((entry, bundles.get(&*entry.name)?)))
            else {
                continue;
            };
            let reaches = |bundle: &Bundle| ways.reach_goal(bundle);
            let mut seen = HashSet::new();
            for edge in self
                .added
                .iter()
                .filter(|edge| edge.channel.name != channel.name)
            {
                // Nobody expects a way to a channel that is behind.
                let is_lost =
                    edge.new.rank() < head.rank() && reaches(edge.old) && !reaches(edge.new);
                if is_lost && seen.insert(&edge.new.name) {
                    let message = format!(
                        "{} could switch to channel {}, but after its upgrade to {} nothing leads there",
                        edge.old.name, channel.name, edge.new.name
                    );
                    let help = format!(
                        "have {} skip {}, or cover it with a skipRange",
                        head.name, edge.new.name
                    );
                    let finding = Finding::warning(Code::NoChannelSwitch, message)
                        .help(help)
                        .at(entry.origin.clone());
                    findings.push(
                        finding
                            .in_package(&self.new.name)
                            .in_channel(&channel.name)
                            .in_bundle(&edge.new.name),
                    );
                }
            }
        }
        findings
    }
}
