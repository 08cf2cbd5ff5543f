//! Why a Subscription gets no InstallPlan: its catalog is missing, its bundle image is not
//! unpacked, or resolution fails.

use super::{in_package_of, kubectl, resolution};
use crate::{
    cluster::{object::Object, state::State},
    finding::{Code, Finding},
    kube::olm::{Condition, GLOBAL_NAMESPACES, Subscription},
    wording,
};

/// `failing_catalogs` holds the `namespace/name` of the catalogs that have a finding already.
pub fn check(
    state: &State,
    namespace: &str,
    failing_catalogs: &[String],
    explanation: Option<&Finding>,
    findings: &mut Vec<Finding>,
) {
    for subscription in state.subscriptions.within(namespace) {
        match missing_catalog(state, subscription).or_else(|| unpacking(subscription)) {
            Some(finding) => {
                let finding = in_package_of(Some(subscription), finding);
                findings.push(subscription.blame("/spec/source", finding));
            }
            None => findings.extend(resolution::failure(
                state,
                subscription,
                failing_catalogs,
                explanation,
            )),
        }
    }
}

/// A finding if the Subscription's CatalogSource does not exist, or is hidden from it.
pub fn missing_catalog(state: &State, subscription: &Object<Subscription>) -> Option<Finding> {
    if subscription.has_wrong_type("/spec/source")
        || subscription.has_wrong_type("/spec/sourceNamespace")
    {
        return None;
    }
    let says_missing = |condition: &Condition| {
        condition.message.ends_with("missing") || condition.reason == "NoCatalogSourcesFound"
    };
    let is_reported = subscription
        .condition("CatalogSourcesUnhealthy")
        .is_some_and(says_missing);
    let id = subscription.id();
    let catalog_id = subscription.catalog_id();
    let spec = &subscription.spec;

    if let Some(catalog) = state.catalogs.find(&spec.source_namespace, &spec.source) {
        let is_visible = catalog.namespace() == subscription.namespace()
            || GLOBAL_NAMESPACES.contains(&catalog.namespace());
        if is_visible || !is_reported {
            return None;
        }
        let message = format!(
            "Subscription {id} cannot see CatalogSource {catalog_id}, \
             which is neither in its own namespace nor in OLM's global one"
        );
        let help = format!("create the CatalogSource in {}", subscription.namespace());
        return Some(Finding::error(Code::CatalogMissing, message).help(help));
    }

    if !is_reported && !state.catalogs.is_complete() {
        return None;
    }
    let message =
        format!("Subscription {id} names the CatalogSource {catalog_id}, which does not exist");
    let mut help = "create it, or correct spec.source and spec.sourceNamespace".to_owned();
    let others: Vec<String> = state.catalogs.all().map(Object::id).collect();
    if !others.is_empty() {
        help += &format!("; there is {}", wording::list(others));
    }
    Some(Finding::error(Code::CatalogMissing, message).help(help))
}

fn unpacking(subscription: &Object<Subscription>) -> Option<Finding> {
    let id = subscription.id();
    let get_jobs = kubectl(&subscription.spec.source_namespace, &["get", "jobs"]);
    let Some(failure) = subscription.condition("BundleUnpackFailed") else {
        subscription.condition("BundleUnpacking")?;
        let message =
            format!("Subscription {id} waits for a Job to pull and unpack its bundle image");
        let help = format!("if this lasts, check that the cluster can pull the image: {get_jobs}");
        return Some(Finding::warning(Code::BundleUnpacking, message).help(help));
    };

    // OLM reports an InstallPlan that it could not store under the same condition.
    let cause = &failure.message;
    if cause.contains("too large") || cause.contains("larger than max") {
        let message = format!(
            "the inline manifests of {} are too large for an InstallPlan, \
             so Subscription {id} never installs",
            subscription.spec.package
        );
        return Some(Finding::error(Code::TooLarge, message).help(
            "serve the catalog with --slim, or publish the bundle with \
             `olmcat image --bundle-image`; then delete the empty InstallPlans",
        ));
    }
    let message = format!("OLM could not unpack the bundle for Subscription {id}: {cause}");
    let help = format!(
        "check that the cluster can pull the bundle image ({get_jobs}), \
         then delete the failed Job and its ConfigMap"
    );
    Some(Finding::error(Code::BundleUnpacking, message).help(help))
}
