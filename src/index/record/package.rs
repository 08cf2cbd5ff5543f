//! The stored form of a package and of what it holds.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{models, records};
use crate::{
    catalog::{
        Bundle, Channel, CustomBlob, Entry, Format, MetadataFile, Overview, Package, Property,
        Version,
    },
    finding::Origin,
    index::blobs::Number,
    json::Json,
    kube::csv::{Icon, RelatedImage},
};

/// The blob that a package's `record` column refers to.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub package: PackageRecord,
    /// There is one for each bundle, in the order of [`Package::all_bundles`].
    pub contents: Vec<Content>,
}

/// The blobs that hold a bundle's large texts, which are read only on demand.
#[derive(Serialize, Deserialize)]
pub struct Content {
    /// Each blob comes with the name of the file that its manifest was read from.
    pub manifests: Vec<(Number, Arc<str>)>,
    pub csv_metadata: Option<Number>,
}

/// The icon and the custom blobs have columns of their own. Of an origin, only the file is kept.
#[derive(Serialize, Deserialize)]
pub struct PackageRecord {
    name: String,
    default_channel: String,
    description: String,
    deprecation: Option<String>,
    channels: Vec<ChannelRecord>,
    bundles: Vec<BundleRecord>,
    unserved_channels: Vec<ChannelRecord>,
    unserved_bundles: Vec<BundleRecord>,
    extra: Map<String, Value>,
    format: FormatRecord,
    origin: Arc<str>,
}

impl From<&Package> for PackageRecord {
    fn from(model: &Package) -> Self {
        Self {
            name: model.name.clone(),
            default_channel: model.default_channel.clone(),
            description: model.description.clone(),
            deprecation: model.deprecation.clone(),
            channels: records(&model.channels),
            bundles: records(&model.bundles),
            unserved_channels: records(&model.unserved_channels),
            unserved_bundles: records(&model.unserved_bundles),
            extra: model.extra.clone(),
            format: model.format.into(),
            origin: model.origin.file.clone(),
        }
    }
}

impl From<PackageRecord> for Package {
    fn from(record: PackageRecord) -> Self {
        Self {
            name: record.name,
            default_channel: record.default_channel,
            description: record.description,
            deprecation: record.deprecation,
            channels: models(record.channels),
            bundles: models(record.bundles),
            unserved_channels: models(record.unserved_channels),
            unserved_bundles: models(record.unserved_bundles),
            extra: record.extra,
            format: record.format.into(),
            origin: Origin::file(record.origin),
            icon: None,
            custom: Vec::new(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum FormatRecord {
    Fbc,
    Bundles,
    PackageManifests,
    OpmIndex,
    Server,
}

impl From<Format> for FormatRecord {
    fn from(model: Format) -> Self {
        match model {
            Format::Fbc => Self::Fbc,
            Format::Bundles => Self::Bundles,
            Format::PackageManifests => Self::PackageManifests,
            Format::OpmIndex => Self::OpmIndex,
            Format::Server => Self::Server,
        }
    }
}

impl From<FormatRecord> for Format {
    fn from(record: FormatRecord) -> Self {
        match record {
            FormatRecord::Fbc => Self::Fbc,
            FormatRecord::Bundles => Self::Bundles,
            FormatRecord::PackageManifests => Self::PackageManifests,
            FormatRecord::OpmIndex => Self::OpmIndex,
            FormatRecord::Server => Self::Server,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct ChannelRecord {
    name: String,
    entries: Vec<EntryRecord>,
    deprecation: Option<String>,
    extra: Map<String, Value>,
    origin: Arc<str>,
}

impl From<&Channel> for ChannelRecord {
    fn from(model: &Channel) -> Self {
        Self {
            name: model.name.clone(),
            entries: records(&model.entries),
            deprecation: model.deprecation.clone(),
            extra: model.extra.clone(),
            origin: model.origin.file.clone(),
        }
    }
}

impl From<ChannelRecord> for Channel {
    fn from(record: ChannelRecord) -> Self {
        Self {
            name: record.name,
            entries: models(record.entries),
            deprecation: record.deprecation,
            extra: record.extra,
            origin: Origin::file(record.origin),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct EntryRecord {
    name: String,
    replaces: String,
    skips: Vec<String>,
    skip_range: String,
    extra: Map<String, Value>,
    origin: Arc<str>,
}

impl From<&Entry> for EntryRecord {
    fn from(model: &Entry) -> Self {
        Self {
            name: model.name.clone(),
            replaces: model.replaces.clone(),
            skips: model.skips.clone(),
            skip_range: model.skip_range.clone(),
            extra: model.extra.clone(),
            origin: model.origin.file.clone(),
        }
    }
}

impl From<EntryRecord> for Entry {
    fn from(record: EntryRecord) -> Self {
        Self {
            name: record.name,
            replaces: record.replaces,
            skips: record.skips,
            skip_range: record.skip_range,
            extra: record.extra,
            origin: Origin::file(record.origin),
            from_csv: false,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct BundleRecord {
    name: String,
    version: Version,
    release: String,
    image: String,
    properties: Vec<PropertyRecord>,
    related_images: Vec<RelatedImageRecord>,
    deprecation: Option<String>,
    extra: Map<String, Value>,
    origin: Arc<str>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    annotations: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    metadata_files: Vec<MetadataFileRecord>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    labels: IndexMap<String, String>,
}

impl From<&Bundle> for BundleRecord {
    fn from(model: &Bundle) -> Self {
        Self {
            name: model.name.clone(),
            version: model.version.clone(),
            release: model.release.clone(),
            image: model.image.clone(),
            properties: records(&model.properties),
            related_images: records(&model.related_images),
            deprecation: model.deprecation.clone(),
            extra: model.extra.clone(),
            origin: model.origin.file.clone(),
            annotations: model.annotations.clone(),
            metadata_files: records(&model.metadata_files),
            labels: model.labels.clone(),
        }
    }
}

impl From<BundleRecord> for Bundle {
    fn from(record: BundleRecord) -> Self {
        Self {
            name: record.name,
            version: record.version,
            release: record.release,
            image: record.image,
            properties: models(record.properties),
            related_images: models(record.related_images),
            deprecation: record.deprecation,
            extra: record.extra,
            origin: Origin::file(record.origin),
            annotations: record.annotations,
            annotations_origin: None,
            metadata_files: models(record.metadata_files),
            labels: record.labels,
            manifests: Vec::new(),
            csv_metadata: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct PropertyRecord {
    kind: String,
    /// This is JSON text inside a string, so that it is served byte for byte.
    value: String,
}

impl From<&Property> for PropertyRecord {
    fn from(model: &Property) -> Self {
        Self {
            kind: model.kind.clone(),
            value: model.value.text().to_owned(),
        }
    }
}

impl From<PropertyRecord> for Property {
    fn from(record: PropertyRecord) -> Self {
        Self {
            kind: record.kind,
            value: Json::from_compact(record.value),
            origin: Origin::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct MetadataFileRecord {
    name: String,
    bytes: Vec<u8>,
}

impl From<&MetadataFile> for MetadataFileRecord {
    fn from(model: &MetadataFile) -> Self {
        Self {
            name: model.name.clone(),
            bytes: model.bytes.clone(),
        }
    }
}

impl From<MetadataFileRecord> for MetadataFile {
    fn from(record: MetadataFileRecord) -> Self {
        Self {
            name: record.name,
            bytes: record.bytes,
        }
    }
}

/// It is spelt as in a CSV, because its stored text is copied into made CSVs unparsed.
#[derive(Serialize, Deserialize)]
pub struct RelatedImageRecord {
    name: String,
    image: String,
}

impl From<&RelatedImage> for RelatedImageRecord {
    fn from(model: &RelatedImage) -> Self {
        Self {
            name: model.name.clone(),
            image: model.image.clone(),
        }
    }
}

impl From<RelatedImageRecord> for RelatedImage {
    fn from(record: RelatedImageRecord) -> Self {
        Self {
            name: record.name,
            image: record.image,
        }
    }
}

/// It is spelt as in a CSV, because its stored text is copied into made CSVs unparsed.
#[derive(Serialize, Deserialize)]
pub struct IconRecord {
    base64data: String,
    mediatype: String,
}

impl From<&Icon> for IconRecord {
    fn from(model: &Icon) -> Self {
        Self {
            base64data: model.base64data.clone(),
            mediatype: model.mediatype.clone(),
        }
    }
}

impl From<IconRecord> for Icon {
    fn from(record: IconRecord) -> Self {
        Self {
            base64data: record.base64data,
            mediatype: record.mediatype,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct CustomRecord {
    pub schema: String,
    pub value: Value,
}

impl From<&CustomBlob> for CustomRecord {
    fn from(model: &CustomBlob) -> Self {
        Self {
            schema: model.schema.clone(),
            value: model.value.clone(),
        }
    }
}

impl From<CustomRecord> for CustomBlob {
    fn from(record: CustomRecord) -> Self {
        Self {
            schema: record.schema,
            value: record.value,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OverviewRecord {
    name: String,
    display_name: String,
    provider: String,
    summary: String,
    keywords: Vec<String>,
    default_channel: String,
    head: String,
    version: String,
    channels: Vec<String>,
    bundles: usize,
    provided_apis: Vec<String>,
    deprecated: bool,
    has_icon: bool,
}

impl From<&Overview> for OverviewRecord {
    fn from(model: &Overview) -> Self {
        Self {
            name: model.name.clone(),
            display_name: model.display_name.clone(),
            provider: model.provider.clone(),
            summary: model.summary.clone(),
            keywords: model.keywords.clone(),
            default_channel: model.default_channel.clone(),
            head: model.head.clone(),
            version: model.version.clone(),
            channels: model.channels.clone(),
            bundles: model.bundles,
            provided_apis: model.provided_apis.clone(),
            deprecated: model.deprecated,
            has_icon: model.has_icon,
        }
    }
}

impl From<OverviewRecord> for Overview {
    fn from(record: OverviewRecord) -> Self {
        Self {
            name: record.name,
            display_name: record.display_name,
            provider: record.provider,
            summary: record.summary,
            keywords: record.keywords,
            default_channel: record.default_channel,
            head: record.head,
            version: record.version,
            channels: record.channels,
            bundles: record.bundles,
            provided_apis: record.provided_apis,
            deprecated: record.deprecated,
            has_icon: record.has_icon,
        }
    }
}
