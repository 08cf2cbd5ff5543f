//! Says in plain words why a request to a registry failed, and whether it is worth repeating.
//!
//! No message quotes a URL, since that of an upload or of a redirect may hold a token.

use std::{
    error::Error,
    io,
    time::{Duration, SystemTime},
};

use http::StatusCode;
use rustls::{AlertDescription, CertificateError, InvalidMessage};
use serde::Deserialize;

use super::{
    transport::{Response, header_text},
    trust,
};
use crate::wording;

/// How much of the body of an error response is shown.
const MAX_BODY_BYTES: usize = 200;

/// Each `host` is the server that was asked, which may be a mirror or a token service.
#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    /// The registry refused the credentials from `origin`, which is a file or a helper.
    #[error("{host} refused the {what} {origin}; log in again")]
    WrongCredentials {
        host: String,
        what: &'static str,
        origin: String,
    },
    /// The registry refused an anonymous request. Many do so for a repository that does not exist.
    #[error(
        "{host} wants a password, or the repository does not exist; log in with docker or podman"
    )]
    NoCredentials { host: String },
    /// The registry refused an anonymous request, and some place with credentials could not be asked.
    #[error("{host} wants a login, but {failures}")]
    CredentialsUnavailable { host: String, failures: String },
    /// The registry has no fault to find with the login, and still refuses.
    #[error("{host} does not let {who} {deed} ({said})")]
    Denied {
        host: String,
        who: String,
        deed: String,
        said: String,
    },
    /// A registry that has TLS wants the credentials sent somewhere without it.
    #[error(
        "{registry} wants the login sent to {host} without TLS; add --skip-tls-verify={registry} if that is meant"
    )]
    Downgrade { registry: String, host: String },
    /// The registry does not know the repository, the tag or the digest.
    #[error("{host} has no such image or tag as {name}")]
    NotFound { host: String, name: String },
    /// The server answered with an error for which there is no advice.
    #[error("{host} answered {said}{}", asks_to_wait(*.retry_after))]
    Status {
        host: String,
        status: StatusCode,
        said: String,
        retry_after: Option<Duration>,
    },
    /// The answer does not follow the protocol, or its content does not fit its digest.
    #[error("what {host} sent is {fault}")]
    Unusable { host: String, fault: String },

    #[error("the certificate of {host} is not accepted: {reason}")]
    Untrusted { host: String, reason: String },
    #[error(
        "{host} wants a client certificate that it knows; put client.cert and client.key into ~/.config/containers/certs.d/{host}/"
    )]
    ClientCertificate { host: String },
    /// The server answered a TLS handshake in plain HTTP.
    #[error("{host} does not speak TLS; add --plain-http={host} if that is meant")]
    NoTls { host: String },
    #[error("{host} was silent for {silence:?}; --network-timeout allows more")]
    Silent { host: String, silence: Duration },
    /// There is no connection, or it broke.
    #[error("the connection to {host} failed: {cause}")]
    Unreachable { host: String, cause: String },

    #[error("{0} (it is a mirror in registries.conf)")]
    OfMirror(Box<RegistryError>),
    /// Each mirror, and then the registry itself, failed for its own reason.
    #[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("; then "))]
    Everywhere(Vec<RegistryError>),
    /// What was downloaded cannot be stored. The cause names the file.
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn asks_to_wait(time: Option<Duration>) -> String {
    time.map_or(String::new(), |time| {
        let time = wording::span(time.as_secs());
        format!("; it asks to be left alone for {time}")
    })
}

impl RegistryError {
    /// Explains a request that got no answer, or only a part of one.
    pub(super) fn of_connection(
        host: &str,
        error: &(dyn Error + 'static),
        silence: Duration,
    ) -> Self {
        use rustls::Error as Tls;
        let host = host.to_owned();
        let has_timed_out = |cause: &io::Error| cause.kind() == io::ErrorKind::TimedOut;
        if causes(error).any(|cause| cause.downcast_ref().is_some_and(has_timed_out)) {
            return Self::Silent { host, silence };
        }
        match causes(error).find_map(|cause| cause.downcast_ref::<Tls>()) {
            Some(Tls::InvalidMessage(InvalidMessage::InvalidContentType)) => Self::NoTls { host },
            Some(Tls::AlertReceived(
                AlertDescription::CertificateRequired
                | AlertDescription::BadCertificate
                | AlertDescription::CertificateExpired
                | AlertDescription::CertificateUnknown
                | AlertDescription::UnknownCA,
            )) => Self::ClientCertificate { host },
            Some(error @ Tls::InvalidCertificate(fault)) => {
                let reason = match fault {
                    CertificateError::UnknownIssuer => {
                        "its issuer is unknown; for a private authority, add --ca-file".to_owned()
                    }
                    _ if trust::is_marked_as_ca(error) => {
                        "it looks self-signed, and is not among the trusted ones; give that very certificate with --ca-file".to_owned()
                    }
                    fault => format!("{fault}; --skip-tls-verify={host} takes any"),
                };
                Self::Untrusted { host, reason }
            }
            _ => {
                let cause = causes(error).last().unwrap_or(error).to_string();
                Self::Unreachable { host, cause }
            }
        }
    }

    /// Takes an answer that is no success, and the start of its body.
    pub(super) fn of_status(host: &str, response: &Response, body: &[u8]) -> Self {
        let retry_after = header_text(response, "retry-after").and_then(|text| {
            let until = |date: SystemTime| date.duration_since(SystemTime::now()).ok();
            match text.trim().parse() {
                Ok(seconds) => Some(Duration::from_secs(seconds)),
                Err(_) => until(httpdate::parse_http_date(text).ok()?),
            }
        });
        Self::Status {
            host: host.to_owned(),
            status: response.status(),
            said: what_was_said(response.status(), body),
            retry_after,
        }
    }

    /// Whether the same request may succeed a moment later.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Status { status, .. } => matches!(status.as_u16(), 408 | 429 | 500 | 502..),
            other => matches!(other, Self::Silent { .. } | Self::Unreachable { .. }),
        }
    }

    /// How long the server has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            Self::OfMirror(error) => error.retry_after(),
            Self::Everywhere(errors) => errors.iter().map(Self::retry_after).min()?,
            _ => None,
        }
    }
}

/// An error and each of its causes. An `io::Error` leaves what it wraps out of the usual chain.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| {
        match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => (*error).source(),
        }
    })
}

/// The status, with the messages of a body that follows the specification, or else with its start.
fn what_was_said(status: StatusCode, body: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Envelope {
        errors: Vec<Listed>,
    }
    #[derive(Deserialize)]
    struct Listed {
        code: String,
        message: Option<String>,
    }
    let text = match serde_json::from_slice::<Envelope>(body) {
        Ok(Envelope { errors }) => {
            let each = errors.into_iter();
            Vec::from_iter(each.map(|one| one.message.unwrap_or(one.code))).join("; ")
        }
        Err(_) => String::from_utf8_lossy(body).into_owned(),
    };
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let number = status.as_u16();
    match &text[..text.floor_char_boundary(MAX_BODY_BYTES)] {
        "" => format!("HTTP {number}"),
        start => format!("HTTP {number}: {start}"),
    }
}
