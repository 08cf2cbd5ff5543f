//! The objects through which OLM is driven, as a cluster holds them.
//!
//! A view has only the fields that olmcat reads or writes. As in Go, text that is absent is empty.

mod catalog_source;
mod condition;
mod install_plan;
mod installed_csv;
mod operator_condition;
mod operator_group;
mod subscription;

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::de::DeserializeOwned;

pub use self::{
    catalog_source::{CatalogSource, CatalogSourceSpec, GrpcPodConfig},
    condition::Condition,
    install_plan::InstallPlan,
    installed_csv::{InstalledCsv, RequirementStatus},
    operator_condition::OperatorCondition,
    operator_group::{OperatorGroup, OperatorGroupSpec},
    subscription::{Subscription, SubscriptionSpec},
};

/// The API group of all of OLM's objects.
pub const GROUP: &str = "operators.coreos.com";
/// The label on a catalog's pod that holds the name of its CatalogSource.
pub const CATALOG_LABEL: &str = "olm.catalogSource";
/// OLM and OpenShift show the catalogs of these namespaces to every other namespace.
pub const GLOBAL_NAMESPACES: [&str; 2] = ["olm", "openshift-marketplace"];

/// A view of one kind of object, with what it takes to ask a cluster for that kind.
pub trait Kind: DeserializeOwned + Default {
    const KIND: &str;
    const GROUP: &str = GROUP;
    const VERSION: &str = "v1alpha1";
    /// Selects the objects of this kind that concern OLM. An empty selector takes them all.
    const LABEL_SELECTOR: &str = "";

    fn metadata(&self) -> &ObjectMeta;
}

impl Kind for Pod {
    const KIND: &str = "Pod";
    const GROUP: &str = "";
    const VERSION: &str = "v1";
    const LABEL_SELECTOR: &str = CATALOG_LABEL;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}
