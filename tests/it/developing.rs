//! `dev`, against a stand-in for a cluster and its OLM. `.ci/olm/dev.sh` tries it with real pods.

use http::StatusCode;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    Desk, Server,
    api_server::{NAMESPACE, object},
    eventually,
    olm_objects::group,
    olm_player::Stage,
    operators::{Operator, operator, rope},
};

const CSV: &str = "ClusterServiceVersion";
const CRD: &str = "CustomResourceDefinition knots.rope.example.com";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn namespace() -> Value {
    object("Namespace", NAMESPACE, json!({}))
}

fn desk_with(operators: &[Operator]) -> Desk {
    let desk = Desk::new();
    desk.catalog("c", operators);
    desk
}

async fn start(desk: &Desk, stage: &Stage, arguments: &str) -> Server {
    let mut dev = Server::spawn(&mut desk.command(&stage.dev(arguments)));
    dev.logged("Watching for changes").await;
    dev
}

async fn exit_code(dev: &mut Server) -> Option<i32> {
    eventually("dev ended", async || {
        dev.child.try_wait().unwrap().is_some()
    })
    .await;
    dev.child.wait().unwrap().code()
}

async fn interrupt(dev: &mut Server) {
    dev.signal(Signal::INT);
    assert_eq!(exit_code(dev).await, Some(0), "{}", dev.log());
}

async fn shows(stage: &Stage, pointer: &str, value: &str) {
    let has_it = |csv: &Value| csv.pointer(pointer).is_some_and(|own| own == value);
    eventually(
        &format!("the CSV had {value}"),
        async || matches!(&stage.cluster.all(CSV)[..], [csv] if has_it(csv)),
    )
    .await;
}

#[tokio::test]
async fn each_save_reaches_the_cluster_unless_it_would_fail() {
    let desk = desk_with(&[rope(1)]);
    let stage = Stage::new(&desk, &[namespace()]);
    let mut dev = start(&desk, &stage, "c").await;
    let file = "c/rope/1/manifests/csv.json";
    let knot = object("Knot", "bowline", json!({"spec": {"turns": 5}}));
    stage.cluster.put(knot);

    let first = stage.cluster.only("Subscription")["metadata"]["name"].clone();
    let config = json!({"spec": {"config": {"env": [{"name": "DEBUG"}]}}});
    stage.cluster.put(object(
        "Subscription",
        first.as_str().unwrap(),
        config.clone(),
    ));
    desk.edit(file, "\"Rope\"", "\"Edited\"");
    shows(&stage, "/spec/displayName", "Edited").await;
    let second = stage.cluster.only("Subscription");
    assert_ne!(second["metadata"]["name"], first);
    assert_eq!(second["spec"]["config"], config["spec"]["config"]);

    // A lone bundle whose version is raised states no edge from the old one.
    desk.edit(file, "1.0.0", "1.1.0");
    dev.logged("Upgrading rope.v1.0.0 to rope.v1.1.0").await;
    dev.logged("rope.v1.1.0: Succeeded").await;
    let upgraded = stage.cluster.only("Subscription");
    assert_eq!(upgraded["metadata"]["name"], second["metadata"]["name"]);

    stage.cluster.take_writes();
    let (good, crd) = (desk.read(file), "c/rope/1/manifests/crd.json");
    desk.write(file, "{");
    dev.logged("error[syntax]").await;
    desk.edit(crd, "\"integer\"", "\"integer\", \"maximum\": 3");
    desk.write(file, &good);
    dev.logged("refuses ops/bowline").await;
    dev.logged("c/rope/1/manifests/crd.json:").await;
    let writes = stage.cluster.take_writes();
    assert!(
        writes.iter().all(|one| one.starts_with("try to")),
        "{writes:?}"
    );

    desk.edit(crd, "\"maximum\": 3", "\"maximum\": 5");
    desk.edit(file, "1.1.0", "0.9.0");
    dev.logged("Installing rope.v0.9.0 in place of rope.v1.1.0")
        .await;
    dev.logged("rope.v0.9.0: Succeeded").await;
    interrupt(&mut dev).await;
    assert_eq!(
        stage.cluster.names(),
        [CRD, "Knot bowline", "Namespace ops"]
    );
}

#[tokio::test]
async fn a_cleanup_removes_what_came_with_the_operator_and_nothing_else() {
    let role = |name: &str| json!({"metadata": {"name": name}, "rules": []});
    let bundle =
        rope(1)
            .ships(RBAC, "ClusterRole", role("new"))
            .ships(RBAC, "ClusterRole", role("old"));
    let desk = desk_with(&[bundle]);
    let mut before = vec![
        namespace(),
        group(json!({})),
        object(
            "ClusterRole",
            "old",
            json!({"metadata": {"labels": {"olm.managed": "true"}}}),
        ),
    ];
    before.extend(operator("cleat", 1).installed());
    let stage = Stage::new(&desk, &before);
    let names = stage.cluster.names();
    let mut dev = start(&desk, &stage, "c --delete-crds").await;
    assert!(
        stage
            .cluster
            .names()
            .contains(&"ClusterRole new".to_owned())
    );
    interrupt(&mut dev).await;
    assert_eq!(stage.cluster.names(), names);
    assert_eq!(stage.cluster.only("OperatorGroup"), before[1]);
    assert_eq!(stage.cluster.only("Subscription"), before[3]);
}

#[test]
fn crds_go_only_if_dev_has_made_them_and_a_namespace_only_if_it_is_empty() {
    let desk = desk_with(&[rope(1)]);
    let stage = Stage::new(&desk, &[]);
    desk.ok(&stage.dev("c --once"));
    stage.cluster.put(object("Knot", "bowline", json!({})));
    let said = desk.run("dev --cleanup --kubeconfig kubeconfig").stderr;
    assert!(
        said.contains("ops stays, since it holds Knot bowline"),
        "{said}"
    );
    assert_eq!(
        stage.cluster.names(),
        [CRD, "Knot bowline", "Namespace ops"]
    );
    // A real cluster would delete this with its CRD.
    stage.cluster.remove("Knot", "bowline");
    desk.ok("dev --cleanup -n ops --delete-crds --kubeconfig kubeconfig");
    assert_eq!(stage.cluster.names(), [""; 0]);

    let stage = Stage::new(&desk, &[namespace(), rope(1).crd]);
    desk.ok(&stage.dev("c --once"));
    let said = desk.run(&stage.dev("c --cleanup --delete-crds")).stderr;
    assert!(said.contains("stays, since it was there before"), "{said}");
    assert_eq!(stage.cluster.names(), [CRD, "Namespace ops"]);
}

#[tokio::test]
async fn a_new_run_takes_up_where_the_last_one_was() {
    let desk = desk_with(&[rope(1)]);
    let stage = Stage::new(&desk, &[namespace()]);
    drop(start(&desk, &stage, "c").await);
    let csv = stage.cluster.only(CSV);
    let mut kept = start(&desk, &stage, "c --keep").await;
    interrupt(&mut kept).await;
    assert_eq!(stage.cluster.only(CSV), csv);

    desk.edit("c/rope/1/manifests/csv.json", "\"Rope\"", "\"Edited\"");
    let mut last = start(&desk, &stage, "c").await;
    assert_eq!(stage.cluster.only(CSV)["spec"]["displayName"], "Edited");
    desk.ok(&stage.dev("--cleanup"));
    assert_eq!(exit_code(&mut last).await, Some(1));
    assert_eq!(stage.cluster.names(), [CRD, "Namespace ops"]);
}

#[test]
fn from_runs_the_old_version_before_it_judges_the_upgrade() {
    let desk = desk_with(&[rope(1)]);
    desk.catalog("new", &[rope(2).modes(&["OwnNamespace"])]);
    let stage = Stage::new(&desk, &[namespace()]);
    let line = stage.dev("c --overlay new --from 1.0.0 --once");
    desk.fails(&line, "error[install-mode-dropped]");
    assert_eq!(stage.cluster.only(CSV)["metadata"]["name"], "rope.v1.0.0");
    desk.catalog("new", &[rope(2).channels("fast")]);
    let said = desk.run(&line).stderr;
    assert!(
        said.contains("Upgrading rope.v1.0.0 to rope.v2.0.0"),
        "{said}"
    );
    assert!(said.contains("rope.v2.0.0: Succeeded"), "{said}");
}

#[test]
fn a_bundle_that_is_too_large_is_slimmed() {
    let desk = desk_with(&[rope(1).turns(json!({"description": "x".repeat(1_600_000)}))]);
    let stage = Stage::new(&desk, &[namespace()]);
    let outcome = desk.run(&stage.dev("c --once"));
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    assert!(
        outcome.stderr.contains("note[slimmed]"),
        "{}",
        outcome.stderr
    );
    assert!(
        stage
            .cluster
            .only("CustomResourceDefinition")
            .to_string()
            .len()
            < 10_000
    );
}

#[test]
fn what_cannot_work_is_named_before_anything_is_made() {
    let desk = desk_with(&[rope(1).modes(&["OwnNamespace"])]);
    desk.catalog("two", &[rope(1), operator("cleat", 1)]);
    desk.catalog("needy", &[rope(1).needs("cleat", ">=1.0.0")]);
    desk.catalog("lost", &[rope(1), rope(2)]);
    desk.write("lost/rope/2/metadata/annotations.yaml", "annotations: [");
    let subscription = rope(1).installed().remove(0);
    let namesake = object("ConfigMap", "olmcat-dev-rope", json!({}));
    let refuses = |arguments: &str, object: Option<Value>, words: &str| {
        let before = Vec::from_iter([namespace()].into_iter().chain(object));
        let stage = Stage::new(&desk, &before);
        desk.fails(&stage.dev(&format!("{arguments} --once")), words);
        assert_eq!(stage.cluster.names().len(), before.len(), "{arguments}");
    };
    refuses("two", None, "cleat and rope; choose one with --package");
    refuses("c/rope/1/manifests", None, "and not its manifests/");
    refuses("absent", None, "cannot read absent");
    refuses("c --package ropes", None, "did you mean \"rope\"");
    refuses("c --channel fast", None, "\"fast\"");
    refuses("c --from 7.0.0", None, "7.0.0");
    refuses("c --watch-namespace other", None, "SingleNamespace");
    refuses("needy", None, "error[unmet-dependency]");
    refuses("lost", None, "lost/rope/2/metadata/annotations.yaml");
    refuses("c --force", Some(subscription), "dev did not make it");
    refuses("c", Some(group(json!({}))), "does not fit");
    refuses(
        "c",
        Some(namesake),
        "ConfigMap olmcat-dev-rope is in the way",
    );

    let stage = Stage::new(&desk, &[namespace()]);
    desk.fails(
        "dev c -n olm --kubeconfig kubeconfig",
        "every namespace installs from",
    );
    desk.fails(
        "dev c --binary c/rope/1/manifests/csv.json --kubeconfig kubeconfig",
        "not a Linux executable",
    );
    stage
        .cluster
        .refuse("create", "CatalogSource", StatusCode::FORBIDDEN);
    stage
        .cluster
        .refuse("delete", "CatalogSource", StatusCode::FORBIDDEN);
    stage
        .cluster
        .refuse("create", "OperatorGroup", StatusCode::FORBIDDEN);
    let rights = "in namespace ops: catalogsources.operators.coreos.com (create, delete) and operatorgroups.operators.coreos.com (create);";
    desk.fails(&stage.dev("c"), rights);
    assert_eq!(stage.cluster.take_writes(), [""; 0]);
}

#[tokio::test]
async fn what_others_have_made_in_the_meantime_is_left_alone() {
    let desk = desk_with(&[rope(1)]);
    let stage = Stage::new(&desk, &[namespace()]);
    desk.ok(&stage.dev("c --once"));
    for (api_version, kind) in [("v1", "ConfigMap"), (RBAC, "ClusterRole")] {
        stage.cluster.put(object(kind, "extra", json!({})));
        desk.catalog("more", &[rope(1).ships(api_version, kind, json!({}))]);
        desk.fails(&stage.dev("more --once"), "error[foreign-object]");
        stage.cluster.remove(kind, "extra");
    }

    // This run has nothing to send, so it does not notice that the next one takes over.
    let line = stage.dev_unreached("more");
    desk.write("more/rope/1/manifests/csv.json", "{");
    let mut idle = Server::spawn(&mut desk.command(&line));
    idle.logged("Not sent").await;
    desk.ok(&stage.dev("c --once"));
    let names = stage.cluster.names();
    idle.signal(Signal::INT);
    assert_eq!(exit_code(&mut idle).await, Some(1));
    assert_eq!(stage.cluster.names(), names);

    // The user puts the published operator, whose CSV has the same name, in the place of dev's.
    let own = stage.cluster.only("Subscription")["metadata"]["name"].clone();
    stage.cluster.remove("Subscription", own.as_str().unwrap());
    stage.cluster.remove(CSV, "rope.v1.0.0");
    rope(1)
        .installed()
        .into_iter()
        .for_each(|one| stage.cluster.put(one));
    desk.ok(&stage.dev("--cleanup --delete-crds"));
    let names = stage.cluster.names();
    for name in [
        CRD,
        "ClusterServiceVersion rope.v1.0.0",
        "Subscription rope",
        "OperatorGroup olmcat-dev",
    ] {
        assert!(names.contains(&name.to_owned()), "{names:?}");
    }
    assert_eq!(stage.cluster.all("CatalogSource"), [Value::Null; 0]);
}

#[test]
fn what_a_second_install_shares_stays() {
    let desk = desk_with(&[rope(1).ships(RBAC, "ClusterRole", json!({}))]);
    let stage = Stage::new(&desk, &[namespace()]);
    desk.ok(&stage.dev("c --once"));
    let mut twin = rope(1).csv;
    twin["metadata"]["namespace"] = "other".into();
    stage.cluster.put(twin);
    let said = desk.run(&stage.dev("--cleanup --delete-crds")).stderr;
    assert!(said.contains("since other/rope.v1.0.0 uses it"), "{said}");
    let left = [
        "ClusterRole extra",
        "ClusterServiceVersion rope.v1.0.0",
        CRD,
        "Namespace ops",
    ];
    assert_eq!(stage.cluster.names(), left);
}

#[tokio::test]
async fn once_fails_if_it_is_interrupted_before_the_operator_runs() {
    let desk = desk_with(&[rope(1)]);
    let stage = Stage::new(&desk, &[namespace()]);
    let line = stage.dev_unreached("c --once --keep");
    let mut dev = Server::spawn(&mut desk.command(&line));
    dev.logged("Installing").await;
    dev.signal(Signal::TERM);
    assert_eq!(exit_code(&mut dev).await, Some(1));
    desk.fails(&format!("{line} --timeout 1s"), "error[stuck]");
}
