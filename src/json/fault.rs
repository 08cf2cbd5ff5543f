//! A value that does not have the type that its place requires, and the JSON pointers that name places.

use std::{borrow::Cow, fmt};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The place of the value, with each key as it is written.
    pub pointer: String,
    pub(super) problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    /// A number or a boolean stands where text belongs. The view holds it as text.
    Unquoted,
    /// The view holds an empty value of the wanted type.
    WrongType(Type),
    /// The type itself refused the value, for the reason given. The view lacks it.
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Text,
    Flag,
    WholeNumber,
    List,
    Mapping,
}

impl Fault {
    /// Whether the view lacks what was written here, so that nothing more can be said about it.
    pub fn loses_value(&self) -> bool {
        self.problem != Problem::Unquoted
    }

    /// Says what to do about it.
    pub fn help(&self) -> String {
        match &self.problem {
            Problem::Unquoted => "put the value in quotes".to_owned(),
            Problem::WrongType(wanted) => format!("write {wanted} here"),
            Problem::Refused(_) => "correct the value, or remove it".to_owned(),
        }
    }
}

/// A clause such as `spec.replicas must be a whole number`.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = field_name(&self.pointer);
        match &self.problem {
            Problem::Unquoted => write!(f, "{field} must be {}", Type::Text),
            Problem::WrongType(wanted) => write!(f, "{field} must be {wanted}"),
            Problem::Refused(cause) => write!(f, "{field} is not valid ({cause})"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Flag => "true or false",
            Self::WholeNumber => "a whole number",
            Self::List => "a list",
            Self::Mapping => "a mapping",
        })
    }
}

/// A pointer as a message names it, such as `spec.ports.0.name`.
pub fn field_name(pointer: &str) -> String {
    match pointer.strip_prefix('/') {
        Some(path) => path.replace('/', ".").replace("~1", "/").replace("~0", "~"),
        None => "the value".to_owned(),
    }
}

/// Escapes a mapping key for use in a JSON pointer.
pub fn pointer_segment(key: &str) -> Cow<'_, str> {
    if key.contains(['~', '/']) {
        key.replace('~', "~0").replace('/', "~1").into()
    } else {
        key.into()
    }
}

/// Whether the pointer `inner` names the place `outer` or one below it. Keys match in any case.
pub fn is_within(inner: &str, outer: &str) -> bool {
    inner
        .split_at_checked(outer.len())
        .is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(outer) && (rest.is_empty() || rest.starts_with('/'))
        })
}

/// The items of the list at `pointer`, each with a pointer of its own.
pub fn located<'a, T: 'a>(
    pointer: impl fmt::Display,
    items: impl IntoIterator<Item = &'a T>,
) -> impl Iterator<Item = (String, &'a T)> {
    let numbered = items.into_iter().enumerate();
    numbered.map(move |(i, item)| (format!("{pointer}/{i}"), item))
}
