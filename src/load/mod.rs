//! Runs sources through the checks into an index, and publishes the result as it changes.
//!
//! Nothing here knows gRPC, HTTP or the terminal.

mod build;
mod changes;
mod delta;
mod export;
mod open;
mod package;
mod reload;
mod snapshot;
mod watch;

use std::{path::Path, sync::Arc};

pub use self::{
    build::{Build, Built},
    changes::Changes,
    export::{Edit, each_blob},
    open::{open, pull_bundle},
    reload::Reloaded,
    snapshot::{Publisher, Snapshot, Snapshots},
    watch::Triggers,
};
use crate::{
    catalog::{Code, Finding, Miss, suggest},
    check,
    index::Index,
    source::{self, Fetch, Root, Sources, Unit},
};

#[derive(Clone, Default)]
pub struct Request {
    pub roots: Vec<Root>,
    pub source: source::Options,
    pub changes: Changes,
    pub check: check::Options,
    /// Reads just this package.
    pub only: Option<String>,
}

/// Is told the bytes read so far, and the total.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

impl Request {
    /// The index that is the only source, if it can answer as it is.
    fn ready_index(&self) -> Option<&Path> {
        let [root] = &self.roots[..] else { return None };
        root.path().filter(|path| {
            self.changes.is_empty() && self.check == check::Options::default() && Index::is_at(path)
        })
    }

    /// The packages to read, and the overlays for them.
    fn find_packages(&self) -> anyhow::Result<(Sources, Vec<Unit>)> {
        let (
            Sources {
                mut units,
                mut findings,
            },
            on_top,
        ) = (
            self.discover(&self.roots)?,
            self.discover(&self.changes.overlays)?,
        );
        findings.extend(on_top.findings);
        if let ([_, ..], []) = (&self.changes.overlays[..], &on_top.units[..]) {
            findings.push(
                Finding::loss(Code::MissingBundle, "--overlay names no bundle")
                    .help("give it a folder with manifests/ and metadata/, or a bundle image"),
            );
        }
        let (overlays, new): (Vec<Unit>, Vec<Unit>) = on_top
            .units
            .into_iter()
            .partition(|overlay| units.iter().any(|unit| unit.name == overlay.name));
        units.extend(new);
        let error = findings.iter().find(|finding| finding.is_error());
        if let Some(only) = &self.only {
            let hint = suggest::hint(only, units.iter().map(|unit| unit.name.as_str()));
            units.retain(|unit| unit.name == *only);
            let cause = error
                .map(|error| format!("; this may be why: {error}"))
                .unwrap_or_default();
            anyhow::ensure!(
                !units.is_empty(),
                Miss(format!("there is no package {only:?}{hint}{cause}"))
            );
        }
        if units.iter().all(|unit| unit.name.is_empty()) && error.is_none() {
            let sources = suggest::list(self.roots.iter().map(|root| &root.label));
            let help = "a source holds bundle folders (manifests/ and metadata/), package manifests, or a file-based catalog";
            findings.push(
                Finding::error(
                    Code::EmptyCatalog,
                    format!("no package was found in {sources}"),
                )
                .help(help),
            );
        }
        Ok((Sources { units, findings }, overlays))
    }

    fn discover(&self, roots: &[Root]) -> anyhow::Result<Sources> {
        source::discover(roots, &self.source, &|path| {
            stored_packages(&Arc::new(Index::open(path)?))
        })
    }
}

fn stored_packages(index: &Arc<Index>) -> anyhow::Result<Vec<(String, Fetch)>> {
    let with_fetch = |name: String| {
        let (index, key) = (index.clone(), name.clone());
        let fetch: Fetch =
            Box::new(move || Ok((index.package(&key, |_| true)?, index.findings_of(&key)?)));
        (name, fetch)
    };
    Ok(index.names()?.into_iter().map(with_fetch).collect())
}
