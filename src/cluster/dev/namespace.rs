//! The namespace, if `dev` has to make it. To delete one deletes all that is in it, so it goes only
//! if it holds nothing of the user's.

use futures_util::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::{Result, Workspace};
use crate::{
    cluster::{
        requests::{Collection, Selector},
        writes::Address,
    },
    kube::{Gvk, olm::marks},
    wording,
};

/// These hold nothing that anybody has written: they are logs, locks, or views of other objects.
const PASSING_KINDS: [&str; 4] = ["Event", "Lease", "PackageManifest", "PodMetrics"];
/// Kubernetes, OpenShift or Istio puts these in every namespace. Each is a kind, and the start of a name.
const FURNITURE: [(&str, &str); 10] = [
    ("ServiceAccount", "default"),
    ("ServiceAccount", "builder"),
    ("ServiceAccount", "deployer"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ConfigMap", "istio-ca-root-cert"),
    ("Secret", "default-dockercfg-"),
    ("Secret", "builder-dockercfg-"),
    ("Secret", "deployer-dockercfg-"),
    ("RoleBinding", "system:"),
];

/// What becomes of the namespace.
pub(super) enum Parting {
    /// It is gone, or was never `dev`'s.
    Done,
    Going,
    /// It stays, for this reason.
    Stays(String),
}

pub fn api() -> Gvk {
    Gvk::new("", "v1", "Namespace")
}

impl Workspace {
    pub(super) async fn make_namespace(&self) -> Result<()> {
        let cluster = self.cluster();
        if !cluster.has_namespace(&self.namespace).await {
            let metadata = json!({"name": self.namespace, "labels": {marks::DEV: self.package}});
            let object = json!({"apiVersion": "v1", "kind": api().kind, "metadata": metadata});
            cluster.create(&object).await?;
        }
        Ok(())
    }

    pub(super) async fn leave_namespace(&self) -> Result<Parting> {
        let (cluster, address) = (self.cluster(), Address::new(&api(), None, &self.namespace));
        let found = match cluster
            .metadata_of(&address.collection, &address.name)
            .await
        {
            Err(error) if error.is_forbidden() => None,
            outcome => outcome.map_err(|error| self.unreadable(error))?,
        };
        let Some(found) = found.filter(|found| has_label(found, marks::DEV)) else {
            return Ok(Parting::Done);
        };
        if found.deletion_timestamp.is_none() {
            if let Some(reason) = self.reason_to_keep().await? {
                return Ok(Parting::Stays(reason));
            }
            cluster.delete(&address).await?;
        }
        Ok(Parting::Going)
    }

    async fn reason_to_keep(&self) -> Result<Option<String>> {
        let cluster = self.cluster();
        let discovery = cluster.discover().await;
        let discovery = discovery.map_err(|error| self.unreadable(error))?;
        if let Some(Gvk { group, version, .. }) = discovery.silent.first() {
            return Ok(Some(format!(
                "the API {group}/{version} does not say what it has there"
            )));
        }
        let mut kinds = Vec::from_iter(discovery.kinds.iter().filter(
            |(api, (plural, is_namespaced))| {
                *is_namespaced && !plural.contains('/') && !PASSING_KINDS.contains(&&*api.kind)
            },
        ));
        kinds.sort();
        let everything = Selector::default();
        let lists = join_all(kinds.iter().map(async |(api, (plural, _))| {
            let all = Collection::new(&api.group, &api.version, Some(&self.namespace), plural);
            cluster.metadata(&all, &everything).await
        }));
        let mut held = Vec::new();
        for ((api, _), list) in kinds.iter().zip(lists.await) {
            let objects = match list {
                Ok(objects) => objects,
                // Some kinds, such as Binding, can only be created.
                Err(error) if matches!(error.refusal(), Some((404 | 405, _))) => continue,
                Err(error) => {
                    return Ok(Some(format!(
                        "its {}s cannot be listed ({error})",
                        api.kind
                    )));
                }
            };
            let own = objects.iter().filter(|one| is_somebodys(&api.kind, one));
            held.extend(
                own.map(|one| format!("{} {}", api.kind, one.name.as_deref().unwrap_or(""))),
            );
        }
        // A kind that is served in two versions is listed twice.
        held.sort();
        held.dedup();
        Ok((!held.is_empty()).then(|| format!("it holds {}", wording::few(held, "and"))))
    }
}

fn has_label(object: &ObjectMeta, key: &str) -> bool {
    let labels = object.labels.as_ref();
    labels.is_some_and(|labels| labels.contains_key(key))
}

fn is_somebodys(kind: &str, object: &ObjectMeta) -> bool {
    let name = object.name.as_deref().unwrap_or("");
    let is_furniture = |(known, start): &(&str, &str)| {
        let is_prefix = start.ends_with(['-', ':']);
        *known == kind && (name == *start || is_prefix && name.starts_with(start))
    };
    // OLM copies the CSV and the Roles of an operator into each namespace that it watches.
    let is_copy =
        has_label(object, marks::COPIED_FROM) || has_label(object, marks::OWNER_NAMESPACE);
    let is_going = object.deletion_timestamp.is_some() && object.finalizers.is_none();
    !is_going && !is_copy && !FURNITURE.iter().any(is_furniture)
}
