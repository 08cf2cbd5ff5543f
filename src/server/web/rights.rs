//! Lays out what an install grants, and what each upgrade to a bundle adds.

use indexmap::IndexMap;
use k8s_openapi::api::rbac::v1::PolicyRule;

use crate::{
    catalog::{
        Bundle, Channel, Package,
        graph::{Node, View},
    },
    index::{self, Stored},
    install::grants::{Allowed, grants},
    kube::Olm,
    plan::hop::{Parts, Right, gained_rights},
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
    /// Each has the name of the old bundle, and the words for the edge.
    pub olds: Vec<(String, String)>,
    /// There are none if they cannot be compared.
    pub rights: Option<Vec<Right>>,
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
) -> Result<Vec<Gain>, index::Error> {
    let package = &stored.package;
    let view = View::new(package, channel);
    let Some(node) = view.nodes.iter().find(|node| node.name == bundle.name) else {
        return Ok(Vec::new());
    };
    let new = Parts::new(package, bundle, Olm::V0);
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (place, edge) in view.upgraded_by(node) {
        let Node { name, is_held, .. } = view.nodes[place];
        let old = is_held.then(|| stored.whole_bundle(name));
        let gained = |old: Bundle| gained_rights(Some(&Parts::new(package, &old, Olm::V0)), &new);
        let reason = node.entry.map(|entry| entry.reason(edge));
        groups
            .entry(old.transpose()?.and_then(gained))
            .or_default()
            .push((name.to_owned(), reason.unwrap_or_default()));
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
        let names = names.as_deref().unwrap_or(&[]).join(", ");
        if !names.is_empty() {
            text.extend([lead, &names]);
        }
    }
    text
}
