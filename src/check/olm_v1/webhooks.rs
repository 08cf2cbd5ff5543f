//! OLM v1's own rules for webhooks, and for the Service and the certificate that it gives them.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::VolumeMount;

use super::{BundleCheck, refused};
use crate::{
    check::apis,
    finding::{Code, Finding, Severity},
    install,
    kube::{Csv, Gvk, Knowledge, csv::Webhook, is_dns_subdomain, olm::v1},
};

const CONVERSION: &str = "ConversionWebhook";

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    let (mut names, mut converted, mut deployments) =
        (HashSet::new(), HashSet::new(), HashSet::new());
    for (pointer, webhook) in csv.webhooks() {
        let name = &webhook.generate_name;
        let mut report = |key: &str, problem: &str, help: &str| {
            let reason = format!("the webhook {name:?} {problem}");
            check.report_in_csv(format!("{pointer}/{key}"), refused(bundle, &reason, help));
        };
        if !is_dns_subdomain(name) {
            let help =
                "use lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
            report("generateName", "has no valid name", help);
        } else if !names.insert((&webhook.kind, name)) {
            report(
                "generateName",
                "has the name of another of its type",
                "give each its own",
            );
        }
        let is_conversion = webhook.kind == CONVERSION;
        if !is_conversion && let Some(covered) = barred_target(webhook) {
            report(
                "rules",
                &format!("covers {covered}"),
                "remove that from its rules",
            );
        }
        // Nothing calls such a webhook, so its port does not matter.
        let is_idle = is_conversion && webhook.conversion_crds.is_empty();
        if is_idle && csv.install_modes() != ["AllNamespaces"] {
            let problem = "is for conversion, so AllNamespaces must be the only install mode";
            report("type", problem, "remove it, since it converts no CRD");
        }
        if !is_idle && webhook.container_port == 0 {
            let problem = "has no containerPort, for which it sets no default";
            report("type", problem, "add `containerPort: 443`");
        }
        for crd in webhook.conversion_crds.iter().filter(|_| is_conversion) {
            let mut held = bundle.crds().filter(|one| one.name() == crd);
            if !converted.insert(crd) {
                report(
                    "conversionCRDs",
                    &format!("converts {crd}, as another does"),
                    "name it once",
                );
            } else if held.any(|one| one.as_crd().value.spec.preserve_unknown_fields == Some(true))
            {
                let problem = format!("converts {crd}, which has preserveUnknownFields");
                report("conversionCRDs", &problem, "remove that field from the CRD");
            }
        }
        if deployments.insert(&webhook.deployment_name) {
            check_mounts(check, csv, &webhook.deployment_name);
            if check.options.target.openshift.is_none() {
                check_certificate(check, csv, &pointer, webhook, deployments.len() == 1);
            }
        }
    }
}

/// OLM v1 replaces a mount of its certificate's folder only if the path is spelt as its own is.
fn check_mounts(check: &mut BundleCheck, csv: &Csv, name: &str) {
    for (pointer, deployment) in csv.deployments().filter(|(_, one)| one.name == name) {
        let pods = deployment.spec.template.spec.iter();
        let containers = pods.flat_map(|pod| &pod.containers);
        let mut mounts = containers.flat_map(|one| one.volume_mounts.iter().flatten());
        let is_missed = |mount: &&VolumeMount| {
            let own = &install::CERTIFICATE_MOUNTS;
            own.iter().all(|one| one.volume != mount.name)
                && own
                    .iter()
                    .any(|one| one.shares_folder_with(mount) && mount.mount_path.ends_with('/'))
        };
        if let Some(mount) = mounts.find(is_missed) {
            let message = format!(
                "the deployment {name} of {} mounts the volume {} at {}, which OLM v1 leaves beside its own certificate",
                check.bundle.name, mount.name, mount.mount_path
            );
            let help = "remove the slash at the end; until then, the pod starts only if something else provides that volume";
            check.report_in_csv(pointer, Finding::warning(Code::OlmV1, message).help(help));
        }
    }
}

/// What both OLMs bar has a rule of its own.
fn barred_target(webhook: &Webhook) -> Option<&'static str> {
    let covers_configurations = webhook.rules.iter().any(|rule| {
        let mut resources = rule
            .resources
            .iter()
            .flatten()
            .map(|name| name.to_lowercase());
        rule.api_groups
            .iter()
            .flatten()
            .any(|group| group == "admissionregistration.k8s.io")
            && resources.any(|name| {
                name.trim_end_matches('s')
                    .ends_with("tingwebhookconfiguration")
            })
    });
    if webhook.groups().any(|group| group == v1::GROUP) {
        Some("OLM's own API group")
    } else {
        covers_configurations.then_some("webhook configurations")
    }
}

fn check_certificate(
    check: &mut BundleCheck,
    csv: &Csv,
    pointer: &str,
    webhook: &Webhook,
    is_first: bool,
) {
    let name = &check.bundle.name;
    let api = Gvk::new("cert-manager.io", "v1", "Certificate");
    let need =
        format!("{name} has webhooks, for which OLM v1 makes a Certificate of cert-manager.io/v1");
    if let Some(finding) =
        apis::absent_api(check, &api, &need, "the install fails").filter(|_| is_first)
    {
        let help = "install cert-manager first; if the cluster has it, add --api-versions cert-manager.io/v1";
        check.report_in_csv(pointer, finding.help(help));
    }
    let target = &check.options.target;
    // A cluster of which nothing is said may be OpenShift, and a running one answers in a dry run.
    let is_certain = !check.namespace.is_empty()
        && target.kube_version.is_some()
        && target.knowledge == Knowledge::Described;
    let severity = if is_certain {
        Severity::Error
    } else {
        Severity::Warning
    };
    let namespace = Some(check.namespace)
        .filter(|name| !name.is_empty())
        .unwrap_or(csv.default_namespace(&check.package.name));
    if let Some(common_name) = install::common_name_fault(&webhook.deployment_name, namespace) {
        let message = format!(
            "in the namespace {namespace}, cert-manager refuses the certificate that OLM v1 asks for {name}: its common name, {common_name}, is longer than 64 bytes"
        );
        let finding = Finding::new(severity, Code::OlmV1, message)
            .help("install it in a namespace with a shorter name, or shorten the deployment's");
        check.report_in_csv(format!("{pointer}/deploymentName"), finding);
    }
}
