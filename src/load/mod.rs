//! Runs sources through the checks into an index, and publishes the result as it changes.
//!
//! A [`Request`] says what to load, and a [`Build`] loads it once. A server's [`Reloader`] builds
//! again at each change. Nothing here knows gRPC, HTTP or the terminal.

mod build;
mod changes;
mod compare;
mod delta;
mod error;
mod examine;
mod export;
mod feeds;
mod last_good;
mod locate;
mod open;
mod open_catalog;
mod outlines;
mod package;
mod reloaded;
mod reloader;
mod request;
mod snapshot;
mod watch;

use self::error::Result;
pub use self::{
    build::{Build, Built, Progress, STACK_BYTES, refuse_empty, with_workers},
    changes::{Changes, Trial},
    compare::{Comparison, compare},
    error::Error,
    examine::examine,
    export::{BlobFilter, Edit, each_blob, each_match},
    open::{open, pull_bundle, unopened},
    open_catalog::OpenCatalog,
    reloaded::Reloaded,
    reloader::{Event, KeptIndex, Observer, Reloader},
    request::{Inventory, Request},
    snapshot::{Publisher, Snapshot, Snapshots},
    watch::{Trigger, Triggers},
};
