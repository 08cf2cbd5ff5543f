//! Evaluates the CEL rule of an `olm.constraint` against the properties of a bundle, as OLM does.

use std::sync::{Arc, LazyLock};

use cel::{
    Context, Env, ExecutionError, IdedExpr, Value,
    common::ast::{EntryExpr, Expr, operators},
    extractors::This,
};
use semver::Version;

use super::{constraint_error, parse};
use crate::admission::pattern;

/// The evaluator recurses as deep as the rule is.
const MOST_DEPTH: usize = 100;
/// A short rule can double a value again and again, and the evaluator does not count memory.
const MOST_GROWTH: usize = 256;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// A rule that compiles.
pub struct ConstraintRule(IdedExpr);

#[derive(Debug)]
pub enum RuleError {
    /// OLM cannot compile it, for this reason.
    Invalid(String),
    /// OLM may take it, but olmcat does not evaluate it.
    TooLarge,
}

impl ConstraintRule {
    pub fn compile(text: &str) -> Result<Self, RuleError> {
        if let Some(cause) = constraint_error(text) {
            return Err(RuleError::Invalid(cause));
        }
        let parsed = parse(text).map_err(RuleError::Invalid)?;
        let bounded = parsed.filter(|rule| growth(rule, 0) <= MOST_GROWTH);
        bounded.map(Self).ok_or(RuleError::TooLarge)
    }

    /// `properties` is a list of mappings with `type` and `value`. A rule that fails does not hold.
    /// `should_stop` is asked at each turn of a loop.
    pub fn holds(
        &self,
        properties: &serde_json::Value,
        should_stop: &(impl Fn() -> bool + Send + Sync),
    ) -> bool {
        let evaluate = || {
            let mut context = Context::with_env(ENVIRONMENT.clone());
            context.set_interrupt(should_stop);
            context.add_variable("properties", properties).ok()?;
            context.add_function("semver_compare", compare).ok()?;
            context.add_function("matches", matches).ok()?;
            context.resolve(&self.0).ok()
        };
        evaluate() == Some(Value::Bool(true))
    }
}

/// By how much the rule can at most multiply the size of a value. A rule that is too deep has no bound.
fn growth(rule: &IdedExpr, depth: usize) -> usize {
    if depth > MOST_DEPTH {
        return usize::MAX;
    }
    let (parts, joins_them): (Vec<&IdedExpr>, bool) = match &rule.expr {
        Expr::Call(call) => {
            let parts = call.target.as_deref().into_iter().chain(&call.args);
            (parts.collect(), call.func_name == operators::ADD)
        }
        Expr::Comprehension(turns) => {
            let parts = vec![&turns.iter_range, &turns.loop_step, &turns.result];
            (parts, false)
        }
        Expr::List(list) => (list.elements.iter().collect(), true),
        Expr::Map(map) => {
            let parts = map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            (parts.collect(), true)
        }
        Expr::Select(select) => (vec![&select.operand], false),
        _ => (Vec::new(), false),
    };
    let is_variable = |part: &&&IdedExpr| !matches!(part.expr, Expr::Literal(_));
    let own = if joins_them {
        parts.iter().filter(is_variable).count().max(1)
    } else {
        1
    };
    let inner = parts.iter().map(|part| growth(part, depth + 1));
    inner.fold(own, usize::saturating_mul)
}

fn matches(This(text): This<Arc<String>>, pattern: Arc<String>) -> bool {
    pattern::error(&pattern).is_none() && pattern::matches(&pattern, &text)
}

fn compare(left: Value, right: Value) -> Result<i64, ExecutionError> {
    match loose_version(&left).zip(loose_version(&right)) {
        Some((left, right)) => Ok(left.cmp_precedence(&right) as i64),
        None => Err(ExecutionError::function_error(
            "semver_compare",
            "not a version",
        )),
    }
}

/// OLM also takes a number, a leading `v`, leading zeros, and fewer than three parts.
fn loose_version(value: &Value) -> Option<Version> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Float(number) => number.to_string(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        _ => return None,
    };
    let text = text.strip_prefix('v').unwrap_or(&text);
    text.parse().ok().or_else(|| {
        let numbers: Result<Vec<u64>, _> = text.split('.').map(str::parse).collect();
        match numbers.ok()?[..] {
            [major] => Some(Version::new(major, 0, 0)),
            [major, minor] => Some(Version::new(major, minor, 0)),
            [major, minor, patch] => Some(Version::new(major, minor, patch)),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holds(rule: &str) -> bool {
        let properties = json!([
            {"type": "olm.package", "value": {"packageName": "buoy", "version": "1.4.0"}},
            {"type": "depth", "value": 12},
            {"type": "certified", "value": true},
        ]);
        let rule = ConstraintRule::compile(rule).unwrap();
        rule.holds(&properties, &|| false)
    }

    #[test]
    fn a_rule_sees_the_properties_and_olms_function() {
        for (test, expected) in [
            ("p.type == 'certified' && p.value == true", true),
            ("p.type == 'depth' && p.value > 10 && p.value == 12.0", true),
            ("semver_compare(p.value.version, 'v1.4') == 0", true),
            ("semver_compare(p.value.version, 2) >= 0", false),
            ("semver_compare(p.type, '1.0.0') != 0", false),
            ("p.value.packageName.matches('^b.*y$')", true),
            ("matches(p.type, '^cert')", true),
            ("p.type in ['a', 'b']", false),
            ("p.value.absent == 1", false),
        ] {
            let rule = format!("properties.exists(p, {test})");
            assert_eq!(holds(&rule), expected, "{rule}");
        }
    }

    #[test]
    fn a_rule_that_could_exhaust_memory_or_the_stack_is_not_evaluated() {
        let doubling = format!("['ab']{}.size() == 1", ".map(a, a + a)".repeat(40));
        let deep = format!("{}1 == 1", "1 + ".repeat(150));
        for rule in [doubling, deep] {
            let outcome = ConstraintRule::compile(&rule);
            assert!(matches!(outcome, Err(RuleError::TooLarge)), "{rule}");
        }
    }
}
