//! Finds out what one source holds, whether it is a folder, a file or a server.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use rayon::prelude::*;

use super::{
    Error, OpenIndex,
    bundles::BundleDir,
    file::File,
    input::Input,
    loose::{self, LooseFile},
    root::{Place, Root},
    server,
    sniff::{Content, sniff},
    strays::{self, Area},
    walk::Walker,
};
use crate::finding::Finding;

/// What one source holds. No package has been read yet.
#[derive(Default)]
pub struct Contents {
    /// Each input comes with the name of its package.
    pub inputs: Vec<(String, Input)>,
    /// The bundles of one package may come from several sources, so they become inputs later.
    pub bundles: Vec<BundleDir>,
    /// The findings that belong to no package.
    pub findings: Vec<Finding>,
}

impl Contents {
    /// Searches `root`. One `walker` serves all sources, so that it can tell a link that leaves them.
    pub fn of(root: &Root, walker: &Walker, open_index: &OpenIndex) -> Result<Self, Error> {
        let label = &root.label;
        match &root.place {
            Place::Memory(file) => Self::of_file(file.clone(), open_index),
            Place::Server(address) => Self::of_server(address),
            Place::Unopened => Err(Error::Unopened {
                label: label.clone(),
            }),
            Place::Path(path) => {
                let metadata = fs::metadata(path).map_err(Error::unreadable(label))?;
                if metadata.is_file() {
                    let file = File::on_disk(path.clone(), label, &metadata);
                    Self::of_file(file.into(), open_index)
                } else if metadata.is_dir() {
                    Ok(Self::of_folder(root, path, walker))
                } else {
                    let label = label.clone();
                    Err(Error::SpecialFile { label })
                }
            }
        }
    }

    /// The names that its inputs and its bundles give for their packages.
    pub fn package_names(&self) -> BTreeSet<String> {
        let of_inputs = self.inputs.iter().map(|(name, _)| name);
        let of_bundles = self.bundles.iter().map(|dir| &dir.metadata.package);
        of_inputs.chain(of_bundles).cloned().collect()
    }

    fn of_server(address: &str) -> Result<Self, Error> {
        let mut contents = Self::default();
        for (name, listed) in server::list(address)? {
            contents.inputs.push((name, Input::Server(listed)));
        }
        Ok(contents)
    }

    fn of_folder(root: &Root, path: &Path, walker: &Walker) -> Self {
        let mut found = walker.walk(path, &root.label);
        // If the source is a bundle image, its folder is the bundle.
        for bundle in found.bundles.iter_mut().filter(|dir| dir.path == path) {
            bundle.image = root.image.clone();
            bundle.labels = root.labels.clone();
        }
        let identify = |(file, area)| LooseFile {
            content: sniff(&file, false),
            file,
            area,
        };
        let files = found.loose.into_par_iter().map(identify).collect();
        let mut contents = Self {
            inputs: Vec::new(),
            bundles: found.bundles,
            findings: found.findings,
        };
        loose::add_files(&mut contents, files);
        contents
    }

    /// Takes a file that the user gave as a source of its own.
    fn of_file(file: Arc<File>, open_index: &OpenIndex) -> Result<Self, Error> {
        let label = file.label.to_string();
        match sniff(&file, true) {
            Content::OlmcatIndex | Content::OpmIndex if !file.path.is_file() => {
                Err(Error::PipedDatabase { label })
            }
            Content::OlmcatIndex => Self::of_index(&file, open_index),
            Content::Csv | Content::PackageFile(..) => Err(Error::PartOfPackage { label }),
            Content::Template => Err(Error::TemplateTooLarge { label }),
            Content::Other | Content::Irrelevant if !may_be_damaged_content(&file) => {
                Err(Error::UnknownFormat { label })
            }
            content => {
                let file = LooseFile {
                    file,
                    content,
                    area: Area::Catalog,
                };
                let mut contents = Self::default();
                loose::add_files(&mut contents, vec![file]);
                Ok(contents)
            }
        }
    }

    fn of_index(file: &Arc<File>, open_index: &OpenIndex) -> Result<Self, Error> {
        let (packages, findings) = open_index(&file.path).map_err(Error::Index)?;
        let mut contents = Self {
            findings,
            ..Self::default()
        };
        for (name, fetch) in packages {
            let file = file.clone();
            contents.inputs.push((name, Input::Stored { file, fetch }));
        }
        Ok(contents)
    }
}

/// Whether a file of no known format is better explained by a finding than refused as a source.
fn may_be_damaged_content(file: &File) -> bool {
    file.len == 0 || strays::explain(file, Area::Catalog).is_some_and(|finding| finding.left_out)
}
