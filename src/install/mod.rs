//! The objects that OLM creates when it installs a bundle. The names and rules are those of OLM v1,
//! except where an item says otherwise.
//!
//! Nothing here talks to a cluster or knows what one holds. A [`Placement`] says all that matters
//! about where the operator runs.

mod certificate;
mod deployments;
mod error;
pub mod grants;
pub mod installer;
mod maker;
mod objects;
mod olm_v0;
mod placement;
mod prerequisites;
mod rbac;
mod shipped;
mod webhooks;
mod wrong_types;

use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::ObjectMeta};

use self::objects::{Objects, named};
pub use self::{
    certificate::{CERTIFICATE_MOUNTS, WEBHOOK_MOUNT, certificate_secret, common_name_fault},
    deployments::{pod_annotations, reads_own_namespace, under_olm_v0},
    error::Error,
    maker::Maker,
    olm_v0::{api_of, api_of_kind, named_objects, sent_by_olm_v0},
    placement::{Placement, needed_modes},
    prerequisites::prerequisites,
    shipped::examples,
    wrong_types::turned_into_text,
};
use crate::{
    catalog::Bundle,
    kube::{Csv, Manifest},
};

/// The bundle's ClusterServiceVersion. It fails if a value that objects depend on has the wrong type.
pub fn csv_of(bundle: &Bundle) -> Result<&Manifest, Error> {
    let csv = bundle.csv().ok_or_else(|| Error::NoCsv {
        bundle: bundle.name.clone(),
    })?;
    match wrong_types::first_loss(csv.as_csv(), wrong_types::INSTALLED_PARTS) {
        Some(fault) => Err(Error::InvalidCsv {
            bundle: bundle.name.clone(),
            fault: fault.clone(),
        }),
        None => Ok(csv),
    }
}

/// Every object of the installed operator, in an order that `kubectl apply` accepts.
pub fn objects(
    bundle: &Bundle,
    placement: &Placement,
    maker: Maker,
) -> Result<Vec<Manifest>, Error> {
    let csv_manifest = csv_of(bundle)?;
    let csv = &csv_manifest.as_csv().value;
    refuse_what_needs_olm(bundle, csv)?;
    refuse_what_is_incomplete(bundle, csv, maker)?;

    let mut objects = Objects::default();
    if maker == Maker::Kubectl {
        objects.push(&Namespace {
            metadata: named(placement.namespace, None),
            ..Namespace::default()
        });
    }
    shipped::add(bundle, placement.namespace, &mut objects);
    rbac::add(csv_manifest.name(), csv, placement, maker, &mut objects);
    let mut deployments = deployments::of(bundle, csv_manifest, placement, maker);
    webhooks::add(csv, placement, maker, &mut deployments, &mut objects)?;
    for deployment in &deployments {
        objects.push(deployment);
    }
    Ok(objects.in_order_of_creation())
}

fn refuse_what_needs_olm(bundle: &Bundle, csv: &Csv) -> Result<(), Error> {
    if let Some(api) = csv.spec.api_services.owned.first() {
        return Err(Error::OwnsApiService {
            bundle: bundle.name.clone(),
            group: api.group.clone(),
        });
    }
    let mut manifests = bundle.manifests.iter();
    match manifests.find(|manifest| manifest.kind() == "Subscription") {
        Some(subscription) => Err(Error::HoldsSubscription {
            bundle: bundle.name.clone(),
            subscription: subscription.name().to_owned(),
        }),
        None => Ok(()),
    }
}

fn refuse_what_is_incomplete(bundle: &Bundle, csv: &Csv, maker: Maker) -> Result<(), Error> {
    if csv.spec.install.spec.deployments.is_empty() && maker == Maker::Kubectl {
        return Err(Error::NoDeployment {
            bundle: bundle.name.clone(),
        });
    }
    for owned in &csv.spec.crds.owned {
        if !bundle.crds().any(|crd| crd.name() == owned.name) {
            return Err(Error::OwnedCrdMissing {
                bundle: bundle.name.clone(),
                crd: owned.name.clone(),
            });
        }
    }
    Ok(())
}

/// Whether an object stays when OLM v1 upgrades to a bundle that lacks it.
pub fn is_kept_by_helm(object: &ObjectMeta) -> bool {
    let annotations = object.annotations.as_ref();
    let policy = annotations.and_then(|all| all.get("helm.sh/resource-policy"));
    policy.is_some_and(|policy| policy == "keep")
}
