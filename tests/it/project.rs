//! Keeps the docs complete and true.

use std::{fs, path::Path};

use crate::support::{Desk, PROJECT};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(PROJECT).join(path)).unwrap()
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

#[test]
fn the_readme_shows_real_output() {
    let desk = Desk::new();
    desk.copy("c", "catalogs");
    let readme = read("README.md");
    let blocks = Vec::from_iter(readme.split("```console\n").skip(1));
    assert_eq!(blocks.len(), 2);
    for block in blocks {
        let lines = block.lines().take_while(|line| *line != "```");
        let (commands, shown): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("$ "));
        let script = Vec::from_iter(commands.iter().map(|line| &line[2..])).join("\n");
        let printed = desk
            .shell(&format!(
                "exec 2>&1; olmcat() {{ \"$0\" \"$@\"; }}\n{script}"
            ))
            .stdout;
        assert_eq!(Vec::from_iter(printed.lines()), shown);
    }
}

#[test]
fn explain_prints_a_section_of_the_manual() {
    let desk = Desk::new();
    let manual = read("docs/findings.md");
    let explained = desk.json("explain cycle");
    let [meaning, example, fix] =
        ["meaning", "example", "fix"].map(|key| explained[key].as_str().unwrap());
    assert!(manual.contains(&format!(
        "### `cycle`\n\n{meaning}\n\n**Example.** {example}\n\n**Fix.** {fix}\n\n##"
    )));
    let text = desk.ok("explain error[cycle]:");
    for words in ["round in a circle", "\n    entries:\n", "\nFix. Remove"] {
        assert!(text.contains(words), "{text}");
    }
    let mistyped = desk.run("explain cylce");
    assert!(mistyped.stderr.contains("did you mean \"cycle\""));
}

#[test]
fn each_command_has_a_man_page() {
    let desk = Desk::new();
    desk.write("man1/other.1", "another program's");
    desk.fails("man --out man1", "--force");
    desk.ok("man --out man1 --force");
    assert_eq!(desk.read("man1/other.1"), "another program's");
    assert_eq!(desk.read("man1/olmcat-plan.1"), desk.ok("man plan"));
    assert!(
        desk.read("man1/olmcat-plan.1")
            .contains(r"\-\-kube\-version")
    );
    assert!(desk.read("man1/olmcat.1").contains(r"olmcat\-doctor(1)"));
    assert!(
        desk.run("man plna")
            .stderr
            .contains("did you mean \"plan\"")
    );
}
