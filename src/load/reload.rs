//! What a reload must not lose, and what it changed.

use std::collections::{BTreeSet, HashSet};

use super::package::Outcome;
use crate::{
    catalog::{Finding, Miss, Package, diff},
    index::Index,
};

/// The errors in `new` that leave something out, less those that were there before.
pub fn new_losses(old: &[Finding], new: &[Finding]) -> Vec<Finding> {
    let known: HashSet<_> = old
        .iter()
        .map(|finding| (finding.file(), &finding.message))
        .collect();
    new.iter()
        .filter(|finding| finding.left_out && !known.contains(&(finding.file(), &finding.message)))
        .cloned()
        .collect()
}

/// A package's new errors, if it now lacks something that `previous` serves.
pub fn reasons_to_hold(
    previous: &Index,
    Outcome {
        package, findings, ..
    }: &Outcome,
) -> anyhow::Result<Vec<Finding>> {
    let errors = new_losses(&previous.findings_of(&package.name)?, findings);
    if errors.is_empty() {
        return Ok(errors);
    }
    let places = |package: &Package| -> HashSet<(String, String)> {
        let channels = package.channels.iter();
        channels
            .flat_map(|channel| {
                channel
                    .entries
                    .iter()
                    .map(|entry| (channel.name.clone(), entry.name.clone()))
            })
            .collect()
    };
    match previous.package(&package.name, |_| false) {
        Ok(old) if !places(&old).is_subset(&places(package)) => Ok(errors),
        Err(error) if !error.is::<Miss>() => Err(error),
        _ => Ok(Vec::new()),
    }
}

pub struct Reloaded {
    /// For each package that is served differently now.
    pub changes: Vec<(String, Vec<diff::Change>)>,
    /// Errors and warnings that were not there before.
    pub findings: Vec<Finding>,
}

impl Reloaded {
    pub fn between(old: &Index, new: &Index) -> anyhow::Result<Self> {
        let (before, after) = (old.digests()?, new.digests()?);
        let mut changes = Vec::new();
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            if before.get(name) != after.get(name) {
                changes.push((
                    name.clone(),
                    diff::changes(
                        name,
                        &old.package_or_empty(name)?,
                        &new.package_or_empty(name)?,
                    ),
                ));
            }
        }
        let (old_keys, new_keys) = (old.keys()?, new.keys()?);
        let (mut known, mut findings) = (old.catalog_findings()?, new.catalog_findings()?);
        for name in new_keys.keys().collect::<BTreeSet<_>>() {
            if old_keys.get(name).map(|keys| keys.fingerprint) != Some(new_keys[name].fingerprint) {
                known.extend(old.findings_of(name)?);
                findings.extend(new.findings_of(name)?);
            }
        }
        let known: HashSet<_> = known
            .iter()
            .map(|finding| (finding.file(), &finding.message))
            .collect();
        findings.retain(|finding| !known.contains(&(finding.file(), &finding.message)));
        Ok(Self { changes, findings })
    }
}
