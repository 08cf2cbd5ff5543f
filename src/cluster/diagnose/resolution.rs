//! Why OLM's resolver finds nothing to install in a namespace.
//!
//! OLM says that only in the text of the `ResolutionFailed` condition, so this file reads its
//! sentences. It puts the same text on every Subscription of the namespace. Its clauses do not say
//! which of them is the cause, so olmcat's resolver is asked wherever the catalogs are at hand.

use std::collections::HashMap;

use super::{
    between, names,
    repairs::{self, destroying, harmless},
    scene::Scene,
    trouble::Trouble,
    upgrades,
};
use crate::{
    cluster::{describe, kubectl::target, object::Object},
    finding::{Code, Finding},
    kube::olm::{InstalledCsv, Kind, Subscription},
    wording,
};

pub fn check(scene: &Scene) -> Option<Trouble> {
    let mut subscriptions = scene.subscriptions.iter();
    let (subscription, failure) =
        subscriptions.find_map(|one| Some((one, one.condition("ResolutionFailed")?)))?;
    let cause = &failure.message;
    let trouble = if blamed_catalogs(cause).next().is_some() {
        blamed_catalogs(cause).find_map(|(id, words)| catalog_failure(scene, id, words))?
    } else if cause.contains("no operators found") && cause.contains("referenced by subscription") {
        return names::unknown(scene, cause);
    } else {
        constraint_failure(scene, cause)?
    };
    Some(trouble.map(|finding| subscription.blame("/status/conditions", finding)))
}

/// The ID of each catalog that OLM could not list, with its words for why.
pub fn blamed_catalogs(cause: &str) -> impl Iterator<Item = (&str, &str)> {
    let parts = cause.split("error using catalogsource ").skip(1);
    parts.filter_map(|part| part.trim_end_matches([',', ' ', ']']).split_once(": "))
}

fn catalog_failure(scene: &Scene, id: &str, cause: &str) -> Option<Trouble> {
    let (namespace, name) = id.split_once('/').unwrap_or(("", id));
    let catalog = scene.state.catalogs.find(namespace, name);
    let addresses = catalog.into_iter();
    let mut addresses =
        addresses.flat_map(|one| [&one.status.connection_state.address, &one.spec.address]);
    let address = addresses.find(|one| !one.is_empty()).map(String::as_str);
    let doctor = format!(
        "`olmcat doctor {}`",
        wording::word(&format!("grpc://{}", address.unwrap_or("ADDRESS")))
    );
    if let Some(size) = between(cause, "larger than max (", " ") {
        let message = format!(
            "CatalogSource {id} sends a bundle of {size} bytes, over OLM's 4 MiB limit, \
             which stops every Subscription that can see it"
        );
        let help = format!("{doctor} names the bundle; olmcat never sends such a message");
        return Some(Trouble::lasting(
            Finding::error(Code::TooLarge, message).help(help),
        ));
    }
    if scene.overview.failing_catalogs.contains(id) {
        return None;
    }
    let detail = cause.rsplit_once(" desc = ").map_or(cause, |(_, end)| end);
    // An error about connecting stays for a moment after the catalog is READY, or has been deleted.
    let is_about_connecting = cause.contains("no registry client") || cause.contains("Unavailable");
    let finding = if is_about_connecting
        && (catalog.is_some() || scene.state.catalogs.is_complete())
    {
        let message = format!(
            "OLM has not resolved {} since it failed to list CatalogSource {id}: {detail}",
            scene.name
        );
        Finding::note(Code::Installing, message)
    } else {
        let message = format!(
            "OLM cannot list CatalogSource {id}, which stops every Subscription that can see it: {detail}"
        );
        Finding::error(Code::CatalogUnreachable, message)
    };
    let finding = finding.help(format!("check the server with {doctor}"));
    let has_just_changed = catalog.is_none() || is_about_connecting;
    let connected = catalog
        .filter(|_| is_about_connecting)
        .and_then(|one| one.observed_at());
    Some(Trouble::patient(finding, scene.stirred_at.max(connected)).doubted_if(has_just_changed))
}

fn constraint_failure(scene: &Scene, cause: &str) -> Option<Trouble> {
    let clauses = cause.trim_start_matches("constraints not satisfiable: ");
    let clauses: Vec<&str> = clauses.split(", ").collect();
    let unreferenced = Vec::from_iter(clauses.iter().copied().filter_map(unreferenced_csv));
    if !unreferenced.is_empty() {
        let orphan = unreferenced.into_iter().find(|csv| is_orphan(scene, csv))?;
        let made = scene.csv(orphan).and_then(|csv| csv.created_at());
        let subscribed = scene
            .subscriptions
            .iter()
            .map(|one| one.created_at())
            .max()
            .flatten();
        return Some(Trouble::settling(
            orphan_csv(scene, orphan),
            made.max(subscribed),
        ));
    }
    // While one CSV takes over from another, the resolver sees both, and fails. Each has a finding.
    if cause.contains("@existing/")
        && scene
            .csvs
            .iter()
            .any(|csv| !csv.is_copy() && csv.is_giving_way())
    {
        return None;
    }
    let finding = duplicate(scene)
        .or_else(|| upgrades::explain_failure(scene))
        .unwrap_or_else(|| by_words(scene, cause, &clauses));
    // OLM lets the condition stand while a plan runs, and for a moment after the last step.
    let is_first_word = scene
        .subscriptions
        .iter()
        .all(|one| one.status.current_csv.is_empty());
    Some(match is_first_word {
        true => Trouble::lasting(finding),
        false => Trouble::patient(finding, scene.stirred_at),
    })
}

fn duplicate(scene: &Scene) -> Option<Finding> {
    let mut subscriptions = Vec::from_iter(scene.subscriptions);
    subscriptions.sort_by_key(|one| (one.status.installed_csv.is_empty(), one.created_at()));
    let mut firsts = HashMap::new();
    let (first, second) = subscriptions
        .into_iter()
        .find_map(|one| Some((firsts.insert(&one.spec.package, one)?, one)))?;
    let message = format!(
        "the Subscriptions {} and {} both ask for the package {}, so OLM resolves nothing in {}",
        first.name(),
        second.name(),
        second.spec.package,
        scene.name
    );
    let loss = format!(
        "the Subscription {}, and no installed operator",
        second.name()
    );
    let fix = destroying(loss, scene.kubectl.on("delete", second, &[]));
    Some(
        Finding::error(Code::ResolutionFailed, message)
            .fix(format!("keep only {}", first.name()), fix),
    )
}

/// What can be told without the catalogs.
fn by_words(scene: &Scene, cause: &str, clauses: &[&str]) -> Finding {
    let namespace = scene.name;
    // A requirement is certainly unmet only if it is the only one, and no bundle excludes another.
    let excludes = cause.contains(" originate from package ") || cause.contains(" provide ");
    let requirements: Vec<_> = clauses.iter().copied().filter_map(requirement).collect();
    let (code, message, help) = match (&requirements[..], excludes) {
        ([(bundle, requirement)], false) if !cause.contains(" is deprecated") => (
            Code::UnmetDependency,
            format!(
                "{bundle} requires {requirement}, which no catalog that {namespace} can see supplies"
            ),
            "add a catalog that holds it, to this namespace or to OLM's global one",
        ),
        _ if cause.contains("unique replacement chain")
            || cause.contains("multiple channel heads") =>
        {
            (
                Code::MultipleHeads,
                format!("a channel that {namespace} uses has no single head: {cause}"),
                "`olmcat validate` on the catalog names the edge to add",
            )
        }
        _ if cause.contains("a cycle exists") || cause.contains("no channel heads") => (
            Code::Cycle,
            format!("a channel that {namespace} uses goes in a circle: {cause}"),
            "`olmcat validate` on the catalog names the edge to remove",
        ),
        _ if cause.contains("olm.constraint") => (
            Code::InvalidDependency,
            format!(
                "a bundle that {namespace} could install has a constraint that OLM cannot read: {cause}"
            ),
            "`olmcat validate` on the catalog names the bundle",
        ),
        _ if cause.starts_with("constraints not satisfiable") => (
            Code::ResolutionFailed,
            format!(
                "OLM finds no set of versions that satisfies every Subscription in {namespace}: {cause}"
            ),
            "change one of the Subscriptions that it names; with --catalog SOURCE, doctor names the cause",
        ),
        _ => (
            Code::ResolutionFailed,
            format!("OLM cannot resolve {namespace}: {cause}"),
            "mend what that names; OLM tries again by itself",
        ),
    };
    Finding::error(code, message).help(help)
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

fn orphan_csv(scene: &Scene, name: &str) -> Finding {
    let message = format!(
        "{name} is installed in {} but belongs to no Subscription, and keeps the others from resolving",
        scene.name
    );
    let finding = Finding::error(Code::OrphanCsv, message);
    let Some(csv) = scene.csv(name) else {
        let target = target::<InstalledCsv>(name);
        let delete = scene.kubectl.run(scene.name, &["delete", &target]);
        return finding.fix(
            "delete it",
            destroying(repairs::loss_of_csvs(&[name]), delete),
        );
    };
    let package = describe::operator(csv, None).package;
    let could_own = |one: &&Object<Subscription>| {
        is_unnoted(one, name) || one.spec.package == package && one.csv_names().next().is_none()
    };
    match scene.subscriptions.iter().find(could_own) {
        Some(heir) if csv.has_succeeded() => {
            let advice = format!(
                "it runs, so do not delete it: give it to the Subscription {}",
                heir.name()
            );
            finding.fix(
                advice,
                harmless(repairs::set_installed(scene, heir, Some(name))),
            )
        }
        _ => finding.fix(
            "delete it, and OLM installs what the Subscriptions ask for",
            repairs::delete_csv(scene, csv),
        ),
    }
}

/// OLM's text lags behind, after a slow upgrade by many minutes. The CSV is no orphan if it is gone by now, or if a Subscription is at
/// it, or is on its way to it or from it.
fn is_orphan(scene: &Scene, csv: &str) -> bool {
    let is_gone = scene.knows_all_csvs() && scene.csv(csv).is_none();
    let may_claim_it = |one: &Object<Subscription>| {
        one.has_wrong_type("/status/currentCSV") || one.has_wrong_type("/status/installedCSV")
    };
    !is_gone
        && scene.owner(csv).is_none_or(|owner| is_unnoted(owner, csv))
        && !scene.awaits_plan(csv)
        && !scene.subscriptions.iter().any(may_claim_it)
}

/// The resolver goes by `installedCSV` alone, which OLM writes only when the state changes.
fn is_unnoted(subscription: &Subscription, csv: &str) -> bool {
    let status = &subscription.status;
    status.state == "AtLatestKnown" && status.current_csv == csv && status.installed_csv.is_empty()
}
