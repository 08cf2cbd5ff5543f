//! A package's texts, each stored once. Versions of one file differ little, so each is compressed
//! against a base: a later version that is stored whole. Reading any text takes at most two frames.

use std::{cell::RefCell, collections::HashMap};

use indexmap::IndexMap;
use rayon::prelude::*;
use rusqlite::Connection;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::{Error, Result};
use crate::json::Json;

/// A text's number within its package.
pub type Number = u32;

/// One compressed text.
pub struct Packed {
    pub number: Number,
    pub base: Option<Number>,
    pub data: Vec<u8>,
}

/// Collects the texts of one package, and compresses them.
#[derive(Default)]
pub struct Packer {
    numbers: HashMap<blake3::Hash, Number>,
    /// The versions of each file, in the order they were added.
    families: IndexMap<String, Vec<(Number, Json)>>,
}

impl Packer {
    /// Numbers a text. The versions of one file share a `family`. Add the latest version first,
    /// because it is asked for most and the first becomes a base.
    pub fn add(&mut self, family: &str, json: &Json) -> Number {
        let next = self.numbers.len() as Number;
        *self.numbers.entry(json.digest()).or_insert_with(|| {
            self.families
                .entry(family.to_owned())
                .or_default()
                .push((next, json.clone()));
            next
        })
    }

    pub fn pack(&self) -> Result<Vec<Packed>> {
        let families: Vec<&[(Number, Json)]> = self.families.values().map(Vec::as_slice).collect();
        // A context takes as long to make as a small family does to pack.
        let packed = families
            .into_par_iter()
            .with_min_len(4)
            .map_init(CCtx::create, pack_family);
        let packed: Vec<Vec<Packed>> = packed.collect::<Result<_>>()?;
        Ok(packed.into_iter().flatten().collect())
    }
}

fn failure(code: usize) -> Error {
    Error::Zstd(zstd_safe::get_error_name(code))
}

fn pack_family<'a>(context: &mut CCtx<'a>, versions: &'a [(Number, Json)]) -> Result<Vec<Packed>> {
    struct Base<'a> {
        number: Number,
        text: &'a str,
        packed_len: usize,
    }
    let mut packed = Vec::new();
    let mut base: Option<Base> = None;
    for (number, json) in versions {
        let data = compress(context, json.text(), base.as_ref().map(|base| base.text))?;
        let packed_len = data.len();
        packed.push(Packed {
            number: *number,
            base: base.as_ref().map(|base| base.number),
            data,
        });
        base = match base {
            None => Some(Base {
                number: *number,
                text: json.text(),
                packed_len,
            }),
            // The versions have drifted from this base, so the next one starts afresh.
            Some(base) if packed_len > base.packed_len / 3 => None,
            same => same,
        };
    }
    Ok(packed)
}

fn compress<'a>(context: &mut CCtx<'a>, text: &str, base: Option<&'a str>) -> Result<Vec<u8>> {
    /// Beyond this, the fast level's tables forget the base before the text reaches it.
    const LONG: usize = 64 << 10;
    let reach = text.len() + base.map_or(0, str::len);
    for parameter in [
        CParameter::CompressionLevel(1),
        CParameter::ChecksumFlag(true),
        CParameter::WindowLog(reach.next_power_of_two().ilog2().clamp(10, 27)),
        CParameter::EnableLongDistanceMatching(base.is_some_and(|base| base.len() > LONG)),
    ] {
        context.set_parameter(parameter).map_err(failure)?;
    }
    if let Some(base) = base {
        context.ref_prefix(base.as_bytes()).map_err(failure)?;
    }
    let mut data = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
    context
        .compress2(&mut data, text.as_bytes())
        .map_err(failure)?;
    data.shrink_to_fit();
    Ok(data)
}

/// Reads one text of a package.
pub fn read(connection: &Connection, package: i64, number: Number) -> Result<Vec<u8>> {
    read_within(connection, package, number, usize::MAX)
}

/// As [`read`], but fails rather than unpack more than `limit` bytes at a time.
pub fn read_within(
    connection: &Connection,
    package: i64,
    number: Number,
    limit: usize,
) -> Result<Vec<u8>> {
    let (base, data) = row(connection, package, number)?;
    let mut base_text = Vec::new();
    if let Some(base) = base {
        let (_, base_data) = row(connection, package, base)?;
        base_text = decompress(&base_data, &[], limit)?;
    }
    decompress(&data, &base_text, limit)
}

pub fn read_text(connection: &Connection, package: i64, number: Number) -> Result<String> {
    Ok(String::from_utf8(read(connection, package, number)?)?)
}

fn row(connection: &Connection, package: i64, number: Number) -> Result<(Option<Number>, Vec<u8>)> {
    let mut statement = connection
        .prepare_cached("SELECT base, data FROM blobs WHERE package = ? AND number = ?")?;
    Ok(statement.query_row((package, number), |row| row.try_into())?)
}

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn decompress(data: &[u8], base: &[u8], limit: usize) -> Result<Vec<u8>> {
    let Ok(Some(size)) = zstd_safe::get_frame_content_size(data) else {
        return Err(Error::UnsizedText);
    };
    if size > limit as u64 {
        return Err(Error::OverLimit);
    }
    let mut text = Vec::new();
    text.try_reserve_exact(size as usize)
        .map_err(|_| Error::UnsizedText)?;
    // A base is JSON and lacks the magic number of a dictionary, so zstd takes it as a raw prefix.
    CONTEXT
        .with_borrow_mut(|context| context.decompress_using_dict(&mut text, data, base))
        .map_err(failure)?;
    Ok(text)
}
