//! The registry API's answers, ready to send. Every query runs on an SQL index.

use std::ops::Range;

use anyhow::ensure;
use bytes::Bytes;
use prost::Message;
use rusqlite::{Connection, OptionalExtension, Row};

use super::{
    Index,
    blobs::{self, Number},
    miss,
    read::{attachment, column, served_names},
};
use crate::{
    api::{self, Field, Frames},
    catalog::{CustomBlob, Gvk, MESSAGE_LIMIT, Miss, made_csv, property},
};

/// A page of ListBundles ends with the message that passes this size.
const PAGE_BYTES: usize = 48 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    Packages,
    Package(String),
    Bundle {
        package: String,
        channel: String,
        name: String,
    },
    Head {
        package: String,
        channel: String,
    },
    Successor {
        package: String,
        channel: String,
        older: String,
    },
    Successors(String),
    Providers(Gvk),
    LatestProviders(Gvk),
    DefaultProvider(Gvk),
    /// From this package and entry on. The start is `("", 0)`.
    Bundles(String, i64),
    Custom {
        schema: String,
        package: String,
    },
}

#[derive(Clone)]
pub struct Page {
    pub frames: Bytes,
    /// `frames` ends with a second copy of these bytes of it: a bundle holds its CSV twice.
    pub repeated: Range<usize>,
    /// The query for the rest of the answer.
    pub next: Option<Query>,
}

impl Index {
    /// Fails with a [`Miss`] if nothing matches.
    pub fn answer(&self, query: &Query) -> anyhow::Result<Page> {
        self.with(
            |connection| match Answer::page(connection, query, usize::MAX)? {
                Some(page) => Ok(page),
                None => Err(Miss(miss::explain(connection, query)?).into()),
            },
        )
    }

    /// As [`Index::answer`], if that takes no waiting, no search and no more than `limit` bytes.
    pub fn quick_answer(&self, query: &Query, limit: usize) -> Option<Page> {
        let is_lookup = matches!(
            query,
            Query::Package(_) | Query::Bundle { .. } | Query::Head { .. } | Query::Bundles(..)
        );
        let connection = self.connection.try_lock().ok().filter(|_| is_lookup)?;
        self.checked(Answer::page(&connection, query, limit))
            .ok()?
            .filter(|page| page.frames.len() <= limit)
    }
}

/// Joins the tables for each entry `e` that provides the API `?1`, `?2`, `?3`.
macro_rules! providing {
    ($select:literal, $rest:literal) => {
        concat!(
            $select,
            " FROM apis a CROSS JOIN packages p ON p.id = a.package CROSS JOIN providers v ON v.api = a.id
              CROSS JOIN entries e INDEXED BY entries_by_bundle ON e.bundle = v.bundle
              WHERE a.api_group = ?1 AND a.version = ?2 AND a.kind = ?3 ",
            $rest
        )
    };
}

struct Answer<'a> {
    connection: &'a Connection,
    frames: Frames,
    /// It fails rather than unpack more than this.
    limit: usize,
    repeated: Range<usize>,
    next: Option<Query>,
}

fn text<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a str> {
    Ok(row.get_ref(column)?.as_str()?)
}

fn list<T: serde::de::DeserializeOwned>(json: &str) -> serde_json::Result<Vec<T>> {
    if json == "[]" {
        Ok(Vec::new())
    } else {
        serde_json::from_str(json)
    }
}

impl Answer<'_> {
    /// `None` if nothing matches.
    fn page(connection: &Connection, query: &Query, limit: usize) -> anyhow::Result<Option<Page>> {
        let mut answer = Answer {
            connection,
            frames: Frames::default(),
            limit,
            repeated: 0..0,
            next: None,
        };
        let is_found = answer.write(query)?;
        Ok(is_found.then(|| Page {
            frames: answer.frames.into_bytes(),
            repeated: answer.repeated,
            next: answer.next,
        }))
    }

    fn write(&mut self, query: &Query) -> anyhow::Result<bool> {
        Ok(match query {
            Query::Bundles(package, entry) => {
                self.next = self.bundles(package, *entry)?;
                true
            }
            Query::Packages => {
                served_names(self.connection)?.into_iter().for_each(|name| self.frames.push(&api::PackageName { name }));
                true
            }
            Query::Package(name) => {
                let found: Vec<Vec<u8>> = column(self.connection, "SELECT answer FROM packages WHERE name = ? AND answer NOT NULL", [name])?;
                found.first().map(|answer| self.frames.push_encoded(answer)).is_some()
            }
            Query::Bundle { package, channel, name } => self.bundle(
                "SELECT p.id, e.number FROM packages p CROSS JOIN entries e INDEXED BY entries_by_name ON e.package = p.id
                 WHERE p.name = ? AND e.channel = ? AND e.name = ?",
                [package, channel, name],
            )?,
            Query::Head { package, channel } => self.bundle(
                "SELECT p.id, c.head FROM packages p JOIN channels c ON c.package = p.id WHERE p.name = ? AND c.name = ?",
                [package, channel],
            )?,
            Query::Successor { package, channel, older } => self.bundle(
                "SELECT p.id, e.number FROM packages p CROSS JOIN edges g ON g.package = p.id
                 CROSS JOIN entries e ON e.package = p.id AND e.number = g.entry
                 WHERE p.name = ? AND +e.channel = ? AND g.older = ? ORDER BY e.depth NULLS LAST, e.bundle DESC LIMIT 1",
                [package, channel, older],
            )?,
            Query::DefaultProvider(api) => self.bundle(
                "SELECT p.id, c.head FROM apis a CROSS JOIN packages p ON p.id = a.package
                 CROSS JOIN channels c ON c.package = p.id AND c.name = p.default_channel
                 CROSS JOIN entries e ON e.package = p.id AND e.number = c.head
                 CROSS JOIN providers v ON v.api = a.id AND v.bundle = e.bundle
                 WHERE a.api_group = ? AND a.version = ? AND a.kind = ? ORDER BY p.name LIMIT 1",
                [&api.group, &api.version, &api.kind],
            )?,
            Query::Successors(older) => self.entries(
                "SELECT p.name, e.channel, e.name, e.replaces, '[]' FROM edges g CROSS JOIN packages p ON p.id = g.package
                 CROSS JOIN entries e ON e.package = p.id AND e.number = g.entry WHERE g.older = ? ORDER BY p.name, e.number",
                [older],
            )?,
            Query::Providers(api) => self.entries(
                providing!("SELECT p.name, e.channel, e.name, e.replaces, e.skips", "ORDER BY p.name, e.number"),
                [&api.group, &api.version, &api.kind],
            )?,
            Query::LatestProviders(api) => self.entries(
                providing!(
                    "SELECT p.name, e.channel, e.name, e.replaces, (SELECT json_group_array(s.value) FROM json_each(e.skips) s
                     WHERE EXISTS (SELECT 1 FROM entries m WHERE m.package = p.id AND m.channel = e.channel AND m.name = s.value))",
                    "AND e.depth = 0 ORDER BY p.name, e.number"
                ),
                [&api.group, &api.version, &api.kind],
            )?,
            Query::Custom { schema, package } => {
                let blobs: Vec<CustomBlob> = attachment(self.connection, package, "custom")?.unwrap_or_default();
                blobs.iter().filter(|blob| blob.schema == *schema).for_each(|blob| self.frames.push(&api::to_struct(&blob.value)));
                true
            }
})
    }

    /// `sql` gives package, channel, name, replaces, and the skips that get rows of their own.
    fn entries(&mut self, sql: &str, values: impl rusqlite::Params) -> anyhow::Result<bool> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        while let Some(row) = rows.next()? {
            let (package_name, channel_name, bundle_name, replaces) =
                (row.get(0)?, row.get(1)?, row.get(2)?, text(row, 3)?);
            let mut entry = api::ChannelEntry {
                package_name,
                channel_name,
                bundle_name,
                replaces: replaces.to_owned(),
            };
            self.frames.push(&entry);
            for skip in list::<String>(text(row, 4)?)?
                .into_iter()
                .filter(|skip| skip != replaces)
            {
                entry.replaces = skip;
                self.frames.push(&entry);
            }
        }
        Ok(self.frames.size() > 0)
    }

    /// `sql` gives a package id and an entry number. As in opm, the answer has no edges.
    fn bundle(&mut self, sql: &str, values: impl rusqlite::Params) -> anyhow::Result<bool> {
        let found = self
            .connection
            .prepare_cached(sql)?
            .query_row(values, |row| Ok([row.get::<_, i64>(0)?, row.get(1)?]));
        let Some(key) = found.optional()? else {
            return Ok(false);
        };
        let mut statement = self.connection.prepare_cached(
            "SELECT b.summary, e.channel, e.skip_range, b.id FROM entries e JOIN bundles b ON b.id = e.bundle
             WHERE e.package = ? AND e.number = ?",
        )?;
        let bundle = statement.query_row(key, |row| {
            self.frames.push_encoded(row.get_ref(0)?.as_blob()?);
            self.frames
                .append(Field::ChannelName, text(row, 1)?.as_bytes());
            self.frames
                .append(Field::SkipRange, text(row, 2)?.as_bytes());
            row.get(3)
        })?;
        self.repeated = self.append_manifests(bundle)?;
        Ok(true)
    }

    fn room(&self) -> usize {
        self.limit.saturating_sub(self.frames.size())
    }

    /// Ends with the CSV, and returns where that already lies among the objects.
    fn append_manifests(&mut self, bundle: i64) -> anyhow::Result<Range<usize>> {
        let connection = self.connection;
        let mut statement = connection.prepare_cached(
            "SELECT p.id, b.objects, b.csv, b.csv_metadata, p.icon, b.name, b.version, b.related_images, p.description, b.inline_size
             FROM bundles b JOIN packages p ON p.id = b.package WHERE b.id = ?",
        )?;
        let mut rows = statement.query([bundle])?;
        let Some(row) = rows.next()? else {
            return Ok(0..0);
        };
        let (package, objects, csv): (i64, Vec<Number>, Option<Number>) =
            (row.get(0)?, list(text(row, 1)?)?, row.get(2)?);
        ensure!(
            row.get::<_, Option<i64>>(9)?
                .is_none_or(|size| size as usize <= self.room()),
            blobs::OVER_LIMIT
        );
        let mut own = 0..0;
        for &number in &objects {
            let place = self.frames.append(
                Field::Object,
                &blobs::read_within(connection, package, number, self.room())?,
            );
            if csv == Some(number) {
                own = place;
            }
        }
        if let (None, Some(metadata)) = (csv, row.get(3)?) {
            let read = |number| {
                anyhow::Ok(String::from_utf8(blobs::read_within(
                    connection,
                    package,
                    number,
                    self.room(),
                )?)?)
            };
            let icon = row.get::<_, Option<Number>>(4)?.map(read).transpose()?;
            let parts = made_csv::Parts {
                name: text(row, 5)?,
                version: text(row, 6)?,
                related_images_json: text(row, 7)?,
                package_description: text(row, 8)?,
                metadata_json: &read(metadata)?,
                icon_json: icon.as_deref(),
            };
            let made = parts.to_json();
            self.frames.reserve(2 * (made.len() + 8));
            own = self.frames.append(
                if objects.is_empty() {
                    Field::Object
                } else {
                    Field::CsvJson
                },
                made.as_bytes(),
            );
            if !objects.is_empty() {
                return Ok(0..0);
            }
        }
        self.frames.repeat(Field::CsvJson, own.clone());
        Ok(own)
    }

    fn bundles(&mut self, package: &str, entry: i64) -> anyhow::Result<Option<Query>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT p.name, e.number, e.channel, e.skip_range, e.replaces, e.skips, b.id, b.inline_size, b.summary
             FROM packages p CROSS JOIN entries e ON e.package = p.id AND e.number >= iif(p.name = ?1, ?2, 0)
             CROSS JOIN bundles b ON b.id = e.bundle WHERE p.name >= ?1 ORDER BY p.name, e.number",
        )?;
        let mut rows = statement.query((package, entry))?;
        self.frames.reserve(PAGE_BYTES + PAGE_BYTES / 4);
        while let Some(row) = rows.next()? {
            if self.frames.size() >= PAGE_BYTES {
                return Ok(Some(Query::Bundles(row.get(0)?, row.get(1)?)));
            }
            self.listed(row)?;
        }
        Ok(None)
    }

    /// One message over OLM's limit fails the whole catalog. So an outsized bundle sheds its
    /// manifests, then its properties, and keeps the edges that hold its channel together.
    fn listed(&mut self, row: &Row) -> anyhow::Result<()> {
        let summary = row.get_ref(8)?.as_blob()?;
        if let Some(size) = row
            .get::<_, Option<i64>>(7)?
            .map(|size| size as usize)
            .filter(|size| *size < MESSAGE_LIMIT)
        {
            self.frames.reserve(size + size / 4);
            self.push_entry(summary, row)?;
            self.append_manifests(row.get(6)?)?;
            if self.fits() {
                return Ok(());
            }
        }
        self.push_entry(summary, row)?;
        if !self.fits() {
            let api::Bundle {
                csv_name,
                package_name,
                version,
                mut properties,
                ..
            } = api::Bundle::decode(summary)?;
            properties.retain(|found| found.r#type == property::PACKAGE);
            let bare = api::Bundle {
                csv_name,
                package_name,
                version,
                properties,
                ..api::Bundle::default()
            };
            self.push_entry(&bare.encode_to_vec(), row)?;
            self.fits();
        }
        Ok(())
    }

    /// Removes the last message unless it is within the limit.
    fn fits(&mut self) -> bool {
        let fits = self.frames.last_len() <= MESSAGE_LIMIT;
        if !fits {
            self.frames.pop();
        }
        fits
    }

    fn push_entry(&mut self, summary: &[u8], row: &Row) -> anyhow::Result<()> {
        self.frames.push_encoded(summary);
        for (field, column) in [
            (Field::ChannelName, 2),
            (Field::SkipRange, 3),
            (Field::Replaces, 4),
        ] {
            self.frames.append(field, row.get_ref(column)?.as_bytes()?);
        }
        for skip in list::<String>(text(row, 5)?)? {
            self.frames.append(Field::Skips, skip.as_bytes());
        }
        Ok(())
    }
}
