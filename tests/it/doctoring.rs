//! What `doctor` reads of a cluster, and what it makes of values of the wrong type.
//!
//! The faults that it names are in `codes/cluster.rs` and `codes/registry_server.rs`, and what it
//! makes of their age is in `stuck.rs`.

use http::StatusCode;
use serde_json::{Value, json};

use crate::support::{
    Desk,
    api_server::{ApiServer, object},
    codes,
    faulty_catalog::FaultyCatalog,
    olm_objects::{catalog, condition, connection, csv, group, healthy, plan, subscription},
};

const DOCTOR: &str = "doctor --kubeconfig kubeconfig --objects-only";
const NOTHING: [&str; 0] = [];

fn healthy_cluster(desk: &Desk) -> ApiServer {
    let cluster = ApiServer::start(desk);
    healthy().into_iter().for_each(|object| cluster.put(object));
    cluster
}

fn in_namespace(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

#[test]
fn it_reads_the_namespace_that_is_asked_for_and_changes_nothing() {
    let desk = Desk::new();
    let cluster = healthy_cluster(&desk);
    cluster.put(in_namespace("other", subscription(json!({}))));

    let outcome = desk.run(DOCTOR);
    assert_eq!(outcome.code, Some(0));
    assert_eq!(
        outcome.stderr,
        "Checked 1 Subscription, 1 CatalogSource and 1 ClusterServiceVersion in ops: \
         0 errors and 0 warnings\n"
    );
    for flag in ["-n other", "-A"] {
        let report = desk.json(&format!("{DOCTOR} {flag}"));
        assert_eq!(codes(&report), ["error no-operator-group"]);
        assert_eq!(
            report["findings"][0]["object"],
            json!({"kind": "Subscription", "name": "lighthouse", "namespace": "other"})
        );
    }
    assert_eq!(cluster.take_writes(), NOTHING);
}

#[test]
fn a_catalog_of_another_namespace_counts_only_if_it_is_used() {
    let desk = Desk::new();
    let cluster = healthy_cluster(&desk);
    cluster.put(in_namespace(
        "olm",
        catalog(connection("TRANSIENT_FAILURE")),
    ));
    assert_eq!(desk.codes(DOCTOR), NOTHING);

    let cause = "error using catalogsource olm/catalog-lighthouse: no registry client";
    cluster.put(subscription(condition("ResolutionFailed", cause)));
    assert_eq!(desk.codes(DOCTOR), ["error catalog-unreachable"]);
}

#[test]
fn the_pod_of_a_catalog_says_why_it_cannot_be_reached() {
    let desk = Desk::new();
    let cluster = healthy_cluster(&desk);
    cluster.put(catalog(connection("CONNECTING")));
    let container = json!({
        "name": "server",
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off"}},
        "lastState": {"terminated": {"exitCode": 1, "message": "no such file\n"}},
    });
    let pod = json!({
        "metadata": {"labels": {"olm.catalogSource": "catalog-lighthouse"}},
        "status": {"containerStatuses": [container]},
    });
    cluster.put(object("Pod", "catalog", pod));
    desk.fails(
        DOCTOR,
        "server, in CrashLoopBackOff (exit code 1: no such file)",
    );
}

#[test]
fn the_copies_of_a_csv_are_not_fetched() {
    let desk = Desk::new();
    let cluster = healthy_cluster(&desk);
    cluster.put(csv(json!({
        "metadata": {"name": "buoy.v0.2.0", "labels": {"olm.copiedFrom": "other"}},
        "status": {"phase": "Failed", "reason": "Copied"},
    })));
    assert_eq!(desk.codes(DOCTOR), NOTHING);
}

#[test]
fn a_long_list_is_read_in_pages_to_its_end() {
    let desk = Desk::new();
    let cluster = healthy_cluster(&desk);
    for number in 0..600 {
        cluster.put(csv(json!({"metadata": {"name": format!("a.v{number}")}})));
    }
    cluster.put(csv(
        json!({"metadata": {"name": "last"}, "status": {"phase": "Failed"}}),
    ));
    desk.fails(DOCTOR, "ops/last has failed");
    assert!(cluster.longest_list() < 600);
}

#[test]
fn the_global_namespace_is_found_or_named() {
    let desk = Desk::new();
    let cluster = healthy_cluster(&desk);
    for namespace in ["olm", "openshift-marketplace", "shelf"] {
        cluster.put(in_namespace(
            namespace,
            catalog(connection("TRANSIENT_FAILURE")),
        ));
    }
    let blamed = |flags: &str| {
        let report = desk.json(&format!("{DOCTOR} {flags}"));
        let findings = report["findings"].as_array().unwrap().iter();
        Vec::from_iter(findings.map(|finding| finding["object"]["namespace"].clone()))
    };
    assert_eq!(blamed(""), NOTHING);

    let container = json!({"command": ["/bin/catalog"], "args": ["--namespace", "shelf"]});
    let operator = json!({
        "metadata": {"namespace": "system", "labels": {"app": "catalog-operator"}},
        "spec": {"template": {"spec": {"containers": [container]}}},
        "status": {"availableReplicas": 1},
    });
    cluster.put(object("Deployment", "catalog-operator", operator));
    assert_eq!(blamed(""), ["shelf"]);

    let seen = json!([{"catalogSourceRef": {"namespace": "openshift-marketplace"}}]);
    cluster.put(subscription(json!({"status": {"catalogHealth": seen}})));
    assert_eq!(blamed(""), ["openshift-marketplace"]);
    assert_eq!(blamed("--global-namespace olm"), ["olm"]);
}

#[test]
fn a_missing_file_in_the_list_of_kubeconfigs_is_passed_over() {
    let desk = Desk::new();
    let _cluster = healthy_cluster(&desk);
    let run = |list: &str| desk.shell(&format!("KUBECONFIG={list} $0 doctor --objects-only"));
    assert_eq!(run("absent:kubeconfig::gone").code, Some(0));
    assert!(run("absent:gone").stderr.contains("no usable kubeconfig"));
    desk.fails("doctor --kubeconfig absent", "absent");
}

#[test]
fn a_mistyped_namespace_is_not_called_healthy() {
    let desk = Desk::new();
    let _cluster = healthy_cluster(&desk);
    desk.fails(&format!("{DOCTOR} -n opps"), "has no namespace opps");
}

#[test]
fn a_folder_is_searched_and_only_its_files_of_olm_must_parse() {
    let desk = Desk::new();
    let failed = csv(json!({"status": {"phase": "Failed"}}));
    let folder = "gather/namespaces/ops/operators.coreos.com";
    for object in healthy().into_iter().chain([failed]) {
        let kind = object["kind"].as_str().unwrap();
        let list = json!({"kind": format!("{kind}List"), "items": [object]});
        desk.write(
            &format!("{folder}/{kind}.yaml"),
            serde_yaml::to_string(&list).unwrap(),
        );
    }
    desk.write("gather/namespaces/ops/pods/a/logs/current.log", "{ panic");
    desk.write("gather/version.json", "{\"major\": 1}");
    desk.write("gather/etcd/members.json", "{\"cut\": ");
    assert_eq!(
        desk.codes("doctor -f gather"),
        ["note syntax", "error install-failed"]
    );

    desk.write(&format!("{folder}/ClusterServiceVersion.yaml"), "items: [");
    let report = desk.json("doctor -f gather");
    assert!(
        codes(&report).contains(&"error syntax".to_owned()),
        "{report:#}"
    );
    assert_eq!(report["health"], "unknown");
    desk.write("gather.tar.gz", "");
    desk.fails("doctor -f gather.tar.gz", "unpack it");
}

#[test]
fn what_files_leave_open_is_not_called_healthy() {
    let desk = Desk::new();
    let kindless = json!({"metadata": {"name": "operator"}});
    for (left_out, added) in [
        ("CatalogSource", None),
        ("ClusterServiceVersion", None),
        ("", Some(kindless)),
    ] {
        let mut items = healthy();
        items.retain(|object| object["kind"] != left_out);
        items.extend(added);
        desk.write("gather/saved.json", Value::from(items).to_string());
        let report = desk.json("doctor -f gather");
        assert_eq!(report["findings"][0]["code"], "not-checked");
        assert_eq!(
            desk.json("doctor -f gather --allow not-checked")["health"],
            "unknown"
        );
    }
}

#[test]
fn an_item_of_a_large_list_has_its_line() {
    let desk = Desk::new();
    let padded = |number| {
        let name = format!("a.v{number}");
        csv(json!({"metadata": {"name": name}, "spec": {"description": "word ".repeat(2000)}}))
    };
    let mut items = Vec::from_iter((0..200).map(padded).chain(healthy()));
    items[150]["status"]["phase"] = "Failed".into();
    let list = json!({"apiVersion": "v1", "items": items, "kind": "List"});
    for text in [format!("{list:#}"), serde_yaml::to_string(&list).unwrap()] {
        desk.write("saved", &text);
        let line = text
            .lines()
            .position(|line| line.contains("Failed"))
            .unwrap()
            + 1;
        let piped = desk.shell("cat saved | $0 doctor -f - -o json").json();
        for report in [desk.json("doctor -f saved"), piped] {
            assert_eq!(codes(&report), ["error install-failed"]);
            assert_eq!(report["findings"][0]["line"], line);
        }
    }
}

#[test]
fn what_may_not_be_listed_is_not_taken_for_absent() {
    let desk = Desk::new();
    let cluster = healthy_cluster(&desk);
    cluster.put(subscription(json!({"spec": {"sourceNamespace": "olm"}})));
    cluster.refuse("list-everywhere", "CatalogSource", StatusCode::FORBIDDEN);
    cluster.refuse("list", "OperatorGroup", StatusCode::FORBIDDEN);
    let report = desk.json(DOCTOR);
    assert_eq!(codes(&report), ["warning forbidden"]);
    assert_eq!(
        report["findings"][0]["message"],
        "you may not list OperatorGroups and CatalogSources in other namespaces, \
         so a cause may be missed"
    );
    // Only the catalogs of its own namespace and of the global one can hold a Subscription up.
    cluster.put(in_namespace("olm", catalog(json!({}))));
    let said = desk.ok(&format!("{DOCTOR} --global-namespace olm"));
    assert!(
        said.contains("you may not list OperatorGroups, so"),
        "{said}"
    );
}

#[test]
fn a_cluster_that_cannot_be_read_is_explained() {
    for (status, words) in [
        (
            StatusCode::NOT_FOUND,
            "has no Subscription API, so OLM is not installed there",
        ),
        (
            StatusCode::UNAUTHORIZED,
            "/: the request was refused: Unauthorized\n",
        ),
    ] {
        let desk = Desk::new();
        let cluster = ApiServer::start(&desk);
        cluster.refuse("list", "Subscription", status);
        desk.fails(DOCTOR, words);
        desk.fails(
            &format!("{DOCTOR} --context absent"),
            "no usable kubeconfig",
        );
    }
}

#[test]
fn a_value_of_the_wrong_type_is_named_and_is_not_taken_for_empty() {
    let unmet = json!({"kind": "CustomResourceDefinition", "name": "a.b", "status": []});
    for (object, fault) in [
        (
            subscription(json!({"spec": {"source": {"name": "catalog-lighthouse"}}})),
            "Subscription ops/lighthouse: spec.source must be text",
        ),
        (
            plan(json!({"spec": {"approved": "true"}, "status": {"phase": "RequiresApproval"}})),
            "InstallPlan ops/plan: spec.approved must be true or false",
        ),
        (
            catalog(json!({"status": {"connectionState": "READY"}})),
            "CatalogSource ops/catalog-lighthouse: status.connectionState must be a mapping",
        ),
        (
            group(json!({"spec": {"targetNamespaces": "ops"}})),
            "OperatorGroup ops/ops: spec.targetNamespaces must be a list",
        ),
        (
            csv(json!({"status": {"phase": "Pending", "requirementStatus": [unmet]}})),
            "ClusterServiceVersion ops/lighthouse.v1.2.0: \
             status.requirementStatus.0.status must be text",
        ),
    ] {
        let desk = Desk::new();
        let cluster = healthy_cluster(&desk);
        cluster.put(object.clone());
        let report = desk.json(DOCTOR);
        let [finding] = &report["findings"].as_array().unwrap()[..] else {
            panic!("{report:#}")
        };
        assert_eq!(finding["message"], format!("OLM cannot decode {fault}"));
        assert_eq!(finding["object"]["kind"], object["kind"]);
    }
}

#[test]
fn a_value_of_the_wrong_type_has_its_line_and_hides_no_other_fault() {
    let desk = Desk::new();
    let failed = json!({
        "spec": {"approved": "yes", "clusterServiceVersionNames": "lighthouse.v1.2.0"},
        "status": {"phase": "Failed"},
    });
    let items = [
        group(json!({})),
        subscription(json!({})),
        plan(failed),
        csv(json!({})),
    ];
    let saved = format!("{:#}", json!({"kind": "List", "items": items}));
    desk.write("saved.json", &saved);
    let report = desk.json("doctor -f saved.json");
    assert_eq!(
        codes(&report),
        [
            "error invalid-object",
            "error invalid-object",
            "error install-failed"
        ]
    );
    let index = saved.lines().position(|line| line.contains("approved"));
    assert_eq!(report["findings"][0]["line"], index.unwrap() + 1);
}

#[test]
fn a_kind_of_the_same_name_from_another_project_is_passed_over() {
    let desk = Desk::new();
    let foreign = json!({
        "apiVersion": "messaging.knative.dev/v1",
        "spec": {"channel": {"name": "orders"}},
    });
    desk.write(
        "foreign.json",
        object("Subscription", "a", foreign).to_string(),
    );
    desk.write("group.json", group(json!({})).to_string());
    assert_eq!(desk.codes("doctor -f foreign.json -f group.json"), NOTHING);
    desk.fails("doctor -f foreign.json", "there is no object of OLM here");
}

#[test]
fn a_bundle_over_the_message_limit_is_named_for_both_of_its_readers() {
    let desk = Desk::new();
    let codes_with_padding = |bytes| {
        let mut server = FaultyCatalog::new(&desk);
        let bundle = server.bundle.as_mut().unwrap();
        bundle.csv_json += &" ".repeat(bytes);
        codes(&server.run(&desk, "doctor -o json").json())
    };
    assert_eq!(
        codes_with_padding(4 << 20),
        ["error too-large", "warning too-large"]
    );
    assert_eq!(codes_with_padding(3 << 20), NOTHING);
}
