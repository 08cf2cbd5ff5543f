//! Reads a few top-level fields of a document without parsing the rest, to sort files and documents
//! before the real work. It also copes with a document that is broken elsewhere.

use std::{borrow::Cow, fmt};

use serde::de::{Deserializer, Error as _, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::{Part, Scalars};
use crate::catalog::property::spelling;

/// The scalar values of `keys`, matched in any case, as they are written.
pub fn peek<const N: usize>(part: Part, keys: [&str; N]) -> [Option<String>; N] {
    let mut fields = Fields {
        keys,
        values: [const { None }; N],
    };
    let is_clear = if part.text.trim_start().starts_with('{') {
        fields.read_json(part.text)
    } else {
        fields.read_lines(part)
    };
    if !is_clear && let Ok(Some(json)) = part.to_json(Scalars::Text) {
        fields.values = [const { None }; N];
        fields.read_json(&json);
    }
    fields.values
}

struct Fields<'a, const N: usize> {
    keys: [&'a str; N],
    values: [Option<String>; N],
}

impl<const N: usize> Fields<'_, N> {
    fn place(&self, key: &str) -> Option<usize> {
        self.keys
            .iter()
            .position(|wanted| wanted.eq_ignore_ascii_case(key))
    }

    fn is_complete(&self) -> bool {
        self.values.iter().all(Option::is_some)
    }

    fn read_json(&mut self, text: &str) -> bool {
        serde_json::Deserializer::from_str(text)
            .deserialize_map(&mut *self)
            .is_ok()
            || self.is_complete()
    }

    /// Looks at the lines that start in the first column. False if that cannot settle it.
    fn read_lines(&mut self, part: Part) -> bool {
        let (mut is_clear, mut has_keys) = (true, false);
        let mut lines = part.text.lines().peekable();
        while let Some(line) = lines.next() {
            if line.is_empty() || line.starts_with([' ', '\t', '#', '-']) {
                continue;
            }
            let key = line.split_once(':').map_or("", |(key, _)| key.trim_end());
            has_keys = true;
            is_clear &= key.starts_with(|c: char| c.is_ascii_alphabetic()) && !line.contains('\r');
            let Some(place) = self.place(key) else {
                continue;
            };
            let alone = Part {
                text: line,
                span: part.span,
            }
            .to_json(Scalars::Text)
            .ok()
            .flatten();
            let value =
                alone.and_then(|json| scalar(serde_json::from_str::<Value>(&json).ok()?.get(key)?));
            let goes_on = lines
                .peek()
                .is_some_and(|next| next.starts_with([' ', '\t']));
            is_clear &= value.is_some() && !goes_on && self.values[place].is_none();
            self.values[place] = value;
        }
        is_clear && has_keys
    }
}

fn scalar(value: &Value) -> Option<String> {
    (!value.is_null() && !value.is_array() && !value.is_object()).then(|| spelling(value))
}

impl<'de, const N: usize> Visitor<'de> for &mut Fields<'_, N> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        while let Some(key) = access.next_key::<Cow<str>>()? {
            match self.place(&key) {
                Some(place) => self.values[place] = scalar(&access.next_value()?),
                None => drop(access.next_value::<IgnoredAny>()?),
            }
            if self.is_complete() {
                // An error is the only way to stop serde early.
                return Err(A::Error::custom("all found"));
            }
        }
        Ok(())
    }
}
