//! Whether a value fits a schema, which a default must, and each resource when OLM upgrades a CRD.

use serde_json::{Map, Value};

use super::{Standing, Walk};
use crate::{
    admission::{formats, pattern},
    json::MappingOr,
    kube::schema::Schema,
    wording,
};

pub fn check_default(walk: &mut Walk, schema: &Schema, standing: Standing) {
    // Kubernetes does not look at the defaults under `additionalProperties`.
    let Some(default) = schema.default.as_deref().filter(|_| !standing.is_entry) else {
        return;
    };
    let unknown = || {
        Some(format!(
            "has the unknown field {}",
            unknown_field(default, schema)?
        ))
    };
    if let Some(problem) = misfit(default, schema).or_else(unknown) {
        let help = "make the default fit the field's own schema";
        walk.refuse("default", format!("has a default that {problem}"), help);
    }
}

/// The first way in which `value` breaks the schema, in words that follow its name.
pub fn misfit(value: &Value, schema: &Schema) -> Option<String> {
    if !has_type(value, schema) {
        let wanted = Some(&*schema.kind).filter(|_| !schema.is_int_or_string);
        return Some(format!(
            "is not of the type {}",
            wanted.unwrap_or("integer or string")
        ));
    }
    let is_same =
        |other: &Value| other == value || (value.is_number() && other.as_f64() == value.as_f64());
    if !schema.allowed.is_empty() && !schema.allowed.iter().any(is_same) {
        let allowed = schema.allowed.iter().map(Value::to_string);
        return Some(format!(
            "is {value}, which is not among {}",
            wording::list(allowed)
        ));
    }
    let own = match value {
        Value::Null => return None,
        Value::Bool(_) => None,
        Value::Number(number) => number_misfit(number.as_f64()?, schema),
        Value::String(text) => text_misfit(text, schema),
        Value::Array(items) => list_misfit(items, schema),
        Value::Object(fields) => mapping_misfit(fields, schema),
    };
    own.or_else(|| combined_misfit(value, schema))
}

fn has_type(value: &Value, schema: &Schema) -> bool {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    match &*schema.kind {
        _ if value.is_null() && schema.nullable => true,
        _ if schema.is_int_or_string => is_whole || value.is_string(),
        "string" => value.is_string(),
        "integer" => is_whole,
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn number_misfit(number: f64, schema: &Schema) -> Option<String> {
    let is_below = |least: &f64| number < *least || (schema.exclusive_minimum && number == *least);
    let is_above = |most: &f64| number > *most || (schema.exclusive_maximum && number == *most);
    // A fraction is compared with a tolerance, so only whole factors are judged.
    let is_no_factor = |factor: &f64| factor.fract() == 0.0 && number % factor != 0.0;
    if let Some(least) = schema.minimum.filter(is_below) {
        Some(format!("is {number}, which breaks the minimum of {least}"))
    } else if let Some(most) = schema.maximum.filter(is_above) {
        Some(format!("is {number}, which breaks the maximum of {most}"))
    } else {
        let factor = schema.multiple_of.filter(is_no_factor)?;
        Some(format!("is {number}, which is no multiple of {factor}"))
    }
}

fn count_misfit(count: usize, noun: &str, least: Option<i64>, most: Option<i64>) -> Option<String> {
    let signed = i64::try_from(count).ok()?;
    let too_few = least
        .filter(|least| signed < *least)
        .map(|least| ("at least", least));
    let too_many = most
        .filter(|most| signed > *most)
        .map(|most| ("at most", most));
    let (bound, limit) = too_few.or(too_many)?;
    Some(format!(
        "has {}, but needs {bound} {limit}",
        wording::count(count, noun)
    ))
}

fn text_misfit(text: &str, schema: &Schema) -> Option<String> {
    let length = text.chars().count();
    if let Some(problem) = count_misfit(length, "character", schema.min_length, schema.max_length) {
        Some(problem)
    } else if !formats::fits(&schema.format, text) {
        Some(format!(
            "is {text:?}, which is not of the format {}",
            schema.format
        ))
    } else if !schema.pattern.is_empty() && !pattern::matches(&schema.pattern, text) {
        Some(format!("is {text:?}, which does not match its pattern"))
    } else {
        None
    }
}

fn list_misfit(items: &[Value], schema: &Schema) -> Option<String> {
    count_misfit(items.len(), "item", schema.min_items, schema.max_items).or_else(|| {
        let problem = items.iter().find_map(|item| misfit(item, schema.item()?))?;
        Some(format!("has an item that {problem}"))
    })
}

fn mapping_misfit(fields: &Map<String, Value>, schema: &Schema) -> Option<String> {
    if let Some(name) = schema
        .required
        .iter()
        .find(|name| !fields.contains_key(*name))
    {
        return Some(format!("lacks the required field {name}"));
    }
    count_misfit(
        fields.len(),
        "field",
        schema.min_properties,
        schema.max_properties,
    )
    .or_else(|| {
        fields.iter().find_map(|(name, value)| {
            let problem = misfit(value, schema.properties.get(name).or(schema.entry())?)?;
            Some(format!("has a field {name} that {problem}"))
        })
    })
}

fn combined_misfit(value: &Value, schema: &Schema) -> Option<String> {
    let fitting = |parts: &[Schema]| {
        parts
            .iter()
            .filter(|part| misfit(value, part).is_none())
            .count()
    };
    let broken = if fitting(&schema.all_of) < schema.all_of.len() {
        "allOf"
    } else if !schema.any_of.is_empty() && fitting(&schema.any_of) == 0 {
        "anyOf"
    } else if !schema.one_of.is_empty() && fitting(&schema.one_of) != 1 {
        "oneOf"
    } else if misfit(value, schema.not.as_ref()?).is_none() {
        "not"
    } else {
        return None;
    };
    Some(format!("breaks its `{broken}`"))
}

/// The name of the first field that pruning would take from the value.
fn unknown_field<'v>(value: &'v Value, schema: &Schema) -> Option<&'v str> {
    let is_open = schema.preserves_unknown_fields == Some(true);
    let takes_any_key = is_open || schema.additional_properties == Some(MappingOr::Flag(true));
    match value {
        Value::Array(items) if !is_open => items
            .iter()
            .find_map(|item| unknown_field(item, schema.item()?)),
        Value::Object(fields) => fields.iter().find_map(|(name, inner)| {
            match schema.properties.get(name).or(schema.entry()) {
                _ if schema.is_resource
                    && matches!(&**name, "apiVersion" | "kind" | "metadata") =>
                {
                    None
                }
                Some(field) => unknown_field(inner, field),
                None => (!takes_any_key).then_some(&**name),
            }
        }),
        _ => None,
    }
}
