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
    catalog::{Miss, Overview, QueryError},
    finding::{Excerpt, Finding, Folded, Severity, fold},
    index::{self, Totals},
    load::Snapshot,
    wording,
};

/// Why a page cannot be shown.
#[derive(Debug, thiserror::Error)]
pub enum PageError {
    /// The address names something that the catalog lacks.
    #[error(transparent)]
    NotFound(#[from] Miss),
    #[error(transparent)]
    Unreadable(QueryError),
    #[error(transparent)]
    Template(#[from] askama::Error),
    #[error("olmcat failed on this page; please report it")]
    Panicked,
}

impl From<QueryError> for PageError {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Miss(miss) => Self::NotFound(miss),
            other => Self::Unreadable(other),
        }
    }
}

impl From<index::Error> for PageError {
    fn from(error: index::Error) -> Self {
        QueryError::from(error).into()
    }
}

/// What surrounds every page.
pub struct Frame {
    pub catalog: String,
    pub totals: Totals,
    /// Whether the latest edit is not served, because it would lose something.
    pub is_held: bool,
    /// It is empty unless the page is to refresh itself.
    pub revision: String,
    /// The text in the search box.
    pub query: String,
}

/// A text that changes whenever any page could. Pages poll it to know when to refresh.
pub fn revision(snapshot: &Snapshot) -> String {
    format!("{}-{}", snapshot.index.digest, snapshot.generation)
}

/// Encodes a name as one part of a URL.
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

/// The first letter of a name, which stands in for a missing icon.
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
        make: impl FnOnce(&Snapshot, Frame) -> Result<R, PageError> + Send + 'static,
    ) -> Response {
        let Some(snapshot) = self.server.snapshots.ready().await else {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        };
        let _permit = self.renderers.acquire().await;
        let frame = self.frame(&snapshot);
        let shared = Arc::clone(&snapshot);
        let error = match tokio::task::spawn_blocking(move || make(&shared, frame)).await {
            Ok(Ok(response)) => return response.into_response(),
            Ok(Err(error)) => error,
            Err(_) => PageError::Panicked,
        };
        let (status, title) = match error {
            PageError::NotFound(_) => (StatusCode::NOT_FOUND, "Not found"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "Something failed"),
        };
        let page = Failure {
            frame: self.frame(&snapshot),
            title,
            message: wording::with_causes(&error),
        };
        match page.render() {
            Ok(html) => (status, Html(html)).into_response(),
            Err(_) => (status, page.message).into_response(),
        }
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
    /// The names to offer if a search finds nothing.
    nearest: Vec<String>,
}

pub async fn packages(State(site): Shared, Query(search): Query<Search>) -> Response {
    site.respond(move |snapshot, frame| {
        let all = snapshot.index.overviews()?;
        let (packages, others): (Vec<Overview>, Vec<Overview>) = all
            .into_iter()
            .partition(|package| package.matches(&search.q));
        let other_names = others.iter().map(|other| other.name.as_str());
        let nearest = wording::nearest(&search.q, other_names);
        let page = Packages {
            nearest: nearest.into_iter().map(str::to_owned).collect(),
            packages,
            frame: Frame {
                query: search.q,
                ..frame
            },
        };
        Ok(Html(page.render()?))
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

/// Splits an excerpt into the text before, in and after its mark.
pub(super) fn split(excerpt: &Excerpt) -> [&str; 3] {
    let Excerpt { text, mark, .. } = excerpt;
    [
        text.get(..mark.start),
        text.get(mark.clone()),
        text.get(mark.end..),
    ]
    .map(|part| part.unwrap_or(""))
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
        let page = Findings {
            frame,
            held: fold(&snapshot.held),
            findings: fold(&all),
            package,
        };
        Ok(Html(page.render()?))
    })
    .await
}
