//! Finds the packages in any source, and reads each one on demand.
//!
//! A source goes through four steps:
//!
//! 1. The command line names it, as a [`Spec`].
//! 2. [`Root::open`] makes it available, for example by pulling an image.
//! 3. [`discover`] finds out which packages it holds, and reads as little as it can to do so.
//! 4. [`PackageSource::read`] reads one of those packages, with the reader for its format.
//!
//! Nothing here knows the SQL of olmcat's own index, or the servers.

mod bundles;
mod candidate;
mod catalog_image;
mod contents;
mod discover;
mod error;
mod fbc;
mod feed;
mod fields;
mod file;
pub mod git;
mod hidden;
mod image;
mod input;
mod listing;
mod locate;
mod loose;
mod memo;
mod metadata;
mod objects;
mod opm_index;
mod package_manifests;
mod package_source;
mod plain;
#[cfg(test)]
mod real_catalogs;
pub mod releases;
mod root;
mod saved;
mod served;
mod server;
mod settings;
mod sniff;
mod spec;
mod strays;
mod unrendered;
mod walk;

use std::{path::Path, sync::Arc};

pub use self::{
    catalog_image::CatalogImage,
    discover::{Sources, discover, files},
    error::{CallerError, Error},
    feed::Feed,
    hidden::is_never_read,
    input::Fetch,
    listing::IGNORE_FILE,
    memo::Memo,
    package_source::PackageSource,
    plain::Plain,
    root::Root,
    saved::Saved,
    served::Served,
    spec::{InvalidSpec, Spec},
    unrendered::{Tool, Unrendered},
};
use crate::{catalog::graph::Mode, finding::Finding, oci};

/// The settings that apply to every source of one command.
#[derive(Clone, Default)]
pub struct Options {
    /// How bundle folders are linked into channels. It overrides what a `ci.yaml` says.
    pub mode: Option<Mode>,
    /// How image registries are reached.
    pub registry: oci::Options,
    /// Whether a bundle image is served by its digest, and not as it was written. OLM keeps what it
    /// has unpacked by that reference, and so would miss a tag that has moved.
    pub pins_images: bool,
    /// What earlier searches found. A caller that sets this must tell it of every change.
    pub memo: Option<Arc<Memo>>,
    /// Whether someone is there to type a password for git, and to interrupt it if it hangs.
    pub may_prompt: bool,
    /// Whether a [`Feed`] looks for changes in files and folders too.
    pub polls_files: bool,
    /// The labels of folders that are passed over, because they are catalogs of their own.
    pub excluded: Vec<String>,
}

/// The packages of an olmcat index, and its findings that belong to none of them.
pub type Stored = (Vec<(String, Fetch)>, Vec<Finding>);

/// Opens an olmcat index. The caller supplies this, because only it knows the index's format.
pub type OpenIndex = dyn Fn(&Path) -> Result<Stored, CallerError> + Sync;
