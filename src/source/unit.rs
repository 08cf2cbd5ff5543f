//! One package's share of the sources: found, but not yet read.

use std::{collections::HashMap, sync::Arc};

use rayon::prelude::*;

use super::{
    bundles, bundles::BundleDir, fbc, file::File, opm_index, package_manifests::PackageFile, server,
};
use crate::{
    catalog::{
        Bundle, Code, Finding, Format, Origin, Package, Span, csv,
        graph::{self, Draft, Member, Mode},
    },
    document::{self, Part},
};

/// Gives a package that was read and settled before, with the findings of that reading.
pub type Fetch = Box<dyn Fn() -> anyhow::Result<(Package, Vec<Finding>)> + Send + Sync>;

pub enum Input {
    Bundles(Vec<BundleDir>),
    PackageManifests(PackageFile),
    Fbc(fbc::Blobs),
    OpmIndex(Arc<File>),
    Server(server::Listed),
    Stored { file: Arc<File>, fetch: Fetch },
}

pub struct Unit {
    pub name: String,
    pub(super) inputs: Vec<Input>,
    pub(super) mode: Option<Mode>,
}

impl Input {
    fn files(&self) -> Vec<&Arc<File>> {
        match self {
            Self::Bundles(folders) => folders.iter().flat_map(BundleDir::files).collect(),
            Self::PackageManifests(package) => package.files().collect(),
            Self::Fbc(fbc) => fbc.blobs.iter().map(|blob| &blob.file).collect(),
            Self::OpmIndex(file) | Self::Stored { file, .. } => vec![file],
            Self::Server(_) => Vec::new(),
        }
    }

    fn origin(&self) -> Origin {
        match self {
            Self::Bundles(folders) => Origin::file(folders[0].label.as_str()),
            Self::PackageManifests(package) => {
                Origin::document(package.file.label.clone(), package.span).at("/packageName")
            }
            Self::Fbc(fbc) => fbc.origin(),
            Self::OpmIndex(file) | Self::Stored { file, .. } => file.origin(),
            Self::Server(listed) => listed.origin(),
        }
    }
}

impl Unit {
    /// About how many bytes reading it takes.
    pub fn weight(&self) -> u64 {
        let weight = |input: &Input| match input {
            Input::Fbc(fbc) => fbc
                .blobs
                .iter()
                .map(|blob| blob.span.len as u64)
                .sum::<u64>(),
            other => other.files().iter().map(|file| file.len).sum(),
        };
        self.inputs.iter().map(weight).sum()
    }

    /// Adds to `key` what changes whenever a file is touched. `None` if that cannot be told.
    pub fn stamp(&self, key: &mut Vec<u8>) -> Option<()> {
        self.layout(key)?;
        for file in self.inputs.iter().flat_map(Input::files) {
            key.extend(file.len.to_le_bytes());
            key.extend(file.stamp?.map(i64::to_le_bytes).as_flattened());
        }
        Some(())
    }

    /// Adds the content's hashes to `key`, reading what has not been read. `None` for a server.
    pub fn fingerprint(&self, key: &mut Vec<u8>) -> Option<()> {
        self.layout(key)?;
        for input in &self.inputs {
            match input {
                Input::Fbc(fbc) => fbc.blobs.iter().for_each(|blob| {
                    key.extend(blob.hash().as_bytes());
                    key.extend(blob.span.line.to_le_bytes());
                }),
                other => other
                    .files()
                    .iter()
                    .for_each(|file| key.extend(file.hash().as_bytes())),
            }
        }
        Some(())
    }

    /// All that shapes the result, other than the files' bytes.
    fn layout(&self, key: &mut Vec<u8>) -> Option<()> {
        let mut add = |text: &str| {
            key.extend(text.as_bytes());
            key.push(0);
        };
        add(&format!("{:?}", self.mode));
        for input in &self.inputs {
            input.files().iter().for_each(|file| add(&file.label));
            match input {
                Input::Bundles(folders) => folders.iter().for_each(|folder| {
                    [&folder.label, &folder.image]
                        .into_iter()
                        .for_each(|text| add(text));
                    folder
                        .metadata
                        .findings
                        .iter()
                        .for_each(|finding| add(&finding.to_string()));
                }),
                Input::PackageManifests(package) => add(&package.shares_folders.to_string()),
                Input::Fbc(fbc) => fbc.faults.iter().for_each(|fault| add(&fault.to_string())),
                Input::Server(_) => return None,
                Input::OpmIndex(_) | Input::Stored { .. } => {}
            }
            add("");
        }
        Some(())
    }

    /// What can be served of the package, and why the rest cannot.
    pub fn read(&self) -> (Package, Vec<Finding>) {
        let name = &self.name;
        let (extras, inputs): (Vec<&Input>, Vec<&Input>) = self.inputs.iter().partition(
            |input| matches!(input, Input::Fbc(fbc) if fbc.is_only_custom() || name.is_empty()),
        );
        let empty = |origin: Origin| Draft::from(Package::new(name, Format::Fbc, origin));
        let mut draft = match inputs[..] {
            [] => empty(Origin::default()),
            [Input::Bundles(folders)] => bundles::read(name, folders, self.mode),
            [Input::PackageManifests(package)] => package.read(),
            [Input::OpmIndex(file)] => opm_index::read(name, file),
            [Input::Server(listed)] => listed.read(name),
            [Input::Fbc(fbc)] => {
                let mut draft = empty(fbc.origin());
                fbc.read(&mut draft);
                draft
            }
            [Input::Stored { file, fetch }] => {
                return fetch().unwrap_or_else(|error| {
                    let finding = Finding::loss(
                        Code::Unreadable,
                        format!("package {name} is left out: {error:#}"),
                    );
                    (
                        empty(file.origin()).package,
                        vec![finding.at(file.origin())],
                    )
                });
            }
            [first, .., last] => {
                let (first, last) = (first.origin(), last.origin());
                let message = format!(
                    "package {name} is in both {} and {}, so it is left out",
                    first.file, last.file
                );
                let help = "keep one of them; to try a new bundle on top of a catalog, give it as --overlay";
                Draft {
                    findings: vec![
                        Finding::loss(Code::DuplicateName, message)
                            .help(help)
                            .at(last),
                    ],
                    ..empty(first)
                }
            }
        };
        for input in extras {
            if let Input::Fbc(fbc) = input {
                fbc.read(&mut draft);
            }
        }
        let (mut package, findings) = graph::settle(draft);
        if package.icon.is_none() && package.format != Format::Fbc {
            package.icon = package
                .default_head()
                .and_then(|head| csv::icon(head.csv()?));
        }
        (package, findings)
    }

    /// Its bundles, each with the channels and edges that it states.
    pub fn read_overlay(&self) -> (Vec<(Bundle, Member)>, Vec<Finding>) {
        let [Input::Bundles(folders)] = &self.inputs[..] else {
            let finding = Finding::loss(
                Code::InvalidMetadata,
                format!(
                    "the overlay for {} is not a bundle, so it is left out",
                    self.name
                ),
            );
            let help = "give --overlay a bundle folder or a bundle image";
            return (
                Vec::new(),
                vec![finding.help(help).at(self.inputs[0].origin())],
            );
        };
        let (mut top, mut findings) = (Vec::new(), Vec::new());
        for candidate in bundles::candidates(&self.name, folders) {
            top.extend(candidate.bundle.zip(candidate.member));
            findings.extend(candidate.findings);
        }
        (top, findings)
    }

    /// Gives each finding about one of its files the line that it is about.
    pub fn locate(&self, findings: &mut [Finding]) {
        locate(self.inputs.iter().flat_map(Input::files), findings);
    }
}

pub(super) fn locate<'a>(files: impl Iterator<Item = &'a Arc<File>>, findings: &mut [Finding]) {
    let mut documents: HashMap<(Arc<str>, Span), Vec<&mut Finding>> = HashMap::new();
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.excerpt.is_none())
    {
        if let Some(origin) = finding
            .origin
            .as_ref()
            .filter(|origin| origin.span.line > 0)
        {
            documents
                .entry((origin.file.clone(), origin.span))
                .or_default()
                .push(finding);
        }
    }
    if documents.is_empty() {
        return;
    }
    let files: HashMap<&str, &Arc<File>> = files.map(|file| (&*file.label, file)).collect();
    documents
        .into_par_iter()
        .for_each(|((label, span), findings)| {
            let Some(text) = files
                .get(&*label)
                .and_then(|file| file.read_span(span).ok())
            else {
                return;
            };
            let pointers: Vec<&str> = findings
                .iter()
                .filter_map(|finding| Some(&*finding.origin.as_ref()?.pointer))
                .collect();
            let excerpts = document::locate(Part::new(&text, span), &pointers);
            findings
                .into_iter()
                .zip(excerpts)
                .for_each(|(finding, excerpt)| finding.excerpt = Some(excerpt));
        });
}
