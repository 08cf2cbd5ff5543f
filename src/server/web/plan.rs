//! Lays out the plan that `olmcat plan` gives.

use std::{collections::HashMap, slice};

use super::{
    advice::Subject,
    pages::{PageError, bundle_url, encode},
    picture::Mark,
    question::{CommandLine, Place},
};
use crate::{
    catalog::{Catalog, Catalogs, graph::Installed},
    finding::{Finding, Folded, fold},
    kube::Csv,
    load::OpenCatalog,
    plan::{
        Group, Plan, Planned, Step, Verdict, Wish,
        hop::{Action, ObjectChange},
    },
};

/// A plan with no more upgrades than this has them all unfolded, unless one fails.
const FEW_STEPS: usize = 3;

pub struct Foresight {
    plan: Plan,
    /// Those of each step, with the errors first.
    of_steps: Vec<Vec<Finding>>,
    /// Those that belong to no step.
    others: Vec<Finding>,
    /// The number of the step at which OLM stops.
    first_failure: Option<usize>,
    pub command: String,
    /// Where the first version runs. An upgrade leaves that as it is.
    pub place: Place,
}

impl Foresight {
    pub fn new(catalog: &OpenCatalog, subject: &Subject) -> Result<Self, PageError> {
        let Subject {
            package,
            channel,
            question,
            ..
        } = *subject;
        let target = question.target()?;
        // The OperatorGroup is one that suits what is installed first.
        let installed = question
            .installed()
            .map(|text| Installed::parse(text, package, channel))
            .filter(|one| package.all_bundles().any(|own| own.name == one.name));
        let installed = installed.map(|one| catalog.whole_bundle(&package.name, &one.name));
        let csv = package.csv_of(installed.transpose()?.as_ref().unwrap_or(subject.bundle));
        let csv = csv.as_ref().map(|csv| &csv.view::<Csv>().value);
        let place = question.place(&package.name, csv)?;
        let wish = Wish {
            from: question.installed(),
            ..subject.wish(&place)
        };

        let mut plan = wish.plan(&Catalogs::only(catalog), &target)?;
        let asked = Some(wish.package);
        let mut findings =
            catalog.findings_on_the_way(slice::from_ref(&plan), asked, target.olm)?;
        findings.append(&mut plan.findings);
        catalog.locate(&mut findings)?;
        findings.sort_by_key(|finding| finding.severity);
        let mut places = HashMap::new();
        for (place, step) in plan.steps.iter().enumerate() {
            let own = step.errors.iter().chain(&step.warnings);
            places.extend(own.map(|one| ((one.bundle.clone(), one.message.clone()), place)));
        }
        let (mut of_steps, mut others) = (vec![Vec::new(); plan.steps.len()], Vec::new());
        for one in findings {
            match places.get(&(one.bundle.clone(), one.message.clone())) {
                Some(&place) => of_steps[place].push(one),
                None => others.push(one),
            }
        }
        let command = CommandLine::new("plan", &wish, &target);
        let command = command.with_cluster(question, &target).0;
        let watched = plan.group.as_ref().map(|group| group.targets.clone());
        let fails = |step: &Step| step.verdict() == Verdict::Fails;
        Ok(Self {
            first_failure: plan.steps.iter().position(fails).map(|place| place + 1),
            command,
            place: Place {
                watched: watched.unwrap_or(place.watched),
                ..place
            },
            plan,
            of_steps,
            others,
        })
    }

    pub fn steps(&self) -> &[Step] {
        &self.plan.steps
    }

    /// Steps are numbered from 1.
    pub fn findings_of(&self, number: usize) -> Vec<Folded<'_>> {
        fold(&self.of_steps[number - 1])
    }

    pub fn other_findings(&self) -> Vec<Folded<'_>> {
        fold(&self.others)
    }

    /// The number of the step at which OLM stops, and the first reason.
    pub fn stop(&self) -> Option<(usize, &str)> {
        let number = self.first_failure?;
        Some((number, &self.plan.steps[number - 1].errors.first()?.message))
    }

    /// The first error that belongs to no step, such as a dead end.
    pub fn other_error(&self) -> Option<&Finding> {
        self.others.iter().find(|finding| finding.is_error())
    }

    pub fn has_failed(&self) -> bool {
        self.first_failure.is_some() || self.other_error().is_some()
    }

    pub fn worst(&self) -> Verdict {
        let verdicts = self.plan.steps.iter().map(Step::verdict);
        verdicts.max().unwrap_or(Verdict::Safe)
    }

    pub fn is_unfolded(&self, number: usize) -> bool {
        let mut bundles = self.plan.steps[number - 1].bundles.iter();
        match self.first_failure {
            Some(failed) => number == failed,
            None => {
                self.plan.steps.len() <= FEW_STEPS && bundles.any(|one| one.action.from.is_some())
            }
        }
    }

    pub fn is_out_of_reach(&self, number: usize) -> bool {
        self.first_failure.is_some_and(|failed| failed < number)
    }

    /// Words for the namespaces that the operator watches.
    pub fn reach(&self) -> String {
        let group = self.plan.group.as_ref();
        group.map_or(WATCHED.to_owned(), Group::reach)
    }

    /// The hops of one package, for its graph.
    pub fn marks(&self, package: &str) -> Vec<Mark<'_>> {
        let mut marks = Vec::new();
        for (place, step) in self.plan.steps.iter().enumerate() {
            let moves = step.bundles.iter().map(|planned| &planned.action);
            for one in moves.filter(|one| one.offer.package.name == package) {
                let (to, verdict) = (&*one.offer.bundle().name, step.verdict());
                let is_out_of_reach = self.is_out_of_reach(place + 1);
                let reason = match self.of_steps[place].first() {
                    _ if is_out_of_reach && verdict != Verdict::Fails => "not reached".to_owned(),
                    // The row has little room, and names the bundle already.
                    Some(Finding { message, .. }) => {
                        message.strip_prefix(to).unwrap_or(message).to_owned()
                    }
                    None if one.from.is_some() => one.reason(),
                    None => "a new install".to_owned(),
                };
                marks.push(Mark {
                    from: one.from.as_ref().map(|old| &*old.name),
                    to,
                    step: place + 1,
                    verdict,
                    is_out_of_reach,
                    reason,
                });
            }
        }
        marks
    }
}

/// These words do where no OperatorGroup is known.
pub const WATCHED: &str = "in the namespaces that it watches";

/// The style sheet's class.
pub fn class(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Safe => "safe",
        Verdict::PartlyChecked => "partly",
        Verdict::Risky => "warning",
        Verdict::Fails => "error",
    }
}

pub fn link_to(planned: &Planned) -> String {
    let offer = &planned.action.offer;
    let channel = encode(&offer.channel().name);
    let url = bundle_url(&offer.package.name, &offer.bundle().name);
    format!("{url}?channel={channel}")
}

pub fn verb(change: &ObjectChange) -> &'static str {
    match change.action {
        Action::Add => "adds",
        Action::Change => "changes",
        Action::Remove => "removes",
        Action::LeaveBehind => "drops",
    }
}
