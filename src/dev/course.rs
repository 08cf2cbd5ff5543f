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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        catalog::{Catalog, graph::Installed},
        cluster::dev::OwnSubscription,
        testing,
    };

    /// The package `p0` in two versions. Each has the digest `same`, as has a dependency.
    fn goal() -> Goal {
        let entries =
            json!([{"name": "p0.v1.0.0"}, {"name": "p0.v2.0.0", "replaces": "p0.v1.0.0"}]);
        let bundle = |version: &str| {
            let property =
                json!({"type": "olm.package", "value": {"packageName": "p0", "version": version}});
            json!({"schema": "olm.bundle", "package": "p0", "name": format!("p0.v{version}"), "image": "a/b", "properties": [property]})
        };
        let index = testing::index_of([
            json!({"schema": "olm.package", "name": "p0", "defaultChannel": "stable"}),
            json!({"schema": "olm.channel", "package": "p0", "name": "stable", "entries": entries}),
            bundle("1.0.0"),
            bundle("2.0.0"),
        ]);
        let package = index.find_package("p0").unwrap();
        let names = package
            .bundles
            .iter()
            .map(|bundle| &*bundle.name)
            .chain(["helper.v1.0.0"]);
        Goal {
            digests: names
                .map(|name| (name.to_owned(), "same".to_owned()))
                .collect(),
            channel: package.default_channel.clone(),
            head: package.bundles[1].name.clone(),
            package,
        }
    }

    /// The first of the `csvs`, each a name and a digest, is the one that the Subscription has.
    fn standing(csvs: &[(&str, &str)]) -> Standing {
        let own = |(name, digest): &(&str, &str)| {
            let (package, version) = name.split_once(".v").unwrap();
            OwnCsv {
                package: package.to_owned(),
                csv: Installed {
                    name: (*name).to_owned(),
                    version: version.parse().ok(),
                },
                digest: (*digest).to_owned(),
                phase: "Succeeded".to_owned(),
                is_leaving: false,
            }
        };
        let name = csvs[0].0.to_owned();
        Standing {
            subscription: Some(OwnSubscription {
                starting_csv: name.clone(),
                current_csv: name.clone(),
                installed_csv: name,
            }),
            csvs: csvs.iter().map(own).collect(),
            ..Standing::default()
        }
    }

    #[test]
    fn olm_is_left_to_do_what_it_can() {
        let goal = goal();
        let (old, head) = (&*goal.package.bundles[0].name, &*goal.head);
        for (csvs, course) in [
            (&[(head, "same")][..], Course::Keep),
            (&[(head, "same"), ("helper.v1.0.0", "same")], Course::Keep),
            (&[(old, "same")], Course::Upgrade(old.to_owned())),
            (&[(old, "other")], Course::Upgrade(old.to_owned())),
            (&[(head, "other")], Course::Reinstall),
            (&[("p0.v9.0.0", "same")], Course::Reinstall),
            (
                &[(head, "same"), ("helper.v1.0.0", "other")],
                Course::Reinstall,
            ),
            (
                &[(head, "same"), ("dropped.v1.0.0", "same")],
                Course::Reinstall,
            ),
        ] {
            assert_eq!(
                has_arrived(&standing(csvs), &goal),
                course == Course::Keep,
                "{csvs:?}"
            );
            assert_eq!(Course::of(&standing(csvs), &goal), course, "{csvs:?}");
        }
        assert_eq!(Course::of(&Standing::default(), &goal), Course::Install);
    }

    #[test]
    fn a_csv_that_is_missing_is_awaited_only_if_it_has_never_been_there() {
        let goal = goal();
        let mut standing = standing(&[(&goal.head, "same")]);
        standing.csvs.clear();
        assert_eq!(Course::of(&standing, &goal), Course::Reinstall);
        standing
            .subscription
            .as_mut()
            .unwrap()
            .installed_csv
            .clear();
        assert_eq!(Course::of(&standing, &goal), Course::Await);
        standing.subscription.as_mut().unwrap().starting_csv = "p0.v9.0.0".to_owned();
        assert_eq!(Course::of(&standing, &goal), Course::Reinstall);
    }
}
