//! How `doctor` tells what is under way from what is stuck.

use std::{
    collections::BTreeSet,
    fs::File,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use crate::support::{
    Desk,
    api_server::{ApiServer, object},
    codes,
    olm_objects::{HEAD, ago, catalog, condition, csv, group, healthy, plan, subscription},
    operators::{Operator, rope},
};

/// Diagnoses a cluster that holds the healthy objects, with `changes` merged over them.
pub fn diagnose(changes: impl IntoIterator<Item = Value>, flags: &str) -> Value {
    let desk = Desk::new();
    let cluster = ApiServer::start(&desk);
    for object in healthy().into_iter().chain(changes) {
        cluster.put(object);
    }
    desk.json(&format!("doctor --kubeconfig kubeconfig {flags}"))
}

/// The health and the codes, such as `stuck: error stuck`.
pub fn verdict(report: &Value) -> String {
    let health = report["health"].as_str().unwrap();
    format!("{health}: {}", codes(report).join(", "))
}

/// The CSV with this history of phases and reasons, each of which began so many seconds ago.
pub fn csv_after(history: &[(&str, &str, i64)]) -> Value {
    let entry = |&(phase, reason, age): &(&str, &str, i64)| json!({"phase": phase, "reason": reason, "message": "its words", "lastUpdateTime": ago(age)});
    let mut status = entry(history.last().unwrap());
    status["conditions"] = history.iter().map(entry).collect();
    let deployments = json!([{"name": "lighthouse"}]);
    csv(json!({"spec": {"install": {"spec": {"deployments": deployments}}}, "status": status}))
}

/// The Deployment of that CSV, and its pod with this status, which was made `age` seconds ago.
fn workload(age: i64, status: Value) -> [Value; 2] {
    let labels = json!({"app": "lighthouse"});
    let deployment = json!({
        "metadata": {"labels": {"olm.owner": HEAD}},
        "spec": {"selector": {"matchLabels": labels}},
    });
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "lighthouse-1", "uid": "1"});
    let metadata =
        json!({"labels": labels, "ownerReferences": [owner], "creationTimestamp": ago(age)});
    [
        object("Deployment", "lighthouse", deployment),
        object(
            "Pod",
            "lighthouse-1-a",
            json!({"metadata": metadata, "status": status}),
        ),
    ]
}

#[test]
fn a_csv_that_goes_round_through_failed_is_an_error_in_every_phase() {
    let round = [
        ("Pending", "NeedsReinstall"),
        ("InstallReady", "AllRequirementsMet"),
        ("Failed", "InstallComponentFailed"),
    ];
    for length in 12..15 {
        let ages = (0..length).rev();
        let history = round.iter().cycle().zip(ages);
        let history = Vec::from_iter(history.map(|(&(phase, reason), age)| (phase, reason, age)));
        let report = diagnose([csv_after(&history)], "--objects-only");
        assert_eq!(verdict(&report), "stuck: error install-failed");
        let message = report["findings"][0]["message"].as_str().unwrap();
        assert!(message.contains("again and again (InstallComponentFailed): its words"));
    }
}

#[test]
fn whatever_the_reason_only_succeeded_is_healthy() {
    // These are OLM's own, and one that it does not have.
    let reasons = "RequirementsUnknown RequirementsNotMet AllRequirementsMet OwnerConflict \
        InstallComponentFailed InstallComponentFailedNoRetry InvalidInstallStrategy InstallWaiting \
        InstallSucceeded InstallCheckFailed ComponentUnhealthy BeingReplaced Replaced NeedsReinstall \
        NeedsCertRotation APIServiceResourceIssue APIServiceResourcesNeedReinstall \
        APIServiceInstallFailed InvalidInstallModes NoTargetNamespaces UnsupportedOperatorGroup \
        NoOperatorGroup TooManyOperatorGroups InterOperatorGroupOwnerConflict DetectedClusterChange \
        CannotModifyStaticOperatorGroupProvidedAPIs InvalidWebhookDescription WaitingOnCleanup \
        OperatorConditionNotUpgradeable Unheard";
    let (mut items, mut namespaces) = (Vec::new(), BTreeSet::new());
    for phase in " Pending InstallReady Installing Failed Unknown Replacing Deleting".split(' ') {
        for reason in reasons.split_whitespace() {
            let namespace = format!("{phase}-{reason}");
            let mut objects = healthy();
            *objects.last_mut().unwrap() = csv_after(&[(phase, reason, 60)]);
            let text = Value::from(objects).to_string();
            let text = text.replace("\"ops\"", &format!("{namespace:?}"));
            items.extend(serde_json::from_str::<Vec<Value>>(&text).unwrap());
            namespaces.insert(namespace);
        }
    }
    let desk = Desk::new();
    desk.write(
        "saved.json",
        json!({"kind": "List", "items": items}).to_string(),
    );
    let report = desk.json("doctor -f saved.json");
    for finding in report["findings"].as_array().unwrap() {
        assert!(
            finding["severity"] == "error" && finding["help"].is_string(),
            "{finding:#}"
        );
        namespaces.remove(finding["object"]["namespace"].as_str().unwrap());
    }
    assert_eq!(namespaces, BTreeSet::new());
}

#[test]
fn a_step_is_under_way_until_it_has_outlasted_the_patience() {
    let (under_way, stuck) = ("underWay: note installing", "stuck: error stuck");
    let steps: [fn(i64) -> Value; 4] = [
        |age| csv_after(&[("Installing", "InstallWaiting", age)]),
        |age| csv_after(&[("OfALaterOlm", "Unheard", age)]),
        |age| {
            plan(
                json!({"metadata": {"creationTimestamp": ago(age)}, "status": {"phase": "Planning"}}),
            )
        },
        |age| {
            let status = json!({"state": "UpgradeAvailable"});
            subscription(json!({"metadata": {"creationTimestamp": ago(age)}, "status": status}))
        },
    ];
    for step in steps {
        let judge =
            |age, flags| verdict(&diagnose([step(age)], &format!("--objects-only {flags}")));
        assert_eq!(judge(0, ""), under_way);
        assert_eq!(judge(60, ""), stuck);
        assert_eq!(judge(60, "--patience 5m"), under_way);
    }
}

#[test]
fn a_fault_that_has_just_been_applied_is_waited_for() {
    let mistyped = json!({"metadata": {"creationTimestamp": ago(2)}, "spec": {"source": "typo"}});
    let report = diagnose([subscription(mistyped)], "--objects-only");
    assert_eq!(verdict(&report), "stuck: error catalog-missing");
}

#[test]
fn a_long_plan_gets_more_time_unless_a_step_is_refused() {
    let judge = |steps: usize, age, message: &str| {
        let steps = vec![json!({"status": "Unknown"}); steps];
        let status = json!({"phase": "Installing", "startTime": ago(age), "plan": steps, "message": message});
        verdict(&diagnose(
            [plan(json!({"status": status}))],
            "--objects-only",
        ))
    };
    assert_eq!(judge(5, 60, ""), "stuck: error stuck");
    assert_eq!(judge(200, 60, ""), "underWay: note installing");
    assert_eq!(
        judge(200, 0, "retrying"),
        "underWay: warning install-failed"
    );
    assert_eq!(judge(200, 16, "retrying"), "stuck: error install-failed");
}

#[test]
fn a_pod_that_gets_on_is_waited_for_and_one_that_does_not_is_named() {
    let judge = |objects: Vec<Value>| {
        let installing = csv_after(&[("Installing", "InstallWaiting", 100)]);
        let report = diagnose(objects.into_iter().chain([installing]), "--objects-only");
        format!("{} {}", verdict(&report), report["findings"][0]["message"])
    };
    let init = |state: Value| {
        let statuses = json!({"initContainerStatuses": [{"name": "migrate", "state": state}]});
        judge(workload(100, statuses).into())
    };
    assert!(init(json!({"running": {"startedAt": ago(1)}})).starts_with("underWay"));
    assert!(init(json!({"running": {"startedAt": ago(90)}})).starts_with("stuck: error stuck"));
    let failed = init(json!({"terminated": {"exitCode": 7, "reason": "Error"}}));
    assert!(
        failed.starts_with("stuck: error install-failed"),
        "{failed}"
    );
    assert!(failed.contains("init container, migrate, that has crashed (exit code 7"));

    let pulling = json!({"reason": "Pulling", "involvedObject": {"name": "lighthouse-1-a"}});
    let pulled_for = |age| {
        let event = object("Event", "lighthouse-1-a.1", pulling.clone());
        judge([&workload(age, json!({}))[..], &[event]].concat())
    };
    assert!(pulled_for(100).starts_with("underWay"));
    assert!(judge(workload(100, json!({})).into()).starts_with("stuck"));
}

#[test]
fn an_operator_is_not_well_between_two_crashes() {
    let running_for = |seconds| {
        let crash =
            json!({"exitCode": 1, "startedAt": ago(seconds + 40), "finishedAt": ago(seconds + 10)});
        let container = json!({
            "name": "manager",
            "restartCount": 3,
            "state": {"running": {"startedAt": ago(seconds)}},
            "lastState": {"terminated": crash},
        });
        let ready = json!({"type": "Ready", "status": "True"});
        let status = json!({"conditions": [ready], "containerStatuses": [container]});
        let succeeded = csv_after(&[("Succeeded", "InstallSucceeded", seconds)]);
        let objects = workload(900, status).into_iter().chain([succeeded]);
        verdict(&diagnose(objects, "--objects-only"))
    };
    assert_eq!(running_for(5), "stuck: error install-failed");
    assert_eq!(running_for(120), "healthy: ");
}

#[test]
fn a_csv_that_keeps_leaving_succeeded_is_an_error_in_every_phase() {
    let round = ["Succeeded", "InstallReady", "Installing"];
    let judge = |length: i64| {
        let history = round.iter().cycle().zip((0..length).rev());
        let history = Vec::from_iter(history.map(|(&phase, age)| (phase, "", age)));
        verdict(&diagnose([csv_after(&history)], "--objects-only"))
    };
    assert_eq!(judge(4), "healthy: ");
    for length in 10..13 {
        assert_eq!(judge(length), "stuck: error install-failed");
    }
}

#[test]
fn only_what_happens_once_is_progress() {
    let installing = || csv_after(&[("Installing", "InstallWaiting", 100)]);
    let judge = |objects: &[Value]| {
        let objects = [&[installing()], objects].concat();
        diagnose(objects, "--objects-only")["health"].clone()
    };
    let replacement = workload(1, json!({}));
    assert_eq!(judge(&replacement), "stuck");

    let pulled = json!({
        "metadata": {"creationTimestamp": ago(1)},
        "reason": "Pulled",
        "involvedObject": {"name": "lighthouse-1-a"},
    });
    let [deployment, pod] = workload(100, json!({}));
    let pulled = object("Event", "lighthouse-1-a.1", pulled);
    assert_eq!(judge(&[deployment, pod, pulled]), "underWay");

    let restarted_after = |seconds| {
        let end = json!({"exitCode": 255, "startedAt": ago(seconds), "finishedAt": ago(2)});
        let container = json!({
            "restartCount": 1,
            "state": {"running": {"startedAt": ago(1)}},
            "lastState": {"terminated": end},
        });
        judge(&workload(9000, json!({"containerStatuses": [container]})))
    };
    assert_eq!(restarted_after(8000), "underWay");
    assert_eq!(restarted_after(10), "stuck");

    let mut unresolved = subscription(condition("ResolutionFailed", "constraints not satisfiable"));
    unresolved["metadata"]["creationTimestamp"] = ago(100).into();
    let reconnected = catalog(json!({"status": {"connectionState": {"lastConnect": ago(0)}}}));
    assert_eq!(
        diagnose([unresolved, reconnected], "--objects-only")["health"],
        "stuck"
    );
}

#[test]
fn an_unapproved_upgrade_pins_only_a_version_that_is_there() {
    let judge = |installed: &str, phase: &str| {
        let next = "lighthouse.v2.0.0";
        let waiting = plan(json!({
            "metadata": {"creationTimestamp": ago(100)},
            "spec": {"approved": false, "clusterServiceVersionNames": [next, HEAD]},
            "status": {"phase": "RequiresApproval"},
        }));
        let status =
            json!({"state": "UpgradePending", "currentCSV": next, "installedCSV": installed});
        let objects = [
            waiting,
            subscription(json!({"status": status})),
            csv_after(&[(phase, "", 100)]),
        ];
        verdict(&diagnose(objects, "--objects-only"))
    };
    assert_eq!(
        judge(HEAD, "Succeeded"),
        "underWay: warning approval-pending"
    );
    assert_eq!(
        judge("deleted.v1", "Succeeded"),
        "stuck: error approval-pending"
    );
    assert_eq!(judge(HEAD, "Replacing"), "stuck: error approval-pending");
    assert_eq!(
        judge(HEAD, "Failed"),
        "stuck: warning approval-pending, error install-failed"
    );
}

#[test]
fn the_age_of_saved_objects_is_counted_to_the_date_of_their_file() {
    let desk = Desk::new();
    let judge = |phase, saved_after: u64| {
        let mut items = healthy();
        *items.last_mut().unwrap() = csv_after(&[(phase, "", 9000)]);
        desk.write(
            "saved.json",
            json!({"kind": "List", "items": items}).to_string(),
        );
        let date = SystemTime::now() - Duration::from_secs(9000 - saved_after);
        File::open(desk.path("saved.json"))
            .unwrap()
            .set_modified(date)
            .unwrap();
        verdict(&desk.json("doctor -f saved.json"))
    };
    assert_eq!(judge("Installing", 3), "underWay: note installing");
    assert_eq!(judge("Installing", 100), "stuck: error stuck");
    // OLM ends that phase after five minutes, so this file is a later copy.
    assert_eq!(judge("Installing", 8000), "unknown: warning installing");
    assert_eq!(judge("Pending", 8000), "stuck: error stuck");
}

#[tokio::test]
async fn only_the_catalog_shows_an_upgrade_that_olm_does_not_make() {
    let judge = async |operators: &[Operator]| {
        let desk = Desk::new();
        desk.catalog("ropes", operators);
        let server = desk.serve("ropes").await;
        let cluster = ApiServer::start(&desk);
        let installed = rope(1);
        let name = installed.name();
        let succeeded = json!({"status": {"phase": "Succeeded"}});
        let status = json!({"state": "AtLatestKnown", "currentCSV": name, "installedCSV": name});
        cluster.put(object("ClusterServiceVersion", name, installed.csv.clone()));
        cluster.put(object("ClusterServiceVersion", name, succeeded));
        cluster.put(subscription(
            json!({"spec": {"name": "rope"}, "status": status}),
        ));
        cluster.put(catalog(json!({"spec": {"address": server.address}})));
        cluster.put(group(json!({})));
        cluster.put(installed.crd.clone());
        let live = verdict(&desk.json("doctor --kubeconfig kubeconfig"));
        drop(server);
        let unread = verdict(&desk.json("doctor --kubeconfig kubeconfig"));
        assert_eq!(unread, "unknown: note not-checked");
        live
    };
    assert_eq!(judge(&[rope(1)]).await, "healthy: ");
    assert_eq!(
        judge(&[rope(1), rope(2)]).await,
        "underWay: note installing"
    );
    let circling = rope(1).annotation("olm.skipRange", ">1.0.0");
    let later = rope(2).spec(json!({"replaces": "rope.v1.0.0"}));
    assert_eq!(judge(&[circling, later]).await, "stuck: error cycle");
    let needy = rope(2).needs("cleat", ">=1.0.0");
    assert_eq!(
        judge(&[rope(1), needy]).await,
        "stuck: error unmet-dependency"
    );
}
