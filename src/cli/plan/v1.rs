//! Turns the flags of `plan` into what a ClusterExtension asks for.

use anyhow::{Context, bail};

use super::Args;
use crate::{
    catalog::{Catalogs, Package, WantedVersions, graph::Installed},
    cli::catalogs::OpenCatalogs,
    cluster::{Inquiry, Survey},
    convert::extension::extension_name,
    kube::{Csv, Olm, Target},
    plan::{Extension, Plan, Setting},
};

impl Args {
    pub(super) fn extension_in_empty_cluster(
        &self,
        package: &str,
        catalogs: &OpenCatalogs,
        target: &Target,
    ) -> anyhow::Result<Plan> {
        let catalogs = Catalogs::new(catalogs.members());
        let setting = Setting::imagined(target);
        let extension = self.new_extension(package, &catalogs, target)?;
        Ok(Plan::of_extension(&catalogs, &extension, &setting)?)
    }

    /// Plans the extensions that are there. A package that nothing has installed gets a new one, if
    /// OLM v1 is asked for or is the only OLM.
    pub(super) fn extensions_in(
        &self,
        survey: &Survey,
        inquiry: Inquiry,
        is_unsubscribed: bool,
    ) -> anyhow::Result<Vec<Plan>> {
        let catalogs = Catalogs::new(inquiry.catalogs.to_vec());
        let Some(package) = &self.package else {
            return Ok(survey.plan_extensions(inquiry, &|_| {})?);
        };
        let known = Extension::package_in(&catalogs, package);
        let versions = self.versions(known.as_deref());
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
            let extension = self.new_extension(package, &catalogs, inquiry.flags)?;
            plans.push(survey.plan_extension(&catalogs, &extension, inquiry)?);
        }
        if !plans.is_empty() {
            versions?;
        }
        Ok(plans)
    }

    /// The name of a CSV stands for its version.
    fn versions(&self, package: Option<&Package>) -> anyhow::Result<Option<WantedVersions>> {
        let parse = |text: &String| {
            let named = package.and_then(|package| package.bundle(text));
            let version = named.map_or(text.clone(), |bundle| bundle.version.to_string());
            version
                .parse()
                .with_context(|| format!("--version {text:?} names no CSV"))
        };
        self.version.as_ref().map(parse).transpose()
    }

    fn new_extension(
        &self,
        name: &str,
        catalogs: &Catalogs,
        target: &Target,
    ) -> anyhow::Result<Extension> {
        let known = Extension::package_in(catalogs, name);
        let mut extension = Extension {
            name: extension_name(name),
            package: name.to_owned(),
            channels: self.channel.clone(),
            versions: self.versions(known.as_deref())?,
            is_self_certified: self.self_certified,
            namespace: self.namespace.clone().unwrap_or(name.to_owned()),
            ..Extension::default()
        };
        let Some(package) = known else {
            return Ok(extension);
        };
        let channel = self
            .channel
            .iter()
            .find_map(|name| package.channel(name))
            .unwrap_or(&package.channels[0]);
        extension.installed = self
            .from
            .as_ref()
            .map(|text| Installed::parse(text, &package, channel));
        if let Some(Installed {
            name,
            version: None,
        }) = &extension.installed
        {
            bail!(
                "--from {name:?} is neither a whole version nor a CSV of {}",
                package.name
            );
        }
        if let Some(csv) = extension.first_csv(catalogs)? {
            let csv = &csv.view::<Csv>().value;
            extension.namespace = self
                .namespace
                .as_deref()
                .unwrap_or(csv.default_namespace(name))
                .to_owned();
            extension.watched = extension
                .own_namespace_if_needed(csv)
                .filter(|_| target.has_single_namespace_gate);
        }
        Ok(extension)
    }
}
