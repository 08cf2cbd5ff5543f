//! Whether a program can start in an image that holds nothing else.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use elf::{ElfBytes, abi, endian::AnyEndian};

use super::Platform;

pub struct Binary {
    pub bytes: Vec<u8>,
    pub platform: Platform,
}

impl Binary {
    /// Fails unless it is a static Linux executable.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        ensure!(path.is_file(), "it is not a file");
        let bytes = std::fs::read(path)?;
        let elf = ElfBytes::<AnyEndian>::minimal_parse(&bytes)
            .ok()
            .context("it is not a Linux executable")?;
        ensure!(
            [abi::ELFOSABI_NONE, abi::ELFOSABI_LINUX].contains(&elf.ehdr.osabi),
            "it is not for Linux"
        );
        let segments = elf.segments().context("it is not an executable")?;
        ensure!(
            segments
                .iter()
                .all(|segment| segment.p_type != abi::PT_INTERP),
            "it is dynamically linked, and the image has no libraries"
        );
        let architecture = match elf.ehdr.e_machine {
            abi::EM_X86_64 => "amd64",
            abi::EM_AARCH64 => "arm64",
            abi::EM_PPC64 if elf.ehdr.endianness == AnyEndian::Little => "ppc64le",
            abi::EM_S390 => "s390x",
            abi::EM_RISCV => "riscv64",
            abi::EM_ARM => "arm",
            other => bail!("its processor type, {other}, has no known platform name"),
        };
        Ok(Self {
            platform: Platform::new(architecture),
            bytes,
        })
    }
}
