//! Why an InstallPlan does not complete.

use super::{between, in_package_of, kubectl};
use crate::{
    cluster::{object::Object, state::State},
    finding::{Code, Finding},
    kube::{
        kinds,
        olm::{InstallPlan, Subscription},
        release,
    },
    wording,
};

/// OLM never runs a failed plan again, so the help for each failure ends with this.
const RETRY: &str = "then delete the Subscription and the CSV, and subscribe again";

/// Returns the plans that have not completed, whose CSVs cannot be expected to run.
pub fn check<'a>(
    state: &'a State,
    namespace: &'a str,
    findings: &mut Vec<Finding>,
) -> Vec<&'a InstallPlan> {
    let subscriptions: Vec<_> = state.subscriptions.within(namespace).collect();
    let are_subscriptions_known = !subscriptions.is_empty() || state.subscriptions.is_complete();
    let mut unfinished: Vec<&InstallPlan> = Vec::new();
    for plan in state.plans.within(namespace) {
        if plan.status.phase == "Complete" {
            continue;
        }
        let owner = subscriptions
            .iter()
            .copied()
            .find(|subscription| waits_for(subscription, plan));
        // OLM leaves old plans behind, and one that no Subscription waits for does no harm.
        if owner.is_none() && are_subscriptions_known {
            continue;
        }
        if !plan.has_wrong_type("/status/phase") {
            unfinished.push(plan);
        }
        if let Some(finding) = fault(plan) {
            findings.push(plan.blame("/status/phase", in_package_of(owner, finding)));
        }
    }

    // A Subscription repeats the state of its plan, which helps if the plan itself was not saved.
    for subscription in subscriptions {
        let plan = state.plans.find(namespace, subscription.plan_name());
        if plan.is_none()
            && let Some(finding) = repeated_fault(subscription)
        {
            let finding = in_package_of(Some(subscription), finding);
            findings.push(subscription.blame("/status/conditions", finding));
        }
    }
    unfinished
}

fn waits_for(subscription: &Object<Subscription>, plan: &Object<InstallPlan>) -> bool {
    let may_install_its_csv = plan.installs(&subscription.status.current_csv)
        || plan.has_wrong_type("/spec/clusterServiceVersionNames")
        || subscription.has_wrong_type("/status/currentCSV");
    let may_be_its_plan = subscription.plan_name() == plan.name()
        || subscription.has_wrong_type("/status/installPlanRef");
    may_be_its_plan && may_install_its_csv
}

fn fault(plan: &Object<InstallPlan>) -> Option<Finding> {
    let csvs = wording::list(&plan.spec.csv_names);
    if let Some(finding) = uninstallable_objects(plan, &csvs) {
        return Some(finding);
    }
    // OLM retries for a while before it gives a plan up, but a missing API will not appear.
    if plan.status.phase == "Failed" || plan.failure().contains("not found on the cluster") {
        return Some(failed(&csvs, plan.failure()));
    }
    let may_be_approved = plan.spec.approved || plan.has_wrong_type("/spec/approved");
    if plan.status.phase == "RequiresApproval" && !may_be_approved {
        return Some(unapproved(plan.namespace(), plan.name(), &csvs));
    }
    let image = plan.pending_image()?;
    let id = plan.id();
    let message = format!("InstallPlan {id} waits for a Job to pull and unpack {image}");
    let help = "if this lasts, check that the cluster can pull that image";
    Some(Finding::warning(Code::BundleUnpacking, message).help(help))
}

fn repeated_fault(subscription: &Object<Subscription>) -> Option<Finding> {
    let csv = &subscription.status.current_csv;
    if let Some(failure) = subscription.condition("InstallPlanFailed") {
        return Some(failed(csv, &failure.message));
    }
    let pending = subscription.condition("InstallPlanPending")?;
    (pending.reason == "RequiresApproval")
        .then(|| unapproved(subscription.namespace(), subscription.plan_name(), csv))
}

fn uninstallable_objects(plan: &InstallPlan, csvs: &str) -> Option<Finding> {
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
    let objects = wording::list(objects);
    let message = format!("the bundle of {csvs} holds {objects}, which OLM cannot install");
    let help = format!("remove that from the bundle, {RETRY}");
    Some(Finding::error(Code::UninstallableObject, message).help(help))
}

/// Explains `cause`, which is OLM's own text.
fn failed(csvs: &str, cause: &str) -> Finding {
    if let Some(api) = between(cause, "GroupVersionKind ", " not found on the cluster") {
        let (version, kind) = api.split_once(", Kind=").unwrap_or((api, "object"));
        let can_convert = release::lifetimes(kind).next().is_some();
        let remedy = if can_convert {
            "serve the catalog with --kube-version and the cluster's version, which converts it"
        } else {
            "install what provides that API"
        };
        let message =
            format!("{csvs} holds a {kind} of {version}, which this cluster does not serve");
        return Finding::error(Code::ApiNotServed, message).help(format!("{remedy}, {RETRY}"));
    }
    if cause.contains("risk of data loss") {
        let message = format!("OLM refuses {csvs}: {cause}");
        return Finding::error(Code::StoredVersionDropped, message).help(
            "keep that version in the CRD, \
             or migrate its objects and remove it from status.storedVersions",
        );
    }
    let message = format!("the InstallPlan for {csvs} failed: {cause}");
    let help = format!("fix that (`olmcat validate` on the catalog may name it), {RETRY}");
    Finding::error(Code::InstallFailed, message).help(help)
}

fn unapproved(namespace: &str, plan: &str, csvs: &str) -> Finding {
    let message = format!(
        "InstallPlan {namespace}/{plan}, for {csvs}, waits for approval, \
         and holds back the whole namespace"
    );
    let patch = r#"{"spec":{"approved":true}}"#;
    let arguments = ["patch", "installplan", plan, "--type", "merge", "-p", patch];
    let approve = kubectl(namespace, &arguments);
    let help = format!("unless the version is pinned on purpose: {approve}");
    Finding::warning(Code::ApprovalPending, message).help(help)
}
