//! Runs one gRPC connection, and ends it with GOAWAY in a way that fails none of its calls.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{self, AsyncWriteExt},
    net::TcpStream,
    sync::{Notify, watch},
    time::{Instant, timeout, timeout_at},
};
use tonic::service::Routes;

use super::{call, late_frames::without_late_frames};
use crate::server::{Server, accept::Activity};

/// OLM's package server asks for every package at once. Calls beyond this number queue.
const MAX_STREAMS: u32 = 2048;
/// h2 takes no more of a stream's answer while it holds this much that is not sent.
const SEND_BUFFER_BYTES: usize = 32 << 10;
/// gRPC's C core hangs if it gets GOAWAY while it connects. So a connection gets none until it has
/// made a call or has reached this age.
const TIME_TO_CONNECT: Duration = Duration::from_secs(1);
/// How long a client gets to close its own end after GOAWAY.
const LINGER: Duration = Duration::from_secs(10);
const LINGER_AT_EXIT: Duration = Duration::from_millis(500);

/// Serves calls until the client leaves, `goaway` sees a change, or the server stops.
pub async fn serve(
    server: Arc<Server>,
    standard: Routes,
    mut stream: TcpStream,
    activity: Arc<Activity>,
    mut goaway: watch::Receiver<()>,
) {
    let surely_connected_at = Instant::now() + TIME_TO_CONNECT;
    let has_called = Notify::new();
    let has_sent_goaway = AtomicBool::new(false);

    let service = service_fn(|request| {
        activity.touch();
        has_called.notify_one();
        call::handle(server.clone(), standard.clone(), request)
    });
    let (reader, writer) = stream.split();
    let reader = without_late_frames(reader, &has_sent_goaway);
    let socket = TokioIo::new(io::join(reader, writer));
    let mut connection = Box::pin(settings().serve_connection(socket, service));

    let goaway_is_due = async {
        let _ = goaway.changed().await;
        let _ = timeout_at(surely_connected_at, has_called.notified()).await;
    };
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = goaway_is_due => {}
        () = server.stopping.cancelled() => {}
    }
    has_sent_goaway.store(true, Ordering::Relaxed);
    connection.as_mut().graceful_shutdown();
    let _ = connection.await;

    let linger = if server.stopping.is_cancelled() {
        LINGER_AT_EXIT
    } else {
        LINGER
    };
    close_without_reset(&mut stream, linger).await;
}

fn settings() -> http2::Builder<TokioExecutor> {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .max_concurrent_streams(MAX_STREAMS)
        .max_send_buf_size(SEND_BUFFER_BYTES)
        .auto_date_header(false);
    builder
}

/// Closing a socket that has unread input sends a reset, which would cost the client the answers
/// that it has not read yet. So input is read and dropped until the client closes its end.
async fn close_without_reset(stream: &mut TcpStream, linger: Duration) {
    let _ = stream.shutdown().await;
    let _ = timeout(linger, io::copy(stream, &mut io::sink())).await;
}
