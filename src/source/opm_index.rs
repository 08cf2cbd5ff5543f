//! opm's retired SQLite index, at any migration level.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rusqlite::{Connection, OpenFlags, types::ValueRef};

use super::file::File;
use crate::{
    catalog::{
        Bundle, Channel, Code, Entry, Finding, Format, Manifest, Origin, Package, Property,
        RelatedImage, csv, graph::Draft, property,
    },
    document,
};

/// Text by column name. A column that this level lacks is empty, like a NULL.
struct Row(HashMap<String, String>);

impl Row {
    fn get(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }
}

struct Database {
    connection: Connection,
    origin: Origin,
}

/// `None` if it is some other program's database.
pub fn package_names(file: &File) -> Result<Option<Vec<String>>, Box<Finding>> {
    let names = Database::open(file).and_then(|database| {
        if !database.has_table("operatorbundle")? {
            return Ok(None);
        }
        let rows = database.rows("package", "? = ''", "")?;
        Ok(Some(
            rows.iter().map(|row| row.get("name").to_owned()).collect(),
        ))
    });
    names.map_err(|error| damaged(file, &error).into())
}

pub fn read(name: &str, file: &File) -> Draft {
    let mut draft = Draft::from(Package::new(name, Format::OpmIndex, file.origin()));
    if let Err(error) = Database::open(file).and_then(|database| database.read(&mut draft)) {
        draft.package.channels.clear();
        draft.findings.push(damaged(file, &error));
    }
    draft
}

fn damaged(file: &File, error: &rusqlite::Error) -> Finding {
    Finding::loss(
        Code::Unreadable,
        format!("this SQLite index cannot be read: {error}"),
    )
    .help("fetch or copy the file again")
    .at(file.origin())
}

impl Database {
    fn open(file: &File) -> rusqlite::Result<Self> {
        Ok(Self {
            connection: Connection::open_with_flags(&file.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
            origin: file.origin(),
        })
    }

    /// A view of that name does not count: it could compute for ever.
    fn has_table(&self, name: &str) -> rusqlite::Result<bool> {
        self.connection
            .prepare_cached("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?")?
            .exists([name])
    }

    fn rows(&self, table: &str, condition: &str, key: &str) -> rusqlite::Result<Vec<Row>> {
        if !self.has_table(table)? {
            return Ok(Vec::new());
        }
        let mut statement = self
            .connection
            .prepare_cached(&format!("SELECT * FROM {table} WHERE {condition}"))?;
        let columns: Vec<String> = statement.column_names().map(Into::into).collect();
        let text = |value: ValueRef| match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                String::from_utf8_lossy(bytes).into_owned()
            }
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(_) | ValueRef::Null => String::new(),
        };
        let rows = statement.query_map([key], |row| {
            let fields = columns
                .iter()
                .enumerate()
                .map(|(i, column)| Ok((column.clone(), text(row.get_ref(i)?))));
            fields.collect::<Result<_, _>>().map(Row)
        })?;
        rows.collect()
    }

    /// A table's rows about the package's bundles, by bundle.
    fn of_bundles(
        &self,
        table: &str,
        package: &str,
    ) -> rusqlite::Result<HashMap<String, Vec<Row>>> {
        let condition = "operatorbundle_name IN (SELECT operatorbundle_name FROM channel_entry WHERE package_name = ?)";
        let mut grouped: HashMap<String, Vec<Row>> = HashMap::new();
        for row in self.rows(table, condition, package)? {
            grouped
                .entry(row.get("operatorbundle_name").to_owned())
                .or_default()
                .push(row);
        }
        Ok(grouped)
    }

    fn read(&self, draft: &mut Draft) -> rusqlite::Result<()> {
        let package = draft.package.name.clone();
        if let Some(row) = self.rows("package", "name = ?", &package)?.first() {
            draft.package.default_channel = row.get("default_channel").to_owned();
        }
        let links = self.rows("channel_entry", "package_name = ?", &package)?;
        let tables = ["properties", "dependencies", "related_image"]
            .map(|table| self.of_bundles(table, &package));
        let [properties, dependencies, images] = tables;
        let (properties, dependencies, images) = (properties?, dependencies?, images?);
        let mut skip_ranges = HashMap::new();
        for name in links
            .iter()
            .map(|link| link.get("operatorbundle_name"))
            .collect::<BTreeSet<_>>()
        {
            let rows = |table: &'_ HashMap<String, Vec<Row>>| {
                table
                    .get(name)
                    .into_iter()
                    .flatten()
                    .map(typed)
                    .collect::<Vec<_>>()
            };
            let (properties, dependencies) = (rows(&properties), rows(&dependencies));
            let Some(row) = self.rows("operatorbundle", "name = ?", name)?.pop() else {
                continue;
            };
            if properties
                .iter()
                .any(|(kind, _)| kind == property::DEPRECATED)
            {
                continue;
            }
            let mut declared: Vec<Property> = properties
                .into_iter()
                .map(|(kind, value)| Property::new(&kind, value, self.origin.clone()))
                .collect();
            declared.extend(
                dependencies.into_iter().map(|(kind, value)| {
                    Property::from_dependency(&kind, value, self.origin.clone())
                }),
            );
            let mut skip_range = row.get("skiprange").to_owned();
            match self.bundle(&package, &row, declared) {
                Ok(mut bundle) => {
                    if let Some(csv) = bundle.csv().filter(|_| skip_range.is_empty()) {
                        skip_range = csv::entry(csv).skip_range;
                    }
                    if bundle.related_images.is_empty() {
                        let image = |row: &Row| RelatedImage {
                            name: String::new(),
                            image: row.get("image").to_owned(),
                        };
                        bundle.related_images =
                            images.get(name).into_iter().flatten().map(image).collect();
                    }
                    draft.package.bundles.push(bundle);
                }
                Err(finding) => {
                    draft.findings.push(finding.in_bundle(name));
                    draft.lost.insert(name.to_owned());
                }
            }
            skip_ranges.insert(name, skip_range);
        }
        draft.package.channels = self.channels(&links, &skip_ranges);
        Ok(())
    }

    fn bundle(
        &self,
        package: &str,
        row: &Row,
        mut declared: Vec<Property>,
    ) -> Result<Bundle, Box<Finding>> {
        let name = row.get("name");
        let text = if row.get("bundle").is_empty() {
            row.get("csv")
        } else {
            row.get("bundle")
        };
        let manifests = document::parse(text).map(|document| {
            Ok(Manifest {
                json: document?.json,
                origin: self.origin.clone(),
            })
        });
        let manifests: Vec<Manifest> =
            manifests
                .collect::<Result<_, document::Error>>()
                .map_err(|error| Finding {
                    excerpt: None,
                    ..error.into_finding(self.origin.clone(), name)
                })?;
        let mut bundle = match manifests.iter().find(|manifest| manifest.is_csv()).cloned() {
            // Early levels have no properties; later ones hold just what opm serves.
            Some(csv) if declared.is_empty() || row.get("version").is_empty() => {
                csv::bundle(package, &csv, manifests, declared)?
            }
            csv => {
                let version = csv::parse_version(name, row.get("version"), self.origin.clone())?;
                if !declared.iter().any(|found| found.kind == property::PACKAGE) {
                    declared.push(Property::package(
                        package,
                        row.get("version"),
                        "",
                        self.origin.clone(),
                    ));
                }
                let related_images = csv
                    .map(|csv| csv::related_images(&csv.outline()["spec"]))
                    .unwrap_or_default();
                let properties = csv::normalize(declared);
                Bundle {
                    manifests,
                    properties,
                    related_images,
                    ..Bundle::new(name, version, self.origin.clone())
                }
            }
        };
        bundle.image = row.get("bundlepath").to_owned();
        Ok(bundle)
    }

    /// The links that can be reached from the top rows are `replaces`; all others are skips.
    fn channels(&self, links: &[Row], skip_ranges: &HashMap<&str, String>) -> Vec<Channel> {
        let by_id: HashMap<&str, &Row> = links
            .iter()
            .map(|link| (link.get("entry_id"), link))
            .collect();
        let depth = |link: &Row| link.get("depth").parse::<i64>().unwrap_or_default();
        let top = links.iter().map(depth).min().unwrap_or_default();
        let mut on_chain = HashSet::new();
        for start in links.iter().filter(|link| depth(link) == top) {
            let chain =
                std::iter::successors(Some(start), |link| by_id.get(link.get("replaces")).copied());
            chain
                .take_while(|link| on_chain.insert(link.get("entry_id")))
                .count();
        }
        let mut channels: BTreeMap<&str, BTreeMap<&str, Entry>> = BTreeMap::new();
        for link in links {
            let name = link.get("operatorbundle_name");
            let Some(skip_range) = skip_ranges.get(name) else {
                continue;
            };
            let entry = channels
                .entry(link.get("channel_name"))
                .or_default()
                .entry(name)
                .or_insert_with(|| Entry {
                    name: name.to_owned(),
                    skip_range: skip_range.clone(),
                    origin: self.origin.clone(),
                    ..Entry::default()
                });
            let Some(older) = by_id
                .get(link.get("replaces"))
                .map(|older| older.get("operatorbundle_name"))
            else {
                continue;
            };
            if on_chain.contains(link.get("entry_id")) {
                entry.replaces = older.max(&entry.replaces).to_owned();
            } else if !entry.skips.iter().any(|skip| skip == older) {
                entry.skips.push(older.to_owned());
            }
        }
        let channel = |(name, entries): (&str, BTreeMap<&str, Entry>)| Channel {
            name: name.to_owned(),
            entries: entries.into_values().collect(),
            origin: self.origin.clone(),
            ..Channel::default()
        };
        channels.into_iter().map(channel).collect()
    }
}

fn typed(row: &Row) -> (String, serde_json::Value) {
    let value = serde_json::from_str(row.get("value")).unwrap_or_else(|_| row.get("value").into());
    (row.get("type").to_owned(), value)
}
