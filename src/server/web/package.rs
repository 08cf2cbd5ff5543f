//! A package's page, and its icon.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::header,
    response::{Html, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

use super::{
    Shared,
    markdown::{is_safe_link, to_html},
    pages::{Frame, bundle_url, encode, initial, package_url},
    picture::Picture,
};
use crate::catalog::{
    Channel, Miss, Overview, Package, Severity, ValueExt,
    graph::{End, Installed, Resolver, Role, Step, View},
};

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
    /// Safe HTML.
    description: String,
    /// Name and URL.
    links: Vec<(&'a str, &'a str)>,
    findings: usize,
    /// `None` if the package has no channel at all.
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
        let head = snapshot
            .index
            .package(&name, |_| false)?
            .default_head()
            .map(|head| head.name.clone());
        let package = snapshot
            .index
            .package(&name, |bundle| Some(&bundle.name) == head.as_ref())?;
        let csv = package.default_head().and_then(|head| package.csv_of(head));
        let spec = csv
            .as_ref()
            .map_or(&serde_json::Value::Null, |csv| &csv.outline()["spec"]);
        let description = Some(spec["description"].text())
            .filter(|text| !text.is_empty())
            .unwrap_or(&package.description);
        let links = spec["links"]
            .items()
            .iter()
            .map(|link| (link["name"].as_str().unwrap_or("Link"), link["url"].text()));
        let wanted = choice.channel.as_ref().unwrap_or(&package.default_channel);
        let channel = match package
            .all_channels()
            .find(|channel| channel.name == *wanted)
        {
            None if choice.channel.is_some() => Some(package.find_channel(Some(wanted))?),
            found => found.or(package.all_channels().next()),
        };
        let page = Page {
            frame,
            package: &package,
            overview: package.overview().unwrap_or_default(),
            description: to_html(description),
            links: links.filter(|(_, url)| is_safe_link(url)).collect(),
            findings: snapshot
                .index
                .findings_of(&name)?
                .iter()
                .filter(|finding| finding.severity != Severity::Note)
                .count(),
            graph: channel.map(|channel| graph(&package, channel, choice.from.as_deref())),
        };
        Ok(Html(page.render()?))
    })
    .await
}

fn graph<'a>(package: &'a Package, channel: &'a Channel, from: Option<&str>) -> Graph<'a> {
    let from = from
        .filter(|text| !text.is_empty())
        .map(|text| Installed::parse(text, package, channel));
    let (steps, end) = from.as_ref().map_or((Vec::new(), End::Head), |from| {
        Resolver::new(package, channel).path(from)
    });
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
        let bytes = snapshot
            .index
            .icon(&name)?
            .and_then(|icon| BASE64_STANDARD.decode(icon.base64data).ok());
        // The stated type is often wrong, and must never make this a page.
        let kind = match bytes.as_deref() {
            None => return Err(Miss("this package has no icon".to_owned()).into()),
            Some([0x89, b'P', ..]) => "image/png",
            Some([0xff, 0xd8, ..]) => "image/jpeg",
            Some([b'G', b'I', b'F', ..]) => "image/gif",
            Some([b'R', b'I', b'F', b'F', ..]) => "image/webp",
            Some(_) => "image/svg+xml",
        };
        // Opened on its own, an SVG is a document; the sandbox keeps its scripts from running.
        let policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox";
        Ok((
            [
                (header::CONTENT_TYPE, kind),
                (header::CONTENT_SECURITY_POLICY, policy),
            ],
            bytes.unwrap_or_default(),
        ))
    })
    .await
}
