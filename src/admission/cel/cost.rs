//! The worst case that Kubernetes assumes for a rule. A value without a limit may fill a whole request.

use super::types::{Kind, Type};
use crate::kube::schema::Schema;

/// About one unit for each step of an evaluation.
pub type Cost = u64;

/// Kubernetes assumes the worst of a value that it cannot trace back to a field or a literal.
pub const UNKNOWN_SIZE: u64 = u64::MAX;

const REQUEST_BYTES: u64 = 3 << 20;

/// How many values of this schema fit into one request.
pub fn most_in_request(schema: &Schema) -> u64 {
    REQUEST_BYTES / (fewest_bytes(schema) + 1)
}

/// The most bytes or items that a value of this schema can have.
pub fn most_size(schema: &Schema) -> u64 {
    const ROOM: u64 = REQUEST_BYTES - 2;
    let stated = |limit: Option<i64>| limit.map(|limit| u64::try_from(limit).unwrap_or(0));
    let longest_allowed = || {
        let texts = schema.allowed.iter().filter_map(|text| text.as_str());
        texts.map(|text| text.len() as u64).max()
    };
    match (
        &*schema.kind,
        &*schema.format,
        schema.item(),
        schema.entry(),
    ) {
        ("array", _, Some(item), _) => {
            stated(schema.max_items).unwrap_or_else(|| ROOM / (fewest_bytes(item) + 1))
        }
        ("object", _, _, Some(entry)) => {
            stated(schema.max_properties).unwrap_or_else(|| ROOM / (fewest_bytes(entry) + 6))
        }
        ("string", "date" | "date-time" | "duration", ..) => 0,
        ("string", "byte", ..) => stated(schema.max_length).unwrap_or(ROOM),
        (kind, ..) if kind == "string" || schema.is_int_or_string => {
            // A character takes up to four bytes.
            let bytes = stated(schema.max_length).map(|length| length.saturating_mul(4));
            bytes.or_else(longest_allowed).unwrap_or(ROOM)
        }
        _ => 0,
    }
}

/// The length of the shortest JSON that the schema allows.
fn fewest_bytes(schema: &Schema) -> u64 {
    match (&*schema.kind, &*schema.format) {
        ("integer" | "number", _) => 1,
        _ if schema.is_int_or_string => 1,
        ("boolean", _) => 4,
        ("string", "duration") => 3,
        ("string", "date") => 12,
        ("string", "date-time") => 21,
        ("object", _) => {
            let needed = schema.required.iter().filter_map(|name| {
                let field = schema
                    .properties
                    .get(name)
                    .filter(|field| field.default.is_none())?;
                Some(name.len() as u64 + 4 + fewest_bytes(field))
            });
            2 + needed.sum::<u64>()
        }
        _ => 2,
    }
}

/// The cost of one call, without that of its arguments. A method's receiver is its first argument.
pub fn of_call(name: &str, arguments: &[Type]) -> Cost {
    let reading = |bytes: u64| bytes.div_ceil(10);
    match (name.trim_start_matches('.'), arguments) {
        ("_&&_" | "_||_", _) => 0,
        ("_==_" | "_!=_" | "_<_" | "_<=_" | "_>_" | "_>=_", [a, b]) => {
            let is_scalar = |value: &Type| {
                matches!(
                    value.kind,
                    Kind::Bool | Kind::Int | Kind::Uint | Kind::Double
                )
            };
            let is_ordering = !matches!(name, "_==_" | "_!=_");
            if is_ordering && (is_scalar(a) || is_scalar(b)) {
                1
            } else {
                reading(a.size.min(b.size))
            }
        }
        ("@in", [_, list]) if list.kind == Kind::List => list.size,
        ("_+_", [a, b]) if a.kind == Kind::Text => reading(a.size.saturating_add(b.size)),
        ("startsWith" | "endsWith", [_, part]) => reading(part.size),
        ("contains", [text, part]) => reading(text.size).saturating_mul(reading(part.size)),
        ("matches" | "find" | "findAll", [text, pattern, ..]) => {
            reading(text.size.saturating_add(1)).saturating_mul(pattern.size.div_ceil(4))
        }
        ("split" | "replace" | "ip.isCanonical", [text, ..]) => {
            reading(text.size.saturating_mul(2))
        }
        (
            "lowerAscii" | "upperAscii" | "substring" | "trim" | "url" | "quantity" | "isQuantity",
            [text, ..],
        ) => reading(text.size),
        ("isIP" | "isCIDR" | "ip" | "cidr" | "isSemver" | "semver", [text, ..]) => {
            reading(text.size)
        }
        // This is the cost of matching the longest pattern of any named format.
        ("validate", [_, text]) => reading(text.size).saturating_mul(32),
        ("join", [list, ..]) => reading(list.size.saturating_mul(list.inner().size)),
        ("isSorted" | "sum" | "min" | "max", [list]) => {
            list.size.saturating_mul(1 + reading(list.inner().size))
        }
        ("sets.contains" | "sets.intersects" | "sets.equivalent", [a, b]) => {
            a.size.saturating_mul(b.size)
        }
        _ => 1,
    }
}
