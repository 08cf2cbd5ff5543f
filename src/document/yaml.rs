//! Writes JSON straight from YAML parser events. No tree is built: this is where indexing spends its time.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{
    ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput, Tag,
};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{
    Error, MAX_ALIAS_BYTES, MAX_DEPTH, Part, Scalars,
    scalar::{self, Plain},
};
use crate::catalog::Code;

/// A parser that agrees with libyaml, of which Kubernetes' parser is a port.
pub fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    Parser::new_from_str_with_options(text, options)
}

pub fn offset(marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or(marker.index())
}

pub fn to_json(part: Part, scalars: Scalars) -> Result<Option<String>, Error> {
    /// Each repair parses the document again.
    const MOST_REPAIRS: usize = 64;
    let is_preamble = |line: &str| {
        line.starts_with('%') || line.trim().is_empty() || line.trim().starts_with('#')
    };
    if part.text.split(['\n', '\r']).all(is_preamble) {
        return Ok(None);
    }
    let mut text = Cow::Borrowed(part.text);
    let mut repairs = 0;
    loop {
        let part = Part {
            text: &text,
            span: part.span,
        };
        let error = match Writer::new(part, scalars).run() {
            Ok(json) => return Ok(json),
            Err(Stop::Refused(error)) => return Err(error),
            Err(Stop::Scan(error)) => error,
        };
        let at = offset(error.marker());
        // libyaml takes `"x"#comment`, so real files hold it.
        if repairs < MOST_REPAIRS
            && matches!(error.kind(), ErrorKind::CommentNotSeparated)
            && text.is_char_boundary(at)
        {
            text.to_mut().insert(at, ' ');
            repairs += 1;
        } else if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return Err(part.too_deep(at));
        } else {
            return Err(part.error(
                Code::Syntax,
                format!("this is not valid YAML ({})", error.info()),
                at,
            ));
        }
    }
}

enum Stop {
    Scan(ScanError),
    Refused(Error),
}

/// A collection that has been opened and not yet closed.
struct Open {
    start: usize,
    anchor: usize,
    is_mapping: bool,
    /// Keys and values both count.
    nodes: usize,
    /// Where its keys begin in `Writer::keys`.
    first_key: usize,
    /// Where the value of a `<<` key starts, while that value is being written.
    merging: Option<usize>,
    has_merged: bool,
    /// How many levels of collections it holds.
    height: usize,
}

pub struct Writer<'a> {
    part: Part<'a>,
    scalars: Scalars,
    out: String,
    open: Vec<Open>,
    keys: Vec<Range<usize>>,
    /// The JSON and height of each anchored node.
    anchors: HashMap<usize, (String, usize)>,
    alias_bytes: usize,
    is_literal: bool,
    /// The offset of the current event.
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
            anchors: HashMap::new(),
            alias_bytes: 0,
            is_literal: true,
            at: 0,
        }
    }

    fn run(mut self) -> Result<Option<String>, Stop> {
        for event in parser(self.part.text) {
            let (event, span) = event.map_err(Stop::Scan)?;
            self.write(&event, &span).map_err(Stop::Refused)?;
        }
        Ok(self.finish())
    }

    pub fn write(&mut self, event: &Event, span: &Span) -> Result<(), Error> {
        self.at = offset(&span.start);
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
                Err(self.refuse("a second document must start with `---`"))
            }
            _ => Ok(()),
        }
    }

    /// Writes a node that is JSON already, and is `height` levels of collections.
    pub fn insert(&mut self, json: &str, height: usize) -> Result<(), Error> {
        let is_key = self.begin_node();
        let start = self.out.len();
        if self.open.len() + height > MAX_DEPTH {
            return Err(self.part.too_deep(self.at));
        }
        match (is_key, json.starts_with('"')) {
            (true, _) if height > 0 || json == "null" => {
                return Err(self.refuse("a key must be a plain value"));
            }
            (true, false) => push_string(&mut self.out, json),
            _ => self.out.push_str(json),
        }
        self.end_node(start, 0, height)?;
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

    /// Whether each node's JSON follows from its own text, and stays where it was written. That ends with an
    /// anchor, a tag, a merge or a repeated key.
    pub fn is_literal(&self) -> bool {
        self.is_literal && self.anchors.is_empty()
    }

    /// `None` for an empty document.
    pub fn finish(self) -> Option<String> {
        Some(self.out).filter(|json| !json.is_empty() && json != "null")
    }

    fn refuse(&self, message: &str) -> Error {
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

    fn end_node(&mut self, start: usize, anchor: usize, height: usize) -> Result<(), Error> {
        if anchor != 0 {
            self.spend(self.out.len() - start)?;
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

    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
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
        let core_tag = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
        let is_untagged_plain = tag.is_none() && matches!(style, ScalarStyle::Plain { .. });
        let meaning = match core_tag.as_deref() {
            Some("int" | "float" | "bool" | "null") => scalar::resolve(text),
            _ if is_untagged_plain => scalar::resolve(text),
            _ => Plain::Text,
        };
        match meaning {
            Plain::Null if is_key => return Err(self.refuse("a key is missing or null")),
            Plain::Null => self.out.push_str("null"),
            Plain::Text if core_tag.as_deref() == Some("binary") => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
                let bytes = bytes.map_err(|_| self.refuse("this !!binary value is not base64"))?;
                push_string(&mut self.out, &String::from_utf8_lossy(&bytes));
            }
            _ if meaning == Plain::Text || self.scalars == Scalars::Text => {
                push_string(&mut self.out, text)
            }
            _ => {
                let json = meaning
                    .to_json()
                    .ok_or_else(|| self.refuse("JSON has no infinity or NaN; quote this value"))?;
                if is_key {
                    push_string(&mut self.out, &json)
                } else {
                    self.out.push_str(&json)
                }
            }
        }
        self.end_node(start, anchor, 0)?;
        if is_key {
            self.end_key(
                start,
                text == "<<" && (is_untagged_plain || core_tag.as_deref() == Some("merge")),
            );
        }
        Ok(())
    }

    fn end_key(&mut self, start: usize, is_merge: bool) {
        match self.open.last_mut() {
            Some(parent) if is_merge => (parent.merging, parent.has_merged) = (Some(start), true),
            _ => self.keys.push(start..self.out.len()),
        }
    }

    fn alias(&mut self, anchor: usize) -> Result<(), Error> {
        let Some((json, height)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.refuse("this alias refers to the node that holds it"));
        };
        self.spend(json.len())?;
        self.insert(&json, height)
    }

    fn open(&mut self, is_mapping: bool, anchor: usize) -> Result<(), Error> {
        if self.begin_node() {
            return Err(
                self.refuse("a key must be a plain value; is this an unfilled {{ template }}?")
            );
        }
        if self.open.len() == MAX_DEPTH {
            return Err(self.part.too_deep(self.at));
        }
        let (start, first_key) = (self.out.len(), self.keys.len());
        self.open.push(Open {
            start,
            anchor,
            is_mapping,
            nodes: 0,
            first_key,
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
        if closed.has_merged || repeats(self.out.as_bytes(), &mut self.keys[closed.first_key..]) {
            self.is_literal = false;
            // Going through a map keeps the last value of each key.
            let unique =
                serde_json::from_str::<IndexMap<String, &RawValue>>(&self.out[closed.start..]);
            let unique = unique
                .and_then(|fields| serde_json::to_string(&fields))
                .map_err(|error| self.refuse(&error.to_string()))?;
            self.out.replace_range(closed.start.., &unique);
        }
        self.keys.truncate(closed.first_key);
        self.end_node(closed.start, closed.anchor, closed.height + 1)
    }

    /// Replaces `"<<":value` by the fields of that mapping, or of that list of mappings.
    fn merge(&mut self, key_start: usize, value_start: usize) -> Result<(), Error> {
        let value = self.out.split_off(value_start);
        self.out.truncate(key_start);
        let mappings = serde_json::from_str::<Vec<&RawValue>>(&value);
        let mappings = mappings.map_or_else(
            |_| vec![value.as_str()],
            |list| list.into_iter().map(RawValue::get).collect(),
        );
        // The first of a list wins, so it is written last.
        for mapping in mappings.into_iter().rev() {
            let fields = mapping
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'));
            let fields =
                fields.ok_or_else(|| self.refuse("`<<` takes a mapping or a list of mappings"))?;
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

fn repeats(out: &[u8], keys: &mut [Range<usize>]) -> bool {
    let text = |key: &Range<usize>| (key.len(), &out[key.clone()]);
    keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| text(a).cmp(&text(b))));
    keys.windows(2).any(|pair| text(&pair[0]) == text(&pair[1]))
}

fn push_string(out: &mut String, text: &str) {
    // No early exit, so that the test is vectorised: few strings need escapes.
    if text.bytes().fold(false, |found, byte| {
        found | (byte < 0x20) | (byte == b'"') | (byte == b'\\')
    }) {
        out.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}
