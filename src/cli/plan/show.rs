//! Lays plans out for people and for programs.

use serde::Serialize;

use crate::{
    catalog::{Edge, Version},
    cli::outline::{Outline, Sign},
    cluster::Takeover,
    plan::{
        Group, Plan, Planned, Verdict,
        hop::{Action, ObjectChange, Right},
    },
    wording,
};

/// Other programs rely on these fields, and on those below. One that does not apply is null.
#[derive(Serialize)]
pub struct JsonPlan<'a> {
    steps: Vec<JsonStep<'a>>,
    /// It is there only if OLM v1 was asked about a cluster with Subscriptions.
    #[serde(skip_serializing_if = "Option::is_none")]
    takeovers: Option<&'a [Takeover]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonStep<'a> {
    namespace: Option<&'a str>,
    /// The ClusterExtension, under OLM v1.
    extension: Option<&'a str>,
    install_mode: Option<&'a str>,
    fails: bool,
    verdict: Verdict,
    bundles: Vec<JsonBundle<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonBundle<'a> {
    name: &'a str,
    package: &'a str,
    channel: &'a str,
    version: &'a Version,
    from: Option<&'a str>,
    via: Option<Edge>,
    required_by: Option<&'a str>,
    changes: &'a [ObjectChange],
    rights: Option<&'a [Right]>,
}

pub fn json<'a>(plans: &'a [Plan], takeovers: Option<&'a [Takeover]>) -> JsonPlan<'a> {
    let mut steps = Vec::new();
    for plan in plans {
        let group = plan.group.as_ref();
        steps.extend(plan.steps.iter().map(|step| {
            JsonStep {
                namespace: group
                    .map(|group| &*group.namespace)
                    .filter(|name| !name.is_empty()),
                extension: plan.extension.as_deref(),
                install_mode: group.map(|group| group.needed_modes()[0]),
                fails: !step.errors.is_empty(),
                verdict: step.verdict(),
                bundles: step.bundles.iter().map(json_bundle).collect(),
            }
        }));
    }
    JsonPlan { steps, takeovers }
}

fn json_bundle(planned: &Planned) -> JsonBundle<'_> {
    let action = &planned.action;
    JsonBundle {
        name: &action.offer.bundle().name,
        package: &action.offer.package.name,
        channel: &action.offer.channel().name,
        version: &action.offer.bundle().version,
        from: action.from.as_ref().map(|old| &*old.name),
        via: action.via,
        required_by: action.required_by.as_ref().map(|(holder, _)| &**holder),
        changes: &planned.changes,
        rights: planned.rights.as_deref(),
    }
}

pub fn outline(plans: &[Plan], takeovers: Option<&[Takeover]>) -> Outline {
    let mut outline = Outline::default();
    for plan in plans {
        let Some(group) = &plan.group else {
            continue;
        };
        for (step, number) in plan.steps.iter().zip(1..) {
            let place = match (&plan.extension, group.namespace.as_str()) {
                (Some(name), _) => format!(" for the ClusterExtension {name}"),
                (None, "") => String::new(),
                (None, name) => format!(" in {name}"),
            };
            let verdict = if step.errors.is_empty() {
                ""
            } else {
                ": FAILS"
            };
            let (count, mode) = (plan.steps.len(), group.needed_modes()[0]);
            outline.add(
                0,
                Sign::Heading,
                format!("Step {number} of {count}{place} ({mode}){verdict}"),
            );
            for planned in &step.bundles {
                add_bundle(&mut outline, planned, group);
            }
        }
    }
    if let Some(takeovers) = takeovers {
        add_takeovers(&mut outline, takeovers);
    }
    outline
}

fn add_takeovers(outline: &mut Outline, takeovers: &[Takeover]) {
    outline.add(0, Sign::Heading, "Moving over to OLM v1");
    for one in takeovers {
        let (sign, verdict) = match one.possible {
            Some(true) => (Sign::Added, "can be taken over"),
            Some(false) => (Sign::Removed, "cannot be taken over"),
            None => (Sign::Plain, "cannot be judged"),
        };
        outline.add(
            1,
            sign,
            format!(
                "{}/{}, at {}, {verdict}",
                one.namespace, one.subscription, one.installed
            ),
        );
        for reason in &one.reasons {
            outline.add(2, Sign::Plain, reason);
        }
    }
}

fn add_bundle(outline: &mut Outline, planned: &Planned, group: &Group) {
    let sign = match planned.action.from {
        Some(_) => Sign::Changed,
        None => Sign::Added,
    };
    outline.add(1, sign, planned.action.to_string());
    for change in &planned.changes {
        let sign = match change.action {
            Action::Add => Sign::Added,
            Action::Change => Sign::Changed,
            Action::Remove | Action::LeaveBehind => Sign::Removed,
        };
        outline.add(2, sign, change.to_string());
    }
    match &planned.rights {
        Some(rights) if rights.is_empty() => outline.add(2, Sign::Plain, "no rights gained"),
        Some(rights) => outline.add_rights(2, rights, &group.reach()),
        None => outline.add(2, Sign::Plain, "its rights cannot be compared"),
    }
}

/// Words such as `Planned 3 steps, with 1 install and 3 upgrades`.
pub fn summary(plans: &[Plan], has_failed: bool) -> String {
    let steps = plans.iter().flat_map(|plan| &plan.steps);
    let bundles = steps.clone().flat_map(|step| &step.bundles);
    let (upgrades, installs): (Vec<_>, Vec<_>) = bundles.partition(|one| one.action.from.is_some());
    match steps.count() {
        0 if has_failed => "OLM installs nothing".to_owned(),
        0 => "There is no upgrade to make".to_owned(),
        count => format!(
            "Planned {}, with {} and {}",
            wording::count(count, "step"),
            wording::count(installs.len(), "install"),
            wording::count(upgrades.len(), "upgrade")
        ),
    }
}
