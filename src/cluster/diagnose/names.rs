//! What a Subscription asks for that its catalog does not have, and what was probably meant.

use serde_json::json;

use super::{
    between,
    repairs::harmless,
    scene::{Scene, blame},
    subscriptions::missing_catalog,
    trouble::Trouble,
};
use crate::{
    cluster::object::{Object, reference},
    finding::{Code, Finding},
    kube::olm::{Kind, Subscription},
    wording,
};

struct Miss {
    code: Code,
    /// The field of the Subscription's spec that asks for it.
    field: &'static str,
    description: String,
    /// The name that OLM has looked for.
    wanted: String,
}

impl Miss {
    /// Reads what OLM names. It names nothing if the whole catalog is empty or out of reach.
    fn named_in(cause: &str) -> Option<Self> {
        let package = between(cause, "package ", " ").unwrap_or("");
        let miss = |code, field, wanted: &str, description| Self {
            code,
            field,
            description,
            wanted: wanted.to_owned(),
        };
        if let Some(csv) = between(cause, "no operators found with name ", " in channel ") {
            let description = match between(cause, "in channel ", " ").unwrap_or("") {
                "" => format!("a CSV named {csv}"),
                channel => format!("a CSV named {csv} in channel {channel}"),
            };
            return Some(miss(
                Code::UnknownStartingCsv,
                "startingCSV",
                csv,
                description,
            ));
        }
        if let Some(channel) = between(cause, "no operators found in channel ", " of package ") {
            let description = format!("a channel {channel} in package {package}");
            return Some(miss(Code::UnknownChannel, "channel", channel, description));
        }
        let package = between(cause, "no operators found in package ", " in the catalog")?;
        Some(miss(
            Code::UnknownPackage,
            "name",
            package,
            format!("a package named {package}"),
        ))
    }

    fn of_everything() -> Self {
        Self {
            code: Code::UnknownPackage,
            field: "source",
            description: "anything that OLM can install".to_owned(),
            wanted: String::new(),
        }
    }

    /// The names that could stand in the field, if the catalog can be read.
    fn choices(&self, scene: &Scene, subscription: &Subscription) -> Option<Vec<String>> {
        let view = scene.contents.view(scene.name)?;
        let catalog = view.name_for(subscription)?;
        if self.code == Code::UnknownPackage {
            let members = view.catalogs.members().iter();
            let own = members.filter(|one| one.name == catalog || one.name.is_empty());
            return Some(
                own.flat_map(|one| one.catalog.package_names())
                    .flatten()
                    .collect(),
            );
        }
        let (_, package) = view.package_of(subscription)?;
        if self.code == Code::UnknownChannel {
            return Some(
                package
                    .channels
                    .iter()
                    .map(|one| one.name.clone())
                    .collect(),
            );
        }
        let entries = &package.find_channel(subscription.channel()).ok()?.entries;
        Some(entries.iter().map(|one| one.name.clone()).collect())
    }

    fn advise(
        &self,
        scene: &Scene,
        subscription: &Object<Subscription>,
        finding: Finding,
    ) -> Finding {
        let field = self.field;
        let choices = self.choices(scene, subscription).unwrap_or_default();
        let known = match &choices[..] {
            [] if matches!(field, "channel" | "startingCSV") => format!(
                "`olmcat list SOURCE --package {}` shows what there is",
                wording::word(&subscription.spec.package)
            ),
            [] => "`olmcat list SOURCE` shows what there is".to_owned(),
            _ => format!("the catalog has {}", wording::list(&choices)),
        };
        let mut nearest = wording::nearest(&self.wanted, choices.iter().map(String::as_str));
        // The names of versions are all alike, so only one that lacks its prefix shows what was meant.
        nearest.retain(|name| field != "startingCSV" || name.ends_with(&self.wanted));
        let (value, advice) = match (nearest.first(), field) {
            (Some(meant), _) => (
                Some(*meant),
                format!("set spec.{field} to {meant}, if that was meant"),
            ),
            (None, "channel") => (
                None,
                format!("{known}; without spec.channel, OLM follows the default one"),
            ),
            (None, "startingCSV") => (
                None,
                format!("{known}; without spec.startingCSV, OLM installs the newest"),
            ),
            (None, _) => return finding.help(format!("correct spec.{field}; {known}")),
        };
        let patch = scene
            .kubectl
            .patch(subscription, &json!({"spec": {field: value}}));
        finding.fix(advice, harmless(patch))
    }
}

/// The finding is about the Subscription that OLM names, whichever one carries the condition.
pub fn unknown(scene: &Scene, cause: &str) -> Option<Trouble> {
    let name = between(cause, "referenced by subscription ", ",")?;
    let culprit = scene.state.subscriptions.find(scene.name, name);
    let is_catalog_at_fault = culprit.is_some_and(|culprit| {
        scene
            .overview
            .failing_catalogs
            .contains(&culprit.catalog_id())
            || missing_catalog(scene, culprit).is_some()
    });
    let miss = match Miss::named_in(cause) {
        Some(miss) => miss,
        None if is_catalog_at_fault => return None,
        None => Miss::of_everything(),
    };
    let catalog = culprit.map_or("of that Subscription".to_owned(), |culprit| {
        culprit.catalog_id()
    });
    let message = format!(
        "Subscription {}/{name} asks for {}, which the catalog {catalog} does not have",
        scene.name, miss.description
    );
    let finding = Finding::error(miss.code.clone(), message);
    let finding = match culprit {
        Some(culprit) => blame(
            culprit,
            &format!("/spec/{}", miss.field),
            miss.advise(scene, culprit, finding),
        ),
        None => finding
            .help(format!("correct its spec.{}", miss.field))
            .about(reference(Subscription::KIND, scene.name, name)),
    };
    // OLM says that a catalog has nothing for as long as it does not know of that catalog.
    Some(match miss.field {
        "source" => Trouble::patient(finding, scene.prompted_at),
        _ => Trouble::lasting(finding),
    })
}
