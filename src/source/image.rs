//! Finds the catalog or the bundle in an image, and lays it out as a folder in the cache.

use std::path::{Path, PathBuf};

use anyhow::bail;
use serde_json::json;

use crate::{
    catalog::{ValueExt, annotation},
    document::to_yaml,
    oci::{self, Files, Image, Location, Remote},
};

pub fn unpack(location: &Location, options: &oci::Options) -> anyhow::Result<PathBuf> {
    let remote = Remote::open(location, options)?;
    let image = remote.image()?;
    oci::cached_folder(&image.digest, |folder| {
        extract(&image, &Files::of(&remote.layers(&image)?)?, folder)
    })
}

fn extract(image: &Image, files: &Files, folder: &Path) -> anyhow::Result<()> {
    let config = &image.config["config"];
    let label = |key: &str| config["Labels"][key].as_str();
    let is_bundle = || {
        files.exists("manifests")
            && (files.exists("metadata") || label(annotation::PACKAGE).is_some())
    };
    if let Some(configs) = label(annotation::CONFIGS).filter(|path| files.exists(path)) {
        return files.copy_out(configs, &folder.join("configs"));
    }
    // Old images have no label, and name their database in their command, or use a well-known place.
    let words = ["Entrypoint", "Cmd"]
        .into_iter()
        .flat_map(|key| config[key].items())
        .flat_map(|word| word.text().split([' ', '=']));
    let named = words.filter(|word| word.ends_with(".db")).flat_map(|word| {
        [
            word.to_owned(),
            format!("{}/{word}", config["WorkingDir"].text()),
        ]
    });
    let usual = [
        "database/index.db",
        "bundles.db",
        "index.db",
        "catalog/index.db",
    ]
    .map(str::to_owned);
    if let Some(database) = label(annotation::DATABASE)
        .map(str::to_owned)
        .into_iter()
        .chain(named)
        .chain(usual)
        .find(|path| files.exists(path))
    {
        return files.copy_out(&database, &folder.join("index.db"));
    }
    if is_bundle() {
        files.copy_out("manifests", &folder.join("manifests"))?;
        if files.exists("metadata") {
            return files.copy_out("metadata", &folder.join("metadata"));
        }
        std::fs::create_dir(folder.join("metadata"))?;
        return Ok(std::fs::write(
            folder.join("metadata/annotations.yaml"),
            to_yaml(&json!({"annotations": config["Labels"]})),
        )?);
    }
    match ["configs", "manifests"]
        .into_iter()
        .find(|path| files.exists(path))
    {
        Some(path) => files.copy_out(path, &folder.join("configs")),
        None => bail!(
            "it is neither a catalog nor a bundle: it has no {} label, no index.db and no /manifests",
            annotation::CONFIGS
        ),
    }
}
