//! Sorts the files of one source into packages.

use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use rayon::prelude::*;

use super::{
    OpenIndex,
    bundles::BundleDir,
    fbc,
    file::File,
    opm_index,
    package_manifests::{self, Folder, PackageFile},
    root::{Place, Root},
    server,
    sniff::{Content, sniff},
    unit::Input,
    walk::{Found, Walker},
};
use crate::catalog::{Code, Finding};

#[derive(Default)]
pub struct Tree {
    pub inputs: Vec<(String, Input)>,
    /// Bundles add up across sources, so they are grouped later.
    pub bundles: Vec<BundleDir>,
    pub findings: Vec<Finding>,
}

impl Tree {
    pub fn of(root: &Root, walker: &Walker, open_index: &OpenIndex) -> anyhow::Result<Self> {
        let label = &root.label;
        match &root.place {
            Place::Memory(file) => Self::of_file(file.clone(), open_index),
            Place::Server(address) => {
                let inputs = server::list(address)?
                    .into_iter()
                    .map(|(name, listed)| (name, Input::Server(listed)));
                Ok(Self {
                    inputs: inputs.collect(),
                    ..Self::default()
                })
            }
            Place::Path(path) => match fs::metadata(path)
                .with_context(|| format!("cannot read {label}"))?
            {
                metadata if metadata.is_file() => Self::of_file(
                    File::on_disk(path.clone(), label, &metadata).into(),
                    open_index,
                ),
                metadata if metadata.is_dir() => {
                    let Found {
                        mut bundles,
                        loose,
                        findings,
                    } = walker.walk(path, label);
                    bundles
                        .iter_mut()
                        .filter(|bundle| bundle.path == *path)
                        .for_each(|bundle| bundle.image = root.image.clone());
                    let contents = loose
                        .into_par_iter()
                        .map(|file| (sniff(&file, false), file))
                        .collect();
                    Ok(Self {
                        inputs: Vec::new(),
                        bundles,
                        findings,
                    }
                    .with(contents))
                }
                _ => bail!("{label} is neither a file nor a folder; to read from a pipe, give `-`"),
            },
        }
    }

    fn of_file(file: Arc<File>, open_index: &OpenIndex) -> anyhow::Result<Self> {
        let label = &file.label;
        let content = sniff(&file, true);
        match content {
            Content::OlmcatIndex | Content::OpmIndex if !file.path.is_file() => {
                bail!("an SQLite index cannot be read from {label}; give its path")
            }
            Content::OlmcatIndex => {
                let stored = open_index(&file.path)?.into_iter();
                let inputs = stored
                    .map(|(name, fetch)| {
                        (
                            name,
                            Input::Stored {
                                file: file.clone(),
                                fetch,
                            },
                        )
                    })
                    .collect();
                return Ok(Self {
                    inputs,
                    ..Self::default()
                });
            }
            Content::Csv | Content::PackageFile(..) => {
                bail!("{label} is only a part of a package; give the folder that holds it all")
            }
            Content::Template => {
                bail!("{label} is a catalog template; one this large cannot be expanded")
            }
            Content::Other | Content::Irrelevant if file.len > 0 => {
                bail!(
                    "{label} is neither a file-based catalog nor an index; for plain manifests, see `olmcat bundle`"
                )
            }
            _ => {}
        }
        Ok(Self::default().with(vec![(content, file)]))
    }

    fn with(mut self, contents: Vec<(Content, Arc<File>)>) -> Self {
        let mut fbc = BTreeMap::<String, fbc::Blobs>::new();
        let (mut packages, mut folders) = (Vec::new(), BTreeMap::<PathBuf, Folder>::new());
        for (content, file) in contents {
            match content {
                Content::Fbc(scan) => scan.distribute(&mut fbc, &mut self.findings),
                Content::PackageFile(name, span) => {
                    packages.push(PackageFile {
                        name,
                        file,
                        span,
                        folders: Vec::new(),
                        shares_folders: false,
                    });
                }
                Content::Csv => folders
                    .entry(file.folder().into())
                    .or_default()
                    .csvs
                    .push(file),
                Content::Other => folders
                    .entry(file.folder().into())
                    .or_default()
                    .others
                    .push(file),
                Content::OpmIndex => match opm_index::package_names(&file) {
                    Ok(names) => self.inputs.extend(
                        names
                            .into_iter()
                            .flatten()
                            .map(|name| (name, Input::OpmIndex(file.clone()))),
                    ),
                    Err(finding) => self.findings.push(*finding),
                },
                Content::Unreadable(mut finding) => {
                    super::unit::locate([&file].into_iter(), std::slice::from_mut(&mut finding));
                    // If it lies beside a CSV, it must cost that bundle.
                    folders
                        .entry(file.folder().into())
                        .or_default()
                        .others
                        .push(file);
                    self.findings.push(*finding);
                }
                // An index in a folder is usually the one that was made from it.
                Content::Template | Content::OlmcatIndex | Content::Irrelevant => {}
            }
        }
        for orphan in package_manifests::assign(&mut packages, folders) {
            self.add_orphan(orphan);
        }
        self.inputs.extend(
            packages
                .into_iter()
                .map(|package| (package.name.clone(), Input::PackageManifests(package))),
        );
        self.inputs.extend(
            fbc.into_iter()
                .map(|(name, blobs)| (name, Input::Fbc(blobs))),
        );
        self
    }

    /// CSVs with no package file: a bundle that lacks its metadata, or a project's templates.
    fn add_orphan(&mut self, Folder { mut csvs, others }: Folder) {
        let csv = csvs[0].clone();
        let label = csv
            .label
            .rsplit_once("manifests/")
            .map(|(bundle, _)| bundle.trim_end_matches('/'));
        match (label, csv.folder().parent()) {
            (Some(label), Some(path)) if csv.folder().ends_with("manifests") => {
                csvs.extend(others);
                let label = if label.is_empty() { "." } else { label };
                self.bundles.push(BundleDir::new(path, label, csvs, Vec::new(), Vec::new()));
            }
            _ => self.findings.push(
                Finding::note(
                    Code::IgnoredFile,
                    "this ClusterServiceVersion belongs to no package, so it is not served",
                )
                .help("put it in a bundle's manifests/ folder, or add a file with `packageName` above it")
                .at(csv.origin()),
            ),
        }
    }
}
