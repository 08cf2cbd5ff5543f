//! Pushes each inline bundle as an image of its own, and makes the catalog refer to that.

use std::{collections::HashMap, io, str::FromStr};

use super::Error;
use crate::{
    catalog::{Bundle, Package, annotation},
    convert::bundle_files::bundle_files,
    index::Index,
    kube::csv::RelatedImage,
    oci::{self, Built, Draft, LayerWriter, Location, LocationError, Platform},
};

/// The name of a bundle's image in a registry, with `{package}`, `{version}` or `{name}` in it.
#[derive(Clone)]
pub struct NameTemplate(String);

/// A template gives no valid image name, even for the plainest bundle.
#[derive(Debug, thiserror::Error)]
#[error("{0}; the placeholders are {{package}}, {{version}} and {{name}}")]
pub struct InvalidTemplate(LocationError);

impl FromStr for NameTemplate {
    type Err = InvalidTemplate;

    fn from_str(text: &str) -> Result<Self, InvalidTemplate> {
        let template = Self(text.strip_prefix("docker://").unwrap_or(text).to_owned());
        match template.fill("a", "1.0.0", "a.v1.0.0") {
            Ok(_) => Ok(template),
            Err(cause) => Err(InvalidTemplate(cause)),
        }
    }
}

impl NameTemplate {
    fn fill(&self, package: &str, version: &str, name: &str) -> Result<Location, LocationError> {
        let filled = self
            .0
            .replace("{package}", package)
            .replace("{version}", version)
            .replace("{name}", name);
        // A version may hold a plus, but a tag may not.
        Location::in_registry(&filled.replace('+', "_"))
    }

    fn location(&self, package: &str, bundle: &Bundle) -> Result<Location, Error> {
        let mut version = bundle.version.to_string();
        if !bundle.release.is_empty() {
            version = format!("{version}-{}", bundle.release);
        }
        let filled = self.fill(package, &version, &bundle.name);
        filled.map_err(Error::InvalidBundleImage)
    }
}

/// Pushes the bundles that it is shown, and remembers their images.
pub struct BundlePusher<'a> {
    template: &'a NameTemplate,
    options: &'a oci::Options,
    pushed: Vec<String>,
}

impl<'a> BundlePusher<'a> {
    /// Checks that each inline bundle of `index` gets a valid name of its own, before any is pushed.
    ///
    /// Two bundles must not share a tag, because a registry may delete an image whose tag has moved on.
    pub fn new(
        template: &'a NameTemplate,
        options: &'a oci::Options,
        index: &Index,
    ) -> Result<Self, Error> {
        let mut bundles_by_location = HashMap::new();
        for name in index.names()? {
            let package = index.stored(&name)?.package;
            for bundle in package.bundles.iter().filter(|bundle| is_inline(bundle)) {
                let location = template.location(&name, bundle)?.to_string();
                let earlier = bundles_by_location.insert(location.clone(), bundle.name.clone());
                if let Some(first) = earlier {
                    return Err(Error::SameBundleImage {
                        first,
                        second: bundle.name.clone(),
                        location,
                    });
                }
            }
        }
        Ok(Self {
            template,
            options,
            pushed: Vec::new(),
        })
    }

    /// Pushes the bundle if it is inline, and gives it the new image.
    pub fn push(&mut self, package: &Package, bundle: &mut Bundle) -> Result<(), Error> {
        if !is_inline(bundle) {
            return Ok(());
        }
        let image = bundle_image(package, bundle)?;
        let location = self.template.location(&package.name, bundle)?;
        let pushed = oci::push(&image, &location, self.options);
        pushed.map_err(|cause| Error::PushBundle {
            location: location.to_string(),
            cause,
        })?;

        let pinned = location.pinned(image.digest());
        bundle.image = pinned.expect("a template names an image in a registry");
        bundle.related_images.push(RelatedImage {
            name: String::new(),
            image: bundle.image.clone(),
        });
        self.pushed.push(bundle.image.clone());
        Ok(())
    }

    /// The images that were pushed, each by its digest.
    pub fn finish(self) -> Vec<String> {
        self.pushed
    }
}

/// Whether the catalog itself is the only place that has the bundle's manifests.
fn is_inline(bundle: &Bundle) -> bool {
    bundle.image.is_empty()
}

/// An image in the registry+v1 format, which has the bundle's annotations as labels too.
pub fn bundle_image(package: &Package, bundle: &Bundle) -> io::Result<Built> {
    let holders = package.channels_holding(&bundle.name);
    let channels: Vec<&str> = holders.iter().map(|channel| &*channel.name).collect();
    let usual = annotation::of_bundle(&package.name, &channels, &package.default_channel);
    let annotations = annotation::completed(bundle.annotations.clone(), usual);

    let mut layer = LayerWriter::new()?;
    layer.folder("manifests", 0o755)?;
    layer.folder("metadata", 0o755)?;
    for (path, bytes) in bundle_files(&package.name, bundle, &annotations) {
        layer.file(&path, 0o644, &bytes)?;
    }

    // The image holds only data, so a node of any platform can use it.
    let mut draft = Draft::new(&Platform::new("amd64"));
    draft.add(layer.finish()?);
    draft.config.labels = bundle.labels.clone();
    draft.config.labels.extend(annotations);
    Ok(Built::new(vec![draft]))
}
