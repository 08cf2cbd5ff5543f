//! What to load, and the packages that this comes to.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Changes, Error, Result, open};
use crate::{
    catalog::Miss,
    check,
    finding::{Code, Finding},
    index::{self, Index},
    source::{self, Fetch, PackageSource, Root, Sources},
    wording,
};

#[derive(Clone, Default)]
pub struct Request {
    /// The sources, as [`open`] gives them.
    pub roots: Vec<Root>,
    pub source: source::Options,
    pub changes: Changes,
    pub check: check::Options,
    /// If this names a package, no other is read.
    pub only: Option<String>,
}

/// The packages of a request, of which none has been read yet.
pub(super) struct Found {
    pub sources: Sources,
    /// The overlays of packages that are among `sources`.
    pub overlays: Vec<PackageSource>,
}

/// What a request names, as far as that is known before any package is read.
pub struct Inventory {
    pub packages: Vec<String>,
    /// The package and the name of each bundle among the overlays.
    pub overlays: Vec<(String, String)>,
    /// Those that belong to no package.
    pub findings: Vec<Finding>,
}

impl Request {
    pub fn inventory(&self) -> Result<Inventory> {
        let Found { sources, .. } = self.find_packages()?;
        let mut overlays = Vec::new();
        for source in self.discover(&self.changes.overlays)?.package_sources {
            let bundles = source.read_overlay().0.into_iter();
            overlays.extend(bundles.map(|(bundle, _)| (source.name.clone(), bundle.name)));
        }
        let names = sources.package_sources.into_iter().map(|one| one.name);
        Ok(Inventory {
            packages: names.filter(|name| !name.is_empty()).collect(),
            overlays,
            findings: sources.findings,
        })
    }

    pub(super) fn all_roots(&self) -> impl Iterator<Item = &Root> {
        self.roots.iter().chain(&self.changes.overlays)
    }

    pub(super) fn all_roots_mut(&mut self) -> impl Iterator<Item = &mut Root> {
        self.roots.iter_mut().chain(&mut self.changes.overlays)
    }

    /// Names the sources, and the settings that change what is served of them.
    pub(super) fn recipe(&self) -> String {
        let labels = |roots: &[Root]| Vec::from_iter(roots.iter().map(|root| root.label.clone()));
        let Changes {
            overlays,
            filter,
            kube_version,
            slim,
            trial,
        } = &self.changes;
        let sources = (labels(&self.roots), labels(overlays), self.source.mode);
        let text = format!("{sources:?} {filter:?} {kube_version:?} {slim} {trial:?}");
        blake3::hash(text.as_bytes()).to_string()
    }

    /// Expands again each template that has been edited, and unpacks again each image whose copy
    /// has been damaged.
    pub fn refresh(&mut self) -> Result<()> {
        let options = self.source.clone();
        for root in self.all_roots_mut() {
            if let Some(spec) = root.outdated() {
                *root = open::one(spec, &options)?;
            }
        }
        Ok(())
    }

    /// Every file on this machine that it reads.
    pub fn files(&self) -> Vec<PathBuf> {
        let roots: Vec<Root> = self.all_roots().cloned().collect();
        source::files(&roots)
    }

    /// Fails if `file` is one of the sources, which nothing may write over.
    pub fn refuse_as_output(&self, file: &Path) -> Result<()> {
        let Ok(real) = file.canonicalize() else {
            return Ok(());
        };
        let mut paths = self.all_roots().filter_map(Root::path_to_protect);
        if paths.any(|path| path.canonicalize().is_ok_and(|path| path == real)) {
            return Err(Error::OutputIsSource(file.to_owned()));
        }
        Ok(())
    }

    /// The path of the index that is the only source, if that index can answer as it is.
    pub(super) fn ready_index(&self) -> Option<&Path> {
        let [root] = &self.roots[..] else { return None };
        let path = root.content_path()?;
        let is_as_stored = self.changes.is_empty() && self.check == check::Options::default();
        (is_as_stored && Index::is_at(path)).then_some(path)
    }

    pub(super) fn find_packages(&self) -> Result<Found> {
        let mut sources = self.discover(&self.roots)?;
        let overlays = self.find_overlays(&mut sources)?;
        if let Some(only) = &self.only {
            keep_only(only, &mut sources)?;
        }
        let mut packages = sources.package_sources.iter();
        let has_package = packages.any(|package| !package.name.is_empty());
        // An error already explains why nothing was found.
        if !has_package && !sources.findings.iter().any(Finding::is_error) {
            sources.findings.push(self.empty_catalog());
        }
        Ok(Found { sources, overlays })
    }

    /// Gives the overlays of the packages in `sources`. An overlay of any other package is added
    /// to `sources` as a package of its own.
    fn find_overlays(&self, sources: &mut Sources) -> Result<Vec<PackageSource>> {
        let found = self.discover(&self.changes.overlays)?;
        sources.findings.extend(found.findings);
        sources.shares.extend(found.shares);
        if !self.changes.overlays.is_empty() && found.package_sources.is_empty() {
            let finding = Finding::loss(Code::MissingBundle, "--overlay names no bundle")
                .help("give it a folder with manifests/ and metadata/, or a bundle image");
            sources.findings.push(finding);
        }
        let mut overlays = Vec::new();
        for overlay in found.package_sources {
            let packages = &mut sources.package_sources;
            if packages.iter().any(|package| package.name == overlay.name) {
                overlays.push(overlay);
            } else {
                packages.push(overlay);
            }
        }
        Ok(overlays)
    }

    fn empty_catalog(&self) -> Finding {
        let labels = wording::list(self.roots.iter().map(|root| &root.label));
        let message = format!("no package was found in {labels}");
        Finding::error(Code::EmptyCatalog, message).help(
            "a source holds bundle folders (manifests/ and metadata/), package manifests, or a \
             file-based catalog",
        )
    }

    fn discover(&self, roots: &[Root]) -> Result<Sources> {
        let open_index = |path: &Path| Ok(stored_packages(path)?);
        Ok(source::discover(roots, &self.source, &open_index)?)
    }
}

/// Drops every package but one. If that one is missing, an error in the sources may be the cause.
fn keep_only(name: &str, sources: &mut Sources) -> Result<(), Miss> {
    let packages = &mut sources.package_sources;
    if packages.iter().any(|package| package.name == name) {
        packages.retain(|package| package.name == name);
        return Ok(());
    }
    let names: Vec<String> = packages.iter().map(|other| other.name.clone()).collect();
    let miss = Miss::of_package(name, &names);
    match sources.findings.iter().find(|finding| finding.is_error()) {
        Some(error) => Err(Miss(format!("{miss}; this may be why: {error}"))),
        None => Err(miss),
    }
}

/// Opens an olmcat index as one source among others.
fn stored_packages(path: &Path) -> Result<source::Stored, index::Error> {
    let index = Arc::new(Index::open(path)?);
    let mut packages = Vec::new();
    for name in index.names()? {
        packages.push((name.clone(), fetch_from(index.clone(), name)));
    }
    let mut findings = index.catalog_findings()?;
    // These are about the catalog as a whole, which may hold other packages now.
    findings.retain(|finding| {
        !finding.by_rule && !matches!(finding.code, Code::UnmetDependency | Code::EmptyCatalog)
    });
    Ok((packages, findings))
}

fn fetch_from(index: Arc<Index>, name: String) -> Fetch {
    Box::new(move || Ok((index.package_or_empty(&name)?, index.findings_of(&name)?)))
}
