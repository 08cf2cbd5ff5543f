//! Writes layers. No time, owner or file order of this machine gets in, so equal input gives an equal digest.

use std::{
    io::{self, BufWriter, Read},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use fs_err as fs;
use oci_spec::image::{Digest, MediaType};
use tar::{EntryType, Header};
use tempfile::NamedTempFile;

use super::blob::{Blob, Content, Hashing, Held};

/// A finished layer, in a temporary file. Clones share that file.
#[derive(Clone)]
pub struct Layer {
    pub(super) blob: Blob,
    /// The digest before compression.
    pub(super) diff_id: Digest,
}

/// A temporary file behind gzip. An image needs the digest both before and after compression.
type Compressor = Hashing<GzEncoder<Hashing<BufWriter<NamedTempFile>>>>;

/// Takes entries in the order in which they are to be unpacked. Their paths have no leading slash.
pub struct LayerWriter(tar::Builder<Compressor>);

/// The header of an entry that root owns and that dates from 1970.
pub(super) fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

impl LayerWriter {
    /// Starts an empty layer in the system's temporary folder.
    pub fn new() -> io::Result<Self> {
        let file = Hashing::new(BufWriter::new(NamedTempFile::new()?));
        let compressor = Hashing::new(GzEncoder::new(file, Compression::default()));
        Ok(Self(tar::Builder::new(compressor)))
    }

    /// Adds an empty folder. Here and below, `mode` holds the Unix permissions.
    pub fn folder(&mut self, path: &str, mode: u32) -> io::Result<()> {
        let mut header = header(EntryType::Directory, mode, 0);
        let name = format!("{path}/");
        self.0.append_data(&mut header, name, io::empty())
    }

    pub fn file(&mut self, path: &str, mode: u32, content: &[u8]) -> io::Result<()> {
        self.stream(path, mode, content.len() as u64, content)
    }

    fn stream(&mut self, path: &str, mode: u32, size: u64, content: impl Read) -> io::Result<()> {
        let mut header = header(EntryType::Regular, mode, size);
        self.0.append_data(&mut header, path, content)
    }

    /// Adds a symbolic link.
    pub fn link(&mut self, path: &str, target: &str) -> io::Result<()> {
        let mut header = header(EntryType::Symlink, 0o777, 0);
        self.0.append_link(&mut header, path, target)
    }

    /// Adds a file or a whole folder of this machine, readable by everyone.
    pub fn tree(&mut self, path: &str, from: &Path) -> io::Result<()> {
        if !from.is_dir() {
            let file = fs::File::open(from)?;
            return self.stream(path, 0o644, file.metadata()?.len(), file);
        }
        self.folder(path, 0o755)?;
        self.children(path, from)
    }

    /// Adds what lies in the folder `from` to a folder that has been added already.
    pub fn children(&mut self, path: &str, from: &Path) -> io::Result<()> {
        let mut names = Vec::new();
        for entry in fs::read_dir(from)? {
            names.push(entry?.file_name());
        }
        names.sort();
        for name in names {
            self.tree(&format!("{path}/{}", name.display()), &from.join(&name))?;
        }
        Ok(())
    }

    /// Ends the tar stream, and computes the layer's digests.
    pub fn finish(self) -> io::Result<Layer> {
        let (compressor, diff_id) = self.0.into_inner()?.finish();
        let (file, digest) = compressor.finish()?.finish();
        let path = file.into_inner()?.into_temp_path();
        let blob = Blob {
            media_type: MediaType::ImageLayerGzip,
            digest,
            size: fs::metadata(&path)?.len(),
            content: Content::File(Held::new(path.to_path_buf(), path)),
        };
        Ok(Layer { blob, diff_id })
    }
}
