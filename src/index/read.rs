//! The model, read back from an index.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use anyhow::Context;
use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;

use super::{
    Index,
    blobs::{self, Number},
    prepare::{Content, Record},
};
use crate::catalog::{
    Bundle, Finding, Icon, Json, Manifest, Miss, Origin, Overview, Package, suggest,
};

/// What tells whether a package must be read again. `None` never matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    pub stamp: Option<[u8; 32]>,
    pub fingerprint: Option<[u8; 32]>,
}

pub(super) fn column<T: rusqlite::types::FromSql>(
    connection: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
) -> anyhow::Result<Vec<T>> {
    Ok(connection
        .prepare_cached(sql)?
        .query_map(values, |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

pub(super) fn served_names(connection: &Connection) -> anyhow::Result<Vec<String>> {
    column(
        connection,
        "SELECT name FROM packages WHERE answer NOT NULL ORDER BY name",
        [],
    )
}

/// The JSON blob that one of a package's columns refers to.
pub(super) fn attachment<T: DeserializeOwned>(
    connection: &Connection,
    package: &str,
    column: &str,
) -> anyhow::Result<Option<T>> {
    let mut find = connection.prepare_cached(&format!(
        "SELECT id, {column} FROM packages WHERE name = ? AND {column} NOT NULL"
    ))?;
    let found = find
        .query_row([package], |row| Ok((row.get(0)?, row.get(1)?)))
        .optional()?;
    found
        .map(|(id, number)| {
            Ok(serde_json::from_slice(&blobs::read(
                connection, id, number,
            )?)?)
        })
        .transpose()
}

/// A package whose manifests are read on demand.
pub struct Stored<'a> {
    pub package: Package,
    texts: Texts<'a>,
    contents: Vec<Content>,
}

struct Texts<'a> {
    index: &'a Index,
    /// The package's.
    id: i64,
}

impl Stored<'_> {
    /// The bundle at this place of `package.bundles`, with its manifests.
    pub fn whole_bundle(&self, place: usize) -> anyhow::Result<Bundle> {
        let (bundle, content) = self
            .package
            .bundles
            .get(place)
            .zip(self.contents.get(place))
            .context("there is no such bundle")?;
        let mut bundle = bundle.clone();
        self.texts.fill(&mut bundle, content, &mut HashMap::new())?;
        Ok(bundle)
    }
}

impl Texts<'_> {
    /// Bundles share the texts in `known`. The lock is taken for each text, so that other calls go on.
    fn fill(
        &self,
        bundle: &mut Bundle,
        content: &Content,
        known: &mut HashMap<Number, Json>,
    ) -> anyhow::Result<()> {
        let mut text = |number: Number| {
            let read = || {
                self.index
                    .with(|connection| blobs::read_text(connection, self.id, number))
            };
            anyhow::Ok(match known.entry(number) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => new.insert(Json::from_compact(read()?)).clone(),
            })
        };
        for (number, file) in &content.manifests {
            bundle.manifests.push(Manifest {
                json: text(*number)?,
                origin: Origin::file(file.clone()),
            });
        }
        bundle.csv_metadata = content.csv_metadata.map(text).transpose()?;
        Ok(())
    }
}

impl Index {
    /// Every package that the sources hold, served or not.
    pub fn names(&self) -> anyhow::Result<Vec<String>> {
        self.with(|connection| column(connection, "SELECT name FROM packages ORDER BY name", []))
    }

    /// Of the served packages, by name.
    pub fn overviews(&self) -> anyhow::Result<Vec<Overview>> {
        let sql = "SELECT overview FROM packages WHERE overview NOT NULL ORDER BY name";
        let rows: Vec<String> = self.with(|connection| column(connection, sql, []))?;
        Ok(rows
            .iter()
            .map(|json| serde_json::from_str(json))
            .collect::<Result<_, _>>()?)
    }

    pub fn keys(&self) -> anyhow::Result<HashMap<String, Keys>> {
        self.with(|connection| {
            let mut all = connection.prepare("SELECT name, stamp, fingerprint FROM packages")?;
            let rows = all.query_map([], |row| {
                Ok((
                    row.get(0)?,
                    Keys {
                        stamp: row.get(1)?,
                        fingerprint: row.get(2)?,
                    },
                ))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Of what each package serves.
    pub fn digests(&self) -> anyhow::Result<HashMap<String, [u8; 32]>> {
        self.with(|connection| {
            let mut all =
                connection.prepare("SELECT name, digest FROM packages WHERE answer NOT NULL")?;
            Ok(all
                .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect::<Result<_, _>>()?)
        })
    }

    pub fn icon(&self, package: &str) -> anyhow::Result<Option<Icon>> {
        self.with(|connection| attachment(connection, package, "icon"))
    }

    /// Fails with a [`Miss`] if there is none.
    pub fn stored(&self, name: &str) -> anyhow::Result<Stored<'_>> {
        self.with(|connection| {
            let Some(Record::<Package> {
                mut package,
                contents,
            }) = attachment(connection, name, "record")?
            else {
                let hint =
                    suggest::hint(name, served_names(connection)?.iter().map(String::as_str));
                return Err(Miss(format!("there is no package {name:?}{hint}")).into());
            };
            package.icon = attachment(connection, name, "icon")?;
            package.custom = attachment(connection, name, "custom")?.unwrap_or_default();
            let id =
                connection.query_row("SELECT id FROM packages WHERE name = ?", [name], |row| {
                    row.get(0)
                })?;
            Ok(Stored {
                package,
                texts: Texts { index: self, id },
                contents,
            })
        })
    }

    /// A package, with manifests for the bundles that `wants` picks.
    pub fn package(&self, name: &str, wants: impl Fn(&Bundle) -> bool) -> anyhow::Result<Package> {
        let (
            Stored {
                mut package,
                texts,
                contents,
            },
            mut known,
        ) = (self.stored(name)?, HashMap::new());
        let mut wanted = package
            .all_bundles_mut()
            .zip(&contents)
            .filter(|(bundle, _)| wants(bundle));
        wanted.try_for_each(|(bundle, content)| texts.fill(bundle, content, &mut known))?;
        drop(wanted);
        Ok(package)
    }

    /// A whole package. One that is absent is the same as one that is not served.
    pub fn package_or_empty(&self, name: &str) -> anyhow::Result<Package> {
        self.package(name, |_| true)
            .or_else(|error| error.downcast::<Miss>().map(|_| Package::default()))
    }

    pub fn findings_of(&self, package: &str) -> anyhow::Result<Vec<Finding>> {
        Ok(self
            .with(|connection| attachment(connection, package, "findings"))?
            .unwrap_or_default())
    }

    /// Those that no single package yields.
    pub fn catalog_findings(&self) -> anyhow::Result<Vec<Finding>> {
        let json: String = self.with(|connection| {
            Ok(connection.query_row("SELECT findings FROM catalog", [], |row| row.get(0))?)
        })?;
        Ok(serde_json::from_str(&json)?)
    }

    /// All of them, by package and then in the order of the files.
    pub fn findings(&self) -> anyhow::Result<Vec<Finding>> {
        let mut findings = self.catalog_findings()?;
        for name in self.names()? {
            findings.extend(self.findings_of(&name)?);
        }
        findings.sort_by(|a, b| {
            (&a.package, a.file(), a.line()).cmp(&(&b.package, b.file(), b.line()))
        });
        // A broken file that holds several packages is reported by each.
        let mut seen = HashSet::new();
        findings.retain(|finding| {
            finding.origin.is_none() || !finding.left_out || seen.insert(finding.to_string())
        });
        Ok(findings)
    }
}
