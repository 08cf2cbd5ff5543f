//! Go's regular expressions, by way of Rust's.
//!
//! The two descend from RE2, and agree on groups and flags. They differ in escapes, in what is
//! special inside brackets, and in which braces repeat, so those parts are rewritten.

use regex::Regex;

const MOST_REPEATS: u32 = 1000;

/// Why Go cannot compile the pattern, if it cannot.
pub fn regex_error(pattern: &str) -> Option<String> {
    let translated = match translate(pattern) {
        Ok(translated) => translated,
        Err(cause) => return Some(cause),
    };
    let mut parser = regex_syntax::ast::parse::Parser::new();
    let error = parser.parse(&translated).err()?;
    Some(error.kind().to_string())
}

/// It gives nothing for a pattern that is wrong, or too large for Rust.
pub fn compile(pattern: &str) -> Option<Regex> {
    Regex::new(&translate(pattern).ok()?).ok()
}

/// What one escape, or one plain character, stands for.
enum Atom {
    Char(char),
    /// A class or an assertion, in Rust's syntax.
    Other(String),
}

impl Atom {
    fn in_rust(&self) -> String {
        match self {
            Self::Char(c) => regex::escape(c.encode_utf8(&mut [0; 4])),
            Self::Other(text) => text.clone(),
        }
    }
}

fn translate(pattern: &str) -> Result<String, String> {
    let mut rest = pattern;
    let mut rust = String::new();
    let mut follows_repeat = false;
    while !rest.is_empty() {
        if let Some(repeat) = take_repeat(&mut rest)? {
            if std::mem::replace(&mut follows_repeat, true) {
                return Err("one repetition follows another".to_owned());
            }
            rust += repeat;
            continue;
        }
        follows_repeat = false;
        if let Some(quoted) = rest.strip_prefix(r"\Q") {
            let literal;
            (literal, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            rust += &regex::escape(literal);
            continue;
        }
        match take(&mut rest) {
            Some('\\') => rust += &take_escape(&mut rest)?.in_rust(),
            Some('[') => rust += &take_class(&mut rest)?,
            Some('(') if skip(&mut rest, "?") => rust += "(?",
            Some(plain @ ('{' | '}' | ']')) => rust.extend(['\\', plain]),
            other => rust.extend(other),
        }
    }
    Ok(rust)
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix)
        .map(|after| *rest = after)
        .is_some()
}

/// Takes `*`, `+`, `?` or a count in braces. In Go, any other brace is plain text.
fn take_repeat<'a>(rest: &mut &'a str) -> Result<Option<&'a str>, String> {
    let start = *rest;
    if let Some(inside) = rest.strip_prefix('{') {
        let after = inside.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let counts = &inside[..inside.len() - after.len()];
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        if least.is_empty() || most.contains(',') || !after.starts_with('}') {
            return Ok(None);
        }
        let is_allowed = |count: &str| count.parse().is_ok_and(|count: u32| count <= MOST_REPEATS);
        if !is_allowed(least) || !(most.is_empty() || is_allowed(most)) {
            return Err(format!(
                "{{{counts}}} repeats more than {MOST_REPEATS} times"
            ));
        }
        *rest = &after[1..];
    } else if !["*", "+", "?"].iter().any(|sign| skip(rest, sign)) {
        return Ok(None);
    }
    // This makes the repetition lazy.
    skip(rest, "?");
    Ok(Some(&start[..start.len() - rest.len()]))
}

/// Takes what follows a backslash.
fn take_escape(rest: &mut &str) -> Result<Atom, String> {
    let letter = take(rest).ok_or("it ends in a backslash")?;
    let unknown = || format!("\\{letter} is no escape in Go");
    let code = |digits: &str, radix| {
        let number = u32::from_str_radix(digits, radix).map_err(|_| unknown())?;
        Ok(Atom::Char(char::from_u32(number).unwrap_or('\u{fffd}')))
    };
    let is_octal = |c: char| c.is_digit(8);
    let class = match letter {
        'd' | 'D' => "digit",
        's' | 'S' => "space",
        'w' | 'W' => "word",
        'A' | 'z' | 'b' | 'B' => return Ok(Atom::Other(format!("\\{letter}"))),
        'p' | 'P' => {
            let name = take_argument(rest, 1).ok_or_else(unknown)?;
            return Ok(Atom::Other(format!(
                "\\{letter}{{{}}}",
                name.trim_start_matches('^')
            )));
        }
        'x' => return code(take_argument(rest, 2).ok_or_else(unknown)?, 16),
        // A lone digit would be a backreference.
        '0'..='7' if letter == '0' || rest.starts_with(is_octal) => {
            let digits;
            (digits, *rest) =
                rest.split_at(rest.chars().take(2).take_while(|c| is_octal(*c)).count());
            return code(&format!("{letter}{digits}"), 8);
        }
        'a' => return Ok(Atom::Char('\x07')),
        'f' => return Ok(Atom::Char('\x0c')),
        'n' => return Ok(Atom::Char('\n')),
        'r' => return Ok(Atom::Char('\r')),
        't' => return Ok(Atom::Char('\t')),
        'v' => return Ok(Atom::Char('\x0b')),
        _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => return Ok(Atom::Char(letter)),
        _ => return Err(unknown()),
    };
    // Go's classes hold only ASCII.
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    Ok(Atom::Other(format!("[[:{negation}{class}:]]")))
}

/// Takes what stands in braces, or else the next `length` bytes.
fn take_argument<'a>(rest: &mut &'a str, length: usize) -> Option<&'a str> {
    let argument;
    (argument, *rest) = match rest.strip_prefix('{') {
        Some(inside) => inside.split_once('}')?,
        None => rest.split_at_checked(length)?,
    };
    Some(argument)
}

/// Takes what follows an opening bracket, up to and with the closing one.
fn take_class(rest: &mut &str) -> Result<String, String> {
    let take_atom = |rest: &mut &str| match take(rest) {
        Some('\\') => take_escape(rest),
        Some(plain) => Ok(Atom::Char(plain)),
        None => Err("a `[` is not closed".to_owned()),
    };
    let opening = if skip(rest, "^") { "[^" } else { "[" };
    let mut rust = opening.to_owned();
    // A bracket that comes first is plain text.
    while rust == opening || !skip(rest, "]") {
        if let Some(named) = rest.strip_prefix("[:") {
            let after = named.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '^');
            if let Some(after) = after.strip_prefix(":]") {
                rust += &rest[..rest.len() - after.len()];
                *rest = after;
                continue;
            }
        }
        let first = take_atom(rest)?;
        rust += &first.in_rust();
        if matches!(first, Atom::Char(_)) && !rest.starts_with("-]") && skip(rest, "-") {
            rust += "-";
            rust += &take_atom(rest)?.in_rust();
        }
    }
    Ok(rust + "]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_only_go_takes() {
        let patterns = [
            (r"^[\w-.]+$", "a-b.c"),
            (r"^a{,3}}$", "a{,3}}"),
            (r"^[][a&&b~~]+$", "[&]"),
            (r"^\Q1+1\E\<\101$", "1+1<A"),
            (r"^[+--/][[:alpha:]]\pL\x41{1,}?$", ",aéA"),
            (r"(?i)^(?P<name>x)$", "X"),
        ];
        for (pattern, text) in patterns {
            assert_eq!(regex_error(pattern), None, "{pattern}");
            assert!(compile(pattern).unwrap().is_match(text), "{pattern}");
        }
        assert!(!compile(r"\w").unwrap().is_match("é"));
    }

    #[test]
    fn refuses_what_go_refuses() {
        let patterns = [
            "(?=a)", "(?<!a)", r"(a)\1", "a**", "a++", "a{1001}", "a{2,1}", r"\u00e9", r"\Z", "[a",
            "[z-a]", "(a", "a)", "*a", "\\", r"\x4", r"[\b]", r"[a-\d]", "[]",
        ];
        for pattern in patterns {
            assert!(regex_error(pattern).is_some(), "{pattern}");
        }
    }
}
