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
        self, Bundle, Channel, Package,
        graph::{Choices, End, Installed, Step, Upgrades},
    },
    finding::{Code, Finding},
    kube::Olm,
    wording,
};

/// An upgrade that OLM makes if no dependency is in the way.
pub struct Edge<'a> {
    pub channel: &'a Channel,
    pub old: &'a Bundle,
    pub new: &'a Bundle,
    pub step: Step<'a>,
}

/// The upgrade that each channel has for each of the `installed` bundles. A bundle need not be in a
/// channel for that, since users switch channels. Under OLM v1 a pin can choose any edge, so all count.
pub fn edges<'a>(package: &'a Package, installed: &[&'a Bundle], olm: Olm) -> Vec<Edge<'a>> {
    let bundles = package.bundles_by_name();
    let mut edges = Vec::new();
    for channel in &package.channels {
        let mut add = |old, step: Step<'a>| {
            let new = bundles.get(step.entry.name.as_str());
            edges.extend(new.map(|new| Edge {
                channel,
                old,
                new,
                step,
            }));
        };
        if olm == Olm::V0 {
            let upgrades = Upgrades::new(package, channel);
            for old in installed {
                if let Some(step) = upgrades.next(&old.name, Some(&old.version)) {
                    add(old, step);
                }
            }
            continue;
        }
        let choices = Choices::new(package, &[&channel.name]);
        for old in installed {
            let from = Installed::from(*old);
            let steps = choices.all().iter().filter_map(|one| one.step_from(&from));
            // A skipRange that is too wide has a finding of its own, and nobody means to go down it.
            let is_meant = |step: &Step| !step.is_downgrade || step.via != catalog::Edge::SkipRange;
            steps.filter(is_meant).for_each(|step| add(old, step));
        }
    }
    edges
}

/// The findings about every upgrade within a package, which must have its manifests.
pub fn check_package(package: &Package, olm: Olm) -> Vec<Finding> {
    let installed = Vec::from_iter(&package.bundles);
    let all = edges(package, &installed, olm);
    let mut findings = check_edges(package, &all, &History::of(installed), olm);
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
    if olm == Olm::V1 {
        let channels = package.channels.iter();
        findings.extend(channels.filter_map(|channel| left_by_v1(package, channel)));
    }
    findings
}

/// A fault that several edges to one bundle share is reported once.
pub fn check_edges(package: &Package, edges: &[Edge], history: &History, olm: Olm) -> Vec<Finding> {
    let mut by_target: BTreeMap<_, BTreeMap<_, &Edge>> = BTreeMap::new();
    for edge in edges {
        let key = |bundle: &Bundle| (bundle.rank(), bundle.name.clone());
        by_target
            .entry(key(edge.new))
            .or_default()
            .insert(key(edge.old), edge);
    }
    let mut comparer = Comparer::new(olm);
    let mut findings = match olm {
        Olm::V0 => loops(package, edges),
        Olm::V1 => Vec::new(),
    };
    // Under OLM v1, one bundle is the old side of many edges.
    let mut olds = HashMap::new();
    for edges in by_target.values() {
        let mut faults: IndexMap<String, (Fault, Vec<&str>)> = IndexMap::new();
        let Some(new) = edges
            .values()
            .next()
            .map(|edge| Parts::new(package, edge.new, olm))
        else {
            continue;
        };
        for edge in edges.values().rev() {
            let old = olds
                .entry(std::ptr::from_ref(edge.old))
                .or_insert_with(|| Parts::new(package, edge.old, olm));
            for fault in faults_of(old, &new, history, &mut comparer) {
                let (_, olds) = faults
                    .entry(identity(&fault))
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

/// The findings about one upgrade. The `comparer` remembers the schemas that it has seen.
pub fn check_hop(package: &str, old: &Parts, new: &Parts, comparer: &mut Comparer) -> Vec<Finding> {
    let history = History::of([old.bundle, new.bundle]);
    let word = |fault: Fault| fault.into_finding(package, &[old.name()], new.name());
    let faults = faults_of(old, new, &history, comparer);
    faults.into_iter().map(word).collect()
}

/// An older version differs from a CRD in more ways than a later one, but the first of them is often the same.
fn identity(Fault(finding): &Fault) -> String {
    match (&finding.code, &finding.object, &finding.origin) {
        (Code::CrdUpgradeUnsafe, Some(crd), Some(origin)) => {
            format!("{}{}", crd.name, origin.pointer)
        }
        _ => finding.to_string(),
    }
}

/// Reports what OLM v0 takes to the head of a channel, and OLM v1 does not.
fn left_by_v1(package: &Package, channel: &Channel) -> Option<Finding> {
    let (choices, upgrades) = (
        Choices::new(package, &[&channel.name]),
        Upgrades::new(package, channel),
    );
    let (top, head) = (choices.all().first()?, upgrades.head()?);
    let (message, help) = if top.entry.name == head.name
        || package.bundle(&head.name)?.deprecation.is_some()
    {
        let is_left = |one: &&Bundle| {
            upgrades.reaches_head(&one.name, Some(&one.version))
                && one.rank() < top.bundle.rank()
                && !choices.reaches_top(&Installed::from(*one))
        };
        let left = Vec::from_iter(choices.all().iter().map(|one| one.bundle).filter(is_left));
        let names = wording::few(
            Some(left)
                .filter(|all| !all.is_empty())?
                .iter()
                .map(|one| &one.name),
            "or",
        );
        (
            format!(
                "OLM v1 does not get from {names} to {}, because it stops before a deprecated version, or goes to one that leads nowhere",
                top.bundle.name
            ),
            format!(
                "give {} a skipRange that covers them, or deprecate the older versions too",
                top.bundle.name
            ),
        )
    } else {
        (
            format!(
                "OLM v1 installs {}, which has the highest version, and not the head, {}",
                top.bundle.name, head.name
            ),
            "give the head the highest version, or deprecate those above it".to_owned(),
        )
    };
    let finding = Finding::warning(
        Code::Stranded,
        format!("in channel {}, {message}", channel.name),
    );
    Some(
        finding
            .help(help)
            .at(top.entry.origin.clone())
            .in_channel(&channel.name),
    )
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
