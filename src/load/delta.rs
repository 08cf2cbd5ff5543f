//! How the sources differ from an earlier index of them.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use rayon::prelude::*;

use super::{Result, last_good, package::Job};
use crate::{
    catalog::Catalog,
    finding::Finding,
    index::{Index, Keys},
};

pub struct Delta<'a> {
    /// The packages to read. The largest come first, so that none is left running alone at the end.
    pub changed: Vec<&'a Job<'a>>,
    /// The packages whose files were touched but hold the same, with their new keys.
    pub restamped: Vec<(&'a str, Keys)>,
    /// The packages that the sources no longer hold.
    pub gone: Vec<String>,
    /// The findings that belong to no package.
    pub findings: Vec<Finding>,
    /// Those of `findings` that are new, and say that a file is not read.
    pub unread: Vec<Finding>,
    /// Those of `unread` for which a package that seems to be gone is kept.
    pub held: Vec<Finding>,
    /// Whether a new index would hold the same packages and findings as the earlier one.
    pub has_same_content: bool,
}

impl<'a> Delta<'a> {
    pub fn new(
        jobs: &'a [Job<'a>],
        findings: Vec<Finding>,
        previous: Option<&Index>,
        keeps_last_good: bool,
    ) -> Result<Self> {
        let Some(previous) = previous else {
            return Ok(Self::by_keys(jobs, findings, &HashMap::new()));
        };
        let mut delta = Self::by_keys(jobs, findings, &previous.keys()?);
        let mut stored = previous.catalog_findings()?;
        stored.retain(|finding| finding.package.is_none());
        if keeps_last_good {
            delta.unread = last_good::newly_unread(&stored, &delta.findings);
            delta.keep_unread_packages(previous)?;
        }
        let old_texts = stored.iter().map(Finding::to_string);
        let new_texts = delta.findings.iter().map(Finding::to_string);
        delta.has_same_content =
            delta.changed.is_empty() && delta.gone.is_empty() && old_texts.eq(new_texts);
        Ok(delta)
    }

    /// Sorts the packages by how their keys compare with the `old` ones. A file is read only if
    /// the stamp of its package differs.
    fn by_keys(jobs: &'a [Job<'a>], findings: Vec<Finding>, old: &HashMap<String, Keys>) -> Self {
        let old_keys = |job: &Job| old.get(&job.source.name).copied().unwrap_or_default();
        let is_touched = |job: &&Job| match old_keys(job).stamp {
            Some(stamp) => job.stamp() != Some(stamp),
            None => true,
        };
        let holds_the_same = |job: &&Job| match old_keys(job).fingerprint {
            Some(fingerprint) => job.keys().fingerprint == Some(fingerprint),
            None => false,
        };
        let (same, mut changed): (Vec<&Job>, Vec<&Job>) =
            jobs.par_iter().filter(is_touched).partition(holds_the_same);
        changed.sort_by_cached_key(|job| Reverse(job.source.weight()));

        let mut restamped = Vec::new();
        for job in same {
            let keys = job.keys();
            if keys != old_keys(job) {
                restamped.push((job.source.name.as_str(), keys));
            }
        }
        let present: HashSet<&String> = jobs.iter().map(|job| &job.source.name).collect();
        let gone = old.keys().filter(|name| !present.contains(name));
        Self {
            changed,
            restamped,
            gone: gone.cloned().collect(),
            findings,
            unread: Vec::new(),
            held: Vec::new(),
            has_same_content: false,
        }
    }

    /// Keeps each package that may only seem to be gone, because a file near it is not read now.
    fn keep_unread_packages(&mut self, previous: &Index) -> Result<()> {
        if self.unread.is_empty() {
            return Ok(());
        }
        for name in std::mem::take(&mut self.gone) {
            let old = previous.find_package(&name)?;
            let reasons = last_good::reasons_to_keep(&old, &self.unread);
            if reasons.is_empty() {
                self.gone.push(name);
            }
            self.held.extend(reasons);
        }
        // A finding that keeps a package is not stored. It then counts as new at the next reload,
        // and keeps the package again.
        self.findings.retain(|finding| !self.held.contains(finding));
        Ok(())
    }
}
