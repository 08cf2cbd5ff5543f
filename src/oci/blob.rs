//! Content that is known by its digest.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

/// Manifests and configurations are a few kilobytes.
pub const MAX_JSON_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub struct Blob {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Memory(bytes::Bytes),
    File(PathBuf),
    Temporary(Arc<TempPath>),
}

impl Blob {
    pub fn of_json(media_type: &str, value: &Value) -> Self {
        let text = value.to_string();
        Self {
            media_type: media_type.to_owned(),
            digest: digest_of(text.as_bytes()),
            size: text.len() as u64,
            content: Content::Memory(text.into()),
        }
    }

    pub fn descriptor(&self) -> Value {
        json!({"mediaType": self.media_type, "digest": self.digest, "size": self.size})
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.content {
            Content::Memory(bytes) => Box::new(io::Cursor::new(bytes.clone())),
            Content::File(path) => Box::new(File::open(path)?),
            Content::Temporary(path) => Box::new(File::open(&**path)?),
        })
    }
}

pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The digits of a digest. A digest becomes a file name, so nothing else may pass.
pub fn hex_of(digest: &str) -> anyhow::Result<&str> {
    let digits = digest
        .strip_prefix("sha256:")
        .filter(|digits| digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
    digits.with_context(|| format!("{digest:?} is not a SHA-256 digest"))
}

pub fn verify(path: &Path, digest: &str) -> anyhow::Result<()> {
    ensure!(path.is_file(), "{digest} is missing");
    let mut hashing = Hashing::new(io::sink());
    io::copy(&mut File::open(path)?, &mut hashing)?;
    ensure!(
        hashing.finish().1 == digest,
        "{digest} is corrupt: its content has another digest"
    );
    Ok(())
}

/// Hashes what passes through it.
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

    pub fn finish(self) -> (W, String) {
        (
            self.inner,
            format!("sha256:{}", hex::encode(self.hasher.finalize())),
        )
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner
            .write(bytes)
            .inspect(|written| self.hasher.update(&bytes[..*written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
