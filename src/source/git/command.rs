//! Runs one git command, in a way that leaves the user's repository as it is.

use std::{
    ffi::OsStr,
    fs::File,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use super::Error;
use crate::{disk, system};

/// Git sets these for a hook. They would lead to the hook's repository and index, whichever folder
/// the command runs in.
const HOOK_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];

/// Writing even a temporary index would otherwise run a hook, start a daemon, put a shared index
/// into the repository, or leave out what a sparse checkout does.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
];

/// A checkout is the same on every machine, and nothing goes on in the background once it is made.
const OWN_SETTINGS: [&str; 6] = [
    "core.autocrlf=false",
    "core.symlinks=true",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    // What arrives is written to one file as it comes, which shows that a fetch is alive.
    "fetch.unpackLimit=1",
];

pub struct Git {
    command: Command,
    /// It is ended if nothing below this folder changes in size for this long.
    watch: Option<(PathBuf, Duration)>,
}

impl Git {
    fn new() -> Self {
        let mut command = Command::new("git");
        command.stdin(Stdio::null());
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        for name in HOOK_VARIABLES {
            command.env_remove(name);
        }
        Self {
            command,
            watch: None,
        }
    }

    /// A command for the repository that holds `folder`.
    pub fn at(folder: &Path) -> Self {
        let mut git = Self::new();
        git.command.arg("-C").arg(folder);
        git
    }

    /// A command for a repository of olmcat's own, whose files lie in `tree`.
    pub fn on(repository: &Path, tree: &Path) -> Self {
        let mut git = Self::new();
        git.command.arg("--git-dir").arg(repository);
        git.command.arg("--work-tree").arg(tree);
        for setting in OWN_SETTINGS {
            git.command.args(["-c", setting]);
        }
        git
    }

    /// It asks for no password, and is ended if it adds nothing to `folder` for as long as `silence`.
    pub fn unattended(mut self, folder: &Path, silence: Duration) -> Self {
        // With a process group, its helpers for HTTP and SSH can be ended along with it.
        self.command
            .env("GIT_TERMINAL_PROMPT", "0")
            .process_group(0);
        self.watch = Some((folder.to_owned(), silence));
        self
    }

    pub fn with_index(mut self, index: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", index);
        self
    }

    pub fn with_input(mut self, input: File) -> Self {
        self.command.stdin(input);
        self
    }

    /// Runs it, and gives its output without the last line break.
    pub fn run(mut self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, Error> {
        let command = self.command.args(args);
        let mut output = match &self.watch {
            None => command.output().map_err(Error::NoGit)?,
            Some((folder, silence)) => {
                let mut size = None;
                let is_stuck = || size.replace(disk::size_of(folder)) == size;
                let output = system::output_unless(command, *silence, is_stuck);
                output
                    .map_err(Error::NoGit)?
                    .ok_or(Error::Stalled(*silence))?
            }
        };
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let words: Vec<&str> = said.split_whitespace().collect();
            return Err(Error::Refused(words.join(" ")));
        }
        output.stdout.pop_if(|last| *last == b'\n');
        Ok(output.stdout)
    }

    pub fn text(self, args: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.run(args)?).into_owned())
    }

    pub fn path(self, args: &[&str]) -> Result<PathBuf, Error> {
        Ok(OsStr::from_bytes(&self.run(args)?).into())
    }
}
