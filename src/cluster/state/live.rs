//! Reads the state of a running cluster. It changes nothing.

use std::collections::{BTreeSet, HashSet};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::{Listing, State, listing::Coverage};
use crate::{
    cluster::{
        client::Cluster,
        error::Error,
        global,
        object::Object,
        requests::{Collection, Selector},
    },
    kube::olm::{self, Kind, marks},
};

/// This many lists are read at the same time.
const PARALLEL_LISTS: usize = 16;

/// One list of objects: a namespace or else all, and what to choose there.
type Query<'a> = (Option<&'a str>, Selector);

impl State {
    /// Reads one namespace, or all. `global_namespace` is given if the user has named it.
    pub async fn read(
        cluster: &Cluster,
        namespace: Option<&str>,
        global_namespace: Option<&str>,
    ) -> Result<Self, Error> {
        let start = Self::empty(cluster).await?;
        // The order is that in which OLM makes them, so what one object names is not missed in the next list.
        let mut state = Self {
            subscriptions: Listing::of(cluster, namespace).await?,
            groups: Listing::of(cluster, namespace).await?,
            plans: Listing::of(cluster, namespace).await?,
            csvs: Listing::of(cluster, namespace).await?,
            deployments: Listing::of(cluster, namespace).await?,
            namespace: namespace.map(str::to_owned),
            ..start
        };
        state
            .deployments
            .objects
            .extend(global::olm_deployments(cluster).await);
        state.deployments.sort();
        state.find_global_namespace(global_namespace);

        if state
            .csvs
            .all()
            .iter()
            .any(|csv| csv.has_succeeded() && !csv.spec.owned_crds.is_empty())
        {
            let crds = Collection::crds();
            state.crds = cluster.names(&crds).await.ok().map(HashSet::from_iter);
        }

        let nearby = state.namespaces_of_catalogs();
        state.catalogs = Listing::everywhere(cluster, "", &nearby).await?;
        if state.catalogs.coverage == Coverage::Sufficient && state.global_namespace.is_none() {
            state.catalogs.coverage = Coverage::Partial;
        }
        state.jobs = Listing::read(cluster, state.job_queries()).await?;
        state
            .jobs
            .objects
            .retain(|job| job.bundle_image().is_some());
        let mut pods = Listing::read(cluster, state.pod_queries()).await?;
        pods.absorb(Listing::everywhere(cluster, marks::CATALOG, &nearby).await?);
        state.pods = pods;
        state.events = Listing::read(cluster, state.event_queries()).await?;
        Ok(state)
    }

    /// It holds no objects yet, and has the cluster's time.
    pub(super) async fn empty(cluster: &Cluster) -> Result<Self, Error> {
        let now = cluster
            .time()
            .await
            .map_err(|error| cluster.unreadable(error))?;
        Ok(Self {
            now: Timestamp::try_from(now).unwrap_or_else(|_| Timestamp::now()),
            kubectl: cluster.kubectl.clone(),
            ..Self::default()
        })
    }

    /// Where the catalogs lie that matter, if only one namespace was asked about.
    fn namespaces_of_catalogs(&self) -> BTreeSet<String> {
        let Some(own) = &self.namespace else {
            return BTreeSet::new();
        };
        [own]
            .into_iter()
            .chain(&self.global_namespace)
            .cloned()
            .collect()
    }

    fn job_queries(&self) -> Vec<Query<'_>> {
        let subscriptions = self.subscriptions.all().iter();
        let unpacking = subscriptions.filter(|one| one.unpacking().is_some());
        let namespaces = BTreeSet::from_iter(unpacking.flat_map(|one| {
            let catalogs = self.catalogs_seen_from(one.namespace()).into_iter();
            catalogs
                .map(Object::namespace)
                .chain([&*one.spec.source_namespace])
        }));
        let named = namespaces.into_iter().filter(|name| !name.is_empty());
        named
            .map(|name| (Some(name), Selector::default()))
            .collect()
    }

    /// An operator's namespace may hold any number of other pods, so each list is a narrow one.
    pub(super) fn pod_queries(&self) -> Vec<Query<'_>> {
        let mut queries = Vec::new();
        for deployment in self.deployments.all().iter().filter(|one| !one.is_of_olm()) {
            if let Ok(selector) = kube::core::Selector::try_from(deployment.spec.selector.clone()) {
                queries.push((
                    Some(deployment.namespace()),
                    Selector::labels(selector.to_string()),
                ));
            }
        }
        for job in self.jobs.all() {
            if !job.is_complete() {
                let labels = format!("{}={}", marks::JOB, job.name());
                queries.push((Some(job.namespace()), Selector::labels(labels)));
            }
        }
        queries
    }

    pub(super) fn event_queries(&self) -> Vec<Query<'_>> {
        let waiting = self.pods.all().iter().filter(|pod| !pod.is_ready());
        let about = |name: &str| Selector {
            fields: format!("involvedObject.name={name}"),
            ..Selector::default()
        };
        waiting
            .map(|pod| (Some(pod.namespace()), about(pod.name())))
            .collect()
    }
}

impl<K: Kind> Listing<K> {
    pub(super) async fn of(cluster: &Cluster, namespace: Option<&str>) -> Result<Self, Error> {
        Self::read(
            cluster,
            vec![(namespace, Selector::labels(K::LABEL_SELECTOR))],
        )
        .await
    }

    /// Reads all namespaces if the user may, and otherwise the `nearby` ones.
    async fn everywhere(
        cluster: &Cluster,
        labels: &str,
        nearby: &BTreeSet<String>,
    ) -> Result<Self, Error> {
        let everywhere = Self::read(cluster, vec![(None, Selector::labels(labels))]).await?;
        if everywhere.is_complete() || nearby.is_empty() {
            return Ok(everywhere);
        }
        let queries = nearby
            .iter()
            .map(|name| (Some(&**name), Selector::labels(labels)));
        let mut listing = Self::read(cluster, queries.collect()).await?;
        if listing.is_complete() {
            listing.coverage = Coverage::Sufficient;
        }
        Ok(listing)
    }

    pub(super) async fn read(cluster: &Cluster, queries: Vec<Query<'_>>) -> Result<Self, Error> {
        let list = async |(namespace, selector): &Query| {
            let mut objects = Vec::new();
            let mut add = |object: Object<K>| objects.push(object.trimmed());
            let outcome = cluster.each_object(*namespace, selector, &mut add).await;
            outcome.map(|()| objects)
        };
        let mut answers = stream::iter(&queries)
            .map(list)
            .buffer_unordered(PARALLEL_LISTS);
        let (mut listing, mut refusals) = (Self::default(), 0);
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(objects) if listing.objects.is_empty() => listing.objects = objects,
                Ok(objects) => listing.objects.extend(objects),
                Err(error) if error.is_forbidden() => refusals += 1,
                Err(error) if error.is_not_found() && K::GROUP == olm::GROUP => {
                    return Err(cluster.without_olm(K::KIND));
                }
                Err(error) if error.is_not_found() => {}
                Err(error) => return Err(cluster.unreadable(error)),
            }
        }
        listing.coverage = match refusals {
            0 => Coverage::Complete,
            all if all == queries.len() => Coverage::Forbidden,
            _ => Coverage::Partial,
        };
        listing.sort();
        Ok(listing)
    }

    pub(super) fn absorb(&mut self, other: Self) {
        if self.is_complete() {
            self.coverage = other.coverage;
        }
        self.objects.extend(other.objects);
        self.sort();
    }
}
