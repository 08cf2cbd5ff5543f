//! What was pulled before, by digest. Everything enters by a rename, so nothing in it is half-written.

use std::{
    env, fs,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::blob::hex_of;

/// A folder of the cache, in the first place that this user can write to and owns.
pub fn folder(name: &str) -> anyhow::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let variable = |name: &str| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let places = [
        variable("OLMCAT_CACHE"),
        variable("XDG_CACHE_HOME").map(|base| base.join("olmcat")),
        variable("HOME").map(|home| home.join(".cache/olmcat")),
        Some(env::temp_dir().join(format!("olmcat-{user}"))),
    ];
    let is_usable = |root: &PathBuf| {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(root.join(name))
            .is_ok()
            && [root, &root.join(name)].iter().all(|folder| {
                folder
                    .metadata()
                    .is_ok_and(|found| found.uid() == user || found.uid() == 0)
            })
            && tempfile::tempfile_in(root.join(name)).is_ok()
    };
    let root = places.into_iter().flatten().find(is_usable);
    Ok(root
        .context("images need a writable folder; name one in OLMCAT_CACHE")?
        .join(name))
}

/// The folder for an image's digest. `fill` is called if there is none yet.
pub fn cached_folder(
    digest: &str,
    fill: impl FnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<PathBuf> {
    let parent = folder("trees")?;
    let place = parent.join(hex_of(digest)?);
    if !place.is_dir() {
        let staging = tempfile::tempdir_in(&parent)?;
        fill(staging.path())?;
        // Another process may have won the race, with the same content.
        fs::rename(staging.path(), &place)
            .or_else(|error| if place.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(place)
}
