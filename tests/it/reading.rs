//! Files as people save them, and what a fault costs.

use std::fs;

use serde_json::json;

use crate::support::{Desk, WHOLE, files};

#[test]
fn every_way_of_saving_gives_the_same_catalog() {
    let clean = Desk::new().digest("c");
    let ways: [fn(String) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            if text.starts_with('{') {
                text
            } else {
                format!("# Licence\n\n---\n{text}\n---")
            }
            .into()
        },
        |text| text.trim_end().into(),
    ];
    for save in ways {
        let desk = Desk::new();
        files(&desk.path("c"))
            .iter()
            .for_each(|file| fs::write(file, save(fs::read_to_string(file).unwrap())).unwrap());
        assert_eq!(
            (desk.codes("validate c"), desk.digest("c")),
            (vec![], clean.clone())
        );
    }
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
    assert_eq!(
        (desk.codes("validate c"), desk.served("c")),
        (vec![], WHOLE.to_owned())
    );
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
        (
            desk.codes("validate f --allow unmet-dependency"),
            desk.served("f")
        ),
        (vec!["error syntax".into()], "tugboat:2".into())
    );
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
        (
            desk.codes("validate c again.json"),
            desk.served("c again.json")
        ),
        (
            vec!["error duplicate-name".into()],
            "lighthouse:5 tugboat:2".into()
        )
    );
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
