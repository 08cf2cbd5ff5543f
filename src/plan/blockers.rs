//! Finds the operators that stand in the way of upgrading the cluster itself.

use super::{Namespace, Route, cast::Cast, hop::Parts};
use crate::{
    catalog::property::MAX_OPENSHIFT_VERSION,
    check,
    finding::{Code, Finding, Severity},
    kube::{Olm, Target, apis::Absence},
};

/// Judges each installed operator by the `next` release, and says which planned upgrade clears it.
pub fn find(start: &Namespace, route: &Route, cast: &Cast, next: &Target) -> Vec<Finding> {
    let mut findings = Vec::new();
    for operator in &start.installed {
        let package = &operator.package;
        let moves = route.steps.iter().flatten().map(|one| &one.offer);
        let later = moves.filter(|offer| offer.package.name == *package);
        let names = [&operator.csv.name]
            .into_iter()
            .chain(later.map(|offer| &offer.bundle().name));
        let versions: Vec<Parts> = names.filter_map(|name| cast.parts(package, name)).collect();
        let verdicts: Vec<_> = versions
            .iter()
            .map(|parts| obstacles(parts, next))
            .collect();
        let last_at_fault = verdicts.iter().rposition(|found| !found.is_empty());
        let help = match last_at_fault.and_then(|place| versions.get(place + 1)) {
            Some(clear) => format!("let it upgrade to {} first", clear.name()),
            None => {
                "no upgrade in its channel clears this; change the channel, or remove the operator"
                    .to_owned()
            }
        };
        // A fault that only a later version has counts too, because OLM is going to install that.
        let mut at_fault = versions
            .iter()
            .zip(verdicts)
            .filter(|(_, found)| !found.is_empty());
        let Some((parts, found)) = at_fault.next() else {
            continue;
        };
        for (severity, clause) in found {
            let message = format!("{} in {} {clause}", parts.name(), start.name);
            let finding = Finding::new(severity, Code::BlocksClusterUpgrade, message).help(&help);
            findings.push(finding.in_package(package).in_bundle(parts.name()));
        }
    }
    findings
}

/// Each comes with a clause that follows the name of the bundle.
fn obstacles(parts: &Parts, next: &Target) -> Vec<(Severity, String)> {
    let mut found = Vec::new();
    let release = next.release();
    if let Some(openshift) = next.openshift {
        let effect = format!("so OLM blocks the upgrade to OpenShift {openshift}");
        match check::max_openshift_version(parts.bundle) {
            Some(Ok(most)) if most < openshift => {
                found.push((
                    Severity::Error,
                    format!("has the {MAX_OPENSHIFT_VERSION} {most}, {effect}"),
                ));
            }
            Some(Err(problem)) => found.push((Severity::Error, format!("{problem}, {effect}"))),
            _ => {}
        }
    }
    for api in parts
        .csv()
        .into_iter()
        .flat_map(|csv| &csv.spec.native_apis)
        .filter(|_| parts.olm == Olm::V0)
    {
        if let Some(Absence::Release(cause)) = next.absence_of(api) {
            let clause =
                format!("requires the native API {api}, {cause}, so its CSV fails on {release}");
            found.push((Severity::Error, clause));
        }
    }
    let is_gone = |removed| removed <= release;
    if let Some(object) = parts
        .objects
        .iter()
        .find(|one| one.removed_in().is_some_and(is_gone))
    {
        let clause = format!(
            "uses {}, which Kubernetes {release} lacks, so it cannot be installed again there, and may stop working",
            object.api_version()
        );
        found.push((Severity::Warning, clause));
    }
    found
}
