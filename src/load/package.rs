//! One package's way from its source to its rows: read, change, check, locate, prepare.

use std::{
    collections::{HashMap, HashSet},
    panic::{AssertUnwindSafe, catch_unwind},
};

use super::{Request, changes::Plan};
use crate::{
    catalog::{Code, Finding, Format, Need, Origin, Package},
    check,
    index::{Keys, Prepared},
    source::Unit,
};

/// A package's share of the sources, and of the overlays.
pub struct Job<'a> {
    pub unit: &'a Unit,
    pub request: &'a Request,
    pub plan: &'a Plan<'a>,
}

pub struct Outcome {
    pub package: Package,
    pub findings: Vec<Finding>,
    needs: Vec<Need>,
}

impl Job<'_> {
    fn units(&self) -> impl Iterator<Item = &Unit> {
        std::iter::once(self.unit).chain(self.plan.overlay(&self.unit.name))
    }

    fn key(&self, feed: fn(&Unit, &mut Vec<u8>) -> Option<()>) -> Option<[u8; 32]> {
        let settings = (
            env!("CARGO_PKG_VERSION"),
            &self.request.check,
            self.plan.key(&self.unit.name),
        );
        let mut key = format!("{settings:?}").into_bytes();
        self.units().try_for_each(|unit| feed(unit, &mut key))?;
        Some(blake3::hash(&key).into())
    }

    pub fn stamp(&self) -> Option<[u8; 32]> {
        self.key(Unit::stamp)
    }

    pub fn keys(&self) -> Keys {
        Keys {
            stamp: self.stamp(),
            fingerprint: self.key(Unit::fingerprint),
        }
    }

    /// A panic costs only this package.
    pub fn run(&self) -> Outcome {
        let name = &self.unit.name;
        catch_unwind(AssertUnwindSafe(|| self.read())).unwrap_or_else(|_| {
            let finding = Finding::loss(
                Code::Internal,
                format!("olmcat failed on package {name}, so it is left out"),
            )
            .help("this is a bug in olmcat: please report it, with the package's files");
            let package = Package::new(name, Format::Fbc, Origin::default());
            Outcome {
                package,
                findings: vec![finding.in_package(name)],
                needs: Vec::new(),
            }
        })
    }

    fn read(&self) -> Outcome {
        let (mut package, findings) = self.unit.read();
        let (earlier, mut findings): (Vec<Finding>, Vec<Finding>) =
            findings.into_iter().partition(|finding| finding.by_rule);
        self.plan.apply(&mut package, &mut findings);
        // An index has no source text, so a rule's finding from before keeps its lines.
        let earlier: HashMap<_, _> = earlier
            .iter()
            .map(|old| ((old.code, old.severity, &old.message, &old.bundle), old))
            .collect();
        for new in check::package(&package, &self.request.check) {
            let old = earlier
                .get(&(new.code, new.severity, &new.message, &new.bundle))
                .map(|old| (*old).clone());
            findings.push(Finding {
                by_rule: true,
                ..old.unwrap_or(new)
            });
        }
        let (requirements, needed): (Vec<_>, Vec<_>) = check::needs(&package)
            .into_iter()
            .map(|need| (need.requirement, need.finding))
            .unzip();
        let own = findings.len();
        findings.extend(needed);
        self.units().for_each(|unit| unit.locate(&mut findings));
        for finding in &mut findings {
            finding.package = Some(package.name.clone()).filter(|name| !name.is_empty());
            finding.stops_opm &= !package
                .unserved_bundles
                .iter()
                .any(|unserved| Some(&unserved.name) == finding.bundle.as_ref());
        }
        let needs = requirements.into_iter().zip(findings.split_off(own));
        let needs = needs
            .map(|(requirement, finding)| Need {
                requirement,
                finding,
            })
            .collect();
        // A file that several bundles share is at fault only once.
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.to_string()));
        Outcome {
            package,
            findings,
            needs,
        }
    }
}

impl Outcome {
    pub fn prepare(self) -> anyhow::Result<Prepared> {
        Prepared::new(&self.package, &self.findings, self.needs)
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
            let sound: Fetch = Box::new(move || Ok((index.package("p0", |_| true)?, Vec::new())));
            let broken: Fetch = Box::new(|| panic!("a bug"));
            Ok(vec![
                ("broken".to_owned(), broken),
                ("p0".to_owned(), sound),
            ])
        });
        let units = sources.unwrap().units;
        let plan = Plan::new(&request.changes, &units, &[]).unwrap();
        let [broken, sound] = [0, 1].map(|i| {
            Job {
                unit: &units[i],
                request: &request,
                plan: &plan,
            }
            .run()
        });
        assert_eq!(
            (broken.package.is_served(), broken.findings[0].code),
            (false, Code::Internal)
        );
        assert!(sound.package.is_served() && broken.prepare().is_ok());
    }
}
