//! Folds a finding that repeats over the versions of a package into one, for people to read.

use indexmap::{IndexMap, IndexSet};

use super::{Code, Finding};
use crate::wording;

pub struct Folded<'a> {
    /// The finding about the latest version.
    pub finding: &'a Finding,
    others: Vec<&'a Finding>,
}

impl Folded<'_> {
    /// Words the repeats, if there are any, as `the same in 2 more places: a and b`.
    pub fn repeats(&self) -> Option<String> {
        if self.others.is_empty() {
            return None;
        }
        let newest_first = self.others.iter().rev();
        let places: IndexSet<&str> = newest_first.map(|other| place(other)).collect();
        let count = wording::count(self.others.len(), "more place");
        Some(format!("the same in {count}: {}", wording::list(places)))
    }
}

/// Groups the findings that say the same. Each group shows the one of the newest version.
pub fn fold<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Folded<'a>> {
    let mut groups: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    for finding in findings {
        let key = (
            &finding.code,
            finding.severity,
            &finding.package,
            gist(finding),
        );
        groups.entry(key).or_default().push(finding);
    }
    let mut folded = Vec::new();
    for mut others in groups.into_values() {
        others.sort_by_cached_key(|finding| numbers(place(finding)));
        if let Some(finding) = others.pop() {
            folded.push(Folded { finding, others });
        }
    }
    folded
}

/// What a finding says, without what differs from one version to the next.
fn gist(finding: &Finding) -> String {
    match &finding.bundle {
        // Each syntax error needs its own fix, so they are never folded.
        _ if finding.code == Code::Syntax => finding.to_string(),
        Some(bundle) => {
            let without_name = finding.message.replace(bundle, "");
            without_name.replace(|c: char| c.is_ascii_digit(), "")
        }
        None => format!("{} {:?}", finding.message, finding.line()),
    }
}

/// The bundle that a finding is about, or else its file.
fn place(finding: &Finding) -> &str {
    finding.bundle.as_deref().or(finding.file()).unwrap_or("")
}

/// The numbers in a name, which order versions well enough.
fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}
