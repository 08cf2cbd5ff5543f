//! Finds the schemas within a CRD, so that they can be edited.
//!
//! The names of a resource's fields are data, so only its place tells a keyword such as
//! `description` from a field that happens to have that name.

use serde_json::{Map, Value};

use crate::json::edit;

/// The keywords of one OpenAPI schema.
pub type Schema = Map<String, Value>;

/// Calls `edit_schema` with every schema in a CRD of either API version, each before those below it.
pub fn edit_all(crd: &mut Value, mut edit_schema: impl FnMut(&mut Schema)) {
    if let Some(shared) = crd.pointer_mut("/spec/validation/openAPIV3Schema") {
        visit(shared, &mut edit_schema);
    }
    for version in edit::mappings_in(crd, "/spec/versions") {
        if let Some(own) = version.pointer_mut("/schema/openAPIV3Schema") {
            visit(own, &mut edit_schema);
        }
    }
}

fn visit(schema: &mut Value, edit_schema: &mut impl FnMut(&mut Schema)) {
    let Value::Object(schema) = schema else {
        return;
    };
    edit_schema(schema);
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "definitions", Value::Object(named)) => {
                for child in named.values_mut() {
                    visit(child, edit_schema);
                }
            }
            ("items" | "allOf" | "anyOf" | "oneOf", Value::Array(listed)) => {
                for child in listed {
                    visit(child, edit_schema);
                }
            }
            ("items" | "additionalProperties" | "additionalItems" | "not", child) => {
                visit(child, edit_schema);
            }
            _ => {}
        }
    }
}
