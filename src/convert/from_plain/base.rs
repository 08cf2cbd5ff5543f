//! The base: a CSV that supplies what plain manifests cannot say, such as the description and the icon.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Fate, Input, input::losses, views::Labelled};
use crate::{
    finding::Severity,
    json::edit,
    kube::{Manifest, csv::RelatedImage, kinds},
};

/// If no base is given, all of it is empty.
#[derive(Default)]
pub struct Base {
    pub metadata: Labelled,
    /// The whole `spec`, as it is written.
    pub spec: Map<String, Value>,
    pub required_crds: Value,
    pub related_images: Vec<RelatedImage>,
    owned_crds: Vec<OwnedCrd>,
}

/// The description of one version of a CRD.
struct OwnedCrd {
    name: String,
    version: String,
    written: Value,
}

/// The fields that are merged with what the manifests say. The others are copied, and checked in the new CSV.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Merged {
    metadata: Labelled,
    spec: MergedSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MergedSpec {
    #[serde(rename = "customresourcedefinitions")]
    crds: MergedCrds,
    related_images: Vec<RelatedImage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MergedCrds {
    owned: Vec<Value>,
    required: Value,
}

impl Base {
    /// Takes the `given` base, or else the first CSV in the input.
    pub fn choose(input: &mut Input, given: Option<&Manifest>) -> Self {
        let mut chosen = given.cloned();
        for index in input.of_kind(&[kinds::CSV]) {
            if chosen.is_some() {
                input.set_fate(index, Fate::UnusedBase);
            } else {
                chosen = Some(input.items[index].manifest.clone());
                input.set_fate(index, Fate::Base);
            }
        }
        match chosen {
            Some(csv) => Self::read(&csv, input),
            None => Self::default(),
        }
    }

    fn read(csv: &Manifest, input: &mut Input) -> Self {
        let view = csv.json.view::<Merged>();
        input
            .findings
            .extend(losses(csv, &view.faults, Severity::Error));
        let merged = &view.value;

        let descriptions = &csv.as_csv().value.spec.crds.owned;
        let mut owned_crds = Vec::new();
        for (description, written) in descriptions.iter().zip(&merged.spec.crds.owned) {
            owned_crds.push(OwnedCrd {
                name: description.name.clone(),
                version: description.version.clone(),
                written: written.clone(),
            });
        }
        Self {
            metadata: merged.metadata.clone(),
            spec: std::mem::take(edit::mapping_at(&mut csv.json.to_value(), &["spec"])),
            required_crds: merged.spec.crds.required.clone(),
            related_images: merged.spec.related_images.clone(),
            owned_crds,
        }
    }

    /// Its description of one version of a CRD, as it is written.
    pub fn owned_crd(&self, name: &str, version: &str) -> Option<&Value> {
        self.owned_crds
            .iter()
            .find(|owned| owned.name == name && owned.version == version)
            .map(|owned| &owned.written)
    }
}
