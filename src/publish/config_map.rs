//! Packs a bundle's files for the ConfigMap in which OLM's unpack Job hands them to OLM.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use fs_err as fs;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use serde::Deserialize;

use crate::{
    catalog::annotation,
    document::{self, Scalars},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cause names the file.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0} is a folder, and a bundle's manifests/ and metadata/ may hold only files")]
    Folder(PathBuf),
    #[error("{file}")]
    Annotations {
        file: PathBuf,
        #[source]
        cause: document::Error,
    },
    /// It starts as opm's message does, which is what people search for.
    #[error("bundle files exceeded {limit} bytes limit: packed, they take {size}")]
    TooLarge { size: u64, limit: u64 },
}

pub struct Packing<'a> {
    /// The folder that holds `manifests/` and `metadata/`.
    pub bundle: &'a Path,
    /// The image that they came from, if that is known.
    pub image: Option<&'a str>,
    pub compresses: bool,
    /// The bytes that the packed files may take together.
    pub limit: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AnnotationsFile {
    annotations: HashMap<String, String>,
}

impl Packing<'_> {
    /// Gives a ConfigMap with the files and their annotations, and no name.
    pub fn pack(&self) -> Result<ConfigMap, Error> {
        let mut annotations = BTreeMap::new();
        let mut files = BTreeMap::new();
        for part in ["manifests", "metadata"] {
            let entries = fs::read_dir(self.bundle.join(part))?;
            let paths = entries.map(|entry| Ok(entry?.path()));
            let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
            paths.sort();
            for path in paths {
                if path.is_dir() {
                    return Err(Error::Folder(path));
                } else if path.ends_with("metadata/annotations.yaml") {
                    annotations = annotations_in(&path)?;
                } else {
                    files.insert(free_key(&path, &files), self.content_of(&path)?);
                }
            }
        }
        let (size, limit) = (
            files.values().map(|text| text.len() as u64).sum(),
            self.limit,
        );
        if size > limit {
            return Err(Error::TooLarge { size, limit });
        }

        let mut packed = ConfigMap::default();
        let mut annotate = |key: &str, text: &str| annotations.insert(key.into(), text.into());
        if let Some(image) = self.image {
            annotate("olm.sourceImage", image);
        }
        if self.compresses {
            annotate("olm.contentEncoding", "gzip+base64");
            let binary = |(key, text): (String, String)| (key, ByteString(text.into_bytes()));
            packed.binary_data = Some(files.into_iter().map(binary).collect());
        } else {
            packed.data = Some(files);
        }
        packed.metadata.annotations = Some(annotations);
        Ok(packed)
    }

    fn content_of(&self, path: &Path) -> io::Result<String> {
        if !self.compresses {
            return fs::read_to_string(path);
        }
        // The best level makes sure that a bundle which opm can fit into the limit fits here too.
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(&fs::read(path)?)?;
        Ok(BASE64_STANDARD.encode(encoder.finish()?))
    }
}

/// The file's name in the letters that a key may have. OLM reads no meaning into keys, so a file whose
/// key is taken gets a longer one, where opm would lose the earlier file.
fn free_key(path: &Path, taken: &BTreeMap<String, String>) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_refused = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
    let mut key = name.replace(is_refused, "-");
    while taken.contains_key(&key) {
        key.push('_');
    }
    key
}

/// The annotations that OLM's own unpacking copies to the ConfigMap.
fn annotations_in(file: &Path) -> Result<BTreeMap<String, String>, Error> {
    let invalid = |cause| Error::Annotations {
        file: file.to_owned(),
        cause,
    };
    let text = document::decode(&fs::read(file)?).map_err(invalid)?;
    let mut documents = document::parts(&text).map(|part| part.parse(Scalars::Text));
    let first = documents.find_map(Result::transpose).transpose();
    let stated = match first.map_err(invalid)? {
        Some(document) => document
            .json
            .view::<AnnotationsFile>()
            .value
            .annotations
            .clone(),
        None => HashMap::new(),
    };
    let copy = |key: &str| (key.to_owned(), stated.get(key).cloned().unwrap_or_default());
    Ok(annotation::OF_BUNDLE.into_iter().map(copy).collect())
}
