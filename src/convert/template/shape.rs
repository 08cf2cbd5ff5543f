//! The keys and types that each kind of template may have.
//!
//! Decoding passes over what it does not know, so a misspelt tier would silently lose its bundles.
//! A template is therefore compared with its shape first.

use serde_json::{Map, Value};

use super::{ShapeError, ShapeProblem};
use crate::{json::pointer_segment, wording};

type Fields = &'static [(&'static str, Shape)];

pub enum Shape {
    Text,
    Boolean,
    /// A blob of the catalog, which the catalog's own reader checks.
    Blob,
    List(&'static Shape),
    /// A mapping that has no keys but these.
    Exactly(Fields),
    /// A mapping that may have other keys too, as opm allows, unless they look like one of these.
    AtLeast(Fields),
}

pub const BASIC: Shape = Shape::AtLeast(&[("entries", Shape::List(&Shape::Blob))]);

pub const SEMVER: Shape = Shape::Exactly(&[
    ("schema", Shape::Text),
    ("generateMajorChannels", Shape::Boolean),
    ("generateMinorChannels", Shape::Boolean),
    ("defaultChannelTypePreference", Shape::Text),
    ("candidate", TIER),
    ("fast", TIER),
    ("stable", TIER),
]);
const TIER: Shape = Shape::Exactly(&[("bundles", Shape::List(&TIER_BUNDLE))]);
const TIER_BUNDLE: Shape = Shape::Exactly(&[("image", Shape::Text)]);

pub const SUBSTITUTES: Shape = Shape::AtLeast(&[
    ("entries", Shape::List(&Shape::Blob)),
    ("substitutions", Shape::List(&SUBSTITUTION)),
]);
const SUBSTITUTION: Shape = Shape::Exactly(&[("name", Shape::Text), ("base", Shape::Text)]);

impl Shape {
    /// Checks the `value` that stands at `pointer`. As in Go, `null` fits every shape.
    pub fn check(&self, value: &Value, pointer: &str) -> Result<(), ShapeError> {
        match (self, value) {
            (_, Value::Null)
            | (Self::Text, Value::String(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Blob, Value::Object(_)) => Ok(()),
            (Self::List(item_shape), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    item_shape.check(item, &format!("{pointer}/{index}"))?;
                }
                Ok(())
            }
            (Self::Exactly(known) | Self::AtLeast(known), Value::Object(fields)) => {
                self.check_fields(known, fields, pointer)
            }
            _ => Err(ShapeError {
                pointer: pointer.to_owned(),
                problem: ShapeProblem::WrongType {
                    pointer: pointer.to_owned(),
                    wanted: self.describe(),
                },
            }),
        }
    }

    fn check_fields(
        &self,
        known: Fields,
        fields: &Map<String, Value>,
        pointer: &str,
    ) -> Result<(), ShapeError> {
        let mut seen = Vec::new();
        for (key, value) in fields {
            let pointer = format!("{pointer}/{}", pointer_segment(key));
            let field = known
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key));
            let Some((name, shape)) = field else {
                match self.problem_with_other_key(known, key) {
                    Some(problem) => return Err(ShapeError { pointer, problem }),
                    None => continue,
                }
            };
            if seen.contains(name) {
                let problem = ShapeProblem::RepeatedKey { key: key.clone() };
                return Err(ShapeError { pointer, problem });
            }
            seen.push(*name);
            shape.check(value, &pointer)?;
        }
        Ok(())
    }

    fn problem_with_other_key(&self, known: Fields, key: &str) -> Option<ShapeProblem> {
        let known: Vec<&str> = known.iter().map(|(name, _)| *name).collect();
        let is_misspelt = !wording::nearest(key, known.iter().copied()).is_empty();
        let key = key.to_owned();
        match self {
            _ if is_misspelt => Some(ShapeProblem::MisspeltKey { key, known }),
            Self::AtLeast(_) => None,
            _ => Some(ShapeProblem::UnknownKey { key, known }),
        }
    }

    fn describe(&self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Boolean => "true or false",
            Self::List(_) => "a list",
            Self::Blob | Self::Exactly(_) | Self::AtLeast(_) => "a mapping",
        }
    }
}
