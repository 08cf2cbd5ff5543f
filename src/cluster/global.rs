//! Finds OLM's global namespace, whose catalogs every other namespace can install from.

use super::{client::Cluster, object::Object, requests::Selector};
use crate::kube::olm::{CATALOG_OPERATOR, Deployment, OLM_OPERATOR, Subscription, marks};

/// OLM's own Deployments. Many users may not see them, and a hosted control plane has them elsewhere.
pub async fn olm_deployments(cluster: &Cluster) -> Vec<Object<Deployment>> {
    let labels = format!("{} in ({CATALOG_OPERATOR},{OLM_OPERATOR})", marks::APP);
    let mut found = Vec::new();
    let mut add = |one: Object<Deployment>| found.extend(one.is_of_olm().then(|| one.trimmed()));
    let selector = Selector::labels(labels);
    // They only add to what is known, so no failure to list them is one of the command.
    let _ = cluster.each_object(None, &selector, &mut add).await;
    found
}

/// What OLM has shown a Subscription counts first, and then how its catalog operator is started.
pub fn namespace<'a>(
    subscriptions: &'a [Object<Subscription>],
    deployments: &'a [Object<Deployment>],
) -> Option<&'a str> {
    let shown = subscriptions.iter().find_map(|one| one.global_namespace());
    let is_catalog_operator =
        |one: &&Object<Deployment>| one.is_of_olm() && one.name() == CATALOG_OPERATOR;
    shown.or_else(|| {
        deployments
            .iter()
            .find(is_catalog_operator)?
            .global_namespace()
    })
}

/// The one that OLM's own manifests choose.
pub fn usual(is_openshift: bool) -> &'static str {
    if is_openshift {
        "openshift-marketplace"
    } else {
        "olm"
    }
}
