//! Serves the current snapshot of the catalog over gRPC and HTTP.
//!
//! Nothing here knows source formats.

mod accept;
mod certificate;
mod error;
mod goaway;
mod grpc;
mod listen;
mod metrics;
#[cfg(test)]
mod tests;
mod web;

use std::{net::TcpListener, sync::Arc, time::Duration};

use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    certificate::Certificate,
    error::ServeError,
    listen::{ListenError, listen},
    web::Settings as Web,
};
use self::{goaway::GoAway, grpc::Replies, metrics::Metrics};
use crate::load::Snapshots;

/// How long running calls may take to end after SIGTERM. Kubernetes waits 30 s by default.
const DRAIN: Duration = Duration::from_secs(5);

/// The state that all connections share, on both ports.
struct Server {
    snapshots: Snapshots,
    replies: Replies,
    goaway: GoAway,
    metrics: Metrics,
    /// Is cancelled when the server starts to shut down.
    stopping: CancellationToken,
    /// Has a task for each open connection, which shutting down waits for.
    connections: TaskTracker,
}

impl Server {
    /// Whether health checks pass: a catalog is loaded, its index is intact, and the server is not
    /// shutting down.
    fn is_serving(&self) -> bool {
        let snapshot = self.snapshots.current();
        let has_catalog = snapshot.is_some_and(|snapshot| snapshot.index.is_sound());
        has_catalog && !self.stopping.is_cancelled()
    }
}

/// Serves until `stop` ends, gives the running calls a few seconds to finish, and returns what
/// `stop` gave. Calls that come before the first snapshot wait for it.
pub async fn serve<T>(
    grpc: TcpListener,
    web: Option<Web>,
    snapshots: Snapshots,
    stop: impl Future<Output = T>,
) -> Result<T, ServeError> {
    let server = Arc::new(Server {
        snapshots,
        replies: Replies::new()?,
        goaway: GoAway::new(),
        metrics: Metrics::new(),
        stopping: CancellationToken::new(),
        connections: TaskTracker::new(),
    });
    let grpc_port = grpc.local_addr().map_err(ServeError::Socket)?.port();
    let web = async {
        match web {
            Some(settings) => web::serve(server.clone(), settings, grpc_port).await,
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        Err(failure) = web => return Err(failure),
        outcome = stop => outcome,
        Err(failure) = grpc::serve(server.clone(), grpc) => return Err(failure),
        never = server.goaway.follow(server.snapshots.clone()) => match never {},
    };
    server.stopping.cancel();
    server.connections.close();
    // Calls that are still running after this end with the process.
    let _ = tokio::time::timeout(DRAIN, server.connections.wait()).await;
    Ok(outcome)
}
