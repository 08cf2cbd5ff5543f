//! Starting, stopping, and standing in for opm and grpc_health_probe.

use std::{io::Write, net::TcpListener, os::unix::fs::symlink, process::Stdio};

use rustix::process::Signal;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    api,
    support::{Desk, OLMCAT, Outcome, Server, eventually, files, listing},
};

#[tokio::test]
async fn calls_wait_for_the_first_load_and_health_follows_the_whole_life() {
    let desk = Desk::new();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    // It cannot finish loading before its input ends.
    let mut server = Server::spawn(
        desk.command(&format!("serve - --listen {address}"))
            .stdin(Stdio::piped()),
    );
    server.address = address;
    eventually("it listened", async || {
        server.endpoint().connect().await.is_ok()
    })
    .await;
    let mut health = HealthClient::new(server.channel().await)
        .watch(HealthCheckRequest::default())
        .await
        .unwrap()
        .into_inner();
    let mut next = async || {
        health
            .message()
            .await
            .unwrap()
            .map(|answer| answer.status())
    };
    assert_eq!(next().await, Some(ServingStatus::NotServing));
    let mut client = server.client().await;
    let early = tokio::spawn(async move { listing(&mut client).await.len() });
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;

    server
        .child
        .stdin
        .take()
        .unwrap()
        .write_all(desk.ok("render c").as_bytes())
        .unwrap();
    assert_eq!(
        (next().await, early.await.unwrap()),
        (Some(ServingStatus::Serving), 13)
    );
    server.signal(Signal::TERM);
    assert_eq!(
        (next().await, next().await),
        (Some(ServingStatus::NotServing), None)
    );
}

#[tokio::test]
async fn sigterm_lets_a_running_stream_finish_and_leaves_no_file() {
    let desk = Desk::new();
    let before = files(&desk.path(""));
    let mut server = Server::start(
        desk.command("serve c --listen 127.0.0.1:0")
            .env("TMPDIR", desk.path("")),
    )
    .await;
    let mut stream = server
        .slow_client()
        .await
        .list_bundles(api::ListBundlesRequest {})
        .await
        .unwrap()
        .into_inner();
    server.signal(Signal::TERM);
    let mut count = 0;
    while stream.message().await.unwrap().is_some() {
        count += 1;
    }
    eventually("it ended", async || {
        server.child.try_wait().unwrap().is_some()
    })
    .await;
    assert_eq!(
        (
            count,
            server.child.wait().unwrap().code(),
            files(&desk.path(""))
        ),
        (13, Some(0), before)
    );
}

#[test]
fn a_taken_port_or_an_empty_source_is_one_line() {
    let (desk, taken) = (Desk::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    desk.write("empty/README.md", "");
    for (line, words) in [
        (
            format!("serve c --listen {}", taken.local_addr().unwrap()),
            "the port is in use",
        ),
        (
            "serve empty --listen 127.0.0.1:0 -t why".to_owned(),
            "no package was found in empty",
        ),
    ] {
        let Outcome { code, stderr, .. } = desk.run(&line);
        assert!(
            code == Some(1) && stderr.lines().count() == 1 && stderr.contains(words),
            "{stderr}"
        );
    }
    assert!(desk.read("why").starts_with("no package"));
}

#[tokio::test]
async fn takes_the_flags_of_opm_and_registry_server() {
    let desk = Desk::new();
    desk.ok("serve c --cache-dir=cache --cache-only");
    assert!(desk.path("cache/index.db").is_file());
    symlink(OLMCAT, desk.path("registry-server")).unwrap();
    for mut command in [
        desk.command("serve c --cache-dir=cache --cache-enforce-integrity=false --debug --pprof-addr=localhost:6060 --listen 127.0.0.1:0"),
        desk.command("registry serve -d cache/index.db --skip-migrate --listen 127.0.0.1:0"),
        desk.command_of(&desk.path("registry-server"), "--database cache/index.db --listen 127.0.0.1:0"),
        // A cache that cannot be written is no reason not to serve.
        desk.command("serve c --cache-dir=c/buoy/package.yaml/cache --listen 127.0.0.1:0"),
    ] {
        assert_eq!(Server::start(&mut command).await.head("buoy").await, "buoy.v0.2.0");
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
    assert_eq!(
        (&lines[0]["code"], &lines[0]["line"]),
        (&"syntax".into(), &1.into())
    );
}

#[tokio::test]
async fn the_probe_has_the_exit_codes_of_grpc_health_probe() {
    let desk = Desk::new();
    symlink(OLMCAT, desk.path("grpc_health_probe")).unwrap();
    let probe = |args: String| {
        Outcome::of(&mut desk.command_of(&desk.path("grpc_health_probe"), &args))
            .code
            .unwrap()
    };
    let server = desk.serve("c").await;
    assert_eq!(
        probe(format!(
            "-addr={} -rpc-timeout=30s -connect-timeout 0.5m -service Registry -v",
            server.address
        )),
        0
    );
    assert_eq!(
        [
            probe(String::new()),
            probe(format!("-addr={} -tls", server.address))
        ],
        [1, 1]
    );
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    assert!([2, 3].contains(&probe(format!("-addr={address} -rpc-timeout=50ms"))));
    drop(silent);
    assert_eq!(probe(format!("-addr={address}")), 2);
    let _loading = Server::spawn(
        desk.command(&format!("serve - --listen {address}"))
            .stdin(Stdio::piped()),
    );
    eventually("it said NOT_SERVING", async || {
        probe(format!("-addr={address}")) == 4
    })
    .await;
}

#[tokio::test]
async fn a_running_server_is_a_source_and_a_patient() {
    let desk = Desk::new();
    desk.edit(
        "c/buoy/0.2.0/csv.yaml",
        "  version: 0.2.0",
        "  version: 0.2.0\n  relatedImages: [{image: example.com/a}]",
    );
    let server = desk.serve("c").await;
    assert_eq!(
        desk.json(&format!("diff c grpc://{}", server.address))["changes"],
        serde_json::json!([])
    );
    assert!(
        desk.codes(&format!("doctor grpc://{}", server.address))
            .is_empty()
    );
    desk.edit(
        "c/buoy/0.2.0/csv.yaml",
        "strategy: deployment",
        "strategy: other",
    );
    let crashing = desk.serve("c").await;
    desk.fails(
        &format!("doctor grpc://{}", crashing.address),
        "crashes OLM's package server",
    );
    let address = server.address.clone();
    drop(server);
    assert_eq!(
        desk.codes(&format!("doctor grpc://{address}")),
        ["error catalog-unreachable"]
    );
}
