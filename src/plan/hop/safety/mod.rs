//! OLM v1's CRD upgrade safety check. It compares the schemas alone, whether or not any resource exists.
//!
//! A changed scope and a dropped stored version are refused too, and are judged as under OLM v0.

mod changes;
mod shape;

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use self::{
    changes::Change,
    shape::{Node, Shapes},
};
use crate::{
    finding::{Code, Finding},
    json,
    kube::{Manifest, crd, schema::Schemas},
    wording,
};

/// Each served version is compared with every other, and no real CRD has a tenth as many.
const MOST_SERVED: usize = 64;
const OTHER_WAYS: &str = "Or make the change in a new version of the API, behind a conversion webhook. \
    A user can turn the check off, with spec.install.preflight.crdUpgradeSafety.enforcement: None";

/// It keeps the shape of each CRD that it has seen.
#[derive(Default)]
pub struct Safety {
    shapes: Shapes,
    crds: HashMap<blake3::Hash, Arc<Versions>>,
}

struct Version {
    name: String,
    pointer: String,
    root: Arc<Node>,
}

struct Versions {
    all: Vec<Version>,
    /// What differs between each two served versions, with their names. It is `None` if there are too many.
    between: Option<Vec<(String, Change)>>,
}

impl Safety {
    /// At most one finding, with its JSON pointer.
    pub fn compare(&mut self, old: &Manifest, new: &Manifest) -> Option<(String, Finding)> {
        if old.api_version() == crd::V1BETA1 || new.api_version() == crd::V1BETA1 {
            return None;
        }
        let (before, after) = (self.versions(old), self.versions(new));
        let roots: HashMap<_, _> = before
            .all
            .iter()
            .map(|one| (&one.name, &one.root))
            .collect();
        let mut found = Vec::new();
        for version in &after.all {
            if let Some(root) = roots.get(&version.name) {
                let changes = changes::between(root, &version.root, &version.pointer, true);
                found.extend(changes.into_iter().map(|one| (version.name.clone(), one)));
            }
        }
        let mut is_whole = true;
        let mut shuffled = None;
        if !new.as_crd().value.has_conversion_webhook() {
            let key =
                |(pair, one): &(String, Change)| [pair, &one.words, &one.detail].map(String::clone);
            let known: HashSet<_> = before.between.iter().flatten().map(key).collect();
            let differences = after.between.iter().flatten();
            found.extend(
                differences
                    .filter(|one| !known.contains(&key(one)))
                    .cloned(),
            );
            is_whole = after.between.is_some();
            shuffled = after.between.iter().flatten().find(|one| one.1.is_shuffled);
        }
        let Some((_, first)) = found.first() else {
            if let Some((pair, change)) = shuffled {
                return Some((change.pointer.clone(), by_chance(new, pair, change)));
            }
            let clause = format!(
                "serves more than {MOST_SERVED} versions of {}, which are not compared",
                new.name()
            );
            let finding = Finding::warning(Code::NotChecked, clause).help("serve fewer");
            return (!is_whole).then(|| ("/spec/versions".to_owned(), finding));
        };
        let mut last = None;
        let clauses =
            found
                .iter()
                .map(|(place, change)| match last.replace(place) == Some(place) {
                    true => change.words.clone(),
                    false => format!("in {place}, {}", change.words),
                });
        let clause = format!(
            "changes {} in a way that OLM v1 refuses ({})",
            new.description(),
            wording::few(clauses, "and")
        );
        let help = format!("{}. {OTHER_WAYS}", first.remedy);
        let finding = Finding::error(Code::CrdUpgradeUnsafe, clause).help(help);
        Some((first.pointer.clone(), finding))
    }

    fn versions(&mut self, crd: &Manifest) -> Arc<Versions> {
        let read = || {
            let schemas = json::decode::<Schemas>(crd.json.text()).value;
            let stated = crd.as_crd().value.versions();
            let (mut all, mut served) = (Vec::new(), Vec::new());
            for (place, (version, schema)) in
                stated.into_iter().zip(schemas.of_versions()).enumerate()
            {
                let Some(schema) = schema else { continue };
                served.extend(version.served.then_some(all.len()));
                all.push(Version {
                    name: version.name,
                    pointer: format!("/spec/versions/{place}/schema/openAPIV3Schema"),
                    root: self.shapes.of(schema),
                });
            }
            let served = Vec::from_iter(served.into_iter().map(|place| &all[place]));
            let between = (served.len() <= MOST_SERVED).then(|| differences(served));
            Arc::new(Versions { all, between })
        };
        self.crds
            .entry(crd.json.digest())
            .or_insert_with(read)
            .clone()
    }
}

/// For a difference between two served versions that is not new, and that OLM v1 means to let pass.
fn by_chance(crd: &Manifest, pair: &str, change: &Change) -> Finding {
    let clause = format!(
        "keeps a difference in {} that OLM v1 refuses at most tries, so the upgrade waits for a lucky one (in {pair}, {})",
        crd.description(),
        change.words
    );
    let help = "OLM v1 lists such fields in a random order, and so takes them for new. \
        Serve only one of the two versions, or put a conversion webhook between them";
    Finding::warning(Code::CrdUpgradeUnsafe, clause).help(help)
}

/// Compares each version with every more mature one.
fn differences(mut served: Vec<&Version>) -> Vec<(String, Change)> {
    served.sort_by_key(|version| (maturity(&version.name), Reverse(&version.name)));
    let mut found = Vec::new();
    for (place, old) in served.iter().enumerate() {
        for new in &served[place + 1..] {
            let pair = format!("{} as against {}", new.name, old.name);
            let changes = changes::between(&old.root, &new.root, &new.pointer, false);
            found.extend(changes.into_iter().map(|one| (pair.clone(), one)));
        }
    }
    found
}

/// Kubernetes' order of versions: any other name, alpha, beta and stable, and then by their numbers.
fn maturity(name: &str) -> Option<(u8, u64, u64)> {
    let name = name.strip_prefix('v')?;
    let (stage, major, minor) = match (name.split_once("alpha"), name.split_once("beta")) {
        (Some((major, minor)), _) => (0, major, minor),
        (_, Some((major, minor))) => (1, major, minor),
        _ => (2, name, "0"),
    };
    Some((stage, major.parse().ok()?, minor.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{finding::Origin, json::Json};

    /// Each version has the fields whose names are the letters beside it.
    fn crd(versions: &[(&str, &str)], strategy: &str) -> Manifest {
        let version = |(name, fields): &(&str, &str)| {
            let fields = fields
                .chars()
                .map(|name| (name.to_string(), json!({"type": "string"})));
            let schema = json!({"type": "object", "properties": Value::from_iter(fields)});
            json!({"name": name, "served": true, "schema": {"openAPIV3Schema": schema}})
        };
        let spec = json!({"versions": Vec::from_iter(versions.iter().map(version)), "conversion": {"strategy": strategy}});
        Manifest {
            json: Json::from(&json!({"kind": "CustomResourceDefinition", "spec": spec})),
            origin: Origin::default(),
        }
    }

    #[test]
    fn served_versions_may_differ_only_as_they_did_before_or_behind_a_webhook() {
        let judge = |old: &[(&str, &str)], new: &[(&str, &str)], strategy| {
            let found = Safety::default().compare(&crd(old, "None"), &crd(new, strategy));
            found.map(|(_, finding)| finding.message)
        };
        let (alone, split) = ([("v2beta1", "ab")], [("v1", "a"), ("v2beta1", "ab")]);
        let message = judge(&alone, &split, "None").unwrap();
        assert!(
            message.contains("(in v1 as against v2beta1, b is missing)"),
            "{message}"
        );
        assert_eq!(judge(&alone, &split, "Webhook"), None);
        assert_eq!(
            judge(&alone, &[("v2alpha1", "a"), ("v2beta1", "ab")], "None"),
            None
        );
        assert_eq!(
            judge(&split, &[("v1", "ac"), ("v2beta1", "ab")], "None"),
            None
        );
        assert!(judge(&split, &[("v1", "a"), ("v2beta1", "abc")], "None").is_some());
    }

    #[test]
    fn two_required_fields_that_one_served_version_lacks_pass_only_by_chance() {
        let judge = |required: &[&str]| {
            let mut whole: Value =
                serde_json::from_str(crd(&[("v1", "ab"), ("v2", "ab")], "None").json.text())
                    .unwrap();
            whole["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["required"] = json!(required);
            let crd = Manifest {
                json: Json::from(&whole),
                origin: Origin::default(),
            };
            Safety::default().compare(&crd, &crd).map(|found| found.1)
        };
        assert!(judge(&["a"]).is_none());
        let finding = judge(&["a", "b"]).unwrap();
        assert!(!finding.is_error());
        assert!(finding.message.contains("a is now required, like b"));
    }
}
