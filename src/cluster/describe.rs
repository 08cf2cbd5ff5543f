//! Puts OLM's objects into the terms of the resolver.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::object::Object;
use crate::{
    catalog::{
        Property,
        graph::Installed,
        property::{self, Written},
    },
    finding::Origin,
    json,
    kube::olm::{InstalledCsv, Kind, Subscription, marks},
    plan::{self, Operator, Refusal, Request, Resolver},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotated {
    properties: Vec<Written>,
}

/// The operators of one namespace. A CSV that another one is replacing is left out, as it soon will be.
pub fn operators(
    csvs: &[&Object<InstalledCsv>],
    subscriptions: &[&Object<Subscription>],
) -> Vec<Operator> {
    let successors = csvs.iter().filter(|csv| csv.spec.replaces != csv.name());
    let replaced = HashSet::<&str>::from_iter(successors.map(|csv| &*csv.spec.replaces));
    let mut owners = HashMap::new();
    for subscription in subscriptions.iter().rev() {
        owners.extend(
            subscription
                .csv_names()
                .map(|name| (name, &***subscription)),
        );
    }
    let current = csvs
        .iter()
        .filter(|csv| !csv.is_copy() && !replaced.contains(csv.name()));
    current
        .map(|csv| operator(csv, owners.get(csv.name()).copied()))
        .collect()
}

pub fn operator(csv: &Object<InstalledCsv>, owner: Option<&Subscription>) -> Operator {
    let properties = properties(csv);
    let stated = properties.iter().find_map(|found| match found.meaning() {
        property::Meaning::Package(package) => Some(&package.value.package_name),
        _ => None,
    });
    let package = owner.map(|owner| &owner.spec.package).or(stated);
    Operator {
        package: package.cloned().unwrap_or_default(),
        csv: Installed {
            name: csv.name().to_owned(),
            version: csv.spec.version.parse().ok(),
        },
        properties,
    }
}

/// A CSV that came from no catalog has only the APIs that it owns and requires.
fn properties(csv: &InstalledCsv) -> Vec<Property> {
    let annotation = csv.annotation(marks::PROPERTIES);
    if let Some(Ok(annotated)) = annotation.map(json::parse::<Annotated>) {
        let written = annotated.value.properties.into_iter();
        return written
            .map(|one| Property::new(&one.kind, one.value, Origin::default()))
            .collect();
    }
    let mut properties = Vec::new();
    for (kind, apis) in [
        (property::GVK, &csv.spec.provided_apis),
        (property::GVK_REQUIRED, &csv.spec.required_apis),
    ] {
        properties.extend(
            apis.iter()
                .map(|api| Property::api(kind, api, Origin::default())),
        );
    }
    properties
}

/// A Subscription as the resolver sees it. If the catalogs lack what it follows, it has no catalog,
/// and the refusal says what is missing. `catalog` is the name that its CatalogSource has among them,
/// and `channel` takes the place of its own.
pub fn subscription(
    object: &Subscription,
    catalog: &str,
    channel: Option<&str>,
    operators: &[Operator],
    resolver: &Resolver,
) -> (plan::Subscription, Option<Refusal>) {
    let spec = &object.spec;
    let is_present = |name: &&str| operators.iter().any(|one| one.csv.name == *name);
    let installed = object.csv_names().find(is_present).map(str::to_owned);
    let request = Request {
        package: &spec.package,
        channel: channel.or(object.channel()),
        version: Some(&*spec.starting_csv).filter(|name| !name.is_empty() && installed.is_none()),
        from: None,
    };
    let found = request.find_package(resolver, Some(catalog));
    match found.and_then(|(catalog, package)| request.subscription(catalog, &package)) {
        Ok(found) => {
            let channel = request.channel.map(str::to_owned);
            (
                plan::Subscription {
                    channel,
                    installed,
                    ..found
                },
                None,
            )
        }
        Err(refusal) => {
            let package = spec.package.clone();
            (
                plan::Subscription {
                    package,
                    installed,
                    ..Default::default()
                },
                Some(refusal),
            )
        }
    }
}
