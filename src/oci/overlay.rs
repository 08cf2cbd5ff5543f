//! Writes typed values over the JSON that they were read from, so that the fields which the types lack survive.

use serde_json::Value;

/// Gives `lower` the values of `upper`. At any depth, a field that only `lower` has stays in its place.
///
/// Lists are paired item by item, and end where that of `upper` does.
pub fn overlay(lower: &mut Value, upper: &Value) {
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            for (key, value) in upper {
                overlay(lower.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(lower), Value::Array(upper)) => {
            lower.resize(upper.len(), Value::Null);
            for (lower, upper) in lower.iter_mut().zip(upper) {
                overlay(lower, upper);
            }
        }
        (lower, upper) => *lower = upper.clone(),
    }
}
