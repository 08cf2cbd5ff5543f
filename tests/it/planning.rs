//! What `plan` shows, and how the other commands use its resolver and its hops. `codes/` has each finding.

use serde_json::{Value, json};

use crate::support::{
    Desk, Registry,
    api_server::{ApiServer, NAMESPACE, object},
    codes,
    olm_objects::{condition, group},
    operators::{Operator, operator, rope},
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The bundles of each step, as `a b | c`.
fn steps(plan: &Value) -> String {
    let names = |step: &Value| {
        let bundles = step["bundles"].as_array().unwrap().iter();
        Vec::from_iter(bundles.map(|bundle| bundle["name"].as_str().unwrap())).join(" ")
    };
    Vec::from_iter(plan["steps"].as_array().unwrap().iter().map(names)).join(" | ")
}

/// Version 2 gains rights and a dependency, and version 3 cannot be upgraded to.
fn growing() -> [Operator; 4] {
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "Group", "name": "crew"}]});
    let second = |major| {
        let widened = rope(major).rights("permissions", "pods", &["get", "delete"]);
        widened
            .rights("clusterPermissions", "secrets", &["list"])
            .needs("cleat", "1.x")
            .versions(&["v1", "v2"])
    };
    [
        rope(1).ships("v1", "ConfigMap", json!({})),
        second(2).ships(RBAC, "ClusterRoleBinding", binding),
        second(3)
            .deployment("rope", "chain")
            .spec(json!({"minKubeVersion": "1.30.0"})),
        operator("cleat", 1),
    ]
}

#[test]
fn a_plan_shows_each_change_and_each_right_gained() {
    let desk = Desk::new();
    desk.catalog("new", &growing());
    desk.catalog("old", &growing()[..1]);
    let mut transcript = String::new();
    for line in [
        "plan new --package rope --from 1.0.0",
        "plan new --package rope --from 2.0.0 -o json",
        "diff old new -o markdown",
    ] {
        let outcome = desk.run(line);
        assert_eq!(outcome.code, Some(1));
        transcript += &format!("$ olmcat {line}\n{}{}\n", outcome.stdout, outcome.stderr);
    }
    insta::assert_snapshot!(transcript);
}

#[test]
fn an_index_gives_the_same_plan_as_its_sources() {
    let desk = Desk::new();
    desk.catalog("c", &growing());
    desk.ok("index c --out c.db");
    let [from_files, from_index] = ["c", "c.db"]
        .map(|source| desk.json(&format!("plan {source} --package rope --from 1.0.0")));
    assert_eq!(steps(&from_files), "rope.v2.0.0 cleat.v1.0.0 | rope.v3.0.0");
    assert_eq!(from_files["steps"], from_index["steps"]);
    assert_eq!(codes(&from_files), codes(&from_index));
}

#[test]
fn an_install_is_one_step_and_a_wrong_name_is_none() {
    let desk = Desk::new();
    desk.catalog("c", &growing());
    let plan = |flags: &str| desk.json(&format!("plan c {flags}"));
    assert_eq!(steps(&plan("--package rope")), "rope.v3.0.0 cleat.v1.0.0");
    assert_eq!(
        steps(&plan("--package rope --version rope.v1.0.0")),
        "rope.v1.0.0"
    );
    assert_eq!(
        plan("--package rope --from 3.0.0"),
        json!({"steps": [], "findings": []})
    );
    let allowed = plan("--package rope --from 2.0.0 --allow immutable-field-changed");
    assert_eq!(allowed["steps"][0]["fails"], false);
    for (flags, code) in [
        ("--package rop", "error unknown-package"),
        ("--package rope --channel fast", "error unknown-channel"),
        (
            "--package rope --version 9.0.0",
            "error unknown-starting-csv",
        ),
    ] {
        let refused = plan(flags);
        assert_eq!(
            (steps(&refused), codes(&refused)),
            (String::new(), vec![code.to_owned()])
        );
    }
    for flags in [
        "",
        "--package rope --from 1.0.0 --version 2.0.0",
        "--package rope --context a",
        "--package rope --from=",
    ] {
        assert_eq!(
            desk.run(&format!("plan c {flags}")).code,
            Some(2),
            "{flags}"
        );
    }
}

#[test]
fn what_reading_leaves_out_is_named_and_the_rest_is_planned() {
    let desk = Desk::new();
    desk.catalog("c", &[rope(1), rope(2)]);
    desk.write("c/rope/2/manifests/crd.json", "{");
    let plan = desk.json("plan c --package rope");
    assert_eq!(steps(&plan), "rope.v1.0.0");
    assert_eq!(codes(&plan), ["error syntax"]);
}

#[test]
fn further_catalogs_are_asked_in_the_order_given() {
    let desk = Desk::new();
    desk.catalog("own", &[rope(1).needs("cleat", ">=1.0.0")]);
    desk.catalog("one", &[operator("cleat", 1)]);
    desk.catalog("two", &[operator("cleat", 1), operator("cleat", 2)]);
    let plan = |flags: &str| steps(&desk.json(&format!("plan own --package rope {flags}")));
    assert_eq!(plan(""), "");
    assert_eq!(
        plan("--catalog one --catalog two"),
        "rope.v1.0.0 cleat.v1.0.0"
    );
    assert_eq!(
        plan("--catalog b=two --catalog a=one"),
        "rope.v1.0.0 cleat.v2.0.0"
    );
}

#[test]
fn a_dependency_counts_as_installed_even_if_another_has_left_the_catalog() {
    let desk = Desk::new();
    let first = rope(1).needs("cleat", "1.x").needs("winch", "1.x");
    let winch = operator("winch", 2).spec(json!({"replaces": null}));
    desk.catalog(
        "c",
        &[
            first,
            rope(2).needs("cleat", "1.x"),
            operator("cleat", 1),
            winch,
        ],
    );
    assert_eq!(
        steps(&desk.json("plan c --package rope --from 1.0.0")),
        "rope.v2.0.0"
    );
}

#[test]
fn path_and_filters_go_where_the_resolver_does() {
    let desk = Desk::new();
    let head = |package| {
        rope(3)
            .annotation("olm.skipRange", "<3.0.0")
            .needs(package, "9.x")
    };
    let cleats = [
        operator("cleat", 1),
        operator("cleat", 2).crd_named("knots", "rope.example.com"),
    ];
    desk.catalog(
        "c",
        &[
            &[rope(1), rope(2).needs("cleat", ">=1.0.0"), head("cleat")],
            &cleats[..],
        ]
        .concat(),
    );

    let path = desk.json("path c --package rope --from 1.0.0");
    assert_eq!(
        path["steps"],
        json!([{"name": "rope.v2.0.0", "version": "2.0.0", "via": "replaces"}])
    );
    assert!(
        path["problem"]
            .as_str()
            .unwrap()
            .contains("requires package cleat 9.x"),
        "{path}"
    );
    // A package that the sources lack altogether is most likely in another catalog.
    desk.catalog("own", &[rope(1), rope(2), head("absent")]);
    let hopeful = desk.run("path own --package rope --from 1.0.0 -o json");
    assert_eq!(
        (hopeful.code, &hopeful.json()["steps"][0]["via"]),
        (Some(0), &json!("skipRange"))
    );
    assert!(hopeful.stderr.contains("requires package absent"));

    // The head of cleat owns rope's API, so OLM takes the version before it.
    desk.ok("render c --package rope@2.0.0 --heads --out part");
    assert_eq!(
        steps(&desk.json("plan part --package rope")),
        "rope.v2.0.0 cleat.v1.0.0"
    );
}

#[test]
fn diff_finds_a_dependency_that_another_package_has_lost() {
    let desk = Desk::new();
    let cleat = |major| {
        operator("cleat", major)
            .spec(json!({"replaces": null}))
            .annotation("olm.skipRange", "<2.0.0")
    };
    desk.catalog(
        "old",
        &[rope(1).needs("cleat", "1.x"), operator("cleat", 1)],
    );
    desk.catalog("c", &[rope(1).needs("cleat", "1.x"), cleat(2)]);
    assert_eq!(desk.codes("diff old c"), ["warning unmet-dependency"]);
    assert_eq!(desk.codes("diff c c"), [""; 0]);

    // An old conflict stays old when the dependency gets a new version.
    let app = rope(1).modes(&["AllNamespaces"]).needs("cleat", ">=1.0.0");
    let own = |major| operator("cleat", major).modes(&["OwnNamespace"]);
    desk.catalog("old", &[app.clone(), own(1)]);
    desk.catalog("c", &[app, own(1), own(2)]);
    assert_eq!(desk.codes("validate c"), ["error dependency-conflict"]);
    assert_eq!(desk.codes("diff old c"), [""; 0]);

    // It is new when its bundle, which nobody had to install, becomes a head.
    let first = rope(1).modes(&["AllNamespaces"]).needs("cleat", "1.x");
    desk.catalog("old", &[first.clone(), rope(2), own(1)]);
    desk.catalog("c", &[first.channels("stable,long"), rope(2), own(1)]);
    assert_eq!(desk.codes("validate old"), ["warning dependency-conflict"]);
    assert_eq!(desk.codes("diff old c"), ["error dependency-conflict"]);
}

#[test]
fn markdown_keeps_a_catalogs_text_as_text() {
    let desk = Desk::new();
    let hostile = "```<img src=x> @crew [a](b)";
    desk.catalog(
        "c",
        &[rope(1)
            .rights("permissions", hostile, &["get"])
            .spec(json!({"minKubeVersion": hostile}))],
    );
    let markdown = desk.run("plan c --package rope -o markdown").stdout;
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&markdown));
    let (block, rest) = html.split_once("</pre>").unwrap();
    assert!(block.contains("get on ```&lt;img"), "{html}");
    assert!(
        rest.contains("```&lt;img src=x&gt; @\u{2060}crew [a](b)"),
        "{html}"
    );
}

#[test]
fn pulling_shows_what_only_the_images_hold() {
    let desk = Desk::new();
    let registry = Registry::start();
    let second = rope(2).deployment("rope", "chain").versions(&["v2"]);
    desk.catalog("c", &[rope(1), second]);
    desk.binary("olmcat", 62, 1);
    let address = &registry.address;
    desk.ok(&format!(
        "image c --binary olmcat --plain-http --bundle-image {address}/{{package}}:{{version}} --to oci:catalog"
    ));
    desk.ok("render oci:catalog --encoding csv-metadata --out new");
    desk.ok("render new --package rope@1.0.0 --out old");
    for command in ["plan new --package rope --from 1.0.0", "diff old new"] {
        let guessed = desk.codes(command);
        assert_eq!(
            guessed,
            ["warning stored-version-dropped", "warning not-checked"]
        );
        let pulled = desk.codes(&format!("{command} --pull --plain-http"));
        assert_eq!(
            pulled,
            [
                "error immutable-field-changed",
                "error stored-version-dropped"
            ]
        );
    }
}

#[test]
fn a_cluster_is_planned_from_what_it_runs() {
    let desk = Desk::new();
    let cluster = ApiServer::start(&desk);
    cluster.put(object("Namespace", NAMESPACE, json!({})));
    cluster.put(group(json!({})));
    let installed = [rope(1).installed(), operator("cleat", 1).installed()].concat();
    installed.into_iter().for_each(|one| cluster.put(one));
    // The catalog need not hold what is installed.
    let cleats = [operator("cleat", 2), operator("cleat", 3)];
    desk.catalog(
        "c",
        &[
            &[rope(2).needs("cleat", "<3.0.0"), operator("winch", 1)],
            &cleats[..],
        ]
        .concat(),
    );
    let plan = |flags: &str| {
        desk.json(&format!(
            "plan c --cluster --kubeconfig kubeconfig {flags} --allow replaces-missing"
        ))
    };

    let all = plan("");
    assert_eq!(steps(&all), "rope.v2.0.0 cleat.v2.0.0");
    assert_eq!(all["steps"][0]["namespace"], NAMESPACE);
    assert_eq!(codes(&all), ["warning dependency-conflict"]);
    let change = &all["steps"][0]["bundles"][0]["changes"][0];
    assert_eq!(change["detail"], "example.com/rope:1 -> example.com/rope:2");
    assert!(
        cluster
            .take_writes()
            .contains(&"try to update deployments".to_owned())
    );
    assert_eq!(
        codes(&plan("--package cleat")),
        ["error dependency-conflict"]
    );

    let fresh = plan("--package winch");
    assert_eq!(
        (steps(&fresh), &fresh["steps"][0]["namespace"]),
        ("winch.v1.0.0".to_owned(), &json!("winch"))
    );
    assert_eq!(codes(&fresh), ["warning no-operator-group"]);
}

#[test]
fn doctor_asks_the_resolver_where_it_has_the_catalog() {
    let desk = Desk::new();
    desk.catalog(
        "c",
        &[
            rope(1).needs("cleat", "1.x"),
            operator("cleat", 1).crd_named("knots", "rope.example.com"),
        ],
    );
    let clauses = "constraints not satisfiable: bundle rope.v1.0.0 requires an operator with package: cleat, \
        a/b/stable/rope.v1.0.0 and a/b/stable/cleat.v1.0.0 provide Knot (rope.example.com/v1)";
    let mut subscription = object(
        "Subscription",
        "rope",
        condition("ResolutionFailed", clauses),
    );
    subscription["spec"] = json!({"name": "rope", "source": "ours", "sourceNamespace": "olm"});
    desk.write("saved.json", subscription.to_string());
    assert_eq!(
        desk.codes("doctor -f saved.json"),
        ["error resolution-failed"]
    );
    desk.fails(
        "doctor -f saved.json --catalog c",
        "cleat and rope each provide the API",
    );
}

#[test]
fn subscribe_demands_the_namespaces_that_olm_does() {
    let desk = Desk::new();
    desk.catalog("c", &[rope(1).annotation("olm.operatorNamespace", "quay")]);
    desk.fails(
        "subscribe c --package rope --address a:1",
        "only in the namespace \"quay\"",
    );
    desk.ok("subscribe c --package rope --address a:1 -n quay");

    desk.catalog("c", &[rope(1).modes(&["MultiNamespace"])]);
    for (watched, missing) in [
        ("b", "SingleNamespace"),
        ("a --watch-namespace b", "OwnNamespace"),
    ] {
        let flags = format!("c --package rope -n a --watch-namespace {watched}");
        desk.fails(&format!("subscribe {flags} --address a:1"), missing);
        desk.ok(&format!("manifests {flags}"));
    }
    desk.ok(
        "subscribe c --package rope -n a --watch-namespace b --watch-namespace c --address a:1",
    );
}

#[test]
fn what_an_upgrade_adds_to_the_view_role_is_a_gain_and_an_unbound_role_is_none() {
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]);
    let gains = |labels: Value| {
        let role = json!({"metadata": {"labels": labels}, "rules": rules});
        let desk = Desk::new();
        desk.catalog("c", &[rope(1), rope(2).ships(RBAC, "ClusterRole", role)]);
        desk.json("plan c --package rope --from 1.0.0")["steps"][0]["bundles"][0]["rights"].take()
    };
    assert_eq!(gains(json!({})), json!([]));
    let gained = gains(json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"}));
    assert_eq!(gained[0]["subject"], "holders of the role view");
    assert_eq!(gained[0]["scope"], "whereBound");
    assert_eq!(gained[0]["sensitive"], true);
}

#[test]
fn the_namespaces_to_watch_decide_the_install_mode() {
    let desk = Desk::new();
    desk.catalog("c", &[rope(1).modes(&["SingleNamespace"])]);
    let gate = "--olm-v1 --feature-gate SingleOwnNamespaceInstallSupport";
    for (flags, mode, verdict) in [
        ("", "OwnNamespace", "fails"),
        ("--watch-namespace rope", "OwnNamespace", "fails"),
        ("--watch-namespace deck", "SingleNamespace", "safe"),
        (
            &format!("--watch-namespace deck {gate}"),
            "SingleNamespace",
            "safe",
        ),
    ] {
        let step = &desk.json(&format!("plan c --package rope {flags}"))["steps"][0];
        assert_eq!(
            [&step["installMode"], &step["verdict"]],
            [mode, verdict],
            "{flags}"
        );
    }
}

#[test]
fn the_empty_fields_that_olm_writes_into_a_csv_are_no_change() {
    let desk = Desk::new();
    let old = "c/lighthouse/1.0.0/manifests/csv.yaml";
    desk.edit(
        old,
        "          selector:",
        "          strategy: {}\n          selector:",
    );
    desk.edit(
        old,
        "name: manager",
        "name: manager\n                resources: {}",
    );
    let changes = || {
        let mut plan = desk.json("plan c --package lighthouse --from 1.0.0");
        plan["steps"][0]["bundles"][0]["changes"].take()
    };
    assert_eq!(changes(), json!([]));
    desk.edit(old, "strategy: {}", "strategy: {type: Recreate}");
    assert_eq!(changes()[0]["detail"], "spec.strategy");
}

#[test]
fn a_right_is_gained_even_if_another_account_had_it() {
    let binding = |namespace, name| {
        let subject = json!({"kind": "ServiceAccount", "namespace": namespace, "name": name});
        json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [subject]})
    };
    let desk = Desk::new();
    let old = rope(1).ships(RBAC, "ClusterRoleBinding", binding("rope", "rope"));
    let new = rope(2).ships(RBAC, "ClusterRoleBinding", binding("default", "default"));
    desk.catalog("c", &[old, new]);
    let plan = desk.run("plan c --package rope --from 1.0.0").stdout;
    let gain = "! all that the role cluster-admin allows, for the ServiceAccount default/default";
    assert!(plan.contains(gain), "{plan}");
}

#[test]
fn a_bound_role_has_the_rules_of_those_that_it_gathers() {
    let whole = json!({"metadata": {"name": "whole"}, "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part": "yes"}}]}});
    let subject = json!({"kind": "ServiceAccount", "name": "rope"});
    let binding =
        json!({"roleRef": {"kind": "ClusterRole", "name": "whole"}, "subjects": [subject]});
    for (label, is_granted) in [("yes", true), ("no", false)] {
        let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]);
        let part = json!({"metadata": {"name": "part", "labels": {"part": label}}, "rules": rules});
        let shipped = rope(1)
            .ships(RBAC, "ClusterRole", whole.clone())
            .ships(RBAC, "ClusterRole", part)
            .ships(RBAC, "ClusterRoleBinding", binding.clone());
        let desk = Desk::new();
        desk.catalog("c", &[shipped]);
        let plan = desk.run("plan c --package rope").stdout;
        assert_eq!(plan.contains("! get on secrets\n"), is_granted, "{plan}");
    }
}
