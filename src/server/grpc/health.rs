//! Answers `grpc.health.v1` for any service name. OLM 0.10 asks about `Registry`, and probes ask
//! about the empty name.

use std::{sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tonic::{Request, Response, Status};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server,
};

use crate::server::Server;

/// No event tells of damage to the index, so a Watch call has to poll.
const POLL_EVERY: Duration = Duration::from_millis(200);

/// The health service of a server.
pub struct Health(pub Arc<Server>);

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        _: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        Ok(Response::new(response(self.0.is_serving())))
    }

    async fn watch(
        &self,
        _: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let start = (self.0.clone(), None);
        let changes = stream::unfold(start, |(server, last_sent)| async move {
            let is_serving = next_state(&server, last_sent).await?;
            Some((Ok(response(is_serving)), (server, Some(is_serving))))
        });
        Ok(Response::new(changes.boxed()))
    }
}

/// Waits until the server's state is other than `last_sent`. When the server is stopping and the
/// client knows so, this returns `None`, which ends the stream and lets the connection drain.
async fn next_state(server: &Server, last_sent: Option<bool>) -> Option<bool> {
    loop {
        let is_serving = server.is_serving();
        if last_sent != Some(is_serving) {
            return Some(is_serving);
        }
        if server.stopping.is_cancelled() {
            return None;
        }
        let pause = tokio::time::sleep(POLL_EVERY);
        server.stopping.run_until_cancelled(pause).await;
    }
}

fn response(is_serving: bool) -> HealthCheckResponse {
    let status = if is_serving {
        ServingStatus::Serving
    } else {
        ServingStatus::NotServing
    };
    HealthCheckResponse {
        status: status.into(),
    }
}
