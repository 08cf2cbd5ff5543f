//! Finds the root causes of a stuck install in OLM's objects.
//!
//! The steps run in the order that OLM works in: catalogs, resolution, the OperatorGroup,
//! InstallPlans and CSVs. Each step passes over the symptoms of what an earlier one has named.

mod catalogs;
mod csvs;
mod groups;
mod plans;
mod resolution;
mod subscriptions;

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{client::Cluster, error::Error, object::Object, state::State};
use crate::{
    catalog::Catalogs,
    finding::Finding,
    kube::{
        Manifest, api_group,
        olm::{self, Subscription},
    },
    plan::Resolver,
    source::Plain,
    wording,
};

pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// Says what was looked at, such as `1 Subscription, 2 CatalogSources and ...`.
    pub subject: String,
}

/// Diagnoses one namespace of a live cluster, or all of them. It changes nothing.
pub async fn diagnose_cluster(
    cluster: &Cluster,
    namespace: Option<&str>,
    catalogs: &Catalogs<'_>,
) -> Result<Diagnosis, Error> {
    let state = State::read(cluster, namespace).await?;
    let place = namespace.unwrap_or("all namespaces");
    Ok(Diagnosis {
        findings: diagnose(&state, &explanations(&state, catalogs)?),
        subject: format!("{} in {place}", contents(&state)),
    })
}

/// Diagnoses objects that were saved from a cluster. The findings of reading them come first.
pub fn diagnose_files(files: &Plain, catalogs: &Catalogs) -> Result<Diagnosis, Error> {
    let is_of_olm = |manifest: &Manifest| api_group(manifest.api_version()) == Some(olm::GROUP);
    // A file that does not parse may well hold OLM's objects, and its error says more.
    if !files.manifests.iter().any(is_of_olm) && !files.findings.iter().any(Finding::is_error) {
        return Err(Error::NothingSaved);
    }
    let state = State::from_saved(&files.manifests);
    let mut findings = files.findings.clone();
    findings.extend(diagnose(&state, &explanations(&state, catalogs)?));
    files.locate(&mut findings);
    Ok(Diagnosis {
        findings,
        subject: contents(&state),
    })
}

fn contents(state: &State) -> String {
    wording::list([
        state.subscriptions.tally(),
        state.catalogs.tally(),
        state.csvs.tally(),
    ])
}

/// What the resolver says of each namespace that OLM cannot resolve.
fn explanations<'a>(
    state: &'a State,
    catalogs: &Catalogs,
) -> Result<HashMap<&'a str, Finding>, Error> {
    let mut resolver = Resolver::new(catalogs);
    let mut found = HashMap::new();
    for namespace in BTreeSet::from_iter(state.subscriptions.namespaces()) {
        let explanation = resolution::explanation(state, namespace, &mut resolver)?;
        found.extend(explanation.map(|finding| (namespace, finding)));
    }
    Ok(found)
}

pub(super) fn diagnose(state: &State, explanations: &HashMap<&str, Finding>) -> Vec<Finding> {
    let mut findings = Vec::from_iter(state.forbidden());
    wrong_types(state, &mut findings);
    let failing_catalogs = catalogs::check(state, &mut findings);

    let mut namespaces = BTreeSet::from_iter(state.subscriptions.namespaces());
    namespaces.extend(state.plans.namespaces());
    namespaces.extend(state.csvs.namespaces());
    for namespace in namespaces {
        subscriptions::check(
            state,
            namespace,
            &failing_catalogs,
            explanations.get(namespace),
            &mut findings,
        );
        if let Some(finding) = groups::fault(state, namespace) {
            findings.push(finding);
            continue;
        }
        let unfinished_plans = plans::check(state, namespace, &mut findings);
        csvs::check(state, namespace, &unfinished_plans, &mut findings);
    }

    // OLM repeats the failure of a namespace on each of its Subscriptions.
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.message.clone()));
    findings
}

/// Catalogs and their pods are left to `catalogs`, which knows which of them matter.
fn wrong_types(state: &State, findings: &mut Vec<Finding>) {
    for subscription in state.subscriptions.all() {
        for finding in subscription.wrong_types() {
            findings.push(in_package_of(Some(subscription), finding));
        }
    }
    findings.extend(state.groups.all().flat_map(Object::wrong_types));
    findings.extend(state.plans.all().flat_map(Object::wrong_types));
    for csv in state.csvs.all() {
        for finding in csv.wrong_types() {
            let owner = csvs::owner(state, csv);
            findings.push(in_package_of(owner, finding.in_bundle(csv.name())));
        }
    }
}

/// Gives a finding the package that a Subscription asks for, if that is known.
fn in_package_of(subscription: Option<&Object<Subscription>>, finding: Finding) -> Finding {
    match subscription.map(|subscription| &subscription.spec.package) {
        Some(package) if !package.is_empty() => finding.in_package(package),
        _ => finding,
    }
}

/// The part of `message` between two texts. It runs to the end if `after` is absent.
fn between<'a>(message: &'a str, before: &str, after: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(before)?;
    Some(rest.split_once(after).map_or(rest, |(found, _)| found))
}

/// A kubectl command for the user to paste into a shell.
fn kubectl(namespace: &str, arguments: &[&str]) -> String {
    let mut command = format!("kubectl -n {}", wording::word(namespace));
    for argument in arguments {
        command.push(' ');
        command.push_str(&wording::word(argument));
    }
    command
}
