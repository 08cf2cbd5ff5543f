//! OLM's objects for a namespace in which the head of lighthouse runs.
//!
//! Each function takes a merge patch, with which a test sets up its fault.

use serde_json::{Value, json};

use super::api_server::{NAMESPACE, merge, object};

pub const HEAD: &str = "lighthouse.v1.2.0";
/// No test connects to this address, so `doctor` needs `--objects-only` beside it.
pub const ADDRESS: &str = "catalog.invalid:50051";

fn patched(kind: &str, name: &str, healthy: Value, patch: Value) -> Value {
    let mut object = object(kind, name, healthy);
    merge(&mut object, &patch);
    object
}

/// One object of each kind, none of which has a fault.
pub fn healthy() -> Vec<Value> {
    vec![
        object("Namespace", NAMESPACE, json!({})),
        catalog(json!({})),
        group(json!({})),
        subscription(json!({})),
        plan(json!({})),
        csv(json!({})),
    ]
}

pub fn catalog(patch: Value) -> Value {
    let healthy = json!({
        "spec": {"sourceType": "grpc", "address": ADDRESS},
        "status": {"connectionState": {"lastObservedState": "READY"}},
    });
    patched("CatalogSource", "catalog-lighthouse", healthy, patch)
}

pub fn group(patch: Value) -> Value {
    patched("OperatorGroup", NAMESPACE, json!({"spec": {}}), patch)
}

pub fn subscription(patch: Value) -> Value {
    let healthy = json!({
        "spec": {
            "name": "lighthouse",
            "channel": "stable",
            "source": "catalog-lighthouse",
            "sourceNamespace": NAMESPACE,
        },
        "status": {
            "state": "AtLatestKnown",
            "currentCSV": HEAD,
            "installedCSV": HEAD,
            "installPlanRef": {"name": "plan"},
        },
    });
    patched("Subscription", "lighthouse", healthy, patch)
}

pub fn plan(patch: Value) -> Value {
    let healthy = json!({
        "spec": {"approved": true, "clusterServiceVersionNames": [HEAD]},
        "status": {"phase": "Complete"},
    });
    patched("InstallPlan", "plan", healthy, patch)
}

pub fn csv(patch: Value) -> Value {
    let healthy = json!({
        "spec": {"installModes": [{"type": "AllNamespaces", "supported": true}]},
        "status": {"phase": "Succeeded"},
    });
    patched("ClusterServiceVersion", HEAD, healthy, patch)
}

/// A patch that gives an object one condition whose status is `True`.
pub fn condition(kind: &str, message: &str) -> Value {
    json!({"status": {"conditions": [{"type": kind, "status": "True", "message": message}]}})
}

/// A patch that gives a CatalogSource's connection this state.
pub fn connection(state: &str) -> Value {
    json!({"status": {"connectionState": {"lastObservedState": state}}})
}

/// The time so many seconds before now, as Kubernetes writes it.
pub fn ago(seconds: i64) -> String {
    let second = jiff::Timestamp::now().as_second() - seconds;
    jiff::Timestamp::from_second(second).unwrap().to_string()
}
