//! A cluster's OLM: finding out why it is stuck, planning against it, and installing operators through it.
//!
//! Nothing here knows SQL or the terminal.

mod client;
mod config_map;
mod contents;
mod describe;
pub mod dev;
mod diagnose;
mod error;
mod foresee;
mod global;
mod install;
mod kubeconfig;
mod kubectl;
mod object;
mod registry;
mod requests;
mod state;
mod v1;
mod writes;

pub use self::{
    client::Cluster,
    contents::Reading as CatalogReading,
    diagnose::{
        Diagnosis, Health, Options as DiagnosisOptions, USUAL_PATIENCE, diagnose_cluster,
        diagnose_files,
    },
    foresee::{Inquiry, Survey, Takeover},
    install::{InstallOptions, Vigil, install},
    kubectl::Kubectl,
    registry::{Probe, ProbeError, play_olm},
    state::Scope,
    v1::{Presence, install_extension},
};
