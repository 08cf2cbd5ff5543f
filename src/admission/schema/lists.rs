//! The extensions that say how a list or a mapping is merged.

use std::collections::HashSet;

use super::Walk;
use crate::{admission::table::not_among, kube::schema::Schema, wording};

const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const KEYS: &str = "x-kubernetes-list-map-keys";

pub fn check(walk: &mut Walk, schema: &Schema) {
    let list_type = schema.list_type.as_deref();
    let extensions = [
        (
            LIST_TYPE,
            list_type,
            "array",
            ["atomic", "set", "map"].as_slice(),
        ),
        (
            MAP_TYPE,
            schema.map_type.as_deref(),
            "object",
            &["atomic", "granular"],
        ),
    ];
    for (keyword, stated, kind, allowed) in extensions {
        let Some(stated) = stated else { continue };
        if let Some(problem) = not_among(stated, allowed) {
            return walk.refuse(
                keyword,
                format!("has an {keyword} that {problem}"),
                "correct it",
            );
        }
        if schema.kind != kind {
            let help = format!("write `type: {kind}`, or remove {keyword}");
            return walk.refuse(keyword, format!("has {keyword}, but is no {kind}"), help);
        }
    }
    if !schema.list_map_keys.is_empty() && list_type != Some("map") {
        let help = format!("add `{LIST_TYPE}: map`");
        walk.refuse(
            KEYS,
            format!("has {KEYS}, but is no list of the type map"),
            help,
        );
    }
    match (list_type, schema.item()) {
        (Some(kind @ ("set" | "map")), Some(item)) if item.nullable => {
            let problem = format!("is a list of the type {kind}, whose items cannot be nullable");
            walk.refuse("items/nullable", problem, "remove `nullable`");
        }
        (Some("set"), Some(item)) => check_set(walk, item),
        (Some("map"), Some(item)) => check_map(walk, schema, item),
        _ => {}
    }
}

fn check_set(walk: &mut Walk, item: &Schema) {
    let keyword = match &*item.kind {
        "array" if item.list_type.as_ref().is_some_and(|kind| kind != "atomic") => LIST_TYPE,
        "object" if item.map_type.as_deref() != Some("atomic") => MAP_TYPE,
        _ => return,
    };
    let help = format!("give the items `{keyword}: atomic`, or use another list type");
    walk.refuse(LIST_TYPE, "is a set of items that are not atomic", help);
}

fn check_map(walk: &mut Walk, list: &Schema, item: &Schema) {
    if list.list_map_keys.is_empty() {
        let help = format!("name the fields that tell its items apart in {KEYS}");
        return walk.refuse(LIST_TYPE, "is a list of the type map without keys", help);
    }
    if item.kind != "object" {
        let problem = "is a list of the type map, whose items must be objects";
        return walk.refuse(
            LIST_TYPE,
            problem,
            "give the items `type: object`, or use the list type set",
        );
    }
    let mut seen = HashSet::new();
    for key in &list.list_map_keys {
        let (flaw, help) = match item.properties.get(key) {
            _ if !seen.insert(key) => ("is listed twice", "list it once".to_owned()),
            None => {
                let hint = wording::hint(key, item.properties.keys().map(String::as_str));
                ("its items lack", format!("name one of their fields{hint}"))
            }
            Some(field) if matches!(&*field.kind, "array" | "object") => (
                "is no scalar",
                "name a string, a number or a boolean".to_owned(),
            ),
            // Before 1.18, a key could be missing from an item.
            Some(_) if walk.demands.release.0 < 18 => continue,
            Some(field) if field.nullable => ("is nullable", "remove `nullable`".to_owned()),
            Some(field) if field.default.is_none() && !item.required.contains(key) => (
                "an item may leave out",
                "make that field required, or give it a default".to_owned(),
            ),
            Some(_) => continue,
        };
        walk.refuse(KEYS, format!("is keyed by {key:?}, which {flaw}"), help);
    }
}
