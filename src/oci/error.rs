//! Why an image cannot be read or written.
//!
//! The caller names the image, so a message here calls it "it".

use std::{io, path::PathBuf, time::Duration};

use oci_spec::{OciSpecError, image::Digest};

use super::{
    blob::MAX_JSON_BYTES,
    docker_archive::ArchiveError,
    files::UnpackError,
    registry::{ConfError, RegistryError},
};
use crate::{json::Fault, runtime::NoRuntime, tls, wording};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of this machine cannot be read or written. The cause names it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// None of the places for the cache is writable and the user's own.
    #[error("images need a writable folder; name one in OLMCAT_CACHE")]
    NoCache,

    #[error(transparent)]
    Runtime(#[from] NoRuntime),
    /// A certificate or a key for the registry cannot be used.
    #[error(transparent)]
    Tls(#[from] tls::Error),
    /// A `registries.conf` is faulty, or blocks the registry.
    #[error(transparent)]
    Conf(#[from] ConfError),
    /// A request to a registry failed, and trying again did not help.
    #[error(transparent)]
    Registry(#[from] RegistryError),
    /// A registry did not send a blob whole.
    #[error("{digest} did not arrive whole")]
    Download {
        digest: Digest,
        #[source]
        cause: Box<RegistryError>,
    },
    /// The target of a push names a digest.
    #[error("an image is pushed to a tag, not to a digest")]
    PushToDigest,

    /// A digest uses another algorithm than SHA-256.
    #[error("\"{0}\" is not a SHA-256 digest")]
    UnsupportedDigest(Digest),
    /// A layout lacks a blob that its image names.
    #[error("{0} is missing")]
    MissingBlob(Digest),
    /// A blob does not match the digest that it goes by.
    #[error("{0} is corrupt: its content has another digest")]
    CorruptBlob(Digest),
    /// A manifest or a configuration is too large to be read into memory.
    #[error("its manifest or configuration is larger than {} MiB", MAX_JSON_BYTES >> 20)]
    JsonTooLarge,
    /// The `part`, which is the manifest or the configuration, does not parse.
    #[error("its {part} is not JSON")]
    NotJson {
        part: &'static str,
        #[source]
        cause: serde_json::Error,
    },
    /// The manifest is JSON, but its list of layers or of images cannot be read.
    #[error("its manifest is not valid: {fault}")]
    InvalidManifest { fault: Fault },
    /// The `part` names something that has to be fetched by a malformed digest, or by none.
    #[error("its {part} is not valid: {digest:?} is not a digest")]
    InvalidDigest {
        part: &'static str,
        digest: String,
        #[source]
        cause: Box<OciSpecError>,
    },
    /// The manifest is in Docker's first format, or is not that of an image.
    #[error("its manifest lists no layers; schema 1 images must be copied with skopeo first")]
    NoLayers,
    /// The configuration is a list or a scalar.
    #[error("its configuration is not a JSON object")]
    ConfigNotObject,
    /// A field of the configuration of a base has the wrong type.
    #[error("its configuration is not valid: {fault}")]
    InvalidConfig { fault: String },
    /// An image cannot be built on, because its configuration does not describe its layers.
    #[error(
        "its manifest lists {}, but its configuration {diff_ids}",
        wording::count(*.layers, "layer")
    )]
    LayerCount { layers: usize, diff_ids: usize },
    /// An index lists images for other systems only.
    #[error("it holds no Linux image")]
    NoLinuxImage,
    /// A layer is no sound tar stream, or it exceeds a limit.
    #[error("layer {digest} cannot be unpacked")]
    Layer {
        digest: Digest,
        #[source]
        cause: Box<UnpackError>,
    },
    /// A file or a folder cannot be copied out of the image.
    #[error(transparent)]
    Unpack(#[from] UnpackError),

    /// The folder to read has no `index.json`.
    #[error("{} is not an OCI layout: it has no index.json", .0.display())]
    NotALayout(PathBuf),
    /// A layout's `index.json` does not parse.
    #[error("{} is not valid JSON", .file.display())]
    IndexNotJson {
        file: PathBuf,
        #[source]
        cause: serde_json::Error,
    },
    /// A layout's `index.json` is JSON, but does not follow the image specification.
    #[error("{} is not an image index", .file.display())]
    InvalidIndex {
        file: PathBuf,
        #[source]
        cause: serde_json::Error,
    },
    /// A layout has no image with this tag.
    #[error("there is no tag {tag:?}; the tags are {}", wording::list(.tags))]
    NoSuchTag { tag: String, tags: Vec<String> },
    /// The folder to write is in use for something else.
    #[error("{} holds other files, and is not an OCI layout", .0.display())]
    ForeignFolder(PathBuf),

    /// The file to write is in use for something else.
    #[error(
        "{} exists and is not an image archive of olmcat's, so it is left as it is; choose another name",
        .0.display()
    )]
    ForeignFile(PathBuf),
    /// An image for several platforms was to be written as a docker archive.
    #[error("a docker archive holds one platform; write to oci:DIR or to a registry instead")]
    ArchiveOfSeveralPlatforms,
    /// No image can be taken out of a docker archive.
    #[error(transparent)]
    Archive(#[from] ArchiveError),
}

impl Error {
    /// How long the registry has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Registry(cause) => cause.retry_after(),
            Self::Download { cause, .. } => cause.retry_after(),
            _ => None,
        }
    }
}
