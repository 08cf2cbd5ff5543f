//! The gRPC port. It runs hyper's connections itself, because tonic's server cannot send GOAWAY
//! on demand, and routes registry calls itself, because their answers are stored encoded.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::{io::AsyncWriteExt, sync::mpsc};
use tonic::{Code, Status, Streaming, body::Body, codec::Codec, service::Routes};
use tonic_health::pb::health_server::HealthServer;
use tonic_prost::ProstCodec;
use tower::ServiceExt;

use super::{Server, accept::accept, health::Health};
use crate::{
    api,
    catalog::{Gvk, schema},
    index::Query,
    load::Snapshot,
};

/// Requests hold a few names.
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// For each connection. The package server asks for every package at once; more calls queue.
const MAX_STREAMS: u32 = 2048;
const REQUEST_DEADLINE: Duration = Duration::from_secs(30);
/// How long a client that was sent away gets to close its own end.
const LINGER: Duration = Duration::from_secs(10);
const LINGER_AT_EXIT: Duration = Duration::from_millis(500);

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

pub async fn serve(server: Arc<Server>, listener: std::net::TcpListener) -> anyhow::Result<Infallible> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let standard = Routes::new(HealthServer::new(Health(server.clone())).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(reflection().build_v1()?.max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(MAX_REQUEST_BYTES))
        .prepare();
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.max_concurrent_streams(MAX_STREAMS).max_send_buf_size(32 << 10).auto_date_header(false);
    accept(listener, &server.connections, |mut stream, activity| {
        let (server, mut nudge) = (server.clone(), server.nudge.subscribe());
        let (for_calls, standard) = (server.clone(), standard.clone());
        let service = service_fn(move |request| {
            activity.touch();
            call(for_calls.clone(), standard.clone(), request)
        });
        let builder = builder.clone();
        async move {
            let mut connection = Box::pin(builder.serve_connection(TokioIo::new(&mut stream), service));
            tokio::select! {
                biased;
                _ = &mut connection => return,
                _ = nudge.changed() => {}
                () = server.stopping.cancelled() => {}
            }
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
            // Closing with unread input sends a reset, which would cost the client answers that it has not read yet.
            let _ = stream.shutdown().await;
            let patience = if server.stopping.is_cancelled() { LINGER_AT_EXIT } else { LINGER };
            let _ = tokio::time::timeout(patience, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        }
    })
    .await
}

/// One call, for the metrics and the log.
struct Call {
    server: Arc<Server>,
    rpc: &'static str,
    start: Instant,
}

impl Call {
    fn end(&self, code: Code) {
        tracing::debug!(rpc = self.rpc, ?code, took = ?self.start.elapsed(), "call");
        self.server.metrics.record(self.rpc, code, self.start.elapsed());
        if self.rpc == "ListBundles" {
            self.server.nudge.listing_ended();
        }
    }
}

async fn call(server: Arc<Server>, standard: Routes, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    let path = KNOWN.into_iter().find(|known| *known == request.uri().path());
    let rpc = path.and_then(|path| path.rsplit('/').next()).unwrap_or("other");
    let call = Call { server, rpc, start: Instant::now() };
    if !path.is_some_and(|path| path.starts_with("/api.")) {
        let Ok(response) = standard.oneshot(request).await;
        call.end(Status::from_header_map(response.headers()).map_or(Code::Ok, |status| status.code()));
        return Ok(response);
    }
    let status = match (query(rpc, request).await, call.server.snapshots.ready().await) {
        (Ok(query), Some(snapshot)) => return Ok(answer(call, snapshot, query).await),
        (Ok(_), None) => Status::unavailable("the catalog could not be loaded"),
        (Err(status), _) => status,
    };
    call.end(status.code());
    Ok(status.into_http())
}

async fn message<T: Message + Default + 'static>(request: Request<Incoming>) -> Result<T, Status> {
    let decoder = ProstCodec::<(), T>::default().decoder();
    let mut messages = Streaming::new_request(decoder, request.into_body(), None, Some(MAX_REQUEST_BYTES));
    let whole = async {
        let first = messages.message().await?;
        // Answering before the request has ended would reset the stream.
        match (first, messages.message().await?) {
            (Some(message), None) => Ok(message),
            _ => Err(Status::invalid_argument("this call takes exactly one message")),
        }
    };
    tokio::time::timeout(REQUEST_DEADLINE, whole)
        .await
        .map_err(|_| Status::deadline_exceeded("the request did not arrive"))?
}

async fn query(rpc: &str, request: Request<Incoming>) -> Result<Query, Status> {
    if request.headers().get("grpc-encoding").is_some_and(|encoding| encoding != "identity") {
        return Err(Status::unimplemented("compressed requests are not supported"));
    }
    Ok(match rpc {
        "ListPackages" => message::<()>(request).await.map(|()| Query::Packages)?,
        "ListBundles" => message::<()>(request).await.map(|()| Query::Bundles(String::new(), 0))?,
        "GetPackage" => Query::Package(message::<api::GetPackageRequest>(request).await?.name),
        "GetBundle" => {
            let api::GetBundleRequest { pkg_name, channel_name, csv_name } = message(request).await?;
            Query::Bundle { package: pkg_name, channel: channel_name, name: csv_name }
        }
        "GetBundleForChannel" => {
            let api::GetBundleInChannelRequest { pkg_name, channel_name } = message(request).await?;
            Query::Head { package: pkg_name, channel: channel_name }
        }
        "GetBundleThatReplaces" => {
            let api::GetReplacementRequest { csv_name, pkg_name, channel_name } = message(request).await?;
            Query::Successor { package: pkg_name, channel: channel_name, older: csv_name }
        }
        "GetChannelEntriesThatReplace" => {
            Query::Successors(message::<api::GetAllReplacementsRequest>(request).await?.csv_name)
        }
        "GetChannelEntriesThatProvide" => Query::Providers(api_asked_for(request).await?),
        "GetLatestChannelEntriesThatProvide" => Query::LatestProviders(api_asked_for(request).await?),
        "GetDefaultBundleThatProvides" => Query::DefaultProvider(api_asked_for(request).await?),
        _ => custom_query(request).await?,
    })
}

/// The three provider requests have the fields of a GroupVersionKind.
async fn api_asked_for(request: Request<Incoming>) -> Result<Gvk, Status> {
    let api::GroupVersionKind { group, version, kind, .. } = message(request).await?;
    Ok(Gvk { group, version, kind })
}

async fn custom_query(request: Request<Incoming>) -> Result<Query, Status> {
    let is_acknowledged = request.headers().get("x-acknowledge-experimental").is_some_and(|value| value == "true");
    let api::ExperimentalListPackageCustomSchemasRequest { schema, package_name: package } = message(request).await?;
    if !is_acknowledged {
        return Err(Status::ok(""));
    }
    if !schema::is_valid_key(&schema) || !(package.is_empty() || schema::is_valid_key(&package)) {
        return Err(Status::invalid_argument(
            "schema is required, and it and packageName hold only letters, digits, `.`, `_` and `-`",
        ));
    }
    Ok(Query::Custom { schema, package })
}

async fn answer(call: Call, snapshot: Arc<Snapshot>, query: Query) -> Response<Body> {
    let key = (snapshot.generation, query);
    if let Some(frames) = call.server.replies.cached(&key) {
        call.end(Code::Ok);
        return respond(stream::iter([Ok(frames), Err(Status::ok(""))]));
    }
    let (sender, mut receiver) = mpsc::channel(1);
    snapshot.streams.clone().spawn(async move {
        let sending = snapshot.cut.run_until_cancelled(call.server.replies.send(&snapshot, key.1, &sender)).await;
        let status = sending.unwrap_or_else(|| Err(Status::unavailable("the catalog has changed; ask again"))).err();
        let status = status.unwrap_or_else(|| Status::ok(""));
        call.end(status.code());
        // A client that never reads its status must not keep an old index open.
        drop(snapshot);
        let _ = sender.send(Err(status)).await;
    });
    match receiver.recv().await {
        Some(Err(status)) => status.into_http(),
        first => {
            let lost = stream::iter([Err(Status::internal("olmcat failed on this call; please report it"))]);
            respond(stream::iter(first).chain(stream::poll_fn(move |context| receiver.poll_recv(context))).chain(lost))
        }
    }
}

/// The first `Err` is the status, and ends the body.
fn respond(parts: impl stream::Stream<Item = Result<Bytes, Status>> + Send + 'static) -> Response<Body> {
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
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}
