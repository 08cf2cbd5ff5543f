//! Reads and writes the tar files of `docker save` and `docker load`.

mod read;
mod write;

use serde::{Deserialize, Serialize};

pub use self::{
    read::{ArchiveError, Contents, read},
    write::{check_replaceable, write},
};

/// The file of an archive that lists its images.
const MANIFEST_FILE: &str = "manifest.json";

/// One image in that file. It names blobs by their paths in the archive.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}
