//! Cuts a stream into documents without parsing them, so that they can be read one at a time.

use std::{io::Read, ops::ControlFlow};

use super::{Error, MAX_DOCUMENT_BYTES, json::string_end};
use crate::catalog::{Code, Span};

const BOM: &str = "\u{feff}";

/// The text of one document.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub text: &'a str,
    pub span: Span,
}

impl<'a> Part<'a> {
    pub fn new(text: &'a str, span: Span) -> Self {
        Self {
            text: text.strip_prefix(BOM).unwrap_or(text),
            span,
        }
    }
}

/// The documents of a text in memory.
pub fn parts(mut text: &str) -> impl Iterator<Item = Part<'_>> {
    let mut cursor = Cursor::default();
    std::iter::from_fn(move || {
        let len = first_len(text.as_bytes(), true).filter(|len| *len > 0)?;
        let (first, rest) = text.split_at(len);
        text = rest;
        Some(cursor.pass(first))
    })
}

/// Calls `each` with the documents of a UTF-8 stream, holding little more than one in memory.
pub fn stream(
    mut reader: impl Read,
    mut each: impl FnMut(Part) -> ControlFlow<()>,
) -> Result<(), Error> {
    const READ_AT_LEAST: usize = 256 << 10;
    let (mut buffer, mut cursor) = (Vec::new(), Cursor::default());
    loop {
        if buffer.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::too_large(cursor.newlines + 1));
        }
        // Doubling keeps the rescans of an unfinished document linear.
        let wanted = buffer.len().max(READ_AT_LEAST);
        buffer.reserve(wanted);
        let read = reader.by_ref().take(wanted as u64).read_to_end(&mut buffer);
        let at_end = read.map_err(|error| {
            Error::without_text(
                Code::Unreadable,
                format!("reading failed: {error}"),
                cursor.newlines + 1,
            )
        })? < wanted;
        let mut done = 0;
        while let Some(len) = first_len(&buffer[done..], at_end).filter(|len| *len > 0) {
            let text = super::utf8(&buffer[done..done + len], cursor.newlines + 1)?;
            if each(cursor.pass(text)).is_break() {
                return Ok(());
            }
            done += len;
        }
        if at_end {
            return Ok(());
        }
        buffer.drain(..done);
    }
}

#[derive(Default)]
struct Cursor {
    offset: u64,
    newlines: usize,
}

impl Cursor {
    fn pass<'a>(&mut self, text: &'a str) -> Part<'a> {
        let span = Span {
            offset: self.offset,
            len: text.len(),
            line: self.newlines + 1,
        };
        self.offset += text.len() as u64;
        self.newlines += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        Part::new(text, span)
    }
}

/// The length of the first document, or `None` if more input is needed to tell.
fn first_len(bytes: &[u8], at_end: bool) -> Option<usize> {
    let content = |from: usize| {
        let rest = bytes[from..].trim_ascii_start();
        rest.strip_prefix(BOM.as_bytes())
            .unwrap_or(rest)
            .trim_ascii_start()
    };
    let start = bytes.len() - content(0).len();
    if content(0).starts_with(b"{")
        && let Some(end) = object_end(bytes, start)
        && content(end).starts_with(b"{")
    {
        return Some(next_separator(&bytes[..end], start, false).unwrap_or(end));
    }
    next_separator(bytes, start, at_end).or(at_end.then_some(bytes.len()))
}

/// The start of the next line after `from` that begins with `---`.
fn next_separator(bytes: &[u8], from: usize, at_end: bool) -> Option<usize> {
    memchr::memmem::find_iter(&bytes[from..], "---")
        .map(|i| from + i)
        .find(|&i| {
            i > from
                && matches!(bytes[i - 1], b'\n' | b'\r')
                && bytes.get(i + 3).map_or(at_end, u8::is_ascii_whitespace)
        })
}

/// Just past the bracket that closes the one at `start`.
fn object_end(bytes: &[u8], start: usize) -> Option<usize> {
    let (mut i, mut depth) = (start, 0_usize);
    loop {
        i += memchr::memchr3(b'"', b'{', b'}', bytes.get(i..)?)?;
        match bytes[i] {
            b'"' => i = string_end(bytes, i)? - 1,
            b'{' => depth += 1,
            _ if depth == 1 => return Some(i + 1),
            _ => depth -= 1,
        }
        i += 1;
    }
}
