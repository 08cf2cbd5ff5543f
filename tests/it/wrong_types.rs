//! A value of the wrong type gets one finding, on its own line, and hides no other fault.

use crate::support::Desk;

const CSV: &str = "c/lighthouse/2.0.0/manifests/csv.yaml";
const CRD: &str = "c/lighthouse/2.0.0/manifests/crd.yaml";
const DEPENDENCIES: &str = "c/lighthouse/2.0.0/metadata/dependencies.yaml";

/// Expects just these findings. Each is given as words of its message, and words of its line.
#[track_caller]
fn assert_finds(desk: &Desk, expected: &[(&str, &str)]) {
    let report = desk.run("validate c -o json").json();
    let mut found = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        let text = desk.read(finding["file"].as_str().unwrap());
        let number = finding["line"].as_u64().unwrap() as usize;
        let line = text.lines().nth(number - 1).unwrap().to_owned();
        found.push((finding["message"].as_str().unwrap(), line));
    }
    for (words, written) in expected {
        let is_it =
            |(message, line): &(&str, String)| message.contains(words) && line.contains(written);
        assert!(found.iter().any(is_it), "no {words:?} in {found:#?}");
    }
    assert_eq!(found.len(), expected.len(), "{found:#?}");
}

fn edited(file: &str, edits: &[(&str, &str)]) -> Desk {
    let desk = Desk::new();
    for (old, new) in edits {
        desk.edit(file, old, new);
    }
    desk
}

#[test]
fn a_null_quantity_is_no_fault() {
    let limits = "name: manager\n                resources: {limits: {cpu: null, memory: 1Gi}}";
    assert_finds(&edited(CSV, &[("name: manager", limits)]), &[]);
    let wrong = limits.replace("null", "[1]");
    assert_finds(
        &edited(CSV, &[("name: manager", &wrong)]),
        &[("limits.cpu", "cpu")],
    );
}

#[test]
fn a_csv_that_makes_no_bundle_still_shows_its_other_faults() {
    let other = ("displayName: Lighthouse", "displayName: [a]");
    let shown = ("spec.displayName must be text", "displayName");
    let desk = edited(CSV, &[("version: 2.0.0", "version: [2.0.0]"), other]);
    assert_finds(&desk, &[("spec.version must be text", "[2.0.0]"), shown]);
    let desk = edited(CSV, &[("name: lighthouse.v2.0.0", "name: 7"), other]);
    assert_finds(&desk, &[("metadata.name must be text", "name: 7"), shown]);
}

#[test]
fn an_edge_in_the_wrong_case_is_no_edge_as_in_opm() {
    let desk = edited(
        CSV,
        &[(
            "  displayName:",
            "  Skips: [lighthouse.v1.0.0]\n  DisplayName:",
        )],
    );
    assert_finds(&desk, &[("ignores `Skips`", "Skips")]);
    let listed = desk.json("list c --package lighthouse");
    assert_eq!(
        listed["channels"],
        Desk::new().json("list c --package lighthouse")["channels"]
    );
}

#[test]
fn a_crd_shows_each_fault_beside_a_wrong_type() {
    let second = "  versions:\n  - {name: v2, served: 'true', storage: true}\n";
    let expected = [
        ("served must be true or false", "v2"),
        ("exactly one with `storage: true`", "versions"),
        ("version v2 needs a schema", "v2"),
    ];
    assert_finds(&edited(CRD, &[("  versions:\n", second)]), &expected);
}

#[test]
fn each_field_is_checked_and_nothing_false_follows() {
    let webhook = "  webhookdefinitions: [{deploymentName: lighthouse, type: ValidatingAdmissionWebhook, \
                   generateName: a.b.c, sideEffects: None, admissionReviewVersions: [v1]}]\n  install:";
    let with_webhook = edited(
        CSV,
        &[
            ("  install:", webhook),
            ("- name: lighthouse\n", "- name: [x]\n"),
        ],
    );
    assert_finds(&with_webhook, &[("deployments.0.name must be text", "[x]")]);
    for (file, old, new, words) in [
        (
            CRD,
            "apiextensions.k8s.io/v1",
            "777",
            "apiVersion must be text",
        ),
        (
            CRD,
            "name: v1",
            "name: [v1]",
            "versions.0.name must be text",
        ),
        (
            CRD,
            "storage: true",
            "storage: 'yes'",
            "storage must be true",
        ),
        (
            CRD,
            "plural: lighthouses",
            "plural: [a]",
            "plural must be text",
        ),
        (
            CRD,
            "served: true",
            "served: true\n    subresources: [status]",
            "subresources must be a mapping",
        ),
        (
            CRD,
            "served: true",
            "served: true\n    additionalPrinterColumns: a",
            "Columns must be a list",
        ),
        (
            CRD,
            "Namespaced",
            "Namespaced\n  conversion: None",
            "conversion must be a mapping",
        ),
        (
            CSV,
            "kind: Lighthouse",
            "kind: Lighthouse\n      specDescriptors: [{x-descriptors: a}]",
            "x-descriptors must be a list",
        ),
        (
            CSV,
            "      kind: Lighthouse",
            "      kind: Lighthouse\n    required: [x]",
            "required.0 must be a mapping",
        ),
        (
            CSV,
            "  annotations:",
            "  annotations:\n    olm.properties: '[{\"type\": 3}]'",
            "0.type must be text",
        ),
    ] {
        let line = new.lines().last().unwrap();
        assert_finds(&edited(file, &[(old, new)]), &[(words, line)]);
    }
}

#[test]
fn an_object_whose_name_is_a_number_is_not_called_nameless() {
    let desk = Desk::new();
    let object = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: 7\n";
    desk.write("c/lighthouse/2.0.0/manifests/extra.yaml", object);
    assert_finds(&desk, &[("metadata.name must be text", "name: 7")]);
}

#[test]
fn a_dependency_is_blamed_where_it_is_written() {
    let desk = Desk::new();
    let dependencies = "dependencies:
- type: olm.package
  value:
    packageName: buoy
    version: [1]
- type: olm.constraint
  value:
    package: {packageName: buoy, versionRange: not a range}
    failureMessage: [x]
";
    desk.write(DEPENDENCIES, dependencies);
    let expected = [
        (": version must be text", "[1]"),
        ("failureMessage must be text", "[x]"),
        ("`not a range`", "value"),
    ];
    assert_finds(&desk, &expected);
    desk.binary("amd64", 62, 1);
    desk.fails("image c --binary amd64 --to oci:out", "opm would refuse");
}
