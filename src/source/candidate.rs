//! Makes a bundle from manifests, and finds its place in the graph even if it cannot be served.

use super::file::File;
use crate::{
    catalog::{
        Bundle, Entry, Property, Rank, Version, from_csv,
        graph::{Draft, Member},
    },
    finding::{Finding, Origin},
    kube::Manifest,
};

/// The outcome of reading one bundle.
#[derive(Default)]
pub struct Candidate {
    /// It is `None` if the bundle cannot be served.
    pub bundle: Option<Bundle>,
    /// Its place in the graph, which is `None` if not even its version can be told.
    pub member: Option<Member>,
    pub findings: Vec<Finding>,
}

impl Candidate {
    /// Makes a bundle of `csv`, the other manifests and the properties that its metadata declares.
    ///
    /// `findings` are about its files. If one of them leaves something out, the whole bundle is left out.
    pub fn new(
        package: &str,
        mut csv: Manifest,
        mut others: Vec<Manifest>,
        declared: Vec<Property>,
        mut findings: Vec<Finding>,
    ) -> Self {
        findings.extend(from_csv::remove_cluster_fields(&mut csv));
        others.insert(0, csv.clone());
        let (bundle, rank) = match from_csv::bundle(package, &csv, others, declared) {
            Ok(bundle) => {
                let rank = bundle.rank();
                (Some(bundle), rank)
            }
            Err(finding) => {
                findings.push(*finding);
                findings.extend(from_csv::other_wrong_types(&csv));
                // Without a version, the end of a name such as `etcd.v1.2.0` tells where it belongs.
                let version = match (
                    &*csv.as_csv().value.spec.version,
                    csv.name().rsplit_once(".v"),
                ) {
                    ("", Some((_, in_name))) => nearest_version(in_name),
                    (stated, _) => nearest_version(stated),
                };
                (None, Rank::new(&version, ""))
            }
        };
        if !csv.name().is_empty() {
            for finding in &mut findings {
                finding.bundle = Some(csv.name().to_owned());
            }
        }
        let is_whole = !findings.iter().any(|finding| finding.left_out);
        Self {
            bundle: bundle.filter(|_| is_whole),
            member: Some(member(from_csv::entry(&csv), rank)),
            findings,
        }
    }

    /// Stands for a bundle that has no readable CSV.
    ///
    /// No edge may cross the gap that it leaves, so its version is guessed: from the files that did
    /// not parse, or else from the name of its `folder`.
    pub fn without_csv(folder: &str, broken_files: &[&File], findings: Vec<Finding>) -> Self {
        let stated = broken_files.iter().find_map(|file| version_in_text(file));
        let version = stated.or_else(|| version_in_name(folder));
        Self {
            bundle: None,
            member: version.map(|version| member(Entry::default(), Rank::new(&version, ""))),
            findings,
        }
    }

    /// Adds findings that do not cost the bundle, whatever else they leave out.
    pub fn add_findings(&mut self, findings: impl IntoIterator<Item = Finding>) {
        let bundle = Some(self.name().to_owned()).filter(|name| !name.is_empty());
        for mut finding in findings {
            finding.bundle = bundle.clone();
            self.findings.push(finding);
        }
    }

    /// The name of its CSV, which is empty if that cannot be read.
    fn name(&self) -> &str {
        self.member.as_ref().map_or("", |member| &member.entry.name)
    }
}

/// Moves the bundles and the findings into `draft`.
///
/// It returns the members for the linker, and whether the name of some bundle is unknown.
pub fn gather(candidates: Vec<Candidate>, draft: &mut Draft) -> (Vec<Member>, bool) {
    let has_unknown = candidates
        .iter()
        .any(|candidate| candidate.name().is_empty());
    let mut members = Vec::new();
    for candidate in candidates {
        if candidate.bundle.is_none() {
            draft.lost.insert(candidate.name().to_owned());
        }
        draft.package.bundles.extend(candidate.bundle);
        draft.findings.extend(candidate.findings);
        members.extend(candidate.member);
    }
    (members, has_unknown)
}

fn member(entry: Entry, rank: Rank) -> Member {
    Member {
        entry,
        rank,
        channels: Vec::new(),
        channels_origin: Origin::default(),
    }
}

/// Looks for a CSV's `spec.version` in YAML that does not parse.
fn version_in_text(file: &File) -> Option<Version> {
    let text = file.read_text().ok()?;
    let mut values = text
        .lines()
        .filter_map(|line| line.strip_prefix("  version:"));
    values.find_map(|value| value.trim().trim_matches(['"', '\'']).parse().ok())
}

/// The version with which the name of a folder ends, as in `etcd.v1.2.0`.
fn version_in_name(folder: &str) -> Option<Version> {
    let name = folder.trim_end_matches('/').rsplit('/').next()?;
    let mut digits = name.match_indices(|c: char| c.is_ascii_digit());
    digits.find_map(|(start, _)| name[start..].parse().ok())
}

/// Ranks a version that is not valid. Both `v1.2` and `1.2.0.1` rank as 1.2.0, and `latest` as 0.0.0.
fn nearest_version(text: &str) -> Version {
    let parts = text.trim_start_matches('v').split(['.', '-', '+']);
    let mut numbers = parts.map_while(|number| number.parse().ok()).fuse();
    let mut next = || numbers.next().unwrap_or(0);
    Version::new(next(), next(), next())
}
