//! Judges the upgrades of one package without a cluster, each as the first after an install.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;

use super::{
    Group,
    hop::{Comparer, Fault, Footprint, History, Hop, Parts},
    route::loop_finding,
};
use crate::{
    catalog::{
        Bundle, Channel, Package,
        graph::{End, Installed, Step, Upgrades},
    },
    finding::Finding,
};

/// An upgrade that OLM makes if no dependency is in the way.
pub struct Edge<'a> {
    pub channel: &'a Channel,
    pub old: &'a Bundle,
    pub new: &'a Bundle,
    pub step: Step<'a>,
}

/// The upgrade that each channel has for each of the `installed` bundles. A bundle need not be in a
/// channel for that, since users switch channels.
pub fn edges<'a>(package: &'a Package, installed: &[&'a Bundle]) -> Vec<Edge<'a>> {
    let bundles = package.bundles_by_name();
    let mut edges = Vec::new();
    for channel in &package.channels {
        let upgrades = Upgrades::new(package, channel);
        edges.extend(installed.iter().filter_map(|old| {
            let step = upgrades.next(&old.name, Some(&old.version))?;
            Some(Edge {
                channel,
                old,
                new: bundles.get(step.entry.name.as_str())?,
                step,
            })
        }));
    }
    edges
}

/// The findings about every upgrade within a package, which must have its manifests.
pub fn check_package(package: &Package) -> Vec<Finding> {
    let installed = Vec::from_iter(&package.bundles);
    let mut findings = check_edges(
        package,
        &edges(package, &installed),
        &History::of(installed),
    );
    let heads = package
        .channels
        .iter()
        .filter_map(|channel| channel.graph().head());
    let heads: HashSet<&String> = heads.map(|head| &head.name).collect();
    for finding in &mut findings {
        // A mere risk in an upgrade that was published long ago is no longer anybody's to mend.
        let leads_to_head = finding
            .bundle
            .as_ref()
            .is_some_and(|name| heads.contains(name));
        finding.is_about_old_bundle = !finding.is_error() && !leads_to_head;
    }
    findings
}

/// A fault that several edges to one bundle share is reported once.
pub fn check_edges(package: &Package, edges: &[Edge], history: &History) -> Vec<Finding> {
    let mut by_target: BTreeMap<_, BTreeMap<_, &Edge>> = BTreeMap::new();
    for edge in edges {
        let key = |bundle: &Bundle| (bundle.rank(), bundle.name.clone());
        by_target
            .entry(key(edge.new))
            .or_default()
            .insert(key(edge.old), edge);
    }
    let mut comparer = Comparer::default();
    let mut findings = loops(package, edges);
    for edges in by_target.values() {
        let mut faults: IndexMap<String, (Fault, Vec<&str>)> = IndexMap::new();
        let Some(new) = edges
            .values()
            .next()
            .map(|edge| Parts::new(package, edge.new))
        else {
            continue;
        };
        for edge in edges.values().rev() {
            for fault in faults_of(&Parts::new(package, edge.old), &new, history, &mut comparer) {
                let (_, olds) = faults
                    .entry(fault.0.to_string())
                    .or_insert((fault, Vec::new()));
                olds.push(&edge.old.name);
            }
        }
        let word = |(fault, olds): (Fault, Vec<&str>)| {
            fault.into_finding(&package.name, &olds, new.name())
        };
        findings.extend(faults.into_values().map(word));
    }
    findings
}

fn faults_of(old: &Parts, new: &Parts, history: &History, comparer: &mut Comparer) -> Vec<Fault> {
    let mut footprint = Footprint::default();
    footprint.apply(None, old);
    let hop = Hop {
        old: Some(old),
        new,
        footprint: &footprint,
        history,
        group: &Group::suiting("", old.install_modes()),
    };
    let mut faults = hop.faults();
    for (before, crd) in hop.updated_crds() {
        faults.extend(comparer.check(before, crd));
    }
    faults
}

/// Only the head can lead away from the head, so a channel has at most one loop.
fn loops(package: &Package, edges: &[Edge]) -> Vec<Finding> {
    let bundles: HashMap<&str, &Bundle> = package.bundles_by_name();
    let mut findings = Vec::new();
    for channel in &package.channels {
        let upgrades = Upgrades::new(package, channel);
        let Some(head) = upgrades
            .head()
            .and_then(|head| bundles.get(head.name.as_str()))
        else {
            continue;
        };
        let (steps, end) = upgrades.path(&Installed::from(*head));
        let is_part = |edge: &&Edge| {
            let is_on_path = |name: &str| steps.iter().any(|step| step.entry.name == name);
            edge.channel.name == channel.name && is_on_path(&edge.old.name)
        };
        if let Some(back) = steps
            .first()
            .filter(|_| end == End::Loop && edges.iter().any(|edge| is_part(&edge)))
        {
            let finding = loop_finding(&head.name, &back.entry.name, &back.reason());
            let finding = finding
                .at(back.entry.origin_of(back.via))
                .in_package(&package.name);
            findings.push(
                finding
                    .in_channel(&channel.name)
                    .in_bundle(&back.entry.name),
            );
        }
    }
    findings
}
