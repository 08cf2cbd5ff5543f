//! What the CRDs in a cluster demand of a new one: their stored versions, and their names.

use std::collections::HashMap;

use super::{Fault, Footprint, Parts};
use crate::{
    catalog::{Bundle, Rank},
    finding::{Code, Finding},
    kube::{Gvk, Manifest},
    wording,
};

const KEEP_IT: &str = "keep that version in the CRD, with `served: false`, until its resources are \
    migrated and it is taken out of status.storedVersions";

/// Which bundles of a package store resources in which version of a CRD. A cluster that has run one
/// of them still lists that version, however many upgrades ago that was.
#[derive(Default)]
pub struct History<'a>(HashMap<(&'a str, String), Vec<&'a Bundle>>);

impl<'a> History<'a> {
    pub fn of(bundles: impl IntoIterator<Item = &'a Bundle>) -> Self {
        let mut history = Self::default();
        for bundle in bundles {
            for crd in bundle.crds() {
                let versions = crd.as_crd().value.versions().into_iter();
                for version in versions.filter(|version| version.storage) {
                    let storing = history.0.entry((crd.name(), version.name));
                    storing.or_default().push(bundle);
                }
            }
        }
        history
    }

    fn last_to_store(&self, crd: &str, version: &str, before: &Rank) -> Option<&'a Bundle> {
        let storing = self.0.get(&(crd, version.to_owned()))?.iter().copied();
        let earlier = storing.filter(|bundle| bundle.rank() < *before);
        earlier.max_by_key(|bundle| bundle.rank())
    }
}

/// OLM refuses a CRD that lacks a version which the cluster lists as stored, even if no resource exists.
pub fn stored_versions(
    footprint: &Footprint,
    history: &History,
    old: Option<&Parts>,
    crd: &Manifest,
) -> Vec<Fault> {
    let name = crd.name();
    let kept = crd.as_crd().value.versions();
    let is_dropped = |version: &str| !kept.iter().any(|other| other.name == version);
    let mut findings = Vec::new();
    let mut report = |make: fn(Code, String) -> Finding, version: &str, how: &str| {
        let clause = format!("drops version {version} of {name}, {how}");
        findings.push(make(Code::StoredVersionDropped, clause).help(KEEP_IT));
    };
    for (version, stored) in footprint.stored_versions(name) {
        match stored.by.as_deref() {
            _ if !is_dropped(version) => {}
            _ if stored.may_be_migrated => {
                let how = "which stays stored unless the operator has migrated it by then";
                report(Finding::warning, version, how);
            }
            // It is not named, so that the upgrades from several versions share one finding.
            Some(by) if Some(by) == old.map(Parts::name) => {
                report(
                    Finding::error,
                    version,
                    "which the installed version stores",
                );
            }
            Some(by) => report(Finding::error, version, &format!("which {by} stored")),
            None => report(Finding::error, version, "which the cluster lists as stored"),
        }
    }
    if let Some((old, present)) = old.zip(footprint.counterpart(crd)) {
        for version in present.as_crd().value.versions() {
            let mut known = footprint.stored_versions(name);
            if is_dropped(&version.name)
                && !known.any(|(stored, _)| *stored == version.name)
                && let Some(by) = history.last_to_store(name, &version.name, &old.bundle.rank())
            {
                let how = format!("which stays stored in a cluster that once ran {}", by.name);
                report(Finding::warning, &version.name, &how);
            }
        }
    }
    let fault = |finding| Fault::in_object(crd, "/spec/versions", finding);
    findings.into_iter().map(fault).collect()
}

/// A catalog that lacks the CRDs still lists an API for each of their versions, though not which is stored.
pub fn unseen_stored_version(old: &Parts, new: &Parts) -> Option<Fault> {
    let kept: Vec<&Gvk> = new.bundle.provided_apis().collect();
    let services = old
        .csv()
        .into_iter()
        .flat_map(|csv| &csv.spec.api_services.owned);
    let services: Vec<Gvk> = services.map(|service| service.api()).collect();
    let is_dropped = |api: &&Gvk| {
        let is_of_kind = |other: &&Gvk| other.group == api.group && other.kind == api.kind;
        kept.iter().any(is_of_kind) && !kept.contains(api) && !services.contains(api)
    };
    let dropped: Vec<&Gvk> = old.bundle.provided_apis().filter(is_dropped).collect();
    let clause = format!(
        "no longer provides {}, which a cluster may list as stored",
        wording::few(
            Some(dropped)
                .filter(|apis| !apis.is_empty())?
                .iter()
                .map(ToString::to_string),
            "and"
        )
    );
    let finding = Finding::warning(Code::StoredVersionDropped, clause).help(KEEP_IT);
    Some(Fault::in_csv(
        new,
        "/spec/customresourcedefinitions",
        finding,
    ))
}

/// OLM v1 removes whatever the new version lacks, and a CRD takes its resources with it.
pub fn deleted(footprint: &Footprint, old: &Parts, new: &Parts) -> Option<Fault> {
    let is_deleted = |crd: &&Manifest| {
        let present = footprint.counterpart(crd).unwrap_or(crd);
        new.is_whole() && new.counterpart(crd).is_none() && !new.leaves_behind(present)
    };
    let names = Vec::from_iter(old.crds().filter(is_deleted).map(Manifest::name));
    let clause = format!(
        "no longer holds the CRD {}",
        wording::few(Some(names).filter(|all| !all.is_empty())?, "or")
    );
    let help = "keep the CRD in the bundle; or have users annotate it with helm.sh/resource-policy=keep first";
    let finding = Finding::warning(Code::CrdDeleted, clause).help(help);
    Some(Fault::in_csv(
        new,
        "/spec/customresourcedefinitions",
        finding,
    ))
}

/// OLM v0 never deletes a CRD, so one that is renamed meets its former self. A cluster stores the new
/// one, but does not serve it while another has one of its names, and OLM waits for that.
pub fn taken_name(
    footprint: &Footprint,
    old: Option<&Parts>,
    new: &Parts,
    crd: &Manifest,
) -> Option<Fault> {
    let own = &crd.as_crd().value;
    let staying = footprint.crds().filter(|other| {
        let is_deleted =
            old.is_some_and(|old| old.counterpart(other).is_some() && !old.leaves_behind(other));
        other.as_crd().value.spec.group == own.spec.group
            && new.counterpart(other).is_none()
            && !is_deleted
    });
    let wanted = own.claimed_names();
    let (name, owner) = staying.into_iter().find_map(|other| {
        let taken = other.as_crd().value.claimed_names();
        Some((wanted.iter().find(|name| taken.contains(name))?, other))
    })?;
    let clause = format!(
        "gives {} the name {name}, which the CRD {} keeps in the cluster",
        crd.description(),
        owner.name()
    );
    let help = "keep the CRD's old name, or choose new names throughout; \
        deleting the old CRD also works, but deletes its resources";
    let finding = Finding::error(Code::CrdNameTaken, clause).help(help);
    Some(Fault::in_object(crd, "/spec/names", finding))
}
