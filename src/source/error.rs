//! Why a whole source cannot be used. A fault inside a usable source is a finding instead.

use std::io;

use super::{git, image, server, spec};
use crate::document;

/// An error of the caller's own, from a function that it handed to this module.
pub type CallerError = Box<dyn std::error::Error + Send + Sync>;

/// Each `label` is the source as the user wrote it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file, folder or stream cannot be opened or read.
    #[error("cannot read {label}")]
    Unreadable {
        label: String,
        #[source]
        cause: io::Error,
    },
    /// No file has this name, which looks like that of another kind of source.
    #[error("cannot read {label}: there is no such file or folder; did you mean {meant}?")]
    LacksPrefix { label: String, meant: String },
    /// The image cannot be pulled, or it holds neither a catalog nor a bundle.
    #[error("cannot read {label}")]
    Image {
        label: String,
        #[source]
        cause: Box<image::Error>,
    },
    /// The repository cannot be fetched, or it lacks the path.
    #[error("cannot read {label}")]
    Git {
        label: String,
        #[source]
        cause: Box<git::Error>,
    },
    /// A server is to read a source that it has not been able to open yet.
    #[error("{label} has not been fetched yet")]
    Unopened { label: String },
    /// A template holds bytes that are not text.
    #[error("{label}")]
    TemplateNotText {
        label: String,
        #[source]
        cause: document::Error,
    },
    /// A template is too large to have been expanded when it was opened.
    #[error("{label} is a catalog template; one this large cannot be expanded")]
    TemplateTooLarge { label: String },
    /// The path is a named pipe, a socket or a device.
    #[error("{label} is neither a file nor a folder; to read from a pipe, give `-`")]
    SpecialFile { label: String },
    /// A database came through a pipe, and SQLite needs a file.
    #[error("an SQLite index cannot be read from {label}; give its path")]
    PipedDatabase { label: String },
    /// The file is a CSV or a package file, which means nothing without the files around it.
    #[error("{label} is only a part of a package; give the folder that holds it all")]
    PartOfPackage { label: String },
    /// The file is in none of the formats.
    #[error(
        "{label} is neither a file-based catalog nor an index; for plain manifests, see `olmcat bundle`; for a saved image, write docker-archive:FILE"
    )]
    UnknownFormat { label: String },
    /// An archive was given where saved objects are wanted.
    #[error("{label} is an archive; unpack it, and give the folder")]
    Archive { label: String },
    /// A server was given where plain manifests are wanted.
    #[error("{label} is a server, not a file of manifests")]
    NotManifests { label: String },
    /// A running server cannot be reached, or does not list its bundles.
    #[error(transparent)]
    Server(#[from] server::Error),
    /// The caller's [`OpenIndex`](super::OpenIndex) could not open an olmcat index.
    #[error(transparent)]
    Index(CallerError),
}

impl Error {
    /// Makes an [`Error::Git`], for use with `map_err`.
    pub(super) fn git(address: &git::Address) -> impl Fn(git::Error) -> Self + Copy {
        move |cause| Self::Git {
            label: address.to_string(),
            cause: Box::new(cause),
        }
    }

    /// Makes an [`Error::Unreadable`], for use with `map_err`.
    pub(super) fn unreadable(label: &str) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            let label = label.to_owned();
            match spec::with_likely_prefix(&label) {
                Some(meant) if cause.kind() == io::ErrorKind::NotFound => {
                    Self::LacksPrefix { label, meant }
                }
                _ => Self::Unreadable { label, cause },
            }
        }
    }
}
