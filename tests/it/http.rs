//! The HTTP port. The page is checked in a real browser in `.ci/`.

use std::io::Read;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;

use crate::support::{Desk, eventually};

async fn fetch(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
) -> Response<Bytes> {
    let stream = tokio::net::TcpStream::connect(address).await.unwrap();
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .unwrap();
    tokio::spawn(connection);
    let request = headers.iter().fold(
        Request::builder().method(method).uri(path),
        |request, (name, value)| request.header(*name, *value),
    );
    let (parts, body) = sender
        .send_request(request.body(Empty::<Bytes>::new()).unwrap())
        .await
        .unwrap()
        .into_parts();
    Response::from_parts(parts, body.collect().await.unwrap().to_bytes())
}

#[tokio::test]
async fn the_catalog_api_streams_compresses_and_revalidates() {
    const ALL: &str = "/catalogs/mine/api/v1/all";
    let desk = Desk::new();
    let mut server = desk.serve("c --watch --http 127.0.0.1:0 --name mine").await;
    let address = server.logged("http://").await;
    let plain = fetch(&address, "GET", ALL, &[]).await;
    desk.write("all.jsonl", plain.body());
    assert_eq!(
        (
            desk.ok("render all.jsonl"),
            plain.headers()["content-type"].to_str().unwrap()
        ),
        (desk.ok("render c"), "application/jsonl")
    );
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(
        &fetch(&address, "GET", ALL, &[("accept-encoding", "br, gzip")])
            .await
            .body()[..],
    )
    .read_to_end(&mut unpacked)
    .unwrap();
    assert_eq!(unpacked, plain.body()[..]);

    let status = async |method, path, headers: &[_]| {
        fetch(&address, method, path, headers)
            .await
            .status()
            .as_u16()
    };
    assert_eq!(
        [
            status("HEAD", ALL, &[]).await,
            status("POST", ALL, &[]).await,
            status("GET", "/catalogs/other/api/v1/all", &[]).await
        ],
        [200, 405, 404]
    );
    let known = [
        ("if-modified-since", "last-modified"),
        ("if-none-match", "etag"),
    ]
    .map(|(asks, told)| [(asks, plain.headers()[told].to_str().unwrap())]);
    assert_eq!(
        [
            status("GET", ALL, &known[0]).await,
            status("GET", ALL, &known[1]).await
        ],
        [304; 2]
    );
    desk.remove("c/buoy");
    eventually("the old date and tag were stale", async || {
        [
            status("GET", ALL, &known[0]).await,
            status("GET", ALL, &known[1]).await,
        ] == [200; 2]
    })
    .await;
}

#[tokio::test]
async fn pages_health_and_metrics() {
    let desk = Desk::new();
    let mut server = desk.serve("c --http 127.0.0.1:0").await;
    let address = server.logged("http://").await;
    server.head("a-name-from-a-request").await;
    for (path, status, words) in [
        ("/?q=tug", 200, "1 of 3 match"),
        (
            "/packages/lighthouse?channel=fast&from=1.0.5",
            200,
            "OLM takes 1 step.",
        ),
        (
            "/packages/tugboat/bundles/tugboat.v1.0.0",
            200,
            "drifts off course",
        ),
        (
            "/packages/buoy/bundles/buoy.v0.1.0/manifests/0",
            200,
            "kind: ClusterServiceVersion",
        ),
        ("/packages/lighthouse/icon", 200, "<svg"),
        ("/packages/bouy", 404, "did you mean"),
        ("/findings", 200, "No errors and no warnings"),
        ("/healthz", 200, "ok"),
        ("/readyz", 200, "ok"),
        (
            "/metrics",
            200,
            "olmcat_grpc_calls_total{rpc=\"GetPackage\",code=\"NotFound\"} 1",
        ),
    ] {
        let response = fetch(&address, "GET", path, &[]).await;
        let text = String::from_utf8_lossy(response.body());
        assert!(
            response.status() == status && text.contains(words) && !text.contains("from-a-request"),
            "{path}: {text}"
        );
        assert!(
            response.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
    }
}
