//! Reads OLM v1's objects from a running cluster. They belong to no namespace, but each extension names one.

use std::collections::BTreeSet;

use super::{Listing, State, listing::Coverage};
use crate::{
    cluster::{client::Cluster, error::Error, object::Object, requests::Selector},
    kube::olm::{self, OF_OLM_V1, marks, v1, v1::ClusterExtension},
};

/// Which operators a diagnosis is about.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Everything,
    Namespace(&'a str),
    /// The user has named none, so it is the kubeconfig's namespace, and all extensions.
    Usual(&'a str),
}

impl<'a> Scope<'a> {
    pub fn namespace(self) -> Option<&'a str> {
        match self {
            Self::Everything => None,
            Self::Namespace(name) | Self::Usual(name) => Some(name),
        }
    }
}

impl State {
    /// Reads the objects of whichever OLM the cluster has, or of both.
    pub async fn of_both(
        cluster: &Cluster,
        scope: Scope<'_>,
        global_namespace: Option<&str>,
    ) -> Result<Self, Error> {
        if !cluster.serves(v1::GROUP, "v1").await? {
            return Self::read(cluster, scope.namespace(), global_namespace).await;
        }
        let mut state = match cluster.serves(olm::GROUP, "v1alpha1").await? {
            true => Self::read(cluster, scope.namespace(), global_namespace).await?,
            false => Self {
                lacks_v0: true,
                ..Self::empty(cluster).await?
            },
        };
        let is_wanted = |one: &Object<ClusterExtension>| match scope {
            Scope::Namespace(name) => one.spec.namespace == name,
            Scope::Everything | Scope::Usual(_) => true,
        };
        state
            .add_extensions(
                cluster,
                is_wanted,
                matches!(scope, Scope::Namespace(_)).then_some(""),
            )
            .await?;
        if let Some(name) = scope
            .namespace()
            .filter(|_| !state.extensions.is_complete() && !state.lacks_v0)
        {
            // One who works in one namespace need not see the extensions, unless one runs there.
            let query = (Some(name), Selector::labels(marks::EXTENSION));
            if Listing::<olm::Deployment>::read(cluster, vec![query])
                .await?
                .len()
                == 0
            {
                state.extensions.coverage = Coverage::Sufficient;
                state.cluster_catalogs.coverage = Coverage::Sufficient;
            }
        }
        Ok(state)
    }

    /// Reads one extension, and what bears on it. The `catalog` of that name counts even before the extension is made.
    pub async fn of_extension(cluster: &Cluster, name: &str, catalog: &str) -> Result<Self, Error> {
        let mut state = Self::empty(cluster).await?;
        state
            .add_extensions(cluster, |one| one.name() == name, Some(catalog))
            .await?;
        Ok(state)
    }

    /// If it is `narrowed_to` a name, any other catalog counts only if one of these extensions selects it.
    async fn add_extensions(
        &mut self,
        cluster: &Cluster,
        is_wanted: impl Fn(&Object<ClusterExtension>) -> bool,
        narrowed_to: Option<&str>,
    ) -> Result<(), Error> {
        self.extensions = Listing::of(cluster, None).await?;
        self.extensions.objects.retain(is_wanted);
        self.cluster_catalogs = Listing::of(cluster, None).await?;
        let extensions = self.extensions.all();
        // An extension that selects none is told which there are.
        let all = &mut self.cluster_catalogs.objects;
        if let Some(name) = narrowed_to
            && extensions
                .iter()
                .all(|one| all.iter().any(|catalog| one.selects(catalog)))
        {
            all.retain(|catalog| {
                catalog.name() == name || extensions.iter().any(|one| one.selects(catalog))
            });
        }
        if extensions.is_empty() && self.cluster_catalogs.len() == 0 {
            return Ok(());
        }
        let namespaces = BTreeSet::from_iter(extensions.iter().map(|one| &*one.spec.namespace));
        let queries = namespaces
            .into_iter()
            .map(|name| (Some(name), Selector::labels(marks::EXTENSION)));
        let mut more = Self {
            deployments: Listing::read(cluster, queries.collect()).await?,
            ..Self::default()
        };
        more.pods = Listing::read(cluster, more.pod_queries()).await?;
        more.events = Listing::read(cluster, more.event_queries()).await?;
        // Many users may not see OLM's own Deployments, which only add to what is known.
        let by_name = |name| Selector {
            fields: format!("metadata.name={name}"),
            ..Selector::default()
        };
        let own =
            Listing::read(cluster, OF_OLM_V1.map(|name| (None, by_name(name))).into()).await?;
        more.deployments.objects.extend(own.objects);
        self.deployments.absorb(more.deployments);
        self.pods.absorb(more.pods);
        self.events.absorb(more.events);
        Ok(())
    }
}
