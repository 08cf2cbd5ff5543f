//! The value of an `olm.constraint` property: a test that some other installed bundle must pass.

use std::fmt;

use serde::Deserialize;

use super::{RequiredPackage, Requirement};
use crate::kube::Gvk;

/// OLM refuses a larger constraint.
pub const MOST_BYTES: usize = 128 << 10;

/// A constraint as it is written. A sound one sets exactly one of the optional fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Constraint {
    /// What OLM tells the user when nothing passes the test.
    pub failure_message: String,
    cel: Option<Cel>,
    package: Option<RequiredPackage>,
    gvk: Option<Gvk>,
    all: Option<Compound>,
    any: Option<Compound>,
    not: Option<Compound>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Cel {
    rule: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Compound {
    constraints: Vec<Constraint>,
}

/// What a constraint asks of a bundle.
#[derive(Clone, Copy, Debug)]
pub enum Test<'a> {
    /// An expression in the Common Expression Language (CEL) must hold for its properties.
    Cel(&'a str),
    Package(&'a RequiredPackage),
    Api(&'a Gvk),
    All(&'a [Constraint]),
    Any(&'a [Constraint]),
    Not(&'a [Constraint]),
}

impl Constraint {
    /// The test that OLM applies, or `None` if it states none.
    pub fn test(&self) -> Option<Test<'_>> {
        self.stated_tests().next()
    }

    /// Every test that it states. OLM applies only the first.
    pub fn stated_tests(&self) -> impl Iterator<Item = Test<'_>> {
        let stated = [
            self.gvk.as_ref().map(Test::Api),
            self.package.as_ref().map(Test::Package),
            self.all.as_ref().map(|all| Test::All(&all.constraints)),
            self.any.as_ref().map(|any| Test::Any(&any.constraints)),
            self.not.as_ref().map(|not| Test::Not(&not.constraints)),
            self.cel.as_ref().map(|cel| Test::Cel(&cel.rule)),
        ];
        stated.into_iter().flatten()
    }
}

impl Test<'_> {
    /// The key under which a constraint states it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Cel(_) => "cel",
            Self::Package(_) => "package",
            Self::Api(_) => "gvk",
            Self::All(_) => "all",
            Self::Any(_) => "any",
            Self::Not(_) => "not",
        }
    }
}

/// The words follow "requires".
impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |parts: &[Self]| Vec::from_iter(parts.iter().map(Self::to_string)).join(", ");
        match self.test() {
            Some(Test::Api(api)) => Requirement::Api(api.clone()).fmt(f),
            Some(Test::Package(package)) => Requirement::from(package).fmt(f),
            Some(Test::Cel(rule)) => write!(f, "a bundle for which `{rule}` holds"),
            Some(Test::All(parts)) => write!(f, "one bundle with all of ({})", listed(parts)),
            Some(Test::Any(parts)) => write!(f, "any of ({})", listed(parts)),
            Some(Test::Not(parts)) => write!(f, "a bundle with none of ({})", listed(parts)),
            None => f.write_str("an empty constraint"),
        }?;
        match self.failure_message.as_str() {
            "" => Ok(()),
            message => write!(f, " ({message:?})"),
        }
    }
}
