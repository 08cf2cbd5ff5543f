//! Cuts a stream into documents without parsing them, so that they can be read one at a time.

use std::{io::Read, ops::ControlFlow};

use super::{Error, MAX_DOCUMENT_BYTES, Part, part::BOM, text};
use crate::finding::{Code, Span};
use crate::json::collection_len;

/// The documents of a text that is in memory.
pub fn parts(mut text: &str) -> impl Iterator<Item = Part<'_>> {
    let mut cursor = Cursor::default();
    std::iter::from_fn(move || {
        let len = first_len(text.as_bytes(), true).filter(|len| *len > 0)?;
        let (first, rest) = text.split_at(len);
        text = rest;
        Some(cursor.pass(first))
    })
}

/// Decodes a file's `bytes` and calls `each` with its documents, holding little more than one of them.
pub fn stream(
    bytes: impl Read,
    mut each: impl FnMut(Part) -> ControlFlow<()>,
) -> Result<(), Error> {
    let mut feed = Feed::new(bytes);
    loop {
        let len = feed.measure(first_len)?;
        if len == 0 || each(feed.take(len)?).is_break() {
            return Ok(());
        }
    }
}

/// A file's text, which is decoded only as far as it has to be.
pub(super) struct Feed<R> {
    reader: text::Decoder<R>,
    buffer: Vec<u8>,
    /// This many bytes of the buffer have been taken.
    done: usize,
    at_end: bool,
    cursor: Cursor,
}

impl<R: Read> Feed<R> {
    pub fn new(bytes: R) -> Self {
        Self {
            reader: text::decoder(bytes),
            buffer: Vec::new(),
            done: 0,
            at_end: false,
            cursor: Cursor::default(),
        }
    }

    /// Reads on until `measure` can tell. It is given the bytes that have not been taken, and
    /// whether they are the last. It must tell if they are.
    pub fn measure<T>(&mut self, measure: impl Fn(&[u8], bool) -> Option<T>) -> Result<T, Error> {
        loop {
            match measure(&self.buffer[self.done..], self.at_end) {
                Some(outcome) => return Ok(outcome),
                None => self.read_more()?,
            }
        }
    }

    fn read_more(&mut self) -> Result<(), Error> {
        const READ_AT_LEAST: usize = 256 << 10;
        self.buffer.drain(..std::mem::take(&mut self.done));
        let line = self.cursor.line();
        if self.buffer.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::too_large(line));
        }
        // An unfinished document is scanned again after each read. Doubling keeps that work linear.
        let wanted = self.buffer.len().max(READ_AT_LEAST);
        self.buffer.reserve(wanted);
        let mut reader = self.reader.by_ref().take(wanted as u64);
        let read = reader.read_to_end(&mut self.buffer).map_err(|error| {
            Error::without_text(Code::Unreadable, format!("reading failed: {error}"), line)
        })?;
        self.at_end = read < wanted;
        Ok(())
    }

    /// Moves past `len` bytes that have been measured.
    pub fn take(&mut self, len: usize) -> Result<Part<'_>, Error> {
        let bytes = &self.buffer[self.done..self.done + len];
        self.done += len;
        Ok(self
            .cursor
            .pass(text::check_utf8(bytes, self.cursor.line())?))
    }

    /// Makes `text`, which was taken earlier, come next. What follows it keeps its place.
    pub fn put_back(&mut self, text: &str) {
        self.buffer
            .splice(..std::mem::take(&mut self.done), text.bytes());
        self.cursor.offset -= text.len() as u64;
        self.cursor.newlines -= text.matches('\n').count();
    }
}

/// The place in a file's text at which the next document starts.
#[derive(Default)]
struct Cursor {
    offset: u64,
    newlines: usize,
}

impl Cursor {
    fn line(&self) -> usize {
        self.newlines + 1
    }

    /// Moves past the next document, whose text is `text`.
    fn pass<'a>(&mut self, text: &'a str) -> Part<'a> {
        let span = Span {
            offset: self.offset,
            len: text.len(),
            line: self.line(),
        };
        self.offset += text.len() as u64;
        self.newlines += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        Part::new(text, span)
    }
}

/// The length of the first document, or `None` if more input is needed to tell.
///
/// `at_end` says that no input follows `bytes`.
pub(super) fn first_len(bytes: &[u8], at_end: bool) -> Option<usize> {
    let content = skip_blanks(bytes);
    let start = bytes.len() - content.len();
    // JSON objects may follow each other with no `---` between them.
    if content.starts_with(b"{")
        && let Some(end) = collection_len(content).map(|len| start + len)
        && skip_blanks(&bytes[end..]).starts_with(b"{")
    {
        return Some(next_separator(&bytes[..end], start, false).unwrap_or(end));
    }
    let end = next_separator(bytes, start, at_end).or(at_end.then_some(bytes.len()))?;
    match closing_directive(&bytes[..end]) {
        Some(directive) if directive > start => Some(directive),
        _ => Some(end),
    }
}

/// What follows the white space and the byte-order mark at the start of `bytes`.
fn skip_blanks(bytes: &[u8]) -> &[u8] {
    let rest = bytes.trim_ascii_start();
    let rest = rest.strip_prefix(BOM.as_bytes()).unwrap_or(rest);
    rest.trim_ascii_start()
}

/// Where a `%YAML` or `%TAG` line at the end of `bytes` starts. It belongs to the next document.
fn closing_directive(bytes: &[u8]) -> Option<usize> {
    let mut directive = None;
    let mut start = bytes.len();
    for line in bytes.split_inclusive(|byte| *byte == b'\n').rev() {
        start -= line.len();
        if line.starts_with(b"%YAML ") || line.starts_with(b"%TAG ") {
            directive = Some(start);
        } else if !line.trim_ascii().is_empty() && !line.starts_with(b"#") {
            break;
        }
    }
    directive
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
