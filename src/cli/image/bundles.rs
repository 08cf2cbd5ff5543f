//! `--bundle-image`: each inline bundle becomes an image of its own.

use std::{collections::HashMap, str::FromStr};

use anyhow::{Context, bail};
use serde_json::json;

use crate::{
    catalog::{Bundle, Package, RelatedImage, annotation},
    convert::bundle_files::bundle_files,
    index::Index,
    oci::{self, Built, LayerWriter, Location, Platform, Remote},
};

#[derive(Clone)]
pub struct Template(String);

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let template = Self(text.strip_prefix("docker://").unwrap_or(text).to_owned());
        template.fill("a", "1.0.0", "a.v1.0.0").map_err(|cause| {
            format!("{cause}; the placeholders are {{package}}, {{version}} and {{name}}")
        })?;
        Ok(template)
    }
}

impl Template {
    fn fill(&self, package: &str, version: &str, name: &str) -> Result<Location, String> {
        // A tag cannot hold a plus.
        let filled = self
            .0
            .replace("{package}", package)
            .replace("{version}", version)
            .replace("{name}", name)
            .replace('+', "_");
        format!("docker://{filled}").parse()
    }

    fn location(&self, package: &str, bundle: &Bundle) -> anyhow::Result<Location> {
        let release = if bundle.release.is_empty() {
            String::new()
        } else {
            format!("-{}", bundle.release)
        };
        self.fill(
            package,
            &format!("{}{release}", bundle.version),
            &bundle.name,
        )
        .map_err(anyhow::Error::msg)
    }
}

pub struct Publisher<'a> {
    template: Option<&'a Template>,
    options: &'a oci::Options,
    /// By digest.
    pub pushed: Vec<String>,
}

impl<'a> Publisher<'a> {
    /// Checks every name before anything is pushed.
    pub fn new(
        template: Option<&'a Template>,
        options: &'a oci::Options,
        index: &Index,
    ) -> anyhow::Result<Self> {
        let mut taken = HashMap::new();
        for (template, name) in index
            .names()?
            .iter()
            .filter_map(|name| Some((template?, name)))
        {
            for bundle in index
                .package(name, |_| false)?
                .bundles
                .into_iter()
                .filter(|bundle| bundle.image.is_empty())
            {
                let location = template.location(name, &bundle)?;
                // A registry may collect an image whose tag has moved on.
                if let Some(other) = taken.insert(location.to_string(), bundle.name.clone()) {
                    bail!(
                        "{other} and {} would both be pushed to {location}; put {{package}} and {{version}} in the template",
                        bundle.name
                    );
                }
            }
        }
        Ok(Self {
            template,
            options,
            pushed: Vec::new(),
        })
    }

    pub fn publish(&mut self, package: &Package, bundle: &mut Bundle) -> anyhow::Result<()> {
        let Some(template) = self.template.filter(|_| bundle.image.is_empty()) else {
            return Ok(());
        };
        let holding = package.channels.iter().filter(|channel| {
            channel
                .entries
                .iter()
                .any(|entry| entry.name == bundle.name)
        });
        let channels: Vec<&str> = holding.map(|channel| &*channel.name).collect();
        let annotations = annotation::of_bundle(&package.name, &channels, &package.default_channel);
        let mut layer = LayerWriter::new()?;
        ["manifests", "metadata"]
            .iter()
            .try_for_each(|folder| layer.folder(folder, 0o755))?;
        for (path, text) in bundle_files(&package.name, bundle, &annotations) {
            layer.file(&path, 0o644, text.len() as u64, text.as_bytes())?;
        }
        // It holds only data, so any node can use it.
        let image = Built::new(vec![(
            Platform::new("amd64"),
            vec![layer.finish()?],
            json!({"Labels": annotations}),
        )]);
        let location = template.location(&package.name, bundle)?;
        Remote::open(&location, self.options)
            .and_then(|remote| remote.push(&image))
            .with_context(|| format!("cannot push {location}"))?;
        bundle.image = location.pinned(image.digest()).unwrap_or_default();
        bundle.related_images.push(RelatedImage {
            name: String::new(),
            image: bundle.image.clone(),
        });
        self.pushed.push(bundle.image.clone());
        Ok(())
    }
}
