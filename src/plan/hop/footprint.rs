//! What earlier installs have left in a cluster, as far as that is known.

use std::collections::BTreeMap;

use super::Parts;
use crate::kube::{Csv, Manifest, Olm, kinds};

#[derive(Default)]
pub struct Footprint {
    /// They are by kind and name. An object that is known to be gone is `None`.
    objects: BTreeMap<(String, String), Option<Manifest>>,
    /// The versions in the `status.storedVersions` of each CRD.
    stored: BTreeMap<String, BTreeMap<String, Stored>>,
}

/// How a version came to be among the stored ones.
pub struct Stored {
    /// The last bundle that stored resources in it, unless it was read from a cluster.
    pub by: Option<String>,
    /// Whether an operator has run since that looks as if it migrates resources by itself.
    pub may_be_migrated: bool,
}

fn key(object: &Manifest) -> (String, String) {
    (object.kind().to_owned(), object.name().to_owned())
}

/// Whether OLM v0 leaves an object after an upgrade to a bundle that lacks it. The others are owned by
/// the CSV, and go with it.
pub fn lingers(kind: &str) -> bool {
    !kinds::is_namespaced(kind) || kinds::is_rbac(kind) || kind == "ServiceAccount"
}

impl Footprint {
    /// The object that stands in the way of this one.
    pub fn counterpart(&self, object: &Manifest) -> Option<&Manifest> {
        self.objects.get(&key(object))?.as_ref()
    }

    /// Whether it is known if such an object exists.
    pub fn knows(&self, object: &Manifest) -> bool {
        self.objects.contains_key(&key(object))
    }

    pub fn objects(&self) -> impl Iterator<Item = &Manifest> {
        self.objects.values().flatten()
    }

    pub fn crds(&self) -> impl Iterator<Item = &Manifest> {
        self.objects().filter(|object| object.is_crd())
    }

    pub fn stored_versions(&self, crd: &str) -> impl Iterator<Item = (&String, &Stored)> {
        self.stored.get(crd).into_iter().flatten()
    }

    /// Adds an object that a cluster holds, unless a planned step has changed it since.
    pub fn add_from_cluster(&mut self, object: Manifest) {
        if self.knows(&object) {
            return;
        }
        if object.is_crd() {
            let stored = self.stored.entry(object.name().to_owned()).or_default();
            for version in object.stored_versions() {
                let how = Stored {
                    by: None,
                    may_be_migrated: false,
                };
                stored.insert(version.clone(), how);
            }
        }
        self.objects.insert(key(&object), Some(object));
    }

    /// Makes the hop. A fault in it counts as mended, so that later hops show only their own.
    pub fn apply(&mut self, old: Option<&Parts>, new: &Parts) {
        for object in old.iter().flat_map(|old| &old.objects) {
            if !new.leaves_behind(object) || !new.shows(object.kind()) {
                self.objects.insert(key(object), None);
            }
        }
        for object in &new.objects {
            self.objects.insert(key(object), Some(object.clone()));
        }
        self.stored.retain(|name, _| {
            let crd = (kinds::CRD.to_owned(), name.clone());
            new.olm == Olm::V0 || self.objects.get(&crd).is_some_and(Option::is_some)
        });
        let migrates = new.csv().is_some_and(migrates_resources);
        for crd in new.crds() {
            let versions = crd.as_crd().value.versions();
            let stored = self.stored.entry(crd.name().to_owned()).or_default();
            stored.retain(|name, _| versions.iter().any(|version| version.name == *name));
            for earlier in stored.values_mut() {
                earlier.may_be_migrated |= migrates;
            }
            for version in versions.into_iter().filter(|version| version.storage) {
                let how = Stored {
                    by: Some(new.name().to_owned()),
                    may_be_migrated: false,
                };
                stored.insert(version.name, how);
            }
        }
    }
}

/// An operator that asks by name for the right to change the status of CRDs has little other use for it.
fn migrates_resources(csv: &Csv) -> bool {
    let mut rules = csv.permissions().flat_map(|(_, found)| found.rules());
    rules.any(|rule| {
        let mut resources = rule.resources.iter().flatten();
        let writes = |verb: &String| matches!(&**verb, "update" | "patch" | "*");
        resources.any(|name| name == "customresourcedefinitions/status")
            && rule.verbs.iter().any(writes)
    })
}
