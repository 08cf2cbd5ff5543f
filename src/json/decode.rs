//! Decodes JSON into a type as Go's `encoding/json` does, which is how OLM and opm decode.
//!
//! A key matches a field in any case, the last of two such keys counts, and `null` leaves a field
//! empty. Unlike serde_json, which stops at the first value of a wrong type, this decoder records a
//! [`Fault`] and goes on. One mistake therefore hides no other, and the rest of the view is whole.

use std::borrow::Cow;

use serde::{
    Deserializer,
    de::{
        DeserializeOwned, DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor,
        value::StrDeserializer,
    },
};
use serde_json::Error;

use super::{
    fault::{Fault, Problem, Type, is_within, pointer_segment},
    mapping_or,
    scan::Cursor,
};

/// Each value that has to be left out costs one more pass over the text, so their number is limited.
const MOST_PASSES: usize = 200;
/// No document is this deep. The limit protects the stack from JSON that no reader has
/// measured, such as that inside an annotation or from a server.
pub(super) const MOST_DEPTH: usize = 128;

/// A typed view of JSON text, with what did not fit the type.
#[derive(Debug, Default)]
pub struct Decoded<T> {
    pub value: T,
    pub faults: Vec<Fault>,
    pub unknown_keys: Vec<UnknownKey>,
    /// The pointers of the keys that are written in another case than their field.
    pub miscased_keys: Vec<String>,
}

/// A key that the type has no field for.
#[derive(Clone, Debug)]
pub struct UnknownKey {
    pub pointer: String,
    /// The keys that may stand in its place.
    pub known: &'static [&'static str],
}

impl<T> Decoded<T> {
    /// Whether the view lacks what was written at `pointer`, because of a fault there or above it.
    pub fn has_wrong_type(&self, pointer: &str) -> bool {
        self.losses().any(|lost| is_within(pointer, lost))
    }

    /// Whether the view lacks anything that was written at `pointer` or below it.
    pub fn has_wrong_type_in(&self, pointer: &str) -> bool {
        self.has_wrong_type(pointer) || self.losses().any(|lost| is_within(lost, pointer))
    }

    fn losses(&self) -> impl Iterator<Item = &str> {
        let losing = self.faults.iter().filter(|fault| fault.loses_value());
        losing.map(|fault| fault.pointer.as_str())
    }
}

/// Decodes text that may not be JSON at all, such as that of an annotation.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<Decoded<T>, Error> {
    serde_json::from_str::<IgnoredAny>(text)?;
    Ok(decode(text))
}

/// Decodes valid JSON text. The structs in `T` should have `#[serde(default)]`.
pub fn decode<T: DeserializeOwned + Default>(text: &str) -> Decoded<T> {
    // serde cannot go on after a type has refused a value, such as a time that does not parse. The
    // text is then read again without that value.
    let mut omitted = Vec::new();
    let mut refused = Vec::new();
    for _ in 0..MOST_PASSES {
        let mut decoder = Decoder::new(text, &omitted);
        let outcome = T::deserialize(&mut decoder);
        let error = match outcome {
            Ok(value) => return decoder.finish(value, refused),
            Err(error) => error,
        };
        if let Some(earlier) = decoder.overridden {
            omitted.push(earlier);
            continue;
        }
        // In Go every type takes `null`, also one that is its own judge, such as a quantity.
        if !decoder.is_at_null {
            refused.push(decoder.refused_value(&error));
        }
        match decoder.path.last() {
            Some(step) => omitted.push(step.position),
            None => return Decoder::new(text, &[]).finish(T::default(), refused),
        }
    }
    refused.push(Fault {
        pointer: String::new(),
        problem: Problem::Refused("it has too many faults to list".to_owned()),
    });
    Decoder::new(text, &[]).finish(T::default(), refused)
}

struct Decoder<'de, 'a> {
    cursor: Cursor<'de>,
    /// The way to the value that is being read. After an error it leads to the value at fault.
    path: Vec<Step<'de>>,
    /// The positions of the fields and items to pass over.
    omitted: &'a [usize],
    /// The position of a field that a later key turned out to override.
    overridden: Option<usize>,
    /// Whether the value that a type is judging is `null`.
    is_at_null: bool,
    faults: Vec<Fault>,
    unknown_keys: Vec<UnknownKey>,
    miscased_keys: Vec<String>,
}

struct Step<'de> {
    name: Name<'de>,
    position: usize,
}

enum Name<'de> {
    Key(Cow<'de, str>),
    Index(usize),
}

impl<'de, 'a> Decoder<'de, 'a> {
    fn new(text: &'de str, omitted: &'a [usize]) -> Self {
        Self {
            cursor: Cursor::new(text),
            path: Vec::new(),
            omitted,
            overridden: None,
            is_at_null: false,
            faults: Vec::new(),
            unknown_keys: Vec::new(),
            miscased_keys: Vec::new(),
        }
    }

    fn finish<T>(mut self, value: T, refused: Vec<Fault>) -> Decoded<T> {
        self.faults.extend(refused);
        Decoded {
            value,
            faults: self.faults,
            unknown_keys: self.unknown_keys,
            miscased_keys: self.miscased_keys,
        }
    }

    fn pointer(&self) -> String {
        let segment = |step: &Step| match &step.name {
            Name::Key(key) => format!("/{}", pointer_segment(key)),
            Name::Index(index) => format!("/{index}"),
        };
        self.path.iter().map(segment).collect()
    }

    fn refused_value(&self, error: &Error) -> Fault {
        // The line and column that serde_json adds are those of a fragment, and would mislead.
        let text = error.to_string();
        let cause = text
            .rsplit_once(" at line ")
            .map_or(&*text, |parts| parts.0);
        Fault {
            pointer: self.pointer(),
            problem: Problem::Refused(cause.to_owned()),
        }
    }

    fn record(&mut self, problem: Problem) {
        let pointer = self.pointer();
        self.faults.push(Fault { pointer, problem });
    }

    /// Passes over a value that is not of the `wanted` type. Only `null` may stand for any type.
    fn pass_over(&mut self, wanted: Type) -> Result<(), Error> {
        if self.cursor.take_raw()? != "null" {
            self.record(Problem::WrongType(wanted));
        }
        Ok(())
    }

    fn enter(&mut self, name: Name<'de>, position: usize) -> Result<(), Error> {
        self.path.push(Step { name, position });
        if self.path.len() > MOST_DEPTH {
            return Err(Error::custom("it is nested too deeply"));
        }
        Ok(())
    }

    fn whole_number<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        let text = self.cursor.take_raw()?;
        // Manifests reach Kubernetes by way of floats, which turns `1.0` into `1`.
        let digits = match text.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
            _ => text,
        };
        if let Ok(number) = digits.parse() {
            return visitor.visit_i64(number);
        }
        if text != "null" {
            self.record(Problem::WrongType(Type::WholeNumber));
        }
        visitor.visit_i64(0)
    }

    /// `fields` are those of a struct. A map has none.
    fn mapping<V: Visitor<'de>>(
        &mut self,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !self.cursor.pass(b'{') {
            self.pass_over(Type::Mapping)?;
            return serde_json::Map::new().deserialize_any(visitor);
        }
        visitor.visit_map(Entries {
            decoder: self,
            fields,
            seen: Vec::new(),
        })
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.whole_number(visitor)
        })*
    };
}

impl<'de> Deserializer<'de> for &mut Decoder<'de, '_> {
    type Error = Error;

    whole_numbers!(deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64);

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }

    /// The type takes values of several kinds, as a quantity does, and is its own judge.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self.cursor.take_raw()?;
        let outcome = serde_json::Deserializer::from_str(text).deserialize_any(visitor);
        self.is_at_null = outcome.is_err() && text == "null";
        outcome
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut own = serde_json::Deserializer::from_str(self.cursor.take_raw()?);
        own.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if let Some(b't' | b'f') = self.cursor.peek() {
            return visitor.visit_bool(self.cursor.take()?);
        }
        self.pass_over(Type::Flag)?;
        visitor.visit_bool(false)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_string(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.cursor.peek() {
            Some(b'"') => visitor.visit_string(self.cursor.take()?),
            Some(b'{' | b'[' | b'n') => {
                self.pass_over(Type::Text)?;
                visitor.visit_str("")
            }
            _ => {
                self.record(Problem::Unquoted);
                visitor.visit_str(self.cursor.take_raw()?)
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.cursor.peek() == Some(b'n') {
            self.cursor.take::<()>()?;
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == mapping_or::NAME && self.cursor.peek() != Some(b'{') {
            return self.deserialize_any(visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.cursor.pass(b'[') {
            self.pass_over(Type::List)?;
            return serde_json::Value::Array(Vec::new()).deserialize_any(visitor);
        }
        visitor.visit_seq(Items {
            decoder: self,
            next_index: 0,
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.mapping(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.mapping(Some(fields), visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.cursor.take::<IgnoredAny>()?;
        visitor.visit_unit()
    }
}

/// The items of the list that the decoder has entered.
struct Items<'d, 'de, 'a> {
    decoder: &'d mut Decoder<'de, 'a>,
    next_index: usize,
}

impl Items<'_, '_, '_> {
    /// Enters the next item that is to be read. It returns false at the end of the list.
    fn enter_next(&mut self) -> Result<bool, Error> {
        while !self.decoder.cursor.pass(b']') {
            let position = self.decoder.cursor.position();
            let name = Name::Index(self.next_index);
            self.next_index += 1;
            if !self.decoder.omitted.contains(&position) {
                self.decoder.enter(name, position)?;
                return Ok(true);
            }
            self.decoder.cursor.take_raw()?;
        }
        Ok(false)
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if !self.enter_next()? {
            return Ok(None);
        }
        let item = seed.deserialize(&mut *self.decoder)?;
        self.decoder.path.pop();
        Ok(Some(item))
    }
}

/// The entries of the mapping that the decoder has entered.
struct Entries<'d, 'de, 'a> {
    decoder: &'d mut Decoder<'de, 'a>,
    fields: Option<&'static [&'static str]>,
    /// The fields that have been read, each with its position.
    seen: Vec<(&'static str, usize)>,
}

impl<'de> Entries<'_, 'de, '_> {
    /// Enters the next entry that is to be read, and returns its key as the type spells it.
    fn enter_next(&mut self) -> Result<Option<Cow<'de, str>>, Error> {
        while !self.decoder.cursor.pass(b'}') {
            let position = self.decoder.cursor.position();
            let key = self.decoder.cursor.take_key()?;
            self.decoder.enter(Name::Key(key.clone()), position)?;
            if !self.decoder.omitted.contains(&position) {
                let Some(fields) = self.fields else {
                    return Ok(Some(key));
                };
                if let Some(field) = self.field_for(&key, fields, position)? {
                    return Ok(Some(field.into()));
                }
            }
            self.decoder.cursor.take_raw()?;
            self.decoder.path.pop();
        }
        Ok(None)
    }

    /// The field that `key` sets. It sets none if it is unknown, or if its value is `null`.
    fn field_for(
        &mut self,
        key: &str,
        fields: &'static [&'static str],
        position: usize,
    ) -> Result<Option<&'static str>, Error> {
        let decoder = &mut *self.decoder;
        let Some(field) = fields.iter().find(|field| field.eq_ignore_ascii_case(key)) else {
            // A type without fields only asks for a mapping.
            if !fields.is_empty() {
                let pointer = decoder.pointer();
                let known = fields;
                decoder.unknown_keys.push(UnknownKey { pointer, known });
            }
            return Ok(None);
        };
        if decoder.cursor.peek() == Some(b'n') {
            return Ok(None);
        }
        if *field != key {
            decoder.miscased_keys.push(decoder.pointer());
        }
        if let Some((_, earlier)) = self.seen.iter().find(|(seen, _)| seen == field) {
            decoder.overridden = Some(*earlier);
            return Err(Error::duplicate_field(field));
        }
        self.seen.push((field, position));
        Ok(Some(field))
    }
}

impl<'de> MapAccess<'de> for Entries<'_, 'de, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let key = self.enter_next()?;
        key.map(|key| seed.deserialize(StrDeserializer::new(&key)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let value = seed.deserialize(&mut *self.decoder)?;
        self.decoder.path.pop();
        Ok(value)
    }
}
