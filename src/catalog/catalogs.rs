//! Several catalogs in the order in which OLM asks them.

use std::{cmp::Reverse, sync::Arc};

use super::{Catalog, Miss, Package, Provider, QueryError, Requirement};

/// The catalogs that a namespace can install from. OLM asks those of a higher priority first,
/// then those of the namespace itself before the global ones, and then it goes by name.
pub struct Catalogs<'a> {
    members: Vec<Member<'a>>,
}

/// A catalog, and what its CatalogSource says about it.
pub struct Member<'a> {
    pub name: String,
    /// The default is 0.
    pub priority: i32,
    /// It lies in the namespace whose catalogs every namespace can install from.
    pub is_global: bool,
    pub catalog: &'a dyn Catalog,
}

/// An answer, and the name of the catalog that gave it.
pub struct Found<T> {
    pub catalog: String,
    pub value: T,
}

impl Member<'_> {
    fn found<T>(&self, value: T) -> Found<T> {
        Found {
            catalog: self.name.clone(),
            value,
        }
    }
}

impl<'a> Catalogs<'a> {
    pub fn new(mut members: Vec<Member<'a>>) -> Self {
        members.sort_by_key(|member| {
            (
                Reverse(member.priority),
                member.is_global,
                member.name.clone(),
            )
        });
        Self { members }
    }

    /// The outline of a package from the first catalog that serves it.
    pub fn find_package(&self, name: &str) -> Result<Found<Arc<Package>>, QueryError> {
        for member in &self.members {
            if let Some(package) = member.catalog.outline(name)?
                && package.is_served()
            {
                return Ok(member.found(package));
            }
        }
        let mut names = Vec::new();
        for member in &self.members {
            names.extend(member.catalog.package_names()?);
        }
        names.retain(|other| other != name);
        Err(Miss::of_package(name, &names).into())
    }

    /// The providers in all the catalogs, in the order that OLM prefers. It looks first in the
    /// catalog of the bundle that has the requirement, which `own_catalog` names.
    pub fn providers(
        &self,
        requirement: &Requirement,
        own_catalog: &str,
    ) -> Result<Vec<Found<Provider>>, QueryError> {
        let mut members: Vec<&Member> = self.members.iter().collect();
        members.sort_by_key(|member| member.name != own_catalog);
        let mut found = Vec::new();
        for member in members {
            let providers = member.catalog.providers(requirement)?;
            found.extend(providers.into_iter().map(|provider| member.found(provider)));
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{kube::Gvk, testing};

    /// A package whose default channel is `stable`. Each of these channels has the versions 1 and
    /// 2, and both provide the same API.
    fn package(name: &str, channels: &[&str]) -> Vec<Value> {
        let mut blobs =
            vec![json!({"schema": "olm.package", "name": name, "defaultChannel": "stable"})];
        for channel in channels {
            let entries = json!([{"name": "v1"}, {"name": "v2", "replaces": "v1"}]);
            blobs.push(json!({"schema": "olm.channel", "package": name, "name": channel, "entries": entries}));
        }
        for major in [1, 2] {
            let version = format!("{major}.0.0");
            blobs.push(json!({
                "schema": "olm.bundle",
                "package": name,
                "name": format!("v{major}"),
                "image": "example.com/bundle",
                "properties": [
                    {"type": "olm.package", "value": {"packageName": name, "version": version}},
                    {"type": "olm.gvk", "value": {"group": "sea.example", "version": "v1", "kind": "Tide"}},
                ],
            }));
        }
        blobs
    }

    fn tide() -> Requirement {
        Requirement::Api(Gvk::new("sea.example", "v1", "Tide"))
    }

    fn member<'a>(
        name: &str,
        priority: i32,
        is_global: bool,
        catalog: &'a dyn Catalog,
    ) -> Member<'a> {
        Member {
            name: name.to_owned(),
            priority,
            is_global,
            catalog,
        }
    }

    #[test]
    fn default_channels_come_first_and_heads_first_in_each() {
        let blobs = [package("b", &["stable"]), package("a", &["beta", "stable"])].concat();
        let providers = testing::index_of(blobs).providers(&tide()).unwrap();
        let named = |found: &Provider| {
            format!(
                "{}/{}/{}",
                found.package.name,
                found.channel().name,
                found.bundle().name
            )
        };
        assert_eq!(
            providers.iter().map(named).collect::<Vec<_>>().join(" "),
            "a/stable/v2 a/stable/v1 b/stable/v2 b/stable/v1 a/beta/v2 a/beta/v1"
        );
    }

    #[test]
    fn catalogs_are_asked_in_the_order_of_olm() {
        let index = testing::index_of(package("a", &["stable"]));
        let catalogs = Catalogs::new(vec![
            member("a-global", 0, true, &*index),
            member("own", -5, true, &*index),
            member("c-local", 0, false, &*index),
            member("b-local", 0, false, &*index),
            member("urgent", 1, true, &*index),
        ]);
        let found = catalogs.providers(&tide(), "own").unwrap();
        let heads = found.iter().filter(|found| found.value.is_default_head());
        let order: Vec<&str> = heads.map(|found| found.catalog.as_str()).collect();
        assert_eq!(order, ["own", "urgent", "b-local", "c-local", "a-global"]);
    }

    #[test]
    fn a_package_comes_from_the_first_catalog_that_can_serve_it() {
        let broken = testing::index_of(package("anchor", &[]));
        let sound = testing::index_of(package("anchor", &["stable"]));
        let catalogs = Catalogs::new(vec![
            member("broken", 1, true, &*broken),
            member("sound", 0, true, &*sound),
        ]);
        assert_eq!(catalogs.find_package("anchor").unwrap().catalog, "sound");
        let miss = catalogs.find_package("anchr").err().unwrap().to_string();
        assert!(
            miss.contains("did you mean") && miss.contains("anchor"),
            "{miss}"
        );
    }
}
