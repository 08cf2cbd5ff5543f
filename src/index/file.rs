//! The index as a file: written beside its place, sealed with a checksum, then renamed.
//!
//! SQLite has no checksums, so a BLAKE3 hash of the database follows its last page. Checking it
//! takes a scan, which is skipped while the file keeps the modification time that sealing gave it:
//! those nanoseconds come from the hash, and any write or plain copy replaces them.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, bail, ensure};
use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use super::{Index, MIGRATIONS};
use crate::INDEX_APPLICATION_ID;

const SUFFIX: &str = ".olmcat.tmp";

/// What lies where an index is wanted.
pub enum Existing {
    Nothing,
    Sound(Box<Index>),
    /// An olmcat index that cannot be trusted, and why.
    Damaged(anyhow::Error),
}

pub struct Sealed {
    file: File,
    path: PathBuf,
    /// Its size and modification time when it was found sound.
    state: [i64; 3],
    /// Where it lies until it is renamed to `path`.
    pending: Mutex<Option<TempPath>>,
}

fn state(file: &File) -> io::Result<[i64; 3]> {
    let metadata = file.metadata()?;
    Ok([
        metadata.len().cast_signed(),
        metadata.mtime(),
        metadata.mtime_nsec(),
    ])
}

fn database_len([len, ..]: [i64; 3]) -> u64 {
    len.unsigned_abs().saturating_sub(blake3::OUT_LEN as u64)
}

fn checksum(mut file: &File, len: u64) -> io::Result<blake3::Hash> {
    file.rewind()?;
    Ok(blake3::Hasher::new()
        .update_reader(file.take(len))?
        .finalize())
}

/// Never zero, which is what file systems with coarse times report.
fn nanoseconds(hash: &[u8; 32]) -> u32 {
    u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]) % 999_999_999 + 1
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // An absolute path is never taken for a `file:` URI.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    // Keeping the shared lock saves several system calls for each query.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF",
    )?;
    Ok(connection)
}

impl Index {
    /// Whether `path` starts as an index does.
    pub fn is_at(path: &Path) -> bool {
        path.is_file() && File::open(path).is_ok_and(|file| format_version(&file).is_some())
    }

    pub fn open(path: &Path) -> anyhow::Result<Self> {
        match Existing::at(path)? {
            Existing::Sound(index) => Ok(*index),
            Existing::Nothing => bail!("there is no index at {}", path.display()),
            Existing::Damaged(cause) => {
                bail!(
                    "the index {} is damaged ({cause:#}); build it again from its sources",
                    path.display()
                )
            }
        }
    }

    /// Puts a newly written index in its place. Dropping it instead leaves the old one there.
    pub fn persist(&self) -> anyhow::Result<()> {
        let Some(Sealed { path, pending, .. }) = &self.file else {
            return Ok(());
        };
        let Some(pending) = pending
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        else {
            return Ok(());
        };
        pending
            .persist(path)
            .map_err(io::Error::from)
            .and_then(|()| File::open(folder_of(path))?.sync_all())
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn format_version(file: &File) -> Option<u32> {
    let mut header = [0; 72];
    file.read_exact_at(&mut header, 0).ok()?;
    let is_ours = header.starts_with(b"SQLite format 3\0")
        && header.ends_with(&INDEX_APPLICATION_ID.to_be_bytes());
    is_ours.then(|| u32::from_be_bytes([header[60], header[61], header[62], header[63]]))
}

impl Existing {
    /// Fails for a file that must be neither used nor replaced.
    pub fn at(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        let file = match fs::metadata(path) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(Self::Nothing);
            }
            Ok(metadata) if !metadata.is_file() => {
                bail!("{name} is not a file; name the index file itself")
            }
            Ok(metadata) if metadata.len() == 0 => return Ok(Self::Nothing),
            _ => File::open(path).with_context(|| format!("cannot read {name}"))?,
        };
        let Some(version) = format_version(&file) else {
            bail!(
                "{name} exists and is not an olmcat index, so it is left as it is; choose another name"
            );
        };
        ensure!(
            version as usize <= MIGRATIONS.len(),
            "{name} was written by a newer olmcat (index format {version}; this one reads up to {}), so it is left as it is; upgrade olmcat",
            MIGRATIONS.len()
        );
        Ok(Self::verify(path, file).map_or_else(Self::Damaged, |index| Self::Sound(index.into())))
    }

    fn verify(path: &Path, file: File) -> anyhow::Result<Index> {
        let connection = connect(path)?;
        let state = state(&file)?;
        let (len, mut stored) = (database_len(state), [0; 32]);
        file.read_exact_at(&mut stored, len)?;
        ensure!(
            state[2] == i64::from(nanoseconds(&stored)) || checksum(&file, len)? == stored,
            "its checksum does not match"
        );
        Index::new(
            connection,
            Some(Sealed {
                file,
                path: path.to_owned(),
                state,
                pending: Mutex::default(),
            }),
        )
    }
}

impl Sealed {
    pub fn check_untouched(&self) -> anyhow::Result<()> {
        let name = self.path.display();
        ensure!(
            state(&self.file)? == self.state,
            "{name} was changed in place while open; replace an index by renaming, then send SIGHUP"
        );
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// A new index, not yet sealed.
pub struct Unsealed {
    pub temporary: NamedTempFile,
    path: PathBuf,
}

impl Unsealed {
    pub fn beside(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = folder_of(&path);
        fs::create_dir_all(folder)?;
        remove_abandoned(folder);
        let temporary = tempfile::Builder::new()
            .prefix(".")
            .suffix(SUFFIX)
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        // Without locks, as on some network file systems, nothing is ever taken for abandoned.
        let _ = temporary.as_file().lock();
        Ok(Self { temporary, path })
    }

    /// Starts from the database in `base`. The kernel copies it, and some file systems only share its blocks.
    pub fn fill_from(&self, base: &Sealed) -> anyhow::Result<()> {
        (&base.file).rewind()?;
        io::copy(
            &mut (&base.file).take(database_len(base.state)),
            &mut self.temporary.as_file(),
        )?;
        base.check_untouched()
    }

    /// The writing connection must be closed.
    pub fn seal(self) -> anyhow::Result<Index> {
        let (file, pending) = self.temporary.into_parts();
        let len = file.metadata()?.len();
        let hash = checksum(&file, len)?;
        file.write_all_at(hash.as_bytes(), len)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        file.set_modified(
            UNIX_EPOCH + Duration::new(now.saturating_sub(1), nanoseconds(hash.as_bytes())),
        )?;
        file.sync_all()?;
        let connection = connect(&pending)?;
        Index::new(
            connection,
            Some(Sealed {
                state: state(&file)?,
                file,
                path: self.path,
                pending: Mutex::new(Some(pending)),
            }),
        )
    }
}

/// Removes what killed writers left. A live writer locks its file before it writes to it.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_old = |metadata: &fs::Metadata| {
            metadata
                .modified()
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 5))
        };
        if entry.file_name().to_string_lossy().ends_with(SUFFIX)
            && entry.metadata().is_ok_and(|metadata| {
                metadata.is_file() && (metadata.len() > 0 || is_old(&metadata))
            })
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
