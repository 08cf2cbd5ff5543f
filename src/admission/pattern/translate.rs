//! Rewrites one of Go's regular expressions in Rust's syntax.
//!
//! The two descend from RE2. They differ in escapes, flags and names, in what is special inside
//! brackets, and in which braces repeat.

use super::MOST_REPEATS;

#[rustfmt::skip]
const NAMED_CLASSES: &[&str] = &[
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper",
    "word", "xdigit",
];

/// What one escape, or one plain character, stands for.
enum Atom {
    Char(char),
    /// The letter of a word boundary, which in Go knows only ASCII words.
    Boundary(char),
    /// A class or an anchor, in Rust's syntax.
    Other(String),
}

impl Atom {
    fn in_rust(&self) -> String {
        match self {
            Self::Char(c) => regex_syntax::escape(c.encode_utf8(&mut [0; 4])),
            Self::Boundary(letter) => format!("(?-u:\\{letter})"),
            Self::Other(text) => text.clone(),
        }
    }
}

pub fn translate(pattern: &str) -> Result<String, String> {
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
            rust += &regex_syntax::escape(literal);
            continue;
        }
        match take(&mut rest) {
            Some('\\') => rust += &take_escape(&mut rest)?.in_rust(),
            Some('[') => rust += &take_class(&mut rest)?,
            Some('(') if skip(&mut rest, "?") => rust += &take_group_start(&mut rest)?,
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

/// Takes what follows `(?`: a name, which Go lets repeat and which matching does not need, or flags.
fn take_group_start(rest: &mut &str) -> Result<String, String> {
    if ["=", "!", "<=", "<!"]
        .iter()
        .any(|sign| rest.starts_with(sign))
    {
        return Err("it looks ahead or behind".to_owned());
    }
    if skip(rest, "P<") || skip(rest, "<") {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let has_name = after.len() < rest.len();
        *rest = after
            .strip_prefix('>')
            .filter(|_| has_name)
            .ok_or("a group's name is malformed")?;
        return Ok("(".to_owned());
    }
    let after = rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
    let mut flags: Vec<char> = rest[..rest.len() - after.len()].chars().collect();
    flags.dedup();
    *rest = after;
    match take(rest) {
        Some(')') if flags.is_empty() => Ok(String::new()),
        Some(end @ (')' | ':')) => Ok(format!("(?{}{end}", String::from_iter(flags))),
        _ => Err("the only flags are i, m, s and U".to_owned()),
    }
}

/// Go knows categories, such as `Lu`, and scripts, such as `Greek`, but no other properties.
fn unicode_class(name: &str, is_negated: bool) -> Result<Atom, String> {
    let (name, is_negated) = name
        .strip_prefix('^')
        .map_or((name, is_negated), |rest| (rest, !is_negated));
    let letter = if is_negated { 'P' } else { 'p' };
    let classes = ["gc", "sc"].map(|property| format!("\\{letter}{{{property}={name}}}"));
    let known = classes
        .into_iter()
        .find(|class| regex_syntax::parse(class).is_ok());
    // Rust would also take Java's `IsLatin`.
    match known.filter(|_| !name.starts_with("Is")) {
        Some(class) => Ok(Atom::Other(class)),
        None => Err(format!("{name} is no Unicode category or script")),
    }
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
        'd' | 'D' => "0-9",
        's' | 'S' => r"\t\n\f\r ",
        'w' | 'W' => "0-9A-Za-z_",
        'A' | 'z' => return Ok(Atom::Other(format!("\\{letter}"))),
        'b' | 'B' => return Ok(Atom::Boundary(letter)),
        'p' | 'P' => {
            let name = take_argument(rest, 1).ok_or_else(unknown)?;
            return unicode_class(name, letter == 'P');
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
    Ok(Atom::Other(format!("[{negation}{class}]")))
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
            let name = named[..named.len() - after.len()].trim_start_matches('^');
            if let Some(after) = after.strip_prefix(":]") {
                if !NAMED_CLASSES.contains(&name) {
                    return Err(format!("there is no class [:{name}:]"));
                }
                rust += &rest[..rest.len() - after.len()];
                *rest = after;
                continue;
            }
        }
        let first = take_atom(rest)?;
        if matches!(first, Atom::Boundary(_)) {
            return Err("a word boundary cannot stand in brackets".to_owned());
        }
        rust += &first.in_rust();
        if matches!(first, Atom::Char(_)) && !rest.starts_with("-]") && skip(rest, "-") {
            let last @ Atom::Char(_) = take_atom(rest)? else {
                return Err("a range ends in a class; write the dash last".to_owned());
            };
            rust += "-";
            rust += &last.in_rust();
        }
    }
    Ok(rust + "]")
}
