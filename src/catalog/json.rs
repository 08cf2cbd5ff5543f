//! Manifests are held as compact JSON text, which is what gets served. Trees are built on demand.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Compact, valid JSON. Clones share the text and its outline.
#[derive(Clone, Debug)]
pub struct Json(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    text: Box<str>,
    digest: OnceLock<blake3::Hash>,
    outline: OnceLock<Value>,
}

impl Json {
    /// The caller vouches that `text` is compact JSON.
    pub fn from_compact(text: String) -> Self {
        Self(Arc::new(Shared {
            text: text.into(),
            digest: OnceLock::new(),
            outline: OnceLock::new(),
        }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn digest(&self) -> blake3::Hash {
        *self
            .0
            .digest
            .get_or_init(|| blake3::hash(self.0.text.as_bytes()))
    }

    /// The whole tree, parsed on every call.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_default()
    }

    /// The tree with `true` in place of each of the [`BULKY`] fields, parsed once.
    pub fn outline(&self) -> &Value {
        self.0.outline.get_or_init(|| {
            Outline
                .deserialize(&mut serde_json::Deserializer::from_str(self.text()))
                .unwrap_or_default()
        })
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

/// Most of a catalog's bytes, and of no use in serving it.
const BULKY: [&str; 4] = [
    "openAPIV3Schema",
    "specDescriptors",
    "statusDescriptors",
    "actionDescriptors",
];

struct Outline;

impl<'de> DeserializeSeed<'de> for Outline {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident $type:ty,)*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str,);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(Self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let value = if BULKY.contains(&key.as_str()) {
                access
                    .next_value::<IgnoredAny>()
                    .map(|_| Value::Bool(true))?
            } else {
                access.next_value_seed(Self)?
            };
            fields.insert(key, value);
        }
        Ok(fields.into())
    }
}

/// Forgiving reads: what is absent or of another type is empty.
pub trait ValueExt {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
}

impl ValueExt for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_outline_leaves_out_only_bulky_fields() {
        let json =
            Json::from(&json!({"a": [1, -2, 2.5, null, {"openAPIV3Schema": {"b": 1}}], "c": "d"}));
        assert_eq!(
            json.outline(),
            &json!({"a": [1, -2, 2.5, null, {"openAPIV3Schema": true}], "c": "d"})
        );
        assert_eq!(json.to_value()["a"][4]["openAPIV3Schema"]["b"], 1);
    }
}
