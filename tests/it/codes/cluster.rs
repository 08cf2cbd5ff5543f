//! The codes that `doctor` gives for OLM's objects.
//!
//! Each input is a namespace in which lighthouse runs, with some of its objects replaced.

use http::StatusCode;
use serde_json::{Value, json};

use super::{
    Case,
    step::{Step, run_with},
};
use crate::support::{
    Desk, Outcome,
    api_server::{ApiServer, object},
    olm_objects::{HEAD, ago, catalog, condition, connection, csv, group, healthy, plan, subscription},
};

pub fn cases() -> Vec<Case> {
    let families = [
        catalogs(),
        groups(),
        subscriptions(),
        resolution(),
        plans(),
        csvs(),
        live(),
    ];
    // Any state that is not healthy gives this note at least, so most near inputs do.
    let beside_steps = |case: Case| match case.code() {
        "installing" => case,
        _ => case.beside("installing"),
    };
    families.into_iter().flatten().map(beside_steps).collect()
}

/// Runs `doctor -f` on the healthy objects. Those of a kind in `changed` are replaced.
fn saved(changed: impl Into<Vec<Value>>) -> Step {
    saved_without("", changed)
}

/// As [`saved`], and leaves one kind out of the file.
fn saved_without(kind: &'static str, changed: impl Into<Vec<Value>>) -> Step {
    let changed = changed.into();
    let mut objects = healthy();
    objects.retain(|old| old["kind"] != kind && changed.iter().all(|new| new["kind"] != old["kind"]));
    objects.extend(changed);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    run_with(move |desk| {
        desk.write("saved.json", format!("{list:#}"));
        naming_objects(desk, "doctor -f saved.json -o json")
    })
}

/// Runs `doctor` against a cluster that holds the healthy objects, after `change`.
fn in_cluster(change: impl Fn(&ApiServer) + 'static) -> Step {
    run_with(move |desk| {
        let cluster = ApiServer::start(desk);
        healthy().into_iter().for_each(|object| cluster.put(object));
        change(&cluster);
        naming_objects(desk, "doctor --kubeconfig kubeconfig --objects-only -o json")
    })
}

/// Runs the command, and asserts that each finding says which object it is about.
fn naming_objects(desk: &Desk, line: &str) -> Outcome {
    let outcome = desk.run(line);
    for finding in outcome.json()["findings"].as_array().unwrap() {
        let is_about_rights = finding["code"] == "forbidden";
        assert!(is_about_rights || finding["object"]["name"].is_string(), "{finding:#}");
    }
    outcome
}

fn catalogs() -> Vec<Case> {
    let in_state = |state| saved([catalog(connection(state))]);
    let not_yet_dialled = |address: &str| {
        saved([catalog(json!({"spec": {"address": address}, "status": null}))])
    };
    vec![
        Case::error("catalog-unreachable")
            .given(in_state("TRANSIENT_FAILURE"))
            .but_not(in_state("READY"))
            .without(&["package"]),
        Case::warning("catalog-unreachable")
            .given(in_state("CONNECTING"))
            .but_not(in_state("READY"))
            .without(&["package"]),
        Case::error("invalid-address")
            .given(not_yet_dialled("fd00::1:50051"))
            .but_not(not_yet_dialled("[fd00::1]:50051"))
            .beside("catalog-unreachable")
            .without(&["package"]),
    ]
}

fn groups() -> Vec<Case> {
    let untouched = || subscription(json!({"status": null}));
    let second = |metadata: Value| saved([group(json!({})), group(json!({"metadata": metadata}))]);
    let failed_csv = |reason: &str| csv(json!({"status": {"phase": "Failed", "reason": reason}}));
    vec![
        Case::error("no-operator-group")
            .given(saved_without("OperatorGroup", [untouched()]))
            .but_not(saved_without("OperatorGroup", []))
            .without(&["package"]),
        Case::error("no-operator-group")
            .given(saved_without("OperatorGroup", [failed_csv("NoOperatorGroup")]))
            .but_not(saved([untouched()]))
            .without(&["line", "package"]),
        Case::error("multiple-operator-groups")
            .given(second(json!({"name": "second"})))
            .but_not(second(json!({"name": "second", "namespace": "other"})))
            .without(&["package"]),
        Case::error("multiple-operator-groups")
            .given(saved_without("OperatorGroup", [failed_csv("TooManyOperatorGroups")]))
            .but_not(saved_without("OperatorGroup", []))
            .without(&["line", "package"]),
    ]
}

fn subscriptions() -> Vec<Case> {
    let reporting = |kind, message| subscription(condition(kind, message));
    let missing = || reporting("CatalogSourcesUnhealthy", "targeted catalogsource is missing");
    let with_catalog_in = |namespace: &str| {
        let seen = json!([{"catalogSourceRef": {"namespace": "olm"}}]);
        let subscription = subscription(json!({
            "spec": {"sourceNamespace": namespace},
            "status": {"catalogHealth": seen},
        }));
        saved([subscription, catalog(json!({"metadata": {"namespace": namespace}}))])
    };
    let no_longer = |kind| {
        let mut subscription = reporting(kind, "");
        subscription["status"]["conditions"][0]["status"] = "False".into();
        saved([subscription])
    };
    vec![
        Case::error("catalog-missing")
            .given(saved_without("CatalogSource", [missing()]))
            .but_not(saved_without("CatalogSource", []))
            .beside("not-checked"),
        Case::error("catalog-missing")
            .given(with_catalog_in("other"))
            .but_not(with_catalog_in("olm")),
        Case::warning("bundle-unpacking")
            .given(saved([reporting("BundleUnpacking", "")]))
            .but_not(no_longer("BundleUnpacking")),
        Case::error("bundle-unpacking")
            .given(saved([reporting("BundleUnpackFailed", "DeadlineExceeded")]))
            .but_not(no_longer("BundleUnpackFailed")),
        Case::error("too-large")
            .given(saved([reporting("BundleUnpackFailed", "etcdserver: request is too large")]))
            .but_not(no_longer("BundleUnpackFailed")),
        Case::warning("deprecated")
            .given(saved([reporting("ChannelDeprecated", "use fast")]))
            .but_not(no_longer("ChannelDeprecated")),
        Case::warning("not-checked")
            .given(saved([reporting("OfALaterOlm", "anything")]))
            .but_not(no_longer("OfALaterOlm")),
        Case::error("csv-missing")
            .given(saved([csv(json!({"metadata": {"name": "buoy.v0.2.0"}}))]))
            .but_not(saved([])),
        Case::error("invalid-object")
            .given(saved([subscription(json!({"spec": {"channel": ["stable"]}}))]))
            .but_not(saved([subscription(json!({"spec": {"channel": null}}))])),
    ]
}

fn resolution() -> Vec<Case> {
    let unresolved = |cause: &str| subscription(condition("ResolutionFailed", cause));
    // The near input has the same text, in a condition that no longer holds.
    let failing_with = |code, cause: &str| {
        let mut resolved = unresolved(cause);
        resolved["status"]["conditions"][0]["status"] = "False".into();
        Case::error(code)
            .given(saved([unresolved(cause)]))
            .but_not(saved([resolved]))
    };
    let not_found = |what: &str| {
        format!(
            "constraints not satisfiable: no operators found {what} in the catalog \
             referenced by subscription lighthouse, subscription lighthouse exists"
        )
    };
    let unreferenced = |name: &str| {
        let cause = format!(
            "constraints not satisfiable: \
             clusterserviceversion {name} exists and is not referenced by a subscription"
        );
        let old = csv(json!({"metadata": {"name": "lighthouse.v1.0.0"}}));
        saved([unresolved(&cause), old, csv(json!({}))])
    };
    let listing_fails = |cause: &str| {
        let start = "error using catalogsource ops/catalog-lighthouse: failed to list bundles";
        format!("{start}: rpc error: code = {cause}")
    };
    let conflict = "constraints not satisfiable: @existing/ops//a.v1 and b.v1 provide Buoy";
    let replacing = csv(json!({"status": {"phase": "Replacing"}}));
    let oversized = "ResourceExhausted desc = message larger than max (5000000 vs. 4194304)";
    let unmet = "constraints not satisfiable: bundle tugboat.v1.1.0 requires an operator \
                 with package: lighthouse and with version in range: >=3.0.0";
    vec![
        failing_with("unknown-package", &not_found("in package lighthouse")),
        failing_with("unknown-channel", &not_found("in channel stable of package lighthouse")),
        failing_with(
            "unknown-starting-csv",
            &not_found("with name lighthouse.v9.0.0 in channel stable of package lighthouse"),
        ),
        failing_with("unmet-dependency", unmet).without(&["package"]),
        failing_with("multiple-heads", "multiple channel heads found in graph: a.v1, a.v2")
            .without(&["package"]),
        failing_with("cycle", "a cycle exists in the chain of replacement").without(&["package"]),
        failing_with("too-large", &listing_fails(oversized)).without(&["package"]),
        Case::error("catalog-unreachable")
            .given(saved([unresolved(&listing_fails("Internal desc = broken"))]))
            .but_not(saved([unresolved(&listing_fails("Unavailable desc = refused"))]))
            .without(&["package"]),
        Case::error("orphan-csv")
            .given(unreferenced("lighthouse.v1.0.0"))
            .but_not(unreferenced(HEAD))
            .without(&["package"]),
        Case::error("resolution-failed")
            .given(saved([unresolved(conflict)]))
            .but_not(saved([unresolved(conflict), replacing]))
            .without(&["package"]),
    ]
}

fn plans() -> Vec<Case> {
    // The near input has the same plan under another name, which makes it an old one.
    let plan_with = |case: Case, status: Value| {
        let old = json!({"metadata": {"name": "old"}, "status": status});
        case.given(saved([plan(json!({"status": status}))]))
            .but_not(saved([plan(old)]))
    };
    let failed = |cause: &str| json!({"phase": "Failed", "message": cause});
    let awaiting = |approved: bool| {
        let status = json!({"phase": "RequiresApproval"});
        saved([plan(json!({"spec": {"approved": approved}, "status": status}))])
    };
    let unsaved_plan = |reason: &str| {
        let mut pending = subscription(condition("InstallPlanPending", ""));
        pending["status"]["conditions"][0]["reason"] = reason.into();
        saved_without("InstallPlan", [pending])
    };
    let job = json!({"resource": {"kind": "Job", "name": "a"}, "status": "UnsupportedResource"});
    let lookup = json!({"path": "example.com/b:1", "conditions": [{"type": "BundleLookupPending"}]});
    let unserved = "GroupVersionKind apiextensions.k8s.io/v1beta1, \
                    Kind=CustomResourceDefinition not found on the cluster";
    vec![
        Case::warning("approval-pending")
            .given(awaiting(false))
            .but_not(awaiting(true)),
        Case::warning("approval-pending")
            .given(unsaved_plan("RequiresApproval"))
            .but_not(unsaved_plan("Installing")),
        plan_with(Case::error("install-failed"), failed("a quota is exceeded")),
        plan_with(Case::error("api-not-served"), failed(unserved)),
        plan_with(Case::error("stored-version-dropped"), failed("risk of data loss updating a.b")),
        plan_with(Case::error("uninstallable-object"), json!({"phase": "Failed", "plan": [job]})),
        plan_with(
            Case::warning("bundle-unpacking"),
            json!({"phase": "Installing", "bundleLookups": [lookup]}),
        ),
    ]
}

fn csvs() -> Vec<Case> {
    let in_phase = |phase: &str, reason: &str| {
        saved([csv(json!({"status": {"phase": phase, "reason": reason}}))])
    };
    // The near input has the same requirement, which is met.
    let requiring = |case: Case, kind: &str, name: &str, message: &str| {
        let pending = |status: &str| {
            let item = json!({"kind": kind, "name": name, "status": status, "message": message});
            let crds = json!({"owned": [{"name": "own.a"}], "required": [{"name": "required.a"}]});
            saved([csv(json!({
                "spec": {"customresourcedefinitions": crds},
                "status": {"phase": "Pending", "requirementStatus": [item]},
            }))])
        };
        case.given(pending("NotPresent")).but_not(pending("Present"))
    };
    let crd = "CustomResourceDefinition";
    let too_old = "CSV version requirement not met: minKubeVersion (1.99.0) > server version";
    vec![
        Case::note("installing")
            .given(in_phase("Installing", "InstallWaiting"))
            .but_not(in_phase("Succeeded", "InstallSucceeded")),
        Case::error("stuck")
            .given(saved([csv(json!({"status": {"phase": "Pending", "lastTransitionTime": ago(60)}}))]))
            .but_not(saved([csv(json!({"status": {"phase": "Pending", "lastTransitionTime": ago(0)}}))])),
        Case::error("install-failed")
            .given(in_phase("Failed", "InstallCheckFailed"))
            .but_not(in_phase("Replacing", "BeingReplaced")),
        Case::error("unsupported-install-mode")
            .given(in_phase("Failed", "UnsupportedOperatorGroup"))
            .but_not(in_phase("Pending", "UnsupportedOperatorGroup")),
        Case::error("invalid-csv")
            .given(saved([csv(json!({"spec": {"skips": "lighthouse.v1.1.1"}}))]))
            .but_not(saved([csv(json!({"spec": {"skips": ["lighthouse.v1.1.1"]}}))])),
        requiring(Case::error("min-kube-version"), "ClusterServiceVersion", HEAD, too_old),
        requiring(Case::error("owned-crd-missing"), crd, "own.a", ""),
        requiring(Case::error("unmet-dependency"), crd, "required.a", ""),
        requiring(Case::warning("missing-service-account"), "ServiceAccount", "keeper", ""),
    ]
}

/// These cases need a cluster, because only its listings are known to be complete.
fn live() -> Vec<Case> {
    let forbidding = |verb, kind| {
        in_cluster(move |cluster| cluster.refuse(verb, kind, StatusCode::FORBIDDEN))
    };
    let using = |source: &'static str| {
        in_cluster(move |cluster| cluster.put(subscription(json!({"spec": {"source": source}}))))
    };
    let with_olm_pods = |count: u32| {
        in_cluster(move |cluster| {
            let metadata = json!({"namespace": "olm", "labels": {"app": "olm-operator"}});
            let rest = json!({"metadata": metadata, "status": {"availableReplicas": count}});
            cluster.put(object("Deployment", "olm-operator", rest));
        })
    };
    vec![
        Case::error("olm-down")
            .given(with_olm_pods(0))
            .but_not(with_olm_pods(1))
            .without(&["line", "package"]),
        Case::error("forbidden")
            .given(forbidding("list", "Subscription"))
            .but_not(forbidding("list-everywhere", "Subscription"))
            .without(&["line", "package"]),
        Case::warning("forbidden")
            .given(forbidding("list", "Pod"))
            .but_not(forbidding("list-everywhere", "Pod"))
            .without(&["line", "package"]),
        Case::error("catalog-missing")
            .given(using("catalog-lighthose"))
            .but_not(using("catalog-lighthouse"))
            .without(&["line"]),
    ]
}
