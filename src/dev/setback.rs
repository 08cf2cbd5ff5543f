//! Decides what becomes of a step that has failed: most are tried again, and told of once.

use std::time::{Duration, Instant};

use super::{Error, Event, Options, Result, Tell};
use crate::wording;

/// A connection that the other side has just closed is no news, so it is told only after this long.
const HICCUP: Duration = Duration::from_secs(1);
/// A request that loses a race for longer than this has another cause.
const LONGEST_RACE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Setback {
    /// Since when steps have been failing.
    since: Option<Instant>,
    /// What the user was told last.
    said: Option<String>,
}

impl Setback {
    /// Gives the error back if the run must end. Only `once` gives up, and a run that was dismissed.
    pub fn endure(&mut self, error: Error, options: Options, tell: Tell) -> Result<()> {
        let age = self.since.get_or_insert_with(Instant::now).elapsed();
        let is_cut_off = error.is_lost_connection();
        if error.is_race() && age < LONGEST_RACE || is_cut_off && age < HICCUP {
            return Ok(());
        }
        let may_pass = is_cut_off && age < options.timeout;
        if error.is_dismissal() || options.once && !may_pass {
            return Err(error);
        }
        let text = wording::with_causes(&error);
        // The words for a lost connection change from one try to the next.
        if self
            .said
            .as_ref()
            .is_none_or(|said| *said != text && !is_cut_off)
        {
            tell(Event::Warning(&format!("{text}; trying again")));
            self.said = Some(text);
        }
        Ok(())
    }

    /// Says whether the user had been told of it.
    pub fn end(&mut self, tell: Tell) -> bool {
        let was_told = std::mem::take(self).said.is_some();
        if was_told {
            tell(Event::Note("That has passed"));
        }
        was_told
    }
}
