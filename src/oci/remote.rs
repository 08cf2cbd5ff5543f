//! Reads and writes images in the same way, whether they are in a registry or on disk.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use fs_err as fs;
use oci_spec::image::{Digest, MediaType};
use serde_json::Value;

use super::{
    Built, Config, ConfigSummary, Draft, Error, Location, Options,
    blob::{self, Blob, Content, MAX_JSON_BYTES},
    build::Originals,
    docker_archive, layout,
    registry::Registry,
    views::{Descriptor, Manifest, view},
};
use crate::json::edit;

/// Docker's name for a layer in gzip. An OCI manifest must call the same bytes by the OCI name.
const DOCKER_LAYER: &str = "application/vnd.docker.image.rootfs.diff.tar.gzip";
/// The limit for a layer whose manifest does not state its size.
const MAX_UNSIZED_LAYER_BYTES: u64 = 8 << 30;

/// A [`Location`] that is ready to be read or written.
pub enum Remote {
    Registry(Box<Registry>),
    Layout {
        folder: PathBuf,
        tag: Option<String>,
    },
    Archive {
        file: PathBuf,
        name: Option<String>,
    },
}

/// An existing image for one platform. Its layers have not been pulled yet.
pub struct Image {
    /// The digest of its manifest.
    pub digest: Digest,
    pub config: ConfigSummary,
    /// The configuration as it is written. It has to be valid only if the image is used as a base.
    whole_config: Value,
    layers: Vec<Descriptor>,
    originals: Originals,
}

/// One image that an index lists.
struct Member {
    descriptor: Descriptor,
    /// The JSON that the descriptor was read from.
    original: Value,
}

impl Remote {
    /// Looks up credentials and certificates, but makes no request yet.
    pub fn open(location: &Location, options: &Options) -> Result<Self, Error> {
        Ok(match location.clone() {
            Location::Registry(reference, _) => {
                Self::Registry(Box::new(Registry::new(*reference, options)?))
            }
            Location::Layout { folder, tag } => Self::Layout { folder, tag },
            Location::Archive { file, name } => Self::Archive { file, name },
        })
    }

    /// Writes the image. If that fails or is cut off, the tag stays where it was.
    pub fn push(&self, image: &Built) -> Result<(), Error> {
        match self {
            Self::Registry(registry) => registry.push(image),
            Self::Layout { folder, tag } => layout::write(folder, tag.as_deref(), image),
            Self::Archive { file, name } => docker_archive::write(file, name.as_deref(), image),
        }
    }

    /// The image for this machine's platform, or else for any other, since data is the same in all.
    pub fn image(&self) -> Result<Image, Error> {
        self.first_images(1)?.pop().ok_or(Error::NoLinuxImage)
    }

    /// The images for all Linux platforms, of which there is at least one.
    pub fn images(&self) -> Result<Vec<Image>, Error> {
        let images = self.first_images(usize::MAX)?;
        if images.is_empty() {
            return Err(Error::NoLinuxImage);
        }
        Ok(images)
    }

    /// Pulls the layers of one of its images, the lowest first.
    pub fn layers(&self, image: &Image) -> Result<Vec<Blob>, Error> {
        let mut layers = Vec::new();
        for descriptor in &image.layers {
            let file = self.blob(descriptor, MAX_UNSIZED_LAYER_BYTES)?;
            let media_type = match descriptor.media_type.as_str() {
                "" => layer_type_of(&file)?,
                DOCKER_LAYER => MediaType::ImageLayerGzip,
                other => other.into(),
            };
            layers.push(Blob {
                media_type,
                digest: descriptor.digest()?,
                size: fs::metadata(&file)?.len(),
                content: Content::File(file),
            });
        }
        Ok(layers)
    }

    /// Pulls the layers of one of its images, and starts a new image with them and its configuration.
    pub fn draft_on(&self, base: Image) -> Result<Draft, Error> {
        let layers = self.layers(&base)?;
        Draft::on_base(Config::read(base.whole_config)?, layers, base.originals)
    }

    fn first_images(&self, count: usize) -> Result<Vec<Image>, Error> {
        let top = self.manifest(None)?;
        let mut index = parse_json("manifest", &top)?;
        let Some(entries) = Manifest::read(&index)?.manifests else {
            return Ok(vec![self.load(&top)?]);
        };
        edit::remove(&mut index, "manifests");
        let mut images = Vec::new();
        for member in linux_members(entries).into_iter().take(count) {
            let manifest = self.manifest(Some(&member.descriptor.digest()?))?;
            let mut image = self.load(&manifest)?;
            image.originals.index = index.clone();
            image.originals.index_entry = member.original;
            images.push(image);
        }
        Ok(images)
    }

    /// Parses the manifest of one image, and fetches the configuration that it names.
    fn load(&self, bytes: &[u8]) -> Result<Image, Error> {
        let original = parse_json("manifest", bytes)?;
        let manifest = Manifest::read(&original)?;
        let layers = manifest.layers.ok_or(Error::NoLayers)?;
        let config_file = self.blob(&manifest.config, MAX_JSON_BYTES)?;
        let whole_config = parse_json("configuration", &read_json_file(&config_file)?)?;
        if !whole_config.is_object() {
            return Err(Error::ConfigNotObject);
        }
        Ok(Image {
            digest: blob::digest_of(bytes),
            config: ConfigSummary::of(&whole_config),
            whole_config,
            layers,
            originals: Originals {
                manifest: original,
                ..Originals::default()
            },
        })
    }

    /// Fetches the manifest with this digest, or else the one that the location names.
    fn manifest(&self, digest: Option<&Digest>) -> Result<Vec<u8>, Error> {
        match self {
            Self::Registry(registry) => registry.manifest(digest),
            Self::Layout { folder, tag } => {
                let digest = match digest {
                    Some(digest) => digest.clone(),
                    None => layout::find(folder, tag.as_deref())?,
                };
                read_json_file(&layout::verified_blob(folder, &digest)?)
            }
            Self::Archive { .. } => Err(Error::ArchiveNotReadable),
        }
    }

    /// Gives the path of a verified copy of the blob on this machine.
    ///
    /// A download ends at the size that the descriptor states, or else at `fallback_limit`.
    fn blob(&self, descriptor: &Descriptor, fallback_limit: u64) -> Result<PathBuf, Error> {
        let digest = descriptor.digest()?;
        match self {
            Self::Registry(registry) => registry.blob(&digest, descriptor.size(), fallback_limit),
            Self::Layout { folder, .. } => layout::verified_blob(folder, &digest),
            Self::Archive { .. } => Err(Error::ArchiveNotReadable),
        }
    }
}

/// The entries of an index that are not for another system than Linux, with the best fit first.
fn linux_members(entries: Vec<Value>) -> Vec<Member> {
    let mut members = Vec::new();
    for original in entries {
        let descriptor: Descriptor = view(&original);
        if descriptor.fit().is_some() {
            members.push(Member {
                descriptor,
                original,
            });
        }
    }
    members.sort_by_key(|member| member.descriptor.fit());
    members
}

/// Tells the media type of a layer by its first bytes. An image that is built on it has to state one.
fn layer_type_of(file: &Path) -> io::Result<MediaType> {
    let mut start = Vec::new();
    fs::File::open(file)?.take(4).read_to_end(&mut start)?;
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => MediaType::ImageLayerGzip,
        [0x28, 0xb5, 0x2f, 0xfd] => MediaType::ImageLayerZstd,
        _ => MediaType::ImageLayer,
    })
}

fn parse_json(part: &'static str, bytes: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(bytes).map_err(|cause| Error::NotJson { part, cause })
}

fn read_json_file(path: &Path) -> Result<Vec<u8>, Error> {
    if fs::metadata(path)?.len() > MAX_JSON_BYTES {
        return Err(Error::JsonTooLarge);
    }
    Ok(fs::read(path)?)
}
