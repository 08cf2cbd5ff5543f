//! The checks that need a running cluster: its objects, its custom resources, and its verdict on a dry run.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    error::Error,
};

use serde_json::Value;

use super::hop::{Comparer, Fault, Footprint, Hop, Parts, checked_versions, is_check_waived};
use crate::{
    admission::misfit,
    catalog::QueryError,
    finding::{Code, Finding},
    install,
    kube::{Crd, Gvk, Manifest, kinds},
    wording,
};

/// One namespace of a running cluster. No method changes anything.
pub trait Live {
    /// The object of this API and name.
    fn object(&self, api: &Gvk, name: &str) -> Result<Option<Manifest>, Failure>;

    /// The CRDs of one API group.
    fn crds(&self, group: &str) -> Result<Vec<Manifest>, Failure>;

    /// Visits the resources of a CRD in all namespaces, as one of its versions shows them.
    fn resources(
        &self,
        crd: &Crd,
        version: &str,
        visit: &mut dyn FnMut(&Value),
    ) -> Result<(), Failure>;

    /// Sends an object as a dry run. It is an update if `may_update` is set and the object exists.
    /// `installer` names a ServiceAccount to act as.
    fn dry_run(
        &self,
        object: &Manifest,
        may_update: bool,
        installer: Option<&str>,
    ) -> Result<(), Failure>;

    /// The command line that runs kubectl against this cluster. `namespace` may be empty.
    fn kubectl(&self, namespace: &str, arguments: &[&str]) -> String;
}

/// Each text is the cluster's own.
pub enum Failure {
    /// The user may not ask this.
    Forbidden(String),
    /// The ServiceAccount that the user acts as may not do this.
    InstallerForbidden(String),
    /// The cluster has no such API, or cannot try this without doing it.
    Unsupported(String),
    /// A controller has written to the object between the read and the dry run.
    Outdated(String),
    /// The cluster would answer OLM in the same way.
    Refused(String),
    /// There is no answer.
    Unreachable(Box<dyn Error + Send + Sync>),
}

/// Asks a cluster, and keeps track of what it would not tell.
pub struct Inspector<'a> {
    pub live: &'a dyn Live,
    groups_read: HashSet<String>,
    may_read_crds: bool,
    /// The CRDs as the cluster has them now, by name.
    crds: HashMap<String, Manifest>,
    /// The kind and name of each object that a planned step has created, changed or removed.
    touched: HashSet<(String, String)>,
    /// The CRDs that the cluster's resources have been checked against.
    checked: HashSet<blake3::Hash>,
    /// What could not be checked, and the cluster's words for the first of it.
    forbidden: (BTreeSet<String>, String),
    unsupported: (BTreeSet<String>, String),
}

impl<'a> Inspector<'a> {
    pub fn new(live: &'a dyn Live) -> Self {
        Self {
            live,
            groups_read: HashSet::new(),
            may_read_crds: true,
            crds: HashMap::new(),
            touched: HashSet::new(),
            checked: HashSet::new(),
            forbidden: Default::default(),
            unsupported: Default::default(),
        }
    }

    /// Notes that `what` was not done. Only a cluster that does not answer is an error.
    fn note(&mut self, what: String, failure: Failure) -> Result<(), QueryError> {
        let ((missed, first), words) = match failure {
            Failure::Unreachable(cause) => return Err(QueryError::Unreadable(cause)),
            Failure::Forbidden(words) | Failure::InstallerForbidden(words) => {
                (&mut self.forbidden, words)
            }
            Failure::Unsupported(words) | Failure::Outdated(words) | Failure::Refused(words) => {
                (&mut self.unsupported, words)
            }
        };
        if missed.is_empty() {
            *first = words;
        }
        missed.insert(what);
        Ok(())
    }

    /// Adds to `footprint` whatever the cluster has that a bundle will meet. It gives whether the
    /// cluster's CRDs could be read.
    pub fn read_ahead(
        &mut self,
        new: &Parts,
        footprint: &mut Footprint,
    ) -> Result<bool, QueryError> {
        let required = new
            .csv()
            .into_iter()
            .flat_map(|csv| &csv.spec.crds.required);
        let own = new.crds().map(|crd| crd.as_crd().value.spec.group.clone());
        for group in own.chain(required.map(|crd| crd.api().group)) {
            if self.groups_read.insert(group.clone()) {
                match self.live.crds(&group) {
                    Ok(crds) => self
                        .crds
                        .extend(crds.into_iter().map(|crd| (crd.name().to_owned(), crd))),
                    Err(failure) => {
                        self.may_read_crds = false;
                        self.note("read CRDs".to_owned(), failure)?;
                    }
                }
            }
        }
        for crd in self.crds.values() {
            footprint.add_from_cluster(crd.clone());
        }
        for object in &new.objects {
            if object.is_crd() || footprint.knows(object) {
                continue;
            }
            if let Some(found) = self.counterpart(object)? {
                footprint.add_from_cluster(found);
            }
        }
        Ok(self.may_read_crds)
    }

    /// The cluster's object of the same kind and name, if it has one that may be read.
    pub fn counterpart(&mut self, object: &Manifest) -> Result<Option<Manifest>, QueryError> {
        if object.is_crd() {
            return Ok(self.crds.get(object.name()).cloned());
        }
        match self.live.object(&install::api_of(object), object.name()) {
            Ok(found) => return Ok(found),
            // An API that the cluster lacks has a finding of its own.
            Err(Failure::Unsupported(_)) => {}
            Err(failure) => self.note(format!("read {}", object.description()), failure)?,
        }
        Ok(None)
    }

    /// Names the resources that the new schemas refuse. Where it cannot see them, it compares the schemas.
    pub fn refused_resources(
        &mut self,
        hop: &Hop,
        comparer: &mut Comparer,
    ) -> Result<Vec<Fault>, QueryError> {
        let mut faults = Vec::new();
        for (before, crd) in hop.updated_crds() {
            // OLM checks the resources even if the schema stays the same, but once is enough here.
            let Some(present) = self.crds.get(crd.name()).cloned() else {
                faults.extend(comparer.check(before, crd));
                continue;
            };
            if !self.checked.insert(crd.json.digest()) {
                continue;
            }
            let visible = checked_versions(&present, crd);
            let mut is_judged = checked_versions(before, crd)
                .iter()
                .all(|one| visible.contains(one));
            for version in &visible {
                match self.refused_in(crd, version, comparer) {
                    Ok(fault) => faults.extend(fault),
                    Err(failure) => {
                        is_judged = false;
                        self.note(format!("list {}", crd.name()), failure)?;
                    }
                }
            }
            if !is_judged {
                faults.extend(comparer.check(before, crd));
            }
        }
        Ok(faults)
    }

    fn refused_in(
        &self,
        crd: &Manifest,
        version: &str,
        comparer: &mut Comparer,
    ) -> Result<Option<Fault>, Failure> {
        let schemas = comparer.schemas(crd);
        let Some((pointer, schema)) = schemas.of_version(version) else {
            return Ok(None);
        };
        let (mut names, mut first_problem) = (Vec::new(), None);
        let view = &crd.as_crd().value;
        let listed = self.live.resources(view, version, &mut |resource| {
            if let Some(problem) = misfit(resource, schema) {
                let place = ["namespace", "name"].map(|key| resource["metadata"][key].as_str());
                names.push(Vec::from_iter(place.into_iter().flatten()).join("/"));
                first_problem.get_or_insert(problem);
            }
        });
        let kind = &view.spec.names.kind;
        let finding = match (listed, first_problem) {
            (Err(Failure::Refused(words)), _) => {
                let clause = format!(
                    "updates {}, whose resources cannot be listed ({words})",
                    crd.description()
                );
                Finding::error(Code::InstallFailed, clause).help(
                    "OLM lists them before it updates the CRD; look at its conversion webhook",
                )
            }
            (Err(failure), _) => return Err(failure),
            (Ok(()), None) => return Ok(None),
            (Ok(()), Some(problem)) => {
                let all = wording::list(&names);
                let clause = format!(
                    "has a schema for {kind} {version} that refuses {all} ({} {problem})",
                    names[0]
                );
                let make = if is_check_waived(crd) {
                    Finding::warning
                } else {
                    Finding::error
                };
                make(Code::SchemaTightened, clause).help("change or delete those resources first")
            }
        };
        Ok(Some(Fault::in_object(crd, &pointer, finding)))
    }

    /// Sends each of the `objects` of a hop as a dry run, but for those that `found` has an error about already.
    pub fn dry_run(
        &mut self,
        hop: &Hop,
        objects: Vec<Manifest>,
        found: &[Finding],
    ) -> Result<Vec<Fault>, QueryError> {
        let group = hop.group;
        let mut faults = Vec::new();
        for object in objects {
            let is_at_fault = |finding: &Finding| {
                let is_in_csv = object.origin.file.is_empty() || object.kind() == "Deployment";
                let about = finding.object.as_ref().filter(|_| finding.is_error());
                about.is_some_and(|about| {
                    *about == object.reference() || (is_in_csv && finding.code == Code::InvalidCsv)
                })
            };
            if found.iter().any(is_at_fault) {
                continue;
            }
            // After an earlier step, the cluster's own object is not the one that this step meets.
            let key = (object.kind().to_owned(), object.name().to_owned());
            let may_update = !self.touched.contains(&key) && !object.is_csv();
            // OLM creates CRDs with its own rights, whatever the group says.
            let installer = group.installer.as_deref().filter(|_| !object.is_crd());
            let subject = object.description();
            let finding = match self.live.dry_run(&object, may_update, installer) {
                Ok(()) => continue,
                Err(Failure::Refused(words)) => {
                    let clause = format!(
                        "brings {subject}, which the cluster refuses in a dry run ({words})"
                    );
                    Finding::error(code_of_refusal(&object), clause)
                        .help("correct the object, or the policy or quota that refuses it")
                }
                Err(Failure::InstallerForbidden(words)) => {
                    let clause = format!(
                        "brings {subject}, which the OperatorGroup's account may not create ({words})"
                    );
                    let finding = Finding::error(Code::InstallerRights, clause).help(
                        "give that account the right, and every right that the operator asks for",
                    );
                    // One such line says enough, and each object would repeat it.
                    if faults.iter().any(|Fault(other)| other.code == finding.code) {
                        continue;
                    }
                    finding
                }
                Err(failure) => {
                    self.note(format!("try {subject}"), failure)?;
                    continue;
                }
            };
            faults.push(match object.origin.file.is_empty() {
                true => Fault::in_csv(hop.new, "/spec/install/spec", finding),
                false => Fault::in_object(&object, "", finding),
            });
        }
        let objects = hop
            .old
            .iter()
            .flat_map(|old| &old.objects)
            .chain(&hop.new.objects);
        self.touched
            .extend(objects.map(|one| (one.kind().to_owned(), one.name().to_owned())));
        Ok(faults)
    }

    /// Says what was not checked.
    pub fn finish(self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (code, lead, (missed, words), help) in [
            (
                Code::Forbidden,
                "you may not",
                self.forbidden,
                "plan as a user who could install the operator; even a dry run needs the right to write",
            ),
            (
                Code::NotChecked,
                "the cluster cannot",
                self.unsupported,
                "try the upgrade on a test cluster",
            ),
        ] {
            if !missed.is_empty() {
                let missed = wording::few(missed, "or");
                let message = format!("{lead} {missed}, so a failure may be missed ({words})");
                findings.push(Finding::warning(code, message).help(help));
            }
        }
        findings
    }
}

fn code_of_refusal(object: &Manifest) -> Code {
    match object.kind() {
        kinds::CRD => Code::InvalidCrd,
        kinds::CSV | "Deployment" => Code::InvalidCsv,
        _ => Code::InvalidObject,
    }
}
