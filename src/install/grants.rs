//! Who gets which rights from an install: through the CSV, and through the roles and bindings beside it.

use std::{collections::HashSet, fmt};

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::{Selector, SelectorExt};
use serde::Serialize;

use crate::{
    catalog::Bundle,
    kube::{
        Manifest,
        rbac::{Binding, Role},
    },
};

/// A ClusterRole with this label adds its rules to the role whose name follows.
const AGGREGATE_TO: &str = "rbac.authorization.k8s.io/aggregate-to-";

/// Where a right applies. Each scope includes those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    Cluster,
    /// The namespaces that the OperatorGroup selects, which may be all, and the operator's own.
    WatchedNamespaces,
    OwnNamespace,
    /// The bundle does not bind the role itself, so that is up to the cluster's administrators.
    WhereBound,
}

impl Scope {
    pub const ALL: [Self; 4] = [
        Self::Cluster,
        Self::WatchedNamespaces,
        Self::OwnNamespace,
        Self::WhereBound,
    ];

    /// `watched` words the namespaces that the operator watches.
    pub fn words(self, watched: &str) -> &str {
        match self {
            Self::Cluster => "in the whole cluster",
            Self::WatchedNamespaces => watched,
            Self::OwnNamespace => "in its own namespace",
            Self::WhereBound => "wherever that role is bound",
        }
    }
}

/// One role, for one holder.
pub struct Grant<'a> {
    pub holder: Holder<'a>,
    pub scope: Scope,
    /// The object that makes the grant: the CSV, a binding, or a role that nothing binds.
    pub source: &'a Manifest,
    pub allowed: Allowed<'a>,
}

#[derive(Clone, Copy)]
pub enum Holder<'a> {
    /// The namespace is empty for an account beside the operator.
    Account { name: &'a str, namespace: &'a str },
    /// A user or a group.
    Other { kind: &'a str, name: &'a str },
    /// Whoever has this ClusterRole, such as `view`.
    HoldersOf(&'a str),
    /// The role is there for someone to bind.
    Nobody,
}

#[derive(Clone, Copy)]
pub enum Allowed<'a> {
    Rules(&'a [PolicyRule]),
    /// Only a cluster knows the rules of this role: the bundle lacks it, or has it gathered from others.
    AllOfRole(&'a str),
}

/// All that the bundle's manifests grant. It is `None` if they hold no CSV.
pub fn grants(bundle: &Bundle) -> Option<Vec<Grant<'_>>> {
    let source = bundle.csv()?;
    let install = &source.as_csv().value.spec.install.spec;
    let mut grants = Vec::new();
    for (scope, permissions) in [
        (Scope::Cluster, &install.cluster_permissions),
        (Scope::WatchedNamespaces, &install.permissions),
    ] {
        grants.extend(permissions.iter().map(|permission| Grant {
            holder: Holder::Account {
                name: &permission.service_account_name,
                namespace: "",
            },
            scope,
            source,
            allowed: Allowed::Rules(permission.rules()),
        }));
    }

    let mut bound = HashSet::new();
    for source in &bundle.manifests {
        let scope = match source.kind() {
            "ClusterRoleBinding" => Scope::Cluster,
            "RoleBinding" => Scope::OwnNamespace,
            _ => continue,
        };
        let Binding { role_ref, subjects } = &source.json.view().value;
        let role = bundle.object(&role_ref.kind, &role_ref.name);
        let roles = role
            .map(|role| with_its_parts(bundle, role))
            .unwrap_or_default();
        let mut allowed = Vec::from_iter(roles.iter().copied().map(allowed_by));
        allowed.extend(role.is_none().then_some(Allowed::AllOfRole(&role_ref.name)));
        for subject in subjects {
            bound.extend(roles.iter().map(|role| (role.kind(), role.name())));
            let (kind, name) = (&*subject.kind, &*subject.name);
            let namespace = subject.namespace.as_deref().unwrap_or_default();
            grants.extend(allowed.iter().map(|&allowed| Grant {
                holder: match kind {
                    "ServiceAccount" => Holder::Account { name, namespace },
                    _ => Holder::Other { kind, name },
                },
                scope,
                source,
                allowed,
            }));
        }
    }

    let is_role = |object: &&Manifest| matches!(object.kind(), "Role" | "ClusterRole");
    for source in bundle.manifests.iter().filter(is_role) {
        let mut holders = Vec::from_iter(aggregated_to(source).map(Holder::HoldersOf));
        if holders.is_empty() && !bound.contains(&(source.kind(), source.name())) {
            holders.push(Holder::Nobody);
        }
        grants.extend(holders.into_iter().map(|holder| Grant {
            holder,
            scope: Scope::WhereBound,
            source,
            allowed: allowed_by(source),
        }));
    }
    Some(grants)
}

/// The role, and those ClusterRoles of the bundle whose rules a cluster gathers into it, at any depth.
fn with_its_parts<'a>(bundle: &'a Bundle, role: &'a Manifest) -> Vec<&'a Manifest> {
    let mut rest = Vec::from_iter(&bundle.manifests);
    rest.retain(|one| one.kind() == "ClusterRole" && !std::ptr::eq(*one, role));
    let (mut roles, mut place) = (vec![role], 0);
    while let Some(whole) = roles.get(place) {
        let rule = &whole.json.view::<Role>().value.aggregation_rule;
        let selectors = rule
            .iter()
            .flat_map(|rule| rule.cluster_role_selectors.iter().flatten());
        for selector in selectors.filter_map(|one| Selector::try_from(one.clone()).ok()) {
            let is_part = |one: &mut &Manifest| {
                selector.matches(&one.metadata().labels.clone().unwrap_or_default())
            };
            roles.extend(rest.extract_if(.., is_part));
        }
        place += 1;
    }
    roles
}

fn allowed_by(role: &Manifest) -> Allowed<'_> {
    let view = &role.json.view::<Role>().value;
    match view.aggregation_rule {
        Some(_) => Allowed::AllOfRole(role.name()),
        None => Allowed::Rules(&view.rules),
    }
}

fn aggregated_to(role: &Manifest) -> impl Iterator<Item = &str> {
    let labels = role.metadata().labels.iter().flatten();
    labels
        .filter(|(_, value)| role.kind() == "ClusterRole" && *value == "true")
        .filter_map(|(key, _)| key.strip_prefix(AGGREGATE_TO))
}

impl fmt::Display for Holder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Account { name: "", .. } => f.write_str("ServiceAccount default"),
            Self::Account {
                name,
                namespace: "",
            } => write!(f, "ServiceAccount {name}"),
            Self::Account { name, namespace } => write!(f, "ServiceAccount {namespace}/{name}"),
            Self::Other { kind, name } => write!(f, "{kind} {name}"),
            Self::HoldersOf(role) => write!(f, "Holders of the role {role}"),
            Self::Nobody => f.write_str("Nobody yet"),
        }
    }
}
