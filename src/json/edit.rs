//! Edits a user's object as a tree, which keeps its unknown fields and the order of its keys.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// The object without its fields that are null or empty, as Go's `omitempty` writes it.
pub fn without_empty(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !is_empty(value));
    }
    object
}

/// Whether [`without_empty`] would drop a field that has this value.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The mapping at the end of `path`. Whatever on the way is missing, or is no mapping, becomes one.
pub fn mapping_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    match (value, path) {
        (Value::Object(fields), []) => fields,
        (Value::Object(fields), [key, rest @ ..]) => {
            mapping_at(fields.entry(*key).or_insert(Value::Null), rest)
        }
        (other, _) => {
            *other = Map::new().into();
            mapping_at(other, path)
        }
    }
}

/// Sets a field of `object`. A field that it already has keeps its place among the others.
pub fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    mapping_at(object, &[]).insert(key.to_owned(), value.into());
}

/// Removes a field of `object` and returns its value. The other fields keep their order.
pub fn remove(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(key)
}

/// The list at `pointer`, if there is one.
pub fn list_at<'a>(value: &'a mut Value, pointer: &str) -> Option<&'a mut Vec<Value>> {
    value.pointer_mut(pointer)?.as_array_mut()
}

/// The mappings in the list at `pointer`.
pub fn mappings_in<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    let items = list_at(value, pointer).into_iter().flatten();
    items.filter(|item| item.is_object())
}

/// Each item of the list at `pointer`, both as a `T` to read and as a tree to edit.
///
/// An item that is not a valid `T` is passed over. It stays as it was written, so whatever reads the
/// edited object can still report it.
pub fn items_as<'a, T: DeserializeOwned>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = (T, &'a mut Value)> + use<'a, T> {
    mappings_in(value, pointer).filter_map(|item| Some((T::deserialize(&*item).ok()?, item)))
}

/// Removes the items that `is_picked` picks from the list at `pointer`, and returns them.
///
/// As in [`items_as`], an item that is not a valid `T` stays.
pub fn take_items<T: DeserializeOwned>(
    value: &mut Value,
    pointer: &str,
    is_picked: impl Fn(&T) -> bool,
) -> Vec<T> {
    let mut taken = Vec::new();
    if let Some(items) = list_at(value, pointer) {
        items.retain(|item| match T::deserialize(item) {
            Ok(typed) if is_picked(&typed) => {
                taken.push(typed);
                false
            }
            _ => true,
        });
    }
    taken
}
