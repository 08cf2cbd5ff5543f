//! Parses where an image is, in the notation that skopeo uses.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use oci_spec::distribution::{ParseError, Reference};

use super::{Error, docker_archive, layout};

/// Where an image is. It is displayed as the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// `docker://REFERENCE`. The text is the reference as it was written, with no defaults filled in.
    Registry(Box<Reference>, String),
    /// `oci:DIR[:TAG]`, a folder in the OCI image layout.
    Layout {
        folder: PathBuf,
        tag: Option<String>,
    },
    /// `docker-archive:FILE[:NAME]`, a file of `docker save` or for `docker load`.
    Archive { file: PathBuf, name: Option<String> },
}

/// Why a text names no image. A message includes its cause, because a usage error shows no chain.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LocationError {
    /// The text starts with none of the known schemes.
    #[error("write docker://REGISTRY/NAME:TAG, oci:DIR[:TAG] or docker-archive:FILE[:NAME]")]
    UnknownScheme,
    /// No path follows the scheme.
    #[error("{0} names no path")]
    NoPath(String),
    /// The reference holds a login, which no message may quote.
    #[error("an image's name cannot hold a login; log in with docker or podman")]
    Login,
    /// What follows `docker://` does not parse.
    #[error(
        "{written:?} is not an image reference: {cause}; write HOST/NAME:TAG, with NAME in lower case"
    )]
    InvalidReference { written: String, cause: ParseError },
    /// A layout cannot hold this tag.
    #[error(
        "{0:?} is not a valid tag: use letters and digits, with single `.`, `-` or `_` between them"
    )]
    InvalidTag(String),
    /// The name to give an image does not parse.
    #[error("{name:?} is not an image name: {cause}")]
    InvalidName { name: String, cause: ParseError },
    /// The name to give an image has letters that other tools refuse.
    #[error("{0:?} is not an image name: it holds more than ASCII")]
    NotAscii(String),
    /// The name to give an image has a digest.
    #[error("an image is written to a tag, not to a digest")]
    Digest,
}

impl FromStr for Location {
    type Err = LocationError;

    fn from_str(text: &str) -> Result<Self, LocationError> {
        let path_and_name = |rest: &str| {
            let (path, name) = rest.split_once(':').unwrap_or((rest, ""));
            if path.is_empty() {
                return Err(LocationError::NoPath(text.to_owned()));
            }
            let name = (!name.is_empty()).then(|| name.to_owned());
            Ok((PathBuf::from(path), name))
        };
        if let Some(written) = text.strip_prefix("docker://") {
            Self::in_registry(written)
        } else if let Some(rest) = text.strip_prefix("oci:") {
            let (folder, tag) = path_and_name(rest)?;
            Ok(Self::Layout { folder, tag })
        } else if let Some(rest) = text.strip_prefix("docker-archive:") {
            let (file, name) = path_and_name(rest)?;
            Ok(Self::Archive { file, name })
        } else {
            Err(LocationError::UnknownScheme)
        }
    }
}

impl Location {
    /// Parses a reference that has no scheme, such as `quay.io/acme/catalog:v1`.
    pub fn in_registry(written: &str) -> Result<Self, LocationError> {
        let written = written.to_owned();
        match written.parse() {
            Ok(reference) => Ok(Self::Registry(Box::new(reference), written)),
            Err(_) if written.split('@').skip(1).any(|rest| rest.contains('/')) => {
                Err(LocationError::Login)
            }
            Err(cause) => Err(LocationError::InvalidReference { written, cause }),
        }
    }

    /// Parses a target. Unlike `parse`, it refuses a name that other tools would not read back.
    pub fn for_writing(text: &str) -> Result<Self, LocationError> {
        let location = text.parse()?;
        match &location {
            Self::Layout { tag: Some(tag), .. } if !is_layout_tag(tag) => {
                return Err(LocationError::InvalidTag(tag.clone()));
            }
            Self::Archive {
                name: Some(name), ..
            }
            | Self::Registry(_, name) => check_name(name)?,
            _ => {}
        }
        Ok(location)
    }

    /// Fails if writing here would replace a file that is no image of olmcat's.
    pub fn check_writable(&self) -> Result<(), Error> {
        match self {
            Self::Archive { file, .. } => docker_archive::check_replaceable(file),
            Self::Layout { .. } | Self::Registry(..) => Ok(()),
        }
    }

    /// Whether writing here would make the image at `other` unreachable.
    ///
    /// That happens only on disk, because a registry still serves the old image by its digest.
    pub fn replaces(&self, other: &Self) -> bool {
        if let (Self::Archive { file, .. }, Self::Archive { file: source, .. }) = (self, other) {
            return is_same_path(file, source);
        }
        let Self::Layout { folder, tag } = self else {
            return false;
        };
        let Self::Layout {
            folder: other_folder,
            tag: other_tag,
        } = other
        else {
            return false;
        };
        let tag = tag.as_deref().unwrap_or(layout::DEFAULT_TAG);
        is_same_path(folder, other_folder)
            && layout::tag_of(other_folder, other_tag.as_deref()).as_deref() == Some(tag)
    }

    /// The reference that a cluster would pull, if the image is in a registry.
    pub fn reference(&self) -> Option<&str> {
        match self {
            Self::Registry(_, written) => Some(written),
            Self::Layout { .. } | Self::Archive { .. } => None,
        }
    }

    /// The reference `registry/name@digest`, if the image is in a registry.
    pub fn pinned(&self, digest: &str) -> Option<String> {
        let Self::Registry(reference, _) = self else {
            return None;
        };
        let registry = reference.registry();
        let repository = reference.repository();
        Some(format!("{registry}/{repository}@{digest}"))
    }
}

fn is_same_path(one: &Path, other: &Path) -> bool {
    match (one.canonicalize(), other.canonicalize()) {
        (Ok(one), Ok(other)) => one == other,
        _ => false,
    }
}

/// Whether `tag` fits the grammar of `org.opencontainers.image.ref.name` in the image specification.
fn is_layout_tag(tag: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let is_separator =
        |between: &str| ["", "-", "--", ".", "_", ":", "@", "+", "/"].contains(&between);
    tag.starts_with(is_alphanumeric)
        && tag.ends_with(is_alphanumeric)
        && tag.split(is_alphanumeric).all(is_separator)
}

fn check_name(name: &str) -> Result<(), LocationError> {
    let reference: Reference = name.parse().map_err(|cause| LocationError::InvalidName {
        name: name.to_owned(),
        cause,
    })?;
    if reference.digest().is_some() {
        return Err(LocationError::Digest);
    }
    if !name.is_ascii() {
        return Err(LocationError::NotAscii(name.to_owned()));
    }
    Ok(())
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, path, name) = match self {
            Self::Registry(_, written) => return write!(f, "docker://{written}"),
            Self::Layout { folder, tag } => ("oci", folder, tag),
            Self::Archive { file, name } => ("docker-archive", file, name),
        };
        write!(f, "{scheme}:{}", path.display())?;
        if let Some(name) = name {
            write!(f, ":{name}")?;
        }
        Ok(())
    }
}
