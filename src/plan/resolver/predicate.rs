//! A requirement in the form in which it is applied to bundles.

use serde_json::{Value, json};

use super::{Candidate, effort::Effort};
use crate::{
    admission::{ConstraintRule, RuleError},
    catalog::{
        Meaning, Range, Requirement,
        constraint::{self, Constraint},
    },
    json,
    kube::Gvk,
};

/// What one turn of a loop in a CEL rule counts for.
const COST_OF_TURN: usize = 5;

/// As in OLM, all the parts of a predicate apply to one and the same bundle.
pub enum Predicate {
    Api(Gvk),
    Package(String, Range),
    Label(String),
    Cel(ConstraintRule),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Vec<Predicate>),
}

/// Where the bundles that pass a predicate can be found.
pub enum Clue<'a> {
    Api(&'a Gvk),
    Package(&'a str),
}

impl Predicate {
    pub fn compile(requirement: &Requirement) -> Result<Self, RuleError> {
        match requirement {
            Requirement::Api(api) => Ok(Self::Api(api.clone())),
            Requirement::Label(label) => Ok(Self::Label(label.clone())),
            Requirement::Package { name, range } => match range.parse() {
                Ok(range) => Ok(Self::Package(name.clone(), range)),
                Err(cause) => Err(invalid(format!("the range does not parse: {cause}"))),
            },
            Requirement::Constraint(text) if text.len() > constraint::MOST_BYTES => {
                Err(invalid("it is larger than OLM's 128 KiB"))
            }
            Requirement::Constraint(text) => {
                let decoded = json::decode::<Constraint>(text);
                match (decoded.faults.first(), decoded.unknown_keys.first()) {
                    (Some(fault), _) => Err(invalid(fault)),
                    (_, Some(key)) => Err(invalid(format!("{} is unknown", key.pointer))),
                    (None, None) => Self::of_constraint(&decoded.value),
                }
            }
        }
    }

    fn of_constraint(constraint: &Constraint) -> Result<Self, RuleError> {
        let each = |parts: &[Constraint]| -> Result<Vec<Self>, RuleError> {
            parts.iter().map(Self::of_constraint).collect()
        };
        match constraint.test() {
            Some(constraint::Test::Api(api)) => Ok(Self::Api(api.clone())),
            Some(constraint::Test::Package(package)) => Self::compile(&package.into()),
            Some(constraint::Test::Cel(rule)) => ConstraintRule::compile(rule).map(Self::Cel),
            Some(constraint::Test::All(parts)) => each(parts).map(Self::All),
            Some(constraint::Test::Any(parts)) => each(parts).map(Self::Any),
            Some(constraint::Test::Not(parts)) => each(parts).map(Self::Not),
            None => Err(invalid("a constraint states no test")),
        }
    }

    /// The answer means nothing if `effort` is spent afterwards.
    pub fn is_passed_by(&self, candidate: &Candidate, effort: &Effort) -> bool {
        let mut properties = candidate.properties().iter();
        let passes = |part: &Self| part.is_passed_by(candidate, effort);
        if effort.is_spent_after(1) {
            return false;
        }
        match self {
            Self::Api(api) => candidate.provided_apis().any(|provided| provided == api),
            Self::Package(name, range) => {
                candidate.package() == name
                    && candidate.version().is_some_and(|own| range.contains(own))
            }
            Self::Label(label) => properties.any(|property| {
                matches!(property.meaning(), Meaning::Label(own) if own.value.label == *label)
            }),
            Self::Cel(rule) => {
                let listed: Value = properties
                    .map(|found| json!({"type": found.kind, "value": found.value.to_value()}))
                    .collect();
                let should_stop = || effort.is_spent_after(COST_OF_TURN);
                !should_stop() && rule.holds(&listed, &should_stop)
            }
            Self::All(parts) => parts.iter().all(passes),
            Self::Any(parts) => parts.iter().any(passes),
            Self::Not(parts) => !parts.iter().any(passes),
        }
    }

    /// Each bundle that passes fits one of these clues. Without them, every package must be read.
    pub fn clues(&self) -> Option<Vec<Clue<'_>>> {
        match self {
            Self::Api(api) => Some(vec![Clue::Api(api)]),
            Self::Package(name, _) => Some(vec![Clue::Package(name)]),
            Self::All(parts) => parts.iter().find_map(Self::clues),
            Self::Any(parts) => {
                let each: Option<Vec<_>> = parts.iter().map(Self::clues).collect();
                Some(each?.into_iter().flatten().collect())
            }
            Self::Label(_) | Self::Cel(_) | Self::Not(_) => None,
        }
    }
}

fn invalid(cause: impl ToString) -> RuleError {
    RuleError::Invalid(cause.to_string())
}
