//! Where a thing was written, precisely enough to find its line again when a finding needs it.

use std::sync::Arc;

/// One document's place in the UTF-8 text of its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub offset: u64,
    pub len: usize,
    /// Counted from 1. Zero means that the span is unknown.
    pub line: usize,
}

/// A file, a document in it, and a JSON pointer into that document.
///
/// Only the file is stored in an index: the rest is useless without the file's text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The name that the user knows the file by.
    pub file: Arc<str>,
    pub span: Span,
    pub pointer: String,
}

impl Origin {
    /// A whole file or folder.
    pub fn file(name: impl Into<Arc<str>>) -> Self {
        Self::document(name.into(), Span::default())
    }

    pub fn document(file: Arc<str>, span: Span) -> Self {
        Self {
            file,
            span,
            pointer: String::new(),
        }
    }

    /// A place below this one. If it does not exist, its nearest ancestor gives the line.
    pub fn at(&self, pointer: impl AsRef<str>) -> Self {
        let mut below = self.clone();
        below.pointer.push_str(pointer.as_ref());
        below
    }
}
