//! Keeps the docs complete and true.

use std::{collections::BTreeSet, fs, path::Path};

use crate::support::{Desk, PROJECT};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(PROJECT).join(path)).unwrap()
}

#[test]
fn every_finding_code_is_explained_and_no_other() {
    const DOC: &str = "docs/findings.md";
    let meanings = crate::codes::meanings();
    assert!(meanings.len() > 40);
    let code_in = |line: &str| Some(line.strip_prefix("| `")?.split('`').next()?.to_owned());
    let mut unseen: BTreeSet<&String> = meanings.iter().map(|(code, _)| code).collect();
    let mut lines: Vec<String> = read(DOC).lines().map(str::to_owned).collect();
    lines.retain(|line| code_in(line).is_none_or(|code| unseen.remove(&code)));

    // A code that has no row yet gets one below that of the code before it.
    let mut place = 0;
    for (code, meaning) in &meanings {
        let is_own = |line: &String| code_in(line).as_ref() == Some(code);
        place = lines.iter().position(is_own).unwrap_or_else(|| {
            lines.insert(place + 1, String::new());
            place + 1
        });
        lines[place] = format!("| `{code}` | {meaning} |");
    }
    let wanted = lines.join("\n") + "\n";
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(Path::new(PROJECT).join(DOC), &wanted).unwrap();
    }
    assert!(
        read(DOC) == wanted,
        "The rows of {DOC} differ from the table in src/finding/code.rs. Change that table, and \
         run this test with INSTA_UPDATE=always."
    );
}

#[test]
fn the_manuals_commands_run_as_written() {
    let desk = Desk::new();
    desk.copy("c", "catalogs");
    desk.copy(
        &format!("{PROJECT}/tests/fixtures/plain"),
        "tests/fixtures/plain",
    );
    let manual = read("docs/commands.md") + &read("docs/validate.md") + &read("docs/plan.md");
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
