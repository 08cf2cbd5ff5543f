//! Why Subscriptions do not get an InstallPlan. OLM says that only in the text of their conditions.

use super::{between, kubectl};
use crate::{
    catalog::{Code, Finding, ValueExt, kinds, suggest},
    cluster::state::{CATALOG, Object, PLAN, SUBSCRIPTION, State},
};

/// `failing` are the ids of catalogs that already have a finding.
pub fn check(state: &State, namespace: &str, failing: &[String], findings: &mut Vec<Finding>) {
    for subscription in state.within(SUBSCRIPTION, namespace) {
        let own = missing_catalog(state, subscription).or_else(|| unpacking(subscription));
        let own = own.map(|finding| {
            finding
                .in_package(subscription.spec("name"))
                .at(subscription.origin.at("/spec/source"))
        });
        findings.extend(own.or_else(|| failure(state, subscription, failing)));
    }
}

fn missing_catalog(state: &State, subscription: &Object) -> Option<Finding> {
    let (name, namespace) = (
        subscription.spec("source"),
        subscription.spec("sourceNamespace"),
    );
    let is_reported = subscription
        .condition("CatalogSourcesUnhealthy")
        .is_some_and(|found| {
            found["message"].text().ends_with("missing")
                || found["reason"] == "NoCatalogSourcesFound"
        });
    let exists = state.find(CATALOG, namespace, name).is_some();
    if exists
        && is_reported
        && namespace != subscription.namespace()
        && !["olm", "openshift-marketplace"].contains(&namespace)
    {
        let message = format!(
            "Subscription {} cannot see CatalogSource {namespace}/{name}, which is neither in its own namespace nor in OLM's global one",
            subscription.id()
        );
        return Some(Finding::error(Code::CatalogMissing, message).help(format!(
            "create the CatalogSource in {}",
            subscription.namespace()
        )));
    }
    (!exists && (is_reported || state.complete.contains(&CATALOG))).then(|| {
        let others: Vec<String> = state.all(CATALOG).map(Object::id).collect();
        let known = if others.is_empty() {
            String::new()
        } else {
            format!("; there is {}", suggest::list(others))
        };
        Finding::error(
            Code::CatalogMissing,
            format!(
                "Subscription {} names the CatalogSource {namespace}/{name}, which does not exist",
                subscription.id()
            ),
        )
        .help(format!(
            "create it, or correct spec.source and spec.sourceNamespace{known}"
        ))
    })
}

fn unpacking(subscription: &Object) -> Option<Finding> {
    let (id, package) = (subscription.id(), subscription.spec("name"));
    let jobs = kubectl(subscription.spec("sourceNamespace"), &["get", "jobs"]);
    match subscription.condition("BundleUnpackFailed").map(|failed| failed["message"].text()) {
        Some(message) if message.contains("too large") || message.contains("larger than max") => Some(
            Finding::error(Code::TooLarge, format!("the inline manifests of {package} are too large for an InstallPlan, so Subscription {id} never installs"))
                .help("serve the catalog with --slim, or publish the bundle with `olmcat image --bundle-image`; then delete the empty InstallPlans"),
        ),
        Some(message) => Some(
            Finding::error(Code::BundleUnpacking, format!("OLM could not unpack the bundle for Subscription {id}: {message}"))
                .help(format!("check that the cluster can pull the bundle image ({jobs}), then delete the failed Job and its ConfigMap")),
        ),
        None => subscription.condition("BundleUnpacking").map(|_| {
            Finding::warning(Code::BundleUnpacking, format!("Subscription {id} waits for a Job to pull and unpack its bundle image"))
                .help(format!("if this lasts, check that the cluster can pull the image: {jobs}"))
        }),
    }
}

fn failure(state: &State, subscription: &Object, failing: &[String]) -> Option<Finding> {
    let message = subscription.condition("ResolutionFailed")?["message"].text();
    let namespace = subscription.namespace();
    let finding = match between(message, "error using catalogsource ", ":") {
        Some(catalog) => catalog_failure(state, catalog, message, failing)?,
        None if message.contains("no operators found") => {
            return unknown_name(state, namespace, message, failing);
        }
        None => constraint_failure(state, namespace, message)?,
    };
    Some(finding.at(subscription.origin.at("/status/conditions")))
}

fn catalog_failure(state: &State, id: &str, message: &str, failing: &[String]) -> Option<Finding> {
    if let Some(size) = between(message, "larger than max (", " ") {
        let message = format!(
            "CatalogSource {id} sends a bundle of {size} bytes, over OLM's 4 MiB limit, which stops every Subscription that can see it"
        );
        return Some(Finding::error(Code::TooLarge, message).help(
            "`olmcat doctor grpc://ADDRESS` names the bundle; olmcat never sends such a message",
        ));
    }
    // Once the catalog is READY, a connection error is only left over from before.
    let is_about_connecting =
        message.contains("no registry client") || message.contains("Unavailable");
    let is_known = state.all(CATALOG).any(|catalog| catalog.id() == id);
    (!(failing.iter().any(|known| known == id) || is_about_connecting && is_known)).then(|| {
        Finding::error(
            Code::CatalogUnreachable,
            format!(
                "OLM cannot list CatalogSource {id}, which stops every Subscription that can see it: {}",
                message.rsplit(" desc = ").next().unwrap_or(message)
            ),
        )
        .help("check the server with `olmcat doctor grpc://ADDRESS`, or delete the CatalogSource")
    })
}

fn unknown_name(
    state: &State,
    namespace: &str,
    message: &str,
    failing: &[String],
) -> Option<Finding> {
    let name = between(message, "referenced by subscription ", ",")?;
    let culprit = state.find(SUBSCRIPTION, namespace, name);
    let catalog = culprit
        .map(|own| format!("{}/{}", own.spec("sourceNamespace"), own.spec("source")))
        .unwrap_or_else(|| "of that Subscription".to_owned());
    let package = between(message, "package ", " ").unwrap_or_default();
    let (code, key, wanted) =
        if let Some(csv) = between(message, "no operators found with name ", " ") {
            (
                Code::UnknownStartingCsv,
                "startingCSV",
                format!(
                    "a CSV named {csv} in channel {}",
                    between(message, "in channel ", " ").unwrap_or_default()
                ),
            )
        } else if let Some(channel) = between(message, "no operators found in channel ", " ") {
            (
                Code::UnknownChannel,
                "channel",
                format!("a channel {channel} in package {package}"),
            )
        } else if message.contains("no operators found in package") {
            (
                Code::UnknownPackage,
                "name",
                format!("a package named {package}"),
            )
        } else if failing.contains(&catalog)
            || culprit.is_some_and(|own| missing_catalog(state, own).is_some())
        {
            return None;
        } else {
            (
                Code::UnknownPackage,
                "source",
                "anything that OLM can install".to_owned(),
            )
        };
    let listing = if code == Code::UnknownPackage {
        String::new()
    } else {
        format!(" --package {}", suggest::word(package))
    };
    let finding = Finding::error(
        code,
        format!("Subscription {namespace}/{name} asks for {wanted}, which the catalog {catalog} does not have"),
    )
    .help(format!("correct spec.{key}; `olmcat list SOURCE{listing}` shows what there is"));
    let origin = culprit
        .map(|own| own.origin.at(format!("/spec/{key}")))
        .unwrap_or_default();
    Some(Finding {
        package: culprit.map(|own| own.spec("name").to_owned()),
        ..finding.at(origin)
    })
}

fn constraint_failure(state: &State, namespace: &str, message: &str) -> Option<Finding> {
    let clauses = || {
        message
            .trim_start_matches("constraints not satisfiable: ")
            .split(", ")
    };
    let orphans = clauses().filter_map(|clause| {
        clause
            .strip_prefix("clusterserviceversion ")?
            .strip_suffix(" exists and is not referenced by a subscription")
    });
    let orphans: Vec<&str> = orphans.collect();
    if let Some(csv) = orphans
        .iter()
        .find(|csv| !is_claimed(state, namespace, csv))
    {
        let message = format!(
            "{csv} is installed in {namespace} but belongs to no Subscription, and blocks the one that wants its package or APIs"
        );
        return Some(Finding::error(Code::OrphanCsv, message).help(format!(
            "delete it, and OLM installs it afresh; its custom resources stay: {}",
            kubectl(namespace, &["delete", "csv", csv])
        )));
    }
    // While one CSV takes over from another, OLM briefly sees both.
    let is_changing = state
        .within(kinds::CSV, namespace)
        .any(|csv| ["Replacing", "Deleting"].contains(&csv.status("phase")))
        || state
            .within(PLAN, namespace)
            .any(|plan| plan.status("phase") == "Installing");
    let unmet = clauses()
        .find(|clause| clause.starts_with("bundle ") && clause.contains(" requires an operator "));
    Some(match unmet.and_then(|clause| clause["bundle ".len()..].split_once(" requires an operator ")) {
        _ if !orphans.is_empty() => return None,
        Some((bundle, need)) => {
            let need = need
                .replace("with package: ", "package ")
                .replace(" and with version in range:", "")
                .replace("providing an API with ", "the API with ");
            Finding::error(
                Code::UnmetDependency,
                format!("{bundle} requires {need}, which no catalog that {namespace} can see supplies"),
            )
            .help("add a catalog that holds it, to this namespace or to OLM's global one")
        }
        None if message.contains("channel heads") || message.contains("unique replacement chain") => Finding::error(
            Code::MultipleHeads,
            format!("a channel that {namespace} uses has no single head: {message}"),
        )
        .help("`olmcat validate` on the catalog names the edge to add"),
        None if message.contains("cycle") => {
            Finding::error(Code::Cycle, format!("a channel that {namespace} uses goes in a circle: {message}"))
                .help("`olmcat validate` on the catalog names the edge to remove")
        }
        None if is_changing => return None,
        None => Finding::error(
            Code::ResolutionFailed,
            format!("OLM finds no set of versions that satisfies every Subscription in {namespace}: {message}"),
        )
        .help("remove or change one of the Subscriptions that it names"),
    })
}

/// Whether a Subscription is at this CSV, or is on its way to or from it.
fn is_claimed(state: &State, namespace: &str, csv: &str) -> bool {
    let replaces = |newer: &str, older: &str| {
        state
            .find(kinds::CSV, namespace, newer)
            .is_some_and(|found| found.spec("replaces") == older)
    };
    let is_gone =
        state.complete.contains(&kinds::CSV) && state.find(kinds::CSV, namespace, csv).is_none();
    is_gone
        || state.within(SUBSCRIPTION, namespace).any(|own| {
            let mut known = [own.status("currentCSV"), own.status("installedCSV")]
                .into_iter()
                .filter(|name| !name.is_empty());
            known.any(|name| name == csv || replaces(name, csv) || replaces(csv, name))
        })
}
