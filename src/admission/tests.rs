//! A table's paths are text, so a slip in one would turn its rules off without a word.

use k8s_openapi::api::{
    apps::v1::DeploymentSpec,
    core::v1::{PodSpec, Service, ServiceAccount},
    networking::v1::NetworkPolicy,
    policy::v1::PodDisruptionBudget,
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
    scheduling::v1::PriorityClass,
};
use serde::de::DeserializeOwned;

use super::{table::*, *};
use crate::{json, kube};

/// Every path that the table names, from the top of the object, without alternatives.
fn paths(table: Table, above: &[&'static str], found: &mut Vec<Vec<&'static str>>) {
    for (path, rules) in table {
        let mut places = vec![above.to_vec()];
        for step in path.split_terminator('.') {
            let longer = |place: &Vec<_>| {
                step.split('|')
                    .map(|key| [place.clone(), vec![key]].concat())
                    .collect::<Vec<_>>()
            };
            places = places.iter().flat_map(longer).collect();
        }
        for place in places {
            rules
                .iter()
                .for_each(|rule| paths_of_rule(rule, &place, found));
            found.push(place);
        }
    }
}

fn paths_of_rule(rule: &Rule, place: &[&'static str], found: &mut Vec<Vec<&'static str>>) {
    match rule {
        Rule::Follows(table) => paths(table, place, found),
        Rule::When(key, _, table) | Rule::Unless(key, _, table) => {
            found.push([place, &[key]].concat());
            paths(table, place, found);
        }
        Rule::ExactlyOne(keys) | Rule::AtMostOne(keys) => {
            found.extend(keys.iter().map(|key| [place, &[key]].concat()));
        }
        Rule::Unique(keys) => {
            let names = keys.iter().filter_map(|key| key.split('=').next());
            found.extend(names.map(|name| [place, &["*", name]].concat()));
        }
        Rule::Since(_, rule) | Rule::Before(_, rule) => paths_of_rule(rule, place, found),
        _ => {}
    }
}

#[track_caller]
fn assert_fields_exist<T: DeserializeOwned + Default>(table: Table) {
    let mut found = Vec::new();
    paths(table, &[], &mut found);
    for path in found {
        // Only lists have fields below a `*`. The last key gets a value, as a null one is passed over.
        let keys = path.strip_suffix(&["*"]).unwrap_or(&path);
        let text = keys.iter().rfold("{}".to_owned(), |inner, key| match *key {
            "*" => format!("[{inner}]"),
            key => format!(r#"{{"{key}":{inner}}}"#),
        });
        let decoded = json::decode::<T>(&text);
        let is_reached = |fault: &Fault| fault.pointer.matches('/').count() == keys.len();
        let is_known = decoded.unknown_keys.is_empty() && decoded.miscased_keys.is_empty();
        assert!(
            is_known && decoded.faults.iter().all(is_reached),
            "{path:?}"
        );
    }
}

#[test]
fn each_path_names_a_field() {
    assert_fields_exist::<DeploymentSpec>(deployment::SPEC);
    assert_fields_exist::<PodSpec>(csv::KEYED_LISTS);
    assert_fields_exist::<kube::csv::Webhook>(webhook::WEBHOOK);
    assert_fields_exist::<Role>(rbac::ROLE);
    assert_fields_exist::<ClusterRole>(rbac::CLUSTER_ROLE);
    assert_fields_exist::<RoleBinding>(rbac::ROLE_BINDING);
    assert_fields_exist::<ClusterRoleBinding>(rbac::CLUSTER_ROLE_BINDING);
    assert_fields_exist::<Service>(network::SERVICE);
    assert_fields_exist::<Service>(&[("metadata", &[Rule::Follows(metadata::METADATA)])]);
    assert_fields_exist::<NetworkPolicy>(network::NETWORK_POLICY);
    assert_fields_exist::<ServiceAccount>(shipped::SERVICE_ACCOUNT);
    assert_fields_exist::<PodDisruptionBudget>(shipped::DISRUPTION_BUDGET);
    assert_fields_exist::<PriorityClass>(shipped::PRIORITY_CLASS);
    assert_fields_exist::<kube::data::ConfigMap>(data::CONFIG_MAP);
    assert_fields_exist::<kube::data::Secret>(data::SECRET);
    for table in [crd::SPEC, crd::V1_SPEC, crd::V1BETA1_SPEC] {
        assert_fields_exist::<kube::crd::Spec>(table);
    }
}

#[test]
#[should_panic(expected = "prots")]
fn a_path_with_a_slip_is_noticed() {
    assert_fields_exist::<Service>(&[("spec.prots.*.name", &[])]);
}
