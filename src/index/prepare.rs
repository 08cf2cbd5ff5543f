//! Turns a package into rows. This is the costly half of writing, and runs in parallel.

use std::collections::{BTreeMap, HashMap};

use prost::Message;
use serde::Serialize;

use super::{
    Result, Totals,
    blobs::{Number, Packed, Packer},
    record::{
        Content, CustomRecord, FindingRecord, IconRecord, OverviewRecord, Record,
        RelatedImageRecord, records,
    },
};
use crate::{
    api,
    catalog::{Bundle, Entry, Need, Package},
    finding::Finding,
    json::Json,
    kube::{Gvk, Manifest},
};

/// The rows of one package. `migrations/` describes the columns that the fields are named after.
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
    /// For each API, the places in `bundles` of those that provide it.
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
    /// The place of its bundle in `Prepared::bundles`.
    pub bundle: usize,
    pub depth: Option<i64>,
}

impl Content {
    /// Hands a bundle's texts to the packer, and keeps their numbers.
    fn of(bundle: &Bundle, packer: &mut Packer) -> Self {
        let mut manifests = Vec::new();
        for manifest in &bundle.manifests {
            // A CSV has a new name in each version, and is still a version of the same file.
            let name = if manifest.is_csv() {
                ""
            } else {
                manifest.name()
            };
            let number = packer.add(&format!("{}/{name}", manifest.kind()), &manifest.json);
            manifests.push((number, manifest.origin.file.clone()));
        }
        let csv_metadata = bundle.csv_metadata.as_ref();
        Self {
            manifests,
            csv_metadata: csv_metadata.map(|json| packer.add("metadata", json)),
        }
    }
}

impl BundleRow {
    fn new(bundle: &Bundle, content: &Content, summary: &api::Bundle) -> Result<Self> {
        let objects: Vec<Number> = content
            .manifests
            .iter()
            .map(|(number, _)| *number)
            .collect();
        let csv_place = bundle.manifests.iter().position(Manifest::is_csv);
        let csv = csv_place.map(|place| objects[place]);
        // Only a CSV that is made from metadata needs them apart from the manifests.
        let mut related_images = None;
        if csv.is_none() {
            let images = records::<_, RelatedImageRecord>(&bundle.related_images);
            related_images = Some(serde_json::to_string(&images)?);
        }
        Ok(Self {
            name: bundle.name.clone(),
            version: bundle.version.to_string(),
            inline_size: bundle.image.is_empty().then(|| bundle.inline_size() as i64),
            summary: summary.encode_to_vec(),
            csv,
            csv_metadata: content.csv_metadata,
            objects: serde_json::to_string(&objects)?,
            related_images,
        })
    }
}

fn to_json(value: &impl Serialize) -> Result<Json> {
    Ok(Json::from_compact(serde_json::to_string(value)?))
}

impl Prepared {
    /// The package must have been through [`crate::catalog::graph::settle`].
    pub fn new(package: &Package, findings: &[Finding], needs: Vec<Need>) -> Result<Self> {
        let mut packer = Packer::default();
        // The packer wants the latest version first.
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
            bundles.push(BundleRow::new(bundle, content, &summary)?);
            for provided in summary.provided_apis {
                let api = Gvk {
                    group: provided.group,
                    version: provided.version,
                    kind: provided.kind,
                };
                apis.entry(api).or_default().push(place);
            }
        }

        let mut custom = None;
        if !package.custom.is_empty() {
            custom = Some(to_json(&records::<_, CustomRecord>(&package.custom))?);
        }
        let icon = package.icon.as_ref().map(IconRecord::from);
        let icon = icon.as_ref().map(to_json).transpose()?;
        let overview = package.overview().as_ref().map(OverviewRecord::from);
        let record = Record {
            package: package.into(),
            contents,
        };
        let finding_records = records::<_, FindingRecord>(findings);
        let answer = package.is_served().then(|| api::package(package));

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
            answer: answer.map(|answer| answer.encode_to_vec()),
            overview: overview.as_ref().map(serde_json::to_string).transpose()?,
            record: packer.add("record", &to_json(&record)?),
            findings: packer.add("findings", &to_json(&finding_records)?),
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

    /// The digest covers all that clients can see, and so no file name. `attachments` are the
    /// custom blobs and the icon.
    fn digest_with<'a>(
        &self,
        package: &Package,
        attachments: impl Iterator<Item = &'a Json>,
    ) -> Result<blake3::Hash> {
        // The parts are joined first, because BLAKE3 is several times faster on one long input.
        let mut input = Vec::new();
        let mut add = |bytes: &[u8]| {
            input.extend(bytes.len().to_le_bytes());
            input.extend(bytes);
        };
        add(self.answer.as_deref().unwrap_or(&[]));
        let channel_extras: Vec<_> = package
            .channels
            .iter()
            .map(|channel| &channel.extra)
            .collect();
        let details = (&package.description, &package.extra, channel_extras);
        add(&serde_json::to_vec(&details)?);
        for json in attachments {
            add(json.digest().as_bytes());
        }
        for (bundle, row) in package.bundles.iter().zip(&self.bundles) {
            add(&row.summary);
            let details = (&bundle.related_images, &bundle.extra);
            add(&serde_json::to_vec(&details)?);
            let manifests = bundle.manifests.iter().map(|manifest| &manifest.json);
            for json in manifests.chain(&bundle.csv_metadata) {
                add(json.digest().as_bytes());
            }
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
    let names = package.bundles.iter().map(|bundle| bundle.name.as_str());
    let places: HashMap<&str, usize> = names.zip(0..).collect();
    let mut rows = Vec::new();
    for channel in &package.channels {
        let chain = channel.graph().chain();
        let names = chain.iter().map(|entry| entry.name.as_str());
        let depths: HashMap<&str, i64> = names.zip(0..).collect();
        for entry in &channel.entries {
            if let Some(&bundle) = places.get(entry.name.as_str()) {
                rows.push(EntryRow {
                    channel: channel.name.clone(),
                    entry: entry.clone(),
                    bundle,
                    depth: depths.get(entry.name.as_str()).copied(),
                });
            }
        }
    }
    rows
}
