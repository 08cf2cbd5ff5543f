//! What all pages share.

use std::sync::Arc;

use askama::Template;
use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, header, uri::Authority},
    response::{Html, IntoResponse, Response},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Semaphore;

use super::{Shared, Site};
use crate::{
    catalog::{Miss, QueryError},
    finding::Code,
    index::{self, Totals},
    load::{self, Snapshot},
    system, wording,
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
    Load(#[from] load::Error),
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

pub fn code_url(code: &Code) -> String {
    format!("/codes/{}", encode(code.as_str()))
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

    /// Where a visitor reaches the gRPC port, going by how they have reached this one.
    pub(super) fn grpc_address(&self, request: &HeaderMap) -> String {
        let host = request.get(header::HOST);
        let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host.as_ref().map_or("localhost", Authority::host);
        format!("{host}:{}", self.grpc_port)
    }

    /// Runs `make` off the async thread, and turns its failure into a page.
    pub(super) async fn respond<R: IntoResponse + Send + 'static>(
        &self,
        make: impl FnOnce(&Snapshot, Frame) -> Result<R, PageError> + Send + 'static,
    ) -> Response {
        self.respond_in_turn(&self.renderers, make).await
    }

    /// Does the same on threads that are fit to check bundles.
    pub(super) async fn respond_with_plan<R: IntoResponse + Send + 'static>(
        &self,
        make: impl FnOnce(&Snapshot, Frame) -> Result<R, PageError> + Send + 'static,
    ) -> Response {
        let on_workers = |snapshot: &Snapshot, frame| {
            let page = load::with_workers(|| make(snapshot, frame));
            system::release_memory();
            page?
        };
        self.respond_in_turn(&self.planners, on_workers).await
    }

    async fn respond_in_turn<R: IntoResponse + Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        make: impl FnOnce(&Snapshot, Frame) -> Result<R, PageError> + Send + 'static,
    ) -> Response {
        let turn = turns.clone().acquire_owned().await;
        let Some(snapshot) = self.server.snapshots.ready().await else {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        };
        let frame = self.frame(&snapshot);
        let shared = Arc::clone(&snapshot);
        // The work goes on if the visitor leaves, so it is the work that holds the turn.
        let work = move || {
            let _turn = turn;
            make(&shared, frame)
        };
        let error = match tokio::task::spawn_blocking(work).await {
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
