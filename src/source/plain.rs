//! Reads plain Kubernetes manifests, which are not yet part of any package.

use std::{path::PathBuf, sync::Arc};

use super::{
    Error, Options, Spec,
    file::File,
    locate::locate,
    objects::{Cache, not_an_object},
    root::{Place, Root},
    unrendered::{self, Unrendered},
    walk::Walker,
};
use crate::{finding::Finding, kube::Manifest};

/// The objects in a set of files, in the order of those files.
#[derive(Default)]
pub struct Plain {
    pub manifests: Vec<Manifest>,
    /// These have no lines until they are given to [`Plain::locate`].
    pub findings: Vec<Finding>,
    files: Vec<Arc<File>>,
    /// The paths that the user named. That of standard input may lead to a file.
    named: Vec<PathBuf>,
    /// What was fetched stays on disk only for as long as its root is held.
    roots: Vec<Root>,
}

impl Plain {
    /// Reads each of `specs`. In a folder, it reads the YAML and JSON files at any depth.
    pub fn read(specs: &[Spec]) -> Result<Self, Error> {
        let mut plain = Self::default();
        for spec in specs {
            let root = Root::open(spec, &Options::default())?;
            plain
                .named
                .extend(root.path_to_protect().map(PathBuf::from));
            plain.files.extend(files_of(&root, &mut plain.findings)?);
            plain.roots.push(root);
        }
        let cache = Cache::default();
        for file in &plain.files {
            let objects = cache.read(file, "this document");
            plain.manifests.extend(objects.manifests);
            plain.findings.extend(objects.errors);
            plain.findings.extend(objects.oddities);
            let kindless = objects.kindless.into_iter();
            plain.findings.extend(kindless.map(not_an_object));
        }
        Ok(plain)
    }

    /// The kustomize folder or the Helm chart that these files belong to, if any.
    pub fn unrendered(&self) -> Option<Unrendered> {
        unrendered::find(&self.files)
    }

    /// The paths that were read, so that a command can avoid overwriting one.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.files.iter().map(|file| &file.path);
        files.chain(&self.named).cloned()
    }

    /// Gives each finding about these files its line.
    pub fn locate(&self, findings: &mut [Finding]) {
        locate(self.files.iter(), findings);
    }
}

/// The file that a source is, or the YAML and JSON files at any depth of its folder.
pub(super) fn files_of(root: &Root, findings: &mut Vec<Finding>) -> Result<Vec<Arc<File>>, Error> {
    let label = &root.label;
    findings.extend(root.findings.iter().cloned());
    let path = match &root.place {
        Place::Memory(file) => return Ok(vec![file.clone()]),
        Place::Path(path) => path,
        Place::Server(_) | Place::Unopened => {
            let label = label.clone();
            return Err(Error::NotManifests { label });
        }
    };
    let metadata = path.metadata().map_err(Error::unreadable(label))?;
    if metadata.is_file() {
        return Ok(vec![File::on_disk(path.clone(), label, &metadata).into()]);
    }
    let found = Walker::new(std::iter::once(&**path), &Options::default()).walk(path, label);
    findings.extend(found.findings);
    let loose = found.loose.into_iter().map(|(file, _)| file);
    let bundles = found.bundles.into_iter();
    let files = loose.chain(bundles.flat_map(|dir| dir.manifests.to_vec()));
    Ok(files.filter(|file| file.is_yaml_or_json()).collect())
}
