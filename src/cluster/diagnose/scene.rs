//! One namespace, with the ties between its objects worked out once.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use jiff::Timestamp;

use super::overview::Overview;
use crate::{
    cluster::{contents::Contents, kubectl::Kubectl, object::Object, state::State},
    finding::Finding,
    kube::olm::{InstallPlan, InstalledCsv, Kind, OperatorGroup, Pod, Subscription},
};

pub struct Scene<'a> {
    pub state: &'a State,
    pub name: &'a str,
    pub contents: &'a dyn Contents,
    pub kubectl: &'a Kubectl,
    pub subscriptions: &'a [Object<Subscription>],
    pub groups: &'a [Object<OperatorGroup>],
    pub csvs: &'a [Object<InstalledCsv>],
    /// The plans that have not completed, and that hold something up, with those who wait for each.
    pub open_plans: Vec<(&'a Object<InstallPlan>, Vec<&'a Object<Subscription>>)>,
    /// When anything last happened here that gives OLM cause to resolve again.
    pub stirred_at: Option<Timestamp>,
    /// The same, or else when OLM last connected to a catalog that is followed here. OLM renews
    /// that time for other reasons too, so it counts only for a step that has not failed.
    pub prompted_at: Option<Timestamp>,
    /// Whether any CSV here has succeeded and is no copy.
    pub runs_an_operator: bool,
    pub overview: &'a Overview<'a>,
    /// The install modes that every operator here supports, once a check has needed them.
    pub common_modes: OnceCell<Vec<&'static str>>,
    /// The CSVs that the open plans install. One that exists does not wait for an approval.
    awaited: HashSet<&'a str>,
    /// By the name of a CSV that it has installed or is heading for.
    owners: HashMap<&'a str, &'a Object<Subscription>>,
    /// By the name of the CSV that it replaces.
    successors: HashMap<&'a str, &'a Object<InstalledCsv>>,
    /// By the name of their Deployment.
    pods: HashMap<&'a str, Vec<&'a Object<Pod>>>,
}

impl<'a> Scene<'a> {
    pub fn new(
        state: &'a State,
        name: &'a str,
        contents: &'a dyn Contents,
        overview: &'a Overview<'a>,
    ) -> Self {
        let (subscriptions, csvs) = (state.subscriptions.within(name), state.csvs.within(name));
        let mut owners = HashMap::new();
        for subscription in subscriptions.iter().rev() {
            owners.extend(subscription.csv_names().map(|csv| (csv, subscription)));
        }
        let replacing = csvs
            .iter()
            .filter(|csv| !csv.is_copy() && csv.spec.replaces != csv.name());
        let mut pods: HashMap<_, Vec<_>> = HashMap::new();
        for pod in state.pods.within(name) {
            pods.entry(pod.deployment().unwrap_or(""))
                .or_default()
                .push(pod);
        }
        let open_plans = open_plans(state, name);
        let awaited = open_plans.iter().flat_map(|(plan, _)| {
            let names = plan.spec.csv_names.iter();
            names.filter(|csv| !plan.awaits_approval() || state.csvs.find(name, csv).is_none())
        });
        let stirred_at = stirred_at(state, name);
        let followed = subscriptions.iter().map(|one| &one.spec);
        let followed =
            followed.filter_map(|spec| state.catalogs.find(&spec.source_namespace, &spec.source));
        let connected_at = followed.filter_map(|one| one.observed_at()).max();
        Self {
            state,
            name,
            contents,
            kubectl: &state.kubectl,
            subscriptions,
            groups: state.groups.within(name),
            csvs,
            awaited: awaited.map(String::as_str).collect(),
            open_plans,
            stirred_at,
            prompted_at: stirred_at.max(connected_at),
            runs_an_operator: csvs.iter().any(|csv| csv.has_succeeded() && !csv.is_copy()),
            overview,
            common_modes: OnceCell::new(),
            owners,
            successors: replacing.map(|csv| (&*csv.spec.replaces, csv)).collect(),
            pods,
        }
    }

    pub fn csv(&self, name: &str) -> Option<&'a Object<InstalledCsv>> {
        self.state.csvs.find(self.name, name)
    }

    pub fn plan(&self, name: &str) -> Option<&'a Object<InstallPlan>> {
        self.state.plans.find(self.name, name)
    }

    /// Whether a CSV that is not here is known not to exist. Files that hold some are taken to hold all.
    pub fn knows_all_csvs(&self) -> bool {
        self.state.csvs.is_complete() || !self.csvs.is_empty()
    }

    /// The Subscription that has installed a CSV, or is heading for it or away from it.
    pub fn owner(&self, csv: &str) -> Option<&'a Object<Subscription>> {
        let of_successor = || self.owners.get(self.successor(csv)?.name());
        let of_predecessor = || self.owners.get(&*self.csv(csv)?.spec.replaces);
        self.owners
            .get(csv)
            .or_else(of_successor)
            .or_else(of_predecessor)
            .copied()
    }

    pub fn successor(&self, csv: &str) -> Option<&'a Object<InstalledCsv>> {
        self.successors.get(csv).copied()
    }

    pub fn predecessor(&self, csv: &InstalledCsv) -> Option<&'a Object<InstalledCsv>> {
        let found = self.csv(&csv.spec.replaces);
        found.filter(|old| {
            !old.name().is_empty() && Some(old.name()) != csv.metadata.name.as_deref()
        })
    }

    /// Whether an InstallPlan that has a finding of its own is still to install this CSV.
    pub fn awaits_plan(&self, csv: &str) -> bool {
        self.awaited.contains(csv)
    }

    /// Whether OLM has nothing in hand here, and calls every Subscription up to date.
    pub fn is_at_rest(&self) -> bool {
        let is_done = |one: &Object<Subscription>| {
            let csv = self.csv(&one.status.current_csv);
            one.status.state == "AtLatestKnown" && csv.is_some_and(|csv| csv.has_succeeded())
        };
        // A plan makes the next CSV before the Subscription says that there is one.
        let is_settled = |csv: &Object<InstalledCsv>| {
            csv.is_copy() || csv.has_succeeded() && self.successor(csv.name()).is_none()
        };
        self.open_plans.is_empty()
            && self.subscriptions.iter().all(is_done)
            && self.csvs.iter().all(is_settled)
    }

    pub fn pods_of(&self, deployment: &str) -> &[&'a Object<Pod>] {
        self.pods.get(deployment).map_or(&[], Vec::as_slice)
    }

    pub fn sees_failing_catalog(&self) -> bool {
        let seen = self
            .state
            .catalogs_seen_from(self.name)
            .into_iter()
            .map(Object::id);
        let followed = self.subscriptions.iter().map(|one| one.catalog_id());
        seen.chain(followed)
            .any(|id| self.overview.failing_catalogs.contains(&id))
    }

    /// Makes a finding one about a CSV, and about its package if that is known.
    pub fn blame_csv(&self, csv: &Object<InstalledCsv>, finding: Finding) -> Finding {
        let finding = in_package_of(self.owner(csv.name()), finding.in_bundle(csv.name()));
        csv.blame("/status/phase", finding)
    }

    /// Catalogs and their pods are left to their own check, which knows which of them matter.
    pub fn wrong_types(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for subscription in self.subscriptions {
            let faults = subscription.wrong_types().into_iter();
            findings.extend(faults.map(|finding| in_package_of(Some(subscription), finding)));
        }
        findings.extend(self.groups.iter().flat_map(Object::wrong_types));
        findings.extend(
            self.state
                .plans
                .within(self.name)
                .iter()
                .flat_map(Object::wrong_types),
        );
        for csv in self.csvs {
            let faults = csv
                .wrong_types()
                .into_iter()
                .map(|finding| finding.in_bundle(csv.name()));
            findings.extend(faults.map(|finding| in_package_of(self.owner(csv.name()), finding)));
        }
        findings
    }

    /// Where to look when OLM does not move. `deployment` is the one of its own that should.
    pub fn see_log(&self, deployment: &str) -> String {
        let logs = self.kubectl.run(
            self.overview.olm_namespace,
            &["logs", &format!("deployments.apps/{deployment}")],
        );
        format!(
            "check that OLM runs, and search its log for {}: {logs}",
            self.name
        )
    }
}

/// Gives a finding the package that a Subscription asks for, if that is known.
pub fn in_package_of(subscription: Option<&Object<Subscription>>, finding: Finding) -> Finding {
    match subscription.map(|subscription| &subscription.spec.package) {
        Some(package) if !package.is_empty() => finding.in_package(package),
        _ => finding,
    }
}

/// Makes a finding one about a Subscription, at the place that the JSON pointer names.
pub fn blame(subscription: &Object<Subscription>, pointer: &str, finding: Finding) -> Finding {
    subscription.blame(pointer, in_package_of(Some(subscription), finding))
}

fn open_plans<'a>(
    state: &'a State,
    namespace: &str,
) -> Vec<(&'a Object<InstallPlan>, Vec<&'a Object<Subscription>>)> {
    let subscriptions = state.subscriptions.within(namespace);
    let mut by_plan: HashMap<&str, Vec<_>> = HashMap::new();
    for subscription in subscriptions {
        by_plan
            .entry(subscription.plan_name())
            .or_default()
            .push(subscription);
    }
    // OLM leaves old plans behind, and one that no Subscription waits for does no harm.
    let are_all_known = (!subscriptions.is_empty() || state.subscriptions.is_complete())
        && !subscriptions
            .iter()
            .any(|one| one.has_wrong_type("/status/installPlanRef"));
    let mut open = Vec::new();
    for plan in state
        .plans
        .within(namespace)
        .iter()
        .filter(|plan| !plan.is_complete())
    {
        let mut waiting = by_plan.remove(plan.name()).unwrap_or_default();
        waiting.retain(|subscription| {
            plan.installs(&subscription.status.current_csv)
                || plan.has_wrong_type("/spec/clusterServiceVersionNames")
                || subscription.has_wrong_type("/status/currentCSV")
        });
        if !waiting.is_empty() || !are_all_known {
            open.push((plan, waiting));
        }
    }
    open
}

/// Only what happens once counts, so that a loop cannot pass for progress.
fn stirred_at(state: &State, namespace: &str) -> Option<Timestamp> {
    let subscriptions = state
        .subscriptions
        .within(namespace)
        .iter()
        .map(|one| one.edited_at());
    let groups = state
        .groups
        .within(namespace)
        .iter()
        .map(|one| one.edited_at());
    let catalogs = state.catalogs_seen_from(namespace).into_iter();
    let catalogs = catalogs.map(|one| one.edited_at());
    let plans = state
        .plans
        .within(namespace)
        .iter()
        .filter(|one| !one.status.phase.is_empty());
    let csvs = state
        .csvs
        .within(namespace)
        .iter()
        .filter(|one| !one.is_copy());
    let times = subscriptions.chain(groups).chain(catalogs);
    let times = times.chain(plans.map(|one| one.advanced_at()));
    times
        .chain(csvs.map(|one| one.advanced_at()))
        .max()
        .flatten()
}
