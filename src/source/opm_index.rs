//! Reads opm's retired SQLite index, at any level of its migrations.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rusqlite::{
    Connection, OpenFlags,
    types::{Type, ValueRef},
};

use super::{file::File, objects};
use crate::{
    catalog::{
        Bundle, Channel, Entry, Format, Package, Property, from_csv, graph::Draft, property,
    },
    finding::{Code, Finding, Origin},
    json,
    kube::csv::RelatedImage,
};

/// The text of each column, by its name. A column that this level lacks is empty, like a NULL.
struct Row(HashMap<String, String>);

impl Row {
    fn text(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }
}

/// A row of `channel_entry`. A bundle has one in a channel for each of its edges.
struct Link<'a> {
    id: &'a str,
    channel: &'a str,
    bundle: &'a str,
    /// The id of the link that the edge leads to, whether it is a `replaces` or a skip.
    replaces: &'a str,
    /// The links of the channels' heads have the smallest depth.
    depth: i64,
}

impl<'a> Link<'a> {
    fn of(row: &'a Row) -> rusqlite::Result<Self> {
        let not_a_number = |_| rusqlite::Error::InvalidColumnType(5, "depth".into(), Type::Text);
        let depth = match row.text("depth") {
            "" => 0,
            text => text.parse().map_err(not_a_number)?,
        };
        Ok(Self {
            id: row.text("entry_id"),
            channel: row.text("channel_name"),
            bundle: row.text("operatorbundle_name"),
            replaces: row.text("replaces"),
            depth,
        })
    }
}

/// The rows of one table, by the name of the bundle that they are about.
struct ByBundle(HashMap<String, Vec<Row>>);

impl ByBundle {
    fn of(&self, bundle: &str) -> &[Row] {
        self.0.get(bundle).map_or(&[], Vec::as_slice)
    }
}

struct Database {
    connection: Connection,
    origin: Origin,
}

/// Lists the packages in the database `file`. It gives `None` if that is some other program's.
pub fn package_names(file: &File) -> Result<Option<Vec<String>>, Box<Finding>> {
    let names = Database::open(file).and_then(|database| database.package_names());
    names.map_err(|error| damaged(file, &error).into())
}

/// Reads the package `name`. If the database is damaged, the package has a finding and no channels.
pub fn read(name: &str, file: &File) -> Draft {
    let mut draft = Draft::from(Package::new(name, Format::OpmIndex, file.origin()));
    if let Err(error) = Database::open(file).and_then(|database| database.read(&mut draft)) {
        draft.package.channels.clear();
        draft.findings.push(damaged(file, &error));
    }
    draft
}

fn damaged(file: &File, error: &rusqlite::Error) -> Finding {
    let message = format!("this SQLite index cannot be read: {error}");
    Finding::loss(Code::Unreadable, message)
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

    /// A view of that name does not count, because a query of it might never end.
    fn has_table(&self, name: &str) -> rusqlite::Result<bool> {
        self.connection
            .prepare_cached("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?")?
            .exists([name])
    }

    /// The rows that meet `condition`, with `keys` for its parameters. A table that is absent has none.
    fn rows(&self, table: &str, condition: &str, keys: &[&str]) -> rusqlite::Result<Vec<Row>> {
        if !self.has_table(table)? {
            return Ok(Vec::new());
        }
        let query = format!("SELECT * FROM {table} WHERE {condition}");
        let mut statement = self.connection.prepare_cached(&query)?;
        let columns: Vec<String> = statement.column_names().map(Into::into).collect();
        let rows = statement.query_map(rusqlite::params_from_iter(keys), |row| {
            let mut fields = HashMap::new();
            for (i, column) in columns.iter().enumerate() {
                fields.insert(column.clone(), text_of(row.get_ref(i)?));
            }
            Ok(Row(fields))
        })?;
        rows.collect()
    }

    /// The rows of `table` that are about the bundles of `package`.
    fn rows_by_bundle(&self, table: &str, package: &str) -> rusqlite::Result<ByBundle> {
        let condition = "operatorbundle_name IN \
                         (SELECT operatorbundle_name FROM channel_entry WHERE package_name = ?)";
        let mut grouped: HashMap<String, Vec<Row>> = HashMap::new();
        for row in self.rows(table, condition, &[package])? {
            let bundle = row.text("operatorbundle_name").to_owned();
            grouped.entry(bundle).or_default().push(row);
        }
        Ok(ByBundle(grouped))
    }

    fn package_names(&self) -> rusqlite::Result<Option<Vec<String>>> {
        if !self.has_table("operatorbundle")? {
            return Ok(None);
        }
        let rows = self.rows("package", "true", &[])?;
        Ok(Some(
            rows.iter().map(|row| row.text("name").into()).collect(),
        ))
    }

    fn read(&self, draft: &mut Draft) -> rusqlite::Result<()> {
        let package = &draft.package.name.clone();
        if let Some(row) = self.rows("package", "name = ?", &[package])?.first() {
            draft.package.default_channel = row.text("default_channel").to_owned();
        }
        let links = self.rows("channel_entry", "package_name = ?", &[package])?;
        let links: Vec<Link> = links.iter().map(Link::of).collect::<Result<_, _>>()?;
        let properties = self.rows_by_bundle("properties", package)?;
        let dependencies = self.rows_by_bundle("dependencies", package)?;
        let images = self.rows_by_bundle("related_image", package)?;

        let names: BTreeSet<&str> = links.iter().map(|link| link.bundle).collect();
        let mut skip_ranges = HashMap::new();
        for name in names {
            // A bundle that is only skipped has links, but no row of its own.
            let Some(row) = self.rows("operatorbundle", "name = ?", &[name])?.pop() else {
                continue;
            };
            let is_deprecation = |row: &Row| row.text("type") == property::DEPRECATED;
            if properties.of(name).iter().any(is_deprecation) {
                continue;
            }
            let declared = self.declared(properties.of(name), dependencies.of(name));
            let mut skip_range = row.text("skiprange").to_owned();
            match self.bundle(package, &row, declared) {
                Ok(mut bundle) => {
                    if skip_range.is_empty()
                        && let Some(csv) = bundle.csv()
                    {
                        skip_range = from_csv::entry(csv).skip_range;
                    }
                    if bundle.related_images.is_empty() {
                        bundle.related_images = images.of(name).iter().map(related_image).collect();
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

    /// Makes properties of one bundle's rows in the tables `properties` and `dependencies`.
    fn declared(&self, properties: &[Row], dependencies: &[Row]) -> Vec<Property> {
        let value = |row: &Row| json::tree(row.text("value"));
        let origin = || self.origin.clone();
        let mut declared = Vec::new();
        for row in properties {
            declared.push(Property::new(row.text("type"), value(row), origin()));
        }
        for row in dependencies {
            declared.push(Property::from_dependency(
                row.text("type"),
                value(row),
                origin(),
            ));
        }
        declared
    }

    /// Makes a bundle of its `row` in the table `operatorbundle`.
    fn bundle(
        &self,
        package: &str,
        row: &Row,
        mut declared: Vec<Property>,
    ) -> Result<Bundle, Box<Finding>> {
        let name = row.text("name");
        let stated_version = row.text("version");
        let origin = || self.origin.clone();
        let text = match row.text("bundle") {
            "" => row.text("csv"),
            all_manifests => all_manifests,
        };
        let manifests = objects::embedded(text, name, &self.origin)?;
        let csv = manifests.iter().find(|manifest| manifest.is_csv()).cloned();
        let mut bundle = match csv {
            // Early levels store no properties, so these are derived. Later ones store what opm serves.
            Some(csv) if declared.is_empty() || stated_version.is_empty() => {
                from_csv::bundle(package, &csv, manifests, declared)?
            }
            csv => {
                let version = from_csv::parse_version(name, stated_version, origin())?;
                if !declared.iter().any(|found| found.kind == property::PACKAGE) {
                    declared.push(Property::package(package, stated_version, "", origin()));
                }
                let related_images = match csv {
                    Some(csv) => from_csv::related_images(&csv.as_csv().value),
                    None => Vec::new(),
                };
                Bundle {
                    manifests,
                    properties: from_csv::normalize(declared),
                    related_images,
                    ..Bundle::new(name, version, origin())
                }
            }
        };
        bundle.image = row.text("bundlepath").to_owned();
        Ok(bundle)
    }

    /// Makes the channels. Only a bundle that is in `skip_ranges` gets an entry.
    fn channels(&self, links: &[Link], skip_ranges: &HashMap<&str, String>) -> Vec<Channel> {
        let by_id: HashMap<&str, &Link> = links.iter().map(|link| (link.id, link)).collect();
        let on_chain = replaces_chains(links, &by_id);
        let mut channels: BTreeMap<&str, BTreeMap<&str, Entry>> = BTreeMap::new();
        for link in links {
            let Some(skip_range) = skip_ranges.get(link.bundle) else {
                continue;
            };
            let entries = channels.entry(link.channel).or_default();
            let entry = entries.entry(link.bundle).or_insert_with(|| Entry {
                name: link.bundle.to_owned(),
                skip_range: skip_range.clone(),
                origin: self.origin.clone(),
                ..Entry::default()
            });
            let Some(older) = by_id.get(link.replaces).map(|older| older.bundle) else {
                continue;
            };
            if on_chain.contains(link.id) {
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

/// The ids of the links that can be reached from a head. Those are `replaces`, and all others are skips.
fn replaces_chains<'a>(links: &[Link<'a>], by_id: &HashMap<&str, &Link<'a>>) -> HashSet<&'a str> {
    let head_depth = links.iter().map(|link| link.depth).min();
    let mut on_chain = HashSet::new();
    for head in links.iter().filter(|link| Some(link.depth) == head_depth) {
        let mut next = Some(head);
        while let Some(link) = next
            && on_chain.insert(link.id)
        {
            next = by_id.get(link.replaces).copied();
        }
    }
    on_chain
}

fn related_image(row: &Row) -> RelatedImage {
    RelatedImage {
        name: String::new(),
        image: row.text("image").to_owned(),
    }
}

fn text_of(value: ValueRef) -> String {
    match value {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(_) | ValueRef::Null => String::new(),
    }
}
