//! Whether a namespace has exactly one OperatorGroup that works, without which OLM installs nothing there.

use serde_json::{Value, json};

use super::{
    repairs::{destroying, harmless, uninstall},
    rights,
    scene::Scene,
    trouble::Trouble,
};
use crate::{
    cluster::{
        kubectl::in_turn,
        object::{Object, reference},
    },
    finding::{Code, Finding},
    kube::{
        Csv,
        olm::{Condition, GROUP, InstalledCsv, Kind, OperatorGroup, Subscription},
    },
    wording,
};

pub fn check(scene: &Scene) -> Option<Trouble> {
    match scene.groups {
        [] => too_many_by_report(scene).or_else(|| missing(scene)),
        [group] => too_many_by_report(scene)
            .or_else(|| missing_account(scene, group))
            .or_else(|| selects_nothing(scene, group)),
        _ => too_many(scene),
    }
}

fn several(scene: &Scene, names: &str) -> Finding {
    let namespace = scene.name;
    let message = format!(
        "namespace {namespace} has more than one OperatorGroup{names}, so OLM installs nothing there"
    );
    Finding::error(Code::MultipleOperatorGroups, message)
}

/// The oldest is the one to keep. OLM marks the CSVs with any of them, so that says nothing.
fn too_many(scene: &Scene) -> Option<Trouble> {
    let mut groups = Vec::from_iter(scene.groups);
    groups.sort_by_key(|group| group.created_at());
    let (kept, others) = groups.split_first()?;
    let names = wording::list(groups.iter().map(|group| group.name()));
    let spare = Vec::from_iter(others.iter().map(|group| group.name().to_owned()));
    let deletions = others
        .iter()
        .map(|group| scene.kubectl.on("delete", group, &[]));
    let delete = in_turn(deletions.chain([touch(scene, kept)]));
    let fix = destroying(
        format!("the OperatorGroup {}", wording::list_all(&spare)),
        delete,
    );
    let finding = several(scene, &format!(" ({names})")).fix(
        format!("keep only one, such as the oldest, {}", kept.name()),
        fix,
    );
    Some(Trouble::lasting(
        others.last()?.blame("/metadata/name", finding),
    ))
}

/// If the groups cannot all be seen, OLM's word is taken for it.
fn too_many_by_report(scene: &Scene) -> Option<Trouble> {
    let is_reported = csv_gives_reason(scene, "TooManyOperatorGroups")
        || scene.groups.is_empty() && plan_fails_with(scene, "more than one operator group");
    if scene.state.groups.is_complete() || !is_reported {
        return None;
    }
    let list = scene
        .kubectl
        .run(scene.name, &["get", &OperatorGroup::resource()]);
    let finding = several(scene, "").help(format!("delete all but one: {list}"));
    Some(Trouble::lasting(match scene.groups.first() {
        Some(group) => group.blame("/metadata/name", finding),
        None => about_namespace(scene, finding),
    }))
}

fn missing(scene: &Scene) -> Option<Trouble> {
    let (state, namespace) = (scene.state, scene.name);
    // A group whose namespace has the wrong type sorts first, and may be meant for this one.
    if state
        .groups
        .within("")
        .iter()
        .any(|group| group.has_wrong_type("/metadata/namespace"))
    {
        return None;
    }
    // A file may lack a group that exists. OLM reports no error for a missing one, so the only
    // sign of it is then a Subscription that OLM has not touched.
    let waiting = scene.subscriptions.iter().find(|subscription| {
        state.groups.is_complete() || state.is_saved_listing() && is_untouched(subscription)
    });
    let is_reported = csv_gives_reason(scene, "NoOperatorGroup")
        || plan_fails_with(scene, "no operator group found");
    if waiting.is_none() && !is_reported {
        return None;
    }
    let message =
        format!("namespace {namespace} has no OperatorGroup, so OLM installs nothing there");
    let (spec, watched) = fitting_spec(scene);
    let group = json!({
        "apiVersion": format!("{GROUP}/{}", OperatorGroup::VERSION),
        "kind": OperatorGroup::KIND,
        "metadata": {"name": namespace},
        "spec": spec,
    });
    let create = harmless(scene.kubectl.create(namespace, &group));
    let finding = Finding::error(Code::NoOperatorGroup, message)
        .fix(format!("create one that watches {watched}"), create);
    let finding = match waiting {
        Some(subscription) => subscription.blame("/metadata/namespace", finding),
        None => about_namespace(scene, finding),
    };
    let created = scene.subscriptions.iter().map(|one| one.created_at());
    Some(Trouble::settling(finding, created.min().flatten()))
}

/// The install modes of each operator that is here, or is to come, as far as they are known.
fn supported_modes(scene: &Scene) -> Vec<Vec<String>> {
    let originals = scene
        .csvs
        .iter()
        .filter(|csv| !csv.is_copy() && !csv.is_giving_way());
    let mut modes = Vec::from_iter(originals.map(|csv| csv.spec.modes.clone()));
    let Some(view) = scene.contents.view(scene.name) else {
        return modes;
    };
    let to_come = |subscription: &Object<Subscription>| {
        let spec = &subscription.spec;
        let (place, package) = view.package_of(subscription)?;
        let version = Some(&*spec.starting_csv).filter(|name| !name.is_empty());
        let (_, bundle) = package.choose(subscription.channel(), version).ok()?;
        let bundle = view.catalogs.members()[place]
            .catalog
            .whole_bundle(&package.name, &bundle.name);
        let csv = package.csv_of(&bundle.ok()?)?;
        let modes = csv.view::<Csv>().value.install_modes();
        Some(modes.into_iter().map(str::to_owned).collect())
    };
    let new = scene
        .subscriptions
        .iter()
        .filter(|one| one.status.installed_csv.is_empty());
    modes.extend(new.filter_map(to_come));
    modes
}

/// Of the two modes that a fix can choose, those that all these operators support.
fn common_modes<'a>(scene: &'a Scene) -> &'a [&'static str] {
    scene.common_modes.get_or_init(|| {
        let operators = supported_modes(scene);
        let all_support = |mode: &&str| {
            operators
                .iter()
                .all(|modes| modes.iter().any(|one| one == mode))
        };
        ["OwnNamespace", "AllNamespaces"]
            .into_iter()
            .filter(all_support)
            .collect()
    })
}

/// The spec of a group that suits all the operators, and what it watches. To watch its own
/// namespace takes the fewest rights, so that is the first choice.
fn fitting_spec(scene: &Scene) -> (Value, &'static str) {
    match common_modes(scene) == ["AllNamespaces"] {
        true => (json!({}), "all namespaces"),
        false => (
            json!({"targetNamespaces": [scene.name]}),
            "its own namespace",
        ),
    }
}

/// Explains a CSV that has failed because of what its group watches.
pub fn unfit(scene: &Scene, csv: &Object<InstalledCsv>, cause: &str) -> Finding {
    let message = format!("the OperatorGroup does not fit {}: {cause}", csv.id());
    let finding = Finding::error(Code::UnsupportedInstallMode, message);
    let supports = format!("it supports {}", wording::list(&csv.spec.modes));
    // A change to the group would change what the operators that run are watching.
    if scene.runs_an_operator {
        let advice = format!(
            "{supports}. Other operators run under that group, so install it in another namespace, and remove it here"
        );
        return finding.fix(advice, uninstall(scene, csv));
    }
    match scene.groups {
        [group] if !common_modes(scene).is_empty() => {
            retarget(scene, group, &format!("{supports}, so "), finding)
        }
        _ => finding.help(format!(
            "{supports}: change the group's targetNamespaces (none means all), or use another namespace"
        )),
    }
}

fn retarget(scene: &Scene, group: &Object<OperatorGroup>, lead: &str, finding: Finding) -> Finding {
    let (spec, watched) = fitting_spec(scene);
    let spec = json!({"targetNamespaces": spec["targetNamespaces"], "selector": null});
    let patch = scene.kubectl.patch(group, &json!({"spec": spec}));
    let loss = format!(
        "the OperatorGroup's own choice of namespaces, for every operator in {}",
        scene.name
    );
    finding.fix(
        format!("{lead}have the group watch {watched}"),
        destroying(loss, patch),
    )
}

/// OLM ignores a group whose selector matches no namespace, and says that there is none.
fn selects_nothing(scene: &Scene, group: &Object<OperatorGroup>) -> Option<Trouble> {
    let is_empty = group.spec.selector.is_some()
        && group.spec.target_namespaces.is_empty()
        && group.status.namespaces.is_empty();
    if !is_empty || group.has_wrong_type("/status") || !is_needed(scene) {
        return None;
    }
    let message = format!(
        "the selector of OperatorGroup {} matches no namespace, so OLM installs nothing there",
        group.id()
    );
    let finding = Finding::error(Code::NoOperatorGroup, message);
    let finding = retarget(scene, group, "label a namespace to match it, or ", finding);
    Some(Trouble::patient(
        group.blame("/spec/selector", finding),
        group.edited_at(),
    ))
}

fn missing_account(scene: &Scene, group: &Object<OperatorGroup>) -> Option<Trouble> {
    let account = &group.spec.service_account_name;
    // OLM leaves the condition behind when the field is removed.
    Condition::holding(&group.status.conditions, "OperatorGroupServiceAccount")
        .filter(|_| !account.is_empty() && is_needed(scene))?;
    let message = format!(
        "OperatorGroup {} names the ServiceAccount {account}, which does not exist, so OLM installs nothing there",
        group.id()
    );
    let object =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}});
    let create = scene.kubectl.create(scene.name, &object);
    let touch = touch(scene, group);
    let finding = Finding::error(Code::MissingServiceAccount, message);
    let finding = match scene.open_plans.first() {
        Some((plan, _)) => {
            let command = in_turn([create, rights::grant(scene, account, plan), touch]);
            finding.fix(
                format!("create it, {}", rights::WHAT_IS_GRANTED),
                harmless(command),
            )
        }
        None => finding.fix(
            "create it, and then grant it what operators need",
            harmless(in_turn([create, touch])),
        ),
    };
    Some(Trouble::settling(
        group.blame("/spec/serviceAccountName", finding),
        group.edited_at(),
    ))
}

/// Has OLM look at a group again. It does not when another is deleted, or the group's account is made.
pub fn touch(scene: &Scene, group: &Object<OperatorGroup>) -> String {
    let now = format!("{:.0}", scene.state.now);
    let status = json!({"conditions": null, "lastUpdated": now});
    scene.kubectl.patch(group, &json!({"status": status}))
}

fn is_needed(scene: &Scene) -> bool {
    !scene.subscriptions.is_empty()
        || !scene.open_plans.is_empty()
        || scene.csvs.iter().any(|csv| !csv.is_copy())
}

fn is_untouched(subscription: &Object<Subscription>) -> bool {
    subscription.status.state.is_empty()
        && subscription
            .condition("ResolutionFailed")
            .or(subscription.unpacking())
            .is_none()
        && !subscription.has_wrong_type("/status/state")
        && !subscription.has_wrong_type("/status/conditions")
}

fn csv_gives_reason(scene: &Scene, reason: &str) -> bool {
    scene.csvs.iter().any(|csv| csv.status.reason == reason)
}

fn plan_fails_with(scene: &Scene, words: &str) -> bool {
    scene
        .open_plans
        .iter()
        .any(|(plan, _)| plan.failure().contains(words))
}

fn about_namespace(scene: &Scene, finding: Finding) -> Finding {
    finding.about(reference("Namespace", "", scene.name))
}
