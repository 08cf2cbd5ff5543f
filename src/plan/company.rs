//! The checks on a bundle that depend on what else is in its namespace, and in the namespaces beside it.

use std::collections::BTreeSet;

use super::{
    Group, Move, Namespace,
    hop::{Fault, Footprint, Parts},
};
use crate::{
    catalog,
    finding::{Code, Finding},
    json::located,
    kube::{Gvk, Manifest, csv::CrdDescription},
    wording,
};

/// All operators of a namespace share its OperatorGroup, which OLM's resolver does not look at.
pub fn unsupported_mode(one: &Move, new: &Parts, group: &Group) -> Option<Fault> {
    let supported = new.install_modes()?;
    let mode = group
        .needed_modes()
        .iter()
        .find(|mode| !supported.contains(mode))?;
    let supported = wording::list(supported);
    let finding = match &one.required_by {
        Some((holder, _)) => {
            let clause = format!(
                "comes along with {holder}, whose OperatorGroup needs {mode}, but supports only {supported}"
            );
            Finding::error(Code::DependencyConflict, clause)
                .help("use an OperatorGroup that both support; if there is none, one of them has to add a mode")
        }
        None => {
            let clause = format!("supports only {supported}, and the OperatorGroup needs {mode}");
            Finding::error(Code::UnsupportedInstallMode, clause)
                .help("use a namespace whose OperatorGroup it supports; without --cluster, --watch-namespace describes one")
        }
    };
    Some(Fault::in_csv(new, "/spec/installModes", finding))
}

/// The bundles of one install share an OperatorGroup, so some install mode must suit them all. The
/// first is the one that brings the others along.
pub fn without_shared_mode(all: &[Parts]) -> Option<Finding> {
    let known = all
        .iter()
        .filter_map(|parts| Some((parts.name(), parts.install_modes()?)));
    let sets = known.clone().map(|(_, modes)| BTreeSet::from_iter(modes));
    if !sets.reduce(|a, b| &a & &b)?.is_empty() {
        return None;
    }
    let statements = known.map(|(name, modes)| format!("{name} supports {}", wording::list(modes)));
    let message = format!(
        "{} shares no install mode with what OLM installs along with it, so no OperatorGroup suits them all: {}",
        all[0].name(),
        Vec::from_iter(statements).join("; ")
    );
    let help = "support a mode in common, or have users install the dependency themselves";
    Some(Finding::error(Code::DependencyConflict, message).help(help))
}

/// One InstallPlan holds the manifests of all its bundles. One that is too large alone has its own finding.
pub fn oversized(all: &[Parts]) -> Option<Finding> {
    let bundles: Vec<_> = all.iter().map(|parts| parts.bundle).collect();
    let size = catalog::oversized_install_plan(&bundles)?;
    if !bundles.iter().all(|bundle| bundle.fits_install_plan()) {
        return None;
    }
    let message = format!(
        "{} go into one InstallPlan of about {}, and etcd stores 1.5 MiB",
        wording::list(bundles.iter().map(|bundle| &bundle.name)),
        wording::size(size)
    );
    let help =
        "install the dependencies first, or publish the bundles with `olmcat image --bundle-image`";
    Some(Finding::error(Code::TooLarge, message).help(help))
}

pub fn hold(one: &Move, namespace: &Namespace) -> Option<Fault> {
    let old = one.from.as_ref()?;
    let clause = format!(
        "waits for {}, which {}",
        old.name,
        namespace.holds.get(&old.name)?
    );
    let finding = Finding::error(Code::UpgradeBlocked, clause);
    Some(Fault(finding.help(
        "mend the installed operator first; `olmcat doctor` says what is wrong",
    )))
}

/// The resolver keeps apart two owners of one version of a CRD, but OLM allows a CRD only one owner.
pub fn shared_crd(new: &Parts, others: &[&Parts]) -> Option<Fault> {
    let (pointer, crd, owner) = new.csv()?.owned_crds().find_map(|(pointer, crd)| {
        let owns_it = |other: &&&Parts| other.csv().is_some_and(|csv| csv.owns_crd(&crd.name));
        Some((pointer, crd, others.iter().find(owns_it)?))
    })?;
    let clause = format!(
        "owns the CRD {}, as {} does in the same namespace",
        crd.name,
        owner.name()
    );
    let finding = Finding::error(Code::DependencyConflict, clause)
        .help("let one of them own it, and the other require it");
    Some(Fault::in_csv(new, &pointer, finding))
}

/// Two OperatorGroups that share a namespace may not have operators that own the same API.
pub fn shared_api(new: &Parts, group: &Group, neighbours: &[Group]) -> Option<Fault> {
    let (api, other) = owned_apis(new).find_map(|api| {
        let provides = |other: &&Group| other.provided_apis.contains(&api) && other.overlaps(group);
        Some((api.clone(), neighbours.iter().find(provides)?))
    })?;
    let clause = format!(
        "owns the API {api}, as does an operator in {} whose OperatorGroup overlaps with this one",
        other.namespace
    );
    let finding = Finding::error(Code::DependencyConflict, clause)
        .help("use the operator that is there, or make the two groups watch different namespaces");
    Some(Fault::in_csv(
        new,
        "/spec/customresourcedefinitions",
        finding,
    ))
}

/// OLM adds nothing to the APIs of a group that has `staticProvidedAPIs`.
pub fn unlisted_api(new: &Parts, group: &Group) -> Option<Fault> {
    let api =
        owned_apis(new).find(|api| group.has_static_apis && !group.provided_apis.contains(api))?;
    let clause = format!("owns the API {api}, which the OperatorGroup's static list of APIs lacks");
    let finding = Finding::error(Code::InstallFailed, clause)
        .help("add it to the group's annotation olm.providedAPIs, or unset staticProvidedAPIs");
    Some(Fault::in_csv(
        new,
        "/spec/customresourcedefinitions",
        finding,
    ))
}

fn owned_apis<'a>(parts: &'a Parts) -> impl Iterator<Item = Gvk> + 'a {
    parts.csv().into_iter().flat_map(|csv| {
        let of_crds = csv.spec.crds.owned.iter().map(|crd| crd.api());
        of_crds.chain(
            csv.spec
                .api_services
                .owned
                .iter()
                .map(|service| service.api()),
        )
    })
}

/// The required CRDs that its CSV waits for, each with its pointer.
fn awaited_crds<'a>(parts: &'a Parts) -> impl Iterator<Item = (String, &'a CrdDescription)> {
    parts.csv().into_iter().flat_map(|csv| {
        let required = located(
            "/spec/customresourcedefinitions/required",
            &csv.spec.crds.required,
        );
        required.filter(|(_, entry)| csv.awaits(entry))
    })
}

fn serves(crd: &Manifest, version: &str) -> bool {
    let versions = crd.as_crd().value.versions();
    versions.iter().any(|one| one.served && one.name == version)
}

/// A version that is no longer served still counts for the resolver, but a running CSV fails without it.
pub fn abandoned_dependents<'a>(
    new: &Parts,
    running: impl Iterator<Item = &'a Parts<'a>>,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    for other in running {
        for (_, wanted) in awaited_crds(other) {
            let crd = new.crds().find(|crd| crd.name() == wanted.name);
            if let Some(crd) = crd.filter(|crd| !serves(crd, &wanted.version)) {
                let clause = format!(
                    "does not serve version {} of the CRD {}, without which {} stops running",
                    wanted.version,
                    wanted.name,
                    other.name()
                );
                let finding = Finding::error(Code::DependencyConflict, clause).help(
                    "keep serving it, or drop it from the CRD so that OLM holds the upgrade back",
                );
                faults.push(Fault::in_object(crd, "/spec/versions", finding));
            }
        }
    }
    faults
}

/// The resolver is content with a provider that lists an API. The CSV waits until a CRD of just this
/// name serves it. `footprint` must hold every CRD that there is.
pub fn missing_crds(parts: &Parts, footprint: &Footprint) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (pointer, wanted) in awaited_crds(parts) {
        let problem = match footprint.crds().find(|crd| crd.name() == wanted.name) {
            None => {
                let hint = wording::hint(&wanted.name, footprint.crds().map(|crd| crd.name()));
                format!("which nothing installs{hint}")
            }
            Some(crd) if serves(crd, &wanted.version) => continue,
            Some(_) => "which its owner does not serve".to_owned(),
        };
        let clause = format!(
            "requires version {} of the CRD {} ({problem})",
            wanted.version, wanted.name
        );
        let finding = Finding::error(Code::UnmetDependency, clause)
            .help("name the CRD and a served version as its owner has them");
        faults.push(Fault::in_csv(parts, &pointer, finding));
    }
    faults
}
