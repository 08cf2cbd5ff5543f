//! Looks at all that lies below a folder.

use std::{io, path::Path};

/// `top` and everything below it, hidden files included, in the order of their names. No link is followed.
pub fn walk(top: &Path) -> impl Iterator<Item = io::Result<ignore::DirEntry>> + use<> {
    let walk = ignore::WalkBuilder::new(top)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.map(|entry| entry.map_err(io::Error::other))
}

/// The bytes of the file at `path`, or of all that can be seen below it.
pub fn size_of(path: &Path) -> u64 {
    let sizes = walk(path).filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len()));
    sizes.sum()
}
