//! Tests of the server on a clock that only the test moves. This file holds what they share.
//!
//! The test, its clients and the server's connections all run on one thread. So a test never has
//! to sleep for the server: [`Running::catch_up`] returns when it has dealt with what came before.

mod goaway;
mod limits;

use std::{net::SocketAddr, sync::mpsc, time::Duration};

use tokio::net::TcpStream;
use tonic::transport::Endpoint;

use super::{Web, listen, serve};
use crate::{
    api::{self, RegistryClient},
    load::Publisher,
    testing,
};

const PACKAGES: usize = 12;
/// Only a test that hangs takes this much real time.
const DEADLINE: Duration = Duration::from_secs(120);

/// Runs `test` with tokio's clock stopped, and fails it if it does not end within [`DEADLINE`].
fn on_a_stopped_clock(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        // A paused clock jumps ahead whenever the runtime is idle, unless a blocking task is
        // running. This task runs for as long as the test does, which prevents that too.
        let (_is_running, has_ended) = mpsc::channel::<()>();
        let deadline = tokio::task::spawn_blocking(move || has_ended.recv_timeout(DEADLINE));
        tokio::select! {
            () = test => {}
            _ = deadline => panic!("the test did not end within {DEADLINE:?}"),
        }
    });
}

/// A server with both ports open.
struct Running {
    grpc: SocketAddr,
    http: SocketAddr,
    publisher: Publisher,
}

impl Running {
    /// Serves [`PACKAGES`] packages, each with one bundle of about `bundle_bytes` bytes.
    fn new(bundle_bytes: usize) -> Self {
        let (publisher, snapshots) = Publisher::new();
        publisher.publish(testing::index(PACKAGES, bundle_bytes), Vec::new());
        let grpc = listen("127.0.0.1:0").unwrap();
        let http = listen("127.0.0.1:0").unwrap();
        let running = Self {
            grpc: grpc.local_addr().unwrap(),
            http: http.local_addr().unwrap(),
            publisher,
        };
        let web = Web {
            certificate: None,
            listener: http,
            name: "c".to_owned(),
            is_watching: false,
        };
        let never_stop = std::future::pending::<()>();
        tokio::spawn(serve(grpc, Some(web), snapshots, never_stop));
        running
    }

    fn change_catalog(&self) {
        self.publisher.publish(testing::index(1, 1), Vec::new());
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::from_shared(format!("http://{}", self.grpc)).unwrap()
    }

    /// Opens a connection to the gRPC port on which the kernel holds back no write.
    async fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.grpc).await.unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    /// Returns when the server has read what was sent so far, and acted on the timers that are due.
    ///
    /// A call on a new connection queues behind all that, both on the runtime and on the thread
    /// that reads the index. The second call queues behind what the earlier work went on to start.
    async fn catch_up(&self) {
        for _ in 0..2 {
            let mut client = RegistryClient::new(self.endpoint().connect().await.unwrap());
            let answer = client.list_packages(api::ListPackageRequest {}).await;
            let mut packages = answer.unwrap().into_inner();
            while packages.message().await.unwrap().is_some() {}
        }
    }

    /// Moves the clock, after the server has set its timers, and lets the server act on them.
    async fn pass_seconds(&self, seconds: u64) {
        self.catch_up().await;
        tokio::time::advance(Duration::from_secs(seconds)).await;
        self.catch_up().await;
    }
}
