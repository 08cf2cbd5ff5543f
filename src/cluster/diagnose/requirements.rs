//! What a CSV needs of the cluster, and does not have.

use std::collections::BTreeSet;

use super::{repairs, scene::Scene, trouble::Trouble};
use crate::{
    cluster::object::Object,
    finding::{Code, Finding},
    kube::{
        kinds,
        olm::{InstallPlan, InstalledCsv, RequirementStatus},
    },
    wording,
};

const SERVICE_ACCOUNT: &str = "ServiceAccount";

struct Pending<'a> {
    scene: &'a Scene<'a>,
    csv: &'a Object<InstalledCsv>,
    unmet: Vec<&'a RequirementStatus>,
}

/// OLM makes the service accounts and their rights last, so they are the cause only if nothing
/// else is missing.
pub fn check(scene: &Scene, csv: &Object<InstalledCsv>) -> Option<Trouble> {
    if csv.status.phase != "Pending" && csv.status.reason != "RequirementsNotMet" {
        return None;
    }
    let unmet = csv.unmet_requirements().collect();
    let pending = Pending { scene, csv, unmet };
    if let Some(finding) = pending.cluster_too_old() {
        return Some(Trouble::lasting(finding));
    }
    let finding = None
        .or_else(|| pending.missing_own_crds())
        .or_else(|| pending.missing_dependencies())
        .or_else(|| pending.missing_account())?;
    // The CSV's status lags behind, so it may still miss what a plan or a dependency has just made.
    let providers = csv.spec.required_apis.iter().flat_map(|api| {
        let all = scene.overview.providers(api);
        let start = all.partition_point(|one| one.namespace() < scene.name);
        all[start..]
            .iter()
            .take_while(|one| one.namespace() == scene.name)
    });
    let planned = pending.plan().and_then(|plan| plan.advanced_at());
    let since = providers.map(|one| one.advanced_at()).max().flatten();
    let since = since.max(planned).max(csv.advanced_at());
    // What a CSV lacks after it has succeeded is not on its way: it has been deleted.
    let has_had_it = !csv.status.history.relapses.is_empty();
    Some(match has_had_it && finding.code == Code::OwnedCrdMissing {
        true => Trouble::settling(finding, since),
        false => Trouble::patient(finding, since).refused_if(has_had_it),
    })
}

/// OLM may take many minutes to notice that a CSV which has succeeded has lost a CRD.
pub fn deleted_crds(scene: &Scene, csv: &Object<InstalledCsv>) -> Option<Trouble> {
    let present = scene.state.crds.as_ref()?;
    let owned = csv.spec.owned_crds.iter();
    let missing = BTreeSet::from_iter(owned.filter(|name| !present.contains(*name)));
    missing.first()?;
    let message = format!(
        "{} has succeeded, but the CRD {}, which it owns, has been deleted since",
        csv.id(),
        wording::list(missing)
    );
    let finding = Finding::error(Code::OwnedCrdMissing, message);
    let advice = "only an InstallPlan makes it, so delete this CSV";
    Some(Trouble::lasting(repairs::reinstall(
        scene, csv, advice, finding,
    )))
}

impl Pending<'_> {
    fn plan(&self) -> Option<&Object<InstallPlan>> {
        let plan = self
            .scene
            .plan(self.scene.owner(self.csv.name())?.plan_name());
        plan.filter(|plan| plan.installs(self.csv.name()))
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &RequirementStatus> {
        self.unmet
            .iter()
            .copied()
            .filter(move |one| one.kind == kind)
    }

    fn cluster_too_old(&self) -> Option<Finding> {
        let mut causes = self.unmet.iter().map(|requirement| &requirement.message);
        let cause = causes.find(|cause| {
            cause.contains("minKubeVersion") || cause.contains("version parsing error")
        })?;
        let message = format!("{} stays Pending: {cause}", self.csv.id());
        let help = "upgrade the cluster, or install an older version of the operator; \
                    `olmcat validate --kube-version X.Y` shows which would do";
        Some(Finding::error(Code::MinKubeVersion, message).help(help))
    }

    fn missing_own_crds(&self) -> Option<Finding> {
        let (csv, spec) = (self.csv, &self.csv.spec);
        if csv.has_wrong_type("/spec/customresourcedefinitions/required") {
            return None;
        }
        let is_own =
            |name: &String| spec.owned_crds.contains(name) || !spec.required_crds.contains(name);
        let missing = Vec::from_iter(self.of_kind(kinds::CRD).filter(|crd| is_own(&crd.name)));
        let words = &missing.first()?.message;
        let names = wording::list(missing.iter().map(|crd| &crd.name));
        let message = format!(
            "{} stays Pending without the CRD {names}, which it owns ({words})",
            csv.id()
        );
        let finding = Finding::error(Code::OwnedCrdMissing, message);
        let steps = self.plan().map_or(&[][..], |plan| &plan.status.steps);
        let was_installed = missing
            .iter()
            .all(|crd| steps.iter().any(|step| step.resource.name == crd.name));
        let advice = match was_installed {
            true => {
                "its InstallPlan made that CRD, so it has been deleted or changed since. Delete this CSV"
            }
            false => {
                "the bundle lacks it, or its InstallPlan failed: `olmcat validate SOURCE --kube-version X.Y` \
                      tells which. Mend that and delete this CSV"
            }
        };
        Some(self.reinstall(advice, finding))
    }

    /// This runs only if none of the missing CRDs is known to be the CSV's own.
    fn missing_dependencies(&self) -> Option<Finding> {
        let others = self
            .unmet
            .iter()
            .filter(|one| ![SERVICE_ACCOUNT, kinds::CSV].contains(&&*one.kind));
        let missing = Vec::from_iter(others.map(|one| match &*one.kind {
            kinds::CRD => format!("the CRD {}", one.name),
            kind => format!("{kind} {}", one.name),
        }));
        if missing.is_empty() {
            return None;
        }
        let message = format!(
            "{} stays Pending until the cluster has {}",
            self.csv.id(),
            wording::list(missing)
        );
        Some(Finding::error(Code::UnmetDependency, message).help("install what provides that"))
    }

    fn missing_account(&self) -> Option<Finding> {
        let account = self.of_kind(SERVICE_ACCOUNT).next()?;
        let rule = account
            .missing_rule()
            .map_or(String::new(), |rule| format!(": {rule}"));
        let message = format!(
            "{} waits for the ServiceAccount {} and its rights ({}{rule})",
            self.csv.id(),
            account.name,
            account.message
        );
        let finding = Finding::warning(Code::MissingServiceAccount, message);
        Some(self.reinstall(
            "only an InstallPlan makes them, so if this lasts, delete this CSV",
            finding,
        ))
    }

    fn reinstall(&self, advice: &str, finding: Finding) -> Finding {
        match self.csv.is_copy() {
            true => finding.help(format!("this is a copy, so turn to its original: {advice}")),
            false => repairs::reinstall(self.scene, self.csv, advice, finding),
        }
    }
}
