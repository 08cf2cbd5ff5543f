//! Says whether OLM's objects are healthy, under way or stuck, and finds the root causes.
//!
//! A namespace is healthy if each catalog that it sees is READY, and each Subscription has the CSV
//! that it should have, in the phase Succeeded. Anything else is a [`Trouble`], with or without a
//! known cause. The checks run in the order that OLM works in, and each passes over the symptoms of
//! what an earlier one has named.

mod addresses;
mod catalogs;
mod csvs;
mod groups;
mod names;
mod operators;
mod overview;
mod plans;
mod pods;
mod repairs;
mod requirements;
mod resolution;
mod rights;
mod run;
mod scene;
mod subscriptions;
mod trouble;
mod unpacking;
mod upgrades;
mod v1;

use std::{collections::BTreeSet, time::Duration};

use self::{
    overview::Overview,
    scene::Scene,
    trouble::{Patience, Trouble},
};
pub use self::{
    pods::Report as PodReport,
    run::{Options, diagnose_cluster, diagnose_files},
    trouble::{Diagnosis, Health},
    v1::OpenImage,
};
use super::{
    contents::{Contents, Unknown},
    object::Object,
    state::State,
};
use crate::{
    finding::{Code, Finding},
    kube::olm::{Deployment, Kind},
};

/// A step that has made no progress for this long is stuck, unless the user says otherwise.
pub const USUAL_PATIENCE: Duration = Duration::from_secs(25);

/// For a caller that has its own time limit: a step is never stuck, but a known cause is an error
/// as soon as it is for `doctor`.
pub(super) fn causes(state: &State) -> Vec<Finding> {
    let patience = Patience {
        with_causes: USUAL_PATIENCE,
        with_steps: Duration::MAX,
    };
    diagnose(state, &Unknown, &v1::Content::default(), patience).findings
}

fn diagnose(
    state: &State,
    contents: &dyn Contents,
    content: &v1::Content,
    patience: Patience,
) -> Diagnosis {
    let mut diagnosis = Diagnosis::new(state);
    let mut add = |troubles: Vec<Trouble>| diagnosis.judge(troubles, state, patience);
    add(Vec::from_iter(state.forbidden().map(Trouble::lasting)));
    add(olm_down(state));
    let (troubles, failing_catalogs) = catalogs::check(state);
    add(troubles);
    let overview = Overview::new(state, failing_catalogs);

    let mut namespaces = BTreeSet::from_iter(state.subscriptions.namespaces());
    namespaces.extend(state.groups.namespaces());
    namespaces.extend(state.plans.namespaces());
    namespaces.extend(state.csvs.namespaces());
    for namespace in namespaces {
        add(check(&Scene::new(state, namespace, contents, &overview)));
    }
    add(Vec::from_iter(
        without_namespace(state).map(Trouble::lasting),
    ));
    add(v1::check(state, content));
    diagnosis
}

fn check(scene: &Scene) -> Vec<Trouble> {
    let mut troubles = Vec::from_iter(scene.wrong_types().into_iter().map(Trouble::lasting));
    // Each of these holds up every Subscription of the namespace.
    let mut obstacles = subscriptions::missing_catalogs(scene);
    obstacles.extend(unpacking::check(scene).or_else(|| resolution::check(scene)));
    let group_fault = groups::check(scene);
    let is_held_up = !obstacles.is_empty() || scene.sees_failing_catalog();
    troubles.extend(obstacles);
    troubles.extend(subscriptions::remarks(scene));
    if let Some(fault) = group_fault {
        troubles.push(fault);
        return troubles;
    }

    troubles.extend(plans::check(scene));
    troubles.extend(csvs::check(scene));
    troubles.extend(subscriptions::check(scene, is_held_up));
    if !is_held_up && troubles.iter().all(Trouble::is_remark) {
        troubles.extend(csvs::unexplained(scene));
    }
    if !is_held_up && scene.is_at_rest() {
        troubles.extend(subscriptions::unsaved_catalog(scene));
        troubles.extend(upgrades::check(scene));
    }
    troubles
}

/// Without OLM nothing changes, so all that its objects say may be out of date.
fn olm_down(state: &State) -> Vec<Trouble> {
    let trouble = |deployment: &Object<Deployment>| {
        let message = format!(
            "OLM's own Deployment {} has no pod that is ready",
            deployment.id()
        );
        let finding = deployment.blame("/status", Finding::error(Code::OlmDown, message));
        let finding = match deployment.spec.replicas {
            Some(0) => repairs::scale_up(&state.kubectl, deployment, finding),
            _ => finding.help(format!(
                "look at it: {}",
                state.kubectl.on("describe", deployment, &[])
            )),
        };
        let changes = deployment
            .status
            .conditions
            .iter()
            .filter(|one| one.kind == "Available");
        let since = changes.filter_map(|one| one.since()).max();
        Trouble::patient(finding, since.max(deployment.created_at()))
    };
    state.olm_without_pods().map(trouble).collect()
}

/// The faults of the objects that no namespace's check has met.
fn without_namespace(state: &State) -> impl Iterator<Item = Finding> {
    fn of<K: Kind>(objects: &[Object<K>]) -> impl Iterator<Item = Finding> {
        let lost = objects
            .iter()
            .filter(|one| one.has_wrong_type("/metadata/namespace"));
        lost.flat_map(Object::wrong_types)
    }
    of(state.subscriptions.all())
        .chain(of(state.groups.all()))
        .chain(of(state.plans.all()))
        .chain(of(state.csvs.all()))
}

/// The part of `message` between two texts. It runs to the end if `after` is absent.
fn between<'a>(message: &'a str, before: &str, after: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(before)?;
    Some(rest.split_once(after).map_or(rest, |(found, _)| found))
}
