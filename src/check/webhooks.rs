//! The webhooks that a CSV defines, and OLM's rules for them.

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    kube::{Csv, csv::Webhook},
    wording,
};

/// A webhook that covered these could stop OLM from ever removing it.
const BARRED_GROUPS: [&str; 2] = ["*", "operators.coreos.com"];
const BARRED_RESOURCES: [&str; 2] = [
    "mutatingwebhookconfigurations",
    "validatingwebhookconfigurations",
];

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
    let converts = webhook.kind == "ConversionWebhook" && !webhook.conversion_crds.is_empty();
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
    if webhook.groups().any(|group| BARRED_GROUPS.contains(&group))
        || webhook
            .resources()
            .any(|resource| BARRED_RESOURCES.contains(&resource))
    {
        let message = format!(
            "OLM refuses a webhook of {} that covers all groups, its own, or webhook configurations",
            check.bundle.name
        );
        let finding = Finding::error(Code::InvalidWebhook, message)
            .help("name only the operator's own groups and resources");
        check.report_in_csv(format!("{pointer}/rules"), finding);
    }
}
