//! Takes one image out of an archive, which may be compressed as a whole.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err as fs;
use oci_spec::{
    distribution::Reference,
    image::{Digest, MediaType},
};
use serde_json::Value;

use super::{DockerManifest, MANIFEST_FILE};
use crate::{
    disk::Staging,
    oci::{
        Error, Files,
        blob::{self, Blob, Held},
        files::{MAX_BYTES, UnpackError, decompressed},
    },
    wording,
};

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("it is not a whole tar file, as `docker save` writes one, plain or under gzip or zstd")]
    NotTar(#[source] UnpackError),
    #[error(
        "it has no {MANIFEST_FILE}, so it is not from `docker save`; an OCI archive can be unpacked, and given as oci:DIR"
    )]
    NoManifest,
    #[error("its {MANIFEST_FILE} does not list images")]
    InvalidManifest(#[source] serde_json::Error),
    #[error("it lacks {0}")]
    MissingPart(String),
    #[error("its {0} is corrupt: the content has another digest")]
    CorruptPart(String),
    #[error("it holds {choices}; name one, as in docker-archive:FILE:NAME")]
    Choice { choices: String },
    #[error("it holds no image {name:?}, but only {choices}")]
    NoSuchImage { name: String, choices: String },
}

/// The parts of one image. They lie in a scratch folder, which goes with the last of them.
pub struct Contents {
    pub config: Blob,
    pub layers: Vec<Blob>,
}

/// `name` is a tag in the archive, or `@N` for the image at that place. An only image needs no name.
pub fn read(file: &Path, name: Option<&str>, scratch: Staging) -> Result<Contents, Error> {
    let mut files = Files::new(scratch);
    let unpacked = files.apply(fs::File::open(file)?);
    unpacked.map_err(ArchiveError::NotTar)?;
    let files = Arc::new(files);
    let listing = files
        .stored(MANIFEST_FILE)
        .ok_or(ArchiveError::NoManifest)?;
    let images = serde_json::from_slice(&blob::read_json_file(&listing)?);
    let image = choose(images.map_err(ArchiveError::InvalidManifest)?, name)?;

    let part = |name: &String| -> Result<(PathBuf, Blob), Error> {
        let path = files.stored(name);
        let path = path.ok_or_else(|| ArchiveError::MissingPart(name.clone()))?;
        Ok((
            path.clone(),
            Blob::of_layer(Held::new(path, files.clone()))?,
        ))
    };
    let (path, mut config) = part(&image.config)?;
    config.media_type = MediaType::ImageConfig;
    // The configuration is named after its digest, and states those of the layers.
    let stem = Path::new(&image.config).file_stem().unwrap_or_default();
    let stem = stem.to_string_lossy();
    let stated = stem.trim_start_matches("sha256:");
    if stated.len() == 64 && stated != blob::hex_of(&config.digest)? {
        return Err(ArchiveError::CorruptPart(image.config).into());
    }
    let stated: Value = serde_json::from_slice(&blob::read_json_file(&path)?).unwrap_or_default();
    let mut layers = Vec::new();
    for (place, name) in image.layers.iter().enumerate() {
        let (path, layer) = part(name)?;
        if let Some(diff_id) = stated["rootfs"]["diff_ids"][place].as_str() {
            let found = match layer.media_type {
                MediaType::ImageLayer => Ok(layer.digest.clone()),
                _ => diff_id_of(&path),
            };
            if !found.is_ok_and(|found| found.as_ref() == diff_id) {
                return Err(ArchiveError::CorruptPart(name.clone()).into());
            }
        }
        layers.push(layer);
    }
    Ok(Contents { config, layers })
}

fn diff_id_of(layer: &Path) -> io::Result<Digest> {
    let stream = decompressed(fs::File::open(layer)?)?;
    blob::digest_of_stream(stream.take(MAX_BYTES))
}

fn choose(
    mut images: Vec<DockerManifest>,
    name: Option<&str>,
) -> Result<DockerManifest, ArchiveError> {
    let whole = |name: &str| name.parse::<Reference>().ok();
    let is_chosen = |(place, image): &(usize, &DockerManifest)| match name {
        None => images.len() == 1,
        Some(name) => {
            let mut tags = image.repo_tags.iter().flatten();
            name == format!("@{place}")
                || tags.any(|tag| whole(tag).is_some_and(|tag| Some(tag) == whole(name)))
        }
    };
    if let Some((place, _)) = images.iter().enumerate().find(is_chosen) {
        return Ok(images.swap_remove(place));
    }
    let choices = wording::list(images.iter().enumerate().map(|(place, image)| {
        let tag = image.repo_tags.iter().flatten().next();
        tag.cloned().unwrap_or_else(|| format!("@{place}"))
    }));
    Err(match name.map(str::to_owned) {
        Some(name) => ArchiveError::NoSuchImage { name, choices },
        None => ArchiveError::Choice { choices },
    })
}
