//! The `all` route of OLM v1's catalog API: the whole catalog as JSON lines, made as the client
//! reads it.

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
use crate::{
    index::{self, Index},
    load::{Snapshot, each_blob},
};

/// A client that reads nothing for this long is cut off, so that it gives up its thread.
const LONGEST_STALL: Duration = Duration::from_secs(30);
const CHUNK_BYTES: usize = 64 << 10;

pub async fn all(
    State(site): Shared,
    Path(name): Path<String>,
    method: Method,
    request: HeaderMap,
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
        (header::CONTENT_TYPE, "application/jsonl".to_owned()),
        (header::LAST_MODIFIED, since.to_string()),
        (header::ETAG, format!("W/{tag}")),
        (header::VARY, "accept-encoding".to_owned()),
    ];
    if has_it_already(&request, &tag, since) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    let takes_gzip = text(&request, header::ACCEPT_ENCODING).is_some_and(accepts_gzip);
    let (sender, receiver) = mpsc::channel(1);
    if method != Method::HEAD {
        let permit = site.exporters.clone().acquire_owned().await;
        let stream = snapshot.streams.token();
        let pipe = Pipe {
            sender,
            runtime: Handle::current(),
            snapshot,
        };
        tokio::task::spawn_blocking(move || {
            // The client learns of a failure from the end of the body, which is then an error.
            let _ = export(&pipe, takes_gzip);
            drop((permit, stream));
        });
    }
    let encoding = takes_gzip.then_some([(header::CONTENT_ENCODING, "gzip")]);
    (headers, encoding, body(receiver)).into_response()
}

fn text(request: &HeaderMap, name: HeaderName) -> Option<&str> {
    request.get(name)?.to_str().ok()
}

/// Whether the client holds this content. The tag decides if the client sends one, because it is
/// the same on every replica, and the time is not.
fn has_it_already(request: &HeaderMap, tag: &str, since: HttpDate) -> bool {
    if let Some(tags) = text(request, header::IF_NONE_MATCH) {
        return tags.contains(tag) || tags == "*";
    }
    text(request, header::IF_MODIFIED_SINCE)
        .and_then(|date| date.parse::<HttpDate>().ok())
        .is_some_and(|date| since <= date)
}

fn accepts_gzip(header: &str) -> bool {
    header.split(',').any(|choice| {
        let (coding, weight) = choice.split_once(';').unwrap_or((choice, ""));
        let weight = weight.trim().strip_prefix("q=");
        let is_refused = weight.is_some_and(|weight| weight.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

/// What the exporting thread sends to the response.
enum Piece {
    Chunk(Bytes),
    End,
}

/// A body that lacks its [`Piece::End`] ends in an error, so that half a catalog never looks whole.
fn body(mut receiver: mpsc::Receiver<Piece>) -> Body {
    let chunks = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|piece| match piece {
            Some(Piece::Chunk(bytes)) => Some(Ok(bytes)),
            Some(Piece::End) => None,
            None => Some(Err(io::Error::other("the export was cut short"))),
        })
    });
    Body::from_stream(chunks)
}

fn export(pipe: &Pipe, takes_gzip: bool) -> Result<(), index::Error> {
    let index = &pipe.snapshot.index;
    let mut out = BufWriter::with_capacity(CHUNK_BYTES, pipe);
    let outcome = if takes_gzip {
        write_compressed(index, &mut out)
    } else {
        write_blobs(index, &mut out)
    };
    let outcome = outcome.and_then(|()| Ok(out.flush()?));
    // A buffer that is dropped whole writes once more, and would wait again for a stalled client.
    drop(out.into_parts());
    outcome?;
    Ok(pipe.send(Piece::End)?)
}

fn write_compressed(index: &Index, out: impl Write) -> Result<(), index::Error> {
    let mut buffered = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    write_blobs(index, &mut buffered)?;
    let encoder = buffered.into_inner().map_err(io::Error::from)?;
    encoder.finish()?;
    Ok(())
}

fn write_blobs(index: &Index, mut out: impl Write) -> Result<(), index::Error> {
    for name in index.names()? {
        each_blob::<index::Error>(index, &name, None, &mut |_, _| Ok(()), &mut |blob| {
            serde_json::to_writer(&mut out, blob)?;
            Ok(out.write_all(b"\n")?)
        })?;
    }
    Ok(())
}

/// Lets a blocking thread write to the response. A write fails once the client has gone or
/// stalled, or the snapshot's streams are cut.
struct Pipe {
    sender: mpsc::Sender<Piece>,
    runtime: Handle,
    snapshot: Arc<Snapshot>,
}

impl Pipe {
    fn send(&self, piece: Piece) -> io::Result<()> {
        let sending = self.sender.send_timeout(piece, LONGEST_STALL);
        let sending = self.snapshot.cut.run_until_cancelled(sending);
        match self.runtime.block_on(sending) {
            Some(Ok(())) => Ok(()),
            Some(Err(_)) | None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

impl Write for &Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.send(Piece::Chunk(Bytes::copy_from_slice(chunk)))?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
