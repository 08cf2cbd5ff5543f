//! The SQLite index: the store that every answer comes from.
//!
//! [`Prepared`] turns a package into rows, and a [`Writer`] stores them. The finished [`Index`]
//! gives the registry API's answers, and the model back. Nothing here knows source formats or the
//! terminal.

mod answer;
mod blobs;
mod error;
mod file;
mod format;
mod miss;
mod prepare;
mod read;
mod record;
mod sql;
mod summary;
mod write;

use std::sync::{Mutex, PoisonError};

use rusqlite::Connection;

use self::error::Result;
pub use self::{
    answer::{Page, Query},
    error::Error,
    file::{Existing, FileState},
    prepare::Prepared,
    read::{Keys, Stored},
    summary::Totals,
    write::Writer,
};

/// A finished index. It never changes: a reload makes another.
pub struct Index {
    /// It is opened before the index is published, so a later rename or delete does not touch it.
    connection: Mutex<Connection>,
    /// A private database has no file.
    file: Option<file::Sealed>,
    /// The digest of what it serves. The same content has the same digest, wherever and however it
    /// was built.
    pub digest: String,
    pub totals: Totals,
    /// An index that a server keeps has a hash of the sources and flags that it was made of.
    pub recipe: Option<String>,
}

impl Index {
    fn new(connection: Connection, file: Option<file::Sealed>) -> Result<Self> {
        /// The cache is small, because the kernel caches the file as well.
        const CACHE_KIB: i32 = 512;
        let (digest, totals): (String, String) =
            connection.query_row("SELECT digest, totals FROM catalog", [], |row| {
                row.try_into()
            })?;
        // SQLite takes a negative size as KiB, and a positive one as pages.
        connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
        connection.set_prepared_statement_cache_capacity(32);
        let record::SummaryRecord { totals, recipe } = serde_json::from_str(&totals)?;
        Ok(Self {
            connection: Mutex::new(connection),
            file,
            digest,
            totals: totals.into(),
            recipe,
        })
    }

    /// Runs a query, and fails if the file has been overwritten. The file is checked after the
    /// query, so that the check covers every page that was read.
    fn with<T>(&self, mut query: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        /// The repeats end, so that a file that is touched without pause still gives answers.
        const MOST_REPEATS: usize = 2;
        let connection = self
            .connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut outcome = query(&connection);
        let Some(file) = &self.file else {
            return outcome;
        };
        if matches!(outcome, Err(Error::Sql(_))) && file.is_untouched() {
            file.distrust();
        }
        for _ in 0..MOST_REPEATS {
            if file.is_untouched() {
                return outcome;
            }
            file.check_content()?;
            // The file is whole now, but SQLite may have cached pages from a moment when it was not.
            connection.execute_batch("PRAGMA shrink_memory")?;
            outcome = query(&connection);
        }
        outcome
    }

    fn is_untouched(&self) -> bool {
        self.file.as_ref().is_none_or(file::Sealed::is_untouched)
    }

    /// Whether it can answer. It cannot once its file has been overwritten in place.
    pub fn is_sound(&self) -> bool {
        self.is_untouched() || self.with(|_| Ok(())).is_ok()
    }

    /// The state of its file if it is not sound, so that a caller can tell when that changes again.
    pub fn damage(&self) -> Option<FileState> {
        let file = self.file.as_ref()?;
        (!self.is_sound()).then(|| file.state())
    }
}

#[cfg(test)]
mod tests {
    use super::Query;

    #[test]
    fn a_panic_costs_only_its_call() {
        let index = crate::testing::index(1, 1);
        let panicked = std::thread::scope(|scope| {
            let call = scope.spawn(|| index.with::<()>(|_| panic!("a bug")));
            call.join().is_err()
        });
        assert!(panicked);
        assert!(index.answer(&Query::Package("p0".to_owned())).is_ok());
    }
}
