//! Cuts a large List, such as `kubectl get` prints, into its items, so that it is never held whole.
//!
//! The cuts are made by indentation or by braces alone. A wrong one leaves text that does not parse.

use std::io::Read;

use super::{
    Error, Part, Scalars,
    split::{Feed, first_len},
};
use crate::{
    finding::Code,
    json::{self, collection_len, string_end},
};

/// A smaller document stays whole, so that an alias in one of its items may name an anchor in another.
const LARGE: usize = 1 << 20;

/// A whole document, or one item of a large List.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub part: Part<'a>,
    /// An item that was cut out of YAML keeps its dash, so it parses as a list of one.
    pub has_dash: bool,
}

#[derive(Clone, Copy)]
enum Style {
    Json,
    /// It holds the number of spaces before each item's dash.
    Yaml(usize),
}

enum Cut {
    Document(usize),
    /// The items of a List start after this many bytes.
    Head(usize, Style),
}

/// Does what [`super::stream`] does, but gives the items of a large List in place of that List.
pub fn stream_items(bytes: impl Read, mut each: impl FnMut(Piece)) -> Result<(), Error> {
    let mut feed = Feed::new(bytes);
    loop {
        match feed.measure(next_cut)? {
            Cut::Document(0) => return Ok(()),
            Cut::Document(len) => each(Piece {
                part: feed.take(len)?,
                has_dash: false,
            }),
            Cut::Head(len, style) => read_list(&mut feed, len, style, &mut each)?,
        }
    }
}

/// Refuses a document that has items and no kind. kubectl prints the kind last, so such a List has
/// probably lost its end.
pub fn check_list_is_whole(json: &str, line: usize) -> Result<(), Error> {
    let has = |wanted| json::fields(json).any(|(key, _)| key == wanted);
    if has("kind") || !has("items") {
        return Ok(());
    }
    let message = "this List has no `kind`, which suggests that it was cut short".to_owned();
    Err(Error::without_text(Code::Syntax, message, line))
}

fn read_list(
    feed: &mut Feed<impl Read>,
    head_len: usize,
    style: Style,
    each: &mut impl FnMut(Piece),
) -> Result<(), Error> {
    let head = feed.take(head_len)?;
    let (first_line, head) = (head.span.line, head.text.to_owned());
    loop {
        let (gap, len) = feed.measure(|bytes, at_end| style.next_item(bytes, at_end))?;
        feed.take(gap)?;
        if len == 0 {
            break;
        }
        each(Piece {
            part: feed.take(len)?,
            has_dash: matches!(style, Style::Yaml(_)),
        });
    }

    // What lies around the items has to be a List too, which is empty now.
    feed.put_back(&head);
    let len = feed.measure(first_len)?;
    let rest = feed.take(len)?;
    let json = rest.to_json(Scalars::Typed).map_err(|mut error| {
        let line_in_rest = error.at.line.saturating_sub(rest.span.line);
        if line_in_rest < head.matches('\n').count() {
            error.at.line = first_line + line_in_rest;
        }
        error
    })?;
    // Two Lists that were written into one file read as one, whose keys come twice.
    if lines(rest.text.as_bytes())
        .filter(|(_, line)| line.starts_with(b"items:"))
        .count()
        > 1
    {
        let message = "this List has `items` twice; put a line `---` between two Lists".to_owned();
        return Err(Error::without_text(Code::Syntax, message, first_line));
    }
    check_list_is_whole(&json.unwrap_or_default(), first_line)
}

/// Like every measure of a [`Feed`], it gives `None` if more input is needed to tell.
fn next_cut(bytes: &[u8], at_end: bool) -> Option<Cut> {
    let whole = first_len(bytes, at_end);
    let known = &bytes[..whole.unwrap_or(bytes.len())];
    let head = match known.trim_ascii_start() {
        _ if known.len() < LARGE => None,
        [b'{', ..] => json_head(known),
        _ => yaml_head(known),
    };
    head.or(whole.map(Cut::Document))
}

fn json_head(bytes: &[u8]) -> Option<Cut> {
    let (mut place, mut depth) = (0, 0_isize);
    loop {
        place += memchr::memchr3(b'"', b'{', b'}', &bytes[place..])?;
        if bytes[place] != b'"' {
            depth += if bytes[place] == b'{' { 1 } else { -1 };
            place += 1;
            continue;
        }
        let start = place;
        place = string_end(bytes, start)?;
        if depth == 1
            && bytes[start..place] == *b"\"items\""
            && let Some(value) = bytes[place..].trim_ascii_start().strip_prefix(b":")
        {
            let items = value.trim_ascii_start().strip_prefix(b"[")?;
            return Some(Cut::Head(bytes.len() - items.len(), Style::Json));
        }
    }
}

fn yaml_head(bytes: &[u8]) -> Option<Cut> {
    let mut lines = lines(bytes);
    lines.find(|(_, line)| line.strip_prefix(b"items:").is_some_and(is_empty))?;
    let (start, first) = lines.find(|(_, line)| !is_empty(line))?;
    let indent = first.iter().take_while(|byte| **byte == b' ').count();
    starts_item(first, indent).then_some(Cut::Head(start, Style::Yaml(indent)))
}

impl Style {
    /// How many bytes lie before the next item and in it. After the last whole item, none lie in it.
    fn next_item(self, bytes: &[u8], at_end: bool) -> Option<(usize, usize)> {
        let unfinished = |outcome| at_end.then_some(outcome);
        match self {
            Self::Json => {
                let rest = bytes.trim_ascii_start();
                let rest = rest.strip_prefix(b",").unwrap_or(rest).trim_ascii_start();
                let gap = bytes.len() - rest.len();
                match (rest.first(), object_end_if_any(rest)) {
                    (_, Some(len)) => Some((gap, len)),
                    (None | Some(b'{'), None) => unfinished((gap, 0)),
                    (Some(_), None) => Some((0, 0)),
                }
            }
            Self::Yaml(indent) => {
                if !starts_item(bytes, indent) {
                    return (at_end || bytes.contains(&b'\n')).then_some((0, 0));
                }
                let is_inside = |line: &[u8]| {
                    line.iter().take(indent + 1).all(|byte| *byte == b' ') || is_empty(line)
                };
                match lines(bytes).skip(1).find(|(_, line)| !is_inside(line)) {
                    Some((end, _)) => Some((0, end)),
                    None => unfinished((0, bytes.len())),
                }
            }
        }
    }
}

fn object_end_if_any(bytes: &[u8]) -> Option<usize> {
    bytes.starts_with(b"{").then(|| collection_len(bytes))?
}

/// Each line with the offset of its start.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let ends = memchr::memchr_iter(b'\n', bytes).map(|at| at + 1);
    ends.chain([bytes.len()]).scan(0, |start, end| {
        let start = std::mem::replace(start, end);
        Some((start, &bytes[start..end]))
    })
}

fn is_empty(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [] | [b'#', ..])
}

fn starts_item(line: &[u8], indent: usize) -> bool {
    line.split_at_checked(indent).is_some_and(|(margin, rest)| {
        margin.iter().all(|byte| *byte == b' ') && matches!(rest, [b'-', b' ' | b'\r' | b'\n', ..])
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::document::to_yaml;

    /// Its texts look like the places at which a List is cut.
    fn large_list() -> Value {
        let item = |number: usize| {
            let text = format!(
                "items:\n- a\n\n# b\n\"items\": [{{\n{}\n",
                "x".repeat(number % 997)
            );
            json!({"kind": "Note", "items": [{"number": number}], "text": text})
        };
        let items = Vec::from_iter((0..4000).map(item));
        json!({"apiVersion": "v1", "a": {"items": []}, "items": items, "kind": "List"})
    }

    /// Each piece as JSON, after a check that its span leads to its text and its line.
    fn pieces(text: &str) -> Result<Vec<Value>, Error> {
        let (mut found, mut line, mut counted) = (Vec::new(), 1, 0);
        stream_items(text.as_bytes(), |Piece { part, has_dash }| {
            let start = part.span.offset as usize;
            assert_eq!(&text[start..start + part.span.len], part.text);
            line += text[counted..start].matches('\n').count();
            counted = start;
            assert_eq!(part.span.line, line);
            let json = part.to_json(Scalars::Typed).unwrap_or_default();
            let value = json::tree(&json.unwrap_or_default());
            found.push(if has_dash { value[0].clone() } else { value });
        })?;
        Ok(found)
    }

    #[test]
    fn a_large_list_gives_its_items_however_it_is_written() {
        let list = large_list();
        let yaml = to_yaml(&list);
        let (head, rest) = yaml.split_once("\nitems:\n").unwrap();
        let items = rest.strip_suffix("kind: List\n").unwrap();
        let indented = String::from_iter(items.lines().map(|line| format!("   {line}\n")));
        let mut wanted = list["items"].as_array().unwrap().clone();
        wanted.push(json!({"kind": "Next"}));
        for text in [
            format!("{list}{}", wanted[4000]),
            format!("{list:#}\n---\nkind: Next"),
            format!("---\n{yaml}---\nkind: Next\n"),
            format!("{yaml}---\nkind: Next\n").replace('\n', "\r\n"),
            format!("kind: List\n{head}\nitems: # all\n\n{indented}---\nkind: Next\n"),
        ] {
            assert!(pieces(&text).unwrap() == wanted, "{}", &text[..200]);
        }
    }

    #[test]
    fn a_small_list_stays_whole() {
        let list = json!({"items": [{"kind": "Note"}], "kind": "List"});
        assert_eq!(pieces(&to_yaml(&list)).unwrap(), [list]);
    }

    #[test]
    fn a_fault_around_the_items_has_its_own_line() {
        let (yaml, json) = (to_yaml(&large_list()), format!("{:#}", large_list()));
        let fault = |text: &str| pieces(text).map(drop).unwrap_err();
        let cut = &yaml[..yaml.len() - 2000];
        assert!(fault(cut).message.contains("cut short"));
        assert!(fault(&yaml.repeat(2)).message.contains("`items` twice"));
        let cut = &json[..json.rfind(",\n      \"items").unwrap()];
        assert_eq!(fault(cut).at.line, cut.lines().count());
        assert_eq!(fault(&format!("a: 1\nb: ]\n{yaml}")).at.line, 2);
        let last = yaml.lines().count() + 1;
        assert_eq!(fault(&format!("{yaml}b: ]\n")).at.line, last);
    }
}
