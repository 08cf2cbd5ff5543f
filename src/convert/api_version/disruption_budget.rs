//! Converts a PodDisruptionBudget. An empty selector matches no pod in v1beta1, and every pod in v1.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::Losses;
use crate::json::{Json, edit};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Budget {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: Option<LabelSelector>,
}

/// Removes an empty selector, because an absent one matches no pod in either version.
pub fn to_v1(old: &Json) -> Value {
    let mut object = old.to_value();
    if has_empty_selector(old) {
        edit::mapping_at(&mut object, &["spec"]).shift_remove("selector");
    }
    object
}

pub fn to_v1beta1(new: &Json, losses: &mut Losses) -> Value {
    const NEWER_FIELD: &str = "unhealthyPodEvictionPolicy";
    let mut object = new.to_value();
    let spec = edit::mapping_at(&mut object, &["spec"]);
    if spec.shift_remove(NEWER_FIELD).is_some() {
        losses.insert(NEWER_FIELD.to_owned());
    }
    if has_empty_selector(new) {
        losses.insert("its empty selector, which there matches no pod".to_owned());
    }
    object
}

/// A selector of the wrong type is not empty. It stays as it is written, for the cluster to refuse.
fn has_empty_selector(object: &Json) -> bool {
    let budget = object.view::<Budget>();
    let Some(selector) = &budget.value.spec.selector else {
        return false;
    };
    let labels = selector.match_labels.iter().flatten().count();
    let expressions = selector.match_expressions.iter().flatten().count();
    labels + expressions == 0 && !budget.has_wrong_type_in("/spec/selector")
}
