//! The rights that a new version has and the old one did not.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde::Serialize;

use super::Parts;
use crate::kube::rbac::{Binding, Role};

/// A rule multiplies its lists, so a short one could fill the memory.
const MOST_GRANTS: usize = 200_000;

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

/// What one grant is about. An empty text stands for a field that does not apply.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Target<'a> {
    scope: Scope,
    subject: (&'a str, &'a str),
    role: &'a str,
    group: &'a str,
    name: &'a str,
    resource: &'a str,
}

#[derive(Default)]
struct Grants<'a> {
    verbs: BTreeMap<Target<'a>, BTreeSet<&'a str>>,
    count: usize,
}

/// What `new` may do and `old` may not. It is `None` if the catalog does not show that, or if there
/// is too much to compare.
pub fn gained(old: Option<&Parts>, new: &Parts) -> Option<Vec<Right>> {
    let with_bindings = new.is_whole() && old.is_none_or(Parts::is_whole);
    let before = match old {
        Some(old) => Grants::of(old, with_bindings)?,
        None => Grants::default(),
    };
    let after = Grants::of(new, with_bindings)?;
    // Resources that have the same verbs share a line.
    let mut lines: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (target, verbs) in after.verbs {
        let is_new = |verb: &&str| !before.allows(target, verb);
        let verbs: Vec<&str> = verbs.into_iter().filter(is_new).collect();
        if !verbs.is_empty() {
            let is_ordinary = !is_sensitive(target, &verbs);
            let shared = Target {
                resource: "",
                ..target
            };
            let line = lines.entry((is_ordinary, shared, verbs)).or_default();
            line.extend(stated(target.resource));
        }
    }
    let right = |((is_ordinary, target, verbs), resources): ((bool, Target, Vec<&str>), _)| Right {
        scope: target.scope,
        subject: stated(format!("{} {}", target.subject.0, target.subject.1).trim()),
        role: stated(target.role),
        api_group: target.group.to_owned(),
        resources,
        resource_name: stated(target.name),
        verbs: verbs.into_iter().filter_map(stated).collect(),
        sensitive: !is_ordinary,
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
        _ if matches!(target.role, "cluster-admin" | "admin" | "edit") => true,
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

impl<'a> Grants<'a> {
    fn of(parts: &'a Parts, with_bindings: bool) -> Option<Self> {
        let install = &parts.bundle.csv()?.as_csv().value.spec.install.spec;
        let mut grants = Self::default();
        for (scope, permissions) in [
            (Scope::Cluster, &install.cluster_permissions),
            (Scope::WatchedNamespaces, &install.permissions),
        ] {
            for permission in permissions {
                grants.add_rules(Target::of(scope), permission.rules())?;
            }
        }
        if with_bindings {
            grants.add_bindings(parts)?;
        }
        Some(grants)
    }

    fn add_bindings(&mut self, parts: &'a Parts) -> Option<()> {
        for object in &parts.objects {
            let scope = match object.kind() {
                "ClusterRoleBinding" => Scope::Cluster,
                "RoleBinding" => Scope::OwnNamespace,
                _ => continue,
            };
            let Binding { role_ref, subjects } = &object.json.view().value;
            for subject in subjects {
                let mut target = Target::of(scope);
                if subject.kind != "ServiceAccount" {
                    target.subject = (&subject.kind, &subject.name);
                }
                match parts.bundle.object(&role_ref.kind, &role_ref.name) {
                    Some(role) => self.add_rules(target, &role.json.view::<Role>().value.rules)?,
                    None => {
                        target.role = &role_ref.name;
                        self.add(target, [""])?;
                    }
                }
            }
        }
        Some(())
    }

    fn add_rules(&mut self, base: Target<'a>, rules: &'a [PolicyRule]) -> Option<()> {
        let texts = |list: &'a Option<Vec<String>>| list.iter().flatten().map(String::as_str);
        for rule in rules {
            let verbs = || rule.verbs.iter().map(String::as_str);
            for resource in texts(&rule.non_resource_urls) {
                self.add(Target { resource, ..base }, verbs())?;
            }
            let any_name = texts(&rule.resource_names).next().is_none().then_some("");
            for group in texts(&rule.api_groups) {
                for resource in texts(&rule.resources) {
                    for name in texts(&rule.resource_names).chain(any_name) {
                        let target = Target {
                            group,
                            name,
                            resource,
                            ..base
                        };
                        self.add(target, verbs())?;
                    }
                }
            }
        }
        Some(())
    }

    fn add(&mut self, target: Target<'a>, verbs: impl IntoIterator<Item = &'a str>) -> Option<()> {
        let granted = self.verbs.entry(target).or_default();
        granted.extend(verbs);
        self.count += granted.len() + 1;
        (self.count <= MOST_GRANTS).then_some(())
    }

    /// Whether some grant includes this one, by name, by `*` or by a wider scope.
    fn allows(&self, wanted: Target, verb: &str) -> bool {
        let scopes = [
            Scope::Cluster,
            Scope::WatchedNamespaces,
            Scope::OwnNamespace,
        ];
        let is_granted = |target: Target| {
            let verbs = self.verbs.get(&target);
            verbs.is_some_and(|verbs| verbs.contains(verb) || verbs.contains("*"))
        };
        // No wildcard for resources covers a path.
        let any_resource = if wanted.resource.starts_with('/') {
            wanted.resource
        } else {
            "*"
        };
        let mut wider = scopes.into_iter().filter(|scope| *scope <= wanted.scope);
        wider.any(|scope| {
            let forms = [wanted.group, "*"].into_iter().flat_map(|group| {
                [wanted.resource, any_resource].map(|resource| (group, resource))
            });
            forms.into_iter().any(|(group, resource)| {
                [wanted.name, ""].into_iter().any(|name| {
                    is_granted(Target {
                        scope,
                        group,
                        name,
                        resource,
                        ..wanted
                    })
                })
            })
        })
    }
}

impl Target<'_> {
    fn of(scope: Scope) -> Self {
        Self {
            scope,
            subject: ("", ""),
            role: "",
            group: "",
            name: "",
            resource: "",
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
