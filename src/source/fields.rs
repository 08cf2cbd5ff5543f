//! Typed reads from a document that holds names, with a finding for whatever is not as expected.

use std::cell::OnceCell;

use serde_json::{Map, Value};

use crate::{
    catalog::{Code, Extra, Finding, Origin, ValueExt, pointer_segment, property::spelling},
    document::{Part, Scalars},
};

/// A value, and the JSON pointer that leads to it.
#[derive(Debug, Default)]
pub struct Node {
    pub value: Value,
    pub pointer: String,
}

/// The fields of a mapping that have not been taken yet.
pub struct Mapping {
    fields: Map<String, Value>,
    pub pointer: String,
    /// Keys that were looked for and are absent.
    missed: Vec<&'static str>,
}

pub struct Reader<'a> {
    part: Part<'a>,
    pub origin: Origin,
    /// What a fault costs, such as "this channel".
    cost: &'a str,
    /// The document with every scalar as it is written.
    as_text: OnceCell<Value>,
    pub findings: Vec<Finding>,
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self {
            value,
            pointer: String::new(),
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(part: Part<'a>, file: &Origin, cost: &'a str) -> Self {
        let origin = Origin::document(file.file.clone(), part.span);
        Self {
            part,
            origin,
            cost,
            as_text: OnceCell::new(),
            findings: Vec::new(),
        }
    }

    pub fn is_sound(&self) -> bool {
        !self.findings.iter().any(|finding| finding.left_out)
    }

    pub fn fault(
        &mut self,
        pointer: &str,
        problem: impl std::fmt::Display,
        help: impl Into<String>,
    ) {
        let finding = Finding::loss(
            Code::InvalidMetadata,
            format!("{problem}, so {} is left out", self.cost),
        );
        self.findings
            .push(finding.help(help).at(self.origin.at(pointer)));
    }

    fn wrong_type(&mut self, pointer: &str, wanted: &str) {
        let name = pointer
            .rsplit('/')
            .find(|key| key.parse::<usize>().is_err())
            .filter(|key| !key.is_empty());
        let name = name.map_or("the document".to_owned(), |key| {
            format!("this part of `{key}`")
        });
        self.fault(
            pointer,
            format_args!("{name} is not {wanted}"),
            format!("write {wanted} here"),
        );
    }

    pub fn mapping(&mut self, node: Node) -> Mapping {
        let fields = match node.value {
            Value::Object(fields) => fields,
            Value::Null => Map::new(),
            _ => {
                self.wrong_type(&node.pointer, "a mapping");
                Map::new()
            }
        };
        Mapping {
            fields,
            pointer: node.pointer,
            missed: Vec::new(),
        }
    }

    pub fn items(&mut self, Node { value, pointer }: Node) -> Vec<Node> {
        let node = |(i, value)| Node {
            value,
            pointer: format!("{pointer}/{i}"),
        };
        match value {
            Value::Array(items) => items.into_iter().enumerate().map(node).collect(),
            Value::Null => Vec::new(),
            _ => {
                self.wrong_type(&pointer, "a list");
                Vec::new()
            }
        }
    }

    /// An unquoted `4.10` keeps its text.
    pub fn string(&mut self, Node { value, pointer }: Node) -> String {
        match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            Value::Array(_) | Value::Object(_) => {
                self.wrong_type(&pointer, "text");
                String::new()
            }
            typed => {
                let as_text = self.as_text.get_or_init(|| {
                    let json = self
                        .part
                        .to_json(Scalars::Text)
                        .ok()
                        .flatten()
                        .unwrap_or_default();
                    serde_json::from_str(&json).unwrap_or_default()
                });
                let text = spelling(as_text.pointer(&pointer).unwrap_or(&typed));
                let message = if text == spelling(&typed) {
                    format!("{text} is not in quotes, so other tools do not take it for text")
                } else {
                    format!("{text} is not in quotes, so opm takes it for {typed}")
                };
                let finding = Finding::warning(Code::UnquotedNumber, message)
                    .help(format!("write \"{text}\""));
                self.findings.push(finding.at(self.origin.at(pointer)));
                text
            }
        }
    }

    /// Keys match in any case, as in Go.
    pub fn take(&mut self, mapping: &mut Mapping, key: &'static str) -> Node {
        let mut spellings = mapping
            .fields
            .keys()
            .filter(|written| written.eq_ignore_ascii_case(key))
            .cloned();
        let (first, second) = (spellings.next(), spellings.next());
        let pointer = |key: &str| [&mapping.pointer, "/", &pointer_segment(key)].concat();
        if let (Some(first), Some(second)) = (&first, &second) {
            self.fault(
                &pointer(second),
                format_args!("`{first}` and `{second}` are the same key"),
                "remove one",
            );
        }
        let pointer = pointer(first.as_deref().unwrap_or(key));
        let value = first.and_then(|written| mapping.fields.shift_remove(&written));
        if value.is_none() {
            mapping.missed.push(key);
        }
        Node {
            value: value.unwrap_or_default(),
            pointer,
        }
    }

    pub fn text(&mut self, mapping: &mut Mapping, key: &'static str) -> String {
        let node = self.take(mapping, key);
        self.string(node)
    }

    /// Text without the spaces around it.
    pub fn name(&mut self, mapping: &mut Mapping, key: &'static str) -> String {
        self.text(mapping, key).trim().to_owned()
    }

    /// A name that must be there.
    pub fn required(&mut self, mapping: &mut Mapping, key: &'static str) -> String {
        let was_sound = self.is_sound();
        let name = self.name(mapping, key);
        if name.is_empty() && was_sound == self.is_sound() {
            self.fault(
                &format!("{}/{key}", mapping.pointer),
                format_args!("`{key}` is missing"),
                format!("add `{key}`"),
            );
        }
        name
    }

    pub fn list(&mut self, mapping: &mut Mapping, key: &'static str) -> Vec<Node> {
        let node = self.take(mapping, key);
        self.items(node)
    }

    /// The fields that nobody took. One that looks like an absent key is reported.
    pub fn rest(&mut self, mapping: Mapping) -> Extra {
        for (written, value) in &mapping.fields {
            let distance =
                |key: &&&str| strsim::osa_distance(&written.to_lowercase(), &key.to_lowercase());
            let near = mapping
                .missed
                .iter()
                .filter(|key| written.len().abs_diff(key.len()) <= 2)
                .min_by_key(distance);
            if let Some(meant) =
                near.filter(|key| distance(key) <= if key.len() > 7 { 2 } else { 1 })
                && !(value.is_string() && value.text().is_empty())
            {
                let finding = Finding::warning(
                    Code::MisspeltKey,
                    format!("`{written}` is ignored; did you mean `{meant}`?"),
                );
                let origin =
                    self.origin
                        .at(format!("{}/{}", mapping.pointer, pointer_segment(written)));
                self.findings
                    .push(finding.help(format!("write `{meant}`")).at(origin));
            }
        }
        mapping.fields
    }
}
