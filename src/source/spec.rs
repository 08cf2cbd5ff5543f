//! How a source is written on the command line.

use std::{fmt, path::PathBuf, str::FromStr};

use crate::oci::Location;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spec {
    Path(PathBuf),
    Stdin,
    Image(Location),
    /// `HOST:PORT`.
    Server(String),
    /// A path that findings call by another name.
    Labelled {
        path: PathBuf,
        label: String,
    },
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            _ if text == "-" => Ok(Self::Stdin),
            _ if text.starts_with("docker://") || text.starts_with("oci:") => {
                text.parse().map(Self::Image)
            }
            Some(("grpc", address)) => Ok(Self::Server(address.trim_end_matches('/').to_owned())),
            Some((scheme, _)) if !scheme.contains('/') => Err(
                "a source is a folder, a file, `-`, docker://IMAGE, oci:DIR or grpc://HOST:PORT"
                    .to_owned(),
            ),
            _ if text.is_empty() => Err("a source cannot be empty".to_owned()),
            _ => Ok(Self::Path(text.into())),
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Image(location) => location.fmt(f),
            Self::Stdin => f.write_str("standard input"),
            Self::Server(address) => write!(f, "grpc://{address}"),
            Self::Labelled { label, .. } => f.write_str(label),
        }
    }
}
