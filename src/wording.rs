//! Pieces of messages: the nearest names to a mistyped one, lists, counts, sizes and causes.

use std::error::Error;

/// No real name is longer, and comparing costs the product of the lengths.
const LONGEST_NAME: usize = 253;

/// Up to three of `names` that look like `wanted`, the nearest first.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    if wanted.is_empty() || wanted.len() > LONGEST_NAME {
        return Vec::new();
    }
    let wanted = wanted.to_lowercase();
    let words: Vec<&str> = wanted.split(['-', '_', ' ']).collect();
    let mut scored: Vec<(usize, &str)> = names
        .into_iter()
        .filter(|name| name.len() <= LONGEST_NAME)
        .filter_map(|name| {
            let lower = name.to_lowercase();
            let distance = strsim::osa_distance(&wanted, &lower);
            let typo = distance <= (wanted.len() / 4).clamp(1, 3);
            let shortened = wanted.len() > 2 && words.iter().all(|word| lower.contains(word));
            let lengthened = lower.len() > 3 && wanted.contains(&lower);
            (typo || shortened || lengthened).then_some((distance, name))
        })
        .collect();
    scored.sort_unstable();
    scored.dedup();
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

/// `; did you mean "a" or "b"?`, to end a message with. Empty if nothing is near.
pub fn hint<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let near: Vec<String> = nearest(wanted, names)
        .iter()
        .map(|name| format!("{name:?}"))
        .collect();
    if near.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", near.join(" or "))
    }
}

/// `a`, `a and b`, `a, b and c`; long lists end in a count.
pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    list_all(&shortened(names, 8))
}

/// As [`list`], but shorter, for a sentence that holds several lists. `conjunction` is `and` or `or`.
pub fn few(names: impl IntoIterator<Item = impl AsRef<str>>, conjunction: &str) -> String {
    joined(&shortened(names, 3), conjunction)
}

fn shortened(names: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> Vec<String> {
    let mut names: Vec<String> = names
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect();
    if names.len() > most {
        let more = names.split_off(most - 1).len();
        names.push(format!("{more} more"));
    }
    names
}

/// As [`list`], however long.
pub fn list_all(names: &[String]) -> String {
    joined(names, "and")
}

/// `a`, `a or b`, `a, b or c`.
pub fn alternatives(names: &[&str]) -> String {
    joined(names, "or")
}

fn joined(names: &[impl std::borrow::Borrow<str>], conjunction: &str) -> String {
    match names.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.borrow().to_owned(),
        Some((last, rest)) => format!("{} {conjunction} {}", rest.join(", "), last.borrow()),
    }
}

/// `1 bundle`, `2 bundles`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Quotes text as one word of a command that the user may paste into a shell.
pub fn word(text: &str) -> String {
    // No shell can pass a NUL on, and it is the only thing that shlex refuses.
    let text = text.replace('\0', "\u{fffd}");
    shlex::try_quote(&text).map_or_else(|_| "''".to_owned(), String::from)
}

/// The version that a name such as `etcd.v0.9.2` ends with.
pub fn version_in(name: &str) -> Option<semver::Version> {
    let mut separators = name.match_indices(['.', 'v', '-']);
    separators.find_map(|(place, _)| name[place + 1..].parse().ok())
}

/// `1.52 MiB`.
pub fn size(bytes: usize) -> String {
    format!("{:.2} MiB", bytes as f64 / f64::from(1 << 20))
}

/// `40 s`, `5 min`, `3 h`, `2 days`.
pub fn span(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// The last of an error's causes, or the error itself if it has none.
pub fn innermost<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error
}

/// An error followed by each of its causes, such as `cannot read a: permission denied`.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_typos_and_shortened_names() {
        let names = ["stable", "fast", "dapr-kubernetes-operator", "etcd"];
        assert_eq!(nearest("stabel", names), ["stable"]);
        assert_eq!(
            nearest("dapr-operator", names),
            ["dapr-kubernetes-operator"]
        );
        assert_eq!(nearest("etcd-operator", names), ["etcd"]);
        assert_eq!(hint("zebra", names), "");
    }

    #[test]
    fn a_shell_reads_a_word_back_as_it_was() {
        assert_eq!(word("grpc://a-b.c:1"), "grpc://a-b.c:1");
        for text in ["", "a b", "it's", "$(id)", "a;b", r#"{"a":true}"#] {
            assert_eq!(shlex::split(&word(text)), Some(vec![text.to_owned()]));
            assert_ne!(word(text), text);
        }
        assert_eq!(word("a\0"), "'a\u{fffd}'");
    }

    #[test]
    fn lists_read_as_prose() {
        assert_eq!(list(["a", "b", "c"]), "a, b and c");
        assert_eq!(
            list((0..20).map(|n| n.to_string())),
            "0, 1, 2, 3, 4, 5, 6 and 13 more"
        );
    }
}
