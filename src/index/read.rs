//! Reads the model back from an index: packages, their manifests, and findings.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use rusqlite::{Connection, OptionalExtension, Params, types::FromSql};
use serde::de::DeserializeOwned;

use super::{
    Error, Index, Result,
    blobs::{self, Number},
    record::{
        Content, CustomRecord, FindingRecord, IconRecord, OverviewRecord, Record,
        RequirementRecord, models,
    },
};
use crate::{
    catalog::{Bundle, Catalog, Miss, Need, Overview, Package, QueryError},
    finding::{Finding, Origin},
    json::Json,
    kube::{Gvk, Manifest, csv::Icon},
};

/// The hashes that tell whether a package must be read again. An absent one never matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    /// It covers the sizes and times of the package's files, and so is quick to compute.
    pub stamp: Option<[u8; 32]>,
    /// It covers their content.
    pub fingerprint: Option<[u8; 32]>,
}

/// The first column of each row that a query gives.
pub(super) fn column<T: FromSql>(
    connection: &Connection,
    sql: &str,
    values: impl Params,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    let rows = statement.query_map(values, |row| row.get(0))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(super) fn served_names(connection: &Connection) -> Result<Vec<String>> {
    let sql = "SELECT name FROM packages WHERE answer NOT NULL ORDER BY name";
    column(connection, sql, [])
}

/// Decodes the JSON blob whose number is in this column of the package's row.
fn attachment<T: DeserializeOwned>(
    connection: &Connection,
    package: &str,
    column: &str,
) -> Result<Option<T>> {
    let sql = format!("SELECT id, {column} FROM packages WHERE name = ? AND {column} NOT NULL");
    let mut statement = connection.prepare_cached(&sql)?;
    let found = statement.query_row([package], |row| row.try_into());
    let Some((id, number)) = found.optional()? else {
        return Ok(None);
    };
    let json = blobs::read(connection, id, number)?;
    Ok(Some(serde_json::from_slice(&json)?))
}

fn icon(connection: &Connection, package: &str) -> Result<Option<Icon>> {
    Ok(attachment::<IconRecord>(connection, package, "icon")?.map(Icon::from))
}

pub(super) fn custom_blobs(connection: &Connection, package: &str) -> Result<Vec<CustomRecord>> {
    let stored: Option<Vec<CustomRecord>> = attachment(connection, package, "custom")?;
    Ok(stored.into_iter().flatten().collect())
}

/// A package whose manifests are read on demand, so that only one bundle's are in memory at a time.
pub struct Stored<'a> {
    /// Its bundles have no manifests.
    pub package: Package,
    texts: Texts<'a>,
    /// What each bundle holds, in the order of [`Package::all_bundles`].
    contents: Vec<Content>,
}

/// Reads the texts of one package.
struct Texts<'a> {
    index: &'a Index,
    package_id: i64,
}

/// The texts that have been read, so that bundles with the same manifest share its memory.
type Known = HashMap<Number, Json>;

impl Stored<'_> {
    /// One of its bundles, with the manifests. Any other name is an [`Error::Miss`].
    pub fn whole_bundle(&self, name: &str) -> Result<Bundle> {
        self.named_copy(name, &mut Known::new())
    }

    /// Each served bundle that is wanted, with its manifests.
    pub fn whole_bundles_if(
        &self,
        is_wanted: impl Fn(&Bundle) -> bool,
    ) -> impl Iterator<Item = Result<Bundle>> {
        let served = self.package.bundles.iter().zip(&self.contents);
        let wanted = served.filter(move |(bundle, _)| is_wanted(bundle));
        wanted.map(|(bundle, content)| self.filled_copy(bundle, content, &mut Known::new()))
    }

    fn named_copy(&self, name: &str, known: &mut Known) -> Result<Bundle> {
        let mut all = self.package.all_bundles().zip(&self.contents);
        match all.find(|(bundle, _)| bundle.name == name) {
            Some((bundle, content)) => self.filled_copy(bundle, content, known),
            None => Err(Miss::of_bundle(&self.package, name).into()),
        }
    }

    fn filled_copy(&self, bundle: &Bundle, content: &Content, known: &mut Known) -> Result<Bundle> {
        let mut bundle = bundle.clone();
        self.texts.fill(&mut bundle, content, known)?;
        Ok(bundle)
    }

    fn into_whole(mut self) -> Result<Package> {
        let mut known = Known::new();
        for (bundle, content) in self.package.all_bundles_mut().zip(&self.contents) {
            self.texts.fill(bundle, content, &mut known)?;
        }
        Ok(self.package)
    }
}

impl Texts<'_> {
    fn fill(&self, bundle: &mut Bundle, content: &Content, known: &mut Known) -> Result<()> {
        for (number, file) in &content.manifests {
            bundle.manifests.push(Manifest {
                json: self.text(*number, known)?,
                origin: Origin::file(file.clone()),
            });
        }
        if let Some(number) = content.csv_metadata {
            bundle.csv_metadata = Some(self.text(number, known)?);
        }
        Ok(())
    }

    /// The connection is locked anew for each text, so that other calls can go on in between.
    fn text(&self, number: Number, known: &mut Known) -> Result<Json> {
        if let Some(json) = known.get(&number) {
            return Ok(json.clone());
        }
        let text = self
            .index
            .with(|connection| blobs::read_text(connection, self.package_id, number))?;
        let json = Json::from_compact(text);
        known.insert(number, json.clone());
        Ok(json)
    }
}

impl Index {
    pub(super) fn column<T: FromSql>(
        &self,
        sql: &str,
        values: impl Params + Copy,
    ) -> Result<Vec<T>> {
        self.with(|connection| column(connection, sql, values))
    }

    /// Every package that the sources hold, served or not. The empty name is among them if there
    /// are custom blobs that name no package.
    pub fn names(&self) -> Result<Vec<String>> {
        self.column("SELECT name FROM packages ORDER BY name", ())
    }

    /// The overview of each served package, by name.
    pub fn overviews(&self) -> Result<Vec<Overview>> {
        let sql = "SELECT overview FROM packages WHERE overview NOT NULL ORDER BY name";
        let rows: Vec<String> = self.column(sql, ())?;
        rows.iter().map(|json| overview(json)).collect()
    }

    /// The packages of which something is left out, in sorted order.
    pub fn names_with_losses(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM packages WHERE totals ->> 'losses' > 0 ORDER BY name";
        self.column(sql, ())
    }

    /// A package that is not served has no overview.
    pub fn overview(&self, package: &str) -> Result<Option<Overview>> {
        let sql = "SELECT overview FROM packages WHERE name = ? AND overview NOT NULL";
        let rows: Vec<String> = self.column(sql, [package])?;
        rows.first().map(|json| overview(json)).transpose()
    }

    /// The keys that each package was stored with.
    pub fn keys(&self) -> Result<HashMap<String, Keys>> {
        self.with(|connection| {
            let mut all = connection.prepare("SELECT name, stamp, fingerprint FROM packages")?;
            let rows = all.query_map([], |row| {
                let (name, stamp, fingerprint) = row.try_into()?;
                Ok((name, Keys { stamp, fingerprint }))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// The digest of what each served package serves.
    pub fn digests(&self) -> Result<HashMap<String, [u8; 32]>> {
        self.with(|connection| {
            let sql = "SELECT name, digest FROM packages WHERE answer NOT NULL";
            let mut all = connection.prepare(sql)?;
            let rows = all.query_map([], |row| row.try_into())?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    pub fn icon(&self, package: &str) -> Result<Option<Icon>> {
        self.with(|connection| icon(connection, package))
    }

    fn stored_if_present(&self, name: &str) -> Result<Option<Stored<'_>>> {
        self.with(|connection| {
            let Some(Record { package, contents }) = attachment(connection, name, "record")? else {
                return Ok(None);
            };
            let mut package = Package::from(package);
            package.icon = icon(connection, name)?;
            package.custom = models(custom_blobs(connection, name)?);
            let sql = "SELECT id FROM packages WHERE name = ?";
            let texts = Texts {
                index: self,
                package_id: connection.query_row(sql, [name], |row| row.get(0))?,
            };
            Ok(Some(Stored {
                package,
                texts,
                contents,
            }))
        })
    }

    /// One of the packages that [`Index::names`] lists. Any other name is an [`Error::Miss`].
    pub fn stored(&self, name: &str) -> Result<Stored<'_>> {
        match self.stored_if_present(name)? {
            Some(stored) => Ok(stored),
            None => Err(Miss::of_package(name, &self.names()?).into()),
        }
    }

    /// A package with the manifests of all its bundles. One that is absent comes back empty, which
    /// is how a package that is not served looks.
    pub fn package_or_empty(&self, name: &str) -> Result<Package> {
        match self.stored_if_present(name)? {
            Some(stored) => stored.into_whole(),
            None => Ok(Package::default()),
        }
    }

    pub fn findings_of(&self, package: &str) -> Result<Vec<Finding>> {
        let stored = self.with(|connection| attachment(connection, package, "findings"))?;
        Ok(stored.map_or_else(Vec::new, models::<FindingRecord, _>))
    }

    /// What each package requires, by package.
    pub fn needs(&self) -> Result<Vec<Need>> {
        self.with(|connection| {
            let mut rows = connection.prepare(
                "SELECT requirement, finding FROM needs JOIN packages p ON p.id = package
                 ORDER BY p.name, needs.rowid",
            )?;
            let mut needs = Vec::new();
            for row in rows.query_map([], |row| row.try_into())? {
                let (requirement, finding): (String, String) = row?;
                needs.push(Need {
                    requirement: serde_json::from_str::<RequirementRecord>(&requirement)?.into(),
                    finding: serde_json::from_str::<FindingRecord>(&finding)?.into(),
                });
            }
            Ok(needs)
        })
    }

    /// The findings that no single package yields, such as an unmet dependency.
    pub fn catalog_findings(&self) -> Result<Vec<Finding>> {
        let json: String = self.with(|connection| {
            Ok(connection.query_row("SELECT findings FROM catalog", [], |row| row.get(0))?)
        })?;
        Ok(models::<FindingRecord, _>(serde_json::from_str(&json)?))
    }

    /// A package's own findings, and those of the whole catalog that name it.
    pub fn findings_about(&self, package: &str) -> Result<Vec<Finding>> {
        let mut findings = self.catalog_findings()?;
        findings.retain(|finding| finding.package.as_deref() == Some(package));
        Ok([self.findings_of(package)?, findings].concat())
    }

    /// All findings, by package and then by file and line.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = self.catalog_findings()?;
        for name in self.names()? {
            findings.extend(self.findings_of(&name)?);
        }
        findings.sort_by(|a, b| {
            (&a.package, a.file(), a.line()).cmp(&(&b.package, b.file(), b.line()))
        });
        // Each package of a broken file reports that file, and once is enough.
        let mut seen = HashSet::new();
        findings.retain(|finding| {
            finding.origin.is_none() || !finding.left_out || seen.insert(finding.to_string())
        });
        Ok(findings)
    }
}

fn overview(json: &str) -> Result<Overview> {
    Ok(serde_json::from_str::<OverviewRecord>(json)?.into())
}

impl Catalog for Index {
    fn package_names(&self) -> Result<Vec<String>, QueryError> {
        let sql = "SELECT name FROM packages WHERE name != '' ORDER BY name";
        Ok(self.column(sql, ())?)
    }

    fn outline(&self, name: &str) -> Result<Option<Arc<Package>>, QueryError> {
        let stored = self.stored_if_present(name)?;
        Ok(stored.map(|stored| Arc::new(stored.package)))
    }

    fn whole_bundles(&self, package: &str, names: &[&str]) -> Result<Vec<Bundle>, QueryError> {
        let stored = self.stored(package)?;
        let mut known = Known::new();
        let whole = |name: &&str| Ok(stored.named_copy(name, &mut known)?);
        names.iter().map(whole).collect()
    }

    fn packages_providing(&self, api: &Gvk) -> Result<Vec<String>, QueryError> {
        let sql = "SELECT p.name FROM apis a JOIN packages p ON p.id = a.package
                   WHERE a.api_group = ? AND a.version = ? AND a.kind = ? ORDER BY p.name";
        Ok(self.column(sql, [&api.group, &api.version, &api.kind])?)
    }
}

impl From<Error> for QueryError {
    fn from(error: Error) -> Self {
        match error {
            Error::Miss(miss) => Self::Miss(miss),
            other => Self::Unreadable(Box::new(other)),
        }
    }
}
