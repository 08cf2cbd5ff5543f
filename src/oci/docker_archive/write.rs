//! Writes the tar file that `docker load` reads.
//!
//! Like the files of `docker save`, it is an OCI layout that also has Docker's own `manifest.json`.

use std::{io, path::Path};

use fs_err as fs;
use oci_spec::image::ImageIndex;
use serde_json::json;

use super::{DockerManifest, MANIFEST_FILE};
use crate::{
    disk::Staging,
    oci::{
        Built, Error,
        layer::header,
        layout::{INDEX_FILE, MARKER_FILE, MARKER_TEXT, blob_name},
    },
};

/// An archive that starts with these entries is olmcat's own, since docker and skopeo put the blobs first.
const FIRST_ENTRIES: [&str; 3] = [MARKER_FILE, INDEX_FILE, MANIFEST_FILE];

/// Fails if `path` holds anything but an empty file or an archive that olmcat wrote.
pub fn check_replaceable(path: &Path) -> Result<(), Error> {
    let Ok(metadata) = path.metadata() else {
        return Ok(());
    };
    let is_own = || first_entries(path).is_ok_and(|names| names == FIRST_ENTRIES);
    if metadata.is_file() && (metadata.len() == 0 || is_own()) {
        return Ok(());
    }
    Err(Error::ForeignFile(path.to_owned()))
}

fn first_entries(path: &Path) -> io::Result<Vec<String>> {
    let mut archive = tar::Archive::new(fs::File::open(path)?);
    let mut names = Vec::new();
    for entry in archive.entries()?.take(FIRST_ENTRIES.len()) {
        names.push(String::from_utf8_lossy(&entry?.path_bytes()).into_owned());
    }
    Ok(names)
}

/// Writes the archive at `path`. `docker load` will give the image this `name`.
pub fn write(path: &Path, name: Option<&str>, image: &Built) -> Result<(), Error> {
    const STAGED: &str = "archive";
    let mut index = ImageIndex::default();
    index.set_manifests(vec![image.top.descriptor()]);
    let first_texts = [
        MARKER_TEXT.to_owned(),
        json!(index).to_string(),
        json!([docker_manifest(name, image)?]).to_string(),
    ];
    check_replaceable(path)?;

    // If the path is a link, the file that it leads to is replaced.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let staging = Staging::inside(path.parent().unwrap_or(&path))?;
    let mut archive = tar::Builder::new(staging.create(STAGED)?);
    let file_header = |size: u64| header(tar::EntryType::Regular, 0o644, size);
    for (name, text) in FIRST_ENTRIES.into_iter().zip(first_texts) {
        archive.append_data(&mut file_header(text.len() as u64), name, text.as_bytes())?;
    }
    for blob in image.all_blobs() {
        let name = blob_name(&blob.digest)?;
        archive.append_data(&mut file_header(blob.size), name, blob.open()?)?;
    }
    archive.finish()?;
    Ok(staging.put(STAGED, &path)?)
}

fn docker_manifest(name: Option<&str>, image: &Built) -> Result<DockerManifest, Error> {
    let (config, layers) = match image.blobs.split_last() {
        Some(parts) if image.children.is_empty() => parts,
        _ => return Err(Error::ArchiveOfSeveralPlatforms),
    };
    let layers = layers.iter().map(|layer| blob_name(&layer.digest));
    Ok(DockerManifest {
        config: blob_name(&config.digest)?,
        repo_tags: Some(name.map(with_tag).into_iter().collect()),
        layers: layers.collect::<Result<_, _>>()?,
    })
}

/// Adds `:latest` to a name that has no tag. A colon before the last slash is that of a port.
fn with_tag(name: &str) -> String {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    if last_part.contains(':') {
        name.to_owned()
    } else {
        format!("{name}:latest")
    }
}
