//! Gathers every candidate that a question can lead to, and the rules that they must keep.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::{Candidate, Elsewhere, Error, Offer, Question, effort::Effort, providers::Finder};
use crate::{catalog::Requirement, kube::Gvk};

/// What one more candidate counts for, which bounds the memory that a question can take.
const COST_OF_CANDIDATE: usize = 50;

/// A candidate's place in [`Problem::candidates`].
pub type Id = usize;

/// One reason for which a set of candidates can be refused. An explanation has a clause for each.
pub enum Rule {
    /// The Subscription at this place in the question takes one of these, and prefers the first.
    Subscribed(usize, Vec<Id>),
    /// An installed operator without a Subscription stays.
    Stays(Id),
    /// OLM never installs these bundles of one package.
    Prohibited(Vec<Id>),
    /// These bundles of one package need one of the `providers`.
    Requires {
        bundles: Vec<Id>,
        requirement: Requirement,
        providers: Rc<[Id]>,
    },
    /// At most one of these bundles of one package is installed.
    OneVersion(Vec<Id>),
    /// At most one package provides an API. Each inner list has the bundles of one package.
    OneProvider(Gvk, Vec<Vec<Id>>),
}

#[derive(Default)]
pub struct Problem<'a> {
    /// The installed operators come first, in the order of the question.
    pub candidates: Vec<Candidate<'a>>,
    pub rules: Vec<Rule>,
    /// For each candidate, the places of its [`Rule::Requires`] in the order that it states them.
    pub requirements: Vec<Vec<usize>>,
    /// A requirement that OLM cannot read, with its bundle and the cause. One is enough to stop OLM.
    pub invalid: Option<(Id, Requirement, String)>,
    /// The requirements of each candidate that the question leaves to some other catalog.
    pub left_open: HashMap<Id, Vec<Requirement>>,
    ids: HashMap<(usize, String, usize, usize), Id>,
}

impl<'a> Problem<'a> {
    /// `choices` has the offers that each Subscription of the question may take.
    pub fn new(
        question: &Question<'a>,
        choices: Vec<Vec<Offer>>,
        finder: &mut Finder,
        effort: &Effort,
    ) -> Result<Self, Error> {
        let mut problem = Self {
            candidates: question
                .installed
                .iter()
                .map(Candidate::Installed)
                .collect(),
            ..Self::default()
        };
        problem.add_roots(question, choices);
        problem.add_requirements(question, finder, effort)?;
        problem.add_exclusions();
        Ok(problem)
    }

    fn id_of(&mut self, offer: &Offer) -> Id {
        *self.ids.entry(offer.key()).or_insert_with(|| {
            self.candidates.push(Candidate::Offered(offer.clone()));
            self.candidates.len() - 1
        })
    }

    fn add_roots(&mut self, question: &Question, choices: Vec<Vec<Offer>>) {
        let mut orphans: Vec<Id> = (0..question.installed.len()).collect();
        for (place, offers) in choices.iter().enumerate() {
            let mut ids: Vec<Id> = offers.iter().map(|offer| self.id_of(offer)).collect();
            if let Some(current) = question.current_of(&question.subscriptions[place]) {
                orphans.retain(|id| *id != current);
                ids.extend((question.must_upgrade != Some(place)).then_some(current));
            }
            self.rules.push(Rule::Subscribed(place, ids));
        }
        self.rules.extend(orphans.into_iter().map(Rule::Stays));
    }

    /// Each provider becomes a candidate, and its own requirements are added in their turn.
    fn add_requirements(
        &mut self,
        question: &Question,
        finder: &mut Finder,
        effort: &Effort,
    ) -> Result<(), Error> {
        let mut known_providers: HashMap<Requirement, Rc<[Id]>> = HashMap::new();
        let mut known_rules: HashMap<(String, Requirement), usize> = HashMap::new();
        while let Some(candidate) = self.candidates.get(self.requirements.len()).cloned() {
            let id = self.requirements.len();
            self.requirements.push(Vec::new());
            effort.spend(COST_OF_CANDIDATE + candidate.properties().len())?;
            for requirement in candidate.requirements() {
                if !known_providers.contains_key(&requirement) {
                    let found = self.providers_of(id, &requirement, question, finder, effort)?;
                    known_providers.insert(requirement.clone(), found.into());
                }
                let providers = known_providers[&requirement].clone();
                let is_left_open = match (question.elsewhere, &requirement) {
                    (Elsewhere::Nothing, _) => false,
                    (Elsewhere::Unknown, Requirement::Package { name, .. }) => {
                        finder.known_offers(name).next().is_none()
                    }
                    _ => true,
                };
                if providers.is_empty() && is_left_open {
                    self.left_open.entry(id).or_default().push(requirement);
                    continue;
                }
                let key = (candidate.package().to_owned(), requirement.clone());
                let place = *known_rules.entry(key).or_insert(self.rules.len());
                match self.rules.get_mut(place) {
                    Some(Rule::Requires { bundles, .. }) => bundles.push(id),
                    _ => self.rules.push(Rule::Requires {
                        bundles: vec![id],
                        requirement,
                        providers,
                    }),
                }
                self.requirements[id].push(place);
            }
        }
        Ok(())
    }

    /// The installed operators that meet a requirement of `holder`, and then the offers that do.
    fn providers_of(
        &mut self,
        holder: Id,
        requirement: &Requirement,
        question: &Question,
        finder: &mut Finder,
        effort: &Effort,
    ) -> Result<Vec<Id>, Error> {
        let providers = match finder.providers(requirement, effort)? {
            Ok(providers) => providers,
            Err(cause) => {
                let invalid = (holder, requirement.clone(), cause);
                self.invalid.get_or_insert(invalid);
                return Ok(Vec::new());
            }
        };
        let meets = |id: &Id| {
            providers
                .predicate
                .is_passed_by(&self.candidates[*id], effort)
        };
        let mut ids: Vec<Id> = (0..question.installed.len()).filter(meets).collect();
        ids.extend(providers.offers.iter().map(|offer| self.id_of(offer)));
        effort.spend(ids.len())?;
        Ok(ids)
    }

    fn add_exclusions(&mut self) {
        let mut packages: BTreeMap<&str, Vec<Id>> = BTreeMap::new();
        let mut apis: BTreeMap<&Gvk, BTreeMap<&str, Vec<Id>>> = BTreeMap::new();
        for (id, candidate) in self.candidates.iter().enumerate() {
            packages.entry(candidate.package()).or_default().push(id);
            for api in candidate.provided_apis() {
                let providers = apis.entry(api).or_default();
                providers.entry(candidate.package()).or_default().push(id);
            }
        }
        for ids in packages.into_values() {
            let mut prohibited = ids.clone();
            prohibited.retain(|id| self.candidates[*id].is_prohibited());
            if !prohibited.is_empty() {
                self.rules.push(Rule::Prohibited(prohibited));
            }
            if ids.len() > 1 {
                self.rules.push(Rule::OneVersion(ids));
            }
        }
        // Two versions of one package exclude each other already.
        for (api, providers) in apis.into_iter().filter(|(_, found)| found.len() > 1) {
            let providers = providers.into_values().collect();
            self.rules.push(Rule::OneProvider(api.clone(), providers));
        }
    }
}
