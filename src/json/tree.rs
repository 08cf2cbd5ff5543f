//! JSON as a tree, for content whose shape is not known and for content that is rewritten.

use indexmap::IndexMap;
use serde_json::{Value, value::RawValue};

use super::decode::MOST_DEPTH;

/// Builds the tree of valid JSON text.
///
/// JSON allows values that a tree cannot hold, such as the number `1e999` or endless nesting. Each
/// of those is kept as a string, so that it does not cost the values around it.
pub fn tree(text: &str) -> Value {
    tree_within(text, MOST_DEPTH)
}

/// Opens at most `levels` of collections in search of the values that a tree cannot hold.
fn tree_within(text: &str, levels: usize) -> Value {
    if let Ok(value) = serde_json::from_str(text) {
        return value;
    }
    if levels == 0 {
        return Value::from(text);
    }
    let inner = |raw: &RawValue| tree_within(raw.get(), levels - 1);
    if let Ok(fields) = serde_json::from_str::<IndexMap<String, &RawValue>>(text) {
        let fields = fields.into_iter();
        return fields.map(|(key, raw)| (key, inner(raw))).collect();
    }
    match serde_json::from_str::<Vec<&RawValue>>(text) {
        Ok(items) => items.into_iter().map(inner).collect(),
        Err(_) => Value::from(text),
    }
}

/// A value as a message would quote it: a string's own text, and JSON for the rest.
pub fn spelling(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Reads from a tree that take whatever is absent or of another type for empty.
///
/// They hide a wrong type, so code that judges content uses a typed view instead.
pub trait ValueExt {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
}

impl ValueExt for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or("")
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}
