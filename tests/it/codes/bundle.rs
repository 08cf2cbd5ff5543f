//! The codes of what one bundle holds.

use super::{
    CRD, CSV, Case, EXTRA, FBC_BUNDLES,
    step::{Step, change, edit, run, write},
};

pub fn cases() -> Vec<Case> {
    let groups = [csv_cases(), object_cases(), dependency_cases(), note_cases()];
    groups.into_iter().flatten().collect()
}

fn csv_cases() -> Vec<Case> {
    vec![
        Case::error("no-deployments")
            .given(edit(CSV, "  deployments:", "  others:"))
            .but_not(edit(CSV, "  deployments:", "  'deployments':")),
        Case::error("min-kube-version")
            .setup(add_to_spec("minKubeVersion: 1.30.0"))
            .given(run("validate c --kube-version 1.29"))
            .but_not(run("validate c --kube-version 1.30")),
        Case::error("invalid-image")
            .given(edit(CSV, "pause:3.10", "pause:${TAG}"))
            .but_not(edit(CSV, "pause:3.10", "pause:TAG")),
        Case::error("unsupported-install-mode")
            .setup(edit(CSV, "supported: true", "supported: false"))
            .given(run("validate c"))
            .but_not(edit(CSV, "Namespaces\n    supported: false", "Namespaces\n    supported: true")),
        Case::error("invalid-csv")
            .given(annotate("certified: no"))
            .but_not(annotate("certified: 'no'")),
        Case::warning("invalid-annotation")
            .given(annotate("alm-examples: '[,'"))
            .but_not(annotate("alm-examples: '[]'")),
        Case::error("invalid-webhook")
            .given(add_to_spec("webhookdefinitions: [{deploymentName: other}]"))
            .but_not(add_to_spec("webhookdefinitions: []")),
        Case::error("invalid-webhook")
            .given(webhook_served_by("other"))
            .but_not(webhook_served_by("lighthouse")),
        Case::warning("missing-service-account")
            .setup(edit(CSV, "- serviceAccountName: light", "- serviceAccountName: green"))
            .given(object("v1", "ServiceAccount", "other"))
            .but_not(object("v1", "ServiceAccount", "lighthouse")),
        Case::error("olm-v1")
            .given(run("validate c --olm-v1"))
            .but_not(run("validate c/lighthouse --olm-v1"))
            .times(4),
    ]
}

fn object_cases() -> Vec<Case> {
    vec![
        Case::error("owned-crd-missing")
            .setup(edit(CSV, "version: v1\n", "version: v2\n"))
            .given(run("validate c"))
            .but_not(edit(CRD, "name: v1", "name: v2")),
        Case::warning("unowned-crd")
            .setup(change(|desk| desk.write(EXTRA, desk.read("c/buoy/0.2.0/crd.yaml"))))
            .given(run("validate c"))
            .but_not(edit(CSV, "    owned:\n", OWNED_BUOYS)),
        Case::error("invalid-crd")
            .given(edit(CRD, "storage: true", "storage: false"))
            .but_not(edit(CRD, "storage: true", "storage: true\n    deprecated: true")),
        Case::warning("api-not-served")
            .setup(edit(CRD, "k8s.io/v1", "k8s.io/v1beta1"))
            .given(run("validate c"))
            .but_not(edit(CRD, "k8s.io/v1beta1", "k8s.io/v1")),
        Case::error("api-not-served")
            .setup(edit(CRD, "k8s.io/v1", "k8s.io/v1beta1"))
            .given(run("validate c --kube-version 1.22"))
            .but_not(run("validate c --kube-version 1.21")),
        Case::warning("too-large")
            .given(change(|desk| desk.inflate("2.0.0", 1_600_000)))
            .but_not(change(|desk| desk.inflate("2.0.0", 1_500_000))),
        Case::error("uninstallable-object")
            .given(object("apps/v1", "DaemonSet", "a"))
            .but_not(object("v1", "ConfigMap", "a")),
        Case::error("invalid-object")
            .given(write(EXTRA, "{apiVersion: v1, kind: Service, metadata: {}}"))
            .but_not(object("v1", "Service", "a")),
        Case::warning("duplicate-object")
            .setup(write(SECOND_EXTRA, "{apiVersion: v1, kind: Secret, metadata: {name: a}}"))
            .given(object("v1", "Secret", "a"))
            .but_not(object("v1", "ConfigMap", "a")),
        Case::warning("risky-object")
            .given(disruption_budget("maxUnavailable: 0"))
            .but_not(disruption_budget("maxUnavailable: 1")),
    ]
}

fn dependency_cases() -> Vec<Case> {
    vec![
        Case::error("invalid-dependency")
            .given(requires_buoy("at least 0.1.0"))
            .but_not(requires_buoy(">=0.1.0")),
        Case::warning("unmet-dependency")
            .given(edit(FBC_BUNDLES, ">=1.1.0", ">=9.0.0"))
            .but_not(edit(FBC_BUNDLES, ">=1.1.0", ">=2.0.0")),
    ]
}

/// The example has many notes, so each case looks at one bundle and at one code.
fn note_cases() -> Vec<Case> {
    let notes_except = |codes: &str| {
        run(format!(
            "validate c/lighthouse/2.0.0 --notes --allow replaces-missing,default-channel,{codes}"
        ))
    };
    let described_crd = || edit(CSV, "kind: Lighthouse", "kind: Lighthouse\n      description: A light.");
    let example = r#"alm-examples: '[{"apiVersion": "harbour.example.com/v1", "kind": "Lighthouse"}]'"#;
    let requests = "name: manager\n                resources: {requests: {cpu: 1m}}";
    vec![
        Case::note("unpinned-image")
            .setup(notes_except("presentation,good-practice"))
            .given(edit(CSV, "pause:3.10", "pause:3.9"))
            .but_not(edit(CSV, ":3.10", format!("@sha256:{}", "0".repeat(64)))),
        Case::note("presentation")
            .setup(notes_except("unpinned-image,good-practice"))
            .setup(described_crd())
            .setup(annotate(example))
            .given(annotate("capabilities: Basic"))
            .but_not(annotate("capabilities: Basic Install")),
        Case::note("good-practice")
            .setup(notes_except("unpinned-image,presentation"))
            .setup(add_to_spec("minKubeVersion: 1.30.0"))
            .given(edit(CSV, "name: manager", requests.replace("requests", "limits")))
            .but_not(edit(CSV, "name: manager", requests)),
    ]
}

const SECOND_EXTRA: &str = "c/lighthouse/2.0.0/manifests/second.yaml";
const OWNED_BUOYS: &str = "    owned:
    - {name: buoys.harbour.example.com, version: v1, kind: Buoy}
";

/// Adds a line to the CSV's annotations.
fn annotate(line: &str) -> Step {
    edit(CSV, "  annotations:\n", format!("  annotations:\n    {line}\n"))
}

/// Adds a line to the CSV's `spec`.
fn add_to_spec(line: &str) -> Step {
    edit(CSV, "\nspec:\n", format!("\nspec:\n  {line}\n"))
}

fn webhook_served_by(deployment: &str) -> Step {
    add_to_spec(&format!(
        "webhookdefinitions: [{{deploymentName: {deployment}, type: ValidatingAdmissionWebhook, \
         generateName: check.example.com, sideEffects: None, admissionReviewVersions: [v1]}}]"
    ))
}

/// Adds an object that has nothing but a name to the bundle.
fn object(api_version: &str, kind: &str, name: &str) -> Step {
    let text = format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}}}");
    write(EXTRA, text)
}

fn disruption_budget(spec: &str) -> Step {
    let head = "apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}";
    write(EXTRA, format!("{{{head}, spec: {{{spec}}}}}"))
}

fn requires_buoy(range: &str) -> Step {
    let value = format!("{{packageName: buoy, version: '{range}'}}");
    write(
        "c/lighthouse/2.0.0/metadata/dependencies.yaml",
        format!("dependencies:\n- type: olm.package\n  value: {value}\n"),
    )
}
