//! Tells which findings are new, given those of an earlier state of the same sources.

use std::collections::HashMap;

use super::{Code, Finding, gist::Gist};

/// Says whether an earlier finding stands for a present one that says the same.
type IsPair<'a> = &'a dyn Fn(&Finding, &Finding) -> bool;

/// Gives the findings of `now` that have no counterpart in `before`. Each earlier one counts once,
/// so a second copy of a fault is new. `exists` says whether a file is still there.
pub fn only_new(
    now: Vec<Finding>,
    before: &[Finding],
    exists: impl Fn(&str) -> bool,
) -> Vec<Finding> {
    let unread: Vec<&Finding> = before.iter().filter(|old| is_unjudged(old)).collect();
    let mut unused: HashMap<Identity, Vec<&Finding>> = HashMap::new();
    for old in before.iter().filter(|old| is_reliable(old, &unread)) {
        unused.entry(identity(old)).or_default().push(old);
    }

    // The closest pairs are made first, so that of several equal findings the added one is left.
    let passes: [IsPair; 3] = [
        &|old, new| old.file() == new.file() && quoted(old) == quoted(new),
        &|old, new| old.file() == new.file(),
        // A message about "this file" is about another thing, unless the file was renamed.
        &|old, _| names_its_subject(old) || !old.file().is_some_and(&exists),
    ];
    let mut is_old = vec![false; now.len()];
    for is_pair in passes {
        for (new, is_old) in now.iter().zip(&mut is_old) {
            if !*is_old
                && let Some(equals) = unused.get_mut(&identity(new))
                && let Some(place) = equals.iter().position(|old| is_pair(old, new))
            {
                equals.swap_remove(place);
                *is_old = true;
            }
        }
    }
    let marked = now.into_iter().zip(is_old);
    marked
        .filter_map(|(finding, is_old)| (!is_old).then_some(finding))
        .collect()
}

/// Whether it says that content could not be looked at, which is never to pass in silence.
fn is_unjudged(finding: &Finding) -> bool {
    use Code::{EmptyCatalog, Internal, Unreadable};
    finding.is_error() && matches!(finding.code, Unreadable | Internal | EmptyCatalog)
}

/// An earlier finding may only follow from what was `unread` then, and so must not excuse a real one.
fn is_reliable(old: &Finding, unread: &[&Finding]) -> bool {
    let may_follow_from = |cause: &&Finding| {
        old.code == Code::UnmetDependency || (old.package.is_some() && old.package == cause.package)
    };
    !is_unjudged(old) && !unread.iter().any(may_follow_from)
}

/// What a finding says and of which bundle, whatever its file and line.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    gist: Gist<'a>,
    bundle: Option<&'a str>,
    /// Many different slips give the same syntax error, so for those the line's text counts too.
    broken_line: Option<&'a str>,
}

fn identity(finding: &Finding) -> Identity<'_> {
    let is_file_name = |word: &&str| {
        let word = word.trim_end_matches([',', ';', ':']);
        let extension = word.rsplit_once('.').unwrap_or_default().1;
        Some(word) == finding.file() || ["yaml", "yml", "json"].contains(&extension)
    };
    let words = finding.message.split(' ');
    let words: Vec<&str> = words.filter(|word| !is_file_name(word)).collect();
    Identity {
        gist: Gist::new(finding, &words.join(" ")),
        bundle: finding.bundle.as_deref(),
        broken_line: quoted(finding).filter(|_| finding.code == Code::Syntax),
    }
}

fn quoted(finding: &Finding) -> Option<&str> {
    Some(finding.excerpt.as_ref()?.text.trim())
}

fn names_its_subject(finding: &Finding) -> bool {
    let package = finding.package.as_deref();
    finding.bundle.is_some()
        || finding.channel.is_some()
        || package.is_some_and(|name| finding.message.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{Excerpt, Origin};

    fn found(code: Code, file: &str, line: usize, text: &str) -> Finding {
        let excerpt = Excerpt {
            line,
            text: text.to_owned(),
            mark: 0..0,
        };
        Finding {
            excerpt: Some(excerpt),
            ..Finding::error(code, format!("{file} is wrong")).at(Origin::file(file))
        }
    }

    fn stray(file: &str) -> Finding {
        found(Code::IgnoredFile, file, 1, "")
    }

    #[test]
    fn the_added_copy_is_the_new_one() {
        let key = |line, text| found(Code::MisspeltKey, "a", line, text);
        let now = vec![key(1, "added"), key(9, "moved")];
        assert_eq!(
            only_new(now, &[key(1, "moved")], |_| true),
            [key(1, "added")]
        );
        let now = vec![stray("a"), stray("b")];
        assert_eq!(only_new(now, &[stray("b")], |_| true), [stray("a")]);
    }

    #[test]
    fn a_renamed_file_is_told_from_a_mended_one() {
        let new = |exists| only_new(vec![stray("b")], &[stray("a")], move |_| exists).len();
        assert_eq!([new(false), new(true)], [0, 1]);
    }

    #[test]
    fn another_slip_is_a_new_syntax_error() {
        let before = [found(Code::Syntax, "a", 1, "x: [")];
        let new = |text| only_new(vec![found(Code::Syntax, "a", 5, text)], &before, |_| true).len();
        assert_eq!([new("x: ["), new("y: [")], [0, 1]);
    }

    #[test]
    fn what_was_not_read_excuses_nothing() {
        let both = vec![
            found(Code::Unreadable, "a", 1, "").in_package("p"),
            found(Code::ReplacesMissing, "b", 1, "").in_package("p"),
            found(Code::UnmetDependency, "c", 1, "").in_package("q"),
            found(Code::InvalidCsv, "d", 1, "").in_package("q"),
        ];
        assert_eq!(only_new(both.clone(), &both, |_| true), both[..3]);
    }
}
