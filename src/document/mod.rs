//! YAML or JSON text to compact JSON, read as Kubernetes reads it, with positions and limits.
//!
//! Nothing here knows about operators.

mod blocks;
mod json;
mod locate;
mod peek;
mod reuse;
mod scalar;
mod split;
#[cfg(test)]
mod tests;
mod write;
mod yaml;

use std::borrow::Cow;

pub use locate::locate;
pub use peek::peek;
pub use reuse::Reuse;
pub use split::{Part, parts, stream};
pub use write::to_yaml;

use crate::catalog::{Code, Excerpt, Finding, Json, Origin, Span};

/// The largest document, before and after its aliases are expanded.
pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;
/// Real CRDs nest about 40 deep; serde_json gives up at 128.
pub const MAX_DEPTH: usize = 100;
/// How many bytes the aliases of one document may add to it.
pub const MAX_ALIAS_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Document {
    pub json: Json,
    pub span: Span,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("line {}: {message}", .at.line)]
pub struct Error {
    /// `syntax`, `limit-exceeded` or `unreadable`.
    pub code: Code,
    pub message: String,
    pub at: Excerpt,
}

/// How unquoted YAML scalars are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalars {
    /// As Kubernetes does: `yes` is true and `4.10` is 4.1.
    Typed,
    /// All but null keep their text, for files that hold only names.
    Text,
}

/// A file's text: UTF-16 if a byte-order mark says so, else UTF-8.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => Ok(encoding.decode(bytes).0),
        _ => utf8(bytes, 1).map(Cow::Borrowed),
    }
}

pub fn is_utf16(start: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(start)
        .is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8)
}

fn utf8(bytes: &[u8], first_line: usize) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|error| {
        let text = String::from_utf8_lossy(bytes);
        let part = Part {
            text: &text,
            span: Span {
                line: first_line,
                ..Span::default()
            },
        };
        part.error(Code::Syntax, "this is not UTF-8 text", error.valid_up_to())
    })
}

/// Each document of `text` that is not blank. One bad document hides no other.
pub fn parse(text: &str) -> impl Iterator<Item = Result<Document, Error>> {
    parts(text).filter_map(|part| part.parse(Scalars::Typed).transpose())
}

impl Part<'_> {
    /// `None` if it holds nothing but comments.
    pub fn parse(&self, scalars: Scalars) -> Result<Option<Document>, Error> {
        let json = self.to_json(scalars)?;
        Ok(json.map(|json| Document {
            json: Json::from_compact(json),
            span: self.span,
        }))
    }

    /// As [`Part::parse`], for callers that keep only pieces of the text.
    pub fn to_json(self, scalars: Scalars) -> Result<Option<String>, Error> {
        if self.text.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::too_large(self.span.line));
        }
        if !self.text.trim_start().starts_with('{') {
            return yaml::to_json(self, scalars);
        }
        match json::compact(self) {
            Ok(json) => Ok(Some(json)),
            // YAML's flow style starts like JSON, but seldom with a quoted key.
            Err(as_json) => yaml::to_json(self, scalars).map_err(|as_yaml| {
                if self.text.trim_start()[1..].trim_start().starts_with('"') {
                    as_json
                } else {
                    as_yaml
                }
            }),
        }
    }

    fn error(&self, code: Code, message: impl Into<String>, offset: usize) -> Error {
        Error {
            code,
            message: message.into(),
            at: self.excerpt(offset..offset + 1),
        }
    }

    fn too_deep(&self, offset: usize) -> Error {
        self.error(
            Code::LimitExceeded,
            format!("this is nested more than {MAX_DEPTH} levels deep"),
            offset,
        )
    }

    /// The line on which `bytes` start, with them marked.
    fn excerpt(&self, bytes: std::ops::Range<usize>) -> Excerpt {
        const CONTEXT: usize = 100;
        let text = self.text.trim_end();
        let start = text.floor_char_boundary(bytes.start.min(text.len().saturating_sub(1)));
        let line_start = text[..start].rfind('\n').map_or(0, |i| i + 1);
        let line_end = text[start..]
            .find(['\r', '\n'])
            .map_or(text.len(), |i| start + i);
        let from = text.ceil_char_boundary(line_start.max(start.saturating_sub(CONTEXT)));
        let to = text.floor_char_boundary(line_end.min(start + CONTEXT));
        Excerpt {
            line: self.span.line + memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count(),
            text: text[from..to].to_owned(),
            mark: start - from..text.ceil_char_boundary(bytes.end.clamp(start, to)) - from,
        }
    }
}

impl Error {
    fn without_text(code: Code, message: String, line: usize) -> Self {
        Self {
            code,
            message,
            at: Excerpt {
                line,
                text: String::new(),
                mark: 0..0,
            },
        }
    }

    fn too_large(line: usize) -> Self {
        Self::without_text(
            Code::LimitExceeded,
            format!(
                "this document is larger than {} MiB",
                MAX_DOCUMENT_BYTES >> 20
            ),
            line,
        )
    }

    /// `cost` names what cannot be served because of it, such as "this bundle".
    pub fn into_finding(self, file: Origin, cost: &str) -> Finding {
        let help = match self.code {
            Code::Syntax => "correct the YAML or JSON at or just before this place",
            Code::LimitExceeded => {
                "no real manifest comes near this limit; check how the file was made"
            }
            _ => "check that the file can be read",
        };
        let finding = Finding::loss(
            self.code,
            format!("{}, so {cost} is left out", self.message),
        )
        .help(help)
        .at(file);
        Finding {
            excerpt: Some(self.at),
            ..finding
        }
    }
}
