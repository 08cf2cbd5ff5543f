//! What `dev` makes under OLM v1: the objects that `subscribe --olm-v1` prints, with its own label.

mod cleanup;
mod rehearsal;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{Error, Look, Result, Workspace, outside::LEFT_FROM};
use crate::{
    cluster::{
        install::InstallError,
        object::Object,
        requests::{Collection, Selector},
        v1::{changes, is_settled, related_extensions},
        writes::Address,
    },
    convert::extension::{Setup, installer_name},
    finding::Finding,
    install::installer::Rights,
    json::{self, edit},
    kube::{
        Gvk,
        olm::{
            Kind, marks,
            v1::{ClusterCatalog, ClusterExtension},
        },
        rbac::{self, Role},
    },
    plan::extension_name,
};

impl Workspace {
    fn extension_name(&self) -> String {
        extension_name(&self.package)
    }

    /// Selects the objects that OLM has made for the extension.
    fn made_by_olm(&self) -> Selector {
        Selector::labels(format!("{}={}", marks::EXTENSION, self.extension_name()))
    }

    pub(super) fn extension<'a>(
        &self,
        all: &'a [Object<ClusterExtension>],
    ) -> Option<&'a Object<ClusterExtension>> {
        all.iter()
            .find(|one| self.is_own(one) && one.spec.namespace == self.namespace)
    }

    /// A cluster has room for one ClusterExtension of a package, whatever the namespace.
    pub(super) async fn refuse_other_extension(&self) -> Result<()> {
        let related = related_extensions(self.cluster(), &self.package).await?;
        let is_other = |one: &&Object<ClusterExtension>| {
            self.extension(std::slice::from_ref(one)).is_none() || one.deleted_at().is_some()
        };
        match related.iter().find(is_other) {
            Some(other) => Err(InstallError::other_extension(other).into()),
            None => Ok(()),
        }
    }

    /// Gives the installer its rights, and the catalog its image. It says whether that image is served.
    pub async fn keep_catalog(&self, look: &Look, setup: &Setup<'_>) -> Result<bool> {
        // An upgrade removes the objects of what runs, which the sources may no longer have.
        let mut rights = self.rights_given().await?;
        rights.extend(setup.rights);
        let setup = Setup {
            rights: &rights,
            ..*setup
        };
        let catalog = setup.catalog();
        let name = Address::of_value(&catalog).name;
        for object in setup.installer().into_iter().chain([catalog]) {
            self.put(object).await?;
        }
        let digest = setup.image.rsplit('@').next().unwrap_or_default();
        let catalog = look.state.cluster_catalogs.find("", &name);
        Ok(catalog.is_some_and(|one| one.is_serving() && one.served_image().ends_with(digest)))
    }

    /// Says whether it was as it should be.
    pub async fn keep_extension(&self, setup: &Setup<'_>) -> Result<bool> {
        let mut wanted = setup.cluster_extension();
        // What an earlier edition has set must be undone.
        let spec = edit::mapping_at(&mut wanted, &["spec"]);
        for key in ["install", "config"] {
            spec.entry(key).or_insert(Value::Null);
        }
        let catalog = edit::mapping_at(&mut wanted, &["spec", "source", "catalog"]);
        for key in ["channels", "version"] {
            catalog.entry(key).or_insert(Value::Null);
        }
        catalog
            .entry("upgradeConstraintPolicy")
            .or_insert("CatalogProvided".into());
        self.put(wanted).await
    }

    /// Whether the bundle of this name runs. If an `image` is given, it must have come from that.
    pub fn runs(&self, look: &Look, bundle: &str, image: Option<&str>, causes: &[Finding]) -> bool {
        self.extension(look.state.extensions.all())
            .is_some_and(|one| {
                one.installed().is_some_and(|own| own.name == bundle)
                    && image.is_none_or(|image| one.is_installed_from(image))
                    && is_settled(causes)
            })
    }

    /// Makes or changes an object, unless it is somebody else's. It says whether it was as it should be.
    async fn put(&self, mut wanted: Value) -> Result<bool> {
        let labels = edit::mapping_at(&mut wanted, &["metadata", "labels"]);
        labels.insert(marks::DEV.to_owned(), self.package.clone().into());
        labels.insert(LEFT_FROM.to_owned(), self.namespace.clone().into());
        let (cluster, address) = (self.cluster(), Address::of_value(&wanted));
        let found = cluster.get(&address.collection, &address.name).await;
        let Some(found) = found.map_err(|error| self.unreadable(error))? else {
            cluster.create(&wanted).await?;
            return Ok(false);
        };
        if found["metadata"]["labels"][marks::DEV] != self.package {
            let Address { kind, name, .. } = address;
            return Err(Error::ForeignObject { kind, name });
        }
        let patch = changes(&found, &wanted);
        if patch == json!({}) {
            return Ok(true);
        }
        cluster.patch(&address, &patch).await?;
        Ok(false)
    }

    async fn rights_given(&self) -> Result<Rights> {
        let mut rights = Rights::default();
        for kind in ["ClusterRole", "Role"] {
            for role in self.own_objects(&Gvk::new(rbac::GROUP, "v1", kind)).await? {
                let namespace = role["metadata"]["namespace"].as_str().unwrap_or("");
                let rules = json::decode::<Role>(&role.to_string()).value.rules;
                // These were written from rights that kept to the same limit.
                let _ = rights.within(namespace).add_rules(&rules);
            }
        }
        Ok(rights)
    }

    /// The installer's objects of one kind in all namespaces, or the catalog.
    async fn own_objects(&self, api: &Gvk) -> Result<Vec<Value>> {
        let (name, mut found) = (installer_name(&self.extension_name()), Vec::new());
        let mut add = |object: Value| {
            let is_meant = api.kind == ClusterCatalog::KIND || object["metadata"]["name"] == name;
            found.extend(is_meant.then_some(object));
        };
        let (all, labels) = (Collection::of_api(api, None), self.selector().labels);
        let listed = self.cluster().each(&all, &labels, &mut add).await;
        listed.map_err(|error| self.unreadable(error))?;
        Ok(found)
    }

    /// The metadata of the CRDs that would go with the extension.
    async fn owned_crds(&self) -> Result<Vec<ObjectMeta>> {
        let listed = self
            .cluster()
            .metadata(&Collection::crds(), &self.made_by_olm())
            .await;
        listed.map_err(|error| self.unreadable(error))
    }
}
