//! Makes a schema structural, as apiextensions.k8s.io/v1 requires: every field has one stated type.
//!
//! A rule that cannot be kept is dropped and never tightened, so every resource that was valid stays valid.

use serde_json::{Value, json};

use super::{
    Losses,
    keywords::{self, INT_OR_STRING, JUNCTORS, LIST_MAP_KEYS, LIST_TYPE, PRESERVE_UNKNOWN},
};
use crate::{convert::schema::Schema, json::edit};

/// v1 allows these keywords anywhere but at the top of a schema.
const BARRED_AT_TOP: [&str; 2] = ["additionalProperties", "nullable"];
/// A CRD with the `status` subresource cannot have these, or a junctor, at the top either.
const BARRED_WITH_STATUS: [&str; 4] = ["enum", "minProperties", "maxProperties", "default"];

/// What the rest of the CRD says that bears on its schema.
#[derive(Clone, Copy)]
pub struct Settings {
    /// v1 has no such switch for a whole CRD, so each object in the schema has to opt out of pruning.
    pub keeps_unknown_fields: bool,
    /// Whether the version has the `status` subresource.
    pub has_status: bool,
}

/// Converts the schema of a whole resource. If there is none, `old` is null.
pub fn convert(old: &Value, settings: Settings, losses: &mut Losses) -> Schema {
    if !is_schema(old) {
        losses.insert("the invalid schema at the top".to_owned());
    }
    let mut old = old.clone();
    edit::set(&mut old, "type", "object");
    let mut schema = Walk { settings, losses }.schema(&old, "");

    schema.retain(|keyword, _| {
        let is_barred = is_barred_at_top(keyword, settings);
        if is_barred {
            losses.insert(format!("`{keyword}` at the top"));
        }
        !is_barred
    });
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        for (name, field) in fields {
            match name.as_str() {
                "apiVersion" | "kind" if field["type"] != "string" => {
                    *field = json!({"type": "string"});
                }
                "metadata" => *field = metadata_schema(field, losses),
                _ => {}
            }
        }
    }
    schema
}

/// Whether `value` can stand where a schema belongs. Null is a schema that accepts anything.
fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_null()
}

fn is_barred_at_top(keyword: &str, settings: Settings) -> bool {
    let is_barred_with_status =
        JUNCTORS.contains(&keyword) || BARRED_WITH_STATUS.contains(&keyword);
    BARRED_AT_TOP.contains(&keyword) || (settings.has_status && is_barred_with_status)
}

/// Of a resource's metadata, a schema may restrict only the name.
fn metadata_schema(old: &Value, losses: &mut Losses) -> Value {
    let mut fields = Schema::new();
    for (name, field) in old["properties"].as_object().into_iter().flatten() {
        if matches!(name.as_str(), "name" | "generateName") && field["type"] == "string" {
            fields.insert(name.clone(), field.clone());
        } else {
            losses.insert("its rules on .metadata".to_owned());
        }
    }
    edit::without_empty(json!({"type": "object", "properties": fields}))
}

/// What becomes of one keyword.
enum Outcome {
    Kept(Value),
    /// It is dropped, and the user is told.
    Lost,
    /// It is dropped silently, because it had no effect or because the new schema says the same.
    Needless,
}

/// A schema that is being converted, with the facts that several of its keywords depend on.
struct Node<'a> {
    old: &'a Value,
    /// The field that it describes, such as `.spec.ports[]`. It is empty at the top.
    path: &'a str,
    kind: Option<&'a str>,
    is_int_or_string: bool,
    has_fields: bool,
}

impl<'a> Node<'a> {
    fn new(old: &'a Value, path: &'a str) -> Self {
        let fields = old["properties"].as_object();
        Self {
            old,
            path,
            kind: keywords::type_of(old),
            is_int_or_string: keywords::is_int_or_string(old),
            has_fields: fields.is_some_and(|fields| !fields.is_empty()),
        }
    }

    fn is_top(&self) -> bool {
        self.path.is_empty()
    }

    fn is_object(&self) -> bool {
        self.kind == Some("object")
    }

    fn is_array(&self) -> bool {
        self.kind == Some("array")
    }

    /// Whether the keyword states a default, or something that [`Walk::schema`] writes by itself.
    fn is_needless(&self, keyword: &str, value: &Value) -> bool {
        match (keyword, value) {
            (_, Value::Null) | (PRESERVE_UNKNOWN, _) => true,
            (INT_OR_STRING | "uniqueItems", Value::Bool(false)) => true,
            ("type", Value::String(stated)) if self.kind == Some(stated) => true,
            ("type" | INT_OR_STRING, _) => self.is_int_or_string,
            ("anyOf" | "oneOf" | "allOf", Value::Array(options)) => {
                self.is_int_or_string && options.iter().all(is_schema)
            }
            ("additionalProperties", Value::Bool(true)) => self.has_fields || self.is_top(),
            _ => false,
        }
    }
}

struct Walk<'a> {
    settings: Settings,
    losses: &'a mut Losses,
}

impl Walk<'_> {
    /// Converts one schema and all that are below it.
    fn schema(&mut self, old: &Value, path: &str) -> Schema {
        let node = Node::new(old, path);
        let mut schema = Schema::new();
        if let Some(kind) = node.kind {
            schema.insert("type".to_owned(), kind.into());
        }
        for (keyword, value) in old.as_object().into_iter().flatten() {
            match self.keyword(&node, keyword, value) {
                Outcome::Kept(value) => {
                    schema.insert(keyword.clone(), value);
                }
                Outcome::Lost => {
                    let place = if node.is_top() { "the top" } else { path };
                    self.losses.insert(format!("`{keyword}` at {place}"));
                }
                Outcome::Needless => {}
            }
        }

        if node.is_array() && !schema.contains_key("items") {
            schema.insert("items".to_owned(), json!({PRESERVE_UNKNOWN: true}));
        }
        if node.is_int_or_string {
            let either = json!([{"type": "integer"}, {"type": "string"}]);
            schema.insert("anyOf".to_owned(), either);
            schema.insert(INT_OR_STRING.to_owned(), true.into());
        } else if node.kind.is_none() || self.keeps_unknown_fields(&node, &schema) {
            schema.insert(PRESERVE_UNKNOWN.to_owned(), true.into());
        }
        schema
    }

    fn keyword(&mut self, node: &Node, keyword: &str, value: &Value) -> Outcome {
        if node.is_needless(keyword, value) {
            return Outcome::Needless;
        }
        if let Some(converted) = self.schemas_below(node, keyword, value) {
            return Outcome::Kept(converted.into());
        }
        // A CRD that had pruning on already needed a structural schema, with valid defaults.
        let was_structural = !self.settings.keeps_unknown_fields;
        let is_kept = match (keyword, value) {
            ("description" | "title", Value::String(_))
            | ("nullable", Value::Bool(_))
            | ("example", _)
            | ("externalDocs", Value::Object(_)) => true,
            ("default", _) => was_structural || keywords::is_usable_default(node.old, value),
            ("x-kubernetes-embedded-resource" | "x-kubernetes-map-type", _) => node.is_object(),
            (LIST_TYPE, _) if value == "atomic" && node.is_array() => true,
            (LIST_TYPE | LIST_MAP_KEYS, _) => keywords::has_sound_list_type(node.old),
            _ if JUNCTORS.contains(&keyword) => {
                keywords::is_allowed_in_junctor(keyword, value, node.old)
            }
            _ if keywords::is_value_rule(keyword, value) => true,
            _ if keywords::had_effect(keyword) => false,
            _ => return Outcome::Needless,
        };
        if is_kept {
            Outcome::Kept(value.clone())
        } else {
            Outcome::Lost
        }
    }

    /// The new value of a keyword that describes the node's fields or items, if it is one and fits the type.
    fn schemas_below(&mut self, node: &Node, keyword: &str, value: &Value) -> Option<Schema> {
        let path = node.path;
        match (keyword, value) {
            ("properties", Value::Object(fields)) if node.is_object() => {
                let mut converted = Schema::new();
                for (name, field) in fields {
                    let path = format!("{path}.{name}");
                    if !is_schema(field) {
                        self.losses.insert(format!("the invalid schema at {path}"));
                    }
                    let schema = self.schema(field, &path);
                    converted.insert(name.clone(), schema.into());
                }
                Some(converted)
            }
            ("items", Value::Object(_)) if node.is_array() => {
                Some(self.schema(value, &format!("{path}[]")))
            }
            ("additionalProperties", Value::Object(_) | Value::Bool(true))
                if node.is_object() && !node.has_fields =>
            {
                Some(self.schema(value, &format!("{path}.*")))
            }
            _ => None,
        }
    }

    /// Whether the node is an object whose unknown fields the old cluster kept and the new would prune.
    fn keeps_unknown_fields(&self, node: &Node, converted: &Schema) -> bool {
        let was_open = self.settings.keeps_unknown_fields
            || node.old[PRESERVE_UNKNOWN] == true
            || node.old["additionalProperties"] == true;
        // A map has no unknown fields. At the top, v1 does not allow a map, so the keyword will go.
        let is_map = converted.contains_key("additionalProperties") && !node.is_top();
        node.is_object() && was_open && !is_map
    }
}
