//! The objects through which OLM v1 is driven. Both kinds belong to the whole cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;

use super::{Condition, Kind, marks};

pub const GROUP: &str = "olm.operatorframework.io";
/// catalogd gives each ClusterCatalog this label, with its name.
pub const CATALOG_NAME: &str = "olm.operatorframework.io/metadata.name";
/// The feature gate that lets an operator watch one namespace.
pub const SINGLE_NAMESPACE_GATE: &str = "SingleOwnNamespaceInstallSupport";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterCatalog {
    pub metadata: ObjectMeta,
    pub spec: CatalogSpec,
    pub status: CatalogStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogSpec {
    source: CatalogImage,
    pub priority: i32,
    availability_mode: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct CatalogImage {
    image: Image,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Image {
    #[serde(rename = "ref")]
    reference: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogStatus {
    pub conditions: Vec<Condition>,
    resolved_source: CatalogImage,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterExtension {
    pub metadata: ObjectMeta,
    pub spec: ExtensionSpec,
    pub status: ExtensionStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExtensionSpec {
    /// Where the operator runs, and where the ServiceAccount is.
    pub namespace: String,
    service_account: Named,
    source: Source,
    install: Install,
    config: Config,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Source {
    catalog: Wanted,
}

/// What an extension asks of the catalogs.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Wanted {
    pub package_name: String,
    /// A version or a range.
    pub version: String,
    pub channels: Vec<String>,
    selector: LabelSelector,
    upgrade_constraint_policy: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Install {
    preflight: Preflight,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preflight {
    crd_upgrade_safety: Safety,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Safety {
    enforcement: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Config {
    inline: Inline,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Inline {
    watch_namespace: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ExtensionStatus {
    pub conditions: Vec<Condition>,
    install: InstallStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct InstallStatus {
    bundle: InstalledBundle,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct InstalledBundle {
    pub name: String,
    pub version: String,
}

impl ClusterCatalog {
    pub fn image(&self) -> &str {
        &self.spec.source.image.reference
    }

    /// The image that it serves, by its digest. It is empty until one has been pulled.
    pub fn served_image(&self) -> &str {
        &self.status.resolved_source.image.reference
    }

    /// OLM passes over such a catalog.
    pub fn is_switched_off(&self) -> bool {
        self.spec.availability_mode == "Unavailable"
    }

    /// When its spec or its state last changed.
    pub fn changed_at(&self) -> Option<Timestamp> {
        let times = self.status.conditions.iter().filter_map(Condition::since);
        times.max().max(self.edited_at())
    }

    pub fn is_serving(&self) -> bool {
        Condition::holding(&self.status.conditions, "Serving").is_some()
    }
}

impl ClusterExtension {
    pub fn wanted(&self) -> &Wanted {
        &self.spec.source.catalog
    }

    pub fn installer(&self) -> &str {
        &self.spec.service_account.name
    }

    pub fn installed(&self) -> Option<&InstalledBundle> {
        Some(&self.status.install.bundle).filter(|bundle| !bundle.name.is_empty())
    }

    /// Only the words of a condition name the image of the installed bundle.
    pub fn is_installed_from(&self, image: &str) -> bool {
        let installed = Condition::holding(&self.status.conditions, "Installed");
        installed.is_some_and(|one| one.message.split(' ').any(|word| word == image))
    }

    /// Without one, the operator watches all namespaces.
    pub fn watched(&self) -> Option<&str> {
        Some(&*self.spec.config.inline.watch_namespace).filter(|name| !name.is_empty())
    }

    /// Whether it may move to any version, with no edge that leads there.
    pub fn is_self_certified(&self) -> bool {
        self.wanted().upgrade_constraint_policy == "SelfCertified"
    }

    pub fn checks_crds(&self) -> bool {
        self.spec.install.preflight.crd_upgrade_safety.enforcement != "None"
    }

    /// Whether its selector takes the catalog. One that is empty takes all.
    pub fn selects(&self, catalog: &ClusterCatalog) -> bool {
        let none = BTreeMap::new();
        let labels = catalog.metadata.labels.as_ref().unwrap_or(&none);
        Selector::try_from(self.wanted().selector.clone()).is_ok_and(|own| own.matches(labels))
    }

    /// The catalog that its selector names, if it names one.
    pub fn named_catalog(&self) -> Option<&str> {
        Some(
            self.wanted()
                .selector
                .match_labels
                .as_ref()?
                .get(CATALOG_NAME)?,
        )
    }
}

impl Kind for ClusterCatalog {
    const KIND: &str = "ClusterCatalog";
    const GROUP: &str = GROUP;
    const VERSION: &str = "v1";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    /// A selector may name any label.
    fn trim(&mut self) {
        let labels = self.metadata.labels.take();
        marks::trim(&mut self.metadata);
        self.metadata.labels = labels;
    }
}

impl Kind for ClusterExtension {
    const KIND: &str = "ClusterExtension";
    const GROUP: &str = GROUP;
    const VERSION: &str = "v1";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
    }
}
