//! Roles that are bound to the operator's ServiceAccounts become the CSV's permissions.
//!
//! OLM then creates the accounts, roles and bindings in whichever namespace the user chooses. An
//! object that also serves some other purpose stays in the bundle as well.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use k8s_openapi::api::rbac::v1::{RoleRef, Subject};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{Fate, Input, fate::Scope, install_modes::InstallModes};
use crate::{finding::Code, json::edit, kube::rbac::Binding};

/// The CSV's `permissions` and `clusterPermissions`.
pub struct Permissions {
    pub namespaced: Vec<Value>,
    pub cluster_wide: Vec<Value>,
}

/// A Role or a ClusterRole. Its rules go into the CSV as they are written, and are checked there.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Role {
    rules: Vec<Value>,
    aggregation_rule: Option<IgnoredAny>,
}

/// The fields of a ServiceAccount that a CSV cannot state.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AccountExtras {
    image_pull_secrets: Option<IgnoredAny>,
    secrets: Option<IgnoredAny>,
    automount_service_account_token: Option<IgnoredAny>,
}

/// Whom the operator acts as.
struct Operator {
    /// The ServiceAccounts that the input defines or runs as.
    accounts: BTreeSet<String>,
    /// It is empty if the input does not say where the operator runs.
    namespace: String,
}

/// The rules of each ServiceAccount.
type Rules = IndexMap<String, Vec<Value>>;

/// What the bindings that have been read so far add up to.
#[derive(Default)]
struct Grants {
    namespaced: Rules,
    cluster_wide: Rules,
    /// The indexes of the roles whose rules are among these.
    granted_roles: BTreeSet<usize>,
    /// The indexes of the roles that a binding which stays in the bundle refers to.
    still_bound_roles: BTreeSet<usize>,
}

pub fn take(input: &mut Input, modes: InstallModes) -> Permissions {
    let operator = Operator::of(input);
    let mut grants = Grants::default();
    for index in input.of_kind(&["RoleBinding", "ClusterRoleBinding"]) {
        let scope = match input.items[index].kind() {
            "ClusterRoleBinding" => Scope::Cluster,
            _ if modes.can_watch_all() => Scope::NamespaceOrCluster,
            _ => Scope::Namespace,
        };
        grants.take_binding(input, index, scope, &operator);
    }
    grants.take_roles(input);
    grants.take_accounts(input);
    Permissions {
        namespaced: listed(grants.namespaced),
        cluster_wide: listed(grants.cluster_wide),
    }
}

impl Operator {
    fn of(input: &Input) -> Self {
        let mut accounts = BTreeSet::new();
        for deployment in input.deployments() {
            let stated = deployment.pod().and_then(|pod| {
                let deprecated_field = pod.service_account.as_deref();
                pod.service_account_name.as_deref().or(deprecated_field)
            });
            accounts.insert(stated.unwrap_or("default").to_owned());
        }
        for index in input.of_kind(&["ServiceAccount"]) {
            accounts.insert(input.items[index].name().to_owned());
        }
        Self {
            accounts,
            namespace: input.operator_namespace().to_owned(),
        }
    }

    /// A namespace that is not stated is chosen when the manifests are applied, so it matches any.
    fn may_run_in(&self, namespace: &str) -> bool {
        namespace.is_empty() || self.namespace.is_empty() || namespace == self.namespace
    }

    fn acts_as(&self, subject: &Subject) -> bool {
        let namespace = subject.namespace.as_deref();
        subject.kind == "ServiceAccount"
            && self.accounts.contains(&subject.name)
            && namespace.is_none_or(|namespace| self.may_run_in(namespace))
    }
}

impl Grants {
    fn take_binding(&mut self, input: &mut Input, index: usize, scope: Scope, operator: &Operator) {
        let binding: Binding = input.read(index);
        let namespace = input.items[index].namespace();
        let role = find_role(input, &binding.role_ref, namespace);
        if scope != Scope::Cluster && !operator.may_run_in(namespace) {
            leave_out(input, index, role);
            return;
        }
        let (own_subjects, other_subjects): (Vec<_>, Vec<_>) = binding
            .subjects
            .iter()
            .partition(|subject| operator.acts_as(subject));
        if own_subjects.is_empty() {
            self.still_bound_roles.extend(role);
            return;
        }
        let Some((role, rules)) = role.and_then(|role| Some((role, known_rules(input, role)?)))
        else {
            self.still_bound_roles.extend(role);
            input.warn(
                index,
                Code::ConversionLoss,
                "binds a role whose rules are not in the input, so it is kept as it is and works \
                 only in the namespace that it names",
                "add that role to the input, or install into that namespace",
            );
            return;
        };

        for subject in own_subjects {
            self.grant(&subject.name, scope, &rules);
        }
        self.granted_roles.insert(role);
        let has_other_subjects = !other_subjects.is_empty();
        if has_other_subjects {
            let edited = &mut input.items[index].edited;
            edit::take_items(edited, "/subjects", |subject| operator.acts_as(subject));
            self.still_bound_roles.insert(role);
        }
        let fate = Fate::Binding {
            scope,
            has_other_subjects,
        };
        input.set_fate(index, fate);
    }

    fn grant(&mut self, account: &str, scope: Scope, rules: &[Value]) {
        let by_account = match scope {
            Scope::Cluster => &mut self.cluster_wide,
            Scope::Namespace | Scope::NamespaceOrCluster => &mut self.namespaced,
        };
        let granted = by_account.entry(account.to_owned()).or_default();
        let mut new_rules = rules.to_vec();
        new_rules.retain(|rule| !granted.contains(rule));
        granted.extend(new_rules);
    }

    fn take_roles(&self, input: &mut Input) {
        for &role in &self.granted_roles {
            // A label such as `rbac.authorization.k8s.io/aggregate-to-view` adds its rules to another role.
            let labels = input.read_metadata(role).labels;
            let mut labels = labels.iter().flatten();
            let is_aggregated = labels.any(|(key, _)| key.contains("aggregate-to"));
            let has_other_uses = is_aggregated || self.still_bound_roles.contains(&role);
            input.set_fate(role, Fate::Role { has_other_uses });
        }
    }

    /// OLM creates an account for each permission, but that one has nothing but a name.
    fn take_accounts(&self, input: &mut Input) {
        for index in input.of_kind(&["ServiceAccount"]) {
            let name = input.items[index].name();
            if !self.namespaced.contains_key(name) && !self.cluster_wide.contains_key(name) {
                continue;
            }
            let extras: AccountExtras = input.read(index);
            let has_extras = extras.image_pull_secrets.is_some()
                || extras.secrets.is_some()
                || extras.automount_service_account_token.is_some()
                || input.read_metadata(index).annotations.is_some();
            if !has_extras {
                input.set_fate(index, Fate::ServiceAccount);
            }
        }
    }
}

/// The index of the role that a binding in `namespace` refers to. One in the same namespace is preferred.
fn find_role(input: &Input, reference: &RoleRef, namespace: &str) -> Option<usize> {
    let mut named = input.of_kind(&[&reference.kind]);
    named.retain(|role| input.items[*role].name() == reference.name);
    let is_beside = |role: &&usize| input.items[**role].namespace() == namespace;
    named.iter().find(is_beside).or(named.first()).copied()
}

/// The rules of a role, unless the cluster gathers them from other roles.
fn known_rules(input: &mut Input, index: usize) -> Option<Vec<Value>> {
    let role: Role = input.read(index);
    role.aggregation_rule.is_none().then_some(role.rules)
}

/// Leaves out a RoleBinding for another namespace, together with its Role.
fn leave_out(input: &mut Input, binding: usize, role: Option<usize>) {
    let problem = format!(
        "is for namespace {}, but OLM creates everything in the operator's own, so it is left out",
        input.items[binding].namespace()
    );
    let help = "apply it separately, or grant these rights through a ClusterRole";
    input.warn(binding, Code::ConversionLoss, &problem, help);
    input.set_fate(binding, Fate::OtherNamespace);
    if let Some(role) = role
        && input.items[role].kind() == "Role"
    {
        input.set_fate(role, Fate::OtherNamespace);
    }
}

fn listed(rules: Rules) -> Vec<Value> {
    let permission = |(account, rules)| json!({"serviceAccountName": account, "rules": rules});
    rules.into_iter().map(permission).collect()
}
