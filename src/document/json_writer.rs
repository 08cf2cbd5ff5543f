//! Writes JSON straight from the YAML parser's events.
//!
//! No tree is built, because this is where indexing spends most of its time.

use std::{collections::HashMap, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, ScalarStyle, Tag};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Error, MAX_ALIAS_BYTES, MAX_DEPTH, Oddity, Part, Scalars, dialect,
    oddity::{self, MOST_ODDITIES},
    part::Converted,
    scalar::{self, Plain},
};
use crate::finding::Code;

/// The anchor id that the parser gives to a node without an anchor.
const NO_ANCHOR: usize = 0;

/// A collection that has been opened and not yet closed.
struct Collection {
    /// Where it starts in the JSON.
    start: usize,
    anchor: usize,
    is_mapping: bool,
    /// How many nodes it has so far. Keys and values both count.
    nodes: usize,
    /// Where its keys begin in `Writer::keys`.
    first_key: usize,
    /// Where a `<<` key starts in the JSON, while its value is being written.
    merging: Option<usize>,
    has_merged: bool,
    /// How many levels of collections it holds.
    height: usize,
}

/// A key of a mapping that is still open.
struct Key {
    /// Where it lies in the JSON.
    bytes: Range<usize>,
    /// Its offset in the YAML.
    at: usize,
}

/// Builds the JSON of one document. The height of a node is how many levels of collections it has.
pub struct Writer<'a> {
    part: Part<'a>,
    scalars: Scalars,
    out: String,
    open: Vec<Collection>,
    keys: Vec<Key>,
    oddities: Vec<Oddity>,
    /// The JSON and height of each anchored node.
    anchors: HashMap<usize, (String, usize)>,
    alias_bytes: usize,
    /// See [`Writer::is_literal`].
    is_literal: bool,
    /// The offset in the YAML of the current event.
    at: usize,
}

impl<'a> Writer<'a> {
    pub fn new(part: Part<'a>, scalars: Scalars) -> Self {
        let out = String::with_capacity(part.text.len());
        Self {
            part,
            scalars,
            out,
            open: Vec::new(),
            keys: Vec::new(),
            oddities: Vec::new(),
            anchors: HashMap::new(),
            alias_bytes: 0,
            is_literal: true,
            at: 0,
        }
    }

    /// Adds the JSON for the next event, which starts at the offset `at` of the part's text.
    pub fn write(&mut self, event: &Event, at: usize) -> Result<(), Error> {
        self.at = at;
        if let Event::Scalar { anchor_id, .. }
        | Event::MappingStart { anchor_id, .. }
        | Event::SequenceStart { anchor_id, .. } = event
            && *anchor_id != NO_ANCHOR
        {
            self.note_for_opm(dialect::bad_anchor);
        }
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => self.scalar(value, *style, *anchor_id, tag.as_deref()),
            Event::MappingStart { anchor_id, tag, .. }
            | Event::SequenceStart { anchor_id, tag, .. } => {
                self.is_literal &= tag.is_none();
                self.open(matches!(event, Event::MappingStart { .. }), *anchor_id)
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.close(),
            Event::Alias { anchor_id, .. } => self.alias(*anchor_id),
            Event::DocumentStart { .. } if !self.out.is_empty() => {
                Err(self.syntax_error("a second document must start with `---`"))
            }
            _ => Ok(()),
        }
    }

    /// Writes a node that is JSON already.
    pub fn insert(&mut self, json: &str, height: usize) -> Result<(), Error> {
        let is_key = self.begin_node();
        let start = self.out.len();
        if self.open.len() + height > MAX_DEPTH {
            return Err(self.part.too_deep(self.at));
        }
        match (is_key, json.starts_with('"')) {
            (true, _) if height > 0 || json == "null" => {
                return Err(self.syntax_error("a key must be a plain value"));
            }
            (true, false) => push_string(&mut self.out, json),
            _ => self.out.push_str(json),
        }
        self.end_node(start, NO_ANCHOR, height)?;
        if is_key {
            self.end_key(start, false);
        }
        Ok(())
    }

    /// The bytes and the height that the innermost collection has if it closes now.
    pub fn innermost(&self) -> Option<(Range<usize>, usize)> {
        self.open
            .last()
            .map(|open| (open.start..self.out.len() + 1, open.height + 1))
    }

    /// Whether each node's JSON depends on its own text alone, and has stayed where it was written.
    ///
    /// That is no longer so after an anchor, a tag, a merge or a repeated key.
    pub fn is_literal(&self) -> bool {
        self.is_literal && self.anchors.is_empty()
    }

    /// Gives `None` for an empty document.
    pub fn finish(self) -> Option<Converted> {
        if self.out.is_empty() || self.out == "null" {
            return None;
        }
        Some(Converted {
            json: self.out,
            oddities: self.oddities,
        })
    }

    /// Looks at the current node for something that opm cannot read. One such find is enough.
    fn note_for_opm(&mut self, find: fn(Part, usize) -> Option<Oddity>) {
        if !self.oddities.iter().any(Oddity::stops_opm) {
            self.oddities.extend(find(self.part, self.at));
        }
    }

    fn syntax_error(&self, message: &str) -> Error {
        self.part.error(Code::Syntax, message, self.at)
    }

    /// Writes the punctuation before a node, and says whether the node is a key.
    fn begin_node(&mut self) -> bool {
        let Some(parent) = self.open.last_mut() else {
            return false;
        };
        let is_key = parent.is_mapping && parent.nodes % 2 == 0;
        if parent.is_mapping && !is_key {
            self.out.push(':');
        } else if self.out.len() > parent.start + 1 {
            self.out.push(',');
        }
        parent.nodes += 1;
        is_key
    }

    /// Finishes the node that begins at `start` of the JSON: keeps it if it is anchored, and merges it
    /// if it is the value of `<<`.
    fn end_node(&mut self, start: usize, anchor: usize, height: usize) -> Result<(), Error> {
        if anchor != NO_ANCHOR {
            self.count_alias_bytes(self.out.len() - start)?;
            self.anchors
                .insert(anchor, (self.out[start..].to_owned(), height));
        }
        let Some(parent) = self.open.last_mut() else {
            return Ok(());
        };
        parent.height = parent.height.max(height);
        match parent.merging.take() {
            Some(key_start) => self.merge(key_start, start),
            None => Ok(()),
        }
    }

    fn count_alias_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.alias_bytes += bytes;
        if self.alias_bytes <= MAX_ALIAS_BYTES {
            return Ok(());
        }
        let message = format!(
            "anchors and aliases expand to more than {} MiB",
            MAX_ALIAS_BYTES >> 20
        );
        Err(self.part.error(Code::LimitExceeded, message, self.at))
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        anchor: usize,
        tag: Option<&Tag>,
    ) -> Result<(), Error> {
        let is_key = self.begin_node();
        let start = self.out.len();
        self.is_literal &= tag.is_none();
        if matches!(style, ScalarStyle::DoubleQuoted { .. }) {
            self.note_for_opm(dialect::unknown_escape);
        }
        let core_tag = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
        let is_untagged_plain = tag.is_none() && matches!(style, ScalarStyle::Plain { .. });
        let meaning = match core_tag.as_deref() {
            Some("int" | "float" | "bool" | "null") => scalar::resolve(text),
            _ if is_untagged_plain => scalar::resolve(text),
            _ => Plain::Text,
        };
        match meaning {
            Plain::Null if is_key => return Err(self.syntax_error("a key is missing or null")),
            Plain::Null => self.out.push_str("null"),
            Plain::Text if core_tag.as_deref() == Some("binary") => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
                let bytes =
                    bytes.map_err(|_| self.syntax_error("this !!binary value is not base64"))?;
                push_string(&mut self.out, &String::from_utf8_lossy(&bytes));
            }
            _ if meaning == Plain::Text || self.scalars == Scalars::Text => {
                push_string(&mut self.out, text)
            }
            _ => {
                let json = meaning.to_json().ok_or_else(|| {
                    self.syntax_error("JSON has no infinity or NaN; quote this value")
                })?;
                if is_key {
                    push_string(&mut self.out, &json)
                } else {
                    self.out.push_str(&json)
                }
            }
        }
        self.end_node(start, anchor, 0)?;
        if is_key {
            let may_merge = is_untagged_plain || core_tag.as_deref() == Some("merge");
            self.end_key(start, text == "<<" && may_merge);
        }
        Ok(())
    }

    fn end_key(&mut self, start: usize, is_merge: bool) {
        match self.open.last_mut() {
            Some(parent) if is_merge => {
                parent.merging = Some(start);
                parent.has_merged = true;
            }
            _ => self.keys.push(Key {
                bytes: start..self.out.len(),
                at: self.at,
            }),
        }
    }

    fn alias(&mut self, anchor: usize) -> Result<(), Error> {
        let Some((json, height)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.syntax_error("this alias refers to the node that holds it"));
        };
        self.count_alias_bytes(json.len())?;
        self.insert(&json, height)
    }

    fn open(&mut self, is_mapping: bool, anchor: usize) -> Result<(), Error> {
        if self.begin_node() {
            return Err(self
                .syntax_error("a key must be a plain value; is this an unfilled {{ template }}?"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(self.part.too_deep(self.at));
        }
        self.open.push(Collection {
            start: self.out.len(),
            anchor,
            is_mapping,
            nodes: 0,
            first_key: self.keys.len(),
            merging: None,
            has_merged: false,
            height: 0,
        });
        self.out.push(if is_mapping { '{' } else { '[' });
        Ok(())
    }

    fn close(&mut self) -> Result<(), Error> {
        let Some(closed) = self.open.pop() else {
            return Ok(());
        };
        self.out.push(if closed.is_mapping { '}' } else { ']' });
        if self.note_repeated_keys(closed.first_key) || closed.has_merged {
            self.is_literal = false;
            // Going through a map keeps the last value of each key.
            let unique =
                serde_json::from_str::<IndexMap<String, &RawValue>>(&self.out[closed.start..]);
            let unique = unique
                .and_then(|fields| serde_json::to_string(&fields))
                .map_err(|error| self.syntax_error(&error.to_string()))?;
            self.out.replace_range(closed.start.., &unique);
        }
        self.keys.truncate(closed.first_key);
        self.end_node(closed.start, closed.anchor, closed.height + 1)
    }

    /// Says whether the mapping that has just closed repeats a key, and notes each repeat that loses a value.
    fn note_repeated_keys(&mut self, first_key: usize) -> bool {
        let name = |key: &Key| &self.out[key.bytes.clone()];
        let keys = &mut self.keys[first_key..];
        // Any order will do that puts equal keys side by side, and lengths are the quickest to compare.
        keys.sort_unstable_by(|a, b| {
            let by_length = a.bytes.len().cmp(&b.bytes.len());
            by_length.then_with(|| (name(a), a.at).cmp(&(name(b), b.at)))
        });
        let is_repeat = |[first, second]: &&[Key; 2]| name(first) == name(second);
        let mut repeats = keys.array_windows().filter(is_repeat).peekable();
        if repeats.peek().is_none() {
            return false;
        }
        let value = |key: &Key| first_value(&self.out[key.bytes.end + 1..]);
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            repeats.partition(|[first, second]| value(first) == value(second));

        // A document that repeats its `kind` has lost nothing if no repeated key changes its value.
        let may_be_joined = self.open.is_empty() && !changed.is_empty();
        let starts_document = |[_, key]: &&&[Key; 2]| {
            may_be_joined && [r#""kind""#, r#""schema""#].contains(&name(key))
        };
        let (kind, lost) = match unchanged.iter().chain(&changed).find(starts_document) {
            Some(repeat) => (oddity::Kind::JoinedDocuments, vec![*repeat]),
            None => (oddity::Kind::RepeatedKey, changed),
        };
        for [_, key] in lost {
            if self.oddities.len() < MOST_ODDITIES || kind == oddity::Kind::JoinedDocuments {
                let len_without_quotes = key.bytes.len() - 2;
                self.oddities.push(Oddity {
                    kind,
                    key: name(key).trim_matches('"').to_owned(),
                    at: self.part.excerpt(key.at..key.at + len_without_quotes),
                });
            }
        }
        true
    }

    /// Replaces `"<<":value` by the fields of that mapping, or of that list of mappings.
    fn merge(&mut self, key_start: usize, value_start: usize) -> Result<(), Error> {
        let value = self.out.split_off(value_start);
        self.out.truncate(key_start);
        let mappings = match serde_json::from_str::<Vec<&RawValue>>(&value) {
            Ok(list) => list.into_iter().map(RawValue::get).collect(),
            Err(_) => vec![value.as_str()],
        };
        // The first of a list wins, so it is written last.
        for mapping in mappings.into_iter().rev() {
            let fields = mapping
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'));
            let fields = fields
                .ok_or_else(|| self.syntax_error("`<<` takes a mapping or a list of mappings"))?;
            if !fields.is_empty() {
                self.out.extend([fields, ","]);
            }
        }
        if self.out.ends_with(',') {
            self.out.pop();
        }
        Ok(())
    }
}

/// The text of the value with which `json` starts.
fn first_value(json: &str) -> Option<&str> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let value = <&RawValue>::deserialize(&mut deserializer).ok()?;
    Some(value.get())
}

/// Writes `text` as a JSON string.
fn push_string(out: &mut String, text: &str) {
    // Few strings need escapes. This test has no early exit, which lets the compiler vectorise it.
    let needs_escapes = text.bytes().fold(false, |found, byte| {
        found | (byte < 0x20) | (byte == b'"') | (byte == b'\\')
    });
    if needs_escapes {
        out.push_str(&serde_json::to_string(text).expect("any text can be written as JSON"));
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}
