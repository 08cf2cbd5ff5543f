//! Reaching a registry server.

use std::time::Duration;

use anyhow::{Context, anyhow};
use tonic::transport::{Channel, Endpoint};

/// Connects to `HOST:PORT` in plain text. As in Go, an empty host is this machine.
pub async fn connect(address: &str, timeout: Duration) -> anyhow::Result<Channel> {
    let host = if address.starts_with(':') { "localhost" } else { "" };
    let endpoint = Endpoint::from_shared(format!("http://{host}{address}"))
        .ok()
        .filter(|endpoint| endpoint.uri().port().is_some() && endpoint.uri().path() == "/")
        .with_context(|| format!("{address:?} is not an address such as localhost:50051"))?;
    match tokio::time::timeout(timeout, endpoint.connect()).await {
        Ok(Ok(channel)) => Ok(channel),
        Ok(Err(error)) => Err(anyhow!("cannot connect to {address}: {}", anyhow::Error::new(error).root_cause())),
        Err(_) => Err(anyhow!("cannot connect to {address}: no answer within {timeout:?}")),
    }
}
