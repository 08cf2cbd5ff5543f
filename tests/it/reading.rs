//! Tests that files are read however people save them, and that a fault costs no more than it must.

use std::fs;

use serde_json::json;

use crate::support::{Desk, WHOLE, files};

fn utf16(text: &str, unit_to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(unit_to_bytes).collect()
}

fn with_comment_and_separators(text: &str) -> Vec<u8> {
    if text.starts_with('{') {
        return text.into();
    }
    format!("# Licence\n\n---\n{text}\n---").into()
}

#[test]
fn every_way_of_saving_gives_the_same_catalog() {
    let clean = Desk::new().digest("c");
    let ways: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        with_comment_and_separators,
        |text| text.trim_end().into(),
    ];
    for save in ways {
        let desk = Desk::new();
        for file in files(&desk.path("c")) {
            let text = fs::read_to_string(&file).unwrap();
            fs::write(&file, save(&text)).unwrap();
        }
        // opm cannot read most of these, and a warning says so.
        let mut found = desk.codes("validate c");
        found.retain(|code| code != "warning syntax");
        assert_eq!(found, [""; 0]);
        assert_eq!(desk.digest("c"), clean);
    }
}

#[test]
fn a_finding_has_the_same_line_in_every_encoding() {
    let desk = Desk::new();
    let text = desk
        .ok("render c/buoy -o yaml")
        .replacen("entries:", "# 灯台\nentriez:", 1);
    let line = text.lines().position(|line| line == "entriez:").unwrap() + 1;
    let encodings = [
        text.clone().into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        utf16(&text, u16::to_le_bytes),
    ];
    for bytes in encodings {
        desk.write("buoy.yaml", bytes);
        for source in ["buoy.yaml", "- <buoy.yaml"] {
            let report = desk
                .shell(&format!("exec $0 validate -o json {source}"))
                .json();
            let findings = report["findings"].as_array().unwrap();
            let misspelt = findings
                .iter()
                .find(|found| found["code"] == "misspelt-key");
            assert_eq!(misspelt.unwrap()["line"], line, "{source}");
        }
    }
}

#[test]
fn content_that_is_passed_over_is_named_in_utf16_too() {
    let desk = Desk::new();
    let blob = utf16("schema: olm.package\nname: new\n", u16::to_le_bytes);
    desk.write("c/new/catalog.yaml.txt", blob);
    assert_eq!(desk.codes("validate c"), ["warning ignored-file"]);
}

#[test]
fn a_number_too_large_for_a_float_does_not_empty_its_blob() {
    let desk = Desk::new();
    desk.write(
        "c/note.json",
        r#"{"schema": "note", "text": "kept", "size": 1e999}"#,
    );
    assert!(desk.ok("render c").contains(r#""text": "kept""#));
}

#[test]
fn other_files_of_a_project_are_no_errors() {
    let desk = Desk::new();
    desk.write("c/README.md", "```\nschema: olm.package\nname: [\n```");
    desk.write(
        "c/chart/templates/a.yaml",
        "{{- if .Values.a }}\nkind: Service",
    );
    desk.write(
        "c/config/manifests/bases/csv.yaml",
        desk.read("c/buoy/0.1.0/csv.yaml"),
    );
    desk.write(
        "c/catalog-templates/basic.yaml",
        "schema: olm.template.basic",
    );
    desk.write("c/drafts/a.yaml", "schema: olm.package\nname: [");
    desk.write("c/.indexignore", "drafts/");
    assert_eq!(desk.codes("validate c"), [""; 0]);
    assert_eq!(desk.served("c"), WHOLE);
}

#[test]
fn a_syntax_error_costs_every_package_in_its_file_and_no_other() {
    let desk = Desk::new();
    desk.write(
        "f/two.yaml",
        desk.ok("render c/buoy c/lighthouse -o yaml").replacen(
            "  version: 2.0.0",
            "  version: a: b",
            1,
        ),
    );
    desk.copy("c/tugboat", "f/tugboat");
    assert_eq!(
        desk.codes("validate f --allow unmet-dependency"),
        ["error syntax"]
    );
    assert_eq!(desk.served("f"), "tugboat:2");
}

#[test]
fn no_edge_is_invented_across_an_unreadable_bundle() {
    for mode in ["replaces", "semver"] {
        let desk = Desk::new();
        desk.edit(
            "c/lighthouse/1.1.0/manifests/csv.yaml",
            "displayName: Lighthouse",
            "displayName: a: b",
        );
        let listed = desk.json(&format!("list c --package lighthouse --mode {mode}"));
        assert!(
            !listed["bundles"].to_string().contains("v1.0.0"),
            "{mode}: {listed}"
        );
        assert!(
            desk.codes(&format!("validate c --mode {mode}"))
                .contains(&"error stranded".into())
        );
    }
}

#[test]
fn bundles_add_up_and_other_formats_collide() {
    let desk = Desk::new();
    desk.lighthouse("more", "2.1.0", "2.0.0");
    assert_eq!(desk.served("c more"), "buoy:2 lighthouse:6 tugboat:2");
    desk.write("again.json", desk.ok("render c/buoy"));
    assert_eq!(
        desk.codes("validate c again.json"),
        ["error duplicate-name"]
    );
    assert_eq!(desk.served("c again.json"), "lighthouse:5 tugboat:2");
}

#[test]
fn reads_an_opm_index_of_an_early_level() {
    let desk = Desk::new();
    let database = rusqlite::Connection::open(desk.path("old.db")).unwrap();
    let tables = "CREATE TABLE package (name, default_channel); INSERT INTO package VALUES ('a', 'stable');
        CREATE TABLE operatorbundle (name, csv, bundle);
        CREATE TABLE channel_entry (entry_id, channel_name, package_name, operatorbundle_name, replaces, depth);
        INSERT INTO channel_entry VALUES (1, 'stable', 'a', 'a.v2', 2, 0), (2, 'stable', 'a', 'a.v1', NULL, 1),
            (3, 'stable', 'a', 'a.gone', NULL, 1), (4, 'stable', 'a', 'a.v2', 3, 1)";
    database.execute_batch(tables).unwrap();
    for n in 1..=2 {
        let csv = json!({"kind": "ClusterServiceVersion", "metadata": {"name": format!("a.v{n}")}, "spec": {"version": format!("{n}.0.0")}}).to_string();
        database
            .execute(
                "INSERT INTO operatorbundle VALUES (?, ?2, ?2)",
                (format!("a.v{n}"), csv.as_bytes()),
            )
            .unwrap();
    }
    let entries = &desk.json("list old.db --package a")["channels"][0]["entries"];
    assert_eq!(
        entries[1],
        json!({"name": "a.v2", "replaces": "a.v1", "skips": ["a.gone"], "skipRange": ""})
    );
}

#[test]
fn an_opm_index_without_packages_is_named() {
    let desk = Desk::new();
    let database = rusqlite::Connection::open(desk.path("c/index.db")).unwrap();
    let tables = "CREATE TABLE package (name, default_channel);
        CREATE TABLE operatorbundle (name, csv, bundle);
        CREATE TABLE channel_entry (entry_id, channel_name, package_name)";
    database.execute_batch(tables).unwrap();
    desk.fails("validate c --strict", "this index lists no package");
}
