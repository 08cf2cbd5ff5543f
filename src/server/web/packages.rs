//! The list of packages, and searching it.

use std::sync::{Arc, Mutex, PoisonError};

use askama::Template;
use axum::{
    extract::{Query, State},
    response::{Html, Response},
};
use serde::Deserialize;

use super::{
    Shared,
    pages::{Frame, initial, package_url},
};
use crate::{
    catalog::{Catalog, Overview, QueryError, search::Search},
    finding::{Code, Finding},
    load::Snapshot,
    wording,
};

/// The words of a catalog. They are read at the first search, which most servers never see.
#[derive(Clone, Default)]
pub struct LastSearch(Arc<Mutex<Option<KeptSearch>>>);

struct KeptSearch {
    /// That of the snapshot. A digest would miss a change to a package that is left out.
    generation: u64,
    search: Arc<Search>,
}

impl LastSearch {
    fn of(&self, snapshot: &Snapshot) -> Result<Arc<Search>, QueryError> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let generation = snapshot.generation;
        let kept = match last.take().filter(|kept| kept.generation == generation) {
            Some(kept) => kept,
            None => KeptSearch {
                generation,
                search: Search::new(&*snapshot.index)?.into(),
            },
        };
        Ok(last.insert(kept).search.clone())
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Wanted {
    q: String,
}

#[derive(Template)]
#[template(path = "packages.html")]
struct Page {
    frame: Frame,
    cards: Vec<Card>,
    /// How many packages there are, served or not.
    total: usize,
    /// How many things are left out that belong to no known package.
    stray_losses: usize,
    /// The names to offer if a search finds nothing.
    nearest: Vec<String>,
}

struct Card {
    name: String,
    /// A package that is not served has none.
    overview: Option<Overview>,
    /// The first reason for which something of it is left out.
    loss: Option<String>,
}

pub async fn page(State(site): Shared, Query(Wanted { q: query }): Query<Wanted>) -> Response {
    let last_search = site.last_search.clone();
    site.respond(move |snapshot, frame| {
        let index = &*snapshot.index;
        let (names, with_losses) = (index.package_names()?, index.names_with_losses()?);
        let mut cards = Vec::new();
        for name in &names {
            let overview = index.overview(name)?;
            let has_loss = overview.is_none() || with_losses.contains(name);
            let findings = has_loss.then(|| index.findings_of(name)).transpose()?;
            cards.push(Card {
                name: name.clone(),
                overview,
                loss: findings.and_then(first_cause),
            });
        }
        // What is left out must not be missed at the end of a long list.
        cards.sort_by_key(|card| card.overview.is_some());
        if !query.trim().is_empty() {
            let search = last_search.of(snapshot)?;
            cards.retain(|card| search.rate(&card.name, &query).is_some());
            cards.sort_by_cached_key(|card| search.rate(&card.name, &query));
        }
        let strays = [index.catalog_findings()?, index.findings_of("")?].concat();
        let nearest = wording::nearest(&query, names.iter().map(String::as_str));
        let page = Page {
            cards,
            total: names.len(),
            stray_losses: strays.iter().filter(|one| one.left_out).count(),
            nearest: nearest.into_iter().map(str::to_owned).collect(),
            frame: Frame { query, ..frame },
        };
        Ok(Html(page.render()?))
    })
    .await
}

/// A file that cannot be read leads to faults in the graph, and is the better reason to give.
fn first_cause(findings: Vec<Finding>) -> Option<String> {
    let is_sequel = |one: &Finding| matches!(one.code, Code::NoChannel | Code::Stranded);
    let errors = findings.into_iter().filter(Finding::is_error);
    let first = errors.min_by_key(|one| (!one.left_out, is_sequel(one), one.code.clone()))?;
    Some(match (first.file(), first.line()) {
        (Some(file), Some(line)) => format!("{} ({file}:{line})", first.message),
        _ => first.message,
    })
}
