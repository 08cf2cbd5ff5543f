//! The further catalogs that a namespace can see, beside a command's own sources.

use std::str::FromStr;

use anyhow::bail;

use super::{output, sources::Reading};
use crate::{
    catalog::Member,
    kube::{KubeVersion, is_dns_subdomain},
    load::OpenCatalog,
    source::{
        InvalidSpec, Spec,
        releases::{Part, Split},
    },
};

/// One value of `--catalog`: `[NAME=]SOURCE`.
#[derive(Clone)]
pub struct NamedSource {
    name: Option<String>,
    spec: Spec,
}

impl FromStr for NamedSource {
    type Err = InvalidSpec;

    fn from_str(text: &str) -> Result<Self, InvalidSpec> {
        let named = text
            .split_once('=')
            .filter(|(name, _)| is_dns_subdomain(name));
        Ok(Self {
            name: named.map(|(name, _)| name.to_owned()),
            spec: named.map_or(text, |(_, source)| source).parse()?,
        })
    }
}

/// Open catalogs with their names, in the order in which they were given.
pub struct OpenCatalogs(pub Vec<(String, OpenCatalog)>);

impl OpenCatalogs {
    /// `own` are sources that merge into the first catalog. Of a repository that has a catalog for
    /// each release, only the one that is built on `kubernetes` is opened.
    pub fn open(
        own: &[Spec],
        others: &[NamedSource],
        reading: &Reading,
        kubernetes: Option<KubeVersion>,
        pulls: bool,
    ) -> anyhow::Result<Self> {
        let first = (!own.is_empty()).then_some((String::new(), own));
        let others = others.iter().map(|other| {
            (
                other.name.clone().unwrap_or_default(),
                std::slice::from_ref(&other.spec),
            )
        });
        let mut catalogs = Vec::new();
        for (name, specs) in first.into_iter().chain(others) {
            let request = reading.request_for(&choose(&reading.split(specs)?, kubernetes)?)?;
            catalogs.push((name, OpenCatalog::open(&request, pulls)?));
        }
        Ok(Self(catalogs))
    }

    /// Each has a lower priority than the one before it.
    pub fn members(&self) -> Vec<Member<'_>> {
        let ranked = self.0.iter().zip((i32::MIN..=0).rev());
        ranked
            .map(|((name, catalog), priority)| Member {
                name: name.clone(),
                priority,
                is_global: false,
                catalog,
            })
            .collect()
    }
}

/// The one catalog among some sources that a cluster of this release would be served.
pub fn choose(split: &Split, kubernetes: Option<KubeVersion>) -> anyhow::Result<Part> {
    let Some(part) = split.only(kubernetes) else {
        let missing = kubernetes.map_or(String::new(), |release| {
            format!(", and none for Kubernetes {release}")
        });
        bail!(
            "there is one catalog for each of {}{missing}; name one of their folders",
            split.names()
        );
    };
    if split.rest.is_some() && !split.releases.is_empty() {
        output::say(output::printable(&format!(
            "Using the catalog in {}, and nothing beside it",
            part.specs[0]
        )));
    }
    Ok(part.clone())
}
