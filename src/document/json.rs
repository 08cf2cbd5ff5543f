//! Checks JSON and removes its white space, without building a tree.

use serde::de::IgnoredAny;

use super::{Error, MAX_DEPTH, Part};
use crate::catalog::Code;

pub fn compact(part: Part) -> Result<String, Error> {
    let (text, bytes) = (part.text, part.text.as_bytes());
    let mut out = String::with_capacity(text.len());
    let (mut i, mut copied, mut depth, mut is_joined) = (0, 0, 0_usize, false);
    while let Some(&byte) = bytes.get(i) {
        match byte {
            b'"' => i = string_end(bytes, i).unwrap_or(bytes.len()),
            b' ' | b'\n' | b'\t' | b'\r' => {
                out.push_str(&text[copied..i]);
                let before = i.checked_sub(1).map(|i| bytes[i]);
                i += bytes[i..]
                    .iter()
                    .take_while(|byte| matches!(byte, b' ' | b'\n' | b'\t' | b'\r'))
                    .count();
                copied = i;
                // `1 2` must not turn into the valid `12`.
                is_joined |=
                    before.is_some_and(is_bare) && bytes.get(i).copied().is_some_and(is_bare);
            }
            b'{' | b'[' if depth == MAX_DEPTH => return Err(part.too_deep(i)),
            b'{' | b'[' => (i, depth) = (i + 1, depth + 1),
            b'}' | b']' => (i, depth) = (i + 1, depth.saturating_sub(1)),
            _ => i += 1,
        }
    }
    out.push_str(&text[copied..]);
    // The compact text is quicker to check; the original gives the position.
    if is_joined || serde_json::from_str::<IgnoredAny>(&out).is_err() {
        serde_json::from_str::<IgnoredAny>(text).map_err(|error| syntax_error(part, &error))?;
    }
    Ok(out)
}

fn is_bare(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+')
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

/// Just past the quote that closes the one at `start`.
pub fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut i = start + 1;
    loop {
        i += memchr::memchr2(b'"', b'\\', bytes.get(i..)?)?;
        if bytes[i] == b'"' {
            return Some(i + 1);
        }
        i += 2;
    }
}
