//! Finds the programs to measure, and knows their command lines.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;

use crate::{
    each::{Each, Role},
    process::{self, Cost},
    server::Server,
};

/// These keep opm from opening a profiling port, and from writing outside the scratch folder.
const OPM_SERVE_FLAGS: [&str; 2] = ["--pprof-addr=", "--termination-log=/dev/null"];

/// The programs that the environment names, and a scratch folder for the whole run.
pub struct Programs {
    pub all: Each<Program>,
    /// opm's tool for package manifests.
    pub initializer: Option<PathBuf>,
    scratch: tempfile::TempDir,
}

/// One binary.
pub struct Program {
    role: Role,
    path: PathBuf,
    /// Each program has a folder of its own, so that none reads an index that another wrote.
    scratch: PathBuf,
}

impl Programs {
    pub fn find() -> anyhow::Result<Self> {
        let named = |variable| env::var_os(variable).filter(|path| !path.is_empty());
        let olmcat = named("OLMCAT").unwrap_or(env!("CARGO_BIN_EXE_olmcat").into());
        let scratch = tempfile::tempdir()?;
        let mut all = Each::new();
        for (role, path) in [
            (Role::Olmcat, Some(olmcat)),
            (Role::Baseline, named("OLMCAT_BASELINE")),
            (Role::Opm, named("OPM")),
        ] {
            let Some(path) = path else { continue };
            let program = Program {
                role,
                path: path.into(),
                scratch: scratch.path().join(format!("{role:?}")),
            };
            fs_err::create_dir(&program.scratch)?;
            // A wrong path should end the run now, and not after minutes of measuring.
            process::evict(&program.path)
                .and_then(|()| process::run_ok(program.command().arg("--help")))
                .with_context(|| format!("the binary for {role:?} is not usable"))?;
            all.push(role, program);
        }
        Ok(Self {
            all,
            initializer: named("INITIALIZER").map(PathBuf::from),
            scratch,
        })
    }

    /// The olmcat under test, and the baseline if there is one.
    pub fn olmcats(&self) -> Each<&Program> {
        self.all.without_opm()
    }

    /// A path for input that all programs read.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

impl Program {
    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }

    /// A path that only this program writes to.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.join(name)
    }

    /// Writes or updates olmcat's index file, or opm's cache folder, at `out`.
    pub fn index(&self, source: &Path, out: &Path) -> anyhow::Result<Cost> {
        let mut command = self.command();
        if self.role == Role::Opm {
            command.arg("serve").arg(source).args(OPM_SERVE_FLAGS);
            command.args(["--cache-only", "--cache-dir"]).arg(out);
        } else {
            command.arg("index").arg(source);
            command.args(["--keep-going", "--out"]).arg(out);
        }
        process::run_ok(&mut command)
    }

    /// Writes olmcat's index file with no earlier one to start from.
    pub fn index_anew(&self, source: &Path, out: &Path) -> anyhow::Result<Cost> {
        if out.exists() {
            fs_err::remove_file(out)?;
        }
        self.index(source, out)
    }

    /// Starts a server, and waits for its first answer.
    pub async fn serve(&self, source: &Path, flags: &[&str]) -> anyhow::Result<Server> {
        let mut command = self.command();
        command.arg("serve").arg(source).args(flags);
        if self.role == Role::Opm {
            Server::start(command.args(OPM_SERVE_FLAGS), "--port=").await
        } else {
            Server::start(&mut command, "--listen=127.0.0.1:").await
        }
    }

    /// Starts a server on what [`Program::index`] has made of `source`.
    pub async fn serve_indexed(&self, source: &Path, index: &Path) -> anyhow::Result<Server> {
        if self.role == Role::Opm {
            let cache = format!("--cache-dir={}", index.display());
            self.serve(source, &[&cache]).await
        } else {
            self.serve(index, &[]).await
        }
    }
}
