//! Compares two catalogs, with one changed package in memory at a time.

use std::collections::{BTreeSet, HashMap};

use super::{OpenCatalog, Result};
use crate::{
    catalog::Package,
    diff::{self, Change, Edges, Upgrade},
    finding::Finding,
    index::Index,
    kube::{Olm, Target},
    plan::{self, Conflict},
};

#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    pub upgrades: Vec<Upgrade>,
    pub findings: Vec<Finding>,
    /// The errors that left something out of a package that has findings. They are the likely cause.
    pub losses: Vec<Finding>,
}

/// A catalog that does not exist has no index. `sources` are those of the `new` one, and give the lines.
/// It must run within [`super::with_workers`].
pub fn compare(
    old: Option<&Index>,
    new: Option<&Index>,
    sources: Option<&OpenCatalog>,
    target: &Target,
) -> Result<Comparison> {
    let digests = |index: Option<&Index>| {
        index
            .map(Index::digests)
            .transpose()
            .map(Option::unwrap_or_default)
    };
    let (old_digests, new_digests) = (digests(old)?, digests(new)?);
    let mut names: BTreeSet<&String> = old_digests.keys().chain(new_digests.keys()).collect();
    names.retain(|name| old_digests.get(*name) != new_digests.get(*name));

    let mut comparison = Comparison::default();
    for name in &names {
        let mut before = old
            .map(|index| index.package_or_empty(name))
            .transpose()?
            .unwrap_or_default();
        let mut after = sources
            .map(|open| open.package_or_empty(name))
            .transpose()?
            .unwrap_or_default();
        comparison
            .changes
            .extend(diff::changes(name, &before, &after));
        if let Some(sources) = sources {
            complete(sources, &mut before, &mut after, target.olm)?;
        }
        let edges = Edges::between(&before, &after, target.olm);
        comparison.upgrades.extend(edges.list());
        let mut findings = diff::harm(&before, &after, target);
        findings.extend(edges.findings());
        if let Some((index, sources)) = new.zip(sources).filter(|_| !findings.is_empty()) {
            sources.locate(&mut findings)?;
            let stored = index.findings_of(name)?.into_iter();
            comparison
                .losses
                .extend(stored.filter(|finding| finding.left_out));
        }
        comparison.findings.extend(findings);
    }
    if !names.is_empty() && !target.is_v1() {
        comparison.findings.extend(new_dependency_faults(old, new)?);
    }
    Ok(comparison)
}

/// Pulls only the bundles that a new upgrade involves, and under OLM v1 each new one.
fn complete(
    sources: &OpenCatalog,
    before: &mut Package,
    after: &mut Package,
    olm: Olm,
) -> Result<()> {
    let mut involved = Edges::between(before, after, olm).involved();
    if olm == Olm::V1 {
        involved.extend(diff::fresh(before, after).map(|bundle| bundle.name.clone()));
    }
    let bundles = before.bundles.iter_mut().chain(&mut after.bundles);
    sources.complete(bundles.filter(|bundle| involved.contains(&bundle.name)))
}

/// A change to one package can keep another, unchanged one from being installed.
fn new_dependency_faults(old: Option<&Index>, new: Option<&Index>) -> Result<Vec<Finding>> {
    let faults = |index: Option<&Index>| -> Result<Vec<Conflict>> {
        let Some(index) = index else {
            return Ok(Vec::new());
        };
        Ok(plan::dependencies::check(index, &index.needs()?, true)?)
    };
    // A message names the versions of other packages, so it may change while the fault stays.
    let key = |Conflict {
                   finding,
                   requirement,
               }: &Conflict| {
        (
            finding.code.clone(),
            finding.package.clone(),
            finding.bundle.clone(),
            requirement.clone(),
        )
    };
    let before = faults(old)?;
    let known: HashMap<_, _> = before
        .iter()
        .map(|one| (key(one), one.finding.severity))
        .collect();
    let is_worse = |one: &Conflict| {
        known
            .get(&key(one))
            .is_none_or(|was| one.finding.severity < *was)
    };
    let fresh = faults(new)?.into_iter().filter(is_worse);
    Ok(fresh.map(|one| one.finding).collect())
}
