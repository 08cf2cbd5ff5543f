//! Bundle directories (registry+v1): `manifests/` and `metadata/`.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    candidate::{self, Candidate},
    file::File,
    metadata::Metadata,
    objects::Cache,
};
use crate::{
    catalog::{
        Code, Finding, Format, Manifest, Origin, Package, RelatedImage, annotation,
        graph::{Draft, Linker, Mode},
    },
    document,
};

#[derive(Clone)]
pub struct BundleDir {
    pub path: PathBuf,
    pub label: String,
    /// The image that it was pulled from, if OLM can pull it too.
    pub image: String,
    /// The package's `ci.yaml`.
    settings: Option<Arc<File>>,
    pub manifests: Vec<Arc<File>>,
    metadata_files: Vec<Arc<File>>,
    pub metadata: Metadata,
}

impl BundleDir {
    /// `findings` are those of listing its folders.
    pub fn new(
        path: &Path,
        label: &str,
        manifests: Vec<Arc<File>>,
        metadata_files: Vec<Arc<File>>,
        findings: Vec<Finding>,
    ) -> Self {
        let mut metadata = Metadata::read(label, &metadata_files);
        metadata.findings.extend(findings);
        let (path, label) = (path.to_owned(), label.to_owned());
        Self {
            path,
            label,
            image: String::new(),
            settings: None,
            manifests,
            metadata_files,
            metadata,
        }
    }

    pub fn with_settings(self, settings: Option<Arc<File>>) -> Self {
        Self { settings, ..self }
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.manifests
            .iter()
            .chain(&self.metadata_files)
            .chain(&self.settings)
    }

    fn read(&self, package: &str, cache: &Cache) -> Candidate {
        let mut findings = self.metadata.findings.clone();
        let (mut manifests, mut broken) = (Vec::new(), Vec::new());
        let contents: Vec<_> = self
            .manifests
            .par_iter()
            .map(|file| cache.read(file, "this bundle"))
            .collect();
        for (file, objects) in self.manifests.iter().zip(contents) {
            if !file.is_data() && objects.manifests.is_empty() && !mentions_kind(file) {
                findings.push(ignored(
                    "this file holds no Kubernetes object",
                    file.origin(),
                ));
                continue;
            }
            findings.extend(objects.extra_documents());
            findings.extend(
                objects
                    .kindless
                    .into_iter()
                    .map(|origin| ignored("this document has no `kind`", origin)),
            );
            if !objects.errors.is_empty() {
                broken.push(&**file);
            }
            findings.extend(objects.errors);
            manifests.extend(objects.manifests);
        }
        let (csvs, others): (Vec<Manifest>, Vec<Manifest>) =
            manifests.into_iter().partition(Manifest::is_csv);
        let mut candidate = match csvs.split_first() {
            Some((csv, later)) => {
                findings.extend(later.iter().map(|other| {
                    let message = format!(
                        "this is a second ClusterServiceVersion; only {} is served",
                        csv.name()
                    );
                    let help = format!(
                        "a bundle holds one version: keep this one or the one in {}",
                        csv.origin.file
                    );
                    Finding::warning(Code::MultipleCsvs, message)
                        .help(help)
                        .at(other.origin.at("/kind"))
                }));
                Candidate::new(
                    package,
                    csv.clone(),
                    others,
                    self.metadata.properties.clone(),
                    findings,
                )
            }
            None => {
                if broken.is_empty()
                    && !findings
                        .iter()
                        .any(|finding| finding.code == Code::Unreadable)
                {
                    let finding = Finding::loss(
                        Code::MissingCsv,
                        "this bundle has no ClusterServiceVersion, so it is left out",
                    );
                    let help =
                        "put one in manifests/; `olmcat bundle` makes one from plain manifests";
                    findings.push(finding.help(help).at(Origin::file(self.label.as_str())));
                }
                Candidate::unknown(&self.label, broken.into_iter(), findings)
            }
        };
        if let Some(member) = &mut candidate.member {
            member.channels = self.metadata.channels.clone();
            member.channels_origin = self.metadata.origin_of(annotation::CHANNELS);
        }
        if let Some(bundle) = candidate.bundle.as_mut().filter(|_| !self.image.is_empty()) {
            bundle.image = self.image.clone();
            bundle.related_images.push(RelatedImage {
                name: String::new(),
                image: self.image.clone(),
            });
            bundle.related_images.sort_by(|a, b| a.image.cmp(&b.image));
        }
        candidate
    }
}

/// A broken manifest with an odd name still costs its bundle; a README does not.
fn mentions_kind(file: &File) -> bool {
    let is_prose = file
        .path
        .extension()
        .is_some_and(|extension| extension == "md" || extension == "txt");
    !is_prose
        && file.read().is_ok_and(|bytes| {
            bytes
                .split(|byte| *byte == b'\n')
                .any(|line| line.starts_with(b"kind:"))
        })
}

fn ignored(problem: &str, origin: Origin) -> Finding {
    Finding::warning(Code::IgnoredFile, format!("{problem}, so it is not part of the bundle"))
        .help("if it is meant to be installed, give it an apiVersion and a kind; if not, move it out of manifests/")
        .at(origin)
}

/// Groups bundles by package. One that names none joins its neighbours, to mark its gap among them.
pub fn by_package(
    bundles: Vec<BundleDir>,
    findings: &mut Vec<Finding>,
) -> BTreeMap<String, Vec<BundleDir>> {
    let parent = |bundle: &BundleDir| bundle.path.parent().unwrap_or(&bundle.path).to_owned();
    let mut neighbours: HashMap<PathBuf, BTreeSet<String>> = HashMap::new();
    for bundle in bundles
        .iter()
        .filter(|bundle| !bundle.metadata.package.is_empty())
    {
        neighbours
            .entry(parent(bundle))
            .or_default()
            .insert(bundle.metadata.package.clone());
    }
    let mut packages: BTreeMap<String, Vec<BundleDir>> = BTreeMap::new();
    for bundle in bundles {
        let beside = || {
            neighbours
                .get(&parent(&bundle))
                .filter(|names| names.len() == 1)?
                .first()
                .cloned()
        };
        match Some(bundle.metadata.package.clone())
            .filter(|name| !name.is_empty())
            .or_else(beside)
        {
            Some(name) => packages.entry(name).or_default().push(bundle),
            None => findings.extend(bundle.metadata.findings),
        }
    }
    packages
}

pub fn candidates(name: &str, folders: &[BundleDir]) -> Vec<Candidate> {
    let cache = Cache::default();
    folders
        .par_iter()
        .map(|folder| folder.read(name, &cache))
        .collect()
}

pub fn read(name: &str, folders: &[BundleDir], mode: Option<Mode>) -> Draft {
    let mut candidates = candidates(name, folders);
    let ranked = || {
        folders
            .iter()
            .zip(&candidates)
            .filter_map(|(folder, read)| Some((&read.member.as_ref()?.rank, folder)))
    };
    let highest = ranked()
        .max_by_key(|(rank, _)| *rank)
        .map_or(&folders[0], |(_, folder)| folder);
    let mut draft = Draft::from(Package::new(
        name,
        Format::Bundles,
        highest.metadata.origin_of(annotation::PACKAGE),
    ));
    let naming = ranked().filter(|(_, folder)| !folder.metadata.default_channel.is_empty());
    if let Some((_, folder)) = naming.max_by_key(|(rank, _)| *rank) {
        draft.package.default_channel = folder.metadata.default_channel.clone();
        draft.default_origin = folder.metadata.origin_of(annotation::DEFAULT_CHANNEL);
    }
    // With its annotations unreadable, a bundle may be missing from any channel.
    let all: BTreeSet<&String> = folders
        .iter()
        .flat_map(|folder| &folder.metadata.channels)
        .collect();
    for candidate in candidates
        .iter_mut()
        .filter(|candidate| candidate.bundle.is_none())
    {
        if let Some(member) = candidate
            .member
            .as_mut()
            .filter(|member| member.channels.is_empty())
        {
            member.channels = all.iter().copied().cloned().collect();
        }
    }
    let settings = folders.iter().find_map(|folder| folder.settings.as_deref());
    let mode = mode.or_else(|| stated_mode(settings?, &mut draft.findings));
    let (members, has_unknown) = candidate::gather(candidates, &mut draft);
    let mut linker = Linker::new(&members, has_unknown);
    draft.package.channels = linker.link(mode);
    draft.findings.extend(linker.findings);

    let entries = draft
        .package
        .channels
        .iter()
        .flat_map(|channel| &channel.entries);
    let held: HashSet<&str> = entries.map(|entry| entry.name.as_str()).collect();
    for member in members
        .iter()
        .filter(|member| member.channels.is_empty() && !held.contains(&*member.entry.name))
    {
        if !draft.lost.contains(&member.entry.name) {
            let finding = Finding::loss(
                Code::NoChannel,
                format!(
                    "{} names no channel, so OLM cannot see it",
                    member.entry.name
                ),
            );
            let help = format!("add the annotation {}: stable", annotation::CHANNELS);
            draft.findings.push(
                finding
                    .help(help)
                    .at(member.channels_origin.clone())
                    .in_bundle(&member.entry.name),
            );
        }
    }
    if let (true, Some(first)) = (
        draft.package.default_channel.is_empty(),
        draft.package.channels.first(),
    ) {
        draft.package.default_channel = first.name.clone();
    }
    draft
}

fn stated_mode(settings: &File, findings: &mut Vec<Finding>) -> Option<Mode> {
    let bytes = settings.read().ok()?;
    let text = document::decode(&bytes).ok()?;
    let (part, mode) = document::parts(&text).find_map(|part| {
        let [mode] = document::peek(part, ["updateGraph"]);
        Some((part, mode?))
    })?;
    let report = |cause: String| {
        let finding = Finding::warning(
            Code::InvalidMetadata,
            format!("the graph mode {mode} is unknown, and is ignored"),
        );
        findings.push(
            finding
                .help(cause)
                .at(Origin::document(settings.label.clone(), part.span).at("/updateGraph")),
        );
    };
    mode.parse().map_err(report).ok()
}
