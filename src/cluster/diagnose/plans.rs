//! Why an InstallPlan does not complete.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    between,
    repairs::{self, harmless},
    rights,
    scene::{Scene, in_package_of},
    trouble::Trouble,
    upgrades,
};
use crate::{
    cluster::{kubectl::in_turn, object::Object},
    finding::{Code, Finding},
    kube::{
        kinds,
        olm::{CATALOG_OPERATOR, InstallPlan, Kind, Subscription},
        release,
    },
    wording,
};

/// A loop of upgrades whose last plan is older than this has ended.
const LOOP_TIME: SignedDuration = SignedDuration::from_mins(1);
/// The usual patience is enough for a plan with this many steps. Each further one gets a second.
const USUAL_STEPS: usize = 5;

/// An InstallPlan that has not completed. Files may lack it, and hold only a Subscription's report.
struct Open<'a> {
    scene: &'a Scene<'a>,
    plan: Option<&'a Object<InstallPlan>>,
    name: &'a str,
    csvs: String,
    waiting: &'a [&'a Object<Subscription>],
}

pub fn check(scene: &Scene) -> Vec<Trouble> {
    let mut troubles = Vec::from_iter(endless_upgrades(scene));
    for (plan, waiting) in &scene.open_plans {
        let open = Open {
            scene,
            plan: Some(plan),
            name: plan.name(),
            csvs: wording::list(&plan.spec.csv_names),
            waiting,
        };
        let blame = |finding| {
            plan.blame(
                "/status/phase",
                in_package_of(waiting.first().copied(), finding),
            )
        };
        troubles.extend(open.trouble(plan).map(|trouble| trouble.map(blame)));
    }
    troubles
}

/// A Subscription repeats the state of its plan, which helps if the plan itself was not saved.
pub fn by_report(scene: &Scene, subscription: &Object<Subscription>) -> Option<Trouble> {
    let name = subscription.plan_name();
    if scene.plan(name).is_some() || scene.state.plans.is_complete() {
        return None;
    }
    let waiting = [subscription];
    let open = Open {
        scene,
        plan: None,
        name,
        csvs: subscription.status.current_csv.clone(),
        waiting: &waiting,
    };
    if let Some(failure) = subscription.condition("InstallPlanFailed") {
        return Some(Trouble::lasting(
            open.failed(&failure.message, "has failed"),
        ));
    }
    let pending = subscription.condition("InstallPlanPending")?;
    (pending.reason == "RequiresApproval").then(|| open.unapproved(pending.since()))
}

/// Each version of such a loop succeeds, so only the order of the plans shows it.
fn endless_upgrades(scene: &Scene) -> Option<Trouble> {
    let mut plans = Vec::from_iter(scene.state.plans.within(scene.name));
    plans.sort_by_key(|plan| plan.spec.generation);
    // The first return to an earlier version may be a new install, unless the catalog has a loop.
    let is_return =
        |three: &[&Object<InstallPlan>]| three[0].spec.csv_names == three[2].spec.csv_names;
    if plans.windows(3).any(is_return)
        && let Some(trouble) = upgrades::loop_ahead(scene)
    {
        return Some(trouble);
    }
    plans.retain(|plan| plan.is_complete());
    let last = *plans.last()?;
    let is_repeat = |(one, other): (&&Object<InstallPlan>, &&Object<InstallPlan>)| {
        one.spec.csv_names == other.spec.csv_names
    };
    let has_period = |length: &usize| plans.iter().zip(&plans[*length..]).all(is_repeat);
    // OLM keeps five plans. An operator that is installed afresh and upgraded again fills only four.
    let length = (2..4).filter(|_| plans.len() >= 5).find(has_period)?;
    let round = &plans[plans.len() - length..];
    let is_recent = |time| scene.state.now.duration_since(time) < LOOP_TIME;
    if plans.windows(2).all(|pair| is_repeat((&pair[0], &pair[1])))
        || !last.advanced_at().is_none_or(is_recent)
    {
        return None;
    }
    let csvs = wording::list(round.iter().flat_map(|plan| &plan.spec.csv_names));
    let message = format!(
        "OLM goes round in a loop in {}: it installs {csvs} by turns",
        scene.name
    );
    let finding = Finding::error(Code::Cycle, message)
        .help("`olmcat validate` on the catalog names the edge to remove");
    Some(Trouble::lasting(
        last.blame("/spec/clusterServiceVersionNames", finding),
    ))
}

impl Open<'_> {
    fn trouble(&self, plan: &Object<InstallPlan>) -> Option<Trouble> {
        let (phase, cause) = (&*plan.status.phase, plan.failure());
        if let Some(finding) = self.uninstallable_objects(plan) {
            return Some(Trouble::lasting(finding));
        }
        if phase == "Failed" {
            return Some(Trouble::lasting(self.failed(cause, "has failed")));
        }
        if plan.has_wrong_type("/status/phase") || plan.has_wrong_type("/spec/approved") {
            return None;
        }
        if plan.awaits_approval() {
            return Some(self.unapproved(plan.created_at()));
        }
        // OLM tries for a minute before it gives a plan up, and for ever if the OperatorGroup is at fault.
        if !cause.is_empty() {
            let finding = self.failed(cause, "keeps failing");
            return Some(Trouble::patient(finding, plan.advanced_at()).refused_if(true));
        }
        let (id, csvs) = (plan.id(), &self.csvs);
        let finding = match plan.pending_image() {
            Some(image) => {
                let message =
                    format!("InstallPlan {id} waits for a Job to pull and unpack {image}");
                Finding::warning(Code::BundleUnpacking, message)
                    .help("check that the cluster can pull that image")
            }
            None => {
                let next =
                    plan.status.steps.iter().find(|step| {
                        !matches!(&*step.status, "Created" | "Present" | "NotCreated")
                    });
                let next = next.map_or(String::new(), |step| {
                    format!(
                        ", and its step for the {} {} is {}",
                        step.resource.kind, step.resource.name, step.status
                    )
                });
                let message =
                    format!("InstallPlan {id}, for {csvs}, is in the phase {phase:?}{next}");
                Finding::note(Code::Installing, message).help(self.where_to_look(plan))
            }
        };
        // OLM writes no status until it has been through every step, at a few requests a second.
        let csvs = plan
            .spec
            .csv_names
            .iter()
            .filter_map(|name| self.scene.csv(name));
        let made = csvs.filter_map(|csv| csv.created_at()).max();
        let further_steps = plan.status.steps.len().saturating_sub(USUAL_STEPS);
        let grace = SignedDuration::from_secs(further_steps as i64);
        Some(Trouble::patient(finding, plan.advanced_at().max(made)).with_grace(grace))
    }

    fn where_to_look(&self, plan: &InstallPlan) -> String {
        match plan.awaited_crd() {
            Some(name) => {
                let crd = format!("customresourcedefinitions/{name}");
                let describe = self.scene.kubectl.run("", &["describe", &crd]);
                format!("see whether the cluster accepts the names of that CRD: {describe}")
            }
            None => self.scene.see_log(CATALOG_OPERATOR),
        }
    }

    fn uninstallable_objects(&self, plan: &InstallPlan) -> Option<Finding> {
        const REFUSED: &str = "UnsupportedResource";
        let steps = &plan.status.steps;
        if !steps.iter().any(|step| step.status == REFUSED) {
            return None;
        }
        // OLM stops at the first such object, so the later ones are told by their kinds.
        let objects = steps
            .iter()
            .filter(|step| step.status == REFUSED || !kinds::is_installable(&step.resource.kind))
            .map(|step| format!("the {} {}", step.resource.kind, step.resource.name));
        let message = format!(
            "the bundle of {} holds {}, which OLM cannot install",
            self.csvs,
            wording::list(objects)
        );
        Some(self.start_over(
            "remove that from the bundle",
            Finding::error(Code::UninstallableObject, message),
        ))
    }

    /// Explains `cause`, which is OLM's own text.
    fn failed(&self, cause: &str, verb: &str) -> Finding {
        let (scene, csvs) = (self.scene, &self.csvs);
        if let Some(api) = between(cause, "GroupVersionKind ", " not found on the cluster") {
            let (version, kind) = api.split_once(", Kind=").unwrap_or((api, "object"));
            let message =
                format!("{csvs} holds a {kind} of {version}, which this cluster does not serve");
            let finding = Finding::error(Code::ApiNotServed, message);
            return match release::lifetimes(kind).next() {
                Some(_) => self.start_over("serve the catalog with --kube-version and the cluster's version, which converts it", finding),
                None => self.rerun("install what provides that API", None, finding),
            };
        }
        let refusal = format!("OLM refuses {csvs} in {}: {cause}", scene.name);
        if cause.contains("risk of data loss") {
            let advice = "keep that version in the CRD, or migrate its objects and remove it from status.storedVersions";
            return self.start_over(advice, Finding::error(Code::StoredVersionDropped, refusal));
        }
        if cause.contains("error validating existing CRs") {
            let advice = "correct or delete the resources that do not fit, which `olmcat plan --cluster` names";
            return self.rerun(advice, None, Finding::error(Code::SchemaTightened, refusal));
        }
        let message = format!(
            "the InstallPlan for {csvs} in {} {verb}: {cause}",
            scene.name
        );
        if let Some((account, plan)) = rights::refused_account(scene, cause).zip(self.plan) {
            let advice = format!(
                "provide the OperatorGroup's ServiceAccount {account} {}",
                rights::WHAT_IS_GRANTED
            );
            let grant = rights::grant(scene, account, plan);
            return self.rerun(
                &advice,
                Some(grant),
                Finding::error(Code::InstallerRights, message),
            );
        }
        let advice = "mend what that names; `olmcat validate` on the catalog may find it";
        self.start_over(advice, Finding::error(Code::InstallFailed, message))
    }

    /// For a fault in the cluster. The plan is sound, and goes on where it stopped.
    fn rerun(&self, advice: &str, first: Option<String>, finding: Finding) -> Finding {
        let Some(plan) = self.plan else {
            return self.start_over(advice, finding);
        };
        let lead = if first.is_some() { ". Then" } else { "; then" };
        let command = in_turn(first.into_iter().chain([repairs::rerun(self.scene, plan)]));
        finding.fix(
            format!("{advice}{lead} have OLM run the plan again"),
            harmless(command),
        )
    }

    /// For a fault that may lie in the bundle, of which the plan holds a copy.
    fn start_over(&self, advice: &str, finding: Finding) -> Finding {
        match repairs::start_over(self.scene, self.waiting) {
            Some(fix) => finding.fix(format!("{advice}; then have OLM make a new plan"), fix),
            None => finding.help(format!(
                "{advice}; then delete the Subscription and the CSV, and subscribe again"
            )),
        }
    }

    fn unapproved(&self, since: Option<Timestamp>) -> Trouble {
        let (scene, name) = (self.scene, self.name);
        let message = format!(
            "InstallPlan {}/{name}, for {}, waits for approval, and holds back the whole namespace",
            scene.name, self.csvs
        );
        let patch = json!({"spec": {"approved": true}});
        let approve = scene
            .kubectl
            .patch_named::<InstallPlan>((scene.name, name), &patch);
        let mut finding = Finding::warning(Code::ApprovalPending, message);
        // To leave an upgrade unapproved is how a version is pinned, but only one that is there.
        let installed = Vec::from_iter(self.waiting.iter().map(|one| &one.status.installed_csv));
        let is_there = |name: &str| match scene.csv(name) {
            Some(csv) => !csv.is_giving_way(),
            None => !name.is_empty() && !scene.knows_all_csvs(),
        };
        if let Some(lost) = installed.iter().find(|name| !is_there(name)) {
            if !lost.is_empty() {
                finding.message += &format!("; the installed {lost} has been deleted or given up");
            }
            return Trouble::patient(finding.fix("approve it", harmless(approve)), since);
        }
        let loss = match &installed[..] {
            [] => "the versions that it replaces, since OLM cannot go back".to_owned(),
            _ => format!(
                "the installed {}, since OLM cannot go back",
                wording::list(installed)
            ),
        };
        let fix = repairs::destroying(loss, approve);
        Trouble::open_ended(finding.fix("approve it, unless the version is pinned on purpose", fix))
    }
}
