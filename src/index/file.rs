//! The index as a file: written beside its place, sealed with a checksum, then renamed.
//!
//! SQLite has no checksums, so a BLAKE3 hash of the database follows its last page. It is checked when
//! the file is opened, and again whenever the file's size or times change while it is open.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use rusqlite::{Connection, OpenFlags};

use super::{Error, Index, Result, format::IndexFormat};
use crate::{INDEX_APPLICATION_ID, disk::Staging};

/// The name of a new index in its staging folder.
const STAGED: &str = "index.db";

/// What lies at the path where an index is wanted.
pub enum Existing {
    Nothing,
    Sound(Box<Index>),
    /// The file is an olmcat index, and cannot be trusted for this reason.
    Damaged(Error),
}

/// The open file of a finished index.
pub struct Sealed {
    file: File,
    path: PathBuf,
    /// The length of the database, without the checksum that follows it.
    len: u64,
    checksum: blake3::Hash,
    last_check: Mutex<Check>,
    /// A new index lies in this folder until it is renamed to `path`.
    pending: Mutex<Option<Staging>>,
}

/// The outcome of comparing the file with its checksum.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Check {
    /// How the file looked then. Without a state, the next check reads the file in any case.
    state: Option<FileState>,
    has_matched: bool,
}

impl Check {
    fn passed(state: FileState) -> Self {
        Self {
            state: Some(state),
            has_matched: true,
        }
    }
}

/// A file's size and times. They differ after any write, and also after a `touch`, a `chmod` or a
/// rename, so they only tell when the content has to be checked again.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FileState {
    len: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileState {
    /// A file that cannot even be looked at, as on a network share that has gone, has the default.
    fn of(file: &File) -> Self {
        let Ok(metadata) = file.metadata() else {
            return Self::default();
        };
        Self {
            len: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

fn checksum(mut file: &File, len: u64) -> io::Result<blake3::Hash> {
    file.rewind()?;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file.take(len))?;
    Ok(hasher.finalize())
}

fn connect(path: &Path) -> Result<Connection> {
    // SQLite never takes an absolute path for a `file:` URI.
    let connection = Connection::open_with_flags(
        std::path::absolute(path)?,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    // Keeping the shared lock saves several system calls for each query.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF",
    )?;
    Ok(connection)
}

impl Index {
    /// Whether the file at `path` starts as an index does. It may still be damaged or too new.
    pub fn is_at(path: &Path) -> bool {
        path.is_file() && File::open(path).is_ok_and(|file| format_version(&file).is_some())
    }

    /// Opens an index of this format or an older one. It needs no right to write.
    pub fn open(path: &Path) -> Result<Self> {
        match Existing::at(path)? {
            Existing::Sound(index) => Ok(*index),
            Existing::Nothing => Err(Error::Absent(path.to_owned())),
            Existing::Damaged(cause) => Err(Error::Damaged {
                path: path.to_owned(),
                cause: Box::new(cause),
            }),
        }
    }

    /// The file that it answers from. A temporary index has none.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.path.as_path())
    }

    /// Puts a newly written index in its place. Dropping it instead leaves the old one there.
    pub fn persist(&self) -> Result<()> {
        let Some(Sealed { path, pending, .. }) = &self.file else {
            return Ok(());
        };
        let mut pending = pending.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(staging) = pending.take() else {
            return Ok(());
        };
        staging
            .put(STAGED, path)
            .and_then(|()| File::open(folder_of(path))?.sync_all())
            .map_err(|error| Error::Io(error).while_writing(Some(path)))
    }
}

/// Reads `user_version` from SQLite's header, if the `application_id` there is olmcat's.
fn format_version(file: &File) -> Option<u32> {
    let mut header = [0; 72];
    file.read_exact_at(&mut header, 0).ok()?;
    let is_ours = header.starts_with(b"SQLite format 3\0")
        && header.ends_with(&INDEX_APPLICATION_ID.to_be_bytes());
    is_ours.then(|| u32::from_be_bytes([header[60], header[61], header[62], header[63]]))
}

/// Opens the index file at `path`, if there is one. It fails for a file that must be neither used
/// nor replaced: somebody else's, or an index that is newer than `latest`.
fn open_if_ours(path: &Path, latest: IndexFormat) -> Result<Option<File>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(None),
        Ok(metadata) if !metadata.is_file() => return Err(Error::NotAFile(path.to_owned())),
        Ok(metadata) if metadata.len() == 0 => return Ok(None),
        _ => {}
    }
    let file = File::open(path).map_err(|source| Error::Unreadable {
        path: path.to_owned(),
        source,
    })?;
    match format_version(&file) {
        None => Err(Error::Foreign(path.to_owned())),
        Some(format) if format > latest.version() => Err(Error::NewerFormat {
            path: path.to_owned(),
            format,
            latest: latest.version(),
        }),
        Some(_) => Ok(Some(file)),
    }
}

impl Existing {
    /// Looks at `path`. It fails for a file that must be neither used nor replaced.
    pub fn at(path: &Path) -> Result<Self> {
        Self::in_format(path, IndexFormat::LATEST)
    }

    pub(super) fn in_format(path: &Path, format: IndexFormat) -> Result<Self> {
        let Some(file) = open_if_ours(path, format)? else {
            return Ok(Self::Nothing);
        };
        Ok(match verify_and_migrate(path, file, format) {
            Ok(index) => Self::Sound(Box::new(index)),
            Err(cause) => Self::Damaged(cause),
        })
    }
}

fn verify_and_migrate(path: &Path, file: File, format: IndexFormat) -> Result<Index> {
    let connection = connect(path)?;
    let state = FileState::of(&file);
    let len = state.len.saturating_sub(blake3::OUT_LEN as u64);
    let mut stored = [0; blake3::OUT_LEN];
    file.read_exact_at(&mut stored, len)?;
    let checksum = checksum(&file, len)?;
    if checksum != stored {
        return Err(Error::WrongChecksum);
    }
    if format_version(&file) != Some(format.version()) {
        return Index::new(format.migrated_copy(&connection)?, None);
    }
    let sealed = Sealed {
        file,
        path: path.to_owned(),
        len,
        checksum,
        last_check: Mutex::new(Check::passed(state)),
        pending: Mutex::default(),
    };
    Index::new(connection, Some(sealed))
}

impl Sealed {
    pub fn state(&self) -> FileState {
        FileState::of(&self.file)
    }

    fn last_check(&self) -> MutexGuard<'_, Check> {
        self.last_check
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the file was sound when it was last checked, and shows no sign of a change since.
    pub fn is_untouched(&self) -> bool {
        *self.last_check() == Check::passed(self.state())
    }

    /// Fails unless the file holds what it held when it was opened. The file is read only once for
    /// each state that it is found in.
    pub fn check_content(&self) -> Result<()> {
        let mut check = self.last_check();
        let state = Some(self.state());
        if check.state != state {
            let has_matched = checksum(&self.file, self.len).is_ok_and(|now| now == self.checksum);
            *check = Check { state, has_matched };
        }
        if check.has_matched {
            Ok(())
        } else {
            Err(Error::ChangedInPlace(self.path.clone()))
        }
    }

    /// Makes the next check read the file, whatever its times say.
    pub fn distrust(&self) {
        self.last_check().state = None;
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// The file of an index that is still being written.
pub struct Unsealed {
    staging: Staging,
    file: File,
    path: PathBuf,
}

impl Unsealed {
    /// Starts a file that will replace `path`. It fails if something other than an index lies there.
    pub fn beside(path: &Path) -> Result<Self> {
        open_if_ours(path, IndexFormat::LATEST)?;
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        fs::create_dir_all(folder_of(&path))?;
        let staging = Staging::inside(folder_of(&path))?;
        Ok(Self {
            file: staging.create(STAGED)?,
            staging,
            path,
        })
    }

    /// The path at which SQLite is to write it.
    pub fn staged_path(&self) -> io::Result<PathBuf> {
        std::path::absolute(self.staging.root().join(STAGED))
    }

    /// Starts from the database in `base`. The kernel makes the copy, which on some file systems
    /// only shares the blocks.
    pub fn fill_from(&self, base: &Sealed) -> Result<()> {
        (&base.file).rewind()?;
        (&self.file).rewind()?;
        io::copy(&mut (&base.file).take(base.len), &mut &self.file)?;
        Ok(())
    }

    /// Appends the checksum and opens the index. The connection that wrote it must be closed.
    pub fn seal(self) -> Result<Index> {
        let len = self.file.metadata()?.len();
        let checksum = checksum(&self.file, len)?;
        self.file.write_all_at(checksum.as_bytes(), len)?;
        self.file.sync_all()?;
        let connection = connect(&self.staged_path()?)?;
        let sealed = Sealed {
            last_check: Mutex::new(Check::passed(FileState::of(&self.file))),
            file: self.file,
            path: self.path,
            len,
            checksum,
            pending: Mutex::new(Some(self.staging)),
        };
        Index::new(connection, Some(sealed))
    }
}
