//! Plans the ClusterExtensions of a running cluster.

use super::{Inquiry, Survey, site::Site};
use crate::{
    catalog::{Catalogs, QueryError},
    cluster::{
        object::Object,
        v1::{self, rights},
    },
    finding::{Code, Finding, Severity},
    install::installer::Rights,
    kube::{Olm, Target, olm::v1::ClusterExtension},
    plan::{Extension, Plan, Setting},
    wording,
};

impl Survey {
    /// A plan for each extension of the package, or else for each extension. `change` may ask for
    /// something other than what an extension does now.
    pub fn plan_extensions(
        &self,
        inquiry: Inquiry,
        change: &dyn Fn(&mut Extension),
    ) -> Result<Vec<Plan>, QueryError> {
        let package = inquiry.request.map(|asked| asked.package);
        let mut plans = Vec::new();
        for object in &self.extensions {
            let mut extension = v1::describe(object);
            if package.is_some_and(|name| name != extension.package) {
                continue;
            }
            change(&mut extension);
            let catalogs = v1::catalogs_of(object, &self.cluster_catalogs, inquiry.catalogs);
            let mut plan = self.plan_extension(&catalogs, &extension, inquiry)?;
            let is_named = |name: &str| inquiry.catalogs.iter().any(|member| member.name == name);
            let selected = v1::selected(object, &self.cluster_catalogs);
            let is_meant = package.is_some()
                || selected.len() == 1 && self.cluster_catalogs.len() == 1
                || !selected.is_empty() && selected.iter().all(|one| is_named(one.name()));
            for finding in plan.findings.iter_mut().filter(|one| one.bundle.is_none()) {
                *finding = about(object, finding, is_meant);
            }
            for broken in selected
                .iter()
                .filter(|one| !one.is_serving() && !is_named(one.name()))
            {
                let message = format!(
                    "the ClusterExtension {} resolves nothing while the ClusterCatalog {} is not served",
                    object.name(),
                    broken.name()
                );
                let finding = Finding::error(Code::CatalogUnreachable, message)
                    .help("`olmcat doctor` says why it is not");
                plan.findings
                    .push(broken.blame("/status", finding.in_package(&extension.package)));
            }
            self.check_installer(object, &mut plan);
            plans.push(plan);
        }
        Ok(plans)
    }

    /// The extension need not exist, and its ServiceAccount is not looked at.
    pub fn plan_extension(
        &self,
        catalogs: &Catalogs,
        extension: &Extension,
        inquiry: Inquiry,
    ) -> Result<Plan, QueryError> {
        let site = Site::new(self, &extension.namespace);
        let target = Target {
            olm: Olm::V1,
            has_single_namespace_gate: self.has_single_namespace_gate(inquiry),
            has_bundle_images: inquiry.flags.has_bundle_images,
            ..self.target_with(inquiry.flags)
        };
        let setting = Setting {
            target: &target,
            live: Some(&site),
            next_release: inquiry.next_release,
        };
        Plan::of_extension(catalogs, extension, &setting)
    }

    /// An extension that watches one namespace has been installed through that gate.
    pub(super) fn has_single_namespace_gate(&self, inquiry: Inquiry) -> bool {
        let mut installed = self
            .extensions
            .iter()
            .filter(|one| one.installed().is_some());
        inquiry.flags.has_single_namespace_gate || installed.any(|one| one.watched().is_some())
    }

    fn check_installer(&self, object: &Object<ClusterExtension>, plan: &mut Plan) {
        let (account, needed) = (v1::installer(object), plan.all_installer_rights());
        let subject = format!("the ServiceAccount {}/{}", account.namespace, account.name);
        let finding = match self
            .runtime
            .block_on(rights::held(&self.cluster, account, &needed))
        {
            Err(cause) => {
                let message = format!(
                    "you may not act as {subject}, so a lack of its rights may be missed ({cause})"
                );
                Finding::warning(Code::Forbidden, message)
                    .help("plan as a user who may impersonate it")
            }
            Ok(held) => {
                let missing = needed.beyond(&held);
                if missing.is_empty() {
                    return;
                }
                let is_stopped = |(_, rights): &&(String, Rights)| rights.beyond(&held).are_vital();
                let is_arriving =
                    |name: &String| object.installed().is_none_or(|own| own.name != *name);
                let stopped = plan
                    .installer_rights
                    .iter()
                    .filter(|(name, _)| is_arriving(name))
                    .find(is_stopped);
                let (severity, effect) = match stopped {
                    Some((name, _)) => {
                        (Severity::Error, format!("so OLM v1 cannot install {name}"))
                    }
                    None => (Severity::Warning, "which OLM v1 may need".to_owned()),
                };
                let message = format!("{subject} lacks {}, {effect}", rights::in_words(&missing));
                let mut finding = Finding::new(severity, Code::InstallerRights, message);
                finding.bundle = stopped.map(|(name, _)| name.clone());
                let advice = "give it what it lacks for every step of this plan";
                rights::with_grant(
                    finding,
                    advice,
                    plan.deleted_crds(),
                    &missing,
                    account,
                    &self.cluster.kubectl,
                )
            }
        };
        let finding = object.blame(
            "/spec/serviceAccount",
            finding.in_package(&object.wanted().package_name),
        );
        for step in &mut plan.steps {
            let mut names = step
                .bundles
                .iter()
                .map(|one| &one.action.offer.bundle().name);
            if names.any(|name| finding.bundle.as_ref() == Some(name)) {
                step.errors.push(finding.clone());
            }
        }
        plan.findings.push(finding);
    }
}

/// Says which extension a finding about resolution is for. Sources that lack its package need not
/// be meant to stand for its catalogs.
fn about(object: &Object<ClusterExtension>, finding: &Finding, is_meant: bool) -> Finding {
    let (name, mut finding) = (object.name(), finding.clone());
    match finding.code {
        Code::UnknownPackage if !is_meant => {
            let message = format!(
                "the ClusterExtension {name} is not planned, because the sources lack its package"
            );
            let catalog = wording::word(&format!(
                "{}=SOURCE",
                object.named_catalog().unwrap_or("NAME")
            ));
            finding = Finding::warning(Code::NotChecked, message)
                .help(format!("add its catalog with --catalog {catalog}"))
                .in_package(&object.wanted().package_name);
        }
        Code::NotChecked | Code::Forbidden => return finding,
        _ => finding.message = format!("for the ClusterExtension {name}, {}", finding.message),
    }
    let origin = finding.origin.clone();
    Finding {
        origin,
        ..object.blame("", finding)
    }
}
