//! A cluster's OLM: finding out why it is stuck, planning against it, and installing an operator through it.
//!
//! Nothing here knows SQL or the terminal.

mod client;
mod contents;
mod describe;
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

pub use self::{
    client::Cluster,
    contents::Reading as CatalogReading,
    diagnose::{
        Diagnosis, Health, Options as DiagnosisOptions, USUAL_PATIENCE, diagnose_cluster,
        diagnose_files,
    },
    foresee::{Inquiry, Survey},
    install::{InstallOptions, install},
    kubectl::Kubectl,
    registry::{Probe, ProbeError, play_olm},
};
