//! Lays out what an install grants, and what each upgrade to a bundle adds or breaks.

use indexmap::IndexMap;
use k8s_openapi::api::rbac::v1::PolicyRule;

use super::question::stated;
use crate::{
    catalog::{
        Bundle, Channel, Package,
        graph::{Node, View},
    },
    finding::Finding,
    index::{self, Stored},
    install::grants::{Allowed, grants},
    kube::Olm,
    plan::{
        edges::check_hop,
        hop::{Comparer, Parts, Right, gained_rights},
    },
};

/// One role of one holder.
pub struct Role {
    pub holder: String,
    pub scope: String,
    /// The object that grants it.
    pub source: String,
    /// Each has its resources and its verbs.
    pub rules: Vec<(String, String)>,
    /// It is set if only a cluster knows the rules.
    pub all_of: Option<String>,
}

/// The upgrades that gain the same.
pub struct Gain {
    pub olds: Vec<Old>,
    /// There are none if they cannot be compared.
    pub rights: Option<Vec<Right>>,
}

/// The start of one upgrade.
pub struct Old {
    pub name: String,
    /// The words for its edge.
    pub reason: String,
    /// The worst thing that is wrong with the upgrade, if anything is.
    pub fault: Option<Finding>,
}

/// It is `None` if the catalog does not hold the CSV. `watched` words the namespaces that the operator watches.
pub fn roles(bundle: &Bundle, watched: &str) -> Option<Vec<Role>> {
    let mut roles = Vec::new();
    for grant in grants(bundle)? {
        let (rules, all_of) = match grant.allowed {
            Allowed::Rules(rules) => (rules, None),
            Allowed::AllOfRole(role) => (&[][..], Some(role.to_owned())),
        };
        let in_words = |rule: &PolicyRule| (resources(rule), rule.verbs.join(", "));
        roles.push(Role {
            holder: grant.holder.to_string(),
            scope: grant.scope.words(watched).to_owned(),
            source: match grant.source.is_csv() {
                true => "the CSV".to_owned(),
                false => format!("the {} {}", grant.source.kind(), grant.source.name()),
            },
            rules: rules.iter().map(in_words).collect(),
            all_of,
        });
    }
    Some(roles)
}

/// The rights of an install that can lead to other rights.
pub fn sensitive(package: &Package, bundle: &Bundle) -> Vec<Right> {
    let all = gained_rights(None, &Parts::new(package, bundle, Olm::V0));
    let all = all.into_iter().flatten();
    all.filter(|right| right.sensitive).collect()
}

/// It covers every edge of the channel that leads to the bundle. The older ones are read one at a time.
pub fn gains(
    stored: &Stored,
    channel: &Channel,
    bundle: &Bundle,
    olm: Olm,
) -> Result<Vec<Gain>, index::Error> {
    let package = &stored.package;
    let view = View::new(package, channel);
    let Some(node) = view.nodes.iter().find(|node| node.name == bundle.name) else {
        return Ok(Vec::new());
    };
    let (new, mut comparer) = (Parts::new(package, bundle, olm), Comparer::new(olm));
    let mut groups: IndexMap<_, Vec<Old>> = IndexMap::new();
    for (place, edge) in view.upgraded_by(node) {
        let Node { name, is_held, .. } = view.nodes[place];
        let old = is_held.then(|| stored.whole_bundle(name)).transpose()?;
        let old = old.as_ref().map(|old| Parts::new(package, old, olm));
        let faults = old
            .iter()
            .flat_map(|old| check_hop(&package.name, old, &new, &mut comparer));
        let fault = faults.min_by_key(|one| one.severity);
        let rights = old.as_ref().and_then(|old| gained_rights(Some(old), &new));
        groups.entry(rights).or_default().push(Old {
            name: name.to_owned(),
            reason: node
                .entry
                .map(|entry| entry.reason(edge))
                .unwrap_or_default(),
            fault,
        });
    }
    let gain = |(rights, olds)| Gain { olds, rights };
    Ok(groups.into_iter().map(gain).collect())
}

/// What a rule applies to, such as `deployments in apps, named web`.
fn resources(rule: &PolicyRule) -> String {
    let mut text = String::new();
    for (lead, names) in [
        ("", &rule.resources),
        ("", &rule.non_resource_urls),
        (" in ", &rule.api_groups),
        (", named ", &rule.resource_names),
    ] {
        // Of these lists, only that of the groups can hold an empty name.
        let names = names
            .iter()
            .flatten()
            .map(|name| stated(name).unwrap_or("core"));
        let names = Vec::from_iter(names).join(", ");
        if !names.is_empty() && names != "core" {
            text.extend([lead, &names]);
        }
    }
    text
}
