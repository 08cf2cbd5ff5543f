//! The server on a clock that only the test moves: limits just below and above, and the order of a GOAWAY.

use std::{convert::Infallible, net::SocketAddr, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};
use tonic::{Code, Streaming, transport::Endpoint};

use super::{Web, listen, serve};
use crate::{
    api::{self, RegistryClient},
    load::Publisher,
    testing,
};

const PACKAGES: usize = 12;

struct Running {
    grpc: SocketAddr,
    http: SocketAddr,
    publisher: Publisher,
    _brake: std::sync::mpsc::Sender<()>,
}

impl Running {
    /// With `bytes` in each package.
    fn new(bytes: usize) -> Self {
        let ((publisher, snapshots), (brake, released)) =
            (Publisher::new(), std::sync::mpsc::channel());
        // A paused clock jumps ahead whenever the runtime is idle, unless a blocking task runs.
        tokio::task::spawn_blocking(move || released.recv());
        publisher.publish(testing::index(PACKAGES, bytes), Vec::new());
        let [grpc, http] = ["127.0.0.1:0"; 2].map(|address| listen(address).unwrap());
        let [grpc_address, http_address] =
            [&grpc, &http].map(|listener| listener.local_addr().unwrap());
        let web = Web {
            listener: http,
            name: "c".to_owned(),
            is_watching: false,
        };
        tokio::spawn(serve(
            grpc,
            Some(web),
            snapshots,
            std::future::pending::<()>(),
        ));
        Self {
            grpc: grpc_address,
            http: http_address,
            publisher,
            _brake: brake,
        }
    }

    async fn stalled_listing(&self) -> Streaming<api::Bundle> {
        let endpoint = Endpoint::from_shared(format!("http://{}", self.grpc))
            .unwrap()
            .initial_stream_window_size(4096);
        let mut client = RegistryClient::new(endpoint.connect().await.unwrap());
        client
            .list_bundles(api::ListBundlesRequest {})
            .await
            .unwrap()
            .into_inner()
    }

    async fn send(&self, request: &str) -> TcpStream {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(16 << 10).unwrap();
        let mut stream = socket.connect(self.http).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    async fn download(&self) -> TcpStream {
        self.send("GET /catalogs/c/api/v1/all HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
            .await
    }
}

/// Lets the server get as far as it can without the clock.
async fn settle() {
    tokio::task::spawn_blocking(|| std::thread::sleep(Duration::from_millis(200)))
        .await
        .unwrap();
}

async fn pass(seconds: u64) {
    settle().await;
    tokio::time::advance(Duration::from_secs(seconds)).await;
    settle().await;
}

async fn status(mut listing: Streaming<api::Bundle>) -> Code {
    loop {
        match listing.message().await {
            Ok(Some(_)) => {}
            Ok(None) => return Code::Ok,
            Err(status) => return status.code(),
        }
    }
}

async fn text(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    // A reset is one way of being closed.
    let _ = stream.read_to_end(&mut bytes).await;
    String::from_utf8(bytes).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_stream_may_go_unread_for_five_minutes() {
    let server = Running::new(100 << 10);
    for (seconds, code) in [(299, Code::Ok), (301, Code::DeadlineExceeded)] {
        let listing = server.stalled_listing().await;
        pass(seconds).await;
        assert_eq!(status(listing).await, code);
    }
}

#[tokio::test(start_paused = true)]
async fn large_answers_share_32_mib_and_stalled_ones_give_way() {
    // Each page is just under one MiB.
    let server = Running::new((1 << 20) - 1024);
    let _stalled: Vec<_> = stream::iter(0..32)
        .then(|_| server.stalled_listing())
        .collect()
        .await;
    // A listing opens with its first bytes.
    let mut one_more = Box::pin(server.stalled_listing());
    tokio::select! {
        _ = &mut one_more => panic!("it did not wait for a share"),
        () = pass(0) => {}
    }
    pass(1).await;
    assert_eq!(status(one_more.await).await, Code::Ok);
}

#[tokio::test(start_paused = true)]
async fn a_stream_outlives_its_catalog_by_a_minute() {
    for (seconds, code) in [(59, Code::Ok), (61, Code::Unavailable)] {
        let server = Running::new(100 << 10);
        let listing = server.stalled_listing().await;
        server.publisher.publish(testing::index(1, 1), Vec::new());
        pass(seconds).await;
        assert_eq!(status(listing).await, code);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_must_arrive_within_thirty_seconds() {
    let server = Running::new(1);
    let stream = TokioIo::new(TcpStream::connect(server.grpc).await.unwrap());
    let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream)
        .await
        .unwrap();
    tokio::spawn(connection);
    let body = StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>());
    let request = http::Request::post("http://a/api.Registry/GetPackage")
        .body(body)
        .unwrap();
    let mut response = Box::pin(sender.send_request(request));
    pass(29).await;
    assert!((&mut response).now_or_never().is_none());
    pass(2).await;
    assert_eq!(
        response.await.unwrap().headers()["grpc-status"],
        (Code::DeadlineExceeded as i32).to_string()
    );
}

#[tokio::test(start_paused = true)]
async fn http_headers_must_be_small_and_arrive_within_thirty_seconds() {
    const START: &str = "GET /healthz HTTP/1.1\r\nConnection: close\r\nHost: ";
    let server = Running::new(1);
    for (seconds, is_answered) in [(29, true), (31, false)] {
        let mut stream = server.send(START).await;
        pass(seconds).await;
        let _ = stream.write_all(b"a\r\n\r\n").await;
        assert_eq!(text(stream).await.ends_with("ok\n"), is_answered);
    }
    for (bytes, is_answered) in [(64 << 10, true), ((64 << 10) + 1, false)] {
        let stream = server
            .send(&format!(
                "{START}{}\r\n\r\n",
                "a".repeat(bytes - START.len() - 4)
            ))
            .await;
        assert_eq!(text(stream).await.ends_with("ok\n"), is_answered);
    }
}

#[tokio::test(start_paused = true)]
async fn sixteen_downloads_run_at_once_and_an_unread_one_gives_way_after_thirty_seconds() {
    const WHOLE: &str = "\r\n0\r\n\r\n";
    // More than the sockets can hold.
    let server = Running::new(1 << 20);
    let mut running: Vec<TcpStream> = stream::iter(0..16)
        .then(|_| server.download())
        .collect()
        .await;
    for stream in &running {
        stream.peek(&mut [0]).await.unwrap();
    }
    let waiting = server.download().await;
    pass(29).await;
    assert!(waiting.peek(&mut [0]).now_or_never().is_none());
    assert!(text(running.remove(0)).await.ends_with(WHOLE));
    // It takes the place that is free now, and stalls in turn.
    waiting.peek(&mut [0]).await.unwrap();
    let next = server.download().await;
    while next.peek(&mut [0]).now_or_never().is_none() {
        pass(31).await;
    }
    running.push(waiting);
    assert!(
        stream::iter(running)
            .then(text)
            .any(async |text| !text.ends_with(WHOLE))
            .await
    );
}

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    [
        &[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream],
        payload,
    ]
    .concat()
}

/// The payload of the next frame of that kind.
async fn next(connection: &mut TcpStream, kind: u8) -> Vec<u8> {
    loop {
        let mut header = [0; 9];
        connection.read_exact(&mut header).await.unwrap();
        let mut payload = vec![0; usize::from(header[2])];
        connection.read_exact(&mut payload).await.unwrap();
        if header[3] == kind {
            return payload;
        }
    }
}

async fn bare_connection(server: &Running) -> TcpStream {
    let mut connection = TcpStream::connect(server.grpc).await.unwrap();
    connection
        .write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0")
        .await
        .unwrap();
    // The server's last word in the handshake.
    next(&mut connection, WINDOW_UPDATE).await;
    connection
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_is_still_being_set_up_is_not_sent_away() {
    let server = Running::new(1);
    let mut connection = bare_connection(&server).await;
    server.publisher.publish(testing::index(1, 1), Vec::new());
    let mut goaway = Box::pin(next(&mut connection, GOAWAY));
    pass(0).await;
    assert!((&mut goaway).now_or_never().is_none());
    pass(2).await;
    goaway.await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_comes_too_late_does_not_fail_an_earlier_one() {
    // POST, http, and the path.
    let call = |stream| {
        frame(
            HEADERS,
            4,
            stream,
            b"\x83\x86\x04\x1a/api.Registry/ListPackages",
        )
    };
    let server = Running::new(1);
    let mut connection = bare_connection(&server).await;
    connection.write_all(&call(1)).await.unwrap();
    server.publisher.publish(testing::index(1, 1), Vec::new());
    let ack = frame(PING, 1, 0, &next(&mut connection, PING).await);
    let rest = [
        ack,
        call(3),
        frame(WINDOW_UPDATE, 0, 3, &[0, 0, 0, 5]),
        frame(DATA, 1, 1, &[0; 5]),
    ];
    connection.write_all(&rest.concat()).await.unwrap();
    assert!(next(&mut connection, DATA).await.ends_with(b"p0"));
}
