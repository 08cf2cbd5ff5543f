//! The Deployments that a CSV runs.

use std::{borrow::Cow, collections::HashSet};

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    install::under_olm_v0,
    json::located,
    kube::{Csv, csv::Deployment},
    wording,
};

const API_SERVICES: &str = "/spec/apiservicedefinitions/owned";
const DEPLOYMENTS: &str = "/spec/install/spec/deployments";
const STRATEGY: &str = "/spec/install/strategy";

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    let name = &check.bundle.name;
    let install = &csv.spec.install;
    if install.spec.deployments.is_empty() {
        if check.has_all_objects() && !check.csv_has_wrong_type_in(DEPLOYMENTS) {
            let message = format!("{name} has no deployment, so installing it runs nothing");
            let help = "add the operator's Deployment under spec.install.spec.deployments; OLM runs no other kind of workload";
            check.report_in_csv(
                DEPLOYMENTS,
                Finding::error(Code::NoDeployments, message).help(help),
            );
        }
        return;
    }
    if install.strategy != "deployment" && !check.csv_has_wrong_type_in(STRATEGY) {
        let message = format!(
            "the install strategy of {name} is not `deployment`: OLM cannot install it, and its package server may crash"
        );
        let finding =
            Finding::error(Code::InvalidCsv, message).help("write `strategy: deployment`");
        check.report_in_csv(STRATEGY, check.only_for_v0(finding));
    }
    let mut names = HashSet::new();
    for (pointer, deployment) in csv.deployments() {
        // The certificates that OLM adds matter only to the thorough rules.
        let created = if check.options.deep {
            under_olm_v0(csv, deployment)
        } else {
            Cow::Borrowed(deployment)
        };
        let subject = format!("the deployment {:?}", deployment.name);
        let refusals = check.api_server().deployment(&created);
        check.report_refusals(&pointer, &subject, Code::InvalidCsv, refusals);
        check_account(check, csv, &pointer, deployment);
        if !deployment.name.is_empty() && !names.insert(&deployment.name) {
            report_repeated(check, &pointer, deployment);
        }
    }
    check_api_services(check, csv);
}

/// The API server can reach an owned API only through one of the CSV's deployments.
fn check_api_services(check: &mut BundleCheck, csv: &Csv) {
    let names: Vec<&str> = csv.deployments().map(|(_, found)| &*found.name).collect();
    for (pointer, service) in located(API_SERVICES, &csv.spec.api_services.owned) {
        let place = format!("{pointer}/deploymentName");
        let is_unclear =
            check.csv_has_wrong_type_in(&place) || check.csv_has_wrong_type_in(DEPLOYMENTS);
        if !is_unclear && !names.contains(&&*service.deployment_name) {
            let message = format!(
                "the API {} of {} is served by the deployment {:?}, which the CSV lacks, so it stays Pending",
                service.api(),
                check.bundle.name,
                service.deployment_name
            );
            let help = format!("set deploymentName to one of: {}", wording::list(&names));
            check.report_in_csv(place, Finding::error(Code::InvalidCsv, message).help(help));
        }
    }
}

fn report_repeated(check: &mut BundleCheck, pointer: &str, deployment: &Deployment) {
    let message = format!(
        "{} has two deployments named {}, and one overwrites the other",
        check.bundle.name, deployment.name
    );
    let finding = Finding::warning(Code::DuplicateObject, message).help("give each its own name");
    check.report_in_csv(format!("{pointer}/name"), finding);
}

fn check_account(check: &mut BundleCheck, csv: &Csv, pointer: &str, deployment: &Deployment) {
    let account = deployment
        .pod()
        .and_then(|pod| pod.service_account_name.as_deref());
    let Some(account) = account.filter(|account| !matches!(*account, "" | "default")) else {
        return;
    };
    let is_shipped = check.bundle.object("ServiceAccount", account).is_some();
    let may_be_made = csv.makes_account(account)
        || check.csv_has_wrong_type_in("/spec/install/spec/permissions")
        || check.csv_has_wrong_type_in("/spec/install/spec/clusterPermissions");
    if is_shipped || may_be_made || !check.has_all_objects() {
        return;
    }
    let message = format!(
        "the deployment {} of {} runs as {account}, which the bundle does not create; its pods start only if that exists",
        deployment.name, check.bundle.name
    );
    let finding = Finding::warning(Code::MissingServiceAccount, message)
        .help("name it in permissions or clusterPermissions");
    check.report_in_csv(
        format!("{pointer}/spec/template/spec/serviceAccountName"),
        finding,
    );
}
