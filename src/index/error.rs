//! Why an index cannot be opened, read or written.

use std::{
    io,
    path::{Path, PathBuf},
    string::FromUtf8Error,
};

use crate::{catalog::Miss, wording};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The index is sound, and holds nothing of the name that was asked for.
    #[error(transparent)]
    Miss(#[from] Miss),

    #[error("there is no index at {0}")]
    Absent(PathBuf),
    #[error("{0} is not a file; name the index file itself")]
    NotAFile(PathBuf),
    #[error("{0} exists and is not an olmcat index, so it is left as it is; choose another name")]
    Foreign(PathBuf),
    #[error(
        "{path} was written by a newer olmcat (index format {format}; this one reads up to \
         {latest}), so it is left as it is; upgrade olmcat"
    )]
    NewerFormat {
        path: PathBuf,
        format: u32,
        latest: u32,
    },
    #[error("cannot read {path}")]
    Unreadable { path: PathBuf, source: io::Error },
    #[error(
        "the index {path} is damaged ({}); build it again from its sources",
        wording::with_causes(cause)
    )]
    Damaged { path: PathBuf, cause: Box<Self> },
    #[error("its checksum does not match")]
    WrongChecksum,
    #[error("{0} was changed in place while open; replace an index by renaming, then send SIGHUP")]
    ChangedInPlace(PathBuf),

    /// Every failure of writing is wrapped in this, so that a server can go on without the file.
    #[error("cannot write {target}")]
    Unwritable { target: String, source: Box<Self> },

    /// An answer needs more bytes than the caller allowed for it.
    #[error("the answer is larger than was allowed")]
    OverLimit,
    #[error("a stored text has no usable size")]
    UnsizedText,
    #[error("zstd: {0}")]
    Zstd(&'static str),
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Protobuf(#[from] prost::DecodeError),
    #[error(transparent)]
    Text(#[from] FromUtf8Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Says which index this error kept from being written. Without a path it is a temporary one.
    pub(super) fn while_writing(self, path: Option<&Path>) -> Self {
        let target = match path {
            Some(path) => path.display().to_string(),
            None => "the temporary index".to_owned(),
        };
        Self::Unwritable {
            target,
            source: Box::new(self),
        }
    }
}

impl From<rusqlite::types::FromSqlError> for Error {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::Sql(error.into())
    }
}
