//! The digest by which opm knows that a cache belongs to a catalog.
//!
//! It is the 64-bit FNV-1a hash of each folder as a tar stream, with no owners, times or links. So the
//! stream must be the very bytes that Go's `archive/tar` writes, which the `tar` crate's are not.

use std::{
    hash::Hasher,
    io::{self, BufRead, BufReader, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use fnv::FnvHasher;

use crate::disk;

const BLOCK: usize = 512;
/// The sizes of the two fields that a path can be split over.
const NAME: usize = 100;
const PREFIX: usize = 155;

/// Which permissions the files will have when opm sees them.
#[derive(Clone, Copy)]
pub enum Modes {
    AsOnDisk,
    /// Those that every file and folder gets in a layer.
    AsInImage,
}

/// Takes the catalog's folder, and then that of the cache's files.
pub fn of(folders: &[&Path], modes: Modes) -> io::Result<String> {
    let mut stream = Stream(FnvHasher::default());
    for folder in folders {
        let top = fs_err::canonicalize(folder)?;
        for entry in disk::walk(&top) {
            let path = entry?.into_path();
            let below = path.strip_prefix(&top).map_err(io::Error::other)?;
            let name = Some(below.as_os_str().as_bytes()).filter(|name| !name.is_empty());
            stream.add(name.unwrap_or(b"."), &path, modes)?;
        }
        stream.0.write(&[0; 2 * BLOCK]);
    }
    Ok(format!("{:016x}", stream.0.finish()))
}

struct Stream(FnvHasher);

impl Stream {
    fn add(&mut self, name: &[u8], path: &Path, modes: Modes) -> io::Result<()> {
        let found = fs_err::symlink_metadata(path)?;
        let mode = match modes {
            Modes::AsOnDisk => found.mode() & 0o7777,
            Modes::AsInImage if found.is_dir() => 0o755,
            Modes::AsInImage => 0o644,
        };
        if found.is_dir() {
            self.headers(name, b'5', mode, 0)?;
        } else if found.is_file() {
            self.headers(name, b'0', mode, found.len())?;
            self.content(fs_err::File::open(path)?)?;
        }
        Ok(())
    }

    /// A path that the plain header cannot hold comes before it, in an extended one.
    fn headers(&mut self, path: &[u8], kind: u8, mode: u32, size: u64) -> io::Result<()> {
        let ascii = |text: &[u8]| Vec::from_iter(text.iter().copied().filter(u8::is_ascii));
        let mut header = Header::new(kind, mode, size);
        header.number(329..337, 0);
        header.number(337..345, 0);
        if let Some((prefix, name)) = split(path) {
            header.name(name);
            header.0[345..][..prefix.len()].copy_from_slice(prefix);
        } else {
            let after_slash = path.iter().rposition(|byte| *byte == b'/');
            let (folder, file) = path.split_at(after_slash.map_or(0, |place| place + 1));
            let record = path_record(path);
            let mut extended = Header::new(b'x', 0, record.len() as u64);
            let name = ascii(&[folder, b"PaxHeaders.0/", file].concat());
            extended.name(name.strip_suffix(b"/").unwrap_or(&name));
            self.0.write(&extended.finish());
            self.content(&record[..])?;
            header.name(&ascii(path));
        }
        self.0.write(&header.finish());
        Ok(())
    }

    fn content(&mut self, content: impl Read) -> io::Result<()> {
        let (mut reader, mut size) = (BufReader::new(content), 0_usize);
        while let piece @ [_, ..] = reader.fill_buf()? {
            let len = piece.len();
            self.0.write(piece);
            reader.consume(len);
            size += len;
        }
        self.0
            .write(&[0; BLOCK][..size.next_multiple_of(BLOCK) - size]);
        Ok(())
    }
}

/// The prefix and the name of a path that the plain header can hold.
fn split(path: &[u8]) -> Option<(&[u8], &[u8])> {
    if path.len() <= NAME {
        return path.is_ascii().then_some((b"", path));
    }
    let mut start = path.iter().take(PREFIX + 1);
    let slash = start.rposition(|byte| *byte == b'/')?;
    let name = &path[slash + 1..];
    (path.is_ascii() && name.len() <= NAME).then_some((&path[..slash], name))
}

/// The record starts with its own length, which counts the digits of that number too.
fn path_record(path: &[u8]) -> Vec<u8> {
    let rest = [b" path=", path, b"\n"].concat();
    let with_digits_of = |size: usize| rest.len() + size.to_string().len();
    let size = with_digits_of(with_digits_of(rest.len()));
    [size.to_string().as_bytes(), &rest].concat()
}

/// One header in the ustar format. The numbers here are the places of its fields.
struct Header([u8; BLOCK]);

impl Header {
    fn new(kind: u8, mode: u32, size: u64) -> Self {
        let mut header = Self([0; BLOCK]);
        header.number(100..108, mode.into());
        header.number(124..136, size);
        // These are the owner, the group and the time.
        for field in [108..116, 116..124, 136..148] {
            header.number(field, 0);
        }
        header.0[156] = kind;
        header.0[257..265].copy_from_slice(b"ustar\x0000");
        header
    }

    /// Writes octal digits, and leaves the field's last byte zero.
    fn number(&mut self, field: std::ops::Range<usize>, value: u64) {
        let width = field.len() - 1;
        let digits = format!("{value:0width$o}");
        self.0[field.start..][..width].copy_from_slice(&digits.as_bytes()[..width]);
    }

    /// A longer name is cut, and must not then end in a slash.
    fn name(&mut self, name: &[u8]) {
        let cut = match name.split_at_checked(NAME) {
            Some((start, [_, ..])) => start.strip_suffix(b"/").unwrap_or(start),
            _ => name,
        };
        self.0[..cut.len()].copy_from_slice(cut);
    }

    fn finish(mut self) -> [u8; BLOCK] {
        self.0[148..156].fill(b' ');
        let sum = self.0.iter().copied().map(u64::from).sum();
        self.0[154] = 0;
        self.number(148..155, sum);
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value is what opm computed for the same two folders.
    #[test]
    fn long_and_foreign_names_give_the_digest_that_opm_computes() {
        let folder = tempfile::tempdir().unwrap();
        let (long, cut_at_slash) = ("n".repeat(120), "c".repeat(99));
        for name in [
            "plain".to_owned(),
            "bücher/ö".to_owned(),
            format!("{0}/{0}", "s".repeat(60)),
            format!("a/{long}"),
            format!("{cut_at_slash}/{long}"),
            format!("{}é", "w".repeat(89)),
        ] {
            let path = folder.path().join(&name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, name.repeat(7)).unwrap();
        }
        std::os::unix::fs::symlink("plain", folder.path().join("link")).unwrap();
        let digest = of(&[folder.path(), folder.path()], Modes::AsInImage).unwrap();
        assert_eq!(digest, "433de486bf306a71");
    }
}
