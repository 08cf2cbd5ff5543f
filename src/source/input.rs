//! The formats that a package can be written in, and what is known of each before it is read.

use std::sync::Arc;

use super::{
    CallerError, bundles::BundleDir, fbc, file::File, package_manifests::PackageFile, server,
};
use crate::{
    catalog::Package,
    finding::{Finding, Origin},
};

/// Gets a package out of an olmcat index, with the findings that were stored for it.
pub type Fetch = Box<dyn Fn() -> Result<(Package, Vec<Finding>), CallerError> + Send + Sync>;

/// All that is needed to read one package in one format.
pub enum Input {
    /// Bundle folders, which may come from several sources. There is at least one.
    Bundles(Vec<BundleDir>),
    PackageManifests(PackageFile),
    Fbc(fbc::Blobs),
    /// An SQLite index that opm wrote.
    OpmIndex(Arc<File>),
    /// A running registry server.
    Server(server::Listed),
    /// An index that olmcat wrote.
    Stored {
        file: Arc<File>,
        fetch: Fetch,
    },
}

impl Input {
    /// The files that reading it opens. A file of a file-based catalog comes once for each document.
    pub fn files(&self) -> Vec<&Arc<File>> {
        match self {
            Self::Bundles(folders) => folders.iter().flat_map(BundleDir::files).collect(),
            Self::PackageManifests(package) => package.files().collect(),
            Self::Fbc(fbc) => fbc.blobs.iter().map(|blob| &blob.file).collect(),
            Self::OpmIndex(file) | Self::Stored { file, .. } => vec![file],
            Self::Server(_) => Vec::new(),
        }
    }

    /// The place that a finding about the input as a whole points to.
    pub fn origin(&self) -> Origin {
        match self {
            Self::Bundles(folders) => Origin::file(folders[0].label.as_str()),
            Self::PackageManifests(package) => package.origin().at("/packageName"),
            Self::Fbc(fbc) => fbc.origin(),
            Self::OpmIndex(file) | Self::Stored { file, .. } => file.origin(),
            Self::Server(listed) => listed.origin(),
        }
    }

    pub fn as_fbc(&self) -> Option<&fbc::Blobs> {
        match self {
            Self::Fbc(fbc) => Some(fbc),
            _ => None,
        }
    }

    /// About how many bytes reading it takes.
    pub fn weight(&self) -> u64 {
        match self {
            Self::Fbc(fbc) => fbc.blobs.iter().map(|blob| blob.span.len as u64).sum(),
            other => other.files().iter().map(|file| file.len).sum(),
        }
    }

    /// The files that say that the package exists.
    pub fn declaring_files(&self) -> Vec<&Arc<File>> {
        match self {
            Self::Fbc(fbc) => fbc.files_with(fbc::PACKAGE).collect(),
            Self::Bundles(folders) => folders
                .iter()
                .flat_map(|dir| dir.manifests.first())
                .collect(),
            other => other.files().into_iter().take(1).collect(),
        }
    }

    /// Adds the hashes of its content to `key`, and reads whatever has not been read yet to get them.
    pub fn add_hashes(&self, key: &mut Vec<u8>) {
        if let Self::Fbc(fbc) = self {
            // A file may hold other packages too, so only this package's documents count.
            for blob in &fbc.blobs {
                key.extend(blob.hash().as_bytes());
                key.extend(blob.span.line.to_le_bytes());
            }
        } else {
            for file in self.files() {
                key.extend(file.hash().as_bytes());
            }
        }
    }

    /// Calls `add` with everything but the bytes of its files that has an effect on the package.
    ///
    /// It gives `None` if the content can change without a sign, so that it must be read every time.
    pub fn add_to_reuse_key(&self, mut add: impl FnMut(&str)) -> Option<()> {
        for file in self.files() {
            add(&file.label);
        }
        match self {
            Self::Bundles(folders) => {
                for folder in folders {
                    add(&folder.label);
                    add(&folder.image);
                    for (key, value) in &folder.labels {
                        add(key);
                        add(value);
                    }
                    for finding in folder.metadata.all_findings() {
                        add(&finding.to_string());
                    }
                }
            }
            Self::PackageManifests(package) => add(&package.shares_folders.to_string()),
            Self::Fbc(fbc) => {
                for fault in &fbc.faults {
                    add(&fault.to_string());
                }
            }
            Self::OpmIndex(_) | Self::Stored { .. } => {}
            Self::Server(_) => return None,
        }
        Some(())
    }
}
