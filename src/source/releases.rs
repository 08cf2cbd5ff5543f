//! Splits a repository that keeps one catalog for each OpenShift release, such as `catalogs/v4.16`.

use std::{collections::BTreeMap, path::Path};

use super::{
    Error, Options, Root, Spec, Stored, discover,
    listing::{Folder, Lister},
};
use crate::{
    catalog::schema,
    kube::{KubeVersion, OpenShiftVersion},
    wording,
};

/// How far below a source such a folder is looked for.
const MOST_DEPTH: usize = 3;

/// The sources of one catalog.
#[derive(Clone, Default)]
pub struct Part {
    pub specs: Vec<Spec>,
    /// The labels of the folders in them that belong to other parts.
    pub excluded: Vec<String>,
}

/// The catalogs that some sources hold.
pub struct Split {
    /// A source that has no folder for a release is a part of each.
    pub releases: BTreeMap<OpenShiftVersion, Part>,
    /// What lies beside those folders. Where there are none, which is usual, it is everything.
    pub rest: Option<Part>,
}

impl Split {
    /// A git repository is fetched here, once for all its parts.
    pub fn of(specs: &[Spec], options: &Options) -> Result<Self, Error> {
        let with_files = |spec: &Spec| match spec {
            Spec::Git(address) => address
                .fetched(options)
                .map(Spec::Git)
                .map_err(Error::git(address)),
            other => Ok(other.clone()),
        };
        let specs: Vec<Spec> = specs.iter().map(with_files).collect::<Result<_, _>>()?;
        let mut found: Vec<Vec<_>> = specs.iter().map(release_folders).collect();
        // One such folder may just as well be named after the version of an operator.
        let is_in_catalogs = |folder: &Folder| {
            let parent = folder.path.parent();
            parent.is_some_and(|parent| parent.ends_with("catalogs"))
        };
        if let [(_, only)] = Vec::from_iter(found.iter().flatten())[..]
            && !is_in_catalogs(only)
        {
            found.iter_mut().for_each(Vec::clear);
        }

        let mut releases: BTreeMap<_, Part> = BTreeMap::new();
        let (mut rest, mut shared) = (Part::default(), Vec::new());
        for (spec, folders) in specs.iter().zip(found) {
            if folders.is_empty() {
                shared.push(spec.clone());
            } else if folders[0].1.label != spec.to_string() {
                rest.specs.push(spec.clone());
            }
            for (release, Folder { path, label, .. }) in folders {
                rest.excluded.push(label.clone());
                let own = match spec {
                    Spec::Git(address) => Spec::Git(address.below(&label)),
                    _ => Spec::Labelled { path, label },
                };
                releases.entry(release).or_default().specs.push(own);
            }
        }
        if releases.is_empty() {
            rest.specs.append(&mut shared);
        }
        for part in releases.values_mut() {
            part.specs.extend(shared.iter().cloned());
        }
        let rest = Some(rest).filter(|rest| !rest.specs.is_empty());
        Ok(Self { releases, rest })
    }

    /// The one catalog that a cluster would be served, if there is no doubt which that is.
    /// `kubernetes` is the cluster's release.
    pub fn only(&self, kubernetes: Option<KubeVersion>) -> Option<&Part> {
        let mut releases = self.releases.iter();
        match self.releases.len() {
            0 => self.rest.as_ref(),
            1 => self.releases.values().next(),
            _ => Some(
                releases
                    .find(|(release, _)| Some(release.kubernetes()) == kubernetes)?
                    .1,
            ),
        }
    }

    /// Words such as `OpenShift 4.16 and 4.17`.
    pub fn names(&self) -> String {
        let names = self.releases.keys().map(ToString::to_string);
        format!("OpenShift {}", wording::list(names))
    }

    /// Each part, with its release if it has one.
    pub fn into_parts(self) -> BTreeMap<Option<OpenShiftVersion>, Part> {
        let releases = self
            .releases
            .into_iter()
            .map(|(release, part)| (Some(release), part));
        releases.chain(self.rest.map(|rest| (None, rest))).collect()
    }
}

fn release_folders(spec: &Spec) -> Vec<(OpenShiftVersion, Folder)> {
    let mut found = Vec::new();
    let path = match spec {
        Spec::Path(path) | Spec::Labelled { path, .. } => Some(path.clone()),
        Spec::Git(address) => address.local_path(),
        Spec::Stdin | Spec::Image(_) | Spec::Server(_) => None,
    };
    if let Some(path) = path.filter(|path| path.is_dir()) {
        let lister = Lister::new([path.as_path()].into_iter(), None);
        search(
            &lister,
            Folder::top(&path, &spec.to_string()),
            0,
            &mut found,
        );
    }
    found
}

fn search(
    lister: &Lister,
    folder: Folder,
    depth: usize,
    found: &mut Vec<(OpenShiftVersion, Folder)>,
) {
    if let Some(release) = release_of(&folder.path).filter(|_| is_catalog(&folder.path)) {
        found.push((release, folder));
    } else if depth < MOST_DEPTH && !folder.path.join("manifests").is_dir() {
        for child in lister.list(&folder).folders {
            search(lister, child, depth + 1, found);
        }
    }
}

/// The folder's name is `v4.16` or `4.16`, which may follow `catalog-`.
fn release_of(folder: &Path) -> Option<OpenShiftVersion> {
    let name = folder.file_name()?.to_str()?;
    let name = name.strip_prefix("catalog-").unwrap_or(name);
    let release: OpenShiftVersion = name.parse().ok()?;
    (release.to_string() == name.trim_start_matches('v')).then_some(release)
}

/// Whether the folder declares a package of a file-based catalog, which a version's folder never does.
fn is_catalog(folder: &Path) -> bool {
    let options = Options::default();
    let root = Root::open(&Spec::Path(folder.to_owned()), &options);
    let sources = root.and_then(|root| discover(&[root], &options, &|_| Ok(Stored::default())));
    sources.is_ok_and(|sources| {
        let mut blobs = sources
            .package_sources
            .iter()
            .flat_map(|source| source.blobs());
        blobs.any(|(found, _)| found == schema::PACKAGE)
    })
}
