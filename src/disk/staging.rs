//! A hidden folder in which files are written before they are renamed into place.
//!
//! It is removed when it is dropped, and on SIGINT or SIGTERM. After SIGKILL it stays, but it holds an
//! `.indexignore` that hides it from opm, and the next writer in that place removes it.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

const PREFIX: &str = ".olmcat-";
const MARKER: &str = ".indexignore";
const MARKER_TEXT: &str = "# olmcat was writing here. This folder may be removed.\n*\n";
const FILES: &str = "files";

/// The staging folders of this process. The signal handler takes this lock before it removes them.
static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Keeps SIGINT and SIGTERM from ending the process until the guard is dropped.
pub(super) fn hold_off_interrupts() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove_live() -> MutexGuard<'static, Vec<PathBuf>> {
    let live = hold_off_interrupts();
    // git may be writing into one of them.
    crate::system::kill_children();
    for folder in live.iter() {
        let _ = remove(folder);
    }
    live
}

/// Removes the staging folders of a process that is about to end while other threads still hold some.
pub fn clean_up() {
    remove_live().clear();
}

/// Makes SIGINT and SIGTERM remove the staging folders before they end the process.
pub fn clean_up_on_interrupt() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            let _no_new_ones = remove_live();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

/// A staging folder, which goes with all that is left in it when this is dropped.
pub struct Staging {
    folder: PathBuf,
    /// Its lock tells other writers that the folder is in use.
    _marker: File,
}

impl Staging {
    /// `parent` must be on the file system that the files are meant for.
    pub fn inside(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let mut live = hold_off_interrupts();
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let mut marker = File::create_new(folder.path().join(MARKER))?;
        // Some network file systems have no locks. There, no folder is ever taken for abandoned.
        let _ = marker.lock();
        marker.write_all(MARKER_TEXT.as_bytes())?;
        fs::create_dir(folder.path().join(FILES))?;
        let folder = folder.keep();
        live.push(folder.clone());
        Ok(Self {
            folder,
            _marker: marker,
        })
    }

    /// The folder that holds what has been written.
    pub fn root(&self) -> PathBuf {
        self.folder.join(FILES)
    }

    /// Makes a file at this path below [`Staging::root`], open for reading and writing.
    pub fn create(&self, name: impl AsRef<Path>) -> io::Result<File> {
        let _uninterrupted = hold_off_interrupts();
        let path = self.root().join(name);
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        File::create_new(path)
    }

    /// Moves the staged file `name` to `target`. If it replaces a file, it takes over that file's permissions.
    pub fn put(&self, name: impl AsRef<Path>, target: &Path) -> io::Result<()> {
        let staged = self.root().join(name);
        if let Ok(old) = target.metadata() {
            fs::set_permissions(&staged, old.permissions())?;
        }
        fs::rename(staged, target)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut live = hold_off_interrupts();
        live.retain(|folder| *folder != self.folder);
        let _ = remove(&self.folder);
    }
}

/// Removes a staging folder. The marker goes last, so that whatever a kill leaves is still hidden and recognised.
fn remove(folder: &Path) -> io::Result<()> {
    // The files are gone already if they were moved into place as a whole.
    if let Err(error) = fs::remove_dir_all(folder.join(FILES))
        && error.kind() != io::ErrorKind::NotFound
    {
        return Err(error);
    }
    fs::remove_file(folder.join(MARKER))?;
    fs::remove_dir(folder)
}

/// Removes the staging folders that killed writers have left in `parent`.
pub(super) fn remove_abandoned(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else {
        return;
    };
    for entry in entries.flatten() {
        let name = entry.file_name();
        let is_staging = name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_staging && is_abandoned(&entry.path()).unwrap_or(false) {
            let _ = remove(&entry.path());
        }
    }
}

/// A writer locks its marker before it writes the text, so a marker with the text and no lock has no writer.
fn is_abandoned(folder: &Path) -> io::Result<bool> {
    let path = folder.join(MARKER);
    if !path.is_file() {
        return Ok(false);
    }
    let marker = File::open(path)?;
    let text = io::read_to_string((&marker).take(1024))?;
    Ok(text == MARKER_TEXT && marker.try_lock().is_ok())
}
