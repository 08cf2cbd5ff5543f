//! A package's page, and its icon.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::{HeaderMap, header},
    response::{Html, Response},
};

use super::{
    Shared,
    advice::{Advice, Subject},
    markdown::{is_safe_link, to_html},
    pages::{Frame, bundle_url, code_url, encode, initial, package_url},
    picture::Picture,
    plan,
    question::{self, Question},
};
use crate::{
    catalog::{
        Bundle, Channel, Miss, Overview, Package,
        graph::{Installed, Role, View},
    },
    finding::{Folded, Severity, fold},
    kube::{Csv, data::decode_base64},
    load::examine,
    plan::Verdict,
};

#[derive(Template)]
#[template(path = "package.html")]
struct Page<'a> {
    frame: Frame,
    package: &'a Package,
    question: &'a Question,
    overview: Overview,
    /// It is HTML that can run nothing.
    description: String,
    /// Each link has a name and a URL.
    links: Vec<(&'a str, &'a str)>,
    findings: usize,
    /// Why something of it is not served.
    losses: Vec<Folded<'a>>,
    /// A package that has no channel at all has no graph.
    graph: Option<Graph<'a>>,
    /// There is none for a channel that is not served.
    advice: Option<Advice>,
}

struct Graph<'a> {
    channel: &'a Channel,
    /// Only a served channel has one.
    head: Option<&'a Bundle>,
    from: Option<Installed>,
    picture: Picture,
}

impl Page<'_> {
    /// The page of the channel's head, with the same channel and cluster chosen.
    fn head_url(&self) -> String {
        let url = |graph: &Graph| {
            let page = bundle_url(&self.package.name, &graph.head?.name);
            Some(page + &self.question.in_channel(&graph.channel.name))
        };
        self.graph.as_ref().and_then(url).unwrap_or_default()
    }
}

pub async fn page(
    State(site): Shared,
    Path(name): Path<String>,
    Query(question): Query<Question>,
    request: HeaderMap,
) -> Response {
    let (address, question) = (site.grpc_address(&request), question.trimmed());
    site.respond_with_plan(move |snapshot, frame| {
        let stored = snapshot.index.stored(&name)?;
        let package = &stored.package;
        let channel = channel_to_show(package, question.channel())?;
        let served = channel.and_then(|channel| package.channel(&channel.name));
        let head = served.and_then(|channel| channel.graph().head());
        let head = head
            .map(|head| stored.whole_bundle(&head.name))
            .transpose()?;
        let mut findings = snapshot.index.findings_about(&name)?;
        findings.retain(|finding| finding.severity != Severity::Note);
        let advice = served.zip(head.as_ref()).map(|(channel, bundle)| {
            let subject = Subject {
                package,
                channel,
                bundle,
                question: &question,
                address: &address,
            };
            let of_head = examine(package, bundle, findings.clone());
            Advice::new(snapshot, &subject, &of_head)
        });
        let advice = advice.transpose()?;
        let graph = channel.map(|channel| {
            let from = question.installed();
            let from = from.map(|text| Installed::parse(text, package, channel));
            let foresight = advice.as_ref().and_then(|one| one.plan.as_ref().ok());
            let marks = foresight.map(|plan| plan.marks(&name)).unwrap_or_default();
            let start = from.as_ref().map(|from| &*from.name);
            Graph {
                picture: Picture::new(&View::new(package, channel), start, &marks),
                head: head.as_ref(),
                channel,
                from,
            }
        });

        let csv = head.as_ref().and_then(|head| package.csv_of(head));
        let blank = Csv::default();
        let spec = &csv.as_ref().map_or(&blank, |csv| &csv.view().value).spec;
        let description = question::stated(&spec.description).unwrap_or(&package.description);
        let links = spec.links.iter().map(|link| match link.name.trim() {
            "" => (&*link.url, &*link.url),
            name => (name, &*link.url),
        });
        let page = Page {
            frame,
            package,
            question: &question,
            overview: snapshot.index.overview(&name)?.unwrap_or_default(),
            description: to_html(description),
            links: links.filter(|(_, url)| is_safe_link(url)).collect(),
            findings: findings.len(),
            losses: fold(findings.iter().filter(|finding| finding.left_out)),
            graph,
            advice,
        };
        Ok(Html(page.render()?))
    })
    .await
}

/// The wanted channel, else the default, else any. A channel that cannot be served is shown too,
/// because it is the one most worth looking at.
fn channel_to_show<'a>(
    package: &'a Package,
    wanted: Option<&str>,
) -> Result<Option<&'a Channel>, Miss> {
    let name = wanted.unwrap_or(&package.default_channel);
    match package.all_channels().find(|channel| channel.name == name) {
        Some(channel) => Ok(Some(channel)),
        None if wanted.is_some() => package.find_channel(wanted).map(Some),
        None => Ok(package.all_channels().next()),
    }
}

pub async fn icon(State(site): Shared, Path(name): Path<String>) -> Response {
    site.respond(move |snapshot, _| {
        let icon = snapshot.index.icon(&name)?;
        let Some(bytes) = icon.and_then(|icon| decode_base64(&icon.base64data).ok()) else {
            return Err(Miss("this package has no icon".to_owned()).into());
        };
        // The stated type is often wrong, and could make a browser take the icon for a page.
        let kind = match bytes[..] {
            [0x89, b'P', ..] => "image/png",
            [0xff, 0xd8, ..] => "image/jpeg",
            [b'G', b'I', b'F', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', ..] => "image/webp",
            _ => "image/svg+xml",
        };
        // Opened on its own, an SVG is a document; the sandbox keeps its scripts from running.
        let policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox";
        Ok((
            [
                (header::CONTENT_TYPE, kind),
                (header::CONTENT_SECURITY_POLICY, policy),
            ],
            bytes,
        ))
    })
    .await
}
