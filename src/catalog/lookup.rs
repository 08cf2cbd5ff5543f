//! Finds what a user names, or says what there is instead.

use super::{Bundle, Channel, Package};
use crate::wording;

/// A name that matches nothing, with the nearest names.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Miss(pub String);

impl Miss {
    /// There is no package `wanted`, only these.
    pub fn of_package(wanted: &str, names: &[String]) -> Self {
        let named = names.iter().filter(|name| !name.is_empty());
        let hint = wording::hint(wanted, named.map(String::as_str));
        Self(format!("there is no package {wanted:?}{hint}"))
    }

    pub fn of_bundle(package: &Package, wanted: &str) -> Self {
        let names = package.bundles.iter().map(|bundle| bundle.name.as_str());
        let hint = wording::hint(wanted, names);
        Self(format!(
            "package {} has no bundle {wanted:?}{hint}",
            package.name
        ))
    }
}

impl Package {
    /// The named channel, or else the default one.
    pub fn find_channel(&self, name: Option<&str>) -> Result<&Channel, Miss> {
        let name = name.unwrap_or(&self.default_channel);
        if let Some(channel) = self.channel(name) {
            return Ok(channel);
        }
        let names = self.channels.iter().map(|channel| channel.name.as_str());
        let mut hint = wording::hint(name, names.clone());
        if hint.is_empty() {
            hint = format!("; it has {}", wording::list(names));
        }
        Err(Miss(format!(
            "package {} has no channel {name:?}{hint}",
            self.name
        )))
    }

    /// The channel's bundle of that name or version, or else its head.
    pub fn find_bundle(&self, channel: &Channel, wanted: Option<&str>) -> Result<&Bundle, Miss> {
        let graph = channel.graph();
        let head = graph.head().map_or("", |head| &head.name);
        let wanted = wanted.unwrap_or(head);
        let newest_first = self.bundles.iter().rev();
        let members: Vec<&Bundle> = newest_first
            .filter(|bundle| graph.entry(&bundle.name).is_some())
            .collect();
        let version = wanted.strip_prefix('v').unwrap_or(wanted);
        let by_name = members.iter().find(|bundle| bundle.name == wanted);
        let by_version = || {
            let mut members = members.iter();
            members.find(|bundle| bundle.version.to_string() == version)
        };
        if let Some(bundle) = by_name.or_else(by_version) {
            return Ok(bundle);
        }
        let versions = wording::list(members.iter().map(|bundle| bundle.version.to_string()));
        Err(Miss(format!(
            "channel {} of {} has no version {wanted:?}; it has {versions}",
            channel.name, self.name
        )))
    }

    /// What a user gets for naming a channel, a version, both or neither. A version without a
    /// channel is looked for in the default channel first, and then in the others.
    pub fn choose(
        &self,
        channel: Option<&str>,
        version: Option<&str>,
    ) -> Result<(&Channel, &Bundle), Miss> {
        let first = self.find_channel(channel)?;
        let miss = match self.find_bundle(first, version) {
            Ok(bundle) => return Ok((first, bundle)),
            Err(miss) => miss,
        };
        if channel.is_some() {
            return Err(miss);
        }
        let with_bundle = |other| Some((other, self.find_bundle(other, version).ok()?));
        self.channels.iter().find_map(with_bundle).ok_or(miss)
    }
}
