//! The differences between two schemas that OLM v1 refuses. It refuses all that it has no rule for.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::shape::{Child, Node};
use crate::{json::pointer_segment, wording};

const KEEP_FIELD: &str = "keep the field, and say in its description that it is deprecated";
const KEEP_TYPE: &str = "keep its type, and add a field with the new one";
const STAY_OPTIONAL: &str = "leave it optional, and let the operator check for it";
const ONLY_WIDEN: &str =
    "an enum may only gain values, and a bound only widen; check the rest in the operator";
const KEEP_DEFAULT: &str = "keep the default as it was, and let the operator apply the new one";
const KEEP_KEYWORD: &str =
    "keep it as it was: of a field that exists, only the description may change freely";
const KEEP_WHOLE: &str =
    "keep all that lies under that keyword as it was, down to its descriptions";

#[derive(Clone)]
pub struct Change {
    /// Where it is in the second schema.
    pub pointer: String,
    /// A clause that starts with the field.
    pub words: String,
    /// What would be safe.
    pub remedy: &'static str,
    /// What tells it from a like change, where the words do not.
    pub detail: String,
    /// OLM v1 words it in a random order each time, so it seldom knows it again as a difference that was there before.
    pub is_shuffled: bool,
}

pub struct Comparison {
    /// Between two served versions, a missing field counts only by the keywords that it had.
    is_of_one_version: bool,
    found: Vec<Change>,
}

/// `pointer` is that of the `new` schema.
pub fn between(
    old: &Arc<Node>,
    new: &Arc<Node>,
    pointer: &str,
    is_of_one_version: bool,
) -> Vec<Change> {
    let mut comparison = Comparison {
        is_of_one_version,
        found: Vec::new(),
    };
    comparison.walk(old, Some(new), pointer, "");
    comparison.found
}

impl Comparison {
    fn add(
        &mut self,
        pointer: String,
        path: &str,
        words: &str,
        remedy: &'static str,
        detail: String,
    ) {
        let field = path.strip_prefix('.').unwrap_or("the resource");
        self.found.push(Change {
            pointer,
            words: format!("{field} {words}"),
            remedy,
            detail,
            is_shuffled: false,
        });
    }

    /// The names are one change, because OLM v1 takes any other set of them for a new one.
    fn add_required(&mut self, pointer: String, path: &str, names: &[&str]) {
        let Some((first, others)) = names.split_first() else {
            return;
        };
        let path = format!("{path}.{first}");
        let words = match others {
            [] => "is now required".to_owned(),
            _ => format!("is now required, like {}", wording::few(others, "and")),
        };
        self.add(pointer, &path, &words, STAY_OPTIONAL, names.join(","));
        if let Some(added) = self.found.last_mut() {
            added.is_shuffled = !others.is_empty();
        }
    }

    /// If `new` is missing, `pointer` is that of the nearest node above it.
    fn walk(&mut self, old: &Arc<Node>, new: Option<&Arc<Node>>, pointer: &str, path: &str) {
        match new {
            Some(new) if Arc::ptr_eq(old, new) => return,
            Some(_) => {}
            None if self.is_of_one_version || !old.keywords.is_empty() => {
                let (words, detail) = match self.is_of_one_version {
                    true => ("is removed", String::new()),
                    false => ("is missing", format!("{:?}", old.keywords.get("type"))),
                };
                self.add(pointer.to_owned(), path, words, KEEP_FIELD, detail);
            }
            None => {}
        }
        let unknown = new.map(|new| self.compare_keywords(old, new, pointer, path));
        for (child, before) in &old.children {
            let after = new.and_then(|new| new.children.get(child));
            let is_told = new.is_none() && self.is_of_one_version;
            if is_told || after.is_some_and(|after| Arc::ptr_eq(before, after)) {
                continue;
            }
            let (end, step) = match child {
                Child::Field(name) => (
                    format!("/properties/{}", pointer_segment(name)),
                    format!(".{name}"),
                ),
                Child::Item => ("/items".to_owned(), "[]".to_owned()),
                Child::Entry => ("/additionalProperties".to_owned(), ".*".to_owned()),
                Child::Combined(end) => (end.clone(), end.replace('/', ".")),
            };
            let end = if after.is_some() { &*end } else { "" };
            self.walk(
                before,
                after,
                &format!("{pointer}{end}"),
                &format!("{path}{step}"),
            );
        }
        // These come last, because a change further down often explains them.
        if let (Some(new), Some(unknown @ [first, ..])) = (new, unknown.as_deref()) {
            let values = |keyword: &&str| [old, new].map(|node| node.keywords.get(*keyword));
            let detail = format!("{:?}", Vec::from_iter(unknown.iter().map(values)));
            let holds_schemas = matches!(
                *first,
                "additionalProperties" | "allOf" | "anyOf" | "oneOf" | "not"
            );
            let remedy = if holds_schemas {
                KEEP_WHOLE
            } else {
                KEEP_KEYWORD
            };
            let words = format!("changes its {}", wording::list(unknown));
            self.add(format!("{pointer}/{first}"), path, &words, remedy, detail);
        }
    }

    /// Gives the keywords that differ, and that OLM has no rule for.
    fn compare_keywords(
        &mut self,
        old: &Node,
        new: &Node,
        pointer: &str,
        path: &str,
    ) -> Vec<&'static str> {
        let mut unknown = Vec::new();
        for &keyword in BTreeSet::from_iter(old.keywords.keys().chain(new.keywords.keys())) {
            let (before, after) = (old.keywords.get(keyword), new.keywords.get(keyword));
            if before == after {
                continue;
            }
            let pointer = format!("{pointer}/{keyword}");
            let verb = match (before, after) {
                (None, _) => "gains a",
                (_, None) => "loses its",
                _ => "changes its",
            };
            let (words, remedy) = match keyword {
                "required" => {
                    let names = only_in(after, before).filter_map(Value::as_str);
                    self.add_required(pointer, path, &Vec::from_iter(names));
                    continue;
                }
                "enum" if before.is_none() => ("gains an enum".to_owned(), ONLY_WIDEN),
                "enum" => {
                    let lost = Vec::from_iter(only_in(before, after).map(Value::to_string));
                    if !lost.is_empty() {
                        let words = format!("loses {} from its enum", wording::few(&lost, "and"));
                        self.add(pointer, path, &words, ONLY_WIDEN, lost.join(","));
                    }
                    continue;
                }
                bound if bound.starts_with("min") || bound.starts_with("max") => {
                    let sign = if bound.starts_with("min") { 1.0 } else { -1.0 };
                    let tightness = |value: Option<&Value>| Some(value?.as_f64()? * sign);
                    if tightness(after) <= tightness(before) {
                        continue;
                    }
                    let verb = before.map_or(verb, |_| "tightens its");
                    (format!("{verb} {bound}"), ONLY_WIDEN)
                }
                "type" => {
                    let [from, to] =
                        [before, after].map(|one| one.and_then(Value::as_str).unwrap_or("any"));
                    (format!("changes its type from {from} to {to}"), KEEP_TYPE)
                }
                "default" => (format!("{verb} default"), KEEP_DEFAULT),
                "pattern" => (format!("{verb} pattern"), KEEP_KEYWORD),
                "nullable" if after.is_some() => ("becomes nullable".to_owned(), KEEP_KEYWORD),
                "nullable" => ("is no longer nullable".to_owned(), KEEP_KEYWORD),
                _ => {
                    unknown.push(keyword);
                    continue;
                }
            };
            self.add(
                pointer,
                path,
                &words,
                remedy,
                format!("{before:?} {after:?}"),
            );
        }
        unknown
    }
}

/// The items of one list that the other lacks.
fn only_in<'a>(
    own: Option<&'a Value>,
    other: Option<&'a Value>,
) -> impl Iterator<Item = &'a Value> {
    let items = |list: Option<&'a Value>| list.and_then(Value::as_array).into_iter().flatten();
    let others: std::collections::HashSet<&Value> = items(other).collect();
    items(own).filter(move |item| !others.contains(item))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::shape::Shapes, *};
    use crate::json;

    /// Compares two schemas of the field `spec`.
    fn refused(old: &Value, new: &Value) -> Vec<String> {
        let mut shapes = Shapes::default();
        let [old, new] = [old, new].map(|spec| {
            let root = json!({"properties": {"spec": spec}}).to_string();
            shapes.of(&json::decode(&root).value)
        });
        let changes = between(&old, &new, "", true).into_iter();
        changes.map(|change| change.words).collect()
    }

    #[test]
    fn some_changes_are_safe_in_one_direction() {
        #[rustfmt::skip]
        let pairs = [
            (json!({"properties": {"a": {"properties": {"b": {}}}}}), json!({}), "spec.a is removed"),
            (json!({}), json!({"required": ["a"]}), "spec.a is now required"),
            (json!({"enum": ["a", "b"]}), json!({"enum": ["a"]}), "spec loses \"b\" from its enum"),
            (json!({}), json!({"minItems": 0}), "spec gains a minItems"),
            (json!({"items": {"maximum": 9}}), json!({"items": {"maximum": 8}}), "spec[] tightens its maximum"),
        ];
        for (loose, tight, words) in pairs {
            assert_eq!(refused(&loose, &tight), [words]);
            assert_eq!(refused(&tight, &loose), [""; 0], "{words}");
        }
    }

    #[test]
    fn other_changes_are_refused_both_ways() {
        let map_of = |entry: Value| json!({"additionalProperties": entry});
        #[rustfmt::skip]
        let pairs = [
            (json!({"type": "integer"}), json!({"type": "number"}), "spec changes its type from integer to number"),
            (json!({}), json!({"enum": [1]}), "spec gains an enum"),
            (json!({}), json!({"default": false}), "spec gains a default"),
            (json!({"pattern": "a"}), json!({}), "spec loses its pattern"),
            (json!({}), json!({"nullable": true}), "spec becomes nullable"),
            (json!({"format": "int32"}), json!({"format": "int64", "title": "a"}), "spec changes its format and title"),
            (json!({}), json!({"x-kubernetes-validations": [{"rule": "true"}]}), "spec changes its x-kubernetes-validations"),
            (map_of(json!({})), map_of(json!({"description": "a"})), "spec changes its additionalProperties"),
            (json!({"oneOf": [{"items": {}}]}), json!({"oneOf": [{"items": {"description": "a"}}]}), "spec changes its oneOf"),
        ];
        for (old, new, words) in pairs {
            assert_eq!(refused(&old, &new), [words]);
            assert_eq!(refused(&new, &old).len(), 1, "{words}");
        }
    }

    #[test]
    fn what_a_cluster_stores_alike_is_no_change() {
        #[rustfmt::skip]
        let pairs = [
            (json!({"description": "a"}), json!({"description": "b", "nullable": false, "required": []})),
            (json!({"default": {"a": 1, "b": 2}}), json!({"default": {"b": 2.0, "a": 1}})),
            (json!({"oneOf": [{"description": "a"}]}), json!({"oneOf": [{}]})),
            (json!({"not": {"properties": {"a": {}, "b": {}}}}), json!({"not": {"properties": {"b": {}, "a": {}}}})),
        ];
        for (old, new) in pairs {
            assert_eq!(refused(&old, &new), [""; 0], "{new}");
        }
    }
}
