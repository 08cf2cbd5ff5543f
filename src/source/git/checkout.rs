//! Copies parts of commits into a temporary folder.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    io::{Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use tempfile::TempDir;

use super::{Error, Git, LINK, SUBMODULE};
use crate::source::Spec;

/// Sources as they were at a revision. The copies are removed when this is dropped.
///
/// Each copy lies below the temporary folder at its original's whole path. So folders keep their
/// names, and a link from one source to another still leads there.
pub struct Checkout {
    folder: TempDir,
    /// The copies, with the labels of their originals.
    pub specs: Vec<Spec>,
    /// The labels of the sources that did not exist then.
    pub absent: Vec<String>,
}

/// A file, a link or a submodule of a commit.
struct Entry {
    mode: String,
    hash: String,
    /// Where it would lie in the user's work tree.
    path: PathBuf,
}

impl Checkout {
    pub(super) fn new() -> Result<Self, Error> {
        let parent = fs_err::canonicalize(std::env::temp_dir())?;
        Ok(Self {
            folder: TempDir::with_prefix_in("olmcat-", parent)?,
            specs: Vec::new(),
            absent: Vec::new(),
        })
    }

    /// Turns the paths of copies in `text` into those of their originals.
    pub fn with_original_paths(&self, text: &str) -> String {
        text.replace(&*self.folder.path().to_string_lossy(), "")
    }

    fn copy_of(&self, original: &Path) -> PathBuf {
        let below_root = original.strip_prefix("/").unwrap_or(original);
        self.folder.path().join(below_root)
    }

    pub(super) fn add_source(&mut self, label: &str, original: &Path) {
        let (label, path) = (label.to_owned(), self.copy_of(original));
        if path.exists() {
            self.specs.push(Spec::Labelled { path, label });
        } else {
            self.absent.push(label);
        }
    }

    /// Copies what a commit of the repository at `top` has at the `wanted` paths, and all that
    /// links among that lead to.
    pub(super) fn copy(
        &self,
        top: &Path,
        commit: &str,
        mut wanted: HashSet<PathBuf>,
    ) -> Result<(), Error> {
        let scratch = TempDir::new_in(self.folder.path())?;
        let index = scratch.path().join("index");
        let git = || Git::at(top).with_index(&index);
        git().run(&["read-tree", commit])?;
        let mut rest = entries(top, &git().run(&["ls-files", "--stage", "-z"])?);
        while !wanted.is_empty() {
            let (submodules, files): (Vec<Entry>, Vec<Entry>) = take_needed(&mut rest, &wanted)
                .into_iter()
                .partition(|entry| entry.mode == SUBMODULE);
            self.write_files(git(), top, &files)?;
            wanted.clear();
            for link in files.iter().filter(|entry| entry.mode == LINK) {
                wanted.extend(self.redirect(&link.path)?);
            }
            for submodule in submodules {
                self.copy_submodule(&submodule)?;
            }
        }
        Ok(())
    }

    fn write_files(&self, git: Git, top: &Path, files: &[Entry]) -> Result<(), Error> {
        let mut names = Vec::new();
        for entry in files {
            let name = entry.path.strip_prefix(top).unwrap_or(&entry.path);
            names.extend(name.as_os_str().as_bytes());
            names.push(0);
        }
        let mut input = tempfile::tempfile()?;
        input.write_all(&names)?;
        input.rewind()?;
        let mut prefix = OsString::from("--prefix=");
        prefix.push(self.copy_of(top).join(""));
        let mut args =
            Vec::from(["checkout-index", "--force", "-z", "--stdin"].map(OsString::from));
        args.insert(1, prefix);
        git.with_input(input).run(&args)?;
        Ok(())
    }

    /// Points the copy of a link at the copy of its target, and gives the original target. An
    /// absolute link would otherwise bring in a file as it is now, and make its faults look old.
    fn redirect(&self, link: &Path) -> Result<Option<PathBuf>, Error> {
        let copy = self.copy_of(link);
        // With `core.symlinks` off, git writes a link as a plain file.
        if !copy.is_symlink() {
            return Ok(None);
        }
        let mut target = link.parent().unwrap_or(link).to_owned();
        for component in fs_err::read_link(&copy)?.components() {
            match component {
                Component::ParentDir => _ = target.pop(),
                Component::CurDir => {}
                other => target.push(other),
            }
        }
        fs_err::remove_file(&copy)?;
        fs_err::os::unix::fs::symlink(self.copy_of(&target), &copy)?;
        Ok(Some(target))
    }

    fn copy_submodule(&self, Entry { path, hash, .. }: &Entry) -> Result<(), Error> {
        // One that the user has not checked out is empty on both sides.
        if path.read_dir().is_ok_and(|mut all| all.next().is_none()) {
            return Ok(fs_err::create_dir_all(self.copy_of(path))?);
        }
        if !path.join(".git").exists() || Git::at(path).run(&["cat-file", "-e", hash]).is_err() {
            return Err(Error::Submodule(path.clone()));
        }
        self.copy(path, hash, HashSet::from([path.clone()]))
    }
}

/// Parses the output of `git ls-files --stage -z`, whose records are `MODE HASH STAGE\tNAME`.
fn entries(top: &Path, listing: &[u8]) -> Vec<Entry> {
    let parse = |record: &[u8]| {
        let mut parts = record.splitn(2, |byte| *byte == b'\t');
        let mut fields = str::from_utf8(parts.next()?).ok()?.split(' ');
        Some(Entry {
            mode: fields.next()?.to_owned(),
            hash: fields.next()?.to_owned(),
            path: top.join(OsStr::from_bytes(parts.next()?)),
        })
    };
    listing.split(|byte| *byte == 0).filter_map(parse).collect()
}

/// Takes out the entries at or below a wanted path, and a link or a submodule on the way to one.
fn take_needed(entries: &mut Vec<Entry>, wanted: &HashSet<PathBuf>) -> Vec<Entry> {
    let on_the_way: HashSet<&Path> = wanted.iter().flat_map(|path| path.ancestors()).collect();
    let is_needed = |entry: &mut Entry| {
        on_the_way.contains(&*entry.path) || entry.path.ancestors().any(|up| wanted.contains(up))
    };
    entries.extract_if(.., is_needed).collect()
}
