//! One document of a file-based catalog, which is known by its place and is read on demand.

use std::sync::{Arc, OnceLock};

use crate::{
    document::{Document, Part, Scalars},
    finding::{Origin, Span},
    source::file::{File, ReadError},
};

/// A document that has been found and not yet parsed.
pub struct Blob {
    pub file: Arc<File>,
    pub span: Span,
    /// It is empty if the document has none.
    pub schema: String,
    hash: OnceLock<blake3::Hash>,
}

impl Blob {
    pub fn new(file: &Arc<File>, span: Span, schema: String) -> Self {
        Self {
            file: file.clone(),
            span,
            schema,
            hash: OnceLock::new(),
        }
    }

    pub fn origin(&self) -> Origin {
        self.file.origin_of(self.span)
    }

    /// The hash of the text that was first read. A blob that cannot be read has the hash of no text.
    pub fn hash(&self) -> blake3::Hash {
        *self
            .hash
            .get_or_init(|| match self.file.read_span(self.span) {
                Ok(text) => blake3::hash(text.as_bytes()),
                Err(_) => blake3::hash(&[]),
            })
    }

    /// Reads and parses it, and calls `with` with its text and with the document unless that is empty.
    pub(super) fn parse<T>(
        &self,
        with: impl FnOnce(Part, Option<&Document>) -> T,
    ) -> Result<T, ReadError> {
        let text = self.file.read_span(self.span)?;
        self.hash.get_or_init(|| blake3::hash(text.as_bytes()));
        let part = Part::new(&text, self.span);
        let document = part.parse(Scalars::Typed)?;
        Ok(with(part, document.as_ref()))
    }
}
