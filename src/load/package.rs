//! Takes one package from its source to its rows: it is read, changed, checked and prepared.

use std::{
    collections::{HashMap, HashSet},
    panic::{AssertUnwindSafe, catch_unwind},
};

use super::{Request, Result, changes::Plan};
use crate::{
    catalog::{Format, Need, Package},
    check,
    finding::{Code, Finding, Origin, Severity},
    index::{Keys, Prepared},
    plan,
    source::PackageSource,
};

/// Names this way of indexing. A package in a kept index is reused only if it was indexed the same
/// way. A test fails when the fixtures are indexed differently and `indexed.txt` has not changed.
const REUSE_KEY: &str = concat!(env!("CARGO_PKG_VERSION"), " ", include_str!("indexed.txt"));

/// The work on one package.
pub struct Job<'a> {
    pub source: &'a PackageSource,
    request: &'a Request,
    plan: &'a Plan<'a>,
}

pub struct Outcome {
    pub package: Package,
    pub findings: Vec<Finding>,
    /// What it requires. That can be judged only when every package has been read.
    needs: Vec<Need>,
}

impl<'a> Job<'a> {
    pub fn new(source: &'a PackageSource, request: &'a Request, plan: &'a Plan<'a>) -> Self {
        Self {
            source,
            request,
            plan,
        }
    }

    /// The package's own source, and its overlay if it has one.
    fn sources(&self) -> impl Iterator<Item = &PackageSource> {
        std::iter::once(self.source).chain(self.plan.overlay(&self.source.name))
    }

    /// Hashes all that the outcome depends on: this program, the settings, and what `feed` adds
    /// about the files. There is no key if `feed` cannot tell.
    fn key(&self, feed: fn(&PackageSource, &mut Vec<u8>) -> Option<()>) -> Option<[u8; 32]> {
        let settings = (
            REUSE_KEY,
            &self.request.check,
            self.plan.key(&self.source.name),
        );
        let mut key = format!("{settings:?}").into_bytes();
        for source in self.sources() {
            feed(source, &mut key)?;
        }
        Some(blake3::hash(&key).into())
    }

    /// The quick one of the two [`Keys`], which reads no file.
    pub fn stamp(&self) -> Option<[u8; 32]> {
        self.key(PackageSource::stamp)
    }

    pub fn keys(&self) -> Keys {
        Keys {
            stamp: self.stamp(),
            fingerprint: self.key(PackageSource::fingerprint),
        }
    }

    /// Reads and checks the package. If a bug causes a panic, only this package is left out.
    pub fn run(&self) -> Outcome {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.read()));
        outcome.unwrap_or_else(|_| Outcome::of_panic(&self.source.name))
    }

    fn read(&self) -> Outcome {
        let (mut package, findings) = self.source.read();
        // A package that comes from an index brings the findings of the rules that ran before.
        let (earlier, mut findings): (Vec<Finding>, Vec<Finding>) =
            findings.into_iter().partition(|finding| finding.by_rule);
        self.plan.apply(&mut package, &mut findings);
        check::weigh_strays(&self.request.check, &mut findings);
        findings.extend(self.check(&package, &earlier));

        // The findings of the needs are placed along with the others, so that no file is read twice.
        let own_count = findings.len();
        let mut needs = check::needs(&package);
        // OLM v1 resolves no dependency, and refuses each by a rule.
        needs.retain(|_| !self.request.check.target.is_v1());
        findings.extend(needs.iter().map(|need| need.finding.clone()));
        self.place(&package, &mut findings);
        if self.request.check.deep {
            check::mark_old(&package, &self.request.check.target, &mut findings);
        }
        for (need, placed) in needs.iter_mut().zip(findings.split_off(own_count)) {
            need.finding = placed;
        }

        // A file that several bundles share is reported only once.
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.to_string()));
        Outcome {
            package,
            findings,
            needs,
        }
    }

    /// Runs the rules. An index holds no source text to find lines in, so a finding that is among
    /// the `earlier` ones keeps the lines that it had then.
    fn check(&self, package: &Package, earlier: &[Finding]) -> Vec<Finding> {
        fn identity(finding: &Finding) -> (&Code, Severity, &str, Option<&str>) {
            let bundle = finding.bundle.as_deref();
            (&finding.code, finding.severity, &finding.message, bundle)
        }
        let earlier: HashMap<_, _> = earlier.iter().map(|old| (identity(old), old)).collect();
        let options = &self.request.check;
        let mut findings = check::package(package, options);
        if options.deep {
            findings.extend(plan::edges::check_package(package, options.target.olm));
        }
        for finding in &mut findings {
            finding.by_rule = true;
            let old = earlier.get(&identity(finding));
            if let Some(place) = old.map(|old| (old.origin.clone(), old.excerpt.clone())) {
                (finding.origin, finding.excerpt) = place;
            }
        }
        findings
    }

    /// Gives each finding its line and its package.
    fn place(&self, package: &Package, findings: &mut [Finding]) {
        for source in self.sources() {
            source.locate(findings);
        }
        for finding in findings {
            finding.package = (!package.name.is_empty()).then(|| package.name.clone());
            // A bundle that is not served is not written for opm either, so it cannot stop opm.
            let mut unserved = package.unserved_bundles.iter();
            if unserved.any(|bundle| finding.bundle.as_ref() == Some(&bundle.name)) {
                finding.stops_opm = false;
            }
        }
    }
}

impl Outcome {
    fn of_panic(name: &str) -> Self {
        let message = format!("olmcat failed on package {name}, so it is left out");
        let finding = Finding::loss(Code::Internal, message)
            .help("this is a bug in olmcat: please report it, with the package's files")
            .in_package(name);
        Self {
            package: Package::new(name, Format::Fbc, Origin::default()),
            findings: vec![finding],
            needs: Vec::new(),
        }
    }

    /// Turns it into the rows of an index.
    pub fn prepare(self) -> Result<Prepared> {
        Ok(Prepared::new(&self.package, &self.findings, self.needs)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        source::{self, Fetch, Root, Spec},
        testing,
    };

    #[test]
    fn a_panic_costs_only_its_package() {
        // Anything that starts as an index does is opened by the function below.
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let header = [
            &b"SQLite format 3\0"[..],
            &[0; 52],
            &crate::INDEX_APPLICATION_ID.to_be_bytes(),
        ]
        .concat();
        std::io::Write::write_all(&mut file, &header).unwrap();
        let request = Request::default();
        let root = Root::open(&Spec::Path(file.path().into()), &request.source).unwrap();
        let sources = source::discover(&[root], &request.source, &|_| {
            let index = testing::index(1, 1);
            let sound: Fetch = Box::new(move || Ok((index.package_or_empty("p0")?, Vec::new())));
            let broken: Fetch = Box::new(|| panic!("a bug"));
            Ok((
                vec![("broken".to_owned(), broken), ("p0".to_owned(), sound)],
                Vec::new(),
            ))
        });
        let package_sources = sources.unwrap().package_sources;
        let plan = Plan::new(&request.changes, &package_sources, &[]).unwrap();
        let broken = Job::new(&package_sources[0], &request, &plan).run();
        let sound = Job::new(&package_sources[1], &request, &plan).run();
        assert!(!broken.package.is_served());
        assert_eq!(broken.findings[0].code, Code::Internal);
        assert!(broken.prepare().is_ok());
        assert!(sound.package.is_served());
    }
}
