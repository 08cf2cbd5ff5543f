//! Finds root causes in OLM's objects. The steps run in the order that OLM works in, and each
//! passes over the symptoms of what an earlier one has named.

mod catalogs;
mod csvs;
mod plans;
mod resolution;

use std::collections::{BTreeSet, HashSet};

use super::state::{GROUP, Object, PLAN, SUBSCRIPTION, State};
use crate::catalog::{Code, Finding, kinds, suggest};

pub fn diagnose(state: &State) -> Vec<Finding> {
    let mut findings = state.findings.clone();
    let failing = catalogs::check(state, &mut findings);
    let users = [SUBSCRIPTION, PLAN, kinds::CSV]
        .into_iter()
        .flat_map(|kind| state.all(kind));
    for namespace in users.map(Object::namespace).collect::<BTreeSet<_>>() {
        let group_fault = group_fault(state, namespace);
        resolution::check(state, namespace, &failing, &mut findings);
        if let Some(fault) = group_fault {
            findings.push(fault);
            continue;
        }
        let unfinished = plans::check(state, namespace, &mut findings);
        csvs::check(state, namespace, &unfinished, &mut findings);
    }
    // OLM puts a namespace's failure on each of its Subscriptions.
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.message.clone()));
    findings
}

fn group_fault(state: &State, namespace: &str) -> Option<Finding> {
    let groups: Vec<&Object> = state.within(GROUP, namespace).collect();
    let is_reported = |reason: &str, words: &str| {
        state
            .within(kinds::CSV, namespace)
            .any(|csv| csv.status("reason") == reason)
            || groups.is_empty()
                && state
                    .within(PLAN, namespace)
                    .any(|plan| plans::failure(plan).contains(words))
    };
    if groups.len() > 1
        || !state.complete.contains(&GROUP)
            && is_reported("TooManyOperatorGroups", "more than one operator group")
    {
        let names = if groups.len() > 1 {
            format!(
                " ({})",
                suggest::list(groups.iter().map(|group| group.name()))
            )
        } else {
            String::new()
        };
        let message = format!(
            "namespace {namespace} has more than one OperatorGroup{names}, so OLM installs nothing there"
        );
        let finding = Finding::error(Code::MultipleOperatorGroups, message).help(format!(
            "keep one: {}",
            kubectl(namespace, &["delete", "operatorgroup", "NAME"])
        ));
        return Some(
            finding.at(groups
                .last()
                .map(|group| group.origin.at("/metadata/name"))
                .unwrap_or_default()),
        );
    }
    // In a file the group may just not have been saved. The sign is then a Subscription that OLM has not touched.
    let is_untouched = |subscription: &Object| {
        subscription.status("state").is_empty()
            && ["ResolutionFailed", "BundleUnpacking", "BundleUnpackFailed"]
                .iter()
                .all(|kind| subscription.condition(kind).is_none())
    };
    let is_listing = state
        .objects
        .iter()
        .any(|object| object.kind() != SUBSCRIPTION);
    let is_live = !state.complete.is_empty();
    let waiting = state
        .within(SUBSCRIPTION, namespace)
        .find(|own| state.complete.contains(&GROUP) || !is_live && is_listing && is_untouched(own));
    (groups.is_empty()
        && (waiting.is_some() || is_reported("NoOperatorGroup", "no operator group found")))
    .then(|| {
        Finding::error(
            Code::NoOperatorGroup,
            format!("namespace {namespace} has no OperatorGroup, so OLM installs nothing there"),
        )
        .help("create one; `olmcat subscribe` prints one that fits the operator's install modes")
        .at(waiting
            .map(|own| own.origin.at("/metadata/namespace"))
            .unwrap_or_default())
    })
}

/// The text of `message` between two others. It runs to the end if the second is absent.
fn between<'a>(message: &'a str, before: &str, after: &str) -> Option<&'a str> {
    let rest = message.split_once(before)?.1;
    Some(rest.split_once(after).map_or(rest, |(found, _)| found))
}

/// A command for the user to paste.
fn kubectl(namespace: &str, words: &[&str]) -> String {
    ["kubectl", "-n", namespace]
        .iter()
        .chain(words)
        .map(|word| suggest::word(word))
        .collect::<Vec<_>>()
        .join(" ")
}
