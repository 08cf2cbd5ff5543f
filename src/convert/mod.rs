//! Conversions: to file-based catalogs, to and from plain manifests, and between API versions.
//!
//! Nothing here knows the servers.

pub mod api_version;
pub mod bundle_files;
pub mod fbc;
pub mod filter;
pub mod from_plain;
mod rewire;
mod schema;
mod slim;
pub mod subscription;
pub mod template;
pub mod to_plain;

use serde_json::{Map, Value};
pub use slim::slim;

/// The object less its fields that are null or empty, as Go's `omitempty` writes it.
fn without_empty(mut object: Value) -> Value {
    let is_empty = |value: &Value| {
        value.is_null()
            || *value == ""
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(Map::is_empty)
    };
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !is_empty(value));
    }
    object
}

/// The mapping at the end of `path`. Whatever is missing on the way, or is no mapping, becomes one.
fn mapping_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    match (value, path) {
        (Value::Object(fields), []) => fields,
        (Value::Object(fields), [key, rest @ ..]) => {
            mapping_at(fields.entry(*key).or_insert(Value::Null), rest)
        }
        (other, _) => {
            *other = Map::new().into();
            mapping_at(other, path)
        }
    }
}

/// The mappings in the list at `pointer`, if there is one.
fn mappings_in<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value
        .pointer_mut(pointer)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter(|item| item.is_object())
}

/// Text made safe as one file name.
pub fn file_name(text: &str) -> String {
    let safe = |(i, c): (usize, char)| {
        if c.is_ascii_alphanumeric() || c == '-' || (c == '.' && i > 0) {
            c
        } else {
            '_'
        }
    };
    let name: String = text.chars().take(200).enumerate().map(safe).collect();
    // Different texts must not share a file.
    if name == text && !text.is_empty() {
        name
    } else {
        format!("{name}-{}", &blake3::hash(text.as_bytes()).to_hex()[..8])
    }
}
