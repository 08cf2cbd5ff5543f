//! Why no catalog can be loaded, or why one that was loaded is not used.

use std::{io, path::PathBuf};

use super::open::TemplateError;
use crate::{
    catalog::{Miss, QueryError},
    finding::Finding,
    index, plan, source, wording,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A package, channel or version that the user named is not in the sources.
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Resolver(#[from] plan::Error),
    #[error(transparent)]
    Source(#[from] source::Error),
    #[error(transparent)]
    Index(#[from] index::Error),

    #[error("cannot expand the template {label}")]
    Template {
        label: String,
        source: Box<TemplateError>,
    },
    #[error(transparent)]
    InvalidImageName(source::InvalidSpec),
    #[error("{image} is not a bundle image")]
    NotABundle { image: String },
    #[error("{image} is not a usable bundle image: {finding}")]
    UnusableBundle {
        image: String,
        finding: Box<Finding>,
    },

    #[error("{0} is one of the sources, so it is left as it is; choose another name")]
    OutputIsSource(PathBuf),
    /// The sources hold no package at all. The finding says where it was looked for.
    #[error("{}; {}", .0.message, .0.help.as_deref().unwrap_or("check the path"))]
    NoPackage(Box<Finding>),
    #[error("no package is left that can be served; `olmcat validate` says why")]
    NothingServed,
    /// One of several polled sources has come to hold nothing.
    #[error("no package is left in {0}; if that is meant, take it off the command line")]
    Emptied(String),
    /// The first load has this many losses, and the user wants all or nothing.
    #[error("{} left something out", wording::count(*.0, "error"))]
    Losses(usize),
    /// It `may_pass` if a package could not be fetched.
    #[error("an error would leave something out, and --strict is set")]
    StrictReload { may_pass: bool },

    #[error("--watch needs a folder or a file among the sources; --poll follows the other kinds")]
    NothingToWatch,
    #[error("cannot find the current folder")]
    CurrentFolder(#[source] io::Error),
    #[error("cannot watch files")]
    Watcher(#[source] notify::Error),
    #[error("cannot watch {folder} (on Linux, fs.inotify.max_user_watches may be too low)")]
    Watch {
        folder: PathBuf,
        source: notify::Error,
    },
    #[error("cannot start threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Self {
        Self::Query(miss.into())
    }
}
