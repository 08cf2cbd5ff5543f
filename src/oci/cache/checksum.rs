//! Tells whether a folder of the cache still holds what was unpacked into it.

use std::{io, path::Path};

use fs_err as fs;

/// The file in each folder that holds its checksum. The dot hides it from the readers of a catalog.
const CHECKSUM: &str = ".checksum";

pub fn write(folder: &Path) -> io::Result<()> {
    fs::write(folder.join(CHECKSUM), checksum(folder)?.as_bytes())
}

pub fn holds(folder: &Path) -> bool {
    let Ok(stored) = fs::read(folder.join(CHECKSUM)) else {
        return false;
    };
    checksum(folder).is_ok_and(|now| now.as_slice() == stored)
}

/// A hash of the name and the content of everything below `folder`.
fn checksum(folder: &Path) -> io::Result<blake3::Hash> {
    let mut all = blake3::Hasher::new();
    for entry in crate::disk::walk(folder) {
        let entry = entry?;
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
