//! Puts layers and configurations together into an image. Equal input gives an equal digest.
//!
//! Annotations never pass through the types of `oci-spec`, which would write them in another order in each
//! run. Those of a base are kept as JSON, with everything else that the base states.

use oci_spec::image::{Descriptor, ImageIndex, ImageManifestBuilder, MediaType, SCHEMA_VERSION};
use serde_json::{Value, json};

use super::{Config, Error, Layer, Platform, blob::Blob, overlay::overlay};
use crate::json::edit;

/// An image for one platform, which can still be changed.
pub struct Draft {
    pub config: Config,
    layers: Vec<Blob>,
    base: Originals,
}

/// The JSON that describes an existing image, as it was read. A part that the image lacks is `null`.
#[derive(Default)]
pub(super) struct Originals {
    pub manifest: Value,
    /// The index that lists the image among other platforms, without that list.
    pub index: Value,
    /// The descriptor of the image in that index.
    pub index_entry: Value,
}

impl Draft {
    /// An empty image, as `FROM scratch` starts one.
    pub fn new(platform: &Platform) -> Self {
        Self {
            config: Config::new(platform),
            layers: Vec::new(),
            base: Originals::default(),
        }
    }

    /// An image that starts with all that an existing one has.
    pub(super) fn on_base(
        config: Config,
        layers: Vec<Blob>,
        base: Originals,
    ) -> Result<Self, Error> {
        if config.layer_count() != layers.len() {
            return Err(Error::LayerCount {
                layers: layers.len(),
                diff_ids: config.layer_count(),
            });
        }
        Ok(Self {
            config,
            layers,
            base,
        })
    }

    /// Puts a layer on top.
    pub fn add(&mut self, layer: Layer) {
        self.config.add_layer(&layer.diff_id);
        self.layers.push(layer.blob);
    }

    fn manifest(&self, config: &Blob) -> Blob {
        let layers: Vec<Descriptor> = self.layers.iter().map(Blob::descriptor).collect();
        let known = ImageManifestBuilder::default()
            .schema_version(SCHEMA_VERSION)
            .media_type(MediaType::ImageManifest)
            .config(config.descriptor())
            .layers(layers)
            .build()
            .expect("every required field is set");
        let mut manifest = self.base.manifest.clone();
        forget_role(&mut manifest);
        if let Some(descriptor) = manifest.get_mut("config") {
            forget_content(descriptor);
        }
        overlay(&mut manifest, &json!(known));
        Blob::of_json(MediaType::ImageManifest, &manifest)
    }

    fn index_entry(&self, manifest: &Blob) -> Value {
        let mut known = manifest.descriptor();
        known.set_platform(Some(self.config.platform().to_spec()));
        let mut entry = self.base.index_entry.clone();
        forget_content(&mut entry);
        forget_role(&mut entry);
        overlay(&mut entry, &json!(known));
        entry
    }
}

/// Prepares a descriptor for other content. It may embed the old content, or say where to download it.
fn forget_content(descriptor: &mut Value) {
    edit::remove(descriptor, "data");
    edit::remove(descriptor, "urls");
}

/// Drops what made the base an artifact, or an attachment of another image. The new image is neither.
fn forget_role(object: &mut Value) {
    edit::remove(object, "subject");
    edit::remove(object, "artifactType");
}

/// An image that is ready to push.
pub struct Built {
    /// Each platform's layers, followed by its configuration.
    pub(super) blobs: Vec<Blob>,
    /// The manifests that `top` lists. It is empty if there is only one platform.
    pub(super) children: Vec<Blob>,
    /// What a tag points to: the only platform's manifest, or else an index of them all.
    pub(super) top: Blob,
}

impl Built {
    /// Takes a draft for each platform. Their order does not matter.
    pub fn new(mut drafts: Vec<Draft>) -> Self {
        drafts.sort_by_key(|draft| draft.config.platform());
        let mut blobs = Vec::new();
        let mut children = Vec::new();
        let mut entries = Vec::new();
        let mut base_index = Value::Null;
        for draft in drafts {
            let config = Blob::of_json(MediaType::ImageConfig, &draft.config.to_json());
            let manifest = draft.manifest(&config);
            entries.push(draft.index_entry(&manifest));
            children.push(manifest);
            blobs.extend(draft.layers);
            blobs.push(config);
            base_index = draft.base.index;
        }
        let top = match children.len() {
            1 => children.remove(0),
            _ => index(base_index, entries),
        };
        Self {
            blobs,
            children,
            top,
        }
    }

    /// The digest that the image is pulled by, such as `sha256:12ab…`.
    pub fn digest(&self) -> &str {
        self.top.digest.as_ref()
    }

    /// Every part of the image, each after the parts that it names.
    pub(super) fn all_blobs(&self) -> impl Iterator<Item = &Blob> {
        self.blobs.iter().chain(&self.children).chain([&self.top])
    }
}

/// An index that lists `entries`, and has the other fields of `base`.
fn index(mut base: Value, entries: Vec<Value>) -> Blob {
    let mut known = ImageIndex::default();
    known.set_media_type(Some(MediaType::ImageIndex));
    forget_role(&mut base);
    overlay(&mut base, &json!(known));
    base["manifests"] = entries.into();
    Blob::of_json(MediaType::ImageIndex, &base)
}
