//! Folds a finding that repeats over the versions of a package into one, for people to read.

use indexmap::IndexMap;

use super::{Code, Finding, suggest};

pub struct Folded<'a> {
    /// That of the latest version.
    pub finding: &'a Finding,
    others: Vec<&'a Finding>,
}

impl Folded<'_> {
    /// `the same in 2 more places: …`, if there are any.
    pub fn repeats(&self) -> Option<String> {
        let places = self
            .others
            .iter()
            .rev()
            .map(|other| other.bundle.as_deref().or(other.file()).unwrap_or_default());
        let places: indexmap::IndexSet<&str> = places.collect();
        (!places.is_empty()).then(|| {
            format!(
                "the same in {}: {}",
                suggest::count(self.others.len(), "more place"),
                suggest::list(places)
            )
        })
    }
}

/// The numbers in a name, which order versions well enough.
fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}

pub fn fold<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Folded<'a>> {
    let mut groups: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    for finding in findings {
        // Within a bundle, versions and sizes are what differs between repeats.
        let shape = match &finding.bundle {
            _ if finding.code == Code::Syntax => finding.to_string(),
            Some(bundle) => finding
                .message
                .replace(bundle, "")
                .replace(|c: char| c.is_ascii_digit(), ""),
            None => format!("{} {:?}", finding.message, finding.line()),
        };
        groups
            .entry((finding.code, finding.severity, &finding.package, shape))
            .or_default()
            .push(finding);
    }
    let folded = groups.into_values().filter_map(|mut others| {
        others.sort_by_cached_key(|finding| {
            numbers(
                finding
                    .bundle
                    .as_deref()
                    .or(finding.file())
                    .unwrap_or_default(),
            )
        });
        Some(Folded {
            finding: others.pop()?,
            others,
        })
    });
    folded.collect()
}
