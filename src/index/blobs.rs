//! A package's texts, each stored once. Versions of one file differ little, so each is compressed
//! against a base: a later version that is stored whole. Reading any text takes at most two frames.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Context, anyhow, ensure};
use indexmap::IndexMap;
use rayon::prelude::*;
use rusqlite::Connection;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use crate::catalog::Json;

/// A text's number within its package.
pub type Number = u32;

pub struct Packed {
    pub number: Number,
    pub base: Option<Number>,
    pub data: Vec<u8>,
}

#[derive(Default)]
pub struct Packer {
    numbers: HashMap<blake3::Hash, Number>,
    /// The versions of each file, in the order they were added.
    families: IndexMap<String, Vec<(Number, Json)>>,
}

impl Packer {
    /// Add the latest version first: it is asked for most, and becomes a base.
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

    pub fn pack(&self) -> anyhow::Result<Vec<Packed>> {
        let families: Vec<&[(Number, Json)]> = self.families.values().map(Vec::as_slice).collect();
        // A context takes as long to make as a small family does to pack.
        let packed = families
            .into_par_iter()
            .with_min_len(4)
            .map_init(CCtx::create, pack_family);
        let packed: Vec<Vec<Packed>> = packed.collect::<anyhow::Result<_>>()?;
        Ok(packed.into_iter().flatten().collect())
    }
}

fn failure(code: usize) -> anyhow::Error {
    anyhow!("zstd: {}", zstd_safe::get_error_name(code))
}

fn pack_family<'a>(
    context: &mut CCtx<'a>,
    versions: &'a [(Number, Json)],
) -> anyhow::Result<Vec<Packed>> {
    let mut packed = Vec::new();
    // With its packed size.
    let mut base: Option<(Number, &str, usize)> = None;
    for (number, json) in versions {
        let data = compress(context, json.text(), base.map(|(_, text, _)| text))?;
        let len = data.len();
        packed.push(Packed {
            number: *number,
            base: base.map(|(number, ..)| number),
            data,
        });
        base = match base {
            None => Some((*number, json.text(), len)),
            // The versions have drifted from this base, so the next one starts afresh.
            Some((_, _, whole)) if len > whole / 3 => None,
            same => same,
        };
    }
    Ok(packed)
}

fn compress<'a>(
    context: &mut CCtx<'a>,
    text: &str,
    base: Option<&'a str>,
) -> anyhow::Result<Vec<u8>> {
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
    base.map(|base| context.ref_prefix(base.as_bytes()))
        .transpose()
        .map_err(failure)?;
    let mut data = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
    context
        .compress2(&mut data, text.as_bytes())
        .map_err(failure)?;
    data.shrink_to_fit();
    Ok(data)
}

/// One text of a package.
pub fn read(connection: &Connection, package: i64, number: Number) -> anyhow::Result<Vec<u8>> {
    read_within(connection, package, number, usize::MAX)
}

pub const OVER_LIMIT: &str = "the answer is larger than was allowed";

/// Fails rather than unpack more than `limit` bytes at a time.
pub fn read_within(
    connection: &Connection,
    package: i64,
    number: Number,
    limit: usize,
) -> anyhow::Result<Vec<u8>> {
    let (base, data) = row(connection, package, number)?;
    let base = base
        .map(|base| decompress(&row(connection, package, base)?.1, &[], limit))
        .transpose()?;
    decompress(&data, base.as_deref().unwrap_or_default(), limit)
}

pub fn read_text(connection: &Connection, package: i64, number: Number) -> anyhow::Result<String> {
    Ok(String::from_utf8(read(connection, package, number)?)?)
}

fn row(
    connection: &Connection,
    package: i64,
    number: Number,
) -> anyhow::Result<(Option<Number>, Vec<u8>)> {
    let mut statement = connection
        .prepare_cached("SELECT base, data FROM blobs WHERE package = ? AND number = ?")?;
    Ok(statement.query_row((package, number), |row| Ok((row.get(0)?, row.get(1)?)))?)
}

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn decompress(data: &[u8], base: &[u8], limit: usize) -> anyhow::Result<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(data)
        .ok()
        .flatten()
        .context("a stored text has no size")?;
    ensure!(size <= limit as u64, OVER_LIMIT);
    let mut text = Vec::new();
    text.try_reserve_exact(usize::try_from(size)?)?;
    // A base is JSON, so zstd takes it for raw content, as it did the prefix.
    CONTEXT
        .with_borrow_mut(|context| context.decompress_using_dict(&mut text, data, base))
        .map_err(failure)?;
    Ok(text)
}
