//! The page of all findings, and the one that explains a code.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    response::{Html, Response},
};
use serde::Deserialize;

use super::{
    Shared,
    markdown::to_html,
    pages::{Frame, code_url, package_url},
};
use crate::{
    catalog::Miss,
    finding::{Code, Excerpt, Finding, Folded, Severity, fold},
};

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Filter {
    package: Option<String>,
}

#[derive(Template)]
#[template(path = "findings.html")]
struct Findings<'a> {
    frame: Frame,
    package: Option<String>,
    held: Vec<Folded<'a>>,
    findings: Vec<Folded<'a>>,
}

#[derive(Template)]
#[template(path = "code.html")]
struct Explanation {
    frame: Frame,
    code: Code,
    html: String,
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

pub async fn page(State(site): Shared, Query(Filter { package }): Query<Filter>) -> Response {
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

pub async fn explanation(State(site): Shared, Path(name): Path<String>) -> Response {
    site.respond(move |_, frame| {
        let code = name.parse::<Code>();
        let code = code.map_err(|error| Miss(error.to_string()))?;
        let html = to_html(code.explanation().markdown);
        Ok(Html(Explanation { frame, code, html }.render()?))
    })
    .await
}
