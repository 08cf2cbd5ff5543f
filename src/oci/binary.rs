//! Checks that a program can start in an image that holds nothing else.

use std::{io, path::Path};

use elf::{ElfBytes, abi, endian::AnyEndian};

use super::Platform;

/// A static Linux executable.
pub struct Binary {
    pub bytes: Vec<u8>,
    pub platform: Platform,
}

/// Why a file is no static Linux executable. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum BinaryError {
    /// The path is absent, or leads to a folder or a device.
    #[error("it is not a file")]
    NotAFile,
    /// The file cannot be read.
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    /// The file is not in the ELF format.
    #[error("it is not a Linux executable")]
    NotElf,
    /// The file is for another system that uses ELF, such as FreeBSD.
    #[error("it is not for Linux")]
    OtherSystem,
    /// The file has no segments to load, as an object file has none.
    #[error("it is not an executable")]
    NotExecutable,
    /// The file asks for a dynamic loader.
    #[error("it is dynamically linked, and the image has no libraries")]
    Dynamic,
    /// The number is the file's `e_machine`.
    #[error("its processor type, {0}, has no known platform name")]
    UnknownProcessor(u16),
}

impl Binary {
    /// Reads the whole file, and takes the platform from its header.
    pub fn read(path: &Path) -> Result<Self, BinaryError> {
        if !path.is_file() {
            return Err(BinaryError::NotAFile);
        }
        let bytes = std::fs::read(path)?;
        let elf = ElfBytes::<AnyEndian>::minimal_parse(&bytes).map_err(|_| BinaryError::NotElf)?;
        if ![abi::ELFOSABI_NONE, abi::ELFOSABI_LINUX].contains(&elf.ehdr.osabi) {
            return Err(BinaryError::OtherSystem);
        }
        let segments = elf.segments().ok_or(BinaryError::NotExecutable)?;
        if segments.iter().any(|found| found.p_type == abi::PT_INTERP) {
            return Err(BinaryError::Dynamic);
        }
        let architecture = match elf.ehdr.e_machine {
            abi::EM_X86_64 => "amd64",
            abi::EM_AARCH64 => "arm64",
            abi::EM_PPC64 if elf.ehdr.endianness == AnyEndian::Little => "ppc64le",
            abi::EM_S390 => "s390x",
            abi::EM_RISCV => "riscv64",
            abi::EM_ARM => "arm",
            other => return Err(BinaryError::UnknownProcessor(other)),
        };
        Ok(Self {
            platform: Platform::new(architecture),
            bytes,
        })
    }
}
