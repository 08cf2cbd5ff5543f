//! The Deployments that a CSV runs.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    kube::{Csv, csv::Deployment, is_dns_subdomain},
};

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
        check.report_in_csv(STRATEGY, finding);
    }
    for (pointer, deployment) in csv.deployments() {
        check_validity(check, &pointer, deployment);
        check_account(check, csv, &pointer, deployment);
    }
}

fn check_validity(check: &mut BundleCheck, pointer: &str, deployment: &Deployment) {
    let has_wrong_type = |place: &str| check.csv_has_wrong_type_in(&format!("{pointer}{place}"));
    let mut problems = Vec::new();
    if !is_dns_subdomain(&deployment.name) && !has_wrong_type("/name") {
        let problem = "its name must be lower-case letters, digits, `-` and `.`";
        problems.push(("/name", problem.to_owned()));
    }
    if deployment.pod().is_none_or(|pod| pod.containers.is_empty())
        && !has_wrong_type("/spec/template/spec/containers")
    {
        problems.push(("/spec/template/spec", "it has no container".to_owned()));
    }
    if !has_wrong_type("/spec/selector") {
        if deployment.spec.selector == LabelSelector::default() {
            problems.push(("/spec", "it has no selector".to_owned()));
        } else if let Some(key) = unmatched_label(deployment)
            && !has_wrong_type("/spec/template/metadata/labels")
        {
            let problem = format!(
                "its selector asks for the label {key}, which its pods do not have with that value"
            );
            problems.push(("/spec/selector", problem));
        }
    }
    for (place, problem) in problems {
        let message = format!(
            "a cluster refuses the deployment {:?} of {}: {problem}",
            deployment.name, check.bundle.name
        );
        let finding = Finding::error(Code::InvalidCsv, message).help("correct the deployment");
        check.report_in_csv(format!("{pointer}{place}"), finding);
    }
}

/// The first label that the selector asks for and the pods lack.
fn unmatched_label(deployment: &Deployment) -> Option<&str> {
    let pod_metadata = deployment.spec.template.metadata.as_ref();
    let pod_labels = pod_metadata.and_then(|metadata| metadata.labels.as_ref());
    let mut wanted = deployment.spec.selector.match_labels.iter().flatten();
    let (key, _) = wanted
        .find(|(key, value)| pod_labels.and_then(|labels| labels.get(*key)) != Some(value))?;
    Some(key)
}

fn check_account(check: &mut BundleCheck, csv: &Csv, pointer: &str, deployment: &Deployment) {
    let account = deployment
        .pod()
        .and_then(|pod| pod.service_account_name.as_deref());
    let Some(account) = account.filter(|account| !matches!(*account, "" | "default")) else {
        return;
    };
    let mut manifests = check.bundle.manifests.iter();
    let is_shipped =
        manifests.any(|object| object.kind() == "ServiceAccount" && object.name() == account);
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
