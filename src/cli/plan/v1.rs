//! Plans the ClusterExtensions of a running cluster, as the flags of `plan` change them.

use anyhow::bail;

use super::Args;
use crate::{
    catalog::Catalogs,
    cluster::{Inquiry, Survey},
    kube::Olm,
    plan::{Extension, Plan},
};

impl Args {
    /// Plans the extensions that are there. A package that nothing has installed gets a new one, if
    /// OLM v1 is asked for or is the only OLM.
    pub(super) fn extensions_in(
        &self,
        survey: &Survey,
        inquiry: Inquiry,
        is_unsubscribed: bool,
    ) -> anyhow::Result<Vec<Plan>> {
        let catalogs = Catalogs::new(inquiry.catalogs.to_vec());
        let Some(wish) = self.wish() else {
            return Ok(survey.plan_extensions(inquiry, &|_| {})?);
        };
        let known = Extension::package_in(&catalogs, wish.package);
        let versions = wish.versions(known.as_deref());
        let change = |extension: &mut Extension| {
            extension.versions = versions
                .as_ref()
                .ok()
                .cloned()
                .flatten()
                .or(extension.versions.take());
            extension.is_self_certified |= self.self_certified;
            if !self.channel.is_empty() {
                extension.channels = self.channel.clone();
            }
        };
        let mut plans = survey.plan_extensions(inquiry, &change)?;
        if plans.is_empty()
            && is_unsubscribed
            && (inquiry.flags.is_v1() || !survey.has_olm(Olm::V0))
        {
            if !survey.has_olm(Olm::V1) {
                bail!("the cluster has no ClusterExtension API, so OLM v1 is not installed there");
            }
            let extension = wish.extension(&catalogs, inquiry.flags)?;
            plans.push(survey.plan_extension(&catalogs, &extension, inquiry)?);
        }
        if !plans.is_empty() {
            versions?;
        }
        Ok(plans)
    }
}
