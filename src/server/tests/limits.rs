//! Each limit on time, size and memory, from just below and from just above.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};
use tonic::{Code, Streaming, transport::Channel};

use super::{Running, on_a_stopped_clock};
use crate::api::{self, RegistryClient};

/// A client whose streams stall unless they are read.
async fn slow_client(server: &Running) -> RegistryClient<Channel> {
    let endpoint = server.endpoint().initial_stream_window_size(4096);
    RegistryClient::new(endpoint.connect().await.unwrap())
}

/// Returns when the first bytes of the listing have arrived.
async fn start_listing(mut client: RegistryClient<Channel>) -> Streaming<api::Bundle> {
    let answer = client.list_bundles(api::ListBundlesRequest {}).await;
    answer.unwrap().into_inner()
}

async fn stalled_listing(server: &Running) -> Streaming<api::Bundle> {
    start_listing(slow_client(server).await).await
}

/// Reads a listing to its end.
async fn final_status(mut listing: Streaming<api::Bundle>) -> Code {
    loop {
        match listing.message().await {
            Ok(Some(_)) => {}
            Ok(None) => return Code::Ok,
            Err(status) => return status.code(),
        }
    }
}

/// Writes to a new connection to the HTTP port, which takes little of an answer unless it is read.
async fn send_http(server: &Running, request: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(16 << 10).unwrap();
    let mut stream = socket.connect(server.http).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

async fn read_to_end(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    // The server may close the connection with a reset, which shows as an error here.
    let _ = stream.read_to_end(&mut bytes).await;
    String::from_utf8(bytes).unwrap()
}

/// A request for the whole catalog over HTTP.
struct Download(TcpStream);

impl Download {
    async fn request(server: &Running) -> Self {
        let request = "GET /catalogs/c/api/v1/all HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";
        Self(send_http(server, request).await)
    }

    async fn begun(&self) {
        self.0.peek(&mut [0]).await.unwrap();
    }

    fn has_begun(&self) -> bool {
        self.begun().now_or_never().is_some()
    }

    async fn ends_whole(self) -> bool {
        const LAST_CHUNK: &str = "\r\n0\r\n\r\n";
        read_to_end(self.0).await.ends_with(LAST_CHUNK)
    }
}

#[test]
fn a_stream_may_go_unread_for_five_minutes() {
    on_a_stopped_clock(async {
        let server = Running::new(100 << 10);
        for (seconds, code) in [(299, Code::Ok), (301, Code::DeadlineExceeded)] {
            let listing = stalled_listing(&server).await;
            server.pass_seconds(seconds).await;
            assert_eq!(final_status(listing).await, code);
        }
    });
}

#[test]
fn large_answers_share_32_mib_and_stalled_ones_give_way() {
    on_a_stopped_clock(async {
        // Each page is just under one MiB.
        let server = Running::new((1 << 20) - 1024);
        let mut stalled = Vec::new();
        for _ in 0..32 {
            stalled.push(stalled_listing(&server).await);
        }
        let one_more = tokio::spawn(start_listing(slow_client(&server).await));
        server.catch_up().await;
        assert!(!one_more.is_finished(), "it did not wait for a share");
        server.pass_seconds(1).await;
        assert_eq!(final_status(one_more.await.unwrap()).await, Code::Ok);
    });
}

#[test]
fn a_stream_outlives_its_catalog_by_a_minute() {
    for (seconds, code) in [(59, Code::Ok), (61, Code::Unavailable)] {
        on_a_stopped_clock(async {
            let server = Running::new(100 << 10);
            let listing = stalled_listing(&server).await;
            server.change_catalog();
            server.pass_seconds(seconds).await;
            assert_eq!(final_status(listing).await, code);
        });
    }
}

#[test]
fn a_request_must_arrive_within_thirty_seconds() {
    on_a_stopped_clock(async {
        let server = Running::new(1);
        let socket = TokioIo::new(server.connect().await);
        let handshake = http2::handshake(TokioExecutor::new(), socket);
        let (mut sender, connection) = handshake.await.unwrap();
        tokio::spawn(connection);
        let endless = StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>());
        let request = http::Request::post("http://a/api.Registry/GetPackage").body(endless);
        let response = tokio::spawn(sender.send_request(request.unwrap()));

        server.pass_seconds(29).await;
        assert!(!response.is_finished());
        server.pass_seconds(2).await;
        let response = response.await.unwrap().unwrap();
        let status = Code::from_bytes(response.headers()["grpc-status"].as_bytes());
        assert_eq!(status, Code::DeadlineExceeded);
    });
}

#[test]
fn http_headers_must_be_small_and_arrive_within_thirty_seconds() {
    const START: &str = "GET /healthz HTTP/1.1\r\nConnection: close\r\nHost: ";
    const END: &str = "\r\n\r\n";
    on_a_stopped_clock(async {
        let server = Running::new(1);
        for (seconds, is_answered) in [(29, true), (31, false)] {
            let mut stream = send_http(&server, START).await;
            server.pass_seconds(seconds).await;
            // This may fail if the server has closed the connection.
            let _ = stream.write_all(format!("a{END}").as_bytes()).await;
            assert_eq!(read_to_end(stream).await.ends_with("ok\n"), is_answered);
        }
        for (bytes, is_answered) in [(64 << 10, true), ((64 << 10) + 1, false)] {
            let host = "a".repeat(bytes - START.len() - END.len());
            let stream = send_http(&server, &format!("{START}{host}{END}")).await;
            assert_eq!(read_to_end(stream).await.ends_with("ok\n"), is_answered);
        }
    });
}

#[test]
fn sixteen_downloads_run_at_once_and_an_unread_one_gives_way_after_thirty_seconds() {
    on_a_stopped_clock(async {
        // The catalog is larger than what the sockets can hold.
        let server = Running::new(1 << 20);
        let mut running = Vec::new();
        for _ in 0..16 {
            let download = Download::request(&server).await;
            download.begun().await;
            running.push(download);
        }

        // One more has to wait until another has ended, before and after most of the 30 seconds.
        for seconds in [0, 29] {
            let waiting = Download::request(&server).await;
            server.pass_seconds(seconds).await;
            assert!(!waiting.has_begun());
            assert!(running.remove(0).ends_whole().await);
            waiting.begun().await;
            running.push(waiting);
        }

        // Each download has a thread of its own, which `catch_up` does not wait for. It may set
        // its timer only after the clock has moved, so the clock moves until a place is free.
        let waiting = Download::request(&server).await;
        while !waiting.has_begun() {
            server.pass_seconds(31).await;
        }
        for download in running {
            if !download.ends_whole().await {
                return;
            }
        }
        panic!("no download was cut short");
    });
}
