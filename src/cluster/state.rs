//! OLM's objects at one moment, read from a cluster or from saved files.

use k8s_openapi::api::core::v1::Pod;

use super::{client::Cluster, error::Error, object::Object};
use crate::{
    finding::{Code, Finding},
    kube::{
        Manifest, api_group,
        olm::{CatalogSource, InstallPlan, InstalledCsv, Kind, OperatorGroup, Subscription},
    },
    wording,
};

pub struct State {
    pub subscriptions: Listing<Subscription>,
    pub groups: Listing<OperatorGroup>,
    pub plans: Listing<InstallPlan>,
    pub csvs: Listing<InstalledCsv>,
    pub catalogs: Listing<CatalogSource>,
    /// A cluster is asked only for the pods of catalogs.
    pub pods: Listing<Pod>,
    /// The namespace that was asked about, if only one was.
    pub namespace: Option<String>,
    /// Whether it comes from files that hold more than Subscriptions. Such files are probably the
    /// output of one `kubectl get`, so what they lack probably does not exist.
    pub is_saved_listing: bool,
}

/// The objects of one kind.
pub struct Listing<K> {
    objects: Vec<Object<K>>,
    coverage: Coverage,
}

/// How much of what the cluster holds of one kind is known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    Complete,
    /// The objects come from files, which may hold any part of them.
    Saved,
    /// The user may list them only in the namespace that was asked about.
    OwnNamespace,
    Forbidden,
}

impl State {
    /// Reads one namespace of a cluster, or all of them. It changes nothing.
    pub async fn read(cluster: &Cluster, namespace: Option<&str>) -> Result<Self, Error> {
        Ok(Self {
            subscriptions: Listing::read(cluster, namespace).await?,
            groups: Listing::read(cluster, namespace).await?,
            plans: Listing::read(cluster, namespace).await?,
            csvs: Listing::read(cluster, namespace).await?,
            // The catalogs of other namespaces can serve this one too.
            catalogs: Listing::read_everywhere(cluster, namespace).await?,
            pods: Listing::read_everywhere(cluster, namespace).await?,
            namespace: namespace.map(str::to_owned),
            is_saved_listing: false,
        })
    }

    /// Picks OLM's objects out of what was saved from a cluster.
    pub fn from_saved(manifests: &[Manifest]) -> Self {
        let is_subscription = |manifest: &Manifest| manifest.kind() == Subscription::KIND;
        Self {
            subscriptions: Listing::from_saved(manifests),
            groups: Listing::from_saved(manifests),
            plans: Listing::from_saved(manifests),
            csvs: Listing::from_saved(manifests),
            catalogs: Listing::from_saved(manifests),
            pods: Listing::from_saved(manifests),
            namespace: None,
            is_saved_listing: !manifests.iter().all(is_subscription),
        }
    }

    /// Says what the user may not list, if there is anything.
    pub fn forbidden(&self) -> Option<Finding> {
        let other_catalogs = (self.catalogs.coverage == Coverage::OwnNamespace)
            .then(|| "CatalogSources in other namespaces".to_owned());
        let unseen = [
            self.subscriptions.forbidden_kind(),
            self.groups.forbidden_kind(),
            self.plans.forbidden_kind(),
            self.csvs.forbidden_kind(),
            self.catalogs.forbidden_kind(),
            other_catalogs,
            self.pods.forbidden_kind(),
        ];
        let unseen: Vec<String> = unseen.into_iter().flatten().collect();
        if unseen.is_empty() {
            return None;
        }
        let message = format!(
            "you may not list {}, so a cause may be missed",
            wording::list(unseen)
        );
        // Without the Subscriptions hardly anything can be diagnosed, so that must not pass.
        let finding = if self.subscriptions.is_complete() {
            Finding::warning(Code::Forbidden, message)
        } else {
            Finding::error(Code::Forbidden, message)
        };
        Some(finding.help(
            "ask for `list` on them, name your own namespace with -n, \
             or run `doctor -f` on objects that an administrator saved",
        ))
    }
}

impl<K: Kind> Listing<K> {
    async fn read(cluster: &Cluster, namespace: Option<&str>) -> Result<Self, Error> {
        Ok(match cluster.list(namespace).await? {
            Some(objects) => Self {
                objects,
                coverage: Coverage::Complete,
            },
            None => Self {
                objects: Vec::new(),
                coverage: Coverage::Forbidden,
            },
        })
    }

    /// Reads all namespaces if the user may, and otherwise only `fallback`.
    async fn read_everywhere(cluster: &Cluster, fallback: Option<&str>) -> Result<Self, Error> {
        let everywhere = Self::read(cluster, None).await?;
        if everywhere.is_complete() || fallback.is_none() {
            return Ok(everywhere);
        }
        let mut own = Self::read(cluster, fallback).await?;
        if own.is_complete() {
            own.coverage = Coverage::OwnNamespace;
        }
        Ok(own)
    }

    fn from_saved(manifests: &[Manifest]) -> Self {
        let mut objects = Vec::new();
        for manifest in manifests {
            // Other projects have kinds of the same name, such as Knative's Subscription.
            let group = api_group(manifest.api_version());
            let is_foreign = group.is_some_and(|group| group != K::GROUP);
            if manifest.kind() == K::KIND && !is_foreign {
                let origin = manifest.origin.clone();
                objects.push(Object::decode(manifest.json.text(), origin));
            }
        }
        Self {
            objects,
            coverage: Coverage::Saved,
        }
    }

    /// Whether an object that is not listed here is known not to exist.
    pub fn is_complete(&self) -> bool {
        self.coverage == Coverage::Complete
    }

    /// The kind in the plural, if the user may not list it at all.
    fn forbidden_kind(&self) -> Option<String> {
        (self.coverage == Coverage::Forbidden).then(|| format!("{}s", K::KIND))
    }

    /// Says how many there are, such as `2 Subscriptions`.
    pub fn tally(&self) -> String {
        wording::count(self.objects.len(), K::KIND)
    }

    pub fn all(&self) -> impl Iterator<Item = &Object<K>> {
        self.objects.iter()
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Object<K>> {
        self.all()
            .filter(move |object| object.namespace() == namespace)
    }

    pub fn find(&self, namespace: &str, name: &str) -> Option<&Object<K>> {
        self.all()
            .find(|object| object.namespace() == namespace && object.name() == name)
    }

    /// The namespaces that hold any of these objects, with repeats.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.all()
            .filter(|object| !object.has_wrong_type("/metadata/namespace"))
            .map(Object::namespace)
    }
}
