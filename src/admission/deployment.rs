//! A Deployment. Its pointers start at a mapping with `name`, `label` and `spec`, as a CSV writes one.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::apps::v1::DeploymentSpec,
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use serde_json::json;

use super::{
    ApiServer, Refusal,
    forms::{ANNOTATION_KEY, AT_MOST_ALL, PERCENTAGE, SUBDOMAIN, percentage},
    metadata::{LABELS, SELECTOR},
    pod::{self, POD},
    table::{Rule::*, Table},
};
use crate::kube::csv::Deployment;

const POD_SPEC: &str = "/spec/template/spec";
const POD_LABELS: &str = "/spec/template/metadata/labels";

/// OLM sets `revisionHistoryLimit` itself.
#[rustfmt::skip]
pub const SPEC: Table = &[
    ("replicas|minReadySeconds|progressDeadlineSeconds", &[AtLeast(0)]),
    ("selector", &[Follows(SELECTOR)]),
    ("strategy.type", &[OneOf(&["RollingUpdate", "Recreate"])]),
    ("strategy", &[When("type", &["Recreate"], &[("rollingUpdate", &[Forbidden])])]),
    ("strategy.rollingUpdate.maxSurge|maxUnavailable", &[NotEmpty, AtLeast(0), Is(PERCENTAGE)]),
    ("strategy.rollingUpdate.maxUnavailable", &[Is(AT_MOST_ALL)]),
    ("template.metadata.labels", &[Follows(LABELS)]),
    ("template.metadata.annotations", &[Keys(ANNOTATION_KEY)]),
    ("template.spec", &[Follows(POD)]),
];

impl ApiServer {
    pub fn deployment(&self, deployment: &Deployment) -> Vec<Refusal> {
        let spec = &deployment.spec;
        let mut refusals = Vec::new();
        let wrong_name = SUBDOMAIN.problem(&deployment.name);
        refusals.extend(wrong_name.map(|problem| Refusal::of_field("/name", problem)));
        if deployment.pod().is_none_or(|pod| pod.containers.is_empty()) {
            let pointer = format!("{POD_SPEC}/containers");
            refusals.push(Refusal::new(&pointer, "it has no container"));
        }
        refusals.extend(selector(spec));
        if self.is_thorough {
            refusals.extend(self.apply(LABELS, &json!(deployment.label), "/label"));
            refusals.extend(self.apply(SPEC, &json!(spec), "/spec"));
            refusals.extend(rollout(spec));
            let pods = deployment.pod().into_iter();
            refusals.extend(pods.flat_map(|pod| pod::relations(pod, POD_SPEC)));
        }
        refusals
    }
}

fn selector(spec: &DeploymentSpec) -> Option<Refusal> {
    const PLACE: &str = "/spec/selector";
    let selector = &spec.selector;
    let labels = selector.match_labels.iter().flatten().count();
    if labels + selector.match_expressions.iter().flatten().count() == 0 {
        return Some(Refusal::new(PLACE, "it has no selector").reading(PLACE));
    }
    let pod_metadata = spec.template.metadata.as_ref();
    let key = unmatched_key(
        selector,
        pod_metadata.and_then(|found| found.labels.as_ref()),
    )?;
    let problem = format!(
        "its selector asks for the label {key}, which its pods do not have with that value"
    );
    let refusal = Refusal::new(PLACE, problem)
        .reading(PLACE)
        .reading(POD_LABELS);
    Some(refusal.help("make spec.selector and spec.template.metadata.labels agree"))
}

/// The key of the first of the selector's demands that these labels do not meet.
fn unmatched_key<'a>(
    selector: &'a LabelSelector,
    labels: Option<&BTreeMap<String, String>>,
) -> Option<&'a String> {
    let label = |key: &String| labels.and_then(|labels| labels.get(key));
    let mut wanted = selector.match_labels.iter().flatten();
    if let Some((key, _)) = wanted.find(|(key, value)| label(key) != Some(value)) {
        return Some(key);
    }
    let mut expressions = selector.match_expressions.iter().flatten();
    let unmet = expressions.find(|expression| {
        let value = label(&expression.key);
        let is_listed = expression
            .values
            .iter()
            .flatten()
            .any(|one| Some(one) == value);
        match &*expression.operator {
            "In" => !is_listed,
            "NotIn" => is_listed,
            "Exists" => value.is_none(),
            "DoesNotExist" => value.is_some(),
            _ => false,
        }
    });
    unmet.map(|expression| &expression.key)
}

/// Settings with which a rollout could never end.
fn rollout(spec: &DeploymentSpec) -> Vec<Refusal> {
    const DEFAULT_DEADLINE_SECONDS: i32 = 600;
    let mut refusals = Vec::new();
    let deadline = spec.progress_deadline_seconds;
    let deadline = deadline.unwrap_or(DEFAULT_DEADLINE_SECONDS);
    if (0..=spec.min_ready_seconds.unwrap_or(0)).contains(&deadline) {
        let problem = format!("is {deadline}, and must be more than minReadySeconds");
        refusals.push(Refusal::of_field("/spec/progressDeadlineSeconds", problem));
    }
    let is_zero = |count: &Option<IntOrString>| match count {
        Some(IntOrString::Int(number)) => *number == 0,
        Some(IntOrString::String(share)) => percentage(share) == Some(0),
        None => false,
    };
    if let Some(strategy) = &spec.strategy
        && let Some(rolling) = &strategy.rolling_update
        && is_zero(&rolling.max_surge)
        && is_zero(&rolling.max_unavailable)
    {
        let problem = "needs maxSurge or maxUnavailable to be above 0";
        refusals.push(Refusal::of_field("/spec/strategy/rollingUpdate", problem));
    }
    refusals
}
