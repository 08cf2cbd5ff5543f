//! What the CSV runs: its Deployments and their webhooks.

use super::Subject;
use crate::catalog::{Code, Finding, ValueExt, csv, is_dns_subdomain, suggest};

pub fn check(subject: &mut Subject) {
    let (name, install) = (&subject.bundle.name, &subject.csv["spec"]["install"]);
    let deployments: Vec<&str> = subject
        .deployments()
        .map(|(_, deployment)| deployment["name"].text())
        .collect();
    if deployments.is_empty() {
        if subject.shows_its_manifests() {
            let finding = Finding::error(
                Code::NoDeployments,
                format!("{name} has no deployment, so installing it runs nothing"),
            );
            let help = "add the operator's Deployment under spec.install.spec.deployments; OLM runs no other kind of workload";
            subject.report_in_csv(finding, help, "/spec/install/spec/deployments");
        }
        return;
    }
    if install["strategy"] != "deployment" {
        let message = format!(
            "the install strategy of {name} is not `deployment`: OLM cannot install it, and its package server may crash"
        );
        subject.report_in_csv(
            Finding::error(Code::InvalidCsv, message),
            "write `strategy: deployment`",
            "/spec/install/strategy",
        );
    }
    check_deployments(subject);
    for (pointer, webhook) in subject.list("/spec/webhookdefinitions") {
        let target = webhook["deploymentName"].text();
        if !deployments.contains(&target) {
            let finding = Finding::error(
                Code::InvalidWebhook,
                format!(
                    "a webhook of {name} is served by the deployment {target:?}, which the CSV lacks"
                ),
            );
            subject.report_in_csv(
                finding,
                format!(
                    "set deploymentName to one of: {}",
                    suggest::list(&deployments)
                ),
                format!("{pointer}/deploymentName"),
            );
        }
        if !webhook["conversionCRDs"].items().is_empty()
            && webhook["type"] == "ConversionWebhook"
            && csv::install_modes(subject.csv) != ["AllNamespaces"]
        {
            let finding = Finding::error(
                Code::InvalidWebhook,
                format!(
                    "{name} has a conversion webhook, which OLM allows only if AllNamespaces is the only install mode"
                ),
            );
            subject.report_in_csv(
                finding,
                "set `supported: false` for the other install modes",
                "/spec/installModes",
            );
        }
        let covers = |key: &str, barred: &[&str]| {
            webhook["rules"]
                .items()
                .iter()
                .flat_map(|rule| rule[key].items())
                .any(|item| barred.contains(&item.text()))
        };
        if covers("apiGroups", &["*", "operators.coreos.com"])
            || covers(
                "resources",
                &[
                    "mutatingwebhookconfigurations",
                    "validatingwebhookconfigurations",
                ],
            )
        {
            let finding = Finding::error(
                Code::InvalidWebhook,
                format!(
                    "OLM refuses a webhook of {name} that covers all groups, its own, or webhook configurations"
                ),
            );
            subject.report_in_csv(
                finding,
                "name only the operator's own groups and resources",
                format!("{pointer}/rules"),
            );
        }
    }
}

fn check_deployments(subject: &mut Subject) {
    let bundle = subject.bundle;
    for (pointer, deployment) in subject.deployments() {
        let (name, spec) = (deployment["name"].text(), &deployment["spec"]);
        let (selector, template) = (&spec["selector"], &spec["template"]);
        let unmatched = selector["matchLabels"]
            .as_object()
            .into_iter()
            .flatten()
            .find(|(key, value)| template["metadata"]["labels"][key.as_str()] != **value);
        let fault = if !is_dns_subdomain(name) {
            Some((
                "/name",
                "its name must be lower-case letters, digits, `-` and `.`".to_owned(),
            ))
        } else if template["spec"]["containers"].items().is_empty() {
            Some(("/spec/template/spec", "it has no container".to_owned()))
        } else if selector.is_null() {
            Some(("/spec", "it has no selector".to_owned()))
        } else {
            unmatched.map(|(key, _)| {
                (
                    "/spec/selector",
                    format!("its selector asks for the label {key}, which its pods do not have with that value"),
                )
            })
        };
        if let Some((place, problem)) = fault {
            let finding = Finding::error(
                Code::InvalidCsv,
                format!(
                    "a cluster refuses the deployment {name:?} of {}: {problem}",
                    bundle.name
                ),
            );
            subject.report_in_csv(
                finding,
                "correct the deployment",
                format!("{pointer}{place}"),
            );
        }
        let account = template["spec"]["serviceAccountName"].text();
        let is_made = subject
            .permissions()
            .any(|(_, permission)| permission["serviceAccountName"] == account)
            || bundle
                .manifests
                .iter()
                .any(|manifest| manifest.kind() == "ServiceAccount" && manifest.name() == account);
        if !is_made && !matches!(account, "" | "default") && subject.shows_its_manifests() {
            let message = format!(
                "the deployment {name} of {} runs as {account}, which the bundle does not create; its pods start only if that exists",
                bundle.name
            );
            subject.report_in_csv(
                Finding::warning(Code::MissingServiceAccount, message),
                "name it in permissions or clusterPermissions",
                format!("{pointer}/spec/template/spec/serviceAccountName"),
            );
        }
    }
}
