//! The index file.

use std::fs;

use crate::support::{Desk, WHOLE};

#[test]
fn reads_again_only_what_changed_and_ends_as_a_fresh_index_would() {
    let desk = Desk::new();
    let read = |flags: &str| {
        desk.json(&format!("index c --out i.db {flags}"))["packagesRead"]
            .as_u64()
            .unwrap()
    };
    assert_eq!([read(""), read("")], [3, 0]);
    desk.edit("c/buoy/0.1.0/csv.yaml", "Marks", "Parks");
    desk.remove("c/tugboat");
    assert_eq!(read(""), 1);
    assert_eq!(desk.digest("i.db"), desk.digest("c"));
    assert_eq!(read("--mode semver"), 2);
}

#[test]
fn an_error_that_leaves_something_out_writes_nothing() {
    let desk = Desk::new();
    desk.ok("index c --out i.db");
    desk.write("c/lighthouse/2.0.0/manifests/crd.yaml", "a: b: c");
    for (line, out) in [("index c --out", "new.db"), ("render c --out", "folder")] {
        desk.fails(&format!("{line} {out}"), "nothing was written");
        assert!(!desk.path(out).exists());
        desk.ok(&format!("{line} {out} --keep-going"));
        assert_eq!(desk.served(out), "buoy:2 lighthouse:4 tugboat:2");
    }
    desk.fails("index c --out i.db", "nothing was written");
    assert_eq!(desk.served("i.db"), WHOLE);
    // The findings keep their lines without the sources.
    let findings = desk.json("validate c");
    desk.remove("c");
    assert_eq!(
        [
            desk.json("validate new.db"),
            desk.json("validate new.db --kube-version 1.34")
        ],
        [findings.clone(), findings]
    );
}

#[test]
fn a_newer_index_and_a_foreign_file_are_left_untouched() {
    let desk = Desk::new();
    desk.ok("index c --out newer.db");
    rusqlite::Connection::open(desk.path("newer.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    rusqlite::Connection::open(desk.path("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE mine (a)")
        .unwrap();
    desk.write("notes.txt", "mine");
    for (file, words) in [
        ("newer.db", "newer olmcat"),
        ("other.db", "not an olmcat index"),
        ("notes.txt", "not an olmcat index"),
    ] {
        let before = fs::read(desk.path(file)).unwrap();
        desk.fails(&format!("index c --out {file}"), words);
        desk.fails(
            &format!("serve c --index {file} --listen 127.0.0.1:0"),
            words,
        );
        assert_eq!(fs::read(desk.path(file)).unwrap(), before);
    }
    desk.fails("list newer.db", "newer olmcat");
}
