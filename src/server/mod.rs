//! gRPC and HTTP over the current snapshot.
//!
//! Nothing here knows source formats.

mod accept;
mod grpc;
mod listen;
mod metrics;
mod nudge;
#[cfg(test)]
mod tests;
mod web;

use std::{net::TcpListener, sync::Arc, time::Duration};

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{grpc::Replies, metrics::Metrics, nudge::Nudge};
pub use self::{listen::listen, web::Settings as Web};
use crate::load::Snapshots;

/// How long running calls may take to end after SIGTERM. Kubernetes waits 30 s by default.
const DRAIN: Duration = Duration::from_secs(5);

struct Server {
    snapshots: Snapshots,
    replies: Replies,
    nudge: Nudge,
    metrics: Metrics,
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Server {
    fn is_serving(&self) -> bool {
        self.snapshots.current().is_some() && !self.stopping.is_cancelled()
    }
}

/// Serves until `stop` ends, then drains.
pub async fn serve<T>(
    grpc: TcpListener,
    web: Option<Web>,
    snapshots: Snapshots,
    stop: impl Future<Output = T>,
) -> anyhow::Result<T> {
    let server = Arc::new(Server {
        snapshots,
        replies: Replies::new()?,
        nudge: Nudge::new(),
        metrics: Metrics::new(),
        stopping: CancellationToken::new(),
        connections: TaskTracker::new(),
    });
    let grpc_port = grpc.local_addr()?.port();
    let web = async { Some(web::serve(server.clone(), web?, grpc_port).await) };
    let outcome = tokio::select! {
        Some(Err(failure)) = web => return Err(failure),
        outcome = stop => outcome,
        Err(failure) = grpc::serve(server.clone(), grpc) => return Err(failure),
        never = server.nudge.follow(server.snapshots.clone()) => match never {},
    };
    server.stopping.cancel();
    server.connections.close();
    let _ = tokio::time::timeout(DRAIN, server.connections.wait()).await;
    Ok(outcome)
}
