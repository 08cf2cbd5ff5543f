//! Turns YAML or JSON text into compact JSON, as Kubernetes reads it, with positions and limits.
//!
//! A file goes through three steps. [`decode`] makes text of its bytes, [`parts`] cuts the text into
//! documents, and [`Part::parse`] reads one of them. [`stream`] takes the first two steps for a file
//! that may be too large to hold. Nothing here knows about operators.

mod blocks;
mod breaks;
mod dialect;
mod error;
mod json;
mod json_writer;
mod list;
mod locate;
mod oddity;
mod part;
mod peek;
mod reuse;
mod scalar;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod write;
mod yaml;

use self::part::LastLine;
pub use self::{
    dialect::Cuts,
    error::Error,
    list::{Piece, check_list_is_whole, stream_items},
    locate::locate,
    oddity::Oddity,
    part::{Part, Scalars},
    peek::peek,
    reuse::Reuse,
    split::{parts, stream},
    text::{decode, decode_start, to_utf8},
    write::to_yaml,
};
use crate::{
    finding::{Finding, Origin, Span},
    json::Json,
};

/// The size of the largest document, both before and after its aliases are expanded.
pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;
/// How deeply collections may nest. Real CRDs reach about 40 levels, and serde_json gives up at 128.
pub const MAX_DEPTH: usize = 100;
/// How many bytes the aliases of one document may add to it.
pub const MAX_ALIAS_BYTES: usize = 16 << 20;

/// One document that has been parsed and is not empty.
#[derive(Clone, Debug)]
pub struct Document {
    pub json: Json,
    /// Where its text lies in its file.
    pub span: Span,
    /// What its text says that `json` does not, such as the first value of a repeated key.
    pub oddities: Vec<Oddity>,
}

impl Document {
    /// Reports what its text loses as findings about `file`.
    pub fn findings(&self, file: &Origin) -> Vec<Finding> {
        let losses = self.oddities.iter().filter(|oddity| !oddity.stops_opm());
        losses
            .map(|oddity| oddity.to_finding(file.clone()))
            .collect()
    }

    /// Reports the first thing that stops opm from reading it, for a `file` that opm is meant to read.
    pub fn finding_for_opm(&self, file: &Origin) -> Option<Finding> {
        let first = self.oddities.iter().find(|oddity| oddity.stops_opm())?;
        Some(first.to_finding(file.clone()))
    }
}

/// Parses a `text` that is stored inside a catalog, and is therefore no file of its own.
///
/// Empty documents are passed over, and one bad document hides no other.
pub fn parse_embedded(text: &str) -> impl Iterator<Item = Result<Document, Error>> {
    parts(text).filter_map(|part| part.document(Scalars::Typed, LastLine::AsItIs).transpose())
}
