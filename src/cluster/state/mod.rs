//! OLM's objects at one moment, read from a cluster or from saved files.

mod listing;
mod live;
mod saved;
mod v1;

use std::collections::HashSet;

use jiff::Timestamp;

pub use self::{listing::Listing, v1::Scope};
use super::{global, kubectl::Kubectl, object::Object};
use crate::{
    finding::{Code, Finding},
    kube::olm::{
        CatalogSource, Deployment, Event, InstallPlan, InstalledCsv, Job, OperatorGroup, Pod,
        Subscription,
        v1::{ClusterCatalog, ClusterExtension},
    },
    wording,
};

#[derive(Default)]
pub struct State {
    pub subscriptions: Listing<Subscription>,
    pub groups: Listing<OperatorGroup>,
    pub plans: Listing<InstallPlan>,
    pub csvs: Listing<InstalledCsv>,
    pub catalogs: Listing<CatalogSource>,
    pub extensions: Listing<ClusterExtension>,
    pub cluster_catalogs: Listing<ClusterCatalog>,
    /// Whether the cluster has OLM v1 alone.
    pub lacks_v0: bool,
    /// Those of operators, and OLM's own.
    pub deployments: Listing<Deployment>,
    /// Those that unpack bundles.
    pub jobs: Listing<Job>,
    /// Those of the catalogs, the Deployments and the Jobs.
    pub pods: Listing<Pod>,
    /// Those about pods that are not ready.
    pub events: Listing<Event>,
    /// The names of all CRDs. They are unknown for files, and to a user who may not list them.
    pub crds: Option<HashSet<String>>,
    /// The namespace that was asked about, if only one was.
    pub namespace: Option<String>,
    /// It is unknown if the user has not named it and no object does.
    pub global_namespace: Option<String>,
    /// The moment at which the objects were as they are here.
    pub now: Timestamp,
    pub clock: Clock,
    pub kubectl: Kubectl,
}

/// Where [`State::now`] comes from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    ApiServer,
    FileDate,
    /// The date of the files cannot be right, so it is the latest time that they mention.
    LatestChange,
}

impl State {
    fn find_global_namespace(&mut self, stated: Option<&str>) {
        let found = || global::namespace(self.subscriptions.all(), self.deployments.all());
        self.global_namespace = stated.or_else(found).map(str::to_owned);
    }

    /// Whether it comes from files that hold more than Subscriptions. Such files are probably the
    /// output of one `kubectl get`, so what they lack probably does not exist.
    pub fn is_saved_listing(&self) -> bool {
        let others = [
            self.groups.len(),
            self.plans.len(),
            self.csvs.len(),
            self.catalogs.len(),
        ];
        self.clock != Clock::ApiServer && others != [0; 4]
    }

    /// The catalogs that OLM resolves a namespace with. If one of them fails, so does the namespace.
    pub fn catalogs_seen_from(&self, namespace: &str) -> Vec<&Object<CatalogSource>> {
        let mut groups = self.groups.within(namespace).iter();
        let excludes_global = groups.any(|group| group.excludes_global_catalogs());
        let global = self.global_namespace.as_deref();
        let global = global.filter(|global| *global != namespace && !excludes_global);
        let namespaces = [namespace].into_iter().chain(global);
        namespaces
            .flat_map(|one| self.catalogs.within(one))
            .collect()
    }

    /// Those of OLM's own Deployments that have no pod which is ready.
    pub fn olm_without_pods(&self) -> impl Iterator<Item = &Object<Deployment>> {
        let own = self
            .deployments
            .all()
            .iter()
            .filter(|one| one.is_of_olm() || one.is_of_olm_v1());
        own.filter(|one| one.status.available_replicas == 0)
    }

    /// Says what the user may not list, if there is anything.
    pub fn forbidden(&self) -> Option<Finding> {
        let unseen = [
            self.subscriptions.unseen(),
            self.groups.unseen(),
            self.plans.unseen(),
            self.csvs.unseen(),
            self.catalogs.unseen(),
            self.extensions.unseen(),
            self.cluster_catalogs.unseen(),
            self.deployments.unseen(),
            self.jobs.unseen(),
            self.pods.unseen(),
        ];
        let unseen: Vec<String> = unseen.into_iter().flatten().collect();
        if unseen.is_empty() {
            return None;
        }
        let unseen = wording::list(unseen);
        let finding = if self.subscriptions.is_complete()
            && self.csvs.is_complete()
            && self.extensions.unseen().is_none()
        {
            let message = format!("you may not list {unseen}, so a cause may be missed");
            Finding::warning(Code::Forbidden, message)
        } else {
            let message = format!("you may not list {unseen}, so nothing can be called healthy");
            Finding::error(Code::Forbidden, message)
        };
        Some(finding.help(
            "ask for `list` on them, name your own namespace with -n, \
             or run `doctor -f` on objects that an administrator saved",
        ))
    }
}
