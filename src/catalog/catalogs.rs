//! Several catalogs in the order in which OLM asks them.

use std::{cmp::Reverse, sync::Arc};

use super::{Catalog, Miss, Package, QueryError};

/// The catalogs that a namespace can install from. OLM asks those of a higher priority first,
/// then those of the namespace itself before the global ones, and then it goes by name.
pub struct Catalogs<'a> {
    members: Vec<Member<'a>>,
}

/// A catalog, and what its CatalogSource says about it.
#[derive(Clone)]
pub struct Member<'a> {
    pub name: String,
    /// The default is 0.
    pub priority: i32,
    /// It lies in the namespace whose catalogs every namespace can install from.
    pub is_global: bool,
    pub catalog: &'a dyn Catalog,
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

    /// A namespace that sees just this catalog.
    pub fn only(catalog: &'a dyn Catalog) -> Self {
        Self::new(vec![Member {
            name: String::new(),
            priority: 0,
            is_global: false,
            catalog,
        }])
    }

    /// Other code refers to a catalog by its place in this list.
    pub fn members(&self) -> &[Member<'a>] {
        &self.members
    }

    /// The outline of a package, and the place of the catalog that it comes from. That is the
    /// catalog of the `wanted` name if there is one, and otherwise the first that serves the package.
    pub fn find_package(
        &self,
        name: &str,
        wanted: Option<&str>,
    ) -> Result<(usize, Arc<Package>), QueryError> {
        let mut members: Vec<(usize, &Member)> = self.members.iter().enumerate().collect();
        let is_wanted = |(_, member): &(usize, &Member)| Some(member.name.as_str()) == wanted;
        if members.iter().any(is_wanted) {
            members.retain(is_wanted);
        }
        let mut names = Vec::new();
        for (place, member) in members {
            match member.catalog.outline(name)? {
                Some(package) if package.is_served() => return Ok((place, package)),
                _ => names.extend(member.catalog.package_names()?),
            }
        }
        if names.iter().any(|other| other == name) {
            return Err(Miss(format!("nothing of package {name} can be served")).into());
        }
        Err(Miss::of_package(name, &names).into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing;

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
    fn catalogs_are_asked_in_the_order_of_olm() {
        let index = testing::index(1, 1);
        let catalogs = Catalogs::new(vec![
            member("a-global", 0, true, &*index),
            member("low", -5, false, &*index),
            member("c-local", 0, false, &*index),
            member("b-local", 0, false, &*index),
            member("urgent", 1, true, &*index),
        ]);
        let order = catalogs.members().iter().map(|member| &member.name);
        assert_eq!(
            Vec::from_iter(order),
            ["urgent", "b-local", "c-local", "a-global", "low"]
        );
    }

    #[test]
    fn a_package_comes_from_the_named_catalog_or_the_first_that_can_serve_it() {
        let without_channel = json!({"schema": "olm.package", "name": "p0"});
        let broken = testing::index_of([without_channel]);
        let sound = testing::index(1, 1);
        let catalogs = Catalogs::new(vec![
            member("broken", 1, true, &*broken),
            member("sound", 0, true, &*sound),
        ]);
        let find = |name, wanted| match catalogs.find_package(name, wanted) {
            Ok((place, _)) => catalogs.members()[place].name.clone(),
            Err(miss) => miss.to_string(),
        };
        assert_eq!(find("p0", None), "sound");
        assert_eq!(find("p0", Some("another")), "sound");
        assert_eq!(
            find("p0", Some("broken")),
            "nothing of package p0 can be served"
        );
        assert!(find("p1", None).contains("did you mean \"p0\""));
    }
}
