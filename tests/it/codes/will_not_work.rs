//! The codes of what installs, and then does not do what it was meant to.

use super::{
    ANNOTATIONS, CRD, CSV, Case, EXTRA,
    bundle::{add_to_spec, annotate, object},
    step::{Step, edit, run, write},
};

pub fn cases() -> Vec<Case> {
    let groups = [rights(), references(), dropped_keys(), openshift()];
    groups.into_iter().flatten().collect()
}

fn rights() -> Vec<Case> {
    let nodes = "rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]";
    let grant = |key: &str| format!("      {key}:\n      - {{serviceAccountName: lighthouse, {nodes}}}\n");
    let in_namespace = || edit(CSV, "      permissions:\n", grant("permissions"));
    vec![
        Case::warning("ineffective-rbac")
            .setup(in_namespace())
            .given(run("validate c"))
            .but_not(edit(CSV, "      deployments:\n", grant("clusterPermissions") + "      deployments:\n")),
        Case::warning("ineffective-rbac")
            .setup(in_namespace())
            .given(run("validate c"))
            .but_not(edit(CSV, "Namespace\n    supported: true", "Namespace\n    supported: false"))
            .beside("install-mode-dropped"),
        Case::warning("ineffective-rbac")
            .given(rbac("Role", nodes))
            .but_not(rbac("ClusterRole", nodes)),
        Case::warning("ineffective-rbac")
            .setup(rbac("RoleBinding", "roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: lighthouse, namespace: system}]"))
            .given(run("validate c"))
            .but_not(edit(EXTRA, "name: lighthouse", "name: prometheus")),
        Case::warning("missing-reference")
            .given(rbac("RoleBinding", "roleRef: {kind: Role, name: view}"))
            .but_not(rbac("RoleBinding", "roleRef: {kind: ClusterRole, name: view}")),
    ]
}

fn references() -> Vec<Case> {
    let secret_volume = || add_to_pod("volumes: [{name: tls, secret: {secretName: tls}}]");
    let mount = || add_to_container("volumeMounts: [{name: tls, mountPath: /tls}]");
    let settings = |data: &str| write(EXTRA, format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {data}}}"));
    let serving_service = "{apiVersion: v1, kind: Service, spec: {clusterIP: None}, \
        metadata: {name: a, annotations: {service.beta.openshift.io/serving-cert-secret-name: tls}}}";
    let operand = "env: [{name: LAMP, value: 'example.com/lamp:1'}]";
    vec![
        Case::warning("missing-reference")
            .setup(secret_volume())
            .given(mount())
            .but_not(run("validate c")),
        Case::warning("missing-reference")
            .setup(secret_volume())
            .setup(mount())
            .given(object("v1", "ConfigMap", "tls"))
            .but_not(object("v1", "Secret", "tls")),
        Case::warning("missing-reference")
            .setup(secret_volume())
            .setup(mount())
            .setup(write(EXTRA, serving_service))
            .given(run("validate c --kube-version 1.33"))
            .but_not(run("validate c --openshift 4.20")),
        Case::warning("missing-reference")
            .given(add_to_container("envFrom: [{secretRef: {name: a}}]"))
            .but_not(add_to_container("envFrom: [{secretRef: {name: a, optional: true}}]")),
        Case::warning("missing-reference")
            .setup(add_to_container("env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: b}}}]"))
            .given(settings("{c: d}"))
            .but_not(settings("{b: d}")),
        Case::warning("missing-reference")
            .given(add_to_pod("priorityClassName: urgent"))
            .but_not(add_to_pod("priorityClassName: system-cluster-critical")),
        Case::warning("unlisted-image")
            .setup(annotate("features.operators.openshift.io/disconnected: 'true'"))
            .setup(add_to_container(operand))
            .given(add_to_spec("relatedImages: [{name: lamp, image: 'example.com/lamp:0'}]"))
            .but_not(add_to_spec("relatedImages: [{name: lamp, image: 'example.com/lamp:1'}]")),
    ]
}

fn dropped_keys() -> Vec<Case> {
    vec![
        Case::warning("misspelt-key")
            .given(add_to_container("imagePullPolcy: Always"))
            .but_not(add_to_container("imagePullPolicy: Always")),
        Case::warning("misspelt-key")
            .given(edit(CRD, "openAPIV3Schema:\n", "openAPIV3Schema:\n        require: [spec]\n"))
            .but_not(edit(CRD, "openAPIV3Schema:\n", "openAPIV3Schema:\n        required: [spec]\n"))
            .beside("schema-tightened"),
        Case::warning("misspelt-key")
            .given(edit(CRD, "\nspec:\n", "\nspec:\n  subresources: {status: {}}\n"))
            .but_not(edit(CRD, "\nspec:\n", "\nspec:\n  conversion: {strategy: None}\n")),
        Case::warning("misspelt-key")
            .given(write(EXTRA, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, stringData: {a: b}}"))
            .but_not(write(EXTRA, "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: b}}")),
    ]
}

fn openshift() -> Vec<Case> {
    vec![
        Case::warning("openshift-version")
            .given(published_for(">=v4.16"))
            .but_not(published_for("=v4.16")),
        Case::warning("openshift-version")
            .given(supported_up_to("4.16.1"))
            .but_not(supported_up_to("4.16")),
        Case::warning("openshift-version")
            .setup(supported_up_to("4.16"))
            .given(published_for("v4.14-v4.17"))
            .but_not(published_for("v4.14-v4.16")),
        Case::warning("openshift-version")
            .setup(supported_up_to("4.16"))
            .given(run("validate c --openshift 4.17"))
            .but_not(run("validate c --openshift 4.16")),
        Case::warning("openshift-version")
            .setup(published_for("v4.14-v4.16"))
            .given(run("validate c --openshift 4.17"))
            .but_not(run("validate c --openshift 4.16 --kube-version 1.29")),
        Case::warning("openshift-version")
            .setup(add_to_spec("minKubeVersion: 1.29.0"))
            .given(published_for("v4.15"))
            .but_not(published_for("v4.16")),
        Case::warning("openshift-version")
            .setup(object("policy/v1beta1", "PodDisruptionBudget", "a"))
            .beside("api-not-served")
            .given(published_for("v4.10-v4.12"))
            .but_not(published_for("v4.10-v4.11")),
    ]
}

fn rbac(kind: &str, fields: &str) -> Step {
    let head = format!("apiVersion: rbac.authorization.k8s.io/v1, kind: {kind}, metadata: {{name: a}}");
    write(EXTRA, format!("{{{head}, {fields}}}"))
}

fn add_to_container(line: &str) -> Step {
    edit(CSV, "name: manager", format!("name: manager\n                {line}"))
}

fn add_to_pod(line: &str) -> Step {
    edit(CSV, " containers:", format!(" {line}\n              containers:"))
}

fn published_for(range: &str) -> Step {
    edit(ANNOTATIONS, "annotations:\n", format!("annotations:\n  com.redhat.openshift.versions: '{range}'\n"))
}

fn supported_up_to(release: &str) -> Step {
    let property = format!("{{type: olm.maxOpenShiftVersion, value: '{release}'}}");
    write("c/lighthouse/2.0.0/metadata/properties.yaml", format!("properties: [{property}]"))
}
