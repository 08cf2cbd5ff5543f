//! What OLM v1 is asked for, so that an edition runs.
//!
//! The extension is never deleted on the way, since its CRDs would go with it. Nor need it be: OLM
//! applies a changed image under the same version, and moves to any version if it is self-certified.

use super::{
    Options, Result,
    attempt::{Attempt, Progress},
    edition::{Edition, Goal},
    shipper::Images,
};
use crate::{
    catalog::{Catalog, Catalogs, Member, WantedVersions},
    cluster::dev::{Look, Rehearsal, Workspace},
    convert::extension::Setup,
    finding::{Code, Finding},
    install::{self, installer::Rights},
    kube::{Csv, Gvk, Olm, is_dns_subdomain},
    plan::Extension,
    plan::extension_name,
};

const HOW_TO_BE_PULLED: &str = "OLM's own pods pull it, with their own certificates and pull secret; \
    if they know the registry by another name, give that with --registry-in-cluster";

pub struct Order {
    extension: Extension,
    rights: Rights,
    /// The API and the name of each CRD of the head.
    crds: Vec<(Gvk, String)>,
    /// They are empty until the edition has passed, and has been pushed.
    images: Images,
}

impl Order {
    /// Also gives what would go wrong. The `catalog` is the edition's, with all manifests. When it is forced, OLM is told not to check the CRDs.
    pub fn rehearse(
        rehearsal: &Rehearsal,
        edition: &Edition,
        catalog: &dyn Catalog,
        namespace: &str,
        options: Options,
    ) -> Result<(Self, Vec<Finding>)> {
        let Goal {
            package,
            channel,
            head,
            ..
        } = &edition.goal;
        let bundle = catalog.whole_bundle(&package.name, head)?;
        let catalogs = Catalogs::new(vec![Member {
            name: "dev".to_owned(),
            priority: 0,
            is_global: false,
            catalog,
        }]);
        let versions = |text: String| text.parse::<WantedVersions>().ok();
        let mut extension = Extension {
            name: extension_name(&package.name),
            package: package.name.clone(),
            channels: Vec::from_iter(is_dns_subdomain(channel).then(|| channel.clone())),
            versions: versions(WantedVersions::up_to(&bundle.version)),
            installed: rehearsal.standing.extension.clone(),
            namespace: namespace.to_owned(),
            ..Extension::default()
        };
        let own = extension.own_namespace_if_needed(&edition.csv.view::<Csv>().value);
        extension.watched = edition.watched.first().cloned().or(own);

        let route = extension.route(&catalogs)?;
        let is_upgrade = extension.installed.is_some()
            && !route.steps.is_empty()
            && extension.names_along(&route).last() == Some(head);
        if !is_upgrade {
            // It is planned as an install, which is compared with what the cluster has.
            extension.is_self_certified = extension
                .installed
                .take()
                .is_some_and(|old| old.name != *head);
            extension.versions = versions(bundle.version.to_string());
        }
        let plan = rehearsal.plan_extension(&catalogs, &extension)?;
        extension.skips_crd_check = options.force;
        let objects = install::named_objects(&bundle, Olm::V1);
        let crds = objects.iter().filter(|one| one.is_crd());
        let order = Self {
            crds: crds.map(|one| (one.api(), one.name().to_owned())).collect(),
            extension,
            rights: plan.all_installer_rights(),
            images: Images::default(),
        };
        let mut findings = plan.findings;
        if let Some(lost) = rehearsal.lost_crds(&bundle, &order.crds, options.deletes_crds)? {
            findings.retain(|one| one.code != Code::CrdDeleted);
            findings.push(lost);
        }
        Ok((order, findings))
    }

    pub fn shipped_as(self, images: Images) -> Self {
        Self { images, ..self }
    }

    /// Takes the next step. If the head runs, it gives no progress.
    pub async fn step(
        &self,
        edition: &Edition,
        workspace: &Workspace,
        look: &mut Look,
        attempt: &mut Attempt<'_>,
    ) -> Result<Option<Progress>> {
        let head = &edition.goal.head;
        // The stamp ends up in each Deployment. Without one, OLM may see no change, and keep the old image's name.
        let has_deployments = edition
            .csv
            .view::<Csv>()
            .value
            .deployments()
            .next()
            .is_some();
        let image = has_deployments.then_some(&*self.images.head);
        let is_installed = workspace.runs(look, head, image, &[]);
        if !is_installed {
            self.announce(head, look, attempt);
        }
        workspace.expect(look, &self.crds).await?;
        let setup = Setup {
            image: &self.images.catalog,
            poll_minutes: None,
            extension: &self.extension,
            rights: &self.rights,
        };
        let mut causes = workspace.causes(look);
        let subject = if !workspace.keep_catalog(look, &setup).await? {
            // What is said of the operator is about an earlier edition.
            causes.retain(|one| one.package.is_none());
            for cause in causes
                .iter_mut()
                .filter(|one| one.code == Code::CatalogUnreachable)
            {
                cause.help = Some(HOW_TO_BE_PULLED.to_owned());
            }
            "OLM to pull the catalog".to_owned()
        } else if !workspace.keep_extension(&setup).await? {
            causes.clear();
            "the cluster to keep the ClusterExtension as it is written".to_owned()
        } else if workspace.runs(look, head, image, &causes) {
            return Ok(None);
        } else if is_installed {
            format!("the pods of {head}")
        } else {
            format!("OLM to install {head}")
        };
        Ok(Some(attempt.wait_for(&subject, causes, workspace)))
    }

    fn announce(&self, head: &str, look: &Look, attempt: &mut Attempt) {
        let namespace = &self.extension.namespace;
        match &look.standing.extension {
            None => {
                attempt.warn_if_lost("somebody has deleted the ClusterExtension, and with it the CRDs and all their resources");
                attempt.announce(format!("Installing {head} in namespace {namespace}"));
            }
            Some(old) if old.name == head => attempt.announce(format!("Installing {head} again")),
            Some(old) if self.extension.is_self_certified => {
                attempt.announce(format!("Installing {head} in place of {}", old.name));
            }
            Some(old) => attempt.announce_upgrade(&old.name, head),
        }
    }
}
