//! What the user asks to have changed between reading a package and serving it.

use std::{
    collections::BTreeMap,
    sync::{Once, OnceLock},
};

use rayon::prelude::*;

use crate::{
    catalog::{Finding, Miss, Package, graph, kube::KubeVersion},
    convert::{
        self,
        api_version::Converter,
        filter::{self, Choice, Filter, Shelf},
    },
    source::{Root, Unit},
};

#[derive(Clone, Default)]
pub struct Changes {
    /// Bundles to put at the head of their channels.
    pub overlays: Vec<Root>,
    pub filter: Filter,
    /// The cluster to rewrite API versions for.
    pub kube_version: Option<KubeVersion>,
    pub slim: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.overlays.is_empty()
            && self.filter.is_empty()
            && !self.slim
            && self.kube_version.is_none()
    }
}

/// The changes, worked out for one build.
pub struct Plan<'a> {
    changes: &'a Changes,
    overlays: &'a [Unit],
    /// `None` if nothing is filtered.
    choices: Option<BTreeMap<String, Choice>>,
}

impl<'a> Plan<'a> {
    pub fn new(changes: &'a Changes, units: &[Unit], overlays: &'a [Unit]) -> Result<Self, Miss> {
        let mut plan = Self {
            changes,
            overlays,
            choices: None,
        };
        if !changes.filter.is_empty() {
            let packages = units.iter().map(|unit| (unit, OnceLock::new())).collect();
            plan.choices = Some(changes.filter.choose(&Outlines {
                plan: &plan,
                packages,
                all: Once::new(),
            })?);
        }
        Ok(plan)
    }

    pub fn includes(&self, package: &str) -> bool {
        self.choices
            .as_ref()
            .is_none_or(|choices| choices.contains_key(package))
    }

    pub fn overlay(&self, package: &str) -> Option<&'a Unit> {
        self.overlays.iter().find(|overlay| overlay.name == package)
    }

    fn choice(&self, package: &str) -> Option<&Choice> {
        self.choices.as_ref()?.get(package)
    }

    /// Differs whenever the package would be changed differently.
    pub fn key(&self, package: &str) -> String {
        format!(
            "{:?}",
            (
                self.changes.slim,
                self.changes.kube_version,
                self.choice(package)
            )
        )
    }

    fn apply_overlay(&self, package: &mut Package, findings: &mut Vec<Finding>) {
        if let Some(overlay) = self.overlay(&package.name) {
            let (top, own) = overlay.read_overlay();
            findings.extend(own);
            graph::overlay(package, top, findings);
        }
    }

    pub fn apply(&self, package: &mut Package, findings: &mut Vec<Finding>) {
        self.apply_overlay(package, findings);
        if let Some(choice) = self.choice(&package.name) {
            filter::keep_only(package, choice, findings);
        }
        if let Some(mut converter) = self.changes.kube_version.map(Converter::new) {
            // OLM takes the others from their images, whatever is served here.
            let inline = package
                .all_bundles_mut()
                .filter(|bundle| bundle.image.is_empty());
            inline.for_each(|bundle| converter.bundle(bundle, findings));
        }
        if self.changes.slim {
            convert::slim(package, findings);
        }
    }
}

/// Packages without their manifests, each read when the filter first asks for it.
struct Outlines<'a> {
    plan: &'a Plan<'a>,
    packages: Vec<(&'a Unit, OnceLock<Package>)>,
    all: Once,
}

impl Outlines<'_> {
    fn outline<'p>(&self, (unit, package): &'p (&Unit, OnceLock<Package>)) -> &'p Package {
        package.get_or_init(|| {
            let (mut package, mut findings) = unit.read();
            self.plan.apply_overlay(&mut package, &mut findings);
            package
                .all_bundles_mut()
                .for_each(|bundle| (bundle.manifests, bundle.csv_metadata) = (Vec::new(), None));
            package
        })
    }
}

impl Shelf for Outlines<'_> {
    fn names(&self) -> Vec<&str> {
        self.packages.iter().map(|(unit, _)| &*unit.name).collect()
    }

    fn get(&self, name: &str) -> Option<&Package> {
        self.packages
            .iter()
            .find(|(unit, _)| unit.name == name)
            .map(|slot| self.outline(slot))
    }

    fn all(&self) -> Vec<&Package> {
        // Two at a time: a thread that waits on one package's files would otherwise start on the next.
        self.all.call_once(|| {
            self.packages
                .chunks(2)
                .for_each(|pair| pair.par_iter().for_each(|slot| _ = self.outline(slot)))
        });
        self.packages
            .iter()
            .map(|slot| self.outline(slot))
            .collect()
    }
}
