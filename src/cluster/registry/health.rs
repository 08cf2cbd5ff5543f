//! The gRPC health check, which a catalog's pod probes and OLM itself both make.

use std::time::Duration;

use tonic::{Status, metadata::MetadataMap, transport::Channel};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::api::{self, ConnectError};

/// One health check of one server.
pub struct Probe<'a> {
    /// The server, as `HOST:PORT`.
    pub address: &'a str,
    /// An empty name asks about the server as a whole.
    pub service: &'a str,
    pub headers: MetadataMap,
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    /// No connection was made.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The server took the connection, but did not answer in time.
    #[error("{address} did not answer the health check within {timeout:?}")]
    NoAnswer { address: String, timeout: Duration },
    /// The call failed, for instance because the server has no health service.
    #[error("the health check failed: {}", describe(status))]
    Failed { status: Status },
    /// The server answered that it is not ready.
    #[error("{address} is {}", status.as_str_name())]
    NotServing {
        address: String,
        status: ServingStatus,
    },
}

impl Probe<'_> {
    /// Succeeds only if the server answers SERVING.
    pub async fn run(&self) -> Result<(), ProbeError> {
        let connection = api::connect(self.address, self.connect_timeout).await?;
        self.run_on(connection).await
    }

    /// Makes the call on a connection that is open already.
    pub(super) async fn run_on(&self, connection: Channel) -> Result<(), ProbeError> {
        let mut request = tonic::Request::new(HealthCheckRequest {
            service: self.service.to_owned(),
        });
        *request.metadata_mut() = self.headers.clone();
        let mut client = HealthClient::new(connection);
        let address = self.address.to_owned();
        let timeout = self.call_timeout;
        match tokio::time::timeout(timeout, client.check(request)).await {
            Err(_) => Err(ProbeError::NoAnswer { address, timeout }),
            Ok(Err(status)) => Err(ProbeError::Failed { status }),
            Ok(Ok(answer)) => match answer.get_ref().status() {
                ServingStatus::Serving => Ok(()),
                status => Err(ProbeError::NotServing { address, status }),
            },
        }
    }
}

/// The code and the message of a failed call, such as `NotFound: no such package`.
pub(super) fn describe(status: &Status) -> String {
    format!("{:?}: {}", status.code(), status.message())
}
