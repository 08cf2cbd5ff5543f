//! Runs sources through the checks into an index, and publishes the result as it changes.
//!
//! Nothing here knows gRPC, HTTP or the terminal.

mod build;
mod changes;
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
    check,
    index::Index,
    source::{self, Fetch, Root, Sources},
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
        root.path()
            .filter(|path| self.changes.is_empty() && self.check == check::Options::default() && Index::is_at(path))
    }

    fn discover(&self, roots: &[Root]) -> anyhow::Result<Sources> {
        source::discover(roots, &self.source, &|path| stored_packages(&Arc::new(Index::open(path)?)))
    }
}

fn stored_packages(index: &Arc<Index>) -> anyhow::Result<Vec<(String, Fetch)>> {
    let with_fetch = |name: String| {
        let (index, key) = (index.clone(), name.clone());
        let fetch: Fetch = Box::new(move || Ok((index.package(&key, |_| true)?, index.findings_of(&key)?)));
        (name, fetch)
    };
    Ok(index.names()?.into_iter().map(with_fetch).collect())
}
