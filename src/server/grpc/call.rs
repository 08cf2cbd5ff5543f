//! One call. Registry calls are routed here, not by tonic, because their answers are stored encoded.

use std::{convert::Infallible, sync::Arc, time::Instant};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::body::Incoming;
use tokio::sync::mpsc;
use tonic::{Code, Status, body::Body, service::Routes};
use tower::ServiceExt;

use super::request::query;
use crate::{
    index::{Page, Query},
    load::Snapshot,
    server::Server,
};

/// The paths that metrics name.
const KNOWN: [&str; 15] = [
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

/// One call, for the metrics and the log.
struct Call {
    server: Arc<Server>,
    rpc: &'static str,
    start: Instant,
}

impl Call {
    fn end(&self, code: Code) {
        tracing::debug!(rpc = self.rpc, ?code, took = ?self.start.elapsed(), "call");
        self.server
            .metrics
            .record(self.rpc, code, self.start.elapsed());
        if self.rpc == "ListBundles" {
            self.server.nudge.listing_ended();
        }
    }
}

pub async fn call(
    server: Arc<Server>,
    standard: Routes,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    let path = KNOWN
        .into_iter()
        .find(|known| *known == request.uri().path());
    let rpc = path
        .and_then(|path| path.rsplit('/').next())
        .unwrap_or("other");
    let call = Call {
        server,
        rpc,
        start: Instant::now(),
    };
    if !path.is_some_and(|path| path.starts_with("/api.")) {
        let Ok(response) = standard.oneshot(request).await;
        call.end(
            Status::from_header_map(response.headers()).map_or(Code::Ok, |status| status.code()),
        );
        return Ok(response);
    }
    let status = match (
        query(rpc, request).await,
        call.server.snapshots.ready().await,
    ) {
        (Ok(query), Some(snapshot)) => return Ok(answer(call, snapshot, query).await),
        (Ok(_), None) => Status::unavailable("the catalog could not be loaded"),
        (Err(status), _) => status,
    };
    call.end(status.code());
    Ok(status.into_http())
}

async fn answer(call: Call, snapshot: Arc<Snapshot>, query: Query) -> Response<Body> {
    if let Some(Page {
        frames, next: None, ..
    }) = call.server.replies.at_hand(&snapshot, &query)
    {
        call.end(Code::Ok);
        return respond(stream::iter([Ok(frames), Err(Status::ok(""))]));
    }
    let (sender, mut receiver) = mpsc::channel(1);
    snapshot.streams.clone().spawn(async move {
        let sending = snapshot
            .cut
            .run_until_cancelled(call.server.replies.send(&snapshot, query, &sender))
            .await;
        let status = sending
            .unwrap_or_else(|| Err(Status::unavailable("the catalog has changed; ask again")))
            .err();
        let status = status.unwrap_or_else(|| Status::ok(""));
        call.end(status.code());
        // A client that never reads its status must not keep an old index open.
        drop(snapshot);
        let _ = sender.send(Err(status)).await;
    });
    match receiver.recv().await {
        Some(Err(status)) => status.into_http(),
        first => {
            let lost = stream::iter([Err(Status::internal(
                "olmcat failed on this call; please report it",
            ))]);
            respond(
                stream::iter(first)
                    .chain(stream::poll_fn(move |context| receiver.poll_recv(context)))
                    .chain(lost),
            )
        }
    }
}

/// The first `Err` is the status, and ends the body.
fn respond(
    parts: impl stream::Stream<Item = Result<Bytes, Status>> + Send + 'static,
) -> Response<Body> {
    let frames = parts.map(|part| {
        Ok::<_, Infallible>(part.map_or_else(
            |status| {
                let mut trailers = HeaderMap::new();
                let _ = status.add_header(&mut trailers);
                Frame::trailers(trailers)
            },
            Frame::data,
        ))
    });
    let mut response = Response::new(Body::new(StreamBody::new(frames)));
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}
