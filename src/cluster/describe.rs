//! Puts OLM's objects into the terms of the resolver.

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
    kube::olm::{InstalledCsv, Subscription},
    plan::{self, Operator, Refusal, Request, Resolver},
};

/// The annotation in which OLM keeps the properties of the bundle that a CSV came from.
const PROPERTIES: &str = "operatorframework.io/properties";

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
    let is_replaced = |csv: &Object<InstalledCsv>| {
        let replaces_it = |other: &&Object<InstalledCsv>| {
            other.spec.replaces == csv.name() && other.name() != csv.name()
        };
        csvs.iter().any(replaces_it)
    };
    let current = csvs
        .iter()
        .filter(|csv| !csv.is_copy() && !is_replaced(csv));
    current.map(|csv| operator(csv, subscriptions)).collect()
}

fn operator(csv: &Object<InstalledCsv>, subscriptions: &[&Object<Subscription>]) -> Operator {
    let properties = properties(csv);
    let mut owners = subscriptions
        .iter()
        .filter(|one| one.csv_names().any(|name| name == csv.name()));
    let stated = properties.iter().find_map(|found| match found.meaning() {
        property::Meaning::Package(package) => Some(&package.value.package_name),
        _ => None,
    });
    let package = owners.next().map(|owner| &owner.spec.package).or(stated);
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
    let annotation = csv
        .metadata
        .annotations
        .as_ref()
        .and_then(|all| all.get(PROPERTIES));
    if let Some(Ok(annotated)) = annotation.map(|text| json::parse::<Annotated>(text)) {
        let written = annotated.value.properties.into_iter();
        return written
            .map(|one| Property::new(&one.kind, one.value, Origin::default()))
            .collect();
    }
    let (crds, services) = (&csv.spec.crds, &csv.spec.api_services);
    let mut properties = Vec::new();
    for (kind, crds, services) in [
        (property::GVK, &crds.owned, &services.owned),
        (property::GVK_REQUIRED, &crds.required, &services.required),
    ] {
        let apis = crds
            .iter()
            .map(|crd| crd.api())
            .chain(services.iter().map(|service| service.api()));
        properties.extend(apis.map(|api| Property::api(kind, &api, Origin::default())));
    }
    properties
}

/// A Subscription as the resolver sees it. If the catalogs lack what it follows, it has no catalog,
/// and the refusal says what is missing. `channel` takes the place of its own.
pub fn subscription(
    object: &Subscription,
    channel: Option<&str>,
    operators: &[Operator],
    resolver: &Resolver,
) -> (plan::Subscription, Option<Refusal>) {
    let spec = &object.spec;
    let is_present = |name: &&str| operators.iter().any(|one| one.csv.name == *name);
    let installed = object.csv_names().find(is_present).map(str::to_owned);
    let stated = |text| Some(text).filter(|text: &&str| !text.is_empty());
    let request = Request {
        package: &spec.package,
        channel: channel.or(stated(&spec.channel)),
        version: stated(&spec.starting_csv).filter(|_| installed.is_none()),
        from: None,
    };
    let found = request.find_package(resolver, Some(&spec.source));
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
