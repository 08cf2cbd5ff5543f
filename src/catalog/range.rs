//! Parses and matches version ranges in the grammar of blang/semver, which OLM and opm use.
//!
//! Cargo's grammar differs in nearly every point, so the `semver` crate only parses and compares
//! the versions. The oddities of blang/semver are kept, because they decide what OLM does.

use std::{cmp::Ordering, str::FromStr};

use semver::Prerelease;

use super::Version;

/// A range such as `>=1.0.0 <2.0.0 || 3.x`, as a skipRange or a dependency states it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// A version is in the range if it meets all the conditions of any one alternative.
    alternatives: Vec<Vec<Condition>>,
}

/// Why a text is not a range. Each message is written to follow "… is not a valid range: ".
#[derive(Debug, thiserror::Error)]
pub enum RangeError {
    /// The text is empty, or holds only words of one character.
    #[error("it holds no condition")]
    Empty,
    /// The text starts or ends with `||`, or has two in a row.
    #[error("`||` needs a condition on each side")]
    EmptyAlternative,
    /// A word has no digit.
    #[error("`{word}` holds no version")]
    NoVersion { word: String },
    /// A version is written like a git tag.
    #[error("the version in `{word}` must not start with `v`")]
    LeadingV { word: String },
    /// An operator is from another grammar, such as `^` or `~`.
    #[error("`{operator}` is not one of the operators < <= > >= = !=")]
    UnknownOperator { operator: String },
    /// A word has an `x` where no wildcard may stand, as `>1.0.0-fix` does.
    #[error("the `x` in `{word}` is taken for a wildcard, and only `1.x` and `1.2.x` are")]
    MisplacedWildcard { word: String },
    /// The number before a wildcard has no successor.
    #[error("the version in `{word}` is too large")]
    TooLarge { word: String },
    /// Conditions are joined as they are in Cargo's grammar.
    #[error("conditions are joined by a space, not a comma")]
    Comma,
    /// A version does not parse.
    #[error("`{version}` is not a full version such as 1.2.3")]
    InvalidVersion {
        version: String,
        #[source]
        cause: semver::Error,
    },
}

/// An operator, and the version that it compares with.
type Condition = (Operator, Version);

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
    /// Build metadata plays no part, and a pre-release counts like any other version.
    pub fn contains(&self, version: &Version) -> bool {
        let is_met = |(operator, bound): &Condition| operator.admits(version.cmp_precedence(bound));
        let mut alternatives = self.alternatives.iter();
        alternatives.any(|conditions| conditions.iter().all(is_met))
    }

    /// Whether no version at all is in it.
    pub fn is_empty(&self) -> bool {
        // The lowest version of a range is one of its bounds, follows one, or is the lowest of all.
        let mut bounds = self.alternatives.iter().flatten().map(|(_, bound)| bound);
        !bounds.any(|bound| self.contains(bound) || self.contains(&successor(bound)))
            && !self.contains(&first_preview(Version::new(0, 0, 0)))
    }
}

/// The lowest version above `version`.
fn successor(version: &Version) -> Version {
    let mut next = version.clone();
    if version.pre.is_empty() {
        next.patch = next.patch.saturating_add(1);
        return first_preview(next);
    }
    next.pre = Prerelease::new(&format!("{}.0", version.pre)).unwrap_or_default();
    next
}

/// The lowest pre-release of `version`.
fn first_preview(version: Version) -> Version {
    let pre = Prerelease::new("0").unwrap_or_default();
    Version { pre, ..version }
}

impl FromStr for Range {
    type Err = RangeError;

    fn from_str(text: &str) -> Result<Self, RangeError> {
        let words = words(text);
        if words.is_empty() {
            return Err(RangeError::Empty);
        }
        let mut alternatives = Vec::new();
        for alternative in words.split(|word| word == "||") {
            if alternative.is_empty() {
                return Err(RangeError::EmptyAlternative);
            }
            let mut all = Vec::new();
            for word in alternative {
                all.extend(conditions(word)?);
            }
            alternatives.push(all);
        }
        Ok(Self { alternatives })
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

/// A word gives one condition, or two if its wildcard stands for an interval.
fn conditions(word: &str) -> Result<Vec<Condition>, RangeError> {
    let Some(first_digit) = word.find(|c: char| c.is_ascii_digit()) else {
        return Err(RangeError::NoVersion { word: word.into() });
    };
    let (prefix, version) = word.split_at(first_digit);
    let operator = match prefix.trim() {
        "<" => Ok(Operator::Less),
        "<=" => Ok(Operator::AtMost),
        "" | "=" | "==" => Ok(Operator::Equal),
        "!" | "!=" => Ok(Operator::NotEqual),
        ">=" => Ok(Operator::AtLeast),
        ">" => Ok(Operator::Greater),
        other if other.ends_with('v') => Err(RangeError::LeadingV { word: word.into() }),
        other => Err(RangeError::UnknownOperator {
            operator: other.into(),
        }),
    };
    // Any `x` in a word counts as a wildcard, even the one in `1.0.0-fix`.
    if word.contains('x') {
        return wildcard_conditions(word, operator.ok(), version);
    }
    Ok(vec![(operator?, parse_version(version)?)])
}

/// `operator` is `None` if it is not a known one, which beside a wildcard is no error.
fn wildcard_conditions(
    word: &str,
    operator: Option<Operator>,
    version: &str,
) -> Result<Vec<Condition>, RangeError> {
    let mut lowest = version.replacen(".x.x", ".x", 1).replacen(".x", ".0", 1);
    if lowest.split('.').count() == 2 {
        lowest.push_str(".0");
    }
    let lowest = parse_version(&lowest)?;
    // This gives the first version above all that the wildcard matches.
    let next = || {
        let mut next = lowest.clone();
        let number = match version.split('.').count() {
            2 if version.ends_with(".x") => &mut next.major,
            3 if version.ends_with(".x") => &mut next.minor,
            _ => return Err(RangeError::MisplacedWildcard { word: word.into() }),
        };
        let raised = number.checked_add(1);
        *number = raised.ok_or_else(|| RangeError::TooLarge { word: word.into() })?;
        Ok(next)
    };
    Ok(match operator {
        Some(Operator::Greater) => vec![(Operator::AtLeast, next()?)],
        Some(Operator::AtMost) => vec![(Operator::Less, next()?)],
        Some(Operator::Equal) => vec![(Operator::Less, next()?), (Operator::AtLeast, lowest)],
        // No version meets both of these, so `!=1.2.x` matches nothing.
        Some(Operator::NotEqual) => vec![(Operator::AtLeast, next()?), (Operator::Less, lowest)],
        Some(plain @ (Operator::Less | Operator::AtLeast)) => vec![(plain, lowest)],
        // blang/semver takes an unknown operator for `=` on the lowest version.
        None => vec![(Operator::Equal, lowest)],
    })
}

fn parse_version(version: &str) -> Result<Version, RangeError> {
    version.parse().map_err(|cause| {
        if version.contains(',') {
            return RangeError::Comma;
        }
        let version = version.to_owned();
        RangeError::InvalidVersion { version, cause }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn covers(range: &str, version: &str) -> bool {
        let range: Range = range.parse().unwrap();
        range.contains(&version.parse().unwrap())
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
    fn knows_when_nothing_can_meet_it() {
        let is_empty = |range: &str| range.parse::<Range>().unwrap().is_empty();
        for range in [
            ">2.0.0 <1.0.0",
            "1.0.0 - 2.0.0",
            "!=1.2.x",
            ">1.0.0 <1.0.1-0",
        ] {
            assert!(is_empty(range), "{range}");
        }
        for range in [
            "<0.0.0",
            ">1.0.0 <1.0.1",
            ">1.0.0-a <1.0.0-b",
            "!=1.2.x || 3.0.0",
        ] {
            assert!(!is_empty(range), "{range}");
        }
    }

    #[test]
    fn refuses_other_grammars_and_says_why() {
        for (range, cause) in [
            ("", "holds no condition"),
            ("*", "holds no condition"),
            ("latest", "`latest` holds no version"),
            ("^1.0.0", "`^` is not one of the operators"),
            ("~1.2.3", "`~` is not one of the operators"),
            ("<v1.1.0", "must not start with `v`"),
            (">=1.2", "`1.2` is not a full version"),
            (">=1.0.0, <2.0.0", "not a comma"),
            (">1.0.0-fix", "is taken for a wildcard"),
            ("18446744073709551615.x", "is too large"),
            ("1.0.0||2.0.0", "is not a full version"),
            ("|| 1.0.0", "needs a condition on each side"),
        ] {
            let error = range.parse::<Range>().unwrap_err().to_string();
            assert!(error.contains(cause), "{range}: {error}");
        }
    }

    fn version() -> impl Strategy<Value = Version> {
        "[0-2]\\.[0-2]\\.[0-2](-rc\\.[1-2])?(\\+[1-2])?".prop_map(|text| text.parse().unwrap())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn conditions_combine_as_logic(a in version(), b in version(), v in version()) {
            let above = v.cmp_precedence(&a).is_ge();
            let below = v.cmp_precedence(&b).is_lt();
            prop_assert_eq!(covers(&format!(">={a} <{b}"), &v.to_string()), above && below);
            prop_assert_eq!(covers(&format!(">= {a} || < {b}"), &v.to_string()), above || below);
        }

        #[test]
        fn a_wildcard_is_its_interval(major in 0..3u64, minor in 0..3u64, v in version()) {
            let interval = format!(">={major}.{minor}.0 <{major}.{}.0", minor + 1);
            let wildcard = format!("{major}.{minor}.x");
            prop_assert_eq!(covers(&wildcard, &v.to_string()), covers(&interval, &v.to_string()));
        }

        #[test]
        fn any_text_parses_or_gives_a_cause(text in "[<>=!| .x0-9vé+-]{0,24}") {
            let cause = text.parse::<Range>().err().map(|error| error.to_string());
            prop_assert_ne!(cause, Some(String::new()));
        }
    }
}
