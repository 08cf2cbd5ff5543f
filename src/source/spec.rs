//! Parses a source as it is written on the command line. Nothing is opened here.

use std::{fmt, path::PathBuf, str::FromStr};

use super::git;
use crate::oci::Location;

/// A source as the user named it. Its [`Display`](fmt::Display) is its name in messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spec {
    /// A file or a folder.
    Path(PathBuf),
    /// Standard input, which is written as `-`.
    Stdin,
    Image(Location),
    /// A folder or a file of a git repository.
    Git(git::Address),
    /// The `HOST:PORT` of a running registry server.
    Server(String),
    /// A path that findings call by another name.
    Labelled {
        path: PathBuf,
        label: String,
    },
}

/// Why a text names no source. The message does not quote the text, because the caller does.
#[derive(Debug, thiserror::Error)]
pub enum InvalidSpec {
    /// The text is empty, as when a shell variable is not set.
    #[error("a source cannot be empty")]
    Empty,
    /// The text is a URL of a kind that olmcat cannot read.
    #[error(
        "a source is a folder, a file, `-`, git+URL, docker://IMAGE, oci:DIR, docker-archive:FILE or grpc://HOST:PORT"
    )]
    UnknownScheme { scheme: String },
    /// The text starts like the name of an image, and is none.
    #[error(transparent)]
    Image(#[from] <Location as FromStr>::Err),
    #[error(transparent)]
    Git(#[from] git::InvalidAddress),
}

impl Spec {
    /// Whether it is fetched, and so may be down or slow.
    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Image(_) | Self::Git(_) | Self::Server(_))
    }
}

/// The source that `text` may have been meant as, if it looks like an address that lacks its prefix.
pub(super) fn with_likely_prefix(text: &str) -> Option<String> {
    if !matches!(text.parse(), Ok(Spec::Path(_))) {
        return None;
    }
    let (start, rest) = text.split_once('/').unwrap_or((text, ""));
    let port = start.rsplit_once(':').map(|(_, port)| port);
    let has_port = port.is_some_and(|port| port.parse::<u16>().is_ok());
    let prefix = match text.strip_prefix("git+") {
        Some(path) => return path.starts_with('/').then(|| format!("git+file://{path}")),
        None if start.contains('@') && start.contains(':') => "git+",
        None if has_port && rest.is_empty() => "grpc://",
        None if has_port || (start.trim_matches('.').contains('.') && rest.contains(':')) => {
            "docker://"
        }
        None => return None,
    };
    Some(format!("{prefix}{text}"))
}

impl FromStr for Spec {
    type Err = InvalidSpec;

    fn from_str(text: &str) -> Result<Self, InvalidSpec> {
        if text.is_empty() {
            return Err(InvalidSpec::Empty);
        }
        if text == "-" {
            return Ok(Self::Stdin);
        }
        let schemes = ["docker://", "oci:", "docker-archive:"];
        if schemes.iter().any(|scheme| text.starts_with(scheme)) {
            return Ok(Self::Image(text.parse()?));
        }
        if git::Address::is_one(text) {
            return Ok(Self::Git(text.parse()?));
        }
        match text.split_once("://") {
            Some(("grpc", address)) => Ok(Self::Server(address.trim_end_matches('/').to_owned())),
            Some((scheme, _)) if !scheme.contains('/') => Err(InvalidSpec::UnknownScheme {
                scheme: scheme.to_owned(),
            }),
            _ => Ok(Self::Path(text.into())),
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Image(location) => location.fmt(f),
            Self::Git(address) => address.fmt(f),
            Self::Stdin => f.write_str("standard input"),
            Self::Server(address) => write!(f, "grpc://{address}"),
            Self::Labelled { label, .. } => f.write_str(label),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_without_its_prefix_is_told_from_a_path() {
        for meant in [
            "docker://localhost:5000/catalog",
            "docker://example.com/acme/catalog:v1",
            "grpc://localhost:50051",
        ] {
            let text = meant.split_once("://").unwrap().1;
            assert_eq!(with_likely_prefix(text).unwrap(), meant);
        }
        assert_eq!(with_likely_prefix("git@h:r").unwrap(), "git+git@h:r");
        assert_eq!(with_likely_prefix("git+/r").unwrap(), "git+file:///r");
        for path in ["catalog", "v4.16/buoy", "../a:b", "git+file:///r#main:c"] {
            assert_eq!(with_likely_prefix(path), None, "{path}");
        }
    }
}
