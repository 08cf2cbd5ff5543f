//! Finds out what OLM v1 would make of an edit. It changes nothing.

use crate::{
    catalog::{Bundle, Catalogs},
    cluster::{
        dev::{Rehearsal, Result},
        foresee::Inquiry,
    },
    finding::{Code, Finding},
    install::is_kept_by_helm,
    kube::{Gvk, Target},
    plan::{Extension, Plan},
    wording,
};

impl Rehearsal<'_> {
    pub fn plan_extension(&self, catalogs: &Catalogs, extension: &Extension) -> Result<Plan> {
        let flags = Target {
            // If the gate is off, OLM says so at once.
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
    pub fn lost_crds(&self, bundle: &Bundle, crds: &[(Gvk, String)]) -> Result<Option<Finding>> {
        let mut lost = self.runtime.block_on(self.workspace.owned_crds())?;
        lost.retain(|crd| {
            !is_kept_by_helm(crd) && crds.iter().all(|(_, name)| Some(name) != crd.name.as_ref())
        });
        if lost.is_empty() {
            return Ok(None);
        }
        let names = wording::few(lost.into_iter().filter_map(|crd| crd.name), "or");
        let message = format!(
            "{} no longer holds the CRD {names}, so OLM v1 would delete that, with all its resources",
            bundle.name
        );
        let finding = Finding::error(Code::CrdDeleted, message)
            .help("put it back, or let it go with --force")
            .at(bundle.origin.at("/spec/customresourcedefinitions"));
        Ok(Some(
            finding
                .in_package(&self.workspace.package)
                .in_bundle(&bundle.name),
        ))
    }
}
