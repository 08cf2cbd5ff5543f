//! The property by which `dev` recognises what it has installed.
//!
//! OLM copies a bundle's properties onto its CSV, also if the bundle comes from an image. So the
//! cluster itself says which content runs there, and the user's files need no change.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Bundle, Property};
use crate::finding::Origin;

const KIND: &str = "olmcat.dev";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    /// The package that `dev` works on. The bundle may be one of its dependencies.
    pub owner: String,
    /// It is the same for two bundles of which OLM would install the same.
    pub digest: String,
}

impl Stamp {
    pub fn among(properties: &[Property]) -> Option<Self> {
        let found = properties.iter().find(|one| one.kind == KIND)?;
        Some(found.value.view::<Self>().value.clone())
    }

    /// Stamps a bundle, in place of any stamp that it has.
    pub fn put_on(bundle: &mut Bundle, owner: &str) {
        bundle.properties.retain(|one| one.kind != KIND);
        let properties = bundle.properties.iter();
        let mut parts =
            Vec::from_iter(properties.map(|one| format!("{} {}", one.kind, one.value.text())));
        let manifests = bundle.inline_manifests().iter();
        parts.extend(manifests.map(|one| one.json.digest().to_string()));
        // The order follows the names of files, which mean nothing to OLM.
        parts.sort();
        parts.push(bundle.image.clone());
        let stamp = Self {
            owner: owner.to_owned(),
            digest: blake3::hash(parts.join("\n").as_bytes()).to_hex()[..16].to_owned(),
        };
        let property = Property::new(KIND, json!(stamp), Origin::default());
        bundle.properties.push(property);
    }
}
