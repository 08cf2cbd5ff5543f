//! Tests that a command never removes or overwrites what is not its own, even when it is killed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{DEADLINE, Desk, PROJECT, WHOLE};

/// A desk with plain manifests in `in`, and with the static binary `amd64`.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("{PROJECT}/tests/fixtures/plain"), "in");
    desk.binary("amd64", 62, 1);
    desk
}

const DEPRECATIONS: &str = "schema: olm.deprecations\npackage: buoy\nentries: [{reference: {schema: olm.package}, message: Sunk.}]\n";

#[test]
fn force_replaces_just_the_files_that_render_writes() {
    let desk = desk();
    desk.ok("render c --out out");
    desk.write("out/buoy/OWNERS", "mine");
    desk.write("out/buoy/deprecations.yaml", DEPRECATIONS);
    desk.write("out/README.md", "mine");
    let before = desk.contents("out");
    desk.fails("render c/buoy --out out", "--force");
    let outcome = desk.run("render c/buoy --out out --force");
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    // The warning names the earlier output that was not written again.
    assert!(outcome.stderr.contains("out/tugboat/catalog.json"));
    assert_eq!(desk.contents("out"), before);
}

#[test]
fn prune_removes_and_lists_only_what_render_wrote() {
    let desk = desk();
    desk.ok("render c --out out -o yaml");
    desk.write("out/lighthouse/OWNERS", "mine");
    desk.write(
        "out/tugboat/catalog.yaml",
        format!("# Edited.\n{}", desk.read("out/tugboat/catalog.yaml")),
    );
    let outcome = desk.run("render c/buoy --out out -o yaml --prune");
    assert_eq!(
        outcome.stderr.lines().next(),
        Some("Removed out/lighthouse/catalog.yaml")
    );
    let left: Vec<_> = desk.contents("out").into_keys().collect();
    assert_eq!(
        left,
        [
            "buoy/catalog.yaml",
            "lighthouse/OWNERS",
            "tugboat/catalog.yaml"
        ]
        .map(Path::new)
    );
    desk.fails(
        "render c --out out -o yaml --prune",
        "out/tugboat/catalog.yaml is not olmcat's own output",
    );
}

#[test]
fn output_that_would_clash_is_reported_and_nothing_is_written() {
    let desk = desk();
    desk.ok("render c --out out");
    let before = desk.contents("out");
    desk.fails(
        "render c --out out -o yaml --force",
        "out/buoy/catalog.json also holds package buoy (--prune removes it)",
    );
    assert_eq!(desk.contents("out"), before);
    desk.ok("render c --out out -o yaml --force --prune");
    assert_eq!(desk.served("out"), WHOLE);
    assert_eq!(desk.contents("out").len(), 3);

    desk.ok("bundle in --package anchor --version 1.0.0 --out b");
    desk.fails(
        "bundle in --package anchor --version 1.1.0 --out b --force",
        "another ClusterServiceVersion, anchor.v1.0.0",
    );
    desk.ok("bundle in --package anchor --version 1.1.0 --out b --force --prune");
    assert_eq!(desk.codes("validate b"), [""; 0]);
}

#[test]
fn a_second_csv_clashes_however_it_is_saved() {
    const LINE: &str = "bundle in --package anchor --version 1.0.0 --out b --force";
    const CSV: &str = "kind: ClusterServiceVersion\nmetadata: {name: older}\n";
    let desk = desk();
    let marked = format!("\u{feff}{CSV}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    desk.write("b/manifests/older.yaml", utf16);
    desk.fails(LINE, "another ClusterServiceVersion, older");

    desk.remove("b/manifests/older.yaml");
    desk.write("older.yaml", CSV);
    let link = desk.path("b/manifests/older.yaml");
    std::os::unix::fs::symlink(desk.path("older.yaml"), link).unwrap();
    desk.fails(LINE, "another ClusterServiceVersion, older");
}

#[test]
fn prune_keeps_what_only_looks_like_its_own() {
    let desk = desk();
    desk.write(
        "out/buoy/catalog.yaml",
        "---\nschema: olm.deprecations\npackage: buoy\n",
    );
    desk.ok("render c/buoy --out out --prune");
    assert!(desk.path("out/buoy/catalog.yaml").exists());

    desk.ok("bundle in --package anchor --version 1.0.0 --out b");
    desk.write(
        "b/manifests/mine.configmap.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: mine\n",
    );
    desk.ok("bundle in --package anchor --version 1.1.0 --out b --prune --channel fast");
    assert!(desk.path("b/manifests/mine.configmap.yaml").exists());

    desk.ok("manifests c --package buoy --out base");
    desk.write(
        "base/kustomization.yaml",
        desk.read("base/kustomization.yaml") + "- mine.yaml\n",
    );
    desk.fails(
        "manifests c --package buoy --out base --prune",
        "kustomization.yaml is not olmcat's own output",
    );
}

#[test]
fn a_file_that_holds_more_than_its_replacement_stays() {
    let desk = desk();
    desk.write("out/buoy/catalog.json", desk.ok("render c"));
    desk.fails(
        "render c/buoy --out out --force --prune",
        "holds package lighthouse, which would be lost",
    );
    for package in ["buoy", "lighthouse"] {
        desk.write(
            &format!("c/{package}/note.json"),
            format!(r#"{{"schema": "{package}-note"}}"#),
        );
    }
    desk.ok("render c/buoy --out shared");
    desk.fails(
        "render c/lighthouse --out shared --force",
        "holds a blob of schema buoy-note",
    );
    desk.ok("render c/lighthouse --out shared --prune");
}

#[test]
fn nothing_writes_over_a_source() {
    let desk = desk();
    desk.ok("render c --out out");
    desk.ok("index c --out i.db");
    desk.copy("in", "b/manifests");
    let before = desk.contents("");
    desk.fails(
        "render out --package buoy --out out --force --prune",
        "is one of the sources",
    );
    desk.fails(
        "render out --out out -o yaml --force --prune",
        "move it away",
    );
    desk.fails(
        "render c --out c --force --prune",
        "also holds package buoy",
    );
    desk.fails(
        "bundle b/manifests --package anchor --version 1.0.0 --out b --force --prune",
        "operator.yaml holds another",
    );
    let from_stdin = desk.shell("$0 render - --heads --out out --force < out/buoy/catalog.json");
    assert!(from_stdin.stderr.contains("one of the sources"));
    desk.fails(
        "index i.db --package buoy --out ./i.db",
        "is one of the sources",
    );
    desk.ok("serve i.db --package buoy --index i.db --cache-only");
    assert_eq!(desk.contents(""), before);
}

#[test]
fn bundle_and_manifests_keep_a_users_files() {
    let desk = desk();
    for (line, own, foreign) in [
        (
            "bundle in --package anchor --version 1.0.0",
            "manifests/settings.configmap.yaml",
            "metadata/dependencies.yaml",
        ),
        (
            "manifests c --package buoy",
            "resources/buoy.deployment.yaml",
            "resources/patch.yaml",
        ),
    ] {
        desk.ok(&format!("{line} --out out"));
        desk.write(&format!("out/{foreign}"), "dependencies: []\n");
        let before = desk.contents("out");
        desk.write(&format!("out/{own}"), "edited");
        desk.ok(&format!("{line} --out out --force --prune"));
        assert_eq!(desk.contents("out"), before);
        desk.remove("out");
    }
}

#[test]
fn a_termination_log_is_added_to() {
    let desk = desk();
    desk.write("notes.txt", "mine\n");
    desk.fails("serve absent --listen 127.0.0.1:0 -t notes.txt", "absent");
    let notes = desk.read("notes.txt");
    assert!(notes.starts_with("mine\ncannot read absent"), "{notes}");
}

/// A user's files get these folders and names, which resemble those of the output and of temporary files.
const FOLDERS: [&str; 9] = [
    "",
    "buoy/",
    "other/",
    "manifests/",
    "metadata/",
    "resources/",
    "blobs/sha256/",
    ".git/",
    ".olmcat-mine/",
];
const NAMES: [&str; 8] = [
    "README.md",
    "OWNERS",
    "notes.yaml",
    "catalog.yaml",
    ".indexignore",
    "a.configmap.yaml",
    "a.olmcat.tmp",
    "deep/er/file",
];

#[test]
fn foreign_files_survive_every_command_and_every_kill() {
    let mut random = fastrand::Rng::with_seed(50051);
    // Each command has two forms, so that it always has something to replace or to prune.
    let commands = [
        [
            "render c --out out --force --prune",
            "render c --package buoy@0.1.0 --out out --force --prune",
        ],
        [
            "bundle in --package a --version 1.0.0 --out out --force --prune",
            "bundle in --package a --version 2.0.0 --out out --force --prune",
        ],
        [
            "manifests c --package buoy --out out --force --prune",
            "manifests c --package lighthouse --out out --force --prune",
        ],
        ["index c --out out/i.db", "index c/buoy --out out/i.db"],
        [
            "image c --binary amd64 --to oci:out",
            "image c/buoy --binary amd64 --to oci:out",
        ],
        [
            "image c --binary amd64 --to docker-archive:out/i.tar",
            "image c/buoy --binary amd64 --to docker-archive:out/i.tar",
        ],
    ];
    for forms in commands {
        interrupt_repeatedly(forms, &mut random);
    }
}

/// Runs the two forms of a command in turn, adds a file of the user's before each run, and interrupts it.
fn interrupt_repeatedly(forms: [&str; 2], random: &mut fastrand::Rng) {
    let desk = desk();
    fs::create_dir(desk.path("out")).unwrap();
    let start = Instant::now();
    let finished_outputs = forms.map(|line| {
        desk.ok(line);
        desk.contents("out")
    });
    let run_time = start.elapsed() / 2;

    let mut users_files = BTreeMap::new();
    for line in forms.into_iter().cycle().take(30) {
        let folder = random.choice(FOLDERS).unwrap();
        let name = random.choice(NAMES).unwrap();
        let path = format!("{folder}{name}");
        let content = format!("# {path}\n").into_bytes();
        desk.write(&format!("out/{path}"), &content);
        users_files.insert(PathBuf::from(path), content);

        let signal = random.choice([Signal::KILL, Signal::KILL, Signal::TERM]);
        let delay = run_time.mul_f64(1.2 * random.f64());
        interrupt(&desk, line, delay, signal.unwrap());

        let mut output = desk.contents("out");
        for (path, content) in &users_files {
            assert_eq!(output.remove(path).as_ref(), Some(content), "{line}");
        }
        for (path, content) in output {
            let mut finished = finished_outputs.iter();
            let is_whole = finished.any(|files| files.get(&path) == Some(&content));
            assert!(
                is_whole || may_differ(line, &path),
                "{line} left {}",
                path.display()
            );
        }
    }

    // The next run removes the staging folders that the kills have left.
    desk.ok(forms[0]);
    for (path, content) in desk.contents("") {
        let is_staged = path.to_str().unwrap().contains(".olmcat-")
            && !path.starts_with("out/.olmcat-mine")
            && !path.starts_with("tmp");
        assert!(
            !is_staged || content.is_empty(),
            "{} left {}",
            forms[0],
            path.display()
        );
    }
}

/// Whether an interrupted command may leave a file at `path` in `out` that no finished run has written.
fn may_differ(line: &str, path: &Path) -> bool {
    // The bytes of an index depend on its history, and an image is staged inside `out`.
    let is_staged = path.to_str().unwrap().starts_with(".olmcat-");
    line.starts_with("index") || (line.starts_with("image") && is_staged)
}

/// Starts a command, and sends it `signal` after this long, wherever in its work it may be by then.
fn interrupt(desk: &Desk, line: &str, after: Duration, signal: Signal) {
    fs::create_dir_all(desk.path("tmp")).unwrap();
    let mut command = desk.command(line);
    let mut child = command
        .env("TMPDIR", desk.path("tmp"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    std::thread::sleep(after);
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait().unwrap();
}

#[test]
fn an_interrupted_render_leaves_nothing_behind() {
    let desk = desk();
    desk.inflate("1.0.0", 1 << 20);
    desk.ok("render c --out out");
    let before = desk.contents("");
    let is_writing = || {
        let mut entries = ["", "out"]
            .into_iter()
            .flat_map(|folder| fs::read_dir(desk.path(folder)).unwrap().flatten());
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with(".olmcat"))
    };
    let mut child = desk
        .command("render c --out out --force")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let start = Instant::now();
    while !is_writing() {
        assert!(start.elapsed() < DEADLINE, "it was never seen writing");
        assert!(
            child.try_wait().unwrap().is_none(),
            "it ended before it was seen writing"
        );
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    child.wait().unwrap();
    assert!(!is_writing());
    assert!(desk.contents("") == before);
}
