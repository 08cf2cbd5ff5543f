//! A package's page, and its icon.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::header,
    response::{Html, Response},
};
use serde::Deserialize;

use super::{
    Shared,
    markdown::{is_safe_link, to_html},
    pages::{Frame, bundle_url, encode, initial, package_url},
    picture::Picture,
};
use crate::{
    catalog::{
        Catalog, Channel, Miss, Overview, Package,
        graph::{End, Installed, Role, Step, Upgrades, View},
    },
    finding::Severity,
    kube::{Csv, data::decode_base64},
};

/// What the visitor has picked: a channel, and an installed version to show the upgrade from.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Choice {
    pub channel: Option<String>,
    from: Option<String>,
}

#[derive(Template)]
#[template(path = "package.html")]
struct Page<'a> {
    frame: Frame,
    package: &'a Package,
    overview: Overview,
    /// It is HTML that can run nothing.
    description: String,
    /// Each link has a name and a URL.
    links: Vec<(&'a str, &'a str)>,
    findings: usize,
    /// A package that has no channel at all has no graph.
    graph: Option<Graph<'a>>,
}

struct Graph<'a> {
    channel: &'a Channel,
    from: Option<Installed>,
    steps: Vec<Step<'a>>,
    end: End,
    picture: Picture,
}

pub async fn page(
    State(site): Shared,
    Path(name): Path<String>,
    Query(choice): Query<Choice>,
) -> Response {
    site.respond(move |snapshot, frame| {
        let index = &snapshot.index;
        let package = index.find_package(&name)?;
        let mut csv = None;
        if let Some(head) = package.default_head() {
            csv = package.csv_of(&index.whole_bundle(&name, &head.name)?);
        }
        let blank = Csv::default();
        let spec = &csv.as_ref().map_or(&blank, |csv| &csv.view().value).spec;
        let description = match spec.description.as_str() {
            "" => &package.description,
            own => own,
        };
        let links = spec.links.iter().map(|link| match link.name.as_str() {
            "" => ("Link", &*link.url),
            name => (name, &*link.url),
        });
        let channel = channel_to_show(&package, choice.channel.as_deref())?;
        let mut findings = index.findings_of(&name)?;
        findings.retain(|finding| finding.severity != Severity::Note);
        let page = Page {
            frame,
            package: &package,
            overview: index.overview(&name)?.unwrap_or_default(),
            description: to_html(description),
            links: links.filter(|(_, url)| is_safe_link(url)).collect(),
            findings: findings.len(),
            graph: channel.map(|channel| graph(&package, channel, choice.from.as_deref())),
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

fn graph<'a>(package: &'a Package, channel: &'a Channel, from: Option<&str>) -> Graph<'a> {
    let from = from
        .filter(|text| !text.is_empty())
        .map(|text| Installed::parse(text, package, channel));
    let (steps, end) = match &from {
        Some(from) => Upgrades::new(package, channel).path(from),
        None => (Vec::new(), End::Head),
    };
    let path: Vec<&str> = from
        .iter()
        .map(|from| &*from.name)
        .chain(steps.iter().map(|step| &*step.entry.name))
        .collect();
    Graph {
        picture: Picture::new(&View::new(package, channel), &path),
        channel,
        from,
        steps,
        end,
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
