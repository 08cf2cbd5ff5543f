//! One fault, one finding.

use crate::support::Desk;

const CSV: &str = "c/lighthouse/2.0.0/manifests/csv.yaml";
const CRD: &str = "c/lighthouse/2.0.0/manifests/crd.yaml";
const ANNOTATIONS: &str = "c/lighthouse/2.0.0/metadata/annotations.yaml";
const FBC: &str = "c/tugboat/catalog.yaml";
const BUNDLES: &str = "c/tugboat/bundles.json";

#[test]
fn the_example_is_clean() {
    assert_eq!(
        Desk::new().codes("validate c --kube-version 1.34 --strict"),
        [""; 0]
    );
}

#[test]
fn each_edit_has_one_finding_with_a_line_and_a_fix() {
    let spec = "  displayName: Lighthouse";
    for (file, old, new, flags, expected) in [
        (CSV, "<2.0.0", "<v2.0.0", "", "error invalid-skip-range"),
        (CSV, " <2.0.0", "", "", "warning skip-range-too-wide"),
        (
            CSV,
            "olm.skipRange",
            "olm.skiprange",
            "",
            "warning misspelt-key",
        ),
        (
            CSV,
            "version: 2.0.0",
            "version: v2.0.0",
            "",
            "error invalid-version",
        ),
        (
            CSV,
            "name: lighthouse.v2.0.0",
            "name: Lighthouse.v2.0.0",
            "",
            "error invalid-name",
        ),
        (CSV, "pause:3.10", "pause:${TAG}", "", "error invalid-image"),
        (
            CSV,
            "supported: true",
            "supported: false",
            "",
            "error unsupported-install-mode",
        ),
        (
            CSV,
            "      deployments:",
            "      others:",
            "",
            "error no-deployments",
        ),
        (
            CSV,
            "  annotations:\n",
            "  annotations:\n    certified: no\n",
            "",
            "error invalid-csv",
        ),
        (
            CSV,
            "  annotations:\n",
            "  annotations:\n    alm-examples: '[,'\n",
            "",
            "warning invalid-annotation",
        ),
        (
            CSV,
            "  annotations:\n",
            "  uid: abc\n  annotations:\n",
            "",
            "warning cluster-fields",
        ),
        (
            CSV,
            "      version: v1\n",
            "      version: v2\n",
            "",
            "error owned-crd-missing",
        ),
        (
            CSV,
            "- serviceAccountName: lighthouse",
            "- serviceAccountName: other",
            "",
            "warning missing-service-account",
        ),
        (
            CSV,
            spec,
            "  minKubeVersion: 1.30.0",
            "--kube-version 1.29",
            "error min-kube-version",
        ),
        (
            CSV,
            spec,
            "  webhookdefinitions: [{deploymentName: other}]",
            "",
            "error invalid-webhook",
        ),
        (
            CRD,
            "storage: true",
            "storage: false",
            "",
            "error invalid-crd",
        ),
        (
            CRD,
            "k8s.io/v1",
            "k8s.io/v1beta1",
            "",
            "warning api-not-served",
        ),
        (
            CRD,
            "k8s.io/v1",
            "k8s.io/v1beta1",
            "--kube-version 1.22",
            "error api-not-served",
        ),
        (
            ANNOTATIONS,
            ": fast",
            ": 4.10",
            "",
            "warning unquoted-number",
        ),
        (
            ANNOTATIONS,
            "default.v1: stable",
            "default.v1: stabel",
            "",
            "error default-channel",
        ),
        (
            FBC,
            "  replaces: tugboat.v1.0.0\n",
            "",
            "",
            "error multiple-heads",
        ),
        (
            FBC,
            "- name: tugboat.v1.0.0\n",
            "- name: tugboat.v1.0.0\n  replaces: tugboat.v1.1.0\n",
            "--allow downgrade",
            "error cycle",
        ),
        (
            FBC,
            "    name: tugboat.v1.0.0",
            "    name: tugboat.v3.0.0",
            "",
            "error invalid-metadata",
        ),
        (
            BUNDLES,
            "\"version\": \"1.1.0\"",
            "\"version\": \"1.0.0\"",
            "",
            "error duplicate-version",
        ),
        (
            BUNDLES,
            ">=1.1.0",
            ">=9.0.0",
            "",
            "warning unmet-dependency",
        ),
        (
            "c/buoy/package.yaml",
            "v0.2.0",
            "v0.1.0",
            "",
            "warning dropped-from-channel",
        ),
        (
            "c/buoy/0.1.0/csv.yaml",
            "  displayName: Buoy",
            "  replaces: buoy.v0.0.9",
            "",
            "warning replaces-missing",
        ),
    ] {
        let desk = Desk::new();
        desk.edit(file, old, new);
        let report = desk.json(&format!("validate c {flags}"));
        let finding = &report["findings"][0];
        assert_eq!(
            crate::support::codes(&report),
            [expected],
            "{new}: {report:#}"
        );
        assert!(
            finding["line"].is_u64()
                && finding["help"].is_string()
                && finding["package"].is_string(),
            "{finding:#}"
        );
    }
}

#[test]
fn a_package_file_without_its_name_is_an_error() {
    for (broken, expected) in [
        ("name: buoy", "error invalid-metadata"),
        ("packageName:\u{a0}buoy", "error syntax"),
    ] {
        let desk = Desk::new();
        desk.write("c/generator.yaml", "packageName: of-some-other-tool");
        desk.edit("c/buoy/package.yaml", "packageName: buoy", broken);
        assert_eq!(desk.codes("validate c"), [expected]);
        desk.fails("list c --package buoy", "c/buoy/package.yaml:");
    }
}

#[test]
fn objects_beside_the_csv() {
    for (object, expected) in [
        (
            "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}}",
            "error uninstallable-object",
        ),
        (
            "{apiVersion: v1, kind: Service, metadata: {}}",
            "error invalid-object",
        ),
        (
            "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {maxUnavailable: 0}}",
            "warning risky-object",
        ),
        ("{a: b}", "warning ignored-file"),
    ] {
        let desk = Desk::new();
        desk.write("c/lighthouse/2.0.0/manifests/extra.yaml", object);
        assert_eq!(desk.codes("validate c"), [expected]);
    }
}

#[test]
fn flags_choose_what_counts() {
    let desk = Desk::new();
    assert_eq!(desk.codes("validate c --olm-v1"), ["error olm-v1"; 4]);
    assert!(
        desk.codes("validate c --notes")
            .contains(&"note unpinned-image".into())
    );
    desk.edit(CSV, "olm.skipRange", "olm.skiprange");
    desk.ok("validate c");
    desk.fails("validate c --strict", "misspelt-key");
    desk.ok("validate c --strict --allow misspelt-key");
    assert_eq!(desk.run("validate c --allow mispelt-key").code, Some(2));
}
