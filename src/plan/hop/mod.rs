//! One hop: OLM installs a bundle, in place of an older one or of nothing.
//!
//! `plan`, `validate` and `diff` all judge hops here. They differ only in what they know of the cluster.

mod addresses;
mod changes;
mod crds;
mod footprint;
mod immutable;
mod parts;
mod rights;
mod safety;
mod schema;

pub use self::{
    changes::{Action, ObjectChange, between as object_changes},
    crds::History,
    footprint::{Footprint, lingers},
    parts::Parts,
    rights::{Right, gained as gained_rights},
    schema::{Comparer, checked_versions, is_check_waived},
};
use super::Group;
use crate::{
    finding::{Code, Finding, ObjectRef, Severity},
    kube::{Manifest, Olm, kinds},
    wording,
};

/// What is wrong with a hop. Its message is a clause that follows the name of the new bundle, so the
/// same fault in hops from several versions can be told once.
#[derive(Clone, PartialEq)]
pub struct Fault(pub Finding);

impl Fault {
    /// A fault at the place in one of the new bundle's objects that the JSON pointer names.
    pub fn in_object(object: &Manifest, pointer: &str, finding: Finding) -> Self {
        Self(
            finding
                .at(object.origin.at(pointer))
                .about(object.reference()),
        )
    }

    /// A fault at a place in the new bundle's CSV. For a made CSV it points at the bundle's blob.
    pub fn in_csv(new: &Parts, pointer: &str, finding: Finding) -> Self {
        match new.bundle.csv() {
            Some(csv) => Self::in_object(csv, pointer, finding),
            None => {
                let csv = ObjectRef::new(kinds::CSV, new.name());
                Self(finding.at(new.bundle.origin.at("/name")).about(csv))
            }
        }
    }

    /// `olds` are the bundles that hop to `new`. There are none for an install.
    pub fn into_finding(self, package: &str, olds: &[&str], new: &str) -> Finding {
        let Self(mut finding) = self;
        let hop = match olds {
            [] => "its install".to_owned(),
            olds => format!("the upgrade from {}", wording::few(olds, "or")),
        };
        let outcome = match finding.code {
            Code::CrdDeleted => "deletes that, with all its resources",
            _ if finding.is_error() => "fails",
            _ => "may fail",
        };
        finding.message = format!("{new} {}, so {hop} {outcome}", finding.message);
        finding.in_package(package).in_bundle(new)
    }
}

pub struct Hop<'a> {
    /// There is none for an install, or if nothing is known of the old bundle.
    pub old: Option<&'a Parts<'a>>,
    pub new: &'a Parts<'a>,
    pub footprint: &'a Footprint,
    pub history: &'a History<'a>,
    pub group: &'a Group,
}

/// A value of the wrong type has a finding of its own. It reads as empty, which would pass for a change.
fn is_readable(object: &Manifest) -> bool {
    !(object.is_crd() && object.as_crd().has_wrong_type_in(""))
}

impl Hop<'_> {
    /// The faults that make it fail whatever custom resources there are.
    pub fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::from_iter(self.dropped_modes());
        faults.extend(
            self.old
                .and_then(|old| crds::deleted(self.footprint, old, self.new)),
        );
        for object in &self.new.objects {
            faults.extend(addresses::taken(self.footprint, self.new, object));
            if let Some(present) = self.footprint.counterpart(object)
                && is_readable(present)
                && is_readable(object)
            {
                faults.extend(immutable::check(present, object));
            }
        }
        for crd in self.new.crds().filter(|crd| is_readable(crd)) {
            faults.extend(crds::stored_versions(
                self.footprint,
                self.history,
                self.old,
                crd,
            ));
            faults.extend(crds::taken_name(self.footprint, self.old, self.new, crd));
        }
        if let Some(old) = self.old.filter(|_| self.updated_crds().next().is_none())
            && !(old.is_whole() && self.new.is_whole())
        {
            faults.extend(crds::unseen_stored_version(old, self.new));
        }
        faults
    }

    /// Each CRD that it updates, as the cluster has it and as it is to be.
    pub fn updated_crds(&self) -> impl Iterator<Item = (&Manifest, &Manifest)> {
        let crds = self.new.crds();
        let pairs = crds.filter_map(|crd| Some((self.footprint.counterpart(crd)?, crd)));
        pairs.filter(|(old, new)| is_readable(old) && is_readable(new))
    }

    fn dropped_modes(&self) -> Option<Fault> {
        let (before, after) = (self.old?.install_modes()?, self.new.install_modes()?);
        let (kept, dropped): (Vec<&str>, Vec<&str>) =
            before.into_iter().partition(|mode| after.contains(mode));
        // OLM v1 refuses a bundle that lacks AllNamespaces by a rule of its own.
        if dropped.is_empty() || (self.new.olm == Olm::V1 && self.group.targets.is_empty()) {
            return None;
        }
        let needed = self.group.needed_modes();
        let is_in_use = kept.is_empty() || dropped.iter().any(|mode| needed.contains(mode));
        let severity = if is_in_use {
            Severity::Error
        } else {
            Severity::Warning
        };
        let clause = format!("no longer supports {}", wording::alternatives(&dropped));
        let finding = Finding::new(severity, Code::InstallModeDropped, clause)
            .help("keep supporting it: wherever a dropped mode is in use, the new version fails");
        Some(Fault::in_csv(self.new, "/spec/installModes", finding))
    }
}
