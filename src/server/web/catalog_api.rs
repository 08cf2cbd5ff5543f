//! OLM v1's `all`: the whole catalog as JSON lines, made as the client reads it.

use std::{
    io::{self, BufWriter, Write},
    sync::Arc,
    time::Duration,
};

use axum::{
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, HeaderName, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use httpdate::HttpDate;
use tokio::{runtime::Handle, sync::mpsc};

use super::Shared;
use crate::load::{Snapshot, each_blob};

/// A client that reads nothing for this long gives up its place.
const STALL: Duration = Duration::from_secs(30);

pub async fn all(
    State(site): Shared,
    Path(name): Path<String>,
    method: Method,
    request: HeaderMap,
) -> Response {
    if name != site.name {
        return (
            StatusCode::NOT_FOUND,
            format!("this server's catalog is named {}\n", site.name),
        )
            .into_response();
    }
    let Some(snapshot) = site.server.snapshots.ready().await else {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    };
    let text = |name: HeaderName| request.get(name).and_then(|value| value.to_str().ok());
    // The tag is the same on every replica; the time is not.
    let (tag, since) = (
        format!("\"{}\"", snapshot.index.digest),
        HttpDate::from(snapshot.since),
    );
    let is_known = match (text(header::IF_NONE_MATCH), text(header::IF_MODIFIED_SINCE)) {
        (Some(tags), _) => tags.contains(&tag) || tags == "*",
        (None, date) => date
            .and_then(|date| date.parse::<HttpDate>().ok())
            .is_some_and(|date| since <= date),
    };
    let headers = [
        (header::CONTENT_TYPE, "application/jsonl".to_owned()),
        (header::LAST_MODIFIED, since.to_string()),
        (header::ETAG, format!("W/{tag}")),
        (header::VARY, "accept-encoding".to_owned()),
    ];
    if is_known {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    let takes_gzip = text(header::ACCEPT_ENCODING).is_some_and(accepts_gzip);
    let (sender, mut receiver) = mpsc::channel(1);
    if method != Method::HEAD {
        let (place, stream, runtime) = (
            site.exporters.clone().acquire_owned().await,
            snapshot.streams.token(),
            Handle::current(),
        );
        tokio::task::spawn_blocking(move || {
            let mut pipe = BufWriter::with_capacity(
                64 << 10,
                Pipe {
                    sender,
                    runtime: runtime.clone(),
                    snapshot: snapshot.clone(),
                },
            );
            let outcome = match takes_gzip {
                true => export(
                    &snapshot,
                    BufWriter::new(GzEncoder::new(&mut pipe, Compression::fast())),
                )
                .and_then(|out| {
                    Ok(out
                        .into_inner()
                        .map_err(io::IntoInnerError::into_error)?
                        .finish()
                        .map(drop)?)
                }),
                false => export(&snapshot, &mut pipe).map(drop),
            };
            if outcome.is_ok() && pipe.flush().is_ok() {
                let _ = pipe.get_ref().send(None);
            }
            drop((pipe.into_parts(), place, stream));
        });
    }
    // Without its last word the body ends in an error, so that half a catalog never looks whole.
    let chunks = futures_util::stream::poll_fn(move |context| {
        receiver
            .poll_recv(context)
            .map(|word: Option<Option<Bytes>>| {
                word.ok_or_else(|| io::Error::other("the export was cut short"))
                    .transpose()
            })
    });
    (
        headers,
        takes_gzip.then_some([(header::CONTENT_ENCODING, "gzip")]),
        Body::from_stream(chunks),
    )
        .into_response()
}

fn accepts_gzip(header: &str) -> bool {
    header.split(',').any(|choice| {
        let (coding, weight) = choice.split_once(';').unwrap_or((choice, ""));
        coding.trim().eq_ignore_ascii_case("gzip")
            && weight
                .trim()
                .strip_prefix("q=")
                .is_none_or(|weight| weight.parse() != Ok(0.0))
    })
}

fn export<W: Write>(snapshot: &Snapshot, mut out: W) -> anyhow::Result<W> {
    for name in snapshot.index.names()? {
        each_blob(
            &snapshot.index,
            &name,
            None,
            &mut |_, _| Ok(()),
            &mut |blob| {
                serde_json::to_writer(&mut out, blob)?;
                Ok(out.write_all(b"\n")?)
            },
        )?;
    }
    Ok(out)
}

struct Pipe {
    /// `None` says that the catalog is complete.
    sender: mpsc::Sender<Option<Bytes>>,
    runtime: Handle,
    snapshot: Arc<Snapshot>,
}

impl Pipe {
    fn send(&self, chunk: Option<Bytes>) -> io::Result<()> {
        let sent = self.runtime.block_on(
            self.snapshot
                .cut
                .run_until_cancelled(self.sender.send_timeout(chunk, STALL)),
        );
        sent.and_then(Result::ok)
            .ok_or(io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(64 << 10)];
        self.send(Some(Bytes::copy_from_slice(chunk)))
            .map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
