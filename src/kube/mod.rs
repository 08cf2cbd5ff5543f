//! Typed views of Kubernetes' and OLM's objects, and facts about Kubernetes itself.
//!
//! Nothing here knows catalogs, or talks to a cluster. A view holds what its text says, whether or
//! not a cluster would accept it: judging is the job of `check/`.

pub mod apis;
pub mod crd;
pub mod csv;
pub mod data;
pub mod grants;
mod gvk;
pub mod kinds;
mod manifest;
mod names;
pub mod olm;
mod openshift;
mod quantity;
pub mod rbac;
pub mod release;
pub mod schema;
mod target;

pub use self::{
    crd::Crd,
    csv::Csv,
    gvk::{Gvk, api_group},
    manifest::Manifest,
    names::{is_dns_label, is_dns_subdomain},
    openshift::{OpenShiftRange, OpenShiftVersion},
    quantity::quantity,
    release::KubeVersion,
    target::{AddedApi, Knowledge, Olm, Target},
};
