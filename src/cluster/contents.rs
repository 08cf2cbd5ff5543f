//! Reads what a cluster's catalogs hold. OLM's objects show neither which upgrade is due, nor which
//! rule keeps a namespace from resolving.

use std::{
    cell::{Cell, OnceCell},
    collections::HashMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use tonic::transport::{Channel, Endpoint};

use super::{client::Cluster, object::Object, state::State};
use crate::{
    api,
    catalog::{Catalogs, Member, Package},
    kube::olm::{CatalogSource, Kind, Subscription, marks},
    runtime::Runtime,
    source::Served,
    wording,
};

/// OLM expects the pod of every catalog to listen here.
pub const PORT: u16 = 50051;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A cluster may have hundreds of catalogs that cannot be reached from outside. After this much time
/// has gone on such attempts, no more are made.
const MOST_TIME_LOST: Duration = Duration::from_secs(9);

/// Where a diagnosis takes the content of catalogs from.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    Nowhere,
    /// The user has named sources that stand for the cluster's catalogs.
    Given(&'a Catalogs<'a>),
    /// The catalogs themselves are asked, if the cluster is a running one.
    Cluster,
}

/// What is known of the content of catalogs. By default, nothing is.
pub trait Contents {
    fn view(&self, _namespace: &str) -> Option<View<'_>> {
        None
    }

    /// Whether a Subscription is known to be at the head of its channel. To ask spares the usual case
    /// the listing of whole catalogs. An error says why its catalog cannot be read.
    fn is_at_head(&self, _subscription: &Subscription) -> Result<bool, String> {
        Ok(false)
    }
}

pub struct Unknown;

/// Connects to each catalog when it is first asked for.
pub struct Dialler<'a> {
    runtime: &'a Runtime,
    cluster: &'a Cluster,
    state: &'a State,
    /// By the ID of the CatalogSource. An error says why it cannot be reached.
    connections: HashMap<String, OnceCell<Result<Served<'a>, String>>>,
    time_lost: Cell<Duration>,
}

/// The catalogs that one namespace resolves with, as far as they can be read.
pub struct View<'a> {
    pub catalogs: Catalogs<'a>,
    /// Whether OLM sees a catalog that is not among them.
    pub is_partial: bool,
    /// Whether they are the cluster's own, and not what the user has named in their place.
    pub is_live: bool,
}

impl<'a> Dialler<'a> {
    pub fn new(runtime: &'a Runtime, cluster: &'a Cluster, state: &'a State) -> Self {
        let catalogs = state.catalogs.all().iter();
        Self {
            runtime,
            cluster,
            state,
            connections: catalogs.map(|one| (one.id(), OnceCell::new())).collect(),
            time_lost: Cell::default(),
        }
    }

    fn open(&self, catalog: &Object<CatalogSource>) -> Result<&Served<'a>, &str> {
        let connect = || {
            if catalog.connection() != "READY" {
                return Err("it is not ready".to_owned());
            }
            if self.time_lost.get() >= MOST_TIME_LOST {
                return Err("too many other catalogs have not answered".to_owned());
            }
            let started = Instant::now();
            let outcome = self.runtime.block_on(self.connect(catalog));
            if outcome.is_err() {
                self.time_lost.update(|lost| lost + started.elapsed());
            }
            Ok(Served::new(self.runtime, outcome?))
        };
        let slot = self
            .connections
            .get(&catalog.id())
            .ok_or("it is not known")?;
        slot.get_or_init(connect).as_ref().map_err(String::as_str)
    }

    /// A catalog's pod is reached through the API server. Its address works only from inside the
    /// cluster, or for a server that runs outside of it.
    async fn connect(&self, catalog: &Object<CatalogSource>) -> Result<Channel, String> {
        let mut pods = self.state.pods.within(catalog.namespace()).iter();
        let pod =
            pods.find(|pod| pod.label(marks::CATALOG) == Some(catalog.name()) && pod.is_ready());
        let mut refusal = None;
        if let Some(pod) = pod {
            match tokio::time::timeout(CONNECT_TIMEOUT, self.forward(pod.key())).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(cause)) => refusal = Some(wording::innermost(&*cause).to_string()),
                Err(elapsed) => refusal = Some(elapsed.to_string()),
            }
        }
        let address = match &*catalog.status.connection_state.address {
            "" => &catalog.spec.address,
            dialled => dialled,
        };
        let outcome = api::connect(address.trim_start_matches("dns:///"), CONNECT_TIMEOUT).await;
        outcome.map_err(|error| match refusal {
            Some(cause) => format!("the port of its pod cannot be forwarded: {cause}"),
            None => error.to_string(),
        })
    }

    async fn forward(
        &self,
        (namespace, pod): (&str, &str),
    ) -> Result<Channel, Box<dyn std::error::Error>> {
        let pods = Api::<Pod>::namespaced(self.cluster.client.clone(), namespace);
        let mut stream = pods.portforward(pod, &[PORT]).await?.take_stream(PORT);
        let connector = tower::service_fn(move |_| {
            let ended = || io::Error::other("the forwarded connection has ended");
            std::future::ready(stream.take().map(TokioIo::new).ok_or_else(ended))
        });
        let endpoint = Endpoint::from_static("http://catalog");
        Ok(endpoint.connect_with_connector(connector).await?)
    }
}

impl Contents for Unknown {}

impl Contents for Catalogs<'_> {
    fn view(&self, _namespace: &str) -> Option<View<'_>> {
        Some(View {
            catalogs: Catalogs::new(self.members().to_vec()),
            is_partial: false,
            is_live: false,
        })
    }
}

impl Contents for Dialler<'_> {
    fn is_at_head(&self, subscription: &Subscription) -> Result<bool, String> {
        let spec = &subscription.spec;
        let source = self
            .state
            .catalogs
            .find(&spec.source_namespace, &spec.source);
        let catalog = self.open(source.ok_or("you may not see its CatalogSource")?)?;
        let head = catalog.head(&spec.package, subscription.channel());
        let head = head.map_err(|error| wording::with_causes(&error))?;
        Ok(head.is_some_and(|head| head == subscription.status.current_csv))
    }

    fn view(&self, namespace: &str) -> Option<View<'_>> {
        let seen = self.state.catalogs_seen_from(namespace);
        let members = Vec::from_iter(seen.iter().filter_map(|source| {
            Some(Member {
                name: source.id(),
                priority: source.spec.priority,
                is_global: source.namespace() != namespace,
                catalog: self.open(source).ok()?,
            })
        }));
        Some(View {
            is_partial: members.len() < seen.len() || !self.state.catalogs.is_complete(),
            catalogs: Catalogs::new(members),
            is_live: true,
        })
    }
}

impl View<'_> {
    /// The package that a Subscription follows, with the place of its catalog.
    pub fn package_of(&self, subscription: &Subscription) -> Option<(usize, Arc<Package>)> {
        let catalog = self.name_for(subscription)?;
        self.catalogs
            .find_package(&subscription.spec.package, Some(&catalog))
            .ok()
    }

    /// The name by which the catalog of a Subscription is found here, if it can be.
    pub fn name_for(&self, subscription: &Subscription) -> Option<String> {
        if !self.is_live {
            return Some(subscription.spec.source.clone());
        }
        let id = subscription.catalog_id();
        let mut members = self.catalogs.members().iter();
        members.any(|member| member.name == id).then_some(id)
    }
}
