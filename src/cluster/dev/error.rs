//! Why `dev` cannot go on in a cluster, for now or for good.

use crate::{
    catalog::QueryError,
    cluster::{self, error::RequestError, install::InstallError},
    wording,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] cluster::error::Error),
    /// The namespace's OperatorGroups do not let the operator run.
    #[error(transparent)]
    Install(#[from] InstallError),
    /// The cluster or one of its catalogs stopped answering while a plan was made.
    #[error(transparent)]
    Plan(#[from] QueryError),
    /// Each right is a resource with its verbs, such as `pods/exec (get, create)`.
    #[error(
        "you lack these rights in namespace {namespace}: {}; ask for them, or name another namespace with -n",
        wording::list_all(rights)
    )]
    MissingRights {
        namespace: String,
        rights: Vec<String>,
    },
    #[error(
        "every namespace installs from the catalogs in {0}, and would be held up by this one; choose another namespace with -n"
    )]
    GlobalNamespace(String),
    #[error(
        "the Subscription {id} already follows {package}, and dev did not make it; remove it, or choose another namespace with -n"
    )]
    ForeignSubscription { id: String, package: String },
    #[error(
        "the {kind} {name} is in the way, and dev did not make it for this package; choose another namespace with -n"
    )]
    NameTaken { kind: &'static str, name: String },
    #[error("the {kind} {name} is in the way, and dev did not make it for this package; remove it")]
    ForeignObject { kind: String, name: String },
    #[error(
        "the CRD {crd} belongs to a {kind}, from which dev cannot part it, so nothing was removed; --delete-crds removes it all"
    )]
    CannotKeepCrd { crd: String, kind: String },
    #[error("the ConfigMap {name} does not hold a record that this olmcat can read")]
    UnreadableRecord {
        name: String,
        source: serde_json::Error,
    },
    #[error("another `olmcat dev` has taken over {0}, so this one stops")]
    TakenOver(String),
    #[error(
        "the record of {0} is gone, so this `olmcat dev` stops; if the namespace was deleted, the operator's CRDs and other objects outside of it are still there; `olmcat dev --cleanup` removes those that it can still tell"
    )]
    RecordGone(String),
    #[error("cannot run a command in the pod {pod}")]
    Exec { pod: String, source: RequestError },
    /// The command has ended badly, or its connection has. `said` is what it has printed.
    #[error(
        "the catalog did not arrive in the pod {pod} ({said}); --pod-image must have busybox's tools, and --binary must run there"
    )]
    Delivery { pod: String, said: String },
    #[error("the connection to the pod {0} broke")]
    BrokenDelivery(String),
}

impl Error {
    /// Whether the cluster could not be asked, as opposed to having refused.
    pub fn is_lost_connection(&self) -> bool {
        match self {
            Self::Plan(QueryError::Unreadable(_)) | Self::BrokenDelivery(_) => true,
            _ => self.request().is_some_and(|request| {
                matches!(request.refusal(), None | Some((401 | 429 | 500.., _)))
            }),
        }
    }

    /// Whether the cluster has changed under a request, so that the next look will show what to do.
    pub fn is_race(&self) -> bool {
        match self.request().and_then(RequestError::refusal) {
            Some((404 | 409, _)) => true,
            // A new namespace gets this account a moment after it was made.
            Some((403, words)) => {
                words.contains("serviceaccount \"default\" not found")
                    || words.contains("is being terminated")
            }
            _ => false,
        }
    }

    /// Whether what is in the cluster is no longer this run's to clean up.
    pub fn is_dismissal(&self) -> bool {
        matches!(self, Self::TakenOver(_) | Self::RecordGone(_))
    }

    fn request(&self) -> Option<&RequestError> {
        match self {
            Self::Cluster(error) => error.request(),
            Self::Exec { source, .. } => Some(source),
            _ => None,
        }
    }
}
