//! Routes one call and builds its response.
//!
//! Registry calls do not go through tonic's services, because their answers are stored encoded.

use std::{convert::Infallible, sync::Arc, time::Instant};

use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::body::Incoming;
use tokio::sync::mpsc;
use tonic::{Code, Status, body::Body, service::Routes};
use tower::ServiceExt;

use super::{
    replies::{Part, bug_status},
    request::read_query,
};
use crate::{api::DIGEST_HEADER, index::Query, load::Snapshot, server::Server};

/// The calls that the metrics know by name. All others count as `other`.
const KNOWN_PATHS: [&str; 15] = [
    "/api.Registry/GetPackage",
    "/api.Registry/GetBundleForChannel",
    "/api.Registry/GetBundle",
    "/api.Registry/ListPackages",
    "/api.Registry/ListBundles",
    "/api.Registry/GetChannelEntriesThatReplace",
    "/api.Registry/GetBundleThatReplaces",
    "/api.Registry/GetChannelEntriesThatProvide",
    "/api.Registry/GetLatestChannelEntriesThatProvide",
    "/api.Registry/GetDefaultBundleThatProvides",
    "/api.ExperimentalRegistry/ExperimentalListPackageCustomSchemas",
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
];

/// A call that is under way, as the metrics and the log know it.
struct Call {
    server: Arc<Server>,
    rpc: &'static str,
    start: Instant,
}

impl Call {
    fn end(&self, code: Code) {
        let took = self.start.elapsed();
        tracing::debug!(rpc = self.rpc, ?code, ?took, "call");
        self.server.metrics.record(self.rpc, code, took);
        if self.rpc == "ListBundles" {
            self.server.goaway.listing_ended();
        }
    }

    /// Ends the call with a status and no message.
    fn end_with(&self, status: Status) -> Response<Body> {
        self.end(status.code());
        status.into_http()
    }
}

/// Answers a registry call itself, and hands any other to the `standard` services.
pub async fn handle(
    server: Arc<Server>,
    standard: Routes,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    let path = request.uri().path();
    let known_path = KNOWN_PATHS.into_iter().find(|known| *known == path);
    let rpc = known_path.and_then(|path| path.rsplit('/').next());
    let call = Call {
        server,
        rpc: rpc.unwrap_or("other"),
        start: Instant::now(),
    };
    if known_path.is_some_and(|path| path.starts_with("/api.")) {
        return Ok(registry_call(call, request).await);
    }
    let Ok(response) = standard.oneshot(request).await;
    // Only a call that fails at once has its status in the headers.
    let failure = Status::from_header_map(response.headers());
    call.end(failure.map_or(Code::Ok, |status| status.code()));
    Ok(response)
}

async fn registry_call(call: Call, request: Request<Incoming>) -> Response<Body> {
    let query = read_query(call.rpc, request).await;
    let snapshot = call.server.snapshots.ready().await;
    let query = match query {
        Ok(query) => query,
        Err(status) => return call.end_with(status),
    };
    let Some(snapshot) = snapshot else {
        return call.end_with(Status::unavailable("the catalog could not be loaded"));
    };
    if let Some(page) = call.server.replies.quick_page(&snapshot, &query)
        && page.next.is_none()
    {
        call.end(Code::Ok);
        return respond(stream::iter([Ok(page.frames), Err(Status::ok(""))]));
    }
    // By this, a server that polls this one tells whether anything has changed.
    let digest = (query == Query::Packages).then(|| HeaderValue::from_str(&snapshot.index.digest));
    let mut response = stream_answer(call, snapshot, query).await;
    if let Some(Ok(digest)) = digest {
        response.headers_mut().insert(DIGEST_HEADER, digest);
    }
    response
}

/// Has a task read the answer as the client takes it. The response starts with its first part.
async fn stream_answer(call: Call, snapshot: Arc<Snapshot>, query: Query) -> Response<Body> {
    let (sender, mut receiver) = mpsc::channel(1);
    let streams = snapshot.streams.clone();
    streams.spawn(send_answer(call, snapshot, query, sender));
    match receiver.recv().await {
        Some(Err(status)) => status.into_http(),
        first => {
            let rest = stream::poll_fn(move |context| receiver.poll_recv(context));
            // The body ends at the task's status, so this one is sent only if the task panicked.
            let fallback = stream::iter([Err(bug_status())]);
            respond(stream::iter(first).chain(rest).chain(fallback))
        }
    }
}

async fn send_answer(
    call: Call,
    snapshot: Arc<Snapshot>,
    query: Query,
    sender: mpsc::Sender<Part>,
) {
    let sending = call.server.replies.send(&snapshot, query, &sender);
    let status = match snapshot.cut.run_until_cancelled(sending).await {
        Some(Ok(())) => Status::ok(""),
        Some(Err(status)) => status,
        None => Status::unavailable("the catalog has changed; ask again"),
    };
    call.end(status.code());
    // A client that never reads its status must not keep an old index open.
    drop(snapshot);
    let _ = sender.send(Err(status)).await;
}

fn respond(parts: impl stream::Stream<Item = Part> + Send + 'static) -> Response<Body> {
    let frames = parts.map(|part| {
        let frame = match part {
            Ok(messages) => Frame::data(messages),
            Err(status) => Frame::trailers(trailers(&status)),
        };
        Ok::<_, Infallible>(frame)
    });
    let mut response = Response::new(Body::new(StreamBody::new(frames)));
    let grpc = HeaderValue::from_static("application/grpc");
    response.headers_mut().insert(CONTENT_TYPE, grpc);
    response
}

fn trailers(status: &Status) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    // This fails only for a text that no header can hold, and tonic percent-encodes the text.
    let _ = status.add_header(&mut trailers);
    trailers
}
