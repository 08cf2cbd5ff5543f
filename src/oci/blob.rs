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
    File(Held),
}

/// A file that stays where it is until the last clone of this is dropped.
#[derive(Clone)]
pub struct Held {
    pub path: PathBuf,
    _keeper: Arc<dyn Send + Sync>,
}

impl Held {
    /// `keeper` is what the file depends on, such as a lease on the cache or a temporary folder.
    pub fn new(path: PathBuf, keeper: impl Send + Sync + 'static) -> Self {
        let _keeper = Arc::new(keeper);
        Self { path, _keeper }
    }
}

impl Blob {
    pub(super) fn of_json(media_type: MediaType, value: &Value) -> Self {
        Self::of_text(media_type, value.to_string())
    }

    /// Reads the file, to learn its digest and how it is compressed.
    pub(super) fn of_layer(file: Held) -> io::Result<Self> {
        Ok(Self {
            media_type: layer_type_of(&file.path)?,
            digest: digest_of_stream(File::open(&file.path)?)?,
            size: fs_err::metadata(&file.path)?.len(),
            content: Content::File(file),
        })
    }

    pub(super) fn of_text(media_type: MediaType, text: String) -> Self {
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
            Content::File(file) => Box::new(File::open(&file.path)?),
        })
    }
}

/// The SHA-256 digest, which is the only kind that olmcat writes or checks.
pub fn digest_of(bytes: &[u8]) -> Digest {
    to_digest(Sha256::new_with_prefix(bytes))
}

pub fn digest_of_stream(mut stream: impl Read) -> io::Result<Digest> {
    let mut hashing = Hashing::new(io::sink());
    io::copy(&mut stream, &mut hashing)?;
    Ok(hashing.finish().1)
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
    if digest_of_stream(File::open(path)?)? != *digest {
        return Err(Error::CorruptBlob(digest.clone()));
    }
    Ok(())
}

/// Tells the media type of a layer by its first bytes. An image that is built on it has to state one.
pub fn layer_type_of(file: &Path) -> io::Result<MediaType> {
    let mut start = Vec::new();
    File::open(file)?.take(4).read_to_end(&mut start)?;
    Ok(layer_type(&start))
}

/// The media type of a layer that starts with these bytes.
pub fn layer_type(start: &[u8]) -> MediaType {
    match start {
        [0x1f, 0x8b, ..] => MediaType::ImageLayerGzip,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => MediaType::ImageLayerZstd,
        _ => MediaType::ImageLayer,
    }
}

pub fn read_json_file(path: &Path) -> Result<Vec<u8>, Error> {
    if fs_err::metadata(path)?.len() > MAX_JSON_BYTES {
        return Err(Error::JsonTooLarge);
    }
    Ok(fs_err::read(path)?)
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
