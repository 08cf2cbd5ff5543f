//! Judges single keywords of a v1beta1 schema: what they mean, and whether v1 would accept them.

use serde_json::Value;

use crate::json::ValueExt;

pub const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const LIST_MAP_KEYS: &str = "x-kubernetes-list-map-keys";
/// The keywords that combine schemas, which Kubernetes calls logical junctors.
pub const JUNCTORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];

/// Go's regular expressions cannot look ahead or behind.
const LOOKAROUNDS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];

/// The type that a schema states, or that its other keywords imply.
pub fn type_of(schema: &Value) -> Option<&str> {
    if is_int_or_string(schema) {
        return None;
    }
    match schema["type"].text() {
        known @ ("object" | "array" | "string" | "integer" | "number" | "boolean") => Some(known),
        _ if schema["properties"].is_object() => Some("object"),
        _ if schema["additionalProperties"].is_object() => Some("object"),
        _ if schema["items"].is_object() => Some("array"),
        _ => None,
    }
}

/// Whether the schema takes both integers and strings, which is the only mix of types that v1 allows.
pub fn is_int_or_string(schema: &Value) -> bool {
    let options = schema["anyOf"]
        .items()
        .iter()
        .chain(schema["oneOf"].items());
    let mut types: Vec<&str> = options.map(|option| option["type"].text()).collect();
    types.sort_unstable();
    schema[INT_OR_STRING] == true || types == ["integer", "string"]
}

/// Whether the keyword does nothing but test a value, and is well formed.
pub fn is_value_rule(keyword: &str, value: &Value) -> bool {
    match (keyword, value) {
        ("maximum" | "minimum" | "multipleOf", Value::Number(_))
        | ("exclusiveMaximum" | "exclusiveMinimum", Value::Bool(_))
        | ("format", Value::String(_))
        | ("enum", Value::Array(_)) => true,
        (
            "maxLength" | "minLength" | "maxItems" | "minItems" | "maxProperties" | "minProperties",
            count,
        ) => count.is_u64(),
        ("pattern", Value::String(pattern)) => {
            !LOOKAROUNDS.iter().any(|start| pattern.contains(start))
        }
        ("required", Value::Array(names)) => names.iter().all(Value::is_string),
        _ => false,
    }
}

/// Whether v1 accepts this as a junctor of the schema `outer`, or within one. Only value rules may
/// stand there, and only about fields that `outer` declares.
pub fn is_allowed_in_junctor(keyword: &str, value: &Value, outer: &Value) -> bool {
    match (keyword, value) {
        ("properties", Value::Object(fields)) => fields.iter().all(|(name, field)| {
            let declared = outer["properties"].get(name);
            name != "metadata" && declared.is_some_and(|declared| only_tests(field, declared))
        }),
        ("allOf" | "anyOf" | "oneOf", Value::Array(options)) => {
            options.iter().all(|option| only_tests(option, outer))
        }
        ("not", inner) => only_tests(inner, outer),
        _ => is_value_rule(keyword, value),
    }
}

fn only_tests(inner: &Value, outer: &Value) -> bool {
    let Value::Object(keywords) = inner else {
        return false;
    };
    keywords
        .iter()
        .all(|(keyword, value)| is_allowed_in_junctor(keyword, value, outer))
}

/// Whether `default` is a scalar of the schema's type, and one of its `enum` if it has one.
pub fn is_usable_default(schema: &Value, default: &Value) -> bool {
    let has_right_type = match type_of(schema) {
        Some("string") => default.is_string(),
        Some("boolean") => default.is_boolean(),
        Some("number") => default.is_number(),
        Some("integer") => default.is_i64(),
        _ => false,
    };
    let allowed = schema["enum"].as_array();
    has_right_type && allowed.is_none_or(|allowed| allowed.contains(default))
}

/// Whether the schema is a list of type `set` or `map` whose items meet what v1 demands of those.
pub fn has_sound_list_type(schema: &Value) -> bool {
    let item = &schema["items"];
    let keys = schema[LIST_MAP_KEYS].items();
    let is_sound_key = |key: &Value| {
        item["required"].items().contains(key) && is_scalar(&item["properties"][key.text()])
    };
    match schema[LIST_TYPE].text() {
        "set" => type_of(schema) == Some("array") && keys.is_empty() && is_scalar(item),
        "map" => !keys.is_empty() && keys.iter().all(is_sound_key),
        _ => false,
    }
}

fn is_scalar(schema: &Value) -> bool {
    matches!(
        type_of(schema),
        Some("string" | "integer" | "number" | "boolean")
    )
}

/// Whether an old cluster acted on the keyword, so that dropping it is a loss.
pub fn had_effect(keyword: &str) -> bool {
    const KEYWORDS: [&str; 12] = [
        "type",
        "properties",
        "items",
        "additionalProperties",
        "additionalItems",
        "patternProperties",
        "dependencies",
        "$ref",
        "uniqueItems",
        "pattern",
        "required",
        "enum",
    ];
    KEYWORDS.contains(&keyword) || keyword.starts_with("min") || keyword.starts_with("max")
}
