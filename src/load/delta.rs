//! How the sources differ from an earlier index of them.

use std::collections::HashSet;

use rayon::prelude::*;

use super::{package::Job, reload};
use crate::{
    catalog::Finding,
    index::{Index, Keys},
};

pub struct Delta<'a> {
    /// To be read. The largest come first, so that none is left running alone at the end.
    pub changed: Vec<&'a Job<'a>>,
    /// Packages whose files were touched, but hold the same.
    pub restamped: Vec<(&'a str, Keys)>,
    pub gone: Vec<String>,
    /// Those that belong to no package.
    pub findings: Vec<Finding>,
    /// Why packages that seem gone are kept.
    pub held: Vec<Finding>,
    pub has_same_content: bool,
}

impl<'a> Delta<'a> {
    pub fn new(
        jobs: &'a [Job<'a>],
        mut findings: Vec<Finding>,
        previous: Option<&Index>,
        keeps_last_good: bool,
    ) -> anyhow::Result<Self> {
        let old = previous.map(Index::keys).transpose()?.unwrap_or_default();
        let known = |job: &Job| old.get(&job.unit.name).copied().unwrap_or_default();
        let touched = jobs.par_iter().filter(|job| {
            known(job)
                .stamp
                .is_none_or(|stamp| Some(stamp) != job.stamp())
        });
        let (same, mut changed): (Vec<&Job>, Vec<&Job>) = touched.partition(|job| {
            known(job)
                .fingerprint
                .is_some_and(|print| Some(print) == job.keys().fingerprint)
        });
        changed.sort_by_cached_key(|job| std::cmp::Reverse(job.unit.weight()));
        let restamped = same
            .into_iter()
            .map(|job| (&*job.unit.name, job.keys()))
            .filter(|(name, keys)| old.get(*name) != Some(keys))
            .collect();

        let present: HashSet<&String> = jobs.iter().map(|job| &job.unit.name).collect();
        let mut gone: Vec<String> = old
            .keys()
            .filter(|name| !present.contains(name))
            .cloned()
            .collect();
        let mut stored = previous
            .map(Index::catalog_findings)
            .transpose()?
            .unwrap_or_default();
        stored.retain(|finding| finding.package.is_none());
        // A file too broken to name its package may be the one that is gone.
        let held = if keeps_last_good && !gone.is_empty() {
            reload::new_losses(&stored, &findings)
        } else {
            Vec::new()
        };
        if !held.is_empty() {
            (gone, findings) = (Vec::new(), stored.clone());
        }
        let has_same_findings = stored
            .iter()
            .map(ToString::to_string)
            .eq(findings.iter().map(ToString::to_string));
        Ok(Self {
            has_same_content: changed.is_empty() && gone.is_empty() && has_same_findings,
            changed,
            restamped,
            gone,
            findings,
            held,
        })
    }
}
