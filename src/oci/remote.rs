//! Reads and writes images in the same way, whether they are in a registry or on disk.

use std::{io::Write, path::Path};

use fs_err as fs;
use oci_spec::image::{Digest, MediaType};
use serde_json::{Value, json};

use super::{
    Built, Cache, Config, ConfigSummary, Draft, Error, Files, Location, Options,
    blob::{self, Blob, Content, Held, MAX_JSON_BYTES},
    build::Originals,
    docker_archive, layout,
    registry::Registry,
    views::{Descriptor, Manifest, view},
};
use crate::{disk, json::edit};

/// Docker's name for a layer in gzip. An OCI manifest must call the same bytes by the OCI name.
const DOCKER_LAYER: &str = "application/vnd.docker.image.rootfs.diff.tar.gzip";
/// The limit for a layer whose manifest does not state its size.
const MAX_UNSIZED_LAYER_BYTES: u64 = 8 << 30;

/// Writes the image. If that fails or is cut off, the tag stays where it was.
pub fn push(image: &Built, location: &Location, options: &Options) -> Result<(), Error> {
    match location {
        Location::Registry(reference, _) => Registry::push(reference, image, options),
        Location::Layout { folder, tag } => layout::write(folder, tag.as_deref(), image),
        Location::Archive { file, name } => docker_archive::write(file, name.as_deref(), image),
    }
}

/// A [`Location`] that is ready to be read, any number of times.
pub struct Remote {
    location: Location,
    options: Options,
    /// It is made when it is first needed, and again after a failure, since settings may have been mended.
    registry: Option<Registry>,
    pub cache: Cache,
    /// The manifests and blobs of the image that was read last, which stay in the cache meanwhile.
    parts: Vec<Held>,
}

/// An existing image for one platform. Its layers may not have been pulled yet.
pub struct Image {
    /// The digest of its manifest.
    pub digest: Digest,
    /// What [`Remote::revision`] gave for as long as this was the image at that location.
    pub revision: String,
    pub config: ConfigSummary,
    /// The configuration as it is written. It has to be valid only if the image is used as a base.
    whole_config: Value,
    layers: Layers,
    originals: Originals,
}

enum Layers {
    Listed(Vec<Descriptor>),
    /// An archive is unpacked whole.
    Present(Vec<Blob>),
}

/// One image that an index lists.
struct Member {
    descriptor: Descriptor,
    /// The JSON that the descriptor was read from.
    original: Value,
}

impl Remote {
    /// Makes no request yet.
    pub fn open(location: &Location, options: &Options) -> Result<Self, Error> {
        Ok(Self {
            location: location.clone(),
            options: options.clone(),
            registry: None,
            cache: Cache::open(options)?,
            parts: Vec::new(),
        })
    }

    /// A text that changes when the image does. Getting it takes one request at most.
    pub fn revision(&mut self) -> Result<String, Error> {
        match &self.location {
            Location::Registry(reference, _) => match reference.digest() {
                Some(digest) => Ok(digest.to_owned()),
                None => self.with_registry(|registry, _| registry.tagged_digest()),
            },
            Location::Layout { folder, tag } => {
                Ok(layout::find(folder, tag.as_deref())?.to_string())
            }
            Location::Archive { file, .. } => Ok(format!("{:?}", disk::Stamp::of(file))),
        }
    }

    /// The image for this machine's platform, or else for any other, since data is the same in all.
    pub fn image(&mut self) -> Result<Image, Error> {
        self.first_images(1)?.pop().ok_or(Error::NoLinuxImage)
    }

    /// The images for all Linux platforms, of which there is at least one.
    pub fn images(&mut self) -> Result<Vec<Image>, Error> {
        let images = self.first_images(usize::MAX)?;
        if images.is_empty() {
            return Err(Error::NoLinuxImage);
        }
        Ok(images)
    }

    /// Pulls and unpacks the layers of one of its images.
    pub fn files(&mut self, image: &Image) -> Result<Files, Error> {
        Files::of(&self.layers(image)?, self.cache.staging()?)
    }

    /// Pulls the layers of one of its images, and starts a new image with them and its configuration.
    pub fn draft_on(&mut self, base: Image) -> Result<Draft, Error> {
        let layers = self.layers(&base)?;
        Draft::on_base(Config::read(base.whole_config)?, layers, base.originals)
    }

    /// Pulls the layers of one of its images, the lowest first.
    fn layers(&mut self, image: &Image) -> Result<Vec<Blob>, Error> {
        let descriptors = match &image.layers {
            Layers::Listed(descriptors) => descriptors,
            Layers::Present(layers) => return Ok(layers.clone()),
        };
        let mut layers = Vec::new();
        for descriptor in descriptors {
            let file = self.blob(descriptor, MAX_UNSIZED_LAYER_BYTES)?;
            let media_type = match descriptor.media_type.as_str() {
                "" => blob::layer_type_of(&file.path)?,
                DOCKER_LAYER => MediaType::ImageLayerGzip,
                other => other.into(),
            };
            layers.push(Blob {
                media_type,
                digest: descriptor.digest()?,
                size: fs::metadata(&file.path)?.len(),
                content: Content::File(file),
            });
        }
        Ok(layers)
    }

    fn first_images(&mut self, count: usize) -> Result<Vec<Image>, Error> {
        self.parts.clear();
        if let Location::Archive { file, name } = self.location.clone() {
            return Ok(vec![self.out_of_archive(&file, name.as_deref())?]);
        }
        let top = self.manifest(None)?;
        let mut index = parse_json("manifest", &top)?;
        let Some(entries) = Manifest::read(&index)?.manifests else {
            return Ok(vec![self.load(&top)?]);
        };
        edit::remove(&mut index, "manifests");
        let mut images = Vec::new();
        for member in linux_members(entries).into_iter().take(count) {
            let manifest = self.manifest(Some(member.descriptor.digest()?))?;
            let mut image = self.load(&manifest)?;
            image.revision = blob::digest_of(&top).to_string();
            image.originals.index = index.clone();
            image.originals.index_entry = member.original;
            images.push(image);
        }
        Ok(images)
    }

    /// An archive has no manifest, so its image goes by the digests of its parts.
    fn out_of_archive(&mut self, file: &Path, name: Option<&str>) -> Result<Image, Error> {
        let revision = self.revision()?;
        let docker_archive::Contents { config, layers } =
            docker_archive::read(file, name, self.cache.staging()?)?;
        let digests = Vec::from_iter([&config].into_iter().chain(&layers).map(|one| &one.digest));
        let digest = blob::digest_of(json!(digests).to_string().as_bytes());
        let whole_config = serde_json::from_reader(std::io::BufReader::new(config.open()?));
        let whole_config = whole_config.map_err(|cause| Error::NotJson {
            part: "configuration",
            cause,
        })?;
        Ok(Image {
            revision,
            ..Image::new(digest, whole_config, Layers::Present(layers))?
        })
    }

    /// Parses the manifest of one image, and fetches the configuration that it names.
    fn load(&mut self, bytes: &[u8]) -> Result<Image, Error> {
        let original = parse_json("manifest", bytes)?;
        let manifest = Manifest::read(&original)?;
        let layers = Layers::Listed(manifest.layers.ok_or(Error::NoLayers)?);
        let config_file = self.blob(&manifest.config, MAX_JSON_BYTES)?.path;
        let whole_config = parse_json("configuration", &blob::read_json_file(&config_file)?)?;
        let mut image = Image::new(blob::digest_of(bytes), whole_config, layers)?;
        image.originals.manifest = original;
        Ok(image)
    }

    /// Fetches the manifest with this digest, or else the one that the location names. One that is
    /// named by its digest and is in the cache takes no request.
    fn manifest(&mut self, digest: Option<Digest>) -> Result<Vec<u8>, Error> {
        let digest = match (&self.location, digest) {
            (Location::Layout { folder, tag }, digest) => {
                let digest = digest.map_or_else(|| layout::find(folder, tag.as_deref()), Ok)?;
                return blob::read_json_file(&layout::verified_blob(folder, &digest)?);
            }
            (Location::Registry(reference, _), None) => {
                reference.digest().and_then(|digest| digest.parse().ok())
            }
            (_, digest) => digest,
        };
        let lease = self.with_registry(|registry, cache| match &digest {
            Some(digest) => cache.blob(digest, |mut file| {
                Ok(file.write_all(&registry.manifest(Some(digest))?)?)
            }),
            None => {
                let bytes = registry.manifest(None)?;
                cache.blob(&blob::digest_of(&bytes), |mut file| {
                    Ok(file.write_all(&bytes)?)
                })
            }
        })?;
        let bytes = blob::read_json_file(&lease.path)?;
        self.parts.push(Held::new(lease.path.clone(), lease));
        Ok(bytes)
    }

    /// Gives a verified copy of the blob on this machine.
    ///
    /// A download ends at the size that the descriptor states, or else at `fallback_limit`.
    fn blob(&mut self, descriptor: &Descriptor, fallback_limit: u64) -> Result<Held, Error> {
        let digest = descriptor.digest()?;
        if let Location::Layout { folder, .. } = &self.location {
            return Ok(Held::new(layout::verified_blob(folder, &digest)?, ()));
        }
        let lease = self.with_registry(|registry, cache| {
            cache.blob(&digest, |file| {
                registry.download(&digest, descriptor.size(), fallback_limit, file)
            })
        })?;
        let file = Held::new(lease.path.clone(), lease);
        self.parts.push(file.clone());
        Ok(file)
    }

    /// Even an image in the cache gets a client, so that a registry which is blocked is refused.
    fn with_registry<T>(
        &mut self,
        work: impl FnOnce(&mut Registry, &mut Cache) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut registry = match (self.registry.take(), &self.location) {
            (Some(registry), _) => registry,
            (None, Location::Registry(reference, _)) => {
                Registry::to_pull(reference, &self.options)?
            }
            (None, _) => unreachable!("layouts and archives are read from disk"),
        };
        let answer = work(&mut registry, &mut self.cache)?;
        self.registry = Some(registry);
        Ok(answer)
    }
}

impl Image {
    fn new(digest: Digest, whole_config: Value, layers: Layers) -> Result<Self, Error> {
        if !whole_config.is_object() {
            return Err(Error::ConfigNotObject);
        }
        Ok(Self {
            revision: digest.to_string(),
            digest,
            config: ConfigSummary::of(&whole_config),
            whole_config,
            layers,
            originals: Originals::default(),
        })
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

fn parse_json(part: &'static str, bytes: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(bytes).map_err(|cause| Error::NotJson { part, cause })
}
