//! Asks the resolver again and again, as OLM does, to find each InstallPlan and why they end.
//!
//! This needs no manifests.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
};

use super::{Namespace, Offer, Question, Resolver, hop::Fault};
use crate::{
    catalog::{
        Edge, QueryError, Requirement,
        graph::{Installed, Upgrades, why_stuck},
    },
    finding::{Code, Finding, Severity},
};

/// No real upgrade comes near this, but one with many dependencies could take very long to loop.
const MOST_STEPS: usize = 5000;

/// One bundle of an InstallPlan.
#[derive(Clone)]
pub struct Move {
    pub offer: Offer,
    /// What it replaces.
    pub from: Option<Installed>,
    /// The edge that leads from there. OLM v1 can be told to do without one.
    pub via: Option<Edge>,
    /// The bundle that brings it along, and why.
    pub required_by: Option<(String, Requirement)>,
    /// Its requirements that are left to some other catalog.
    pub left_open: Vec<Requirement>,
}

#[derive(Default)]
pub struct Route {
    /// Each is one InstallPlan.
    pub steps: Vec<Vec<Move>>,
    pub findings: Vec<Finding>,
}

/// How far a route goes, and whose dead end is an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// Only the first InstallPlan.
    Install,
    /// The Subscription at this place is to reach its head.
    Head(usize),
    /// Every Subscription is to get as far as it can.
    AllHeads,
}

impl Move {
    pub fn is_downgrade(&self) -> bool {
        let old = self.from.as_ref().and_then(|old| old.version.as_ref());
        old.is_some_and(|old| self.offer.bundle().version.cmp_precedence(old).is_lt())
    }

    /// Says why it upgrades the old bundle, in words such as "replaces it".
    pub fn reason(&self) -> String {
        let by_edge = self.via.map(|via| self.offer.entry().reason(via));
        by_edge.unwrap_or_else(|| "no edge leads there".to_owned())
    }

    /// The warning that it leads to a lower version, if it does.
    pub(super) fn downgrade(&self) -> Option<Finding> {
        let old = self.from.as_ref().filter(|_| self.is_downgrade())?;
        let message = format!(
            "the step from {} to {} ({}) is a downgrade",
            old.name,
            self.offer.bundle().name,
            self.reason()
        );
        let help = match self.via {
            Some(_) => "OLM compares no versions; correct the edge unless a rollback is meant",
            None => "ask for a higher version unless a rollback is meant",
        };
        Some(at_edge(
            self,
            Finding::warning(Code::Downgrade, message).help(help),
        ))
    }

    /// Makes a finding of a fault in this hop.
    pub(super) fn word(&self, fault: Fault) -> Finding {
        let olds = Vec::from_iter(self.from.as_ref().map(|old| old.name.as_str()));
        fault.into_finding(&self.offer.package.name, &olds, &self.offer.bundle().name)
    }
}

/// Words such as `buoy.v0.1.0 -> buoy.v0.2.0 (replaces it)`.
impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, channel) = (&self.offer.bundle().name, &self.offer.channel().name);
        match (&self.from, &self.required_by) {
            (Some(old), _) => write!(f, "{} -> {name} ({})", old.name, self.reason()),
            (None, Some((holder, requirement))) => {
                write!(
                    f,
                    "{name} (channel {channel}; {holder} requires {requirement})"
                )
            }
            (None, None) => write!(f, "{name} (channel {channel})"),
        }
    }
}

impl Namespace {
    fn state(&self) -> BTreeSet<String> {
        let names = self
            .installed
            .iter()
            .map(|operator| operator.csv.name.clone());
        names.collect()
    }

    fn subject(&self, aim: Aim) -> String {
        match aim {
            Aim::Head(place) => self.subscriptions[place].package.clone(),
            _ if self.name.is_empty() => self.subscriptions[0].package.clone(),
            _ => format!("the namespace {}", self.name),
        }
    }
}

impl Route {
    pub fn find(resolver: &mut Resolver, start: &Namespace, aim: Aim) -> Result<Self, QueryError> {
        let mut route = Self::default();
        if let Err(error) = route.follow(resolver, start, aim) {
            route
                .findings
                .push(error.into_finding(&start.subject(aim))?);
        }
        route.warn_of_downgrades();
        route.findings.extend(assumptions(&route.steps));
        Ok(route)
    }

    pub(super) fn warn_of_downgrades(&mut self) {
        let moves = self.steps.iter().flatten();
        self.findings.extend(moves.filter_map(Move::downgrade));
    }

    fn follow(
        &mut self,
        resolver: &mut Resolver,
        start: &Namespace,
        aim: Aim,
    ) -> Result<(), super::Error> {
        let mut namespace = start.clone();
        let mut seen = HashSet::from([namespace.state()]);
        while self.steps.len() < MOST_STEPS {
            let picks = match resolver.resolve(&namespace.question())? {
                Ok(picks) if picks.is_empty() => {
                    return self.explain_end(resolver, start, &namespace, aim);
                }
                Ok(picks) => picks,
                Err(conflict) => {
                    let lead = format!("OLM can install nothing for {}", start.subject(aim));
                    self.findings.push(conflict.led_by(&lead));
                    return Ok(());
                }
            };
            let step: Vec<Move> = picks
                .into_iter()
                .map(|pick| namespace.install(pick))
                .collect();
            let is_loop = !seen.insert(namespace.state());
            self.findings
                .extend(step.iter().filter(|_| is_loop).find_map(endless_loop));
            self.steps.push(step);
            if is_loop || aim == Aim::Install {
                return Ok(());
            }
        }
        Err(super::Error::TooHard)
    }

    /// OLM says nothing when an operator stops short of its head, so this says why it does.
    fn explain_end(
        &mut self,
        resolver: &mut Resolver,
        start: &Namespace,
        end: &Namespace,
        aim: Aim,
    ) -> Result<(), super::Error> {
        // A dependency that came along is meant to stay within the range that asked for it.
        for place in 0..start.subscriptions.len() {
            if aim == Aim::AllHeads || aim == Aim::Head(place) {
                let mut finding = why_short(resolver, end, place)?;
                // To hold another operator at a version is what a range is for.
                if let Some(finding) = &mut finding
                    && aim == Aim::AllHeads
                    && finding.code == Code::DependencyConflict
                    && finding.package.as_ref() != Some(&end.subscriptions[place].package)
                {
                    finding.severity = Severity::Warning;
                }
                self.findings.extend(finding);
            }
        }
        Ok(())
    }
}

/// Why the Subscription at this place has not reached the head of its channel, if it has not.
fn why_short(
    resolver: &mut Resolver,
    end: &Namespace,
    place: usize,
) -> Result<Option<Finding>, super::Error> {
    let subscription = &end.subscriptions[place];
    let question = Question {
        must_upgrade: Some(place),
        ..end.question()
    };
    let Some((catalog, current)) = subscription.catalog.zip(question.current_of(subscription))
    else {
        return Ok(None);
    };
    let current = &end.installed[current].csv;
    let package = resolver.catalogs().members()[catalog]
        .catalog
        .find_package(&subscription.package)?;
    let channel = package
        .find_channel(subscription.channel.as_deref())
        .map_err(QueryError::from)?;
    let upgrades = Upgrades::new(&package, channel);
    if upgrades
        .head()
        .is_some_and(|head| head.name == current.name)
    {
        return Ok(None);
    }
    if upgrades
        .next(&current.name, current.version.as_ref())
        .is_some()
        && let Err(conflict) = resolver.resolve(&question)?
    {
        let lead = format!(
            "{} stays short of the head of channel {}",
            current.name, channel.name
        );
        let mut finding = conflict.led_by(&lead);
        finding.package.get_or_insert_with(|| package.name.clone());
        return Ok(Some(finding));
    }
    let finding = Finding::error(
        Code::Stranded,
        why_stuck(&package, channel, current, &current.name),
    );
    let finding = match (channel.graph().head(), &current.version) {
        (Some(head), Some(_)) => finding
            .help("have a later version replace it, skip it, or cover it with a skipRange")
            .at(head.origin.clone()),
        _ => finding.help("give a whole version, or the name of a CSV; `olmcat list` shows them"),
    };
    Ok(Some(
        finding.in_package(&package.name).in_channel(&channel.name),
    ))
}

/// Places a finding at the edge that a move takes.
fn at_edge(one: &Move, finding: Finding) -> Finding {
    let entry = one.offer.entry();
    let finding = finding
        .at(one
            .via
            .map_or(entry.origin.clone(), |via| entry.origin_of(via)))
        .in_package(&one.offer.package.name)
        .in_channel(&one.offer.channel().name);
    finding.in_bundle(&one.offer.bundle().name)
}

fn endless_loop(one: &Move) -> Option<Finding> {
    let finding = loop_finding(
        &one.from.as_ref()?.name,
        &one.offer.bundle().name,
        &one.reason(),
    );
    Some(at_edge(one, finding))
}

/// `reason` says why `new` upgrades `old`, which OLM has reached from `new` before.
pub(super) fn loop_finding(old: &str, new: &str, reason: &str) -> Finding {
    let message =
        format!("OLM goes round in a loop for ever: from {old} it returns to {new} ({reason})");
    Finding::error(Code::Cycle, message)
        .help("end each skipRange below its own version, and make the highest version the head")
}

/// Says of each requirement that was left to some other catalog which bundle has it first.
fn assumptions(steps: &[Vec<Move>]) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for one in steps.iter().flatten() {
        let bundle = one.offer.bundle();
        for requirement in one.left_open.iter().filter(|open| seen.insert(*open)) {
            let message = format!(
                "{} requires {requirement}, which the sources lack, so OLM stops there unless another catalog has it",
                bundle.name
            );
            let finding = Finding::warning(Code::UnmetDependency, message)
                .help("name that catalog with `plan --catalog`")
                .at(bundle.origin_of_requirement(requirement));
            findings.push(
                finding
                    .in_package(&one.offer.package.name)
                    .in_bundle(&bundle.name),
            );
        }
    }
    findings
}
