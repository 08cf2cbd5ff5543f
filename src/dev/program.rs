//! The olmcat that goes into the catalog's pod.
//!
//! `cargo install` links dynamically, and the pod's image may have no libraries. So the running
//! program travels with the libraries that it has loaded, and is started through their loader.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use elf::{ElfBytes, abi, endian::AnyEndian};
use flate2::{Compression, write::GzEncoder};

use super::{Error, Result};
use crate::{
    oci::{Binary, BinaryError},
    publish::image::read_binaries,
    wording,
};

const PROGRAM: &str = "olmcat";

#[derive(Clone)]
pub struct Program {
    /// As Kubernetes names it.
    pub architecture: String,
    /// Each has a name and its bytes. The script `run` is among them.
    files: Vec<(String, Vec<u8>)>,
}

/// Kubernetes' name for a processor that `uname` or Rust calls `machine`.
pub fn architecture_of(machine: &str) -> &str {
    match machine {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        "armv7l" => "arm",
        same => same,
    }
}

impl Program {
    /// Reads the static `binaries`, or the running program if there are none.
    pub fn read_all(binaries: &[PathBuf]) -> Result<Vec<Self>> {
        if binaries.is_empty() {
            return Ok(vec![Self::own()?]);
        }
        let read = read_binaries(binaries)?;
        Ok(read.into_iter().map(Self::of_static).collect())
    }

    fn of_static(binary: Binary) -> Self {
        Self::new(&binary.platform.architecture, binary.bytes, "", Vec::new())
    }

    /// `starter` is the part of the command line before the program's own path.
    fn new(
        architecture: &str,
        bytes: Vec<u8>,
        starter: &str,
        mut files: Vec<(String, Vec<u8>)>,
    ) -> Self {
        let script = format!("here=${{0%/*}}\nexec {starter} \"$here/{PROGRAM}\" \"$@\"\n");
        files.push(("run".to_owned(), script.into_bytes()));
        files.push((PROGRAM.to_owned(), bytes));
        Self {
            architecture: architecture.to_owned(),
            files,
        }
    }

    fn own() -> Result<Self> {
        let path = std::env::current_exe().map_err(Error::Start)?;
        let program = match Binary::read(&path) {
            Err(BinaryError::Dynamic) => Self::with_libraries(&path).map_err(BinaryError::from),
            outcome => outcome.map(Self::of_static),
        };
        program.map_err(|source| Error::OwnProgram { path, source })
    }

    fn with_libraries(path: &Path) -> io::Result<Self> {
        let maps = fs_err::read_to_string("/proc/self/maps")?;
        let mapped = maps
            .lines()
            .filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        let (mut files, mut loader) = (Vec::new(), None);
        for library in BTreeSet::from_iter(mapped.filter(|mapped| *mapped != path)) {
            let bytes = fs_err::read(library)?;
            if let Some(name) = shared_name(&bytes) {
                let file_name = library.file_name().unwrap_or_default();
                if file_name.as_encoded_bytes().starts_with(b"ld-") {
                    loader = Some(name.clone());
                }
                files.push((name, bytes));
            }
        }
        let loader = loader.ok_or_else(|| io::Error::other("its loader was not found"))?;
        let starter = format!(
            "\"$here\"/{} --library-path \"$here\"",
            wording::word(&loader)
        );
        let architecture = architecture_of(std::env::consts::ARCH);
        Ok(Self::new(
            architecture,
            fs_err::read(path)?,
            &starter,
            files,
        ))
    }

    pub fn digest(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for (_, bytes) in &self.files {
            hasher.update(bytes);
        }
        hasher.finalize()
    }

    /// A gzipped tar. It may have to cross a slow line, and busybox has no better compression.
    pub fn archive(&self) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, bytes) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o755);
            archive.append_data(&mut header, name, &bytes[..])?;
        }
        archive.into_inner()?.finish()
    }
}

/// The name under which programs ask for a library. Its file often has a longer one.
fn shared_name(library: &[u8]) -> Option<String> {
    let elf = ElfBytes::<AnyEndian>::minimal_parse(library).ok()?;
    let entry = elf
        .dynamic()
        .ok()??
        .iter()
        .find(|one| one.d_tag == abi::DT_SONAME)?;
    let (_, texts) = elf.dynamic_symbol_table().ok()??;
    Some(texts.get(entry.d_val().try_into().ok()?).ok()?.to_owned())
}
