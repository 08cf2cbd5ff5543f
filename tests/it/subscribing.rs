//! `subscribe --apply` installs an operator, and changes nothing that others have made.

use http::StatusCode;
use serde_json::{Value, json};

use crate::support::{
    Desk,
    api_server::{ApiServer, object},
    olm_objects::{ADDRESS, HEAD, catalog, condition, csv, group, healthy, plan, subscription},
};

const NO_WRITES: [&str; 0] = [];

fn apply(flags: &str) -> String {
    let package = "c --package lighthouse -n ops";
    format!("subscribe {package} --apply --kubeconfig kubeconfig {flags}")
}

/// The command that the objects of `healthy` are the outcome of, with more flags.
fn apply_as_before(flags: &str) -> String {
    apply(&format!("--address {ADDRESS} --timeout 60s {flags}"))
}

/// The command, which gives up at its first poll unless the CSV has succeeded by then.
fn apply_without_waiting() -> String {
    apply(&format!("--address {ADDRESS} --timeout 1ns"))
}

/// A cluster in which lighthouse runs, with these objects merged over the healthy ones.
fn cluster_with(desk: &Desk, objects: impl IntoIterator<Item = Value>) -> ApiServer {
    let cluster = ApiServer::start(desk);
    for object in healthy().into_iter().chain(objects) {
        cluster.put(object);
    }
    cluster
}

#[test]
fn an_empty_cluster_gets_every_object_and_is_followed_to_the_end() {
    let desk = Desk::new();
    let cluster = ApiServer::start(&desk);
    let installing = csv(json!({"status": {"phase": "Installing"}}));
    cluster.put_after_next_poll([subscription(json!({}))]);
    cluster.put_after_next_poll([plan(json!({})), installing]);
    cluster.put_after_next_poll([csv(json!({}))]);

    let outcome = desk.run(&apply_as_before(""));
    assert_eq!(
        outcome.stderr.lines().collect::<Vec<_>>(),
        [
            "Applied Namespace ops",
            "Applied CatalogSource catalog-lighthouse",
            "Applied OperatorGroup ops",
            "Applied Subscription lighthouse",
            "Waiting for OLM to resolve the Subscription",
            "Waiting for the InstallPlan of lighthouse.v1.2.0",
            "lighthouse.v1.2.0: Installing",
            "lighthouse.v1.2.0: Succeeded",
        ]
    );
    assert_eq!(outcome.code, Some(0));
    assert_eq!(cluster.take_writes().len(), 4);

    let printed = desk.json(&format!(
        "subscribe c --package lighthouse -n ops --address {ADDRESS}"
    ));
    for object in printed["items"].as_array().unwrap() {
        let stored = cluster.only(object["kind"].as_str().unwrap());
        assert_eq!(stored["spec"], object["spec"]);
    }

    desk.ok(&apply_as_before(""));
    assert_eq!(cluster.take_writes(), NO_WRITES);
}

#[test]
fn a_subscription_that_differs_is_shown_and_changed_only_by_force() {
    for name in ["lighthouse", "named-otherwise"] {
        let desk = Desk::new();
        let cluster = ApiServer::start(&desk);
        cluster.put(object("Namespace", "ops", json!({})));
        cluster.put(csv(json!({})));
        cluster.put(subscription(json!({
            "metadata": {"name": name},
            "spec": {"installPlanApproval": "Manual", "config": {"env": []}},
        })));
        let difference = "spec.installPlanApproval: Manual -> Automatic";
        desk.fails(&apply_as_before(""), difference);
        assert_eq!(cluster.take_writes(), NO_WRITES);

        desk.ok(&apply_as_before("--force"));
        let spec = &cluster.only("Subscription")["spec"];
        assert_eq!(spec["installPlanApproval"], "Automatic");
        assert_eq!(spec["config"], json!({"env": []}));
        desk.ok(&apply_as_before(""));
    }
}

#[test]
fn a_catalog_source_is_changed_only_if_olmcat_set_it() {
    for (manager, code, address) in [("kubectl", 1, "old:1"), ("olmcat", 0, ADDRESS)] {
        let desk = Desk::new();
        let managed = json!([{"manager": manager, "fieldsV1": {"f:spec": {"f:address": {}}}}]);
        let old = json!({"metadata": {"managedFields": managed}, "spec": {"address": "old:1"}});
        let cluster = cluster_with(&desk, [catalog(old)]);
        let outcome = desk.run(&apply_as_before(""));
        let difference = format!("spec.address: old:1 -> {ADDRESS}");
        assert!(outcome.stderr.contains(&difference), "{}", outcome.stderr);
        assert_eq!(outcome.code, Some(code));
        assert_eq!(cluster.only("CatalogSource")["spec"]["address"], address);
    }
}

#[test]
fn a_catalog_source_that_olmcat_made_goes_from_an_address_to_an_image() {
    let desk = Desk::new();
    let cluster = ApiServer::start(&desk);
    cluster.put(subscription(json!({})));
    cluster.put(csv(json!({})));
    desk.ok(&apply_as_before(""));
    desk.ok(&apply("--image example.com/catalog:2"));
    assert_eq!(
        cluster.only("CatalogSource")["spec"],
        json!({
            "sourceType": "grpc",
            "image": "example.com/catalog:2",
            "grpcPodConfig": {"securityContextConfig": "restricted"},
        })
    );
}

/// A cluster whose plan for the pinned head waits for approval, and also holds `other.v2.0.0`.
fn cluster_with_shared_plan(desk: &Desk, steps: Value) -> ApiServer {
    let pinned = json!({"spec": {"installPlanApproval": "Manual", "startingCSV": HEAD}});
    let waiting = json!({
        "spec": {"approved": false, "clusterServiceVersionNames": ["other.v2.0.0", HEAD]},
        "status": {"phase": "RequiresApproval", "plan": steps},
    });
    cluster_with(desk, [subscription(pinned), plan(waiting)])
}

#[test]
fn a_plan_with_the_operator_of_another_subscription_is_approved_only_by_force() {
    let desk = Desk::new();
    let cluster = cluster_with_shared_plan(&desk, json!([]));
    let refusal = "also holds other.v2.0.0, for other Subscriptions";
    desk.fails(&apply_as_before("--version 1.2.0"), refusal);
    assert_eq!(cluster.take_writes(), NO_WRITES);

    let said = desk.run(&apply_as_before("--version 1.2.0 --force")).stderr;
    assert!(
        said.contains("for other Subscriptions other.v2.0.0"),
        "{said}"
    );
    assert_eq!(cluster.only("InstallPlan")["spec"]["approved"], true);
}

#[test]
fn a_plan_with_a_dependency_is_approved_and_names_it() {
    let desk = Desk::new();
    let step = json!({"resolving": "other.v2.0.0", "resource": {"kind": "Subscription"}});
    let cluster = cluster_with_shared_plan(&desk, json!([step]));
    let said = desk.run(&apply_as_before("--version 1.2.0")).stderr;
    assert!(
        said.contains("with its dependencies other.v2.0.0"),
        "{said}"
    );
    assert_eq!(cluster.only("InstallPlan")["spec"]["approved"], true);
}

#[test]
fn what_stands_in_the_way_is_named_before_anything_is_changed() {
    for (obstacle, words) in [
        (
            group(json!({"metadata": {"name": "second"}})),
            "has several OperatorGroups",
        ),
        (
            group(json!({"spec": {"targetNamespaces": ["a", "b"]}})),
            "the OperatorGroup ops/ops does not fit",
        ),
        (
            subscription(json!({"spec": {"name": "buoy"}})),
            "the Subscription ops/lighthouse is for package buoy",
        ),
        (
            group(json!({"spec": {"targetNamespaces": "ops"}})),
            "spec.targetNamespaces must be a list",
        ),
        (
            subscription(json!({"spec": {"name": ["lighthouse"]}})),
            "spec.name must be text",
        ),
    ] {
        let desk = Desk::new();
        let outdated = catalog(json!({"spec": {"address": "old:1"}}));
        let cluster = cluster_with(&desk, [outdated, obstacle]);
        desk.fails(&apply_as_before("--force"), words);
        assert_eq!(cluster.take_writes(), NO_WRITES);
    }
}

#[test]
fn a_refused_request_is_explained() {
    for (verb, kind, words) in [
        (
            "list",
            "OperatorGroup",
            "you may not list the OperatorGroups of ops",
        ),
        (
            "create",
            "Subscription",
            "error: cannot create the Subscription lighthouse: User \"test\" cannot create it: Forbidden\n",
        ),
    ] {
        let desk = Desk::new();
        let cluster = ApiServer::start(&desk);
        cluster.refuse(verb, kind, StatusCode::FORBIDDEN);
        desk.fails(&apply_as_before(""), words);
    }
}

#[test]
fn a_user_who_may_not_look_at_namespaces_creates_none() {
    let desk = Desk::new();
    let cluster = cluster_with(&desk, []);
    cluster.refuse("get", "Namespace", StatusCode::FORBIDDEN);
    desk.ok(&apply_as_before(""));
    assert_eq!(cluster.take_writes(), NO_WRITES);
}

#[test]
fn an_error_that_lasts_ends_the_wait_with_its_diagnosis() {
    let desk = Desk::new();
    let failed = json!({"status": {"phase": "Failed", "reason": "InstallCheckFailed"}});
    let _cluster = cluster_with(&desk, [csv(failed)]);
    let start = std::time::Instant::now();
    desk.fails(
        &apply_as_before(""),
        "in the phase Failed (InstallCheckFailed)",
    );
    assert!(start.elapsed().as_secs() < 60, "it waited for the timeout");
}

#[test]
fn an_error_that_passes_does_not_end_the_wait() {
    let desk = Desk::new();
    let unresolved = subscription(condition("ResolutionFailed", "constraints not satisfiable"));
    let pending = csv(json!({"status": {"phase": "Pending"}}));
    let cluster = cluster_with(&desk, [unresolved, pending]);
    cluster.put_after_next_poll([csv(json!({}))]);
    desk.ok(&apply_as_before(""));
}

#[test]
fn the_timeout_says_how_far_olm_came_and_blames_no_other_operator() {
    let desk = Desk::new();
    let other = json!({
        "metadata": {"name": "buoy"},
        "spec": {"name": "buoy"},
        "status": {"currentCSV": "buoy.v0.2.0"},
    });
    let failed = json!({"metadata": {"name": "buoy.v0.2.0"}, "status": {"phase": "Failed"}});
    let pending = json!({"status": {"phase": "Pending"}});
    let _cluster = cluster_with(&desk, [subscription(other), csv(failed), csv(pending)]);
    let outcome = desk.run(&apply_without_waiting());
    let said = outcome.stderr;
    assert_eq!(outcome.code, Some(1));
    assert!(
        said.contains("has not succeeded after 1ns: lighthouse.v1.2.0: Pending"),
        "{said}"
    );
    assert!(!said.contains("buoy"), "{said}");
}

#[test]
fn a_namespace_that_has_a_group_gets_no_second_one() {
    let desk = Desk::new();
    let print = |package: &str, namespace: &str| {
        format!("subscribe c --package {package} -n {namespace} --image example.com/c")
    };
    for namespace in ["operators", "openshift-operators"] {
        let printed = desk.json(&print("lighthouse", namespace));
        let objects = printed["items"].as_array().unwrap();
        let kinds: Vec<&Value> = objects.iter().map(|object| &object["kind"]).collect();
        assert_eq!(kinds, ["CatalogSource", "Subscription"]);
        desk.fails(&print("buoy", namespace), "targets all namespaces");
    }
    desk.fails(&print("lighthouse", "olm"), "the cluster's own");
}
