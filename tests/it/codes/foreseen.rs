//! The codes that `plan --cluster` gives. In each input, version 1 of rope runs, and the catalog has version 2.

use http::StatusCode;
use serde_json::{Value, json};

use super::{
    Case,
    step::{Step, change, run_with},
};
use crate::support::{
    api_server::{ApiServer, NAMESPACE, object},
    olm_objects::group,
    operators::{Operator, operator, rope},
};

fn upgrade_to(new: Operator) -> Step {
    change(move |desk| desk.catalog("c", &[rope(1), new.clone()]))
}

/// Plans after `change` has been made to the cluster, and asserts that nothing is written.
fn plan(flags: &'static str, change: impl Fn(&ApiServer) + 'static) -> Step {
    run_with(move |desk| {
        let cluster = ApiServer::start(desk);
        cluster.put(object("Namespace", NAMESPACE, json!({})));
        cluster.put(group(json!({})));
        rope(1).installed().into_iter().for_each(|one| cluster.put(one));
        change(&cluster);
        let outcome = desk.run(&format!("plan c --cluster --kubeconfig kubeconfig -o json {flags}"));
        let writes = cluster.take_writes();
        assert!(writes.iter().all(|write| write.starts_with("try to ")), "{writes:?}");
        outcome
    })
}

fn with(objects: impl Into<Vec<Value>>) -> Step {
    let objects = objects.into();
    plan("", move |cluster| objects.iter().for_each(|one| cluster.put(one.clone())))
}

pub fn cases() -> Vec<Case> {
    let to_plain = |case: Case| case.setup(upgrade_to(rope(2)));
    let knot = |turns| object("Knot", "bowline", json!({"spec": {"turns": turns}}));
    let stored = |versions| object("CustomResourceDefinition", "knots.rope.example.com", json!({"status": {"storedVersions": versions}}));
    let upgradeable = |status| object("OperatorCondition", "rope.v1.0.0", json!({"spec": {"conditions": [{"type": "Upgradeable", "status": status}]}}));
    let in_phase = |phase| object("ClusterServiceVersion", "rope.v1.0.0", json!({"status": {"phase": phase}}));
    let neighbour = |api| {
        let metadata = json!({"namespace": "other", "annotations": {"olm.providedAPIs": api}});
        group(json!({"metadata": metadata}))
    };
    let refusing = |verb, kind, status| plan("", move |cluster| cluster.refuse(verb, kind, status));
    let from_elsewhere = |source| {
        let mut objects = operator("cleat", 1).installed();
        objects[0]["spec"]["source"] = json!(source);
        objects
    };
    // Only the installed CSV has this limit, and that is where OLM looks.
    let capped = |flags| {
        let properties = json!({"properties": [{"type": "olm.maxOpenShiftVersion", "value": "4.21"}]});
        let installed = rope(1).annotation("operatorframework.io/properties", &properties.to_string()).installed();
        plan(flags, move |cluster| installed.iter().for_each(|one| cluster.put(one.clone())))
    };
    let second_is = |status: Value| {
        let mut objects = rope(2).installed();
        objects.push(object("ClusterServiceVersion", "rope.v2.0.0", json!({"status": status})));
        with(objects)
    };
    let retrying = |phase| json!({"phase": "InstallReady", "conditions": [{"phase": phase}, {"phase": "Pending"}]});
    let overridden = |status| object("OperatorCondition", "rope.v1.0.0", json!({"spec": {"overrides": [{"type": "Upgradeable", "status": status}]}}));
    let fixed_to = |api| group(json!({"metadata": {"annotations": {"olm.providedAPIs": api}}, "spec": {"staticProvidedAPIs": true}}));
    let beside_rope = |channel| {
        let mut objects = operator("cleat", 1).installed();
        objects[0]["spec"]["channel"] = json!(channel);
        plan("--package rope", move |cluster| objects.iter().for_each(|one| cluster.put(one.clone())))
    };
    let global_catalog = object("CatalogSource", "theirs", json!({"metadata": {"namespace": "olm"}}));
    vec![
        Case::error("schema-tightened")
            .setup(upgrade_to(rope(2).turns(json!({"maximum": 3}))))
            .given(with([knot(4)]))
            .but_not(with([knot(3)])),
        Case::warning("schema-tightened")
            .setup(upgrade_to(rope(2).turns(json!({"maximum": 3}))))
            .beside("forbidden")
            .given(refusing("list", "Knot", StatusCode::FORBIDDEN))
            .but_not(with([])),
        to_plain(Case::error("stored-version-dropped"))
            .given(with([stored(json!(["v1alpha1", "v1"]))]))
            .but_not(with([stored(json!(["v1"]))])),
        to_plain(Case::error("immutable-field-changed"))
            .given(with(rope(1).deployment("rope", "edited").installed()))
            .but_not(with([])),
        Case::error("install-mode-dropped")
            .setup(upgrade_to(rope(2).modes(&["AllNamespaces"])))
            .given(with([group(json!({"spec": {"targetNamespaces": [NAMESPACE]}}))]))
            .but_not(plan("--allow install-mode-dropped", |_| ())),
        to_plain(Case::error("upgrade-blocked"))
            .given(with([upgradeable("False")]))
            .but_not(with([upgradeable("True")]))
            .without(&["line"]),
        to_plain(Case::error("upgrade-blocked"))
            .given(with([in_phase("Failed")]))
            .but_not(with([in_phase("Installing")]))
            .without(&["line"]),
        to_plain(Case::error("dependency-conflict"))
            .given(with([neighbour("Knot.v1.rope.example.com")]))
            .but_not(with([neighbour("Knot.v1.cleat.example.com")])),
        to_plain(Case::error("invalid-csv"))
            .given(refusing("update", "Deployment", StatusCode::UNPROCESSABLE_ENTITY))
            .but_not(refusing("create", "Deployment", StatusCode::UNPROCESSABLE_ENTITY)),
        to_plain(Case::warning("forbidden"))
            .given(refusing("update", "Deployment", StatusCode::FORBIDDEN))
            .but_not(with([]))
            .without(&["line", "package"]),
        to_plain(Case::error("installer-rights"))
            .given(plan("", |cluster| {
                cluster.put(group(json!({"spec": {"serviceAccountName": "installer"}})));
                cluster.refuse("create", "Role", StatusCode::FORBIDDEN);
            }))
            .but_not(with([group(json!({"spec": {"serviceAccountName": "installer"}}))])),
        to_plain(Case::error("unknown-package"))
            .given(with(from_elsewhere("ours")))
            .but_not(plan("--package rope --allow not-checked", move |cluster| from_elsewhere("ours").into_iter().for_each(|one| cluster.put(one))))
            .without(&["line"]),
        to_plain(Case::warning("not-checked"))
            .given(with(from_elsewhere("theirs")))
            .but_not(with([]))
            .without(&["line"]),
        Case::error("unknown-channel")
            .setup(change(|desk| desk.catalog("c", &[rope(1), rope(2), operator("cleat", 1)])))
            .given(beside_rope("gone"))
            .but_not(beside_rope("stable"))
            .without(&["line"]),
        to_plain(Case::error("install-failed"))
            .given(second_is(retrying("Failed")))
            .but_not(second_is(retrying("Succeeded")))
            .without(&["line"]),
        Case::error("upgrade-blocked")
            .setup(change(|desk| desk.catalog("c", &[rope(1), rope(2), rope(3)])))
            .given(second_is(json!({"phase": "Pending", "reason": "OperatorConditionNotUpgradeable"})))
            .but_not(second_is(json!({"phase": "Pending"})))
            .without(&["line"]),
        to_plain(Case::error("upgrade-blocked"))
            .given(with([overridden("Unknown")]))
            .but_not(with([upgradeable("False"), overridden("True")]))
            .without(&["line"]),
        to_plain(Case::error("install-failed"))
            .given(with([fixed_to("Knot.v1.cleat.example.com")]))
            .but_not(with([fixed_to("Knot.v1.rope.example.com")])),
        Case::warning("unmet-dependency")
            .setup(with([object("CatalogSource", "ours", json!({"metadata": {"namespace": "olm"}})), global_catalog]))
            .given(upgrade_to(rope(2).needs("cleat", "1.x")))
            .but_not(upgrade_to(rope(2))),
        Case::error("blocks-cluster-upgrade")
            .setup(upgrade_to(rope(2)))
            .given(capped("--openshift 4.22"))
            .but_not(capped("--openshift 4.21"))
            .without(&["line"]),
    ]
}
