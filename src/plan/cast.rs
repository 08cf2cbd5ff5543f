//! Fetches the manifests of every bundle that plays a part in a route, with one reading of each package.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{Namespace, Operator, Route, hop::Parts};
use crate::{
    catalog::{Bundle, Catalogs, Package, QueryError, Version},
    finding::Origin,
    kube::Olm,
};

#[derive(Default)]
pub struct Cast {
    olm: Olm,
    /// They are by the names of package and bundle.
    members: HashMap<(String, String), Member>,
    /// Older bundles, which may have stored a version of a CRD that the route drops.
    pub ancestors: Vec<Bundle>,
}

struct Member {
    bundle: Bundle,
    /// There is none if all that is known of the bundle is its CSV in the cluster.
    package: Option<Arc<Package>>,
}

/// The bundles to fetch from one package.
struct Order {
    package: Arc<Package>,
    members: BTreeSet<String>,
}

impl Cast {
    pub fn fetch(
        catalogs: &Catalogs,
        start: &Namespace,
        route: &Route,
        with_ancestors: bool,
        olm: Olm,
    ) -> Result<Self, QueryError> {
        let mut orders: BTreeMap<(usize, String), Order> = BTreeMap::new();
        let mut order = |catalog: usize, package: &Arc<Package>, name: &str| {
            let order = orders
                .entry((catalog, package.name.clone()))
                .or_insert_with(|| Order {
                    package: package.clone(),
                    members: BTreeSet::new(),
                });
            order.members.insert(name.to_owned());
        };
        for one in route.steps.iter().flatten() {
            order(
                one.offer.catalog,
                &one.offer.package,
                &one.offer.bundle().name,
            );
        }
        for subscription in &start.subscriptions {
            if let Some((catalog, name)) = subscription.catalog.zip(subscription.installed.as_ref())
            {
                let package = catalogs.members()[catalog]
                    .catalog
                    .find_package(&subscription.package)?;
                if package.all_bundles().any(|bundle| bundle.name == *name) {
                    order(catalog, &package, name);
                }
            }
        }

        let mut cast = Self {
            olm,
            ..Self::default()
        };
        for ((catalog, package), order) in orders {
            let ancestors = if with_ancestors {
                order.ancestors()
            } else {
                Vec::new()
            };
            let names: Vec<&str> = order
                .members
                .iter()
                .map(String::as_str)
                .chain(ancestors)
                .collect();
            let mut bundles = catalogs.members()[catalog]
                .catalog
                .whole_bundles(&package, &names)?;
            cast.ancestors
                .extend(bundles.split_off(order.members.len()));
            for bundle in bundles {
                cast.members.insert(
                    (package.clone(), bundle.name.clone()),
                    Member {
                        bundle,
                        package: Some(order.package.clone()),
                    },
                );
            }
        }
        for operator in &start.installed {
            cast.add_from_cluster(operator, start);
        }
        Ok(cast)
    }

    /// OLM goes by the installed CSV, whatever a catalog now says of that version.
    fn add_from_cluster(&mut self, operator: &Operator, start: &Namespace) {
        let name = &operator.csv.name;
        let Some(csv) = start.csvs.iter().find(|csv| csv.name() == name) else {
            return;
        };
        let unknown = || {
            let version = operator.csv.version.clone();
            let bundle = Bundle::new(
                name,
                version.unwrap_or(Version::new(0, 0, 0)),
                Origin::default(),
            );
            Member {
                bundle,
                package: None,
            }
        };
        let key = (operator.package.clone(), name.clone());
        let member = self.members.entry(key).or_insert_with(unknown);
        member.bundle.properties = operator.properties.clone();
        member.bundle.manifests.retain(|object| !object.is_csv());
        member.bundle.manifests.push(csv.clone());
    }

    pub fn bundle(&self, package: &str, name: &str) -> Option<&Bundle> {
        let member = self.members.get(&(package.to_owned(), name.to_owned()))?;
        Some(&member.bundle)
    }

    pub fn parts(&self, package: &str, name: &str) -> Option<Parts<'_>> {
        let member = self.members.get(&(package.to_owned(), name.to_owned()))?;
        Some(match &member.package {
            Some(package) => Parts::new(package, &member.bundle, self.olm),
            None => Parts::of_csv(&member.bundle),
        })
    }
}

impl Order {
    /// The bundles below the members that provide an API which one member has and a later one lacks.
    fn ancestors(&self) -> Vec<&str> {
        let is_member = |bundle: &&Bundle| self.members.contains(&bundle.name);
        let members: Vec<&Bundle> = self.package.bundles.iter().filter(is_member).collect();
        let mut dropped = BTreeSet::new();
        for pair in members.windows(2) {
            let kept: BTreeSet<_> = pair[1].provided_apis().collect();
            dropped.extend(pair[0].provided_apis().filter(|api| !kept.contains(api)));
        }
        let below = self
            .package
            .bundles
            .iter()
            .take_while(|bundle| !is_member(bundle));
        below
            .filter(|bundle| bundle.provided_apis().any(|api| dropped.contains(api)))
            .map(|bundle| bundle.name.as_str())
            .collect()
    }
}
