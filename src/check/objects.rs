//! The objects that a bundle ships beside its CSV.

use std::collections::HashMap;

use k8s_openapi::{
    api::{policy::v1::PodDisruptionBudget, rbac::v1::PolicyRule, scheduling::v1::PriorityClass},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    kube::{
        Manifest, Olm, kinds,
        rbac::{Role, grants},
    },
};

/// OpenShift's own security context constraints (SCCs).
const DEFAULT_SCCS: [&str; 7] = [
    "anyuid",
    "hostaccess",
    "hostmount-anyuid",
    "hostnetwork",
    "nonroot",
    "privileged",
    "restricted",
];

pub fn check(check: &mut BundleCheck) {
    let mut seen: HashMap<(&str, &str), &Manifest> = HashMap::new();
    for manifest in &check.bundle.manifests {
        let kind = manifest.kind();
        if manifest.is_csv() {
            continue;
        }
        // That OLM v1 refuses a Subscription is told with its other rules.
        if !kinds::is_installable(kind) && !check.options.target.olm.installs(kind) {
            report_uninstallable(check, manifest);
            continue;
        }
        if let Some(pointer) = manifest.identity_fault() {
            report_not_text(check, manifest, pointer);
        } else if manifest.name().is_empty() {
            if !manifest.has_generated_name() {
                report_nameless(check, manifest);
            }
        } else if manifest.api_version().is_empty() {
            report_versionless(check, manifest);
        } else if let Some(first) = seen.insert((kind, manifest.name()), manifest) {
            report_duplicate(check, manifest, first);
        }
        if check.options.deep && !manifest.is_crd() && manifest.identity_fault().is_none() {
            let verdict = check.api_server().object(manifest);
            check.report_verdict(manifest, Code::InvalidObject, &verdict);
        }
        match kind {
            "PodDisruptionBudget" => check_budget(check, manifest),
            "PriorityClass" => check_priority(check, manifest),
            "Role" | "ClusterRole" => check_role(check, manifest),
            "ServiceAccount" => check_account(check, manifest),
            _ => {}
        }
    }
}

fn report_uninstallable(check: &mut BundleCheck, manifest: &Manifest) {
    let kind = manifest.kind();
    let help = match kind {
        "Deployment" => "move it into the CSV, under spec.install.spec.deployments",
        "DaemonSet" | "StatefulSet" | "Job" | "CronJob" => {
            "OLM runs only Deployments: have the operator create this one"
        }
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            "move it into the CSV, under spec.webhookdefinitions"
        }
        "Namespace" => {
            "remove it, and name it in the CSV's operatorframework.io/suggested-namespace annotation"
        }
        _ => "remove it from the bundle; an example belongs in the CSV's alm-examples annotation",
    };
    let bundle = &check.bundle.name;
    let message = match check.options.target.olm {
        Olm::V0 => format!("OLM cannot install a {kind}, so the InstallPlan for {bundle} fails"),
        Olm::V1 => format!("OLM v1 cannot install a {kind}, so it refuses {bundle}"),
    };
    let finding = Finding::error(Code::UninstallableObject, message).help(help);
    check.report_in(manifest, "/kind", finding);
}

fn report_nameless(check: &mut BundleCheck, manifest: &Manifest) {
    let message = format!(
        "a {} in {} has no name, so OLM cannot create it",
        manifest.kind(),
        check.bundle.name
    );
    let finding = Finding::error(Code::InvalidObject, message).help("add metadata.name");
    check.report_in(manifest, "/kind", finding);
}

fn report_not_text(check: &mut BundleCheck, manifest: &Manifest, pointer: &str) {
    // The view of a CRD has these fields too, and its rule reports them.
    if manifest.is_crd() {
        return;
    }
    let field = pointer.trim_start_matches('/').replace('/', ".");
    let message = format!(
        "OLM cannot create a {} of {}: {field} must be text",
        manifest.kind(),
        check.bundle.name
    );
    let finding = Finding::error(Code::InvalidObject, message).help("write text here, in quotes");
    check.report_in(manifest, pointer, finding);
}

fn report_versionless(check: &mut BundleCheck, manifest: &Manifest) {
    let kind = manifest.kind();
    let problem = format!("{} has no apiVersion", check.describe(manifest));
    let finding = if kinds::has_typed_client(kind) {
        Finding::warning(
            Code::InvalidObject,
            format!("{problem}, so only OLM v0 can create it"),
        )
    } else {
        Finding::error(
            Code::InvalidObject,
            format!("{problem}, so OLM cannot create it"),
        )
    };
    check.report_in(manifest, "/kind", finding.help("add apiVersion"));
}

fn report_duplicate(check: &mut BundleCheck, manifest: &Manifest, first: &Manifest) {
    let message = format!(
        "{} holds the {} {} twice, and one overwrites the other",
        check.bundle.name,
        manifest.kind(),
        manifest.name()
    );
    let help = format!("keep this one or the one in {}", first.origin.file);
    let finding = Finding::warning(Code::DuplicateObject, message).help(help);
    check.report_in(manifest, "/metadata/name", finding);
}

/// Reports an object that installs, and then gets in the cluster's way.
fn report_risk(
    check: &mut BundleCheck,
    manifest: &Manifest,
    pointer: &str,
    problem: &str,
    help: &str,
) {
    let message = format!("{} {problem}", check.describe(manifest));
    check.report_in(
        manifest,
        pointer,
        Finding::warning(Code::RiskyObject, message).help(help),
    );
}

fn check_budget(check: &mut BundleCheck, manifest: &Manifest) {
    let Some(spec) = &manifest.as_any_version::<PodDisruptionBudget>().value.spec else {
        return;
    };
    let pointer = match (&spec.max_unavailable, &spec.min_available) {
        (Some(IntOrString::Int(0)), _) => "/spec/maxUnavailable",
        (Some(IntOrString::String(share)), _) if share == "0%" => "/spec/maxUnavailable",
        (_, Some(IntOrString::String(share))) if share == "100%" => "/spec/minAvailable",
        _ => return,
    };
    let problem = "allows no disruption, so nodes cannot be drained";
    report_risk(
        check,
        manifest,
        pointer,
        problem,
        "allow at least one pod to be unavailable",
    );
}

fn check_priority(check: &mut BundleCheck, manifest: &Manifest) {
    if manifest
        .as_any_version::<PriorityClass>()
        .value
        .global_default
        == Some(true)
    {
        let problem = "changes the priority of every pod in the cluster";
        report_risk(
            check,
            manifest,
            "/globalDefault",
            problem,
            "set globalDefault to false",
        );
    }
}

fn check_role(check: &mut BundleCheck, manifest: &Manifest) {
    if manifest
        .json
        .view::<Role>()
        .value
        .rules
        .iter()
        .any(changes_default_scc)
    {
        let problem = "may change OpenShift's default security context constraints";
        let help = "grant only `use`, or ship a constraint of your own";
        report_risk(check, manifest, "/rules", problem, help);
    }
}

fn changes_default_scc(rule: &PolicyRule) -> bool {
    let verbs = ["update", "patch", "delete"];
    let mut names = rule.resource_names.iter().flatten();
    grants(
        rule,
        "security.openshift.io",
        "securitycontextconstraints",
        &verbs,
    ) && names.any(|name| DEFAULT_SCCS.contains(&name.as_str()))
}

fn check_account(check: &mut BundleCheck, manifest: &Manifest) {
    if check
        .csv()
        .is_some_and(|csv| csv.makes_account(manifest.name()))
    {
        let problem =
            "is also made by OLM from the CSV's permissions, so each overwrites the other";
        report_risk(
            check,
            manifest,
            "/metadata/name",
            problem,
            "remove this file",
        );
    }
}
