//! Keeps what was pulled before, by digest: blobs, and the folders that images were unpacked to.
//!
//! Everything enters by a rename, so nothing in the cache is half-written. Everything is checked before
//! it is used, so damage costs only the time to pull or unpack it again. Whoever uses an entry holds a
//! [`Lease`] on it, which keeps every process from removing it.

mod checksum;
mod prune;

use std::{
    env,
    fs::{DirBuilder, File},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use fs_err as fs;
use oci_spec::image::Digest;

use super::{
    Error, Options,
    blob::{self, hex_of},
    options::{path_variable, under},
};
use crate::disk::Staging;

const BLOBS: &str = "blobs";
const TREES: &str = "trees";
/// New entries are written here, and old ones are moved here to be removed.
const STAGING: &str = "staging";
const USUAL_SIZE: u64 = 5 << 30;

pub struct Cache {
    root: PathBuf,
    /// The bytes that it may hold.
    bound: u64,
    /// The entries that were added through this value.
    added: Vec<PathBuf>,
}

/// An entry of the cache, which stays where it is until this is dropped.
pub struct Lease {
    pub path: PathBuf,
    /// It holds a shared lock, and an entry is removed only under an exclusive one.
    handle: File,
}

impl Lease {
    fn take(path: &Path) -> Option<Self> {
        let handle = File::open(path).ok()?;
        // Some network file systems have no locks. There, no entry is ever removed.
        let _ = handle.lock_shared();
        // The entry may have been removed while this process waited for the lock.
        if !is_at(&handle, path) {
            return None;
        }
        // This time says when it was last used. If it cannot be set, the entry only goes sooner.
        let _ = handle.set_modified(SystemTime::now());
        let path = path.to_owned();
        Some(Self { path, handle })
    }

    /// Whether a folder from [`Cache::folder`] still holds just what was put there.
    pub fn is_intact(&self) -> bool {
        is_at(&self.handle, &self.path) && checksum::holds(&self.path)
    }
}

fn is_at(handle: &File, path: &Path) -> bool {
    let both = handle.metadata().ok().zip(path.metadata().ok());
    both.is_some_and(|(open, named)| open.ino() == named.ino())
}

impl Cache {
    /// Takes the first place that can be used, and makes its folders.
    pub fn open(options: &Options) -> Result<Self, Error> {
        let user = rustix::process::geteuid().as_raw();
        let roots = [
            path_variable("OLMCAT_CACHE"),
            under("XDG_CACHE_HOME", "olmcat"),
            under("HOME", ".cache/olmcat"),
            Some(env::temp_dir().join(format!("olmcat-{user}"))),
        ];
        // Another user who owns a folder could put content of their own there.
        let is_trusted = |folder: &Path| {
            let metadata = folder.metadata();
            metadata.is_ok_and(|found| found.uid() == user || found.uid() == 0)
        };
        let is_usable = |folder: PathBuf| {
            let mut builder = DirBuilder::new();
            builder.recursive(true).mode(0o700).create(&folder).is_ok()
                && is_trusted(&folder)
                && tempfile::tempfile_in(&folder).is_ok()
        };
        let root = roots.into_iter().flatten().find(|root| {
            let mut folders = [BLOBS, TREES, STAGING].into_iter();
            folders.all(|name| is_usable(root.join(name))) && is_trusted(root)
        });
        Ok(Self {
            root: root.ok_or(Error::NoCache)?,
            bound: options.cache_size.unwrap_or(USUAL_SIZE),
            added: Vec::new(),
        })
    }

    /// A scratch folder from which files can be linked into the cache.
    pub fn staging(&self) -> io::Result<Staging> {
        Staging::inside(&self.root.join(STAGING))
    }

    /// The blob with this digest. If there is none yet, or if it has been damaged, `fill` is called
    /// with an empty file, to which it must write just that content.
    pub fn blob(
        &mut self,
        digest: &Digest,
        fill: impl FnOnce(&File) -> Result<(), Error>,
    ) -> Result<Lease, Error> {
        let place = self.root.join(BLOBS).join(hex_of(digest)?);
        let is_sound = |lease: &Lease| blob::verify(&lease.path, digest).is_ok();
        if let Some(lease) = Lease::take(&place).filter(is_sound) {
            return Ok(lease);
        }
        let staging = self.staging()?;
        fill(&staging.create("new")?)?;
        Ok(self.move_in(&staging.root().join("new"), &place, is_sound)?)
    }

    /// The folder that holds what was unpacked from the image with this digest, if it is intact.
    pub fn folder(&self, digest: &Digest) -> Result<Option<Lease>, Error> {
        let place = self.root.join(TREES).join(hex_of(digest)?);
        Ok(Lease::take(&place).filter(Lease::is_intact))
    }

    /// Adds the folder of the image with this digest. `fill` is called with an empty one.
    pub fn add_folder<E: From<Error>>(
        &mut self,
        digest: &Digest,
        fill: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<Lease, E> {
        let place = self.root.join(TREES).join(hex_of(digest)?);
        let staging = self.staging().map_err(Error::Io)?;
        let new = staging.root().join("new");
        fs::create_dir(&new).map_err(Error::Io)?;
        fill(&new)?;
        checksum::write(&new).map_err(Error::Io)?;
        let moved = self.move_in(&new, &place, Lease::is_intact);
        Ok(moved.map_err(Error::Io)?)
    }

    fn move_in(
        &mut self,
        new: &Path,
        place: &Path,
        is_sound: impl Fn(&Lease) -> bool,
    ) -> io::Result<Lease> {
        let mut lease = Lease::take(new).ok_or(io::ErrorKind::NotFound)?;
        let turn = fs::File::open(&self.root)?;
        // Without locks, one process at a time works too.
        let _ = turn.lock();
        // Another process may have been faster, and may be reading its copy now.
        if let Some(theirs) = Lease::take(place).filter(is_sound) {
            return Ok(theirs);
        }
        // A damaged copy goes into the staging folder, and is removed with that.
        let _ = fs::rename(place, new.with_file_name("damaged"));
        fs::rename(new, place)?;
        drop(turn);
        lease.path = place.to_owned();
        self.added.push(place.to_owned());
        self.make_room_for(place);
        Ok(lease)
    }
}
