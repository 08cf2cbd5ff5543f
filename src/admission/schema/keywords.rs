//! The keywords that Kubernetes refuses in any schema, structural or not.

use serde_json::Value;

use super::{Standing, Walk, set_among};
use crate::{
    admission::{pattern, table::not_among},
    json::MappingOr,
    kube::schema::Schema,
};

const TYPES: [&str; 6] = ["string", "integer", "number", "boolean", "object", "array"];
const REMOVE: &str = "remove it";

pub fn check_root(walk: &mut Walk, root: &Schema) {
    if root.nullable {
        walk.refuse("nullable", "cannot be nullable", REMOVE);
    }
    if !walk.demands.has_status {
        return;
    }
    if !walk.is_structural && !matches!(&*root.kind, "" | "object") {
        walk.refuse("type", "must be an object", "write `type: object`");
    }
    // The status is validated alone, which a keyword that ties it to the rest would prevent.
    for keyword in set_among([
        ("allOf", !root.all_of.is_empty()),
        ("anyOf", !root.any_of.is_empty()),
        ("oneOf", !root.one_of.is_empty()),
        ("not", root.not.is_some()),
        ("enum", !root.allowed.is_empty()),
        ("default", root.default.is_some()),
        ("minProperties", root.min_properties.is_some()),
        ("maxProperties", root.max_properties.is_some()),
        (
            "additionalProperties",
            root.additional_properties.is_some() && !walk.is_structural,
        ),
        ("x-kubernetes-embedded-resource", root.is_resource),
        ("x-kubernetes-map-type", root.map_type.is_some()),
    ]) {
        let problem = format!("cannot have `{keyword}` beside the status subresource");
        walk.refuse(keyword, problem, "move it into `spec`, or remove it");
    }
}

pub fn check<'a>(walk: &mut Walk<'a>, schema: &'a Schema, standing: Standing) {
    unsupported(walk, schema);
    let kind = &*schema.kind;
    if kind == "null" {
        walk.refuse(
            "type",
            "has the type null",
            "write `nullable: true` beside another type",
        );
    } else if let Some(problem) =
        not_among(kind, &TYPES).filter(|_| walk.demands.is_v1 && !kind.is_empty())
    {
        walk.refuse(
            "type",
            format!("has a type that {problem}"),
            "correct the type",
        );
    }
    if schema.unique_items {
        let help = "write `x-kubernetes-list-type: set` instead";
        walk.refuse("uniqueItems", "cannot have `uniqueItems`", help);
    }
    if schema.preserves_unknown_fields == Some(false) {
        let keyword = "x-kubernetes-preserve-unknown-fields";
        walk.refuse(keyword, format!("cannot set {keyword} to false"), REMOVE);
    }
    if matches!(schema.items, Some(MappingOr::List(1..))) {
        walk.refuse(
            "items",
            "has a list under `items`",
            "write one schema there, without the dash",
        );
    }
    match schema.additional_properties {
        Some(MappingOr::List(_)) => {
            let help = "write one schema there, without the dash";
            walk.refuse(
                "additionalProperties",
                "has a list under `additionalProperties`",
                help,
            );
        }
        Some(MappingOr::Mapping(_) | MappingOr::Flag(false)) if !schema.properties.is_empty() => {
            let problem = "has both `properties` and `additionalProperties`";
            walk.refuse("additionalProperties", problem, "keep one of the two");
        }
        _ => {}
    }
    if schema.default.is_some() && !walk.demands.is_v1 {
        let help = "use apiextensions.k8s.io/v1, or remove the default";
        walk.refuse("default", "has a default, which a v1beta1 CRD cannot", help);
    } else if schema.default.is_some() && standing.is_root_metadata {
        walk.refuse("default", "cannot have a default", REMOVE);
    }
    if walk.is_structural && !schema.pattern.is_empty() {
        let known = walk.pattern_errors.entry(&schema.pattern);
        if let Some(cause) = known
            .or_insert_with(|| pattern::error(&schema.pattern))
            .clone()
        {
            let help = "write it in RE2 syntax, which has no lookaround and no backreferences";
            walk.refuse(
                "pattern",
                format!("has a pattern that Go cannot read: {cause}"),
                help,
            );
        }
    }
}

fn unsupported(walk: &mut Walk, schema: &Schema) {
    let is_filled = |keyword: &Option<Box<Value>>| {
        let is_empty = |value: &Value| value.as_object().is_some_and(|map| map.is_empty());
        keyword.as_deref().is_some_and(|value| !is_empty(value))
    };
    for keyword in set_among([
        ("id", !schema.id.is_empty()),
        ("$schema", !schema.dialect.is_empty() && walk.is_structural),
        ("$ref", schema.reference.is_some()),
        ("additionalItems", schema.additional_items.is_some()),
        ("dependencies", is_filled(&schema.dependencies)),
        ("definitions", is_filled(&schema.definitions)),
        ("patternProperties", is_filled(&schema.pattern_properties)),
    ]) {
        let problem = format!("has `{keyword}`, which Kubernetes does not support");
        walk.refuse(
            keyword,
            problem,
            "remove it, and write out whatever it stood for",
        );
    }
}
