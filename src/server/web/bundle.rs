//! A bundle's page, and its manifests.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::{HeaderMap, header, uri::Authority},
    response::{Html, Response},
};
use k8s_openapi::api::rbac::v1::PolicyRule;

use super::{
    Shared,
    package::Choice,
    pages::{Frame, bundle_url, encode, package_url},
};
use crate::{
    catalog::{Bundle, Catalog as _, Channel, Miss, Package},
    convert::subscription::{CatalogLocation, Installation, Pulling},
    document::to_yaml,
    finding::{Folded, Severity, fold},
    install::Placement,
    json::Decoded,
    kube::Csv,
    load::examine,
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
    findings: Vec<Folded<'a>>,
    /// Each rule has its account, scope, resources and verbs.
    rules: Vec<[String; 4]>,
    /// The YAML that installs the bundle, or why there is none.
    subscription: Result<String, String>,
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
        let stored = snapshot.index.stored(&package)?;
        let bundle = stored.whole_bundle(&name)?;
        let package = stored.package;
        let mut findings = examine(
            &package,
            &bundle,
            snapshot.index.findings_of(&package.name)?,
        );
        findings.retain(|finding| finding.severity != Severity::Note);
        findings.sort_by_key(|finding| finding.severity);
        let csv = package.csv_of(&bundle);
        let decoded_csv = csv.as_ref().map(|text| text.view::<Csv>());
        let csv = decoded_csv.map(|decoded| &decoded.value);
        let channels = package.channels_holding(&name);
        let wanted = choice.channel.as_ref().unwrap_or(&package.default_channel);
        let subscription = match channels
            .iter()
            .find(|channel| channel.name == *wanted)
            .or(channels.first())
        {
            Some(channel) => subscription(&package, channel, &bundle, decoded_csv, &address),
            None => Err("it is in no channel that is served".to_owned()),
        };
        let page = Page {
            frame,
            package: &package,
            bundle: &bundle,
            channels,
            provides: bundle.provided_apis().map(|api| api.to_string()).collect(),
            requires: bundle.requirements().map(|one| one.to_string()).collect(),
            modes: csv.map_or_else(Vec::new, Csv::install_modes),
            min_kube_version: csv
                .and_then(|csv| csv.spec.min_kube_version.as_deref())
                .unwrap_or(""),
            findings: fold(&findings),
            rules: csv.map_or_else(Vec::new, rules),
            subscription,
        };
        Ok(Html(page.render()?))
    })
    .await
}

/// The YAML that installs this bundle from the server at `address`, or why there is none.
fn subscription(
    package: &Package,
    channel: &Channel,
    bundle: &Bundle,
    csv: Option<&Decoded<Csv>>,
    address: &str,
) -> Result<String, String> {
    let Some(csv) = csv else {
        return Err("the catalog does not say which install modes it supports".to_owned());
    };
    let namespace = csv.value.default_namespace(&package.name);
    let is_head = channel
        .graph()
        .head()
        .is_some_and(|head| head.name == bundle.name);
    let subscription = Installation {
        catalog: CatalogLocation::Address(address),
        pulling: Pulling::default(),
        package: &package.name,
        channel: &channel.name,
        pinned: (!is_head).then_some(&bundle.name),
        placement: Placement::new(csv, namespace, &[]).map_err(|error| error.to_string())?,
    };
    let objects = subscription
        .objects_to_print()
        .map_err(|error| error.to_string())?;
    let documents: Vec<String> = objects.iter().map(to_yaml).collect();
    Ok(documents.join("---\n"))
}

fn rules(csv: &Csv) -> Vec<[String; 4]> {
    let install = &csv.spec.install.spec;
    let mut rules = Vec::new();
    for (permissions, scope) in [
        (&install.cluster_permissions, "cluster"),
        (&install.permissions, "namespace"),
    ] {
        for permission in permissions {
            for rule in permission.rules() {
                let account = permission.service_account_name.clone();
                rules.push([
                    account,
                    scope.to_owned(),
                    resources(rule),
                    rule.verbs.join(", "),
                ]);
            }
        }
    }
    rules
}

/// What a rule applies to, such as `deployments in apps, named web`.
fn resources(rule: &PolicyRule) -> String {
    let mut text = String::new();
    for (lead, names) in [
        ("", &rule.resources),
        ("", &rule.non_resource_urls),
        (" in ", &rule.api_groups),
        (", named ", &rule.resource_names),
    ] {
        let names = names.as_deref().unwrap_or(&[]).join(", ");
        if !names.is_empty() {
            text.extend([lead, &names]);
        }
    }
    text
}

pub async fn manifest(
    State(site): Shared,
    Path((package, name, place)): Path<(String, String, usize)>,
) -> Response {
    site.respond(move |snapshot, _| {
        let bundle = snapshot.index.whole_bundle(&package, &name)?;
        let manifest = bundle
            .manifests
            .get(place)
            .ok_or_else(|| Miss(format!("{name} has no such manifest")))?;
        Ok(to_yaml(&manifest.json.to_value()))
    })
    .await
}
