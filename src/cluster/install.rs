//! Applies a Subscription, and follows it to its end.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use serde_json::Value;

use super::{
    Cluster, Object, State, diagnose,
    state::{GROUP, PLAN, SUBSCRIPTION},
};
use crate::{
    catalog::{Code, Finding, ValueExt, kinds},
    convert::{subscription::Subscription, to_plain::Placement},
};

const POLL: Duration = Duration::from_millis(500);

/// No findings means that `csv` has succeeded. Otherwise they say why not.
pub async fn install(
    cluster: &Cluster,
    subscription: &Subscription<'_>,
    csv: &Value,
    timeout: Duration,
    report: impl Fn(String),
) -> anyhow::Result<Vec<Finding>> {
    let [space, catalog, group, own] = subscription.objects();
    let (namespace, wanted) = (
        subscription.placement.namespace,
        csv["metadata"]["name"].text(),
    );
    let groups = cluster.list(GROUP, Some(namespace)).await?;
    let group = match groups.as_deref() {
        None => bail!(
            "you may not list the OperatorGroups of {namespace}, so a second one cannot be ruled out"
        ),
        Some([]) => Some(group),
        Some([only]) => {
            check_fit(only, csv)?;
            report(format!(
                "Using the OperatorGroup {}, which is already there",
                only.name()
            ));
            None
        }
        Some(_) => {
            bail!(
                "namespace {namespace} has several OperatorGroups, so OLM installs nothing there; delete all but one"
            )
        }
    };
    let space = (!cluster.has_namespace(namespace).await).then_some(space);
    for object in [space, Some(catalog), group, Some(own)].iter().flatten() {
        cluster.apply(object).await?;
        report(format!(
            "Applied {} {}",
            object["kind"].text(),
            object["metadata"]["name"].text()
        ));
    }
    let (start, mut healthy_at, mut told) = (Instant::now(), Instant::now(), String::new());
    loop {
        let state = cluster.state(Some(namespace)).await?;
        let own = state.find(SUBSCRIPTION, namespace, subscription.package);
        let plan = own.and_then(|own| state.find(PLAN, namespace, own.plan_name()));
        if let Some(plan) = plan.filter(|plan| {
            subscription.pinned.is_some()
                && plan.plans(wanted)
                && plan.value["spec"]["approved"] != true
        }) {
            cluster.approve(plan).await?;
            report(format!("Approved InstallPlan {} for {wanted}", plan.name()));
        }
        let (progress, is_done) = progress(&state, own, wanted, subscription.pinned.is_some());
        if progress != told {
            report(progress.clone());
            told = progress;
        }
        if is_done {
            return Ok(Vec::new());
        }
        let mut findings = diagnose(&state);
        // Another operator's trouble in the namespace is not this one's, unless it is about a catalog or a group.
        findings.retain(|finding| {
            finding.bundle.is_none()
                || finding
                    .package
                    .as_deref()
                    .is_none_or(|name| name == subscription.package)
        });
        // A catalog's pod takes a while to start; other states settle within seconds.
        let patience = |finding: &Finding| {
            Duration::from_secs(if finding.code == Code::CatalogUnreachable {
                45
            } else {
                5
            })
        };
        match findings
            .iter()
            .filter(|finding| finding.is_error())
            .map(patience)
            .min()
        {
            None => healthy_at = Instant::now(),
            Some(patience) if healthy_at.elapsed() > patience => return Ok(findings),
            Some(_) => {}
        }
        if start.elapsed() > timeout {
            let late = Finding::error(
                Code::InstallFailed,
                format!("{wanted} has not succeeded after {timeout:?}: {told}"),
            );
            let late = late.help(format!(
                "OLM goes on trying; look again with `olmcat doctor -n {namespace}`"
            ));
            findings.extend((!findings.iter().any(Finding::is_error)).then_some(late));
            return Ok(findings);
        }
        tokio::time::sleep(POLL).await;
    }
}

fn check_fit(group: &Object, csv: &Value) -> anyhow::Result<()> {
    let (spec, namespace) = (&group.value["spec"], group.namespace());
    let targets = if spec["selector"].is_null() {
        &spec["targetNamespaces"]
    } else {
        &group.value["status"]["namespaces"]
    };
    let targets: Vec<String> = targets
        .items()
        .iter()
        .map(|name| name.text().to_owned())
        .filter(|name| !name.is_empty())
        .collect();
    let fits = Placement::new(csv, namespace, &targets)
        .is_ok_and(|placement| placement.watched == targets);
    ensure!(
        fits,
        "the OperatorGroup {} does not fit this operator's install modes, and a namespace can have only one; choose another namespace with -n",
        group.id()
    );
    Ok(())
}

/// What to tell, and whether it is over.
fn progress(state: &State, own: Option<&Object>, wanted: &str, is_pinned: bool) -> (String, bool) {
    let Some(own) = own.filter(|own| !own.status("currentCSV").is_empty()) else {
        return (
            "Waiting for OLM to resolve the Subscription".to_owned(),
            false,
        );
    };
    let name = if is_pinned || state.find(kinds::CSV, own.namespace(), wanted).is_some() {
        wanted
    } else {
        own.status("currentCSV")
    };
    match state
        .find(kinds::CSV, own.namespace(), name)
        .map(|csv| csv.status("phase"))
        .filter(|phase| !phase.is_empty())
    {
        Some(phase) => (
            format!("{name}: {phase}"),
            phase == "Succeeded" && name == wanted,
        ),
        None => (format!("Waiting for the InstallPlan of {name}"), false),
    }
}
