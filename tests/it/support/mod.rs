//! What the tests share: a scratch folder with the example catalog in it, ways to run the binary
//! there, and waits that have a deadline.

pub mod api_server;
mod certificates;
pub mod faulty_catalog;
mod front;
pub mod git;
pub mod olm_objects;
pub mod olm_player;
pub mod operators;
mod registry;
mod server;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::mpsc,
    time::Duration,
};

pub use certificates::Identity;
pub use front::{Front, Line};
pub use registry::{Fault, Registry};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
pub use server::{ReservedPort, Server, http_get, listing, start_listing};

pub const OLMCAT: &str = env!("CARGO_BIN_EXE_olmcat");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
/// Only a hang takes this long.
pub const DEADLINE: Duration = Duration::from_secs(60);
/// A command may have real work to do, in a debug build and on a busy machine.
const COMMAND_DEADLINE: Duration = Duration::from_secs(300);
/// What [`Desk::served`] gives for the example catalog when nothing is left out.
pub const WHOLE: &str = "buoy:2 lighthouse:5 tugboat:2";

/// A test's scratch folder, which is removed when the test ends. Commands run in it, and the file
/// names that its methods take are relative to it.
pub struct Desk(tempfile::TempDir);

/// How a command ended, and what it printed.
pub struct Outcome {
    /// There is no code if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Every file below `folder`, hidden ones included, sorted by name.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.is_file())
        .collect()
}

/// Waits for `work`, and fails the test if that takes longer than [`DEADLINE`].
pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    match tokio::time::timeout(DEADLINE, work).await {
        Ok(outcome) => outcome,
        Err(_) => panic!("it never happened that {what}"),
    }
}

/// Asks again and again until something `holds`, for no longer than [`DEADLINE`].
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let asking = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    in_time(what, asking).await;
}

impl Desk {
    /// The new folder holds a copy of the example catalog, named `c`.
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.copy(&format!("{PROJECT}/catalogs"), "c");
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Makes the folders on the way, if they are missing.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Replaces every `old` in a file, and fails if there is none.
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} does not hold {old:?}");
        self.write(name, text.replace(old, new));
    }

    /// Copies the files below the folder `from`, which may also be an absolute path.
    pub fn copy(&self, from: &str, to: &str) {
        for (name, content) in self.contents(from) {
            self.write(Path::new(to).join(name).to_str().unwrap(), content);
        }
    }

    /// Removes a file, or a folder with all that is in it.
    pub fn remove(&self, name: &str) {
        let path = self.path(name);
        fs::remove_dir_all(&path)
            .or_else(|_| fs::remove_file(&path))
            .unwrap();
    }

    /// Writes a bundle of lighthouse with that `version`, which replaces the version `older`. It
    /// appears at `folder` all at once.
    pub fn lighthouse(&self, folder: &str, version: &str, older: &str) {
        self.copy(&format!("{PROJECT}/catalogs/lighthouse/1.1.0"), ".next");
        let csv = ".next/manifests/csv.yaml";
        self.edit(csv, "1.1.0", version);
        let replaces = format!("replaces: lighthouse.v{older}");
        self.edit(csv, "replaces: lighthouse.v1.0.0", &replaces);
        fs::rename(self.path(".next"), self.path(folder)).unwrap();
    }

    /// Makes a bundle of lighthouse large, with a description of that many bytes in its CRD.
    pub fn inflate(&self, bundle: &str, bytes: usize) {
        let crd = format!("c/lighthouse/{bundle}/manifests/crd.yaml");
        self.edit(&crd, "Where it stands.", &"x".repeat(bytes));
    }

    /// Writes as much of a static olmcat as `image` looks at: an ELF header, one segment, and a line
    /// of the index's schema. `machine` and `segment` are ELF's numbers for a CPU and a segment type.
    pub fn binary(&self, name: &str, machine: u8, segment: u8) {
        let mut bytes = vec![0; 120];
        bytes[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        bytes[16] = 2; // e_type: an executable
        bytes[18] = machine; // e_machine
        bytes[20] = 1; // e_version
        bytes[32] = 64; // e_phoff
        bytes[52] = 64; // e_ehsize
        bytes[54] = 56; // e_phentsize
        bytes[56] = 1; // e_phnum
        bytes[64] = segment; // p_type
        bytes.extend(b"CREATE INDEX bundles_by_package");
        self.write(name, bytes);
    }

    /// The content of every file below `folder`, by its path there.
    pub fn contents(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let folder = self.path(folder);
        let mut contents = BTreeMap::new();
        for file in files(&folder) {
            let name = file.strip_prefix(&folder).unwrap().to_owned();
            contents.insert(name, fs::read(&file).unwrap());
        }
        contents
    }

    /// Prepares to run olmcat with the words of `line` as its arguments.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(OLMCAT.as_ref(), line)
    }

    /// Prepares to run any program here, with no input and none of the test's own environment.
    pub fn command_of(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("OLMCAT_CACHE", self.path(".cache"))
            .env(
                "CONTAINERS_REGISTRIES_CONF",
                format!("{PROJECT}/tests/fixtures/registries.conf"),
            );
        // A test that makes this folder can see what is left in it.
        if self.path(".tmp").exists() {
            command.env("TMPDIR", self.path(".tmp"));
        }
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    /// Runs `script` in a shell, where `$0` is olmcat.
    pub fn shell(&self, script: &str) -> Outcome {
        let mut shell = self.command_of("/bin/sh".as_ref(), "-c");
        shell.args([script, OLMCAT]).env("PATH", "/usr/bin:/bin");
        Outcome::of(&mut shell)
    }

    /// Runs olmcat, which must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert_eq!(
            outcome.code,
            Some(0),
            "{line}: {}{}",
            outcome.stdout,
            outcome.stderr
        );
        outcome.stdout
    }

    /// Runs olmcat, which must exit with 1 and print `words` on stdout or stderr.
    #[track_caller]
    pub fn fails(&self, line: &str, words: &str) {
        let Outcome {
            code,
            stdout,
            stderr,
        } = self.run(line);
        assert!(
            code == Some(1) && (stderr.contains(words) || stdout.contains(words)),
            "{line} gave {code:?}: {stdout}{stderr}"
        );
    }

    /// Runs olmcat with `-o json` and returns what it prints, whatever its exit code.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} -o json")).json()
    }

    /// Runs olmcat, and returns the severity and the code of each finding, such as `error syntax`.
    pub fn codes(&self, line: &str) -> Vec<String> {
        codes(&self.json(line))
    }

    /// Each package that a source serves, with the number of its bundles, in the form of [`WHOLE`].
    pub fn served(&self, source: &str) -> String {
        let list = self.json(&format!("list {source}"));
        let mut counts = Vec::new();
        for package in list["packages"].as_array().unwrap() {
            let name = package["name"].as_str().unwrap();
            counts.push(format!("{name}:{}", package["bundles"]));
        }
        counts.join(" ")
    }

    /// The digest of the content that these sources give.
    pub fn digest(&self, sources: &str) -> Value {
        let digest = self.json(&format!("index {sources} --out .digest.db"))["digest"].clone();
        self.remove(".digest.db");
        digest
    }
}

/// The severity and the code of each finding in a JSON report, such as `error syntax`.
pub fn codes(report: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        let severity = finding["severity"].as_str().unwrap();
        let code = finding["code"].as_str().unwrap();
        format!("{severity} {code}")
    };
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(describe).collect()
}

/// Runs a command to its end, or kills it and fails the test at [`COMMAND_DEADLINE`].
fn output_in_time(command: &mut Command) -> Output {
    let child = command.spawn().unwrap();
    let pid = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(COMMAND_DEADLINE) else {
        let _ = kill_process(pid, Signal::KILL);
        panic!("{command:?} did not end");
    };
    output.unwrap()
}

impl Outcome {
    /// Runs a command, and fails the test if the command panics or hangs.
    pub fn of(command: &mut Command) -> Self {
        Self::with_stdout(command, Stdio::piped())
    }

    /// Does what [`Outcome::of`] does, but sends the command's stdout somewhere else.
    pub fn with_stdout(command: &mut Command, stdout: impl Into<Stdio>) -> Self {
        let output = output_in_time(command.stdout(stdout).stderr(Stdio::piped()));
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr,
        }
    }

    /// Parses stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {}", self.stderr))
    }
}
