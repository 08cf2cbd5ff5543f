//! One file of a source: its name in findings, its bytes and its text, and whether it has changed.

use std::{
    borrow::Cow,
    fs,
    io::{self, Read},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{SystemTime, UNIX_EPOCH},
};

use crate::{
    document::{self, MAX_DOCUMENT_BYTES},
    finding::{Code, Finding, Origin, Span},
};

/// A file as it was when its folder was listed. It is opened again for each read.
///
/// Its I/O errors do not name the path, because each becomes a finding that points to the file.
#[derive(Debug)]
pub struct File {
    /// The path is empty for a file that exists only in memory.
    pub path: PathBuf,
    /// Its name in findings, which starts with the source as the user wrote it.
    pub label: Arc<str>,
    pub len: u64,
    /// Numbers that differ after any write. They are `None` while a write could still go unnoticed.
    pub stamp: Option<[i64; 4]>,
    /// The bytes of a file that is not on disk, such as standard input.
    memory: Option<Vec<u8>>,
    hash: OnceLock<blake3::Hash>,
    text: OnceLock<Result<Text, Arc<io::Error>>>,
}

/// Where [`File::read_span`] finds a file's text, in which the offsets of spans are counted.
#[derive(Debug)]
enum Text {
    /// The file's own bytes are the text, from this offset on.
    InPlace(u64),
    /// Decoding changes the bytes, and a decoder cannot seek, so the whole text is kept.
    Decoded(Vec<u8>),
}

/// Why the text of a whole file is not to be had.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file cannot be opened or read, or it is too large.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// What the file holds is not text, or does not parse.
    #[error(transparent)]
    Content(#[from] document::Error),
}

impl ReadError {
    /// `cost` names what cannot be served because of the error, such as "this bundle".
    pub fn into_finding(self, file: &File, cost: &str) -> Finding {
        match self {
            Self::Io(error) => unreadable(file.origin(), &error, cost),
            Self::Content(error) => error.into_finding(file.origin(), cost),
        }
    }
}

impl File {
    pub fn on_disk(path: PathBuf, label: &str, metadata: &fs::Metadata) -> Self {
        Self {
            path,
            label: label.into(),
            len: metadata.len(),
            stamp: stamp(metadata),
            memory: None,
            hash: OnceLock::new(),
            text: OnceLock::new(),
        }
    }

    pub fn in_memory(label: &str, bytes: Vec<u8>) -> Self {
        Self {
            path: PathBuf::new(),
            label: label.into(),
            len: bytes.len() as u64,
            stamp: None,
            memory: Some(bytes),
            hash: OnceLock::new(),
            text: OnceLock::new(),
        }
    }

    /// The place that a finding about the whole file points to.
    pub fn origin(&self) -> Origin {
        Origin::file(self.label.clone())
    }

    /// The place that a finding about one of its documents points to.
    pub fn origin_of(&self, span: Span) -> Origin {
        Origin::document(self.label.clone(), span)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The last part of its path.
    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    /// Whether it has this name, in any case.
    pub fn has_name(&self, name: &str) -> bool {
        let own = self.path.file_name();
        own.is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether its name ends in a dot and one of `extensions`, in just that case.
    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let own = self.path.extension();
        own.is_some_and(|own| extensions.iter().any(|listed| own == *listed))
    }

    /// Whether its name says that it holds YAML or JSON.
    pub fn is_yaml_or_json(&self) -> bool {
        is_yaml_or_json(&self.path)
    }

    /// Opens its bytes, which may be of any size.
    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.memory {
            Some(bytes) => Box::new(bytes.as_slice()),
            None => Box::new(fs::File::open(&self.path)?),
        })
    }

    /// Reads up to `len` bytes from the start.
    pub fn head(&self, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len.min(self.len as usize + 1));
        self.open()?.take(len as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads enough of its text to guess what it holds. The last document may be cut short.
    pub fn start_of_text(&self) -> io::Result<String> {
        Ok(document::decode_start(&self.head(64 << 10)?))
    }

    /// Reads all its bytes, unless they are more than one document may have.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        if self.len > MAX_DOCUMENT_BYTES as u64 {
            let cause = format!("it is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        let bytes = self.head(MAX_DOCUMENT_BYTES)?;
        self.hash.get_or_init(|| blake3::hash(&bytes));
        Ok(bytes)
    }

    /// Reads all its text, within the limit of [`File::read`].
    pub fn read_text(&self) -> Result<String, ReadError> {
        Ok(document::decode(&self.read()?)?)
    }

    /// The hash of the bytes that were first read. It is all zeros if the file cannot be read.
    pub fn hash(&self) -> blake3::Hash {
        let compute = || -> io::Result<blake3::Hash> {
            let mut hasher = blake3::Hasher::new();
            Ok(hasher.update_reader(self.open()?)?.finalize())
        };
        *self
            .hash
            .get_or_init(|| compute().unwrap_or([0; 32].into()))
    }

    /// Reads the text of one document, without reading those before it.
    pub fn read_span(&self, span: Span) -> io::Result<String> {
        let slice = |bytes: &[u8], offset: u64| {
            let rest = bytes.get(offset as usize..)?;
            rest.get(..span.len).map(<[u8]>::to_vec)
        };
        let bytes = match (self.text()?, &self.memory) {
            (Text::Decoded(text), _) => slice(text, span.offset),
            (Text::InPlace(start), Some(bytes)) => slice(bytes, start + span.offset),
            (Text::InPlace(start), None) => {
                let mut bytes = vec![0; span.len];
                let file = fs::File::open(&self.path)?;
                let outcome = file.read_exact_at(&mut bytes, start + span.offset);
                outcome.is_ok().then_some(bytes)
            }
        };
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        text.ok_or_else(|| io::Error::other("it changed while it was being read"))
    }

    fn text(&self) -> io::Result<&Text> {
        let find = || -> io::Result<Text> {
            let head = self.head(512)?;
            if let Some(dropped) = head.strip_suffix(document::to_utf8(&head).as_slice()) {
                return Ok(Text::InPlace(dropped.len() as u64));
            }
            Ok(Text::Decoded(document::to_utf8(&self.head(usize::MAX)?)))
        };
        match self.text.get_or_init(|| find().map_err(Arc::new)) {
            Ok(text) => Ok(text),
            Err(error) => Err(io::Error::new(error.kind(), error.clone())),
        }
    }
}

fn stamp(metadata: &fs::Metadata) -> Option<[i64; 4]> {
    // A second write within one tick of the file system's clock leaves the times as they are, so
    // they prove nothing until the last write is a few seconds old.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    let age = now.as_secs().abs_diff(metadata.ctime().unsigned_abs());
    (age > 2).then_some([
        metadata.ino().cast_signed(),
        metadata.mtime(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    ])
}

/// Whether the extension of `path` is one of YAML's or JSON's, in any case.
pub fn is_yaml_or_json(path: &Path) -> bool {
    const EXTENSIONS: [&str; 5] = ["yaml", "yml", "json", "jsonl", "ndjson"];
    let own = path.extension().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|known| own.eq_ignore_ascii_case(known))
}

/// Reports an I/O error. `cost` names what cannot be served because of it, such as "this bundle".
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
    let message = format!("this cannot be read ({error}), so {cost} is left out");
    Finding::loss(code, message).help(help).at(origin)
}
