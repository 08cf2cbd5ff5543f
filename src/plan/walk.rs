//! Walks a route step by step, and judges each hop in the cluster that the earlier ones have left.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{
    Extension, Group, Move, Namespace, Planned, Route, Setting, Step,
    cast::Cast,
    company,
    hop::{self, Comparer, Fault, Footprint, History, Hop, Parts},
    live::Inspector,
    release,
};
use crate::{
    catalog::{Bundle, QueryError},
    check,
    finding::{Code, Finding},
    install,
    kube::{Manifest, Target},
    wording,
};

pub struct Walk<'a> {
    start: &'a Namespace,
    /// There is one if it is OLM v1 that installs.
    extension: Option<&'a Extension>,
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
    pub fn new(
        start: &'a Namespace,
        cast: &'a Cast,
        setting: &Setting<'a>,
        extension: Option<&'a Extension>,
    ) -> Self {
        let mut walk = Self {
            start,
            extension,
            cast,
            history: History::of(&cast.ancestors),
            target: setting.target.clone(),
            inspector: setting.live.map(Inspector::new),
            rules: check::BundleRules::default(),
            comparer: Comparer::new(setting.target.olm),
            footprint: Footprint::default(),
            // OLM v1 waits for no CRD that a bundle requires.
            has_all_crds: extension.is_none(),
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
                    .and_then(|old| self.running.remove(&old.name)),
            );
        }
        self.findings
            .extend(company::oversized(&news).filter(|_| self.extension.is_none()));
        for (one, new) in moves.iter().zip(&news) {
            let faults = company::abandoned_dependents(new, self.running.values());
            self.findings
                .extend(faults.into_iter().map(|fault| one.word(fault)));
        }

        let is_fully_checked = news
            .iter()
            .chain(olds.iter().flatten())
            .all(Parts::is_whole);
        let mut bundles = Vec::new();
        for ((one, new), old) in moves.iter().zip(news).zip(olds) {
            bundles.push(self.hop(one, old.as_ref(), &new)?);
            self.running.insert(new.name().to_owned(), new);
        }
        for one in moves.iter().filter(|_| self.has_all_crds) {
            let parts = &self.running[&one.offer.bundle().name];
            let faults = company::missing_crds(parts, &self.footprint);
            self.findings
                .extend(faults.into_iter().map(|fault| one.word(fault)));
        }
        let own = self.findings[first_finding..].iter().cloned();
        let (errors, mut warnings): (_, Vec<_>) = own.partition(Finding::is_error);
        // The route has told the plan of these already.
        warnings.extend(moves.iter().filter_map(|one| one.downgrade()));
        Ok(Step {
            bundles,
            errors,
            warnings,
            is_fully_checked,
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
        let skips_crd_check = self.extension.is_some_and(|one| one.skips_crd_check);
        match (self.extension, &mut self.inspector) {
            (None, Some(inspector)) => {
                faults.extend(inspector.refused_resources(&hop, &mut self.comparer)?)
            }
            _ if skips_crd_check => {}
            _ => {
                for (before, crd) in hop.updated_crds() {
                    faults.extend(self.comparer.check(before, crd));
                }
            }
        }
        let sent = match self.extension {
            Some(extension) => {
                faults.extend(release::unsupported_mode(&hop, extension));
                release::objects(extension, new, &self.target).unwrap_or_default()
            }
            None => {
                faults.extend(among_others(one, &hop, self.start, &self.running));
                Vec::new()
            }
        };
        if let Some((extension, inspector)) = self.extension.zip(self.inspector.as_mut()) {
            faults.extend(release::foreign_objects(extension, new, &sent, inspector)?);
        }

        let package = &one.offer.package;
        let mut findings: Vec<Finding> = faults.into_iter().map(|fault| one.word(fault)).collect();
        findings.extend(
            self.rules
                .for_olm(package, new.bundle, &self.target, &self.start.name),
        );
        if let Some(inspector) = &mut self.inspector {
            let sent = match self.extension {
                Some(_) => sent,
                None => install::sent_by_olm_v0(new.bundle, &group.namespace),
            };
            let refusals = inspector.dry_run(&hop, sent, &findings)?;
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
        if let Some(from) = one.from.as_ref().filter(|_| old.is_none()) {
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

/// What stops a hop under OLM v0 because of its OperatorGroup, or of the other operators.
fn among_others(
    one: &Move,
    hop: &Hop,
    start: &Namespace,
    running: &BTreeMap<String, Parts>,
) -> Vec<Fault> {
    let Hop {
        old, new, group, ..
    } = *hop;
    let mut faults = Vec::new();
    // A mode that an older version had, or lacked as well, has been reported with that.
    if old.and_then(Parts::install_modes).is_none() {
        faults.extend(company::unsupported_mode(one, new, group));
    }
    faults.extend(company::hold(one, start));
    faults.extend(company::shared_crd(new, &Vec::from_iter(running.values())));
    faults.extend(company::shared_api(new, group, &start.neighbours));
    faults.extend(company::unlisted_api(new, group));
    faults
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
