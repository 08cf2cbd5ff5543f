//! A set of rights, which is how RBAC itself compares rules: one verb on one thing at a time.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;

/// A rule multiplies its lists, so a short one could fill the memory.
const MOST_GRANTS: usize = 200_000;

/// What a verb is granted on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    Resource {
        group: String,
        /// Without one, all objects are meant.
        name: Option<String>,
        resource: String,
    },
    /// Such as `/metrics`.
    Path(String),
}

#[derive(Clone, Debug, Default)]
pub struct Grants {
    verbs: BTreeMap<Thing, BTreeSet<String>>,
    count: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("its rules grant more than {MOST_GRANTS} rights")]
pub struct TooManyGrants;

impl Thing {
    pub fn resource(group: &str, resource: &str, name: Option<&str>) -> Self {
        Self::Resource {
            group: group.to_owned(),
            name: name.map(str::to_owned),
            resource: resource.to_owned(),
        }
    }

    /// Itself, and each way to name it along with other things. A path is cut only at these `ends`.
    fn forms(&self, ends: &BTreeSet<usize>) -> BTreeSet<Self> {
        let mut forms = BTreeSet::from([self.clone()]);
        match self {
            Self::Path(path) => {
                let starts = ends.range(..=path.len()).filter_map(|end| path.get(..*end));
                forms.extend(starts.map(|start| Self::Path(format!("{start}*"))));
            }
            Self::Resource {
                group,
                name,
                resource,
            } => {
                let of_any = resource.split_once('/').map(|(_, sub)| format!("*/{sub}"));
                for resource in [resource, "*"].into_iter().chain(of_any.as_deref()) {
                    for group in [group, "*"] {
                        let names = [name.as_deref(), None];
                        forms.extend(names.map(|name| Self::resource(group, resource, name)));
                    }
                }
            }
        }
        forms
    }
}

impl Grants {
    pub fn add<'a>(&mut self, thing: Thing, verbs: impl IntoIterator<Item = &'a str>) {
        let granted = self.verbs.entry(thing).or_default();
        granted.extend(verbs.into_iter().map(str::to_owned));
    }

    pub fn add_rules(&mut self, rules: &[PolicyRule]) -> Result<(), TooManyGrants> {
        fn texts(list: &Option<Vec<String>>) -> impl Iterator<Item = &str> {
            list.iter().flatten().map(String::as_str)
        }
        for rule in rules {
            let mut add = |thing| {
                self.count += rule.verbs.len() + 1;
                self.add(thing, rule.verbs.iter().map(String::as_str));
                (self.count <= MOST_GRANTS)
                    .then_some(())
                    .ok_or(TooManyGrants)
            };
            for path in texts(&rule.non_resource_urls) {
                // Several stars at the end mean what one does.
                let start = path.trim_end_matches('*');
                add(Thing::Path(
                    path[..path.len().min(start.len() + 1)].to_owned(),
                ))?;
            }
            let any_name = texts(&rule.resource_names).next().is_none().then_some(None);
            for group in texts(&rule.api_groups) {
                for resource in texts(&rule.resources) {
                    for name in texts(&rule.resource_names).map(Some).chain(any_name) {
                        add(Thing::resource(group, resource, name))?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.verbs.values().all(BTreeSet::is_empty)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Thing, &BTreeSet<String>)> {
        self.verbs.iter().filter(|(_, verbs)| !verbs.is_empty())
    }

    /// Takes out what `other` allows, by name or by `*`.
    pub fn subtract(&mut self, other: &Self) {
        self.remove(other, |_, _| true);
    }

    /// Takes out each right that another of its own includes.
    pub fn simplify(&mut self) {
        self.remove(&self.clone(), |wanted, granted| wanted != granted);
    }

    fn remove(&mut self, other: &Self, counts: impl Fn((&Thing, &str), (&Thing, &str)) -> bool) {
        let end = |thing: &Thing| match thing {
            Thing::Path(path) => path.strip_suffix('*').map(str::len),
            Thing::Resource { .. } => None,
        };
        let ends = other.verbs.keys().filter_map(end).collect();
        for (thing, verbs) in &mut self.verbs {
            for form in thing.forms(&ends) {
                let Some(granted) = other.verbs.get(&form) else {
                    continue;
                };
                verbs.retain(|verb| {
                    let covers =
                        |by: &&str| granted.contains(*by) && counts((thing, verb), (&form, by));
                    ![verb, "*"].iter().any(covers)
                });
            }
        }
    }

    /// Few rules that grant just these rights, and no right twice.
    pub fn rules(&self) -> Vec<PolicyRule> {
        let mut paths: BTreeMap<_, Vec<String>> = BTreeMap::new();
        let mut names: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for (thing, verbs) in self.iter() {
            match thing {
                Thing::Path(path) => paths.entry(verbs).or_default().push(path.clone()),
                Thing::Resource {
                    group,
                    name,
                    resource,
                } => {
                    let key = (group, resource, verbs, name.is_some());
                    names.entry(key).or_default().extend(name.clone());
                }
            }
        }
        let mut resources: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for ((group, resource, verbs, _), names) in names {
            let sharing = resources.entry((group, names, verbs)).or_default();
            sharing.push(resource.clone());
        }
        let with_verbs = |verbs: &BTreeSet<String>| PolicyRule {
            verbs: verbs.iter().cloned().collect(),
            ..PolicyRule::default()
        };
        let mut rules = Vec::new();
        for ((group, names, verbs), resources) in resources {
            rules.push(PolicyRule {
                api_groups: Some(vec![group.clone()]),
                resources: Some(resources),
                resource_names: Some(names).filter(|names| !names.is_empty()),
                ..with_verbs(verbs)
            });
        }
        rules.extend(paths.into_iter().map(|(verbs, paths)| PolicyRule {
            non_resource_urls: Some(paths),
            ..with_verbs(verbs)
        }));
        rules
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn grants(rules: Value) -> Grants {
        let mut grants = Grants::default();
        let rules: Vec<PolicyRule> = serde_json::from_value(rules).unwrap();
        grants.add_rules(&rules).unwrap();
        grants
    }

    fn on(group: &str, resource: &str, names: &[&str], verb: &str) -> Value {
        json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": [verb]})
    }

    #[test]
    fn a_wider_rule_covers_a_narrower_one_and_never_the_reverse() {
        let path = |path: &str| json!({"nonResourceURLs": [path], "verbs": ["get"]});
        let pods = on("", "pods", &[], "get");
        for (wide, narrow) in [
            (on("*", "pods", &[], "get"), pods.clone()),
            (on("", "*", &[], "get"), pods.clone()),
            (on("", "pods", &[], "*"), pods.clone()),
            (pods.clone(), on("", "pods", &["a"], "get")),
            (pods.clone(), on("", "pods", &[""], "get")),
            (on("", "*/log", &[], "get"), on("", "pods/log", &[], "get")),
            (path("/logs/*"), path("/logs/a")),
            (path("*"), path("/metrics")),
        ] {
            let left = |own: &Value, other: &Value| {
                let mut own = grants(json!([own]));
                own.subtract(&grants(json!([other])));
                !own.is_empty()
            };
            assert!(!left(&narrow, &wide), "{wide}");
            assert!(left(&wide, &narrow), "{wide}");
            let mut both = grants(json!([wide, narrow]));
            both.simplify();
            assert_eq!(both.rules(), grants(json!([wide])).rules());
        }
    }

    #[test]
    fn two_spellings_of_one_path_leave_one_rule() {
        let mut both = grants(json!([{"nonResourceURLs": ["/a/*", "/a/**"], "verbs": ["get"]}]));
        both.simplify();
        assert_eq!(
            json!(both.rules()),
            json!([{"nonResourceURLs": ["/a/*"], "verbs": ["get"]}])
        );
    }

    #[test]
    fn a_star_among_names_or_after_a_resource_is_no_wildcard() {
        let mut wanted = grants(json!([
            on("", "pods", &["a"], "get"),
            on("", "pods/log", &[], "get")
        ]));
        wanted.subtract(&grants(json!([
            on("", "pods", &["*"], "get"),
            on("", "pods/*", &[], "get")
        ])));
        assert_eq!(wanted.rules().len(), 2);
    }

    #[test]
    fn rules_are_joined_only_where_that_grants_nothing_more() {
        let all = grants(json!([
            on("", "pods", &["a"], "get"),
            on("", "pods", &["b"], "get"),
            on("", "secrets", &["b"], "get"),
            on("", "services", &[], "list"),
            on("", "endpoints", &[], "list"),
        ]));
        assert_eq!(
            json!(all.rules()),
            json!([
                {"apiGroups": [""], "resources": ["endpoints", "services"], "verbs": ["list"]},
                on("", "pods", &["a", "b"], "get"),
                on("", "secrets", &["b"], "get"),
            ])
        );
    }
}
