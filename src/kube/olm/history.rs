//! What a CSV's latest changes of phase add up to. One look at its phase often shows nothing wrong.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

/// OLM keeps this many changes, and drops the oldest.
const MOST_KEPT: usize = 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Transition {
    phase: String,
    reason: String,
    message: String,
    last_update_time: Option<Time>,
    last_transition_time: Option<Time>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<Transition>")]
pub struct History {
    len: usize,
    pub changed_at: Option<Timestamp>,
    /// Whether its last change was to the phase Installing.
    pub is_installing: bool,
    /// When it last reached a state that it had not been in since its last success. It is unknown
    /// if OLM has dropped that change.
    pub advanced_at: Option<Timestamp>,
    /// How often it has entered the phase Failed since its last success.
    pub failures: usize,
    last_failure: Option<Box<Transition>>,
    /// Whether OLM has applied its Deployments since the last of those failures.
    pub has_applied_since: bool,
    pub relapses: Vec<Relapse>,
}

/// A time that a CSV left the phase Succeeded to be installed again.
#[derive(Debug)]
pub struct Relapse {
    pub time: Timestamp,
    /// How long it had been well.
    pub held: SignedDuration,
    /// The phase that it fell to. A change to its Deployment sends it back without a failure.
    pub phase: String,
    pub reason: String,
}

impl Transition {
    fn time(&self) -> Option<Timestamp> {
        let stated = self.last_update_time.as_ref();
        Some(stated.or(self.last_transition_time.as_ref())?.0)
    }
}

impl From<Vec<Transition>> for History {
    fn from(mut all: Vec<Transition>) -> Self {
        let relapse = |pair: &[Transition]| {
            let (from, to) = (pair[0].time()?, pair[1].time()?);
            let has_left = !["Succeeded", "Replacing", "Deleting"].contains(&&*pair[1].phase);
            (pair[0].phase == "Succeeded" && has_left).then(|| Relapse {
                time: to,
                held: to.duration_since(from),
                phase: pair[1].phase.clone(),
                reason: pair[1].reason.clone(),
            })
        };
        let relapses = all.windows(2).filter_map(relapse).collect();
        let len = all.len();
        let success = all.iter().rposition(|one| one.phase == "Succeeded");
        let streak = all.split_off(success.unwrap_or(0));

        let mut seen = HashSet::new();
        let firsts = streak
            .iter()
            .filter(|one| seen.insert((&one.phase, &one.reason)));
        let advanced_at = firsts.filter_map(Transition::time).max();
        let is_failure = |one: &Transition| one.phase == "Failed";
        let mut since_failure = streak.iter().rev().take_while(|one| !is_failure(one));
        Self {
            len,
            changed_at: streak.last().and_then(Transition::time),
            is_installing: streak.last().is_some_and(|last| last.phase == "Installing"),
            advanced_at: advanced_at.filter(|_| success.is_some() || len < MOST_KEPT),
            failures: streak.iter().filter(|one| is_failure(one)).count(),
            has_applied_since: since_failure.any(|one| one.phase == "Installing"),
            last_failure: streak.into_iter().rfind(is_failure).map(Box::new),
            relapses,
        }
    }
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether OLM may have dropped its oldest changes.
    pub fn is_full(&self) -> bool {
        self.len >= MOST_KEPT
    }

    /// OLM's reason and words for the last failure since the last success.
    pub fn last_failure(&self) -> Option<(&str, &str)> {
        let failure = self.last_failure.as_ref()?;
        Some((&failure.reason, &failure.message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One change each second.
    fn history(phases: &str) -> History {
        let transition = |(phase, second): (&str, i64)| Transition {
            phase: phase.to_owned(),
            last_update_time: Timestamp::from_second(second).ok().map(Time),
            ..Transition::default()
        };
        Vec::from_iter(phases.split_whitespace().zip(0..).map(transition)).into()
    }

    #[test]
    fn to_go_round_is_no_advance() {
        let advanced = |phases: &str| history(phases).advanced_at.map(Timestamp::as_second);
        let round = "Pending InstallReady Failed ";
        assert_eq!(advanced(&round.repeat(4)), Some(2));
        assert_eq!(advanced(&format!("{round} Pending Installing")), Some(4));
        assert_eq!(
            advanced(&format!("{round} Succeeded Failed Pending")),
            Some(5)
        );
        assert_eq!(advanced(&round.repeat(7)), None);
    }

    #[test]
    fn a_success_ends_the_failures_and_a_fall_from_it_is_a_relapse() {
        let found = history("Failed Succeeded Failed Pending Succeeded Failed Installing Failed");
        assert_eq!((found.failures, found.has_applied_since), (2, false));
        assert_eq!(found.relapses.len(), 2);
        assert!(history("Failed Installing").has_applied_since);
        assert!(history("Failed Succeeded").last_failure().is_none());
    }
}
