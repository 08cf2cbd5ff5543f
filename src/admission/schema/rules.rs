//! The rules under `x-kubernetes-validations`. `cel/` compiles their expressions.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::ValidationRule;

use super::{Standing, Walk};
use crate::{
    admission::{
        cel::{self, Cost, Kind, Scope},
        table::not_among,
    },
    kube::schema::Schema,
};

const RULES: &str = "x-kubernetes-validations";
/// Older releases drop the rules.
const FIRST_RELEASE: u64 = 25;
const MOST_COST_OF_RULE: Cost = 10_000_000;
const MOST_COST_OF_SCHEMA: Cost = 100_000_000;
const BOUND_IT: &str =
    "add maxItems, maxProperties and maxLength to what the rule reads and to the lists around it";
const REASONS: [&str; 4] = [
    "FieldValueInvalid",
    "FieldValueForbidden",
    "FieldValueRequired",
    "FieldValueDuplicate",
];

pub fn check(walk: &mut Walk, schema: &Schema, standing: Standing) {
    if walk.demands.release.0 < FIRST_RELEASE {
        return;
    }
    for (i, rule) in schema.rules.iter().enumerate() {
        match wrong_field(rule, schema) {
            Some((key, problem)) => {
                let problem = format!("has a rule whose `{key}` {problem}");
                walk.refuse(&format!("{RULES}/{i}/{key}"), problem, "correct the rule");
            }
            None => compile(walk, &format!("{RULES}/{i}"), rule, schema, standing),
        }
    }
}

pub fn check_total_cost(walk: &mut Walk) {
    if walk.total_cost > MOST_COST_OF_SCHEMA {
        let problem = "has rules that together may take longer than Kubernetes allows";
        walk.refuse(RULES, problem, BOUND_IT);
    }
}

/// The key of a field of the rule that is wrong, and what is wrong with it.
fn wrong_field(rule: &ValidationRule, schema: &Schema) -> Option<(&'static str, String)> {
    let is_blank = |text: &Option<String>| {
        text.as_ref()
            .is_some_and(|text| !text.is_empty() && text.trim().is_empty())
    };
    let has_lines = |text: &str| text.trim().contains(['\n', '\r']);
    let message = rule.message.as_deref().unwrap_or("");
    let path = rule.field_path.as_deref().unwrap_or("");
    let (key, problem) = if rule.rule.trim().is_empty() {
        ("rule", "is empty")
    } else if is_blank(&rule.message) || has_lines(message) {
        ("message", "must be one line of text")
    } else if has_lines(&rule.rule) && message.is_empty() {
        ("message", "is required, since the rule has several lines")
    } else if is_blank(&rule.message_expression) {
        ("messageExpression", "is blank")
    } else if schema.at_path(path).is_none() {
        return Some((
            "fieldPath",
            format!("must lead to a field, and {path:?} does not"),
        ));
    } else {
        return Some(("reason", not_among(rule.reason.as_ref()?, &REASONS)?));
    };
    Some((key, problem.to_owned()))
}

fn compile(
    walk: &mut Walk,
    place: &str,
    rule: &ValidationRule,
    schema: &Schema,
    standing: Standing,
) {
    let scope = Scope {
        schema,
        is_resource: standing.is_root || schema.is_resource,
        is_old_self_optional: rule.optional_old_self == Some(true),
        release: walk.demands.release,
    };
    let instances = standing.most_instances;
    let instances = instances.unwrap_or_else(|| cel::most_in_request(schema));
    let message = rule
        .message_expression
        .as_deref()
        .filter(|text| !text.is_empty());
    let expressions = [
        ("rule", Some(&*rule.rule), Kind::Bool, instances),
        ("messageExpression", message, Kind::Text, 1),
    ];
    for (key, text, result, instances) in expressions {
        let Some(text) = text else { continue };
        let place = format!("{place}/{key}");
        let compiled = match cel::compile(text, &scope, result) {
            Ok(compiled) => compiled,
            Err(cause) => {
                let problem = format!("has a CEL {key} that does not compile: {cause}");
                return walk.refuse(&place, problem, "correct the expression");
            }
        };
        let cost = compiled.cost.saturating_mul(instances);
        if cost > MOST_COST_OF_RULE {
            let problem = format!("has a CEL {key} that may take longer than Kubernetes allows");
            return walk.refuse(&place, problem, BOUND_IT);
        }
        walk.total_cost += cost;
        match compiled.reads_old_self.filter(|_| key == "rule") {
            Some(true) if !standing.has_old_self => {
                let problem = "has a rule that reads oldSelf, but lies in a list whose items have no identity";
                let help =
                    "move the rule up to the list, or give the list `x-kubernetes-list-type: map`";
                walk.refuse(&place, problem, help);
            }
            Some(false) if rule.optional_old_self.is_some() && walk.demands.release.0 >= 30 => {
                let problem = "has a rule that sets optionalOldSelf, but does not read oldSelf";
                walk.refuse(&place, problem, "remove optionalOldSelf");
            }
            _ => {}
        }
    }
}
