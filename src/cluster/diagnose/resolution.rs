//! Why OLM's resolver finds nothing to install in a namespace.
//!
//! OLM says that only in the text of the `ResolutionFailed` condition, so this file reads its
//! sentences. It puts the same text on every Subscription of the namespace. Its clauses do not say
//! which of them is the cause, so the resolver is asked wherever the catalogs are at hand.

use super::{between, in_package_of, kubectl, subscriptions::missing_catalog};
use crate::{
    catalog::QueryError,
    cluster::{
        describe,
        object::{Object, reference},
        state::State,
    },
    finding::{Code, Finding},
    kube::olm::{Kind, Subscription},
    plan::{Question, Refusal, Resolver},
    wording,
};

/// `failing_catalogs` holds the `namespace/name` of the catalogs that have a finding already.
pub fn failure(
    state: &State,
    subscription: &Object<Subscription>,
    failing_catalogs: &[String],
    explanation: Option<&Finding>,
) -> Option<Finding> {
    let cause = &subscription.condition("ResolutionFailed")?.message;
    let namespace = subscription.namespace();
    let finding = if let Some(catalog_id) = between(cause, "error using catalogsource ", ":") {
        catalog_failure(state, catalog_id, cause, failing_catalogs)?
    } else if cause.contains("no operators found") {
        return unknown_name(state, namespace, cause, failing_catalogs);
    } else {
        constraint_failure(state, namespace, cause, explanation)?
    };
    Some(subscription.blame("/status/conditions", finding))
}

fn catalog_failure(
    state: &State,
    id: &str,
    cause: &str,
    failing_catalogs: &[String],
) -> Option<Finding> {
    if let Some(size) = between(cause, "larger than max (", " ") {
        let message = format!(
            "CatalogSource {id} sends a bundle of {size} bytes, over OLM's 4 MiB limit, \
             which stops every Subscription that can see it"
        );
        return Some(Finding::error(Code::TooLarge, message).help(
            "`olmcat doctor grpc://ADDRESS` names the bundle; olmcat never sends such a message",
        ));
    }
    if failing_catalogs.iter().any(|failing| failing == id) {
        return None;
    }
    // If the CatalogSource itself shows no fault, a connection error is left over from before.
    let is_about_connecting = cause.contains("no registry client") || cause.contains("Unavailable");
    if is_about_connecting && state.catalogs.all().any(|catalog| catalog.id() == id) {
        return None;
    }
    let detail = cause.rsplit_once(" desc = ").map_or(cause, |(_, end)| end);
    let message = format!(
        "OLM cannot list CatalogSource {id}, which stops every Subscription that can see it: {detail}"
    );
    let help = "check the server with `olmcat doctor grpc://ADDRESS`, or delete the CatalogSource";
    Some(Finding::error(Code::CatalogUnreachable, message).help(help))
}

/// Something that a Subscription asks for, and that its catalog does not have.
struct Miss {
    code: Code,
    /// The field of the Subscription's spec that asks for it.
    field: &'static str,
    description: String,
    /// The arguments with which `olmcat list` shows what the catalog has instead.
    list_arguments: String,
}

impl Miss {
    /// Reads what OLM names. It names nothing if the whole catalog is empty or out of reach.
    fn named_in(cause: &str) -> Option<Self> {
        let package = between(cause, "package ", " ").unwrap_or("");
        let in_package = format!("SOURCE --package {}", wording::word(package));
        if let Some(csv) = between(cause, "no operators found with name ", " ") {
            let channel = between(cause, "in channel ", " ").unwrap_or("");
            return Some(Self {
                code: Code::UnknownStartingCsv,
                field: "startingCSV",
                description: format!("a CSV named {csv} in channel {channel}"),
                list_arguments: in_package,
            });
        }
        if let Some(channel) = between(cause, "no operators found in channel ", " ") {
            return Some(Self {
                code: Code::UnknownChannel,
                field: "channel",
                description: format!("a channel {channel} in package {package}"),
                list_arguments: in_package,
            });
        }
        let is_package_missing = cause.contains("no operators found in package");
        is_package_missing.then(|| Self {
            code: Code::UnknownPackage,
            field: "name",
            description: format!("a package named {package}"),
            list_arguments: "SOURCE".to_owned(),
        })
    }

    fn of_everything() -> Self {
        Self {
            code: Code::UnknownPackage,
            field: "source",
            description: "anything that OLM can install".to_owned(),
            list_arguments: "SOURCE".to_owned(),
        }
    }
}

/// The finding is about the Subscription that OLM names, whichever one carries the condition.
fn unknown_name(
    state: &State,
    namespace: &str,
    cause: &str,
    failing_catalogs: &[String],
) -> Option<Finding> {
    let name = between(cause, "referenced by subscription ", ",")?;
    let culprit = state.subscriptions.find(namespace, name);
    let is_catalog_at_fault = culprit.is_some_and(|culprit| {
        failing_catalogs.contains(&culprit.catalog_id())
            || missing_catalog(state, culprit).is_some()
    });
    let miss = match Miss::named_in(cause) {
        Some(miss) => miss,
        None if is_catalog_at_fault => return None,
        None => Miss::of_everything(),
    };
    let catalog = match culprit {
        Some(culprit) => culprit.catalog_id(),
        None => "of that Subscription".to_owned(),
    };
    let message = format!(
        "Subscription {namespace}/{name} asks for {}, which the catalog {catalog} does not have",
        miss.description
    );
    let help = format!(
        "correct spec.{}; `olmcat list {}` shows what there is",
        miss.field, miss.list_arguments
    );
    let finding = in_package_of(culprit, Finding::error(miss.code, message).help(help));
    Some(match culprit {
        Some(culprit) => culprit.blame(&format!("/spec/{}", miss.field), finding),
        None => finding.about(reference(Subscription::KIND, namespace, name)),
    })
}

/// The resolver's own account of a namespace in which OLM's has failed. There is none unless the
/// catalogs hold what every Subscription follows, and lead to a conflict too.
pub fn explanation(
    state: &State,
    namespace: &str,
    resolver: &mut Resolver,
) -> Result<Option<Finding>, QueryError> {
    let objects = Vec::from_iter(state.subscriptions.within(namespace));
    if !objects
        .iter()
        .any(|one| one.condition("ResolutionFailed").is_some())
    {
        return Ok(None);
    }
    let installed = describe::operators(&Vec::from_iter(state.csvs.within(namespace)), &objects);
    let mut subscriptions = Vec::new();
    for object in objects {
        match describe::subscription(object, None, &installed, resolver) {
            (subscription, None) => subscriptions.push(subscription),
            (_, Some(Refusal::Unknown(_))) => return Ok(None),
            (_, Some(Refusal::Query(error))) => return Err(error),
        }
    }
    let question = Question {
        installed: &installed,
        subscriptions: &subscriptions,
        ..Question::default()
    };
    match resolver.resolve(&question) {
        Ok(answer) => Ok(answer
            .err()
            .map(|conflict| conflict.led_by(&format!("OLM can install nothing in {namespace}")))),
        Err(error) => error
            .into_finding(&format!("the namespace {namespace}"))
            .map(Some),
    }
}

fn constraint_failure(
    state: &State,
    namespace: &str,
    cause: &str,
    explanation: Option<&Finding>,
) -> Option<Finding> {
    let clauses = cause.trim_start_matches("constraints not satisfiable: ");
    let clauses: Vec<&str> = clauses.split(", ").collect();

    let unreferenced: Vec<&str> = clauses
        .iter()
        .copied()
        .filter_map(unreferenced_csv)
        .collect();
    if !unreferenced.is_empty() {
        let mut csvs = unreferenced.into_iter();
        let orphan = csvs.find(|csv| is_orphan(state, namespace, csv))?;
        return Some(orphan_csv(namespace, orphan));
    }
    if explanation.is_some() {
        return explanation.cloned();
    }
    // A requirement is certainly unmet only if it is the only one, and no bundle excludes another.
    let excludes = cause.contains(" originate from package ") || cause.contains(" provide ");
    let requirements: Vec<_> = clauses.into_iter().filter_map(requirement).collect();
    if let ([(bundle, requirement)], false) = (&requirements[..], excludes) {
        let message = format!(
            "{bundle} requires {requirement}, which no catalog that {namespace} can see supplies"
        );
        let help = "add a catalog that holds it, to this namespace or to OLM's global one";
        return Some(Finding::error(Code::UnmetDependency, message).help(help));
    }
    if cause.contains("channel heads") || cause.contains("unique replacement chain") {
        let message = format!("a channel that {namespace} uses has no single head: {cause}");
        let help = "`olmcat validate` on the catalog names the edge to add";
        return Some(Finding::error(Code::MultipleHeads, message).help(help));
    }
    if cause.contains("cycle") {
        let message = format!("a channel that {namespace} uses goes in a circle: {cause}");
        let help = "`olmcat validate` on the catalog names the edge to remove";
        return Some(Finding::error(Code::Cycle, message).help(help));
    }
    // While one CSV takes over from another, the resolver briefly sees both, and fails.
    if is_upgrading(state, namespace) {
        return None;
    }
    let message = format!(
        "OLM finds no set of versions that satisfies every Subscription in {namespace}: {cause}"
    );
    let help = "change one of the Subscriptions that it names; with --catalog SOURCE, doctor names the cause";
    Some(Finding::error(Code::ResolutionFailed, message).help(help))
}

/// The CSV that a clause of OLM's says no Subscription refers to.
fn unreferenced_csv(clause: &str) -> Option<&str> {
    clause
        .strip_prefix("clusterserviceversion ")?
        .strip_suffix(" exists and is not referenced by a subscription")
}

/// The bundle that a clause of OLM's says needs something, and what it needs, in plainer words.
fn requirement(clause: &str) -> Option<(&str, String)> {
    let (bundle, requirement) = clause
        .strip_prefix("bundle ")?
        .split_once(" requires an operator ")?;
    let requirement = requirement
        .replace("with package: ", "package ")
        .replace(" and with version in range:", "")
        .replace("providing an API with ", "the API with ");
    Some((bundle, requirement))
}

fn orphan_csv(namespace: &str, csv: &str) -> Finding {
    let message = format!(
        "{csv} is installed in {namespace} but belongs to no Subscription, \
         and blocks the one that wants its package or APIs"
    );
    let delete = kubectl(namespace, &["delete", "csv", csv]);
    let help =
        format!("delete it, and OLM installs it afresh; its custom resources stay: {delete}");
    Finding::error(Code::OrphanCsv, message).help(help)
}

/// OLM's text lags behind. The CSV is no orphan if it is gone by now, or if a Subscription is at
/// it, or is on its way to it or from it.
fn is_orphan(state: &State, namespace: &str, csv: &str) -> bool {
    if state.csvs.is_complete() && state.csvs.find(namespace, csv).is_none() {
        return false;
    }
    let replaces = |newer: &str, older: &str| {
        let newer = state.csvs.find(namespace, newer);
        newer.is_some_and(|newer| newer.spec.replaces == older)
    };
    let may_claim_it = |subscription: &Object<Subscription>| {
        let mut names = subscription.csv_names();
        names.any(|name| name == csv || replaces(name, csv) || replaces(csv, name))
            || subscription.has_wrong_type("/status/currentCSV")
            || subscription.has_wrong_type("/status/installedCSV")
    };
    !state.subscriptions.within(namespace).any(may_claim_it)
}

fn is_upgrading(state: &State, namespace: &str) -> bool {
    let mut csvs = state.csvs.within(namespace);
    let mut plans = state.plans.within(namespace);
    csvs.any(|csv| matches!(&*csv.status.phase, "Replacing" | "Deleting"))
        || plans.any(|plan| plan.status.phase == "Installing")
}
