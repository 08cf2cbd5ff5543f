//! Images on disk: an OCI layout folder, and the tar file that `docker load` reads.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::{
    blob::{self, Blob},
    build::{Built, header},
};
use crate::catalog::{ValueExt, suggest};

const NAME: &str = "org.opencontainers.image.ref.name";
const MARKER: &str = r#"{"imageLayoutVersion":"1.0.0"}"#;

fn relative(digest: &str) -> anyhow::Result<String> {
    Ok(format!("blobs/sha256/{}", blob::hex_of(digest)?))
}

fn listed(folder: &Path) -> anyhow::Result<Vec<Value>> {
    let path = folder.join("index.json");
    ensure!(
        path.is_file(),
        "{} is not an OCI layout: it has no index.json",
        folder.display()
    );
    let index: Value = serde_json::from_slice(&fs::read(&path)?)
        .with_context(|| format!("{} is not valid JSON", path.display()))?;
    Ok(index["manifests"].items().to_vec())
}

/// The digest of the image with this tag, or of the only one.
pub fn find(folder: &Path, tag: Option<&str>) -> anyhow::Result<String> {
    let images = listed(folder)?;
    let tags = || {
        images
            .iter()
            .filter_map(|image| image["annotations"][NAME].as_str())
    };
    let found = match (&images[..], tag) {
        ([only], None) => Some(only),
        _ => images
            .iter()
            .find(|image| image["annotations"][NAME] == tag.unwrap_or("latest")),
    };
    let found = found.with_context(|| {
        format!(
            "there is no tag {:?}; the tags are {}",
            tag.unwrap_or("latest"),
            suggest::list(tags())
        )
    })?;
    Ok(found["digest"].text().to_owned())
}

/// Its verified path.
pub fn blob(folder: &Path, digest: &str) -> anyhow::Result<PathBuf> {
    let path = folder.join(relative(digest)?);
    blob::verify(&path, digest).map(|()| path)
}

/// Nobody sees the file until it is whole.
fn replace(
    path: &Path,
    fill: impl FnOnce(&mut fs::File) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let path = std::path::absolute(path)?;
    let mut staging = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    fill(staging.as_file_mut())?;
    Ok(staging.persist(&path).map(drop).map_err(io::Error::from)?)
}

fn all_blobs(image: &Built) -> impl Iterator<Item = &Blob> {
    image
        .blobs
        .iter()
        .chain(&image.children)
        .chain([&image.top])
}

/// Adds the image to a layout. Other tags there stay.
pub fn write(folder: &Path, tag: Option<&str>, image: &Built) -> anyhow::Result<()> {
    let is_taken = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(
        !is_taken || folder.join("oci-layout").is_file(),
        "{} holds other files, and is not an OCI layout",
        folder.display()
    );
    let mut images = if folder.join("index.json").exists() {
        listed(folder)?
    } else {
        Vec::new()
    };
    fs::create_dir_all(folder)?;
    fs::write(folder.join("oci-layout"), MARKER)?;
    fs::create_dir_all(folder.join("blobs/sha256"))?;
    for blob in all_blobs(image) {
        replace(&folder.join(relative(&blob.digest)?), |file| {
            Ok(io::copy(&mut blob.open()?, file).map(drop)?)
        })?;
    }
    let (tag, mut descriptor) = (tag.unwrap_or("latest"), image.top.descriptor());
    descriptor["annotations"] = json!({NAME: tag});
    images.retain(|other| other["annotations"][NAME] != tag);
    images.push(descriptor);
    replace(&folder.join("index.json"), |file| {
        Ok(write!(
            file,
            "{}",
            json!({"schemaVersion": 2, "manifests": images})
        )?)
    })
}

/// In both formats at once, as docker itself saves images.
pub fn write_archive(path: &Path, name: Option<&str>, image: &Built) -> anyhow::Result<()> {
    let ([], [layers @ .., config]) = (&image.children[..], &image.blobs[..]) else {
        bail!("a docker archive holds one platform; write to oci:DIR or to a registry instead");
    };
    let layers: Vec<String> = layers
        .iter()
        .map(|layer| relative(&layer.digest))
        .collect::<Result<_, _>>()?;
    let has_tag = |name: &str| {
        name.rsplit('/')
            .next()
            .is_some_and(|last| last.contains(':'))
    };
    let names = Vec::from_iter(name.map(|name| {
        if has_tag(name) {
            name.to_owned()
        } else {
            format!("{name}:latest")
        }
    }));
    let texts = [
        ("oci-layout", MARKER.to_owned()),
        (
            "index.json",
            json!({"schemaVersion": 2, "manifests": [image.top.descriptor()]}).to_string(),
        ),
        (
            "manifest.json",
            json!([{"Config": relative(&config.digest)?, "RepoTags": names, "Layers": layers}])
                .to_string(),
        ),
    ];
    replace(path, |file| {
        let mut archive = tar::Builder::new(file);
        for (name, text) in texts {
            archive.append_data(
                &mut header(tar::EntryType::Regular, 0o644, text.len() as u64),
                name,
                text.as_bytes(),
            )?;
        }
        for blob in all_blobs(image) {
            archive.append_data(
                &mut header(tar::EntryType::Regular, 0o644, blob.size),
                relative(&blob.digest)?,
                blob.open()?,
            )?;
        }
        Ok(archive.finish()?)
    })
}
