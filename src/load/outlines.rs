//! Lets sources be asked as a catalog before they are indexed, which a filter needs.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use rayon::prelude::*;

use crate::{
    catalog::{Bundle, Catalog, Miss, Package, QueryError},
    kube::Gvk,
    source::PackageSource,
};

type Read<'a> = &'a (dyn Fn(&PackageSource) -> Package + Sync);

/// Reads each package when it is first asked for, and keeps it without its manifests.
pub struct Outlines<'a> {
    slots: BTreeMap<&'a str, Slot<'a>>,
    read: Read<'a>,
}

struct Slot<'a> {
    source: &'a PackageSource,
    outline: OnceLock<Arc<Package>>,
}

impl<'a> Outlines<'a> {
    pub fn new(sources: &'a [PackageSource], read: Read<'a>) -> Self {
        let mut slots = BTreeMap::new();
        // The source without a name holds custom blobs, and no package.
        for source in sources.iter().filter(|source| !source.name.is_empty()) {
            let outline = OnceLock::new();
            slots.insert(source.name.as_str(), Slot { source, outline });
        }
        Self { slots, read }
    }

    fn outline_in(&self, slot: &Slot) -> Arc<Package> {
        let read = || {
            let mut package = (self.read)(slot.source);
            for bundle in package.all_bundles_mut() {
                bundle.manifests = Vec::new();
                bundle.csv_metadata = None;
            }
            Arc::new(package)
        };
        slot.outline.get_or_init(read).clone()
    }
}

impl Catalog for Outlines<'_> {
    fn package_names(&self) -> Result<Vec<String>, QueryError> {
        Ok(self.slots.keys().map(ToString::to_string).collect())
    }

    fn outline(&self, name: &str) -> Result<Option<Arc<Package>>, QueryError> {
        Ok(self.slots.get(name).map(|slot| self.outline_in(slot)))
    }

    fn outlines(&self) -> Result<Vec<Arc<Package>>, QueryError> {
        let slots = self.slots.values();
        let unread: Vec<&Slot> = slots.filter(|slot| slot.outline.get().is_none()).collect();
        // Only two are read at a time, to bound the memory. A thread that waits for the files of
        // one package would otherwise start on the next, and the next.
        for pair in unread.chunks(2) {
            pair.par_iter().for_each(|slot| drop(self.outline_in(slot)));
        }
        let slots = self.slots.values();
        Ok(slots.map(|slot| self.outline_in(slot)).collect())
    }

    fn whole_bundle(&self, package: &str, name: &str) -> Result<Bundle, QueryError> {
        let Some(slot) = self.slots.get(package) else {
            return Err(Miss::of_package(package, &self.package_names()?).into());
        };
        let package = (self.read)(slot.source);
        let found = package.all_bundles().find(|bundle| bundle.name == name);
        Ok(found
            .ok_or_else(|| Miss::of_bundle(&package, name))?
            .clone())
    }

    fn packages_providing(&self, api: &Gvk) -> Result<Vec<String>, QueryError> {
        let mut names = Vec::new();
        for package in self.outlines()? {
            let mut apis = package.bundles.iter().flat_map(Bundle::provided_apis);
            if apis.any(|provided| provided == api) {
                names.push(package.name.clone());
            }
        }
        Ok(names)
    }
}
