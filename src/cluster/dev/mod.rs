//! What `dev` reads, makes and removes in a cluster.
//!
//! Each method does one small thing, and may be repeated. All that `dev` must remember is kept in the
//! cluster: a label on what it makes, a stamp on the CSVs from its catalog, and a [`record`] of what
//! OLM has made for it. So a run that was killed at any point can be taken up by the next.

mod cleanup;
mod error;
mod logs;
mod look;
mod namespace;
mod objects;
mod outside;
mod pod;
mod record;
mod rehearsal;
mod removal;
mod rights;
mod v1;

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use serde_json::{Value, json};

#[cfg(test)]
pub use self::look::OwnSubscription;
pub use self::{
    cleanup::Cleanup,
    error::Error,
    logs::{Container, follow_logs},
    look::{Look, OwnCsv, Pulse, Standing},
    objects::Wanted,
    pod::{PodSettings, PodState},
    rehearsal::Rehearsal,
    rights::Needs,
};
use super::{
    client::Cluster,
    error::RequestError,
    requests::{Collection, Selector},
    writes::Address,
};
use crate::kube::{
    Gvk, Olm,
    olm::{Kind, marks, v1::ClusterExtension},
};

type Result<T, E = Error> = std::result::Result<T, E>;

/// The start of the name of each object that `dev` makes.
const PREFIX: &str = "olmcat-dev";
/// Kubernetes adds a dash and five characters to a generated name, which must fit a DNS label.
const LONGEST_NAME: usize = 57;
/// After a sleep, a connection may be dead with no other sign than this.
const SILENCE: Duration = Duration::from_secs(15);

/// A connection to a cluster that can be made again.
#[derive(Clone)]
pub struct Link {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    cluster: Cluster,
}

/// The place of one package in one namespace.
#[derive(Clone)]
pub struct Workspace {
    link: Link,
    pub namespace: String,
    pub package: String,
    /// A cleanup goes by the record instead.
    olm: Olm,
    /// Tells this run from any other that works on the same package in the same namespace.
    holder: String,
}

impl Link {
    pub async fn connect(kubeconfig: Option<PathBuf>, context: Option<String>) -> Result<Self> {
        let cluster =
            Cluster::connect_within(SILENCE, kubeconfig.as_deref(), context.as_deref()).await?;
        Ok(Self {
            kubeconfig,
            context,
            cluster,
        })
    }

    pub fn url(&self) -> &str {
        self.cluster.url()
    }

    /// The namespace and the package of each run that has left a record. If there is none, it gives
    /// those whose cleanup has left a namespace, or a CRD if that is asked for, and those that have lost their record.
    pub async fn find_runs(
        &self,
        namespace: Option<&str>,
        package: Option<&str>,
        with_crds: bool,
    ) -> Result<BTreeSet<(String, String)>> {
        let selector = Selector::labels(match package {
            Some(package) => format!("{}={package}", marks::DEV),
            None => marks::DEV.to_owned(),
        });
        let cluster = &self.cluster;
        let list = async |api: &Gvk, namespace| {
            let collection = Collection::of_api(api, namespace);
            cluster.metadata(&collection, &selector).await
        };
        let records = match list(&record::api(), namespace).await {
            Err(error) if error.is_forbidden() && namespace.is_none() => {
                list(&record::api(), Some(cluster.default_namespace())).await
            }
            outcome => outcome,
        };
        let mut found = records.map_err(|error| cluster.unreadable(error))?;
        if found.is_empty() {
            let crds = with_crds.then(record::crd_api);
            for api in [namespace::api(), ClusterExtension::api()]
                .into_iter()
                .chain(crds)
            {
                match list(&api, None).await {
                    Err(error)
                        if (error.is_forbidden() || error.is_not_found())
                            && api != record::crd_api() => {}
                    outcome => found.extend(outcome.map_err(|error| cluster.unreadable(error))?),
                }
            }
        }
        let runs = found.into_iter().filter_map(|one| {
            let mut labels = one.labels?;
            let place = one
                .namespace
                .or(labels.remove(outside::LEFT_FROM))
                .or(one.name)?;
            Some((place, labels.remove(marks::DEV)?))
        });
        Ok(runs
            .filter(|(place, _)| namespace.is_none_or(|name| name == place))
            .collect())
    }
}

impl Workspace {
    pub fn new(link: Link, namespace: &str, package: &str, olm: Olm) -> Self {
        let now = jiff::Timestamp::now().as_nanosecond();
        Self {
            link,
            namespace: namespace.to_owned(),
            package: package.to_owned(),
            olm,
            holder: format!("{}-{now}", std::process::id()),
        }
    }

    /// Drops the open connections, which may be dead after a sleep, and picks up a new login. If the
    /// kubeconfig has come to name another cluster, or cannot be read, the old client stays.
    pub async fn reconnect(&mut self) {
        let Link {
            kubeconfig,
            context,
            ..
        } = self.link.clone();
        if let Ok(link) = Link::connect(kubeconfig, context).await
            && link.url() == self.link.url()
        {
            self.link = link;
        }
    }

    /// What a command must end with to reach the same cluster.
    pub fn cluster_flags(&self) -> String {
        self.cluster().kubectl.flags()
    }

    fn cluster(&self) -> &Cluster {
        &self.link.cluster
    }

    /// The name of its record and of its CatalogSource.
    fn name(&self) -> String {
        let name = format!("{PREFIX}-{}", self.package);
        let start = &name[..name.floor_char_boundary(LONGEST_NAME)];
        start.trim_end_matches('-').to_owned()
    }

    fn selector(&self) -> Selector {
        Selector::labels(format!("{}={}", marks::DEV, self.package))
    }

    fn address(&self, api: &Gvk, name: &str) -> Address {
        Address::new(api, Some(&self.namespace), name)
    }

    /// An object of the namespace that is marked as made by `dev`. A `name` that ends in a dash is
    /// completed by the cluster.
    fn object(&self, api: &Gvk, name: &str, content: (&str, Value)) -> Value {
        let name_key = match name.ends_with('-') {
            true => "generateName",
            false => "name",
        };
        let api_version = format!("{}/{}", api.group, api.version);
        json!({
            "apiVersion": api_version.trim_start_matches('/'),
            "kind": api.kind,
            "metadata": {
                name_key: name,
                "namespace": self.namespace,
                "labels": {marks::DEV: self.package},
            },
            content.0: content.1,
        })
    }

    fn unreadable(&self, error: RequestError) -> Error {
        self.cluster().unreadable(error).into()
    }
}
