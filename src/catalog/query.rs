//! The one way to ask a catalog for its packages, bundles and providers, whatever holds it.
//!
//! Channels, and the bundles in them, are then found in the [`Package`] that comes back.

use std::{collections::HashMap, error::Error, sync::Arc};

use super::{Bundle, Channel, Miss, Package, Requirement};
use crate::kube::Gvk;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Miss(#[from] Miss),
    /// Whatever holds the catalog has failed.
    #[error(transparent)]
    Unreadable(Box<dyn Error + Send + Sync>),
}

/// A catalog that can be asked. An index is one, and so are sources that are not yet indexed.
pub trait Catalog {
    /// The names of its packages in sorted order, also of those that cannot be served.
    fn package_names(&self) -> Result<Vec<String>, QueryError>;

    /// A package with its channels and bundles, but without their manifests, which are large.
    fn outline(&self, name: &str) -> Result<Option<Arc<Package>>, QueryError>;

    /// One bundle with its manifests.
    fn whole_bundle(&self, package: &str, name: &str) -> Result<Bundle, QueryError>;

    /// The names of the packages in which some served bundle provides the API, in sorted order.
    fn packages_providing(&self, api: &Gvk) -> Result<Vec<String>, QueryError>;

    /// The outline of every package. A catalog that is slow to read may read several at a time.
    fn outlines(&self) -> Result<Vec<Arc<Package>>, QueryError> {
        let names = self.package_names()?;
        names.iter().map(|name| self.find_package(name)).collect()
    }

    /// The outline of a package that a user has named. A wrong name gets the nearest ones.
    fn find_package(&self, name: &str) -> Result<Arc<Package>, QueryError> {
        match self.outline(name)? {
            Some(package) => Ok(package),
            None => Err(Miss::of_package(name, &self.package_names()?).into()),
        }
    }

    /// Each served bundle that meets a requirement, once for each channel that it is in. They come
    /// in the order that OLM prefers: default channels before the others, then by the names of
    /// package and channel, and in a channel the head before older bundles.
    fn providers(&self, requirement: &Requirement) -> Result<Vec<Provider>, QueryError> {
        let names = match requirement {
            Requirement::Api(api) => self.packages_providing(api)?,
            Requirement::Package { name, .. } => vec![name.clone()],
        };
        let mut providers = Vec::new();
        for name in names {
            if let Some(package) = self.outline(&name)? {
                providers.extend(Provider::all_in(&package, requirement));
            }
        }
        // The sort is stable, and packages and channels are already in the order of their names.
        providers.sort_by_key(|provider| !provider.is_in_default_channel());
        Ok(providers)
    }
}

/// A bundle that meets some requirement, and the channel that it was found in.
#[derive(Clone)]
pub struct Provider {
    pub package: Arc<Package>,
    channel: usize,
    bundle: usize,
}

impl Provider {
    fn all_in(package: &Arc<Package>, requirement: &Requirement) -> Vec<Self> {
        let mut meeting = HashMap::new();
        for (place, bundle) in package.bundles.iter().enumerate() {
            if requirement.is_met_by(&package.name, bundle) {
                meeting.insert(bundle.name.as_str(), place);
            }
        }
        let mut providers = Vec::new();
        for (channel_place, channel) in package.channels.iter().enumerate() {
            for entry in channel.entries_from_head() {
                if let Some(&bundle) = meeting.get(entry.name.as_str()) {
                    providers.push(Self {
                        package: package.clone(),
                        channel: channel_place,
                        bundle,
                    });
                }
            }
        }
        providers
    }

    pub fn channel(&self) -> &Channel {
        &self.package.channels[self.channel]
    }

    /// It has no manifests. [`Catalog::whole_bundle`] gives those.
    pub fn bundle(&self) -> &Bundle {
        &self.package.bundles[self.bundle]
    }

    fn is_in_default_channel(&self) -> bool {
        self.channel().name == self.package.default_channel
    }

    /// Whether it is what a Subscription that names no channel would install.
    pub fn is_default_head(&self) -> bool {
        let head = self.channel().graph().head();
        self.is_in_default_channel() && head.is_some_and(|head| head.name == self.bundle().name)
    }
}
