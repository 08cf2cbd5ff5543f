//! Runs one git command, in a way that leaves the user's repository as it is.

use std::{
    ffi::OsStr,
    fs::File,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::Error;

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

pub struct Git(Command);

impl Git {
    /// A command for the repository that holds `folder`.
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(folder).stdin(Stdio::null());
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        for name in HOOK_VARIABLES {
            command.env_remove(name);
        }
        Self(command)
    }

    pub fn with_index(mut self, index: &Path) -> Self {
        self.0.env("GIT_INDEX_FILE", index);
        self
    }

    pub fn with_input(mut self, input: File) -> Self {
        self.0.stdin(input);
        self
    }

    /// Runs it, and gives its output without the last line break.
    pub fn run(mut self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, Error> {
        let mut output = self.0.args(args).output().map_err(Error::NoGit)?;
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
