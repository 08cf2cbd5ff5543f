//! A source that has been made available. Fetching is done once; searching can be repeated.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;

use super::{Options, Spec, file::File};

#[derive(Clone)]
pub struct Root {
    pub label: String,
    pub(super) place: Place,
}

#[derive(Clone)]
pub(super) enum Place {
    Path(PathBuf),
    Memory(Arc<File>),
    Server(String),
}

impl Root {
    pub fn open(spec: &Spec, _options: &Options) -> anyhow::Result<Self> {
        let label = spec.to_string();
        let place = match spec {
            Spec::Path(path) if is_pipe(path) => in_memory(&label, std::fs::File::open(path)?)?,
            Spec::Path(path) | Spec::Labelled { path, .. } => Place::Path(path.clone()),
            Spec::Stdin => in_memory(&label, std::io::stdin())?,
            Spec::Server(address) => Place::Server(address.clone()),
        };
        Ok(Self { label, place })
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
    (path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") || path == "/dev/stdin") && path.exists()
}

fn in_memory(label: &str, mut reader: impl Read) -> anyhow::Result<Place> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).with_context(|| format!("cannot read {label}"))?;
    Ok(Place::Memory(File::in_memory(label, bytes).into()))
}
