//! Answers as OLM's resolver does: which bundles a namespace gets next, or why it gets none.
//!
//! OLM makes one choice after another, and takes the first candidate with which every rule can still
//! be kept. It chooses for each Subscription, and then for each requirement of what it has chosen.

mod candidate;
mod effort;
mod explain;
mod predicate;
mod problem;
mod providers;
mod solver;
#[cfg(test)]
mod tests;

use std::collections::{HashSet, VecDeque};

use self::{
    candidate::Candidate,
    effort::Effort,
    problem::{Id, Problem, Rule},
    providers::Finder,
    solver::Solver,
};
pub use self::{
    candidate::{Offer, Operator},
    explain::Conflict,
};
use crate::{
    catalog::{Catalogs, QueryError, Requirement},
    finding::{Code, Finding},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error("the dependencies are too intricate to resolve within olmcat's limit")]
    TooHard,
}

impl Error {
    /// Makes a finding of a question that was too hard. `subject` names what it was about.
    pub fn into_finding(self, subject: &str) -> Result<Finding, QueryError> {
        if let Self::Query(error) = self {
            return Err(error);
        }
        let message = format!("cannot tell what OLM installs for {subject}: {self}");
        Ok(Finding::error(Code::LimitExceeded, message)
            .help("simplify the ranges and constraints: OLM may take very long with these too"))
    }
}

/// What the resolver needs to know of a Subscription.
#[derive(Clone, Debug, Default)]
pub struct Subscription {
    pub package: String,
    /// The place of its catalog. Without one, its operator stays as it is.
    pub catalog: Option<usize>,
    /// Without one, OLM looks at the default channel and then at the others.
    pub channel: Option<String>,
    /// It counts only while nothing is installed.
    pub starting_csv: Option<String>,
    /// The name of its operator.
    pub installed: Option<String>,
}

/// The state of one namespace.
#[derive(Clone, Copy, Default)]
pub struct Question<'a> {
    pub installed: &'a [Operator],
    /// Where Subscriptions compete, OLM serves them in a random order. Here the earlier one wins.
    pub subscriptions: &'a [Subscription],
    /// The Subscription at this place may not stay as it is. The conflict then says why it does.
    pub must_upgrade: Option<usize>,
    pub elsewhere: Elsewhere,
    /// These providers go before the others.
    pub is_preferred: Option<&'a dyn Fn(&Offer) -> bool>,
}

/// Which of the requirements that nothing meets, or that are not valid, are left to some other catalog.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Elsewhere {
    #[default]
    Nothing,
    /// All but those for a package that these catalogs have in other versions.
    Unknown,
    Anything,
}

/// A bundle that OLM installs.
#[derive(Clone)]
pub struct Pick {
    pub offer: Offer,
    pub cause: Cause,
    /// Its requirements that the question has left to some other catalog.
    pub left_open: Vec<Requirement>,
}

#[derive(Clone, Debug)]
pub enum Cause {
    /// The Subscription at this place in the question asks for it.
    Subscription(usize),
    /// The bundle of this name requires it.
    Requirement(String, Requirement),
}

/// What OLM puts into the next InstallPlan, which may be nothing, or why it makes none.
pub type Answer<T = Vec<Pick>> = Result<T, Box<Conflict>>;

/// It keeps what it has read of the catalogs, so later questions are quicker.
pub struct Resolver<'a> {
    finder: Finder<'a>,
    effort: Effort,
}

impl Subscription {
    /// A Subscription that installs just this offer.
    pub fn starting_at(offer: &Offer) -> Self {
        Self {
            package: offer.package.name.clone(),
            catalog: Some(offer.catalog),
            channel: Some(offer.channel().name.clone()),
            starting_csv: Some(offer.bundle().name.clone()),
            installed: None,
        }
    }
}

impl Question<'_> {
    /// The place of a Subscription's operator among the installed ones.
    pub fn current_of(&self, subscription: &Subscription) -> Option<usize> {
        let name = subscription.installed.as_ref()?;
        let mut installed = self.installed.iter();
        installed.position(|operator| operator.csv.name == *name)
    }
}

impl<'a> Resolver<'a> {
    pub fn new(catalogs: &'a Catalogs<'a>) -> Self {
        Self {
            finder: Finder::new(catalogs),
            effort: Effort::default(),
        }
    }

    pub fn catalogs(&self) -> &'a Catalogs<'a> {
        self.finder.catalogs
    }

    /// The offers that OLM could install to meet a requirement, with those first that it prefers.
    pub fn providers(&mut self, requirement: &Requirement) -> Result<Vec<Offer>, Error> {
        let lookup = self
            .finder
            .providers(requirement, &self.effort.of_next_question())?;
        let mut offers = lookup.map_or_else(|_| Vec::new(), |found| found.offers.clone());
        offers.retain(|offer| !Candidate::Offered(offer.clone()).is_prohibited());
        Ok(offers)
    }

    /// The entries of an offer's channel that meet a requirement, even those that OLM passes over.
    pub fn providers_beside(
        &mut self,
        offer: &Offer,
        requirement: &Requirement,
    ) -> Result<Vec<Offer>, Error> {
        let effort = self.effort.of_next_question();
        let Ok(found) = self.finder.providers(requirement, &effort)? else {
            return Ok(Vec::new());
        };
        let mut offers = Offer::all_in(offer.catalog, &offer.package, offer.channel());
        offers.retain(|other| {
            let candidate = Candidate::Offered(other.clone());
            found.predicate.is_passed_by(&candidate, &effort)
        });
        effort.spend(0)?;
        Ok(offers)
    }

    /// The offers that a Subscription may move to, with those first that OLM prefers.
    fn choices(
        &mut self,
        question: &Question,
        subscription: &Subscription,
    ) -> Result<Vec<Offer>, QueryError> {
        let Some(catalog) = subscription.catalog else {
            return Ok(Vec::new());
        };
        let current = question.current_of(subscription);
        let current = current.map(|place| &question.installed[place].csv);
        let shelf = self.finder.shelf(catalog, &subscription.package)?;
        let mut offers: Vec<&Offer> = match (current, &subscription.starting_csv) {
            (Some(current), _) => {
                let offers = shelf.targets.iter();
                offers
                    .filter(|offer| offer.edge_from(current).is_some())
                    .collect()
            }
            // A bundle that is asked for by name may lie anywhere in the channel.
            (None, Some(name)) => {
                let offers = shelf.targets.iter().chain(&shelf.others);
                offers
                    .filter(|offer| offer.bundle().name == *name)
                    .collect()
            }
            (None, None) => shelf.targets.iter().collect(),
        };
        let wanted = subscription.channel.as_ref();
        offers.retain(|offer| wanted.is_none_or(|name| offer.channel().name == *name));
        offers.sort_by_key(|offer| !offer.is_in_default_channel());
        Ok(offers.into_iter().cloned().collect())
    }

    /// What OLM installs for just this offer in an empty namespace that may see further catalogs.
    /// The first pick is the offer itself.
    pub fn install_alone(
        &mut self,
        offer: &Offer,
        is_preferred: Option<&dyn Fn(&Offer) -> bool>,
    ) -> Result<Answer, Error> {
        self.resolve(&Question {
            subscriptions: &[Subscription::starting_at(offer)],
            elsewhere: Elsewhere::Anything,
            is_preferred,
            ..Question::default()
        })
    }

    pub fn resolve(&mut self, question: &Question) -> Result<Answer, Error> {
        let effort = self.effort.of_next_question();
        let mut choices = Vec::new();
        for subscription in question.subscriptions {
            choices.push(self.choices(question, subscription)?);
        }
        let problem = Problem::new(question, choices, &mut self.finder, &effort)?;
        if let Some((holder, requirement, cause)) = &problem.invalid
            && question.elsewhere == Elsewhere::Nothing
        {
            let holder = &problem.candidates[*holder];
            return Ok(Err(explain::invalid(holder, requirement, cause).into()));
        }
        let mut solver = Solver::new(&problem, &effort);
        if let Some(rules) = solver.conflict()? {
            let conflict = explain::conflict(&problem, &rules, question, &self.finder);
            return Ok(Err(conflict.into()));
        }
        let mut picks = choose(&problem, question, &mut solver)?;
        // A skipRange may cover its own version, and OLM then installs nothing.
        picks.retain(|pick| {
            let mut installed = question.installed.iter();
            !installed.any(|operator| operator.csv.name == pick.offer.bundle().name)
        });
        Ok(Ok(picks))
    }
}

/// Makes OLM's choices, in a problem that has a solution.
fn choose(problem: &Problem, question: &Question, solver: &mut Solver) -> Result<Vec<Pick>, Error> {
    let mut chosen = HashSet::new();
    // Each entry is the place of a rule, and the candidate that has it as a requirement.
    let mut queue: VecDeque<(usize, Option<Id>)> = VecDeque::new();
    let requirements_of = |id: Id| {
        problem.requirements[id]
            .iter()
            .map(move |&rule| (rule, Some(id)))
    };
    for (place, rule) in problem.rules.iter().enumerate() {
        match rule {
            Rule::Subscribed(..) => queue.push_back((place, None)),
            Rule::Stays(id) => {
                chosen.insert(*id);
                queue.extend(requirements_of(*id));
            }
            _ => {}
        }
    }
    let mut picks = Vec::new();
    while let Some((rule, holder)) = queue.pop_front() {
        let (ids, cause) = match (&problem.rules[rule], holder) {
            (Rule::Subscribed(place, ids), _) => (ids.clone(), Cause::Subscription(*place)),
            (
                Rule::Requires {
                    requirement,
                    providers,
                    ..
                },
                Some(holder),
            ) => {
                let holder = &problem.candidates[holder];
                let mut ids = providers.to_vec();
                ids.sort_by_key(|id| rank(&problem.candidates[*id], holder, question));
                let cause = Cause::Requirement(holder.name().to_owned(), requirement.clone());
                (ids, cause)
            }
            _ => continue,
        };
        if ids.iter().any(|id| chosen.contains(id)) {
            continue;
        }
        for id in ids {
            if solver.try_to_choose(id)? {
                chosen.insert(id);
                queue.extend(requirements_of(id));
                let offer = problem.candidates[id].offer().cloned();
                let left_open = problem.left_open.get(&id).cloned().unwrap_or_default();
                picks.extend(offer.map(|offer| Pick {
                    offer,
                    cause,
                    left_open,
                }));
                break;
            }
        }
    }
    Ok(picks)
}

/// OLM prefers an installed provider, and then one from the catalog of the bundle that requires it.
fn rank(provider: &Candidate, holder: &Candidate, question: &Question) -> u8 {
    match provider.offer() {
        None => 0,
        Some(offer) if question.is_preferred.is_some_and(|test| test(offer)) => 1,
        Some(offer)
            if holder
                .offer()
                .is_some_and(|own| own.catalog == offer.catalog) =>
        {
            2
        }
        Some(_) => 3,
    }
}
