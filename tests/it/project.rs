//! Keeps the layers apart, and the docs complete.

use std::{fs, path::Path};

use crate::support::{Desk, PROJECT, files};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(PROJECT).join(path)).unwrap()
}

#[test]
fn each_layer_knows_only_what_it_may() {
    const ABOVE: &str = "load:: server:: cli:: cluster::";
    const TERMINAL: &str = "println! anstream clap indicatif";
    for (layer, barred) in [
        (
            "catalog",
            format!(
                "{ABOVE} {TERMINAL} fs:: rusqlite prost api:: document:: source:: index:: check:: convert:: oci::"
            ),
        ),
        (
            "document",
            format!("{ABOVE} {TERMINAL} fs:: Bundle Package source:: index::"),
        ),
        (
            "source",
            format!(
                "load:: cli:: cluster:: {TERMINAL} crate::index crate::server check:: convert::"
            ),
        ),
        (
            "check",
            format!("{ABOVE} {TERMINAL} fs:: source:: index:: rusqlite"),
        ),
        (
            "index",
            format!("{ABOVE} {TERMINAL} source:: document:: convert::"),
        ),
        (
            "convert",
            format!("{ABOVE} {TERMINAL} fs:: index:: source:: tonic"),
        ),
        ("oci", format!("{ABOVE} {TERMINAL} Bundle Package source::")),
        (
            "load",
            format!("server:: cli:: {TERMINAL} tonic axum hyper rusqlite"),
        ),
        ("server", format!("cli:: {TERMINAL} source:: rusqlite")),
        (
            "cluster",
            format!("cli:: server:: {TERMINAL} rusqlite index::"),
        ),
    ] {
        let sources: Vec<_> = files(&Path::new(PROJECT).join("src").join(layer))
            .into_iter()
            .filter(|file| file.extension().is_some_and(|end| end == "rs"))
            .collect();
        assert!(!sources.is_empty(), "{layer}");
        for file in sources {
            let code: String = read(&file)
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n");
            let is_used = |word: &&str| {
                code.match_indices(*word).any(|(i, _)| {
                    !code[..i].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == ':')
                })
            };
            let is_imported = |word: &&str| {
                code.contains(&format!("crate::{word}")) || code.contains(&format!("std::{word}"))
            };
            assert_eq!(
                barred
                    .split(' ')
                    .find(|word| is_used(word) || is_imported(word)),
                None,
                "{}",
                file.display()
            );
        }
    }
}

#[test]
fn every_finding_code_is_explained_and_no_other() {
    let (source, doc) = (read("src/catalog/code.rs"), read("docs/findings.md"));
    let table = source
        .split("\ncodes! {")
        .nth(1)
        .unwrap()
        .split('}')
        .next()
        .unwrap();
    let mut codes: Vec<&str> = table.split('"').skip(1).step_by(2).collect();
    let mut explained: Vec<&str> = doc
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    codes.sort_unstable();
    explained.sort_unstable();
    assert!(codes.len() > 40);
    assert_eq!(explained, codes);
}

#[test]
fn the_manuals_commands_run_as_written() {
    let desk = Desk::new();
    desk.copy("c", "catalogs");
    desk.copy(
        &format!("{PROJECT}/tests/fixtures/plain"),
        "tests/fixtures/plain",
    );
    let manual = read("docs/commands.md");
    // These need a running server or a static binary, and have tests of their own.
    let stands_alone = |line: &&str| {
        !["serve", "probe", "doctor", "image"]
            .iter()
            .any(|command| line.starts_with(command))
    };
    let lines: Vec<&str> = manual
        .lines()
        .filter_map(|line| line.strip_prefix("olmcat "))
        .filter(stands_alone)
        .collect();
    assert!(lines.len() > 10);
    lines.iter().for_each(|line| drop(desk.ok(line)));
}
