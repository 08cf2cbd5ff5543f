//! Whether each Subscription has its catalog and its CSV.

use serde_json::json;

use super::{
    plans,
    repairs::{self, harmless},
    scene::{Scene, blame},
    trouble::Trouble,
};
use crate::{
    cluster::{
        kubectl::{in_turn, save_command, target},
        object::Object,
    },
    finding::{Code, Finding},
    kube::{
        Olm,
        olm::{
            CATALOG_OPERATOR, CatalogSource, Condition, InstalledCsv, Kind, Subscription, marks,
        },
    },
    wording,
};

/// Each of these has a check, or does no harm: OLM removes old plans by itself.
const KNOWN_CONDITIONS: [&str; 7] = [
    "CatalogSourcesUnhealthy",
    "InstallPlanMissing",
    "InstallPlanPending",
    "InstallPlanFailed",
    "ResolutionFailed",
    "BundleUnpacking",
    "BundleUnpackFailed",
];

/// A trouble for each Subscription whose CatalogSource does not exist, is hidden from it, or is
/// known only by OLM's word that it fails.
pub fn missing_catalogs(scene: &Scene) -> Vec<Trouble> {
    let trouble = |subscription: &Object<Subscription>| {
        let trouble = match missing_catalog(scene, subscription) {
            Some(finding) => Trouble::settling(finding, subscription.edited_at()),
            None => unseen_catalog(scene, subscription)?,
        };
        Some(trouble.map(|finding| blame(subscription, "/spec/source", finding)))
    };
    scene.subscriptions.iter().filter_map(trouble).collect()
}

pub fn missing_catalog(scene: &Scene, subscription: &Object<Subscription>) -> Option<Finding> {
    if subscription.has_wrong_type("/spec/source")
        || subscription.has_wrong_type("/spec/sourceNamespace")
    {
        return None;
    }
    let says_missing = |condition: &Condition| {
        condition.message.ends_with("missing") || condition.reason == "NoCatalogSourcesFound"
    };
    let is_reported = subscription
        .condition("CatalogSourcesUnhealthy")
        .is_some_and(says_missing);
    let (state, spec) = (scene.state, &subscription.spec);
    let (id, catalog_id) = (subscription.id(), subscription.catalog_id());
    let seen = state.catalogs_seen_from(scene.name);

    if let Some(catalog) = state.catalogs.find(&spec.source_namespace, &spec.source) {
        let is_seen = seen.iter().any(|one| one.key() == catalog.key());
        if is_seen || state.global_namespace.is_none() && !is_reported {
            return None;
        }
        let why = match state.global_namespace.as_deref() {
            Some(global) if global == catalog.namespace() => {
                "because its OperatorGroup excludes the global catalogs".to_owned()
            }
            Some(global) => {
                format!("which is neither in its own namespace nor in OLM's global one, {global}")
            }
            None => "which is neither in its own namespace nor in OLM's global one".to_owned(),
        };
        let message = format!("Subscription {id} cannot see CatalogSource {catalog_id}, {why}");
        return Some(copy_catalog(
            scene,
            subscription,
            catalog,
            Finding::error(Code::CatalogMissing, message),
        ));
    }
    if !is_reported && !state.catalogs.is_complete() {
        return None;
    }
    let message =
        format!("Subscription {id} names the CatalogSource {catalog_id}, which does not exist");
    let finding = Finding::error(Code::CatalogMissing, message);
    let nearest = wording::nearest(&spec.source, seen.iter().map(|one| one.name()));
    let meant = match &seen[..] {
        [only] => Some(only),
        _ => seen.iter().find(|one| Some(&one.name()) == nearest.first()),
    };
    let Some(meant) = meant else {
        let others = wording::list(seen.iter().map(|one| one.id()));
        return Some(finding.help(format!(
            "create it, or correct spec.source and spec.sourceNamespace; {} sees {others}",
            scene.name
        )));
    };
    let patch = json!({"spec": {"source": meant.name(), "sourceNamespace": meant.namespace()}});
    let advice = format!("create it, or follow {} if that was meant", meant.id());
    Some(finding.fix(advice, harmless(scene.kubectl.patch(subscription, &patch))))
}

fn copy_catalog(
    scene: &Scene,
    subscription: &Object<Subscription>,
    catalog: &Object<CatalogSource>,
    finding: Finding,
) -> Finding {
    let advice = format!(
        "create the CatalogSource in {} too, and follow that",
        scene.name
    );
    // A ConfigMap would have to be copied as well.
    if catalog.spec.source_type != "grpc" || !catalog.spec.config_map.is_empty() {
        return finding.help(advice);
    }
    let mut commands = Vec::new();
    if scene
        .state
        .catalogs
        .find(scene.name, catalog.name())
        .is_none()
    {
        // The copy is made from the cluster's own object, which has fields that olmcat does not read.
        let kubectl = scene.kubectl;
        let saved = kubectl.on("get", catalog, &["-o", "json"]);
        let fresh =
            json!([{"op": "replace", "path": "/metadata", "value": {"name": catalog.name()}}])
                .to_string();
        let renamed = kubectl.run(
            "",
            &[
                "patch", "--local", "-f", "-", "--type", "json", "-p", &fresh, "-o", "json",
            ],
        );
        commands.push(format!(
            "{saved} | {renamed} | {}",
            kubectl.run(scene.name, &["create", "-f", "-"])
        ));
    }
    commands.push(scene.kubectl.patch(
        subscription,
        &json!({"spec": {"sourceNamespace": scene.name}}),
    ));
    finding.fix(advice, harmless(in_turn(commands)))
}

/// OLM's summary lags behind, so it counts only if the CatalogSource itself cannot be seen.
fn unseen_catalog(scene: &Scene, subscription: &Object<Subscription>) -> Option<Trouble> {
    let condition = subscription.condition("CatalogSourcesUnhealthy")?;
    let (catalogs, spec) = (&scene.state.catalogs, &subscription.spec);
    if catalogs.is_complete()
        || catalogs
            .find(&spec.source_namespace, &spec.source)
            .is_some()
    {
        return None;
    }
    let message = format!(
        "OLM says that Subscription {} sees an unhealthy catalog: {}",
        subscription.id(),
        condition.message
    );
    let list = scene.kubectl.run(
        &spec.source_namespace,
        &["describe", &CatalogSource::resource()],
    );
    let finding = Finding::error(Code::CatalogUnreachable, message)
        .help(format!("look at the catalogs: {list}"));
    Some(Trouble::patient(finding, condition.since()))
}

/// What OLM says of the Subscriptions, and what holds nothing up.
pub fn remarks(scene: &Scene) -> Vec<Trouble> {
    let mut findings = Vec::new();
    for subscription in scene.subscriptions {
        let (id, spec) = (subscription.id(), &subscription.spec);
        let holding = subscription
            .status
            .conditions
            .iter()
            .filter(|one| one.status == "True");
        let holding = Vec::from_iter(holding.filter(|one| !KNOWN_CONDITIONS.contains(&&*one.kind)));
        let is_deprecation = |one: &&&Condition| one.kind.ends_with("Deprecated");
        let is_itemized = holding.iter().filter(is_deprecation).count() > 1;
        for condition in holding {
            let what = match &*condition.kind {
                "PackageDeprecated" => format!("the package {}", spec.package),
                "ChannelDeprecated" => format!("the channel {}", spec.channel),
                "BundleDeprecated" => format!("the version {}", subscription.status.installed_csv),
                // It only joins the words of the other three.
                "Deprecated" if is_itemized => continue,
                "Deprecated" => "something".to_owned(),
                other => {
                    let message = format!(
                        "OLM says {other} of Subscription {id}: {}",
                        words(condition)
                    );
                    let help = format!(
                        "olmcat does not know this condition: {}",
                        scene.kubectl.on("describe", subscription, &[])
                    );
                    findings.push(blame(
                        subscription,
                        "/status/conditions",
                        Finding::warning(Code::NotChecked, message).help(help),
                    ));
                    continue;
                }
            };
            let message = format!(
                "Subscription {id} has {what}, which is deprecated: {}",
                condition.message.trim()
            );
            let finding = Finding::warning(Code::Deprecated, message)
                .help("it goes on working; move to what the catalog recommends");
            findings.push(blame(subscription, "/status/conditions", finding));
        }
    }
    findings.into_iter().map(Trouble::lasting).collect()
}

/// A Subscription calls its catalogs healthy even if OLM cannot connect to them.
pub fn unsaved_catalog(scene: &Scene) -> Option<Trouble> {
    let catalogs = &scene.state.catalogs;
    let is_unsaved = |one: &&Object<Subscription>| {
        let found = catalogs.find(&one.spec.source_namespace, &one.spec.source);
        catalogs.is_saved() && found.is_none() && one.condition("CatalogSourcesUnhealthy").is_none()
    };
    let subscription = scene
        .subscriptions
        .iter()
        .filter(|one| one.wrong_types().is_empty())
        .find(is_unsaved)?;
    let message = format!(
        "the files lack the CatalogSource {}, so they do not show whether it is READY",
        subscription.catalog_id()
    );
    let finding = Finding::note(Code::NotChecked, message)
        .help(format!("save it too: {}", save_command(Olm::V0)));
    Some(Trouble::lasting(blame(
        subscription,
        "/spec/source",
        finding,
    )))
}

fn words(condition: &Condition) -> &str {
    if condition.message.is_empty() {
        &condition.reason
    } else {
        &condition.message
    }
}

/// A trouble for each Subscription that lacks its CSV, unless the namespace `is_held_up` by a known cause.
pub fn check(scene: &Scene, is_held_up: bool) -> Vec<Trouble> {
    let trouble = |subscription: &Object<Subscription>| {
        let current = &subscription.status.current_csv;
        let trouble = if subscription.has_wrong_type("/status") || scene.awaits_plan(current) {
            None
        } else if let Some(trouble) =
            lost_plan(scene, subscription).or_else(|| plans::by_report(scene, subscription))
        {
            Some(trouble)
        } else if current.is_empty() {
            (!is_held_up).then(|| step(scene, subscription, "resolve it"))
        } else {
            match scene.csv(current).filter(|csv| !csv.is_copy()) {
                Some(csv) => lagging(scene, subscription, csv),
                None => missing_csv(scene, subscription),
            }
        };
        Some(trouble?.map(|finding| blame(subscription, "/status", finding)))
    };
    scene.subscriptions.iter().filter_map(trouble).collect()
}

/// OLM resolves nothing in the namespace until it finds the plan that has made a Subscription.
fn lost_plan(scene: &Scene, subscription: &Object<Subscription>) -> Option<Trouble> {
    let plan = subscription.annotation(marks::GENERATED_BY)?;
    let are_plans_known = scene.state.plans.is_complete() || scene.state.is_saved_listing();
    if !subscription.plan_name().is_empty() || scene.plan(plan).is_some() || !are_plans_known {
        return None;
    }
    let message = format!(
        "Subscription {} was made by the InstallPlan {plan}, which is gone, so OLM resolves nothing in {}",
        subscription.id(),
        scene.name
    );
    let patch = json!({"metadata": {"annotations": {marks::GENERATED_BY: null}}});
    let fix = harmless(scene.kubectl.patch(subscription, &patch));
    let finding = Finding::error(Code::ResolutionFailed, message)
        .fix("remove the annotation that names that plan", fix);
    Some(Trouble::settling(finding, subscription.created_at()))
}

fn step(scene: &Scene, subscription: &Object<Subscription>, what: &str) -> Trouble {
    let holding = subscription
        .status
        .conditions
        .iter()
        .filter(|one| one.status == "True");
    let said =
        String::from_iter(holding.map(|one| format!("; it says {}: {}", one.kind, words(one))));
    let message = format!(
        "Subscription {} waits for OLM to {what}{said}",
        subscription.id()
    );
    let finding = Finding::note(Code::Installing, message).help(scene.see_log(CATALOG_OPERATOR));
    Trouble::patient(finding, scene.prompted_at)
}

/// A CSV that has not succeeded has a finding of its own.
fn lagging(
    scene: &Scene,
    subscription: &Object<Subscription>,
    csv: &Object<InstalledCsv>,
) -> Option<Trouble> {
    let status = &subscription.status;
    let is_noted =
        status.state == "AtLatestKnown" && [csv.name(), ""].contains(&&*status.installed_csv);
    let what = format!(
        "take note of {}, and is in the state {:?}",
        csv.name(),
        status.state
    );
    (csv.has_succeeded() && !is_noted).then(|| step(scene, subscription, &what))
}

fn missing_csv(scene: &Scene, subscription: &Object<Subscription>) -> Option<Trouble> {
    let (id, status) = (subscription.id(), &subscription.status);
    let current = &status.current_csv;
    if let Some(successor) = scene.successor(current) {
        return Some(step(
            scene,
            subscription,
            &format!("take note of {}", successor.name()),
        ));
    }
    let has_been_there = *current == status.installed_csv
        || scene
            .plan(subscription.plan_name())
            .is_some_and(|plan| plan.is_complete());
    let should_be_there = has_been_there || status.state == "AtLatestKnown";
    if should_be_there && !scene.knows_all_csvs() {
        // A user who may not list CSVs has been told so.
        scene.state.csvs.is_saved().then_some(())?;
        let message = format!(
            "the files lack {current}, so they do not show whether the operator of Subscription {id} runs"
        );
        let save = scene.kubectl.run(
            scene.name,
            &["get", &target::<InstalledCsv>(current), "-o", "yaml"],
        );
        return Some(Trouble::lasting(
            Finding::warning(Code::NotChecked, message).help(format!("save it too: {save}")),
        ));
    }
    if !should_be_there {
        return Some(step(scene, subscription, &format!("install {current}")));
    }
    let message = format!(
        "Subscription {id} waits for {current}, which has been deleted, and OLM does not install it again"
    );
    let finding = Finding::error(Code::CsvMissing, message);
    let advice = "delete the Subscription if the operator is meant to be gone";
    let finding = match repairs::start_over(scene, &[subscription]) {
        Some(fix) => finding.fix(format!("{advice}, or else have OLM install it afresh"), fix),
        None => finding.help(advice),
    };
    let completed = scene
        .plan(subscription.plan_name())
        .and_then(|plan| plan.advanced_at());
    Some(Trouble::settling(finding, completed))
}
