//! A source that has been made available. Fetching is done once; searching can be repeated.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;

use super::{
    Options, Spec,
    file::File,
    image,
    sniff::{Content, sniff},
};
use crate::document;

#[derive(Clone)]
pub struct Root {
    pub label: String,
    pub(super) place: Place,
    /// The reference that it was pulled by.
    pub(super) image: String,
}

#[derive(Clone)]
pub(super) enum Place {
    Path(PathBuf),
    Memory(Arc<File>),
    Server(String),
}

impl Root {
    pub fn open(spec: &Spec, options: &Options) -> anyhow::Result<Self> {
        let label = spec.to_string();
        let place = match spec {
            Spec::Path(path) if is_pipe(path) => in_memory(&label, std::fs::File::open(path)?)?,
            Spec::Path(path) | Spec::Labelled { path, .. } => Place::Path(path.clone()),
            Spec::Image(location) => {
                let folder = image::unpack(location, &options.registry)
                    .with_context(|| format!("cannot read {label}"))?;
                let database = Some(folder.join("index.db")).filter(|database| database.is_file());
                let image = location.reference().unwrap_or_default().to_owned();
                return Ok(Self {
                    label,
                    place: Place::Path(database.unwrap_or(folder)),
                    image,
                });
            }
            Spec::Stdin => in_memory(&label, std::io::stdin())?,
            Spec::Server(address) => Place::Server(address.clone()),
        };
        Ok(Self {
            label,
            place,
            image: String::new(),
        })
    }

    pub fn in_memory(label: String, bytes: Vec<u8>) -> Self {
        Self {
            place: Place::Memory(File::in_memory(&label, bytes).into()),
            label,
            image: String::new(),
        }
    }

    /// Its content, if it is a catalog template.
    pub fn template(&self) -> anyhow::Result<Option<serde_json::Value>> {
        /// A template names images instead of holding their content.
        const LARGEST: u64 = 4 << 20;
        let file = match &self.place {
            Place::Memory(file) => file.clone(),
            Place::Path(path) if path.is_file() => {
                File::on_disk(path.clone(), &self.label, &path.metadata()?).into()
            }
            _ => return Ok(None),
        };
        if file.len > LARGEST || !matches!(sniff(&file, true), Content::Template) {
            return Ok(None);
        }
        let bytes = file
            .read()
            .with_context(|| format!("cannot read {}", self.label))?;
        let first =
            document::decode(&bytes).and_then(|text| document::parse(&text).next().transpose());
        Ok(first
            .with_context(|| self.label.clone())?
            .map(|document| document.json.to_value()))
    }

    /// Where it lies on disk.
    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::Path(path) => Some(path),
            Place::Memory(_) | Place::Server(_) => None,
        }
    }
}

/// The shell's `<(…)`, which always has a writer. A named FIFO may never get one.
fn is_pipe(path: &Path) -> bool {
    (path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") || path == "/dev/stdin")
        && path.exists()
}

fn in_memory(label: &str, mut reader: impl Read) -> anyhow::Result<Place> {
    let mut bytes = Vec::new();
    reader
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {label}"))?;
    Ok(Place::Memory(File::in_memory(label, bytes).into()))
}
