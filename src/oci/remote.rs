//! Reads and writes images, wherever they are.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::{
    Built, Layer, Location, Options, Platform,
    blob::{self, Blob, Content, MAX_JSON_BYTES},
    layout,
    registry::Registry,
};
use crate::catalog::ValueExt;

pub enum Remote {
    Registry(Box<Registry>),
    Layout(PathBuf, Option<String>),
    Archive(PathBuf, Option<String>),
}

/// The image for one platform.
pub struct Image {
    pub digest: String,
    pub config: Value,
    manifest: Value,
}

impl Remote {
    pub fn open(location: &Location, options: &Options) -> anyhow::Result<Self> {
        Ok(match location.clone() {
            Location::Registry(reference, _) => {
                Self::Registry(Registry::new(&reference, options)?.into())
            }
            Location::Layout { folder, tag } => Self::Layout(folder, tag),
            Location::Archive { file, name } => Self::Archive(file, name),
        })
    }

    pub fn push(&self, image: &Built) -> anyhow::Result<()> {
        match self {
            Self::Registry(registry) => registry.push(image),
            Self::Layout(folder, tag) => layout::write(folder, tag.as_deref(), image),
            Self::Archive(file, name) => layout::write_archive(file, name.as_deref(), image),
        }
    }

    fn blob(&self, descriptor: &Value) -> anyhow::Result<PathBuf> {
        match self {
            Self::Registry(registry) => registry.blob(
                descriptor["digest"].text(),
                descriptor["size"].as_u64().unwrap_or(0),
            ),
            Self::Layout(folder, _) | Self::Archive(folder, _) => {
                layout::blob(folder, descriptor["digest"].text())
            }
        }
    }

    /// Its digest and content: the top one, or the one with `digest`.
    fn manifest(&self, digest: Option<&str>) -> anyhow::Result<(String, Value)> {
        let bytes = match self {
            Self::Registry(registry) => registry.manifest(digest)?,
            Self::Layout(folder, tag) => {
                let digest = digest.map_or_else(
                    || layout::find(folder, tag.as_deref()),
                    |digest| Ok(digest.to_owned()),
                )?;
                read_small(layout::blob(folder, &digest)?)?
            }
            Self::Archive(..) => {
                bail!("an archive cannot be read; copy it to oci:DIR with skopeo first")
            }
        };
        Ok((
            blob::digest_of(&bytes),
            serde_json::from_slice(&bytes).context("its manifest is not JSON")?,
        ))
    }

    fn load(&self, (digest, manifest): (String, Value)) -> anyhow::Result<Image> {
        ensure!(
            manifest["layers"].is_array(),
            "its manifest lists no layers; schema 1 images must be copied with skopeo first"
        );
        let config: Value = serde_json::from_slice(&read_small(self.blob(&manifest["config"])?)?)
            .context("its configuration is not JSON")?;
        ensure!(config.is_object(), "its configuration is not a JSON object");
        Ok(Image {
            digest,
            config,
            manifest,
        })
    }

    /// Digests of the images that a list holds, less attestations, with this machine's platform first.
    fn members(list: &Value) -> Vec<&str> {
        let mut members: Vec<&Value> = list["manifests"]
            .items()
            .iter()
            .filter(|member| {
                member["platform"]["os"]
                    .as_str()
                    .is_none_or(|os| os == "linux")
            })
            .collect();
        members.sort_by_key(|member| {
            member["platform"]["architecture"] != Platform::own_architecture()
        });
        members
            .into_iter()
            .map(|member| member["digest"].text())
            .collect()
    }

    /// One image, for any platform: data is the same in all.
    pub fn image(&self) -> anyhow::Result<Image> {
        self.first_images(1)?
            .pop()
            .context("it holds no Linux image")
    }

    pub fn images(&self) -> anyhow::Result<Vec<Image>> {
        self.first_images(usize::MAX)
    }

    fn first_images(&self, count: usize) -> anyhow::Result<Vec<Image>> {
        let top = self.manifest(None)?;
        if !top.1["manifests"].is_array() {
            return Ok(vec![self.load(top)?]);
        }
        Self::members(&top.1)
            .into_iter()
            .take(count)
            .map(|digest| self.load(self.manifest(Some(digest))?))
            .collect()
    }

    pub fn layers(&self, image: &Image) -> anyhow::Result<Vec<Layer>> {
        let layer = |(i, descriptor): (usize, &Value)| {
            let (content, digest) = (
                Content::File(self.blob(descriptor)?),
                descriptor["digest"].text().to_owned(),
            );
            let media_type = descriptor["mediaType"].text().replace(
                "docker.image.rootfs.diff.tar.gzip",
                "oci.image.layer.v1.tar+gzip",
            );
            let blob = Blob {
                media_type,
                digest,
                size: descriptor["size"].as_u64().unwrap_or(0),
                content,
            };
            Ok(Layer {
                blob,
                diff_id: image.config["rootfs"]["diff_ids"][i].text().to_owned(),
            })
        };
        image.manifest["layers"]
            .items()
            .iter()
            .enumerate()
            .map(layer)
            .collect()
    }
}

fn read_small(path: PathBuf) -> anyhow::Result<Vec<u8>> {
    ensure!(
        path.metadata()?.len() <= MAX_JSON_BYTES,
        "its manifest or configuration is larger than {} MiB",
        MAX_JSON_BYTES >> 20
    );
    Ok(std::fs::read(path)?)
}
