//! Finds out what OLM v1 would make of an edit. It changes nothing.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::{
    catalog::{Bundle, Catalogs},
    cluster::{
        dev::{Rehearsal, Result},
        foresee::Inquiry,
        v1::refuse_watch_without_gate,
    },
    finding::{Code, Finding, Severity},
    install::is_kept_by_helm,
    kube::{Gvk, Target, kinds},
    plan::{Extension, Plan},
    wording,
};

impl Rehearsal<'_> {
    pub fn plan_extension(&self, catalogs: &Catalogs, extension: &Extension) -> Result<Plan> {
        self.runtime.block_on(refuse_watch_without_gate(
            self.workspace.cluster(),
            extension,
        ))?;
        let flags = Target {
            has_single_namespace_gate: extension.watched.is_some(),
            has_bundle_images: true,
            ..Target::default()
        };
        let inquiry = Inquiry {
            catalogs: catalogs.members(),
            request: None,
            flags: &flags,
            next_release: None,
        };
        Ok(self.survey.plan_extension(catalogs, extension, inquiry)?)
    }

    /// OLM deletes a CRD that an edit drops. A plan cannot tell, since the sources no longer have what runs.
    /// It is only a warning if `dev` `may_delete` the CRDs that it has made, and these are such.
    pub fn lost_crds(
        &self,
        bundle: &Bundle,
        crds: &[(Gvk, String)],
        may_delete: bool,
    ) -> Result<Option<Finding>> {
        let mut lost = self.runtime.block_on(self.workspace.owned_crds())?;
        lost.retain(|crd| {
            !is_kept_by_helm(crd) && crds.iter().all(|(_, name)| Some(name) != crd.name.as_ref())
        });
        if lost.is_empty() {
            return Ok(None);
        }
        let is_own = |crd: &ObjectMeta| {
            let made = self
                .record
                .as_ref()
                .and_then(|record| record.entry(kinds::CRD, crd.name.as_ref()?));
            made.is_some_and(|made| {
                made.accounts_for(crd.creation_timestamp.as_ref().map(|time| time.0))
            })
        };
        let (severity, help) = match (lost.iter().all(is_own), may_delete) {
            (true, true) => (
                Severity::Warning,
                "without --delete-crds, dev would refuse that",
            ),
            (true, false) => (
                Severity::Error,
                "put it back, or start dev with --delete-crds",
            ),
            (false, _) => (
                Severity::Error,
                "put it back; it was there before dev, so only you may delete it",
            ),
        };
        let names = wording::few(lost.into_iter().filter_map(|crd| crd.name), "or");
        let message = format!(
            "{} no longer holds the CRD {names}, so OLM v1 would delete that, with all its resources",
            bundle.name
        );
        let finding = Finding::new(severity, Code::CrdDeleted, message)
            .help(help)
            .at(bundle.origin.at("/spec/customresourcedefinitions"));
        Ok(Some(
            finding
                .in_package(&self.workspace.package)
                .in_bundle(&bundle.name),
        ))
    }
}
