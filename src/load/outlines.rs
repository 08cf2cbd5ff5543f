//! Lets sources be asked as a catalog before they are indexed, which a filter and a plan need.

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

/// Reads each package when it is first asked for, and keeps it without its manifests.
pub struct Outlines<'a> {
    slots: BTreeMap<String, Slot>,
    read: Box<dyn Fn(usize) -> Package + Send + Sync + 'a>,
}

struct Slot {
    /// The place of the package among the sources.
    source: usize,
    outline: OnceLock<Arc<Package>>,
}

impl<'a> Outlines<'a> {
    /// `read` is given a place among the `sources`.
    pub fn new(
        sources: &[PackageSource],
        read: impl Fn(usize) -> Package + Send + Sync + 'a,
    ) -> Self {
        let mut slots = BTreeMap::new();
        for (source, PackageSource { name, .. }) in sources.iter().enumerate() {
            // The source without a name holds custom blobs, and no package.
            if !name.is_empty() {
                let outline = OnceLock::new();
                slots.insert(name.clone(), Slot { source, outline });
            }
        }
        let read = Box::new(read);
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

    fn whole_bundles(&self, package: &str, names: &[&str]) -> Result<Vec<Bundle>, QueryError> {
        let Some(slot) = self.slots.get(package) else {
            return Err(Miss::of_package(package, &self.package_names()?).into());
        };
        let package = (self.read)(slot.source);
        let bundles = package.bundles_by_name();
        let whole = |name: &&str| match bundles.get(name) {
            Some(bundle) => Ok(Bundle::clone(bundle)),
            None => Err(Miss::of_bundle(&package, name).into()),
        };
        names.iter().map(whole).collect()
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
