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
            .given(edit(CSV, "  deployments:", "  x-deployments:"))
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
            .but_not(edit(CSV, "Namespaces\n    supported: false", "Namespaces\n    supported: true"))
            .beside("install-mode-dropped"),
        Case::error("unsupported-install-mode")
            .given(edit(CSV, "installModes:\n", "installModes:\n  - {type: AllNamespaces, supported: true}\n"))
            .but_not(edit(CSV, "installModes:\n", "installModes:\n  - {type: Others, supported: false}\n")),
        Case::error("invalid-csv")
            .given(add_to_spec("apiservicedefinitions: {owned: [{group: a.b, version: v1, kind: C}]}"))
            .but_not(add_to_spec("apiservicedefinitions: {owned: [{group: a.b, version: v1, kind: C, deploymentName: lighthouse}]}")),
        Case::error("invalid-csv")
            .given(annotate("certified: no"))
            .but_not(annotate("certified: 'no'")),
        Case::warning("invalid-annotation")
            .given(annotate("alm-examples: '[,'"))
            .but_not(annotate("alm-examples: '[]'")),
        Case::error("invalid-webhook")
            .given(webhooks(&[&covering("'*'")]))
            .but_not(webhooks(&[&covering("mutatingwebhookconfigurations")])),
        Case::warning("missing-reference")
            .setup(webhooks(&["targetPort: hook"]))
            .given(edit(CSV, "name: manager", "name: manager\n                ports: [{containerPort: 1, name: web}]"))
            .but_not(edit(CSV, "name: manager", "name: manager\n                ports: [{containerPort: 1, name: hook}]")),
        Case::error("invalid-webhook")
            .given(webhooks(&["", ""]))
            .but_not(webhooks(&["", "generateName: other.example.com"])),
        Case::error("invalid-webhook")
            .given(webhooks(&["", "generateName: other.example.com, targetPort: 9443"]))
            .but_not(webhooks(&["", "generateName: other.example.com, targetPort: 443"])),
        Case::error("invalid-webhook")
            .given(webhooks(&["deploymentName: other"]))
            .but_not(webhooks(&[""])),
        Case::warning("missing-service-account")
            .setup(edit(CSV, "- serviceAccountName: light", "- serviceAccountName: green"))
            .given(object("v1", "ServiceAccount", "other"))
            .but_not(object("v1", "ServiceAccount", "lighthouse")),
        Case::error("olm-v1")
            .given(run("validate c --olm-v1"))
            .but_not(run("validate c/lighthouse --olm-v1"))
            .times(6),
    ]
}

fn object_cases() -> Vec<Case> {
    vec![
        Case::error("owned-crd-missing")
            .setup(edit(CSV, "version: v1\n", "version: v2\n"))
            .given(run("validate c"))
            .but_not(edit(CRD, "name: v1", "name: v2"))
            .beside("stored-version-dropped"),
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
            .given(write(EXTRA, "{apiVersion: v1, kind: Secret, metadata: {}}"))
            .but_not(object("v1", "Secret", "a")),
        Case::error("invalid-object")
            .given(object("v1", "Secret", "a, resourceVersion: '7'"))
            .but_not(object("v1", "Secret", "a, resourceVersion: ''")),
        Case::error("api-not-served")
            .given(add_to_spec("nativeAPIs: [{group: apps, version: v1, kind: Deployments}]"))
            .but_not(add_to_spec("nativeAPIs: [{group: apps, version: v1, kind: Deployment}]")),
        Case::error("api-not-served")
            .given(write(EXTRA, MONITOR.replace("/v1", "/v1beta1")))
            .but_not(write(EXTRA, MONITOR)),
        Case::warning("api-not-served")
            .setup(run("validate c --openshift 4.20"))
            .given(add_to_spec("nativeAPIs: [{group: logging.openshift.io, version: v1, kind: ClusterLogging}]"))
            .but_not(add_to_spec("nativeAPIs: [{group: route.openshift.io, version: v1, kind: Route}]")),
        Case::error("invalid-object")
            .given(write(EXTRA, "{apiVersion: v1, kind: Secret, metadata: {labels: {}}}"))
            .but_not(write(EXTRA, "{apiVersion: v1, kind: Secret, metadata: {generateName: a-}}")),
        Case::error("invalid-csv")
            .given(edit(CSV, "\nspec:\n", "\nstatus: {phase: 5}\nspec:\n"))
            .but_not(edit(CSV, "\nspec:\n", "\nstatus: {phase: Pending, cleanup: {}}\nspec:\n")),
        Case::error("owned-crd-missing")
            .setup(edit(CSV, "kind: Lighthouse", "kind: Beacon"))
            .given(run("validate c"))
            .but_not(edit(CRD, "kind: Lighthouse", "kind: Beacon"))
            .beside("immutable-field-changed"),
        Case::error("invalid-crd")
            .setup(change(|desk| desk.write(EXTRA, desk.read("c/buoy/0.2.0/crd.yaml"))))
            .setup(edit(CSV, "    owned:\n", OWNED_BUOYS))
            .setup(edit(CRD, "plural: lighthouses", "plural: lighthouses\n    shortNames: [light]"))
            .given(edit(EXTRA, "plural: buoys", "plural: buoys\n    shortNames: [light]"))
            .but_not(edit(EXTRA, "plural: buoys", "plural: buoys\n    shortNames: [bob]")),
        Case::error("api-not-served")
            .setup(object("rbac.authorization.k8s.io/v1beta1", "Role", "a"))
            .given(run("validate c/lighthouse --kube-version 1.34 --olm-v1"))
            .but_not(run("validate c/lighthouse --kube-version 1.34")),
        Case::warning("api-not-served")
            .setup(write(EXTRA, MONITOR))
            .given(run("validate c --kube-version 1.34"))
            .but_not(run("validate c --kube-version 1.34 --api-versions v1,monitoring.coreos.com/v1")),
        Case::warning("api-not-served")
            .setup(write(EXTRA, MONITOR))
            .given(run("validate c --kube-version 1.33 --api-versions monitoring.coreos.com/v1/PodMonitor"))
            .but_not(run("validate c --openshift 4.20")),
        Case::error("api-not-served")
            .setup(write(EXTRA, "{apiVersion: console.openshift.io/v1alpha1, kind: ConsolePlugin, metadata: {name: a}, spec: {}}"))
            .given(run("validate c --openshift 4.17"))
            .but_not(run("validate c --openshift 4.16")),
        Case::error("api-not-served")
            .setup(add_to_spec("nativeAPIs: [{group: batch, version: v1beta1, kind: CronJob}]"))
            .given(run("validate c --kube-version 1.25"))
            .but_not(run("validate c --kube-version 1.24")),
        Case::error("api-not-served")
            .given(add_to_spec("nativeAPIs: [{group: core, version: v1, kind: Pod}]"))
            .but_not(add_to_spec("nativeAPIs: [{group: '', version: v1, kind: Pod}]")),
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
        Case::error("invalid-dependency")
            .given(constrained_by("property.exists(p, p.type == 'a')"))
            .but_not(constrained_by("properties.exists(p, semver_compare(p.value.version, '1.0.0') > 0)")),
        Case::error("invalid-dependency")
            .given(constrained_by("properties.exists(p, p.type.lowerAscii() == 'a')"))
            .but_not(constrained_by("properties.exists(p, p.type in ['olm.gvk', 1])")),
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
const MONITOR: &str =
    "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: a}, spec: {selector: {}}}";
const OWNED_BUOYS: &str = "    owned:
    - {name: buoys.harbour.example.com, version: v1, kind: Buoy}
";

/// Adds a line to the CSV's annotations.
pub fn annotate(line: &str) -> Step {
    edit(CSV, "  annotations:\n", format!("  annotations:\n    {line}\n"))
}

/// Adds a line to the CSV's `spec`.
pub fn add_to_spec(line: &str) -> Step {
    edit(CSV, "\nspec:\n", format!("\nspec:\n  {line}\n"))
}

/// Adds a sound webhook for each of these changes to one.
fn webhooks(changes: &[&str]) -> Step {
    let sound = "{deploymentName: lighthouse, type: ValidatingAdmissionWebhook, \
                 generateName: check.example.com, sideEffects: None, admissionReviewVersions: [v1]}";
    let items = changes.iter().map(|change| format!("{{<<: {sound}, {change}}}"));
    add_to_spec(&format!("webhookdefinitions: [{}]", Vec::from_iter(items).join(", ")))
}

fn covering(resource: &str) -> String {
    format!("rules: [{{operations: [CREATE], apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], resources: [{resource}]}}]")
}

/// Adds an object that has nothing but a name to the bundle.
pub fn object(api_version: &str, kind: &str, name: &str) -> Step {
    let text = format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}}}");
    write(EXTRA, text)
}

fn disruption_budget(spec: &str) -> Step {
    let head = "apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}";
    write(EXTRA, format!("{{{head}, spec: {{{spec}}}}}"))
}

fn requires_buoy(range: &str) -> Step {
    let value = format!("{{packageName: buoy, version: '{range}'}}");
    let text = format!("dependencies:\n- type: olm.package\n  value: {value}\n");
    change(move |desk| desk.depend_on_buoy(&text))
}

fn constrained_by(rule: &str) -> Step {
    write(
        "c/lighthouse/2.0.0/metadata/dependencies.yaml",
        format!("dependencies: [{{type: olm.constraint, value: {{cel: {{rule: {rule:?}}}}}}}]"),
    )
}
