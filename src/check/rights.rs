//! RBAC that a cluster accepts, and that does not give the operator what it asks for.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::PolicyRule;

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    json::located,
    kube::{
        Csv, Manifest, csv,
        rbac::{self, Binding, Role, grants},
    },
    wording,
};

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    // For an operator that watches all namespaces, OLM turns `permissions` into ClusterRoles.
    if csv
        .install_modes()
        .iter()
        .any(|mode| *mode != "AllNamespaces")
    {
        let permissions = &csv.spec.install.spec.permissions;
        for (pointer, permission) in located("/spec/install/spec/permissions", permissions) {
            if let Some((place, resources)) = beyond_a_role(check, csv, permission.rules()) {
                let message = format!(
                    "{} asks for {resources} under `permissions`, which a Role cannot grant, so it gets that only if it watches all namespaces",
                    bundle.name
                );
                let finding = Finding::warning(Code::IneffectiveRbac, message)
                    .help("move those rules to clusterPermissions");
                check.report_in_csv(pointer + &place, finding);
            }
        }
    }
    for manifest in &bundle.manifests {
        match manifest.kind() {
            "Role" => check_role(check, csv, manifest),
            "RoleBinding" | "ClusterRoleBinding" => check_subjects(check, csv, manifest),
            _ => {}
        }
    }
}

fn check_role(check: &mut BundleCheck, csv: &Csv, manifest: &Manifest) {
    let rules = &manifest.json.view::<Role>().value.rules;
    if let Some((place, resources)) = beyond_a_role(check, csv, rules) {
        let message = format!(
            "{} names {resources}, which a Role cannot grant",
            check.describe(manifest)
        );
        let help = "move those rules to the CSV's clusterPermissions, or to a ClusterRole";
        check.report_in(
            manifest,
            place,
            Finding::warning(Code::IneffectiveRbac, message).help(help),
        );
    }
}

/// The pointer of the first of the rules that names a resource outside all namespaces, and a list
/// of such resources. One that the bundle also grants for the whole cluster does not count.
fn beyond_a_role(check: &BundleCheck, csv: &Csv, rules: &[PolicyRule]) -> Option<(String, String)> {
    let bundle = check.bundle;
    let shipped = bundle
        .manifests
        .iter()
        .filter(|manifest| manifest.kind() == "ClusterRole");
    let shipped = shipped.flat_map(|role| &role.json.view::<Role>().value.rules);
    let stated = csv.spec.install.spec.cluster_permissions.iter();
    let cluster_rules: Vec<&PolicyRule> = stated
        .flat_map(csv::Permission::rules)
        .chain(shipped)
        .collect();
    let crds = bundle.crds().map(|crd| &crd.as_crd().value.spec);
    let own: Vec<_> = crds.filter(|spec| spec.scope == "Cluster").collect();

    let mut first = None;
    let mut resources = BTreeSet::new();
    for (pointer, rule) in located("/rules", rules) {
        let verbs: Vec<&str> = rule.verbs.iter().map(String::as_str).collect();
        for group in rule.api_groups.iter().flatten() {
            for resource in rule.resources.iter().flatten() {
                let is_own = own
                    .iter()
                    .any(|crd| crd.group == *group && crd.names.plural == *resource);
                let is_granted = |other: &&PolicyRule| {
                    grants(
                        other,
                        group,
                        resource,
                        if verbs.contains(&"*") {
                            &["get"]
                        } else {
                            &verbs
                        },
                    )
                };
                if (is_own || rbac::is_cluster_scoped(group, resource))
                    && !cluster_rules.iter().any(is_granted)
                {
                    first.get_or_insert_with(|| pointer.clone());
                    resources.insert(resource);
                }
            }
        }
    }
    Some((first?, wording::list(resources)))
}

/// OLM puts a bundle's ServiceAccounts into the namespace that the user chooses, but leaves subjects as they are.
fn check_subjects(check: &mut BundleCheck, csv: &Csv, manifest: &Manifest) {
    let subjects = &manifest.json.view::<Binding>().value.subjects;
    for (pointer, subject) in located("/subjects", subjects) {
        let account = &subject.name;
        let is_own =
            csv.makes_account(account) || check.bundle.object("ServiceAccount", account).is_some();
        let namespace = subject.namespace.as_deref().unwrap_or("");
        if subject.kind != "ServiceAccount" || !is_own || namespace.is_empty() {
            continue;
        }
        let is_suggested = csv.annotation(csv::SUGGESTED_NAMESPACE) == Some(namespace);
        if is_suggested && !check.options.notes {
            continue;
        }
        let message = format!(
            "{} binds the account {account} of the namespace {namespace}, so it grants nothing if the operator is installed in another",
            check.describe(manifest)
        );
        let help = "move the role's rules to the CSV's permissions or clusterPermissions, which follow the operator";
        let make = if is_suggested {
            Finding::note
        } else {
            Finding::warning
        };
        check.report_in(
            manifest,
            pointer + "/namespace",
            make(Code::IneffectiveRbac, message).help(help),
        );
    }
}
