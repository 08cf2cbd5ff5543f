//! Writes a new index, from nothing or from a copy of an older one. No reader sees it before it is whole.

use std::path::Path;

use rusqlite::{Connection, backup::Backup, params};

use super::{
    Index, Keys, MIGRATIONS, Prepared, Totals,
    file::Unsealed,
    prepare::{BundleRow, EntryRow},
};
use crate::{
    INDEX_APPLICATION_ID,
    catalog::{Finding, Range, Requirement, Version},
};

/// Why a [`Writer`] failed follows as the cause.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {0}")]
pub struct Unwritable(String);

impl Unwritable {
    pub fn at(path: Option<&Path>) -> Self {
        Self(path.map_or("the temporary index".to_owned(), |path| {
            path.display().to_string()
        }))
    }
}

pub struct Writer {
    connection: Connection,
    file: Option<Unsealed>,
}

/// A database that has no name. SQLite spills it to a file that it unlinks at once.
fn private_database() -> rusqlite::Result<Connection> {
    let folders = [std::env::temp_dir(), "/var/tmp".into(), "/tmp".into()];
    let can_spill = folders
        .iter()
        .any(|folder| tempfile::tempfile_in(folder).is_ok());
    Connection::open(if can_spill { "" } else { ":memory:" })
}

impl Writer {
    /// Without `path`, the index leaves no file behind.
    pub fn create(path: Option<&Path>, base: Option<&Index>) -> anyhow::Result<Self> {
        let file = path.map(Unsealed::beside).transpose()?;
        let copied = file.as_ref().zip(base.and_then(|base| base.file.as_ref()));
        copied
            .map(|(file, base)| file.fill_from(base))
            .transpose()?;
        let mut connection = match &file {
            Some(file) => Connection::open(std::path::absolute(file.temporary.path())?)?,
            None => private_database()?,
        };
        // Nothing needs a journal: on any failure the whole file is thrown away.
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        match base {
            Some(_) if copied.is_some() => {}
            Some(base) => {
                base.with(|base| Ok(Backup::new(base, &mut connection)?.step(-1).map(drop)?))?
            }
            None => connection.pragma_update(None, "application_id", INDEX_APPLICATION_ID)?,
        }
        connection.execute_batch("BEGIN")?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        for (migration, version) in MIGRATIONS.iter().zip(1..).skip(version as usize) {
            connection.execute_batch(migration)?;
            connection.pragma_update(None, "user_version", version)?;
        }
        Ok(Self { connection, file })
    }

    fn run(&self, sql: &str, values: impl rusqlite::Params) -> rusqlite::Result<i64> {
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn remove(&self, name: &str) -> anyhow::Result<()> {
        let mut find = self
            .connection
            .prepare_cached("SELECT id FROM packages WHERE name = ?")?;
        let Some(id) = find
            .query_map([name], |row| row.get::<_, i64>(0))?
            .next()
            .transpose()?
        else {
            return Ok(());
        };
        self.run(
            "DELETE FROM providers WHERE api IN (SELECT id FROM apis WHERE package = ?)",
            [id],
        )?;
        for table in [
            "blobs", "bundles", "channels", "entries", "edges", "apis", "needs",
        ] {
            self.connection
                .execute(&format!("DELETE FROM {table} WHERE package = ?"), [id])?;
        }
        self.run("DELETE FROM packages WHERE id = ?", [id])?;
        Ok(())
    }

    pub fn set_keys(&self, name: &str, keys: Keys) -> anyhow::Result<()> {
        self.run(
            "UPDATE packages SET stamp = ?, fingerprint = ? WHERE name = ?",
            (keys.stamp, keys.fingerprint, name),
        )?;
        Ok(())
    }

    /// Replaces any package of that name.
    pub fn add(&self, package: &Prepared, keys: Keys) -> anyhow::Result<()> {
        let Prepared {
            name,
            default_channel,
            digest,
            record,
            findings,
            custom,
            icon,
            answer,
            overview,
            description,
            ..
        } = package;
        self.remove(name)?;
        let totals = serde_json::to_string(&package.totals)?;
        let id = self.run(
            "INSERT INTO packages (name, default_channel, digest, stamp, fingerprint, totals, record, findings, custom, icon, answer, overview, description)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![name, default_channel, digest.as_bytes(), keys.stamp, keys.fingerprint, totals, record, findings, custom, icon, answer, overview, description],
        )?;
        let mut bundles = Vec::new();
        for BundleRow {
            name,
            version,
            inline_size,
            summary,
            csv,
            csv_metadata,
            objects,
            related_images,
        } in &package.bundles
        {
            bundles.push(self.run(
                "INSERT INTO bundles (package, name, version, inline_size, summary, csv, csv_metadata, objects, related_images)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![id, name, version, inline_size, summary, csv, csv_metadata, objects, related_images],
            )?);
        }
        for (
            EntryRow {
                channel,
                entry,
                bundle,
                depth,
            },
            number,
        ) in package.entries.iter().zip(0_i64..)
        {
            let skips = serde_json::to_string(&entry.skips)?;
            self.run(
                "INSERT INTO entries (package, number, channel, name, bundle, depth, replaces, skips, skip_range) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![id, number, channel, entry.name, bundles[*bundle], depth, entry.replaces, skips, entry.skip_range],
            )?;
            if *depth == Some(0) {
                self.run(
                    "INSERT INTO channels (package, name, head) VALUES (?, ?, ?)",
                    (id, channel, number),
                )?;
            }
            for older in entry.predecessors() {
                self.run(
                    "INSERT OR IGNORE INTO edges (older, package, entry) VALUES (?, ?, ?)",
                    (older, id, number),
                )?;
            }
        }
        for (api, providers) in &package.apis {
            let api = self.run(
                "INSERT INTO apis (api_group, version, kind, package) VALUES (?, ?, ?, ?)",
                (&api.group, &api.version, &api.kind, id),
            )?;
            let mut insert = self
                .connection
                .prepare_cached("INSERT OR IGNORE INTO providers (api, bundle) VALUES (?, ?)")?;
            providers
                .iter()
                .try_for_each(|place| insert.execute((api, bundles[*place])).map(drop))?;
        }
        for blob in &package.blobs {
            self.run(
                "INSERT INTO blobs (package, number, base, data) VALUES (?, ?, ?, ?)",
                (id, blob.number, blob.base, &blob.data),
            )?;
        }
        for need in &package.needs {
            let (requirement, finding) = (
                serde_json::to_string(&need.requirement)?,
                serde_json::to_string(&need.finding)?,
            );
            self.run(
                "INSERT INTO needs (package, requirement, finding) VALUES (?, ?, ?)",
                (id, requirement, finding),
            )?;
        }
        Ok(())
    }

    /// The findings of the needs that no package of this catalog meets.
    pub fn unmet_needs(&self) -> anyhow::Result<Vec<Finding>> {
        let mut needs = self.connection.prepare(
            "SELECT requirement, finding FROM needs JOIN packages p ON p.id = package ORDER BY p.name, needs.rowid",
        )?;
        let mut apis = self
            .connection
            .prepare("SELECT 1 FROM apis WHERE api_group = ? AND version = ? AND kind = ?")?;
        let mut versions = self.connection.prepare(
            "SELECT version FROM packages p JOIN bundles ON package = p.id WHERE p.name = ?",
        )?;
        let mut unmet = Vec::new();
        for row in needs.query_map([], |row| {
            Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?))
        })? {
            let (requirement, finding) = row?;
            let is_met = match serde_json::from_str(&requirement)? {
                Requirement::Api(api) => apis.exists((api.group, api.version, api.kind))?,
                Requirement::Package { name, range } => {
                    // A range that does not parse has a finding of its own.
                    let Ok(range) = range.parse::<Range>() else {
                        continue;
                    };
                    let versions = versions.query_map([name], |row| row.get::<_, String>(0))?;
                    versions.flatten().any(|version| {
                        version
                            .parse::<Version>()
                            .is_ok_and(|version| range.contains(&version))
                    })
                }
            };
            if !is_met {
                unmet.push(serde_json::from_str(&finding)?);
            }
        }
        Ok(unmet)
    }

    /// `findings` are those that no single package yields. A file is not in place until [`Index::persist`].
    pub fn finish(self, findings: &[Finding]) -> anyhow::Result<Index> {
        let (mut digest, mut totals) = (blake3::Hasher::new(), Totals::of_findings(findings));
        let mut packages = self.connection.prepare(
            "SELECT totals, digest, answer NOT NULL OR custom NOT NULL FROM packages ORDER BY name",
        )?;
        for row in packages.query_map([], |row| {
            Ok((
                row.get::<_, String>(0)?,
                row.get::<_, [u8; 32]>(1)?,
                row.get(2)?,
            ))
        })? {
            let (own_totals, own_digest, is_visible) = row?;
            totals += serde_json::from_str(&own_totals)?;
            if is_visible {
                digest.update(&own_digest);
            }
        }
        drop(packages);
        self.run("DELETE FROM catalog", [])?;
        let row = (
            digest.finalize().to_string(),
            serde_json::to_string(&totals)?,
            serde_json::to_string(findings)?,
        );
        self.run(
            "INSERT INTO catalog (digest, totals, findings) VALUES (?, ?, ?)",
            row,
        )?;
        self.connection.execute_batch("COMMIT")?;
        match self.file {
            None => Index::new(self.connection, None),
            Some(file) => {
                self.connection.close().map_err(|(_, error)| error)?;
                file.seal()
            }
        }
    }
}
