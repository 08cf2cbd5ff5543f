//! Why an installed CSV does not run.

use super::kubectl;
use crate::{
    catalog::{Code, Finding, ValueExt, csv, kinds, suggest},
    cluster::state::{Object, PLAN, SUBSCRIPTION, State},
};

pub fn check(state: &State, namespace: &str, unfinished: &[&Object], findings: &mut Vec<Finding>) {
    for csv in state.within(kinds::CSV, namespace) {
        let is_copy = |csv: &Object| csv.status("reason") == "Copied";
        let has_original = || {
            state
                .all(kinds::CSV)
                .any(|other| other.name() == csv.name() && !is_copy(other))
        };
        let owner = state.within(SUBSCRIPTION, namespace).find(|own| {
            [own.status("currentCSV"), own.status("installedCSV")].contains(&csv.name())
        });
        let is_explained = unfinished.iter().any(|plan| plan.plans(csv.name()))
            || owner.is_some_and(|own| {
                own.status("currentCSV") == csv.name()
                    && own.condition("InstallPlanFailed").is_some()
            });
        if is_explained || is_copy(csv) && has_original() {
            continue;
        }
        let finding = match csv.status("phase") {
            "Pending" => unmet_requirement(state, csv),
            "Failed" => Some(failure(csv)),
            "Installing" => Some(
                Finding::note(
                    Code::Installing,
                    format!("{} is starting: {}", csv.id(), csv.status("message")),
                )
                .help(format!(
                    "if this lasts, look at its pods: {}",
                    kubectl(namespace, &["get", "pods"])
                )),
            ),
            _ => None,
        };
        let package = owner.map(|own| own.spec("name").to_owned());
        findings.extend(finding.map(|finding| {
            Finding {
                package,
                ..finding
                    .in_bundle(csv.name())
                    .at(csv.origin.at("/status/phase"))
            }
        }));
    }
}

fn failure(csv: &Object) -> Finding {
    let (id, message) = (csv.id(), csv.status("message"));
    if csv.status("reason") == "UnsupportedOperatorGroup" {
        let modes = suggest::list(csv::install_modes(&csv.value));
        return Finding::error(Code::UnsupportedInstallMode, format!("the OperatorGroup does not fit {id}: {message}"))
            .help(format!(
                "it supports {modes}: change the group's targetNamespaces (none means all), or use another namespace"
            ));
    }
    Finding::error(
        Code::InstallFailed,
        format!("{id} has failed ({}): {message}", csv.status("reason")),
    )
    .help(format!(
        "look at its pods and events: {}",
        kubectl(csv.namespace(), &["describe", "csv", csv.name()])
    ))
}

fn unmet_requirement(state: &State, csv: &Object) -> Option<Finding> {
    let id = csv.id();
    // The CSV's status lags behind the plan that has just created these.
    let steps = || {
        state
            .within(PLAN, csv.namespace())
            .filter(|plan| plan.plans(csv.name()))
            .flat_map(|plan| plan.value["status"]["plan"].items())
    };
    let is_planned = |item: &serde_json::Value| {
        steps().any(|step| {
            step["resource"]["name"] == item["name"] && step["resource"]["kind"] == item["kind"]
        })
    };
    let unmet: Vec<_> = csv.value["status"]["requirementStatus"]
        .items()
        .iter()
        .filter(|item| item["status"] != "Present" && !is_planned(item))
        .collect();
    if let Some(item) = unmet.iter().find(|item| {
        item["message"].text().contains("minKubeVersion")
            || item["message"].text().contains("version parsing error")
    }) {
        let finding = Finding::error(
            Code::MinKubeVersion,
            format!("{id} stays Pending: {}", item["message"].text()),
        );
        return Some(
            finding.help("install an older version of the operator, or upgrade the cluster"),
        );
    }
    let is_owned = |name: &str| {
        csv.value["spec"]["customresourcedefinitions"]["owned"]
            .items()
            .iter()
            .any(|api| api["name"] == name)
    };
    let is_required = |name: &str| {
        csv.value["spec"]["customresourcedefinitions"]["required"]
            .items()
            .iter()
            .any(|api| api["name"] == name)
    };
    let crds = unmet
        .iter()
        .filter(|item| item["kind"] == kinds::CRD)
        .map(|item| item["name"].text());
    let (owned, required): (Vec<&str>, Vec<&str>) =
        crds.partition(|name| is_owned(name) || !is_required(name));
    if !owned.is_empty() {
        let finding = Finding::error(
            Code::OwnedCrdMissing,
            format!(
                "{id} stays Pending, because the CRD {} that it owns was never installed",
                suggest::list(owned)
            ),
        );
        return Some(finding.help(
            "the bundle lacks it, or its InstallPlan failed: `olmcat validate SOURCE --kube-version X.Y` tells which",
        ));
    }
    // OLM makes the accounts and their rights last, so they are a cause only if nothing else is.
    let apis = unmet
        .iter()
        .filter(|item| !["ServiceAccount", kinds::CSV, kinds::CRD].contains(&item["kind"].text()));
    let needs: Vec<String> = required
        .iter()
        .map(|name| format!("the CRD {name}"))
        .chain(apis.map(|item| format!("{} {}", item["kind"].text(), item["name"].text())))
        .collect();
    if !needs.is_empty() {
        return Some(
            Finding::error(
                Code::UnmetDependency,
                format!(
                    "{id} stays Pending until the cluster has {}",
                    suggest::list(needs)
                ),
            )
            .help("install what provides that"),
        );
    }
    unmet.iter().find(|item| item["kind"] == "ServiceAccount").map(|item| {
        Finding::warning(
            Code::MissingServiceAccount,
            format!("{id} waits for the ServiceAccount {} and its rights", item["name"].text()),
        )
        .help("an InstallPlan creates them: install through a Subscription, not by applying the CSV")
    })
}
