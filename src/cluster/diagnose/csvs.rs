//! Why a CSV has not succeeded. Each reason that OLM can give has a diagnosis here, or the general one.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    between, groups, operators,
    repairs::{self, destroying, harmless},
    requirements, rights,
    scene::Scene,
    trouble::Trouble,
};
use crate::{
    cluster::{
        kubectl::{in_turn, target},
        object::Object,
    },
    finding::{Code, Finding},
    kube::{
        csv::OPERATOR_NAMESPACE,
        olm::{Deployment, InstalledCsv, Kind, OLM_OPERATOR, OperatorCondition},
    },
    wording,
};

type Csv = Object<InstalledCsv>;

pub fn check(scene: &Scene) -> Vec<Trouble> {
    let trouble = |csv| Some(trouble(scene, csv)?.map(|finding| scene.blame_csv(csv, finding)));
    scene.csvs.iter().filter_map(trouble).collect()
}

fn trouble(scene: &Scene, csv: &Csv) -> Option<Trouble> {
    if csv.has_wrong_type("/status") {
        return None;
    }
    if csv.is_copy() {
        return copy(scene, csv);
    }
    if let Some(since) = csv.deleted_at() {
        let finalizers = wording::list(csv.metadata.finalizers.iter().flatten());
        let message = format!(
            "{} is being deleted, and waits for the finalizer {finalizers}",
            csv.id()
        );
        return Some(Trouble::patient(
            Finding::note(Code::Installing, message).help(scene.see_log(OLM_OPERATOR)),
            Some(since),
        ));
    }
    if csv.has_succeeded() {
        return requirements::deleted_crds(scene, csv)
            .or_else(|| operators::after_success(scene, csv));
    }
    if csv.is_giving_way() {
        return giving_way(scene, csv);
    }
    let owner = scene
        .owner(csv.name())
        .filter(|owner| owner.status.current_csv == csv.name());
    let has_failed_plan = owner.is_some_and(|owner| {
        owner.condition("InstallPlanFailed").is_some()
            && scene.plan(owner.plan_name()).is_none()
            && !scene.state.plans.is_complete()
    });
    if scene.awaits_plan(csv.name()) || has_failed_plan || waits_for_ailing_predecessor(scene, csv)
    {
        return None;
    }
    let trouble = taken_for_copy(scene, csv)
        .or_else(|| not_upgradeable(scene, csv))
        .or_else(|| requirements::check(scene, csv))
        .or_else(|| failure(scene, csv))
        .unwrap_or_else(|| operators::before_success(scene, csv));
    Some(trouble.map(|finding| make_way(scene, csv, finding)))
}

/// A copy repeats the state of an operator that runs in another namespace.
fn copy(scene: &Scene, csv: &Csv) -> Option<Trouble> {
    let home = csv.home().filter(|home| *home != scene.name);
    let has_original = match home {
        Some(home) => scene.state.csvs.find(home, csv.name()).is_some(),
        None => scene.overview.has_original(csv.name()),
    };
    if has_original || csv.has_succeeded() || csv.status.phase.is_empty() {
        return None;
    }
    if let Some(trouble) = requirements::check(scene, csv) {
        return Some(trouble);
    }
    let message = format!(
        "{} is a copy of a CSV that is in the phase {}",
        csv.id(),
        csv.status.phase
    );
    let help = format!(
        "look at the original: olmcat doctor -n {}",
        wording::word(home.unwrap_or("NAMESPACE"))
    );
    Some(match &*csv.status.phase {
        "Failed" => Trouble::lasting(Finding::error(Code::InstallFailed, message).help(help)),
        _ => Trouble::patient(
            Finding::note(Code::Installing, message).help(help),
            csv.advanced_at(),
        ),
    })
}

/// While the later version is on its way, that one has the finding.
fn giving_way(scene: &Scene, csv: &Csv) -> Option<Trouble> {
    let (id, successor) = (csv.id(), scene.successor(csv.name()));
    if let Some(trouble) = ring(scene, csv) {
        return Some(trouble);
    }
    let owner = scene.owner(csv.name());
    let is_plan_open = owner.is_some_and(|owner| scene.awaits_plan(&owner.status.current_csv));
    if successor.is_some_and(|successor| !successor.has_succeeded()) || is_plan_open {
        return None;
    }
    // A Subscription whose CSV has been deleted has a finding, with a fix that upgrades again.
    if successor.is_none() && owner.is_some_and(|owner| owner.status.current_csv != csv.name()) {
        return None;
    }
    let since = csv
        .advanced_at()
        .max(successor.and_then(|one| one.advanced_at()));
    let message = format!("{id} is {}", csv.standing());
    let finding = match successor {
        None if csv.status.phase == "Replacing" && scene.owner(csv.name()).is_some() => {
            let finding = Finding::note(Code::Installing, format!("{message}; no CSV replaces it"));
            repairs::reinstall(
                scene,
                csv,
                "OLM never takes a CSV out of that phase, so if this lasts, delete it",
                finding,
            )
        }
        _ => Finding::note(Code::Installing, message).help(scene.see_log(OLM_OPERATOR)),
    };
    Some(Trouble::patient(
        finding,
        since.max(scene.stirred_at.filter(|_| successor.is_none())),
    ))
}

/// CSVs that replace each other each wait for the other to succeed.
fn ring(scene: &Scene, csv: &Csv) -> Option<Trouble> {
    let other = scene.successor(csv.name())?;
    let is_ring = other.is_giving_way() && csv.spec.replaces == other.name();
    (is_ring && csv.name() < other.name()).then_some(())?;
    let message = format!(
        "{} and {} replace each other in a loop, so OLM looks after neither",
        csv.id(),
        other.name()
    );
    let finding = Finding::error(Code::Cycle, message)
        .help("`olmcat validate` on the catalog names the edge to remove; then delete both CSVs");
    Some(Trouble::lasting(finding))
}

/// The last guard. The checks leave a CSV to each other, and none of them has named this one.
pub fn unexplained(scene: &Scene) -> Option<Trouble> {
    let csv = scene
        .csvs
        .iter()
        .find(|csv| !csv.is_copy() && !csv.has_succeeded())?;
    let message = format!("{} is {}", csv.id(), csv.standing());
    let finding = Finding::note(Code::Installing, message).help(scene.see_log(OLM_OPERATOR));
    Some(Trouble::patient(
        scene.blame_csv(csv, finding),
        scene.stirred_at,
    ))
}

/// OLM starts a new version only once the old one has succeeded.
fn waits_for_ailing_predecessor(scene: &Scene, csv: &Csv) -> bool {
    let is_ailing = |old: &Csv| {
        // Two CSVs that replace each other must not each leave the finding to the other.
        !old.has_succeeded()
            && !old.is_giving_way()
            && !old.is_copy()
            && scene.predecessor(old).is_none()
    };
    csv.status.phase == "Pending" && scene.predecessor(csv).is_some_and(is_ailing)
}

/// A version that does not work keeps out the one that may mend it.
fn make_way(scene: &Scene, csv: &Csv, mut finding: Finding) -> Finding {
    let Some(successor) = scene
        .successor(csv.name())
        .filter(|_| finding.fix.is_none())
    else {
        return finding;
    };
    finding.message += &format!(". That holds back the upgrade to {}", successor.name());
    let advice = format!(
        "{}. Or delete it, and OLM goes on with {}",
        finding.help.take().unwrap_or_default(),
        successor.name()
    );
    finding.fix(advice, repairs::delete_csv(scene, csv))
}

fn taken_for_copy(scene: &Scene, csv: &Csv) -> Option<Trouble> {
    let home = csv
        .home()
        .filter(|home| *home != scene.name && csv.status.phase.is_empty())?;
    let message = format!(
        "{} has the annotation {OPERATOR_NAMESPACE}: {home}, so OLM takes it for a copy and never starts it",
        csv.id()
    );
    let patch = scene.kubectl.patch(
        csv,
        &json!({"metadata": {"annotations": {OPERATOR_NAMESPACE: null}}}),
    );
    let finding = Finding::error(Code::TakenForCopy, message)
        .fix("remove it here, and from the bundle", harmless(patch));
    Some(Trouble::settling(finding, csv.created_at()))
}

fn not_upgradeable(scene: &Scene, csv: &Csv) -> Option<Trouble> {
    (csv.status.reason == "OperatorConditionNotUpgradeable").then_some(())?;
    let (old, kubectl) = (&csv.spec.replaces, scene.kubectl);
    let message = format!(
        "{} stays Pending, because {old} objects: {}",
        csv.id(),
        csv.status.message
    );
    let overriding = json!({
        "type": "Upgradeable",
        "status": "True",
        "reason": "Overridden",
        "message": "an administrator allows the upgrade",
    });
    let patch = json!({"spec": {"overrides": [overriding]}});
    let command = kubectl.patch_named::<OperatorCondition>((scene.name, old), &patch);
    let fix = destroying(
        format!("{old}, and with it whatever work it is in the middle of"),
        command,
    );
    let finding = Finding::error(Code::UpgradeBlocked, message)
        .fix("do what it asks or wait for it; or else overrule it", fix);
    Some(Trouble::patient(finding, csv.advanced_at()).refused_if(true))
}

/// OLM tries a failed CSV again at once, so its last failure counts until it has got past that.
fn failure(scene: &Scene, csv: &Csv) -> Option<Trouble> {
    let (reason, cause) = csv.failure()?;
    let history = &csv.status.history;
    let is_failed = csv.status.phase == "Failed";
    if !is_failed && history.has_applied_since || operators::is_about_pods(reason) {
        return None;
    }
    let how = if history.failures > 1 {
        "fails again and again"
    } else {
        "has failed"
    };
    let message = format!("{} {how} ({reason}): {cause}", csv.id());
    let failed = Finding::error(Code::InstallFailed, message);
    let finding = match reason {
        "UnsupportedOperatorGroup" => groups::unfit(scene, csv, cause),
        "TooManyOperatorGroups" | "NoOperatorGroup" if scene.groups.len() == 1 => {
            let touch = harmless(groups::touch(scene, &scene.groups[0]));
            failed.fix(
                "the namespace has one OperatorGroup now, so have OLM look again",
                touch,
            )
        }
        "InvalidInstallModes" | "InvalidInstallStrategy" | "InvalidWebhookDescription" => {
            let advice =
                "mend the bundle, in which `olmcat validate` may find it, and delete this CSV";
            repairs::reinstall(scene, csv, advice, failed)
        }
        "OwnerConflict" | "InterOperatorGroupOwnerConflict" => owner_conflict(scene, csv, failed),
        "CannotModifyStaticOperatorGroupProvidedAPIs" => static_group(scene, failed),
        "InstallComponentFailed" | "InstallComponentFailedNoRetry" => {
            refused_component(scene, csv, reason, cause, failed)
        }
        _ => failed.help(format!(
            "look at its events: {}",
            scene.kubectl.on("describe", csv, &[])
        )),
    };
    // One conflict with another writer is enough to fail, and the next try gets past it.
    let may_pass = history.failures < 3
        && !["UnsupportedOperatorGroup", "InstallComponentFailedNoRetry"].contains(&reason);
    Some(match may_pass {
        true => Trouble::patient(finding, csv.advanced_at())
            .refused_if(reason.ends_with("OwnerConflict")),
        false => Trouble::settling(finding, csv.advanced_at()),
    })
}

fn refused_component(
    scene: &Scene,
    csv: &Csv,
    reason: &str,
    cause: &str,
    finding: Finding,
) -> Finding {
    let immutable =
        between(cause, "Deployment.apps \"", "\"").filter(|_| cause.contains("field is immutable"));
    if let Some(name) = immutable {
        let delete = scene
            .kubectl
            .run(scene.name, &["delete", &target::<Deployment>(name)]);
        let loss = format!("the Deployment {name} and its pods, until OLM has made them anew");
        return finding.fix(
            "a Deployment's selector cannot change, so delete the old one",
            destroying(loss, delete),
        );
    }
    let owner = scene.owner(csv.name());
    if let Some(account) = rights::refused_account(scene, cause)
        && let Some(plan) = owner.and_then(|owner| scene.plan(owner.plan_name()))
    {
        // OLM does not try again after a refusal, unless the CSV starts from the first phase.
        let retry = scene.kubectl.patch(
            csv,
            &json!({"status": {"phase": "Pending", "reason": "RequirementsUnknown"}}),
        );
        let advice = format!(
            "provide the OperatorGroup's ServiceAccount {account} {}",
            rights::WHAT_IS_GRANTED
        );
        let command = in_turn([rights::grant(scene, account, plan), retry]);
        return Finding::error(Code::InstallerRights, finding.message)
            .fix(advice, harmless(command));
    }
    let advice = match reason {
        "InstallComponentFailed" => {
            "if that lies in the cluster, mend it, and OLM tries again. If it lies in the bundle, mend that and delete this CSV"
        }
        _ => "OLM does not try again, so mend what that names and delete this CSV",
    };
    repairs::reinstall(scene, csv, advice, finding)
}

fn owner_conflict(scene: &Scene, csv: &Csv, mut finding: Finding) -> Finding {
    let is_another_operator = |other: &&&Csv| {
        other.namespace() != scene.name
            || other.name() != csv.name()
                && other.name() != csv.spec.replaces
                && other.spec.replaces != csv.name()
    };
    let apis = csv.spec.provided_apis.iter();
    let rivals = apis
        .flat_map(|api| scene.overview.providers(api))
        .filter(is_another_operator);
    let id = |one: &&Csv| format!("{}/{}", one.home().unwrap_or(one.namespace()), one.name());
    let rivals = Vec::from_iter(BTreeSet::from_iter(rivals.take(3).map(id)));
    let find = match &rivals[..] {
        [] => "`olmcat doctor -A` names the other; ",
        _ => {
            finding.message += &format!("; the other owner is {}", wording::list(rivals));
            ""
        }
    };
    let advice = format!(
        "{find}two operators cannot own one API for the same namespace, so part their OperatorGroups, or remove this one"
    );
    finding.fix(advice, repairs::uninstall(scene, csv))
}

fn static_group(scene: &Scene, finding: Finding) -> Finding {
    let advice = "add its APIs to the OperatorGroup's annotation olm.providedAPIs, or let OLM keep that list";
    match scene.groups {
        [group] => {
            let patch = scene
                .kubectl
                .patch(group, &json!({"spec": {"staticProvidedAPIs": false}}));
            finding.fix(
                advice,
                destroying(
                    "the group's claim to the APIs that no CSV in it owns",
                    patch,
                ),
            )
        }
        _ => finding.help(advice),
    }
}
