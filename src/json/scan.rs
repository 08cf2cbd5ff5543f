//! Steps through valid JSON text one value at a time, without building anything.

use std::borrow::Cow;

use serde::{Deserialize, de::Error as _};
use serde_json::{Deserializer, Error, value::RawValue};

use super::marks::{collection_len, string_end};

pub(super) struct Cursor<'a> {
    /// The text that has not been read yet.
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    /// A number that tells this place in the text from every other one.
    pub fn position(&self) -> usize {
        self.rest.len()
    }

    /// The first byte of what comes next, which tells the type of a value.
    pub fn peek(&mut self) -> Option<u8> {
        // The text is valid, so its separators say nothing new.
        let is_separator = |byte: &u8| matches!(byte, b',' | b':') || byte.is_ascii_whitespace();
        let separators = self.rest.bytes().take_while(is_separator).count();
        self.rest = &self.rest[separators..];
        self.rest.bytes().next()
    }

    /// Steps over `bracket` if it comes next, and says whether it did.
    pub fn pass(&mut self, bracket: u8) -> bool {
        let is_next = self.peek() == Some(bracket);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    /// Reads the next value as serde_json does.
    pub fn take<T: Deserialize<'a>>(&mut self) -> Result<T, Error> {
        self.peek();
        let mut values = Deserializer::from_str(self.rest).into_iter();
        let value = values.next().ok_or_else(early_end)??;
        self.rest = &self.rest[values.byte_offset()..];
        Ok(value)
    }

    /// The text of the next value.
    pub fn take_raw(&mut self) -> Result<&'a str, Error> {
        let len = match self.peek() {
            Some(b'{' | b'[') => collection_len(self.rest.as_bytes()),
            Some(b'"') => string_end(self.rest.as_bytes(), 0),
            _ => return self.take().map(RawValue::get),
        };
        let (value, rest) = self.rest.split_at(len.ok_or_else(early_end)?);
        self.rest = rest;
        Ok(value)
    }

    /// The next string, which is borrowed unless it holds an escape.
    pub fn take_key(&mut self) -> Result<Cow<'a, str>, Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        self.take().map(|Key(key)| key)
    }
}

fn early_end() -> Error {
    Error::custom("the text ends early")
}

/// The keys of a mapping, each with the text of its value. Any other value has none.
///
/// A caller that stops early does not pay for the rest of the text.
pub fn fields(text: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut cursor = Cursor::new(text);
    let is_mapping = cursor.pass(b'{');
    std::iter::from_fn(move || {
        if !is_mapping || cursor.peek() != Some(b'"') {
            return None;
        }
        Some((cursor.take_key().ok()?, cursor.take_raw().ok()?))
    })
}
