//! The gRPC port. It runs hyper's connections itself, because tonic's server cannot send GOAWAY on demand.

mod cache;
mod call;
mod health;
mod late_frames;
mod replies;
mod request;

use std::{convert::Infallible, sync::Arc, time::Duration};

use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::AsyncWriteExt,
    sync::Notify,
    time::{Instant, timeout, timeout_at},
};
use tonic::service::Routes;
use tonic_health::pb::health_server::HealthServer;

pub use self::replies::Replies;
use self::{
    call::call, health::Health, late_frames::without_late_frames, request::MAX_REQUEST_BYTES,
};
use super::{Server, accept::accept};
use crate::api;

/// For each connection. The package server asks for every package at once; more calls queue.
const MAX_STREAMS: u32 = 2048;
/// gRPC's C core hangs if GOAWAY meets it while it connects. So a connection gets none before its first call, or this age.
const SETTLING: Duration = Duration::from_secs(1);
/// How long a client that was sent away gets to close its own end.
const LINGER: Duration = Duration::from_secs(10);
const LINGER_AT_EXIT: Duration = Duration::from_millis(500);

pub async fn serve(
    server: Arc<Server>,
    listener: std::net::TcpListener,
) -> anyhow::Result<Infallible> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let standard = Routes::new(
        HealthServer::new(Health(server.clone())).max_decoding_message_size(MAX_REQUEST_BYTES),
    )
    .add_service(
        reflection()
            .build_v1()?
            .max_decoding_message_size(MAX_REQUEST_BYTES),
    )
    .add_service(
        reflection()
            .build_v1alpha()?
            .max_decoding_message_size(MAX_REQUEST_BYTES),
    )
    .prepare();
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .max_concurrent_streams(MAX_STREAMS)
        .max_send_buf_size(32 << 10)
        .auto_date_header(false);
    accept(listener, &server.connections, |mut stream, activity| {
        let (server, mut nudge) = (server.clone(), server.nudge.subscribe());
        let (for_calls, standard) = (server.clone(), standard.clone());
        let (first_call, settled_at) = (Arc::new(Notify::new()), Instant::now() + SETTLING);
        let on_call = first_call.clone();
        let service = service_fn(move |request| {
            activity.touch();
            on_call.notify_one();
            call(for_calls.clone(), standard.clone(), request)
        });
        let builder = builder.clone();
        async move {
            let (reader, writer) = stream.split();
            let socket = TokioIo::new(tokio::io::join(without_late_frames(reader), writer));
            let mut connection = Box::pin(builder.serve_connection(socket, service));
            let sent_away = async {
                let _ = nudge.changed().await;
                let _ = timeout_at(settled_at, first_call.notified()).await;
            };
            tokio::select! {
                biased;
                _ = &mut connection => return,
                () = sent_away => {}
                () = server.stopping.cancelled() => {}
            }
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
            // Closing with unread input sends a reset, which would cost the client answers that it has not read yet.
            let _ = stream.shutdown().await;
            let patience = if server.stopping.is_cancelled() {
                LINGER_AT_EXIT
            } else {
                LINGER
            };
            let _ = timeout(
                patience,
                tokio::io::copy(&mut stream, &mut tokio::io::sink()),
            )
            .await;
        }
    })
    .await
}
