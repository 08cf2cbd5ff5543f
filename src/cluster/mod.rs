//! A cluster's OLM: finding out why it is stuck, planning against it, and installing an operator through it.
//!
//! Nothing here knows SQL or the terminal.

mod client;
mod describe;
mod diagnose;
mod error;
mod foresee;
mod install;
mod object;
mod registry;
mod requests;
mod state;

pub use self::{
    client::Cluster,
    diagnose::{Diagnosis, diagnose_cluster, diagnose_files},
    foresee::{Inquiry, Survey},
    install::{InstallOptions, install},
    registry::{Probe, ProbeError, play_olm},
};
