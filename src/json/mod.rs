//! JSON text, which is how manifests are held and served, and the typed views that are read from it.
//!
//! Nothing here knows operators or Kubernetes. Code that knows what a text should hold asks for a
//! [`Json::view`] of it. Only content of unknown shape, such as a schema, is walked as a tree.

mod decode;
pub mod edit;
mod fault;
mod mapping_or;
mod marks;
mod scan;
#[cfg(test)]
mod tests;
mod tree;

use std::{
    any::Any,
    fmt,
    sync::{Arc, OnceLock},
};

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    decode::{Decoded, UnknownKey, decode, parse},
    fault::{Fault, field_name, is_within, located, pointer_segment},
    mapping_or::MappingOr,
    marks::{collection_len, outside_strings, string_end},
    scan::fields,
    tree::{ValueExt, spelling, tree},
};

/// Compact, valid JSON. Clones share the text and whatever has been read from it.
#[derive(Clone)]
pub struct Json(Arc<Shared>);

struct Shared {
    text: Box<str>,
    digest: OnceLock<blake3::Hash>,
    views: OnceLock<Box<View>>,
}

/// One link of the list of views. A text has one or two, so a list is enough.
struct View {
    value: Box<dyn Any + Send + Sync>,
    next: OnceLock<Box<View>>,
}

impl Json {
    /// The caller vouches that `text` is compact JSON.
    pub fn from_compact(text: String) -> Self {
        Self(Arc::new(Shared {
            text: text.into(),
            digest: OnceLock::new(),
            views: OnceLock::new(),
        }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The hash of the text, which is computed once.
    pub fn digest(&self) -> blake3::Hash {
        let hash = || blake3::hash(self.0.text.as_bytes());
        *self.0.digest.get_or_init(hash)
    }

    /// The whole tree, which is parsed again on every call.
    pub fn to_value(&self) -> Value {
        tree(self.text())
    }

    /// The text as a `T`, with every fault that was met. It is decoded once.
    pub fn view<T>(&self) -> &Decoded<T>
    where
        T: DeserializeOwned + Default + Send + Sync + 'static,
    {
        self.read_once(decode)
    }

    /// Calls `read` the first time that a `T` is asked for, and keeps the result.
    pub fn read_once<T: Any + Send + Sync>(&self, read: impl Fn(&str) -> T) -> &T {
        let mut link = &self.0.views;
        loop {
            let view = link.get_or_init(|| {
                Box::new(View {
                    value: Box::new(read(self.text())),
                    next: OnceLock::new(),
                })
            });
            match view.value.downcast_ref() {
                Some(value) => return value,
                None => link = &view.next,
            }
        }
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self::from_compact(value.to_string())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

/// The compact text that Go's encoder writes, which escapes the signs of HTML.
pub fn go_text(value: &Value) -> String {
    let escape = |text: String, sign: char| text.replace(sign, &format!("\\u{:04x}", sign as u32));
    "<>&\u{2028}\u{2029}"
        .chars()
        .fold(value.to_string(), escape)
}
