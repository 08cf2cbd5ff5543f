//! Runs git for a test, apart from the settings of the user and of the machine.

use super::{Desk, Outcome};

/// Runs a script in which git reads none of the user's settings, and `olmcat` is a command.
pub fn shell(desk: &Desk, script: &str) -> Outcome {
    desk.shell(&format!(
        "set -e
         export GIT_CONFIG_NOSYSTEM=1 GIT_CEILING_DIRECTORIES=\"${{PWD%/*}}\" GIT_ALLOW_PROTOCOL=file
         export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com OLMCAT=\"$0\"
         export GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com
         olmcat() {{ \"$OLMCAT\" \"$@\"; }}
         commit() {{ git init -q; git add -A; git commit -qm change; }}
         {script}"
    ))
}

#[track_caller]
pub fn ok(desk: &Desk, script: &str) -> Outcome {
    let outcome = shell(desk, script);
    let Outcome { stdout, stderr, .. } = &outcome;
    assert_eq!(outcome.code, Some(0), "{script}: {stdout}{stderr}");
    outcome
}

/// Commits the example as `c`, and whatever else is in the folder `r`, to the branch `main` of a new
/// repository there. Gives that as a source.
pub fn repository(desk: &Desk) -> String {
    desk.copy("c", "r/c");
    ok(desk, "mkdir .tmp; cd r; git init -q -b main; commit");
    format!("git+file://{}", desk.path("r").display())
}
