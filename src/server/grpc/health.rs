//! `grpc.health.v1`, for any service name: OLM 0.10 asks for `Registry`, and probes for the empty one.

use std::sync::Arc;

use futures_util::{StreamExt, stream::BoxStream};
use tonic::{Request, Response, Status};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server,
};

use crate::server::Server;

pub struct Health(pub Arc<Server>);

fn response(is_serving: bool) -> HealthCheckResponse {
    HealthCheckResponse {
        status: if is_serving {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        }
        .into(),
    }
}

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
        let changes =
            futures_util::stream::unfold((self.0.clone(), None), |(server, told)| async move {
                match told {
                    None => {}
                    Some(true) => server.stopping.cancelled().await,
                    // Ending the stream lets the connection drain.
                    Some(false) => drop(
                        server
                            .stopping
                            .run_until_cancelled(server.snapshots.ready())
                            .await
                            .flatten()
                            .filter(|_| server.is_serving())?,
                    ),
                }
                let is_serving = server.is_serving();
                Some((Ok(response(is_serving)), (server, Some(is_serving))))
            });
        Ok(Response::new(changes.boxed()))
    }
}
