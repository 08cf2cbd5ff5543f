//! A file of a source: its name for the user, its bytes, and whether it changed.

use std::{
    fs,
    io::{self, Read},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{SystemTime, UNIX_EPOCH},
};

use crate::{
    catalog::{Code, Finding, Origin, Span},
    document::{self, MAX_DOCUMENT_BYTES},
};

#[derive(Debug)]
pub struct File {
    pub path: PathBuf,
    pub label: Arc<str>,
    pub len: u64,
    /// Differs after any write. `None` if a write could still go unnoticed.
    pub stamp: Option<[i64; 4]>,
    /// For standard input, and for text that had to be decoded.
    memory: Option<Vec<u8>>,
    hash: OnceLock<blake3::Hash>,
}

impl File {
    pub fn on_disk(path: PathBuf, label: &str, metadata: &fs::Metadata) -> Self {
        // A second write within one tick of the file system's clock leaves the times as they are.
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let is_settled = now.abs_diff(metadata.ctime().unsigned_abs()) > 2;
        let stamp = [
            metadata.ino().cast_signed(),
            metadata.mtime(),
            metadata.ctime(),
            metadata.ctime_nsec(),
        ];
        let stamp = is_settled.then_some(stamp);
        Self {
            path,
            label: label.into(),
            len: metadata.len(),
            stamp,
            memory: None,
            hash: OnceLock::new(),
        }
    }

    pub fn in_memory(label: &str, bytes: Vec<u8>) -> Self {
        let len = bytes.len() as u64;
        Self {
            path: PathBuf::new(),
            label: label.into(),
            len,
            stamp: None,
            memory: Some(bytes),
            hash: OnceLock::new(),
        }
    }

    pub fn origin(&self) -> Origin {
        Origin::file(self.label.clone())
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether its name says that it holds YAML or JSON.
    pub fn is_data(&self) -> bool {
        let extension = self.path.extension().unwrap_or_default();
        ["yaml", "yml", "json", "jsonl", "ndjson"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.memory {
            Some(bytes) => Box::new(bytes.as_slice()),
            None => Box::new(fs::File::open(&self.path)?),
        })
    }

    /// Up to `len` bytes from the start.
    pub fn head(&self, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len.min(self.len as usize + 1));
        self.open()?.take(len as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        if self.len > MAX_DOCUMENT_BYTES as u64 {
            let cause = format!("it is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        let bytes = self.head(MAX_DOCUMENT_BYTES)?;
        self.hash.get_or_init(|| blake3::hash(&bytes));
        Ok(bytes)
    }

    /// Of the bytes that were first read; all zero if there are none.
    pub fn hash(&self) -> blake3::Hash {
        *self.hash.get_or_init(|| {
            let hash = self
                .open()
                .and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
            hash.unwrap_or([0; 32].into())
        })
    }

    /// The text of one document.
    pub fn read_span(&self, span: Span) -> io::Result<String> {
        let changed = || io::Error::other("it changed while it was being read");
        let slice = |bytes: &[u8]| {
            bytes
                .get(span.offset as usize..)?
                .get(..span.len)
                .map(<[u8]>::to_vec)
        };
        let bytes = match &self.memory {
            Some(bytes) => slice(bytes),
            None => {
                let (file, mut start, mut bytes) =
                    (fs::File::open(&self.path)?, [0; 2], vec![0; span.len]);
                file.read_at(&mut start, 0)?;
                if document::is_utf16(&start) {
                    slice(
                        document::decode(&self.read()?)
                            .map_err(|_| changed())?
                            .as_bytes(),
                    )
                } else {
                    file.read_exact_at(&mut bytes, span.offset)
                        .ok()
                        .map(|()| bytes)
                }
            }
        };
        bytes
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .ok_or_else(changed)
    }
}

/// `cost` names what cannot be served because of it, such as "this bundle".
pub fn unreadable(origin: Origin, error: &io::Error, cost: &str) -> Finding {
    let (code, help) = match error.kind() {
        io::ErrorKind::FileTooLarge => (
            Code::LimitExceeded,
            "no real manifest comes near this limit",
        ),
        _ => (
            Code::Unreadable,
            "make it readable, or name it in an .indexignore file",
        ),
    };
    Finding::loss(
        code,
        format!("this cannot be read ({error}), so {cost} is left out"),
    )
    .help(help)
    .at(origin)
}
