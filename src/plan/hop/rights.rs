//! The rights that a new version has and the old one did not.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use super::Parts;
use crate::{
    install::grants::{self, Allowed, Scope},
    kube::grants::{Grants, Thing},
};

/// Its fields are also those of `-o json`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Right {
    pub scope: Scope,
    /// A further account, a user, a group, or the holders of a role that gains rules. Without one,
    /// it is a right of the operator's main account.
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

/// Who has rights, and where. The subject is empty for the operator's main account, whatever a version calls that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Holder<'a> {
    scope: Scope,
    /// Its kind, its namespace and its name.
    subject: [&'a str; 3],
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
        for scope in Scope::ALL
            .into_iter()
            .filter(|scope| *scope <= holder.scope)
        {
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
        let [kind, namespace, name] = target.holder.subject;
        let slash = if namespace.is_empty() { "" } else { "/" };
        Right {
            scope: target.holder.scope,
            subject: stated(format!("{kind} {namespace}{slash}{name}").trim()),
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
    let csv = &parts.bundle.csv()?.as_csv().value;
    let main = csv.main_account();
    let mut rights = Rights::new();
    for grant in grants::grants(parts.bundle)? {
        let subject = match grant.holder {
            _ if !(with_bindings || grant.source.is_csv()) => continue,
            grants::Holder::Nobody => continue,
            // Only its name tells whether an account in a fixed namespace is meant to be the operator's.
            grants::Holder::Account { name, namespace } => match name {
                _ if !(namespace.is_empty() || csv.makes_account(name)) => {
                    ["ServiceAccount", namespace, name]
                }
                _ if name == main => [""; 3],
                _ => ["ServiceAccount", "", name],
            },
            grants::Holder::Other { kind, name } => [kind, "", name],
            grants::Holder::HoldersOf(role) => ["holders of the role", "", role],
        };
        let holder = |role| Holder {
            scope: grant.scope,
            subject,
            role,
        };
        match grant.allowed {
            Allowed::Rules(rules) => rights
                .entry(holder(""))
                .or_default()
                .add_rules(rules)
                .ok()?,
            Allowed::AllOfRole(role) => {
                let unknown = Thing::Path(String::new());
                rights.entry(holder(role)).or_default().add(unknown, [""]);
            }
        }
    }
    Some(rights)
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
