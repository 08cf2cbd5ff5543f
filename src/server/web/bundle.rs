//! A bundle's page, and its manifests.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::HeaderMap,
    response::{Html, Response},
};

use super::{
    Shared,
    advice::{Advice, Subject},
    pages::{Frame, bundle_url, code_url, encode, package_url},
    plan::{self, WATCHED},
    question::{self, Question},
    rights::{self, Gain, Role},
};
use crate::{
    catalog::{Bundle, Catalog as _, Channel, Miss, Package, Payload},
    document::to_yaml,
    finding::{Folded, Severity, fold},
    kube::Csv,
    load::examine,
    plan::hop::Right,
};

#[derive(Template)]
#[template(path = "bundle.html")]
struct Page<'a> {
    frame: Frame,
    package: &'a Package,
    bundle: &'a Bundle,
    question: &'a Question,
    /// The served channels that hold it, and the one of them that the page is about.
    channels: Vec<&'a Channel>,
    channel: Option<&'a Channel>,
    csv: Option<&'a Csv>,
    findings: Vec<Folded<'a>>,
    /// There is none if it is in no served channel.
    advice: Option<Advice>,
    roles: Option<Vec<Role>>,
    sensitive: Vec<Right>,
    gains: Vec<Gain>,
    /// Words for the namespaces that the operator watches.
    reach: String,
}

impl Page<'_> {
    fn failing_upgrades(&self) -> usize {
        let olds = self.gains.iter().flat_map(|gain| &gain.olds);
        olds.flat_map(|old| &old.fault)
            .filter(|fault| fault.is_error())
            .count()
    }

    /// Whether OLM v0 gives it a certificate, and with that the rights to check who calls it.
    fn serves_the_api_server(&self) -> bool {
        self.csv.is_some_and(|csv| {
            let mut deployments = csv.deployments();
            deployments.any(|(_, one)| csv.is_called_by_api_server(&one.name))
        })
    }
}

pub async fn page(
    State(site): Shared,
    Path((package, name)): Path<(String, String)>,
    Query(question): Query<Question>,
    request: HeaderMap,
) -> Response {
    let address = site.grpc_address(&request);
    let question = Question {
        from: String::new(),
        ..question.trimmed()
    };
    site.respond_with_plan(move |snapshot, frame| {
        let stored = snapshot.index.stored(&package)?;
        let (package, bundle) = (&stored.package, &stored.whole_bundle(&name)?);
        let mut findings = examine(
            package,
            bundle,
            snapshot.index.findings_about(&package.name)?,
        );
        findings.retain(|finding| finding.severity != Severity::Note);
        findings.sort_by_key(|finding| finding.severity);
        let channels = package.channels_holding(&name);
        let wanted = question.channel().unwrap_or(&package.default_channel);
        let channel = channels.iter().find(|channel| channel.name == wanted);
        let channel = channel.or(channels.first()).copied();
        let advice = channel.map(|channel| {
            let subject = Subject {
                package,
                channel,
                bundle,
                question: &question,
                address: &address,
            };
            Advice::new(snapshot, &subject, &findings)
        });
        let advice = advice.transpose()?;
        let foresight = advice.as_ref().and_then(|one| one.plan.as_ref().ok());
        let reach = foresight.map_or(WATCHED.to_owned(), plan::Foresight::reach);
        let gains = channel.map(|channel| rights::gains(&stored, channel, bundle, question.olm()));
        let csv = package.csv_of(bundle);
        let page = Page {
            frame,
            package,
            bundle,
            question: &question,
            channels,
            channel,
            csv: csv.as_ref().map(|text| &text.view::<Csv>().value),
            findings: fold(&findings),
            advice,
            roles: rights::roles(bundle, &reach),
            sensitive: rights::sensitive(package, bundle),
            gains: gains.transpose()?.unwrap_or_default(),
            reach,
        };
        Ok(Html(page.render()?))
    })
    .await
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
