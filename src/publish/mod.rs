//! Writes catalogs, bundles and plain manifests as folders, and catalogs as images.
//!
//! Each kind of folder also says how its earlier files are recognised, and what must not lie beside it.
//! `disk` acts on that. Nothing here knows the terminal.

pub mod catalog;
pub mod config_map;
pub mod image;
pub mod objects;
pub mod opm_cache;

use std::{
    fs,
    path::{Path, PathBuf},
};

/// What lies directly in `folder`, by name. A folder that cannot be listed holds nothing that could be pruned.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut paths: Vec<PathBuf> = listing.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The text of a regular file. olmcat writes no links, so a link is never its output.
fn text_of(path: &Path) -> Option<String> {
    if !path.symlink_metadata().ok()?.is_file() {
        return None;
    }
    fs::read_to_string(path).ok()
}
