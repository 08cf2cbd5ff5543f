//! How a server follows changes to its sources.
//!
//! The server may reload at any point of a series of edits. So each test waits for the state that
//! the last edit leads to, and assumes nothing about the states on the way.

use std::{fs, os::unix::fs::symlink};

use futures_util::TryStreamExt;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{Desk, Server, eventually, in_time, listing, start_listing};

#[tokio::test]
async fn follows_new_bundles_renaming_editors_and_packages_that_come_and_go() {
    let desk = Desk::new();
    let mut server = desk.serve("c --watch --index c/index.db").await;
    desk.lighthouse("c/lighthouse/2.1.0", "2.1.0", "2.0.0");
    server.reaches("lighthouse", "lighthouse.v2.1.0").await;

    // Many editors save by renaming a new file over the old one.
    let csv = desk.read("c/buoy/0.2.0/csv.yaml");
    desk.write("c/buoy/.new", csv.replace("pause:3.10", "pause:3.9"));
    fs::rename(desk.path("c/buoy/.new"), desk.path("c/buoy/0.2.0/csv.yaml")).unwrap();
    let warning = server.logged("buoy.v0.2.0 changed in place").await;
    assert!(warning.contains("a new version or a reinstall"));

    fs::rename(desk.path("c/buoy"), desk.path("away")).unwrap();
    server.reaches("buoy", "").await;
    // The server may write its index into the folder meanwhile, which fails the removal.
    let is_removed = async || fs::remove_dir_all(desk.path("c")).is_ok();
    eventually("the source was removed", is_removed).await;
    desk.copy("away", "c/buoy");
    server.reaches("buoy", "buoy.v0.2.0").await;
    desk.edit("c/buoy/package.yaml", "v0.2.0", "v0.1.0");
    server.reaches("buoy", "buoy.v0.1.0").await;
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
    server.reaches("lighthouse", "renamed.v2.0.0").await;
    desk.write("c/.indexignore", "lighthouse/2.0.0/\n");
    server.reaches("lighthouse", "lighthouse.v1.2.0").await;
    desk.edit(
        "c/lighthouse/1.2.0/metadata/annotations.yaml",
        "stable,fast",
        "stable",
    );
    server.reaches("lighthouse", "lighthouse.v1.1.1").await;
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
    server.reaches("buoy", "buoy.v0.1.0").await;
    assert_eq!(server.head("lighthouse").await, "lighthouse.v2.0.0");
    desk.remove("c/lighthouse/2.0.0");
    server.reaches("lighthouse", "lighthouse.v1.2.0").await;
}

#[tokio::test]
async fn follows_a_config_map_swap() {
    let desk = Desk::new();
    // This is how the kubelet updates the volume of a ConfigMap.
    let publish = |stamp: &str, source: &str| {
        let catalog = desk.ok(&format!("render {source}"));
        desk.write(&format!("map/{stamp}/catalog"), catalog);
        symlink(stamp, desk.path("map/..data_tmp")).unwrap();
        fs::rename(desk.path("map/..data_tmp"), desk.path("map/..data")).unwrap();
    };
    publish("..1", "c/buoy");
    symlink("..data/catalog", desk.path("map/catalog")).unwrap();
    let server = desk.serve("map --watch").await;
    publish("..2", "c");
    desk.remove("map/..1");
    server.reaches("tugboat", "tugboat.v1.1.0").await;
}

#[tokio::test]
async fn follows_a_source_whose_parent_is_made_again() {
    for (folder, source) in [("", "build/deep/c"), ("build/deep", "c")] {
        let desk = Desk::new();
        desk.copy("c", "build/deep/c");
        let mut command = desk.command(&format!("serve {source} --watch --listen 127.0.0.1:0"));
        let mut server = Server::start(command.current_dir(desk.path(folder))).await;
        desk.remove("build");
        server.logged("the last good catalog stays").await;
        desk.copy("c/buoy", "build/deep/c/buoy");
        server.reaches("lighthouse", "").await;
        desk.edit("build/deep/c/buoy/package.yaml", "v0.2.0", "v0.1.0");
        server.reaches("buoy", "buoy.v0.1.0").await;
    }
}

#[tokio::test]
async fn follows_a_parent_link_that_is_swapped() {
    let desk = Desk::new();
    desk.copy("c", ".trees/1/catalog");
    desk.copy("c/buoy", ".trees/2/catalog/buoy");
    symlink(".trees/1", desk.path("current")).unwrap();
    let server = desk.serve("current/catalog --watch").await;
    symlink(".trees/2", desk.path("next")).unwrap();
    fs::rename(desk.path("next"), desk.path("current")).unwrap();
    server.reaches("lighthouse", "").await;
    desk.edit(".trees/2/catalog/buoy/package.yaml", "v0.2.0", "v0.1.0");
    server.reaches("buoy", "buoy.v0.1.0").await;
}

#[tokio::test]
async fn follows_what_links_lead_to_outside_the_source() {
    let desk = Desk::new();
    for (inside, outside) in [
        ("c/buoy/package.yaml", "package.yaml"),
        ("c/lighthouse", "lighthouse"),
    ] {
        fs::rename(desk.path(inside), desk.path(outside)).unwrap();
        symlink(desk.path(outside), desk.path(inside)).unwrap();
    }
    let server = desk.serve("c --watch").await;
    for version in ["0.1.0", "0.2.0"] {
        let head = format!("buoy.v{version}");
        let package = format!("packageName: buoy\nchannels: [{{name: alpha, currentCSV: {head}}}]");
        desk.write("package.yaml", package);
        server.reaches("buoy", &head).await;
    }
    desk.lighthouse("lighthouse/2.1.0", "2.1.0", "2.0.0");
    server.reaches("lighthouse", "lighthouse.v2.1.0").await;
}

#[tokio::test]
async fn a_file_that_is_emptied_keeps_its_package_as_it_was() {
    const HELD: &str = "the last good state of";
    let desk = Desk::new();
    let renamed = desk.ok("render c/buoy").replace("\"buoy\"", "\"whole\"");
    desk.write("c/whole/all.json", renamed);
    desk.write(
        "c/tugboat/edge.yaml",
        "{schema: olm.channel, package: tugboat, name: edge, entries: [{name: tugboat.v1.0.0}]}",
    );
    for file in [
        "whole/all.json",
        "tugboat/edge.yaml",
        "buoy/package.yaml",
        "lighthouse/2.0.0/manifests/crd.yaml",
    ] {
        let file = format!("c/{file}");
        let mut server = desk.serve("c --watch").await;
        let before = listing(&mut server.client().await).await;
        let content = desk.read(&file);
        desk.write(&file, "");
        server.logged(HELD).await;
        // A later reload must not take the fault for one that the served catalog has too.
        let times_held = || server.log().matches(HELD).count();
        let so_far = times_held();
        desk.write("c/note.json", r#"{"schema": "note"}"#);
        eventually("it was held again", async || times_held() > so_far).await;
        assert_eq!(listing(&mut server.client().await).await, before, "{file}");
        drop(server);
        desk.write(&file, content);
        desk.remove("c/note.json");
    }
}

#[tokio::test]
async fn follows_a_template_and_outlives_its_image_cache() {
    let desk = Desk::new();
    let template = |source: &str| {
        let text = desk.ok(&format!("render {source}"));
        let entries: Vec<serde_json::Value> = serde_json::Deserializer::from_str(&text)
            .into_iter()
            .map(Result::unwrap)
            .collect();
        serde_json::json!({"schema": "olm.template.basic", "entries": entries}).to_string()
    };
    desk.binary("amd64", 62, 1);
    desk.ok("image c/lighthouse --binary amd64 --to oci:out");
    desk.write("t.json", template("c/buoy"));
    let server = desk.serve("t.json oci:out --watch").await;
    desk.remove(".cache/trees");
    desk.write("t.json", template("c/tugboat"));
    server.reaches("tugboat", "tugboat.v1.1.0").await;
    assert_eq!(server.head("lighthouse").await, "lighthouse.v2.0.0");
}

#[tokio::test]
async fn files_that_are_not_read_hold_up_no_reload() {
    let desk = Desk::new();
    desk.write("c/.indexignore", "busy/");
    desk.write("c/busy/file", "");
    let server = desk.serve("c --watch").await;
    desk.remove("c/buoy");
    let is_gone = async || {
        desk.write("c/build.log", "more");
        desk.write("c/busy/file", "more");
        server.head("buoy").await.is_empty()
    };
    eventually("buoy was gone", is_gone).await;
}

/// Opens an HTTP/2 connection that makes no calls, and waits until the server has accepted it.
async fn idle_connection(server: &Server) -> TcpStream {
    const PREFACE_AND_SETTINGS: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
    let mut stream = TcpStream::connect(&server.address).await.unwrap();
    stream.write_all(PREFACE_AND_SETTINGS).await.unwrap();
    let greeting = in_time("the server answered", stream.peek(&mut [0])).await;
    assert_eq!(greeting.unwrap(), 1);
    stream
}

/// Reads frames until one of them is a GOAWAY.
async fn goaway(mut stream: TcpStream) {
    const GOAWAY: u8 = 7;
    loop {
        let mut header = [0; 9];
        stream.read_exact(&mut header).await.unwrap();
        if header[3] == GOAWAY {
            return;
        }
        let length = u32::from_be_bytes([0, header[0], header[1], header[2]]);
        let mut payload = vec![0; length as usize];
        stream.read_exact(&mut payload).await.unwrap();
    }
}

#[tokio::test]
async fn sighup_sends_goaway_and_again_once_the_old_stream_has_ended() {
    const NEW: &str = "lighthouse.v2.1.0";
    let desk = Desk::new();
    // A listing that is this large cannot end before the client reads it.
    desk.inflate("1.0.0", 1 << 20);
    let server = desk.serve("c").await;
    let old_listing = start_listing(&mut server.slow_client().await).await;
    let first = idle_connection(&server).await;

    desk.lighthouse("c/lighthouse/2.1.0", "2.1.0", "2.0.0");
    server.signal(Signal::HUP);
    in_time("the first GOAWAY came", goaway(first)).await;
    let second = idle_connection(&server).await;
    assert_eq!(server.head("lighthouse").await, NEW);

    let old_bundles = in_time("the old listing ended", old_listing.try_collect()).await;
    let old_bundles: Vec<_> = old_bundles.unwrap();
    assert_eq!(old_bundles.len(), 13);
    assert!(old_bundles.iter().all(|bundle| bundle.csv_name != NEW));
    in_time("the second GOAWAY came", goaway(second)).await;
}
