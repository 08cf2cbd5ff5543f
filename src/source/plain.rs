//! Plain Kubernetes manifests, which are not yet part of any package.

use std::sync::Arc;

use anyhow::{Context, bail};

use super::{
    Options, Spec,
    file::File,
    objects::Cache,
    root::{Place, Root},
    unit,
    walk::Walker,
};
use crate::catalog::{Code, Finding, Manifest};

pub struct Plain {
    pub manifests: Vec<Manifest>,
    pub findings: Vec<Finding>,
    files: Vec<Arc<File>>,
}

impl Plain {
    /// In a folder, reads the YAML and JSON files at any depth.
    pub fn read(specs: &[Spec]) -> anyhow::Result<Self> {
        let roots = specs
            .iter()
            .map(|spec| Root::open(spec, &Options::default()))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let mut plain = Self {
            manifests: Vec::new(),
            findings: Vec::new(),
            files: Vec::new(),
        };
        for Root { label, place, .. } in &roots {
            match place {
                Place::Memory(file) => plain.files.push(file.clone()),
                Place::Path(path) => match path
                    .metadata()
                    .with_context(|| format!("cannot read {label}"))?
                {
                    metadata if metadata.is_file() => plain
                        .files
                        .push(File::on_disk(path.clone(), label, &metadata).into()),
                    _ => {
                        let found = Walker::new(std::iter::once(&**path), None).walk(path, label);
                        let in_bundles = found
                            .bundles
                            .iter()
                            .flat_map(|bundle| bundle.manifests.iter().cloned());
                        plain.files.extend(
                            found
                                .loose
                                .into_iter()
                                .chain(in_bundles)
                                .filter(|file| file.is_data()),
                        );
                        plain.findings.extend(found.findings);
                    }
                },
                Place::Server(_) => bail!("{label} is a server, not a file of manifests"),
            }
        }
        let cache = Cache::default();
        for file in &plain.files {
            let objects = cache.read(file, "this document");
            plain.manifests.extend(objects.manifests);
            plain.findings.extend(objects.errors);
            plain
                .findings
                .extend(objects.kindless.into_iter().map(|origin| {
                    Finding::warning(
                        Code::IgnoredFile,
                        "this document has no `kind`, so it is not a Kubernetes object",
                    )
                    .help("remove it from the input")
                    .at(origin)
                }));
        }
        Ok(plain)
    }

    /// Gives each finding about these files its line.
    pub fn locate(&self, findings: &mut [Finding]) {
        unit::locate(self.files.iter(), findings);
    }
}
