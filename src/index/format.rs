//! The versions of the index's format, and the migrations that lead from each to the next.
//!
//! A file of an older format is never changed, because it may lie in a read-only image. It is
//! copied into a private database, and the copy is migrated.

use rusqlite::{Connection, backup::Backup};

use super::Result;

/// A format is the list of migrations that builds it, and its version is the length of that list.
#[derive(Clone, Copy)]
pub struct IndexFormat(&'static [Migration]);

/// Most migrations just run a file of SQL. One that changes the records in the compressed blobs
/// needs code.
type Migration = fn(&Connection) -> Result<()>;

fn create_tables(connection: &Connection) -> Result<()> {
    Ok(connection.execute_batch(include_str!("../../migrations/0001_catalog.sql"))?)
}

impl IndexFormat {
    /// The format that this olmcat writes. A released migration is never edited.
    pub const LATEST: Self = Self(&[create_tables]);

    /// The number that is stored as SQLite's `user_version`.
    pub fn version(self) -> u32 {
        self.0.len() as u32
    }

    /// Applies the migrations that the database lacks. An empty database lacks all of them.
    pub fn migrate(self, connection: &Connection) -> Result<()> {
        let applied: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        for (migration, version) in self.0.iter().zip(1..).skip(applied as usize) {
            migration(connection)?;
            connection.pragma_update(None, "user_version", version)?;
        }
        Ok(())
    }

    /// Gives a private copy of `older` in this format.
    pub fn migrated_copy(self, older: &Connection) -> Result<Connection> {
        let mut copy = private_database()?;
        copy_database(older, &mut copy)?;
        self.migrate(&copy)?;
        Ok(copy)
    }
}

/// Opens a database that has no name. SQLite spills it to a file that it unlinks at once, and it
/// stays in memory where no temporary folder is writable.
pub fn private_database() -> rusqlite::Result<Connection> {
    let folders = [std::env::temp_dir(), "/var/tmp".into(), "/tmp".into()];
    let can_spill = folders
        .iter()
        .any(|folder| tempfile::tempfile_in(folder).is_ok());
    Connection::open(if can_spill { "" } else { ":memory:" })
}

pub fn copy_database(from: &Connection, to: &mut Connection) -> Result<()> {
    const ALL_PAGES: i32 = -1;
    Backup::new(from, to)?.step(ALL_PAGES)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt, path::Path};

    use super::*;
    use crate::{
        catalog::Package,
        index::{Error, Existing, Index, Query, Writer, blobs, read::column, record::Record},
        testing,
    };

    /// Adds a column, and fills it from the records, which SQL cannot read.
    fn add_column(connection: &Connection) -> Result<()> {
        connection.execute_batch("ALTER TABLE packages ADD COLUMN shouted TEXT")?;
        for id in column::<i64>(connection, "SELECT id FROM packages", [])? {
            let sql = "SELECT record FROM packages WHERE id = ?";
            let number = connection.query_row(sql, [id], |row| row.get(0))?;
            let record: Record = serde_json::from_slice(&blobs::read(connection, id, number)?)?;
            let shouted = Package::from(record.package).name.to_uppercase();
            connection.execute(
                "UPDATE packages SET shouted = ? WHERE id = ?",
                (shouted, id),
            )?;
        }
        Ok(())
    }

    const NEXT: IndexFormat = IndexFormat(&[create_tables, add_column]);

    /// Writes an index of two packages that nobody may change, and gives its bytes.
    fn write_read_only(path: &Path) -> Vec<u8> {
        let writer = Writer::create(Some(path), Some(&testing::index(2, 1))).unwrap();
        writer.finish(&[], None).unwrap().persist().unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o444)).unwrap();
        fs::read(path).unwrap()
    }

    #[test]
    fn an_older_file_is_migrated_in_a_copy_and_gives_the_same_answers() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("old.db");
        let bytes = write_read_only(&path);

        let Existing::Sound(migrated) = Existing::in_format(&path, NEXT).unwrap() else {
            panic!("the older index did not open");
        };

        let shouted: Vec<String> = migrated
            .column("SELECT shouted FROM packages ORDER BY name", [])
            .unwrap();
        assert_eq!(shouted, ["P0", "P1"]);
        let listing = |index: &Index| {
            let everything = Query::Bundles(String::new(), 0);
            index.answer(&everything).unwrap().frames
        };
        assert_eq!(listing(&migrated), listing(&Index::open(&path).unwrap()));
        assert_eq!(fs::read(&path).unwrap(), bytes);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_migration_that_fails_leaves_the_file_as_it_was() {
        fn fail(connection: &Connection) -> Result<()> {
            Ok(connection.execute_batch("DELETE FROM blobs; DROP TABLE no")?)
        }
        const BROKEN: IndexFormat = IndexFormat(&[create_tables, fail]);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("old.db");
        let bytes = write_read_only(&path);

        let opened = Existing::in_format(&path, BROKEN).unwrap();

        assert!(matches!(opened, Existing::Damaged(Error::Sql(_))));
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}
