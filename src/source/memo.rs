//! Remembers what a walk found, so that a reload after a small change is quick.
//!
//! Listing thousands of bundle folders is most of a reload, so only those in which something changed
//! are listed again. The links that a walk meets are kept too, because the watcher must follow them.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{IGNORE_FILE, bundles::BundleDir, strays};

/// What walks have found. It stays true only if [`Memo::forget`] is called for every change.
#[derive(Default)]
pub struct Memo {
    bundles: Mutex<HashMap<PathBuf, BundleDir>>,
    links: Mutex<BTreeSet<PathBuf>>,
    /// The paths that an `.indexignore` hides.
    ignored: Mutex<BTreeSet<PathBuf>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memo {
    /// The bundle in the folder at `path`, unless something in it has changed since it was kept.
    pub(super) fn get(&self, path: &Path) -> Option<BundleDir> {
        lock(&self.bundles).get(path).cloned()
    }

    pub(super) fn keep(&self, bundle: &BundleDir) {
        lock(&self.bundles).insert(bundle.path.clone(), bundle.clone());
    }

    pub(super) fn note_link(&self, path: &Path) {
        lock(&self.links).insert(path.to_owned());
    }

    pub(super) fn note_ignored(&self, path: &Path) {
        lock(&self.ignored).insert(path.to_owned());
    }

    /// Whether nothing that is written to `path` can change the catalog, as with a log that grows.
    pub fn is_irrelevant(&self, path: &Path) -> bool {
        let ignored = lock(&self.ignored);
        strays::is_log(path) || path.ancestors().any(|path| ignored.contains(path))
    }

    /// Gives the links that walks have met since the last call.
    pub fn take_links(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut lock(&self.links))
    }

    /// Forgets whatever a change at `path` could touch. The empty path stands for everything.
    pub fn forget(&self, path: &Path) {
        if path.ends_with(IGNORE_FILE) || path.as_os_str().is_empty() {
            lock(&self.ignored).clear();
        }
        // An `.indexignore` has an effect on everything in its folder.
        let path = match path.parent() {
            Some(folder) if path.ends_with(IGNORE_FILE) => folder,
            _ => path,
        };
        lock(&self.bundles)
            .retain(|folder, _| !folder.starts_with(path) && !path.starts_with(folder));
    }
}
