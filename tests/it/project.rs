//! Keeps the docs complete and true.

use std::{fs, path::Path};

use crate::support::{Desk, PROJECT};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(PROJECT).join(path)).unwrap()
}

#[test]
fn every_finding_code_is_explained_and_no_other() {
    let source = read("src/finding/code.rs");
    let doc = read("docs/findings.md");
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
