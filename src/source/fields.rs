//! Reads the fields of the documents that people write for OLM: FBC blobs, bundle metadata, package files.
//!
//! A typed view of JSON is not enough for these. A name keeps the text that it has in the YAML, so
//! that an unquoted `4.10` is not 4.1. Unknown fields are kept, and one that looks like a misspelling
//! is reported. Like a view, a [`Reader`] records each wrong type and goes on.

use std::{cell::OnceCell, fmt::Display};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::{
    catalog::{Extra, property},
    document::{Part, Scalars},
    finding::{Code, Finding, Origin, Severity},
    json::{self, pointer_segment, spelling},
};

/// A value, and the JSON pointer that leads to it. An absent value is null.
#[derive(Debug, Default)]
pub struct Node {
    pub value: Value,
    pub pointer: String,
}

/// The fields of a mapping that have not been taken yet.
pub struct Mapping {
    fields: Map<String, Value>,
    pub pointer: String,
    /// The keys that were looked for and are absent.
    missed: Vec<&'static str>,
}

/// Reads one document, and collects the findings about it.
pub struct Reader<'a> {
    part: Part<'a>,
    /// The place of the whole document.
    pub origin: Origin,
    /// What cannot be served if the document has a fault, such as "this channel".
    cost: &'a str,
    /// The document with every scalar as it is written. It is parsed only if some name is unquoted.
    as_text: OnceCell<Option<Value>>,
    /// Whether it is a blob of a file-based catalog, where opm takes no number or boolean for text.
    is_blob: bool,
    pub findings: Vec<Finding>,
}

/// Makes the node of a whole document.
impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self {
            value,
            pointer: String::new(),
        }
    }
}

impl Mapping {
    fn pointer_to(&self, key: &str) -> String {
        [&self.pointer, "/", &pointer_segment(key)].concat()
    }

    /// The absent key that `written` differs from by no more than a slip of the finger.
    fn meant_by(&self, written: &str) -> Option<&'static str> {
        let distance =
            |key: &str| strsim::osa_distance(&written.to_lowercase(), &key.to_lowercase());
        let missed = self.missed.iter().copied();
        let of_like_length = missed.filter(|key| written.len().abs_diff(key.len()) <= 2);
        let nearest = of_like_length.min_by_key(|key| distance(key))?;
        let most_slips = if nearest.len() > 7 { 2 } else { 1 };
        (distance(nearest) <= most_slips).then_some(nearest)
    }
}

impl<'a> Reader<'a> {
    /// `part` is the document's text in `file`. `cost` names what a fault in it leaves out.
    pub fn new(part: Part<'a>, file: &Origin, cost: &'a str) -> Self {
        Self {
            part,
            origin: Origin::document(file.file.clone(), part.span),
            cost,
            as_text: OnceCell::new(),
            is_blob: false,
            findings: Vec::new(),
        }
    }

    /// Does as [`Reader::new`] does, for a blob of a file-based catalog.
    pub fn of_blob(part: Part<'a>, file: &Origin, cost: &'a str) -> Self {
        Self {
            is_blob: true,
            ..Self::new(part, file, cost)
        }
    }

    /// Whether nothing has been found so far that leaves something out.
    pub fn is_sound(&self) -> bool {
        !self.findings.iter().any(|finding| finding.left_out)
    }

    /// Records `finding` as being about the value at `pointer`.
    pub fn report(&mut self, pointer: &str, finding: Finding) {
        self.findings.push(finding.at(self.origin.at(pointer)));
    }

    /// Records a `problem` at `pointer` because of which the document is left out.
    pub fn fault(&mut self, pointer: &str, problem: impl Display, help: impl Into<String>) {
        let message = format!("{problem}, so {} is left out", self.cost);
        self.report(
            pointer,
            Finding::loss(Code::InvalidMetadata, message).help(help),
        );
    }

    fn wrong_type(&mut self, pointer: &str, wanted: &str) {
        let is_key = |segment: &&str| segment.parse::<usize>().is_err();
        let problem = match pointer.rsplit('/').find(is_key) {
            None | Some("") => format!("the document is not {wanted}"),
            Some(key) => format!("this part of `{key}` is not {wanted}"),
        };
        self.fault(pointer, problem, format!("write {wanted} here"));
    }

    /// Reads `node` as a mapping. Null is an empty one, and any other type is a fault.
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

    /// Reads `node` as a list. Null is an empty one, and any other type is a fault.
    fn items(&mut self, Node { value, pointer }: Node) -> Vec<Node> {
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

    /// Reads `node` as true or false. Null is false, and any other type is a fault.
    pub fn flag(&mut self, node: &Node) -> bool {
        match node.value {
            Value::Bool(flag) => flag,
            Value::Null => false,
            _ => {
                self.wrong_type(&node.pointer, "true or false");
                false
            }
        }
    }

    /// Reads `node` as text. An unquoted number or boolean keeps its text, and gets a finding.
    pub fn string(&mut self, Node { value, pointer }: Node) -> String {
        match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            Value::Array(_) | Value::Object(_) => {
                self.wrong_type(&pointer, "text");
                String::new()
            }
            typed => {
                let text = self.as_written(&typed, &pointer);
                let (severity, effect) = if self.is_blob {
                    (Severity::Error, "opm refuses the catalog".to_owned())
                } else if text == spelling(&typed) {
                    (
                        Severity::Warning,
                        "other tools do not take it for text".to_owned(),
                    )
                } else {
                    (Severity::Warning, format!("opm takes it for {typed}"))
                };
                let message = format!("{text} is not in quotes, so {effect}");
                let finding = Finding::new(severity, Code::UnquotedNumber, message)
                    .help(format!("write \"{text}\""));
                self.report(&pointer, finding);
                text
            }
        }
    }

    /// The text that is written for the value `typed`, which lies at `pointer`.
    fn as_written(&self, typed: &Value, pointer: &str) -> String {
        let as_text = self.as_text.get_or_init(|| {
            let text = self.part.to_json(Scalars::Text).ok()??;
            Some(json::tree(&text))
        });
        let written = as_text.as_ref().and_then(|tree| tree.pointer(pointer));
        spelling(written.unwrap_or(typed))
    }

    /// Warns if a property of this `kind`, whose value has the text `json`, is a number that loses a digit.
    pub fn check_number(&mut self, kind: &str, json: &str, pointer: &str) {
        if kind != property::MAX_OPENSHIFT_VERSION || json.parse::<f64>().is_err() {
            return;
        }
        // The JSON of a document that was written as JSON still has the digit.
        let in_yaml = self.as_written(&json::tree(json), pointer);
        let spellings = [json, &in_yaml];
        if let Some(finding) = spellings
            .iter()
            .find_map(|text| property::misread_number(kind, text))
        {
            self.report(pointer, finding);
        }
    }

    /// Gives every field of a mapping as text, without taking any and without findings.
    pub fn texts(&self, mapping: &Mapping) -> IndexMap<String, String> {
        let mut texts = IndexMap::new();
        for (key, value) in &mapping.fields {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                other => self.as_written(other, &mapping.pointer_to(key)),
            };
            texts.insert(key.clone(), text);
        }
        texts
    }

    /// Takes the field `key` out of `mapping`. As in Go, a key matches in any case.
    pub fn take(&mut self, mapping: &mut Mapping, key: &'static str) -> Node {
        let keys = mapping.fields.keys();
        let mut spellings = keys.filter(|written| written.eq_ignore_ascii_case(key));
        let Some(first) = spellings.next().cloned() else {
            mapping.missed.push(key);
            return Node {
                value: Value::Null,
                pointer: mapping.pointer_to(key),
            };
        };
        if let Some(second) = spellings.next() {
            let problem = format!("`{first}` and `{second}` are the same key");
            self.fault(&mapping.pointer_to(second), problem, "remove one");
        }
        Node {
            value: mapping.fields.shift_remove(&first).unwrap_or(Value::Null),
            pointer: mapping.pointer_to(&first),
        }
    }

    /// Takes a field as text, which is empty if the field is absent.
    pub fn text(&mut self, mapping: &mut Mapping, key: &'static str) -> String {
        let node = self.take(mapping, key);
        self.string(node)
    }

    /// Takes a field as text, without the spaces around it.
    pub fn name(&mut self, mapping: &mut Mapping, key: &'static str) -> String {
        let node = self.take(mapping, key);
        self.trimmed(node)
    }

    /// Reads `node` as text, without the spaces around it.
    pub fn trimmed(&mut self, node: Node) -> String {
        let pointer = node.pointer.clone();
        let text = self.string(node);
        let name = text.trim();
        if name != text && !name.is_empty() {
            let message = format!("{text:?} is read as {name}, but opm keeps the space around it");
            let finding = Finding::warning(Code::InvalidName, message).help("remove the space");
            self.report(&pointer, finding);
        }
        name.to_owned()
    }

    /// Takes a name, and records a fault if it is absent or empty.
    pub fn required(&mut self, mapping: &mut Mapping, key: &'static str) -> String {
        let was_sound = self.is_sound();
        let name = self.name(mapping, key);
        let has_just_failed = was_sound && !self.is_sound();
        if name.is_empty() && !has_just_failed {
            let problem = format!("`{key}` is missing");
            self.fault(&mapping.pointer_to(key), problem, format!("add `{key}`"));
        }
        name
    }

    /// Takes a field as a list, which is empty if the field is absent.
    pub fn list(&mut self, mapping: &mut Mapping, key: &'static str) -> Vec<Node> {
        let node = self.take(mapping, key);
        self.items(node)
    }

    /// Gives the fields that were not taken, and reports each that looks like an absent one.
    pub fn rest(&mut self, mapping: Mapping) -> Extra {
        for (written, value) in &mapping.fields {
            // Nothing is lost if the misspelt field is empty.
            if let Some(meant) = mapping.meant_by(written)
                && value != ""
            {
                let message = format!("`{written}` is ignored; did you mean `{meant}`?");
                let finding =
                    Finding::warning(Code::MisspeltKey, message).help(format!("write `{meant}`"));
                self.report(&mapping.pointer_to(written), finding);
            }
        }
        mapping.fields
    }
}
