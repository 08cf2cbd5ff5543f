//! A cluster's OLM: why it is stuck, and installing through it.
//!
//! Nothing here knows SQL.

mod client;
mod diagnose;
mod install;
mod registry;
mod state;

pub use self::{
    client::Cluster,
    diagnose::diagnose,
    install::install,
    registry::play_olm,
    state::{Object, State},
};
