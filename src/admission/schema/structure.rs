//! What makes a schema structural: each field has a type, which no combined schema changes.

use super::{Standing, Walk, set_among};
use crate::{json::MappingOr, kube::schema::Schema};

/// A schema that uses one of Kubernetes' extensions must be structural even in a v1beta1 CRD.
pub fn has_extensions(schema: &Schema) -> bool {
    let mut inner = schema
        .properties
        .values()
        .chain(schema.item())
        .chain(schema.entry());
    schema.is_resource
        || schema.is_int_or_string
        || schema.preserves_unknown_fields.is_some()
        || schema.list_type.is_some()
        || !schema.list_map_keys.is_empty()
        || inner.any(has_extensions)
}

/// The schemas that it combines, without the one way to write "an integer or a string".
pub fn combined_parts(schema: &Schema) -> impl Iterator<Item = (String, &Schema)> {
    let is_only = |part: &Schema, kind: &str| {
        let bare = Schema {
            kind: kind.to_owned(),
            ..Schema::default()
        };
        *part == bare
    };
    let is_int_or_string =
        matches!(&schema.any_of[..], [a, b] if is_only(a, "integer") && is_only(b, "string"));
    let parts = schema.combined();
    parts.filter(move |(place, _)| !(is_int_or_string && place.starts_with("/anyOf")))
}

pub fn check(walk: &mut Walk, schema: &Schema, standing: Standing) {
    if standing.is_combined {
        return check_combined(walk, schema);
    }
    check_type(walk, schema, standing);
    if standing.is_root || schema.is_resource {
        check_resource(walk, schema);
    }
    if standing.is_root {
        check_root(walk, schema);
    }
}

fn check_type(walk: &mut Walk, schema: &Schema, standing: Standing) {
    let kind = &*schema.kind;
    let is_open = schema.preserves_unknown_fields == Some(true);
    if (schema.is_resource || (standing.is_root && !kind.is_empty())) && kind != "object" {
        walk.refuse("type", "must be an object", "write `type: object`");
    } else if kind.is_empty() && !schema.is_int_or_string && !is_open {
        let help =
            "add `type`, or `x-kubernetes-preserve-unknown-fields: true` if it may hold anything";
        walk.refuse("type", "has no type", help);
    }
    let has_items = matches!(
        schema.items,
        Some(MappingOr::Mapping(_) | MappingOr::List(1..))
    );
    if kind == "array" && !has_items {
        walk.refuse(
            "items",
            "is an array without `items`",
            "give the schema of its items",
        );
    }
    if schema.is_int_or_string && (is_open || schema.is_resource) {
        let problem = "is an integer or a string, so it has no fields to preserve";
        walk.refuse(
            "x-kubernetes-int-or-string",
            problem,
            "keep one of the extensions",
        );
    }
    if schema.is_resource && !is_open && schema.properties.is_empty() {
        let help = "add `x-kubernetes-preserve-unknown-fields: true`";
        let problem = "is an embedded resource with no fields";
        walk.refuse("x-kubernetes-embedded-resource", problem, help);
    }
}

/// The schema describes a whole Kubernetes object.
fn check_resource(walk: &mut Walk, schema: &Schema) {
    if schema.additional_properties.is_some() {
        let help = "use `x-kubernetes-preserve-unknown-fields: true` instead";
        walk.refuse(
            "additionalProperties",
            "cannot have `additionalProperties`",
            help,
        );
    }
    for (name, kind) in [
        ("apiVersion", "string"),
        ("kind", "string"),
        ("metadata", "object"),
    ] {
        if schema
            .properties
            .get(name)
            .is_some_and(|field| field.kind != kind)
        {
            let problem = format!("must give {name} the type {kind}");
            walk.refuse(
                &format!("properties/{name}"),
                problem,
                format!("write `type: {kind}`"),
            );
        }
    }
}

fn check_root(walk: &mut Walk, root: &Schema) {
    if let Some(metadata) = root.properties.get("metadata") {
        let mut rest = metadata.clone();
        rest.kind.clear();
        rest.default = None;
        rest.properties
            .retain(|name, _| name != "name" && name != "generateName");
        if rest != Schema::default() {
            let problem = "may say nothing about metadata but its name and generateName";
            let help = "leave only `type: object` under metadata, without a description";
            walk.refuse("properties/metadata", problem, help);
        }
    }
    // Kubernetes looks for undeclared fields only in what the root combines.
    for (place, part) in root.combined() {
        if let Some(name) = undeclared_field(part, root) {
            let problem = format!("tests the field {name}, which it does not declare");
            walk.refuse(&place[1..], problem, "declare it under `properties` too");
        }
    }
}

fn undeclared_field<'a>(part: &'a Schema, declared: &Schema) -> Option<&'a str> {
    let mut fields = part.properties.iter();
    let in_fields = fields.find_map(|(name, field)| match declared.properties.get(name) {
        Some(inner) => undeclared_field(field, inner),
        None => Some(&**name),
    });
    let in_items = || match declared.item() {
        Some(inner) => undeclared_field(part.item()?, inner),
        None => part.item().map(|_| "items"),
    };
    let in_parts = || {
        part.combined()
            .find_map(|(_, inner)| undeclared_field(inner, declared))
    };
    in_fields.or_else(in_items).or_else(in_parts)
}

fn check_combined(walk: &mut Walk, part: &Schema) {
    let has_entries = matches!(
        part.additional_properties,
        Some(MappingOr::Mapping(_) | MappingOr::Flag(true))
    );
    for keyword in set_among([
        ("type", !part.kind.is_empty()),
        ("description", !part.description.is_empty()),
        ("title", !part.title.is_empty()),
        ("default", part.default.is_some()),
        ("nullable", part.nullable),
        ("additionalProperties", has_entries),
        (
            "properties/metadata",
            part.properties.contains_key("metadata"),
        ),
        (
            "x-kubernetes-preserve-unknown-fields",
            part.preserves_unknown_fields == Some(true),
        ),
        ("x-kubernetes-embedded-resource", part.is_resource),
        ("x-kubernetes-int-or-string", part.is_int_or_string),
        ("x-kubernetes-list-type", part.list_type.is_some()),
        ("x-kubernetes-map-type", part.map_type.is_some()),
        (
            "x-kubernetes-validations",
            !part.rules.is_empty() && walk.demands.is_v1,
        ),
    ]) {
        let problem = format!("cannot have `{keyword}` within allOf, anyOf, oneOf or not");
        let help = "move it out; the one exception is `anyOf: [{type: integer}, {type: string}]`";
        walk.refuse(keyword, problem, help);
    }
}
