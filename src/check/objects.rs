//! The objects beside the CSV.

use std::collections::HashMap;

use serde_json::Value;

use super::{Subject, grants};
use crate::catalog::{Code, Finding, Manifest, ValueExt, kinds};

const DEFAULT_SCCS: [&str; 7] = [
    "anyuid",
    "hostaccess",
    "hostmount-anyuid",
    "hostnetwork",
    "nonroot",
    "privileged",
    "restricted",
];

pub fn check(subject: &mut Subject) {
    let mut seen: HashMap<(&str, &str), &Manifest> = HashMap::new();
    for manifest in subject
        .bundle
        .manifests
        .iter()
        .filter(|manifest| !manifest.is_csv())
    {
        let (kind, name, bundle) = (manifest.kind(), manifest.name(), &subject.bundle.name);
        let origin = |pointer: &str| manifest.origin.at(pointer);
        // OLM v1 takes this one kind more.
        if !(kinds::is_installable(kind) || subject.options.olm_v1 && kind == "PodMonitor") {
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
                _ => {
                    "remove it from the bundle; an example belongs in the CSV's alm-examples annotation"
                }
            };
            let message =
                format!("OLM cannot install a {kind}, so the InstallPlan for {bundle} fails");
            subject.report(
                Finding::error(Code::UninstallableObject, message),
                help,
                origin("/kind"),
            );
            continue;
        }
        if name.is_empty() {
            let finding = Finding::error(
                Code::InvalidObject,
                format!("a {kind} in {bundle} has no name, so OLM cannot create it"),
            );
            subject.report(finding, "add metadata.name", origin("/kind"));
        } else if manifest.outline()["apiVersion"].text().is_empty() {
            // OLM has typed clients for these, and so needs only the kind.
            let is_typed = kind.contains("Role")
                || ["ConfigMap", "Secret", "Service", "ServiceAccount"].contains(&kind);
            let (make, effect): (fn(Code, String) -> Finding, _) = if is_typed {
                (Finding::warning, "only OLM v0 can")
            } else {
                (Finding::error, "OLM cannot")
            };
            let message =
                format!("the {kind} {name} in {bundle} has no apiVersion, so {effect} create it");
            subject.report(
                make(Code::InvalidObject, message),
                "add apiVersion",
                origin("/kind"),
            );
        } else if let Some(first) = seen.insert((kind, name), manifest) {
            let finding = Finding::warning(
                Code::DuplicateObject,
                format!("{bundle} holds the {kind} {name} twice, and one overwrites the other"),
            );
            subject.report(
                finding,
                format!("keep this one or the one in {}", first.origin.file),
                origin("/metadata/name"),
            );
        }
        if let Some((pointer, problem, help)) = risk(subject, manifest) {
            subject.report(
                Finding::warning(
                    Code::RiskyObject,
                    format!("the {kind} {name} in {bundle} {problem}"),
                ),
                help,
                origin(pointer),
            );
        }
    }
}

/// Objects that install, and then get in the cluster's way.
fn risk(
    subject: &Subject,
    manifest: &Manifest,
) -> Option<(&'static str, &'static str, &'static str)> {
    let object = manifest.outline();
    let (most, least) = (
        &object["spec"]["maxUnavailable"],
        &object["spec"]["minAvailable"],
    );
    let changes_default_scc = |rule: &Value| {
        grants(
            rule,
            "security.openshift.io",
            "securitycontextconstraints",
            &["update", "patch", "delete"],
        ) && rule["resourceNames"]
            .items()
            .iter()
            .any(|name| DEFAULT_SCCS.contains(&name.text()))
    };
    let is_granted_by_csv = || {
        subject
            .permissions()
            .any(|(_, permission)| permission["serviceAccountName"] == manifest.name())
    };
    Some(match manifest.kind() {
        "PodDisruptionBudget" if *most == 0 || *most == "0%" => (
            "/spec/maxUnavailable",
            "allows no disruption, so nodes cannot be drained",
            "allow at least one pod to be unavailable",
        ),
        "PodDisruptionBudget" if *least == "100%" => (
            "/spec/minAvailable",
            "allows no disruption, so nodes cannot be drained",
            "allow at least one pod to be unavailable",
        ),
        "PriorityClass" if object["globalDefault"] == true => (
            "/globalDefault",
            "changes the priority of every pod in the cluster",
            "set globalDefault to false",
        ),
        "Role" | "ClusterRole" if object["rules"].items().iter().any(changes_default_scc) => (
            "/rules",
            "may change OpenShift's default security context constraints",
            "grant only `use`, or ship a constraint of your own",
        ),
        "ServiceAccount" if is_granted_by_csv() => (
            "/metadata/name",
            "is also made by OLM from the CSV's permissions, so each overwrites the other",
            "remove this file",
        ),
        _ => return None,
    })
}
