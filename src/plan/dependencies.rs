//! Judges the dependencies within one catalog, which can be done only when every package has been read.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Conflict, Error, Group, Move, Namespace, Offer, Question, Resolver, company,
    edges::edges,
    hop::{Footprint, Parts},
};
use crate::{
    catalog::{Bundle, Catalog, Catalogs, Need, Package, QueryError, Requirement, graph::Upgrades},
    finding::{Code, Finding, Severity},
    kube::Olm,
};

/// Reports each of the `needs` that nothing meets. If `is_deep`, it also resolves the installs and
/// the upgrades of the bundles that have them.
pub fn check(
    catalog: &dyn Catalog,
    needs: &[Need],
    is_deep: bool,
) -> Result<Vec<Conflict>, QueryError> {
    let catalogs = Catalogs::only(catalog);
    let mut resolver = Resolver::new(&catalogs);
    let mut found = Vec::new();
    for needs in needs.chunk_by(|a, b| a.finding.package == b.finding.package) {
        let package = needs[0].finding.package.as_deref().unwrap_or_default();
        if let Err(error) = check_package(&mut resolver, package, needs, is_deep, &mut found) {
            let subject = format!("{package}, nor for the packages after it");
            let mut finding = error.into_finding(&subject)?.in_package(package);
            finding.by_rule = true;
            found.push(Conflict {
                finding,
                requirement: None,
            });
            break;
        }
    }
    Ok(found)
}

fn check_package(
    resolver: &mut Resolver,
    package: &str,
    needs: &[Need],
    is_deep: bool,
    found: &mut Vec<Conflict>,
) -> Result<(), Error> {
    for need in needs {
        if resolver.providers(&need.requirement)?.is_empty() {
            found.push(Conflict {
                finding: need.finding.clone(),
                requirement: Some(need.requirement.clone()),
            });
        }
    }
    if !is_deep {
        return Ok(());
    }
    let catalog = resolver.catalogs().members()[0].catalog;
    let mut judge = Judge {
        package: catalog.find_package(package)?,
        catalog,
        resolver,
        found: Vec::new(),
    };
    judge.installs()?;
    judge.upgrades()?;
    for mut conflict in judge.found {
        // A stored package has no lines, but each need has kept its own.
        let is_it = |need: &&Need| {
            Some(&need.requirement) == conflict.requirement.as_ref()
                && need.finding.bundle == conflict.finding.bundle
        };
        if let Some(need) = needs.iter().find(is_it) {
            conflict.finding.origin = need.finding.origin.clone();
            conflict.finding.excerpt = need.finding.excerpt.clone();
        }
        conflict.finding.by_rule = true;
        found.push(conflict);
    }
    Ok(())
}

/// Finds what keeps the bundles of one package from their dependencies, apart from a lack of those.
struct Judge<'a, 'b> {
    resolver: &'a mut Resolver<'b>,
    catalog: &'b dyn Catalog,
    package: Arc<Package>,
    found: Vec<Conflict>,
}

impl Judge<'_, '_> {
    fn installs(&mut self) -> Result<(), Error> {
        let (mut heads, mut others) = (Vec::new(), Vec::new());
        for channel in &self.package.channels {
            let mut offers = Offer::all_in(0, &self.package, channel).into_iter();
            heads.extend(offers.next());
            others.extend(offers.take(channel.graph().targets().len().saturating_sub(1)));
        }
        others.sort_by_key(|offer| std::cmp::Reverse(offer.bundle().rank()));

        let package = self.package.clone();
        let upgrades = edges(&package, &Vec::from_iter(&package.bundles), Olm::V0);
        let on_the_way: HashSet<_> = upgrades.iter().map(|edge| &edge.new.name).collect();

        let (mut names, mut keys) = (HashSet::new(), HashSet::new());
        for (place, offer) in heads.iter().chain(&others).enumerate() {
            let key = offer.bundle().dependency_key();
            let has_requirements = !key.0.is_empty();
            // A head is judged even if another is like it, because its install modes may differ.
            let is_new = keys.insert(key) || place < heads.len();
            if has_requirements && is_new && names.insert(&offer.bundle().name) {
                let is_head = place < heads.len();
                let is_passed = is_head || on_the_way.contains(&offer.bundle().name);
                self.install(offer, is_head, is_passed)?;
            }
        }
        Ok(())
    }

    /// A fault is only a warning in a bundle that OLM neither installs unasked nor passes through.
    fn install(&mut self, offer: &Offer, is_head: bool, is_passed: bool) -> Result<(), Error> {
        let name = &offer.bundle().name;
        let moves = match Namespace::after_install(self.resolver, offer)? {
            Ok((_, moves)) if moves.len() > 1 => moves,
            Ok(_) => return Ok(()),
            Err(mut conflict) => {
                // The resolver may find a way around it, which is for `upgrades` to tell.
                if !is_head {
                    conflict.finding.severity = Severity::Warning;
                }
                let lead = format!("{name} cannot be installed from this catalog");
                self.add_conflict(offer, *conflict, &lead);
                return Ok(());
            }
        };
        let bundles = self.bundles_of(&moves)?;
        let all = parts_of(&moves, &bundles);
        let mut findings = Vec::from_iter(company::without_shared_mode(&all));
        let mut footprint = Footprint::default();
        for (place, (one, parts)) in moves.iter().zip(&all).enumerate() {
            let shared = company::shared_crd(parts, &Vec::from_iter(&all[..place]));
            findings.extend(shared.map(|fault| one.word(fault)));
            footprint.apply(None, parts);
        }
        if all.iter().all(Parts::is_whole) && moves.iter().all(|one| one.left_open.is_empty()) {
            let missing = company::missing_crds(&all[0], &footprint);
            findings.extend(missing.into_iter().map(|fault| moves[0].word(fault)));
        }
        // Bundles that are published as images take no room in an InstallPlan.
        findings.extend(company::oversized(&all).map(|finding| Finding {
            severity: Severity::Warning,
            ..finding
        }));
        for mut finding in findings {
            if !is_passed {
                finding.severity = Severity::Warning;
            }
            self.add(offer, finding, requirement_behind(&moves));
        }
        Ok(())
    }

    /// An upgrade that changes the requirements or the APIs meets what the old version has brought along.
    fn upgrades(&mut self) -> Result<(), Error> {
        let package = self.package.clone();
        let mut seen = HashSet::new();
        for channel in &package.channels {
            let upgrades = Upgrades::new(&package, channel);
            let offers = Offer::all_in(0, &package, channel);
            let by_name: HashMap<_, _> =
                offers.iter().map(|one| (&one.bundle().name, one)).collect();
            for old in &offers {
                let step = upgrades.next(&old.bundle().name, Some(&old.bundle().version));
                let Some(new) = step.and_then(|step| by_name.get(&step.entry.name)) else {
                    continue;
                };
                let [before, after] = [old, new].map(|one| one.bundle().dependency_key());
                let name = &new.bundle().name;
                let is_reported = |Conflict { finding, .. }: &Conflict| {
                    finding.is_error() && finding.bundle.as_ref() == Some(name)
                };
                if !(before.0.is_empty() && after.0.is_empty())
                    && before != after
                    && seen.insert((before, name.clone()))
                    && !self.found.iter().any(is_reported)
                {
                    self.upgrade(old, new)?;
                }
            }
        }
        Ok(())
    }

    fn upgrade(&mut self, old: &Offer, new: &Offer) -> Result<(), Error> {
        let Ok((mut namespace, _)) = Namespace::after_install(self.resolver, old)? else {
            return Ok(());
        };
        let question = Question {
            must_upgrade: Some(0),
            ..namespace.question()
        };
        let from = &old.bundle().name;
        let picks = match self.resolver.resolve(&question)? {
            Ok(picks) => picks,
            Err(conflict) => {
                let lead = format!("OLM cannot upgrade {from} to {}", new.bundle().name);
                self.add_conflict(new, *conflict, &lead);
                return Ok(());
            }
        };
        let moves = Vec::from_iter(picks.into_iter().map(|pick| namespace.install(pick)));
        if moves.iter().all(|one| one.required_by.is_none()) {
            return Ok(());
        }
        let installed = self.catalog.whole_bundle(&self.package.name, from)?;
        let group = Group::suiting(
            "",
            Parts::new(&self.package, &installed, Olm::V0).install_modes(),
        );
        let bundles = self.bundles_of(&moves)?;
        for (one, parts) in moves.iter().zip(parts_of(&moves, &bundles)) {
            let fault = company::unsupported_mode(one, &parts, &group);
            if let Some(fault) = fault.filter(|_| one.required_by.is_some()) {
                let mut finding = one.word(fault);
                finding.message += &format!(", and with it the upgrade from {from}");
                self.add(&moves[0].offer, finding, requirement_behind(&moves));
            }
        }
        Ok(())
    }

    fn bundles_of(&self, moves: &[Move]) -> Result<Vec<Bundle>, QueryError> {
        let offers = moves.iter().map(|one| &one.offer);
        offers
            .map(|offer| {
                self.catalog
                    .whole_bundle(&offer.package.name, &offer.bundle().name)
            })
            .collect()
    }

    /// A requirement that nothing meets has been reported already.
    fn add_conflict(&mut self, offer: &Offer, conflict: Conflict, lead: &str) {
        if conflict.finding.code == Code::DependencyConflict {
            let requirement = conflict.requirement.clone();
            self.add(offer, conflict.led_by(lead), requirement);
        }
    }

    /// Places a finding at the offer's requirement, or at its first if that one is another bundle's.
    fn add(&mut self, offer: &Offer, mut finding: Finding, requirement: Option<Requirement>) {
        let bundle = offer.bundle();
        let own = requirement.filter(|wanted| bundle.requirements().any(|one| one == *wanted));
        let requirement = own.or_else(|| bundle.requirements().next());
        let origin = requirement
            .as_ref()
            .map(|one| bundle.origin_of_requirement(one));
        let is_milder = |known: &Conflict| {
            known.finding.bundle.as_ref() == Some(&bundle.name)
                && known.finding.code == finding.code
                && known.finding.severity > finding.severity
        };
        self.found.retain(|known| !is_milder(known));
        finding.object = None;
        let finding = finding.at(origin.unwrap_or_else(|| bundle.origin.clone()));
        self.found.push(Conflict {
            finding: finding
                .in_package(&self.package.name)
                .in_bundle(&bundle.name),
            requirement,
        });
    }
}

fn parts_of<'a>(moves: &[Move], bundles: &'a [Bundle]) -> Vec<Parts<'a>> {
    let pairs = moves.iter().zip(bundles);
    pairs
        .map(|(one, bundle)| Parts::new(&one.offer.package, bundle, Olm::V0))
        .collect()
}

/// The requirement that brings the first dependency along.
fn requirement_behind(moves: &[Move]) -> Option<Requirement> {
    let (_, requirement) = moves.iter().find_map(|one| one.required_by.as_ref())?;
    Some(requirement.clone())
}
