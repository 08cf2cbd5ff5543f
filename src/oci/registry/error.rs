//! Says in plain words why a request to a registry failed, and whether it is worth repeating.

use std::path::{Path, PathBuf};

use oci_client::errors::{OciDistributionError as ClientError, OciErrorCode};

use crate::wording;

/// How much of the body of an error response is shown.
const MAX_BODY_BYTES: usize = 200;
// The client's errors have no variants for these failures, so they are recognised by their text.
const UNTRUSTED: &str = "certificate";
const NOT_TLS: &str = "corrupt message";
const WRONG_DIGEST: &str = "digest";

/// Why a request failed. A cause is kept as text, because the client's own errors quote URLs, which may hold tokens.
#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    /// The registry refused the credentials in `file`.
    #[error("{registry} refused the user name and password in {}; log in again", .file.display())]
    WrongCredentials { registry: String, file: PathBuf },
    /// The registry refused an anonymous request. Many do so for a repository that does not exist.
    #[error(
        "{registry} wants a password, or the repository does not exist; log in with docker or podman"
    )]
    NoCredentials { registry: String },
    /// The registry does not know the repository, the tag or the digest.
    #[error("{registry} has no such image or tag")]
    NotFound { registry: String },
    /// The content does not match the digest that the registry gave for it.
    #[error("what {registry} sent is corrupt: {cause}")]
    Corrupt { registry: String, cause: String },
    /// The registry's certificate was not accepted.
    #[error("{cause}; for a private authority, add --ca-file")]
    Untrusted { cause: String },
    /// The registry answered a TLS handshake in plain HTTP.
    #[error("{registry} does not speak TLS; add --plain-http if that is meant")]
    NoTls { registry: String },
    /// The registry cannot be reached, or it answered with an error for which there is no advice.
    #[error("{cause}")]
    Failed { cause: String },
}

impl RegistryError {
    /// `credentials_file` is where the request's credentials came from, if it had any.
    pub(super) fn explain(
        error: &ClientError,
        registry: &str,
        credentials_file: Option<&Path>,
    ) -> Self {
        let registry = registry.to_owned();
        let cause = innermost_message(error);
        let not_found = [
            OciErrorCode::ManifestUnknown,
            OciErrorCode::NameUnknown,
            OciErrorCode::NotFound,
        ];
        if is_access_denied(error) {
            match credentials_file.map(Path::to_owned) {
                Some(file) => Self::WrongCredentials { registry, file },
                None => Self::NoCredentials { registry },
            }
        } else if has_code(error, &not_found) {
            Self::NotFound { registry }
        } else if matches!(error, ClientError::DigestError(_)) {
            Self::Corrupt { registry, cause }
        } else if cause.contains(UNTRUSTED) {
            Self::Untrusted { cause }
        } else if cause.contains(NOT_TLS) {
            Self::NoTls { registry }
        } else {
            Self::Failed { cause }
        }
    }
}

/// Whether the same request may succeed a moment later.
pub(super) fn is_transient(error: &ClientError) -> bool {
    if let Some(status) = http_status(error) {
        return matches!(status, 429 | 500..);
    }
    match error {
        ClientError::RequestError(_) | ClientError::IoError(_) => {
            let cause = innermost_message(error);
            let lasting = [UNTRUSTED, NOT_TLS, WRONG_DIGEST];
            !lasting.iter().any(|words| cause.contains(words))
        }
        _ => has_code(error, &[OciErrorCode::Toomanyrequests]),
    }
}

fn is_access_denied(error: &ClientError) -> bool {
    match error {
        ClientError::UnauthorizedError { .. } | ClientError::AuthenticationFailure(_) => true,
        _ => {
            matches!(http_status(error), Some(401 | 403))
                || has_code(error, &[OciErrorCode::Unauthorized, OciErrorCode::Denied])
        }
    }
}

/// Whether the registry's answer lists one of these error codes.
fn has_code(error: &ClientError, codes: &[OciErrorCode]) -> bool {
    let ClientError::RegistryError { envelope, .. } = error else {
        return false;
    };
    let mut listed = envelope.errors.iter();
    listed.any(|found| codes.contains(&found.code))
}

fn http_status(error: &ClientError) -> Option<u16> {
    match error {
        ClientError::ServerError { code, .. } => Some(*code),
        ClientError::RequestError(error) => error.status().map(|status| status.as_u16()),
        _ => None,
    }
}

/// The message of the last cause in the chain, which is the one that quotes no URL.
fn innermost_message(error: &ClientError) -> String {
    match error {
        ClientError::ServerError { code, message, .. } => {
            let start = &message[..message.floor_char_boundary(MAX_BODY_BYTES)];
            format!("HTTP {code}: {start}")
        }
        ClientError::RequestError(error) if let Some(status) = error.status() => {
            format!("HTTP {status}")
        }
        ClientError::RegistryError { envelope, .. } => envelope.to_string(),
        _ => wording::innermost(error).to_string(),
    }
}
