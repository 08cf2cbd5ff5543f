//! Recognises the files and folders that are never read because of their names: hidden ones, and
//! those that an editor or a merge left behind.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    file::{File, is_yaml_or_json},
    strays,
};
use crate::finding::{Finding, Origin};

const BACKUP_ENDINGS: [&str; 7] = ["~", ".swp", ".swx", ".tmp", ".bak", ".orig", ".rej"];

/// Whether a file or folder of this name is never read, so that a change to it does not matter.
pub fn is_never_read(name: &str) -> bool {
    original_name(name).is_some()
}

/// For a name that is never read, the name without the marks that make it so: `a` for `.a.swp`.
pub fn original_name(name: &str) -> Option<&str> {
    let without_prefix = name.strip_prefix(['.', '#']);
    let without_prefix = without_prefix.map(|rest| rest.trim_end_matches('#'));
    let rest = without_prefix.unwrap_or(name);
    let without_ending = BACKUP_ENDINGS.iter().find_map(|end| rest.strip_suffix(end));
    without_ending.or(without_prefix)
}

/// Gives a warning if what lies at `path` seems to have been meant as content.
///
/// `original` is its [`original_name`].
pub fn explain(path: PathBuf, label: &str, original: &str) -> Option<Finding> {
    let metadata = path.metadata().ok()?;
    if metadata.is_file() && is_yaml_or_json(original.as_ref()) {
        return strays::passed_over(&File::on_disk(path, label, &metadata));
    }
    // A ConfigMap volume keeps its content in a folder that starts with two dots, and links to it.
    if !metadata.is_dir() || original.starts_with('.') || original == "cache" {
        return None;
    }
    seems_to_hold_content(&path, 2).then(|| strays::never_read("folder", Origin::file(label)))
}

/// Judges by a few names in the top `levels`, because a hidden folder such as `.git` can be huge.
fn seems_to_hold_content(folder: &Path, levels: usize) -> bool {
    const MOST_ENTRIES: usize = 32;
    let Ok(entries) = fs::read_dir(folder) else {
        return false;
    };
    entries.flatten().take(MOST_ENTRIES).any(|entry| {
        let path = entry.path();
        path.ends_with("manifests")
            || strays::has_name_of_content(&path)
            || (levels > 1 && seems_to_hold_content(&path, levels - 1))
    })
}
