//! The types of CEL, and the type that Kubernetes gives to a field of each schema.

use std::{fmt, ptr, rc::Rc, sync::LazyLock};

use super::cost;
use crate::{json, kube::schema::Schema, wording};

/// Comparing names is slow, and no real object has more fields.
const MOST_HINTED: usize = 200;

/// A field with one of these names is written `__name__`.
#[rustfmt::skip]
pub const RESERVED: [&str; 21] = [
    "true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function", "if", "import",
    "let", "loop", "package", "namespace", "return", "var", "void", "while",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// CEL's `dyn`, and whatever the checker cannot work out.
    Any,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    Text,
    Bytes,
    Duration,
    Timestamp,
    List,
    Map,
    Object,
    Optional,
    /// What `type()` gives, and what a name such as `int` stands for.
    TypeName,
    /// A value of one of Kubernetes' libraries, such as a URL or a quantity.
    Opaque,
}

#[derive(Clone)]
pub struct Type<'a> {
    pub kind: Kind,
    /// The most bytes or items that a value can have. It is 0 if that is not known.
    pub size: u64,
    /// The type of a list's items, of a map's values, or of what an optional holds.
    inner: Option<Rc<Type<'a>>>,
    /// The schema of an object, and whether that is a whole resource.
    object: Option<(&'a Schema, bool)>,
}

impl Kind {
    pub fn fits(self, other: Self) -> bool {
        self == other || self == Self::Any || other == Self::Any
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any | Self::Opaque => "a value",
            Self::Null => "null",
            Self::Bool => "a bool",
            Self::Int => "an int",
            Self::Uint => "a uint",
            Self::Double => "a double",
            Self::Text => "a string",
            Self::Bytes => "bytes",
            Self::Duration => "a duration",
            Self::Timestamp => "a timestamp",
            Self::List => "a list",
            Self::Map => "a map",
            Self::Object => "an object",
            Self::Optional => "an optional",
            Self::TypeName => "a type",
        })
    }
}

impl From<Kind> for Type<'_> {
    fn from(kind: Kind) -> Self {
        Self::sized(kind, 0)
    }
}

impl<'a> Type<'a> {
    pub fn sized(kind: Kind, size: u64) -> Self {
        Self {
            kind,
            size,
            inner: None,
            object: None,
        }
    }

    pub fn holding(kind: Kind, inner: Self, size: u64) -> Self {
        Self {
            inner: Some(Rc::new(inner)),
            ..Self::sized(kind, size)
        }
    }

    /// A field whose schema has no type cannot be named in an expression.
    pub fn of_schema(schema: &'a Schema, is_resource: bool) -> Option<Self> {
        let size = cost::most_size(schema);
        let collection = |kind, inner: &'a Schema| {
            let inner = Self::of_schema(inner, inner.is_resource)?;
            Some(Self::holding(kind, inner, size))
        };
        let kind = match (&*schema.kind, &*schema.format, schema.entry()) {
            _ if schema.is_int_or_string => Kind::Any,
            ("array", ..) => return collection(Kind::List, schema.item()?),
            ("object", _, Some(entry)) => return collection(Kind::Map, entry),
            ("object", ..) => {
                return Some(Self {
                    object: Some((schema, is_resource)),
                    ..Kind::Object.into()
                });
            }
            ("string", "byte", _) => Kind::Bytes,
            ("string", "duration", _) => Kind::Duration,
            ("string", "date" | "date-time", _) => Kind::Timestamp,
            ("string", ..) => Kind::Text,
            ("boolean", ..) => Kind::Bool,
            ("integer", ..) => Kind::Int,
            ("number", ..) => Kind::Double,
            _ => return None,
        };
        Some(Self::sized(kind, size))
    }

    /// The same type, after Kubernetes has lost track of the size of its values.
    pub fn of_unknown_size(mut self) -> Self {
        let held = if self.kind == Kind::Optional {
            self.inner().kind
        } else {
            self.kind
        };
        if matches!(held, Kind::Text | Kind::List | Kind::Map) {
            self.size = cost::UNKNOWN_SIZE;
        }
        self
    }

    pub fn inner(&self) -> Self {
        self.inner.as_deref().cloned().unwrap_or(Kind::Any.into())
    }

    /// Whether CEL lets the two be compared, or stand in one list.
    pub fn fits(&self, other: &Self) -> bool {
        use Kind::{Duration, Null, Object, Opaque, Optional, Timestamp};
        match (self.kind, other.kind, &self.inner, &other.inner) {
            (Null, Object | Opaque | Optional | Duration | Timestamp, ..)
            | (Object | Opaque | Optional | Duration | Timestamp, Null, ..) => true,
            (a, b, Some(mine), Some(theirs)) => a == b && mine.fits(theirs),
            // Each object of a schema has a type of its own, however alike two are.
            (Object, Object, ..) => self
                .object
                .zip(other.object)
                .is_none_or(|(a, b)| ptr::eq(a.0, b.0)),
            (a, b, ..) => a.fits(b),
        }
    }

    /// The type of `self.name`, or the reason why there is none.
    pub fn field(&self, name: &str) -> Result<Self, String> {
        let (schema, is_resource) = match (self.kind, self.object) {
            (Kind::Any | Kind::Map, _) => return Ok(self.inner()),
            (Kind::Optional, _) => {
                return Ok(Self::holding(self.kind, self.inner().field(name)?, 0));
            }
            (_, Some(object)) => object,
            (kind, None) => return Err(format!("{kind} has no field `{name}`")),
        };
        match name {
            "apiVersion" | "kind" if is_resource => return Ok(Kind::Text.into()),
            "metadata" if is_resource => return Ok(Self::of_metadata()),
            _ => {}
        }
        let Some(field) = schema.properties.get(&unescaped(name)) else {
            let hint = wording::hint(
                name,
                schema
                    .properties
                    .keys()
                    .take(MOST_HINTED)
                    .map(String::as_str),
            );
            return Err(format!("there is no field `{name}`{hint}"));
        };
        let found = Self::of_schema(field, field.is_resource);
        found.ok_or_else(|| format!("the field `{name}` has no type, so a rule cannot read it"))
    }

    /// A rule sees only two fields of an object's metadata.
    fn of_metadata() -> Self {
        static METADATA: LazyLock<Schema> = LazyLock::new(|| {
            let fields = r#"{"name":{"type":"string","maxLength":0},"generateName":{"type":"string","maxLength":0}}"#;
            json::decode(&format!(r#"{{"properties":{fields}}}"#)).value
        });
        Self {
            object: Some((&METADATA, false)),
            ..Kind::Object.into()
        }
    }
}

/// The name of the property that an expression spells like this.
fn unescaped(name: &str) -> String {
    match name
        .strip_prefix("__")
        .and_then(|rest| rest.strip_suffix("__"))
    {
        Some(word) if RESERVED.contains(&word) => word.to_owned(),
        _ => name
            .replace("__dot__", ".")
            .replace("__dash__", "-")
            .replace("__slash__", "/")
            .replace("__underscores__", "__"),
    }
}
