//! Compiles an expression of the Common Expression Language (CEL) against a schema, as Kubernetes does.
//!
//! The `cel` crate parses, but has no type checker. The one here errs towards accepting: a type that
//! it cannot work out fits everything, and the cost that it estimates is never above Kubernetes' own.

mod checker;
mod constraint;
mod cost;
mod functions;
mod libraries;
mod types;

use cel::{IdedExpr, parser::PrattParser};

use self::{checker::Checker, libraries::Compiler, types::Type};
pub use self::{
    constraint::{ConstraintRule, RuleError},
    cost::{Cost, most_in_request},
    types::Kind,
};
use crate::kube::{KubeVersion, schema::Schema};

/// A longer expression is not judged, because a long chain of operators needs a deep stack.
const MOST_BYTES: usize = 8 << 10;

/// What an expression can refer to.
pub struct Scope<'a> {
    /// The schema of `self` and of `oldSelf`.
    pub schema: &'a Schema,
    /// A whole object has `apiVersion`, `kind` and `metadata`, whether or not its schema says so.
    pub is_resource: bool,
    pub is_old_self_optional: bool,
    pub release: KubeVersion,
}

pub struct Compiled {
    /// The most that one evaluation may take.
    pub cost: Cost,
    /// It is not known for an expression that is too long to judge.
    pub reads_old_self: Option<bool>,
}

/// Fails with the cause if the expression is wrong, or does not give a value of the `result` kind.
pub fn compile(text: &str, scope: &Scope, result: Kind) -> Result<Compiled, String> {
    let own = Type::of_schema(scope.schema, scope.is_resource);
    let own = own.ok_or("a rule can only be on a field that has a type")?;
    let old = if scope.is_old_self_optional {
        functions::optional(own.clone())
    } else {
        own.clone()
    };
    let variables = vec![("self".to_owned(), own), ("oldSelf".to_owned(), old)];
    let mut checker = Checker::new(variables, Compiler::Kubernetes(scope.release));
    let is_judged = check(text, &mut checker, result)?;
    Ok(Compiled {
        cost: checker.cost,
        reads_old_self: is_judged.then_some(checker.reads_old_self),
    })
}

/// Why OLM cannot compile the rule of an `olm.constraint`, if it cannot.
pub fn constraint_error(text: &str) -> Option<String> {
    let property = Type::holding(Kind::Map, Kind::Any.into(), 0);
    let variables = vec![(
        "properties".to_owned(),
        Type::holding(Kind::List, property, 0),
    )];
    let mut checker = Checker::new(variables, Compiler::Olm);
    check(text, &mut checker, Kind::Bool).err()
}

/// Returns whether the expression was short enough to judge.
fn check(text: &str, checker: &mut Checker, result: Kind) -> Result<bool, String> {
    let Some(expression) = parse(text)? else {
        return Ok(false);
    };
    let found = checker.check(&expression)?.kind;
    if !found.fits(result) {
        return Err(format!("it gives {found}, not {result}"));
    }
    Ok(true)
}

fn parse(text: &str) -> Result<Option<IdedExpr>, String> {
    if text.len() > MOST_BYTES {
        return Ok(None);
    }
    let parsed = PrattParser::new().enable_optional_syntax(true).parse(text);
    parsed
        .map(Some)
        .map_err(|failure| match failure.errors.first() {
            Some(error) => format!("{}, at column {}", error.msg, error.pos.1),
            None => "it does not parse".to_owned(),
        })
}
