//! The two promises. These snapshots may gain lines, but never lose or change one.

use std::{
    fs::{self, File, Permissions},
    io::Read,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use flate2::read::GzDecoder;

use crate::support::{Desk, PROJECT, files, listing};

fn fixture(name: &str) -> GzDecoder<File> {
    GzDecoder::new(File::open(format!("{PROJECT}/tests/fixtures/{name}")).unwrap())
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_string()
}

/// All that a user can get from a source: its list, its findings, and the digests of what is
/// served and of what is rendered.
async fn everything_in(desk: &Desk, source: &str) -> String {
    let server = desk.serve(source).await;
    let listed = listing(&mut server.client().await).await;
    let served: String = listed.iter().map(|bundle| format!("{bundle:?}")).collect();
    let parts = [
        desk.ok(&format!("list {source}")),
        desk.run(&format!("validate {source}")).stdout,
        digest(&served),
        digest(&desk.ok(&format!("render {source}"))),
    ];
    parts.join("\n")
}

#[test]
fn commands_and_flags() {
    let desk = Desk::new();
    let top = desk.ok("--help");
    let listed = top.lines().take_while(|line| *line != "Options:");
    let commands = listed
        .filter(|line| line.starts_with("  "))
        .filter_map(|line| line.split_whitespace().next());
    let pages: Vec<String> = commands
        .map(|command| desk.ok(&format!("{command} --help")))
        .collect();
    insta::assert_snapshot!([top, pages.join("\n")].join("\n"));
}

#[tokio::test]
async fn an_index_of_format_1_opens_whole() {
    let desk = Desk::new();
    let mut bytes = Vec::new();
    fixture("format-1.db.gz").read_to_end(&mut bytes).unwrap();
    desk.write("old.db", &bytes);
    fs::set_permissions(desk.path("old.db"), Permissions::from_mode(0o444)).unwrap();
    insta::assert_snapshot!(everything_in(&desk, "old.db").await);
    assert_eq!(fs::read(desk.path("old.db")).unwrap(), bytes);
    desk.ok("index c --out old.db");
}

/// olmcat 0.1.0 wrote the fixture with `image`, and gave the answers in the snapshot.
#[tokio::test]
async fn an_image_of_release_0_1_0_opens_whole() {
    let desk = Desk::new();
    let mut layout = tar::Archive::new(fixture("image-0.1.0.tar.gz"));
    layout.unpack(desk.path("")).unwrap();
    let as_source = everything_in(&desk, "oci:image:old").await;

    // A pod of that image serves the index inside it.
    for blob in files(&desk.path("image/blobs")) {
        let is_layer = fs::read(&blob).unwrap().starts_with(b"\x1f\x8b");
        if is_layer {
            let mut layer = tar::Archive::new(GzDecoder::new(File::open(blob).unwrap()));
            layer.unpack(desk.path("root")).unwrap();
        }
    }
    let in_a_pod = everything_in(&desk, "root/catalog/index.db").await;
    insta::assert_snapshot!([as_source, in_a_pod].join("\n\n"));
}

/// A kept index is reused if its files are unchanged and so is the key, which includes this file.
/// Without this test, a change to a reader or a rule could leave such an index out of date.
#[test]
fn the_reuse_key_changes_with_what_is_indexed() {
    const KEY_FILE: &str = "src/load/indexed.txt";
    let desk = Desk::new();
    desk.copy(&format!("{PROJECT}/tests/fixtures/markup"), "c/markup");
    let flags = "--kube-version 1.34";
    let indexed = [
        desk.json(&format!("index c --out i.db {flags}"))["digest"].to_string(),
        desk.ok("render i.db"),
        desk.ok("list i.db -o json"),
        desk.run("validate i.db --notes -o json").stdout,
        crate::codes::all_findings(),
    ];
    let now = digest(&indexed.join("\n"));
    let path = Path::new(PROJECT).join(KEY_FILE);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(&path, format!("{now}\n")).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap().trim() == now,
        "The fixtures are indexed differently now. If that is meant, write {now} into {KEY_FILE}, \
         or run this test with INSTA_UPDATE=always."
    );
}
