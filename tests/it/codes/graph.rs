//! The codes of channels, edges, names and versions.

use super::{
    ANNOTATIONS, BUNDLE, CSV, Case, FBC, FBC_BUNDLES, PACKAGE_FILE,
    step::{Step, change, edit, remove, run, write},
};

const OLDEST_BUOY: &str = "c/buoy/0.1.0/csv.yaml";

pub fn cases() -> Vec<Case> {
    vec![
        Case::error("multiple-heads")
            .given(entries("[{name: v1.0.0}, {name: v1.1.0}]"))
            .but_not(entries("[{name: v1.0.0}, {name: v1.1.0, skips: [v1.0.0]}]")),
        Case::error("cycle")
            .beside("downgrade")
            .given(first_entry_replaces("tugboat.v1.1.0"))
            .but_not(first_entry_replaces("tugboat.v0.9.0")),
        Case::error("stranded")
            .setup(third_tugboat())
            .given(third_entry("replaces: v1.1.0, skips: [v1.1.0]"))
            .but_not(third_entry("replaces: v1.1.0, skips: [v1.0.0]")),
        Case::warning("dropped-from-channel")
            .given(edit(PACKAGE_FILE, "v0.2.0", "v0.1.0"))
            .but_not(edit(PACKAGE_FILE, "v0.2.0", "v0.1.0"))
            .but_not(remove("c/buoy/0.2.0")),
        Case::warning("replaces-missing")
            .given(edit(OLDEST_BUOY, "displayName: Buoy", "replaces: buoy.v0.0.9"))
            .but_not(edit(OLDEST_BUOY, "displayName: Buoy", "skips: [buoy.v0.0.9]")),
        Case::error("duplicate-name")
            .given(second_channel("stable"))
            .but_not(second_channel("fast")),
        Case::error("duplicate-version")
            .given(edit(FBC_BUNDLES, r#": "1.1.0""#, r#": "1.0.0""#))
            .but_not(edit(FBC_BUNDLES, r#": "1.1.0""#, r#": "1.0.1""#)),
        Case::error("default-channel")
            .given(edit(ANNOTATIONS, "v1: stable", "v1: stabel"))
            .but_not(edit(ANNOTATIONS, "v1: stable", "v1: fast")),
        Case::error("invalid-version")
            .given(edit(CSV, "version: 2.0.0", "version: v2.0.0"))
            .but_not(edit(CSV, "version: 2.0.0", "version: 2.0.0+v2")),
        Case::error("invalid-skip-range")
            .given(edit(CSV, "<2.0.0", "<v2.0.0"))
            .but_not(edit(CSV, "<2.0.0", "<1.9.0")),
        Case::warning("skip-range-too-wide")
            .given(edit(CSV, ">=1.0.0 <2.0.0", ">=1.0.0"))
            .but_not(edit(CSV, ">=1.0.0 <2.0.0", "<2.0.0")),
        Case::error("missing-bundle")
            .setup(third_entry("replaces: v1.1.0"))
            .given(run("validate c"))
            .but_not(third_tugboat()),
        Case::error("no-channel")
            .setup(third_tugboat())
            .given(run("validate c"))
            .but_not(third_entry("replaces: v1.1.0")),
        Case::warning("downgrade")
            .given(entries("[{name: v1.1.0}, {name: v1.0.0, replaces: v1.1.0}]"))
            .but_not(entries("[{name: v1.1.0, replaces: v1.0.0}, {name: v1.0.0}]")),
        Case::error("invalid-name")
            .given(edit(CSV, "name: lighthouse.v2", "name: Lighthouse.v2"))
            .but_not(edit(CSV, "name: lighthouse.v2", "name: light-house.v2")),
        // The remaining cases compare the catalog with a copy from before the change.
        Case::error("package-removed")
            .setup(keep_old_catalog())
            .setup(remove("c/buoy"))
            .given(run("diff old c"))
            .but_not(run("diff c old"))
            .without(&["line"]),
        Case::error("channel-removed")
            .setup(keep_old_catalog())
            .setup(second_channel("fast"))
            .given(run("diff c old"))
            .but_not(run("diff old c"))
            .without(&["line"]),
        Case::error("stranded")
            .setup(keep_old_catalog())
            .setup(run("diff old c"))
            .given(remove(BUNDLE))
            .but_not(remove("c/lighthouse/1.1.1"))
            .without(&["line"]),
    ]
}


/// Replaces the entries of tugboat's channel. Each `v1.` is short for `tugboat.v1.`.
fn entries(list: &str) -> Step {
    let old = "\n- name: tugboat.v1.0.0\n- name: tugboat.v1.1.0\n  replaces: tugboat.v1.0.0";
    edit(FBC, old, format!(" {}", list.replace("v1.", "tugboat.v1.")))
}

fn first_entry_replaces(name: &str) -> Step {
    let entry = "- name: tugboat.v1.0.0\n";
    edit(FBC, entry, format!("{entry}  replaces: {name}\n"))
}

/// Lists tugboat 1.2.0 in the channel, with these edges.
fn third_entry(edges: &str) -> Step {
    entries(&format!(
        "[{{name: v1.0.0}}, {{name: v1.1.0, replaces: v1.0.0}}, {{name: v1.2.0, {edges}}}]"
    ))
}

/// Adds the bundle tugboat 1.2.0, and lists it in no channel.
fn third_tugboat() -> Step {
    let blob = "schema: olm.bundle
package: tugboat
name: tugboat.v1.2.0
image: example.com/tugboat-bundle:1.2.0
properties:
- {type: olm.package, value: {packageName: tugboat, version: 1.2.0}}
- {type: olm.csv.metadata, value: {}}
";
    write("c/tugboat/third.yaml", blob)
}

fn second_channel(name: &str) -> Step {
    let blob = format!(
        "schema: olm.channel
package: tugboat
name: {name}
entries: [{{name: tugboat.v1.0.0}}, {{name: tugboat.v1.1.0, replaces: tugboat.v1.0.0}}]
"
    );
    write("c/tugboat/second.yaml", blob)
}

fn keep_old_catalog() -> Step {
    change(|desk| desk.copy("c", "old"))
}
