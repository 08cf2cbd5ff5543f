//! One version of an operator.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Extra, Gvk, Json, Origin, Property, Rank, ValueExt, Version, kinds, property};

/// OLM refuses a larger message, and with it the whole catalog.
pub const MESSAGE_LIMIT: usize = 4 << 20;
/// The largest object that a cluster stores by default.
const ETCD_LIMIT: usize = 3 << 19;
/// The plan's own fields, and the RBAC that OLM derives from the CSV.
const INSTALL_PLAN_OVERHEAD: usize = 32 << 10;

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
        self.properties
            .iter()
            .filter_map(|property| property.gvk(property::GVK))
    }

    pub fn required_apis(&self) -> impl Iterator<Item = Gvk> {
        self.properties
            .iter()
            .filter_map(|property| property.gvk(property::GVK_REQUIRED))
    }

    pub fn constraints(&self) -> impl Iterator<Item = &Property> {
        self.properties
            .iter()
            .filter(|found| found.kind == property::CONSTRAINT)
    }

    /// Where one of its properties is stated, or else the bundle's own place.
    pub fn origin_of(&self, property: &Property) -> Origin {
        if property.origin.file.is_empty() {
            &self.origin
        } else {
            &property.origin
        }
        .clone()
    }

    /// Whether OLM would install the same from both.
    pub fn installs_the_same(&self, other: &Self) -> bool {
        fn properties(bundle: &Bundle) -> BTreeSet<(&str, &str)> {
            bundle
                .properties
                .iter()
                .map(|property| (&*property.kind, &*property.value))
                .collect()
        }
        let has_twin = |manifest: &Manifest| {
            let alike = || {
                other
                    .manifests
                    .iter()
                    .filter(|twin| (twin.kind(), twin.name()) == (manifest.kind(), manifest.name()))
            };
            other
                .manifests
                .iter()
                .any(|twin| twin.json == manifest.json)
                || alike().any(|twin| twin.json.to_value() == manifest.json.to_value())
        };
        let has_same_manifests =
            || self.manifests.len() == other.manifests.len() && self.manifests.iter().all(has_twin);
        (&self.version, &self.image) == (&other.version, &other.image)
            && properties(self) == properties(other)
            && (!self.image.is_empty() || has_same_manifests())
    }

    /// The bytes of manifests that OLM receives inline: none if it pulls an image instead.
    pub fn inline_size(&self) -> usize {
        let manifests = self.manifests.iter().filter(|_| self.image.is_empty());
        manifests.map(|manifest| manifest.json.text().len()).sum()
    }

    /// The bytes that its manifests take in an InstallPlan, which holds each one as a JSON string.
    pub fn install_plan_size(&self) -> usize {
        let escapes = |text: &str| {
            // Quotes are too dense for memchr; a sum over a short run is vectorised.
            let in_run = |run: &[u8]| {
                run.iter()
                    .map(|byte| u8::from(matches!(byte, b'"' | b'\\')))
                    .sum::<u8>()
            };
            let quotes: usize = text
                .as_bytes()
                .chunks(192)
                .map(|run| usize::from(in_run(run)))
                .sum();
            // Go writes these three as `\u003c`, and the plan then escapes that backslash.
            quotes + 6 * memchr::memchr3_iter(b'<', b'>', b'&', text.as_bytes()).count()
        };
        let manifests = self.manifests.iter().filter(|_| self.image.is_empty());
        INSTALL_PLAN_OVERHEAD
            + self.inline_size()
            + manifests
                .map(|manifest| escapes(manifest.json.text()))
                .sum::<usize>()
    }

    /// Whether etcd can store the InstallPlan that OLM makes for it.
    pub fn fits_install_plan(&self) -> bool {
        self.inline_size() < ETCD_LIMIT / 8 || self.install_plan_size() <= ETCD_LIMIT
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
