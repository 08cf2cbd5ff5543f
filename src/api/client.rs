//! Connects to a registry server.

use std::time::Duration;

use tonic::transport::{self, Channel, Endpoint};

use crate::wording;

/// Why there is no connection. Each `address` is spelt as the user gave it.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The address is not of the form `HOST:PORT`.
    #[error("{address:?} is not an address such as localhost:50051")]
    InvalidAddress { address: String },
    /// The host is unknown, or it refused the connection.
    ///
    /// The outer links of `cause` say no more than "transport error". The message therefore quotes
    /// the innermost one, and `cause` is not offered as a source, which would print them all.
    #[error("cannot connect to {address}: {}", wording::innermost(cause))]
    Failed {
        address: String,
        cause: transport::Error,
    },
    /// The host neither accepted nor refused the connection in time.
    #[error("cannot connect to {address}: no answer within {timeout:?}")]
    TimedOut { address: String, timeout: Duration },
}

/// Connects to `HOST:PORT` without TLS. As in Go, an empty host means this machine.
pub async fn connect(address: &str, timeout: Duration) -> Result<Channel, ConnectError> {
    let Some(port) = local_port(address) else {
        return dial(address, address, timeout).await;
    };
    // An image with no /etc/hosts cannot look up `localhost`, so both of its addresses are tried.
    let over_ipv4 = match dial(&format!("127.0.0.1:{port}"), address, timeout).await {
        Ok(channel) => return Ok(channel),
        Err(error) => error,
    };
    let over_ipv6 = dial(&format!("[::1]:{port}"), address, timeout).await;
    over_ipv6.map_err(|_| over_ipv4)
}

/// The port of `localhost:PORT` or `:PORT`.
fn local_port(address: &str) -> Option<u16> {
    let rest = address.strip_prefix("localhost").unwrap_or(address);
    rest.strip_prefix(':')?.parse().ok()
}

/// Connects to `target`, which errors call `address`.
async fn dial(target: &str, address: &str, timeout: Duration) -> Result<Channel, ConnectError> {
    let address = address.to_owned();
    let endpoint = match Endpoint::from_shared(format!("http://{target}")) {
        Ok(endpoint) if endpoint.uri().port().is_some() && endpoint.uri().path() == "/" => endpoint,
        _ => return Err(ConnectError::InvalidAddress { address }),
    };
    match tokio::time::timeout(timeout, endpoint.connect()).await {
        Ok(Ok(channel)) => Ok(channel),
        Ok(Err(cause)) => Err(ConnectError::Failed { address, cause }),
        Err(_) => Err(ConnectError::TimedOut { address, timeout }),
    }
}
