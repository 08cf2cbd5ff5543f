//! The line breaks that only YAML 1.1 has: U+0085, U+2028 and U+2029.
//!
//! Kubernetes reads YAML 1.1, and olmcat's parser reads YAML 1.2, where they are ordinary characters.
//! They come in with text that is pasted from a word processor. The parser is given the text with
//! usual line breaks in their place, and the few scalars that hold one are then read again here.

use std::{borrow::Cow, ops::Range};

use granit_parser::{Marker, ScalarStyle};

const NEXT_LINE: char = '\u{85}';
/// Unlike every other line break, these two stay in a scalar's value as they are.
const SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];

/// Whether `text` holds any of the three line breaks.
pub fn has_unusual_break(text: &str) -> bool {
    // The search is for the last byte of each, which other characters can have too.
    let ends_a_break = |last: usize| {
        let start = text.floor_char_boundary(last);
        text[start..].starts_with(NEXT_LINE) || text[start..].starts_with(SEPARATORS)
    };
    memchr::memchr3_iter(0x85, 0xa8, 0xa9, text.as_bytes()).any(ends_a_break)
}

/// A text in which usual line breaks stand for the unusual ones, at known offsets.
pub struct Normalized<'a> {
    pub text: Cow<'a, str>,
    /// The offset in `text` of each line feed that stands for a separator, which is two bytes longer.
    separators: Vec<usize>,
}

impl<'a> Normalized<'a> {
    pub fn of(original: &'a str) -> Self {
        if !has_unusual_break(original) {
            return Self {
                text: Cow::Borrowed(original),
                separators: Vec::new(),
            };
        }
        let separators = original
            .match_indices(SEPARATORS)
            .enumerate()
            .map(|(before, (at, _))| at - 2 * before);
        // U+0085 has two bytes, so this replacement moves nothing.
        let text = original
            .replace(NEXT_LINE, "\r\n")
            .replace(SEPARATORS, "\n");
        Self {
            text: Cow::Owned(text),
            separators: separators.collect(),
        }
    }

    pub fn has_separators(&self) -> bool {
        !self.separators.is_empty()
    }

    /// The offset in the original text of a place that the parser reports.
    pub fn offset(&self, marker: &Marker) -> usize {
        let at = super::yaml::offset(marker);
        at + 2 * self.separators.partition_point(|separator| *separator < at)
    }
}

/// Reads the scalar at `bytes` of the original `text` again, if it holds a separator.
///
/// `parsed` is the value that the parser made of the normalized text.
pub fn scalar(text: &str, bytes: Range<usize>, style: ScalarStyle, parsed: &str) -> Option<String> {
    let bytes = text.floor_char_boundary(bytes.start)..text.ceil_char_boundary(bytes.end);
    let unify = |text: &str| text.replace("\r\n", "\n").replace(['\r', NEXT_LINE], "\n");
    if matches!(
        style,
        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }
    ) {
        // The parser's span leaves out the blank lines and the indentation that follow the header.
        let header_end = text[..bytes.start]
            .trim_end_matches(char::is_whitespace)
            .len();
        let written = unify(text.get(header_end..bytes.end)?);
        let (_, lines) = written
            .split_once(is_break)
            .filter(|(_, lines)| lines.contains(SEPARATORS))?;
        return read_block(lines, matches!(style, ScalarStyle::Folded { .. }), parsed);
    }
    let written = text
        .get(bytes)
        .filter(|written| written.contains(SEPARATORS))?;
    match style {
        ScalarStyle::DoubleQuoted { .. } => {
            read_quoted(unify(written).strip_prefix('"')?.strip_suffix('"')?, '"')
        }
        ScalarStyle::SingleQuoted { .. } => {
            read_quoted(unify(written).strip_prefix('\'')?.strip_suffix('\'')?, '\'')
        }
        // A plain scalar is read like the single-quoted one that has the same text.
        _ => read_quoted(&unify(written).replace('\'', "''"), '\''),
    }
}

fn is_break(c: char) -> bool {
    c == '\n' || SEPARATORS.contains(&c)
}

/// What stands between two lines of text that are folded, given the `breaks` between them.
fn folded(breaks: &str) -> &str {
    if breaks == "\n" {
        " "
    } else {
        breaks.strip_prefix('\n').unwrap_or(breaks)
    }
}

/// Reads what stands between two `quote`s. The parser resolves the escapes of each line.
fn read_quoted(mut rest: &str, quote: char) -> Option<String> {
    let unescape = |line: &str| {
        let quoted = format!("{quote}{line}{quote}");
        let mut events = super::yaml::parser(&quoted).map_while(Result::ok);
        events.find_map(|(event, _)| Some(event.scalar()?.0.to_owned()))
    };
    let mut value = String::new();
    while let Some(end) = rest.find(is_break) {
        let (line, gap) = rest.split_at(end);
        rest = gap.trim_start_matches(|c| is_break(c) || c == ' ' || c == '\t');
        let breaks: String = gap[..gap.len() - rest.len()]
            .chars()
            .filter(|c| is_break(*c))
            .collect();
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        let is_break_escaped = quote == '"' && backslashes % 2 == 1;
        if is_break_escaped {
            value += &unescape(&line[..line.len() - 1])?;
            value.extend(breaks.chars().skip(1));
        } else {
            value += &unescape(line.trim_end_matches([' ', '\t']))?;
            value += folded(&breaks);
        }
    }
    Some(value + &unescape(rest)?)
}

/// Reads the lines of a block scalar.
///
/// The `parsed` value shows how much indentation and how many last line breaks its header keeps.
fn read_block(written: &str, is_folded: bool, parsed: &str) -> Option<String> {
    let first_indent = |text: &str| {
        let line = text
            .split(is_break)
            .find(|line| !line.trim_start_matches(' ').is_empty())?;
        Some(line.len() - line.trim_start_matches(' ').len())
    };
    let indent = first_indent(written)?.checked_sub(first_indent(parsed)?)?;
    let mut value = String::new();
    let mut breaks = String::new();
    let mut may_fold = false;
    for line in written.split_inclusive(is_break) {
        let content = line.trim_end_matches(is_break);
        let text = content.get(indent..).unwrap_or_default();
        if !text.is_empty() {
            let is_flush = !text.starts_with([' ', '\t']);
            value += if may_fold && is_flush {
                folded(&breaks)
            } else {
                &breaks
            };
            value += text;
            breaks.clear();
            may_fold = is_folded && is_flush;
        }
        breaks += &line[content.len()..];
    }
    let kept_breaks = parsed.len() - parsed.trim_end_matches('\n').len();
    value.extend(breaks.chars().take(kept_breaks));
    Some(value)
}
