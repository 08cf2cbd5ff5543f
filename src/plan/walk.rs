//! Walks a route step by step, and judges each hop in the cluster that the earlier ones have left.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{
    Group, Move, Namespace, Planned, Route, Setting, Step,
    cast::Cast,
    company,
    hop::{self, Comparer, Footprint, History, Hop, Parts},
    live::Inspector,
};
use crate::{
    catalog::{Bundle, QueryError},
    check,
    finding::{Code, Finding},
    kube::{Manifest, Target},
    wording,
};

pub struct Walk<'a> {
    start: &'a Namespace,
    cast: &'a Cast,
    history: History<'a>,
    /// It gains the APIs that the steps bring.
    target: Target,
    inspector: Option<Inspector<'a>>,
    rules: check::BundleRules,
    comparer: Comparer,
    footprint: Footprint,
    /// Whether the footprint has every CRD that matters, so that one which it lacks is missing.
    has_all_crds: bool,
    /// The installed operators whose bundles are known, by name.
    running: BTreeMap<String, Parts<'a>>,
    pub group: Option<Group>,
    /// The bundles whose objects are only in their images.
    unseen: Vec<&'a str>,
    findings: Vec<Finding>,
}

impl<'a> Walk<'a> {
    pub fn new(start: &'a Namespace, cast: &'a Cast, setting: &Setting<'a>) -> Self {
        let mut walk = Self {
            start,
            cast,
            history: History::of(&cast.ancestors),
            target: setting.target.clone(),
            inspector: setting.live.map(Inspector::new),
            rules: check::BundleRules::default(),
            comparer: Comparer::default(),
            footprint: Footprint::default(),
            has_all_crds: true,
            running: BTreeMap::new(),
            group: start.group.clone(),
            unseen: Vec::new(),
            findings: Vec::new(),
        };
        for operator in &start.installed {
            let parts = cast.parts(&operator.package, &operator.csv.name);
            // A real cluster is asked what it holds, which may differ from what a bundle says.
            if walk.inspector.is_none() {
                walk.has_all_crds &= parts.as_ref().is_some_and(Parts::is_whole);
                if let Some(parts) = &parts {
                    walk.footprint.apply(None, parts);
                    walk.target.add(parts.bundle.provided_apis());
                }
            }
            walk.running
                .extend(parts.map(|parts| (operator.csv.name.clone(), parts)));
        }
        let first = start
            .subscriptions
            .first()
            .and_then(|first| first.installed.as_ref());
        if let Some(parts) = first.and_then(|name| walk.running.get(name)) {
            walk.group
                .get_or_insert_with(|| Group::suiting(&start.name, parts.install_modes()));
        }
        walk
    }

    /// Most of a long plan's time goes into the schemas of its CRDs, so they are judged ahead, on all cores.
    pub fn prepare(&mut self, route: &Route) {
        let moves = route.steps.iter().flatten().map(|one| &one.offer);
        let arriving: Vec<&Bundle> = moves
            .filter_map(|offer| self.cast.bundle(&offer.package.name, &offer.bundle().name))
            .collect();
        let crds: Vec<&Manifest> = arriving
            .par_iter()
            .flat_map_iter(|bundle| bundle.crds())
            .collect();
        let present = Vec::from_iter(self.footprint.crds());
        let (rules, comparer, target) = (&mut self.rules, &mut self.comparer, &self.target);
        rayon::join(
            || rules.prepare(&crds, target),
            || comparer.prepare(present.iter().chain(&crds).copied()),
        );
    }

    pub fn step(&mut self, moves: &[Move]) -> Result<Step, QueryError> {
        let cast = self.cast;
        let with_parts = |one| Some((one, parts_of(cast, one)?));
        let (moves, news): (Vec<&Move>, Vec<Parts>) = moves.iter().filter_map(with_parts).unzip();
        let first_finding = self.findings.len();
        let mut olds = Vec::new();
        for (one, new) in moves.iter().zip(&news) {
            self.target.add(new.bundle.provided_apis());
            olds.push(
                one.from
                    .as_ref()
                    .and_then(|(old, _)| self.running.remove(&old.name)),
            );
        }
        self.findings.extend(company::oversized(&news));
        for (one, new) in moves.iter().zip(&news) {
            let faults = company::abandoned_dependents(new, self.running.values());
            self.findings
                .extend(faults.into_iter().map(|fault| one.word(fault)));
        }

        let mut bundles = Vec::new();
        for ((one, new), old) in moves.iter().zip(news).zip(olds) {
            bundles.push(self.hop(one, old.as_ref(), &new)?);
            self.running.insert(new.name().to_owned(), new);
        }
        for one in moves.into_iter().filter(|_| self.has_all_crds) {
            let parts = &self.running[&one.offer.bundle().name];
            let faults = company::missing_crds(parts, &self.footprint);
            self.findings
                .extend(faults.into_iter().map(|fault| one.word(fault)));
        }
        let errors = self.findings[first_finding..]
            .iter()
            .filter(|one| one.is_error());
        Ok(Step {
            bundles,
            errors: errors.cloned().collect(),
        })
    }

    fn hop(
        &mut self,
        one: &Move,
        old: Option<&Parts<'a>>,
        new: &Parts<'a>,
    ) -> Result<Planned, QueryError> {
        if let Some(inspector) = &mut self.inspector {
            self.has_all_crds &= inspector.read_ahead(new, &mut self.footprint)?;
        }
        self.note_gaps(one, old, new);
        let suiting = || Group::suiting(&self.start.name, new.install_modes());
        let group = &*self.group.get_or_insert_with(suiting);
        let hop = Hop {
            old,
            new,
            footprint: &self.footprint,
            history: &self.history,
            group,
        };
        let mut faults = hop.faults();
        // A mode that an older version had, or lacked as well, has been reported with that.
        if old.and_then(Parts::install_modes).is_none() {
            faults.extend(company::unsupported_mode(one, new, group));
        }
        faults.extend(company::hold(one, self.start));
        faults.extend(company::shared_crd(
            new,
            &Vec::from_iter(self.running.values()),
        ));
        faults.extend(company::shared_api(new, group, &self.start.neighbours));
        faults.extend(company::unlisted_api(new, group));
        match &mut self.inspector {
            Some(inspector) => {
                faults.extend(inspector.refused_resources(&hop, &mut self.comparer)?)
            }
            None => {
                for (before, crd) in hop.updated_crds() {
                    faults.extend(self.comparer.check(before, crd));
                }
            }
        }

        let package = &one.offer.package;
        let mut findings: Vec<Finding> = faults.into_iter().map(|fault| one.word(fault)).collect();
        findings.extend(
            self.rules
                .for_olm(package, new.bundle, &self.target, &self.start.name),
        );
        if let Some(inspector) = &mut self.inspector {
            let refusals = inspector.dry_run(&hop, &findings)?;
            findings.extend(refusals.into_iter().map(|fault| one.word(fault)));
        }
        self.findings.extend(findings);
        self.footprint.apply(old, new);
        // What changes cannot be told without the old bundle.
        let is_comparable = old.is_some() || one.from.is_none();
        Ok(Planned {
            changes: if is_comparable {
                hop::object_changes(old, new)
            } else {
                Vec::new()
            },
            rights: hop::gained_rights(old, new).filter(|_| is_comparable),
            action: one.clone(),
        })
    }

    /// Notes what the catalog does not show of a hop.
    fn note_gaps(&mut self, one: &Move, old: Option<&Parts<'a>>, new: &Parts<'a>) {
        self.has_all_crds &= new.is_whole() && one.left_open.is_empty();
        // A real cluster shows the old objects itself.
        let old_side = old.filter(|_| self.inspector.is_none());
        for parts in old_side.into_iter().chain([new]) {
            if !parts.is_whole() && !self.unseen.contains(&parts.name()) {
                self.unseen.push(parts.name());
            }
        }
        if let Some((from, _)) = one.from.as_ref().filter(|_| old.is_none()) {
            let message = format!(
                "the catalog does not hold {}, so the upgrade from it to {} is not compared with what it installed",
                from.name,
                new.name()
            );
            let finding = Finding::warning(Code::NotChecked, message)
                .help("add its bundle to the sources, or use --cluster");
            self.findings
                .push(finding.in_package(&one.offer.package.name));
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        self.findings.extend(only_images(&self.unseen));
        self.findings
            .extend(self.inspector.into_iter().flat_map(Inspector::finish));
        self.findings
    }
}

fn parts_of<'a>(cast: &'a Cast, one: &Move) -> Option<Parts<'a>> {
    cast.parts(&one.offer.package.name, &one.offer.bundle().name)
}

/// Says that the objects of these bundles were not checked, if there are any.
pub fn only_images(names: &[&str]) -> Option<Finding> {
    let message = format!(
        "the catalog does not hold all the objects of {}, so a fault in them may be missed",
        wording::few(Some(names).filter(|names| !names.is_empty())?, "and")
    );
    Some(
        Finding::warning(Code::NotChecked, message)
            .help("add --pull to read them from the bundle images"),
    )
}
