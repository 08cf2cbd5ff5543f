//! Tells what would have to change in an object that is already there.
//!
//! Only the fields that olmcat decides on are compared. All others, such as the `config` of a
//! Subscription, are left alone.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use serde_json::{Map, Value, json};

use crate::{
    cluster::{client::FIELD_MANAGER, object::Object},
    kube::olm::{CatalogSource, CatalogSourceSpec, Subscription, SubscriptionSpec},
};

/// An object that is there, and how it differs from the one that is wanted.
pub struct Takeover<'a, K> {
    pub existing: &'a Object<K>,
    pub differences: Vec<Difference>,
    /// Whether the changes must not be made unless the user insists.
    pub needs_force: bool,
}

/// One field of the `spec`, with its values as a patch writes them. Null means that it is not set.
pub struct Difference {
    field: &'static str,
    now: Value,
    wanted: Value,
}

impl<'a> Takeover<'a, Subscription> {
    /// Any change to a Subscription needs force, because it can start upgrades that cannot be undone.
    pub fn of_subscription(existing: &'a Object<Subscription>, wanted: &SubscriptionSpec) -> Self {
        let now = &existing.spec;
        let approval = match now.install_plan_approval.as_str() {
            "" => "Automatic",
            stated => stated,
        };
        let mut differences = text_differences(&[
            ("name", &now.package, &wanted.package),
            ("channel", &now.channel, &wanted.channel),
            ("source", &now.source, &wanted.source),
            (
                "sourceNamespace",
                &now.source_namespace,
                &wanted.source_namespace,
            ),
            (
                "installPlanApproval",
                approval,
                &wanted.install_plan_approval,
            ),
        ]);
        // A starting CSV that is not asked for does no harm.
        if !wanted.starting_csv.is_empty() {
            let field = ("startingCSV", &*now.starting_csv, &*wanted.starting_csv);
            differences.extend(text_differences(&[field]));
        }
        Self {
            existing,
            needs_force: !differences.is_empty(),
            differences,
        }
    }
}

impl<'a> Takeover<'a, CatalogSource> {
    /// A CatalogSource may be changed without force if olmcat has set all that changes.
    pub fn of_catalog(existing: &'a Object<CatalogSource>, wanted: &CatalogSourceSpec) -> Self {
        let now = &existing.spec;
        let mut differences = text_differences(&[
            ("sourceType", &now.source_type, &wanted.source_type),
            ("address", &now.address, &wanted.address),
            ("image", &now.image, &wanted.image),
            ("configMap", &now.config_map, &wanted.config_map),
        ]);
        // Settings for a pod do no harm where there is no pod, nor does polling that is not asked for.
        if wanted.grpc_pod_config.is_some() && now.grpc_pod_config != wanted.grpc_pod_config {
            differences.push(Difference {
                field: "grpcPodConfig",
                now: json!(now.grpc_pod_config),
                wanted: json!(wanted.grpc_pod_config),
            });
        }
        if wanted.update_strategy.is_some() && now.update_strategy != wanted.update_strategy {
            differences.push(Difference {
                field: "updateStrategy",
                now: json!(now.update_strategy),
                wanted: json!(wanted.update_strategy),
            });
        }
        let mut secrets = now.secrets.clone();
        secrets.extend(
            wanted
                .secrets
                .iter()
                .filter(|name| !now.secrets.contains(name))
                .cloned(),
        );
        if secrets != now.secrets {
            differences.push(Difference {
                field: "secrets",
                now: json!(Some(&now.secrets).filter(|all| !all.is_empty())),
                wanted: json!(secrets),
            });
        }
        let is_ours = |difference| is_ours_to_change(&existing.metadata, difference);
        Self {
            existing,
            needs_force: !differences.iter().all(is_ours),
            differences,
        }
    }
}

impl<K> Takeover<'_, K> {
    /// A JSON merge patch that makes the changes.
    pub fn patch(&self) -> Value {
        let mut spec = Map::new();
        for difference in &self.differences {
            let patch = replacing(&difference.now, &difference.wanted);
            spec.insert(difference.field.to_owned(), patch);
        }
        json!({"spec": spec})
    }
}

/// A merge patch keeps what it does not name, so each field that is to go gets a null.
fn replacing(now: &Value, wanted: &Value) -> Value {
    let mut patch = wanted.clone();
    if let (Value::Object(now), Value::Object(patch)) = (now, &mut patch) {
        for (key, value) in now {
            let inner = replacing(value, &wanted[key]);
            patch.insert(key.clone(), inner);
        }
    }
    patch
}

/// Each item is a field's name, its text now, and the text that is wanted. Empty text is not set.
fn text_differences(fields: &[(&'static str, &str, &str)]) -> Vec<Difference> {
    let value = |text: &str| match text {
        "" => Value::Null,
        text => Value::from(text),
    };
    let mut differences = Vec::new();
    for &(field, now, wanted) in fields {
        if now != wanted {
            differences.push(Difference {
                field,
                now: value(now),
                wanted: value(wanted),
            });
        }
    }
    differences
}

/// The cluster records who has set each field. olmcat may change a field that it has set, and may
/// add a field to an object that it has written to before.
fn is_ours_to_change(metadata: &ObjectMeta, difference: &Difference) -> bool {
    // The record is a tree of the object's own keys, each with `f:` in front.
    let pointer = format!("/f:spec/f:{}", difference.field);
    let has_set_it = |entry: &ManagedFieldsEntry| {
        let fields = entry.fields_v1.as_ref();
        fields.is_some_and(|fields| fields.0.pointer(&pointer).is_some())
    };
    let entries = metadata.managed_fields.iter().flatten();
    entries
        .filter(|entry| entry.manager.as_deref() == Some(FIELD_MANAGER))
        .any(|entry| difference.now.is_null() || has_set_it(entry))
}

/// A line such as `spec.channel: fast -> stable`.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: &Value| match value {
            Value::Null => "(not set)".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let now = show(&self.now);
        let wanted = show(&self.wanted);
        write!(f, "spec.{}: {now} -> {wanted}", self.field)
    }
}
