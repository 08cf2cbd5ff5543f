//! Builds images. No time, owner or order of this machine gets in, so equal input gives an equal digest.

use std::{
    fs,
    io::{self, BufWriter, Read},
    path::Path,
    sync::Arc,
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tar::{EntryType, Header};
use tempfile::NamedTempFile;

use super::{
    INDEX, MANIFEST,
    blob::{Blob, Content, Hashing},
};
use crate::catalog::ValueExt;

#[derive(Clone)]
pub struct Layer {
    pub(super) blob: Blob,
    /// The digest before compression.
    pub(super) diff_id: String,
}

pub struct LayerWriter(tar::Builder<Hashing<GzEncoder<Hashing<BufWriter<NamedTempFile>>>>>);

pub(super) fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

impl LayerWriter {
    pub fn new() -> io::Result<Self> {
        let file = Hashing::new(BufWriter::new(NamedTempFile::new()?));
        Ok(Self(tar::Builder::new(Hashing::new(GzEncoder::new(
            file,
            Compression::default(),
        )))))
    }

    pub fn folder(&mut self, path: &str, mode: u32) -> io::Result<()> {
        self.0.append_data(
            &mut header(EntryType::Directory, mode, 0),
            format!("{path}/"),
            io::empty(),
        )
    }

    pub fn file(&mut self, path: &str, mode: u32, size: u64, content: impl Read) -> io::Result<()> {
        self.0
            .append_data(&mut header(EntryType::Regular, mode, size), path, content)
    }

    pub fn link(&mut self, path: &str, target: &str) -> io::Result<()> {
        self.0
            .append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)
    }

    /// Adds a file or a folder of this machine, readable by everyone.
    pub fn tree(&mut self, path: &str, from: &Path) -> io::Result<()> {
        if !from.is_dir() {
            return self.file(path, 0o644, from.metadata()?.len(), fs::File::open(from)?);
        }
        self.folder(path, 0o755)?;
        let mut names = fs::read_dir(from)?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<Vec<_>>>()?;
        names.sort();
        names
            .iter()
            .try_for_each(|name| self.tree(&format!("{path}/{}", name.display()), &from.join(name)))
    }

    pub fn finish(self) -> io::Result<Layer> {
        let (compressor, diff_id) = self.0.into_inner()?.finish();
        let (file, digest) = compressor.finish()?.finish();
        let path = file.into_inner()?.into_temp_path();
        let (media_type, size) = (
            "application/vnd.oci.image.layer.v1.tar+gzip".to_owned(),
            path.metadata()?.len(),
        );
        Ok(Layer {
            blob: Blob {
                media_type,
                digest,
                size,
                content: Content::Temporary(Arc::new(path)),
            },
            diff_id,
        })
    }
}

/// Always Linux.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Platform {
    /// As Go names it.
    pub architecture: String,
    pub variant: Option<String>,
}

impl Platform {
    pub fn new(architecture: &str) -> Self {
        Self {
            architecture: architecture.to_owned(),
            variant: None,
        }
    }

    pub fn of(config: &Value) -> Self {
        Self {
            architecture: config["architecture"].text().to_owned(),
            variant: config["variant"].as_str().map(str::to_owned),
        }
    }

    pub(super) fn own_architecture() -> &'static str {
        match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64le",
            other => other,
        }
    }

    fn to_json(&self) -> Value {
        let mut json = json!({"architecture": self.architecture, "os": "linux"});
        self.variant
            .iter()
            .for_each(|variant| json["variant"] = variant.as_str().into());
        json
    }
}

/// An image that is ready to push.
pub struct Built {
    /// Each platform's layers, then its configuration.
    pub(super) blobs: Vec<Blob>,
    /// The manifests that `top` lists, if there are several platforms.
    pub(super) children: Vec<Blob>,
    pub(super) top: Blob,
}

impl Built {
    /// For each platform: its layers, and the `config` part of its configuration.
    pub fn new(mut platforms: Vec<(Platform, Vec<Layer>, Value)>) -> Self {
        platforms.sort_by(|a, b| a.0.cmp(&b.0));
        let (mut blobs, mut children, mut listed) = (Vec::new(), Vec::new(), Vec::new());
        for (platform, layers, settings) in platforms {
            let mut config = platform.to_json();
            config["config"] = settings;
            config["rootfs"] = json!({"type": "layers", "diff_ids": layers.iter().map(|layer| &*layer.diff_id).collect::<Value>()});
            config["history"] = layers
                .iter()
                .map(|_| json!({"created_by": "olmcat"}))
                .collect();
            let config = Blob::of_json("application/vnd.oci.image.config.v1+json", &config);
            let descriptors: Value = layers.iter().map(|layer| layer.blob.descriptor()).collect();
            let manifest = Blob::of_json(
                MANIFEST,
                &json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config.descriptor(), "layers": descriptors}),
            );
            let mut descriptor = manifest.descriptor();
            descriptor["platform"] = platform.to_json();
            listed.push(descriptor);
            children.push(manifest);
            blobs.extend(layers.into_iter().map(|layer| layer.blob).chain([config]));
        }
        let only = children.pop_if(|_| listed.len() == 1);
        let top = only.unwrap_or_else(|| {
            Blob::of_json(
                INDEX,
                &json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": listed}),
            )
        });
        Self {
            blobs,
            children,
            top,
        }
    }

    pub fn digest(&self) -> &str {
        &self.top.digest
    }
}
