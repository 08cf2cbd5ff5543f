//! Tests that content is either served or named in a finding, and is never dropped in silence.

mod damage;

use std::fs;

use serde_json::Value;

use crate::support::{Desk, WHOLE, listing};

const LFS: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 12\n";
const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n";

/// Writes each finding of `validate` as `severity file: message`.
fn findings(desk: &Desk, sources: &str) -> Vec<String> {
    let report = desk.json(&format!("validate {sources}"));
    let describe = |finding: &Value| {
        let [severity, file, message] =
            ["severity", "file", "message"].map(|key| finding[key].as_str().unwrap_or_default());
        format!("{severity} {file}: {message}")
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

/// Asserts that some finding about the catalog begins with `start` and holds `words`.
#[track_caller]
fn assert_named(desk: &Desk, start: &str, words: &str) {
    let all = findings(desk, "c");
    assert!(
        all.iter()
            .any(|text| text.starts_with(start) && text.contains(words)),
        "no {start:?} with {words:?} in {all:#?}"
    );
}

#[test]
fn a_file_that_is_read_as_nothing_is_named() {
    let zeros = "\0".repeat(600);
    let bundle = "lighthouse/1.1.0";
    let joined = [CONFIG_MAP, &CONFIG_MAP.replace("settings", "other")].concat();
    for (file, content, severity, words) in [
        ("new/catalog.json", LFS, "error", "Git LFS pointer"),
        ("index.db", LFS, "error", "Git LFS pointer"),
        ("new/catalog.json", &zeros, "error", "zero bytes"),
        (
            "new/all.json",
            r#"[{"schema": "olm.package", "name": "new"}]"#,
            "error",
            "wrapped in a list",
        ),
        (
            "new/a.json",
            r#"{"defaultChannel": "stable", "icon": {"base64data": "AA"#,
            "error",
            "not valid JSON",
        ),
        (
            "new/a.yaml",
            "---\ndefaultChannel: stable\nicon:\n  base64data: AA",
            "error",
            "has no schema",
        ),
        (
            "tugboat/fast.yaml",
            "package: tugboat\nname: fast\nentries: []",
            "error",
            "has no schema",
        ),
        (
            "tugboat/fast.yaml",
            "schema\u{a0}: olm.channel\npackage: tugboat\nentries: []",
            "error",
            "schema",
        ),
        ("new/catalog.json", "", "warning", "is empty"),
        (
            "new/catalog.json.gz",
            "\u{1f}\0",
            "warning",
            "not catalog content",
        ),
        (
            "new/catalog.yaml.txt",
            "schema: olm.package\nname: new",
            "warning",
            "never read",
        ),
        (
            "new/catalog.yaml.bak",
            "schema: olm.package\nname: new",
            "warning",
            "never read",
        ),
        (
            "new/.catalog.yaml",
            "schema: olm.package\nname: new",
            "warning",
            "never read",
        ),
        (
            "new/semver.yaml",
            "schema: olm.semver",
            "warning",
            "not expanded",
        ),
        (
            "buoy/settings.yaml",
            CONFIG_MAP,
            "warning",
            "is in no bundle",
        ),
        ("buoy/0.1.0/settings.yaml", "", "warning", "is empty"),
        (
            "buoy/0.1.0/settings.yaml",
            "metadata: {name: settings}",
            "warning",
            "has no `kind`",
        ),
        (
            &format!("{bundle}/settings.yaml"),
            CONFIG_MAP,
            "warning",
            "only manifests/ and metadata/ are read",
        ),
        (
            &format!("{bundle}/manifests/settings.yaml"),
            "# Gone.\n",
            "warning",
            "is empty",
        ),
        (
            &format!("{bundle}/manifests/settings.yaml"),
            LFS,
            "error",
            "Git LFS pointer",
        ),
        (
            &format!("{bundle}/manifests/settings.yaml"),
            &format!("{CONFIG_MAP}{zeros}"),
            "error",
            "zero bytes",
        ),
        (
            &format!("{bundle}/manifests/settings.yaml"),
            &joined,
            "error",
            "two documents are read as one",
        ),
        (
            &format!("{bundle}/manifests/settings.yaml"),
            &format!("{CONFIG_MAP}data\u{a0}: {{}}"),
            "warning",
            "no-break space",
        ),
        (
            &format!("{bundle}/metadata/needs.yaml"),
            "requires: [a]",
            "warning",
            "has no effect",
        ),
        (
            "lighthouse/ci.yaml",
            "fbc:\n  enabled: true",
            "warning",
            "catalog-templates/",
        ),
        (
            "lighthouse/ci.yaml",
            "fbc:\n  enabled: 'true'",
            "warning",
            "is not true or false",
        ),
        (
            "lighthouse/ci.yaml",
            "updateGrahp: semver-mode",
            "warning",
            "did you mean `updateGraph`",
        ),
    ] {
        let desk = Desk::new();
        desk.write(&format!("c/{file}"), content);
        assert_named(&desk, &format!("{severity} c/{file}:"), words);
    }
}

#[test]
fn what_plainly_belongs_is_not_named() {
    let desk = Desk::new();
    for file in [
        "OWNERS",
        "catalog.Dockerfile",
        "tugboat/README.md",
        "tugboat/icon.svg",
        "buoy/ci.yaml",
        ".gitlab-ci.yml",
    ] {
        desk.write(&format!("c/{file}"), "reviewers: []");
    }
    for file in [
        "tests/scorecard/config.yaml",
        "release-config.yaml",
        "bundle.Dockerfile",
    ] {
        desk.write(&format!("c/lighthouse/1.0.0/{file}"), CONFIG_MAP);
    }
    for file in [
        "go.mod",
        "cover.out",
        "config/default/a.yaml",
        "internal/a.json",
    ] {
        desk.write(&format!("c/operator/{file}"), CONFIG_MAP);
    }
    for file in [
        "docs/index.json",
        "image/index.json",
        "image/oci-layout",
        "operator/web/index.json",
    ] {
        desk.write(&format!("c/{file}"), r#"{"manifests": []}"#);
    }
    desk.write(
        "c/chart/templates/catalog.yaml",
        "{{- if .Values.catalog }}\nkind: CatalogSource",
    );
    desk.write(
        "c/tugboat/catalog.yaml.orig",
        desk.read("c/tugboat/catalog.yaml"),
    );
    assert_eq!(findings(&desk, "c"), [""; 0]);
    assert_eq!(desk.served("c"), WHOLE);
}

#[test]
fn lost_content_is_named_within_a_project_too() {
    let list = r#"[{"schema": "olm.package", "name": "new"}]"#;
    for (file, content, severity) in [
        ("catalog.json", "", "warning"),
        ("new.json", LFS, "error"),
        ("new.json", list, "error"),
    ] {
        let desk = Desk::new();
        desk.write("c/go.mod", "");
        desk.write(&format!("c/catalog/new/{file}"), content);
        assert_named(&desk, &format!("{severity} c/catalog/new/{file}"), "");
    }
}

#[test]
fn a_link_into_an_ignored_folder_is_followed() {
    let desk = Desk::new();
    desk.copy("c/buoy", "c/store/b");
    desk.remove("c/buoy");
    desk.write("c/.indexignore", "store");
    std::os::unix::fs::symlink("store/b", desk.path("c/buoy")).unwrap();
    assert_eq!(desk.served("c"), WHOLE);
}

#[test]
fn a_bundle_in_the_wrong_shape_is_served_or_named() {
    let desk = Desk::new();
    let rename = |from: &str, to: &str| fs::rename(desk.path(from), desk.path(to)).unwrap();
    rename(
        "c/lighthouse/2.0.0/manifests",
        "c/lighthouse/2.0.0/Manifests",
    );
    rename("c/lighthouse/2.0.0/metadata", "c/lighthouse/2.0.0/Metadata");
    assert_named(
        &desk,
        "warning c/lighthouse/2.0.0/Manifests",
        "only a folder named manifests",
    );
    assert_eq!(desk.served("c"), WHOLE);

    desk.copy("c/lighthouse/1.0.0/manifests", "c/flat");
    desk.copy("c/lighthouse/1.0.0/metadata", "c/flat");
    assert_named(&desk, "error c/flat/csv.yaml", "belongs to no bundle");
    desk.remove("c/buoy/package.yaml");
    assert_named(&desk, "error c/buoy/0.1.0/csv.yaml", "no package");
    rename("c/lighthouse/2.0.0", "c/lighthouse/1.2.0/2.0.0");
    assert_named(
        &desk,
        "warning c/lighthouse/1.2.0/2.0.0",
        "lies in a bundle",
    );
}

#[test]
fn settings_in_a_misnamed_file_count() {
    let desk = Desk::new();
    let by_flag = desk.digest("c --mode semver");
    assert_ne!(desk.digest("c"), by_flag);
    desk.write("c/lighthouse/ci.yml", "updateGraph: semver-mode");
    assert_named(&desk, "warning c/lighthouse/ci.yml", "ci.yaml");
    assert_eq!(desk.digest("c"), by_flag);
}

#[test]
fn what_opm_serves_is_served() {
    let desk = Desk::new();
    desk.write(
        "c/lighthouse/1.1.0/metadata/dependencies.yaml",
        "dependencies:\n- type: olm.package\n    value: {}\n",
    );
    desk.write(
        "c/lighthouse/1.2.0/metadata/dependencies.yaml",
        "dependencies: none",
    );
    desk.write(
        "c/lighthouse/1.2.0/manifests/half.json",
        r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "half"}, "data": {"a": "\ud83d"}}"#,
    );
    desk.edit("c/tugboat/catalog.yaml", "---\n", "...\n%YAML 1.1\n---\n");
    assert_eq!(desk.served("c"), WHOLE);
    assert_eq!(
        desk.codes("validate c"),
        ["error syntax", "error invalid-metadata"]
    );
    assert!(
        desk.ok("manifests c --package lighthouse")
            .contains("a: \"\u{fffd}\"")
    );
    desk.fails("render c", "what this file declares is left out");
}

#[tokio::test]
async fn keys_that_go_matches_in_any_case_count() {
    let desk = Desk::new();
    let answers = async || {
        let mut all = listing(&mut desk.serve("c").await.client().await).await;
        // These are served as they are written, so they differ in case.
        for bundle in &mut all {
            bundle.csv_json.clear();
            bundle.object.clear();
            bundle.properties.clear();
        }
        all
    };
    let clean = answers().await;
    desk.edit(
        "c/lighthouse/2.0.0/manifests/csv.yaml",
        "\n  annotations:",
        "\n  Annotations:",
    );
    desk.edit("c/tugboat/bundles.json", "\"group\"", "\"Group\"");
    desk.edit(
        "c/tugboat/bundles.json",
        "\"versionRange\"",
        "\"VersionRange\"",
    );
    assert_eq!(answers().await, clean);
}

#[test]
fn what_is_given_beside_an_index_is_added_to_it() {
    let desk = Desk::new();
    desk.write("c/note.json", r#"{"schema": "note", "text": "first"}"#);
    desk.ok("index c --out i.db");
    desk.write(
        "more.yaml",
        "{schema: olm.deprecations, package: buoy, entries: [{reference: {schema: olm.package}, message: Sunk.}]}\n\
         ---\n{schema: note, text: second}",
    );
    let rendered = desk.ok("render i.db more.yaml");
    for text in ["Sunk.", "first", "second"] {
        assert!(rendered.contains(text), "{rendered}");
    }
}

#[test]
fn a_filter_keeps_blobs_of_no_package_and_names_a_source_that_it_drops() {
    let desk = Desk::new();
    desk.write(
        "c/buoy/note.json",
        r#"{"schema": "note", "text": "of no package"}"#,
    );
    let outcome = desk.run("render c/buoy c/lighthouse --package buoy");
    assert!(outcome.stdout.contains("of no package"));
    assert!(outcome.stderr.contains("keeps nothing of c/lighthouse"));
    fs::create_dir(desk.path("empty")).unwrap();
    assert_eq!(
        findings(&desk, "c empty"),
        ["warning empty: no package was found in empty"]
    );
}
