//! olmcat is a catalog server for the Operator Lifecycle Manager.
//!
//! Its interfaces are the `olmcat` command and the APIs that it serves. The library has one entry
//! point, [`run`], so that everything behind it stays free to change.

mod admission;
mod api;
mod catalog;
mod check;
mod cli;
mod cluster;
mod convert;
mod dev;
mod diff;
mod disk;
mod document;
mod finding;
#[cfg(fuzzing)]
pub mod fuzzing;
mod index;
mod install;
mod json;
mod kube;
mod load;
mod oci;
mod plan;
mod publish;
mod runtime;
mod server;
mod source;
mod system;
#[cfg(test)]
mod testing;
mod tls;
mod wording;

pub use cli::run;

/// Marks an SQLite file as an olmcat index: "OLMC". `source` tells files apart by it, and `index` writes it.
const INDEX_APPLICATION_ID: u32 = 0x4f4c_4d43;
