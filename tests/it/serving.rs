//! How a server starts and stops, and how it stands in for opm and grpc_health_probe.

use std::{io::Write, net::TcpListener, os::unix::fs::symlink, pin::pin};

use futures_util::TryStreamExt;
use rustix::process::Signal;
use tonic::{Code, Streaming, codec::CompressionEncoding::Gzip};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus,
    health_client::HealthClient,
};

use crate::{
    api::registry_client::RegistryClient,
    support::{
        Desk, OLMCAT, Outcome, ReservedPort, Server, eventually, files, in_time, listing,
        start_listing,
    },
};

/// The example catalog has this many entries in all its channels.
const ENTRIES: usize = 13;

/// A Watch call of the health service.
struct HealthWatch(Streaming<HealthCheckResponse>);

impl HealthWatch {
    async fn start(server: &Server) -> Self {
        let mut client = HealthClient::new(server.channel().await);
        let answer = client.watch(HealthCheckRequest::default()).await;
        Self(answer.unwrap().into_inner())
    }

    /// Waits for the next status. There is none once the server has ended the call.
    async fn next(&mut self) -> Option<ServingStatus> {
        let answer = in_time("the health changed", self.0.message()).await;
        answer.unwrap().map(|answer| answer.status())
    }
}

#[tokio::test]
async fn calls_wait_for_the_first_load_and_health_follows_the_whole_life() {
    let desk = Desk::new();
    let catalog = desk.ok("render c");
    let port = ReservedPort::new();
    let mut server = desk.serve_stdin(&port).await;
    let mut health = HealthWatch::start(&server).await;
    assert_eq!(health.next().await, Some(ServingStatus::NotServing));

    // Calls on one connection arrive in order. So once the health check has been answered, the
    // server has the listing too.
    let channel = server.channel().await;
    let mut client = RegistryClient::new(channel.clone());
    let mut checker = HealthClient::new(channel);
    let mut early = pin!(listing(&mut client));
    tokio::select! {
        biased;
        _ = &mut early => panic!("the listing did not wait for the catalog"),
        answer = checker.check(HealthCheckRequest::default()) => {
            assert_eq!(answer.unwrap().get_ref().status(), ServingStatus::NotServing);
        }
    }

    let mut stdin = server.child.stdin.take().unwrap();
    stdin.write_all(catalog.as_bytes()).unwrap();
    drop(stdin);
    assert_eq!(early.await.len(), ENTRIES);
    assert_eq!(health.next().await, Some(ServingStatus::Serving));

    server.signal(Signal::TERM);
    assert_eq!(health.next().await, Some(ServingStatus::NotServing));
    assert_eq!(health.next().await, None);
}

#[tokio::test]
async fn sigterm_lets_a_running_stream_finish_and_leaves_no_file() {
    let desk = Desk::new();
    let files_before = files(&desk.path(""));
    let mut command = desk.command("serve c --listen 127.0.0.1:0");
    let mut server = Server::start(command.env("TMPDIR", desk.path(""))).await;
    let stream = start_listing(&mut server.slow_client().await).await;
    let mut health = HealthWatch::start(&server).await;
    assert_eq!(health.next().await, Some(ServingStatus::Serving));

    // The stream is read only after the server has begun to stop.
    server.signal(Signal::TERM);
    assert_eq!(health.next().await, Some(ServingStatus::NotServing));
    let bundles = in_time("the stream ended", stream.try_collect::<Vec<_>>()).await;
    assert_eq!(bundles.unwrap().len(), ENTRIES);

    let has_ended = async || server.child.try_wait().unwrap().is_some();
    eventually("the server ended", has_ended).await;
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    assert_eq!(files(&desk.path("")), files_before);
}

#[test]
fn an_unusable_address_or_an_empty_source_is_one_line() {
    let desk = Desk::new();
    let fails_in_one_line = |line: &str, words: &str| {
        let Outcome { code, stderr, .. } = desk.run(line);
        assert_eq!(code, Some(1), "{stderr}");
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
        assert!(stderr.contains(words), "{stderr}");
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = listener.local_addr().unwrap();
    fails_in_one_line(&format!("serve c --listen {taken}"), "the port is in use");
    fails_in_one_line(
        "serve c --listen 127.0.0.1",
        "is not an address to listen on",
    );

    desk.write("empty/README.md", "");
    fails_in_one_line(
        "serve empty --listen 127.0.0.1:0 -t why",
        "no package was found in empty",
    );
    assert!(desk.read("why").starts_with("no package"));
}

#[tokio::test]
async fn takes_the_flags_of_opm_and_registry_server() {
    let desk = Desk::new();
    desk.ok("serve c --cache-dir=cache --cache-only");
    assert!(desk.path("cache/index.db").is_file());
    symlink(OLMCAT, desk.path("registry-server")).unwrap();
    for mut command in [
        desk.command("serve c --cache-dir=cache --cache-enforce-integrity=false"),
        desk.command("serve c --debug --pprof-addr=localhost:6060"),
        desk.command("registry serve -d cache/index.db --skip-migrate"),
        desk.command_of(&desk.path("registry-server"), "--database cache/index.db"),
        // A cache that cannot be written is no reason not to serve.
        desk.command("serve c --cache-dir=c/buoy/package.yaml/cache"),
    ] {
        let server = Server::start(command.args(["--listen", "127.0.0.1:0"])).await;
        assert_eq!(server.head("buoy").await, "buoy.v0.2.0");
    }
    desk.write("c/buoy/0.2.0/crd.yaml", "kind: CustomResourceDefinition\n[");
    desk.fails(
        "serve c --cache-dir=cache --cache-only",
        "left something out",
    );
    desk.fails(
        "serve c --strict --listen 127.0.0.1:0",
        "left something out",
    );
}

#[tokio::test]
async fn json_logs_are_json_and_carry_findings() {
    let desk = Desk::new();
    desk.write("c/lighthouse/2.0.0/manifests/crd.yaml", "a: b: c");
    let mut server = desk.serve("c --log-format json").await;
    server.logged("It has").await;
    let lines: Vec<serde_json::Value> = server
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines[0]["code"], "syntax");
    assert_eq!(lines[0]["line"], 1);
}

#[tokio::test]
async fn the_probe_has_the_exit_codes_of_grpc_health_probe() {
    const WRONG_USAGE: i32 = 1;
    const NO_CONNECTION: i32 = 2;
    const CALL_FAILED: i32 = 3;
    const NOT_SERVING: i32 = 4;
    const PATIENT: &str = "-rpc-timeout=30s -connect-timeout 0.5m";

    let desk = Desk::new();
    let program = desk.path("grpc_health_probe");
    symlink(OLMCAT, &program).unwrap();
    let probe = |args: &str| {
        Outcome::of(&mut desk.command_of(&program, args))
            .code
            .unwrap()
    };

    let server = desk.serve("c").await;
    let address = &server.address;
    assert_eq!(
        probe(&format!("-addr={address} {PATIENT} -service Registry -v")),
        0
    );
    assert_eq!(probe(""), WRONG_USAGE);
    assert_eq!(probe(&format!("-addr={address} -tls")), WRONG_USAGE);

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let code = probe(&format!("-addr={address} -rpc-timeout=50ms"));
    assert!([NO_CONNECTION, CALL_FAILED].contains(&code), "{code}");

    let port = ReservedPort::new();
    let args = format!("-addr={} {PATIENT}", port.address());
    assert_eq!(probe(&args), NO_CONNECTION);
    let _loading = desk.serve_stdin(&port).await;
    assert_eq!(probe(&args), NOT_SERVING);
}

#[tokio::test]
async fn a_running_server_can_be_compared_and_diagnosed() {
    const CSV: &str = "c/buoy/0.2.0/csv.yaml";
    let desk = Desk::new();
    let with_images = "  version: 0.2.0\n  relatedImages: [{image: example.com/a}]";
    desk.edit(CSV, "  version: 0.2.0", with_images);
    let server = desk.serve("c").await;
    let diff = desk.json(&format!("diff c grpc://{}", server.address));
    assert_eq!(diff["changes"], serde_json::json!([]));
    let codes = desk.codes(&format!("doctor grpc://{}", server.address));
    assert!(codes.is_empty(), "{codes:?}");

    desk.edit(CSV, "strategy: deployment", "strategy: other");
    let harmful = desk.serve("c").await;
    desk.fails(
        &format!("doctor grpc://{}", harmful.address),
        "crashes OLM's package server",
    );

    let nobody = ReservedPort::new();
    let codes = desk.codes(&format!("doctor grpc://{}", nobody.address()));
    assert_eq!(codes, ["error catalog-unreachable"]);
}

#[tokio::test]
async fn a_request_may_be_gzipped_and_is_limited_by_its_unpacked_size() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    let mut client = server.client().await.send_compressed(Gzip);
    let request = |name: String| crate::api::GetPackageRequest { name };
    let package = client.get_package(request("buoy".into())).await.unwrap();
    assert_eq!(package.get_ref().name, "buoy");
    assert_eq!(
        listing(&mut client).await,
        listing(&mut server.client().await).await
    );
    let refusal = client.get_package(request("a".repeat(1 << 20))).await;
    assert_eq!(refusal.unwrap_err().code(), Code::ResourceExhausted);

    let mut health = HealthClient::new(server.channel().await).send_compressed(Gzip);
    health.check(HealthCheckRequest::default()).await.unwrap();
}
