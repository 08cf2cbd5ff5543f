//! Checks JSON and removes its white space, without building a tree.

use serde::de::IgnoredAny;

use super::{Error, MAX_DEPTH, Part};
use crate::{finding::Code, json::outside_strings};

/// The JSON of `part` without its white space, or the first fault in it.
pub fn compact(part: Part) -> Result<String, Error> {
    let text = part.text;
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    // Removing white space must not turn the invalid `1 2` into the valid `12`.
    let mut has_joined_tokens = false;
    outside_strings(text.as_bytes(), *b" \n\t\r").for_each(|spaces| {
        out.push_str(&text[copied..spaces.start]);
        copied = spaces.end;
        has_joined_tokens |= is_bare(out.as_bytes().last()) && is_bare(text.as_bytes().get(copied));
    });
    out.push_str(&text[copied..]);
    // The compact text is quicker to check, but only the original gives the position of a fault.
    if let Some(at) = too_deep_at(&out).and_then(|_| too_deep_at(text)) {
        return Err(part.too_deep(at));
    }
    if has_joined_tokens || serde_json::from_str::<IgnoredAny>(&out).is_err() {
        serde_json::from_str::<IgnoredAny>(text).map_err(|error| syntax_error(part, &error))?;
    }
    Ok(without_half_surrogates(out))
}

/// Go reads half of a surrogate pair, such as `\ud83d` alone, as U+FFFD. serde_json refuses it.
fn without_half_surrogates(mut json: String) -> String {
    const LEN: usize = r"\u0000".len();
    let code_unit = |json: &str, at: usize| {
        u16::from_str_radix(json.get(at..at + LEN)?.strip_prefix(r"\u")?, 16).ok()
    };
    let mut from = 0;
    while let Some(at) = memchr::memchr(b'\\', &json.as_bytes()[from..]).map(|i| from + i) {
        from = match code_unit(&json, at) {
            Some(0xd800..0xdc00) if matches!(code_unit(&json, at + LEN), Some(0xdc00..0xe000)) => {
                at + 2 * LEN
            }
            Some(0xd800..0xe000) => {
                json.replace_range(at..at + LEN, r"\ufffd");
                at + LEN
            }
            _ => at + 2,
        };
    }
    json
}

/// The offset of the first bracket that opens a collection below the deepest level.
fn too_deep_at(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut brackets = outside_strings(text.as_bytes(), *b"{}[]").flatten();
    brackets.find(|&at| {
        depth = match text.as_bytes()[at] {
            b'{' | b'[' => depth + 1,
            _ => depth.saturating_sub(1),
        };
        depth > MAX_DEPTH
    })
}

/// Whether there is a byte that can be part of a number, or of `true`, `false` or `null`.
fn is_bare(byte: Option<&u8>) -> bool {
    byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+'))
}

fn syntax_error(part: Part, error: &serde_json::Error) -> Error {
    let line_start: usize = part
        .text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let text = error.to_string();
    let cause = text
        .rsplit_once(" at line ")
        .map_or(text.as_str(), |(cause, _)| cause);
    part.error(
        Code::Syntax,
        format!("this is not valid JSON ({cause})"),
        line_start + error.column().saturating_sub(1),
    )
}
