//! Writes `docs/flags.md` from the definitions of the commands, and keeps their flags alike.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Arg, Command, CommandFactory};
use indexmap::IndexMap;

use super::{Cli, help::GROUPS};

/// Many commands have the flags under these headings, so the page lists them once.
const SHARED: [&str; 3] = [
    "Reading",
    "Changing the catalog",
    "The cluster that it is meant for",
];

const INTRO: &str = "# Flags

This page is generated from the definitions of the commands, as `--help` and the man pages are.
[Commands](commands.md) says how to use them.

```sh
olmcat man plan | man -l -                              # reads one man page
olmcat man --out ~/.local/share/man/man1 --force        # installs them all
```
";

fn program() -> Command {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    program
}

fn commands(program: &Command) -> impl Iterator<Item = &Command> {
    program.get_subcommands().filter(|one| !one.is_hide_set())
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    let all = command.get_arguments();
    all.filter(|one| !one.is_hide_set() && one.get_id() != "help")
}

fn help(argument: &Arg) -> String {
    argument.get_help().cloned().unwrap_or_default().to_string()
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("-{letter}, "));
    let mut text = help(argument).replace('<', "\\<");
    let values = argument.get_possible_values();
    let defaults = argument.get_default_values().iter();
    let takes_value = argument.get_action().takes_values();
    for (label, words) in [
        (
            "one of",
            Vec::from_iter(values.iter().map(|one| one.get_name())),
        ),
        ("default", defaults.filter_map(|one| one.to_str()).collect()),
        (
            "variable",
            Vec::from_iter(argument.get_env().and_then(|name| name.to_str())),
        ),
    ] {
        if takes_value && !words.concat().is_empty() {
            text += &format!(" [{label}: {}]", words.join(", "));
        }
    }
    for alias in argument.get_visible_aliases().unwrap_or_default() {
        text += &format!(" [also spelt `--{alias}`]");
    }
    let name = format!("{}{argument}", short.unwrap_or_default());
    format!(
        "| `{}` | {} |\n",
        name.replace('|', "\\|"),
        text.replace('|', "\\|")
    )
}

fn table(rows: &str) -> String {
    format!("\n| Argument | Means |\n|---|---|\n{rows}")
}

fn page() -> String {
    let program = program();
    let mut page = INTRO.to_owned();
    let mut shared: IndexMap<&str, String> = IndexMap::new();
    for (job, names) in GROUPS {
        page += &format!("\n## {job}\n");
        for name in names {
            let command = program.find_subcommand(name).unwrap();
            let usage = command.clone().render_usage().to_string();
            let usage = usage.replace("Usage: ", "").replace("\n       ", "\n");
            let about = command.get_about().unwrap();
            page += &format!("\n### {name}\n\n{about}.\n\n```text\n{usage}\n```\n");
            let mut groups: IndexMap<Option<&str>, String> = IndexMap::new();
            for argument in arguments(command) {
                let heading = argument.get_help_heading();
                let heading = heading.filter(|heading| SHARED.contains(heading));
                *groups.entry(heading).or_default() += &row(argument);
            }
            page += &table(&groups.shift_remove(&None).unwrap());
            let mut links = Vec::new();
            for (heading, rows) in groups {
                let heading = heading.unwrap();
                let known = shared.entry(heading).or_insert(rows.clone());
                assert_eq!(*known, rows, "{name} has other flags under {heading}");
                let anchor = heading.to_lowercase().replace(' ', "-");
                links.push(format!("[{heading}](#{anchor})"));
            }
            if !links.is_empty() {
                page += &format!("\nIt also takes the flags under {}.\n", links.join(" and "));
            }
        }
    }
    page += "\n## Shared flags\n";
    for (heading, rows) in shared {
        page += &format!("\n### {heading}\n{}", table(&rows));
    }
    page
}

#[test]
fn the_flag_reference_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/flags.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page(),
        "docs/flags.md is out of date. Run this test with INSTA_UPDATE=always."
    );
}

#[test]
fn every_command_is_in_one_group() {
    let program = program();
    let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
    let mut all = Vec::from_iter(commands(&program).map(Command::get_name));
    grouped.sort_unstable();
    all.sort_unstable();
    assert_eq!(grouped, all);
}

#[test]
fn every_flag_says_what_it_does_and_looks_the_same_on_each_command() {
    // These take something else on one command than on another, such as a file or a folder.
    const VARIED: [&str; 4] = ["base", "out", "package", "version"];
    let program = program();
    let mut looks: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
    let mut silent = Vec::new();
    for command in commands(&program) {
        for argument in arguments(command) {
            if help(argument).is_empty() || help(argument).starts_with('[') {
                silent.push(format!("{} {argument}", command.get_name()));
            }
            if let Some(long) = argument.get_long() {
                let value = argument
                    .get_value_names()
                    .filter(|_| !VARIED.contains(&long));
                let look = format!("{:?} {value:?}", argument.get_short());
                looks.entry(long).or_default().insert(look);
            }
        }
    }
    assert_eq!(silent, [""; 0]);
    looks.retain(|_, looks| looks.len() > 1);
    assert!(looks.is_empty(), "{looks:#?}");
}
