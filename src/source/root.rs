//! Makes a source available: pulls an image, or reads a pipe to its end. That is done once, and the
//! result can then be searched any number of times.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;

use super::{
    Error, Options, Spec,
    file::File,
    image,
    sniff::{Content, sniff},
};
use crate::{
    document,
    finding::Finding,
    oci::{Lease, Location, Remote},
};

/// A source that is ready to be searched.
#[derive(Clone)]
pub struct Root {
    /// Its name in messages, which is the source as the user wrote it.
    pub label: String,
    pub(super) place: Place,
    /// The reference that it was pulled by, if it is an image in a registry.
    pub(super) image: String,
    /// The labels of the image that it was unpacked from.
    pub(super) labels: IndexMap<String, String>,
    /// Where in the cache that image was unpacked.
    unpacked: Option<Arc<Lease>>,
    /// The text of the template that it was expanded from.
    template: Option<String>,
    /// That of a git source holds its files.
    spec: Spec,
    /// What was found while it was made available.
    pub(super) findings: Vec<Finding>,
}

/// Where the content of a source is to be found.
#[derive(Clone)]
pub(super) enum Place {
    /// A file or a folder, which for an image lies in the cache.
    Path(PathBuf),
    /// What came through a pipe, or what a template was expanded to.
    Memory(Arc<File>),
    /// The `HOST:PORT` of a running registry server.
    Server(String),
    /// Nothing has been fetched yet.
    Unopened,
}

impl Root {
    /// Fetches whatever has to be fetched. Whether a path exists is found out only by searching it.
    pub fn open(spec: &Spec, options: &Options) -> Result<Self, Error> {
        let label = spec.to_string();
        let place = match spec {
            Spec::Path(path) if is_pipe(path) => {
                let pipe = std::fs::File::open(path).map_err(Error::unreadable(&label))?;
                in_memory(&label, pipe)?
            }
            Spec::Path(path) | Spec::Labelled { path, .. } => Place::Path(path.clone()),
            Spec::Image(location) => {
                let remote = Remote::open(location, &options.registry).map_err(image::Error::from);
                return match remote.and_then(|mut remote| image::unpack(&mut remote)) {
                    Ok(unpacked) => Ok(Self::of_image(location, unpacked, options)),
                    Err(cause) => Err(Error::Image {
                        label,
                        cause: cause.into(),
                    }),
                };
            }
            Spec::Git(address) => {
                let address = address.fetched(options).map_err(Error::git(address))?;
                let place = address.local_path().map_or(Place::Unopened, Place::Path);
                return Ok(Self {
                    findings: address.omissions(),
                    ..Self::at(&Spec::Git(address), place)
                });
            }
            Spec::Stdin => in_memory(&label, std::io::stdin())?,
            Spec::Server(address) => Place::Server(address.clone()),
        };
        Ok(Self::at(spec, place))
    }

    pub(super) fn of_image(
        location: &Location,
        unpacked: image::Unpacked,
        options: &Options,
    ) -> Self {
        let folder = &unpacked.folder.path;
        let database = Some(folder.join("index.db")).filter(|database| database.is_file());
        let place = Place::Path(database.unwrap_or_else(|| folder.clone()));
        let image = match options.pins_images {
            true => location.pinned(&unpacked.digest).unwrap_or_default(),
            false => location.reference().unwrap_or_default().to_owned(),
        };
        Self {
            image,
            labels: unpacked.labels,
            unpacked: Some(unpacked.folder.into()),
            ..Self::at(&Spec::Image(location.clone()), place)
        }
    }

    /// Stands in for a source until a [`Feed`](super::Feed) has opened it.
    pub fn unopened(spec: &Spec) -> Self {
        Self::at(spec, Place::Unopened)
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.place, Place::Unopened)
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    fn at(spec: &Spec, place: Place) -> Self {
        Self {
            label: spec.to_string(),
            spec: spec.clone(),
            place,
            image: String::new(),
            labels: IndexMap::new(),
            unpacked: None,
            template: None,
            findings: Vec::new(),
        }
    }

    /// A source that is one file with these `bytes`.
    #[cfg(any(test, fuzzing))]
    pub fn in_memory(label: String, bytes: Vec<u8>) -> Self {
        let place = Place::Memory(File::in_memory(&label, bytes).into());
        Self {
            label,
            ..Self::at(&Spec::Stdin, place)
        }
    }

    /// Makes a source of the `catalog` that this source's `template` was expanded to.
    ///
    /// `findings` are about the bundles that the template names.
    pub fn expanded(&self, template: &str, catalog: Vec<u8>, findings: Vec<Finding>) -> Self {
        let label = format!("{} (expanded)", self.label);
        let place = Place::Memory(File::in_memory(&label, catalog).into());
        Self {
            label,
            findings,
            template: Some(template.to_owned()),
            ..Self::at(&self.spec, place)
        }
    }

    /// Makes its path absolute, so that it survives the working folder being removed and made again.
    ///
    /// Its label stays as it was typed.
    pub fn make_absolute(&mut self) -> std::io::Result<()> {
        if let Place::Path(path) = &mut self.place {
            *path = std::path::absolute(&path)?;
        }
        match &self.spec {
            Spec::Path(path) if !is_pipe(path) => {
                self.spec = Spec::Labelled {
                    path: std::path::absolute(path)?,
                    label: self.spec.to_string(),
                };
            }
            // Each kind is named, so that the compiler asks about a new one.
            Spec::Path(_)
            | Spec::Labelled { .. }
            | Spec::Stdin
            | Spec::Image(_)
            | Spec::Git(_)
            | Spec::Server(_) => {}
        }
        Ok(())
    }

    /// Gives what to open again, if it is a template that was edited or an image whose copy is damaged.
    pub fn outdated(&self) -> Option<&Spec> {
        let unpacked = self.unpacked.as_deref();
        let is_damaged = unpacked.is_some_and(|folder| !folder.is_intact());
        (is_damaged || self.has_edited_template()).then_some(&self.spec)
    }

    fn has_edited_template(&self) -> bool {
        if self.template.is_none() || self.watched_path().is_none() {
            return false;
        }
        match Self::open(&self.spec, &Options::default()).and_then(|root| root.template()) {
            Ok(text) => text != self.template,
            Err(_) => true,
        }
    }

    /// Gives its text if it is a catalog template, which the caller must then expand.
    pub fn template(&self) -> Result<Option<String>, Error> {
        /// A template names images instead of holding their content, so a larger file is not looked at.
        const LARGEST: u64 = 4 << 20;
        let label = &self.label;
        let file = match &self.place {
            Place::Memory(file) => file.clone(),
            Place::Path(path) if path.is_file() => {
                let metadata = path.metadata().map_err(Error::unreadable(label))?;
                File::on_disk(path.clone(), label, &metadata).into()
            }
            _ => return Ok(None),
        };
        if file.len > LARGEST || !matches!(sniff(&file, true), Content::Template) {
            return Ok(None);
        }
        let bytes = file.read().map_err(Error::unreadable(label))?;
        let text = document::decode(&bytes).map_err(|cause| Error::TemplateNotText {
            label: label.clone(),
            cause,
        })?;
        Ok(Some(text))
    }

    /// The file or folder that `--watch` follows. For a template it is the template's own file.
    pub fn watched_path(&self) -> Option<&Path> {
        match &self.spec {
            Spec::Path(path) | Spec::Labelled { path, .. } => (!is_pipe(path)).then_some(path),
            Spec::Stdin | Spec::Image(_) | Spec::Git(_) | Spec::Server(_) => None,
        }
    }

    /// The file or folder that no command may write over. A pipe has one too, since a shell may
    /// have redirected it from a file.
    pub fn path_to_protect(&self) -> Option<&Path> {
        match &self.spec {
            Spec::Path(path) | Spec::Labelled { path, .. } => Some(path),
            Spec::Stdin => Some(Path::new("/dev/stdin")),
            Spec::Image(Location::Archive { file, .. }) => Some(file),
            Spec::Image(_) | Spec::Git(_) => self.content_path(),
            Spec::Server(_) => None,
        }
    }

    /// The file or folder that is searched for packages, if they are on disk.
    pub fn content_path(&self) -> Option<&Path> {
        match &self.place {
            Place::Path(path) => Some(path),
            Place::Memory(_) | Place::Server(_) | Place::Unopened => None,
        }
    }
}

/// Whether `path` is standard input or a shell's `<(…)`, both of which have a writer.
///
/// A named pipe does not count, because reading one may wait for ever.
pub(super) fn is_pipe(path: &Path) -> bool {
    (path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") || path == "/dev/stdin")
        && path.exists()
}

fn in_memory(label: &str, mut reader: impl Read) -> Result<Place, Error> {
    let mut bytes = Vec::new();
    reader
        .read_to_end(&mut bytes)
        .map_err(Error::unreadable(label))?;
    Ok(Place::Memory(File::in_memory(label, bytes).into()))
}
