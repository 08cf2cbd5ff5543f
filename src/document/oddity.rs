//! Notes what a document loses although it parses: the earlier value of a repeated key, and a key
//! that is not what it looks like. It also notes what only opm cannot read.

use serde_json::Value;

use super::{Part, dialect::Unsupported, locate};
use crate::json::string_end;
use crate::{
    finding::{Code, Excerpt, Finding, Origin},
    json::{pointer_segment, tree},
};

/// How many oddities of one document are kept. Each costs a scan for its line, and a few are enough.
pub const MOST_ODDITIES: usize = 20;

/// Characters that look like a space or like nothing. Web pages and word processors put them into copied text.
const INVISIBLE: [(char, &str); 6] = [
    ('\u{a0}', "a no-break space"),
    ('\u{2007}', "a figure space"),
    ('\u{200b}', "a zero-width space"),
    ('\u{202f}', "a narrow no-break space"),
    ('\u{2060}', "a word joiner"),
    ('\u{feff}', "a byte-order mark"),
];

/// A key whose value does not arrive as its author meant it to, or text that opm cannot read.
#[derive(Clone, Debug)]
pub struct Oddity {
    pub kind: Kind,
    pub key: String,
    pub at: Excerpt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A key that only one document can have is there twice, so a `---` is missing.
    JoinedDocuments,
    /// A key is there twice, with different values.
    RepeatedKey,
    /// A key holds a character that cannot be seen, so it matches no field.
    InvisibleInKey,
    /// The oddity's `key` is the text at fault.
    NotForOpm(Unsupported),
}

impl Oddity {
    pub(super) fn stops_opm(&self) -> bool {
        matches!(self.kind, Kind::NotForOpm(_))
    }

    /// Reports it as a finding about `file`.
    pub fn to_finding(&self, file: Origin) -> Finding {
        let key = &self.key;
        let finding = match self.kind {
            Kind::JoinedDocuments => {
                let message = format!(
                    "`{key}` is here for the second time, \
                     so two documents are read as one and the first is lost"
                );
                Finding::loss(Code::Syntax, message)
                    .help("put a line with `---` between the two documents")
            }
            Kind::RepeatedKey => {
                let message = format!("`{key}` is given twice, and only this last value counts");
                let help =
                    "keep one of them; if they are two items of a list, start the second with `- `";
                Finding::warning(Code::MisspeltKey, message).help(help)
            }
            Kind::InvisibleInKey => {
                let what = invisible_in(key).unwrap_or_default();
                let message = format!("the key {key:?} holds {what}, so it is not recognised");
                Finding::warning(Code::MisspeltKey, message)
                    .help("type the key and the spaces around it again")
            }
            Kind::NotForOpm(unsupported) => {
                let (cause, help) = unsupported.explain(key);
                let message = format!("this file is served, but opm cannot read it: {cause}");
                Finding::warning(Code::Syntax, message).help(help)
            }
        };
        Finding {
            excerpt: Some(self.at.clone()),
            ..finding.at(file)
        }
    }
}

/// Names the first invisible character in `text`, such as `a no-break space (U+00A0)`.
pub fn invisible_in(text: &str) -> Option<String> {
    let (character, name) = INVISIBLE
        .iter()
        .find(|(character, _)| text.contains(*character))?;
    Some(format!("{name} (U+{:04X})", u32::from(*character)))
}

/// The keys of a document that hold an invisible character. `json` is what `part` was read as.
pub fn invisible_keys(part: Part, json: &str) -> Vec<Oddity> {
    if !has_invisible_key(json) {
        return Vec::new();
    }
    let mut found = Vec::new();
    collect_keys(&tree(json), "", &mut found);
    found.truncate(MOST_ODDITIES);
    let pointers: Vec<&str> = found.iter().map(|(pointer, _)| pointer.as_str()).collect();
    let places = locate(part, &pointers);
    found
        .into_iter()
        .zip(places)
        .map(|((_, key), at)| Oddity {
            kind: Kind::InvisibleInKey,
            key,
            at,
        })
        .collect()
}

/// A quick test that spares nearly every document from being built as a tree.
fn has_invisible_key(json: &str) -> bool {
    let bytes = json.as_bytes();
    let mut from = 0;
    // These are the first bytes of the invisible characters.
    while let Some(start) = memchr::memchr3(0xc2, 0xe2, 0xef, &bytes[from..]).map(|i| from + i) {
        from = start + 1;
        if INVISIBLE
            .iter()
            .any(|(character, _)| json[start..].starts_with(*character))
        {
            // Outside strings JSON is ASCII, so this is in a string, and a colon follows if that is a key.
            from = string_end(bytes, start).unwrap_or(bytes.len());
            if bytes.get(from) == Some(&b':') {
                return true;
            }
        }
    }
    false
}

/// Adds the pointer and the text of each key at or below `value` that holds an invisible character.
fn collect_keys(value: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
    match value {
        Value::Array(items) => {
            for (i, item) in items.iter().enumerate() {
                collect_keys(item, &format!("{pointer}/{i}"), found);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                let pointer = format!("{pointer}/{}", pointer_segment(key));
                if invisible_in(key).is_some() {
                    found.push((pointer.clone(), key.clone()));
                }
                collect_keys(value, &pointer, found);
            }
        }
        _ => {}
    }
}
