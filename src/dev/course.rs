//! Decides how the cluster gets from what it has to what an edition holds.

use super::edition::Goal;
use crate::cluster::dev::{OwnCsv, Standing};

#[derive(Debug, PartialEq, Eq)]
pub enum Course {
    /// There is no Subscription.
    Install,
    /// There is one, and OLM has yet to make its CSV.
    Await,
    /// The head is installed as it is in the edition, though it may not be running.
    Keep,
    /// OLM does the rest by itself, starting from the CSV of this name.
    Upgrade(String),
    /// OLM would not notice the change, or has no way to make it.
    Reinstall,
}

/// The CSV of the package that OLM has made last.
pub fn installed<'a>(standing: &'a Standing, goal: &Goal) -> Option<&'a OwnCsv> {
    let mut csvs = standing.csvs.iter();
    csvs.find(|one| !one.is_leaving && one.package == goal.package.name)
}

/// Whether what OLM was last heading for is running.
pub fn is_healthy(standing: &Standing) -> bool {
    let current = standing.subscription.as_ref().map(|one| &one.current_csv);
    let mut csvs = standing.csvs.iter();
    csvs.any(|one| Some(&one.csv.name) == current && one.phase == "Succeeded")
}

/// Whether the head runs, and nothing is left of an earlier version.
pub fn has_arrived(standing: &Standing, goal: &Goal) -> bool {
    let current = standing.subscription.as_ref().map(|one| &one.current_csv);
    Course::of(standing, goal) == Course::Keep
        && current == Some(&goal.head)
        && is_healthy(standing)
        && standing.csvs.iter().all(|one| !one.is_leaving)
}

impl Course {
    pub fn of(standing: &Standing, goal: &Goal) -> Self {
        let Some(subscription) = &standing.subscription else {
            return Self::Install;
        };
        let is_as_served = |one: &OwnCsv| goal.digests.get(&one.csv.name) == Some(&one.digest);
        let is_dependency = |one: &&OwnCsv| !one.is_leaving && one.package != goal.package.name;
        if !standing.csvs.iter().filter(is_dependency).all(is_as_served) {
            return Self::Reinstall;
        }
        match installed(standing, goal) {
            // Somebody has deleted the CSV, and OLM would wait for it for ever.
            None if !subscription.installed_csv.is_empty() => Self::Reinstall,
            None if subscription.starting_csv != goal.head => Self::Reinstall,
            None => Self::Await,
            Some(own) if own.csv.name == goal.head => match is_as_served(own) {
                true => Self::Keep,
                false => Self::Reinstall,
            },
            Some(own) if goal.is_reached_from(&own.csv) => Self::Upgrade(own.csv.name.clone()),
            Some(_) => Self::Reinstall,
        }
    }
}
