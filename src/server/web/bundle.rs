//! A bundle's page, and its manifests.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::{HeaderMap, header, uri::Authority},
    response::{Html, Response},
};
use serde_json::Value;

use super::{
    Shared,
    package::Choice,
    pages::{Frame, bundle_url, encode, package_url},
};
use crate::{
    catalog::{Bundle, Channel, Miss, Package, ValueExt, csv, suggest},
    convert::{
        subscription::{Catalog, Subscription},
        to_plain::Placement,
    },
    document::to_yaml,
    load::Snapshot,
};

#[derive(Template)]
#[template(path = "bundle.html")]
struct Page<'a> {
    frame: Frame,
    package: &'a Package,
    bundle: &'a Bundle,
    channels: Vec<&'a Channel>,
    provides: Vec<String>,
    requires: Vec<String>,
    modes: Vec<&'a str>,
    min_kube_version: &'a str,
    /// Account, scope, resources and verbs.
    rules: Vec<[String; 4]>,
    /// The YAML, or why there is none.
    subscription: Result<String, String>,
}

fn find(snapshot: &Snapshot, package: &str, name: &str) -> anyhow::Result<(Package, Bundle)> {
    let package = snapshot
        .index
        .package(package, |bundle| bundle.name == name)?;
    let hint = || suggest::hint(name, package.bundles.iter().map(|bundle| &*bundle.name));
    let bundle = package
        .all_bundles()
        .find(|bundle| bundle.name == name)
        .cloned();
    let bundle = bundle.ok_or_else(|| {
        Miss(format!(
            "package {} has no bundle {name:?}{}",
            package.name,
            hint()
        ))
    })?;
    Ok((package, bundle))
}

pub async fn page(
    State(site): Shared,
    Path((package, name)): Path<(String, String)>,
    Query(choice): Query<Choice>,
    request: HeaderMap,
) -> Response {
    let host = request
        .get(header::HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let address = format!(
        "{}:{}",
        host.as_ref().map_or("localhost", Authority::host),
        site.grpc_port
    );
    site.respond(move |snapshot, frame| {
        let (package, bundle) = find(snapshot, &package, &name)?;
        let csv = package.csv_of(&bundle);
        let csv = csv.as_ref().map_or(&Value::Null, |csv| csv.outline());
        let channels: Vec<&Channel> = package
            .channels
            .iter()
            .filter(|channel| channel.entries.iter().any(|entry| entry.name == name))
            .collect();
        let wanted = choice.channel.as_ref().unwrap_or(&package.default_channel);
        let subscription = match channels
            .iter()
            .find(|channel| channel.name == *wanted)
            .or(channels.first())
        {
            Some(channel) => subscription(&package, channel, &bundle, csv, &address)
                .map_err(|error| error.to_string()),
            None => Err("it is in no channel that is served".to_owned()),
        };
        let constraints = bundle.constraints().map(|found| found.value.clone());
        let page = Page {
            frame,
            package: &package,
            bundle: &bundle,
            channels,
            provides: bundle.provided_apis().map(|api| api.to_string()).collect(),
            requires: bundle
                .properties
                .iter()
                .filter_map(|found| Some(found.requirement()?.to_string()))
                .chain(constraints)
                .collect(),
            modes: csv::install_modes(csv),
            min_kube_version: csv["spec"]["minKubeVersion"].text(),
            rules: rules(csv),
            subscription,
        };
        Ok(Html(page.render()?))
    })
    .await
}

fn subscription(
    package: &Package,
    channel: &Channel,
    bundle: &Bundle,
    csv: &Value,
    address: &str,
) -> anyhow::Result<String> {
    anyhow::ensure!(
        !csv.is_null(),
        "the catalog does not say which install modes it supports"
    );
    let namespace = csv::default_namespace(&package.name, csv);
    let is_head = channel
        .graph()
        .head()
        .is_some_and(|head| head.name == bundle.name);
    let subscription = Subscription {
        catalog: Catalog::Address(address),
        package: &package.name,
        channel: &channel.name,
        pinned: (!is_head).then_some(&bundle.name),
        placement: Placement::new(csv, &namespace, &[])?,
    };
    Ok(subscription.objects().each_ref().map(to_yaml).join("---\n"))
}

fn rules(csv: &Value) -> Vec<[String; 4]> {
    let words = |list: &Value| {
        list.items()
            .iter()
            .map(ValueExt::text)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut rules = Vec::new();
    for (list, scope) in [
        ("clusterPermissions", "cluster"),
        ("permissions", "namespace"),
    ] {
        for permission in csv["spec"]["install"]["spec"][list].items() {
            rules.extend(permission["rules"].items().iter().map(|rule| {
                let groups = Some(words(&rule["apiGroups"]))
                    .filter(|groups| !groups.is_empty())
                    .map(|groups| format!(" in {groups}"));
                let names = Some(words(&rule["resourceNames"]))
                    .filter(|names| !names.is_empty())
                    .map(|names| format!(", named {names}"));
                let resources = [
                    words(&rule["resources"]),
                    words(&rule["nonResourceURLs"]),
                    groups.unwrap_or_default(),
                    names.unwrap_or_default(),
                ]
                .concat();
                [
                    permission["serviceAccountName"].text().to_owned(),
                    scope.to_owned(),
                    resources,
                    words(&rule["verbs"]),
                ]
            }));
        }
    }
    rules
}

pub async fn manifest(
    State(site): Shared,
    Path((package, name, place)): Path<(String, String, usize)>,
) -> Response {
    site.respond(move |snapshot, _| {
        let (_, bundle) = find(snapshot, &package, &name)?;
        let manifest = bundle
            .manifests
            .get(place)
            .ok_or_else(|| Miss(format!("{name} has no such manifest")))?;
        Ok(to_yaml(&manifest.json.to_value()))
    })
    .await
}
