//! Why an InstallPlan does not complete.

use super::{between, kubectl};
use crate::{
    catalog::{Code, Finding, ValueExt, kinds, suggest},
    cluster::state::{Object, PLAN, SUBSCRIPTION, State},
};

/// What OLM says went wrong, if anything did.
pub fn failure(plan: &Object) -> &str {
    let mut conditions = plan.value["status"]["conditions"].items().iter();
    let failed = conditions
        .find(|condition| condition["type"] == "Installed" && condition["status"] == "False");
    failed
        .and_then(|condition| condition["message"].as_str())
        .unwrap_or(plan.status("message"))
}

/// Returns the plans that have not completed, whose CSVs cannot be expected to run.
pub fn check<'a>(
    state: &'a State,
    namespace: &'a str,
    findings: &mut Vec<Finding>,
) -> Vec<&'a Object> {
    let subscriptions: Vec<&Object> = state.within(SUBSCRIPTION, namespace).collect();
    let mut unfinished = Vec::new();
    for plan in state
        .within(PLAN, namespace)
        .filter(|plan| plan.status("phase") != "Complete")
    {
        let owner = subscriptions
            .iter()
            .find(|own| own.plan_name() == plan.name() && plan.plans(own.status("currentCSV")));
        // Old plans stay behind.
        if owner.is_none() && (!subscriptions.is_empty() || state.complete.contains(&SUBSCRIPTION))
        {
            continue;
        }
        unfinished.push(plan);
        let finding = fault(plan).map(|finding| finding.at(plan.origin.at("/status/phase")));
        findings.extend(finding.map(|finding| Finding {
            package: owner.map(|own| own.spec("name").to_owned()),
            ..finding
        }));
    }
    // The Subscription repeats its plan's state, which helps if the plan itself was not saved.
    for own in subscriptions
        .iter()
        .filter(|own| state.find(PLAN, namespace, own.plan_name()).is_none())
    {
        let failed = own
            .condition("InstallPlanFailed")
            .map(|failed| failed_plan(own.status("currentCSV"), failed["message"].text()));
        let waiting = own
            .condition("InstallPlanPending")
            .filter(|pending| pending["reason"] == "RequiresApproval");
        let finding = failed
            .or(waiting.map(|_| unapproved(namespace, own.plan_name(), own.status("currentCSV"))));
        findings.extend(finding.map(|finding| {
            finding
                .in_package(own.spec("name"))
                .at(own.origin.at("/status/conditions"))
        }));
    }
    unfinished
}

fn fault(plan: &Object) -> Option<Finding> {
    let csvs = suggest::list(
        plan.value["spec"]["clusterServiceVersionNames"]
            .items()
            .iter()
            .map(ValueExt::text),
    );
    let (steps, message) = (plan.value["status"]["plan"].items(), failure(plan));
    let mut lookups = plan.value["status"]["bundleLookups"].items().iter();
    if steps
        .iter()
        .any(|step| step["status"] == "UnsupportedResource")
    {
        let stray = steps.iter().filter(|step| {
            step["status"] == "UnsupportedResource"
                || !kinds::is_installable(step["resource"]["kind"].text())
        });
        let stray = suggest::list(stray.map(|step| {
            format!(
                "the {} {}",
                step["resource"]["kind"].text(),
                step["resource"]["name"].text()
            )
        }));
        let finding = Finding::error(
            Code::UninstallableObject,
            format!("the bundle of {csvs} holds {stray}, which OLM cannot install"),
        );
        Some(finding.help(format!("remove that from the bundle, {RETRY}")))
    } else if plan.status("phase") == "Failed" || message.contains("not found on the cluster") {
        Some(failed_plan(&csvs, message))
    } else if plan.status("phase") == "RequiresApproval" && plan.value["spec"]["approved"] != true {
        Some(unapproved(plan.namespace(), plan.name(), &csvs))
    } else {
        lookups
            .find(|lookup| {
                lookup["conditions"]
                    .items()
                    .iter()
                    .any(|condition| condition["type"] == "BundleLookupPending")
            })
            .map(|lookup| {
                Finding::warning(
                    Code::BundleUnpacking,
                    format!(
                        "InstallPlan {} waits for a Job to pull and unpack {}",
                        plan.id(),
                        lookup["path"].text()
                    ),
                )
                .help("if this lasts, check that the cluster can pull that image")
            })
    }
}

const RETRY: &str = "then delete the Subscription and the CSV, and subscribe again";

fn failed_plan(csvs: &str, message: &str) -> Finding {
    if let Some(api) = between(message, "GroupVersionKind ", " not found on the cluster") {
        let (version, kind) = api.split_once(", Kind=").unwrap_or((api, "object"));
        let fix = match crate::catalog::kube::lifetimes(kind).next() {
            Some(_) => {
                "serve the catalog with --kube-version and the cluster's version, which converts it"
            }
            None => "install what provides that API",
        };
        Finding::error(
            Code::ApiNotServed,
            format!("{csvs} holds a {kind} of {version}, which this cluster does not serve"),
        )
        .help(format!("{fix}, {RETRY}"))
    } else if message.contains("risk of data loss") {
        Finding::error(Code::StoredVersionDropped, format!("OLM refuses {csvs}: {message}"))
            .help("keep that version in the CRD, or migrate its objects and remove it from status.storedVersions")
    } else {
        Finding::error(
            Code::InstallFailed,
            format!("the InstallPlan for {csvs} failed: {message}"),
        )
        .help(format!(
            "fix that (`olmcat validate` on the catalog may name it), {RETRY}"
        ))
    }
}

fn unapproved(namespace: &str, plan: &str, csvs: &str) -> Finding {
    Finding::warning(
        Code::ApprovalPending,
        format!("InstallPlan {namespace}/{plan}, for {csvs}, waits for approval, and holds back the whole namespace"),
    )
    .help(format!(
        "unless the version is pinned on purpose: {}",
        kubectl(namespace, &["patch", "installplan", plan, "--type", "merge", "-p", r#"{"spec":{"approved":true}}"#])
    ))
}
