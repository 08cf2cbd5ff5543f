//! What a reload has changed.

use std::collections::BTreeSet;

use super::{Result, last_good};
use crate::{diff, finding::Finding, index::Index};

pub struct Reloaded {
    /// The name of each package that is served differently now, with its changes.
    pub changes: Vec<(String, Vec<diff::Change>)>,
    /// The findings that were not there before.
    pub findings: Vec<Finding>,
}

impl Reloaded {
    pub(super) fn between(old: &Index, new: &Index) -> Result<Self> {
        Ok(Self {
            changes: changes(old, new)?,
            findings: new_findings(old, new)?,
        })
    }
}

fn changes(old: &Index, new: &Index) -> Result<Vec<(String, Vec<diff::Change>)>> {
    let old_digests = old.digests()?;
    let new_digests = new.digests()?;
    let names: BTreeSet<&String> = old_digests.keys().chain(new_digests.keys()).collect();
    let mut changes = Vec::new();
    for name in names {
        if old_digests.get(name) != new_digests.get(name) {
            let before = old.package_or_empty(name)?;
            let after = new.package_or_empty(name)?;
            changes.push((name.clone(), diff::changes(name, &before, &after)));
        }
    }
    Ok(changes)
}

pub(super) fn new_findings(old: &Index, new: &Index) -> Result<Vec<Finding>> {
    let old_keys = old.keys()?;
    let new_keys = new.keys()?;
    let mut before = old.catalog_findings()?;
    let mut after = new.catalog_findings()?;
    for name in new.names()? {
        // The same content gives the same findings, so those of most packages need not be read.
        let old_fingerprint = old_keys.get(&name).map(|keys| keys.fingerprint);
        let new_fingerprint = new_keys.get(&name).map(|keys| keys.fingerprint);
        if old_fingerprint != new_fingerprint {
            before.extend(old.findings_of(&name)?);
            after.extend(new.findings_of(&name)?);
        }
    }
    Ok(last_good::newly_found(&before, &after))
}
