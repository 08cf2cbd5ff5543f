//! Lets a plan ask any sources as a catalog, with no index built first, and gives its findings their lines.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use super::{Request, Result, open, outlines::Outlines, pull_bundle};
use crate::{
    catalog::{Bundle, Catalog, Package, Payload, QueryError},
    finding::{Code, Finding, Severity},
    index::Index,
    kube::{Gvk, Olm},
    plan::Plan,
    source::{self, PackageSource},
};

/// It must be opened and used within [`super::with_workers`], because it reads sources.
pub struct OpenCatalog {
    store: Store,
    /// How to pull the image of a bundle whose objects the catalog lacks, if that is wanted.
    pulls: Option<source::Options>,
}

enum Store {
    Index(Arc<Index>),
    Sources {
        outlines: Outlines<'static>,
        sources: Arc<[PackageSource]>,
        /// What came up in reading, by package. The empty name has what belongs to none.
        findings: Arc<Mutex<HashMap<String, Vec<Finding>>>>,
    },
}

impl OpenCatalog {
    pub fn open(request: &Request, pulls: bool) -> Result<Self> {
        let store = match request.ready_index() {
            Some(path) => Store::Index(Index::open(path)?.into()),
            None => Store::of_sources(request)?,
        };
        let pulls = pulls.then(|| request.source.clone());
        Ok(Self { store, pulls })
    }

    /// With `pulls`, it pulls the images of bundles whose objects the index lacks.
    pub fn of_index(index: Arc<Index>, pulls: Option<&source::Options>) -> Self {
        Self {
            store: Store::Index(index),
            pulls: pulls.cloned(),
        }
    }

    /// A package with its manifests. One that is absent comes back empty.
    pub fn package_or_empty(&self, name: &str) -> Result<Package> {
        match &self.store {
            Store::Index(index) => Ok(index.package_or_empty(name)?),
            Store::Sources { sources, .. } => {
                let source = sources.iter().find(|source| source.name == name);
                Ok(source.map(|source| source.read().0).unwrap_or_default())
            }
        }
    }

    /// Adds the objects from their images to those of the `bundles` that lack them, if that is wanted.
    pub fn complete<'a>(&self, bundles: impl IntoIterator<Item = &'a mut Bundle>) -> Result<()> {
        let Some(options) = &self.pulls else {
            return Ok(());
        };
        let mut lacking = Vec::from_iter(bundles);
        lacking.retain(|bundle| bundle.payload() != Payload::Objects);
        let pulled = open::in_parallel(&lacking, |bundle| pull_bundle(&bundle.image, options))?;
        for (bundle, pulled) in lacking.into_iter().zip(pulled) {
            bundle.manifests = pulled.bundle.manifests;
            bundle.metadata_files = pulled.bundle.metadata_files;
        }
        Ok(())
    }

    /// What the readers have found in a package that has been asked for, or else outside of all packages.
    pub fn findings_of_readers(&self, package: Option<&str>) -> Result<Vec<Finding>> {
        let mut found = match (&self.store, package) {
            (Store::Index(index), Some(package)) => index.findings_of(package)?,
            (Store::Index(index), None) => index.catalog_findings()?,
            (Store::Sources { findings, .. }, _) => {
                let findings = findings.lock().unwrap_or_else(PoisonError::into_inner);
                findings
                    .get(package.unwrap_or_default())
                    .cloned()
                    .unwrap_or_default()
            }
        };
        found.retain(|finding| !finding.by_rule);
        for finding in &mut found {
            finding.package = package.map(str::to_owned).or(finding.package.take());
        }
        Ok(found)
    }

    /// What came up in reading the bundles of the plans, and whatever reading has left out. OLM
    /// works with what is served, so the only error is a loss from the package that was asked for.
    pub fn findings_on_the_way(
        &self,
        plans: &[Plan],
        asked: Option<&str>,
        olm: Olm,
    ) -> Result<Vec<Finding>> {
        let planned = plans
            .iter()
            .flat_map(|plan| &plan.steps)
            .flat_map(|step| &step.bundles);
        let offers: Vec<_> = planned.map(|one| &one.action.offer).collect();
        let bundles: HashSet<&String> = offers.iter().map(|offer| &offer.bundle().name).collect();
        let mut packages: Vec<&str> = plans
            .iter()
            .flat_map(|plan| &plan.packages)
            .map(String::as_str)
            .collect();
        packages.extend(asked);
        packages.sort_unstable();
        packages.dedup();
        let mut findings = Vec::new();
        for package in [None].into_iter().chain(packages.iter().copied().map(Some)) {
            findings.extend(self.findings_of_readers(package)?);
        }
        findings.retain(|finding| {
            let is_on_the_way = finding
                .bundle
                .as_ref()
                .is_some_and(|name| bundles.contains(name));
            let is_about_all = finding.package.is_none() && finding.is_error();
            finding.left_out
                || is_about_all
                || (is_on_the_way && finding.severity != Severity::Note)
        });
        for finding in &mut findings {
            // A version below a gap is known to be older than what is served.
            let is_loss = finding.left_out && finding.code != Code::Stranded;
            // If OLM v1 is hindered by the shape of a graph, the route says so.
            let is_of_graph = matches!(
                finding.code,
                Code::MultipleHeads | Code::Cycle | Code::NoChannel
            );
            let is_of_v0 = is_of_graph && olm == Olm::V1;
            if is_of_v0 {
                finding.message = format!("for opm and OLM v0, {}", finding.message);
            }
            let is_loss = is_loss && !is_of_v0;
            if !(is_loss && asked.is_some() && finding.package.as_deref() == asked) {
                finding.severity = Severity::Warning;
            }
        }
        Ok(findings)
    }

    /// Gives its line to each finding about one of its files. An index has only the lines that it has stored.
    pub fn locate(&self, findings: &mut [Finding]) -> Result<()> {
        let packages: BTreeSet<String> = findings
            .iter()
            .filter_map(|one| one.package.clone())
            .collect();
        match &self.store {
            Store::Sources { sources, .. } => {
                let involved = sources
                    .iter()
                    .filter(|source| packages.contains(&source.name));
                involved.for_each(|source| source.locate(findings));
            }
            Store::Index(index) => {
                for package in &packages {
                    let stored = index.findings_of(package)?;
                    let stored: HashMap<_, _> = stored
                        .iter()
                        .map(|old| ((&old.message, old.file()), old))
                        .collect();
                    for finding in findings.iter_mut().filter(|one| one.excerpt.is_none()) {
                        let same = stored.get(&(&finding.message, finding.file()));
                        finding.excerpt = same.and_then(|old| old.excerpt.clone());
                    }
                }
            }
        }
        Ok(())
    }

    fn catalog(&self) -> &dyn Catalog {
        match &self.store {
            Store::Index(index) => &**index,
            Store::Sources { outlines, .. } => outlines,
        }
    }
}

impl Store {
    fn of_sources(request: &Request) -> Result<Self> {
        let found = request.find_packages()?.sources;
        let sources: Arc<[PackageSource]> = found.package_sources.into();
        let findings = Arc::new(Mutex::new(HashMap::from([(String::new(), found.findings)])));
        let (own_sources, own_findings) = (sources.clone(), findings.clone());
        let read = move |place: usize| {
            let source = &own_sources[place];
            let (package, found) = source.read();
            let mut all = own_findings.lock().unwrap_or_else(PoisonError::into_inner);
            all.insert(source.name.clone(), found);
            package
        };
        Ok(Self::Sources {
            outlines: Outlines::new(&sources, read),
            sources,
            findings,
        })
    }
}

impl Catalog for OpenCatalog {
    fn package_names(&self) -> Result<Vec<String>, QueryError> {
        self.catalog().package_names()
    }

    fn outline(&self, name: &str) -> Result<Option<Arc<Package>>, QueryError> {
        self.catalog().outline(name)
    }

    fn whole_bundles(&self, package: &str, names: &[&str]) -> Result<Vec<Bundle>, QueryError> {
        let mut bundles = self.catalog().whole_bundles(package, names)?;
        self.complete(&mut bundles)
            .map_err(|error| QueryError::Unreadable(error.into()))?;
        Ok(bundles)
    }

    fn packages_providing(&self, api: &Gvk) -> Result<Vec<String>, QueryError> {
        self.catalog().packages_providing(api)
    }
}
