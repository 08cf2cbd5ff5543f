//! The ServiceAccounts, roles and bindings that grant a CSV's permissions.

use k8s_openapi::api::{
    core::v1::ServiceAccount,
    rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha224};

use super::{Maker, Objects, Placement, named, objects::with_suffix};
use crate::{
    json::{edit::without_empty, go_text},
    kube::{Csv, csv::Permission},
};

/// Every namespace has a ServiceAccount of this name.
const DEFAULT_ACCOUNT: &str = "default";

/// One permission of the CSV, ready to become a role and its binding.
struct Grant<'a> {
    /// The name of both the role and the binding.
    name: String,
    account: &'a str,
    account_namespace: &'a str,
    rules: Vec<PolicyRule>,
}

pub fn add(csv_name: &str, csv: &Csv, placement: &Placement, maker: Maker, objects: &mut Objects) {
    let install = &csv.spec.install.spec;
    for permission in &install.permissions {
        if placement.watches_all() {
            let grant = Grant::new(csv_name, permission, Some(namespace_rule()), placement);
            grant.add_account(objects);
            grant.add_to_cluster(objects);
        } else {
            let grant = Grant::new(csv_name, permission, None, placement);
            grant.add_account(objects);
            for namespace in &placement.watched {
                grant.add_to_namespace(namespace, objects);
            }
            // An operator needs its rights in its own namespace too, for leader election. OLM v1 gives it none.
            if maker == Maker::Kubectl {
                grant.add_to_namespace(placement.namespace, objects);
            }
        }
    }
    for permission in &install.cluster_permissions {
        let grant = Grant::new(csv_name, permission, None, placement);
        grant.add_account(objects);
        grant.add_to_cluster(objects);
    }
}

impl<'a> Grant<'a> {
    fn new(
        csv_name: &str,
        permission: &'a Permission,
        extra_rule: Option<PolicyRule>,
        placement: &Placement<'a>,
    ) -> Self {
        let account = match permission.service_account_name.as_str() {
            "" => DEFAULT_ACCOUNT,
            stated => stated,
        };
        let mut rules: Vec<PolicyRule> =
            permission.rules().iter().map(without_empty_lists).collect();
        rules.extend(extra_rule);
        let is_stated = permission.has_rules() || !rules.is_empty();
        let hash = hash(
            &permission.service_account_name,
            is_stated.then_some(&rules),
        );
        Self {
            name: with_suffix(&format!("{csv_name}-{account}"), &hash),
            account,
            account_namespace: placement.namespace,
            rules,
        }
    }

    fn add_account(&self, objects: &mut Objects) {
        if self.account != DEFAULT_ACCOUNT {
            objects.push_if_new(&ServiceAccount {
                metadata: named(self.account, Some(self.account_namespace)),
                ..ServiceAccount::default()
            });
        }
    }

    fn add_to_cluster(&self, objects: &mut Objects) {
        objects.push_if_new(&ClusterRole {
            metadata: named(&self.name, None),
            rules: Some(self.rules.clone()),
            aggregation_rule: None,
        });
        objects.push_if_new(&ClusterRoleBinding {
            metadata: named(&self.name, None),
            role_ref: self.role_ref("ClusterRole"),
            subjects: Some(vec![self.subject()]),
        });
    }

    fn add_to_namespace(&self, namespace: &str, objects: &mut Objects) {
        objects.push_if_new(&Role {
            metadata: named(&self.name, Some(namespace)),
            rules: Some(self.rules.clone()),
        });
        objects.push_if_new(&RoleBinding {
            metadata: named(&self.name, Some(namespace)),
            role_ref: self.role_ref("Role"),
            subjects: Some(vec![self.subject()]),
        });
    }

    fn role_ref(&self, kind: &str) -> RoleRef {
        RoleRef {
            api_group: Some("rbac.authorization.k8s.io".to_owned()),
            kind: kind.to_owned(),
            name: self.name.clone(),
        }
    }

    fn subject(&self) -> Subject {
        Subject {
            api_group: None,
            kind: "ServiceAccount".to_owned(),
            name: self.account.to_owned(),
            namespace: Some(self.account_namespace.to_owned()),
        }
    }
}

/// OLM adds this rule when it makes namespaced permissions cluster-wide.
fn namespace_rule() -> PolicyRule {
    PolicyRule {
        verbs: ["get", "list", "watch"].map(String::from).into(),
        api_groups: Some(vec![String::new()]),
        resources: Some(vec!["namespaces".to_owned()]),
        ..PolicyRule::default()
    }
}

fn without_empty_lists(rule: &PolicyRule) -> PolicyRule {
    let unless_empty = |list: &Option<Vec<String>>| list.clone().filter(|list| !list.is_empty());
    PolicyRule {
        verbs: rule.verbs.clone(),
        api_groups: unless_empty(&rule.api_groups),
        resources: unless_empty(&rule.resources),
        resource_names: unless_empty(&rule.resource_names),
        non_resource_urls: unless_empty(&rule.non_resource_urls),
    }
}

/// OLM v1 hashes a permission as Go's JSON encoder writes it, so the order of the keys matters.
fn hash(stated_account: &str, rules: Option<&Vec<PolicyRule>>) -> String {
    let as_go_writes = |rule: &PolicyRule| {
        without_empty(json!({
            "verbs": rule.verbs,
            "apiGroups": rule.api_groups,
            "resources": rule.resources,
            "resourceNames": rule.resource_names,
            "nonResourceURLs": rule.non_resource_urls,
        }))
    };
    let rules: Option<Vec<Value>> = rules.map(|rules| rules.iter().map(as_go_writes).collect());
    let permission = json!({"serviceAccountName": stated_account, "rules": rules});
    base36(Sha224::digest(go_text(&permission) + "\n").to_vec())
}

/// The digits of a big-endian number, which long division yields from the last to the first.
fn base36(mut number: Vec<u8>) -> String {
    let mut digits = Vec::new();
    while number.iter().any(|byte| *byte != 0) {
        let mut remainder = 0;
        for byte in &mut number {
            let dividend = remainder << 8 | u32::from(*byte);
            *byte = (dividend / 36) as u8;
            remainder = dividend % 36;
        }
        digits.extend(char::from_digit(remainder, 36));
    }
    digits.into_iter().rev().collect()
}
