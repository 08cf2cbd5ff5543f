//! Reads a few top-level fields of a document without parsing the rest, to sort files and documents
//! before the real work. It also copes with a document that is broken elsewhere.

use std::{borrow::Cow, fmt};

use serde::de::{Deserializer, Error as _, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::{Part, Scalars};
use crate::json::{self, spelling};

/// The values of `keys` as they are written. A key matches in any case, and only a scalar counts.
pub fn peek<const N: usize>(part: Part, keys: [&str; N]) -> [Option<String>; N] {
    let mut fields = Fields {
        keys,
        values: [const { None }; N],
    };
    let is_certain = if part.text.trim_start().starts_with('{') {
        fields.read_json(part.text)
    } else {
        fields.read_lines(part)
    };
    if !is_certain && let Ok(Some(json)) = part.to_json(Scalars::Text) {
        fields.values = [const { None }; N];
        fields.read_json(&json);
    }
    fields.values
}

/// The keys that are wanted, and the values that have been found for them.
struct Fields<'a, const N: usize> {
    keys: [&'a str; N],
    values: [Option<String>; N],
}

impl<const N: usize> Fields<'_, N> {
    fn index_of(&self, key: &str) -> Option<usize> {
        self.keys
            .iter()
            .position(|wanted| wanted.eq_ignore_ascii_case(key))
    }

    fn is_complete(&self) -> bool {
        self.values.iter().all(Option::is_some)
    }

    /// Reads JSON up to the last key that is wanted. It returns false if a fault stopped it earlier.
    fn read_json(&mut self, text: &str) -> bool {
        let outcome = serde_json::Deserializer::from_str(text).deserialize_map(&mut *self);
        outcome.is_ok() || self.is_complete()
    }

    /// Reads the YAML lines that start in the first column.
    ///
    /// It returns false if parsing the whole document could give other values.
    fn read_lines(&mut self, part: Part) -> bool {
        let mut is_certain = true;
        let mut has_keys = false;
        let mut lines = part.text.lines().peekable();
        while let Some(line) = lines.next() {
            if line.is_empty() || line.starts_with([' ', '\t', '#', '-']) {
                continue;
            }
            let key = line.split_once(':').map_or("", |(key, _)| key.trim_end());
            has_keys = true;
            is_certain &= key.starts_with(|c: char| c.is_ascii_alphabetic());
            is_certain &= !line.contains('\r');
            let Some(index) = self.index_of(key) else {
                continue;
            };
            let value = value_in_line(Part { text: line, ..part }, key);
            let next_line = lines.peek();
            let value_goes_on = next_line.is_some_and(|next| next.starts_with([' ', '\t']));
            let is_repeated = self.values[index].is_some();
            is_certain &= value.is_some() && !value_goes_on && !is_repeated;
            self.values[index] = value;
        }
        is_certain && has_keys
    }
}

/// Parses one `key: value` line as if it were a whole document.
fn value_in_line(line: Part, key: &str) -> Option<String> {
    let text = line.to_json(Scalars::Text).ok()??;
    let (_, value) = json::fields(&text).find(|(written, _)| written == key)?;
    scalar(&json::tree(value))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Array(_) | Value::Object(_) => None,
        scalar => Some(spelling(scalar)),
    }
}

impl<'de, const N: usize> Visitor<'de> for &mut Fields<'_, N> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        while let Some(key) = access.next_key::<Cow<str>>()? {
            match self.index_of(&key) {
                Some(index) => self.values[index] = scalar(&access.next_value()?),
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
