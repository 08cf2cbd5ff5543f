//! The value of an `olm.constraint` property: a test that some other installed bundle must pass.

use serde::Deserialize;

use super::RequiredPackage;
use crate::kube::Gvk;

/// A constraint as it is written. A valid one sets exactly one of the optional fields.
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
    /// Its test, or `None` unless it states exactly one.
    pub fn test(&self) -> Option<Test<'_>> {
        let stated = [
            self.cel.as_ref().map(|cel| Test::Cel(&cel.rule)),
            self.package.as_ref().map(Test::Package),
            self.gvk.as_ref().map(Test::Api),
            self.all.as_ref().map(|all| Test::All(&all.constraints)),
            self.any.as_ref().map(|any| Test::Any(&any.constraints)),
            self.not.as_ref().map(|not| Test::Not(&not.constraints)),
        ];
        let mut stated = stated.into_iter().flatten();
        stated.next().filter(|_| stated.next().is_none())
    }
}
