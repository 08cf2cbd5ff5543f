//! The HTTP port: OLM v1's catalog API, the pages, health and metrics. How the pages look and
//! behave is checked with a real browser in `.ci/`.

use std::io::Read;

use bytes::Bytes;
use flate2::read::GzDecoder;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::support::{Desk, Identity, eventually, http_get, in_time};

/// Makes one request on a new connection, and reads the whole response.
async fn fetch(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
) -> Response<Bytes> {
    let mut request = Request::builder().method(method).uri(path);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let request = request.body(Empty::<Bytes>::new()).unwrap();
    let exchange = async {
        let stream = TcpStream::connect(address).await.unwrap();
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request).await.unwrap().into_parts();
        Response::from_parts(head, body.collect().await.unwrap().to_bytes())
    };
    in_time(&format!("{method} {path} was answered"), exchange).await
}

fn header<'a>(response: &'a Response<Bytes>, name: &str) -> &'a str {
    response.headers()[name].to_str().unwrap()
}

#[tokio::test]
async fn the_catalog_api_streams_compresses_and_revalidates() {
    const ALL: &str = "/catalogs/mine/api/v1/all";
    let desk = Desk::new();
    let mut server = desk.serve("c --watch --http 127.0.0.1:0 --name mine").await;
    let address = server.logged("http://").await;

    let plain = fetch(&address, "GET", ALL, &[]).await;
    assert_eq!(header(&plain, "content-type"), "application/jsonl");
    desk.write("all.jsonl", plain.body());
    assert_eq!(desk.ok("render all.jsonl"), desk.ok("render c"));

    let packed = fetch(&address, "GET", ALL, &[("accept-encoding", "br, gzip")]).await;
    let mut decoder = GzDecoder::new(&packed.body()[..]);
    let mut unpacked = Vec::new();
    decoder.read_to_end(&mut unpacked).unwrap();
    assert_eq!(unpacked, plain.body()[..]);

    let status = async |method, path, headers: &[_]| {
        let response = fetch(&address, method, path, headers).await;
        response.status()
    };
    assert_eq!(status("HEAD", ALL, &[]).await, 200);
    assert_eq!(status("POST", ALL, &[]).await, 405);
    assert_eq!(status("GET", "/catalogs/other/api/v1/all", &[]).await, 404);

    let by_date = [("if-modified-since", header(&plain, "last-modified"))];
    let by_tag = [("if-none-match", header(&plain, "etag"))];
    assert_eq!(status("GET", ALL, &by_date).await, 304);
    assert_eq!(status("GET", ALL, &by_tag).await, 304);
    desk.remove("c/buoy");
    let is_stale = async || status("GET", ALL, &by_tag).await == 200;
    eventually("the old tag was stale", is_stale).await;
    assert_eq!(status("GET", ALL, &by_date).await, 200);
}

#[tokio::test]
async fn the_catalog_api_gives_any_range_of_the_bytes() {
    const ALL: &str = "/catalogs/catalog/api/v1/all";
    let desk = Desk::new();
    let mut server = desk.serve("c --watch --http 127.0.0.1:0").await;
    let address = server.logged("http://").await;
    let whole = fetch(&address, "GET", ALL, &[]).await;
    let (bytes, length) = (whole.body(), whole.body().len());
    let get = async |range: &str, more: &[_]| {
        let headers = [&[("range", range), ("accept-encoding", "gzip")], more].concat();
        fetch(&address, "GET", ALL, &headers).await
    };
    let head = fetch(&address, "HEAD", ALL, &[]).await;
    assert_eq!(header(&head, "content-length"), length.to_string());
    assert_eq!(header(&head, "accept-ranges"), "bytes");

    // The borders between lines are also those between packages.
    let borders = (1..length).filter(|place| bytes[place - 1] == b'\n');
    for start in borders.flat_map(|place| [place - 1, place]).chain([0]) {
        let last = (start + 3000).min(length - 1);
        let part = get(&format!("bytes={start}-{}", start + 3000), &[]).await;
        assert_eq!(part.status(), 206);
        assert_eq!(
            header(&part, "content-range"),
            format!("bytes {start}-{last}/{length}")
        );
        assert_eq!(part.body()[..], bytes[start..=last]);
    }
    assert_eq!(get("bytes=5-", &[]).await.body()[..], bytes[5..]);
    assert_eq!(get("bytes=-5", &[]).await.body()[..], bytes[length - 5..]);
    let two = get("bytes=0-0,2-7", &[]).await;
    assert!(header(&two, "content-type").starts_with("multipart/byteranges; boundary="));
    let text = String::from_utf8_lossy(two.body());
    assert!(
        text.contains("\r\n\r\n{\r\n--") && text.contains("\r\n\r\nschema\r\n--"),
        "{text}"
    );
    for range in [
        &*format!("bytes={length}-"),
        "bytes=9-1",
        "bytes=-0",
        "lines=1-2",
        "bytes=99999999999999999999-",
    ] {
        assert_eq!(get(range, &[]).await.status(), 416, "{range}");
    }

    let date = header(&whole, "last-modified");
    assert_eq!(get("bytes=5-", &[("if-range", date)]).await.status(), 206);
    desk.remove("c/buoy");
    let is_stale = async || get("bytes=5-", &[("if-range", date)]).await.status() == 200;
    eventually("the old date was stale", is_stale).await;
    assert_eq!(
        get("bytes=5-", &[("if-unmodified-since", date)])
            .await
            .status(),
        412
    );
    let shorter = fetch(&address, "GET", ALL, &[]).await;
    assert_eq!(get("bytes=5-", &[]).await.body()[..], shorter.body()[5..]);
}

#[tokio::test]
async fn metas_are_filtered_by_their_own_fields() {
    let desk = Desk::new();
    let mut server = desk.serve("c --http 127.0.0.1:0").await;
    let address = server.logged("http://").await;
    let get = async |route: &str| {
        fetch(
            &address,
            "GET",
            &format!("/catalogs/catalog/api/v1/{route}"),
            &[],
        )
        .await
    };
    let all = String::from_utf8(get("all").await.body().to_vec()).unwrap();
    for (query, count) in [
        ("", all.lines().count()),
        ("schema=olm.package", 3),
        ("package=buoy&schema=olm.bundle", 2),
        ("name=buoy.v0.1.0&schema=", 1),
        ("name=buoy", 1),
        // A package's own blob has no such field.
        ("package=buoy&schema=olm.package", 0),
        ("package=none", 0),
    ] {
        let matches = |line: &&str| {
            let blob: serde_json::Value = serde_json::from_str(line).unwrap();
            let mut wanted = query.split('&').filter_map(|pair| pair.split_once('='));
            wanted.all(|(key, value)| value.is_empty() || blob[key] == value)
        };
        let lines = Vec::from_iter(all.split_inclusive('\n').filter(matches));
        assert_eq!(lines.len(), count, "{query}");
        assert_eq!(
            get(&format!("metas?{query}")).await.body(),
            &lines.concat(),
            "{query}"
        );
    }
    assert_eq!(get("metas?channel=stable").await.status(), 400);
}

#[tokio::test]
async fn pages_health_and_metrics() {
    let desk = Desk::new();
    let mut server = desk.serve("c --http 127.0.0.1:0").await;
    let address = server.logged("http://").await;
    // The metrics must count this call, but must not show the name that it asks for.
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
        assert_eq!(response.status(), status, "{path}: {text}");
        assert!(text.contains(words), "{path}: {text}");
        assert!(!text.contains("from-a-request"), "{path}: {text}");
        let policy = header(&response, "content-security-policy");
        assert!(policy.starts_with("default-src 'none'"), "{path}: {policy}");
    }
}

#[tokio::test]
async fn the_install_yaml_adds_no_second_operator_group() {
    let desk = Desk::new();
    let suggestion =
        "  annotations:\n    operatorframework.io/suggested-namespace: openshift-operators\n";
    desk.edit(
        "c/lighthouse/2.0.0/manifests/csv.yaml",
        "  annotations:\n",
        suggestion,
    );
    let mut server = desk.serve("c --http 127.0.0.1:0").await;
    let address = server.logged("http://").await;
    for (version, has_group) in [("2.0.0", false), ("1.1.0", true)] {
        let path = format!("/packages/lighthouse/bundles/lighthouse.v{version}");
        let page = fetch(&address, "GET", &path, &[]).await;
        let text = String::from_utf8_lossy(page.body());
        assert!(text.contains("kind: Subscription"), "{text}");
        assert_eq!(text.contains("kind: OperatorGroup"), has_group, "{text}");
    }
}

#[tokio::test]
async fn the_deep_rules_run_when_a_bundle_is_looked_at() {
    let desk = Desk::new();
    let slip = "name: manager\n                imagePullPolicy: always";
    desk.edit(
        "c/lighthouse/2.0.0/manifests/csv.yaml",
        "name: manager",
        slip,
    );
    let mut server = desk.serve("c --strict --http 127.0.0.1:0").await;
    let address = server.logged("http://").await;
    let tells = async |path| {
        let page = fetch(&address, "GET", path, &[]).await;
        assert_eq!(page.status(), 200);
        String::from_utf8_lossy(page.body()).contains("imagePullPolicy must be")
    };
    assert!(!tells("/findings").await);
    assert!(!tells("/packages/lighthouse/bundles/lighthouse.v1.0.0").await);
    assert!(tells("/packages/lighthouse/bundles/lighthouse.v2.0.0").await);
}

#[tokio::test]
async fn the_port_speaks_tls_and_takes_a_renewed_certificate_once_its_key_fits() {
    let desk = Desk::new();
    let (old, new) = (Identity::authority("old"), Identity::authority("new"));
    let (first, second) = (old.issue("localhost"), new.issue("localhost"));
    const FLAGS: &str = "--http 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key";
    first.write_certificate(&desk, "tls.crt");
    second.write_key(&desk, "tls.key");
    desk.fails(
        &format!("serve c {FLAGS}"),
        "is not that of the first certificate in tls.crt",
    );
    first.write_key(&desk, "tls.key");

    let mut server = desk.serve(&format!("c {FLAGS}")).await;
    let address = server.logged("https://").await;
    let is_trusted_by = async |authority: &Identity| {
        let connector = tokio_rustls::TlsConnector::from(std::sync::Arc::new(authority.client()));
        let stream = TcpStream::connect(&address).await.unwrap();
        match connector
            .connect("localhost".try_into().unwrap(), stream)
            .await
        {
            Ok(stream) => http_get(stream, "/readyz").await.ends_with("ok\n"),
            Err(_) => false,
        }
    };
    // A client that never starts its handshake holds up no other.
    let _idle = TcpStream::connect(&address).await.unwrap();
    assert!(is_trusted_by(&old).await && !is_trusted_by(&new).await);
    second.write_certificate(&desk, "tls.crt");
    assert!(is_trusted_by(&old).await);
    server.logged("keeps its old certificate").await;
    second.write_key(&desk, "tls.key");
    assert!(is_trusted_by(&new).await && !is_trusted_by(&old).await);
}
