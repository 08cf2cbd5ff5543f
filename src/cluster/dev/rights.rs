//! Asks the cluster for every right that `dev` will need, so that all that are missing are named at once.

use futures_util::future::try_join_all;
use indexmap::IndexMap;
use serde_json::json;

use super::{Error, Result, Workspace};
use crate::{
    cluster::{global, install::InstallError},
    kube::{
        Olm,
        olm::{CatalogSource, Kind, OperatorGroup, Subscription},
    },
};

/// What a run is going to do, beyond installing.
#[derive(Clone, Copy)]
pub struct Needs {
    pub pod: bool,
    pub logs: bool,
    pub deletion_of_crds: bool,
}

/// A resource as kubectl names it, and the verbs that are needed on it.
type Rule = (&'static str, &'static [&'static str]);

const ALWAYS: [Rule; 6] = [
    ("configmaps", &["get", "create", "patch", "delete"]),
    (
        "catalogsources.operators.coreos.com",
        &["list", "create", "patch", "delete"],
    ),
    (
        "subscriptions.operators.coreos.com",
        &["list", "create", "delete"],
    ),
    (
        "installplans.operators.coreos.com",
        &["get", "list", "delete"],
    ),
    (
        "clusterserviceversions.operators.coreos.com",
        &["list", "delete"],
    ),
    (GROUPS, &["list"]),
];
const GROUPS: &str = "operatorgroups.operators.coreos.com";
/// A WebSocket starts with a GET, and newer clusters ask for `create` as well.
const FOR_POD: [Rule; 2] = [
    ("pods", &["list", "create", "delete"]),
    ("pods/exec", &["get", "create"]),
];
const FOR_LOGS: [Rule; 3] = [
    ("deployments.apps", &["list"]),
    ("pods", &["list"]),
    ("pods/log", &["get"]),
];
const EVERY_VERB: &[&str] = &["get", "list", "create", "patch", "delete"];
/// To give the installer a right, the user must have it too. The cluster names those that are missing.
const FOR_OLM_V1: [Rule; 9] = [
    ALWAYS[0],
    ("clusterextensions.olm.operatorframework.io", EVERY_VERB),
    ("clustercatalogs.olm.operatorframework.io", EVERY_VERB),
    ("serviceaccounts", EVERY_VERB),
    ("clusterroles.rbac.authorization.k8s.io", EVERY_VERB),
    ("clusterrolebindings.rbac.authorization.k8s.io", EVERY_VERB),
    ("roles.rbac.authorization.k8s.io", EVERY_VERB),
    ("rolebindings.rbac.authorization.k8s.io", EVERY_VERB),
    (CRDS, &["get", "list", "patch"]),
];
const NAMESPACES: &str = "namespaces";
const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";

impl Workspace {
    /// Fails if `dev` could not work in the namespace, whatever the bundle. It changes nothing.
    pub async fn check(&self, needs: Needs) -> Result<()> {
        let mut rules = Vec::new();
        if !self.cluster().has_namespace(&self.namespace).await {
            rules.push((NAMESPACES, &["create"][..]));
        }
        rules.extend(FOR_POD.into_iter().filter(|_| needs.pod));
        rules.extend(FOR_LOGS.into_iter().filter(|_| needs.logs));
        if needs.deletion_of_crds {
            rules.push((CRDS, &["get", "list", "delete"]));
        }
        match self.olm {
            Olm::V0 => self.check_for_v0(rules).await?,
            Olm::V1 => {
                self.refuse_other_extension().await?;
                self.demand(&[&FOR_OLM_V1, &rules[..]].concat()).await?;
            }
        }
        match self.read_record().await? {
            Some(record) if record.is_for_olm_v1 != (self.olm == Olm::V1) => {
                Err(InstallError::OfDev(self.namespace.clone()).into())
            }
            _ => Ok(()),
        }
    }

    async fn check_for_v0(&self, further: Vec<Rule>) -> Result<()> {
        let cluster = self.cluster();
        let namespace = Some(&*self.namespace);
        let groups = cluster.list::<OperatorGroup>(namespace).await?;

        let mut rules = ALWAYS.to_vec();
        if groups.as_ref().is_none_or(Vec::is_empty) {
            rules.push((GROUPS, &["create", "delete"]));
        }
        rules.extend(further);
        self.demand(&rules).await?;

        if groups.is_some_and(|groups| groups.len() > 1) {
            let namespace = self.namespace.clone();
            return Err(InstallError::SeveralGroups { namespace }.into());
        }
        let subscriptions = cluster.list::<Subscription>(namespace).await?;
        let subscriptions = subscriptions.unwrap_or_default();
        self.refuse_foreign(&subscriptions)?;
        let catalogs = cluster.list::<CatalogSource>(namespace).await?;
        let mut catalogs = catalogs.into_iter().flatten();
        if catalogs.any(|one| one.name() == self.name() && !self.is_own(&one)) {
            return Err(Error::NameTaken {
                kind: CatalogSource::KIND,
                name: self.name(),
            });
        }
        let olm = global::olm_deployments(cluster).await;
        let is_global = match global::namespace(&subscriptions, &olm) {
            Some(name) => name == self.namespace,
            None => [true, false].map(global::usual).contains(&&*self.namespace),
        };
        match is_global {
            true => Err(Error::GlobalNamespace(self.namespace.clone())),
            false => Ok(()),
        }
    }

    async fn demand(&self, rules: &[Rule]) -> Result<()> {
        let rights = Vec::from_iter(
            rules
                .iter()
                .flat_map(|(resource, verbs)| verbs.iter().map(|verb| (*resource, *verb))),
        );
        let questions = rights
            .iter()
            .map(|(resource, verb)| self.may(verb, resource));
        let answers = try_join_all(questions).await?;
        let mut missing: IndexMap<&str, Vec<&str>> = IndexMap::new();
        for ((resource, verb), _) in rights.into_iter().zip(answers).filter(|(_, may)| !may) {
            let verbs = missing.entry(resource).or_default();
            verbs.extend((!verbs.contains(&verb)).then_some(verb));
        }
        if missing.is_empty() {
            return Ok(());
        }
        let rights = missing
            .iter()
            .map(|(resource, verbs)| format!("{resource} ({})", verbs.join(", ")));
        Err(Error::MissingRights {
            namespace: self.namespace.clone(),
            rights: rights.collect(),
        })
    }

    async fn may(&self, verb: &str, resource: &str) -> Result<bool> {
        // Under OLM v1, the installer's objects are looked for in all namespaces.
        let is_global = [NAMESPACES, CRDS].contains(&resource)
            || FOR_OLM_V1[1..].iter().any(|rule| rule.0 == resource);
        let namespace = (!is_global).then_some(&self.namespace);
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {
                "namespace": namespace,
                "verb": verb,
                "group": group,
                "resource": resource,
                "subresource": subresource,
            }},
        });
        Ok(self.cluster().create(&review).await?["status"]["allowed"] == true)
    }
}
