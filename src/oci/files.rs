//! An image's file system. Names and links live only in memory, and contents in numbered files, so
//! nothing in a layer can choose a path on this machine.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use tar::EntryType;
use tempfile::TempDir;

use super::{Layer, cache};

/// Over all layers of one image. The largest public catalogs unpack to under 2 GiB.
const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 500_000;
const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

type Name = Vec<String>;

#[derive(Clone)]
enum Node {
    Folder,
    /// The number of its content.
    File(usize),
    /// Programs are most of an image, and are never read.
    Program,
    Link(String),
}

pub struct Files {
    store: TempDir,
    /// With the layer that each came from.
    nodes: BTreeMap<Name, (Node, usize)>,
    layer: usize,
    entries: usize,
    bytes_left: u64,
    max_entries: usize,
}

/// `..` stops at the root, as it does in a container.
fn clean(path: &str) -> Name {
    let mut name = Name::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(name.pop()),
            part => name.push(part.to_owned()),
        }
    }
    name
}

impl Files {
    pub fn new(store: TempDir) -> Self {
        Self {
            store,
            nodes: BTreeMap::new(),
            layer: 0,
            entries: 0,
            bytes_left: MAX_BYTES,
            max_entries: MAX_ENTRIES,
        }
    }

    pub fn of(layers: &[Layer]) -> anyhow::Result<Self> {
        let mut files = Self::new(tempfile::tempdir_in(cache::folder("trees")?)?);
        for Layer { blob, .. } in layers {
            files
                .apply(blob.open()?)
                .with_context(|| format!("layer {} cannot be unpacked", blob.digest))?;
        }
        Ok(files)
    }

    /// Adds a layer: a tar stream, plain or compressed with gzip or zstd.
    pub fn apply(&mut self, layer: impl Read) -> anyhow::Result<()> {
        let mut layer = BufReader::new(layer);
        let stream: Box<dyn Read + '_> = match layer.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(layer)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(layer)?),
            _ => Box::new(layer),
        };
        self.layer += 1;
        let mut archive = tar::Archive::new(stream.take(self.bytes_left + 1));
        let outcome = archive
            .entries()
            .map_err(Into::into)
            .and_then(|mut entries| entries.try_for_each(|entry| self.add(entry?)));
        let left = archive.into_inner().limit();
        ensure!(
            left > 0,
            "limit-exceeded: the image unpacks to more than {} GiB",
            MAX_BYTES >> 30
        );
        self.bytes_left = left - 1;
        outcome
    }

    fn add(&mut self, mut entry: tar::Entry<impl Read>) -> anyhow::Result<()> {
        self.entries += 1;
        ensure!(
            self.entries <= self.max_entries,
            "limit-exceeded: the image holds more than {MAX_ENTRIES} files"
        );
        let target =
            String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        ensure!(
            entry.path_bytes().len().max(target.len()) <= MAX_PATH_BYTES,
            "limit-exceeded: a path is longer than {MAX_PATH_BYTES} bytes"
        );
        let mut written = clean(&String::from_utf8_lossy(&entry.path_bytes()));
        let Some(last) = written.pop() else {
            return Ok(());
        };
        let Some(parent) = self.resolve(&written.join("/")) else {
            return Ok(());
        };
        let child = |last: &str| [&parent[..], &[last.to_owned()]].concat();
        if let Some(hidden) = last.strip_prefix(".wh.") {
            let (name, layer) = (
                if hidden == ".wh..opq" {
                    parent.clone()
                } else {
                    child(hidden)
                },
                self.layer,
            );
            self.remove_below(&name, |from| from < layer);
            return Ok(());
        }
        let node = match entry.header().entry_type() {
            EntryType::Directory => Node::Folder,
            EntryType::Symlink => Node::Link(target),
            EntryType::Link => match self.nodes.get(&clean(&target)) {
                Some((node @ (Node::File(_) | Node::Program), _)) => node.clone(),
                _ => return Ok(()),
            },
            EntryType::Regular | EntryType::Continuous => self.store(&mut entry)?,
            _ => return Ok(()),
        };
        let name = child(&last);
        if !matches!(node, Node::Folder) {
            self.remove_below(&name, |_| true);
        }
        self.nodes.insert(name, (node, self.layer));
        Ok(())
    }

    fn store(&self, content: &mut impl Read) -> io::Result<Node> {
        let mut start = Vec::new();
        content.take(4).read_to_end(&mut start)?;
        if start == b"\x7fELF" {
            return Ok(Node::Program);
        }
        io::copy(
            &mut start.chain(content),
            &mut fs::File::create(self.store.path().join(self.entries.to_string()))?,
        )?;
        Ok(Node::File(self.entries))
    }

    /// The node of that name, and all below it.
    fn below<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = (&'a Name, &'a (Node, usize))> {
        self.nodes
            .range(name.clone()..)
            .take_while(move |(other, _)| other.starts_with(name))
    }

    fn remove_below(&mut self, name: &Name, from_layer: impl Fn(usize) -> bool) {
        let doomed: Vec<Name> = self
            .below(name)
            .filter(|(_, (_, layer))| from_layer(*layer))
            .map(|(name, _)| name.clone())
            .collect();
        doomed.iter().for_each(|name| drop(self.nodes.remove(name)));
    }

    /// Follows links, within the image. `None` for a loop.
    pub fn resolve(&self, path: &str) -> Option<Name> {
        let parts = |path: &str| path.rsplit('/').map(str::to_owned).collect::<Vec<_>>();
        let (mut name, mut pending, mut links) = (Name::new(), parts(path), 0);
        while let Some(part) = pending.pop() {
            match part.as_str() {
                "" | "." => {}
                ".." => drop(name.pop()),
                _ => name.push(part),
            }
            if let Some((Node::Link(target), _)) = self.nodes.get(&name) {
                links = Some(links + 1).filter(|links| *links <= MAX_LINKS)?;
                name.truncate(if target.starts_with('/') {
                    0
                } else {
                    name.len() - 1
                });
                pending.extend(parts(target));
            }
        }
        Some(name)
    }

    pub fn exists(&self, path: &str) -> bool {
        self.resolve(path)
            .is_some_and(|name| self.below(&name).next().is_some())
    }

    /// Puts a file or a folder at `to`, with each link replaced by what it leads to.
    pub fn copy_out(&self, path: &str, to: &Path) -> anyhow::Result<()> {
        self.copy(path, to, &mut Vec::new(), &mut 0)
    }

    fn copy(
        &self,
        path: &str,
        to: &Path,
        within: &mut Vec<Name>,
        count: &mut usize,
    ) -> anyhow::Result<()> {
        let Some(top) = self
            .resolve(path)
            .filter(|top| within.len() < MAX_LINKS && !within.contains(top))
        else {
            bail!(
                "the link /{} leads round in a loop",
                path.trim_start_matches('/')
            );
        };
        ensure!(
            within.is_empty() || self.exists(path),
            "the link /{path} leads to nothing in the image"
        );
        within.push(top.clone());
        for (name, (node, _)) in self.below(&top) {
            *count += 1;
            ensure!(
                *count <= self.max_entries,
                "limit-exceeded: its links multiply to more than {MAX_ENTRIES} files"
            );
            let place = name[top.len()..]
                .iter()
                .fold(to.to_owned(), |place, part| place.join(part));
            match node {
                Node::Folder | Node::Program => {}
                Node::Link(_) => self.copy(&name.join("/"), &place, within, count)?,
                Node::File(number) => {
                    let linked = fs::create_dir_all(place.parent().unwrap_or(to)).and_then(|()| {
                        fs::hard_link(self.store.path().join(number.to_string()), &place)
                    });
                    linked.with_context(|| format!("cannot unpack /{}", name.join("/")))?;
                }
            }
        }
        within.pop();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oci::build::header;

    /// `-> target` makes a link; other text is a file's content. Names are written unchecked.
    fn layer(entries: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in entries {
            let (kind, content, target) = content
                .strip_prefix("-> ")
                .map_or((EntryType::Regular, *content, ""), |target| {
                    (EntryType::Symlink, "", target)
                });
            let mut header = header(kind, 0o644, content.len() as u64);
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_cksum();
            archive.append(&header, content.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn files() -> Files {
        Files::new(tempfile::tempdir().unwrap())
    }

    fn unpacked(layers: &[Vec<u8>]) -> anyhow::Result<Vec<String>> {
        let (mut files, out) = (files(), tempfile::tempdir().unwrap());
        layers
            .iter()
            .try_for_each(|layer| files.apply(&layer[..]))?;
        files.copy_out("/configs", out.path())?;
        let describe = |entry: fs::DirEntry| {
            format!(
                "{}={}",
                entry.file_name().display(),
                fs::read_to_string(entry.path()).unwrap()
            )
        };
        let mut found: Vec<String> = fs::read_dir(out.path())
            .unwrap()
            .flatten()
            .map(describe)
            .collect();
        found.sort();
        Ok(found)
    }

    #[test]
    fn whiteouts_hide_lower_layers_only() {
        let lower =
            zstd::encode_all(&layer(&[("configs/a", "1"), ("configs/b", "1")])[..], 1).unwrap();
        assert_eq!(
            unpacked(&[lower.clone(), layer(&[("configs/.wh.a", "")])]).unwrap(),
            ["b=1"]
        );
        assert_eq!(
            unpacked(&[
                lower,
                layer(&[("configs/c", "2"), ("configs/.wh..wh..opq", "")])
            ])
            .unwrap(),
            ["c=2"]
        );
    }

    #[test]
    fn names_and_links_stay_inside_the_image() {
        let outside = tempfile::tempdir().unwrap();
        let link = format!("-> {}", outside.path().display());
        let entries = [
            ("../../configs/a", "1"),
            ("door", &*link),
            ("door/b", "2"),
            ("configs/b", "-> ../../../door/b"),
        ];
        assert_eq!(unpacked(&[layer(&entries)]).unwrap(), ["a=1", "b=2"]);
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
        for (target, cause) in [
            ("-> /etc/passwd", "leads to nothing"),
            ("-> /configs", "loop"),
            ("-> a", "loop"),
        ] {
            assert!(
                unpacked(&[layer(&[("configs/a", target)])])
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{target}"
            );
        }
    }

    #[test]
    fn limits_hold_just_below_and_above() {
        // A header and a block for each file, and the block that ends the archive.
        let two = layer(&[("a", "1"), ("b", "2")]);
        let apply = |bytes_left, max_entries| {
            Files {
                bytes_left,
                max_entries,
                ..files()
            }
            .apply(&two[..])
            .map_err(|error| error.to_string())
        };
        assert_eq!(apply(5 * 512, 2), Ok(()));
        assert!(
            apply(5 * 512 - 1, 2)
                .unwrap_err()
                .contains("unpacks to more than")
        );
        assert!(apply(5 * 512, 1).unwrap_err().contains("holds more than"));
    }

    #[test]
    fn a_path_may_have_4096_bytes() {
        let apply = |bytes: usize| {
            let mut archive = tar::Builder::new(Vec::new());
            archive
                .append_data(
                    &mut header(EntryType::Regular, 0o644, 0),
                    "a".repeat(bytes),
                    io::empty(),
                )
                .unwrap();
            files().apply(&archive.into_inner().unwrap()[..])
        };
        apply(4096).unwrap();
        assert!(
            apply(4097)
                .unwrap_err()
                .to_string()
                .contains("a path is longer than")
        );
    }

    #[test]
    fn a_path_may_lead_through_forty_links() {
        let chain = |links: usize| {
            let mut layers = vec![layer(&[
                ("0", "end"),
                ("configs/a", &format!("-> /{}", links - 1)),
            ])];
            layers.extend((1..links).map(|i| layer(&[(&i.to_string(), &format!("-> {}", i - 1))])));
            unpacked(&layers)
        };
        assert_eq!(chain(40).unwrap(), ["a=end"]);
        assert!(
            chain(41)
                .unwrap_err()
                .to_string()
                .contains("the link /configs/a")
        );
    }
}
