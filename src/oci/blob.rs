//! Blobs, which are the parts of an image, and the digests that they go by.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err::File;
use oci_spec::image::{Descriptor, Digest, MediaType, Sha256Digest};
use serde_json::Value;
use sha2::{Digest as _, Sha256};
use tempfile::TempPath;

use super::Error;

/// The limit for a manifest or a configuration. Real ones have a few kilobytes.
pub const MAX_JSON_BYTES: u64 = 8 << 20;

/// A layer, a configuration or a manifest whose content is on this machine.
#[derive(Clone)]
pub struct Blob {
    pub(super) media_type: MediaType,
    pub(super) digest: Digest,
    pub(super) size: u64,
    pub(super) content: Content,
}

/// Where the bytes of a blob are.
#[derive(Clone)]
pub enum Content {
    Memory(bytes::Bytes),
    /// A file in the cache or in a layout.
    File(PathBuf),
    /// A file that is removed when the last clone is dropped.
    Temporary(Arc<TempPath>),
}

impl Blob {
    pub(super) fn of_json(media_type: MediaType, value: &Value) -> Self {
        let text = value.to_string();
        Self {
            media_type,
            digest: digest_of(text.as_bytes()),
            size: text.len() as u64,
            content: Content::Memory(text.into()),
        }
    }

    pub(super) fn descriptor(&self) -> Descriptor {
        Descriptor::new(self.media_type.clone(), self.size, self.digest.clone())
    }

    pub(super) fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.content {
            Content::Memory(bytes) => Box::new(io::Cursor::new(bytes.clone())),
            Content::File(path) => Box::new(File::open(path)?),
            Content::Temporary(path) => Box::new(File::open(path.to_path_buf())?),
        })
    }
}

/// The SHA-256 digest, which is the only kind that olmcat writes or checks.
pub fn digest_of(bytes: &[u8]) -> Digest {
    to_digest(Sha256::new_with_prefix(bytes))
}

fn to_digest(hasher: Sha256) -> Digest {
    let digits = hex::encode(hasher.finalize());
    let digest: Sha256Digest = digits.parse().expect("SHA-256 gives 64 hex digits");
    digest.into()
}

/// The 64 hex digits of a SHA-256 digest, which are safe to use as a file name.
pub fn hex_of(digest: &Digest) -> Result<&str, Error> {
    let digits = digest.as_ref().strip_prefix("sha256:");
    digits.ok_or_else(|| Error::UnsupportedDigest(digest.clone()))
}

/// Fails unless `path` is a file whose content has this digest.
pub fn verify(path: &Path, digest: &Digest) -> Result<(), Error> {
    if !path.is_file() {
        return Err(Error::MissingBlob(digest.clone()));
    }
    let mut hashing = Hashing::new(io::sink());
    io::copy(&mut File::open(path)?, &mut hashing)?;
    let (_, found) = hashing.finish();
    if found != *digest {
        return Err(Error::CorruptBlob(digest.clone()));
    }
    Ok(())
}

/// A writer that computes the digest of what passes through it.
pub struct Hashing<W> {
    inner: W,
    hasher: Sha256,
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self {
            inner,
            hasher: Sha256::new(),
        }
    }

    /// Gives back the inner writer, with the digest of all that was written.
    pub fn finish(self) -> (W, Digest) {
        (self.inner, to_digest(self.hasher))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
