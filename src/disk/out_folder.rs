//! Writes to the folder of `--out DIR`, which a command shares with its user.
//!
//! A command replaces only the files that it writes, and only with `--force`. It removes only its own
//! earlier output, and only with `--prune`. It never touches a source. If any of this stands in the
//! way, nothing is written at all.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::staging::{self, Staging};

/// Why the output was not put in the folder.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something other than a folder has the folder's name.
    #[error("{} is not a folder", .0.display())]
    NotAFolder(PathBuf),
    /// The folder holds something, and the user gave neither `--force` nor `--prune`.
    #[error(
        "{} is not empty, so nothing was written; --force replaces the files that this command writes, and keeps all others",
        .0.display()
    )]
    NotEmpty(PathBuf),
    /// A file that someone else wrote would be replaced, and the user did not give `--force`.
    #[error("{} is not olmcat's own output, so nothing was written; --force replaces it", .0.display())]
    Foreign(PathBuf),
    /// A file that the command has read would be replaced.
    #[error("{} is one of the sources, so nothing was written; choose another folder for --out", .0.display())]
    Source(PathBuf),
    /// A folder stands where a file belongs, or the other way round.
    #[error("{} is in the way of {}, so nothing was written; move it away", .obstacle.display(), .file.display())]
    InTheWay { obstacle: PathBuf, file: PathBuf },
    /// Each text is a sentence about one [`Clash`], with advice.
    #[error("what is there would clash with the new files, so nothing was written: {}", .0.join("; "))]
    Clashes(Vec<String>),
    /// The system refused to write or remove a file.
    #[error("cannot write {}", .path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// The folder to write, and what the user allows there.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub path: &'a Path,
    /// Whether files that someone else wrote may be replaced.
    pub force: bool,
    /// Whether earlier output that is not written again is removed.
    pub prune: bool,
}

/// What the folder holds already, as seen by the code that knows this kind of output.
#[derive(Default)]
pub struct Present {
    /// The files that this command has written before, as far as can be told.
    pub own_output: Vec<PathBuf>,
    /// Files that must not stay beside the new ones.
    pub clashes: Vec<Clash>,
    /// Files that must not be replaced, because they hold something that the new ones lack.
    pub irreplaceable: Vec<Clash>,
}

/// A file in the folder that conflicts with the new output.
pub struct Clash {
    pub path: PathBuf,
    /// The rest of a sentence that starts with the file's name, such as `also holds package buoy`.
    pub reason: String,
}

impl Clash {
    fn describe(&self, advice: &str) -> String {
        format!("{} {} ({advice})", self.path.display(), self.reason)
    }
}

/// The advice for a clash that `--prune` would not resolve.
const MOVE_IT: &str = "move it away, or choose another folder";

/// What became of earlier output that was not written again.
#[derive(Default)]
pub struct Report {
    pub removed: Vec<PathBuf>,
    /// The files that are still there, and that `--prune` would remove.
    pub stale: Vec<PathBuf>,
}

/// Collects new files out of sight, until [`OutFolder::commit`] puts them all in the folder.
pub struct OutFolder<'a> {
    destination: Destination<'a>,
    staging: Staging,
    /// The paths of the new files, relative to the folder.
    written: BTreeSet<PathBuf>,
}

fn failure_at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |source| Error::Io {
        path: path.to_owned(),
        source,
    }
}

impl Destination<'_> {
    /// Fails for a folder that may not be used, so that a command can stop before it does its work.
    pub fn check(self) -> Result<(), Error> {
        if self.path.exists() && !self.path.is_dir() {
            return Err(Error::NotAFolder(self.path.to_owned()));
        }
        staging::remove_abandoned(self.path);
        let is_used = fs::read_dir(self.path).is_ok_and(|mut entries| entries.next().is_some());
        if is_used && !self.force && !self.prune {
            return Err(Error::NotEmpty(self.path.to_owned()));
        }
        Ok(())
    }
}

impl<'a> OutFolder<'a> {
    /// Fails as [`Destination::check`] does. The folder itself need not exist yet.
    pub fn new(destination: Destination<'a>) -> Result<Self, Error> {
        destination.check()?;
        let staging = staging_for(destination.path).map_err(failure_at(destination.path))?;
        Ok(Self {
            destination,
            staging,
            written: BTreeSet::new(),
        })
    }

    pub fn path(&self) -> &Path {
        self.destination.path
    }

    /// Makes the file that [`OutFolder::commit`] puts at `name`, below the folder.
    pub fn create(&mut self, name: &Path) -> io::Result<File> {
        self.written.insert(name.to_owned());
        self.staging.create(name)
    }

    /// As [`OutFolder::create`], for content that is ready.
    pub fn write(&mut self, name: &Path, bytes: &[u8]) -> Result<(), Error> {
        let written = self.create(name).and_then(|mut file| file.write_all(bytes));
        written.map_err(failure_at(&self.path().join(name)))
    }

    /// Puts the files in place. `sources` gives the files that the command has read.
    pub fn commit(
        self,
        present: Present,
        sources: impl FnOnce() -> Vec<PathBuf>,
    ) -> Result<Report, Error> {
        let targets: BTreeSet<PathBuf> = self
            .written
            .iter()
            .map(|name| self.path().join(name))
            .collect();
        // Listing the sources takes time, and is needless if nothing can be replaced or removed.
        let mut protected = SourceFiles::default();
        if targets.iter().any(|target| target.exists()) || !present.own_output.is_empty() {
            protected = SourceFiles::new(&sources());
        }
        for name in &self.written {
            self.check_target(name, &present, &protected)?;
        }

        let mut stale = present.own_output;
        stale.retain(|path| !targets.contains(path) && !protected.contains(path));
        let mut clashes = present.clashes;
        clashes.retain(|clash| !targets.contains(&clash.path));
        self.check_clashes(&clashes, &stale)?;

        let mut report = Report::default();
        if self.destination.prune {
            report.removed = stale;
        } else {
            report.stale = stale;
        }
        self.apply(&report.removed)?;
        Ok(report)
    }

    /// Fails if the new file `name` may not take the place of what is there.
    fn check_target(
        &self,
        name: &Path,
        present: &Present,
        sources: &SourceFiles,
    ) -> Result<(), Error> {
        let target = self.path().join(name);
        check_way_to(&target)?;
        if sources.contains(&target) {
            return Err(Error::Source(target));
        }
        let is_own = present.own_output.contains(&target);
        let is_foreign = !is_own && target.symlink_metadata().is_ok();
        if is_foreign && !self.destination.force && !self.is_unchanged(name) {
            return Err(Error::Foreign(target));
        }

        let mut irreplaceable = present.irreplaceable.iter();
        let Some(loss) = irreplaceable.find(|clash| clash.path == target) else {
            return Ok(());
        };
        if is_own && self.destination.prune {
            return Ok(());
        }
        let advice = if is_own {
            "--prune lets that go"
        } else {
            MOVE_IT
        };
        Err(Error::Clashes(vec![loss.describe(advice)]))
    }

    /// Fails unless each of the `clashes` is `stale` output that is about to be pruned.
    fn check_clashes(&self, clashes: &[Clash], stale: &[PathBuf]) -> Result<(), Error> {
        let mut remaining = Vec::new();
        for clash in clashes {
            if !stale.contains(&clash.path) {
                remaining.push(clash.describe(MOVE_IT));
            } else if !self.destination.prune {
                remaining.push(clash.describe("--prune removes it"));
            }
        }
        if !remaining.is_empty() {
            return Err(Error::Clashes(remaining));
        }
        Ok(())
    }

    /// Whether the folder has the new file `name` already, with the same content.
    fn is_unchanged(&self, name: &Path) -> bool {
        let old = fs::read(self.path().join(name));
        let new = fs::read(self.staging.root().join(name));
        matches!((old, new), (Ok(old), Ok(new)) if old == new)
    }

    /// Moves the new files in before it removes any, so that a kill leaves too much and never too little.
    fn apply(&self, to_remove: &[PathBuf]) -> Result<(), Error> {
        let _uninterrupted = staging::hold_off_interrupts();
        let folder = self.path();
        // A folder that does not exist yet appears whole, with one rename.
        if folder.symlink_metadata().is_err() && fs::rename(self.staging.root(), folder).is_ok() {
            return Ok(());
        }
        for name in &self.written {
            let target = folder.join(name);
            let parent = target.parent().unwrap_or(folder);
            fs::create_dir_all(parent).map_err(failure_at(&target))?;
            let moved = self.staging.put(name, &target);
            moved.map_err(failure_at(&target))?;
        }
        for path in to_remove {
            fs::remove_file(path).map_err(failure_at(path))?;
            if let Some(parent) = path.parent()
                && parent != folder
            {
                // This fails, as it should, if the subfolder holds anything else.
                let _ = fs::remove_dir(parent);
            }
        }
        Ok(())
    }
}

/// The files that a command has read, which are recognised under any of their names.
#[derive(Default)]
struct SourceFiles(HashSet<PathBuf>);

impl SourceFiles {
    fn new(paths: &[PathBuf]) -> Self {
        let real_paths = paths.iter().filter_map(|path| path.canonicalize().ok());
        Self(real_paths.collect())
    }

    fn contains(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.0.contains(&real))
    }
}

/// Fails if a folder stands where `file` belongs, or if one of the folders above it is no folder.
fn check_way_to(file: &Path) -> Result<(), Error> {
    let is_obstacle = |path: &&Path| {
        if *path == file {
            path.exists() && !path.is_file()
        } else {
            path.symlink_metadata().is_ok() && !path.is_dir()
        }
    };
    match file.ancestors().find(is_obstacle) {
        Some(obstacle) => Err(Error::InTheWay {
            obstacle: obstacle.to_owned(),
            file: file.to_owned(),
        }),
        None => Ok(()),
    }
}

/// Stages beside `folder`, so that a kill leaves nothing in it.
///
/// If `folder` is a mount point, or if its parent cannot be written, the staging lies inside it after all.
fn staging_for(folder: &Path) -> io::Result<Staging> {
    let Ok(real) = folder.canonicalize() else {
        // The folder does not exist yet, so the nearest one above it that does is used.
        let absolute = std::path::absolute(folder)?;
        let nearest = absolute.ancestors().find(|path| path.is_dir());
        return Staging::inside(nearest.unwrap_or(&absolute));
    };
    if let Some(parent) = real.parent()
        && let Ok(beside) = Staging::inside(parent)
        && can_rename(&beside.root(), &real)
    {
        return Ok(beside);
    }
    Staging::inside(&real)
}

/// Whether a file can be renamed from one folder into the other, which needs both on the same mount.
fn can_rename(from: &Path, to: &Path) -> bool {
    let device = |path: &Path| path.metadata().map(|found| found.dev()).ok();
    // A bind mount has the device of its parent, so a rename is tried as well. Linux reports that it
    // would cross mounts before it looks for the file, so the file need not exist.
    let tried = fs::rename(from.join("absent"), to.join("absent"));
    device(from) == device(to) && tried.is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}
