//! `olm.template.basic`: a file-based catalog in which a bundle may state nothing but its image.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Error, Pulled, blob::Blob, find, render};
use crate::{json::edit, kube::csv::RelatedImage};

const RELATED_IMAGES: &str = "relatedImages";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Basic {
    entries: Entries,
}

/// The blobs that a template lists.
#[derive(Default, Deserialize)]
pub struct Entries(Vec<Blob>);

impl Basic {
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.entries.images()
    }

    pub fn expand(&self, pulled: &Pulled) -> Result<Vec<Value>, Error> {
        let blobs = self.entries.complete(pulled)?;
        Ok(blobs.iter().map(Blob::to_value).collect())
    }
}

impl Entries {
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(Blob::image_to_pull)
    }

    /// The blobs, with each bundle that states only an image filled in from that image.
    pub fn complete(&self, pulled: &Pulled) -> Result<Vec<Blob>, Error> {
        let mut blobs = Vec::new();
        for entry in &self.0 {
            let Some(image) = entry.image_to_pull() else {
                blobs.push(entry.clone());
                continue;
            };
            let (package, bundle) = find(pulled, image)?;
            let mut rendered = render(package, bundle);
            if let Value::Object(stated) = entry.to_value() {
                add_stated_fields(&mut rendered, stated);
            }
            blobs.push(Blob::from(rendered));
        }
        Ok(blobs)
    }
}

/// Adds what a template's entry states beside its image. If both have a field, the image's counts.
fn add_stated_fields(rendered: &mut Value, stated: Map<String, Value>) {
    for (key, value) in stated {
        match value {
            Value::Array(images) if key.eq_ignore_ascii_case(RELATED_IMAGES) => {
                for image in images {
                    add_related_image(rendered, image);
                }
            }
            value => {
                let fields = edit::mapping_at(rendered, &[]);
                if !fields.keys().any(|own| own.eq_ignore_ascii_case(&key)) {
                    fields.insert(key, value);
                }
            }
        }
    }
}

/// An image that the template lists takes the place of the same one without a name.
fn add_related_image(rendered: &mut Value, written: Value) {
    if let Ok(stated) = RelatedImage::deserialize(&written) {
        edit::take_items(rendered, "/relatedImages", |known: &RelatedImage| {
            known.image == stated.image && known.name.is_empty()
        });
    }
    match edit::list_at(rendered, "/relatedImages") {
        Some(images) if images.contains(&written) => {}
        Some(images) => images.push(written),
        None => edit::set(rendered, RELATED_IMAGES, vec![written]),
    }
}
