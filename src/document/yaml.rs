//! Runs the YAML parser over one document, and makes it accept what Kubernetes accepts.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScanError, StrInput};

use super::{
    Error, Part, Scalars,
    breaks::{self, Normalized},
    json_writer::Writer,
    part::{Converted, LastLine},
};
use crate::finding::Code;

/// Each space that has to be inserted costs one more parse of the document, so their number is limited.
const MOST_REPAIRS: usize = 64;

/// Why one attempt to parse a document failed.
enum Failure {
    /// The parser stopped at this offset of the text. A repair may help.
    Parser(usize, ScanError),
    /// The text is YAML, but it cannot be written as JSON within the limits.
    Writer(Error),
}

/// A parser that agrees with libyaml, of which Kubernetes' parser is a port.
pub fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    Parser::new_from_str_with_options(text, options)
}

/// The offset in bytes of a place that the parser reports.
pub fn offset(marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or(marker.index())
}

/// Converts one document. It gives `None` if the document is empty.
pub fn to_json(
    part: Part,
    scalars: Scalars,
    last_line: LastLine,
) -> Result<Option<Converted>, Error> {
    if has_no_content(part.text) {
        return Ok(None);
    }
    let mut text = Cow::Borrowed(part.text);
    if last_line == LastLine::Ended && !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    let mut repairs = 0;
    loop {
        let part = Part {
            text: &text,
            span: part.span,
        };
        let (at, error) = match attempt(part, scalars) {
            Ok(converted) => return Ok(converted),
            Err(Failure::Writer(error)) => return Err(error),
            Err(Failure::Parser(at, error)) => (at, error),
        };
        match missing_space(&text, at, &error) {
            Some(place) if repairs < MOST_REPAIRS => text.to_mut().insert(place, ' '),
            _ => return Err(scan_error(part, at, &error)),
        }
        repairs += 1;
    }
}

/// Whether each line is blank, a comment or a directive such as `%YAML`.
pub fn has_no_content(text: &str) -> bool {
    let mut lines = text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
    lines.all(|line| {
        let trimmed = line.trim();
        line.starts_with('%') || trimmed.is_empty() || trimmed.starts_with('#')
    })
}

fn attempt(part: Part, scalars: Scalars) -> Result<Option<Converted>, Failure> {
    let mut writer = Writer::new(part, scalars);
    let normalized = Normalized::of(part.text);
    for event in parser(&normalized.text) {
        let (mut event, span) =
            event.map_err(|error| Failure::Parser(normalized.offset(error.marker()), error))?;
        if normalized.has_separators()
            && let Event::Scalar { value, style, .. } = &mut event
        {
            let bytes = normalized.offset(&span.start)..normalized.offset(&span.end);
            if let Some(original) = breaks::scalar(part.text, bytes, *style, value) {
                *value = original.into();
            }
        }
        let at = normalized.offset(&span.start);
        writer.write(&event, at).map_err(Failure::Writer)?;
    }
    Ok(writer.finish())
}

/// Where YAML 1.2 needs a space that libyaml does not, if that is what `error` is about.
fn missing_space(text: &str, at: usize, error: &ScanError) -> Option<usize> {
    // libyaml takes `"x"#comment`, so real files hold it.
    if matches!(error.kind(), ErrorKind::CommentNotSeparated) {
        return text.is_char_boundary(at).then_some(at);
    }
    // In `*name: value`, the colon is part of the alias to YAML 1.2, and ends a key to libyaml.
    let after = text
        .get(at..)?
        .strip_prefix('*')?
        .trim_start_matches(|c: char| c.is_alphanumeric() || "-_".contains(c));
    after.starts_with(':').then_some(text.len() - after.len())
}

fn scan_error(part: Part, at: usize, error: &ScanError) -> Error {
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return part.too_deep(at);
    }
    let mut error = part.error(
        Code::Syntax,
        format!("this is not valid YAML ({})", error.info()),
        at,
    );
    if breaks::has_unusual_break(part.text) {
        error.message +=
            "; the document holds U+0085, U+2028 or U+2029, which end a line without showing it";
    }
    error
}
