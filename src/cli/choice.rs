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
    #[arg(long)]
    pub package: String,
    /// [default: the default channel, or else one that holds --version]
    #[arg(long)]
    pub channel: Option<String>,
    /// A version or a CSV name [default: the channel's head]
    #[arg(long)]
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

/// The one namespace that an operator may be asked to watch under OLM v1, if any.
pub fn only_watched(asked: &[String]) -> anyhow::Result<Option<String>> {
    anyhow::ensure!(
        asked.len() < 2,
        "under OLM v1 an operator watches all namespaces or one; give --watch-namespace only once"
    );
    Ok(asked.first().cloned())
}
