//! Keeps what was pulled before, by digest.
//!
//! Everything enters by a rename, so nothing in the cache is half-written. Everything is checked before
//! it is used, so damage costs only the time to pull or unpack it again.

use std::{
    env,
    fs::DirBuilder,
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use fs_err as fs;
use oci_spec::image::Digest;

use super::{Error, auth::path_variable, blob::hex_of};
use crate::disk::Staging;

/// The file in each unpacked image that holds its checksum. The dot hides it from the readers of a catalog.
const CHECKSUM: &str = ".checksum";

/// The folder for pulled blobs.
pub fn blobs() -> Result<PathBuf, Error> {
    folder("blobs")
}

/// The folder for unpacked images.
pub fn trees() -> Result<PathBuf, Error> {
    folder("trees")
}

/// Makes a folder of the cache in the first place that can be used.
fn folder(name: &str) -> Result<PathBuf, Error> {
    let user = rustix::process::geteuid().as_raw();
    let roots = [
        path_variable("OLMCAT_CACHE"),
        path_variable("XDG_CACHE_HOME").map(|base| base.join("olmcat")),
        path_variable("HOME").map(|home| home.join(".cache/olmcat")),
        Some(env::temp_dir().join(format!("olmcat-{user}"))),
    ];
    // Another user who owns the folder could put content of their own there.
    let is_trusted = |folder: &Path| {
        let metadata = folder.metadata();
        metadata.is_ok_and(|found| found.uid() == user || found.uid() == 0)
    };
    for root in roots.into_iter().flatten() {
        let folder = root.join(name);
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder);
        if made.is_ok()
            && is_trusted(&root)
            && is_trusted(&folder)
            && tempfile::tempfile_in(&folder).is_ok()
        {
            return Ok(folder);
        }
    }
    Err(Error::NoCache)
}

/// The folder that holds what was unpacked from the image with this digest.
///
/// If there is none yet, or if it has been damaged, `fill` is called with an empty folder to write to.
pub fn cached_folder<E: From<Error>>(
    digest: &Digest,
    fill: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<PathBuf, E> {
    let parent = trees()?;
    let place = parent.join(hex_of(digest)?);
    if is_intact(&place) {
        return Ok(place);
    }
    let staging = Staging::inside(&parent).map_err(Error::Io)?;
    let new = staging.root().join("new");
    fs::create_dir(&new).map_err(Error::Io)?;
    fill(&new)?;
    move_in(&new, &parent, &place).map_err(Error::Io)?;
    Ok(place)
}

/// Gives the staged folder `new` its checksum, and moves it to `place`, which lies in `parent`.
fn move_in(new: &Path, parent: &Path, place: &Path) -> io::Result<()> {
    fs::write(new.join(CHECKSUM), checksum(new)?.as_bytes())?;
    let lock = fs::File::open(parent)?;
    // Some network file systems have no locks. One process at a time works there too.
    let _ = lock.lock();
    // Another process may have been faster, and may be reading its copy now.
    if is_intact(place) {
        return Ok(());
    }
    // A damaged copy goes into the staging folder, and is removed with that.
    let _ = fs::rename(place, new.with_file_name("damaged"));
    fs::rename(new, place)
}

/// Whether a folder from [`cached_folder`] still holds just what was put there.
pub fn is_intact(folder: &Path) -> bool {
    let Ok(stored) = fs::read(folder.join(CHECKSUM)) else {
        return false;
    };
    checksum(folder).is_ok_and(|now| now.as_slice() == stored)
}

/// A hash of the name and the content of everything below `folder`.
fn checksum(folder: &Path) -> io::Result<blake3::Hash> {
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    let mut all = blake3::Hasher::new();
    for entry in walk {
        let entry = entry.map_err(io::Error::other)?;
        let path = entry.path();
        let name = path.strip_prefix(folder).map_err(io::Error::other)?;
        if name == CHECKSUM {
            continue;
        }
        all.update(name.as_os_str().as_encoded_bytes());
        all.update(&[0]);
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            let mut content = blake3::Hasher::new();
            content.update_reader(fs::File::open(path)?)?;
            all.update(content.finalize().as_bytes());
        }
    }
    Ok(all.finalize())
}
