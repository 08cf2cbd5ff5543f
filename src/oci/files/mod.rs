//! Unpacks layers into the file system that a container of the image would see.
//!
//! Names and links live only in memory, and contents in numbered files, so nothing in a layer can
//! choose a path on this machine.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use oci_spec::image::MediaType;
use tar::EntryType;

use super::{
    Error,
    blob::{Blob, layer_type},
};
use crate::disk::Staging;

/// The limit for all layers of one image together. The largest public catalogs unpack to under 2 GiB.
pub(super) const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 500_000;
/// Linux follows as many links in one path.
const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// An entry `.wh.NAME` removes what lower layers have at `NAME`.
const WHITEOUT_PREFIX: &str = ".wh.";
/// An entry of this name removes what lower layers have in its folder.
const OPAQUE_WHITEOUT: &str = ".wh..wh..opq";

/// Why an image's files cannot be had. Each path is one in the image, with no leading slash.
#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    /// A layer does not decompress, is no tar stream, or cannot be stored.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The layers together are larger than the limit.
    #[error("limit-exceeded: the image unpacks to more than {} GiB", MAX_BYTES >> 30)]
    TooLarge,
    /// The layers together have more entries than the limit.
    #[error("limit-exceeded: the image holds more than {MAX_ENTRIES} files")]
    TooManyFiles,
    /// The name of an entry, or the target of a link, is longer than Linux allows.
    #[error("limit-exceeded: a path is longer than {MAX_PATH_BYTES} bytes")]
    PathTooLong,
    /// Links lead to the same folders so often that a copy would have more entries than the limit.
    #[error("limit-exceeded: its links multiply to more than {MAX_ENTRIES} files")]
    TooManyCopies,
    /// A link leads to itself, to a folder that holds it, or through too many others.
    #[error("the link /{0} leads round in a loop")]
    LinkLoop(String),
    /// The target of a link is not in the image.
    #[error("the link /{0} leads to nothing in the image")]
    DanglingLink(String),
    /// The copy of a file cannot be made on this machine.
    #[error("cannot unpack /{path}")]
    Copy {
        path: String,
        #[source]
        cause: io::Error,
    },
}

/// The parts of a path, from the image's root down. Sorting these puts a folder's content right after it.
type Parts = Vec<String>;

#[derive(Clone)]
enum Node {
    Folder,
    /// A regular file, whose content is in the store under this number.
    File(usize),
    /// An ELF file. These are most of an image and are never read, so their content is not stored.
    Program,
    /// A symbolic link, with its target.
    Link(String),
}

struct Entry {
    node: Node,
    /// The number of the layer that it came from.
    layer: usize,
}

/// The file system of an image.
pub struct Files {
    store: Staging,
    entries: BTreeMap<Parts, Entry>,
    /// The number of the layer that is being applied.
    layer: usize,
    entries_seen: usize,
    max_entries: usize,
    bytes_left: u64,
}

/// How far [`Files::copy_out`] has come.
#[derive(Default)]
struct CopyProgress {
    /// The folders that are being copied, each reached through a link in the one before it.
    open: Vec<Parts>,
    copied: usize,
}

impl Files {
    /// An empty file system that keeps the contents of files in `store`. Copies are made as hard
    /// links, so `store` must lie on the same file system as they will.
    pub fn new(store: Staging) -> Self {
        Self {
            store,
            entries: BTreeMap::new(),
            layer: 0,
            entries_seen: 0,
            max_entries: MAX_ENTRIES,
            bytes_left: MAX_BYTES,
        }
    }

    /// Unpacks the layers, the lowest first.
    pub(super) fn of(layers: &[Blob], store: Staging) -> Result<Self, Error> {
        let mut files = Self::new(store);
        for layer in layers {
            files.apply(layer.open()?).map_err(|cause| Error::Layer {
                digest: layer.digest.clone(),
                cause: Box::new(cause),
            })?;
        }
        Ok(files)
    }

    /// Puts a layer on top. It is a tar stream, plain or compressed with gzip or zstd.
    pub fn apply(&mut self, layer: impl Read) -> Result<(), UnpackError> {
        let stream = decompressed(layer)?;
        self.layer += 1;
        // One byte more than the limit is allowed through. If that is read too, the limit is exceeded,
        // and is the true cause of any error about a stream that ends too soon.
        let mut archive = tar::Archive::new(stream.take(self.bytes_left + 1));
        let outcome = self.add_all(&mut archive);
        let unread = archive.into_inner().limit();
        self.bytes_left = unread.checked_sub(1).ok_or(UnpackError::TooLarge)?;
        outcome
    }

    fn add_all(&mut self, archive: &mut tar::Archive<impl Read>) -> Result<(), UnpackError> {
        for entry in archive.entries()? {
            self.add(entry?)?;
        }
        Ok(())
    }

    fn add(&mut self, mut entry: tar::Entry<impl Read>) -> Result<(), UnpackError> {
        self.entries_seen += 1;
        if self.entries_seen > self.max_entries {
            return Err(UnpackError::TooManyFiles);
        }
        let link_target = match entry.link_name_bytes() {
            Some(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            None => String::new(),
        };
        if entry.path_bytes().len() > MAX_PATH_BYTES || link_target.len() > MAX_PATH_BYTES {
            return Err(UnpackError::PathTooLong);
        }

        // Links on the way to the entry are followed, but a link at its own name is replaced.
        let mut written = split_path(&String::from_utf8_lossy(&entry.path_bytes()));
        let Some(file_name) = written.pop() else {
            return Ok(());
        };
        let Some(mut path) = self.resolve(&written.join("/")) else {
            return Ok(());
        };
        if let Some(hidden) = file_name.strip_prefix(WHITEOUT_PREFIX) {
            if file_name != OPAQUE_WHITEOUT {
                path.push(hidden.to_owned());
            }
            let layer = self.layer;
            self.remove_below(&path, |entry| entry.layer < layer);
            return Ok(());
        }
        path.push(file_name);

        let node = match entry.header().entry_type() {
            EntryType::Directory => Node::Folder,
            EntryType::Symlink => Node::Link(link_target),
            EntryType::Link => match self.node(&split_path(&link_target)) {
                Some(node @ (Node::File(_) | Node::Program)) => node.clone(),
                _ => return Ok(()),
            },
            EntryType::Regular | EntryType::Continuous => self.store(&mut entry)?,
            _ => return Ok(()),
        };
        // A folder merges with one of a lower layer. Anything else replaces what was there.
        if !matches!(node, Node::Folder) {
            self.remove_below(&path, |_| true);
        }
        let layer = self.layer;
        self.entries.insert(path, Entry { node, layer });
        Ok(())
    }

    fn store(&self, content: &mut impl Read) -> io::Result<Node> {
        let mut start = Vec::new();
        content.take(4).read_to_end(&mut start)?;
        if start == b"\x7fELF" {
            return Ok(Node::Program);
        }
        let number = self.entries_seen;
        let mut file = fs_err::File::create(self.stored_file(number))?;
        io::copy(&mut start.chain(content), &mut file)?;
        Ok(Node::File(number))
    }

    fn stored_file(&self, number: usize) -> PathBuf {
        self.store.root().join(number.to_string())
    }

    /// Where on this machine the content of the regular file at `path` lies.
    pub(super) fn stored(&self, path: &str) -> Option<PathBuf> {
        match self.node(&self.resolve(path)?)? {
            Node::File(number) => Some(self.stored_file(*number)),
            _ => None,
        }
    }

    fn node(&self, path: &Parts) -> Option<&Node> {
        self.entries.get(path).map(|entry| &entry.node)
    }

    /// The entry at `top`, and all entries below it.
    fn below<'a>(&'a self, top: &'a Parts) -> impl Iterator<Item = (&'a Parts, &'a Entry)> {
        let from_top = self.entries.range(top.clone()..);
        from_top.take_while(move |(path, _)| path.starts_with(top))
    }

    fn remove_below(&mut self, top: &Parts, should_go: impl Fn(&Entry) -> bool) {
        let paths: Vec<Parts> = self
            .below(top)
            .filter(|(_, entry)| should_go(entry))
            .map(|(path, _)| path.clone())
            .collect();
        for path in paths {
            self.entries.remove(&path);
        }
    }

    /// Where `path` leads once its links are followed. The result has no leading slash.
    pub fn real_path(&self, path: &str) -> Result<String, Error> {
        match self.resolve(path) {
            Some(parts) => Ok(parts.join("/")),
            None => Err(UnpackError::LinkLoop(path.trim_start_matches('/').to_owned()).into()),
        }
    }

    /// Follows the links in `path`, within the image, and gives the parts of the result. A loop gives `None`.
    fn resolve(&self, path: &str) -> Option<Parts> {
        let last_first = |path: &str| path.rsplit('/').map(str::to_owned).collect::<Vec<_>>();
        let mut resolved = Parts::new();
        let mut pending = last_first(path);
        let mut links_followed = 0;
        while let Some(part) = pending.pop() {
            step(&mut resolved, &part);
            let Some(Node::Link(target)) = self.node(&resolved) else {
                continue;
            };
            links_followed += 1;
            if links_followed > MAX_LINKS {
                return None;
            }
            if target.starts_with('/') {
                resolved.clear();
            } else {
                resolved.pop();
            }
            pending.extend(last_first(target));
        }
        Some(resolved)
    }

    /// Whether anything is at `path` or below it. A layer need not list the folders that its files are in.
    pub fn exists(&self, path: &str) -> bool {
        let resolved = self.resolve(path);
        resolved.is_some_and(|top| self.below(&top).next().is_some())
    }

    /// Puts a file or a folder at `to`, with each link replaced by what it leads to. Programs are left out.
    pub fn copy_out(&self, path: &str, to: &Path) -> Result<(), Error> {
        Ok(self.copy(path, to, &mut CopyProgress::default())?)
    }

    fn copy(&self, path: &str, to: &Path, progress: &mut CopyProgress) -> Result<(), UnpackError> {
        let shown = || path.trim_start_matches('/').to_owned();
        let top = match self.resolve(path) {
            Some(top) if progress.open.len() < MAX_LINKS && !progress.open.contains(&top) => top,
            _ => return Err(UnpackError::LinkLoop(shown())),
        };
        let is_link = !progress.open.is_empty();
        if is_link && !self.exists(path) {
            return Err(UnpackError::DanglingLink(shown()));
        }
        progress.open.push(top.clone());
        for (parts, entry) in self.below(&top) {
            progress.copied += 1;
            if progress.copied > self.max_entries {
                return Err(UnpackError::TooManyCopies);
            }
            let mut place = to.to_owned();
            place.extend(&parts[top.len()..]);
            match entry.node {
                Node::Folder | Node::Program => {}
                Node::Link(_) => self.copy(&parts.join("/"), &place, progress)?,
                Node::File(number) => {
                    let linked = hard_link(&self.stored_file(number), &place);
                    linked.map_err(|cause| UnpackError::Copy {
                        path: parts.join("/"),
                        cause,
                    })?;
                }
            }
        }
        progress.open.pop();
        Ok(())
    }
}

/// Undoes gzip or zstd, if the stream starts as one of those does.
pub(super) fn decompressed<'a>(stream: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut stream = BufReader::new(stream);
    Ok(match layer_type(stream.fill_buf()?) {
        MediaType::ImageLayerGzip => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
        MediaType::ImageLayerZstd => Box::new(zstd::Decoder::with_buffer(stream)?),
        _ => Box::new(stream),
    })
}

/// Splits a path without following links.
fn split_path(path: &str) -> Parts {
    let mut parts = Parts::new();
    for part in path.split('/') {
        step(&mut parts, part);
    }
    parts
}

/// Goes one part further along a path. `..` stops at the root, as it does in a container.
fn step(path: &mut Parts, part: &str) {
    match part {
        "" | "." => {}
        ".." => drop(path.pop()),
        name => path.push(name.to_owned()),
    }
}

/// Both paths are temporary and would tell the user nothing, so the error names neither.
fn hard_link(original: &Path, link: &Path) -> io::Result<()> {
    if let Some(folder) = link.parent() {
        std::fs::create_dir_all(folder)?;
    }
    std::fs::hard_link(original, link)
}
