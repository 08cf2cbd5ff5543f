//! The codes about upgrades and dependencies, for the commands that judge them without a cluster.

use serde_json::{Value, json};

use super::{
    Case,
    step::{Step, change, run},
};
use crate::support::operators::{Operator, operator, rope};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const UPGRADE: &str = "plan c --package rope --from 1.0.0";

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    // Each command must come to the same verdict on one hop.
    for command in [UPGRADE, "validate c", "diff old c"] {
        for (case, old, faulty, mended) in hops() {
            cases.push(
                case.setup(catalog("old", [old.clone()]))
                    .setup(run(command))
                    .given(catalog("c", [old.clone(), faulty]))
                    .but_not(catalog("c", [old, mended])),
            );
        }
    }
    for command in [UPGRADE, "validate c", "diff old c"] {
        for (case, faulty, mended) in under_olm_v1() {
            cases.push(
                case.setup(catalog("old", [rope(1)]))
                    .setup(run(format!("{command} --olm-v1")))
                    .given(catalog("c", [rope(1), faulty]))
                    .but_not(catalog("c", [rope(1), mended])),
            );
        }
    }
    cases.into_iter().chain(routes()).chain(dependencies()).chain(installs()).collect()
}

fn catalog(folder: &'static str, operators: impl Into<Vec<Operator>>) -> Step {
    let operators = operators.into();
    change(move |desk| desk.catalog(folder, &operators))
}

/// Each has the old version, a new one that gives the finding, and one that does not.
fn hops() -> Vec<(Case, Operator, Operator, Operator)> {
    let immutable = || Case::error("immutable-field-changed");
    let shipped = |api_version, kind, [old, faulty, mended]: [Value; 3]| {
        let with = |major, rest| rope(major).ships(api_version, kind, rest);
        (immutable(), with(1, old), with(2, faulty), with(2, mended))
    };
    let bound_to = |name| json!({"roleRef": {"kind": "ClusterRole", "name": name}});
    let service = |address: Value| json!({"spec": {"ports": [{"port": 80}], "clusterIP": address}});
    let sealed = |key: &str, text| json!({"immutable": true, key: {"a": text}});
    let exposing = |major, name, port| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]});
        rope(major).ships("v1", "Service", json!({"metadata": {"name": name}, "spec": spec}))
    };
    let with_ip = |major, address| rope(major).ships("v1", "Service", service(address));
    let only = |modes| rope(2).modes(modes);
    vec![
        (immutable(), rope(1), rope(2).deployment("rope", "chain"), rope(2).deployment("chain", "chain")),
        (immutable(), rope(1), rope(2).crd_spec(json!({"scope": "Cluster"})), rope(2)),
        shipped(RBAC, "RoleBinding", ["view", "edit", "view"].map(bound_to)),
        shipped("v1", "Service", [json!("10.0.0.1"), json!("None"), Value::Null].map(service)),
        shipped("v1", "Service", [service(json!("None")), json!({"spec": {"ports": [{"port": 80}], "type": "NodePort"}}), service(Value::Null)]),
        shipped("scheduling.k8s.io/v1", "PriorityClass", [json!({"value": 1}), json!({"value": 2}), json!({"value": 1, "description": "x"})]),
        shipped("v1", "Secret", [json!({}), json!({"type": "example.com/key"}), json!({"type": "Opaque"})]),
        shipped("v1", "Secret", [sealed("data", "eA=="), sealed("stringData", "y"), sealed("stringData", "x")]),
        (Case::error("address-taken"), exposing(1, "web", 30080), exposing(2, "web", 30080), exposing(2, "web", 30081)),
        (Case::error("address-taken"), exposing(1, "web", 30080), exposing(2, "site", 30080), exposing(2, "site", 0)),
        (Case::error("address-taken"), with_ip(1, json!("10.0.0.1")), with_ip(2, json!("10.0.0.1")), with_ip(2, Value::Null)),
        (Case::error("crd-name-taken"), rope(1), rope(2).crd_named("hitches", "rope.example.com"), rope(2).crd_named("knots", "line.example.com")),
        (Case::error("stored-version-dropped"), rope(1), rope(2).versions(&["v2"]), rope(2).versions(&["v1", "v2"])),
        (Case::warning("schema-tightened"), rope(1), rope(2).turns(json!({"minimum": 1})), rope(2).turns(json!({"type": "number"}))),
        (Case::error("install-mode-dropped"), rope(1), only(&["OwnNamespace"]), only(&["AllNamespaces", "OwnNamespace", "SingleNamespace"])),
        (Case::warning("install-mode-dropped"), rope(1), only(&["AllNamespaces"]), rope(2)),
    ]
}

/// Each has a second version that gives the finding, and one that does not.
fn under_olm_v1() -> Vec<(Case, Operator, Operator)> {
    let described = || rope(2).turns(json!({"description": "How many"}));
    vec![
        (Case::error("crd-upgrade-unsafe"), rope(2).turns(json!({"type": "number"})), described()),
        (Case::warning("crd-deleted"), rope(2).crd_named("knots", "line.example.com"), described()),
        (Case::error("immutable-field-changed"), rope(2).deployment("rope", "chain"), described()),
    ]
}

/// These take more than one hop.
fn routes() -> Vec<Case> {
    let moving_on = |second: Operator| [rope(1), second.versions(&["v1", "v2"]), rope(3).versions(&["v2"])];
    let migrating = rope(2).rights("clusterPermissions", "customresourcedefinitions/status", &["update"]);
    let covering = |major, range| rope(major).annotation("olm.skipRange", range);
    let two_channels = |range| [rope(1).channels("stable,old"), rope(2).channels("old"), covering(3, range).spec(json!({"replaces": "rope.v1.0.0"}))];
    vec![
        Case::error("stored-version-dropped")
            .setup(run(UPGRADE))
            .given(catalog("c", moving_on(rope(2))))
            .but_not(catalog("c", [rope(1), rope(2).versions(&["v1", "v2"]), rope(3).versions(&["v1", "v2"])])),
        Case::warning("stored-version-dropped")
            .setup(run(UPGRADE))
            .given(catalog("c", moving_on(migrating)))
            .but_not(catalog("c", [rope(1), rope(2), rope(3)])),
        Case::warning("stored-version-dropped")
            .setup(run("plan c --package rope --from 2.0.0"))
            .given(catalog("c", moving_on(rope(2))))
            .but_not(catalog("c", [rope(1).versions(&["v1", "v2"]), rope(2).versions(&["v1", "v2"]), rope(3).versions(&["v2"])])),
        // The CRD stays in the cluster while version 2 lacks it.
        Case::error("immutable-field-changed")
            .setup(run(UPGRADE))
            .given(catalog("c", [rope(1), rope(2).crd_named("knots", "a.example.com"), rope(3).crd_spec(json!({"scope": "Cluster"}))]))
            .but_not(catalog("c", [rope(1), rope(2).deployment("other", "other"), rope(3).deployment("rope", "chain")])),
        Case::error("cycle")
            .setup(run(UPGRADE))
            .beside("downgrade")
            .beside("skip-range-too-wide")
            .given(catalog("c", [rope(1), covering(2, ">=3.0.0"), rope(3)]))
            .but_not(catalog("c", [rope(1), covering(2, "<2.0.0"), rope(3)])),
        Case::error("stranded")
            .setup(catalog("c", [rope(1), rope(2)]))
            .given(run("plan c --package rope --from 0.5.0"))
            .but_not(run(UPGRADE)),
        Case::warning("not-checked")
            .setup(catalog("c", [rope(1), covering(2, "<2.0.0")]))
            .given(run("plan c --package rope --from 0.5.0"))
            .but_not(run(UPGRADE))
            .without(&["line"]),
        Case::error("unmet-dependency")
            .setup(run(UPGRADE))
            .given(catalog("c", [rope(1), rope(2).needs("cleat", "2.x"), operator("cleat", 1)]))
            .but_not(catalog("c", [rope(1), rope(2).needs("cleat", "1.x"), operator("cleat", 1)])),
        // Whoever installs version 1 from now on cannot upgrade.
        Case::error("immutable-field-changed")
            .setup(catalog("old", [rope(1), rope(2)]))
            .setup(run("diff old c"))
            .given(catalog("c", [rope(1).deployment("rope", "chain"), rope(2)]))
            .but_not(catalog("c", [rope(1).deployment("chain", "chain"), rope(2)])),
        Case::warning("no-channel-switch")
            .setup(catalog("old", [two_channels("<1.0.0")[0].clone(), two_channels("<1.0.0")[2].clone()]))
            .setup(run("diff old c"))
            .given(catalog("c", two_channels("<1.0.0")))
            .but_not(catalog("c", two_channels("<3.0.0"))),
    ]
}

/// Each command must see what the dependencies of version 2 do to the upgrade.
fn dependencies() -> Vec<Case> {
    let cleat = |major| operator("cleat", major);
    let needing = |major, range| rope(major).needs("cleat", range);
    let requiring = |major, name| {
        let required = json!([{"name": name, "version": "v1", "kind": "Knot"}]);
        rope(major).spec(json!({"customresourcedefinitions": {"required": required}}))
    };
    let taking = |one: Operator, other| one.crd_named("knots", &format!("{other}.example.com"));
    let conflict = || Case::error("dependency-conflict");
    let mut cases = Vec::new();
    for command in [UPGRADE, "validate c", "diff old c"] {
        for (case, first, faulty, mended) in [
            (conflict(), rope(1), vec![needing(2, "1.x"), cleat(1).modes(&["OwnNamespace"])], vec![needing(2, "1.x"), cleat(1).modes(&["AllNamespaces"])]),
            (conflict().beside("stored-version-dropped"), rope(1), vec![needing(2, "1.x"), cleat(1).crd_named("knots", "rope.example.com").versions(&["v2"])], vec![needing(2, "1.x"), cleat(1)]),
            (Case::error("unmet-dependency"), rope(1), vec![requiring(2, "knot.cleat.example.com"), cleat(1)], vec![requiring(2, "knots.cleat.example.com"), cleat(1)]),
            // The head is sound, but the only way to it is not.
            (conflict(), rope(1), vec![needing(2, "1.x"), rope(3), taking(cleat(1), "rope")], vec![needing(2, "1.x"), rope(3), cleat(1)]),
            // Version 2 takes over the API of a dependency that stays installed.
            (conflict().without(&["line"]), needing(1, "1.x"), vec![taking(rope(2), "cleat"), cleat(1)], vec![rope(2), cleat(1)]),
            // Each step moves cleat by only one version, and no version of rope allows the second.
            (conflict(), needing(1, "1.x"), vec![needing(2, "3.x"), cleat(1), cleat(2), cleat(3)], vec![needing(2, "2.x"), cleat(1), cleat(2), cleat(3)]),
        ] {
            let with_first = |others| catalog("c", [vec![first.clone()], others].concat());
            let case = case.setup(catalog("old", [first.clone()])).setup(run(command));
            cases.push(case.given(with_first(faulty)).but_not(with_first(mended)));
        }
    }
    let unserving = |is_served: bool| {
        let mut last = cleat(3).versions(&["v1", "v2"]);
        last.crd["spec"]["versions"][0]["served"] = is_served.into();
        let second = requiring(2, "knots.cleat.example.com").needs("cleat", ">=1.0.0");
        catalog("c", [needing(1, "1.x"), second, cleat(1), cleat(2), last])
    };
    cases.push(conflict().setup(run(UPGRADE)).given(unserving(false)).but_not(unserving(true)));
    cases
}

fn installs() -> Vec<Case> {
    let install = |flags: &str| run(format!("plan c --package rope {flags}"));
    let with_cleat = |cleat: Operator| catalog("c", [rope(1).modes(&["AllNamespaces"]).needs("cleat", "1.x"), cleat]);
    let cleat = || operator("cleat", 1);
    let monitored = rope(1).ships("monitoring.coreos.com/v1", "ServiceMonitor", json!({"spec": {"selector": {}, "endpoints": []}}));
    let requiring = |name| {
        let required = json!([{"name": name, "version": "v1", "kind": "Knot"}]);
        catalog("c", [rope(1).spec(json!({"customresourcedefinitions": {"required": required}})), cleat()])
    };
    let padded = |operator: Operator, bytes| operator.turns(json!({"description": "x".repeat(bytes)}));
    let fixed_in = |namespace| catalog("c", [rope(1).annotation("olm.operatorNamespace", namespace)]);
    let trusting = |bundle| {
        let client = json!({"caBundle": bundle, "service": {"name": "a", "namespace": "b"}});
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
        catalog("c", [rope(1).crd_spec(json!({"conversion": {"strategy": "Webhook", "webhook": webhook}}))])
    };
    let labelled = |key: &str| {
        let mut operator = rope(1);
        operator.csv["metadata"]["labels"] = json!({key: "quay"});
        catalog("c", [operator])
    };
    // The CRD has v1, which it does not serve, and v2.
    let owning = |versions: [&str; 2]| {
        let mut operator = rope(1).versions(&["v1", "v2"]);
        operator.crd["spec"]["versions"][0]["served"] = false.into();
        let owned = versions.map(|version| json!({"name": "knots.rope.example.com", "version": version, "kind": "Knot"}));
        catalog("c", [operator.spec(json!({"customresourcedefinitions": {"owned": owned}}))])
    };
    let mut cases = vec![
        Case::error("taken-for-copy").setup(install("")).given(fixed_in("rope")).but_not(catalog("c", [rope(1)])),
        Case::error("taken-for-copy").given(fixed_in("quay")).but_not(catalog("c", [rope(1)])),
        Case::warning("taken-for-copy").given(fixed_in("rope")).but_not(catalog("c", [rope(1)])),
        Case::warning("taken-for-copy").setup(install("-n quay")).given(fixed_in("quay")).but_not(catalog("c", [rope(1)])),
        Case::error("taken-for-copy").setup(install("")).given(labelled("olm.copiedFrom")).but_not(labelled("copiedFrom")),
        Case::error("invalid-ca-bundle").setup(trusting("Cg==")).given(install("--kube-version 1.31")).but_not(install("--kube-version 1.30")),
        Case::error("invalid-ca-bundle").given(trusting("XG4=")).but_not(trusting("")),
        // OLM waits only for the last entry of a CRD, and opm wants each to be defined.
        Case::error("owned-crd-missing").setup(install("")).given(owning(["v2", "v1"])).but_not(owning(["v1", "v2"])),
        Case::warning("owned-crd-missing").setup(install("")).given(owning(["v0", "v2"])).but_not(owning(["v1", "v2"])),
        Case::error("owned-crd-missing").given(owning(["v0", "v2"])).but_not(owning(["v1", "v2"])),
        Case::error("api-not-served")
            .setup(catalog("c", [monitored.clone()]))
            .given(install("--kube-version 1.34"))
            .but_not(install("--openshift 4.20")),
        Case::warning("api-not-served")
            .setup(catalog("c", [monitored]))
            .given(install(""))
            .but_not(install("--api-versions monitoring.coreos.com/v1")),
        Case::error("min-kube-version")
            .setup(catalog("c", [rope(1).spec(json!({"minKubeVersion": "1.34.0"}))]))
            .given(install("--kube-version 1.33"))
            .but_not(install("--kube-version 1.34")),
        Case::error("unmet-dependency")
            .setup(install(""))
            .given(requiring("knot.cleat.example.com"))
            .but_not(requiring("knots.cleat.example.com")),
        // The resolver sees two APIs here, and the CSVs see one CRD.
        Case::error("dependency-conflict")
            .setup(install(""))
            .beside("stored-version-dropped")
            .given(with_cleat(cleat().crd_named("knots", "rope.example.com").versions(&["v2"])))
            .but_not(with_cleat(cleat().versions(&["v2"]))),
        Case::error("too-large")
            .setup(install(""))
            .given(catalog("c", [padded(rope(1), 800_000).needs("cleat", "1.x"), padded(cleat(), 800_000)]))
            .but_not(catalog("c", [padded(rope(1), 800_000).needs("cleat", "1.x"), cleat()]))
            .without(&["line", "package"]),
        // Only opm minds this, so it does not fail a plan.
        Case::warning("invalid-image")
            .setup(install(""))
            .given(catalog("c", [rope(1).spec(json!({"relatedImages": [{"name": "a", "image": "A B"}]}))]))
            .but_not(catalog("c", [rope(1)])),
    ];
    for command in ["plan c --package rope", "validate c"] {
        for faulty in [cleat().modes(&["OwnNamespace"]), cleat().crd_named("knots", "rope.example.com")] {
            let case = Case::error("dependency-conflict").setup(run(command));
            cases.push(case.given(with_cleat(faulty)).but_not(with_cleat(cleat())));
        }
    }
    cases
}
