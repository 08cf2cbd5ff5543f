//! Why a cluster could not be read or changed.

use std::error::Error as StdError;

use crate::{catalog::QueryError, kube::Olm, runtime::NoRuntime, wording};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No kubeconfig was found, or it lacks the context. The text of `cause` holds its own causes
    /// already, so it is quoted and is not offered as a source.
    #[error("no usable kubeconfig: set KUBECONFIG, or give --kubeconfig ({cause})")]
    NoKubeconfig {
        cause: Box<dyn StdError + Send + Sync>,
    },
    /// The kubeconfig was read, but its certificates or its proxy cannot be used.
    #[error("cannot use the kubeconfig")]
    UnusableKubeconfig(#[source] Box<kube::Error>),
    /// `openssl x509 -req` makes such a certificate unless it is given an extension.
    #[error(
        "the kubeconfig's client certificate is X.509 version 1, and olmcat can use only version 3; \
         have it signed again with an extension such as extendedKeyUsage=clientAuth, \
         or use `kubectl proxy` or a token"
    )]
    OldCertificate,
    #[error("the cluster has no namespace {0}")]
    NoNamespace(String),
    /// The cluster does not serve one of OLM's kinds.
    #[error("the cluster at {url} has no {kind} API, so OLM is not installed there")]
    NoOlm { url: String, kind: &'static str },
    #[error("you may not list the {kind}s of all namespaces; name yours with -n")]
    NeedsNamespace { kind: &'static str },
    #[error(transparent)]
    Catalog(#[from] QueryError),
    #[error(transparent)]
    Runtime(#[from] NoRuntime),
    /// Listing objects failed, for another reason than missing rights.
    #[error("cannot read the cluster at {url}")]
    List { url: String, source: RequestError },
    /// The cluster did not take a change. `verb` is `create`, `change` or `delete`.
    #[error("cannot {verb} the {kind} {name}")]
    Write {
        verb: &'static str,
        kind: String,
        name: String,
        source: RequestError,
    },
    /// The files that were given in place of a cluster hold nothing to diagnose.
    #[error(
        "there is no object of OLM here; save them with `{}`, or for OLM v1 with `{}`",
        super::kubectl::save_command(Olm::V0),
        super::kubectl::save_command(Olm::V1)
    )]
    NothingSaved,
}

impl Error {
    /// The request that has failed, if that is the cause.
    pub(super) fn request(&self) -> Option<&RequestError> {
        match self {
            Self::List { source, .. } | Self::Write { source, .. } => Some(source),
            _ => None,
        }
    }
}

/// A request to the API server that failed.
///
/// It shows only the innermost cause, because the client's own layers each repeat that.
#[derive(Debug, thiserror::Error)]
#[error("{}", wording::innermost(&*self.0))]
pub struct RequestError(Box<kube::Error>);

impl RequestError {
    /// The HTTP status and the words with which the server refused, if it answered at all.
    pub(super) fn refusal(&self) -> Option<(u16, &str)> {
        match &*self.0 {
            kube::Error::Api(status) => Some((status.code, &status.message)),
            _ => None,
        }
    }

    pub(super) fn is_forbidden(&self) -> bool {
        matches!(self.refusal(), Some((403, _)))
    }

    pub(super) fn is_not_found(&self) -> bool {
        matches!(self.refusal(), Some((404, _)))
    }

    pub(super) fn already_exists(&self) -> bool {
        matches!(&*self.0, kube::Error::Api(status) if status.is_already_exists())
    }
}

impl From<kube::Error> for RequestError {
    fn from(error: kube::Error) -> Self {
        Self(Box::new(error))
    }
}
