//! The webhooks that a CSV defines, and OLM's rules for them.

use std::collections::{HashMap, HashSet};

use k8s_openapi::{
    api::admissionregistration::v1::RuleWithOperations,
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    json::located,
    kube::{Csv, Olm, csv::Webhook},
    wording,
};

const CONVERSION: &str = "ConversionWebhook";

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    let deployments: Vec<&str> = csv
        .deployments()
        .map(|(_, deployment)| &*deployment.name)
        .collect();
    // A CSV without deployments is either reported as such, or only there for display.
    if deployments.is_empty() {
        return;
    }
    for (pointer, webhook) in csv.webhooks() {
        check_deployment(check, &deployments, &pointer, webhook);
        check_conversion(check, csv, webhook);
        check_rules(check, &pointer, webhook);
    }
}

fn check_deployment(
    check: &mut BundleCheck,
    deployments: &[&str],
    pointer: &str,
    webhook: &Webhook,
) {
    let place = format!("{pointer}/deploymentName");
    let is_name_unclear =
        |i: usize| check.csv_has_wrong_type_in(&format!("/spec/install/spec/deployments/{i}/name"));
    let is_unclear =
        check.csv_has_wrong_type_in(&place) || (0..deployments.len()).any(is_name_unclear);
    if is_unclear || deployments.contains(&&*webhook.deployment_name) {
        return;
    }
    let message = format!(
        "a webhook of {} is served by the deployment {:?}, which the CSV lacks",
        check.bundle.name, webhook.deployment_name
    );
    let help = format!(
        "set deploymentName to one of: {}",
        wording::list(deployments)
    );
    check.report_in_csv(
        place,
        Finding::error(Code::InvalidWebhook, message).help(help),
    );
}

fn check_conversion(check: &mut BundleCheck, csv: &Csv, webhook: &Webhook) {
    const MODES: &str = "/spec/installModes";
    let converts = webhook.kind == CONVERSION && !webhook.conversion_crds.is_empty();
    if converts && csv.install_modes() != ["AllNamespaces"] && !check.csv_has_wrong_type_in(MODES) {
        let message = format!(
            "{} has a conversion webhook, which OLM allows only if AllNamespaces is the only install mode",
            check.bundle.name
        );
        let finding = Finding::error(Code::InvalidWebhook, message)
            .help("set `supported: false` for the other install modes");
        check.report_in_csv(MODES, finding);
    }
}

fn check_rules(check: &mut BundleCheck, pointer: &str, webhook: &Webhook) {
    for (place, rule) in located(format!("{pointer}/rules"), &webhook.rules) {
        if let Some(covered) = barred_target(rule, check.options.target.olm) {
            let problem = format!("it covers {covered}");
            let help = "name only the operator's own groups and resources";
            report(check, &place, webhook, &problem, help);
        }
    }
}

/// A webhook that covered one of these could stop OLM from ever removing it.
fn barred_target(rule: &RuleWithOperations, olm: Olm) -> Option<&'static str> {
    let holds =
        |list: &Option<Vec<String>>, name: &str| list.iter().flatten().any(|item| item == name);
    // OLM compares the resources with kinds, so it lets their real, plural names pass.
    let configurations = [
        "*",
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ];
    if holds(&rule.api_groups, "*") {
        Some("all API groups")
    } else if holds(&rule.api_groups, "operators.coreos.com") && olm == Olm::V0 {
        Some("OLM's own API group")
    } else if holds(&rule.api_groups, "admissionregistration.k8s.io")
        && configurations
            .iter()
            .any(|name| holds(&rule.resources, name))
    {
        Some("webhook configurations")
    } else {
        None
    }
}

/// Reports a webhook that OLM itself refuses.
fn report(check: &mut BundleCheck, place: &str, webhook: &Webhook, problem: &str, help: &str) {
    if !check.csv_has_wrong_type_in(place) {
        let name = &webhook.generate_name;
        let message = format!(
            "OLM refuses the webhook {name:?} of {}: {problem}",
            check.bundle.name
        );
        check.report_in_csv(
            place,
            Finding::error(Code::InvalidWebhook, message).help(help),
        );
    }
}

/// Checks the objects that OLM makes of the webhooks.
pub fn check_configurations(check: &mut BundleCheck, csv: &Csv) {
    let mut names = HashSet::new();
    let mut targets = HashMap::new();
    for (pointer, webhook) in csv.webhooks() {
        let subject = format!("the webhook {:?}", webhook.generate_name);
        let refusals = check.api_server().webhook(webhook);
        check.report_refusals(&pointer, &subject, Code::InvalidWebhook, refusals);
        if !names.insert(&webhook.generate_name) && !check.options.target.is_v1() {
            let place = format!("{pointer}/generateName");
            report(
                check,
                &place,
                webhook,
                "another has the same generateName",
                "give each its own",
            );
        }
        let port = webhook.service_port();
        let target = webhook
            .target_port
            .clone()
            .unwrap_or(IntOrString::Int(port));
        if *targets
            .entry((&webhook.deployment_name, port))
            .or_insert(target.clone())
            != target
        {
            let problem = format!(
                "another webhook sends port {port} of their Service to a different targetPort"
            );
            let help = "give them the same targetPort, or each its own containerPort";
            report(
                check,
                &format!("{pointer}/targetPort"),
                webhook,
                &problem,
                help,
            );
        }
        if webhook.kind == CONVERSION
            && !check.csv_has_wrong_type_in("/spec/customresourcedefinitions")
        {
            for (place, name) in located(
                format!("{pointer}/conversionCRDs"),
                &webhook.conversion_crds,
            ) {
                if !csv.owns_crd(name) {
                    let problem = format!("it converts {name}, which the CSV does not own");
                    report(
                        check,
                        &place,
                        webhook,
                        &problem,
                        "name a CRD from spec.customresourcedefinitions.owned",
                    );
                }
            }
        }
    }
}
