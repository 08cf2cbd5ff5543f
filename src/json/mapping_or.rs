//! A place that holds a mapping or something else, as `additionalProperties` does in a schema.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, SeqAccess, Visitor},
};

/// The decoder knows the type by this name. It then decodes a mapping as it does any other value,
/// with every fault in it, which it could not do for an untagged enum.
pub(super) const NAME: &str = "MappingOr";

#[derive(Clone, Debug, PartialEq)]
pub enum MappingOr<T> {
    Mapping(T),
    Flag(bool),
    /// A list, by its length.
    List(usize),
}

impl<T> MappingOr<T> {
    pub fn mapping(&self) -> Option<&T> {
        match self {
            Self::Mapping(inner) => Some(inner),
            Self::Flag(_) | Self::List(_) => None,
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for MappingOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(NAME, Choice(PhantomData))
    }
}

struct Choice<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Choice<T> {
    type Value = MappingOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        T::deserialize(inner).map(MappingOr::Mapping)
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(MappingOr::Flag(flag))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut length = 0;
        while items.next_element::<IgnoredAny>()?.is_some() {
            length += 1;
        }
        Ok(MappingOr::List(length))
    }
}
