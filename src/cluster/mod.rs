//! A cluster's OLM: finding out why it is stuck, and installing an operator through it.
//!
//! Nothing here knows SQL or the terminal.

mod client;
mod diagnose;
mod error;
mod install;
mod object;
mod registry;
mod state;

pub use self::{
    client::Cluster,
    diagnose::{Diagnosis, diagnose_cluster, diagnose_files},
    install::{InstallOptions, install},
    registry::{Probe, ProbeError, play_olm},
};
