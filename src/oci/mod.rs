//! Container images: pulling, building and pushing, with no daemon.
//!
//! Nothing here knows about catalogs.

mod auth;
mod binary;
mod blob;
mod build;
mod cache;
mod files;
mod layout;
mod location;
mod registry;
mod remote;

use std::{path::PathBuf, sync::Arc};

pub use self::{
    binary::Binary,
    build::{Built, Layer, LayerWriter, Platform},
    cache::cached_folder,
    files::Files,
    location::Location,
    remote::{Image, Remote},
};

/// Is told of each transfer.
pub type Report = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Options {
    pub plain_http: bool,
    /// More certificate authorities to trust, in PEM.
    pub ca_file: Option<PathBuf>,
    pub report: Option<Report>,
}

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
