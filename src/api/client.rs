//! Connects to a registry server.

use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use tonic::transport::{self, Channel, Endpoint};
use tower::{BoxError, ServiceExt};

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
    connect_with(address, timeout, async |endpoint| endpoint.connect().await).await
}

/// Does the same, but if that connection ends, the calls fail and no other is made.
pub async fn connect_once(address: &str, timeout: Duration) -> Result<Channel, ConnectError> {
    let connect = async |endpoint: Endpoint| {
        let mut unused = Some(HttpConnector::new());
        let connector = tower::service_fn(move |server| {
            let tcp = unused.take();
            async move {
                let mut tcp = tcp.ok_or("the connection has ended")?;
                tcp.set_nodelay(true);
                Ok::<_, BoxError>(tcp.oneshot(server).await?)
            }
        });
        endpoint.connect_with_connector(connector).await
    };
    connect_with(address, timeout, connect).await
}

async fn connect_with(
    address: &str,
    timeout: Duration,
    connect: impl AsyncFn(Endpoint) -> Result<Channel, transport::Error>,
) -> Result<Channel, ConnectError> {
    let dial = async |target: &str| {
        let address = address.to_owned();
        let Some(endpoint) = endpoint_of(target) else {
            return Err(ConnectError::InvalidAddress { address });
        };
        match tokio::time::timeout(timeout, connect(endpoint)).await {
            Ok(Ok(channel)) => Ok(channel),
            Ok(Err(cause)) => Err(ConnectError::Failed { address, cause }),
            Err(_) => Err(ConnectError::TimedOut { address, timeout }),
        }
    };
    let Some(port) = local_port(address) else {
        return dial(address).await;
    };
    // An image with no /etc/hosts cannot look up `localhost`, so both of its addresses are tried.
    match dial(&format!("127.0.0.1:{port}")).await {
        Ok(channel) => Ok(channel),
        Err(over_ipv4) => dial(&format!("[::1]:{port}")).await.map_err(|_| over_ipv4),
    }
}

/// The port of `localhost:PORT` or `:PORT`.
fn local_port(address: &str) -> Option<u16> {
    let rest = address.strip_prefix("localhost").unwrap_or(address);
    rest.strip_prefix(':')?.parse().ok()
}

fn endpoint_of(target: &str) -> Option<Endpoint> {
    let endpoint = Endpoint::from_shared(format!("http://{target}")).ok()?;
    (endpoint.uri().port().is_some() && endpoint.uri().path() == "/").then_some(endpoint)
}
