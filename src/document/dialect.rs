//! Recognises YAML that olmcat reads and opm does not. opm cuts a file at each `---` by rules of
//! its own, and its parser knows only YAML 1.1.

use std::ops::Range;

use super::{Oddity, Part, oddity::Kind, part::BOM, yaml::has_no_content};
use crate::json::string_end;

/// Something that stops opm from reading a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    Escape,
    AnchorName,
    EmptyDocument,
    TextAfterSeparator,
    SeparatorInJson,
    YamlInJson,
    ByteOrderMark,
}

impl Unsupported {
    /// Gives a clause that says what is wrong with the `written` text, and what to do about it.
    pub(super) fn explain(self, written: &str) -> (String, &'static str) {
        match self {
            Self::Escape => (
                format!("its YAML parser does not know the escape `{written}`"),
                "write the character itself",
            ),
            Self::AnchorName => (
                format!("its YAML parser refuses the anchor `{written}`"),
                "use only letters, digits, `-` and `_` in its name",
            ),
            Self::EmptyDocument => (
                "it takes these lines for a document, which is empty".to_owned(),
                "remove the `---` beside them, or move them into a document",
            ),
            Self::TextAfterSeparator => (
                "only a comment may follow `---` on its line".to_owned(),
                "move the rest to the next line",
            ),
            Self::SeparatorInJson => (
                "it expects no `---` after two JSON objects in a row".to_owned(),
                "write the whole file as JSON, or put `---` between all documents",
            ),
            Self::YamlInJson => (
                "this object follows JSON, and is not strict JSON itself".to_owned(),
                "remove its comments and trailing commas, and put its text in double quotes",
            ),
            Self::ByteOrderMark => (
                "a byte-order mark makes it stop after the first document".to_owned(),
                "save the file as UTF-8, without the mark",
            ),
        }
    }

    pub(super) fn at(self, part: Part, bytes: Range<usize>) -> Oddity {
        Oddity {
            kind: Kind::NotForOpm(self),
            key: part.text.get(bytes.clone()).unwrap_or("").to_owned(),
            at: part.excerpt(bytes),
        }
    }
}

/// Follows how opm cuts one file into documents.
#[derive(Default)]
pub struct Cuts {
    /// Whether opm has lines in hand. Only then does it take a `---` for the end of a document.
    holds_lines: bool,
    parts: usize,
    has_separator: bool,
    is_utf16: bool,
    has_utf8_mark: bool,
}

impl Cuts {
    /// `head` is the start of the file's bytes.
    pub fn new(head: &[u8]) -> Self {
        Self {
            is_utf16: matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
            has_utf8_mark: head.starts_with(BOM.as_bytes()),
            ..Self::default()
        }
    }

    /// Takes the next part of the file, and says what would stop opm at its start.
    pub fn pass(&mut self, part: Part) -> Option<Oddity> {
        let text = part.text;
        // To opm, a later `%YAML` line lies behind the end of the document before it.
        if self.parts > 0 && text.starts_with('%') {
            return None;
        }
        self.parts += 1;
        // Behind a mark opm does not see that a file is JSON, and in UTF-16 it sees no `---` either.
        if self.parts == 2 && (self.is_utf16 || (self.has_utf8_mark && !text.starts_with("---"))) {
            return Some(Unsupported::ByteOrderMark.at(part, 0..0));
        }
        let Some(after_dashes) = text.strip_prefix("---") else {
            self.holds_lines = true;
            // olmcat's first part includes the blank lines before a `---`.
            let is_empty = text.trim_start().starts_with("---") || has_no_content(text);
            return is_empty.then(|| Unsupported::EmptyDocument.at(part, 0..0));
        };
        let (same_line, body) = after_dashes.split_once('\n').unwrap_or((after_dashes, ""));
        let follows_json = !self.has_separator && self.parts > 2;
        self.has_separator = true;
        self.holds_lines = !self.holds_lines || !body.is_empty();
        let fault = if follows_json {
            Unsupported::SeparatorInJson
        } else if !same_line.trim().is_empty() && !same_line.trim_start().starts_with('#') {
            Unsupported::TextAfterSeparator
        } else if self.holds_lines && has_no_content(body) {
            Unsupported::EmptyDocument
        } else {
            return None;
        };
        Some(fault.at(part, 0..3))
    }
}

/// The first escape of JSON that YAML 1.1 lacks, in the double-quoted scalar at the offset `start`.
pub(super) fn unknown_escape(part: Part, start: usize) -> Option<Oddity> {
    let bytes = part.text.as_bytes();
    let end = string_end(bytes, start)?;
    let mut at = start;
    loop {
        at += memchr::memchr(b'\\', bytes.get(at..end)?)?;
        let len = match bytes[at + 1..end] {
            [b'/', ..] => 2,
            // This is half of a surrogate pair.
            [b'u', b'd' | b'D', b'8'..=b'f', ..] => 6,
            _ => {
                at += 2;
                continue;
            }
        };
        return Some(Unsupported::Escape.at(part, at..at + len));
    }
}

/// The anchor of the node at the offset `start`, if YAML 1.1 does not allow its name.
pub(super) fn bad_anchor(part: Part, start: usize) -> Option<Oddity> {
    // The parser gives an anchor neither a name nor a place, but it stands just before its node.
    let before = part
        .text
        .get(..start)?
        .trim_end_matches(|c: char| c.is_whitespace() || c == '-');
    let anchor = before.rsplit([' ', '\t', '\n', '[', '{', ',']).next()?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let is_bad = !anchor.strip_prefix('&')?.chars().all(is_allowed);
    is_bad.then(|| Unsupported::AnchorName.at(part, before.len() - anchor.len()..before.len()))
}
