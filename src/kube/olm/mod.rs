//! The objects through which OLM is driven, as a cluster holds them.
//!
//! A view has only the fields that olmcat reads or writes. As in Go, text that is absent is empty.

mod catalog_source;
mod condition;
mod history;
mod install_plan;
mod installed_csv;
pub mod marks;
mod operator_condition;
mod operator_group;
mod subscription;
pub mod v1;
mod workloads;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;

pub use self::{
    catalog_source::{
        CatalogSource, CatalogSourceSpec, ExtractContent, GrpcPodConfig, RegistryPoll,
        UpdateStrategy,
    },
    condition::Condition,
    history::{History, Relapse},
    install_plan::InstallPlan,
    installed_csv::{InstalledCsv, RequirementStatus},
    operator_condition::OperatorCondition,
    operator_group::{OperatorGroup, OperatorGroupSpec},
    subscription::{Subscription, SubscriptionSpec},
    workloads::{CATALOG_OPERATOR, Deployment, Event, Job, OF_OLM_V1, OLM_OPERATOR, Pod},
};
use super::Gvk;

/// The API group of all of OLM's objects.
pub const GROUP: &str = "operators.coreos.com";

/// A view of one kind of object, with what it takes to ask a cluster for that kind.
pub trait Kind: DeserializeOwned + Default {
    const KIND: &str;
    const GROUP: &str = GROUP;
    const VERSION: &str = "v1alpha1";
    /// Selects the objects of this kind that concern OLM. An empty selector takes them all.
    const LABEL_SELECTOR: &str = "";

    fn metadata(&self) -> &ObjectMeta;

    /// Drops what a diagnosis does not read, since it holds every object of a cluster at once.
    fn trim(&mut self) {}

    fn api() -> Gvk {
        Gvk::new(Self::GROUP, Self::VERSION, Self::KIND)
    }

    fn plural() -> String {
        format!("{}s", Self::KIND.to_lowercase())
    }

    /// Its name for kubectl, in full. Short ones clash: `ip` and `subscription` mean other kinds too.
    fn resource() -> String {
        match Self::GROUP {
            "" => Self::plural(),
            group => format!("{}.{group}", Self::plural()),
        }
    }

    /// A trimmed object has only the labels in [`marks`].
    fn label(&self, key: &str) -> Option<&str> {
        Some(self.metadata().labels.as_ref()?.get(key)?)
    }

    /// A trimmed object has only the annotations in [`marks`].
    fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.metadata().annotations.as_ref()?.get(key)?)
    }

    fn created_at(&self) -> Option<Timestamp> {
        Some(self.metadata().creation_timestamp.as_ref()?.0)
    }

    /// When a trimmed object was made, or its spec was last written.
    fn edited_at(&self) -> Option<Timestamp> {
        let entries = self.metadata().managed_fields.iter().flatten();
        let times = entries.filter_map(|entry| Some(entry.time.as_ref()?.0));
        times.max().max(self.created_at())
    }

    fn deleted_at(&self) -> Option<Timestamp> {
        Some(self.metadata().deletion_timestamp.as_ref()?.0)
    }
}
