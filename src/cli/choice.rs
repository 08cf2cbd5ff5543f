//! The flags that pick one bundle and say where it runs.

use std::sync::Arc;

use super::sources;
use crate::{
    catalog::{Bundle, Catalog, Package},
    kube::{Csv, is_dns_label},
    load::Request,
};

#[derive(clap::Args)]
pub struct Choice {
    /// The package to install
    #[arg(long)]
    pub package: String,
    /// The channel to take it from [default: the default channel, or else one that holds --version]
    #[arg(long)]
    pub channel: Option<String>,
    /// The version to install [default: the channel's head]
    #[arg(long, value_name = "VERSION_OR_CSV")]
    pub version: Option<String>,
    /// Where the operator runs [default: the one that it suggests, or else the package's name]
    #[arg(short, long, value_parser = namespace)]
    pub namespace: Option<String>,
    /// What the operator watches [default: all namespaces if it can, or else its own]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = namespace)]
    pub watch_namespace: Vec<String>,
}

/// Parses the name of a namespace.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or("use at most 63 lower-case letters, digits and dashes")
}

impl Choice {
    /// Gives the package without manifests, the channel's name, and the whole bundle.
    pub fn find(&self, request: &Request) -> anyhow::Result<(Arc<Package>, String, Bundle)> {
        let index = sources::load_package(request, &self.package)?;
        let package = index.find_package(&self.package)?;
        let (channel, bundle) = package.choose(self.channel.as_deref(), self.version.as_deref())?;
        let channel = channel.name.clone();
        let bundle = index.whole_bundle(&package.name, &bundle.name)?;
        Ok((package, channel, bundle))
    }

    /// The namespace in which the operator is to run.
    pub fn namespace(&self, package: &Package, csv: &Csv) -> String {
        self.namespace
            .clone()
            .unwrap_or_else(|| csv.default_namespace(&package.name).to_owned())
    }
}
