//! Service accounts, roles and bindings from a CSV's permissions.

use serde_json::{Value, json};
use sha2::{Digest, Sha224};

use super::Placement;
use crate::{catalog::ValueExt, convert::without_empty};

const GROUP: &str = "rbac.authorization.k8s.io";

pub fn add(csv: &Value, placement: &Placement, objects: &mut Vec<Value>) {
    let install = &csv["spec"]["install"]["spec"];
    for (list, is_cluster_wide) in [("permissions", false), ("clusterPermissions", true)] {
        for permission in install[list].items() {
            let account = permission["serviceAccountName"]
                .as_str()
                .filter(|name| !name.is_empty())
                .unwrap_or("default");
            let mut push = |object: Value| {
                let identity = |object: &Value| {
                    [
                        &object["kind"],
                        &object["metadata"]["name"],
                        &object["metadata"]["namespace"],
                    ]
                    .map(Value::clone)
                };
                if !objects
                    .iter()
                    .any(|other| identity(other) == identity(&object))
                {
                    objects.push(object);
                }
            };
            if account != "default" {
                push(
                    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account, "namespace": placement.namespace}}),
                );
            }
            let mut rules: Vec<Value> = permission["rules"].items().iter().map(rule).collect();
            if !is_cluster_wide && placement.watched.is_empty() {
                rules.push(rule(
                    &json!({"verbs": ["get", "list", "watch"], "apiGroups": [""], "resources": ["namespaces"]}),
                ));
            }
            let entry = json!({"serviceAccountName": permission["serviceAccountName"].text(), "rules": rules});
            let name = hashed_name(
                &format!("{}-{account}", csv["metadata"]["name"].text()),
                &entry,
            );
            let (kind, namespaces) = if is_cluster_wide || placement.watched.is_empty() {
                ("ClusterRole", vec![""])
            } else {
                // As OLM does: an operator needs these in its own namespace too, for leader election.
                (
                    "Role",
                    placement
                        .watched
                        .iter()
                        .copied()
                        .chain([placement.namespace])
                        .collect(),
                )
            };
            for namespace in namespaces {
                let (api, metadata) = (
                    format!("{GROUP}/v1"),
                    without_empty(json!({"name": name, "namespace": namespace})),
                );
                push(
                    json!({"apiVersion": api, "kind": kind, "metadata": metadata, "rules": rules}),
                );
                push(json!({
                    "apiVersion": api, "kind": format!("{kind}Binding"), "metadata": metadata,
                    "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": placement.namespace}],
                    "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
                }));
            }
        }
    }
}

/// With the fields of Go's type, in its order, which the hash depends on.
fn rule(written: &Value) -> Value {
    without_empty(
        [
            "verbs",
            "apiGroups",
            "resources",
            "resourceNames",
            "nonResourceURLs",
        ]
        .into_iter()
        .map(|key| (key, written[key].clone()))
        .collect(),
    )
}

/// The name that OLM v1 gives, so that it could adopt these objects later.
fn hashed_name(prefix: &str, entry: &Value) -> String {
    let (mut number, mut digits) = (Sha224::digest(format!("{entry}\n")).to_vec(), Vec::new());
    while number.iter().any(|byte| *byte != 0) {
        let remainder = number.iter_mut().fold(0, |carry, byte| {
            let value = carry << 8 | u32::from(*byte);
            *byte = (value / 36) as u8;
            value % 36
        });
        digits.extend(char::from_digit(remainder, 36));
    }
    let hash: String = digits.into_iter().rev().collect();
    let kept = if prefix.len() + hash.len() > 63 {
        prefix.floor_char_boundary(62 - hash.len())
    } else {
        prefix.len()
    };
    format!("{}-{hash}", &prefix[..kept])
}
