//! The fixes that mend more than one kind of fault.

use std::collections::BTreeSet;

use serde_json::json;

use super::scene::Scene;
use crate::{
    cluster::{
        kubectl::{Kubectl, in_turn},
        object::Object,
    },
    finding::{Finding, Fix},
    kube::olm::{Deployment, InstallPlan, InstalledCsv, Kind, Subscription, marks},
    wording,
};

pub fn harmless(command: String) -> Fix {
    let destroys = None;
    Fix { command, destroys }
}

pub fn destroying(what: impl Into<String>, command: String) -> Fix {
    let destroys = Some(what.into());
    Fix { command, destroys }
}

/// What goes when these CSVs are deleted.
pub fn loss_of_csvs(names: &[&str]) -> String {
    let names = wording::list_all(&Vec::from_iter(names.iter().map(ToString::to_string)));
    format!(
        "the CSV {names} with its pods, its webhooks, its rights and what else its bundle has brought, \
         such as Secrets; its CRDs and your own custom resources stay"
    )
}

pub fn delete_csv(scene: &Scene, csv: &Object<InstalledCsv>) -> Fix {
    destroying(
        loss_of_csvs(&[csv.name()]),
        scene.kubectl.on("delete", csv, &[]),
    )
}

/// Removes an operator. The Subscription goes first, or it would wait for the CSV for ever.
pub fn uninstall(scene: &Scene, csv: &Object<InstalledCsv>) -> Fix {
    let Some(owner) = scene.owner(csv.name()) else {
        return delete_csv(scene, csv);
    };
    let loss = format!(
        "the Subscription {}, and {}",
        owner.name(),
        loss_of_csvs(&[csv.name()])
    );
    let kubectl = scene.kubectl;
    destroying(
        loss,
        in_turn([
            kubectl.on("delete", owner, &[]),
            kubectl.on("delete", csv, &[]),
        ]),
    )
}

pub fn scale_up(kubectl: &Kubectl, deployment: &Object<Deployment>, finding: Finding) -> Finding {
    let scale = kubectl.on("scale", deployment, &["--replicas", "1"]);
    finding.fix("it is scaled to zero, so scale it up", harmless(scale))
}

/// Has OLM run a plan again from the step that failed. It never does so by itself.
pub fn rerun(scene: &Scene, plan: &Object<InstallPlan>) -> String {
    let status =
        json!({"phase": "Installing", "startTime": null, "message": null, "conditions": null});
    scene.kubectl.patch(plan, &json!({"status": status}))
}

/// Makes OLM forget the CSV that each Subscription is heading for, and resolve anew from what the
/// catalog holds by then. The Subscriptions stay, since a GitOps tool may own them. There is no such
/// fix unless it is known which CSVs exist, because one that is forgotten blocks its namespace.
pub fn start_over(scene: &Scene, subscriptions: &[&Object<Subscription>]) -> Option<Fix> {
    scene.knows_all_csvs().then_some(())?;
    let kubectl = scene.kubectl;
    let (mut commands, mut resets) = (Vec::new(), Vec::new());
    let (mut losses, mut deleted) = (Vec::new(), Vec::new());
    // A plan that is still being tried would make the deleted CSV again, from its own copy.
    let plans = BTreeSet::from_iter(subscriptions.iter().map(|one| one.plan_name()));
    let plans = plans.into_iter().filter_map(|name| scene.plan(name));
    for plan in plans.filter(|plan| plan.status.phase == "Installing") {
        commands.push(kubectl.on("delete", plan, &[]));
        losses.push(format!("the InstallPlan {}", plan.name()));
    }
    for subscription in subscriptions {
        let status = &subscription.status;
        let current = scene.csv(&status.current_csv);
        // An upgrade starts again from the old version, if that is still there.
        let kept = match current {
            Some(current) => scene.predecessor(current),
            None => scene
                .csv(&status.installed_csv)
                .filter(|csv| !csv.name().is_empty()),
        };
        if let Some(current) = current {
            commands.push(kubectl.on("delete", current, &[]));
            deleted.push(current.name());
        }
        let mut patch = json!({});
        // OLM would tie the Subscription of a dependency to its first plan again.
        if subscription.annotation(marks::GENERATED_BY).is_some() {
            patch["metadata"] = json!({"annotations": {marks::GENERATED_BY: null}});
        }
        // OLM would go back to the version that the Subscription once started with.
        let starting = &subscription.spec.starting_csv;
        if kept.is_none() && ![&*status.current_csv, ""].contains(&&**starting) {
            patch["spec"] = json!({"startingCSV": status.current_csv});
            losses.push(format!(
                "the startingCSV {starting} of {}",
                subscription.name()
            ));
        }
        if patch != json!({}) {
            commands.push(kubectl.patch(subscription, &patch));
        }
        resets.push(set_installed(scene, subscription, kept.map(Object::name)));
    }
    // OLM answers each change by writing back the status that it had read before.
    commands.extend((!commands.is_empty()).then(|| "sleep 5".to_owned()));
    commands.extend(resets);
    losses.extend((!deleted.is_empty()).then(|| loss_of_csvs(&deleted)));
    let command = (!commands.is_empty()).then(|| in_turn(commands))?;
    let destroys = (!losses.is_empty()).then(|| losses.join(", and "));
    Some(Fix { command, destroys })
}

/// Tells OLM which CSV a Subscription has, if any, and that it waits for no plan.
pub fn set_installed(
    scene: &Scene,
    subscription: &Object<Subscription>,
    csv: Option<&str>,
) -> String {
    let status = json!({
        "currentCSV": csv,
        "installedCSV": csv,
        "installPlanRef": null,
        "installplan": null,
        "state": null,
    });
    scene
        .kubectl
        .patch(subscription, &json!({"status": status}))
}

/// Adds the fix that installs a CSV afresh. `advice` says what to do first, or why that helps.
pub fn reinstall(
    scene: &Scene,
    csv: &Object<InstalledCsv>,
    advice: &str,
    finding: Finding,
) -> Finding {
    let owner = scene.owner(csv.name());
    let owner = owner.filter(|owner| owner.status.current_csv == csv.name());
    match owner.and_then(|owner| start_over(scene, &[owner])) {
        Some(fix) => finding.fix(format!("{advice}; OLM then installs it afresh"), fix),
        None => {
            let advice = format!("{advice}; then install it again through a Subscription");
            finding.fix(advice, delete_csv(scene, csv))
        }
    }
}
