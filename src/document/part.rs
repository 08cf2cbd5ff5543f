//! The text of one document: chooses between JSON and YAML for it, and quotes its lines in errors.

use std::ops::Range;

use super::{
    Document, Error, MAX_DEPTH, MAX_DOCUMENT_BYTES, Oddity,
    dialect::Unsupported,
    error::{LFS_POINTER, ZERO_BYTES},
    json, oddity, yaml,
};
use crate::{
    finding::{Code, Excerpt, Span},
    json::Json,
};

/// Files that were joined with `cat` can have a byte-order mark before each document.
pub(super) const BOM: &str = "\u{feff}";

/// The text of one document, which has not been parsed yet.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub text: &'a str,
    /// Where the text lies in its file.
    pub span: Span,
}

/// How unquoted YAML scalars are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalars {
    /// They mean what they mean to Kubernetes: `yes` is true and `4.10` is 4.1.
    Typed,
    /// Each one but null keeps its text, which suits files that hold only names.
    Text,
}

/// How the last line of a text is read if no line break ends it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastLine {
    /// A line break is added, as Kubernetes does when it reads a file. A `|` block keeps that break.
    Ended,
    /// Nothing is added.
    AsItIs,
}

/// A document's compact JSON, with what was noticed while it was written.
pub(super) struct Converted {
    pub json: String,
    pub oddities: Vec<Oddity>,
}

impl<'a> Part<'a> {
    /// Drops a byte-order mark from the start of `text`.
    pub fn new(text: &'a str, span: Span) -> Self {
        Self {
            text: text.strip_prefix(BOM).unwrap_or(text),
            span,
        }
    }

    /// Gives `None` if the text holds nothing but comments.
    pub fn parse(&self, scalars: Scalars) -> Result<Option<Document>, Error> {
        self.document(scalars, LastLine::Ended)
    }

    /// Does as [`Part::parse`] does, for callers that want only the JSON text.
    pub fn to_json(self, scalars: Scalars) -> Result<Option<String>, Error> {
        let converted = self.convert(scalars, LastLine::Ended)?;
        Ok(converted.map(|converted| converted.json))
    }

    pub(super) fn document(
        self,
        scalars: Scalars,
        last_line: LastLine,
    ) -> Result<Option<Document>, Error> {
        let converted = self.convert(scalars, last_line)?;
        Ok(converted.map(|converted| self.finish(converted)))
    }

    /// Makes the document from the JSON that this text was converted to.
    pub(super) fn finish(self, converted: Converted) -> Document {
        let Converted { json, mut oddities } = converted;
        oddities.extend(oddity::invisible_keys(self, &json));
        Document {
            json: Json::from_compact(json),
            span: self.span,
            oddities,
        }
    }

    fn convert(self, scalars: Scalars, last_line: LastLine) -> Result<Option<Converted>, Error> {
        if self.text.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::too_large(self.span.line));
        }
        if let Some(damage) = self.damage() {
            return Err(damage);
        }
        let Some(after_brace) = self.text.trim_start().strip_prefix('{') else {
            return yaml::to_json(self, scalars, last_line);
        };
        let json_error = match json::compact(self) {
            Ok(json) => {
                let oddities = Vec::new();
                return Ok(Some(Converted { json, oddities }));
            }
            Err(error) => error,
        };
        // YAML's flow style starts with a brace too, but seldom goes on with a quoted key.
        let was_meant_as_json = after_brace.trim_start().starts_with('"');
        match yaml::to_json(self, scalars, last_line) {
            Err(_) if was_meant_as_json => Err(json_error),
            // Only another JSON object can come before one that has no `---`.
            Ok(Some(mut converted)) if self.span.offset > 0 => {
                converted
                    .oddities
                    .push(Unsupported::YamlInJson.at(self, 0..0));
                Ok(Some(converted))
            }
            outcome => outcome,
        }
    }

    /// Detects a Git LFS pointer or zero bytes, which stand where the real content should be.
    ///
    /// The YAML parser would read the pointer as a string, and stop at a zero byte without an error.
    pub(super) fn damage(&self) -> Option<Error> {
        if self.text.starts_with("version https://git-lfs") {
            return Some(self.error(Code::Unreadable, LFS_POINTER, 0));
        }
        let zero = memchr::memchr(0, self.text.as_bytes())?;
        let line = self.excerpt(zero..zero).line;
        let message = ZERO_BYTES.to_owned();
        Some(Error::without_text(Code::Syntax, message, line))
    }

    /// An error about the character at `offset` of the text.
    pub(super) fn error(&self, code: Code, message: impl Into<String>, offset: usize) -> Error {
        Error {
            code,
            message: message.into(),
            at: self.excerpt(offset..offset + 1),
        }
    }

    pub(super) fn too_deep(&self, offset: usize) -> Error {
        let message = format!("this is nested more than {MAX_DEPTH} levels deep");
        self.error(Code::LimitExceeded, message, offset)
    }

    /// Quotes the line on which `bytes` start, and marks them in it.
    pub(super) fn excerpt(&self, bytes: Range<usize>) -> Excerpt {
        /// A long line is cut this many bytes before and after the start of the mark.
        const CONTEXT: usize = 100;
        let text = self.text.trim_end();
        let last_byte = text.len().saturating_sub(1);
        let mark_start = text.floor_char_boundary(bytes.start.min(last_byte));
        let (before, after) = text.split_at(mark_start);

        let line_start = before.rfind('\n').map_or(0, |i| i + 1);
        let line_end = mark_start + after.find(['\r', '\n']).unwrap_or(after.len());
        let from = text.ceil_char_boundary(line_start.max(mark_start.saturating_sub(CONTEXT)));
        let to = text.floor_char_boundary(line_end.min(mark_start + CONTEXT));
        let mark_end = text.ceil_char_boundary(bytes.end.clamp(mark_start, to));
        Excerpt {
            line: self.span.line + memchr::memchr_iter(b'\n', before.as_bytes()).count(),
            text: text[from..to].to_owned(),
            mark: mark_start - from..mark_end - from,
        }
    }
}
