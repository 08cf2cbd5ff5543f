//! Finds the schemas within a CRD. Field names are data, so only structure tells a keyword from a
//! property that happens to have its name.

use serde_json::{Map, Value};

pub type Schema = Map<String, Value>;

/// The top schemas of a CRD of either API version.
pub fn roots(crd: &mut Value) -> Vec<&mut Schema> {
    let mut roots = Vec::new();
    for (key, value) in crd
        .get_mut("spec")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        match (key.as_str(), value) {
            ("validation", validation) => roots.extend(validation.get_mut("openAPIV3Schema")),
            ("versions", Value::Array(versions)) => {
                roots.extend(
                    versions
                        .iter_mut()
                        .filter_map(|version| version.pointer_mut("/schema/openAPIV3Schema")),
                );
            }
            _ => {}
        }
    }
    roots.into_iter().filter_map(Value::as_object_mut).collect()
}

/// Calls `each` with a schema, and then with every schema below it.
pub fn visit(schema: &mut Schema, each: &mut impl FnMut(&mut Schema)) {
    each(schema);
    for (key, value) in schema {
        let children: Vec<&mut Value> = match (key.as_str(), value) {
            ("properties" | "patternProperties" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("items" | "allOf" | "anyOf" | "oneOf", Value::Array(items)) => {
                items.iter_mut().collect()
            }
            ("items" | "additionalProperties" | "additionalItems" | "not", child) => vec![child],
            _ => continue,
        };
        children
            .into_iter()
            .filter_map(Value::as_object_mut)
            .for_each(|child| visit(child, each));
    }
}
