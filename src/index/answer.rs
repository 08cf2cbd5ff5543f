//! Makes the registry API's answers, as gRPC frames that are ready to send. `sql` holds the queries.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use rusqlite::{Connection, OptionalExtension, Row};

use super::{
    Error, Index, Result,
    blobs::{self, Number},
    miss,
    read::{column, custom_blobs, served_names},
    sql,
};
use crate::{
    api::{self, Field, Frames},
    catalog::{MESSAGE_LIMIT, made_csv, property},
    kube::Gvk,
};

/// A page of ListBundles ends with the message that passes this size.
const PAGE_BYTES: usize = 48 << 10;

/// A call of the registry API, with its arguments.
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
    /// One page of ListBundles, from this package and entry on. The first is `("", 0)`.
    Bundles(String, i64),
    Custom {
        schema: String,
        package: String,
    },
}

/// An answer, or one part of a long one.
#[derive(Clone)]
pub struct Page {
    pub frames: Bytes,
    /// A bundle holds its CSV twice, so `frames` ends with a second copy of these of its bytes. A
    /// cache can leave that copy out.
    pub repeated: Range<usize>,
    /// The query for the rest of the answer.
    pub next: Option<Query>,
}

impl Index {
    /// It fails with an [`Error::Miss`] if nothing matches.
    pub fn answer(&self, query: &Query) -> Result<Page> {
        self.with(
            |connection| match Answer::page(connection, query, usize::MAX)? {
                Some(page) => Ok(page),
                None => Err(miss::explain(connection, query)?.into()),
            },
        )
    }

    /// The answer to GetBundle, as a message.
    pub fn message_of(&self, package: &str, channel: &str, name: &str) -> Result<api::Bundle> {
        let [package, channel, name] = [package, channel, name].map(str::to_owned);
        let page = self.answer(&Query::Bundle {
            package,
            channel,
            name,
        })?;
        Ok(api::Bundle::decode(Frames::only_message(&page.frames))?)
    }

    /// As [`Index::answer`], but only if that takes no waiting, no search and at most `limit` bytes.
    /// It is therefore safe to call on an async thread.
    pub fn quick_answer(&self, query: &Query, limit: usize) -> Option<Page> {
        let is_lookup = matches!(
            query,
            Query::Package(_) | Query::Bundle { .. } | Query::Head { .. } | Query::Bundles(..)
        );
        if !is_lookup {
            return None;
        }
        let connection = self.connection.try_lock().ok()?;
        let page = Answer::page(&connection, query, limit).ok()??;
        (page.frames.len() <= limit && self.is_untouched()).then_some(page)
    }
}

/// An answer that is being written.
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

/// Decodes a JSON list. Most are empty, and those skip the parser.
fn list<T: serde::de::DeserializeOwned>(json: &str) -> serde_json::Result<Vec<T>> {
    if json == "[]" {
        Ok(Vec::new())
    } else {
        serde_json::from_str(json)
    }
}

fn parts(api: &Gvk) -> [&String; 3] {
    [&api.group, &api.version, &api.kind]
}

impl Answer<'_> {
    /// It gives no page if nothing matches.
    fn page(connection: &Connection, query: &Query, limit: usize) -> Result<Option<Page>> {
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

    /// Writes the answer, and says whether anything matched.
    fn write(&mut self, query: &Query) -> Result<bool> {
        match query {
            Query::Bundles(package, entry) => {
                self.next = self.list_bundles(package, *entry)?;
                Ok(true)
            }
            Query::Packages => {
                for name in served_names(self.connection)? {
                    self.frames.push(&api::PackageName { name });
                }
                Ok(true)
            }
            Query::Package(name) => {
                let found: Vec<Vec<u8>> = column(self.connection, sql::PACKAGE, [name])?;
                for answer in &found {
                    self.frames.push_encoded(answer);
                }
                Ok(!found.is_empty())
            }
            Query::Bundle {
                package,
                channel,
                name,
            } => self.bundle(sql::NAMED_ENTRY, [package, channel, name]),
            Query::Head { package, channel } => self.bundle(sql::HEAD, [package, channel]),
            Query::Successor {
                package,
                channel,
                older,
            } => self.bundle(sql::SUCCESSOR, [package, channel, older]),
            Query::DefaultProvider(api) => self.bundle(sql::DEFAULT_PROVIDER, parts(api)),
            Query::Successors(older) => self.entries(sql::SUCCESSORS, [older]),
            Query::Providers(api) => self.entries(sql::PROVIDERS, parts(api)),
            Query::LatestProviders(api) => self.entries(sql::LATEST_PROVIDERS, parts(api)),
            Query::Custom { schema, package } => {
                for blob in custom_blobs(self.connection, package)? {
                    if blob.schema == *schema {
                        self.frames.push(&api::to_struct(&blob.value));
                    }
                }
                Ok(true)
            }
        }
    }

    /// Writes a channel entry for each row of `query`, and one more for each of the row's skips.
    fn entries(&mut self, query: &str, values: impl rusqlite::Params) -> Result<bool> {
        let mut statement = self.connection.prepare_cached(query)?;
        let mut rows = statement.query(values)?;
        while let Some(row) = rows.next()? {
            let replaces = text(row, 3)?;
            let mut entry = api::ChannelEntry {
                package_name: row.get(0)?,
                channel_name: row.get(1)?,
                bundle_name: row.get(2)?,
                replaces: replaces.to_owned(),
            };
            self.frames.push(&entry);
            for skip in list::<String>(text(row, 4)?)? {
                if skip != replaces {
                    entry.replaces = skip;
                    self.frames.push(&entry);
                }
            }
        }
        Ok(self.frames.size() > 0)
    }

    /// Writes the bundle of the entry that `query` finds. As in opm, this answer has no edges.
    fn bundle(&mut self, query: &str, values: impl rusqlite::Params) -> Result<bool> {
        let mut find = self.connection.prepare_cached(query)?;
        let found = find.query_row(values, |row| <(i64, i64)>::try_from(row));
        let Some(entry) = found.optional()? else {
            return Ok(false);
        };
        let mut statement = self.connection.prepare_cached(sql::BUNDLE_OF_ENTRY)?;
        let bundle_id = statement.query_row(entry, |row| {
            let channel = text(row, 1)?;
            let skip_range = text(row, 2)?;
            self.frames.push_encoded(row.get_ref(0)?.as_blob()?);
            self.frames.append(Field::ChannelName, channel.as_bytes());
            self.frames.append(Field::SkipRange, skip_range.as_bytes());
            row.get(3)
        })?;
        self.repeated = self.append_manifests(bundle_id)?;
        Ok(true)
    }

    /// How many more bytes the answer may take.
    fn room(&self) -> usize {
        self.limit.saturating_sub(self.frames.size())
    }

    fn blob(&self, package_id: i64, number: Number) -> Result<Vec<u8>> {
        blobs::read_within(self.connection, package_id, number, self.room())
    }

    /// Appends a bundle's objects and then its CSV. If the CSV is one of the objects, it gives the
    /// bytes where that first copy lies.
    fn append_manifests(&mut self, bundle_id: i64) -> Result<Range<usize>> {
        let mut statement = self.connection.prepare_cached(sql::MANIFESTS)?;
        let mut rows = statement.query([bundle_id])?;
        let Some(row) = rows.next()? else {
            return Ok(0..0);
        };
        let package_id: i64 = row.get(0)?;
        let objects: Vec<Number> = list(text(row, 1)?)?;
        let csv: Option<Number> = row.get(2)?;
        let csv_metadata: Option<Number> = row.get(3)?;
        let inline_size: Option<i64> = row.get(9)?;
        if inline_size.is_some_and(|size| size as usize > self.room()) {
            return Err(Error::OverLimit);
        }
        let mut csv_bytes = 0..0;
        for &number in &objects {
            let object = self.blob(package_id, number)?;
            let bytes = self.frames.append(Field::Object, &object);
            if csv == Some(number) {
                csv_bytes = bytes;
            }
        }
        if let (None, Some(metadata)) = (csv, csv_metadata) {
            let made = self.csv_from_metadata(package_id, metadata, row)?;
            self.frames.reserve(2 * (made.len() + 8));
            // As in opm, the made CSV counts as an object only if the bundle has no others.
            if !objects.is_empty() {
                self.frames.append(Field::CsvJson, made.as_bytes());
                return Ok(0..0);
            }
            csv_bytes = self.frames.append(Field::Object, made.as_bytes());
        }
        self.frames.repeat(Field::CsvJson, csv_bytes.clone());
        Ok(csv_bytes)
    }

    /// Makes the CSV of a bundle that has only metadata, from a row of [`sql::MANIFESTS`].
    fn csv_from_metadata(&self, package_id: i64, metadata: Number, row: &Row) -> Result<String> {
        let read =
            |number| -> Result<String> { Ok(String::from_utf8(self.blob(package_id, number)?)?) };
        let icon: Option<Number> = row.get(4)?;
        let icon = icon.map(read).transpose()?;
        let parts = made_csv::Parts {
            name: text(row, 5)?,
            version: text(row, 6)?,
            related_images_json: text(row, 7)?,
            package_description: text(row, 8)?,
            metadata_json: &read(metadata)?,
            icon_json: icon.as_deref(),
        };
        Ok(parts.to_json())
    }

    /// Writes one page of ListBundles, and gives the query for the next if there is more.
    fn list_bundles(&mut self, package: &str, entry: i64) -> Result<Option<Query>> {
        let mut statement = self.connection.prepare_cached(sql::LIST_BUNDLES)?;
        let mut rows = statement.query((package, entry))?;
        self.frames.reserve(PAGE_BYTES + PAGE_BYTES / 4);
        while let Some(row) = rows.next()? {
            if self.frames.size() >= PAGE_BYTES {
                return Ok(Some(Query::Bundles(row.get(0)?, row.get(1)?)));
            }
            self.list_bundle(row)?;
        }
        Ok(None)
    }

    /// Writes the message for a row of [`sql::LIST_BUNDLES`].
    ///
    /// One message over OLM's limit fails the whole catalog. So an outsized bundle sheds its
    /// manifests, then its properties, and keeps the edges that hold its channel together.
    fn list_bundle(&mut self, row: &Row) -> Result<()> {
        let summary = row.get_ref(8)?.as_blob()?;
        let inline_size = row.get::<_, Option<i64>>(7)?.map(|size| size as usize);
        if let Some(size) = inline_size.filter(|size| *size < MESSAGE_LIMIT) {
            self.frames.reserve(size + size / 4);
            self.push_entry(summary, row)?;
            self.append_manifests(row.get(6)?)?;
            if self.keep_if_it_fits() {
                return Ok(());
            }
        }
        self.push_entry(summary, row)?;
        if self.keep_if_it_fits() {
            return Ok(());
        }
        let mut whole = api::Bundle::decode(summary)?;
        whole
            .properties
            .retain(|found| found.r#type == property::PACKAGE);
        let bare = api::Bundle {
            csv_name: whole.csv_name,
            package_name: whole.package_name,
            version: whole.version,
            properties: whole.properties,
            ..api::Bundle::default()
        };
        self.push_entry(&bare.encode_to_vec(), row)?;
        self.keep_if_it_fits();
        Ok(())
    }

    /// Says whether the last message is within OLM's limit, and removes it if it is not.
    fn keep_if_it_fits(&mut self) -> bool {
        let fits = self.frames.last_len() <= MESSAGE_LIMIT;
        if !fits {
            self.frames.pop();
        }
        fits
    }

    /// Starts a message with `summary`, and the channel and edges in a row of [`sql::LIST_BUNDLES`].
    fn push_entry(&mut self, summary: &[u8], row: &Row) -> Result<()> {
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
