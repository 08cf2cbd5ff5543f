//! Good practice for operators. Nothing here stops an install.

use k8s_openapi::api::core::v1::Container;

use super::{BundleCheck, Options};
use crate::{
    catalog::{Package, property},
    finding::{Code, Finding},
    kube::{Csv, crd, csv, rbac::grants},
};

/// The words that OLM's guidelines start a channel's name with.
const CHANNEL_TIERS: [&str; 3] = ["candidate", "fast", "stable"];

pub fn check_package(package: &Package, options: &Options, findings: &mut Vec<Finding>) {
    if !options.notes {
        return;
    }
    for channel in &package.channels {
        let name = &channel.name;
        if !CHANNEL_TIERS.iter().any(|tier| name.starts_with(tier)) {
            let message = format!("the name of channel {name} does not say how stable it is");
            let finding = Finding::note(Code::GoodPractice, message)
                .help("start it with candidate, fast or stable");
            findings.push(finding.at(channel.origin.clone()).in_channel(name));
        }
    }
}

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    if check.options.notes {
        check_fields(check, csv);
        check_permissions(check, csv);
        check_openshift_limit(check);
    }
}

/// `problem` follows the name of the bundle in the message.
fn note(check: &mut BundleCheck, pointer: &str, problem: &str, help: &str) {
    let message = format!("{} {problem}", check.bundle.name);
    check.report_in_csv(
        pointer,
        Finding::note(Code::GoodPractice, message).help(help),
    );
}

fn check_fields(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    if csv.spec.min_kube_version.is_none() {
        let help = "set it to the oldest Kubernetes that the operator is tested on";
        note(check, "/spec", "states no minKubeVersion", help);
    }
    if csv.annotation(csv::PROPERTIES).is_some() {
        let pointer = "/metadata/annotations/olm.properties";
        let help = "move them to metadata/properties.yaml";
        note(check, pointer, "declares properties in an annotation", help);
    }
    if bundle.release.is_empty() && !bundle.name.ends_with(&format!(".v{}", bundle.version)) {
        let help = "follow that form in later versions";
        note(
            check,
            "/metadata/name",
            "is not named <name>.v<version>",
            help,
        );
    }
    let containers = csv.containers();
    if let Some((pointer, _)) = containers
        .iter()
        .find(|(_, container)| !requests_resources(container))
    {
        let help = "set resources.requests, which quotas require";
        note(
            check,
            pointer,
            "has a container that requests no resources",
            help,
        );
    }
}

fn requests_resources(container: &Container) -> bool {
    let resources = container.resources.as_ref();
    resources.is_some_and(|resources| resources.requests.is_some())
}

fn check_permissions(check: &mut BundleCheck, csv: &Csv) {
    if let Some(pointer) =
        permission_to_create(csv, "apiextensions.k8s.io", "customresourcedefinitions")
    {
        let help = "put its CRDs in the bundle, so that OLM can upgrade them safely";
        note(check, &pointer, "may create CRDs itself", help);
    }
    if let Some(pointer) = permission_to_create(csv, "policy", "poddisruptionbudgets") {
        let help = "make sure that none of them can block a node drain";
        note(check, &pointer, "may write disruption budgets", help);
    }
}

/// The JSON pointer of the first permission that lets the operator create the resource.
fn permission_to_create(csv: &Csv, group: &str, resource: &str) -> Option<String> {
    let (pointer, _) = csv.permissions().find(|(_, permission)| {
        let mut rules = permission.rules().iter();
        rules.any(|rule| grants(rule, group, resource, &["create"]))
    })?;
    Some(pointer)
}

fn check_openshift_limit(check: &mut BundleCheck) {
    let bundle = check.bundle;
    let uses_removed_api = bundle
        .crds()
        .any(|found| found.api_version() == crd::V1BETA1);
    if uses_removed_api && !bundle.has_property(property::MAX_OPENSHIFT_VERSION) {
        let problem = "uses a removed API and does not hold back OpenShift upgrades";
        let help = "add the property olm.maxOpenShiftVersion: \"4.8\"";
        note(check, "/metadata/name", problem, help);
    }
}
