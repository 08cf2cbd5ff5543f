//! Turns a package into rows. This is the costly half of writing, and runs in parallel.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use prost::Message;
use serde::{Deserialize, Serialize};

use super::{
    Totals,
    blobs::{Number, Packed, Packer},
};
use crate::{
    api,
    catalog::{Bundle, Entry, Finding, Gvk, Json, Need, Package},
};

pub struct Prepared {
    pub(super) name: String,
    pub(super) default_channel: String,
    pub(super) description: String,
    pub(super) digest: blake3::Hash,
    pub(super) totals: Totals,
    pub(super) answer: Option<Vec<u8>>,
    pub(super) overview: Option<String>,
    pub(super) record: Number,
    pub(super) findings: Number,
    pub(super) custom: Option<Number>,
    pub(super) icon: Option<Number>,
    pub(super) blobs: Vec<Packed>,
    pub(super) bundles: Vec<BundleRow>,
    pub(super) entries: Vec<EntryRow>,
    /// The places in `bundles` of each API's providers.
    pub(super) apis: BTreeMap<Gvk, Vec<usize>>,
    pub(super) needs: Vec<Need>,
}

pub(super) struct BundleRow {
    pub name: String,
    pub version: String,
    pub inline_size: Option<i64>,
    pub summary: Vec<u8>,
    pub csv: Option<Number>,
    pub csv_metadata: Option<Number>,
    pub objects: String,
    pub related_images: Option<String>,
}

pub(super) struct EntryRow {
    pub channel: String,
    pub entry: Entry,
    /// A place in `Prepared::bundles`.
    pub bundle: usize,
    pub depth: Option<i64>,
}

/// Everything of a package that no table holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Record<P> {
    pub package: P,
    /// In the order of `Package::all_bundles`.
    pub contents: Vec<Content>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Content {
    /// With the file that each came from.
    pub manifests: Vec<(Number, Arc<str>)>,
    pub csv_metadata: Option<Number>,
}

impl Content {
    fn of(bundle: &Bundle, packer: &mut Packer) -> Self {
        let manifests = bundle.manifests.iter().map(|manifest| {
            let family = format!(
                "{}/{}",
                manifest.kind(),
                if manifest.is_csv() {
                    ""
                } else {
                    manifest.name()
                }
            );
            (
                packer.add(&family, &manifest.json),
                manifest.origin.file.clone(),
            )
        });
        let manifests = manifests.collect();
        Self {
            manifests,
            csv_metadata: bundle
                .csv_metadata
                .as_ref()
                .map(|json| packer.add("metadata", json)),
        }
    }
}

fn to_json(value: &impl Serialize) -> anyhow::Result<Json> {
    Ok(Json::from_compact(serde_json::to_string(value)?))
}

impl Prepared {
    /// `package` must be settled.
    pub fn new(package: &Package, findings: &[Finding], needs: Vec<Need>) -> anyhow::Result<Self> {
        let mut packer = Packer::default();
        let mut contents: Vec<Content> = package
            .all_bundles()
            .rev()
            .map(|bundle| Content::of(bundle, &mut packer))
            .collect();
        contents.reverse();
        let mut apis: BTreeMap<Gvk, Vec<usize>> = BTreeMap::new();
        let mut bundles = Vec::new();
        for (place, (bundle, content)) in package.bundles.iter().zip(&contents).enumerate() {
            let summary = api::summary(&package.name, bundle);
            let objects: Vec<Number> = content
                .manifests
                .iter()
                .map(|(number, _)| *number)
                .collect();
            let csv = bundle
                .manifests
                .iter()
                .position(|manifest| manifest.is_csv())
                .map(|i| objects[i]);
            bundles.push(BundleRow {
                name: bundle.name.clone(),
                version: bundle.version.to_string(),
                inline_size: bundle.image.is_empty().then(|| bundle.inline_size() as i64),
                summary: summary.encode_to_vec(),
                csv,
                csv_metadata: content.csv_metadata,
                objects: serde_json::to_string(&objects)?,
                related_images: csv
                    .is_none()
                    .then(|| serde_json::to_string(&bundle.related_images))
                    .transpose()?,
            });
            for api::GroupVersionKind {
                group,
                version,
                kind,
                ..
            } in summary.provided_apis
            {
                apis.entry(Gvk {
                    group,
                    version,
                    kind,
                })
                .or_default()
                .push(place);
            }
        }
        let answer = package
            .is_served()
            .then(|| api::package(package).encode_to_vec());
        let custom = (!package.custom.is_empty())
            .then(|| to_json(&package.custom))
            .transpose()?;
        let icon = package.icon.as_ref().map(to_json).transpose()?;
        let mut prepared = Self {
            name: package.name.clone(),
            default_channel: package.default_channel.clone(),
            description: package.description.clone(),
            digest: [0; 32].into(),
            totals: Totals {
                packages: usize::from(package.is_served()),
                channels: package.channels.len(),
                bundles: package.bundles.len(),
                ..Totals::of_findings(findings)
            },
            answer,
            overview: package
                .overview()
                .as_ref()
                .map(serde_json::to_string)
                .transpose()?,
            record: packer.add("record", &to_json(&Record { package, contents })?),
            findings: packer.add("findings", &to_json(&findings)?),
            custom: custom.as_ref().map(|json| packer.add("custom", json)),
            icon: icon.as_ref().map(|json| packer.add("icon", json)),
            blobs: packer.pack()?,
            bundles,
            entries: entries(package),
            apis,
            needs,
        };
        prepared.digest = prepared.digest_with(package, custom.iter().chain(&icon))?;
        Ok(prepared)
    }

    /// Covers what clients can see, and so no file name.
    fn digest_with<'a>(
        &self,
        package: &Package,
        others: impl Iterator<Item = &'a Json>,
    ) -> anyhow::Result<blake3::Hash> {
        // BLAKE3 is several times faster on one long input.
        let mut input = Vec::new();
        let mut add = |bytes: &[u8]| {
            input.extend(bytes.len().to_le_bytes());
            input.extend(bytes);
        };
        add(self.answer.as_deref().unwrap_or_default());
        let channel_extras: Vec<_> = package
            .channels
            .iter()
            .map(|channel| &channel.extra)
            .collect();
        add(&serde_json::to_vec(&(
            &package.description,
            &package.extra,
            channel_extras,
        ))?);
        others.for_each(|json| add(json.digest().as_bytes()));
        for (bundle, row) in package.bundles.iter().zip(&self.bundles) {
            add(&row.summary);
            add(&serde_json::to_vec(&(
                &bundle.related_images,
                &bundle.extra,
            ))?);
            let texts = bundle
                .manifests
                .iter()
                .map(|manifest| &manifest.json)
                .chain(&bundle.csv_metadata);
            texts.for_each(|json| add(json.digest().as_bytes()));
        }
        for EntryRow { channel, entry, .. } in &self.entries {
            add(&serde_json::to_vec(&(
                channel,
                &entry.name,
                &entry.replaces,
                &entry.skips,
                &entry.skip_range,
                &entry.extra,
            ))?);
        }
        Ok(blake3::hash(&input))
    }
}

fn entries(package: &Package) -> Vec<EntryRow> {
    let places: HashMap<&str, usize> = package
        .bundles
        .iter()
        .enumerate()
        .map(|(i, bundle)| (&*bundle.name, i))
        .collect();
    let mut rows = Vec::new();
    for channel in &package.channels {
        let depths: HashMap<&str, i64> = channel
            .graph()
            .chain()
            .into_iter()
            .map(|entry| &*entry.name)
            .zip(0..)
            .collect();
        rows.extend(channel.entries.iter().filter_map(|entry| {
            let (bundle, depth) = (
                *places.get(&*entry.name)?,
                depths.get(&*entry.name).copied(),
            );
            Some(EntryRow {
                channel: channel.name.clone(),
                entry: entry.clone(),
                bundle,
                depth,
            })
        }));
    }
    rows
}
