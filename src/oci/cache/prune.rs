//! Keeps the cache within its bound. Nothing that is in use is removed, and a failure only costs room.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use super::{BLOBS, Cache, TREES, is_at};
use crate::disk;

/// Measuring the cache takes time. So a pruning frees this fraction of the bound, and the process does
/// not measure again until it has filled that.
const SLACK: u64 = 16;

/// The bytes that this process may add before it has to measure.
static ROOM: Mutex<u64> = Mutex::new(0);

impl Cache {
    /// Must be called with each entry that has been added.
    pub(super) fn make_room_for(&self, entry: &Path) {
        let mut room = ROOM.lock().unwrap_or_else(PoisonError::into_inner);
        *room = room.checked_sub(disk::size_of(entry)).unwrap_or_else(|| {
            let size = self.shrink_to(self.bound - self.bound / SLACK);
            // Other processes add to the cache too, so this one does not count on all the room.
            self.bound.saturating_sub(size).min(self.bound / SLACK)
        });
    }

    /// Removes the entries that were used longest ago, and gives the bytes that are left.
    fn shrink_to(&self, goal: u64) -> u64 {
        let mut entries = Vec::from_iter(self.entries());
        entries.sort();
        let mut size: u64 = entries.iter().map(|(_, _, bytes)| bytes).sum();
        for (_, path, bytes) in entries {
            if size > goal && self.remove(&path).is_ok() {
                size -= bytes;
            }
        }
        size
    }

    /// Each entry, between its last use and its size. What is not named by a digest is somebody else's.
    fn entries(&self) -> impl Iterator<Item = (SystemTime, PathBuf, u64)> {
        let listings = [BLOBS, TREES].map(|name| self.root.join(name).read_dir());
        let all = listings.into_iter().flatten().flatten().flatten();
        all.filter_map(|entry| {
            let name = entry.file_name();
            hex::decode_to_slice(name.as_encoded_bytes(), &mut [0; 32]).ok()?;
            let used = entry.metadata().ok()?.modified().ok()?;
            Some((used, entry.path(), disk::size_of(&entry.path())))
        })
    }

    /// Fails if any process holds a lease on the entry.
    fn remove(&self, entry: &Path) -> io::Result<()> {
        let handle = File::open(entry)?;
        handle.try_lock()?;
        if !is_at(&handle, entry) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        // A rename takes a folder away whole, even if this process is killed.
        let staging = self.staging()?;
        std::fs::rename(entry, staging.root().join("old"))
    }

    /// Removes what was added through this value and is no longer in use, so that a server which
    /// follows a tag does not pile up the images that it has passed.
    pub fn discard_unused(&mut self) {
        for entry in std::mem::take(&mut self.added) {
            if self.remove(&entry).is_err() && entry.exists() {
                self.added.push(entry);
            }
        }
    }
}
