//! Notices that a file has changed, without reading it.

use std::{os::unix::fs::MetadataExt, path::Path};

/// It differs after any write to a file, and if its name has come to lead to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    len: u64,
    changed: [i64; 2],
}

impl Stamp {
    /// A path that leads to nothing has none.
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        Some(Self {
            inode: found.ino(),
            len: found.len(),
            changed: [found.ctime(), found.ctime_nsec()],
        })
    }
}
