//! OLM v1's catalog API: `all` is the whole catalog as JSON lines, and `metas` is a part of it.

mod ranges;
mod stream;

use std::{
    io::{self, Write},
    sync::Arc,
};

use axum::{
    body::Body,
    extract::{Path, Query, State},
    http::{HeaderMap, HeaderName, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use httpdate::HttpDate;
use tokio::sync::Mutex;

use self::ranges::{Asked, BOUNDARY, Layout};
use super::{Shared, Site};
use crate::{
    index::{self, Index},
    load::{BlobFilter, Snapshot, each_match},
};

const JSON_LINES: &str = "application/jsonl";

/// The layout of the index that was last measured.
#[derive(Default)]
pub struct LastLayout(Arc<Mutex<Option<Arc<Layout>>>>);

/// A request for a catalog that is served, and that the client lacks.
struct Download {
    site: Arc<Site>,
    snapshot: Arc<Snapshot>,
    method: Method,
    request: HeaderMap,
}

pub async fn all(
    State(site): Shared,
    Path(name): Path<String>,
    method: Method,
    request: HeaderMap,
) -> Response {
    let answer = async |download: Download| {
        ([(header::ACCEPT_RANGES, "bytes")], download.all().await).into_response()
    };
    answer_with(site, &name, method, request, answer).await
}

pub async fn metas(
    State(site): Shared,
    Path(name): Path<String>,
    Query(parameters): Query<Vec<(String, String)>>,
    method: Method,
    request: HeaderMap,
) -> Response {
    let mut filter = BlobFilter::default();
    // As in catalogd, the first of a repeated parameter counts.
    for (key, value) in parameters.into_iter().rev() {
        match &*key {
            "schema" => filter.schema = value,
            "package" => filter.package = value,
            "name" => filter.name = value,
            _ => {
                let message =
                    format!("there is no parameter {key:?}; there are schema, package and name\n");
                return (StatusCode::BAD_REQUEST, message).into_response();
            }
        }
    }
    let answer = async |download: Download| download.matching(filter).await;
    answer_with(site, &name, method, request, answer).await
}

/// Does what the two routes share, and leaves the body to `answer`.
async fn answer_with<F: Future<Output = Response>>(
    site: Arc<Site>,
    name: &str,
    method: Method,
    request: HeaderMap,
    answer: impl FnOnce(Download) -> F,
) -> Response {
    if name != site.name {
        let message = format!("this server's catalog is named {}\n", site.name);
        return (StatusCode::NOT_FOUND, message).into_response();
    }
    let Some(snapshot) = site.server.snapshots.ready().await else {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    };
    let tag = format!("\"{}\"", snapshot.index.digest);
    let since = HttpDate::from(snapshot.since);
    let headers = [
        (header::LAST_MODIFIED, since.to_string()),
        (header::ETAG, format!("W/{tag}")),
        (header::VARY, "accept-encoding".to_owned()),
    ];
    if wants_another(&request, since) {
        return (StatusCode::PRECONDITION_FAILED, headers).into_response();
    }
    if has_it_already(&request, &tag, since) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    let download = Download {
        site,
        snapshot,
        method,
        request,
    };
    (headers, answer(download).await).into_response()
}

impl Download {
    async fn all(self) -> Response {
        // A client that has the start of an earlier catalog must not get the rest of this one.
        let since = HttpDate::from(self.snapshot.since);
        let is_same = text(&self.request, header::IF_RANGE)
            .is_none_or(|known| known.parse().ok() == Some(since));
        let range = text(&self.request, header::RANGE).filter(|_| is_same);
        let wants_length = self.method == Method::HEAD && !self.takes_gzip();
        if range.is_none() && !wants_length {
            return self.matching(BlobFilter::default()).await;
        }
        let Some(layout) = self.layout().await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        let ranges = match range.map_or(Asked::Whole, |header| layout.read(header)) {
            Asked::Whole => {
                let length = wants_length.then_some([(header::CONTENT_LENGTH, layout.length)]);
                return (length, self.matching(BlobFilter::default()).await).into_response();
            }
            Asked::Unsatisfiable => {
                let length = [(header::CONTENT_RANGE, format!("bytes */{}", layout.length))];
                return (StatusCode::RANGE_NOT_SATISFIABLE, length).into_response();
            }
            Asked::Parts(ranges) => ranges,
        };
        let (kind, place) = match &ranges[..] {
            [only] => {
                let place = [
                    (header::CONTENT_RANGE, layout.describe(only)),
                    (header::CONTENT_LENGTH, only.length.to_string()),
                ];
                (JSON_LINES.to_owned(), Some(place))
            }
            _ => (format!("multipart/byteranges; boundary={BOUNDARY}"), None),
        };
        let write = move |index: &Index, out: &mut dyn Write| layout.write(index, &ranges, out);
        let body = self.body(false, write).await;
        (
            StatusCode::PARTIAL_CONTENT,
            [(header::CONTENT_TYPE, kind)],
            place,
            body,
        )
            .into_response()
    }

    async fn matching(self, filter: BlobFilter) -> Response {
        let write = move |index: &Index, out: &mut dyn Write| {
            let mut names = index
                .names()?
                .into_iter()
                .filter(|name| filter.may_match_in(name));
            names.try_for_each(|name| {
                write_package(index, &name, &filter, &mut |line| out.write_all(line))
            })
        };
        let takes_gzip = self.takes_gzip();
        let encoding = takes_gzip.then_some([(header::CONTENT_ENCODING, "gzip")]);
        (
            [(header::CONTENT_TYPE, JSON_LINES)],
            encoding,
            self.body(takes_gzip, write).await,
        )
            .into_response()
    }

    fn takes_gzip(&self) -> bool {
        text(&self.request, header::ACCEPT_ENCODING).is_some_and(accepts_gzip)
    }

    async fn body(self, is_compressed: bool, write: impl stream::Writer) -> Body {
        if self.method == Method::HEAD {
            return stream::none();
        }
        let permit = self.site.exporters.clone().acquire_owned().await;
        stream::start(self.snapshot, permit.ok(), is_compressed, write)
    }

    /// There is none if the index cannot be read.
    async fn layout(&self) -> Option<Arc<Layout>> {
        // The thread holds the lock, so that clients who give up cannot start many of them.
        let mut last = self.site.last_layout.0.clone().lock_owned().await;
        let index = self.snapshot.index.clone();
        let measure = move || {
            if last
                .as_ref()
                .is_none_or(|known| known.digest != index.digest)
            {
                *last = Some(Layout::of(&index).ok()?.into());
            }
            last.clone()
        };
        tokio::task::spawn_blocking(measure).await.ok()?
    }
}

/// Gives `emit` each line of one package.
fn write_package(
    index: &Index,
    name: &str,
    filter: &BlobFilter,
    emit: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> Result<(), index::Error> {
    let mut line = Vec::new();
    each_match(index, name, filter, &mut |blob| {
        line.clear();
        serde_json::to_writer(&mut line, blob)?;
        line.push(b'\n');
        Ok(emit(&line)?)
    })
}

fn text(request: &HeaderMap, name: HeaderName) -> Option<&str> {
    request.get(name)?.to_str().ok()
}

/// Whether the client will take only other content. A weak tag never satisfies `If-Match`.
fn wants_another(request: &HeaderMap, since: HttpDate) -> bool {
    if let Some(tags) = text(request, header::IF_MATCH) {
        return tags != "*";
    }
    date(request, header::IF_UNMODIFIED_SINCE).is_some_and(|date| since > date)
}

fn date(request: &HeaderMap, name: HeaderName) -> Option<HttpDate> {
    text(request, name)?.parse().ok()
}

/// Whether the client holds this content. The tag decides if the client sends one, because it is
/// the same on every replica, and the time is not.
fn has_it_already(request: &HeaderMap, tag: &str, since: HttpDate) -> bool {
    if let Some(tags) = text(request, header::IF_NONE_MATCH) {
        return tags.contains(tag) || tags == "*";
    }
    date(request, header::IF_MODIFIED_SINCE).is_some_and(|date| since <= date)
}

fn accepts_gzip(header: &str) -> bool {
    header.split(',').any(|choice| {
        let (coding, weight) = choice.split_once(';').unwrap_or((choice, ""));
        let weight = weight.trim().strip_prefix("q=");
        let is_refused = weight.is_some_and(|weight| weight.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}
