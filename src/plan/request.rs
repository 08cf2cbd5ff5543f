//! Turns what a user asks about into a Subscription in a namespace.

use std::sync::Arc;

use super::{Aim, Namespace, Offer, Operator, Resolver, Subscription};
use crate::{
    catalog::{Miss, Package, QueryError, graph::Installed},
    finding::{Code, Finding},
};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub package: &'a str,
    pub channel: Option<&'a str>,
    /// The version or CSV to install. Without one, it is the head.
    pub version: Option<&'a str>,
    /// The version or CSV that is installed already. The catalog need not hold it.
    pub from: Option<&'a str>,
}

/// A name in a request or a Subscription matches nothing, or the catalog cannot be read.
pub enum Refusal {
    Unknown(Box<Finding>),
    Query(QueryError),
}

impl Refusal {
    fn unknown(code: Code, package: &str, miss: &Miss) -> Self {
        let finding = Finding::error(code, miss.to_string()).in_package(package);
        Self::Unknown(finding.help("`olmcat list` shows what there is").into())
    }
}

impl Request<'_> {
    /// The place of its catalog and the outline of its package. `wanted` may name the catalog.
    pub fn find_package(
        &self,
        resolver: &Resolver,
        wanted: Option<&str>,
    ) -> Result<(usize, Arc<Package>), Refusal> {
        let found = resolver.catalogs().find_package(self.package, wanted);
        found.map_err(|error| match error {
            QueryError::Miss(miss) => Refusal::unknown(Code::UnknownPackage, self.package, &miss),
            other => Refusal::Query(other),
        })
    }

    /// The Subscription that asks for this, and has installed nothing yet.
    pub fn subscription(&self, catalog: usize, package: &Package) -> Result<Subscription, Refusal> {
        let unknown = |code| move |miss| Refusal::unknown(code, self.package, &miss);
        package
            .find_channel(self.channel)
            .map_err(unknown(Code::UnknownChannel))?;
        let chosen = package.choose(self.channel, self.version);
        let (channel, bundle) = chosen.map_err(unknown(Code::UnknownStartingCsv))?;
        Ok(Subscription {
            package: package.name.clone(),
            catalog: Some(catalog),
            channel: Some(channel.name.clone()),
            starting_csv: self.version.map(|_| bundle.name.clone()),
            installed: None,
        })
    }

    /// Subscribes to the package in a namespace that has no Subscription to it.
    pub fn add_to(
        &self,
        namespace: &mut Namespace,
        resolver: &mut Resolver,
    ) -> Result<Aim, Refusal> {
        let (catalog, package) = self.find_package(resolver, None)?;
        namespace
            .subscriptions
            .insert(0, self.subscription(catalog, &package)?);
        let Some(from) = self.from else {
            return Ok(Aim::Install);
        };
        let channel = package
            .find_channel(self.channel)
            .map_err(|miss| Refusal::Query(miss.into()))?;
        let csv = Installed::parse(from, &package, channel);
        let known = package.all_bundles().find(|bundle| bundle.name == csv.name);
        namespace.subscriptions[0].installed = Some(csv.name.clone());
        let operator = Operator {
            package: package.name.clone(),
            properties: known
                .map(|bundle| bundle.properties.clone())
                .unwrap_or_default(),
            csv,
        };
        add_dependencies(namespace, resolver, catalog, &package, &operator)
            .map_err(Refusal::Query)?;
        namespace.installed.push(operator);
        Ok(Aim::Head(0))
    }
}

/// An installed operator has its dependencies beside it. They are taken to be those that OLM would
/// choose today. If it would find none, the route has to say what follows from that.
fn add_dependencies(
    namespace: &mut Namespace,
    resolver: &mut Resolver,
    catalog: usize,
    package: &Arc<Package>,
    operator: &Operator,
) -> Result<(), QueryError> {
    let channels = package.channels.iter();
    let mut offers = channels.flat_map(|channel| Offer::all_in(catalog, package, channel));
    let Some(offer) = offers.find(|offer| offer.bundle().name == operator.csv.name) else {
        return Ok(());
    };
    match resolver.install_alone(&offer, None) {
        // The first pick is the operator itself.
        Ok(Ok(picks)) => picks
            .into_iter()
            .skip(1)
            .for_each(|pick| drop(namespace.install(pick))),
        Err(super::Error::Query(error)) => return Err(error),
        Ok(Err(_)) | Err(super::Error::TooHard) => {}
    }
    Ok(())
}
