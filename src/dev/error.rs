//! Why `dev` cannot start, or cannot use a save.

use std::{io, path::PathBuf};

use crate::{
    catalog::{Miss, QueryError},
    cluster,
    finding::Finding,
    index, install, load,
    oci::BinaryError,
    publish,
    runtime::NoRuntime,
    server, wording,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] cluster::dev::Error),
    #[error(transparent)]
    Load(#[from] load::Error),
    #[error(transparent)]
    Index(#[from] index::Error),
    /// A package, a channel or a version that the user has named is not in the sources.
    #[error(transparent)]
    Query(#[from] QueryError),
    /// The operator cannot watch the namespaces that it is asked to.
    #[error(transparent)]
    Placement(#[from] install::Error),
    #[error(transparent)]
    Listen(#[from] server::ListenError),
    #[error(transparent)]
    Runtime(#[from] NoRuntime),
    /// A file that was named with `--binary` is of no use, or an image cannot be pushed.
    #[error(transparent)]
    Image(Box<publish::image::Error>),
    #[error("cannot take {} to the cluster; name a static olmcat with --binary", path.display())]
    OwnProgram { path: PathBuf, source: BinaryError },
    #[error("the pod runs on {0}; name an olmcat for that with --binary")]
    NoProgram(String),
    /// The system refuses a thread, a signal handler or a temporary file.
    #[error("cannot start")]
    Start(#[source] io::Error),
    #[error("cannot read the index that was built")]
    OwnIndex(#[source] io::Error),
    #[error("the sources hold {}; choose one with --package", wording::list(.0))]
    SeveralPackages(Vec<String>),
    /// The findings say why.
    #[error("the sources hold no package that can be read")]
    NoPackage(Vec<Finding>),
    #[error("the package's name {0:?} must have at most 63 lower-case letters, digits and dashes")]
    InvalidPackageName(String),
    #[error("{0} has no CSV")]
    NoCsv(String),
    #[error("nothing can be installed until that is mended")]
    Unreadable,
    #[error("reading the sources failed; this is a bug in olmcat, please report it")]
    EditorGone,
    #[error("dev has left something in {}; choose with -n", wording::list(.0))]
    SeveralNamespaces(Vec<String>),
    /// The text is the command that takes it up again.
    #[error("the cleanup is not finished; `{command}` goes on with it")]
    Unfinished {
        command: String,
        source: Option<Box<cluster::dev::Error>>,
    },
}

impl Error {
    pub(super) fn is_dismissal(&self) -> bool {
        matches!(self, Self::Cluster(error) if error.is_dismissal())
    }

    pub(super) fn is_lost_connection(&self) -> bool {
        matches!(self, Self::Cluster(error) if error.is_lost_connection())
    }

    pub(super) fn is_race(&self) -> bool {
        matches!(self, Self::Cluster(error) if error.is_race())
    }
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Self {
        Self::Query(miss.into())
    }
}

impl From<publish::image::Error> for Error {
    fn from(error: publish::image::Error) -> Self {
        Self::Image(error.into())
    }
}
