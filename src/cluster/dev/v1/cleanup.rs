//! Removes a ClusterExtension without its CRDs.
//!
//! Kubernetes deletes all that an extension owns once that is gone, and OLM undoes any change to those
//! objects until then. A finalizer holds the extension between the two, while the operator still runs.

use serde_json::{Value, json};

use crate::{
    cluster::{
        dev::{
            Error, Result, Workspace,
            cleanup::{Cleanup, Outcome, PATIENCE},
            record::{self, Made, Record},
        },
        requests::Collection,
        v1::related_extensions,
        writes::Address,
    },
    kube::{
        Gvk,
        olm::{
            Deployment, Kind, marks,
            v1::{self, ClusterCatalog, ClusterExtension},
        },
        rbac,
    },
};

const FINALIZER: &str = "olmcat.dev/keep-crds";

impl Cleanup<'_> {
    pub(in crate::cluster::dev) async fn remove_extension(
        &self,
        record: &Record,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let workspace = self.workspace;
        let deployments = workspace.deployment_names().await?;
        if !self.deletes_crds {
            workspace.refuse_other_owners().await?;
        }
        outcome.stuck = self
            .until_done(PATIENCE, async || workspace.hold_extension().await)
            .await?;
        if !outcome.stuck.is_empty() {
            return Ok(());
        }
        if self.deletes_crds {
            self.delete_crds(&record.made, &[], outcome).await?;
        }
        if !outcome.stuck.is_empty() {
            return Ok(());
        }
        let deployments = Vec::from_iter(deployments.iter().map(String::as_str));
        let step = async || {
            let mut awaited = workspace.release_extension().await?;
            if awaited.is_empty() {
                let left = workspace.deployment_names().await?.into_iter();
                awaited.extend(left.map(|name| format!("Deployment {name}")));
                awaited.extend(self.pods_left(&deployments).await?);
            }
            Ok(awaited)
        };
        outcome.stuck = self.until_done(PATIENCE, step).await?;
        if !outcome.stuck.is_empty() {
            return Ok(());
        }
        workspace.delete_setup().await?;
        self.leave_crds(&record.made, &[], outcome).await?;
        workspace.delete_record().await
    }
}

/// The run's ClusterExtension, as far as a cleanup needs it.
struct Held {
    address: Address,
    finalizers: Vec<String>,
    resource_version: Option<String>,
    is_deleted: bool,
}

impl Workspace {
    /// The record goes with a namespace that is deleted by hand, and the extension does not.
    pub(in crate::cluster::dev) async fn record_from_extension(&self) -> Result<Option<Record>> {
        let all = Collection::of::<ClusterExtension>(None);
        let Some(extension) = self.list_if_allowed(&all, &self.selector()).await?.pop() else {
            return Ok(None);
        };
        if self.held().await?.is_none() {
            return Ok(None);
        }
        let since = extension
            .creation_timestamp
            .map_or(i64::MAX, |time| time.0.as_second());
        let crds = self
            .owned_crds()
            .await?
            .into_iter()
            .filter_map(|crd| crd.name);
        let mut record = Record::default();
        record.made = self.crds_of_earlier_runs(&self.selector()).await?;
        crds.for_each(|name| record.add(Made::crd(name, since)));
        Ok(Some(record))
    }

    async fn held(&self) -> Result<Option<Held>> {
        let address = Address::new(&ClusterExtension::api(), None, &self.extension_name());
        let found = self.cluster().get(&address.collection, &address.name).await;
        let Some(found) = found.map_err(|error| self.unreadable(error))? else {
            return Ok(None);
        };
        let ClusterExtension { metadata, spec, .. } = crate::json::decode(&found.to_string()).value;
        let is_own = found["metadata"]["labels"][marks::DEV] == self.package
            && spec.namespace == self.namespace;
        Ok(is_own.then_some(Held {
            address,
            finalizers: metadata.finalizers.unwrap_or_default(),
            resource_version: metadata.resource_version,
            is_deleted: metadata.deletion_timestamp.is_some(),
        }))
    }

    async fn set_finalizers(&self, held: &Held) -> Result<()> {
        let metadata =
            json!({"resourceVersion": held.resource_version, "finalizers": held.finalizers});
        self.cluster()
            .patch(&held.address, &json!({"metadata": metadata}))
            .await?;
        Ok(())
    }

    /// Behind the gate BoxcutterRuntime, a further object of OLM's stands between the extension and its CRDs.
    async fn refuse_other_owners(&self) -> Result<()> {
        for crd in self.owned_crds().await? {
            let mut owners = crd.owner_references.into_iter().flatten();
            if let Some(owner) = owners.find(|one| {
                one.api_version.starts_with(v1::GROUP) && one.kind != ClusterExtension::KIND
            }) {
                let crd = crd.name.unwrap_or_default();
                return Err(Error::CannotKeepCrd {
                    crd,
                    kind: owner.kind,
                });
            }
        }
        Ok(())
    }

    /// Takes the next step towards an extension that OLM has let go, and that owns no CRD.
    async fn hold_extension(&self) -> Result<Vec<String>> {
        let Some(mut held) = self.held().await? else {
            return Ok(Vec::new());
        };
        if !held.is_deleted {
            if held.finalizers.iter().all(|one| one != FINALIZER) {
                held.finalizers.push(FINALIZER.to_owned());
                self.set_finalizers(&held).await?;
            }
            self.cluster().delete(&held.address).await?;
        }
        if !held.is_deleted || held.finalizers.iter().any(|one| one.starts_with(v1::GROUP)) {
            return Ok(vec![format!("ClusterExtension {}", held.address.name)]);
        }
        for crd in self.owned_crds().await? {
            let mut owners = crd.owner_references.unwrap_or_default();
            owners.retain(|owner| owner.kind != ClusterExtension::KIND);
            // Helm's annotations stay, so that the next install may take the CRD up.
            let patch = json!({"metadata": {
                "resourceVersion": crd.resource_version,
                "ownerReferences": owners,
                "labels": {marks::EXTENSION: Value::Null, marks::EXTENSION_KIND: Value::Null},
            }});
            let address = Address::new(&record::crd_api(), None, &crd.name.unwrap_or_default());
            self.cluster().patch(&address, &patch).await?;
        }
        Ok(Vec::new())
    }

    /// Names the extension until it is gone.
    async fn release_extension(&self) -> Result<Vec<String>> {
        let Some(mut held) = self.held().await? else {
            return Ok(Vec::new());
        };
        if held
            .finalizers
            .extract_if(.., |one| one == FINALIZER)
            .count()
            > 0
        {
            self.set_finalizers(&held).await?;
        }
        Ok(vec![format!("ClusterExtension {}", held.address.name)])
    }

    async fn deployment_names(&self) -> Result<Vec<String>> {
        let all = Collection::of::<Deployment>(Some(&self.namespace));
        let found = self.list_if_allowed(&all, &self.made_by_olm()).await?;
        Ok(found.into_iter().filter_map(|one| one.name).collect())
    }

    /// Deletes the catalog and the installer, unless a run in another namespace has come to use them.
    async fn delete_setup(&self) -> Result<()> {
        let related = related_extensions(self.cluster(), &self.package).await?;
        if related.iter().any(|one| self.is_own(one)) {
            return Ok(());
        }
        let roles = ["ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role"]
            .map(|kind| Gvk::new(rbac::GROUP, "v1", kind));
        let others = [ClusterCatalog::api(), Gvk::new("", "v1", "ServiceAccount")];
        for api in roles.iter().chain(&others) {
            for object in self.own_objects(api).await? {
                let text = |key: &str| object["metadata"][key].as_str();
                let address = Address::new(api, text("namespace"), text("name").unwrap_or(""));
                self.cluster().delete(&address).await?;
            }
        }
        Ok(())
    }
}
