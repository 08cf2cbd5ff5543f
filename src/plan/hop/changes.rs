//! Lists what a hop adds, changes and removes, for a person to read.

use std::{collections::BTreeSet, fmt};

use indexmap::IndexSet;
use k8s_openapi::api::apps::v1::Deployment;
use serde::Serialize;
use serde_json::Value;

use super::Parts;
use crate::{
    json::edit,
    kube::{Manifest, Olm, crd, csv::all_containers, kinds},
    wording,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Add,
    Change,
    Remove,
    /// The new version lacks the object, and OLM does not delete it.
    LeaveBehind,
}

/// Its fields are also those of `-o json`.
#[derive(Clone, Debug, Serialize)]
pub struct ObjectChange {
    pub action: Action,
    pub kind: String,
    pub name: String,
    /// It is empty if there is nothing more to say.
    pub detail: String,
}

/// The words leave out the action.
impl fmt::Display for ObjectChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = match self.action {
            Action::Add | Action::Change => &self.detail,
            Action::Remove => "",
            Action::LeaveBehind => "OLM leaves it in the cluster",
        };
        let colon = if detail.is_empty() { "" } else { ": " };
        write!(f, "{} {}{colon}{detail}", self.kind, self.name)
    }
}

fn change(action: Action, kind: &str, name: &str, detail: String) -> ObjectChange {
    ObjectChange {
        action,
        kind: kind.to_owned(),
        name: name.to_owned(),
        detail,
    }
}

/// It leaves out the kinds of object that the catalog does not show of both bundles.
pub fn between(old: Option<&Parts>, new: &Parts) -> Vec<ObjectChange> {
    let is_shown = |kind: &str| new.shows(kind) && old.is_none_or(|old| old.shows(kind));
    let mut changes = Vec::new();
    for object in new.objects.iter().filter(|object| is_shown(object.kind())) {
        let (action, detail) = match old.and_then(|old| old.counterpart(object)) {
            None => (Action::Add, Vec::from_iter(summary(object)).join(", ")),
            Some(before) => match difference(before, object) {
                Some(detail) => (Action::Change, detail),
                None => continue,
            },
        };
        changes.push(change(action, object.kind(), object.name(), detail));
    }
    for object in old.iter().flat_map(|old| &old.objects) {
        if is_shown(object.kind()) && new.counterpart(object).is_none() {
            let action = if new.leaves_behind(object) {
                Action::LeaveBehind
            } else {
                Action::Remove
            };
            changes.push(change(action, object.kind(), object.name(), String::new()));
        }
    }
    // The CSV describes these as it does the Deployments.
    if is_shown("Deployment") {
        let (before, after) = (old.map(endpoints).unwrap_or_default(), endpoints(new));
        for (action, from, others) in [
            (Action::Add, &after, &before),
            (Action::Remove, &before, &after),
        ] {
            let listed = from.difference(others);
            changes.extend(listed.map(|(kind, name)| change(action, kind, name, String::new())));
        }
    }
    let minimum = |parts: &Parts| {
        parts
            .csv()?
            .spec
            .min_kube_version
            .clone()
            .filter(|text| !text.is_empty() && parts.olm == Olm::V0)
    };
    if let Some(least) = minimum(new).filter(|least| old.and_then(minimum).as_ref() != Some(least))
    {
        let action = if old.is_some() {
            Action::Change
        } else {
            Action::Add
        };
        changes.push(change(
            action,
            kinds::CSV,
            new.name(),
            format!("needs Kubernetes {least} or later"),
        ));
    }
    changes.sort_by(|a, b| (&a.kind, &a.name).cmp(&(&b.kind, &b.name)));
    changes
}

/// The kind and name of each webhook and API service, through which the API server calls the operator.
fn endpoints(parts: &Parts) -> BTreeSet<(String, String)> {
    let Some(csv) = parts.csv() else {
        return BTreeSet::new();
    };
    let webhooks = csv.spec.webhooks.iter();
    let services = csv.spec.api_services.owned.iter();
    webhooks
        .map(|hook| (hook.kind.clone(), hook.generate_name.clone()))
        .chain(services.map(|api| {
            (
                "APIService".to_owned(),
                format!("{}.{}", api.version, api.group),
            )
        }))
        .collect()
}

/// The images of a Deployment, or the versions of a CRD.
fn summary(object: &Manifest) -> IndexSet<String> {
    if object.is_crd() {
        let versions = object.as_crd().value.versions();
        let words = |version: &crd::Version| match (
            version.served,
            version.storage && versions.len() > 1,
        ) {
            (false, _) => format!("{} (not served)", version.name),
            (true, true) => format!("{} (stored)", version.name),
            (true, false) => version.name.clone(),
        };
        versions.iter().map(words).collect()
    } else if object.kind() == "Deployment" {
        let spec = &object.as_any_version::<Deployment>().value.spec;
        let containers = spec.template.spec.iter().flat_map(all_containers);
        containers
            .filter_map(|one| one.image.as_deref())
            .map(with_short_digest)
            .collect()
    } else {
        IndexSet::new()
    }
}

fn with_short_digest(image: &str) -> String {
    const SHOWN: usize = "@sha256:".len() + 12;
    let end = image.find('@').map_or(image.len(), |start| start + SHOWN);
    image[..image.floor_char_boundary(end)].to_owned()
}

fn difference(old: &Manifest, new: &Manifest) -> Option<String> {
    if old.json == new.json {
        return None;
    }
    let (before, after) = (summary(old), summary(new));
    let only_in = |own: &IndexSet<String>, other| Vec::from_iter(own - other).join(", ");
    match (&*only_in(&before, &after), &*only_in(&after, &before)) {
        ("", "") => {}
        ("", gained) => return Some(format!("adds {gained}")),
        (lost, "") => return Some(format!("drops {lost}")),
        (lost, gained) => return Some(format!("{lost} -> {gained}")),
    }
    // Reading two whole schemas would take longer than all the rest of a plan.
    if new.is_crd() {
        return Some(String::new());
    }
    let mut paths = Vec::new();
    let mut values = [old, new].map(|object| object.json.to_value());
    if new.kind() == "Deployment" {
        values.iter_mut().for_each(drop_what_go_adds);
    }
    differing_paths(&values[0], &values[1], "", &mut paths);
    (!paths.is_empty()).then(|| wording::few(paths, "and"))
}

/// OLM writes an installed CSV back with these fields, empty, where its author has left them out.
fn drop_what_go_adds(value: &mut Value) {
    const KEYS: [&str; 4] = ["creationTimestamp", "metadata", "resources", "strategy"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_what_go_adds),
        Value::Object(fields) => {
            fields.values_mut().for_each(drop_what_go_adds);
            fields.retain(|key, own| !(KEYS.contains(&key.as_str()) && edit::is_empty(own)));
        }
        _ => {}
    }
}

fn differing_paths(old: &Value, new: &Value, path: &str, paths: &mut Vec<String>) {
    let is_list_of_labels = [".labels", ".annotations", ".selector"]
        .iter()
        .any(|key| path.ends_with(key));
    match (old, new) {
        _ if old == new => {}
        (Value::Object(before), Value::Object(after)) if !is_list_of_labels => {
            for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
                differing_paths(&old[key], &new[key], &format!("{path}.{key}"), paths);
            }
        }
        _ => paths.push(path.trim_start_matches('.').to_owned()),
    }
}
