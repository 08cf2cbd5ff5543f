//! Reloads.

use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    api,
    support::{DEADLINE, Desk, Server, eventually},
};

async fn reaches(server: &Server, package: &str, head: &str) {
    eventually(&format!("the head of {package} was {head:?}"), async || {
        server.head(package).await == head
    })
    .await;
}

#[tokio::test]
async fn follows_new_bundles_renaming_editors_and_packages_that_come_and_go() {
    let desk = Desk::new();
    let mut server = desk.serve("c --watch --index c/index.db").await;
    desk.lighthouse("c/lighthouse/2.1.0", "2.1.0", "2.0.0");
    reaches(&server, "lighthouse", "lighthouse.v2.1.0").await;
    desk.write(
        "c/buoy/.new",
        desk.read("c/buoy/0.2.0/csv.yaml")
            .replace("pause:3.10", "pause:3.9"),
    );
    fs::rename(desk.path("c/buoy/.new"), desk.path("c/buoy/0.2.0/csv.yaml")).unwrap();
    assert!(
        server
            .logged("buoy.v0.2.0 changed in place")
            .await
            .contains("a new version or a reinstall")
    );
    fs::rename(desk.path("c/buoy"), desk.path("away")).unwrap();
    reaches(&server, "buoy", "").await;
    desk.remove("c");
    desk.copy("away", "c/buoy");
    reaches(&server, "buoy", "buoy.v0.2.0").await;
    desk.edit("c/buoy/package.yaml", "v0.2.0", "v0.1.0");
    reaches(&server, "buoy", "buoy.v0.1.0").await;
}

#[tokio::test]
async fn sees_each_kind_of_edit_inside_a_bundle_folder() {
    let desk = Desk::new();
    let server = desk.serve("./c/../c --watch").await;
    desk.edit(
        "c/lighthouse/2.0.0/manifests/csv.yaml",
        "lighthouse.v2.0.0",
        "renamed.v2.0.0",
    );
    reaches(&server, "lighthouse", "renamed.v2.0.0").await;
    desk.write("c/.indexignore", "lighthouse/2.0.0/\n");
    reaches(&server, "lighthouse", "lighthouse.v1.2.0").await;
    desk.edit(
        "c/lighthouse/1.2.0/metadata/annotations.yaml",
        "stable,fast",
        "stable",
    );
    reaches(&server, "lighthouse", "lighthouse.v1.1.1").await;
}

#[tokio::test]
async fn a_broken_edit_keeps_only_that_package_as_it_was() {
    let desk = Desk::new();
    let mut server = desk.serve("c --watch").await;
    desk.write("c/lighthouse/2.0.0/manifests/csv.yaml", "kind: [");
    desk.edit("c/buoy/package.yaml", "v0.2.0", "v0.1.0");
    server
        .logged("the last good state of lighthouse stays")
        .await;
    reaches(&server, "buoy", "buoy.v0.1.0").await;
    assert_eq!(server.head("lighthouse").await, "lighthouse.v2.0.0");
    desk.remove("c/lighthouse/2.0.0");
    reaches(&server, "lighthouse", "lighthouse.v1.2.0").await;
}

#[tokio::test]
async fn follows_a_config_map_swap() {
    let desk = Desk::new();
    let publish = |stamp: &str, source: &str| {
        desk.write(
            &format!("map/{stamp}/catalog"),
            desk.ok(&format!("render {source}")),
        );
        symlink(stamp, desk.path("map/..data_tmp")).unwrap();
        fs::rename(desk.path("map/..data_tmp"), desk.path("map/..data")).unwrap();
    };
    publish("..1", "c/buoy");
    symlink("..data/catalog", desk.path("map/catalog")).unwrap();
    let server = desk.serve("map --watch").await;
    publish("..2", "c");
    desk.remove("map/..1");
    reaches(&server, "tugboat", "tugboat.v1.1.0").await;
}

/// A bare HTTP/2 connection that the server has taken up.
async fn connection(server: &Server) -> tokio::net::TcpStream {
    let mut stream = tokio::net::TcpStream::connect(&server.address)
        .await
        .unwrap();
    stream
        .write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0")
        .await
        .unwrap();
    stream.peek(&mut [0]).await.unwrap();
    stream
}

async fn goaway(mut stream: tokio::net::TcpStream) {
    let mut header = [0; 9];
    while header[3] != 7 {
        tokio::time::timeout(DEADLINE, stream.read_exact(&mut header))
            .await
            .unwrap()
            .unwrap();
        stream
            .read_exact(&mut vec![0; usize::from(header[2])])
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn sighup_sends_goaway_and_again_once_the_old_stream_has_ended() {
    let desk = Desk::new();
    desk.inflate("1.0.0", 1 << 20);
    let server = desk.serve("c").await;
    let mut old = server
        .slow_client()
        .await
        .list_bundles(api::ListBundlesRequest {})
        .await
        .unwrap()
        .into_inner();
    let first = connection(&server).await;
    desk.lighthouse("c/lighthouse/2.1.0", "2.1.0", "2.0.0");
    server.signal(Signal::HUP);
    goaway(first).await;
    let second = connection(&server).await;
    assert_eq!(server.head("lighthouse").await, "lighthouse.v2.1.0");
    let mut names = Vec::new();
    while let Some(bundle) = old.message().await.unwrap() {
        names.push(bundle.csv_name);
    }
    assert!(names.len() == 13 && !names.contains(&"lighthouse.v2.1.0".to_owned()));
    goaway(second).await;
}
