//! The commands that work on a cluster, against a stand-in.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{desk_with, errors};
use crate::support::{
    Desk, Registry, Server,
    api_server::{ApiServer, NAMESPACE, object},
    eventually,
    olm_objects::ago,
    operators::rope,
};

const CRD: &str = "CustomResourceDefinition";
const KNOTS: &str = "knots.rope.example.com";
const EXTENSION: &str = "ClusterExtension";
const OWNER: &str = "olm.operatorframework.io/owner-name";

fn cluster(desk: &Desk) -> ApiServer {
    let cluster = ApiServer::start(desk);
    cluster.add_olm_v1();
    cluster.put(object("Namespace", NAMESPACE, json!({})));
    cluster
}

fn conditions(kind: &str, message: &str) -> Value {
    let condition = |kind, message| json!({"type": kind, "status": "True", "reason": "Succeeded", "message": message, "lastTransitionTime": ago(0)});
    json!([condition(kind, message), condition("Progressing", "")])
}

async fn made(cluster: &ApiServer, kind: &str) -> Value {
    eventually(&format!("a {kind} was made"), async || {
        !cluster.all(kind).is_empty()
    })
    .await;
    cluster.only(kind)
}

/// Plays OLM v1 for one install of the only bundle, and gives the image of that.
async fn install(cluster: &ApiServer, registry: &Registry) -> String {
    let catalog = made(cluster, "ClusterCatalog").await;
    let source = &catalog["spec"]["source"];
    let (_, digest) = source["image"]["ref"]
        .as_str()
        .unwrap()
        .split_once('@')
        .unwrap();
    let files = registry.files(
        "olmcat-dev",
        &registry.manifest("olmcat-dev", digest)["layers"][0],
    );
    let text = files.into_values().next().unwrap();
    let image = text
        .split(['"', ' ', '\n'])
        .find(|word| word.contains("/olmcat-dev@sha256:"))
        .unwrap();
    let status = json!({"resolvedSource": source, "conditions": conditions("Serving", "")});
    let name = catalog["metadata"]["name"].as_str().unwrap();
    let labels = json!({"olm.operatorframework.io/metadata.name": name});
    cluster.put(object(
        "ClusterCatalog",
        name,
        json!({"metadata": {"labels": labels}, "status": status}),
    ));

    made(cluster, EXTENSION).await;
    let metadata = json!({
        "labels": {OWNER: "rope", "app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "rope", "meta.helm.sh/release-namespace": NAMESPACE},
        "ownerReferences": [{"apiVersion": "olm.operatorframework.io/v1", "kind": EXTENSION, "name": "rope", "uid": "1"}],
    });
    cluster.put(rope(1).crd_object());
    cluster.put(object(CRD, KNOTS, json!({"metadata": metadata})));
    let installed = conditions(
        "Installed",
        &format!("Installed bundle {image} successfully"),
    );
    let status = json!({"install": {"bundle": {"name": "rope.v1.0.0", "version": "1.0.0"}}, "conditions": installed});
    let finalizers = ["olm.operatorframework.io/cleanup"];
    cluster.put(object(
        EXTENSION,
        "rope",
        json!({"metadata": {"finalizers": finalizers}, "status": status}),
    ));
    image.to_owned()
}

#[tokio::test]
async fn dev_never_lets_a_crd_go_with_its_resources() {
    let (desk, registry) = (desk_with(&[rope(1)]), Registry::start());
    let cluster = cluster(&desk);
    cluster.date_new_objects();
    let line = format!(
        "dev c --olm-v1 --force --plain-http -n {NAMESPACE} --kubeconfig kubeconfig --registry {}",
        registry.address
    );
    let mut dev = Server::spawn(&mut desk.command(&line));
    assert!(
        install(&cluster, &registry)
            .await
            .starts_with(&registry.address)
    );
    dev.logged("rope.v1.0.0: Succeeded").await;

    let served = cluster.only("ClusterCatalog")["spec"].clone();
    desk.catalog("c", &[rope(1).crd_named("knots", "line.example.com")]);
    dev.logged("error[crd-deleted]").await;
    assert_eq!(cluster.only("ClusterCatalog")["spec"], served);

    dev.signal(Signal::INT);
    let is_deleted = async || !cluster.only(EXTENSION)["metadata"]["deletionTimestamp"].is_null();
    eventually("the extension was deleted", is_deleted).await;
    // OLM would undo any change to the CRD until it has let go.
    assert_eq!(cluster.only(CRD)["metadata"]["labels"][OWNER], "rope");
    let mut finalizers = cluster.only(EXTENSION)["metadata"]["finalizers"].clone();
    finalizers.as_array_mut().unwrap().remove(0);
    cluster.put(object(
        EXTENSION,
        "rope",
        json!({"metadata": {"finalizers": finalizers}}),
    ));
    eventually("dev ended", async || {
        dev.child.try_wait().unwrap().is_some()
    })
    .await;
    assert!(dev.child.wait().unwrap().success(), "{}", dev.log());
    assert_eq!(
        cluster.names(),
        [format!("{CRD} {KNOTS}"), format!("Namespace {NAMESPACE}")]
    );
    assert_eq!(cluster.only(CRD)["metadata"]["ownerReferences"], json!([]));
    let writes = cluster.take_writes();
    let first_of_crd = writes
        .iter()
        .position(|one| one == "patch customresourcedefinitions");
    assert!(
        first_of_crd
            < writes
                .iter()
                .rposition(|one| one == "patch clusterextensions")
    );
}

#[test]
fn nothing_touches_an_extension_of_somebody_else() {
    let desk = desk_with(&[rope(1)]);
    let cluster = cluster(&desk);
    let spec = json!({"namespace": "theirs", "source": {"catalog": {"packageName": "rope"}}});
    cluster.put(object(EXTENSION, "theirs", json!({"spec": spec})));
    for line in [
        "dev c --registry 127.0.0.1:1 --once",
        "subscribe c --package rope --image example.com/c:1 --apply",
    ] {
        desk.fails(
            &format!("{line} --olm-v1 --kubeconfig kubeconfig"),
            "ClusterExtension theirs",
        );
    }
    assert_eq!(cluster.take_writes(), [""; 0]);
    desk.fails("dev c --olm-v1", "--registry");
}

#[test]
fn one_namespace_is_not_asked_of_a_cluster_that_would_drop_the_field() {
    let desk = desk_with(&[rope(1).modes(&["OwnNamespace"])]);
    let cluster = cluster(&desk);
    let schema =
        json!({"openAPIV3Schema": {"properties": {"spec": {"properties": {"source": {}}}}}});
    let spec = json!({"spec": {"versions": [{"schema": schema}]}});
    cluster.put(object(
        CRD,
        "clusterextensions.olm.operatorframework.io",
        spec,
    ));
    for line in [
        "dev c --registry 127.0.0.1:1 --once --force",
        "subscribe c --package rope --image example.com/c:1 --apply",
    ] {
        desk.fails(
            &format!("{line} --olm-v1 --kubeconfig kubeconfig"),
            "lacks the feature gate",
        );
    }
    assert_eq!(cluster.take_writes(), [""; 0]);
}

#[test]
fn subscribe_starts_no_upgrade_that_deletes_a_crd() {
    let desk = desk_with(&[rope(1), rope(2).crd_named("knots", "line.example.com")]);
    let cluster = cluster(&desk);
    let spec = json!({"namespace": NAMESPACE, "serviceAccount": {"name": "olm-installer-rope"}, "source": {"catalog": {"packageName": "rope"}}});
    let status = json!({"install": {"bundle": {"name": "rope.v1.0.0", "version": "1.0.0"}}});
    cluster.put(object(
        EXTENSION,
        "rope",
        json!({"spec": spec, "status": status}),
    ));
    desk.fails("subscribe c --olm-v1 --package rope --image example.com/c:1 --apply --kubeconfig kubeconfig", "would delete a CRD");
    assert_eq!(cluster.take_writes(), [""; 0]);
}

#[test]
fn a_run_that_names_no_version_would_lift_a_pin() {
    let desk = desk_with(&[rope(1)]);
    let cluster = cluster(&desk);
    let wanted = json!({"packageName": "rope", "version": "1.0.0"});
    let spec = json!({"namespace": NAMESPACE, "serviceAccount": {"name": "olm-installer-rope"}, "source": {"catalog": wanted}});
    cluster.put(object(EXTENSION, "rope", json!({"spec": spec})));
    let line = "subscribe c --olm-v1 --package rope --image example.com/c:1 --apply --kubeconfig kubeconfig";
    desk.fails(line, r#""version":null"#);
    assert_eq!(cluster.take_writes(), [""; 0]);
}

#[test]
fn what_is_in_the_way_can_be_handed_over() {
    let desk = desk_with(&[rope(1)]);
    let cluster = cluster(&desk);
    cluster.put(rope(1).crd_object());
    let line = format!(
        "plan c --cluster --olm-v1 --package rope -n {NAMESPACE} --kubeconfig kubeconfig -o json"
    );
    let plan = desk.run(&line).json();
    assert_eq!(errors(&plan), ["foreign-object"]);
    let mut findings = plan["findings"].as_array().unwrap().iter();
    let command = findings
        .find_map(|one| one["fix"]["command"].as_str())
        .unwrap();
    for part in [
        KNOTS,
        "--kubeconfig",
        "managed-by=Helm",
        "release-name=rope",
        "release-namespace=ops",
    ] {
        assert!(command.contains(part), "{command}");
    }
}

#[test]
fn each_subscription_is_told_whether_it_can_move_over() {
    let desk = desk_with(&[rope(1)]);
    let cluster = cluster(&desk);
    rope(1)
        .installed()
        .into_iter()
        .for_each(|one| cluster.put(one));
    let verdict = |group: Value| {
        cluster.put(object("OperatorGroup", "all", group));
        let plan = desk
            .run("plan c --cluster --olm-v1 --kubeconfig kubeconfig -o json")
            .json();
        let takeover = &plan["takeovers"][0];
        (
            takeover["possible"].as_bool(),
            takeover["reasons"].to_string(),
        )
    };
    assert_eq!(verdict(json!({"spec": {}})).0, Some(true));
    let (is_possible, reasons) = verdict(json!({"spec": {"targetNamespaces": [NAMESPACE]}}));
    assert_eq!(is_possible, Some(false));
    assert!(reasons.contains("watches only ops"), "{reasons}");

    // One obstacle does not hide the other.
    let mut subscription = rope(1).installed().remove(0);
    subscription["spec"]["config"] = json!({"nodeSelector": {"disk": "ssd"}});
    cluster.put(subscription);
    let (_, reasons) = verdict(json!({"spec": {"targetNamespaces": [NAMESPACE]}}));
    assert!(reasons.contains("watches only ops"), "{reasons}");
    assert!(reasons.contains("spec.config"), "{reasons}");
}
