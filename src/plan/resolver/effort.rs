//! Bounds the work of a resolver, so that a catalog which is hard to resolve cannot cause a hang.
//!
//! Work is counted and not timed, so that the outcome is the same on every machine. A large catalog
//! may take any number of easy questions, so only hard work counts towards the limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::Error;

/// One unit is about one decision of the solver. The limit takes a few seconds to reach.
const LIMIT: usize = 10_000_000;
/// The plain work of one question is hard work from here on.
const ALLOWANCE: usize = 1_000_000;

/// The work on one question.
#[derive(Default)]
pub struct Effort {
    plain: AtomicUsize,
    /// All the questions to one resolver share this.
    hard: Arc<AtomicUsize>,
}

impl Effort {
    pub fn of_next_question(&self) -> Self {
        Self {
            plain: AtomicUsize::new(0),
            hard: self.hard.clone(),
        }
    }

    /// Counts work that an ordinary catalog has little of.
    pub fn add_hard(&self, units: usize) {
        self.hard.fetch_add(units, Relaxed);
    }

    /// Counts work, and says whether there has been too much.
    pub fn is_spent_after(&self, units: usize) -> bool {
        if self.plain.fetch_add(units, Relaxed) + units > ALLOWANCE {
            self.add_hard(units);
        }
        self.hard.load(Relaxed) > LIMIT
    }

    /// Counts work, and fails if there has been too much.
    pub fn spend(&self, units: usize) -> Result<(), Error> {
        if self.is_spent_after(units) {
            return Err(Error::TooHard);
        }
        Ok(())
    }
}
