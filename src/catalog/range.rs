//! Version ranges in the grammar of blang/semver, which OLM and opm use. Cargo's grammar differs in
//! nearly every point, so the `semver` crate only parses and compares the versions.

use std::{cmp::Ordering, str::FromStr};

use super::Version;

/// Alternatives (`||`) of conditions that must all hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range(Vec<Vec<(Operator, Version)>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Less,
    AtMost,
    Equal,
    NotEqual,
    AtLeast,
    Greater,
}

impl Operator {
    fn admits(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::AtLeast => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }
}

impl Range {
    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|all| {
            all.iter()
                .all(|(operator, bound)| operator.admits(version.cmp_precedence(bound)))
        })
    }
}

impl FromStr for Range {
    /// The cause, to follow "… is not a valid range: ".
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = words(text);
        if words.is_empty() {
            return Err("it holds no condition".to_owned());
        }
        let alternatives = words.split(|word| word == "||").map(|words| {
            if words.is_empty() {
                return Err("`||` needs a condition on each side".to_owned());
            }
            Ok(words
                .iter()
                .map(|word| conditions(word))
                .collect::<Result<Vec<_>, _>>()?
                .concat())
        });
        alternatives.collect::<Result<_, _>>().map(Self)
    }
}

/// Splits at spaces, except after an operator.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for piece in text.split(' ').filter(|piece| !piece.is_empty()) {
        match words.last_mut() {
            Some(last) if last.ends_with(['<', '>', '=']) => last.push_str(piece),
            _ => words.push(piece.to_owned()),
        }
    }
    // blang/semver overlooks words of one character, so `1.0.0 - 2.0.0` parses and matches nothing.
    words.retain(|word| word.len() > 1);
    words
}

fn conditions(word: &str) -> Result<Vec<(Operator, Version)>, String> {
    let digit = word
        .find(|c: char| c.is_ascii_digit())
        .ok_or_else(|| format!("`{word}` holds no version"))?;
    let (prefix, version) = word.split_at(digit);
    let operator = match prefix.trim() {
        "<" => Ok(Operator::Less),
        "<=" => Ok(Operator::AtMost),
        "" | "=" | "==" => Ok(Operator::Equal),
        "!" | "!=" => Ok(Operator::NotEqual),
        ">=" => Ok(Operator::AtLeast),
        ">" => Ok(Operator::Greater),
        other if other.ends_with('v') => {
            Err(format!("the version in `{word}` must not start with `v`"))
        }
        other => Err(format!(
            "`{other}` is not one of the operators < <= > >= = !="
        )),
    };
    if word.contains('x') {
        // With a wildcard, blang/semver takes an unknown operator for `=` on the lowest version.
        return wildcard(word, operator.ok(), version);
    }
    Ok(vec![(operator?, parse(version)?)])
}

/// Any `x` in a word counts as a wildcard, even the one in `1.0.0-fix`.
fn wildcard(
    word: &str,
    operator: Option<Operator>,
    version: &str,
) -> Result<Vec<(Operator, Version)>, String> {
    let mut lowest = version.replacen(".x.x", ".x", 1).replacen(".x", ".0", 1);
    if lowest.split('.').count() == 2 {
        lowest.push_str(".0");
    }
    let lowest = parse(&lowest)?;
    let next = || {
        let mut next = lowest.clone();
        let number = match (version.ends_with(".x"), version.split('.').count()) {
            (true, 2) => &mut next.major,
            (true, 3) => &mut next.minor,
            _ => {
                return Err(format!(
                    "the `x` in `{word}` is taken for a wildcard, and only `1.x` and `1.2.x` are"
                ));
            }
        };
        *number = number
            .checked_add(1)
            .ok_or_else(|| format!("the version in `{word}` is too large"))?;
        Ok(next)
    };
    Ok(match operator {
        Some(Operator::Greater) => vec![(Operator::AtLeast, next()?)],
        Some(Operator::AtMost) => vec![(Operator::Less, next()?)],
        Some(Operator::Equal) => vec![(Operator::Less, next()?), (Operator::AtLeast, lowest)],
        Some(Operator::NotEqual) => vec![(Operator::AtLeast, next()?), (Operator::Less, lowest)],
        Some(plain) => vec![(plain, lowest)],
        None => vec![(Operator::Equal, lowest)],
    })
}

fn parse(version: &str) -> Result<Version, String> {
    version.parse().map_err(|_| {
        if version.contains(',') {
            "conditions are joined by a space, not a comma".to_owned()
        } else {
            format!("`{version}` is not a full version such as 1.2.3")
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn covers(range: &str, version: &str) -> bool {
        range
            .parse::<Range>()
            .unwrap()
            .contains(&version.parse().unwrap())
    }

    #[test]
    fn follows_blang_semver() {
        for (range, inside, outside) in [
            (">=1.0.0 <2.0.0", "2.0.0-rc.1", "2.0.0"),
            (">= 1.0.0  < 2.0.0", "1.0.0", "1.0.0-rc.1"),
            ("1.2.3", "1.2.3+7", "1.2.4"),
            ("<1.0.0 || >=3.0.0 !3.1.0", "3.0.0", "3.1.0"),
            ("1.x", "1.9.0", "2.0.0"),
            ("1.x.x", "1.0.9", "1.1.0"),
            (">1.2.x", "1.3.0", "1.2.9"),
            ("<=1.2.x", "1.2.9", "1.3.0"),
            (">=1.0.0-fix", "1.0.0", "0.9.0"),
        ] {
            assert!(covers(range, inside), "{range} {inside}");
            assert!(!covers(range, outside), "{range} {outside}");
        }
        assert!(!covers("!=1.2.x", "1.0.0") && !covers("!=1.2.x", "2.0.0"));
    }

    #[test]
    fn refuses_other_grammars() {
        for range in [
            "",
            "*",
            "^1.0.0",
            "~1.2.3",
            "<v1.1.0",
            ">=1.2",
            ">=1.0.0, <2.0.0",
            ">1.0.0-fix",
            "1.0.0||2.0.0",
            "|| 1.0.0",
        ] {
            assert!(range.parse::<Range>().is_err(), "{range}");
        }
    }

    fn version() -> impl Strategy<Value = Version> {
        "[0-2]\\.[0-2]\\.[0-2](-rc\\.[1-2])?(\\+[1-2])?".prop_map(|text| text.parse().unwrap())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn conditions_combine_as_logic(a in version(), b in version(), v in version()) {
            let (above, below) = (v.cmp_precedence(&a).is_ge(), v.cmp_precedence(&b).is_lt());
            prop_assert_eq!(covers(&format!(">={a} <{b}"), &v.to_string()), above && below);
            prop_assert_eq!(covers(&format!(">= {a} || < {b}"), &v.to_string()), above || below);
        }

        #[test]
        fn a_wildcard_is_its_interval(major in 0..3u64, minor in 0..3u64, v in version()) {
            let interval = format!(">={major}.{minor}.0 <{major}.{}.0", minor + 1);
            prop_assert_eq!(covers(&format!("{major}.{minor}.x"), &v.to_string()), covers(&interval, &v.to_string()));
        }

        #[test]
        fn a_refusal_gives_its_cause(text in "[<>=!| .x0-9vé+-]{0,24}") {
            prop_assert_ne!(text.parse::<Range>().err(), Some(String::new()));
        }
    }
}
