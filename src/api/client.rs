//! Reaching a registry server.

use std::time::Duration;

use anyhow::{Context, anyhow};
use tonic::transport::{Channel, Endpoint};

/// Connects to `HOST:PORT` in plain text. As in Go, an empty host is this machine.
pub async fn connect(address: &str, timeout: Duration) -> anyhow::Result<Channel> {
    // An image with no /etc/hosts cannot look this name up.
    match address.strip_prefix("localhost").unwrap_or(address) {
        port if port.starts_with(':') && port[1..].parse::<u16>().is_ok() => {
            match dial(&format!("127.0.0.1{port}"), address, timeout).await {
                Err(first) => dial(&format!("[::1]{port}"), address, timeout)
                    .await
                    .map_err(|_| first),
                connected => connected,
            }
        }
        _ => dial(address, address, timeout).await,
    }
}

/// `address` is what the user calls `target`.
async fn dial(target: &str, address: &str, timeout: Duration) -> anyhow::Result<Channel> {
    let endpoint = Endpoint::from_shared(format!("http://{target}"))
        .ok()
        .filter(|endpoint| endpoint.uri().port().is_some() && endpoint.uri().path() == "/")
        .with_context(|| format!("{address:?} is not an address such as localhost:50051"))?;
    match tokio::time::timeout(timeout, endpoint.connect()).await {
        Ok(Ok(channel)) => Ok(channel),
        Ok(Err(error)) => Err(anyhow!(
            "cannot connect to {address}: {}",
            anyhow::Error::new(error).root_cause()
        )),
        Err(_) => Err(anyhow!(
            "cannot connect to {address}: no answer within {timeout:?}"
        )),
    }
}
