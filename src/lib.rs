//! olmcat is a catalog server for the Operator Lifecycle Manager.
//!
//! Its interfaces are the `olmcat` command and the APIs that it serves. The library has one entry
//! point, [`run`], so that everything behind it stays free to change.

mod api;
mod catalog;
mod check;
mod cli;
mod document;
mod runtime;
#[cfg(test)]
mod testing;

pub use cli::run;
