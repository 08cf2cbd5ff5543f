//! Asks a SAT solver whether the rules of a problem can all be kept.

use std::{collections::HashMap, rc::Rc};

use batsat::{Callbacks, ClauseKind, Lit, SolverInterface, SolverOpts, lbool};

use super::{
    Error,
    effort::Effort,
    problem::{Id, Problem, Rule},
};

/// What a conflict counts for, beside the length of the clause that the solver learns from it.
const COST_OF_CONFLICT: usize = 100;

pub struct Solver<'a> {
    sat: batsat::Solver<Meter<'a>>,
    /// Each says that the candidate at its place is installed.
    chosen: Vec<Lit>,
    /// Each says that the rule at its place applies, so that the solver can name those in conflict.
    switches: Vec<Lit>,
}

struct Meter<'a> {
    effort: &'a Effort,
    /// A conflict takes longer to find in a larger problem.
    cost_of_size: usize,
}

impl Callbacks for Meter<'_> {
    fn on_new_clause(&mut self, clause: &[Lit], kind: ClauseKind) {
        if matches!(kind, ClauseKind::Learnt) {
            let cost = COST_OF_CONFLICT + self.cost_of_size + clause.len();
            self.effort.add_hard(cost);
        }
    }

    fn stop(&self) -> bool {
        self.effort.is_spent_after(1)
    }
}

impl<'a> Solver<'a> {
    pub fn new(problem: &Problem, effort: &'a Effort) -> Self {
        let meter = Meter {
            effort,
            cost_of_size: problem.candidates.len() / 16,
        };
        let mut solver = Self {
            sat: batsat::Solver::new(SolverOpts::default(), meter),
            chosen: Vec::new(),
            switches: Vec::new(),
        };
        solver.chosen = problem
            .candidates
            .iter()
            .map(|_| solver.literal())
            .collect();
        // Many packages can share a requirement that has many providers, so each list is stated once.
        let mut met = HashMap::new();
        for rule in &problem.rules {
            let switch = solver.literal();
            solver.switches.push(switch);
            solver.add_rule(rule, switch, &mut met);
        }
        solver
    }

    fn literal(&mut self) -> Lit {
        Lit::new(self.sat.new_var_default(), true)
    }

    fn add(&mut self, clause: impl IntoIterator<Item = Lit>) {
        self.sat.add_clause_reuse(&mut clause.into_iter().collect());
    }

    fn literals(&self, ids: &[Id]) -> Vec<Lit> {
        ids.iter().map(|id| self.chosen[*id]).collect()
    }

    fn add_rule(&mut self, rule: &Rule, switch: Lit, met: &mut HashMap<*const [Id], Lit>) {
        match rule {
            Rule::Subscribed(_, ids) => self.add(self.literals(ids).into_iter().chain([!switch])),
            Rule::Stays(id) => self.add([!switch, self.chosen[*id]]),
            Rule::Prohibited(ids) => {
                for bundle in self.literals(ids) {
                    self.add([!switch, !bundle]);
                }
            }
            Rule::Requires {
                bundles, providers, ..
            } => {
                let is_met = *met.entry(Rc::as_ptr(providers)).or_insert_with(|| {
                    let is_met = self.literal();
                    self.add(self.literals(providers).into_iter().chain([!is_met]));
                    is_met
                });
                for bundle in self.literals(bundles) {
                    self.add([!switch, !bundle, is_met]);
                }
            }
            Rule::OneVersion(ids) => self.add_at_most_one(&self.literals(ids), switch),
            Rule::OneProvider(_, packages) => {
                let providers: Vec<Lit> = packages.iter().map(|ids| self.any_of(ids)).collect();
                self.add_at_most_one(&providers, switch);
            }
        }
    }

    /// A literal that holds if one of these candidates is installed.
    fn any_of(&mut self, ids: &[Id]) -> Lit {
        let any = self.literal();
        for bundle in self.literals(ids) {
            self.add([!bundle, any]);
        }
        any
    }

    /// A ladder of helpers keeps the clauses linear. Each holds if some earlier literal does.
    fn add_at_most_one(&mut self, literals: &[Lit], switch: Lit) {
        let mut earlier = self.literal();
        for &literal in literals {
            let so_far = self.literal();
            self.add([!switch, !literal, !earlier]);
            self.add([!literal, so_far]);
            self.add([!earlier, so_far]);
            earlier = so_far;
        }
    }

    fn is_satisfiable(&mut self, assumptions: &[Lit]) -> Result<bool, Error> {
        self.sat.cb().effort.spend(self.chosen.len() / 4)?;
        let outcome = self.sat.solve_limited(assumptions);
        if outcome == lbool::UNDEF {
            return Err(Error::TooHard);
        }
        Ok(outcome == lbool::TRUE)
    }

    /// The places of some of these rules that cannot be kept together, if they cannot all be kept.
    fn conflict_among(&mut self, rules: &[usize]) -> Result<Option<Vec<usize>>, Error> {
        let switches: Vec<Lit> = rules.iter().map(|place| self.switches[*place]).collect();
        if self.is_satisfiable(&switches)? {
            return Ok(None);
        }
        let is_involved = |place: &usize| {
            let switch = self.switches[*place];
            self.sat.unsat_core_contains_lit(!switch)
        };
        Ok(Some(rules.iter().copied().filter(is_involved).collect()))
    }

    /// The places of rules that cannot be kept together, as few as the effort allows. If there are
    /// none, every rule applies from now on.
    pub fn conflict(&mut self) -> Result<Option<Vec<usize>>, Error> {
        let all: Vec<usize> = (0..self.switches.len()).collect();
        let Some(mut rules) = self.conflict_among(&all)? else {
            for switch in self.switches.clone() {
                self.add([switch]);
            }
            return Ok(None);
        };
        for place in rules.clone().into_iter().rev() {
            let mut others = rules.clone();
            others.retain(|other| *other != place);
            if others.len() < rules.len() {
                match self.conflict_among(&others) {
                    Ok(fewer) => rules = fewer.unwrap_or(rules),
                    Err(_) => break,
                }
            }
        }
        Ok(Some(rules))
    }

    /// Installs the candidate for good, if the rules can then still be kept.
    pub fn try_to_choose(&mut self, id: Id) -> Result<bool, Error> {
        let literal = self.chosen[id];
        let fits =
            self.sat.value_lvl_0(literal) != lbool::FALSE && self.is_satisfiable(&[literal])?;
        self.add([if fits { literal } else { !literal }]);
        Ok(fits)
    }
}
