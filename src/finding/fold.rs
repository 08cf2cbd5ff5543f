//! Folds a finding that repeats over the versions of a package into one, for people to read.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::{Code, Finding, gist::Gist};
use crate::wording;

/// More versions than this are given as a span.
const MOST_VERSIONS_LISTED: usize = 6;

pub struct Folded<'a> {
    /// The finding about the latest version.
    pub finding: &'a Finding,
    /// The others, with the oldest first.
    others: Vec<&'a Finding>,
}

impl<'a> Folded<'a> {
    /// Every finding of the group, with the oldest first.
    pub fn all(&self) -> impl Iterator<Item = &'a Finding> {
        self.others.iter().copied().chain([self.finding])
    }

    /// Whether only old bundles have this fault.
    pub fn is_about_old_bundles(&self) -> bool {
        self.all().all(|finding| finding.is_about_old_bundle)
    }

    /// Words the repeats, if there are any, as `the same in 1.2.0, 1.3.0 and 2.0.0`.
    pub fn repeats(&self) -> Option<String> {
        if self.others.is_empty() {
            return None;
        }
        let names: IndexSet<&str> = self.all().map(place).collect();
        let places = match self.versions().as_deref() {
            // Bundles that have one version can be told apart only by their names.
            Some(all) if all.len() < names.len() => wording::list(names),
            Some(all @ [first, .., last]) if all.len() > MOST_VERSIONS_LISTED => {
                format!("{} versions from {first} to {last}", all.len())
            }
            Some(all) => wording::list(all),
            None => wording::list(names),
        };
        let objects = self.all().filter_map(|one| one.object.as_ref());
        let objects: BTreeSet<&str> = objects.map(|object| &*object.name).collect();
        Some(if spans_objects(self.finding) && objects.len() > 1 {
            format!("the same in {places}, for {}", wording::list(objects))
        } else {
            format!("the same in {places}")
        })
    }

    /// The versions in order, if every finding is about a bundle whose name has one.
    fn versions(&self) -> Option<Vec<String>> {
        let versions: BTreeSet<_> = self.all().map(version).collect::<Option<_>>()?;
        Some(versions.iter().map(ToString::to_string).collect())
    }
}

/// Groups the findings that say the same. Each group shows the one of the newest version.
pub fn fold<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Folded<'a>> {
    let mut groups: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    let mut counts = HashMap::new();
    for finding in findings {
        let mut gist = Gist::new(finding, &finding.message);
        let position = position(finding);
        // Two findings about one bundle need two fixes, even if they have the same words. So the
        // second of each bundle goes into a second group.
        let count = counts
            .entry((gist.clone(), position, place(finding)))
            .or_insert(0);
        *count += 1;
        if spans_objects(finding) {
            gist = gist.without_object();
        }
        let command = finding.fix.as_ref().map(|fix| &fix.command);
        groups
            .entry((gist, position, *count, command))
            .or_default()
            .push(finding);
    }
    let mut folded = Vec::new();
    for mut others in groups.into_values() {
        others.sort_by_cached_key(|finding| (version(finding), numbers(place(finding))));
        if let Some(finding) = others.pop() {
            folded.push(Folded { finding, others });
        }
    }
    folded
}

/// A bundle that was written for an old release has dozens of CRDs of one removed API version.
/// That is one fault with one cure, so its objects are only named.
fn spans_objects(finding: &Finding) -> bool {
    finding.code == Code::ApiNotServed && finding.bundle.is_some()
}

/// The file and the line of a finding, as far as its words do not tell it from another fault.
fn position(finding: &Finding) -> (Option<&str>, Option<usize>) {
    match finding.bundle {
        // Each syntax error needs its own fix, so they are never folded.
        _ if finding.code == Code::Syntax => (finding.file(), finding.line()),
        Some(_) => (None, None),
        None => (None, finding.line()),
    }
}

/// The bundle that a finding is about, or else its file.
fn place(finding: &Finding) -> &str {
    finding.bundle.as_deref().or(finding.file()).unwrap_or("")
}

fn version(finding: &Finding) -> Option<semver::Version> {
    wording::version_in(finding.bundle.as_deref()?)
}

/// The numbers in a name, which order places that have no version well enough.
fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::ObjectRef;

    fn found(version: &str, words: &str) -> Finding {
        let name = format!("a.v{version}");
        Finding::error(Code::InvalidCsv, format!("{name} has {words}"))
            .about(ObjectRef::new("ClusterServiceVersion", &name))
            .in_bundle(name)
    }

    fn repeats(findings: &[Finding]) -> Vec<String> {
        let words = |group: &Folded| group.repeats().unwrap_or_default();
        fold(findings).iter().map(words).collect()
    }

    #[test]
    fn versions_are_listed_in_order_or_given_as_a_span() {
        let few = ["1.10.0", "1.2.0", "1.10.0-rc.1"].map(|v| found(v, &format!("image a:v{v}")));
        assert_eq!(repeats(&few), ["the same in 1.2.0, 1.10.0-rc.1 and 1.10.0"]);
        assert_eq!(fold(&few)[0].finding, &few[0]);

        let many = Vec::from_iter((0..41).map(|minor| found(&format!("1.{minor}.0"), "it")));
        assert_eq!(
            repeats(&many),
            ["the same in 41 versions from 1.0.0 to 1.40.0"]
        );

        let odd = [found("1", "it"), found("2.0.0", "it")];
        assert_eq!(repeats(&odd), ["the same in a.v1 and a.v2.0.0"]);
    }

    #[test]
    fn faults_that_differ_in_a_number_stay_apart() {
        for (one, other) in [
            ("port 70000", "port 0"),
            ("containers.0.name", "containers.1.name"),
            ("v1alpha1", "v1alpha2"),
            ("b.v1.0.10", "b.v1.0.20"),
        ] {
            assert_eq!(fold(&[found("1.0.1", one), found("1.0.2", other)]).len(), 2);
        }
    }

    #[test]
    fn two_faults_of_one_bundle_stay_apart_even_in_the_same_words() {
        let twice = ["1.0.0", "1.0.0", "2.0.0"].map(|version| found(version, "it"));
        assert_eq!(repeats(&twice), ["the same in 1.0.0 and 2.0.0", ""]);

        let about = |version, name| found(version, "it").about(ObjectRef::new("Service", name));
        assert_eq!(fold(&[about("1.0.0", "x"), about("2.0.0", "y")]).len(), 2);
    }

    #[test]
    fn the_objects_of_one_removed_api_are_named() {
        let about = |version, name| Finding {
            code: Code::ApiNotServed,
            ..found(version, "it").about(ObjectRef::new("Role", name))
        };
        let all = [
            about("1.0.0", "x"),
            about("1.0.0", "y"),
            about("2.0.0", "y"),
        ];
        assert_eq!(repeats(&all), ["the same in 1.0.0 and 2.0.0, for x and y"]);
    }
}
