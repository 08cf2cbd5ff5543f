//! A schema in the form in which OLM v1 compares it: the keywords of each node, and the nodes below it.
//!
//! A wide skipRange has each version compared with all before it. Equal parts are therefore stored
//! once, so that a comparison looks only at what differs.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::{json::MappingOr, kube::schema::Schema};

#[derive(Default)]
pub struct Node {
    /// Those that are stated, but for the description. One that holds schemas has their digest here.
    pub keywords: BTreeMap<&'static str, Value>,
    pub children: IndexMap<Child, Arc<Node>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Child {
    Field(String),
    Item,
    /// The values of a mapping with free keys.
    Entry,
    /// One of the schemas under `allOf` and its like, by the end of its pointer.
    Combined(String),
}

#[derive(Default)]
pub struct Shapes(HashMap<blake3::Hash, Arc<Node>>);

struct Built {
    node: Arc<Node>,
    /// It covers no description that OLM passes over.
    digest: blake3::Hash,
    /// It covers the descriptions below the node too.
    wording: blake3::Hash,
}

impl Shapes {
    pub fn of(&mut self, schema: &Schema) -> Arc<Node> {
        self.build(schema).node
    }

    fn build(&mut self, schema: &Schema) -> Built {
        let fields = schema.properties.iter();
        let mut below = Vec::from_iter(fields.map(|(name, one)| (Child::Field(name.clone()), one)));
        below.sort_by_cached_key(|(child, _)| format!("{child:?}"));
        below.extend(schema.item().map(|item| (Child::Item, item)));
        below.extend(schema.entry().map(|entry| (Child::Entry, entry)));
        below.extend(
            schema
                .combined()
                .map(|(end, one)| (Child::Combined(end), one)),
        );

        let mut node = Node {
            keywords: keywords(schema),
            children: IndexMap::new(),
        };
        let [mut digest, mut wording] = [(); 2].map(|()| blake3::Hasher::new());
        let mut held: BTreeMap<&'static str, BTreeSet<String>> = BTreeMap::new();
        for (child, inner) in below {
            let built = self.build(inner);
            let key = format!("{child:?}");
            digest
                .update(key.as_bytes())
                .update(built.digest.as_bytes());
            let whole = blake3::keyed_hash(built.wording.as_bytes(), inner.description.as_bytes());
            wording.update(whole.as_bytes());
            // OLM compares these as a part of this node too, and there even a description counts.
            match child.keyword() {
                Some("oneOf") => held
                    .entry("oneOf")
                    .or_default()
                    .insert(built.wording.to_string()),
                Some(keyword) => held
                    .entry(keyword)
                    .or_default()
                    .insert(format!("{key}{whole}")),
                None => false,
            };
            node.children.insert(child, built.node);
        }
        node.keywords.extend(
            held.into_iter()
                .map(|(keyword, digests)| (keyword, json!(digests))),
        );
        let digest = digest
            .update(json!(node.keywords).to_string().as_bytes())
            .finalize();
        Built {
            node: self.0.entry(digest).or_insert_with(|| node.into()).clone(),
            digest,
            wording: wording.update(digest.as_bytes()).finalize(),
        }
    }
}

impl Child {
    /// The keyword that holds it, unless it is a field or an item.
    fn keyword(&self) -> Option<&'static str> {
        match self {
            Self::Field(_) | Self::Item => None,
            Self::Entry => Some("additionalProperties"),
            Self::Combined(end) => {
                let mut keywords = ["allOf", "anyOf", "oneOf", "not"].into_iter();
                keywords.find(|keyword| end[1..].starts_with(keyword))
            }
        }
    }
}

/// A keyword counts as stated where Go would tell it from one that is left out.
fn keywords(schema: &Schema) -> BTreeMap<&'static str, Value> {
    let flag = match schema.additional_properties {
        Some(MappingOr::Flag(flag)) => Some(flag),
        _ => None,
    };
    let mut unless_empty = [
        ("type", json!(schema.kind)),
        ("format", json!(schema.format)),
        ("title", json!(schema.title)),
        ("pattern", json!(schema.pattern)),
        ("required", json!(schema.required)),
        ("enum", json!(schema.allowed)),
        ("nullable", json!(schema.nullable)),
        ("exclusiveMinimum", json!(schema.exclusive_minimum)),
        ("exclusiveMaximum", json!(schema.exclusive_maximum)),
        ("uniqueItems", json!(schema.unique_items)),
        ("x-kubernetes-embedded-resource", json!(schema.is_resource)),
        ("x-kubernetes-int-or-string", json!(schema.is_int_or_string)),
        ("x-kubernetes-list-map-keys", json!(schema.list_map_keys)),
        ("x-kubernetes-validations", json!(schema.rules)),
    ];
    for (_, value) in &mut unless_empty {
        if *value == "" || *value == false || value.as_array().is_some_and(Vec::is_empty) {
            *value = Value::Null;
        }
    }
    let unless_absent = [
        ("default", json!(schema.default)),
        ("example", json!(schema.example)),
        ("externalDocs", json!(schema.external_docs)),
        ("additionalProperties", json!(flag)),
        ("minimum", json!(schema.minimum)),
        ("maximum", json!(schema.maximum)),
        ("multipleOf", json!(schema.multiple_of)),
        ("minLength", json!(schema.min_length)),
        ("maxLength", json!(schema.max_length)),
        ("minItems", json!(schema.min_items)),
        ("maxItems", json!(schema.max_items)),
        ("minProperties", json!(schema.min_properties)),
        ("maxProperties", json!(schema.max_properties)),
        (
            "x-kubernetes-preserve-unknown-fields",
            json!(schema.preserves_unknown_fields),
        ),
        ("x-kubernetes-list-type", json!(schema.list_type)),
        ("x-kubernetes-map-type", json!(schema.map_type)),
    ];
    let all = unless_empty.into_iter().chain(unless_absent);
    let stated = all.filter(|(_, value)| !value.is_null());
    stated
        .map(|(keyword, value)| (keyword, as_stored(value)))
        .collect()
}

/// A cluster sorts keys, and writes 1.0 as 1.
fn as_stored(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(as_stored).collect(),
        Value::Object(fields) => {
            let sorted = BTreeMap::from_iter(fields).into_iter();
            sorted.map(|(key, inner)| (key, as_stored(inner))).collect()
        }
        Value::Number(number) if number.is_f64() => {
            let text = number.to_string();
            let whole = text.strip_suffix(".0").and_then(|text| text.parse().ok());
            Value::Number(whole.unwrap_or(number))
        }
        other => other,
    }
}
