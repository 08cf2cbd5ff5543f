//! Says in a few clauses why nothing fits, where OLM prints one for each version that it looked at.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;

use super::{
    Candidate, Question,
    problem::{Id, Problem, Rule},
    providers::Finder,
};
use crate::{
    catalog::Requirement,
    finding::{Code, Finding},
    wording,
};

const MOST_CLAUSES: usize = 8;

/// Why OLM finds no resolution.
pub struct Conflict {
    /// It lies at the first requirement that plays a part.
    pub finding: Finding,
    pub requirement: Option<Requirement>,
}

impl Conflict {
    /// `lead` says what follows from the conflict.
    pub fn led_by(self, lead: &str) -> Finding {
        Finding {
            message: format!("{lead}: {}", self.finding.message),
            ..self.finding
        }
    }
}

/// OLM gives up on the whole namespace as soon as it meets such a requirement.
pub fn invalid(holder: &Candidate, requirement: &Requirement, cause: &str) -> Conflict {
    let message = format!(
        "{} requires {requirement}, which OLM cannot read ({cause}), so it resolves nothing that can lead to that bundle",
        holder.name()
    );
    let finding = Finding::error(Code::InvalidDependency, message)
        .help("correct the dependency, or take the bundle out of the catalog");
    blame(finding, Some((holder, requirement)))
}

/// `places` are those of the rules that cannot be kept together.
pub fn conflict(
    problem: &Problem,
    places: &[usize],
    question: &Question,
    finder: &Finder,
) -> Conflict {
    let rules = places.iter().map(|place| &problem.rules[*place]).collect();
    let (rules, reached) = in_order_of_telling(rules);
    let teller = Teller {
        problem,
        question,
        finder,
        reached,
    };
    let roots = rules.iter().filter(|rule| is_root(rule)).count();
    let clause = |rule: &&Rule| teller.clause(rule, roots > 1);
    let mut clauses: Vec<String> = rules.iter().filter_map(clause).collect();
    if clauses.len() > MOST_CLAUSES {
        let more = clauses.split_off(MOST_CLAUSES - 1).len();
        clauses.push(format!("and {more} more rules play a part"));
    }

    let has = |test: fn(&Rule) -> bool| rules.iter().any(|rule| test(rule));
    let excludes = has(|rule| matches!(rule, Rule::OneVersion(_) | Rule::OneProvider(..)));
    let requires = has(|rule| matches!(rule, Rule::Requires { .. }));
    let (code, help) = if excludes && has(|rule| matches!(rule, Rule::Stays(_))) {
        let help = "delete that CSV, and OLM installs what it needs; its custom resources stay";
        (Code::OrphanCsv, help)
    } else if excludes {
        let help = "widen a range, give each API one owner, or use separate namespaces";
        (Code::DependencyConflict, help)
    } else if requires {
        let help =
            "add it to the catalog; if another catalog has it, name that with `plan --catalog`";
        (Code::UnmetDependency, help)
    } else {
        (Code::ResolutionFailed, "choose another version")
    };
    let first_requirement = rules.iter().find_map(|rule| match rule {
        Rule::Requires {
            bundles,
            requirement,
            ..
        } => Some((teller.among(bundles).next()?, requirement)),
        _ => None,
    });
    let finding = Finding::error(code, clauses.join("; ")).help(help);
    blame(finding, first_requirement)
}

fn blame(mut finding: Finding, place: Option<(&Candidate, &Requirement)>) -> Conflict {
    if let Some((holder, requirement)) = place {
        let origin = holder
            .offer()
            .map(|offer| offer.bundle().origin_of_requirement(requirement));
        finding = finding
            .at(origin.unwrap_or_default())
            .in_package(holder.package())
            .in_bundle(holder.name());
    }
    Conflict {
        finding,
        requirement: place.map(|(_, requirement)| requirement.clone()),
    }
}

fn is_root(rule: &Rule) -> bool {
    matches!(rule, Rule::Subscribed(..) | Rule::Stays(_))
}

/// Puts each requirement after the rule that leads to its bundle, and the exclusions last. It also
/// gives the candidates that the rules lead to, since only those are worth naming.
fn in_order_of_telling(mut untold: Vec<&Rule>) -> (Vec<&Rule>, HashSet<Id>) {
    let mut told = Vec::new();
    let mut reached = HashSet::new();
    loop {
        let next = untold.iter().enumerate().find_map(|(place, rule)| {
            let leads_to: &[Id] = match rule {
                Rule::Subscribed(_, ids) => ids,
                Rule::Stays(id) => std::slice::from_ref(id),
                Rule::Requires {
                    bundles, providers, ..
                } if bundles.iter().any(|id| reached.contains(id)) => providers,
                _ => return None,
            };
            Some((place, leads_to))
        });
        let Some((place, leads_to)) = next else {
            told.extend(untold);
            return (told, reached);
        };
        reached.extend(leads_to.iter().copied());
        told.push(untold.remove(place));
    }
}

struct Teller<'a> {
    problem: &'a Problem<'a>,
    question: &'a Question<'a>,
    finder: &'a Finder<'a>,
    reached: HashSet<Id>,
}

impl Teller<'_> {
    fn among(&self, ids: &[Id]) -> impl Iterator<Item = &Candidate<'_>> {
        let reached = ids.iter().filter(|id| self.reached.contains(id));
        reached.map(|id| &self.problem.candidates[*id])
    }

    /// A bundle is a candidate once for each of its channels, and is named only once.
    fn names(&self, ids: &[Id]) -> Vec<&str> {
        let names: IndexSet<&str> = self.among(ids).map(Candidate::name).collect();
        names.into_iter().collect()
    }

    /// The names, and the form of the verb that goes with their number.
    fn subject(&self, ids: &[Id], verb: &str) -> String {
        let names = self.names(ids);
        let ending = if names.len() == 1 { "s" } else { "" };
        format!("{} {verb}{ending}", wording::few(names, "and"))
    }

    /// A lone Subscription goes without saying.
    fn clause(&self, rule: &Rule, has_several_roots: bool) -> Option<String> {
        Some(match rule {
            Rule::Subscribed(place, ids) if has_several_roots => format!(
                "the Subscription to {} takes {}",
                self.question.subscriptions[*place].package,
                wording::few(self.names(ids), "or")
            ),
            Rule::Subscribed(..) => return None,
            Rule::Stays(id) => format!(
                "{} is installed without a Subscription, so it stays",
                self.problem.candidates[*id].name()
            ),
            Rule::Prohibited(ids) => format!(
                "OLM never installs {}, because of the property olm.deprecated",
                wording::few(self.names(ids), "or")
            ),
            Rule::Requires {
                bundles,
                requirement,
                providers,
            } => {
                let outcome = match providers[..] {
                    [] => format!("no catalog offers{}", self.nearest(requirement)),
                    _ => format!("only {}", self.subject(providers, "meet")),
                };
                let subject = self.subject(bundles, "require");
                format!("{subject} {requirement}, which {outcome}")
            }
            Rule::OneVersion(ids) => format!(
                "only one version of {} can be installed",
                self.problem.candidates[ids[0]].package()
            ),
            Rule::OneProvider(api, packages) => {
                let involved = packages.iter().filter_map(|ids| self.among(ids).next());
                let names = wording::few(involved.map(Candidate::package), "and");
                format!("{names} each provide the API {api}, which only one operator may")
            }
        })
    }

    /// Says which versions there are of a package that is required in others.
    fn nearest(&self, requirement: &Requirement) -> String {
        let Requirement::Package { name, .. } = requirement else {
            return String::new();
        };
        let offers = self.finder.known_offers(name);
        let versions: BTreeSet<_> = offers.map(|offer| &offer.bundle().version).collect();
        if versions.is_empty() {
            return String::new();
        }
        let newest_first = versions.iter().rev().map(ToString::to_string);
        format!(" (OLM can choose {})", wording::few(newest_first, "or"))
    }
}
