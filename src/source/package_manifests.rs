//! Package manifests: a file that names each channel's head, and CSVs with their CRDs beside them.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    candidate::{self, Candidate},
    fields::Reader,
    file::{File, unreadable},
    objects::{Cache, Objects},
};
use crate::{
    catalog::{
        Channel, Code, Finding, Format, Manifest, Origin, Package, Span, ValueExt,
        graph::{Draft, Linker, Member},
        kinds, suggest,
    },
    document::{self, Part, Scalars},
};

/// A folder that holds at least one CSV.
#[derive(Clone, Default)]
pub struct Folder {
    pub csvs: Vec<Arc<File>>,
    pub others: Vec<Arc<File>>,
}

pub struct PackageFile {
    pub name: String,
    pub file: Arc<File>,
    pub span: Span,
    pub folders: Vec<Folder>,
    /// Other packages have the same folders, so a CSV that no channel reaches may be theirs.
    pub shares_folders: bool,
}

/// Gives each folder to the nearest package files at or above it. Returns the folders left over.
pub fn assign(packages: &mut [PackageFile], folders: BTreeMap<PathBuf, Folder>) -> Vec<Folder> {
    let mut owners: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (i, package) in packages.iter().enumerate() {
        owners
            .entry(package.file.folder().to_owned())
            .or_default()
            .push(i);
    }
    let mut orphans = Vec::new();
    for (path, folder) in folders
        .into_iter()
        .filter(|(_, folder)| !folder.csvs.is_empty())
    {
        let Some(owners) = path.ancestors().find_map(|path: &Path| owners.get(path)) else {
            orphans.push(folder);
            continue;
        };
        for &i in owners {
            packages[i].folders.push(folder.clone());
            packages[i].shares_folders |= owners.len() > 1;
        }
    }
    // opm finds a CSV by name anywhere in the tree.
    let mut is_claimed = false;
    for package in packages
        .iter_mut()
        .filter(|package| package.folders.is_empty())
    {
        (package.folders, package.shares_folders, is_claimed) = (orphans.clone(), true, true);
    }
    if is_claimed { Vec::new() } else { orphans }
}

impl PackageFile {
    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        std::iter::once(&self.file).chain(
            self.folders
                .iter()
                .flat_map(|folder| folder.csvs.iter().chain(&folder.others)),
        )
    }

    pub fn read(&self) -> Draft {
        let origin = Origin::document(self.file.label.clone(), self.span);
        let mut draft = Draft::from(Package::new(&self.name, Format::PackageManifests, origin));
        let heads = self.read_heads(&mut draft).unwrap_or_else(|finding| {
            draft.findings.push(*finding);
            Vec::new()
        });
        let cache = Cache::default();
        let candidates = self
            .folders
            .par_iter()
            .flat_map_iter(|folder| folder.read(&self.name, &cache))
            .collect();
        let (members, has_unknown) = candidate::gather(candidates, &mut draft);
        let mut linker = Linker::new(&members, has_unknown);
        for (mut channel, head) in heads {
            channel.entries = linker.chain_from(&head);
            if !channel.entries.is_empty() {
                draft.package.channels.push(channel);
                continue;
            }
            let names = members.iter().map(|member| member.entry.name.as_str());
            let help = match linker.highest().filter(|_| !has_unknown) {
                Some(highest) => {
                    format!(
                        "name a CSV of this package, such as {highest}{}",
                        suggest::hint(&head, names)
                    )
                }
                None => "add that CSV, or fix it if it cannot be read".to_owned(),
            };
            let message = format!(
                "channel {} is left out: its head, {head}, is not among the readable CSVs",
                channel.name
            );
            draft.findings.push(
                Finding::loss(Code::MissingBundle, message)
                    .help(help)
                    .at(channel.origin.at("/currentCSV")),
            );
            draft.package.unserved_channels.push(channel);
        }
        let mut findings = Vec::new();
        if !self.shares_folders && draft.package.unserved_channels.is_empty() {
            report_unreached(&draft.package, &members, &mut linker, &mut findings);
        }
        draft
            .findings
            .extend(linker.findings.into_iter().chain(findings));
        if self.shares_folders {
            let held = held(&draft.package.channels)
                .into_iter()
                .map(str::to_owned)
                .collect::<HashSet<_>>();
            draft
                .package
                .bundles
                .retain(|bundle| held.contains(&bundle.name));
            draft.findings.retain(|finding| {
                finding
                    .bundle
                    .as_ref()
                    .is_none_or(|name| held.contains(name))
            });
        }
        draft
    }

    /// The channels, without entries, and the name of each one's head.
    fn read_heads(&self, draft: &mut Draft) -> Result<Vec<(Channel, String)>, Box<Finding>> {
        let (origin, cost) = (self.file.origin(), "this package");
        let text = self
            .file
            .read_span(self.span)
            .map_err(|error| unreadable(origin.clone(), &error, cost))?;
        let part = Part::new(&text, self.span);
        let document = part
            .parse(Scalars::Typed)
            .map_err(|error| error.into_finding(origin.clone(), cost))?;
        let mut reader = Reader::new(part, &origin, "this channel");
        let mut top = reader.mapping(
            document
                .map(|document| document.json.to_value())
                .unwrap_or_default()
                .into(),
        );
        draft.package.default_channel = reader.name(&mut top, "defaultChannel");
        let mut heads = Vec::new();
        for node in reader.list(&mut top, "channels") {
            let mut fields = reader.mapping(node);
            let (name, head) = (
                reader.required(&mut fields, "name"),
                reader.required(&mut fields, "currentCSV"),
            );
            if !name.is_empty() && !head.is_empty() {
                heads.push((
                    Channel {
                        name,
                        origin: reader.origin.at(&fields.pointer),
                        ..Channel::default()
                    },
                    head,
                ));
            }
            reader.rest(fields);
        }
        reader.rest(top);
        if let (true, [(only, _)]) = (draft.package.default_channel.is_empty(), &heads[..]) {
            draft.package.default_channel = only.name.clone();
        }
        draft.findings.extend(reader.findings);
        Ok(heads)
    }
}

fn held(channels: &[Channel]) -> HashSet<&str> {
    channels
        .iter()
        .flat_map(|channel| &channel.entries)
        .map(|entry| entry.name.as_str())
        .collect()
}

fn report_unreached(
    package: &Package,
    members: &[Member],
    linker: &mut Linker,
    findings: &mut Vec<Finding>,
) {
    let held = held(&package.channels);
    let is_unreached =
        |member: &&Member| !member.entry.name.is_empty() && !held.contains(&*member.entry.name);
    let mut unreached: Vec<Member> = members.iter().filter(is_unreached).cloned().collect();
    unreached.sort_by(|a, b| a.rank.cmp(&b.rank));
    for member in &mut unreached {
        member.channels_origin = member.entry.origin.at("/metadata/name");
    }
    match (&package.channels[..], unreached.last()) {
        ([only], _) => linker.report_passed_by(
            &only.name,
            &unreached.iter().collect::<Vec<_>>(),
            &only.entries,
        ),
        ([_, ..], Some(highest)) => {
            let names = suggest::list(unreached.iter().map(|member| &member.entry.name));
            let message =
                format!("no channel offers {names}: not on the replaces chain from any currentCSV");
            let help = format!(
                "make {} a channel's currentCSV, or have a later CSV replace or skip it",
                highest.entry.name
            );
            findings.push(
                Finding::warning(Code::DroppedFromChannel, message)
                    .help(help)
                    .at(highest.channels_origin.clone()),
            );
        }
        _ => {}
    }
}

impl Folder {
    /// Each CSV, with all the other files beside it.
    fn read(&self, package: &str, cache: &Cache) -> Vec<Candidate> {
        let files: Vec<&Arc<File>> = self.csvs.iter().chain(&self.others).collect();
        let contents: Vec<Objects> = files
            .par_iter()
            .map(|file| cache.read(file, "this bundle"))
            .collect();
        let has_csv = |i: usize| {
            contents[i].manifests.iter().any(Manifest::is_csv)
                || i < self.csvs.len() && !contents[i].errors.is_empty()
        };
        let (with_csv, shared): (Vec<usize>, Vec<usize>) =
            (0..files.len()).partition(|i| has_csv(*i));
        let mut candidates = Vec::new();
        for &i in &with_csv {
            let csvs: Vec<&Manifest> = contents[i]
                .manifests
                .iter()
                .filter(|manifest| manifest.is_csv())
                .collect();
            if csvs.is_empty() {
                let folder = files[i].label.rsplit_once('/').unwrap_or_default().0;
                candidates.push(Candidate::unknown(
                    folder,
                    std::iter::once(&**files[i]),
                    contents[i].errors.clone(),
                ));
            }
            for csv in csvs {
                let (mut manifests, mut findings) = (Vec::new(), Vec::new());
                for j in std::iter::once(i).chain(shared.iter().copied()) {
                    admit(files[j], &contents[j], csv, &mut manifests, &mut findings);
                }
                candidates.push(Candidate::new(
                    package,
                    csv.clone(),
                    manifests,
                    Vec::new(),
                    findings,
                ));
            }
        }
        candidates
    }
}

/// Adds a file's objects to a bundle, unless it is a stray: these folders often hold examples and
/// plain install manifests, and one such object would fail the whole install.
fn admit(
    file: &File,
    objects: &Objects,
    csv: &Manifest,
    manifests: &mut Vec<Manifest>,
    findings: &mut Vec<Finding>,
) {
    let others = objects
        .manifests
        .iter()
        .filter(|manifest| !manifest.is_csv());
    if let Some(stray) = others
        .clone()
        .find(|manifest| !kinds::is_installable(manifest.kind()))
    {
        let owned = csv.outline()["spec"]["customresourcedefinitions"]["owned"].items();
        let is_owned = |crd: &&Manifest| {
            crd.is_crd() && owned.iter().any(|api| api["name"].text() == crd.name())
        };
        manifests.extend(others.filter(is_owned).cloned());
        let message = format!(
            "OLM cannot install the {} in this file, so the file is not served",
            stray.kind()
        );
        let help =
            "move it out of the version's folder: opm serves it, and the InstallPlan then fails";
        findings.push(
            Finding::warning(Code::UninstallableObject, message)
                .help(help)
                .at(stray.origin.at("/kind")),
        );
    } else if objects.errors.is_empty() || may_be_installable(file) {
        manifests.extend(others.cloned());
        findings.extend(
            objects
                .extra_documents()
                .into_iter()
                .chain(objects.errors.iter().cloned()),
        );
    }
}

/// Whether a file that does not parse looks like part of the bundle.
fn may_be_installable(file: &File) -> bool {
    let Ok(bytes) = file.read() else { return true };
    let Ok(text) = document::decode(&bytes) else {
        return file.is_data();
    };
    let kinds: Vec<String> = document::parts(&text)
        .flat_map(|part| document::peek(part, ["kind"]))
        .flatten()
        .collect();
    if kinds.is_empty() {
        file.is_data()
    } else {
        kinds.iter().all(|kind| kinds::is_installable(kind))
    }
}
