//! The flags that pick one bundle and say where it runs.

use serde_json::Value;

use super::sources::Sources;
use crate::catalog::{Bundle, Package, csv, is_dns_label};

#[derive(clap::Args)]
pub struct Choice {
    #[arg(long)]
    pub package: String,
    /// [default: the default channel, or else one that holds --version]
    #[arg(long)]
    channel: Option<String>,
    /// A version or a CSV name [default: the channel's head]
    #[arg(long)]
    pub version: Option<String>,
    /// Where the operator runs [default: the one that it suggests, or else the package's name]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// What the operator watches [default: all namespaces if it can, or else its own]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = namespace)]
    pub watch_namespace: Vec<String>,
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or("use at most 63 lower-case letters, digits and dashes")
}

impl Choice {
    /// The package without manifests, the channel's name, and the whole bundle.
    pub fn find(&self, sources: &Sources) -> anyhow::Result<(Package, String, Bundle)> {
        let (package, index) = sources.package(&self.package, |_| false)?;
        let (wanted, first) = (
            self.version.as_deref(),
            package.find_channel(self.channel.as_deref())?,
        );
        let mut channels = std::iter::once(first)
            .chain(package.channels.iter().filter(|_| self.channel.is_none()));
        let channel = channels
            .find(|channel| package.find_bundle(channel, wanted).is_ok())
            .unwrap_or(first);
        let name = &package.find_bundle(channel, wanted)?.name;
        let place = package
            .bundles
            .iter()
            .position(|bundle| bundle.name == *name)
            .unwrap_or_default();
        let (channel, bundle) = (
            channel.name.clone(),
            index.stored(&package.name)?.whole_bundle(place)?,
        );
        Ok((package, channel, bundle))
    }

    pub fn namespace(&self, package: &Package, csv: &Value) -> String {
        self.namespace
            .clone()
            .unwrap_or_else(|| csv::default_namespace(&package.name, csv))
    }
}
