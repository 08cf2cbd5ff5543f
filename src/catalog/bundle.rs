//! One version of an operator.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Extra, Gvk, Json, Origin, Property, Rank, ValueExt, Version, kinds, property};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    /// The name of its ClusterServiceVersion (CSV).
    pub name: String,
    pub version: Version,
    pub release: String,
    /// The bundle image. If there is one, OLM installs from it and ignores `manifests`.
    pub image: String,
    /// All but the two that have fields of their own: `manifests` and `csv_metadata`.
    pub properties: Vec<Property>,
    pub related_images: Vec<RelatedImage>,
    pub deprecation: Option<String>,
    pub extra: Extra,
    /// The CSV, or the `olm.bundle` blob.
    pub origin: Origin,
    #[serde(skip)]
    pub manifests: Vec<Manifest>,
    /// The `olm.csv.metadata` property, which stands in for a CSV.
    #[serde(skip)]
    pub csv_metadata: Option<Json>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct RelatedImage {
    pub name: String,
    pub image: String,
}

/// One Kubernetes object.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub json: Json,
    pub origin: Origin,
}

impl Bundle {
    pub fn new(name: &str, version: Version, origin: Origin) -> Self {
        Self {
            name: name.to_owned(),
            version,
            release: String::new(),
            image: String::new(),
            properties: Vec::new(),
            related_images: Vec::new(),
            deprecation: None,
            extra: Extra::new(),
            origin,
            manifests: Vec::new(),
            csv_metadata: None,
        }
    }

    pub fn rank(&self) -> Rank {
        Rank::new(&self.version, &self.release)
    }

    pub fn csv(&self) -> Option<&Manifest> {
        self.manifests.iter().find(|manifest| manifest.is_csv())
    }

    pub fn provided_apis(&self) -> impl Iterator<Item = Gvk> {
        self.properties.iter().filter_map(|property| property.gvk(property::GVK))
    }

    pub fn required_apis(&self) -> impl Iterator<Item = Gvk> {
        self.properties.iter().filter_map(|property| property.gvk(property::GVK_REQUIRED))
    }

    /// The bytes of manifests that OLM receives inline: none if it pulls an image instead.
    pub fn inline_size(&self) -> usize {
        let manifests = self.manifests.iter().filter(|_| self.image.is_empty());
        manifests.map(|manifest| manifest.json.text().len()).sum()
    }
}

impl Manifest {
    /// See [`Json::outline`].
    pub fn outline(&self) -> &Value {
        self.json.outline()
    }

    pub fn kind(&self) -> &str {
        self.outline()["kind"].text()
    }

    pub fn name(&self) -> &str {
        self.outline()["metadata"]["name"].text()
    }

    pub fn is_csv(&self) -> bool {
        self.kind() == kinds::CSV
    }

    pub fn is_crd(&self) -> bool {
        self.kind() == kinds::CRD
    }
}
