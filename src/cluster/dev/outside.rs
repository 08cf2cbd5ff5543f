//! What OLM makes for `dev` outside of the namespace. The CRDs stay unless the user says otherwise,
//! because their resources would go with them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value, json};

use super::{Look, Result, Workspace, record::Made};
use crate::{
    cluster::{
        object::Object,
        requests::{Collection, Selector},
        writes::Address,
    },
    kube::{
        Gvk, kinds,
        olm::{self, InstalledCsv, Kind, marks},
        rbac::GROUP as RBAC,
    },
    wording,
};

/// Beside [`marks::DEV`] on an object outside of the namespace, the namespace of the run that has left it.
pub const LEFT_FROM: &str = "olmcat.dev.namespace";
const ADMISSION: &str = "admissionregistration.k8s.io";
/// OLM labels each part of an operator with this, followed by `PACKAGE.NAMESPACE`.
const PART_OF: &str = "operators.coreos.com/";

impl Workspace {
    /// OLM will overwrite the labels that say so, which is why they are copied into the record.
    pub(super) async fn crds_of_earlier_runs(&self, selector: &Selector) -> Result<Vec<Made>> {
        let labelled = self.list_if_allowed(&Collection::crds(), selector).await?;
        let names = labelled.into_iter().filter_map(|crd| crd.name);
        Ok(names.map(|name| Made::crd(name, 0)).collect())
    }

    pub(super) async fn crds_left_from_here(&self) -> Result<Vec<Made>> {
        let labels = format!("{},{LEFT_FROM}={}", self.selector().labels, self.namespace);
        self.crds_of_earlier_runs(&Selector::labels(labels)).await
    }

    pub(super) async fn list_if_allowed(
        &self,
        collection: &Collection,
        selector: &Selector,
    ) -> Result<Vec<ObjectMeta>> {
        match self.cluster().metadata(collection, selector).await {
            Err(error) if error.is_forbidden() || error.is_not_found() => Ok(Vec::new()),
            outcome => outcome.map_err(|error| self.unreadable(error)),
        }
    }

    /// A sentence for each of the first few resources that keep a deleted CRD from going.
    pub(super) async fn finalizers_of(&self, crd: &str) -> Result<Vec<String>> {
        let cluster = self.cluster();
        let whole = cluster.get(&Collection::crds(), crd).await;
        let whole = whole
            .map_err(|error| self.unreadable(error))?
            .unwrap_or_default();
        let version = whole["status"]["storedVersions"][0].as_str().unwrap_or("");
        let (plural, group) = crd.split_once('.').unwrap_or_default();
        let all = Collection::new(group, version, None, plural);
        let resources = cluster.metadata(&all, &Selector::default()).await;
        let sentence = |one: ObjectMeta| {
            let target = format!("{crd}/{}", one.name?);
            let patch = r#"{"metadata":{"finalizers":null}}"#;
            let words = ["patch", &target, "--type", "merge", "-p", patch];
            let command = cluster
                .kubectl
                .run(&one.namespace.unwrap_or_default(), &words);
            let finalizers = wording::list(one.finalizers?);
            Some(format!(
                "{target} waits for {finalizers}. To skip what that would tidy up: {command}"
            ))
        };
        Ok(resources
            .into_iter()
            .flatten()
            .filter_map(sentence)
            .take(5)
            .collect())
    }

    /// The CSVs of the whole cluster, if the user may see them.
    pub(super) async fn crd_users(&self) -> Result<Option<Vec<Object<InstalledCsv>>>> {
        Ok(
            match self
                .cluster()
                .serves(olm::GROUP, InstalledCsv::VERSION)
                .await?
            {
                true => self.cluster().list(None).await?,
                false => Some(Vec::new()),
            },
        )
    }

    /// Says why a CRD is not `dev`'s alone, if it is not. `own` are the CSVs that are to be removed.
    pub(super) fn other_claim(
        &self,
        made: &Made,
        crd: &ObjectMeta,
        users: Option<&[Object<InstalledCsv>]>,
        own: &[&str],
    ) -> Option<String> {
        if !made.accounts_for(crd.creation_timestamp.as_ref().map(|time| time.0)) {
            return Some("it was there before".to_owned());
        }
        if let Some(name) = crd
            .labels
            .as_ref()
            .and_then(|all| all.get(marks::EXTENSION))
        {
            return Some(format!("the ClusterExtension {name} uses it"));
        }
        let Some(csvs) = users else {
            return Some("you may not see who else uses it".to_owned());
        };
        let mut others = csvs
            .iter()
            .filter(|csv| csv.namespace() != self.namespace || !own.contains(&csv.name()));
        let user = others.find(|csv| {
            let mut used = csv.spec.owned_crds.iter().chain(&csv.spec.required_crds);
            used.any(|name| *name == made.name)
        });
        user.map(|csv| format!("{} uses it", csv.id()))
    }

    /// Marks a CRD that stays as `dev`'s, and removes what OLM has added to it for operators that
    /// are gone: their labels, and with those its `Operator` objects. `operators` are their names.
    pub(super) async fn leave_crd(
        &self,
        made: &Made,
        crd: &ObjectMeta,
        operators: &[String],
    ) -> Result<()> {
        let mut labels = Map::new();
        if made.accounts_for(crd.creation_timestamp.as_ref().map(|time| time.0)) {
            labels.insert(marks::DEV.to_owned(), self.package.clone().into());
            labels.insert(LEFT_FROM.to_owned(), self.namespace.clone().into());
        }
        for operator in operators {
            labels.insert(part_label(operator), Value::Null);
        }
        let patch = json!({"metadata": {"labels": labels}});
        let address = made.address(&self.namespace);
        if_allowed(self.cluster().patch(&address, &patch).await.map(drop))
    }

    /// Deletes the four ClusterRoles that OLM makes for each version of a CRD.
    pub(super) async fn delete_roles_of(&self, crds: &[&str]) -> Result<()> {
        let api = Gvk::new(RBAC, "v1", "ClusterRole");
        let (roles, of_olm) = (
            Collection::of_api(&api, None),
            Selector::labels(marks::MANAGED),
        );
        for role in self.list_if_allowed(&roles, &of_olm).await? {
            let mut owners = role.owner_references.iter().flatten();
            if owners.any(|owner| crds.contains(&&*owner.name)) {
                let address = Address::new(&api, None, &role.name.unwrap_or_default());
                if_allowed(self.cluster().delete(&address).await)?;
            }
        }
        Ok(())
    }

    /// OLM deletes these with their CSV, but one of its other threads may be making one again just then.
    pub(super) async fn delete_orphans(&self, look: &Look) -> Result<()> {
        let (key, namespace) = (marks::OWNER_NAMESPACE, &self.namespace);
        let selector = Selector::labels(format!("{key}={namespace},olm.owner.kind={}", kinds::CSV));
        for (group, kind) in [
            (RBAC, "ClusterRoleBinding"),
            (RBAC, "ClusterRole"),
            (ADMISSION, "MutatingWebhookConfiguration"),
            (ADMISSION, "ValidatingWebhookConfiguration"),
        ] {
            let api = Gvk::new(group, "v1", kind);
            for found in self
                .list_if_allowed(&Collection::of_api(&api, None), &selector)
                .await?
            {
                let owner = found.labels.as_ref().and_then(|all| all.get(marks::OWNER));
                let created_at = found.creation_timestamp.map(|time| time.0);
                if owner.is_some_and(|csv| look.state.csvs.find(namespace, csv).is_none())
                    && created_at >= Some(look.record.created_at)
                {
                    let address = Address::new(&api, None, &found.name.unwrap_or_default());
                    if_allowed(self.cluster().delete(&address).await)?;
                }
            }
        }
        Ok(())
    }

    /// OLM lets an operator that has webhooks read a ConfigMap in `kube-system`, and never takes that
    /// back. The binding names no owner, so it is known by its name, its age and its subject.
    pub(super) async fn delete_stray_bindings(&self, look: &Look) -> Result<()> {
        let (api, system) = (Gvk::new(RBAC, "v1", "RoleBinding"), Some("kube-system"));
        let csvs = look.state.csvs.all().iter();
        let running = Vec::from_iter(csvs.flat_map(|csv| &csv.spec.deployments));
        let mut strays = Vec::new();
        let mut visit = |binding: Value| {
            let text = |pointer| {
                binding
                    .pointer(pointer)
                    .and_then(Value::as_str)
                    .unwrap_or("")
            };
            let name = text("/metadata/name");
            if let Some(deployment) = name.strip_suffix("-service-auth-reader")
                && running
                    .iter()
                    .all(|other| other.replace('.', "-") != deployment)
                && text("/subjects/0/namespace") == self.namespace
                && text("/metadata/creationTimestamp").parse().ok() >= Some(look.record.created_at)
            {
                strays.push(Address::new(&api, system, name));
            }
        };
        let (cluster, bindings) = (self.cluster(), Collection::of_api(&api, system));
        let listed = cluster.each(&bindings, marks::MANAGED, &mut visit).await;
        if_allowed(listed.map_err(|error| cluster.unreadable(error)))?;
        for address in strays {
            if_allowed(cluster.delete(&address).await)?;
        }
        Ok(())
    }

    /// Deletes OLM's summaries of these operators, and names those that it has found. OLM makes one
    /// again for as long as any object has its label.
    pub(super) async fn delete_summaries(&self, operators: &[String]) -> Result<Vec<String>> {
        let api = Gvk::new(olm::GROUP, "v1", "Operator");
        let mut found = Vec::new();
        for name in operators {
            let address = Address::new(&api, None, name);
            let present = self.cluster().metadata_of(&address.collection, name).await;
            if matches!(present, Ok(Some(_))) {
                if_allowed(self.cluster().delete(&address).await)?;
                found.push(format!("Operator {name}"));
            }
        }
        Ok(found)
    }
}

/// OLM cuts the name to the length of a label, and then to a character that may end one.
fn part_label(operator: &str) -> String {
    let start = &operator[..operator.floor_char_boundary(63)];
    format!("{PART_OF}{}", start.trim_end_matches(['.', '-', '_']))
}

/// Tidying what OLM has left outside of the namespace takes rights that few users have.
pub(super) fn if_allowed(outcome: Result<(), crate::cluster::error::Error>) -> Result<()> {
    match outcome {
        Err(error) if error.request().is_some_and(|one| one.is_forbidden()) => Ok(()),
        outcome => Ok(outcome?),
    }
}
