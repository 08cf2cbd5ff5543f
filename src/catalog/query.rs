//! The one way to ask a catalog for its packages and bundles, whatever holds it.
//!
//! Channels, and the bundles in them, are then found in the [`Package`] that comes back.

use std::{error::Error, sync::Arc};

use super::{Bundle, Miss, Package};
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

    /// Bundles of one package with their manifests, in the order of `names`.
    fn whole_bundles(&self, package: &str, names: &[&str]) -> Result<Vec<Bundle>, QueryError>;

    /// The names of the packages in which some served bundle provides the API, in sorted order.
    fn packages_providing(&self, api: &Gvk) -> Result<Vec<String>, QueryError>;

    /// One bundle with its manifests.
    fn whole_bundle(&self, package: &str, name: &str) -> Result<Bundle, QueryError> {
        Ok(self.whole_bundles(package, &[name])?.swap_remove(0))
    }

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
}
