use std::{collections::VecDeque, sync::Arc};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    catalog::{Catalog, Member},
    index::Index,
    testing,
};

fn api(kind: &str) -> Value {
    json!({"group": "sea.example", "version": "v1", "kind": kind})
}

fn provides(kind: &str) -> Value {
    json!({"type": "olm.gvk", "value": api(kind)})
}

fn needs_api(kind: &str) -> Value {
    json!({"type": "olm.gvk.required", "value": api(kind)})
}

fn needs(package: &str, range: &str) -> Value {
    json!({"type": "olm.package.required", "value": {"packageName": package, "versionRange": range}})
}

fn constraint(value: Value) -> Value {
    json!({"type": "olm.constraint", "value": value})
}

/// A package whose default channel, `stable`, has the versions 1, 2 and so on with these properties.
/// The name of version 1 of `a` is `a1`.
fn package(name: &str, versions: &[Vec<Value>]) -> Vec<Value> {
    let mut blobs =
        vec![json!({"schema": "olm.package", "name": name, "defaultChannel": "stable"})];
    let mut entries = Vec::new();
    for (properties, major) in versions.iter().zip(1..) {
        let own = json!({"packageName": name, "version": format!("{major}.0.0")});
        let properties = [
            vec![json!({"type": "olm.package", "value": own})],
            properties.clone(),
        ]
        .concat();
        let bundle = format!("{name}{major}");
        entries.push(json!({"name": bundle, "replaces": format!("{name}{}", major - 1)}));
        blobs.push(json!({"schema": "olm.bundle", "package": name, "name": bundle, "image": "a/b", "properties": properties}));
    }
    blobs.push(channel(name, "stable", entries.into()));
    blobs
}

fn channel(package: &str, name: &str, entries: Value) -> Value {
    json!({"schema": "olm.channel", "package": package, "name": name, "entries": entries})
}

fn index(packages: &[Vec<Value>]) -> Arc<Index> {
    testing::index_of(packages.concat())
}

fn subscription(package: &str) -> Subscription {
    Subscription {
        package: package.to_owned(),
        catalog: Some(0),
        channel: Some("stable".to_owned()),
        ..Subscription::default()
    }
}

/// The names of the picks, or the code and the message of the conflict.
fn answer(catalogs: &Catalogs, installed: &[Operator], subscriptions: &[Subscription]) -> String {
    let question = Question {
        installed,
        subscriptions,
        ..Question::default()
    };
    match Resolver::new(catalogs).resolve(&question) {
        Ok(Ok(picks)) => {
            Vec::from_iter(picks.iter().map(|pick| &*pick.offer.bundle().name)).join(" ")
        }
        Ok(Err(conflict)) => format!("{}: {}", conflict.finding.code, conflict.finding.message),
        Err(error) => error.to_string(),
    }
}

/// What a new Subscription to `a` installs.
fn install(packages: &[Vec<Value>]) -> String {
    answer(
        &Catalogs::only(&*index(packages)),
        &[],
        &[subscription("a")],
    )
}

fn running(index: &Index, name: &str) -> Operator {
    let package = name.trim_end_matches(char::is_numeric);
    Operator::of_bundle(
        package,
        index.find_package(package).unwrap().bundle(name).unwrap(),
    )
}

#[test]
fn default_channels_come_first_and_heads_first_in_each() {
    let tide = [vec![provides("Tide")], vec![provides("Tide")]];
    let beta = vec![channel("a", "beta", json!([{"name": "a1"}]))];
    let index = index(&[package("b", &tide), package("a", &tide), beta]);
    let catalogs = Catalogs::only(&*index);
    let wanted = Requirement::Api(serde_json::from_value(api("Tide")).unwrap());
    let providers = Resolver::new(&catalogs).providers(&wanted).unwrap();
    let named = |offer: &Offer| format!("{}/{}", offer.channel().name, offer.bundle().name);
    assert_eq!(
        Vec::from_iter(providers.iter().map(named)),
        [
            "stable/a2",
            "stable/a1",
            "stable/b2",
            "stable/b1",
            "beta/a1"
        ]
    );
}

#[test]
fn a_provider_comes_from_the_own_catalog_and_else_by_priority() {
    let with_provider = |name| index(&[package(name, &[vec![provides("Tide")]])]);
    let root = package("a", &[vec![needs_api("Tide")]]);
    let (low, high) = (with_provider("low"), with_provider("high"));
    let alone = index(std::slice::from_ref(&root));
    let with_own = index(&[root, package("own", &[vec![provides("Tide")]])]);
    for (own, expected) in [(&alone, "a1 high1"), (&with_own, "a1 own1")] {
        let members = [(&**own, -9), (&*low, 1), (&*high, 2)].map(|(catalog, priority)| Member {
            name: String::new(),
            priority,
            is_global: false,
            catalog,
        });
        let wanted = Subscription {
            catalog: Some(2),
            ..subscription("a")
        };
        assert_eq!(
            answer(&Catalogs::new(members.into()), &[], &[wanted]),
            expected
        );
    }
}

#[test]
fn an_older_version_is_taken_if_the_head_cannot_be() {
    let b = package("b", &[vec![], vec![needs("absent", "1.x")]]);
    assert_eq!(
        install(&[package("a", &[vec![needs("b", ">=1.0.0")]]), b]),
        "a1 b1"
    );
    let deprecated = json!({"type": "olm.deprecated", "value": {}});
    assert_eq!(install(&[package("a", &[vec![], vec![deprecated]])]), "a1");
}

#[test]
fn all_parts_of_a_constraint_apply_to_one_bundle() {
    let label = json!({"type": "olm.label", "value": {"label": "red"}});
    let rule = "properties.exists(p, p.type == 'olm.label')";
    let with = |requirement: Value| {
        let b = package(
            "b",
            &[
                vec![provides("Tide"), provides("Wind")],
                vec![provides("Tide")],
            ],
        );
        let c = package("c", &[vec![provides("Fog"), label.clone()]]);
        install(&[package("a", &[vec![requirement]]), b, c])
    };
    let of = |key: &str, parts: Value| json!({key: {"constraints": parts}});
    let [tide, wind, fog] = ["Tide", "Wind", "Fog"].map(|kind| json!({"gvk": api(kind)}));
    assert_eq!(with(constraint(of("all", json!([tide, wind])))), "a1 b1");
    assert_eq!(with(constraint(of("any", json!([fog, wind])))), "a1 b1");
    assert_eq!(
        with(constraint(of(
            "all",
            json!([tide, of("not", json!([wind]))])
        ))),
        "a1 b2"
    );
    // The bundle that states it has no such API, and so meets it by itself.
    assert_eq!(with(constraint(of("not", json!([tide])))), "a1");
    assert_eq!(with(constraint(json!({"cel": {"rule": rule}}))), "a1 c1");
    assert_eq!(
        with(json!({"type": "olm.label.required", "value": {"label": "red"}})),
        "a1 c1"
    );

    let mut both = of("all", json!([tide, fog]));
    both["failureMessage"] = "needs weather".into();
    assert_eq!(
        with(constraint(both)),
        "unmet-dependency: a1 requires one bundle with all of (the API sea.example/v1/Tide, \
         the API sea.example/v1/Fog) (\"needs weather\"), which no catalog offers"
    );
}

#[test]
fn a_conflict_names_only_the_rules_that_cause_it() {
    let a = package(
        "a",
        &[vec![
            needs("d", "1.x"),
            needs("b", "1.x"),
            needs("c", ">=2.0.0"),
        ]],
    );
    let b = package("b", &[vec![needs("c", "<2.0.0")]]);
    let (c, d) = (package("c", &vec![vec![]; 6]), package("d", &[vec![]]));
    assert_eq!(
        install(&[a, b, c.clone(), d]),
        "dependency-conflict: a1 requires package b 1.x, which only b1 meets; \
         a1 requires package c >=2.0.0, which only c6, c5 and 3 more meet; \
         b1 requires package c <2.0.0, which only c1 meets; only one version of c can be installed"
    );
    assert_eq!(
        install(&[package("a", &[vec![needs("c", "9.x")]]), c]),
        "unmet-dependency: a1 requires package c 9.x, which no catalog offers (OLM can choose 6.0.0, 5.0.0 or 4 more)"
    );
}

#[test]
fn a_range_that_does_not_parse_stops_even_a_version_that_does_not_have_it() {
    let found = install(&[package("a", &[vec![needs("b", "^1")], vec![]])]);
    assert!(
        found.starts_with("invalid-dependency: a1 requires package b ^1"),
        "{found}"
    );
}

#[test]
fn what_is_installed_is_used_and_respected() {
    let tide = || vec![provides("Tide")];
    let a = package("a", &[vec![needs_api("Tide"), needs("c", "<3.0.0")]]);
    let index = index(&[
        a,
        package("b", &[tide()]),
        package("c", &[vec![], vec![], vec![]]),
        package("z", &[tide()]),
    ]);
    let catalogs = Catalogs::only(&*index);
    let [a1, c2, z1] = ["a1", "c2", "z1"].map(|name| running(&index, name));
    let at = |name: &str| Subscription {
        installed: Some(name.to_owned()),
        ..subscription(&name[..1])
    };

    assert_eq!(
        answer(&catalogs, std::slice::from_ref(&z1), &[subscription("a")]),
        "a1 c2"
    );
    assert_eq!(
        answer(&catalogs, std::slice::from_ref(&c2), &[at("c2")]),
        "c3"
    );
    assert_eq!(
        answer(&catalogs, &[a1, c2, z1.clone()], &[at("c2"), at("a1")]),
        ""
    );
    assert_eq!(
        answer(&catalogs, &[z1], &[subscription("b")]),
        "orphan-csv: the Subscription to b takes b1; z1 is installed without a Subscription, so it stays; \
         b and z each provide the API sea.example/v1/Tide, which only one operator may"
    );
}

#[test]
fn a_skipped_bundle_is_installed_only_by_name_and_does_not_end_the_chain() {
    let mut b = package("b", &[vec![], vec![], vec![]]);
    b.last_mut().unwrap()["entries"][2]["skips"] = json!(["b2"]);
    let index = index(&[package("a", &[vec![needs("b", "<3.0.0")]]), b]);
    let catalogs = Catalogs::only(&*index);
    assert_eq!(answer(&catalogs, &[], &[subscription("a")]), "a1 b1");
    let by_name = Subscription {
        starting_csv: Some("b2".to_owned()),
        ..subscription("b")
    };
    assert_eq!(answer(&catalogs, &[], &[by_name]), "b2");
}

/// Each of `count` packages must take one of `count - 1` APIs, which no solver refutes quickly.
#[test]
fn a_puzzle_is_refused_and_a_small_one_is_solved() {
    let puzzle = |count: usize| {
        let names = Vec::from_iter((0..count).map(|place| format!("p{place}-")));
        let holes = Vec::from_iter((1..count).map(|hole| vec![provides(&format!("Hole{hole}"))]));
        let mut packages = Vec::from_iter(names.iter().map(|name| package(name, &holes)));
        packages.push(package(
            "a",
            &[names.iter().map(|name| needs(name, ">0.0.0")).collect()],
        ));
        install(&packages)
    };
    assert!(puzzle(5).ends_with("more rules play a part"));
    assert_eq!(puzzle(16), Error::TooHard.to_string());
}

#[test]
fn hard_work_adds_up_across_questions_and_plain_work_does_not() {
    let first = Effort::default();
    assert!((0..100).all(|_| first.of_next_question().spend(500_000).is_ok()));
    let hard = |_| first.of_next_question().spend(4_000_000).is_ok();
    assert_eq!([1, 2, 3].map(hard), [true, true, false]);
}

/// A bundle of a random catalog: the API that it provides, and its requirements. Each of those is a
/// package and the highest version of it that will do, or else an API.
type Drawn = (Option<usize>, Vec<Result<(usize, usize), usize>>);

/// Tries OLM's choices one by one, and goes back when they lead nowhere.
fn by_trial(
    packages: &[Vec<Drawn>],
    chosen: Vec<(usize, usize)>,
    mut open: VecDeque<Result<(usize, usize), usize>>,
) -> Option<Vec<(usize, usize)>> {
    let Some(requirement) = open.pop_front() else {
        return Some(chosen);
    };
    let api_of = |(package, version): (usize, usize)| packages[package][version].0;
    let meets = |bundle: &(usize, usize)| match requirement {
        Ok((package, highest)) => bundle.0 == package && bundle.1 <= highest,
        Err(api) => api_of(*bundle) == Some(api),
    };
    if chosen.iter().any(meets) {
        return by_trial(packages, chosen, open);
    }
    let all = (0..packages.len()).flat_map(|package| {
        (0..packages[package].len())
            .rev()
            .map(move |version| (package, version))
    });
    all.filter(meets).find_map(|bundle| {
        let clashes = |other: &(usize, usize)| {
            other.0 == bundle.0 || (api_of(bundle).is_some() && api_of(*other) == api_of(bundle))
        };
        let open = open
            .iter()
            .chain(&packages[bundle.0][bundle.1].1)
            .copied()
            .collect();
        (!chosen.iter().any(clashes))
            .then(|| by_trial(packages, [&chosen[..], &[bundle]].concat(), open))?
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..testing::seeded() })]

    #[test]
    fn the_solver_picks_what_trying_each_choice_in_turn_does(
        packages in prop::collection::vec(prop::collection::vec(
            (prop::option::of(0..3usize), prop::collection::vec(prop::result::maybe_ok((0..4usize, 0..3usize), 0..3usize), 0..3)),
            1..4,
        ), 4),
    ) {
        let name = |package: usize| ["a", "b", "c", "d"][package];
        let properties = |(api, requirements): &Drawn| {
            let stated = requirements.iter().map(|requirement| match requirement {
                Ok((package, highest)) => needs(name(*package), &format!("<={}.0.0", highest + 1)),
                Err(api) => needs_api(&format!("Api{api}")),
            });
            stated.chain(api.map(|api| provides(&format!("Api{api}")))).collect()
        };
        let written = packages.iter().enumerate().map(|(place, versions)| package(name(place), &Vec::from_iter(versions.iter().map(properties))));
        let found = install(&Vec::from_iter(written));
        match by_trial(&packages, Vec::new(), [Ok((0, 9))].into()) {
            Some(chosen) => {
                let names = chosen.iter().map(|(package, version)| format!("{}{}", name(*package), version + 1));
                prop_assert_eq!(found, Vec::from_iter(names).join(" "));
            }
            None => prop_assert!(found.contains(" require"), "{found}"),
        }
    }
}
