//! A scratch folder with the example catalog in it, and the binary run there.

mod server;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use serde_json::Value;
pub use server::{Server, listing};

pub const OLMCAT: &str = env!("CARGO_BIN_EXE_olmcat");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
/// Only a hang takes this long.
pub const DEADLINE: Duration = Duration::from_secs(60);

pub struct Desk(tempfile::TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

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

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < DEADLINE, "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

impl Desk {
    /// `c` is a copy of the example catalog.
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

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} does not hold {old:?}");
        self.write(name, text.replace(old, new));
    }

    pub fn copy(&self, from: &str, to: &str) {
        for file in files(&self.path(from)) {
            self.write(
                Path::new(to)
                    .join(file.strip_prefix(self.path(from)).unwrap())
                    .to_str()
                    .unwrap(),
                fs::read(&file).unwrap(),
            );
        }
    }

    pub fn remove(&self, name: &str) {
        fs::remove_dir_all(self.path(name))
            .or_else(|_| fs::remove_file(self.path(name)))
            .unwrap();
    }

    /// Writes lighthouse `version`, which replaces `older`, to `folder`.
    pub fn lighthouse(&self, folder: &str, version: &str, older: &str) {
        self.copy(&format!("{PROJECT}/catalogs/lighthouse/1.1.0"), ".next");
        self.edit(".next/manifests/csv.yaml", "1.1.0", version);
        self.edit(
            ".next/manifests/csv.yaml",
            "replaces: lighthouse.v1.0.0",
            &format!("replaces: lighthouse.v{older}"),
        );
        fs::rename(self.path(".next"), self.path(folder)).unwrap();
    }

    /// Gives a bundle a CRD whose description has this many bytes.
    pub fn inflate(&self, bundle: &str, bytes: usize) {
        self.edit(
            &format!("c/lighthouse/{bundle}/manifests/crd.yaml"),
            "Where it stands.",
            &"x".repeat(bytes),
        );
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(OLMCAT.as_ref(), line)
    }

    pub fn command_of(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .env_clear()
            .env("OLMCAT_CACHE", self.path(".cache"));
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    /// Runs `script` in a shell, where `$0` is olmcat.
    pub fn shell(&self, script: &str) -> Outcome {
        Outcome::of(
            self.command_of("/bin/sh".as_ref(), "-c")
                .args([script, OLMCAT])
                .env("PATH", "/usr/bin:/bin"),
        )
    }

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

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} -o json")).json()
    }

    /// `severity code` of each finding.
    pub fn codes(&self, line: &str) -> Vec<String> {
        codes(&self.json(line))
    }

    /// The served bundles, as `package:count`.
    pub fn served(&self, source: &str) -> String {
        let describe = |package: &Value| {
            format!(
                "{}:{}",
                package["name"].as_str().unwrap(),
                package["bundles"]
            )
        };
        self.json(&format!("list {source}"))["packages"]
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn digest(&self, sources: &str) -> Value {
        let digest = self.json(&format!("index {sources} --out .digest.db"))["digest"].clone();
        self.remove(".digest.db");
        digest
    }
}

pub const WHOLE: &str = "buoy:2 lighthouse:5 tugboat:2";

pub fn codes(report: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        format!(
            "{} {}",
            finding["severity"].as_str().unwrap(),
            finding["code"].as_str().unwrap()
        )
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {}", self.stderr))
    }
}
