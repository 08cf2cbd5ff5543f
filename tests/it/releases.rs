//! A repository that has a catalog for each OpenShift release, and its history in git.

use serde_json::json;

use crate::support::{
    Desk, codes,
    operators::{Operator, operator, rope},
};

/// Writes a catalog for each of two releases. Only the later one can run rope 2.
fn repository(desk: &Desk, operators: &[Operator]) {
    desk.catalog("repo/operators", operators);
    for release in ["4.16", "4.17"] {
        desk.ok(&format!(
            "render repo/operators --out repo/catalogs/v{release}"
        ));
    }
}

#[test]
fn each_catalog_of_a_repository_is_judged_by_its_release() {
    let desk = Desk::new();
    repository(
        &desk,
        &[rope(1), rope(2).spec(json!({"minKubeVersion": "1.30.0"}))],
    );
    for sources in [
        "repo",
        "repo/catalogs",
        "repo/catalogs/v4.16 repo/catalogs/v4.17",
        "repo/catalogs/v4.16",
    ] {
        let report = desk.json(&format!("validate {sources}"));
        assert_eq!(codes(&report), ["error min-kube-version"], "{sources}");
        assert!(
            report["findings"][0]["file"]
                .as_str()
                .unwrap()
                .starts_with("repo/catalogs/v4.16/")
        );
    }
    desk.ok("validate repo --openshift 4.17");
    desk.ok("plan repo --package rope --openshift 4.17");
    desk.fails(
        "plan repo --package rope --openshift 4.16",
        "min-kube-version",
    );
    desk.fails("plan repo --package rope", "name one of their folders");
    desk.ok("diff repo/catalogs/v4.16 repo/catalogs/v4.17");

    // Bundle folders may have such names too.
    desk.copy("repo/operators/rope/1", "versions/v4.16");
    desk.copy("repo/operators/rope/2", "versions/v4.17");
    assert_eq!(desk.codes("validate versions"), [""; 0]);
}

#[test]
fn diff_takes_its_old_side_from_git() {
    let desk = Desk::new();
    repository(&desk, &[rope(1)]);
    let commit = "git init -q && git add repo && git -c user.name=a -c user.email=a@example.com commit -qm a";
    assert_eq!(desk.shell(commit).code, Some(0));
    let diff = |sources: &str| {
        desk.shell(&format!("$0 diff --since HEAD {sources} -o json"))
            .json()
    };
    assert_eq!(
        diff("repo"),
        json!({"changes": [], "upgrades": [], "findings": []})
    );

    desk.catalog("next", &[rope(1), rope(2).deployment("rope", "chain")]);
    desk.ok("render next --out repo/catalogs/v4.17 --force");
    let report = diff("repo");
    assert_eq!(codes(&report), ["error immutable-field-changed"]);
    assert!(report["findings"][0]["line"].is_number());
    let upgrade = &report["upgrades"][0];
    assert_eq!(
        (&upgrade["openshift"], &upgrade["to"]),
        (&json!("4.17"), &json!("rope.v2.0.0"))
    );
    assert_eq!(diff("next")["changes"][0]["change"], "added");
    assert_eq!(desk.run("diff repo").code, Some(2));
}

#[test]
fn a_source_beside_the_repository_is_a_part_of_each_catalog() {
    let desk = Desk::new();
    repository(&desk, &[rope(1).needs("cleat", "1.x")]);
    desk.catalog(
        "more",
        &[operator("cleat", 1).spec(json!({"replaces": "cleat.v0.1.0"}))],
    );
    let found = desk.codes("validate repo/catalogs more");
    assert_eq!(found, ["warning replaces-missing"]);
    desk.ok("plan repo/catalogs more --package rope --kube-version 1.29");
    desk.fails(
        "plan repo/catalogs --package rope --kube-version 1.29",
        "unmet-dependency",
    );
}

#[test]
fn diff_compares_each_release_with_its_like() {
    let desk = Desk::new();
    repository(&desk, &[rope(1)]);
    desk.ok("index repo/catalogs/v4.16 --out published.db");
    assert_eq!(desk.run("diff published.db repo").code, Some(2));

    desk.remove("repo/catalogs/v4.17");
    desk.copy("repo", "old");
    desk.catalog("next", &[rope(1), rope(2).deployment("rope", "chain")]);
    desk.ok("render next --out repo/catalogs/v4.16 --force");
    for command in [
        "diff old repo",
        "diff published.db repo",
        "plan repo --package rope --from 1.0.0",
    ] {
        assert_eq!(
            desk.codes(command),
            ["error immutable-field-changed"],
            "{command}"
        );
    }
}
