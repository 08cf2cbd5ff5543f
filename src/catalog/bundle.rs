//! One version of an operator.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{Extra, Property, Rank, Requirement, Version, from_csv};
use crate::{
    finding::Origin,
    json::Json,
    kube::{Gvk, Manifest, csv::RelatedImage},
};

/// OLM refuses a larger message, and with it the whole catalog.
pub const MESSAGE_LIMIT: usize = 4 << 20;
/// The largest object that a cluster stores by default.
const ETCD_LIMIT: usize = 3 << 19;
/// The plan's own fields, and the RBAC that OLM derives from the CSV.
const INSTALL_PLAN_OVERHEAD: usize = 32 << 10;

#[derive(Clone, Debug)]
pub struct Bundle {
    /// The name of its ClusterServiceVersion (CSV).
    pub name: String,
    pub version: Version,
    /// Tells apart two builds of one version. Most bundles have none.
    pub release: String,
    /// The bundle image. If there is one, OLM installs from it and ignores `manifests`.
    pub image: String,
    /// All its properties but those that `manifests` and `csv_metadata` hold.
    pub properties: Vec<Property>,
    pub related_images: Vec<RelatedImage>,
    /// The message that users are shown, if it is deprecated.
    pub deprecation: Option<String>,
    pub extra: Extra,
    /// The place of its CSV, or of its `olm.bundle` blob.
    pub origin: Origin,
    /// The annotations in its `metadata/` folder, if it was read from one.
    pub annotations: IndexMap<String, String>,
    /// The place of those annotations. An index does not keep it.
    pub annotations_origin: Option<Origin>,
    /// The rest of that folder, which is kept for pushing the bundle as an image.
    pub metadata_files: Vec<MetadataFile>,
    /// The labels of the image that it was read from, if no cluster can pull that image.
    pub labels: IndexMap<String, String>,
    pub manifests: Vec<Manifest>,
    /// The `olm.csv.metadata` property, which stands in for a CSV.
    pub csv_metadata: Option<Json>,
}

#[derive(Clone, Debug)]
pub struct MetadataFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// How much the catalog holds of what a bundle installs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// Every object that OLM installs.
    Objects,
    /// A CSV for display, or its metadata. The objects are in the bundle image.
    Metadata,
    /// Only the name of the bundle image.
    None,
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
            annotations: IndexMap::new(),
            annotations_origin: None,
            metadata_files: Vec::new(),
            labels: IndexMap::new(),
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

    pub fn payload(&self) -> Payload {
        // Beside an image, a catalog often keeps just the CSV, for OLM's package server to show.
        let has_more_than_csv = self.csv().is_some() && self.manifests.len() > 1;
        if self.image.is_empty() || has_more_than_csv {
            Payload::Objects
        } else if self.csv().is_some() || self.csv_metadata.is_some() {
            Payload::Metadata
        } else {
            Payload::None
        }
    }

    /// Its manifest of this kind and name.
    pub fn object(&self, kind: &str, name: &str) -> Option<&Manifest> {
        let mut manifests = self.manifests.iter();
        manifests.find(|manifest| manifest.kind() == kind && manifest.name() == name)
    }

    /// Every image that it names, its own left aside. A file-based catalog need not list those of its CSV.
    pub fn images(&self) -> BTreeSet<String> {
        let of_csv = self
            .csv()
            .map(|csv| from_csv::related_images(&csv.as_csv().value));
        let all = self.related_images.iter().chain(of_csv.iter().flatten());
        let named = all.filter(|related| !related.image.is_empty());
        named.map(|related| related.image.clone()).collect()
    }

    pub fn crds(&self) -> impl Iterator<Item = &Manifest> {
        self.manifests.iter().filter(|manifest| manifest.is_crd())
    }

    pub fn provided_apis(&self) -> impl Iterator<Item = &Gvk> {
        self.properties.iter().filter_map(Property::provided_api)
    }

    pub fn required_apis(&self) -> impl Iterator<Item = &Gvk> {
        self.properties.iter().filter_map(Property::required_api)
    }

    /// Other bundles can require these.
    pub fn provided_labels(&self) -> impl Iterator<Item = &str> {
        self.properties.iter().filter_map(Property::provided_label)
    }

    pub fn has_property(&self, kind: &str) -> bool {
        self.properties.iter().any(|found| found.kind == kind)
    }

    /// They come in the order in which it states them.
    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        self.properties.iter().filter_map(Property::requirement)
    }

    /// Bundles of one package that are alike in this bring the same dependencies along, so asking
    /// the resolver about one of them is enough.
    pub fn dependency_key(&self) -> (Vec<Requirement>, BTreeSet<Gvk>) {
        let apis = self.provided_apis().cloned();
        (self.requirements().collect(), apis.collect())
    }

    /// Where one of its properties is stated, or else the bundle's own place.
    pub fn origin_of(&self, property: &Property) -> Origin {
        if property.origin.file.is_empty() {
            self.origin.clone()
        } else {
            property.origin.clone()
        }
    }

    /// Where it states one of its requirements.
    pub fn origin_of_requirement(&self, requirement: &Requirement) -> Origin {
        let states_it = |found: &&Property| found.requirement().as_ref() == Some(requirement);
        let property = self.properties.iter().find(states_it);
        property.map_or_else(|| self.origin.clone(), |found| self.origin_of(found))
    }

    /// Where one of its annotations is stated, or else the bundle's own place.
    pub fn origin_of_annotation(&self, key: &str) -> Origin {
        match &self.annotations_origin {
            Some(annotations) => annotations.at(format!("/{key}")),
            None => self.origin.clone(),
        }
    }

    /// Whether OLM would install the same from both.
    pub fn installs_the_same(&self, other: &Self) -> bool {
        self.version == other.version
            && self.image == other.image
            && self.property_set() == other.property_set()
            && self.inline_manifests().len() == other.inline_manifests().len()
            && self.inline_manifests().iter().all(|own| other.holds(own))
    }

    fn property_set(&self) -> BTreeSet<(&str, &str)> {
        let properties = self.properties.iter();
        properties
            .map(|property| (&*property.kind, property.value.text()))
            .collect()
    }

    /// Whether it has an equal manifest, in whatever order the keys are written.
    fn holds(&self, wanted: &Manifest) -> bool {
        let has_same_text = |own: &Manifest| own.json == wanted.json;
        let has_same_value = |own: &Manifest| {
            own.kind() == wanted.kind()
                && own.name() == wanted.name()
                && own.json.to_value() == wanted.json.to_value()
        };
        // Comparing texts is much quicker than parsing them, and nearly always enough.
        self.manifests.iter().any(has_same_text) || self.manifests.iter().any(has_same_value)
    }

    /// The manifests that OLM receives from the catalog. There are none if it pulls an image.
    pub(super) fn inline_manifests(&self) -> &[Manifest] {
        if self.image.is_empty() {
            &self.manifests
        } else {
            &[]
        }
    }

    /// The bytes of manifests that OLM receives from the catalog.
    pub fn inline_size(&self) -> usize {
        let manifests = self.inline_manifests().iter();
        manifests.map(|manifest| manifest.json.text().len()).sum()
    }

    /// The bytes that its manifests take in an InstallPlan, which holds each one as a JSON string.
    pub fn install_plan_size(&self) -> usize {
        let mut size = INSTALL_PLAN_OVERHEAD + self.inline_size();
        for manifest in self.inline_manifests() {
            size += bytes_of_escapes(manifest.json.text().as_bytes());
        }
        size
    }

    /// Whether etcd can store the InstallPlan that OLM makes for it.
    pub fn fits_install_plan(&self) -> bool {
        // Escaping makes a text at most seven times as long, so a small bundle needs no counting.
        self.inline_size() < ETCD_LIMIT / 8 || self.install_plan_size() <= ETCD_LIMIT
    }
}

/// The bytes of one InstallPlan for all these bundles, if etcd cannot store that.
pub fn oversized_install_plan(bundles: &[&Bundle]) -> Option<usize> {
    let size = bundles
        .iter()
        .map(|bundle| bundle.install_plan_size())
        .sum();
    (size > ETCD_LIMIT).then_some(size)
}

/// How much longer a manifest becomes when Go writes it as JSON, and then as a JSON string.
fn bytes_of_escapes(json: &[u8]) -> usize {
    // Quotes are too frequent for a search to pay. Counting a short run in one byte lets the
    // compiler use vector instructions.
    const RUN: usize = 192;
    let mut quotes = 0;
    for run in json.chunks(RUN) {
        let marks = run
            .iter()
            .map(|byte| u8::from(matches!(byte, b'"' | b'\\')));
        quotes += usize::from(marks.sum::<u8>());
    }
    // Go writes each of these three in the form `\u003c`, and the plan escapes that backslash.
    let html_signs = memchr::memchr3_iter(b'<', b'>', b'&', json).count();
    quotes + 6 * html_signs
}
