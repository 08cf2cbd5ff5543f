//! Whether a namespace has exactly one OperatorGroup, without which OLM installs nothing there.

use super::kubectl;
use crate::{
    cluster::{
        object::{Object, reference},
        state::State,
    },
    finding::{Code, Finding},
    kube::olm::Subscription,
    wording,
};

pub fn fault(state: &State, namespace: &str) -> Option<Finding> {
    too_many(state, namespace).or_else(|| missing(state, namespace))
}

fn too_many(state: &State, namespace: &str) -> Option<Finding> {
    let finding = |names: &str| {
        let message = format!(
            "namespace {namespace} has more than one OperatorGroup{names}, so OLM installs nothing there"
        );
        let delete = kubectl(namespace, &["delete", "operatorgroup", "NAME"]);
        Finding::error(Code::MultipleOperatorGroups, message).help(format!("keep one: {delete}"))
    };
    let groups: Vec<_> = state.groups.within(namespace).collect();
    if let [_, .., last] = groups[..] {
        let names = wording::list(groups.iter().map(|group| group.name()));
        return Some(last.blame("/metadata/name", finding(&format!(" ({names})"))));
    }

    // If the groups cannot all be seen, OLM's word is taken for it.
    let is_reported = csv_gives_reason(state, namespace, "TooManyOperatorGroups")
        || groups.is_empty() && plan_fails_with(state, namespace, "more than one operator group");
    if state.groups.is_complete() || !is_reported {
        return None;
    }
    Some(match groups.first() {
        Some(group) => group.blame("/metadata/name", finding("")),
        None => about_namespace(namespace, finding("")),
    })
}

fn missing(state: &State, namespace: &str) -> Option<Finding> {
    let mut groups = state.groups.all();
    if groups
        .any(|group| group.namespace() == namespace || group.has_wrong_type("/metadata/namespace"))
    {
        return None;
    }
    let message =
        format!("namespace {namespace} has no OperatorGroup, so OLM installs nothing there");
    let finding = Finding::error(Code::NoOperatorGroup, message)
        .help("create one; `olmcat subscribe` prints one that fits the operator's install modes");

    // A file may lack a group that exists. OLM reports no error for a missing one, so the only
    // sign of it is then a Subscription that OLM has not touched.
    let waiting = state.subscriptions.within(namespace).find(|subscription| {
        state.groups.is_complete() || state.is_saved_listing && is_untouched(subscription)
    });
    if let Some(subscription) = waiting {
        return Some(subscription.blame("/metadata/namespace", finding));
    }
    let is_reported = csv_gives_reason(state, namespace, "NoOperatorGroup")
        || plan_fails_with(state, namespace, "no operator group found");
    is_reported.then(|| about_namespace(namespace, finding))
}

fn is_untouched(subscription: &Object<Subscription>) -> bool {
    let signs_of_work = ["ResolutionFailed", "BundleUnpacking", "BundleUnpackFailed"];
    let has_condition = |kind| subscription.condition(kind).is_some();
    subscription.status.state.is_empty()
        && !signs_of_work.into_iter().any(has_condition)
        && !subscription.has_wrong_type("/status/state")
        && !subscription.has_wrong_type("/status/conditions")
}

fn csv_gives_reason(state: &State, namespace: &str, reason: &str) -> bool {
    let mut csvs = state.csvs.within(namespace);
    csvs.any(|csv| csv.status.reason == reason)
}

fn plan_fails_with(state: &State, namespace: &str, words: &str) -> bool {
    let mut plans = state.plans.within(namespace);
    plans.any(|plan| plan.failure().contains(words))
}

fn about_namespace(namespace: &str, finding: Finding) -> Finding {
    finding.about(reference("Namespace", "", namespace))
}
