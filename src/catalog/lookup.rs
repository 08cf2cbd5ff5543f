//! Finds what a user names, or says what there is instead.

use super::{Bundle, Channel, Package, suggest};

/// A name that matches nothing, with the nearest names.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Miss(pub String);

impl Package {
    /// The named channel, or else the default one.
    pub fn find_channel(&self, name: Option<&str>) -> Result<&Channel, Miss> {
        let name = name.unwrap_or(&self.default_channel);
        self.channel(name).ok_or_else(|| {
            let names = || self.channels.iter().map(|channel| channel.name.as_str());
            let hint = suggest::hint(name, names());
            let hint = if hint.is_empty() {
                format!("; it has {}", suggest::list(names()))
            } else {
                hint
            };
            Miss(format!(
                "package {} has no channel {name:?}{hint}",
                self.name
            ))
        })
    }

    /// The channel's bundle of that name or version, or else its head.
    pub fn find_bundle(&self, channel: &Channel, wanted: Option<&str>) -> Result<&Bundle, Miss> {
        let graph = channel.graph();
        let wanted = wanted
            .or(graph.head().map(|head| head.name.as_str()))
            .unwrap_or_default();
        let members = || {
            self.bundles
                .iter()
                .rev()
                .filter(|bundle| graph.entry(&bundle.name).is_some())
        };
        let version = wanted.strip_prefix('v').unwrap_or(wanted);
        let by_name = members().find(|bundle| bundle.name == wanted);
        by_name
            .or_else(|| members().find(|bundle| bundle.version.to_string() == version))
            .ok_or_else(|| {
                let versions = suggest::list(members().map(|bundle| bundle.version.to_string()));
                Miss(format!(
                    "channel {} of {} has no version {wanted:?}; it has {versions}",
                    channel.name, self.name
                ))
            })
    }
}
