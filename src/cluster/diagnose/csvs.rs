//! Why an installed CSV does not run.

use super::{in_package_of, kubectl};
use crate::{
    cluster::{object::Object, state::State},
    finding::{Code, Finding},
    json::located,
    kube::{
        csv::CrdDescription,
        kinds,
        olm::{InstallPlan, InstalledCsv, RequirementStatus, Subscription},
    },
    wording,
};

const SERVICE_ACCOUNT: &str = "ServiceAccount";

pub fn check(
    state: &State,
    namespace: &str,
    unfinished_plans: &[&InstallPlan],
    findings: &mut Vec<Finding>,
) {
    for csv in state.csvs.within(namespace) {
        let owner = owner(state, csv);
        let waits_for_plan = unfinished_plans
            .iter()
            .any(|plan| plan.installs(csv.name()));
        let has_failed_plan = owner.is_some_and(|owner| {
            owner.status.current_csv == csv.name() && owner.condition("InstallPlanFailed").is_some()
        });
        if waits_for_plan || has_failed_plan || repeats_its_original(state, csv) {
            continue;
        }
        let finding = match csv.status.phase.as_str() {
            "Pending" => pending(state, csv),
            "Failed" => Some(failed(csv)),
            "Installing" => Some(installing(csv)),
            _ => None,
        };
        if let Some(finding) = finding {
            let finding = in_package_of(owner, finding.in_bundle(csv.name()));
            findings.push(csv.blame("/status/phase", finding));
        }
    }
}

/// The Subscription that has installed a CSV, or is heading for it.
pub fn owner<'a>(
    state: &'a State,
    csv: &'a Object<InstalledCsv>,
) -> Option<&'a Object<Subscription>> {
    let mut subscriptions = state.subscriptions.within(csv.namespace());
    subscriptions.find(|subscription| subscription.csv_names().any(|name| name == csv.name()))
}

fn repeats_its_original(state: &State, csv: &Object<InstalledCsv>) -> bool {
    let mut others = state.csvs.all();
    csv.is_copy() && others.any(|other| other.name() == csv.name() && !other.is_copy())
}

fn installing(csv: &Object<InstalledCsv>) -> Finding {
    let message = format!("{} is starting: {}", csv.id(), csv.status.message);
    let get_pods = kubectl(csv.namespace(), &["get", "pods"]);
    let help = format!("if this lasts, look at its pods: {get_pods}");
    Finding::note(Code::Installing, message).help(help)
}

fn failed(csv: &Object<InstalledCsv>) -> Finding {
    let id = csv.id();
    let reason = &csv.status.reason;
    let cause = &csv.status.message;
    if reason == "UnsupportedOperatorGroup" {
        let supported = csv.spec.install_modes.iter().filter(|mode| mode.supported);
        let modes = wording::list(supported.map(|mode| &mode.name));
        let message = format!("the OperatorGroup does not fit {id}: {cause}");
        let help = format!(
            "it supports {modes}: change the group's targetNamespaces (none means all), \
             or use another namespace"
        );
        return Finding::error(Code::UnsupportedInstallMode, message).help(help);
    }
    let message = format!("{id} has failed ({reason}): {cause}");
    let describe = kubectl(csv.namespace(), &["describe", "csv", csv.name()]);
    let help = format!("look at its pods and events: {describe}");
    Finding::error(Code::InstallFailed, message).help(help)
}

/// OLM makes the service accounts and their rights last, so they are the cause only if nothing
/// else is missing.
fn pending(state: &State, csv: &Object<InstalledCsv>) -> Option<Finding> {
    let unmet = unmet_requirements(state, csv);
    cluster_too_old(csv, &unmet)
        .or_else(|| missing_own_crds(csv, &unmet))
        .or_else(|| missing_dependencies(csv, &unmet))
        .or_else(|| missing_account(csv, &unmet))
}

fn unmet_requirements<'a>(
    state: &State,
    csv: &'a Object<InstalledCsv>,
) -> Vec<&'a RequirementStatus> {
    // The CSV's status lags behind, so it may still miss what its plan has just created.
    let is_planned = |requirement: &RequirementStatus| {
        state
            .plans
            .within(csv.namespace())
            .filter(|plan| plan.installs(csv.name()))
            .flat_map(|plan| &plan.status.steps)
            .map(|step| &step.resource)
            .any(|planned| planned.kind == requirement.kind && planned.name == requirement.name)
    };
    let mut unmet = Vec::new();
    for (pointer, requirement) in located("/status/requirementStatus", &csv.status.requirements) {
        let is_lost = |field| csv.has_wrong_type(&format!("{pointer}/{field}"));
        let is_readable = !["kind", "name", "status"].into_iter().any(is_lost);
        if is_readable && requirement.status != "Present" && !is_planned(requirement) {
            unmet.push(requirement);
        }
    }
    unmet
}

fn cluster_too_old(csv: &Object<InstalledCsv>, unmet: &[&RequirementStatus]) -> Option<Finding> {
    let mut causes = unmet.iter().map(|requirement| &requirement.message);
    let cause = causes.find(|cause| {
        cause.contains("minKubeVersion") || cause.contains("version parsing error")
    })?;
    let message = format!("{} stays Pending: {cause}", csv.id());
    let help = "install an older version of the operator, or upgrade the cluster";
    Some(Finding::error(Code::MinKubeVersion, message).help(help))
}

fn missing_own_crds(csv: &Object<InstalledCsv>, unmet: &[&RequirementStatus]) -> Option<Finding> {
    if csv.has_wrong_type("/spec/customresourcedefinitions/required") {
        return None;
    }
    let missing: Vec<&str> = missing_crds(unmet)
        .filter(|name| !comes_from_another(csv, name))
        .collect();
    if missing.is_empty() {
        return None;
    }
    let message = format!(
        "{} stays Pending, because the CRD {} that it owns was never installed",
        csv.id(),
        wording::list(missing)
    );
    Some(Finding::error(Code::OwnedCrdMissing, message).help(
        "the bundle lacks it, or its InstallPlan failed: \
         `olmcat validate SOURCE --kube-version X.Y` tells which",
    ))
}

/// This runs only if none of the missing CRDs is known to be the CSV's own.
fn missing_dependencies(
    csv: &Object<InstalledCsv>,
    unmet: &[&RequirementStatus],
) -> Option<Finding> {
    let mut missing: Vec<String> = missing_crds(unmet)
        .map(|name| format!("the CRD {name}"))
        .collect();
    for requirement in unmet {
        if ![SERVICE_ACCOUNT, kinds::CSV, kinds::CRD].contains(&&*requirement.kind) {
            missing.push(format!("{} {}", requirement.kind, requirement.name));
        }
    }
    if missing.is_empty() {
        return None;
    }
    let message = format!(
        "{} stays Pending until the cluster has {}",
        csv.id(),
        wording::list(missing)
    );
    Some(Finding::error(Code::UnmetDependency, message).help("install what provides that"))
}

fn missing_account(csv: &Object<InstalledCsv>, unmet: &[&RequirementStatus]) -> Option<Finding> {
    let account = unmet.iter().find(|item| item.kind == SERVICE_ACCOUNT)?;
    let message = format!(
        "{} waits for the ServiceAccount {} and its rights",
        csv.id(),
        account.name
    );
    let help =
        "an InstallPlan creates them: install through a Subscription, not by applying the CSV";
    Some(Finding::warning(Code::MissingServiceAccount, message).help(help))
}

fn missing_crds<'a>(unmet: &[&'a RequirementStatus]) -> impl Iterator<Item = &'a str> {
    let crds = unmet.iter().filter(|item| item.kind == kinds::CRD);
    crds.map(|crd| crd.name.as_str())
}

/// Whether the CSV requires this CRD and does not own it as well.
fn comes_from_another(csv: &InstalledCsv, crd: &str) -> bool {
    let is_among = |listed: &[CrdDescription]| listed.iter().any(|item| item.name == crd);
    is_among(&csv.spec.crds.required) && !is_among(&csv.spec.crds.owned)
}
