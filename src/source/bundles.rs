//! Reads bundle folders (the format registry+v1), each of which has `manifests/` and `metadata/`.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{
    candidate::{self, Candidate},
    file::File,
    metadata::Metadata,
    objects::{Cache, not_in_bundle},
    settings::stated_mode,
};
use crate::{
    catalog::{
        Bundle, Format, MetadataFile, Package, annotation,
        graph::{Draft, Linker, Member, Mode, entry_names},
    },
    document,
    finding::{Code, Finding, Origin},
    kube::{Manifest, csv::RelatedImage},
};

/// One bundle's folder. Its metadata has been read, because that names the package, and its manifests have not.
///
/// A reload clones every bundle that has not changed, so the large parts are shared.
#[derive(Clone)]
pub struct BundleDir {
    pub path: PathBuf,
    /// Its name in findings.
    pub label: String,
    /// The image that it was pulled from, if OLM can pull it too.
    pub image: String,
    /// The labels of the image that it was unpacked from.
    pub labels: IndexMap<String, String>,
    /// The package's `ci.yaml`.
    settings: Option<Arc<File>>,
    pub manifests: Arc<[Arc<File>]>,
    metadata_files: Arc<[Arc<File>]>,
    pub metadata: Arc<Metadata>,
}

impl BundleDir {
    /// Reads the bundle's metadata. `findings` are those of listing its folders.
    pub fn new(
        path: &Path,
        label: &str,
        manifests: Vec<Arc<File>>,
        metadata_files: Vec<Arc<File>>,
        findings: Vec<Finding>,
    ) -> Self {
        let mut metadata = Metadata::read(label, &metadata_files);
        metadata.findings.extend(findings);
        Self {
            path: path.to_owned(),
            label: label.to_owned(),
            image: String::new(),
            labels: IndexMap::new(),
            settings: None,
            manifests: manifests.into(),
            metadata_files: metadata_files.into(),
            metadata: metadata.into(),
        }
    }

    /// Gives it the `ci.yaml` that applies to it.
    pub fn with_settings(self, settings: Option<Arc<File>>) -> Self {
        Self { settings, ..self }
    }

    /// Every file that has an effect on it, which includes its package's `ci.yaml`.
    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.manifests
            .iter()
            .chain(self.metadata_files.iter())
            .chain(&self.settings)
    }

    fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn read(&self, package: &str, cache: &Cache) -> Candidate {
        let mut findings = self.metadata.findings.clone();
        let mut lesser_findings = self.metadata.lesser_findings.clone();
        let mut manifests = Vec::new();
        let mut broken_files = Vec::new();
        let files = self.manifests.par_iter();
        let contents: Vec<_> = files.map(|file| cache.read(file, "this bundle")).collect();
        for (file, objects) in self.manifests.iter().zip(contents) {
            if !file.is_yaml_or_json() && objects.manifests.is_empty() && !mentions_kind(file) {
                let problem = "this file holds no Kubernetes object";
                findings.push(not_in_bundle(problem, file.origin()));
                continue;
            }
            findings.extend(objects.extra_documents());
            findings.extend(objects.non_objects(file));
            lesser_findings.extend(objects.oddities);
            lesser_findings.extend(objects.unread_by_opm);
            if !objects.errors.is_empty() {
                broken_files.push(&**file);
            }
            findings.extend(objects.errors);
            manifests.extend(objects.manifests);
        }

        let (csvs, others): (Vec<_>, Vec<_>) = manifests.into_iter().partition(Manifest::is_csv);
        let mut candidate = if let Some((csv, later)) = csvs.split_first() {
            findings.extend(later.iter().map(|extra| second_csv(csv, extra)));
            let declared = self.metadata.properties.clone();
            Candidate::new(package, csv.clone(), others, declared, findings)
        } else {
            // If some file cannot be read, the CSV may well be in it.
            let has_unreadable = findings.iter().any(|found| found.code == Code::Unreadable);
            if broken_files.is_empty() && !has_unreadable {
                findings.push(self.missing_csv());
            }
            Candidate::without_csv(&self.label, &broken_files, findings)
        };
        if let Some(member) = &mut candidate.member {
            member.channels = self.metadata.channels.clone();
            member.channels_origin = self.metadata.origin_of(annotation::CHANNELS);
        }
        candidate.add_findings(lesser_findings);
        if let Some(bundle) = &mut candidate.bundle {
            self.describe(bundle);
        }
        candidate
    }

    fn missing_csv(&self) -> Finding {
        let message = "this bundle has no ClusterServiceVersion, so it is left out";
        Finding::loss(Code::MissingCsv, message)
            .help("put one in manifests/; `olmcat bundle` makes one from plain manifests")
            .at(Origin::file(self.label.as_str()))
    }

    /// Adds what is known of a bundle beyond its manifests and properties.
    fn describe(&self, bundle: &mut Bundle) {
        bundle.annotations = self.metadata.annotations.clone();
        bundle.annotations_origin = self.metadata.origin.clone();
        if !self.image.is_empty() {
            bundle.image = self.image.clone();
            bundle.related_images.push(RelatedImage {
                name: String::new(),
                image: self.image.clone(),
            });
            bundle.related_images.sort_by(|a, b| a.image.cmp(&b.image));
            return;
        }
        bundle.labels = self.labels.clone();
        // A file that cannot be read has a finding already.
        let read = |file: &Arc<File>| {
            let name = file.path.file_name()?.to_string_lossy().into_owned();
            Some(MetadataFile {
                name,
                bytes: file.read().ok()?,
            })
        };
        let others = self
            .metadata_files
            .iter()
            .filter(|file| !self.metadata.is_only_annotations(file));
        bundle.metadata_files = others.filter_map(read).collect();
    }
}

fn second_csv(served: &Manifest, extra: &Manifest) -> Finding {
    let name = served.name();
    let file = &served.origin.file;
    let message = format!("this is a second ClusterServiceVersion; only {name} is served");
    Finding::warning(Code::MultipleCsvs, message)
        .help(format!(
            "a bundle holds one version: keep this one or the one in {file}"
        ))
        .at(extra.origin.at("/kind"))
}

/// Tells a broken manifest with an odd name, which costs its bundle, from a README, which does not.
fn mentions_kind(file: &File) -> bool {
    if file.has_extension(&["md", "txt"]) {
        return false;
    }
    let Ok(bytes) = file.read() else {
        return false;
    };
    let text = document::to_utf8(&bytes);
    let mut lines = text.split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"kind:"))
}

/// Groups bundles by package.
///
/// A bundle that names no package joins the one of the bundles beside it, so that no edge is drawn
/// across the gap that it leaves. If they have no single package, its findings go to `findings`.
pub fn by_package(
    bundles: Vec<BundleDir>,
    findings: &mut Vec<Finding>,
) -> BTreeMap<String, Vec<BundleDir>> {
    let mut names_by_parent: HashMap<PathBuf, BTreeSet<String>> = HashMap::new();
    for bundle in &bundles {
        let names = names_by_parent.entry(bundle.parent().into()).or_default();
        if !bundle.metadata.package.is_empty() {
            names.insert(bundle.metadata.package.clone());
        }
    }
    let mut packages: BTreeMap<String, Vec<BundleDir>> = BTreeMap::new();
    for bundle in bundles {
        let name = if bundle.metadata.package.is_empty() {
            let beside = names_by_parent.get(bundle.parent());
            beside
                .filter(|names| names.len() == 1)
                .and_then(BTreeSet::first)
        } else {
            Some(&bundle.metadata.package)
        };
        match name.cloned() {
            Some(name) => packages.entry(name).or_default().push(bundle),
            None => findings.extend(bundle.metadata.all_findings().cloned()),
        }
    }
    packages
}

/// Reads each of the `folders` of package `name`, and gives the results in the same order.
pub fn candidates(name: &str, folders: &[BundleDir]) -> Vec<Candidate> {
    let cache = Cache::default();
    folders
        .par_iter()
        .map(|folder| folder.read(name, &cache))
        .collect()
}

/// Reads the bundles of package `name` and links them into channels. `folders` must not be empty.
pub fn read(name: &str, folders: &[BundleDir], mode: Option<Mode>) -> Draft {
    let mut candidates = candidates(name, folders);
    let mut draft = start_draft(name, folders, &candidates);
    put_broken_bundles_in_all_channels(folders, &mut candidates);

    let settings = folders.iter().find_map(|folder| folder.settings.as_deref());
    let mode = mode.or_else(|| stated_mode(settings?, &mut draft.findings));
    let (members, has_unknown) = candidate::gather(candidates, &mut draft);
    let mut linker = Linker::new(&members, has_unknown);
    draft.package.channels = linker.link(mode);
    draft.findings.extend(linker.findings);
    report_bundles_without_channel(&members, &mut draft);

    if draft.package.default_channel.is_empty()
        && let Some(first) = draft.package.channels.first()
    {
        draft.package.default_channel = first.name.clone();
    }
    draft
}

/// Makes the package, with the default channel of the highest bundle that names one.
fn start_draft(name: &str, folders: &[BundleDir], candidates: &[Candidate]) -> Draft {
    let mut ranked = Vec::new();
    for (folder, candidate) in folders.iter().zip(candidates) {
        if let Some(member) = &candidate.member {
            ranked.push((&member.rank, &folder.metadata));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let highest_first = || ranked.iter().rev().map(|(_, metadata)| *metadata);

    let highest = highest_first().next().unwrap_or(&folders[0].metadata);
    let origin = highest.origin_of(annotation::PACKAGE);
    let mut draft = Draft::from(Package::new(name, Format::Bundles, origin));
    if let Some(metadata) = highest_first().find(|metadata| !metadata.default_channel.is_empty()) {
        draft.package.default_channel = metadata.default_channel.clone();
        draft.default_origin = metadata.origin_of(annotation::DEFAULT_CHANNEL);
    }
    draft
}

/// A bundle whose annotations cannot be read may be missing from any channel, so each must see the gap.
fn put_broken_bundles_in_all_channels(folders: &[BundleDir], candidates: &mut [Candidate]) {
    let named = folders.iter().flat_map(|folder| &folder.metadata.channels);
    let all_channels: BTreeSet<&String> = named.collect();
    for candidate in candidates {
        if candidate.bundle.is_none()
            && let Some(member) = &mut candidate.member
            && member.channels.is_empty()
        {
            member.channels = all_channels.iter().copied().cloned().collect();
        }
    }
}

fn report_bundles_without_channel(members: &[Member], draft: &mut Draft) {
    let in_a_channel = entry_names(&draft.package.channels);
    for member in members {
        let name = &member.entry.name;
        if member.channels.is_empty()
            && !in_a_channel.contains(&**name)
            && !draft.lost.contains(name)
        {
            let message = format!("{name} names no channel, so OLM cannot see it");
            let finding = Finding::loss(Code::NoChannel, message)
                .help(format!(
                    "add the annotation {}: stable",
                    annotation::CHANNELS
                ))
                .at(member.channels_origin.clone())
                .in_bundle(name);
            draft.findings.push(finding);
        }
    }
}
