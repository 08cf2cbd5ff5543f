//! Reads what a plan must know of a cluster before it starts: its release, its APIs and OLM's objects.

use std::{cell::OnceCell, collections::HashSet};

use serde_json::Value;

use super::site::manifest;
use crate::{
    cluster::{
        client::Cluster,
        error::{Error, RequestError},
        global,
        object::Object,
        requests::{Collection, Discovery},
    },
    finding::Origin,
    json::edit,
    kube::{
        Gvk, Knowledge, Manifest, Olm, OpenShiftVersion, Target,
        olm::{
            self, CatalogSource, InstalledCsv, Kind, OperatorCondition, OperatorGroup,
            Subscription,
            v1::{ClusterCatalog, ClusterExtension},
        },
    },
    runtime::Runtime,
};

pub struct Survey {
    pub(super) runtime: Runtime,
    pub(super) cluster: Cluster,
    pub(super) discovery: Discovery,
    pub(super) crd_names: OnceCell<Vec<String>>,
    pub target: Target,
    pub(in crate::cluster) subscriptions: Vec<Object<Subscription>>,
    /// Each comes with its text.
    pub(in crate::cluster) csvs: Vec<(Object<InstalledCsv>, Manifest)>,
    pub(in crate::cluster) groups: Vec<Object<OperatorGroup>>,
    pub(super) conditions: Vec<Object<OperatorCondition>>,
    pub(super) catalogs: Vec<Object<CatalogSource>>,
    pub(in crate::cluster) extensions: Vec<Object<ClusterExtension>>,
    pub(super) cluster_catalogs: Vec<Object<ClusterCatalog>>,
    pub(super) global_namespace: String,
    /// What the user may not list, and a plan can do without.
    pub(super) unseen: Vec<String>,
    /// The kind and name of each object that will have been deleted before the plan starts.
    pub(super) leaving: HashSet<(String, String)>,
}

impl Survey {
    /// Reads the operators of one namespace, or of all. `cluster` must have been connected on `runtime`.
    pub fn read(
        runtime: Runtime,
        cluster: Cluster,
        namespace: Option<&str>,
        global_namespace: Option<&str>,
    ) -> Result<Self, Error> {
        let discovery = runtime
            .block_on(cluster.discover())
            .map_err(|error| cluster.unreadable(error))?;
        let target = runtime
            .block_on(target(&cluster, &discovery))
            .map_err(|error| cluster.unreadable(error))?;
        let mut lister = Lister {
            runtime: &runtime,
            cluster: &cluster,
            unseen: Vec::new(),
            lacks_v0: false,
        };
        let (mut extensions, mut cluster_catalogs) = (Vec::new(), Vec::new());
        if discovery.kinds.contains_key(&ClusterExtension::api()) {
            lister.lacks_v0 = !discovery.kinds.contains_key(&Subscription::api());
            extensions = lister
                .list_if_allowed::<ClusterExtension>(None)?
                .unwrap_or_default();
            extensions.retain(|one| namespace.is_none_or(|name| one.spec.namespace == name));
            cluster_catalogs = lister.list_if_allowed(None)?.unwrap_or_default();
        }
        let csvs = lister.list::<InstalledCsv>(namespace)?;
        let subscriptions = decoded(&lister.list::<Subscription>(namespace)?);
        let olm = runtime.block_on(global::olm_deployments(&cluster));
        let found = global_namespace.or_else(|| global::namespace(&subscriptions, &olm));
        Ok(Self {
            global_namespace: found
                .unwrap_or(global::usual(target.openshift.is_some()))
                .to_owned(),
            subscriptions,
            csvs: decoded(&csvs).into_iter().zip(csvs).collect(),
            groups: match lister.list_if_allowed(None)? {
                Some(groups) => groups,
                None => decoded(&lister.list::<OperatorGroup>(namespace)?),
            },
            conditions: lister.list_if_allowed(namespace)?.unwrap_or_default(),
            catalogs: lister.list_if_allowed(None)?.unwrap_or_default(),
            extensions,
            cluster_catalogs,
            unseen: lister.unseen,
            crd_names: OnceCell::new(),
            leaving: HashSet::new(),
            runtime,
            cluster,
            discovery,
            target,
        })
    }

    /// Plans as if these objects of the surveyed namespace, each by its kind and name, were gone.
    pub(in crate::cluster) fn assume_gone(&mut self, objects: HashSet<(String, String)>) {
        let stays = |kind: &str, name: &str| !objects.contains(&(kind.to_owned(), name.to_owned()));
        self.subscriptions
            .retain(|one| stays(Subscription::KIND, one.name()));
        self.csvs
            .retain(|(one, _)| stays(InstalledCsv::KIND, one.name()));
        self.conditions
            .retain(|one| stays(InstalledCsv::KIND, one.name()));
        self.leaving = objects;
    }

    /// Plans as if this CatalogSource were there, and this OperatorGroup if one is given.
    pub(in crate::cluster) fn assume_made(&mut self, catalog: &Value, group: Option<&Value>) {
        fn put<K: Kind>(objects: &mut Vec<Object<K>>, object: &Value) {
            let new = Object::<K>::decode(&object.to_string(), Origin::default());
            objects.retain(|old| old.key() != new.key());
            objects.push(new);
        }
        put(&mut self.catalogs, catalog);
        if let Some(group) = group {
            put(&mut self.groups, group);
        }
    }

    pub fn has_olm(&self, olm: Olm) -> bool {
        self.discovery.kinds.contains_key(&match olm {
            Olm::V0 => Subscription::api(),
            Olm::V1 => ClusterExtension::api(),
        })
    }

    /// Whether the user may not list the CatalogSources, so that any may exist.
    pub(super) fn may_lack_catalogs(&self) -> bool {
        self.unseen.contains(&format!("{}s", CatalogSource::KIND))
    }
}

async fn target(cluster: &Cluster, discovery: &Discovery) -> Result<Target, RequestError> {
    let version = cluster.read("/version").await?;
    let version = version["gitVersion"].as_str().unwrap_or_default();
    let digits = |text: &str| {
        text.split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    let mut target = Target {
        kube_version: version.parse().ok(),
        kube_patch: version.split('.').nth(2).and_then(digits),
        knowledge: Knowledge::Discovered,
        ..Target::default()
    };
    target.add(discovery.kinds.keys().chain(&discovery.silent));
    let api = Gvk::new("config.openshift.io", "v1", "ClusterVersion");
    if let Some((plural, _)) = discovery.kinds.get(&api) {
        let all = Collection::new(&api.group, &api.version, None, plural);
        // Few users may read this, and the release follows from Kubernetes' own as well.
        let found = cluster
            .get(&all, "version")
            .await
            .ok()
            .flatten()
            .unwrap_or(Value::Null);
        let stated = found["status"]["desired"]["version"]
            .as_str()
            .and_then(|text| text.parse().ok());
        target.openshift = stated.or(target.kube_version.map(OpenShiftVersion::built_on));
    }
    Ok(target)
}

fn decoded<K: Kind>(manifests: &[Manifest]) -> Vec<Object<K>> {
    let decode = |found: &Manifest| Object::decode(found.json.text(), Origin::default());
    manifests.iter().map(decode).collect()
}

struct Lister<'a> {
    runtime: &'a Runtime,
    cluster: &'a Cluster,
    unseen: Vec<String>,
    /// The cluster has OLM v1 alone.
    lacks_v0: bool,
}

impl Lister<'_> {
    fn request<K: Kind>(&self, namespace: Option<&str>) -> Result<Vec<Manifest>, RequestError> {
        if self.lacks_v0 && K::GROUP == olm::GROUP {
            return Ok(Vec::new());
        }
        let all = Collection::of::<K>(namespace);
        let mut found = Vec::new();
        let mut add = |mut object| {
            // A list need not repeat the kind on its items.
            edit::set(&mut object, "kind", K::KIND);
            found.push(manifest(&object));
        };
        self.runtime
            .block_on(self.cluster.each(&all, K::LABEL_SELECTOR, &mut add))?;
        Ok(found)
    }

    fn list<K: Kind>(&self, namespace: Option<&str>) -> Result<Vec<Manifest>, Error> {
        self.request::<K>(namespace)
            .map_err(|error| match namespace {
                _ if error.is_not_found() => self.cluster.without_olm(K::KIND),
                None if error.is_forbidden() => Error::NeedsNamespace { kind: K::KIND },
                _ => self.cluster.unreadable(error),
            })
    }

    fn list_if_allowed<K: Kind>(
        &mut self,
        namespace: Option<&str>,
    ) -> Result<Option<Vec<Object<K>>>, Error> {
        match self.request::<K>(namespace) {
            Ok(found) => Ok(Some(decoded(&found))),
            // An older OLM lacks the kind.
            Err(error) if error.is_not_found() => Ok(Some(Vec::new())),
            Err(error) if error.is_forbidden() => {
                self.unseen.push(format!("{}s", K::KIND));
                Ok(None)
            }
            Err(error) => Err(self.cluster.unreadable(error)),
        }
    }
}
