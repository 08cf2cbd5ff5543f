//! Writes a new index, from nothing or from a copy of an older one. No reader sees it before it is
//! whole.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use rusqlite::{Connection, OptionalExtension, Params, params};

use super::{
    Index, Keys, Prepared, Result, Totals,
    file::Unsealed,
    format::{IndexFormat, copy_database, private_database},
    prepare::EntryRow,
    record::{FindingRecord, RequirementRecord, SummaryRecord, TotalsRecord, records},
};
use crate::{INDEX_APPLICATION_ID, finding::Finding};

/// An index that is being written. Each of its failures is an [`super::Error::Unwritable`].
pub struct Writer {
    tables: Tables,
    file: Option<Unsealed>,
    path: Option<PathBuf>,
}

impl Writer {
    /// Starts with the packages of `base`. Without a `path`, the index leaves no file behind.
    pub fn create(path: Option<&Path>, base: Option<&Index>) -> Result<Self> {
        let create = || {
            let file = path.map(Unsealed::beside).transpose()?;
            Ok(Self {
                tables: Tables::create(file.as_ref(), base)?,
                file,
                path: path.map(Path::to_owned),
            })
        };
        naming_file(create(), path)
    }

    /// Replaces any package of that name.
    pub fn add(&self, package: &Prepared, keys: Keys) -> Result<()> {
        naming_file(self.tables.add(package, keys), self.path.as_deref())
    }

    pub fn remove(&self, package: &str) -> Result<()> {
        naming_file(self.tables.remove(package), self.path.as_deref())
    }

    pub fn set_keys(&self, package: &str, keys: Keys) -> Result<()> {
        let sql = "UPDATE packages SET stamp = ?, fingerprint = ? WHERE name = ?";
        let outcome = self
            .tables
            .run(sql, (keys.stamp, keys.fingerprint, package));
        naming_file(outcome, self.path.as_deref())
    }

    /// Lets `ask` look at the packages that have been added. That index has no digest or totals yet.
    pub fn inspect<T>(mut self, ask: impl FnOnce(&Index) -> T) -> (Self, T) {
        let unfinished = Index {
            recipe: None,
            connection: Mutex::new(self.tables.0),
            file: None,
            digest: String::new(),
            totals: Totals::default(),
        };
        let answer = ask(&unfinished);
        let connection = unfinished.connection.into_inner();
        self.tables = Tables(connection.unwrap_or_else(PoisonError::into_inner));
        (self, answer)
    }

    /// Ends the index with the findings that no single package yields. Its file is not in place
    /// until [`Index::persist`].
    pub fn finish(self, findings: &[Finding], recipe: Option<&str>) -> Result<Index> {
        let finish = || {
            let connection = self.tables.commit(findings, recipe)?;
            let Some(file) = self.file else {
                return Index::new(connection, None);
            };
            connection.close().map_err(|(_, error)| error)?;
            file.seal()
        };
        naming_file(finish(), self.path.as_deref())
    }
}

fn naming_file<T>(outcome: Result<T>, path: Option<&Path>) -> Result<T> {
    outcome.map_err(|error| error.while_writing(path))
}

/// The tables of the new index, inside the one transaction that writes them.
struct Tables(Connection);

impl Tables {
    fn create(file: Option<&Unsealed>, mut base: Option<&Index>) -> Result<Self> {
        let is_new = base.is_none();
        // Copying a file is quicker than copying the database page by page.
        if let (Some(file), Some(index)) = (file, base)
            && let Some(sealed) = &index.file
        {
            index.with(|_| file.fill_from(sealed))?;
            base = None;
        }
        let mut connection = match file {
            Some(file) => Connection::open(file.staged_path()?)?,
            None => private_database()?,
        };
        // Nothing needs a journal, because on any failure the whole file is thrown away.
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        if let Some(base) = base {
            base.with(|base| copy_database(base, &mut connection))?;
        }
        if is_new {
            connection.pragma_update(None, "application_id", INDEX_APPLICATION_ID)?;
        }
        connection.execute_batch("BEGIN")?;
        IndexFormat::LATEST.migrate(&connection)?;
        Ok(Self(connection))
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    /// Inserts one row, and gives its id.
    fn insert(&self, sql: &str, values: impl Params) -> Result<i64> {
        Ok(self.0.prepare_cached(sql)?.insert(values)?)
    }

    fn remove(&self, package: &str) -> Result<()> {
        const BY_PACKAGE: [&str; 7] = [
            "blobs", "bundles", "channels", "entries", "edges", "apis", "needs",
        ];
        let sql = "SELECT id FROM packages WHERE name = ?";
        let mut find = self.0.prepare_cached(sql)?;
        let found = find.query_row([package], |row| row.get::<_, i64>(0));
        let Some(id) = found.optional()? else {
            return Ok(());
        };
        let sql = "DELETE FROM providers WHERE api IN (SELECT id FROM apis WHERE package = ?)";
        self.run(sql, [id])?;
        for table in BY_PACKAGE {
            let sql = format!("DELETE FROM {table} WHERE package = ?");
            self.0.execute(&sql, [id])?;
        }
        self.run("DELETE FROM packages WHERE id = ?", [id])
    }

    fn add(&self, package: &Prepared, keys: Keys) -> Result<()> {
        self.remove(&package.name)?;
        let id = self.add_package(package, keys)?;
        let bundle_ids = self.add_bundles(id, package)?;
        for (row, number) in package.entries.iter().zip(0..) {
            self.add_entry(id, number, row, bundle_ids[row.bundle])?;
        }
        for (api, providers) in &package.apis {
            let sql = "INSERT INTO apis (api_group, version, kind, package) VALUES (?, ?, ?, ?)";
            let api_id = self.insert(sql, (&api.group, &api.version, &api.kind, id))?;
            let sql = "INSERT OR IGNORE INTO providers (api, bundle) VALUES (?, ?)";
            let mut insert = self.0.prepare_cached(sql)?;
            for place in providers {
                insert.execute((api_id, bundle_ids[*place]))?;
            }
        }
        for blob in &package.blobs {
            let sql = "INSERT INTO blobs (package, number, base, data) VALUES (?, ?, ?, ?)";
            self.run(sql, (id, blob.number, blob.base, &blob.data))?;
        }
        for need in &package.needs {
            let requirement = serde_json::to_string(&RequirementRecord::from(&need.requirement))?;
            let finding = serde_json::to_string(&FindingRecord::from(&need.finding))?;
            let sql = "INSERT INTO needs (package, requirement, finding) VALUES (?, ?, ?)";
            self.run(sql, (id, requirement, finding))?;
        }
        Ok(())
    }

    fn add_package(&self, package: &Prepared, keys: Keys) -> Result<i64> {
        self.insert(
            "INSERT INTO packages (name, default_channel, digest, stamp, fingerprint, totals,
                                   record, findings, custom, icon, answer, overview, description)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                package.name,
                package.default_channel,
                package.digest.as_bytes(),
                keys.stamp,
                keys.fingerprint,
                serde_json::to_string(&TotalsRecord::from(&package.totals))?,
                package.record,
                package.findings,
                package.custom,
                package.icon,
                package.answer,
                package.overview,
                package.description,
            ],
        )
    }

    /// Gives the id of each bundle, in the order of the package's bundles.
    fn add_bundles(&self, package_id: i64, package: &Prepared) -> Result<Vec<i64>> {
        let sql = "INSERT INTO bundles (package, name, version, inline_size, summary, csv,
                                        csv_metadata, objects, related_images)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let mut ids = Vec::new();
        for bundle in &package.bundles {
            let values = params![
                package_id,
                bundle.name,
                bundle.version,
                bundle.inline_size,
                bundle.summary,
                bundle.csv,
                bundle.csv_metadata,
                bundle.objects,
                bundle.related_images,
            ];
            ids.push(self.insert(sql, values)?);
        }
        Ok(ids)
    }

    fn add_entry(
        &self,
        package_id: i64,
        number: i64,
        row: &EntryRow,
        bundle_id: i64,
    ) -> Result<()> {
        self.run(
            "INSERT INTO entries (package, number, channel, name, bundle, depth, replaces, skips,
                                  skip_range)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                package_id,
                number,
                row.channel,
                row.entry.name,
                bundle_id,
                row.depth,
                row.entry.replaces,
                serde_json::to_string(&row.entry.skips)?,
                row.entry.skip_range,
            ],
        )?;
        let is_head = row.depth == Some(0);
        if is_head {
            let sql = "INSERT INTO channels (package, name, head) VALUES (?, ?, ?)";
            self.run(sql, (package_id, &row.channel, number))?;
        }
        for older in row.entry.predecessors() {
            let sql = "INSERT OR IGNORE INTO edges (older, package, entry) VALUES (?, ?, ?)";
            self.run(sql, (older, package_id, number))?;
        }
        Ok(())
    }

    /// Writes the one row about the whole catalog, and ends the transaction.
    fn commit(self, findings: &[Finding], recipe: Option<&str>) -> Result<Connection> {
        let (digest, mut totals) = self.sum_of_packages()?;
        totals += Totals::of_findings(findings);
        let summary = SummaryRecord {
            totals: TotalsRecord::from(&totals),
            recipe: recipe.map(str::to_owned),
        };
        self.run("DELETE FROM catalog", [])?;
        self.run(
            "INSERT INTO catalog (digest, totals, findings) VALUES (?, ?, ?)",
            params![
                digest.to_string(),
                serde_json::to_string(&summary)?,
                serde_json::to_string(&records::<_, FindingRecord>(findings))?,
            ],
        )?;
        self.0.execute_batch("COMMIT")?;
        Ok(self.0)
    }

    /// The digest of what clients can see, and the totals of all packages.
    fn sum_of_packages(&self) -> Result<(blake3::Hash, Totals)> {
        let mut packages = self.0.prepare(
            "SELECT totals, digest, answer NOT NULL OR custom NOT NULL FROM packages ORDER BY name",
        )?;
        let mut digest = blake3::Hasher::new();
        let mut totals = Totals::default();
        for row in packages.query_map([], |row| row.try_into())? {
            let (own_totals, own_digest, is_visible): (String, [u8; 32], bool) = row?;
            totals += serde_json::from_str::<TotalsRecord>(&own_totals)?.into();
            if is_visible {
                digest.update(&own_digest);
            }
        }
        Ok((digest.finalize(), totals))
    }
}
