//! The SQLite index: the store that every answer comes from.
//!
//! Nothing here knows source formats or the terminal.

mod answer;
mod blobs;
mod file;
mod miss;
mod prepare;
mod read;
mod write;

use std::{
    ops::AddAssign,
    sync::{Mutex, PoisonError},
};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

pub use self::{
    answer::{Page, Query},
    file::Existing,
    prepare::Prepared,
    read::Keys,
    write::{Unwritable, Writer},
};

/// The position of each is the format version that it leads to, less one.
const MIGRATIONS: &[&str] = &[include_str!("../../migrations/0001_catalog.sql")];

/// A finished index. It never changes: a reload makes another.
pub struct Index {
    /// Opened before the index is published, so a later rename or delete does not touch it.
    connection: Mutex<Connection>,
    /// `None` for a private database.
    file: Option<file::Sealed>,
    /// Of what it serves: the same for the same content, wherever and however it was built.
    pub digest: String,
    pub totals: Totals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub packages: usize,
    pub channels: usize,
    pub bundles: usize,
    pub errors: usize,
    pub warnings: usize,
    /// Errors that left something out.
    pub losses: usize,
}

impl Index {
    fn new(connection: Connection, file: Option<file::Sealed>) -> anyhow::Result<Self> {
        let (digest, totals): (String, String) =
            connection.query_row("SELECT digest, totals FROM catalog", [], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        // In KiB. The kernel caches the file as well.
        connection.pragma_update(None, "cache_size", -512)?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Self {
            connection: Mutex::new(connection),
            file,
            digest,
            totals: serde_json::from_str(&totals)?,
        })
    }

    fn with<T>(&self, query: impl FnOnce(&Connection) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.checked(query(
            &self
                .connection
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        ))
    }

    /// The file is checked after a query, so that this covers every page that was read.
    fn checked<T>(&self, outcome: anyhow::Result<T>) -> anyhow::Result<T> {
        self.file
            .as_ref()
            .map(file::Sealed::check_untouched)
            .transpose()?;
        outcome
    }
}

impl Totals {
    fn of_findings(findings: &[crate::catalog::Finding]) -> Self {
        let count =
            |test: fn(&&crate::catalog::Finding) -> bool| findings.iter().filter(test).count();
        Self {
            errors: count(|finding| finding.is_error()),
            warnings: count(|finding| finding.severity == crate::catalog::Severity::Warning),
            losses: count(|finding| finding.left_out),
            ..Self::default()
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.packages += other.packages;
        self.channels += other.channels;
        self.bundles += other.bundles;
        self.errors += other.errors;
        self.warnings += other.warnings;
        self.losses += other.losses;
    }
}

#[cfg(test)]
mod tests {
    use super::Query;

    #[test]
    fn a_panic_costs_only_its_call() {
        let index = crate::testing::index(1, 1);
        assert!(
            std::thread::scope(|scope| scope
                .spawn(|| index.with::<()>(|_| panic!("a bug")))
                .join())
            .is_err()
        );
        assert!(index.answer(&Query::Package("p0".to_owned())).is_ok());
    }
}
