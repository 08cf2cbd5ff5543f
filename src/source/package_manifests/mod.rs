//! Reads package manifests, the format that came before bundles.
//!
//! A package file names the head of each channel. The CSVs lie in folders at or below that file,
//! each with its CRDs beside it.

mod folder;

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use rayon::prelude::*;
use serde_json::Value;

pub use self::folder::CsvFolder;
use super::{
    candidate,
    fields::Reader,
    file::{File, ReadError},
    objects::Cache,
    strays,
};
use crate::{
    catalog::{
        Channel, Format, Package,
        graph::{Draft, Linker, Member, entry_names},
    },
    document::{self, Part, Scalars},
    finding::{Code, Finding, Origin, Span},
    wording,
};

/// A file with `packageName`, and the folders that hold the CSVs of that package.
pub struct PackageFile {
    pub name: String,
    file: Arc<File>,
    /// The document of the file that declares the package.
    span: Span,
    folders: Vec<CsvFolder>,
    /// Whether other packages have the same folders, so that a CSV in no channel may be theirs.
    pub shares_folders: bool,
}

/// A channel as the package file states it, before it has entries.
struct StatedChannel {
    channel: Channel,
    /// The name in its `currentCSV`.
    head: String,
}

/// Gives each folder to the nearest package files at or above it, and returns the folders that none takes.
pub fn assign(
    packages: &mut [PackageFile],
    folders: BTreeMap<PathBuf, CsvFolder>,
) -> Vec<CsvFolder> {
    let mut packages_in: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (i, package) in packages.iter().enumerate() {
        let folder = package.file.folder().to_owned();
        packages_in.entry(folder).or_default().push(i);
    }
    let mut orphans = Vec::new();
    for (path, folder) in folders {
        let Some(owners) = path.ancestors().find_map(|path| packages_in.get(path)) else {
            orphans.push(folder);
            continue;
        };
        for &i in owners {
            packages[i].folders.push(folder.clone());
            packages[i].shares_folders |= owners.len() > 1;
        }
    }
    // opm finds a CSV by its name anywhere in the tree, so a package with no folder takes the orphans.
    let mut are_taken = false;
    for package in packages {
        if package.folders.is_empty() {
            package.folders = orphans.clone();
            package.shares_folders = true;
            are_taken = true;
        }
    }
    if are_taken { Vec::new() } else { orphans }
}

impl PackageFile {
    /// It has no folders until [`assign`] gives it some.
    pub fn new(name: String, file: Arc<File>, span: Span) -> Self {
        Self {
            name,
            file,
            span,
            folders: Vec::new(),
            shares_folders: false,
        }
    }

    /// The place of the document that declares the package.
    pub fn origin(&self) -> Origin {
        self.file.origin_of(self.span)
    }

    /// The package file itself, and then the files of its folders.
    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        std::iter::once(&self.file).chain(self.folders.iter().flat_map(CsvFolder::files))
    }

    /// Reads the CSVs, and fills each channel with the chain below its head.
    pub fn read(&self) -> Draft {
        let package = Package::new(&self.name, Format::PackageManifests, self.origin());
        let mut draft = Draft::from(package);
        let stated_channels = self.read_channels(&mut draft).unwrap_or_else(|error| {
            draft
                .findings
                .push(error.into_finding(&self.file, "this package"));
            Vec::new()
        });
        let cache = Cache::default();
        let folders = self.folders.par_iter();
        let candidates = folders.flat_map_iter(|folder| folder.read(&self.name, &cache));
        let (members, has_unknown) = candidate::gather(candidates.collect(), &mut draft);

        let mut linker = Linker::new(&members, has_unknown);
        for StatedChannel { mut channel, head } in stated_channels {
            channel.entries = linker.chain_from(&head);
            if channel.entries.is_empty() {
                let example = linker.highest().filter(|_| !has_unknown);
                draft
                    .findings
                    .push(missing_head(&channel, &head, example, &members));
                draft.package.unserved_channels.push(channel);
            } else {
                draft.package.channels.push(channel);
            }
        }

        // In a shared folder, a CSV counts as this package's if it is named like one in a channel.
        let in_channels = entry_names(&draft.package.channels).into_iter();
        let own_stems: HashSet<String> = in_channels.map(|name| stem(name).to_owned()).collect();
        let is_own = |name: &str| !self.shares_folders || own_stems.contains(stem(name));
        // If a channel is left out, that already explains why its CSVs are in none.
        if draft.package.unserved_channels.is_empty() {
            let own = members.iter().filter(|member| is_own(&member.entry.name));
            report_unreached(&draft.package.channels, own, &mut linker);
        }
        draft.findings.extend(linker.findings);
        draft.package.bundles.retain(|bundle| is_own(&bundle.name));
        draft
            .findings
            .retain(|finding| finding.bundle.as_deref().is_none_or(is_own));
        draft.findings.extend(self.other_document());
        draft
    }

    /// Reads the package file: it sets the default channel in `draft`, and returns the channels.
    fn read_channels(&self, draft: &mut Draft) -> Result<Vec<StatedChannel>, ReadError> {
        let text = self.file.read_span(self.span)?;
        let part = Part::new(&text, self.span);
        let mut reader = Reader::new(part, &self.file.origin(), "this channel");
        let mut value = Value::Null;
        if let Some(document) = part.parse(Scalars::Typed)? {
            reader
                .findings
                .extend(document.findings(&self.file.origin()));
            value = document.json.to_value();
        }
        let mut top = reader.mapping(value.into());
        draft.package.default_channel = reader.name(&mut top, "defaultChannel");
        let mut channels = Vec::new();
        for node in reader.list(&mut top, "channels") {
            let mut fields = reader.mapping(node);
            let name = reader.required(&mut fields, "name");
            let head = reader.required(&mut fields, "currentCSV");
            if !name.is_empty() && !head.is_empty() {
                let channel = Channel {
                    name,
                    origin: reader.origin.at(&fields.pointer),
                    ..Channel::default()
                };
                channels.push(StatedChannel { channel, head });
            }
            reader.rest(fields);
        }
        reader.rest(top);
        if draft.package.default_channel.is_empty()
            && let [only] = &channels[..]
        {
            draft.package.default_channel = only.channel.name.clone();
        }
        draft.findings.extend(reader.findings);
        Ok(channels)
    }

    /// Warns of the first document of the package file that is not the package's own.
    fn other_document(&self) -> Option<Finding> {
        let text = self.file.read_text().ok()?;
        let is_empty = |part: &Part| matches!(part.to_json(Scalars::Text), Ok(None));
        let other =
            document::parts(&text).find(|part| part.span != self.span && !is_empty(part))?;
        let name = &self.name;
        let message = format!("this document is in the file of package {name}, and is not read");
        let finding = strays::ignored(message, self.file.origin_of(other.span));
        Some(finding.help("give it a file of its own"))
    }
}

/// Reports a `channel` whose `head` is none of the `members`. `example` is a name that would do.
fn missing_head(
    channel: &Channel,
    head: &str,
    example: Option<&str>,
    members: &[Member],
) -> Finding {
    let help = match example {
        Some(example) => {
            let names = members.iter().map(|member| member.entry.name.as_str());
            let hint = wording::hint(head, names);
            format!("name a CSV of this package, such as {example}{hint}")
        }
        None => "add that CSV, or fix it if it cannot be read".to_owned(),
    };
    let message = format!(
        "channel {} is left out: its head, {head}, is not among the readable CSVs",
        channel.name
    );
    Finding::loss(Code::MissingBundle, message)
        .help(help)
        .at(channel.origin.at("/currentCSV"))
}

/// A CSV's name without its version.
fn stem(name: &str) -> &str {
    name.split_once('.').map_or(name, |(stem, _)| stem)
}

/// Adds a finding to `linker` for the `members` that no channel holds.
fn report_unreached<'a>(
    channels: &[Channel],
    members: impl Iterator<Item = &'a Member>,
    linker: &mut Linker,
) {
    let reached = entry_names(channels);
    let is_unreached =
        |member: &&Member| !member.entry.name.is_empty() && !reached.contains(&*member.entry.name);
    let mut unreached: Vec<Member> = members.filter(is_unreached).cloned().collect();
    unreached.sort_by(|a, b| a.rank.cmp(&b.rank));
    for member in &mut unreached {
        member.channels_origin = member.entry.origin.at("/metadata/name");
    }
    match (channels, unreached.last()) {
        ([only], _) => {
            let unreached: Vec<&Member> = unreached.iter().collect();
            linker.report_passed_by(&only.name, &unreached, &only.entries);
        }
        ([_, ..], Some(highest)) => {
            let names = wording::list(unreached.iter().map(|member| &member.entry.name));
            let message =
                format!("no channel offers {names}: not on the replaces chain from any currentCSV");
            let help = format!(
                "make {} a channel's currentCSV, or have a later CSV replace or skip it",
                highest.entry.name
            );
            let finding = Finding::warning(Code::DroppedFromChannel, message)
                .help(help)
                .at(highest.channels_origin.clone());
            linker.findings.push(finding);
        }
        _ => {}
    }
}
