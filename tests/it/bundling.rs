//! `bundle` and `manifests`: into OLM and out again.

use crate::support::{Desk, PROJECT};

const BUNDLE: &str = "bundle in --package anchor --version 1.1.0 --replaces v1.0.0 --out b";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("{PROJECT}/tests/fixtures/plain"), "in");
    desk
}

#[test]
fn every_object_is_accounted_for_and_comes_back_out() {
    let desk = desk();
    insta::assert_snapshot!("summary", desk.ok(BUNDLE));
    insta::assert_snapshot!(
        "csv",
        desk.read("b/manifests/anchor.v1.1.0.clusterserviceversion.yaml")
    );
    assert_eq!(
        desk.codes("validate b --kube-version 1.34"),
        ["warning replaces-missing"]
    );
    insta::assert_snapshot!("manifests", desk.ok("manifests b --package anchor"));
    desk.fails(BUNDLE, "--force");
    desk.ok(&format!("{BUNDLE} --force --base c/buoy/0.1.0/csv.yaml"));
    assert_eq!(desk.json("list b")["packages"][0]["displayName"], "Buoy");
}

#[test]
fn an_example_in_a_bundle_is_not_applied() {
    let desk = Desk::new();
    desk.write(
        "c/lighthouse/1.2.0/manifests/example.yaml",
        "{apiVersion: harbour.example.com/v1, kind: Lighthouse, metadata: {name: sample}}",
    );
    let outcome = desk.run("manifests c --package lighthouse");
    assert!(
        outcome.stdout.contains("kind: Deployment")
            && !outcome.stdout.contains("sample")
            && outcome.stderr.contains("sample")
    );
}

#[test]
fn a_daemon_set_alone_writes_nothing() {
    let desk = desk();
    desk.edit("in/operator.yaml", "kind: Deployment", "kind: DaemonSet");
    desk.fails(
        BUNDLE,
        "the only workload is the DaemonSet anchor, and OLM cannot run it",
    );
    assert!(!desk.path("b").exists());
}

#[test]
fn manifests_fit_the_install_modes_and_name_what_comes_first() {
    let desk = Desk::new();
    let kinds = |line: &str| {
        desk.json(line)["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["kind"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        kinds("manifests c --package buoy"),
        "Namespace CustomResourceDefinition ServiceAccount Role RoleBinding Deployment"
    );
    assert!(
        kinds("manifests c --package lighthouse --version 2.0.0")
            .contains("ClusterRole ClusterRoleBinding")
    );
    desk.fails(
        "manifests c --package buoy --watch-namespace other",
        "does not support the SingleNamespace install mode",
    );
    assert!(
        desk.run("manifests c --package tugboat --out base")
            .stderr
            .contains("Install first: package lighthouse >=1.1.0")
    );
    assert!(
        desk.read("base/kustomization.yaml")
            .contains("resources/tugboat.deployment.yaml")
    );
    desk.edit(
        "c/buoy/0.2.0/csv.yaml",
        "  displayName: Buoy",
        "  apiservicedefinitions: {owned: [{group: a.example.com}]}",
    );
    desk.fails("manifests c --package buoy", "cannot work without OLM");
}
