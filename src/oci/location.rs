//! Where an image is, as skopeo writes it.

use std::{fmt, path::PathBuf, str::FromStr};

use oci_client::Reference;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// With the reference as it was written.
    Registry(Box<Reference>, String),
    Layout {
        folder: PathBuf,
        tag: Option<String>,
    },
    /// What `docker load` reads, with the name to give the image.
    Archive { file: PathBuf, name: Option<String> },
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let split = |rest: &str| {
            let (path, name) = rest
                .split_once(':')
                .map_or((rest, None), |(path, name)| (path, Some(name.to_owned())));
            if path.is_empty() {
                Err(format!("{text} names no path"))
            } else {
                Ok((PathBuf::from(path), name.filter(|name| !name.is_empty())))
            }
        };
        if let Some(written) = text.strip_prefix("docker://") {
            let reference = written
                .parse()
                .map_err(|error| format!("{written:?} is not an image reference: {error}"))?;
            Ok(Self::Registry(Box::new(reference), written.to_owned()))
        } else if let Some(rest) = text.strip_prefix("oci:") {
            split(rest).map(|(folder, tag)| Self::Layout { folder, tag })
        } else if let Some(rest) = text.strip_prefix("docker-archive:") {
            split(rest).map(|(file, name)| Self::Archive { file, name })
        } else {
            Err(
                "write docker://REGISTRY/NAME:TAG, oci:DIR[:TAG] or docker-archive:FILE[:NAME]"
                    .to_owned(),
            )
        }
    }
}

impl Location {
    /// What a cluster would pull, if it can.
    pub fn reference(&self) -> Option<&str> {
        match self {
            Self::Registry(_, written) => Some(written),
            Self::Layout { .. } | Self::Archive { .. } => None,
        }
    }

    /// `registry/name@digest`, if it is in a registry.
    pub fn pinned(&self, digest: &str) -> Option<String> {
        let Self::Registry(reference, _) = self else {
            return None;
        };
        Some(format!(
            "{}/{}@{digest}",
            reference.registry(),
            reference.repository()
        ))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, path, name) = match self {
            Self::Registry(_, written) => return write!(f, "docker://{written}"),
            Self::Layout { folder, tag } => ("oci", folder, tag),
            Self::Archive { file, name } => ("docker-archive", file, name),
        };
        write!(f, "{scheme}:{}", path.display())?;
        name.iter().try_for_each(|name| write!(f, ":{name}"))
    }
}
