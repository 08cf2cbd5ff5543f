//! Bundle folders as they were last listed. Listing thousands of them is most of a reload, so a
//! watcher that knows which files changed has only their folders listed again.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{IGNORE_FILE, bundles::BundleDir};

#[derive(Default)]
pub struct Memo(Mutex<HashMap<PathBuf, BundleDir>>);

impl Memo {
    fn folders(&self) -> MutexGuard<'_, HashMap<PathBuf, BundleDir>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, path: &Path) -> Option<BundleDir> {
        self.folders().get(path).cloned()
    }

    pub(super) fn keep(&self, bundle: &BundleDir) {
        self.folders().insert(bundle.path.clone(), bundle.clone());
    }

    /// Forgets whatever a change at `path` could touch. The empty path stands for everything.
    pub fn forget(&self, path: &Path) {
        let path = path
            .parent()
            .filter(|_| path.ends_with(IGNORE_FILE))
            .unwrap_or(path);
        self.folders()
            .retain(|folder, _| !folder.starts_with(path) && !path.starts_with(folder));
    }
}
