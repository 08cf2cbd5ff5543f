//! The rights that a new version has and the old one did not.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use super::Parts;
use crate::kube::{
    grants::{Grants, Thing},
    rbac::{Binding, Role},
};

/// Where a right applies. Each scope includes those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    Cluster,
    /// The namespaces that the OperatorGroup selects, which may be all, and the operator's own.
    WatchedNamespaces,
    OwnNamespace,
}

/// Its fields are also those of `-o json`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Right {
    pub scope: Scope,
    /// A user or a group that a binding names. Without one, it is the operator's own right.
    subject: Option<String>,
    /// A role that the bundle binds and does not hold. The other fields are then empty.
    role: Option<String>,
    api_group: String,
    /// Resources, or paths such as `/metrics`.
    resources: Vec<String>,
    resource_name: Option<String>,
    verbs: Vec<String>,
    /// Whether it can lead to other rights.
    pub sensitive: bool,
}

/// Who has rights, and where. The subject is empty for the operator itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Holder<'a> {
    scope: Scope,
    subject: (&'a str, &'a str),
    /// A role that the bundle binds and does not hold. What it grants is not known.
    role: &'a str,
}

type Rights<'a> = BTreeMap<Holder<'a>, Grants>;

/// What one line of rights is about. An empty text stands for a field that does not apply.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Target<'a> {
    holder: Holder<'a>,
    group: &'a str,
    name: &'a str,
    resource: &'a str,
}

/// What `new` may do and `old` may not. It is `None` if the catalog does not show that, or if there
/// is too much to compare.
pub fn gained(old: Option<&Parts>, new: &Parts) -> Option<Vec<Right>> {
    let with_bindings = new.is_whole() && old.is_none_or(Parts::is_whole);
    let before = match old {
        Some(old) => rights_of(old, with_bindings)?,
        None => Rights::new(),
    };
    let mut after = rights_of(new, with_bindings)?;
    // Resources that have the same verbs share a line.
    let mut lines: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (&holder, grants) in &mut after {
        let scopes = [
            Scope::Cluster,
            Scope::WatchedNamespaces,
            Scope::OwnNamespace,
        ];
        for scope in scopes.into_iter().filter(|scope| *scope <= holder.scope) {
            if let Some(held) = before.get(&Holder { scope, ..holder }) {
                grants.subtract(held);
            }
        }
        for (thing, verbs) in grants.iter() {
            let verbs: Vec<&str> = verbs.iter().map(String::as_str).collect();
            let target = Target::of(holder, thing);
            let is_ordinary = !is_sensitive(target, &verbs);
            let shared = Target {
                resource: "",
                ..target
            };
            let line = lines.entry((is_ordinary, shared, verbs)).or_default();
            line.extend(stated(target.resource));
        }
    }
    let right = |((is_ordinary, target, verbs), resources): ((bool, Target, Vec<&str>), _)| {
        let (kind, name) = target.holder.subject;
        Right {
            scope: target.holder.scope,
            subject: stated(format!("{kind} {name}").trim()),
            role: stated(target.holder.role),
            api_group: target.group.to_owned(),
            resources,
            resource_name: stated(target.name),
            verbs: verbs.into_iter().filter_map(stated).collect(),
            sensitive: !is_ordinary,
        }
    };
    Some(lines.into_iter().map(right).collect())
}

fn stated(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn is_sensitive(target: Target, verbs: &[&str]) -> bool {
    let has = |wanted: &[&str]| verbs.iter().any(|verb| wanted.contains(verb));
    let writes = has(&["*", "create", "update", "patch"]);
    match (target.group, target.resource) {
        _ if matches!(target.holder.role, "cluster-admin" | "admin" | "edit") => true,
        _ if has(&["escalate", "bind", "impersonate"]) => true,
        ("" | "*", "*" | "secrets" | "serviceaccounts/token" | "*/token") => true,
        ("" | "*", "pods/exec" | "*/exec" | "nodes/proxy" | "*/proxy") => true,
        ("rbac.authorization.k8s.io" | "admissionregistration.k8s.io", _) => writes,
        ("*", "roles" | "clusterroles" | "rolebindings" | "clusterrolebindings") => writes,
        ("*", "mutatingwebhookconfigurations" | "validatingwebhookconfigurations") => writes,
        ("security.openshift.io", _) | ("*", "securitycontextconstraints") => {
            writes || has(&["use"])
        }
        _ => false,
    }
}

fn rights_of<'a>(parts: &'a Parts, with_bindings: bool) -> Option<Rights<'a>> {
    let install = &parts.bundle.csv()?.as_csv().value.spec.install.spec;
    let mut rights = Rights::new();
    for (scope, permissions) in [
        (Scope::Cluster, &install.cluster_permissions),
        (Scope::WatchedNamespaces, &install.permissions),
    ] {
        let grants = rights.entry(Holder::operator(scope)).or_default();
        for permission in permissions {
            grants.add_rules(permission.rules()).ok()?;
        }
    }
    for object in parts.objects.iter().filter(|_| with_bindings) {
        let scope = match object.kind() {
            "ClusterRoleBinding" => Scope::Cluster,
            "RoleBinding" => Scope::OwnNamespace,
            _ => continue,
        };
        let Binding { role_ref, subjects } = &object.json.view().value;
        for subject in subjects {
            let mut holder = Holder::operator(scope);
            if subject.kind != "ServiceAccount" {
                holder.subject = (&subject.kind, &subject.name);
            }
            if let Some(role) = parts.bundle.object(&role_ref.kind, &role_ref.name) {
                let rules = &role.json.view::<Role>().value.rules;
                rights.entry(holder).or_default().add_rules(rules).ok()?;
            } else {
                holder.role = &role_ref.name;
                let unknown = Thing::Path(String::new());
                rights.entry(holder).or_default().add(unknown, [""]);
            }
        }
    }
    Some(rights)
}

impl Holder<'_> {
    fn operator(scope: Scope) -> Self {
        Self {
            scope,
            subject: ("", ""),
            role: "",
        }
    }
}

impl<'a> Target<'a> {
    fn of(holder: Holder<'a>, thing: &'a Thing) -> Self {
        let (group, name, resource) = match thing {
            Thing::Path(path) => ("", "", path),
            Thing::Resource {
                group,
                name,
                resource,
            } => (&**group, name.as_deref().unwrap_or(""), resource),
        };
        Self {
            holder,
            group,
            name,
            resource,
        }
    }
}

/// Words such as `get, list on pods, services`. They leave out the scope.
impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.role {
            Some(role) => write!(f, "all that the role {role} allows")?,
            None => write!(
                f,
                "{} on {}",
                self.verbs.join(", "),
                self.resources.join(", ")
            )?,
        }
        if !self.api_group.is_empty() {
            write!(f, " of the group {}", self.api_group)?;
        }
        if let Some(name) = &self.resource_name {
            write!(f, " named {name}")?;
        }
        match &self.subject {
            Some(subject) => write!(f, ", for the {subject}"),
            None => Ok(()),
        }
    }
}
