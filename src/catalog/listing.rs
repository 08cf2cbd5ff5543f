//! What `olmcat list` shows of a catalog. The JSON form of each type is what `-o json` prints.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashSet},
};

use serde::Serialize;

use super::{Catalog, Format, Miss, Overview, Package, QueryError, Version};
use crate::wording;

/// The served channels and bundles of one package.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PackageListing<'a> {
    name: &'a str,
    pub default_channel: &'a str,
    deprecation: Option<&'a str>,
    pub channels: Vec<ChannelListing<'a>>,
    /// The lowest version comes first.
    pub bundles: Vec<BundleListing<'a>>,
}

#[derive(Serialize)]
pub struct ChannelListing<'a> {
    pub name: &'a str,
    pub head: &'a str,
    pub deprecation: Option<&'a str>,
    pub entries: Vec<EntryListing<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EntryListing<'a> {
    name: &'a str,
    replaces: &'a str,
    skips: &'a [String],
    skip_range: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BundleListing<'a> {
    pub name: &'a str,
    pub version: &'a Version,
    pub channels: Vec<&'a str>,
    image: &'a str,
    provided_apis: Vec<String>,
    pub deprecation: Option<&'a str>,
}

impl<'a> PackageListing<'a> {
    pub fn new(package: &'a Package) -> Self {
        let graphs: Vec<_> = package
            .channels
            .iter()
            .map(|channel| (channel, channel.graph()))
            .collect();
        let channels = graphs.iter().map(|(channel, graph)| {
            let entries = channel.entries.iter().map(|entry| EntryListing {
                name: &entry.name,
                replaces: &entry.replaces,
                skips: &entry.skips,
                skip_range: &entry.skip_range,
            });
            ChannelListing {
                name: &channel.name,
                head: graph.head().map_or("", |head| &head.name),
                deprecation: channel.deprecation.as_deref(),
                entries: entries.collect(),
            }
        });
        let bundles = package.bundles.iter().map(|bundle| {
            let holding = graphs
                .iter()
                .filter(|(_, graph)| graph.entry(&bundle.name).is_some());
            BundleListing {
                name: &bundle.name,
                version: &bundle.version,
                channels: holding.map(|(channel, _)| channel.name.as_str()).collect(),
                image: &bundle.image,
                provided_apis: bundle.provided_apis().map(ToString::to_string).collect(),
                deprecation: bundle.deprecation.as_deref(),
            }
        });
        Self {
            name: &package.name,
            default_channel: &package.default_channel,
            deprecation: package.deprecation.as_deref(),
            channels: channels.collect(),
            bundles: bundles.collect(),
        }
    }
}

/// The highest version of one package that provides one API.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LatestProvider {
    pub api: String,
    pub package: String,
    pub bundle: String,
}

/// Searches for APIs as a user names them: by a kind, a group, or `group/version/Kind`, in any case.
/// `overviews` are those of the catalog's packages, and spare reading the packages that do not match.
pub fn search_providers(
    catalog: &dyn Catalog,
    overviews: &[Overview],
    wanted: &str,
) -> Result<Vec<LatestProvider>, QueryError> {
    let matches = |api: &str| {
        let is_part = |word: &str| api.split('/').any(|part| part.eq_ignore_ascii_case(word));
        wanted.split('/').all(is_part)
    };
    let mut providers = Vec::new();
    for overview in overviews {
        if !overview.provided_apis.iter().any(|api| matches(api)) {
            continue;
        }
        let package = catalog.find_package(&overview.name)?;
        let mut seen = HashSet::new();
        for bundle in package.bundles.iter().rev() {
            for api in bundle.provided_apis().map(ToString::to_string) {
                if matches(&api) && seen.insert(api.clone()) {
                    providers.push(LatestProvider {
                        api,
                        package: package.name.clone(),
                        bundle: bundle.name.clone(),
                    });
                }
            }
        }
    }
    if providers.is_empty() {
        let apis = overviews.iter().flat_map(|package| &package.provided_apis);
        let hint = wording::hint(wanted, apis.flat_map(|api| api.split('/')));
        return Err(Miss(format!("no package provides {wanted:?}{hint}")).into());
    }
    providers.sort();
    Ok(providers)
}

/// Every image that a mirror of these packages needs.
pub fn images(catalog: &dyn Catalog, packages: &[String]) -> Result<BTreeSet<String>, QueryError> {
    let mut images = BTreeSet::new();
    for name in packages {
        let package = catalog.find_package(name)?;
        let mut bundles = Cow::from(&package.bundles);
        // Every other reader has listed the images of each CSV, which saves unpacking the manifests.
        if package.format == Format::Fbc {
            let names = Vec::from_iter(package.bundles.iter().map(|one| &*one.name));
            bundles = catalog.whole_bundles(name, &names)?.into();
        }
        for bundle in bundles.iter() {
            images.insert(bundle.image.clone());
            images.extend(bundle.images());
        }
    }
    images.remove("");
    Ok(images)
}
