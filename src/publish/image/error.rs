//! Why a catalog image cannot be made.

use std::{io, path::PathBuf};

use crate::{
    index, load,
    oci::{self, BinaryError, LocationError},
    publish::{catalog, opm_cache},
    source,
};

const HOW_TO_GET_A_SERVER: &str = "give a static Linux build with --binary \
    (RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target x86_64-unknown-linux-gnu), \
    or an olmcat image with --base";

/// Each `target`, `base` and `location` names an image as the user would write it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The target is a file that must not be replaced.
    #[error(transparent)]
    TargetInUse(oci::Error),
    /// Writing the target would make a source unreachable.
    #[error("{target} is one of the sources, so nothing was written; choose another tag")]
    TargetIsSource { target: String },
    /// The finished image cannot be written.
    #[error("cannot write {target}")]
    Write {
        target: String,
        #[source]
        cause: oci::Error,
    },

    /// No binary was named, and the system does not say which file is running.
    #[error("cannot find this program's file")]
    OwnFile(#[source] io::Error),
    /// A binary is no static Linux executable.
    #[error("{} would not start in the image: {cause}; {HOW_TO_GET_A_SERVER}", .path.display())]
    UnusableBinary { path: PathBuf, cause: BinaryError },
    /// A binary is that of another program.
    #[error("{} would not start in the image: it is not olmcat; {HOW_TO_GET_A_SERVER}", .0.display())]
    NotOlmcat(PathBuf),
    /// An image has room for only one binary for each platform.
    #[error("two binaries are for {architecture}")]
    DuplicateBinary { architecture: String },
    /// The base cannot be pulled or unpacked.
    #[error("cannot read the base, {base}")]
    UnreadableBase {
        base: String,
        #[source]
        cause: oci::Error,
    },
    /// The catalog of the base would be mixed with the new one.
    #[error(
        "{base} already holds a catalog in {}; build on an image without one",
        super::CONFIGS
    )]
    BaseHasCatalog { base: String },
    /// No platform of the base has olmcat, or a binary that could be added.
    #[error(
        "{base} holds no olmcat, and there is no binary for {}; {HOW_TO_GET_A_SERVER}",
        .architectures.join(" or ")
    )]
    NoServer {
        base: String,
        architectures: Vec<String>,
    },

    /// The template gives no valid image name for one of the bundles.
    #[error(transparent)]
    InvalidBundleImage(LocationError),
    /// The template gives two bundles the same image name.
    #[error(
        "{first} and {second} would both be pushed to {location}; put {{package}} and {{version}} in the template"
    )]
    SameBundleImage {
        first: String,
        second: String,
        location: String,
    },
    /// The image of a bundle cannot be pushed.
    #[error("cannot push {location}")]
    PushBundle {
        location: String,
        #[source]
        cause: oci::Error,
    },

    /// There is no place in which to put the catalog's files together.
    #[error("cannot make a temporary folder")]
    TemporaryFolder(#[source] io::Error),
    /// The temporary file of a layer cannot be written.
    #[error(transparent)]
    Layer(#[from] io::Error),
    /// The catalog's files cannot be written.
    #[error(transparent)]
    Catalog(#[from] catalog::Error),
    #[error("cannot write the cache for opm, which --no-opm-cache leaves out")]
    OpmCache(#[source] opm_cache::Error),
    /// The catalog's files cannot be opened again.
    #[error(transparent)]
    Source(#[from] source::Error),
    /// The image's own index cannot be built.
    #[error(transparent)]
    Load(#[from] load::Error),
    /// The index of the sources cannot be read, or that of the image cannot be stored.
    #[error(transparent)]
    Index(#[from] index::Error),
}
