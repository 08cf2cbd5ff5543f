//! Finds the catalog or the bundle in an image, and lays it out as a folder in the cache.

use std::{path::Path, time::Duration};

use indexmap::IndexMap;
use serde_json::json;

use crate::{
    catalog::annotation,
    document::to_yaml,
    oci::{self, Files, Image, Lease, Remote},
};

/// Why an image cannot be used as a source.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The image cannot be pulled or unpacked.
    #[error(transparent)]
    Oci(#[from] oci::Error),
    /// The annotations that stand in for a bundle's `metadata/` cannot be written to the cache.
    #[error(transparent)]
    Write(#[from] std::io::Error),
    /// The image holds nothing that olmcat can read.
    #[error(
        "it is neither a catalog nor a bundle: it has no {} label, no index.db and no /manifests",
        annotation::CONFIGS
    )]
    NoContent,
}

impl Error {
    /// How long the registry has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Oci(cause) => cause.retry_after(),
            Self::Write(_) | Self::NoContent => None,
        }
    }
}

pub struct Unpacked {
    /// It lies in the cache.
    pub folder: Lease,
    pub labels: IndexMap<String, String>,
    pub digest: String,
    /// See [`Remote::revision`].
    pub revision: String,
}

/// Pulls the image unless the cache has it.
pub fn unpack(remote: &mut Remote) -> Result<Unpacked, Error> {
    let image = remote.image()?;
    let folder = match remote.cache.folder(&image.digest)? {
        Some(folder) => folder,
        None => {
            let files = remote.files(&image)?;
            let fill = |folder: &Path| extract(&image, &files, folder);
            remote.cache.add_folder(&image.digest, fill)?
        }
    };
    Ok(Unpacked {
        folder,
        labels: image.config.labels,
        digest: image.digest.to_string(),
        revision: image.revision,
    })
}

/// Copies what olmcat can read of the image into `folder`, under the names that a search expects.
fn extract(image: &Image, files: &Files, folder: &Path) -> Result<(), Error> {
    let copy_out = |path: &str, name: &str| Ok(files.copy_out(path, &folder.join(name))?);
    let config = &image.config;
    if let Some(configs) = config.label(annotation::CONFIGS)
        && files.exists(configs)
    {
        return copy_out(configs, "configs");
    }
    if let Some(database) = database_paths(image).iter().find(|path| files.exists(path)) {
        return copy_out(database, "index.db");
    }
    if files.exists("manifests") && files.exists("metadata") {
        copy_out("manifests", "manifests")?;
        return copy_out("metadata", "metadata");
    }
    // The labels of a bundle image repeat its annotations, so they can stand in for `metadata/`.
    if files.exists("manifests") && config.label(annotation::PACKAGE).is_some() {
        copy_out("manifests", "manifests")?;
        let annotations = to_yaml(&json!({"annotations": config.labels}));
        fs_err::create_dir(folder.join("metadata"))?;
        fs_err::write(folder.join("metadata/annotations.yaml"), annotations)?;
        return Ok(());
    }
    match ["configs", "manifests"]
        .iter()
        .find(|path| files.exists(path))
    {
        Some(path) => copy_out(path, "configs"),
        None => Err(Error::NoContent),
    }
}

/// The paths at which the image may hold an opm index, starting with the likeliest.
fn database_paths(image: &Image) -> Vec<String> {
    const USUAL: [&str; 4] = [
        "database/index.db",
        "bundles.db",
        "index.db",
        "catalog/index.db",
    ];
    let config = &image.config;
    let mut paths = Vec::from_iter(config.label(annotation::DATABASE).map(str::to_owned));
    // Old images have no label. They name their database in their command, or use a usual place.
    let words = config
        .command_line()
        .flat_map(|word| word.split([' ', '=']));
    for word in words.filter(|word| word.ends_with(".db")) {
        paths.push(word.to_owned());
        paths.push(format!("{}/{word}", config.working_dir()));
    }
    paths.extend(USUAL.map(str::to_owned));
    paths
}
