//! What all pages share, and the two that list: packages and findings.

use std::sync::Arc;

use askama::Template;
use axum::{
    extract::{Query, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{Shared, Site};
use crate::{
    catalog::{Excerpt, Finding, Folded, Miss, Overview, Severity, fold, suggest},
    index::Totals,
    load::Snapshot,
};

/// What surrounds every page.
pub struct Frame {
    pub catalog: String,
    pub totals: Totals,
    pub is_held: bool,
    /// Empty unless the page is to refresh itself.
    pub revision: String,
    pub query: String,
}

/// Changes whenever a page could.
pub fn revision(snapshot: &Snapshot) -> String {
    format!("{}-{}", snapshot.index.digest, snapshot.generation)
}

/// A name as one part of a URL.
pub fn encode(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(name, RESERVED).to_string()
}

pub fn package_url(package: &str) -> String {
    format!("/packages/{}", encode(package))
}

pub fn bundle_url(package: &str, bundle: &str) -> String {
    format!("{}/bundles/{}", package_url(package), encode(bundle))
}

/// Stands in for an icon.
pub fn initial(name: &str) -> String {
    name.chars().take(1).flat_map(char::to_uppercase).collect()
}

impl Site {
    fn frame(&self, snapshot: &Snapshot) -> Frame {
        let revision = if self.is_watching {
            revision(snapshot)
        } else {
            String::new()
        };
        Frame {
            catalog: self.name.clone(),
            totals: snapshot.index.totals,
            is_held: !snapshot.held.is_empty(),
            revision,
            query: String::new(),
        }
    }

    /// Runs `make` off the async thread, and turns its failure into a page.
    pub(super) async fn respond<R: IntoResponse + Send + 'static>(
        &self,
        make: impl FnOnce(&Snapshot, Frame) -> anyhow::Result<R> + Send + 'static,
    ) -> Response {
        let Some(snapshot) = self.server.snapshots.ready().await else {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        };
        let (_place, own, frame) = (
            self.renderers.acquire().await,
            Arc::clone(&snapshot),
            self.frame(&snapshot),
        );
        let error = match tokio::task::spawn_blocking(move || make(&own, frame)).await {
            Ok(Ok(response)) => return response.into_response(),
            Ok(Err(error)) => error,
            Err(_) => anyhow::anyhow!("olmcat failed on this page; please report it"),
        };
        let (status, title) = if error.is::<Miss>() {
            (StatusCode::NOT_FOUND, "Not found")
        } else {
            (StatusCode::INTERNAL_SERVER_ERROR, "Something failed")
        };
        let page = Failure {
            frame: self.frame(&snapshot),
            title,
            message: format!("{error:#}"),
        };
        (status, Html(page.render().unwrap_or_default())).into_response()
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct Failure {
    frame: Frame,
    title: &'static str,
    message: String,
}

pub async fn not_found(State(site): Shared) -> Response {
    site.respond::<()>(|_, _| Err(Miss("there is no such page".to_owned()).into()))
        .await
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Search {
    q: String,
    package: Option<String>,
}

#[derive(Template)]
#[template(path = "packages.html")]
struct Packages {
    frame: Frame,
    packages: Vec<Overview>,
    /// For a search that finds nothing.
    nearest: Vec<String>,
}

pub async fn packages(State(site): Shared, Query(search): Query<Search>) -> Response {
    site.respond(move |snapshot, frame| {
        let (packages, others): (Vec<Overview>, Vec<Overview>) = snapshot
            .index
            .overviews()?
            .into_iter()
            .partition(|package| package.matches(&search.q));
        let nearest = suggest::nearest(&search.q, others.iter().map(|other| &*other.name))
            .into_iter()
            .map(str::to_owned)
            .collect();
        Ok(Html(
            Packages {
                frame: Frame {
                    query: search.q,
                    ..frame
                },
                packages,
                nearest,
            }
            .render()?,
        ))
    })
    .await
}

#[derive(Template)]
#[template(path = "findings.html")]
struct Findings<'a> {
    frame: Frame,
    package: Option<String>,
    held: Vec<Folded<'a>>,
    findings: Vec<Folded<'a>>,
}

/// The text before, in and after the mark.
fn split(excerpt: &Excerpt) -> [&str; 3] {
    let Excerpt { text, mark, .. } = excerpt;
    [
        text.get(..mark.start),
        text.get(mark.clone()),
        text.get(mark.end..),
    ]
    .map(Option::unwrap_or_default)
}

pub async fn findings(
    State(site): Shared,
    Query(Search { package, .. }): Query<Search>,
) -> Response {
    site.respond(move |snapshot, frame| {
        let mut all = snapshot.index.findings()?;
        let is_shown = |finding: &Finding| {
            finding.severity != Severity::Note && (package.is_none() || finding.package == package)
        };
        all.retain(is_shown);
        all.sort_by_key(|finding| finding.severity);
        Ok(Html(
            Findings {
                frame,
                held: fold(&snapshot.held),
                findings: fold(&all),
                package,
            }
            .render()?,
        ))
    })
    .await
}
