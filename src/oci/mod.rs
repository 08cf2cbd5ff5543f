//! Pulls, builds and pushes container images, with no daemon.
//!
//! A [`Location`] says where an image is, and a [`Remote`] reads or writes it there. A pulled [`Image`]
//! is unpacked into [`Files`]. A new image starts as a [`Draft`] for each platform, and ends as [`Built`].
//!
//! Nothing here knows about catalogs.

mod auth;
mod binary;
mod blob;
mod build;
mod cache;
mod config;
mod docker_archive;
mod error;
mod files;
mod layer;
mod layout;
mod location;
mod overlay;
mod registry;
mod remote;
mod views;

use std::{path::PathBuf, sync::Arc};

pub use self::{
    binary::{Binary, BinaryError},
    build::{Built, Draft},
    cache::{cached_folder, is_intact},
    config::{Config, Platform},
    error::Error,
    files::Files,
    layer::{Layer, LayerWriter},
    location::{Location, LocationError},
    remote::{Image, Remote},
    views::ConfigSummary,
};

/// A function that is called with a line of text as each large transfer starts.
pub type Report = Arc<dyn Fn(String) + Send + Sync>;

/// How to talk to registries.
#[derive(Clone, Default)]
pub struct Options {
    /// Whether to use HTTP without TLS.
    pub plain_http: bool,
    /// A PEM file with more certificate authorities to trust.
    pub ca_file: Option<PathBuf>,
    pub report: Option<Report>,
}
