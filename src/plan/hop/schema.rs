//! Finds where a new schema refuses what the old one took.
//!
//! Before OLM v0 updates a CRD, it checks every resource against the new schema of each version that
//! both serve. It applies none of the new defaults, and no CEL rules.

use std::{collections::HashMap, sync::Arc};

use quick_cache::{Weighter, unsync::Cache};
use rayon::prelude::*;

use super::{Fault, safety::Safety};
use crate::{
    admission::is_enforced_format,
    finding::{Code, Finding},
    json::{self, pointer_segment},
    kube::{
        Manifest, Olm,
        schema::{Schema, Schemas},
    },
    wording,
};

/// Decoded schemas are kept for CRDs whose texts add up to this many bytes.
const CACHED_BYTES: u64 = 16 << 20;

/// Compares CRDs. The versions of a package share most of them, so it remembers its work.
pub struct Comparer {
    olm: Olm,
    safety: Safety,
    decoded: Cache<blake3::Hash, (u64, Arc<Schemas>), ByText>,
    findings: HashMap<[blake3::Hash; 2], Vec<(String, Finding)>>,
}

#[derive(Clone)]
struct ByText;

impl Weighter<blake3::Hash, (u64, Arc<Schemas>)> for ByText {
    fn weight(&self, _: &blake3::Hash, (bytes, _): &(u64, Arc<Schemas>)) -> u64 {
        *bytes
    }
}

/// The versions whose resources OLM checks.
pub fn checked_versions(old: &Manifest, new: &Manifest) -> Vec<String> {
    let served = |crd: &Manifest| {
        let versions = crd.as_crd().value.versions().into_iter();
        Vec::from_iter(versions.filter(|one| one.served).map(|one| one.name))
    };
    let before = served(old);
    let mut versions = served(new);
    versions.retain(|name| before.contains(name));
    versions
}

/// With a conversion webhook, OLM trusts the new operator to mend what does not fit. It does not do
/// so for a CRD of the older API version.
pub fn is_check_waived(crd: &Manifest) -> bool {
    crd.as_crd().value.has_conversion_webhook() && crd.api_version().ends_with("/v1")
}

impl Comparer {
    pub fn new(olm: Olm) -> Self {
        Self {
            olm,
            safety: Safety::default(),
            decoded: Cache::with_weighter(CACHED_BYTES, ByText),
            findings: HashMap::new(),
        }
    }

    /// Compares each of the `crds` with the one of its name before it, on all cores.
    pub fn prepare<'a>(&mut self, crds: impl Iterator<Item = &'a Manifest>) {
        let mut histories: HashMap<&str, Vec<&Manifest>> = HashMap::new();
        for crd in crds {
            histories.entry(crd.name()).or_default().push(crd);
        }
        let olm = self.olm;
        let compared = histories.into_par_iter().flat_map_iter(|(_, history)| {
            let mut comparer = Self::new(olm);
            for pair in history.windows(2) {
                comparer.check(pair[0], pair[1]);
                comparer
                    .decoded
                    .retain(|digest, _| *digest == pair[1].json.digest());
            }
            comparer.findings
        });
        self.findings.par_extend(compared);
    }

    pub fn schemas(&mut self, crd: &Manifest) -> Arc<Schemas> {
        let digest = crd.json.digest();
        if let Some((_, known)) = self.decoded.get(&digest) {
            return known.clone();
        }
        let text = crd.json.text();
        let schemas = Arc::new(json::decode::<Schemas>(text).value);
        self.decoded
            .insert(digest, (text.len() as u64, schemas.clone()));
        schemas
    }

    /// Under OLM v0, a warning for each version whose schema is tighter. Under OLM v1, what it refuses.
    pub fn check(&mut self, old: &Manifest, new: &Manifest) -> Vec<Fault> {
        // OLM v1 compares served versions with each other, also if nothing has changed.
        let is_moot = match self.olm {
            Olm::V0 => old.json == new.json || is_check_waived(new),
            Olm::V1 => old.json == new.json && new.as_crd().value.versions().len() < 2,
        };
        if is_moot {
            return Vec::new();
        }
        let key = [old.json.digest(), new.json.digest()];
        if !self.findings.contains_key(&key) {
            let found = match self.olm {
                Olm::V0 => self.compare(old, new),
                Olm::V1 => Vec::from_iter(self.safety.compare(old, new)),
            };
            self.findings.insert(key, found);
        }
        let found = self.findings[&key].iter();
        found
            .map(|(pointer, finding)| Fault::in_object(new, pointer, finding.clone()))
            .collect()
    }

    fn compare(&mut self, old: &Manifest, new: &Manifest) -> Vec<(String, Finding)> {
        let (old_schemas, new_schemas) = (self.schemas(old), self.schemas(new));
        let mut findings = Vec::new();
        for version in checked_versions(old, new) {
            let Some((pointer, after)) = new_schemas.of_version(&version) else {
                continue;
            };
            let anything = Schema::default();
            let before = old_schemas.of_version(&version);
            let mut walk = Walk {
                was_pruned: old.as_crd().value.is_pruned(),
                found: Vec::new(),
            };
            let root = Place {
                pointer,
                path: String::new(),
            };
            walk.compare(before.map_or(&anything, |(_, schema)| schema), after, &root);
            let Some((first, _)) = walk.found.first() else {
                continue;
            };
            let clause = format!(
                "tightens version {version} of {} ({})",
                new.name(),
                wording::few(walk.found.iter().map(|(_, words)| words), "and")
            );
            let help = "OLM refuses the upgrade while any resource does not fit; keep the old rule, \
                or check the new one in a CEL rule or a webhook; `plan --cluster` names the resources";
            let finding = Finding::warning(Code::SchemaTightened, clause).help(help);
            findings.push((first.clone(), finding));
        }
        findings
    }
}

/// A node of the new schema, and the field of a resource that it describes.
struct Place {
    pointer: String,
    path: String,
}

impl Place {
    fn below(&self, pointer: &str, path: &str) -> Self {
        Self {
            pointer: format!("{}{pointer}", self.pointer),
            path: format!("{}{path}", self.path),
        }
    }

    fn field(&self, name: &str) -> Self {
        let pointer = format!("/properties/{}", pointer_segment(name));
        self.below(&pointer, &format!(".{name}"))
    }
}

struct Walk {
    /// Whether the cluster has dropped the fields that the old schema does not know.
    was_pruned: bool,
    /// The pointer of each tighter rule, and words for it.
    found: Vec<(String, String)>,
}

impl Walk {
    fn report(&mut self, place: &Place, keyword: &str, words: &str) {
        let field = place.path.strip_prefix('.').unwrap_or("a resource");
        let pointer = format!("{}/{keyword}", place.pointer);
        self.found.push((pointer, format!("{field} {words}")));
    }

    fn compare(&mut self, old: &Schema, new: &Schema, place: &Place) {
        if let Some(words) = other_type(old, new).filter(|_| !place.path.is_empty()) {
            return self.report(place, "type", &words);
        }
        for name in new
            .required
            .iter()
            .filter(|name| !old.required.contains(name))
        {
            let has_default = |field: &Schema| field.default.is_some();
            if !old.properties.get(name).is_some_and(has_default) && !is_set_by_cluster(place, name)
            {
                let field = place.below("", &format!(".{name}"));
                self.report(&field, "required", "is now required");
            }
        }
        for (keyword, words) in tighter_keywords(old, new) {
            self.report(place, keyword, &words);
        }

        let anything = Schema {
            nullable: true,
            preserves_unknown_fields: Some(true),
            ..Schema::default()
        };
        let is_open = !self.was_pruned || old.preserves_unknown_fields == Some(true);
        // A field that the old schema pruned is in no resource, so any rule for it is safe.
        let of_other_keys = old.entry().or(is_open.then_some(&anything));
        for (name, after) in &new.properties {
            if let Some(before) = old.properties.get(name).or(of_other_keys)
                && !is_set_by_cluster(place, name)
            {
                self.compare(before, after, &place.field(name));
            }
        }
        if let Some(after) = new.entry() {
            let place = place.below("/additionalProperties", ".*");
            let unnamed = old
                .properties
                .iter()
                .filter(|(name, _)| !new.properties.contains_key(*name));
            for before in unnamed.map(|(_, before)| before).chain(of_other_keys) {
                self.compare(before, after, &place);
            }
        }
        if let Some(after) = new.item() {
            let before = old.item().unwrap_or(&anything);
            self.compare(before, after, &place.below("/items", "[]"));
        }
    }
}

fn is_set_by_cluster(place: &Place, field: &str) -> bool {
    place.path.is_empty() && matches!(field, "apiVersion" | "kind" | "metadata")
}

fn other_type(old: &Schema, new: &Schema) -> Option<String> {
    const EITHER: &str = "integer or string";
    let name = |schema: &Schema| match schema.is_int_or_string {
        true => EITHER.to_owned(),
        false => schema.kind.clone(),
    };
    match (&*name(old), &*name(new)) {
        (before, after) if before == after => None,
        (_, "") | ("integer", "number") | ("integer" | "string", EITHER) => None,
        ("", after) => Some(format!("must now be of the type {after}")),
        (before, after) => Some(format!("changes its type from {before} to {after}")),
    }
}

/// The keywords of one node that allow less than before, each with words that follow the field's name.
fn tighter_keywords(old: &Schema, new: &Schema) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    let lost = old
        .allowed
        .iter()
        .filter(|value| !new.allowed.contains(value));
    let lost: Vec<String> = lost.map(ToString::to_string).collect();
    if old.allowed.is_empty() && !new.allowed.is_empty() {
        let allowed = new.allowed.iter().map(ToString::to_string);
        found.push((
            "enum",
            format!("must now be {}", wording::few(allowed, "or")),
        ));
    } else if !new.allowed.is_empty() && !lost.is_empty() {
        found.push((
            "enum",
            format!("may no longer be {}", wording::few(lost, "or")),
        ));
    }
    if old.nullable && !new.nullable && !new.kind.is_empty() {
        found.push(("type", "may no longer be null".to_owned()));
    }
    for ((keyword, before), (_, after)) in bounds(old).into_iter().zip(bounds(new)) {
        if after > before {
            found.push((keyword, format!("has a tighter {keyword}")));
        }
    }
    let mut changed = |keyword, is_changed: bool, is_stated: bool| {
        if is_changed && is_stated {
            found.push((keyword, format!("has a new {keyword}")));
        }
    };
    changed(
        "pattern",
        old.pattern != new.pattern,
        !new.pattern.is_empty(),
    );
    changed(
        "format",
        old.format != new.format,
        is_enforced_format(&new.format),
    );
    changed(
        "multipleOf",
        old.multiple_of != new.multiple_of,
        new.multiple_of.is_some(),
    );
    // An integer or a string is spelt with these, and has been judged as a type.
    if !new.is_int_or_string {
        changed("allOf", old.all_of != new.all_of, !new.all_of.is_empty());
        let keeps_each =
            !old.any_of.is_empty() && old.any_of.iter().all(|one| new.any_of.contains(one));
        changed("anyOf", !keeps_each, !new.any_of.is_empty());
    }
    changed("oneOf", old.one_of != new.one_of, !new.one_of.is_empty());
    changed("not", old.not != new.not, new.not.is_some());
    found
}

/// Each bound in a form that is greater the tighter it is: a number, and whether it is exclusive.
fn bounds(schema: &Schema) -> [(&'static str, Option<(f64, bool)>); 8] {
    let least = |count: Option<i64>| count.filter(|n| *n > 0).map(|n| (n as f64, false));
    let most = |count: Option<i64>| count.map(|n| (-(n as f64), false));
    [
        (
            "minimum",
            schema.minimum.map(|n| (n, schema.exclusive_minimum)),
        ),
        (
            "maximum",
            schema.maximum.map(|n| (-n, schema.exclusive_maximum)),
        ),
        ("minLength", least(schema.min_length)),
        ("maxLength", most(schema.max_length)),
        ("minItems", least(schema.min_items)),
        ("maxItems", most(schema.max_items)),
        ("minProperties", least(schema.min_properties)),
        ("maxProperties", most(schema.max_properties)),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Compares two schemas of the field `spec`.
    fn tighter(old: Value, new: Value) -> Vec<String> {
        let decode = |schema: Value| json::decode::<Schema>(&schema.to_string()).value;
        let mut walk = Walk {
            was_pruned: true,
            found: Vec::new(),
        };
        let place = Place {
            pointer: String::new(),
            path: ".spec".to_owned(),
        };
        walk.compare(&decode(old), &decode(new), &place);
        walk.found.into_iter().map(|(_, words)| words).collect()
    }

    #[test]
    fn each_rule_is_tighter_in_one_direction_only() {
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        #[rustfmt::skip]
        let pairs = [
            (json!({"type": "number"}), json!({"type": "integer"}), "spec changes its type from number to integer"),
            (json!({"x-kubernetes-int-or-string": true}), json!({"type": "string"}), "spec changes its type from integer or string to string"),
            (json!({"enum": ["a", "b"]}), json!({"enum": ["a"]}), "spec may no longer be \"b\""),
            (json!({}), json!({"enum": [1, 2]}), "spec must now be 1 or 2"),
            (json!({"minimum": 1}), json!({"minimum": 1, "exclusiveMinimum": true}), "spec has a tighter minimum"),
            (json!({"maxLength": 9}), json!({"maxLength": 8}), "spec has a tighter maxLength"),
            (json!({"minItems": 0}), json!({"minItems": 1}), "spec has a tighter minItems"),
            (json!({}), json!({"pattern": "^a"}), "spec has a new pattern"),
            (json!({"format": "int32"}), json!({"format": "date-time"}), "spec has a new format"),
            (json!({"type": "string", "nullable": true}), json!({"type": "string"}), "spec may no longer be null"),
            (json!({"items": {}}), json!({"items": {"required": ["a"]}}), "spec[].a is now required"),
            (json!({"additionalProperties": {}}), json!({"additionalProperties": {"maximum": 3}}), "spec.* has a tighter maximum"),
            (open, json!({"properties": {"a": {"type": "string"}}, "type": "object"}), "spec.a must now be of the type string"),
        ];
        for (loose, tight, words) in pairs {
            assert_eq!(tighter(loose.clone(), tight.clone()), [words]);
            assert_eq!(tighter(tight, loose), [""; 0], "{words}");
        }
    }

    #[test]
    fn only_the_old_default_fills_a_field_that_becomes_required() {
        let plain = json!({"properties": {"a": {"type": "integer"}}});
        let defaulted = json!({"properties": {"a": {"type": "integer", "default": 1}}});
        let mut required = defaulted.clone();
        required["required"] = json!(["a"]);
        assert_eq!(tighter(plain, required.clone()), ["spec.a is now required"]);
        assert_eq!(tighter(defaulted, required), [""; 0]);
    }

    #[test]
    fn a_new_field_may_have_any_rules() {
        let field = json!({"type": "object", "required": ["b"]});
        let new = json!({"type": "object", "properties": {"a": field}});
        assert_eq!(tighter(json!({"type": "object"}), new), [""; 0]);
    }
}
