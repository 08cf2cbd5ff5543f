//! Typed views of Kubernetes' and OLM's objects, and facts about Kubernetes itself.
//!
//! Nothing here knows catalogs, or talks to a cluster. A view holds what its text says, whether or
//! not a cluster would accept it: judging is the job of `check/`.

pub mod crd;
pub mod csv;
mod gvk;
pub mod kinds;
mod manifest;
mod names;
pub mod olm;
mod openshift;
pub mod rbac;
pub mod release;
mod target;

pub use self::{
    crd::Crd,
    csv::Csv,
    gvk::{Gvk, api_group},
    manifest::Manifest,
    names::{is_dns_label, is_dns_subdomain},
    openshift::{OpenShiftRange, OpenShiftVersion},
    release::KubeVersion,
    target::{AddedApi, Target},
};
