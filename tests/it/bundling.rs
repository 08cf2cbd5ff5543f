//! `bundle` makes a bundle from plain manifests, and `manifests` turns a bundle back into them.

use serde_json::{Value, json};

use crate::support::{Desk, PROJECT};

const BUNDLE: &str = "bundle in --package anchor --version 1.1.0 --replaces v1.0.0 --out b";
/// The plain manifests of a small operator that has a webhook.
const INPUT: &str = "in/operator.yaml";
const MADE_CSV: &str = "b/manifests/anchor.v1.1.0.clusterserviceversion.yaml";
const BUOY_CSV: &str = "c/buoy/0.2.0/csv.yaml";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("{PROJECT}/tests/fixtures/plain"), "in");
    desk
}

/// A desk whose operator mounts a Secret of cert-manager's, in a folder where OLM mounts nothing.
fn desk_with_certificate() -> Desk {
    let desk = desk();
    desk.edit(
        INPUT,
        "metadata: {name: hooks}}",
        "metadata: {name: hooks}, spec: {secretName: from-cert-manager}}",
    );
    desk.edit(INPUT, "/tmp/k8s-webhook-server/serving-certs", "/certs");
    desk
}

fn remove_webhook(desk: &Desk) {
    desk.edit(INPUT, "kind: ValidatingWebhookConfiguration", "kind: Other");
}

fn add_variable(desk: &Desk, variable: &str) {
    desk.edit(INPUT, "env: [", &format!("env: [{variable}, "));
}

fn read_yaml(desk: &Desk, file: &str) -> Value {
    serde_yaml::from_str(&desk.read(file)).unwrap()
}

/// The pod of the only deployment in the CSV that [`BUNDLE`] wrote.
fn made_pod(desk: &Desk) -> Value {
    let install = &read_yaml(desk, MADE_CSV)["spec"]["install"];
    install["spec"]["deployments"][0]["spec"]["template"]["spec"].clone()
}

/// The objects that `manifests` prints for these arguments.
fn objects(desk: &Desk, arguments: &str) -> Vec<Value> {
    let list = desk.json(&format!("manifests {arguments}"));
    list["items"].as_array().unwrap().clone()
}

fn kinds(objects: &[Value]) -> String {
    let kinds = objects.iter().map(|item| item["kind"].as_str().unwrap());
    kinds.collect::<Vec<_>>().join(" ")
}

fn first_of<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|item| item["kind"] == kind).unwrap()
}

#[test]
fn every_object_is_accounted_for_and_comes_back_out() {
    let desk = desk();
    insta::assert_snapshot!("summary", desk.ok(BUNDLE));
    insta::assert_snapshot!("csv", desk.read(MADE_CSV));
    assert_eq!(
        desk.codes("validate b --kube-version 1.34"),
        ["warning replaces-missing"]
    );
    insta::assert_snapshot!("manifests", desk.ok("manifests b --package anchor"));
}

#[test]
fn a_bundle_is_written_again_only_by_force_and_takes_its_name_from_a_base() {
    let desk = desk();
    desk.ok(BUNDLE);
    desk.fails(BUNDLE, "--force");
    desk.ok(&format!("{BUNDLE} --force --base {BUOY_CSV}"));
    assert_eq!(desk.json("list b")["packages"][0]["displayName"], "Buoy");
}

#[test]
fn a_daemon_set_alone_writes_nothing() {
    let desk = desk();
    desk.edit(INPUT, "kind: Deployment", "kind: DaemonSet");
    desk.fails(
        BUNDLE,
        "the only workload is the DaemonSet anchor, and OLM cannot run it",
    );
    assert!(!desk.path("b").exists());
}

#[test]
fn a_value_of_the_wrong_type_is_not_lost_on_the_way_into_a_bundle() {
    let desk = desk();
    let subject = "{kind: ServiceAccount, name: anchor, namespace: anchor-system}";
    desk.edit(INPUT, &format!("[{subject}]"), subject);
    let finding = &desk.json(BUNDLE)["findings"][0];
    assert_eq!(finding["code"], "invalid-object");
    assert_eq!(
        finding["message"],
        "in the ClusterRoleBinding anchor, subjects must be a list"
    );
    assert_eq!(finding["line"], 25);
    assert!(!desk.path("b").exists());
}

#[test]
fn a_value_of_the_wrong_type_in_the_base_is_shown_with_its_line() {
    let desk = desk();
    desk.write(
        "base.yaml",
        "kind: ClusterServiceVersion\nmetadata: {name: a}\nspec: {relatedImages: none}",
    );
    let finding = &desk.json(&format!("{BUNDLE} --base base.yaml"))["findings"][0];
    assert_eq!(finding["code"], "invalid-csv");
    assert_eq!(finding["file"], "base.yaml");
    assert_eq!(finding["line"], 3);
}

#[test]
fn a_binding_is_kept_for_its_other_subjects() {
    let desk = desk();
    desk.edit(
        INPUT,
        "subjects: [",
        "subjects: [{kind: Group, name: crew}, ",
    );
    desk.ok(BUNDLE);
    let binding = read_yaml(&desk, "b/manifests/anchor.clusterrolebinding.yaml");
    assert_eq!(
        binding["subjects"],
        json!([{"kind": "Group", "name": "crew"}])
    );
    assert!(desk.path("b/manifests/anchor.clusterrole.yaml").exists());
}

#[test]
fn the_install_modes_follow_from_the_watched_namespace() {
    let from_field = |path: &str| format!("valueFrom: {{fieldRef: {{fieldPath: \"{path}\"}}}}");
    for (source, modes) in [
        ("value: ''".to_owned(), "AllNamespaces"),
        ("value: quay".to_owned(), "OwnNamespace, SingleNamespace"),
        (from_field("metadata.namespace"), "OwnNamespace"),
        (
            from_field("metadata.annotations['olm.targetNamespaces']"),
            "OwnNamespace, SingleNamespace, AllNamespaces",
        ),
    ] {
        let desk = desk();
        add_variable(&desk, &format!("{{name: WATCH_NAMESPACE, {source}}}"));
        let said = desk.run(BUNDLE).stderr;
        let expected = format!("(install modes: {modes})");
        assert!(said.contains(&expected), "{said}");
        assert!(!desk.read(MADE_CSV).contains("quay"));
    }
}

#[test]
fn a_pod_that_serves_webhooks_mounts_the_certificate_of_olm() {
    let desk = desk_with_certificate();
    let summary = desk.ok(BUNDLE);
    assert!(summary.contains("mounted the Secret from-cert-manager"));
    let pod = made_pod(&desk);
    assert_eq!(
        pod["volumes"][0]["secret"]["secretName"],
        "anchor-service-cert"
    );
    assert_eq!(
        pod["containers"][0]["volumeMounts"][0]["mountPath"],
        "/certs"
    );
}

#[test]
fn any_other_pod_loses_the_certificate_that_was_left_out() {
    let desk = desk_with_certificate();
    remove_webhook(&desk);
    let summary = desk.ok(BUNDLE);
    assert!(summary.contains("mounted the Secret from-cert-manager"));
    let pod = made_pod(&desk);
    assert_eq!(pod["volumes"], json!([]));
    assert_eq!(pod["containers"][0]["volumeMounts"], json!([]));
}

#[test]
fn a_projected_volume_keeps_its_other_sources() {
    let desk = desk_with_certificate();
    remove_webhook(&desk);
    desk.edit(
        INPUT,
        "secret: {secretName: from-cert-manager}",
        "projected: {sources: [{secret: {name: from-cert-manager}}, {configMap: {name: settings}}]}",
    );
    desk.ok(BUNDLE);
    assert_eq!(
        made_pod(&desk)["volumes"][0]["projected"]["sources"],
        json!([{"configMap": {"name": "settings"}}])
    );
}

#[test]
fn a_variable_cannot_come_from_a_certificate_that_was_left_out() {
    let desk = desk_with_certificate();
    add_variable(
        &desk,
        "{name: KEY, valueFrom: {secretKeyRef: {name: from-cert-manager, key: tls.key}}}",
    );
    desk.fails(BUNDLE, "reads the Secret from-cert-manager");
    desk.edit(INPUT, "key: tls.key", "key: tls.key, optional: true");
    desk.ok(BUNDLE);
}

#[test]
fn a_conversion_webhook_goes_into_the_csv_and_back_into_its_crd() {
    let desk = desk();
    let conversion = "  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: hooks, path: /convert}, caBundle: '${CA}'}
  scope: ";
    desk.edit(INPUT, "  scope: ", conversion);
    desk.ok(BUNDLE);
    let objects = objects(&desk, "b --package anchor");
    let crd = first_of(&objects, "CustomResourceDefinition");
    let service = json!({
        "name": "anchor-service",
        "namespace": "anchor-system",
        "path": "/convert",
        "port": 443,
    });
    assert_eq!(
        crd["spec"]["conversion"]["webhook"],
        json!({"clientConfig": {"service": service}, "conversionReviewVersions": ["v1"]})
    );
}

#[test]
fn an_example_in_a_bundle_is_not_applied() {
    let desk = Desk::new();
    desk.write(
        "c/lighthouse/1.2.0/manifests/example.yaml",
        "{apiVersion: harbour.example.com/v1, kind: Lighthouse, metadata: {name: sample}}",
    );
    let outcome = desk.run("manifests c --package lighthouse");
    assert!(outcome.stdout.contains("kind: Deployment"));
    assert!(!outcome.stdout.contains("sample"));
    assert!(outcome.stderr.contains("sample"));
}

#[test]
fn manifests_fit_the_install_modes() {
    let desk = Desk::new();
    assert_eq!(
        kinds(&objects(&desk, "c --package buoy")),
        "Namespace CustomResourceDefinition ServiceAccount Role RoleBinding Deployment"
    );
    let watching_all = objects(&desk, "c --package lighthouse --version 2.0.0");
    assert!(kinds(&watching_all).contains("ClusterRole ClusterRoleBinding"));
    desk.fails(
        "manifests c --package buoy --watch-namespace other",
        "does not support the SingleNamespace install mode",
    );
}

#[test]
fn a_kustomize_base_comes_with_what_to_install_first() {
    let desk = Desk::new();
    let said = desk.run("manifests c --package tugboat --out base").stderr;
    assert!(said.contains("Install first: package lighthouse >=1.1.0"));
    let kustomization = desk.read("base/kustomization.yaml");
    assert!(kustomization.contains("resources/tugboat.deployment.yaml"));
}

#[test]
fn only_the_last_of_a_repeated_variable_or_port_is_applied() {
    let desk = desk();
    add_variable(&desk, "{name: RELATED_IMAGE_CHAIN, value: example.com/old}");
    let ports = "ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}, \
                 {containerPort: 53, protocol: TCP}]";
    desk.edit(INPUT, "env: [", &format!("{ports}\n        env: ["));
    desk.ok(BUNDLE);
    let objects = objects(&desk, "b --package anchor");
    let pod = &first_of(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["env"],
        json!([{"name": "RELATED_IMAGE_CHAIN", "value": "example.com/chain:1"}])
    );
    assert_eq!(
        pod["containers"][0]["ports"],
        json!([
            {"containerPort": 53, "protocol": "UDP"},
            {"containerPort": 53, "protocol": "TCP"},
        ])
    );
}

#[test]
fn an_api_service_cannot_be_installed_without_olm() {
    let desk = Desk::new();
    desk.edit(
        BUOY_CSV,
        "displayName: Buoy",
        "apiservicedefinitions: {owned: [{group: a.example.com}]}",
    );
    desk.fails("manifests c --package buoy", "cannot work without OLM");
}

#[test]
fn a_value_of_the_wrong_type_is_not_lost_on_the_way_out_of_a_bundle() {
    let desk = Desk::new();
    desk.edit(BUOY_CSV, "displayName: Buoy", "keywords: none");
    desk.ok("manifests c --package buoy");
    desk.edit(BUOY_CSV, "keywords: none", "webhookdefinitions: none");
    desk.fails(
        "manifests c --package buoy",
        "spec.webhookdefinitions must be a list",
    );
}

/// A desk on which the CSV of buoy has `value` at `pointer`.
fn desk_with_csv_value(pointer: &str, value: Value) -> Desk {
    let desk = Desk::new();
    let mut csv = read_yaml(&desk, BUOY_CSV);
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    csv.pointer_mut(parent).unwrap()[key.replace("~1", "/")] = value;
    desk.write(BUOY_CSV, serde_yaml::to_string(&csv).unwrap());
    desk
}

#[test]
fn a_wrong_type_at_above_or_below_an_installed_part_is_named() {
    for (pointer, value, message) in [
        (
            "/spec/install",
            json!(["x"]),
            "spec.install must be a mapping",
        ),
        (
            "/spec/install/spec/permissions/0/rules",
            json!("all"),
            "permissions.0.rules must be a list",
        ),
        (
            "/spec/apiservicedefinitions",
            json!([{"group": "a.example.com"}]),
            "spec.apiservicedefinitions must be a mapping",
        ),
        (
            "/spec/customresourcedefinitions",
            json!([]),
            "spec.customresourcedefinitions must be a mapping",
        ),
        (
            "/spec/customresourcedefinitions/owned",
            json!("text"),
            "spec.customresourcedefinitions.owned must be a list",
        ),
        (
            "/spec/customresourcedefinitions/required",
            json!("text"),
            "spec.customresourcedefinitions.required must be a list",
        ),
    ] {
        desk_with_csv_value(pointer, value).fails("manifests c --package buoy", message);
    }
}

#[test]
fn a_wrong_type_in_what_only_consoles_read_changes_no_object() {
    let arguments = "c --package buoy";
    let expected = objects(&Desk::new(), arguments);
    for (field, value) in [
        ("resources", json!("none")),
        ("specDescriptors", json!([{"x-descriptors": "a"}])),
        ("statusDescriptors", json!({"path": "a"})),
        ("actionDescriptors", json!([{"path": ["a"]}])),
    ] {
        let pointer = format!("/spec/customresourcedefinitions/owned/0/{field}");
        let desk = desk_with_csv_value(&pointer, value);
        assert_eq!(objects(&desk, arguments), expected, "{field}");
    }
}

#[test]
fn a_wrong_type_never_changes_the_placement() {
    let modes = json!([
        {"type": "OwnNamespace", "supported": true},
        {"type": "AllNamespaces", "supported": "true"},
    ]);
    for (pointer, value, message) in [
        (
            "/spec/installModes",
            modes,
            "spec.installModes.1.supported must be true or false",
        ),
        (
            "/spec/installModes",
            json!("all"),
            "spec.installModes must be a list",
        ),
        (
            "/metadata/annotations",
            json!(["a"]),
            "metadata.annotations must be a mapping",
        ),
        (
            "/metadata/annotations/operatorframework.io~1suggested-namespace",
            json!(["ops"]),
            "suggested-namespace must be text",
        ),
    ] {
        let desk = desk_with_csv_value(pointer, value);
        desk.fails("manifests c --package buoy", message);
        desk.fails("subscribe c --package buoy --image example.com/c", message);
    }
}

#[test]
fn a_number_where_text_belongs_is_quoted_with_a_warning() {
    let pointer = "/spec/install/spec/deployments/0/spec/template/spec/containers/0/env";
    let desk = desk_with_csv_value(pointer, json!([{"name": "A", "value": 1}]));
    let outcome = desk.run("manifests c --package buoy -o json");
    assert_eq!(outcome.code, Some(0));
    let warning = "containers.0.env.0.value must be text; it is written as text here";
    assert!(outcome.stderr.contains(warning), "{}", outcome.stderr);

    let list = outcome.json();
    let deployment = first_of(list["items"].as_array().unwrap(), "Deployment");
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["env"], json!([{"name": "A", "value": "1"}]));
}

#[test]
fn a_kustomize_folder_or_a_helm_chart_gets_the_command_to_pipe_in() {
    let desk = Desk::new();
    let objects = desk.ok("manifests c --package buoy");
    let flags = "--package buoy --version 1.0.0 --channel fast --out b";
    let refuses = |source: &str, render: &str| {
        let report = desk.json(&format!("bundle {source} {flags}"));
        let help = format!("pipe its objects in: {render} | olmcat bundle - {flags}");
        assert_eq!(
            crate::support::codes(&report),
            ["error unrendered"],
            "{source}"
        );
        assert_eq!(report["findings"][0]["help"], help);
        assert!(!desk.path("b").exists());
    };

    desk.write("op/config/manager/all.yaml", &objects);
    desk.write(
        "op/config/manager/kustomization.yaml",
        "resources: [all.yaml]",
    );
    desk.write(
        "op/config/default/kustomization.yaml",
        "resources: [../manager]",
    );
    desk.write("op/config/crd/kustomization.yml", "resources: []");
    for source in [
        "op",
        "op/config",
        "op/config/default",
        "op/config/default/kustomization.yaml",
    ] {
        refuses(source, "kubectl kustomize op/config/default");
    }
    desk.write("chart/Chart.yaml", "name: buoy");
    desk.write("chart/templates/all.yaml", "{{- include \"all\" . }}");
    desk.write("chart.tgz", b"\x1f\x8b\x08\0");
    for source in ["chart", "chart.tgz"] {
        refuses(
            source,
            &format!("helm template buoy {source} --include-crds --skip-tests"),
        );
    }

    // A kustomization that only lists the files has always given the right bundle.
    let codes = desk.codes(&format!("bundle op/config/manager {flags}"));
    assert!(
        codes.contains(&"warning unrendered".to_owned()),
        "{codes:?}"
    );
    assert_eq!(desk.served("b"), "buoy:1");
}
