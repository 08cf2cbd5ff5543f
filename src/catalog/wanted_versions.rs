//! The `version` of a ClusterExtension. Its grammar is that of Go's Masterminds/semver, and differs
//! from that of a skipRange: it has `~`, `^` and commas, and leaves prereleases out unless it names one.

use std::{fmt, str::FromStr};

use semver::{BuildMetadata, Prerelease};

use super::Version;

/// The API server refuses a longer one.
const LONGEST: usize = 64;

/// Each comes before those that it starts with.
const OPERATORS: [&str; 12] = [
    "!=", ">=", "=>", "<=", "=<", "~>", "=", ">", "<", "~", "^", "",
];

#[derive(Clone, Debug)]
pub struct WantedVersions {
    text: String,
    /// A version must meet all the terms of one of these.
    alternatives: Vec<Vec<Term>>,
}

#[derive(Clone, Debug)]
struct Term {
    operator: &'static str,
    /// A number that is left open is 0 here.
    version: Version,
    /// How many of the three numbers come before the first that is left open.
    stated: usize,
}

/// The caller quotes the text, so the message does not.
#[derive(Debug, thiserror::Error)]
#[error(
    "write a version, or a range such as `>=1.2, <2`, `~1.2` or `1.x`, in at most {LONGEST} characters"
)]
pub struct InvalidRange;

impl FromStr for WantedVersions {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        if text.len() > LONGEST {
            return Err(InvalidRange);
        }
        let alternatives: Option<_> = text.split("||").map(terms).collect();
        Ok(Self {
            // The API server's pattern refuses a `*` in most places, and takes `x` in all.
            text: text.trim().replace('*', "x"),
            alternatives: alternatives.ok_or(InvalidRange)?,
        })
    }
}

/// Terms are set apart by a comma or by spaces, and a space may also follow an operator.
fn terms(text: &str) -> Option<Vec<Term>> {
    let mut terms = Vec::new();
    for part in text.split(',') {
        let mut rest = part.trim();
        loop {
            let operator = OPERATORS.into_iter().find(|one| rest.starts_with(one))?;
            let after = rest[operator.len()..].trim_start();
            let (version, others) = after.split_once(char::is_whitespace).unwrap_or((after, ""));
            terms.push(Term::new(operator, version)?);
            rest = others.trim_start();
            if rest.is_empty() {
                break;
            }
        }
    }
    Some(terms)
}

impl WantedVersions {
    /// The text of the range that OLM v1 walks, edge by edge, until it has this version.
    pub fn up_to(version: &Version) -> String {
        format!(">=0.0.0-0, <={version}")
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|terms| {
            let takes_prereleases = terms.iter().any(|term| !term.version.pre.is_empty());
            (takes_prereleases || version.pre.is_empty())
                && terms.iter().all(|term| term.holds_for(version))
        })
    }

    /// The one version that it names, if it is no range.
    pub fn pin(&self) -> Option<&Version> {
        let [terms] = &self.alternatives[..] else {
            return None;
        };
        match &terms[..] {
            [only] if only.stated == 3 && matches!(only.operator, "" | "=") => Some(&only.version),
            _ => None,
        }
    }
}

impl Term {
    fn new(operator: &'static str, text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, "0"));
        let (numbers, pre) = text
            .split_once('-')
            .map_or((text, None), |(left, pre)| (left, Some(pre)));
        let numbers = Vec::from_iter(numbers.split('.'));
        let is_open = |text: &&str| matches!(*text, "x" | "X" | "*");
        let stated = numbers.iter().take_while(|text| !is_open(text)).count();
        let mut padded = numbers[..stated].to_vec();
        padded.resize(3, "0");
        let mut version = Version::parse(&padded.join(".")).ok()?;
        version.pre = Prerelease::new(pre.unwrap_or("")).ok()?;
        let is_number =
            |text: &&str| !text.is_empty() && text.bytes().all(|one| one.is_ascii_digit());
        let is_whole = numbers.len() <= 3
            && numbers.iter().all(|part| is_open(part) || is_number(part))
            && pre != Some("")
            && BuildMetadata::new(build).is_ok_and(|build| !build.is_empty());
        is_whole.then_some(Self {
            operator,
            version,
            stated,
        })
    }

    /// Masterminds treats a lone `x` much like 0.0.0, and that is kept.
    fn holds_for(&self, version: &Version) -> bool {
        let own = &self.version;
        let order = version.cmp_precedence(own);
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        let by_first = |count: usize| numbers(version)[..count].cmp(&numbers(own)[..count]);
        let starts_alike = |count| order.is_ge() && by_first(count).is_eq();
        let is_zero = numbers(own) == [0; 3];
        match (self.operator, self.stated) {
            ("" | "=", 3) => order.is_eq(),
            ("" | "=" | "~" | "~>", 0 | 3) if is_zero => order.is_ge(),
            ("" | "=" | "~" | "~>", stated) => starts_alike(stated.min(2)),
            ("!=", 1) => by_first(1).is_ne(),
            ("!=", 2) => by_first(2).is_ne() || version.pre != own.pre,
            ("!=", _) => order.is_ne(),
            (">", stated @ (1 | 2)) => by_first(stated).is_gt(),
            (">", _) => order.is_gt(),
            ("<", _) => order.is_lt(),
            (">=" | "=>", _) => order.is_ge(),
            ("<=" | "=<", 3) => order.is_le(),
            ("<=" | "=<", 1) => by_first(1).is_le(),
            ("<=" | "=<", _) => by_first(2).is_le(),
            // What is left is `^`, which keeps the first number that is not 0.
            (_, stated) if own.major > 0 || stated == 1 => starts_alike(1),
            (_, stated) if own.minor > 0 || stated == 2 => starts_alike(2),
            _ => starts_alike(3),
        }
    }
}

impl fmt::Display for WantedVersions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_takes_what_olm_v1_takes() {
        #[rustfmt::skip]
        let cases = [
            ("1.2.3", "1.2.3 1.2.3+4", "1.2.4 1.2.3-rc"),
            ("1.2", "1.2.0 1.2.9", "1.3.0 1.2.1-rc"),
            ("v1.x", "1.0.0 1.9.0", "2.0.0 0.9.0"),
            ("*", "0.0.0 7.0.0", "7.0.0-rc"),
            ("~1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
            ("~0.0.0", "0.0.1 3.0.0", "3.0.0-rc"),
            ("^1.2.3", "1.2.3 1.9.0", "2.0.0 1.2.2"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.9.0", "1.0.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<=1.2", "1.2.9", "1.3.0"),
            ("!=1.2", "1.3.0", "1.2.5"),
            (">= 1.2, <2", "1.2.0 1.9.9", "2.0.0 1.5.0-rc"),
            (">=1.2.0-0 <2", "1.5.0-rc 2.0.0-rc", "2.0.0"),
            ("1.0.0-rc || >=2", "1.0.0-rc 2.0.0", "2.1.0-rc 1.0.0"),
        ];
        for (text, taken, left) in cases {
            let range: WantedVersions = text.parse().unwrap();
            for (versions, is_taken) in [(taken, true), (left, false)] {
                for version in versions.split(' ') {
                    let found = range.contains(&version.parse().unwrap());
                    assert_eq!(found, is_taken, "{version} in {text}");
                }
            }
        }
    }

    #[test]
    fn what_the_api_server_refuses_is_no_range() {
        let long = "1 ".repeat(40);
        for text in [
            "",
            "1,",
            "1 - 2",
            "01",
            "1.2.3.4",
            "latest",
            "1 ||",
            ">=1<2",
            "99999999999999999999",
            &long,
        ] {
            assert!(text.parse::<WantedVersions>().is_err(), "{text}");
        }
    }
}
