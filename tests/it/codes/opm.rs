//! What opm refuses though olmcat serves it, and what OLM's resolver makes of a dependency.

use serde_json::{Value, json};

use super::{
    ANNOTATIONS, CRD, CSV, Case, FBC, FBC_BUNDLES,
    step::{Step, change, edit, remove, run, write},
};

const PROPERTIES: &str = "c/lighthouse/2.0.0/metadata/properties.yaml";
/// A file-based catalog that is not there until a case writes it.
const RAFT: &str = "c/raft/catalog.json";
const BUOY: &str = "package: {packageName: buoy, versionRange: '>=0.1.0'}";

pub fn cases() -> Vec<Case> {
    [blobs(), properties(), dependencies(), text(), sizes()]
        .into_iter()
        .flatten()
        .collect()
}

fn blobs() -> Vec<Case> {
    let in_package = |line: &str| edit(FBC, "defaultChannel:", format!("{line}\ndefaultChannel:"));
    let in_channel = |line: &str| edit(FBC, "\nname: stable", format!("\nname: stable\n{line}"));
    let in_entry = |line: &str| edit(FBC, "  replaces:", format!("  {line}\n  replaces:"));
    let in_custom = |line: &str| edit(FBC, "hours:", format!("{line}\nhours:"));
    let icon = |data: &str| in_package(&format!("icon: {{base64data: \"{data}\"}}"));
    vec![
        Case::error("unquoted-number")
            .given(in_package("description: 1.0"))
            .but_not(in_package("description: '1.0'")),
        Case::error("invalid-metadata")
            .given(in_custom("name: 7"))
            .but_not(in_custom("number: 7")),
        Case::error("invalid-metadata")
            .given(in_package("package: null"))
            .but_not(in_package("package: tugboat")),
        Case::error("invalid-metadata")
            .given(in_custom("Hours: never"))
            .but_not(in_custom("more: {a: 1, A: 2}")),
        Case::error("invalid-metadata")
            .setup(raft(&[bundle("1.0.0", &[])]))
            .given(edit(RAFT, "\"image\"", "\"Properties\":[],\"image\""))
            .but_not(edit(RAFT, "\"properties\"", "\"Properties\"")),
        Case::error("invalid-metadata")
            .given(in_package("properties: {a: b}"))
            .but_not(in_package("properties: [{type: olm.gvk, value: 7}]")),
        Case::error("invalid-metadata")
            .given(in_channel("properties: [{type: 7}]"))
            .but_not(in_channel("properties: [{type: a}]")),
        Case::error("invalid-metadata")
            .given(in_entry("skips: ['']"))
            .but_not(in_entry("skips: []")),
        Case::error("invalid-metadata")
            .given(icon("aGl"))
            .but_not(icon("aGl=")),
        Case::error("invalid-metadata")
            .given(icon("aG k="))
            .but_not(icon("aG\\r\\nk=")),
        Case::error("invalid-metadata")
            .given(edit(FBC_BUNDLES, "eyJhcGlWZXJzaW9uIjoib3", "eyJh cGlWZXJzaW9uIjoib3"))
            .but_not(edit(FBC_BUNDLES, "eyJhcGlWZXJzaW9uIjoib3", "eyJh\\ncGlWZXJzaW9uIjoib3"))
            .times(2),
        Case::error("duplicate-name")
            .given(edit(FBC, "com.example.support", "olm.deprecations"))
            .but_not(edit(FBC, "com.example.support", "com.example.deprecations")),
        Case::warning("invalid-name")
            .given(edit(FBC, "Channel: stable", "Channel: 'stable '"))
            .but_not(edit(FBC, "Channel: stable", "Channel: 'stable'")),
        Case::error("invalid-image")
            .setup(raft(&[bundle("1.0.0", &[])]))
            .given(edit(RAFT, "raft:1", "raft:1\\n"))
            .but_not(edit(RAFT, "raft:1", "raft:2")),
        Case::warning("empty-skip-range")
            .given(in_entry("skipRange: '>1.1.0 <1.0.0'"))
            .but_not(in_entry("skipRange: '>0.1.0 <0.1.1'")),
        Case::error("duplicate-version")
            .given(raft(&[bundle("1.0.0-1", &[]), released(json!("1"))]))
            .but_not(raft(&[bundle("1.0.0-2", &[]), released(json!("1"))])),
        Case::warning("missing-csv")
            .given(raft(&[bundle("0.9.0", &[]), without_metadata("1.0.0")]))
            .but_not(raft(&[without_metadata("0.9.0"), bundle("1.0.0", &[])])),
    ]
}

fn properties() -> Vec<Case> {
    let with = |property: Value| raft(&[bundle("1.0.0", &[property])]);
    let priority = |value: Value| with(json!({"type": "olm.channel", "value": {"priority": value}}));
    let metadata = |fields: &str| edit(RAFT, "\"displayName\"", format!("{fields},\"displayName\""));
    let declared = |kind: &str, value: &str| {
        write(PROPERTIES, format!("properties:\n- type: {kind}\n  value: {value}\n"))
    };
    let annotated = |value: &str| {
        let list = format!(r#"[{{"type": "olm.maxOpenShiftVersion", "value": {value}}}]"#);
        edit(CSV, "  annotations:\n", format!("  annotations:\n    olm.properties: '{list}'\n"))
    };
    vec![
        Case::error("invalid-metadata")
            .given(with(json!({"type": "com.example.note"})))
            .but_not(with(json!({"type": "com.example.note", "value": null}))),
        Case::error("invalid-metadata")
            .given(raft(&[released(json!(1))]))
            .but_not(raft(&[released(json!("1"))])),
        Case::error("invalid-metadata")
            .given(priority(json!("1")))
            .but_not(priority(json!(1))),
        Case::error("invalid-metadata")
            .setup(raft(&[bundle("1.0.0", &[])]))
            .given(metadata(r#""keywords":"""#))
            .but_not(metadata(r#""keywords":[]"#)),
        // A fault that gets into the made CSV is reported only there.
        Case::error("invalid-csv")
            .setup(raft(&[bundle("1.0.0", &[])]))
            .given(metadata(r#""crdDescriptions":{"owned":"none"}"#))
            .but_not(metadata(r#""crdDescriptions":{"owned":null}"#)),
        Case::error("invalid-metadata")
            .given(declared("olm.package", "{packageName: lighthouse, version: 2}"))
            .but_not(declared("olm.package", "{packageName: lighthouse, version: 2.0.0}")),
        Case::warning("unquoted-number")
            .given(declared("olm.maxOpenShiftVersion", "4.20"))
            .but_not(declared("olm.maxOpenShiftVersion", "4.19")),
        Case::warning("unquoted-number")
            .given(annotated("4.20"))
            .but_not(annotated("\"4.20\"")),
        Case::warning("unquoted-number")
            .setup(with(json!({"type": "olm.maxOpenShiftVersion", "value": "4.20"})))
            .given(edit(RAFT, "\"4.20\"", "4.20"))
            .but_not(edit(RAFT, "\"4.20\"", "5.0")),
        Case::warning("invalid-metadata")
            .given(edit(ANNOTATIONS, "registry+v1", "helm"))
            .but_not(edit(ANNOTATIONS, "registry+v1", "'registry+v1'")),
    ]
}

fn dependencies() -> Vec<Case> {
    let dependency = |kind: &str, fields: &str| {
        let text = format!("dependencies:\n- type: {kind}\n  value: {{{fields}}}\n");
        change(move |desk| desk.depend_on_buoy(&text))
    };
    let constraint = |fields: &str| dependency("olm.constraint", fields);
    let compound = |key: &str, parts: &str| constraint(&format!("{key}: {{constraints: [{parts}]}}"));
    let buoy = format!("{{{BUOY}}}");
    vec![
        Case::warning("invalid-dependency")
            .given(dependency("olm.packages", "packageName: buoy, version: 0.1.0"))
            .but_not(dependency("olm.package.required", "packageName: buoy, versionRange: 0.1.0")),
        Case::warning("invalid-dependency")
            .given(dependency("olm.label", "label: seven"))
            .but_not(dependency("olm.package.required", "packageName: buoy, versionRange: 0.1.0")),
        Case::error("invalid-dependency")
            .given(dependency("olm.label.required", "label: 7"))
            .but_not(dependency("olm.label.required", "label: seven"))
            .beside("unmet-dependency"),
        Case::error("invalid-dependency")
            .given(constraint(&format!("message: no buoy, {BUOY}")))
            .but_not(constraint(&format!("FailureMessage: no buoy, {BUOY}"))),
        Case::error("invalid-dependency")
            .given(compound("not", &buoy.replace("packageName", "name: a, packageName")))
            .but_not(compound("not", &buoy)),
        Case::error("invalid-dependency")
            .given(compound("any", ""))
            .but_not(compound("any", &buoy)),
        Case::error("invalid-dependency")
            .given(compound("all", "{}"))
            .but_not(compound("all", &buoy)),
        Case::warning("invalid-dependency")
            .given(compound("all", ""))
            .but_not(compound("all", &buoy)),
        Case::warning("invalid-dependency")
            .given(constraint(&format!("cel: {{rule: 'true'}}, {BUOY}")))
            .but_not(constraint(&format!("cel: null, {BUOY}"))),
        Case::error("invalid-dependency")
            .given(constraint(&format!("failureMessage: {}, {BUOY}", "x".repeat(132_000))))
            .but_not(constraint(&format!("failureMessage: {}, {BUOY}", "x".repeat(130_000)))),
    ]
}

fn text() -> Vec<Case> {
    let description = |text: &str| edit(CRD, "Where it stands.", text);
    let before = |file: &'static str, start: &'static str| {
        change(move |desk| desk.write(file, format!("{start}{}", desk.read(file))))
    };
    let last_separator = |text: &str| edit(FBC, "---\nschema: com", format!("{text}\nschema: com"));
    let of_fbc = || Case::warning("syntax").without(&["package"]);
    vec![
        Case::warning("syntax")
            .given(description(r#""on\/off""#))
            .but_not(description(r#""on\\/off""#)),
        Case::warning("syntax")
            .given(edit(FBC, "9 to 5", r#""\ud83d\udd58""#))
            .but_not(edit(FBC, "9 to 5", r#""\ud7a3 \U0001f558""#)),
        Case::warning("syntax")
            .given(description("&the.place Here."))
            .but_not(description("&the-place Here.")),
        Case::warning("syntax")
            .given(edit(FBC, "entries:\n- name", "entries: &all.entries\n- name"))
            .but_not(edit(FBC, "entries:\n- name", "entries: &all_entries\n- name")),
        Case::warning("syntax")
            .given(before(CRD, "\n---\n"))
            .but_not(before(CRD, "---\n\n")),
        Case::warning("syntax")
            .given(before(ANNOTATIONS, "# Ours.\n---\n"))
            .but_not(before(ANNOTATIONS, "---\n# Ours.\n")),
        of_fbc()
            .given(before(FBC, "# Ours.\n---\n"))
            .but_not(before(FBC, "# Ours.\n")),
        of_fbc()
            .given(last_separator("---\n\n---"))
            .but_not(last_separator("---\n---")),
        of_fbc()
            .given(last_separator("--- !!map"))
            .but_not(last_separator("--- # Support")),
        of_fbc()
            .given(before(FBC_BUNDLES, "\u{feff}"))
            .but_not(before(FBC, "\u{feff}")),
        of_fbc()
            .given(change(|desk| desk.write(FBC_BUNDLES, desk.read(FBC_BUNDLES) + "---\n")))
            .but_not(edit(FBC_BUNDLES, "}\n{", "}\n---\n{")),
        Case::warning("syntax")
            .setup(raft(&[bundle("1.0.0", &[])]))
            .given(edit(RAFT, "\"Raft\"", "\"Raft\","))
            .but_not(edit(RAFT, "\"Raft\"", r#""Raft\/float""#)),
        Case::warning("ignored-file")
            .setup(raft(&[bundle("1.0.0", &[])]))
            .setup(write("c/raft/README.md", "Our raft."))
            .setup(run("validate c/raft"))
            .given(write("c/raft/.indexignore", "OWNERS"))
            .but_not(write("c/raft/.indexignore", "README.md"))
            .without(&["line", "package"]),
    ]
}

/// `bundle.rs` has the bundle folder that fits only as an image.
fn sizes() -> Vec<Case> {
    let inflated = || change(|desk| desk.inflate("2.0.0", 1_600_000));
    vec![
        Case::error("too-large")
            .given(edit(CRD, "Where it stands.", noise(2_200_000)))
            .but_not(edit(CRD, "Where it stands.", noise(1_000_000))),
        Case::error("too-large")
            .setup(inflated())
            .setup(change(|desk| desk.write("d/catalog.json", desk.ok("render c"))))
            .given(run("validate d"))
            .but_not(remove("c/lighthouse/2.0.0")),
        Case::error("too-large")
            .setup(inflated())
            .given(run("validate i.db"))
            .given(change(|desk| drop(desk.ok("index c --out i.db"))))
            .but_not(remove("c/lighthouse/2.0.0"))
            .without(&["line"]),
    ]
}

/// Hex digits, which gzip cannot shrink to less than half.
fn noise(len: usize) -> String {
    let hashes = (0..len / 64).map(|i| blake3::hash(&i.to_le_bytes()).to_string());
    hashes.collect()
}

/// Writes a package whose channel leads through the `bundles` in their order.
fn raft(bundles: &[Value]) -> Step {
    let mut entries = Vec::new();
    let mut previous = &Value::Null;
    for bundle in bundles {
        entries.push(json!({"name": bundle["name"], "replaces": previous}));
        previous = &bundle["name"];
    }
    let package = json!({"schema": "olm.package", "name": "raft", "defaultChannel": "a"});
    let channel = json!({"schema": "olm.channel", "package": "raft", "name": "a", "entries": entries});
    let blobs = [&package, &channel].into_iter().chain(bundles);
    write(RAFT, blobs.map(|blob| format!("{blob}\n")).collect::<String>())
}

fn without_metadata(version: &str) -> Value {
    json!({
        "schema": "olm.bundle",
        "package": "raft",
        "name": format!("raft.v{version}"),
        "image": "example.com/raft:1",
        "properties": [{"type": "olm.package", "value": {"packageName": "raft", "version": version}}],
    })
}

fn bundle(version: &str, more_properties: &[Value]) -> Value {
    let mut bundle = without_metadata(version);
    let properties = bundle["properties"].as_array_mut().unwrap();
    properties.push(json!({"type": "olm.csv.metadata", "value": {"displayName": "Raft"}}));
    properties.extend_from_slice(more_properties);
    bundle
}

/// Version 1.0.0, named as opm wants it for the release 1.
fn released(release: Value) -> Value {
    let mut bundle = bundle("1.0.0", &[]);
    bundle["name"] = "raft-v1.0.0-1".into();
    bundle["properties"][0]["value"]["release"] = release;
    bundle
}
