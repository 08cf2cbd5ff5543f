//! Makes a schema structural, as apiextensions.k8s.io/v1 requires. A rule that cannot be kept is
//! dropped, never tightened, so that every resource that was valid stays valid.

use serde_json::{Value, json};

use super::Losses;
use crate::{catalog::ValueExt, convert::schema::Schema};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const JUNCTORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];

#[derive(Clone, Copy)]
pub struct Rules {
    /// Pruning starts again at each object with properties, so each must opt out.
    pub keeps_unknown: bool,
    pub has_status: bool,
}

pub fn root(old: &Value, rules: Rules, losses: &mut Losses) -> Schema {
    let mut old = old.as_object().cloned().unwrap_or_default();
    old.insert("type".into(), "object".into());
    let mut schema = node(&old.into(), "", rules, losses);
    let barred_with_status = |key: &str| {
        JUNCTORS.contains(&key)
            || ["enum", "minProperties", "maxProperties", "default"].contains(&key)
    };
    schema.retain(|key, _| {
        let is_barred = ["additionalProperties", "nullable"].contains(&key.as_str())
            || rules.has_status && barred_with_status(key);
        losses.extend(is_barred.then(|| format!("`{key}` at the top")));
        !is_barred
    });
    for (name, field) in schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        match name.as_str() {
            "apiVersion" | "kind" if field["type"] != "string" => {
                *field = json!({"type": "string"})
            }
            "metadata" => {
                let mut named = field["properties"].as_object().cloned().unwrap_or_default();
                let before = named.len();
                named.retain(|key, rule| {
                    (key == "name" || key == "generateName") && rule["type"] == "string"
                });
                losses.extend((named.len() < before).then(|| "its rules on .metadata".to_owned()));
                *field = if named.is_empty() {
                    json!({"type": "object"})
                } else {
                    json!({"type": "object", "properties": named})
                };
            }
            _ => {}
        }
    }
    schema
}

/// Whether a keyword that only tests a value is well formed.
fn is_value_rule(key: &str, value: &Value) -> bool {
    match key {
        "maximum" | "minimum" | "multipleOf" => value.is_number(),
        "maxLength" | "minLength" | "maxItems" | "minItems" | "maxProperties" | "minProperties" => {
            value.is_u64()
        }
        "exclusiveMaximum" | "exclusiveMinimum" => value.is_boolean(),
        "format" => value.is_string(),
        // Go's regular expressions cannot look around.
        "pattern" => value.as_str().is_some_and(|pattern| {
            !["(?=", "(?!", "(?<=", "(?<!"]
                .iter()
                .any(|start| pattern.contains(start))
        }),
        "enum" => value.is_array(),
        "required" => value
            .as_array()
            .is_some_and(|names| names.iter().all(Value::is_string)),
        _ => false,
    }
}

/// Within `anyOf` and its kin only such rules may stand, and only about fields that `outer` declares.
fn only_tests(inner: &Value, outer: &Value) -> bool {
    inner.as_object().is_some_and(|rules| {
        rules
            .iter()
            .all(|(key, value)| match (key.as_str(), value) {
                ("properties", Value::Object(fields)) => fields.iter().all(|(name, rule)| {
                    name != "metadata"
                        && outer["properties"]
                            .get(name)
                            .is_some_and(|declared| only_tests(rule, declared))
                }),
                ("allOf" | "anyOf" | "oneOf", Value::Array(options)) => {
                    options.iter().all(|option| only_tests(option, outer))
                }
                ("not", rule) => only_tests(rule, outer),
                _ => is_value_rule(key, value),
            })
    })
}

fn is_int_or_string(old: &Value) -> bool {
    let mut types: Vec<&str> = old["anyOf"]
        .items()
        .iter()
        .chain(old["oneOf"].items())
        .map(|option| option["type"].text())
        .collect();
    types.sort_unstable();
    old[INT_OR_STRING] == true || types == ["integer", "string"]
}

fn type_of(old: &Value) -> Option<&str> {
    match old["type"].text() {
        _ if is_int_or_string(old) => None,
        known @ ("object" | "array" | "string" | "integer" | "number" | "boolean") => Some(known),
        _ if old["properties"].is_object() || old["additionalProperties"].is_object() => {
            Some("object")
        }
        _ if old["items"].is_object() => Some("array"),
        _ => None,
    }
}

fn is_usable_default(old: &Value, value: &Value) -> bool {
    let has_type = matches!(
        (type_of(old), value),
        (Some("string"), Value::String(_))
            | (Some("boolean"), Value::Bool(_))
            | (Some("number"), Value::Number(_))
    );
    (has_type || type_of(old) == Some("integer") && value.is_i64())
        && old["enum"]
            .as_array()
            .is_none_or(|allowed| allowed.contains(value))
}

fn node(old: &Value, path: &str, rules: Rules, losses: &mut Losses) -> Schema {
    let (kind, mut schema) = (type_of(old), Schema::new());
    schema.extend(kind.map(|kind| ("type".to_owned(), kind.into())));
    let has_fields = old["properties"]
        .as_object()
        .is_some_and(|fields| !fields.is_empty());
    // With pruning on, the old cluster already required a structural schema.
    let was_structural = !rules.keeps_unknown;
    for (key, value) in old
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
    {
        let kept = match (key.as_str(), value) {
            ("type", _)
                if kind.is_some() && *value == kind.unwrap_or_default()
                    || is_int_or_string(old) =>
            {
                continue;
            }
            ("anyOf" | "oneOf" | "allOf" | INT_OR_STRING, _) if is_int_or_string(old) => continue,
            (PRESERVE | INT_OR_STRING | "uniqueItems", Value::Bool(false)) | (PRESERVE, _) => {
                continue;
            }
            ("additionalProperties", Value::Bool(true)) if has_fields || path.is_empty() => {
                continue;
            }
            ("properties", Value::Object(fields)) if kind == Some("object") => {
                let field = |(name, field): (&String, &Value)| {
                    (
                        name.clone(),
                        node(field, &format!("{path}.{name}"), rules, losses).into(),
                    )
                };
                Some(fields.iter().map(field).collect::<Schema>().into())
            }
            ("items", Value::Object(_)) if kind == Some("array") => {
                Some(node(value, &format!("{path}[]"), rules, losses).into())
            }
            ("additionalProperties", Value::Object(_) | Value::Bool(true))
                if kind == Some("object") && !has_fields =>
            {
                Some(node(value, &format!("{path}.*"), rules, losses).into())
            }
            ("description" | "title", Value::String(_))
            | ("nullable", Value::Bool(_))
            | ("example", _)
            | ("externalDocs", Value::Object(_)) => Some(value.clone()),
            ("default", _) => {
                (was_structural || is_usable_default(old, value)).then(|| value.clone())
            }
            ("x-kubernetes-embedded-resource", _) => {
                (kind == Some("object")).then(|| value.clone())
            }
            ("x-kubernetes-list-type", _) if *value == "atomic" && kind == Some("array") => {
                Some(value.clone())
            }
            ("x-kubernetes-list-type" | "x-kubernetes-list-map-keys", _) => {
                has_sound_list_type(old).then(|| value.clone())
            }
            ("x-kubernetes-map-type", _) => (kind == Some("object")).then(|| value.clone()),
            (junctor, _) if JUNCTORS.contains(&junctor) => {
                only_tests(&json!({junctor: value}), old).then(|| value.clone())
            }
            _ if is_value_rule(key, value) => Some(value.clone()),
            _ if is_keyword(key) => None,
            // The old cluster ignored it too.
            _ => continue,
        };
        match kept {
            Some(value) => drop(schema.insert(key.clone(), value)),
            None => drop(losses.insert(format!(
                "`{key}` at {}",
                if path.is_empty() { "the top" } else { path }
            ))),
        }
    }
    if kind == Some("array") && !schema.contains_key("items") {
        schema.insert("items".into(), json!({PRESERVE: true}));
    }
    let is_open =
        rules.keeps_unknown || old[PRESERVE] == true || old["additionalProperties"] == true;
    if is_int_or_string(old) {
        schema.extend([
            (
                "anyOf".to_owned(),
                json!([{"type": "integer"}, {"type": "string"}]),
            ),
            (INT_OR_STRING.to_owned(), true.into()),
        ]);
    } else if kind.is_none()
        || kind == Some("object")
            && is_open
            && (path.is_empty() || !schema.contains_key("additionalProperties"))
    {
        schema.insert(PRESERVE.into(), true.into());
    }
    schema
}

/// Keywords that said something on the old cluster, if well formed.
fn is_keyword(key: &str) -> bool {
    const OTHERS: [&str; 12] = [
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
    OTHERS.contains(&key) || key.starts_with("min") || key.starts_with("max")
}

fn has_sound_list_type(old: &Value) -> bool {
    let (item, keys) = (&old["items"], old["x-kubernetes-list-map-keys"].items());
    let is_scalar = |schema: &Value| {
        matches!(
            type_of(schema),
            Some("string" | "integer" | "number" | "boolean")
        )
    };
    match old["x-kubernetes-list-type"].text() {
        "set" => type_of(old) == Some("array") && keys.is_empty() && is_scalar(item),
        "map" => {
            !keys.is_empty()
                && keys.iter().all(|key| {
                    item["required"].items().contains(key)
                        && is_scalar(&item["properties"][key.text()])
                })
        }
        _ => false,
    }
}
