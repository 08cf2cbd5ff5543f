//! Reads plain Kubernetes manifests, which are not yet part of any package.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Error, Options, Spec,
    file::File,
    locate::locate,
    objects::Cache,
    root::{Place, Root},
    walk::Walker,
};
use crate::{
    finding::{Code, Finding},
    kube::Manifest,
};

/// The objects in a set of files, in the order of those files.
#[derive(Default)]
pub struct Plain {
    pub manifests: Vec<Manifest>,
    /// These have no lines until they are given to [`Plain::locate`].
    pub findings: Vec<Finding>,
    files: Vec<Arc<File>>,
    /// The paths that the user named. That of standard input may lead to a file.
    named: Vec<PathBuf>,
}

impl Plain {
    /// Reads each of `specs`. In a folder, it reads the YAML and JSON files at any depth.
    pub fn read(specs: &[Spec]) -> Result<Self, Error> {
        let open = |spec| Root::open(spec, &Options::default());
        let roots: Vec<Root> = specs.iter().map(open).collect::<Result<_, _>>()?;
        let mut plain = Self::default();
        for root in &roots {
            plain.add_files_of(root)?;
        }
        let cache = Cache::default();
        for file in &plain.files {
            let objects = cache.read(file, "this document");
            plain.manifests.extend(objects.manifests);
            plain.findings.extend(objects.errors);
            plain.findings.extend(objects.oddities);
            for origin in objects.kindless {
                let message = "this document has no `kind`, so it is not a Kubernetes object";
                let finding =
                    Finding::warning(Code::IgnoredFile, message).help("remove it from the input");
                plain.findings.push(finding.at(origin));
            }
        }
        Ok(plain)
    }

    fn add_files_of(&mut self, root: &Root) -> Result<(), Error> {
        let label = &root.label;
        self.named.extend(root.path_to_protect().map(PathBuf::from));
        match &root.place {
            Place::Memory(file) => self.files.push(file.clone()),
            Place::Path(path) => {
                let metadata = path.metadata().map_err(Error::unreadable(label))?;
                if metadata.is_file() {
                    let file = File::on_disk(path.clone(), label, &metadata);
                    self.files.push(file.into());
                } else {
                    self.add_folder(path, label);
                }
            }
            Place::Server(_) => {
                let label = label.clone();
                return Err(Error::NotManifests { label });
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, path: &Path, label: &str) {
        let found = Walker::new(std::iter::once(path), &Options::default()).walk(path, label);
        let loose = found.loose.into_iter().map(|(file, _)| file);
        let in_bundles = found
            .bundles
            .into_iter()
            .flat_map(|dir| dir.manifests.to_vec());
        let files = loose.chain(in_bundles);
        self.files
            .extend(files.filter(|file| file.is_yaml_or_json()));
        self.findings.extend(found.findings);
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
