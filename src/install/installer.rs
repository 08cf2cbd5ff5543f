//! The rights that OLM v1 needs. It does everything as a ServiceAccount that the user provides.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::ClusterRole;
use serde_json::{Value, json};

use super::named;
use crate::kube::{
    Manifest,
    grants::{Grants, Thing, TooManyGrants},
    olm::v1,
    rbac::{self, Binding, Role},
};

/// A name cannot narrow `create`, and OLM watches each kind in all namespaces.
const OF_A_KIND: [&str; 2] = ["list", "watch"];
const OF_AN_OBJECT: [&str; 4] = ["get", "update", "patch", "delete"];

/// By the namespace in which they apply. The empty one stands for the whole cluster.
type Places = BTreeMap<String, Grants>;

#[derive(Clone, Default)]
pub struct Rights {
    own: Places,
    /// Those that the operator gets. Nobody may grant a right that they lack.
    passed_on: Places,
}

/// A ServiceAccount.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Account<'_> {
    /// The name by which the API server knows it.
    pub fn user(self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

impl Rights {
    /// What it takes to make the ClusterExtension of this name the owner of an object.
    pub fn to_own(extension: &str) -> Self {
        let mut rights = Self::default();
        let finalizers =
            Thing::resource(v1::GROUP, "clusterextensions/finalizers", Some(extension));
        rights.within("").add(finalizers, ["update"]);
        rights
    }

    pub fn within(&mut self, namespace: &str) -> &mut Grants {
        self.own.entry(namespace.to_owned()).or_default()
    }

    /// The namespaces in which it has rights, after the empty one.
    pub fn namespaces(&self) -> BTreeSet<&str> {
        let named = self.own.keys().chain(self.passed_on.keys());
        named.map(String::as_str).chain([""]).collect()
    }

    /// Adds what it takes to create, change and remove one object.
    pub fn add_object(&mut self, namespace: &str, group: &str, resource: &str, name: Option<&str>) {
        let kind = Thing::resource(group, resource, None);
        self.within("").add(kind.clone(), OF_A_KIND);
        self.within(namespace).add(kind, ["create"]);
        if name.is_some() {
            let object = Thing::resource(group, resource, name);
            self.within(namespace).add(object, OF_AN_OBJECT);
        }
    }

    /// Adds what it takes to install the objects of one version, and to remove them in an upgrade.
    pub fn add_version(&mut self, objects: &[Manifest]) -> Result<(), TooManyGrants> {
        for object in objects {
            let (api, namespace) = (object.api(), object.namespace().unwrap_or(""));
            self.add_object(namespace, &api.group, &api.plural(), Some(object.name()));
            match object.kind() {
                "Role" | "ClusterRole" => self.add_role(object, namespace)?,
                "RoleBinding" | "ClusterRoleBinding" => {
                    self.add_binding(object, namespace, objects)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An aggregated role may come to grant anything, and no name can narrow the right to create one.
    fn add_role(&mut self, role: &Manifest, namespace: &str) -> Result<(), TooManyGrants> {
        if is_aggregated(role) {
            let roles = Thing::resource(rbac::GROUP, "clusterroles", None);
            self.within("").add(roles, ["escalate"]);
        }
        let rules = &role.json.view::<Role>().value.rules;
        self.passed_on
            .entry(namespace.to_owned())
            .or_default()
            .add_rules(rules)
    }

    /// The rules of a role that the bundle does not spell out may be any, so it is bound by its name.
    fn add_binding(&mut self, binding: &Manifest, namespace: &str, objects: &[Manifest]) {
        let role = &binding.json.view::<Binding>().value.role_ref;
        let is_it = |one: &&Manifest| one.kind() == role.kind && one.name() == role.name;
        if objects.iter().find(is_it).is_none_or(is_aggregated) {
            let resource = format!("{}s", role.kind.to_lowercase());
            let bound = Thing::resource(rbac::GROUP, &resource, Some(&role.name));
            self.within(namespace).add(bound, ["bind"]);
        }
    }

    /// Whether OLM itself needs the right to write any role, with which the account can take any other.
    pub fn can_escalate(&self) -> bool {
        self.own_verbs().any(|verb| verb == "escalate")
    }

    /// Whether an install fails without them. It may do without the rest, depending on the cluster.
    pub fn are_vital(&self) -> bool {
        let is_vital = |verb: &String| !matches!(&**verb, "update" | "delete" | "bind");
        self.own_verbs().any(is_vital) || !self.passed_on.values().all(Grants::is_empty)
    }

    fn own_verbs(&self) -> impl Iterator<Item = &String> {
        self.own
            .values()
            .flat_map(Grants::iter)
            .flat_map(|(_, verbs)| verbs)
    }

    pub fn is_empty(&self) -> bool {
        self.own
            .values()
            .chain(self.passed_on.values())
            .all(Grants::is_empty)
    }

    pub fn extend(&mut self, other: &Self) {
        add_all(&mut self.own, &other.own);
        add_all(&mut self.passed_on, &other.passed_on);
    }

    /// What is left to grant to an account that has `held`.
    pub fn beyond(&self, held: &Self) -> Self {
        let subtract = |namespace: &str, grants: &mut Grants| {
            let wider = ["", namespace]
                .into_iter()
                .filter_map(|place| held.own.get(place));
            wider.for_each(|wider| grants.subtract(wider));
        };
        let mut left = self.clone();
        for (namespace, grants) in left.own.iter_mut().chain(&mut left.passed_on) {
            subtract(namespace, grants);
        }
        // With these two verbs, an account may grant what it lacks.
        left.passed_on.retain(|namespace, _| {
            let resource = if namespace.is_empty() {
                "clusterroles"
            } else {
                "roles"
            };
            let mut waiver = Grants::default();
            waiver.add(
                Thing::resource(rbac::GROUP, resource, None),
                ["escalate", "bind"],
            );
            subtract(namespace, &mut waiver);
            !waiver.is_empty()
        });
        left
    }

    /// The rights in each place that has any. None includes another.
    pub fn places(&self) -> Places {
        let mut places = self.own.clone();
        add_all(&mut places, &self.passed_on);
        let everywhere = places.get("").cloned().unwrap_or_default();
        places.retain(|namespace, grants| {
            grants.simplify();
            if !namespace.is_empty() {
                grants.subtract(&everywhere);
            }
            !grants.is_empty()
        });
        places
    }

    /// The roles of this `name` that grant them, each followed by its binding to the account.
    pub fn objects(&self, name: &str, account: Account) -> Vec<Value> {
        let api_version = format!("{}/v1", rbac::GROUP);
        let mut objects = Vec::new();
        for (namespace, grants) in self.places() {
            let namespace = Some(&*namespace).filter(|name| !name.is_empty());
            let kind = namespace.map_or("ClusterRole", |_| "Role");
            let metadata = named(name, namespace);
            objects.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": grants.rules()}));
            objects.push(json!({
                "apiVersion": api_version,
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": rbac::GROUP, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}],
            }));
        }
        objects
    }
}

fn add_all(places: &mut Places, others: &Places) {
    for (namespace, others) in others {
        let grants = places.entry(namespace.clone()).or_default();
        for (thing, verbs) in others.iter() {
            grants.add(thing.clone(), verbs.iter().map(String::as_str));
        }
    }
}

fn is_aggregated(role: &Manifest) -> bool {
    let rule = || {
        role.as_any_version::<ClusterRole>()
            .value
            .aggregation_rule
            .as_ref()
    };
    let selectors = || rule()?.cluster_role_selectors.as_ref();
    role.kind() == "ClusterRole" && selectors().is_some_and(|all| !all.is_empty())
}
