//! Tells what is under way from what is stuck, by how long it has made no progress.
//!
//! A healthy install passes through states that look like faults, and a stuck one through states
//! that look healthy. So a check only says what it sees and since when, and the verdict is made here.

use std::{collections::HashSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::USUAL_PATIENCE;
use crate::{
    cluster::state::{Clock, State},
    finding::{Code, Finding, Severity},
    wording,
};

/// Objects that are applied together reach the cluster within this time of each other.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// What was refused for a passing reason has been tried several times more after this long.
const RETRY_TIME: Duration = Duration::from_secs(15);

/// Something that is not as it is in a healthy cluster.
pub struct Trouble {
    /// An error names a cause. Anything less names a step that a healthy install takes too.
    pub finding: Finding,
    wait: Wait,
    /// When there was last any progress. Objects that were written by hand may not say.
    since: Option<Timestamp>,
    /// It may take this much longer than usual.
    grace: SignedDuration,
    /// It may have begun a moment ago, though nothing says so.
    is_doubtful: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    /// Its severity does not depend on its age.
    Not,
    /// It is under way, however old it is.
    Always,
    ToSettle,
    ForRetries,
    Patiently,
}

/// How long a trouble may make no progress before it is an error.
#[derive(Clone, Copy)]
pub struct Patience {
    pub with_causes: Duration,
    pub with_steps: Duration,
}

impl From<Duration> for Patience {
    fn from(limit: Duration) -> Self {
        Self {
            with_causes: limit,
            with_steps: limit,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Healthy,
    UnderWay,
    Stuck,
    /// Something that tells whether it is healthy could not be read.
    Unknown,
}

pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// Says what was looked at, such as `1 Subscription, 2 CatalogSources and ...`.
    pub subject: String,
    is_under_way: bool,
    /// Whether nothing says for how long a step has lasted.
    lacks_clock: bool,
    /// Whether a look a few seconds later may find an error gone, or a warning turned into one.
    pub(super) has_doubts: bool,
}

impl Trouble {
    fn new(finding: Finding, wait: Wait, since: Option<Timestamp>) -> Self {
        Self {
            finding,
            wait,
            since,
            grace: SignedDuration::ZERO,
            is_doubtful: false,
        }
    }

    /// OLM does not get past it by itself, and no healthy install shows it.
    pub fn lasting(finding: Finding) -> Self {
        Self::new(finding, Wait::Not, None)
    }

    /// It is not done, but it may be meant to stay so.
    pub fn open_ended(finding: Finding) -> Self {
        Self::new(finding, Wait::Always, None)
    }

    /// A healthy install shows it for a moment at most.
    pub fn settling(finding: Finding, since: Option<Timestamp>) -> Self {
        Self::new(finding, Wait::ToSettle, since)
    }

    /// A healthy install may show it for a while.
    pub fn patient(finding: Finding, since: Option<Timestamp>) -> Self {
        Self::new(finding, Wait::Patiently, since)
    }

    /// For a patient trouble that is not slow, but has been refused in plain words.
    pub fn refused_if(self, is_refused: bool) -> Self {
        let wait = if is_refused {
            Wait::ForRetries
        } else {
            self.wait
        };
        Self { wait, ..self }
    }

    pub fn with_grace(self, grace: SignedDuration) -> Self {
        Self { grace, ..self }
    }

    pub fn doubted_if(self, is_doubtful: bool) -> Self {
        Self {
            is_doubtful,
            ..self
        }
    }

    /// Whether a namespace with only this trouble would exit 0 for good, and not be under way.
    pub fn is_remark(&self) -> bool {
        self.wait == Wait::Not && !self.finding.is_error()
    }

    /// Nothing waits for it, so it never becomes an error.
    pub fn into_remark(self) -> Self {
        Self::lasting(Finding {
            severity: Severity::Warning,
            ..self.finding
        })
    }

    pub fn map(self, change: impl FnOnce(Finding) -> Finding) -> Self {
        let finding = change(self.finding);
        Self { finding, ..self }
    }

    /// Also says whether it is under way.
    fn judge(self, state: &State, patience: Patience) -> (Finding, bool) {
        let mut finding = self.finding;
        let patience = if finding.is_error() {
            patience.with_causes
        } else {
            patience.with_steps
        };
        let limit = match self.wait {
            Wait::Not => return (finding, false),
            Wait::Always => return (finding, true),
            Wait::ToSettle => SETTLING_TIME.min(patience),
            Wait::ForRetries if patience <= USUAL_PATIENCE => RETRY_TIME.min(patience),
            Wait::ForRetries | Wait::Patiently => {
                patience.saturating_add(self.grace.unsigned_abs())
            }
        };
        let Some(since) = self.since else {
            let is_step = !finding.is_error();
            return (finding, is_step);
        };
        let age = state
            .now
            .duration_since(since)
            .max(SignedDuration::ZERO)
            .unsigned_abs();
        let span = wording::span(age.as_secs());
        let is_stuck = age >= limit;
        finding.message += &match (is_stuck, state.clock) {
            (true, _) if finding.is_error() && self.wait == Wait::ToSettle => String::new(),
            (true, Clock::FileDate) => {
                format!("; by the file's date, nothing has moved for {span}")
            }
            (true, _) => format!("; nothing has moved for {span}"),
            (false, Clock::LatestChange) => "; the file does not show for how long".to_owned(),
            (false, _) if finding.is_error() => format!("; after only {span}, this may yet pass"),
            (false, _) => String::new(),
        };
        finding.severity = match (is_stuck, state.clock) {
            (true, _) => Severity::Error,
            (false, Clock::LatestChange) => Severity::Warning,
            (false, _) => finding.severity.max(Severity::Warning),
        };
        if is_stuck && finding.code == Code::Installing {
            finding.code = Code::Stuck;
        }
        (finding, !is_stuck)
    }
}

impl Diagnosis {
    pub(super) fn new(state: &State) -> Self {
        let of_v0 = [
            state.subscriptions.tally(),
            state.catalogs.tally(),
            state.csvs.tally(),
        ];
        let of_v1 = [state.extensions.tally(), state.cluster_catalogs.tally()];
        let has_v1 = state.lacks_v0 || state.extensions.len() + state.cluster_catalogs.len() > 0;
        let has_v0 =
            !has_v1 || state.subscriptions.len() + state.catalogs.len() + state.csvs.len() > 0;
        let tallies = of_v0
            .iter()
            .filter(|_| has_v0)
            .chain(of_v1.iter().filter(|_| has_v1));
        Self {
            lacks_clock: state.clock == Clock::LatestChange,
            ..Self::of(wording::list(tallies), Vec::new())
        }
    }

    /// Of something that has no steps which could be under way.
    pub fn of(subject: String, findings: Vec<Finding>) -> Self {
        Self {
            findings,
            subject,
            is_under_way: false,
            lacks_clock: false,
            has_doubts: false,
        }
    }

    pub(super) fn judge(&mut self, troubles: Vec<Trouble>, state: &State, patience: Patience) {
        // OLM repeats the failure of a namespace on each of its Subscriptions.
        let mut seen = HashSet::new();
        for trouble in troubles {
            let (is_doubtful, settles) = (trouble.is_doubtful, trouble.wait == Wait::ToSettle);
            let (finding, is_under_way) = trouble.judge(state, patience);
            self.is_under_way |= is_under_way;
            self.has_doubts |= is_doubtful && finding.is_error() || settles && is_under_way;
            if seen.insert(finding.message.clone()) {
                self.findings.push(finding);
            }
        }
    }

    pub fn health(&self) -> Health {
        let is_blind = |finding: &&Finding| {
            matches!(finding.code, Code::Forbidden | Code::NotChecked) || finding.left_out
        };
        let (blind, others): (Vec<_>, Vec<_>) = self.findings.iter().partition(is_blind);
        if others.iter().any(|finding| finding.is_error()) {
            Health::Stuck
        } else if self.is_under_way && !self.lacks_clock {
            Health::UnderWay
        } else if self.is_under_way
            || blind
                .iter()
                .any(|one| !one.left_out || one.severity != Severity::Note)
        {
            Health::Unknown
        } else {
            Health::Healthy
        }
    }
}
