//! The objects that make OLM v1 install a package.

use serde_json::{Value, json};

use super::subscription::{SHARED_NAMESPACES, SYSTEM_NAMESPACES, catalog_name};
use crate::{
    install::installer::{Account, Rights},
    json::edit::without_empty,
    kube::olm::{
        Kind,
        v1::{self, ClusterCatalog, ClusterExtension},
    },
    plan::Extension,
};

/// An extension without a selector sees every catalog, and fails on a tie. This is below all usual ones.
const PRIORITY: i32 = -1000;

/// The choices that go into installing one package through OLM v1.
pub struct Setup<'a> {
    /// The catalog's image.
    pub image: &'a str,
    /// How often OLM looks for a newer one.
    pub poll_minutes: Option<u64>,
    pub extension: &'a Extension,
    /// What its ServiceAccount gets.
    pub rights: &'a Rights,
}

/// The name of an extension's ServiceAccount, and of its roles. OLM would refuse a bundle that has
/// objects of that name, and real bundles do have some that end in `-installer`.
pub fn installer_name(extension: &str) -> String {
    format!("olm-installer-{extension}")
}

impl Setup<'_> {
    /// A namespace that clusters are known to have is left out, or `kubectl delete -f` would remove it.
    pub fn objects(&self) -> Vec<Value> {
        let name = &*self.extension.namespace;
        let mut known = SHARED_NAMESPACES
            .iter()
            .chain(&SYSTEM_NAMESPACES)
            .chain(&["default", "kube-system"]);
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let mut objects = Vec::from_iter(known.all(|one| *one != name).then_some(namespace));
        objects.extend(self.installer());
        objects.extend([self.catalog(), self.cluster_extension()]);
        objects
    }

    /// The ServiceAccount, its roles and their bindings.
    pub fn installer(&self) -> Vec<Value> {
        let (namespace, name) = (
            &self.extension.namespace,
            &installer_name(&self.extension.name),
        );
        let metadata = json!({"name": name, "namespace": namespace});
        let mut objects =
            vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})];
        objects.extend(self.rights.objects(name, Account { namespace, name }));
        objects
    }

    pub fn catalog(&self) -> Value {
        // Other tools take a name with no tag for the latest, and OLM refuses it.
        let is_whole = self
            .image
            .rsplit('/')
            .next()
            .is_some_and(|last| last.contains(':'));
        let image = format!("{}{}", self.image, if is_whole { "" } else { ":latest" });
        let image = without_empty(json!({"ref": image, "pollIntervalMinutes": self.poll_minutes}));
        let spec = json!({"priority": PRIORITY, "source": {"type": "Image", "image": image}});
        object::<ClusterCatalog>(&catalog_name(&self.extension.package), spec)
    }

    pub fn cluster_extension(&self) -> Value {
        let extension = self.extension;
        let wanted = without_empty(json!({
            "packageName": extension.package,
            "channels": extension.channels,
            "version": extension.versions.as_ref().map(ToString::to_string),
            "upgradeConstraintPolicy": extension.is_self_certified.then_some("SelfCertified"),
            "selector": {"matchLabels": {v1::CATALOG_NAME: catalog_name(&extension.package)}},
        }));
        let watching = |name| json!({"configType": "Inline", "inline": {"watchNamespace": name}});
        let unchecked = json!({"preflight": {"crdUpgradeSafety": {"enforcement": "None"}}});
        let spec = without_empty(json!({
            "namespace": extension.namespace,
            "serviceAccount": {"name": installer_name(&extension.name)},
            "source": {"sourceType": "Catalog", "catalog": wanted},
            "install": extension.skips_crd_check.then_some(unchecked),
            "config": extension.watched.as_ref().map(watching),
        }));
        object::<ClusterExtension>(&extension.name, spec)
    }
}

fn object<K: Kind>(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": format!("{}/{}", K::GROUP, K::VERSION),
        "kind": K::KIND,
        "metadata": {"name": name},
        "spec": spec,
    })
}
