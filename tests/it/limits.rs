//! Tests each limit of docs/limits.md from just below and just above, under a cap on memory and time.

use std::{fs, os::unix::fs::symlink, time::Duration};

use tonic::Code;

use crate::{
    api,
    support::{DEADLINE, Desk, OLMCAT, Server, WHOLE, codes},
};

const EXTRA: &str = "c/lighthouse/2.0.0/manifests/extra.yaml";
const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\n";

/// The codes that `validate` finds, with so little memory and time that a runaway reader is stopped.
fn capped_codes(desk: &Desk) -> Vec<String> {
    let script = "ulimit -d 800000; ulimit -t 120; exec $0 validate c --allow too-large,invalid-object,misspelt-key -o json";
    codes(&desk.shell(script).json())
}

/// Ends a manifest with the text `below`, which must be served, and then with `above`, which must not.
#[track_caller]
fn assert_limit_between(below: &str, above: &str) {
    let desk = Desk::new();
    desk.write(EXTRA, format!("{HEAD}{below}"));
    assert_eq!(capped_codes(&desk), [""; 0]);
    desk.write(EXTRA, format!("{HEAD}{above}"));
    assert_eq!(capped_codes(&desk), ["error limit-exceeded"]);
    assert_eq!(desk.served("c"), "buoy:2 lighthouse:4 tugboat:2");
}

#[test]
fn file_size() {
    let comment = |total: usize| format!("#{}", "x".repeat(total - HEAD.len() - 1));
    assert_limit_between(&comment(64 << 20), &comment((64 << 20) + 1));
}

#[test]
fn size_of_one_document_in_a_catalog_file() {
    const FILE: &str = "c/tugboat/catalog.yaml";
    const START: &str = "package: tugboat\nschema: com.example.note\ntext: ";
    let desk = Desk::new();
    let rest = desk.read(FILE);
    for (size, is_over) in [(64 << 20, false), ((64 << 20) + 1, true), (130 << 20, true)] {
        desk.write(
            FILE,
            format!("{START}{}\n---\n{rest}", "x".repeat(size - START.len() - 1)),
        );
        assert_eq!(
            capped_codes(&desk).contains(&"error limit-exceeded".to_owned()),
            is_over,
            "{size}"
        );
        assert_eq!(
            desk.served("c"),
            if is_over {
                "buoy:2 lighthouse:5"
            } else {
                WHOLE
            }
        );
    }
}

#[test]
fn nesting() {
    let nested = |depth: usize| format!("data: {}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_limit_between(&nested(100), &nested(101));
}

#[test]
fn alias_expansion() {
    // With its quotes, the anchor and each alias add one MiB.
    let aliases = |count: usize| {
        format!(
            "a: &a {}\nb: [{}]",
            "x".repeat((1 << 20) - 2),
            "*a, ".repeat(count)
        )
    };
    assert_limit_between(&aliases(15), &aliases(16));
}

#[test]
fn folder_depth() {
    for (depth, expected) in [(64, &[][..]), (65, &["error limit-exceeded"])] {
        let desk = Desk::new();
        fs::create_dir_all(desk.path(&format!("c/{}", "a/".repeat(depth)))).unwrap();
        assert_eq!(capped_codes(&desk), expected);
        assert_eq!(desk.served("c"), WHOLE);
    }
}

#[test]
fn loops_pipes_devices_and_outside_links_are_findings() {
    let desk = Desk::new();
    desk.write("outside.yaml", HEAD);
    symlink("..", desk.path("c/buoy/loop")).unwrap();
    symlink("self.yaml", desk.path("c/self.yaml")).unwrap();
    symlink("/dev/zero", desk.path("c/zero.yaml")).unwrap();
    symlink("../../../../outside.yaml", desk.path(EXTRA)).unwrap();
    symlink("2.0.0", desk.path("c/lighthouse/latest")).unwrap();
    assert_eq!(desk.shell("mkfifo c/pipe.yaml").code, Some(0));
    let expected = [
        "warning unreadable",
        "warning unreadable",
        "error unreadable",
        "warning outside-link",
        "warning unreadable",
        "warning outside-link",
    ];
    assert_eq!(capped_codes(&desk), expected);
    assert_eq!(desk.served("c"), WHOLE);
    desk.fails("list c/pipe.yaml", "neither a file nor a folder");
}

#[tokio::test]
async fn request_size() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    // The field's tag and length add four bytes to the name.
    for (size, code) in [
        (64 << 10, Code::NotFound),
        ((64 << 10) + 1, Code::OutOfRange),
    ] {
        let name = "x".repeat(size - 4);
        let mut client = server.client().await;
        let answer = client.get_package(api::GetPackageRequest { name }).await;
        assert_eq!(answer.unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn streams_beyond_the_limit_wait_their_turn() {
    let desk = Desk::new();
    let server = desk.serve("c/buoy").await;
    let client = server.slow_client().await;
    let open = async || {
        client
            .clone()
            .list_bundles(api::ListBundlesRequest {})
            .await
            .unwrap()
    };
    let mut held = Vec::new();
    for _ in 0..2048 {
        held.push(open().await);
    }
    let mut one_more = Box::pin(open());
    let at_the_limit = tokio::time::timeout(Duration::from_millis(300), &mut one_more).await;
    assert!(at_the_limit.is_err());
    held.pop();
    let below_the_limit = tokio::time::timeout(DEADLINE, one_more).await;
    assert!(below_the_limit.is_ok());
}

#[tokio::test]
async fn at_the_connection_limit_the_idlest_makes_room() {
    use tokio::{io::AsyncReadExt, net::TcpStream};

    let desk = Desk::new();
    // With 104 file descriptors, the server takes (104 - 64) / 2 = 20 connections.
    let script = "ulimit -n 104; exec $0 serve c --listen 127.0.0.1:0";
    let server = Server::start(
        desk.command_of("/bin/sh".as_ref(), "-c")
            .args([script, OLMCAT]),
    )
    .await;
    let mut idle = Vec::new();
    for _ in 0..20 {
        idle.push(TcpStream::connect(&server.address).await.unwrap());
    }
    let is_closed = async |stream: &mut TcpStream, wait| {
        tokio::time::timeout(wait, stream.read_to_end(&mut Vec::new()))
            .await
            .is_ok()
    };
    assert!(!is_closed(&mut idle[0], Duration::from_millis(300)).await);
    assert_eq!(server.head("buoy").await, "buoy.v0.2.0");
    assert!(is_closed(&mut idle[0], DEADLINE).await);
}
