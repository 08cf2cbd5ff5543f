//! A bundle that is read from manifests, and its place in the graph even if it cannot be served.

use super::file::File;
use crate::catalog::{
    Bundle, Entry, Finding, Manifest, Origin, Property, Rank, Version, csv,
    graph::{Draft, Member},
    property::spelling,
};

#[derive(Default)]
pub struct Candidate {
    pub bundle: Option<Bundle>,
    /// `None` if not even its version can be told.
    pub member: Option<Member>,
    pub findings: Vec<Finding>,
}

impl Candidate {
    /// `findings` are about its files; one that leaves something out costs the whole bundle.
    pub fn new(
        package: &str,
        mut csv: Manifest,
        mut others: Vec<Manifest>,
        declared: Vec<Property>,
        mut findings: Vec<Finding>,
    ) -> Self {
        findings.extend(csv::remove_cluster_fields(&mut csv));
        others.insert(0, csv.clone());
        let bundle = csv::bundle(package, &csv, others, declared)
            .map_err(|finding| findings.push(*finding))
            .ok();
        let guess = || {
            nearest_version(&spelling(&csv.outline()["spec"]["version"]))
                .unwrap_or(Version::new(0, 0, 0))
        };
        let rank = bundle
            .as_ref()
            .map_or_else(|| Rank::new(&guess(), ""), Bundle::rank);
        for finding in findings.iter_mut().filter(|_| !csv.name().is_empty()) {
            finding.bundle = Some(csv.name().to_owned());
        }
        let bundle = bundle.filter(|_| !findings.iter().any(|finding| finding.left_out));
        Self {
            bundle,
            member: Some(member(csv::entry(&csv), rank)),
            findings,
        }
    }

    /// A bundle with no readable CSV. Its version marks the gap that no edge may cross.
    pub fn unknown<'a>(
        folder: &str,
        mut broken: impl Iterator<Item = &'a File>,
        findings: Vec<Finding>,
    ) -> Self {
        let stated = |file: &File| {
            let text = String::from_utf8(file.read().ok()?).ok()?;
            let mut values = text
                .lines()
                .filter_map(|line| line.strip_prefix("  version:"));
            values.find_map(|value| value.trim().trim_matches(['"', '\'']).parse().ok())
        };
        let name = folder
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let named = || {
            name.match_indices(|c: char| c.is_ascii_digit())
                .find_map(|(i, _)| name[i..].parse().ok())
        };
        let version = broken.find_map(stated).or_else(named);
        let member = version.map(|version| member(Entry::default(), Rank::new(&version, "")));
        Self {
            bundle: None,
            member,
            findings,
        }
    }

    pub fn name(&self) -> &str {
        self.member.as_ref().map_or("", |member| &member.entry.name)
    }
}

/// Moves bundles and findings into `draft`. Returns the members, and whether some name is unknown.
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

/// `v1.2` and `1.2.0.1` both rank as 1.2.0.
fn nearest_version(text: &str) -> Option<Version> {
    let mut numbers = text
        .trim_start_matches('v')
        .split(['.', '-', '+'])
        .map_while(|number| number.parse().ok());
    Some(Version::new(
        numbers.next()?,
        numbers.next().unwrap_or(0),
        numbers.next().unwrap_or(0),
    ))
}
