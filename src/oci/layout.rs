//! Reads and writes images in an OCI layout, which is a folder with blobs and an index of tags.

use std::{
    collections::HashMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

use fs_err as fs;
use oci_spec::image::{ANNOTATION_REF_NAME, Descriptor, Digest, SCHEMA_VERSION};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Built, Error, blob,
    views::{self, view},
};
use crate::disk::Staging;

/// The tag that is meant if the user names none.
pub const DEFAULT_TAG: &str = "latest";
/// The file that lists the images of a layout, with their tags.
pub const INDEX_FILE: &str = "index.json";
/// The file that marks a folder as a layout.
pub const MARKER_FILE: &str = "oci-layout";
pub const MARKER_TEXT: &str = r#"{"imageLayoutVersion":"1.0.0"}"#;

/// A layout's `index.json`. Other tools write to it too, so what they wrote is kept as it is.
#[derive(Deserialize, Serialize)]
struct TagIndex {
    #[serde(flatten)]
    other_fields: Map<String, Value>,
    /// The descriptors of the images. Tools in Go write `null` if there are none.
    manifests: Option<Vec<Value>>,
}

impl TagIndex {
    fn empty() -> Self {
        Self {
            other_fields: Map::from_iter([("schemaVersion".to_owned(), SCHEMA_VERSION.into())]),
            manifests: None,
        }
    }

    fn read(folder: &Path) -> Result<Self, Error> {
        let file = folder.join(INDEX_FILE);
        if !file.is_file() {
            return Err(Error::NotALayout(folder.to_owned()));
        }
        serde_json::from_slice(&fs::read(&file)?).map_err(|cause| match cause.is_data() {
            true => Error::InvalidIndex { file, cause },
            false => Error::IndexNotJson { file, cause },
        })
    }

    /// Points `tag` at `image`, and no longer at the image that had it.
    fn set_tag(&mut self, tag: &str, mut image: Descriptor) {
        let manifests = self.manifests.get_or_insert_default();
        manifests.retain(|entry| tag_in(entry).as_deref() != Some(tag));
        let annotations = HashMap::from([(ANNOTATION_REF_NAME.to_owned(), tag.to_owned())]);
        image.set_annotations(Some(annotations));
        manifests.push(json!(image));
    }
}

/// Reads just the annotations of an entry, so that a fault in one entry hides no other image.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotated {
    annotations: HashMap<String, String>,
}

fn tag_in(entry: &Value) -> Option<String> {
    let mut annotated = view::<Annotated>(entry);
    annotated.annotations.remove(ANNOTATION_REF_NAME)
}

/// Finds the digest of the image with this tag. With no tag, it finds the only image, or else `latest`.
pub fn find(folder: &Path, tag: Option<&str>) -> Result<Digest, Error> {
    let entry: views::Descriptor = view(&find_entry(folder, tag)?);
    entry.digest_in("entry in index.json")
}

/// The tag of the image that [`find`] gives.
pub fn tag_of(folder: &Path, tag: Option<&str>) -> Option<String> {
    tag_in(&find_entry(folder, tag).ok()?)
}

fn find_entry(folder: &Path, tag: Option<&str>) -> Result<Value, Error> {
    let index = TagIndex::read(folder)?;
    let entries: Vec<Value> = index.manifests.into_iter().flatten().collect();
    if let ([only], None) = (&entries[..], tag) {
        return Ok(only.clone());
    }
    let tag = tag.unwrap_or(DEFAULT_TAG);
    let has_tag = |entry: &&Value| tag_in(entry).as_deref() == Some(tag);
    match entries.iter().find(has_tag) {
        Some(entry) => Ok(entry.clone()),
        None => Err(Error::NoSuchTag {
            tag: tag.to_owned(),
            tags: entries.iter().filter_map(tag_in).collect(),
        }),
    }
}

/// The path of a blob, relative to the layout.
pub fn blob_name(digest: &Digest) -> Result<String, Error> {
    Ok(format!("blobs/sha256/{}", blob::hex_of(digest)?))
}

/// The path of a blob, whose content has been checked against its digest.
pub fn verified_blob(folder: &Path, digest: &Digest) -> Result<PathBuf, Error> {
    let path = folder.join(blob_name(digest)?);
    blob::verify(&path, digest)?;
    Ok(path)
}

/// Adds the image to a layout. Other tags there stay, also those that other processes write meanwhile.
pub fn write(folder: &Path, tag: Option<&str>, image: &Built) -> Result<(), Error> {
    fs::create_dir_all(folder)?;
    let lock = fs::File::open(folder)?;
    // Some network file systems have no locks. One writer at a time works there too.
    let _ = lock.lock();

    let marker = folder.join(MARKER_FILE);
    if !marker.is_file() && fs::read_dir(folder)?.next().is_some() {
        return Err(Error::ForeignFolder(folder.to_owned()));
    }
    let mut index = match folder.join(INDEX_FILE).exists() {
        true => TagIndex::read(folder)?,
        false => TagIndex::empty(),
    };
    // The marker is empty if an earlier writer was killed just after it made the file.
    if !marker.metadata().is_ok_and(|found| found.len() > 0) {
        fs::write(marker, MARKER_TEXT)?;
    }

    fs::create_dir_all(folder.join("blobs/sha256"))?;
    let staging = Staging::inside(folder)?;
    for blob in image.all_blobs() {
        let path = folder.join(blob_name(&blob.digest)?);
        replace(&staging, &path, blob.open()?)?;
    }
    // The tag moves last, so that it never points at an image that is not whole.
    index.set_tag(tag.unwrap_or(DEFAULT_TAG), image.top.descriptor());
    let text = json!(index).to_string();
    replace(&staging, &folder.join(INDEX_FILE), text.as_bytes())?;
    Ok(())
}

/// Writes a file in such a way that nobody sees it until it is whole.
fn replace(staging: &Staging, path: &Path, mut content: impl Read) -> io::Result<()> {
    const NAME: &str = "next";
    io::copy(&mut content, &mut staging.create(NAME)?)?;
    staging.put(NAME, path)
}
