//! OLM decodes built-in kinds into Go types and creates them, which forgives unknown fields and
//! repeated list keys. `kubectl apply` forgives neither, so they are cleaned the same way here.

use std::collections::HashSet;

use k8s_openapi::{
    api::{
        apps::v1::Deployment, core::v1 as core, networking::v1::NetworkPolicy, rbac::v1 as rbac,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    catalog::{ValueExt, kinds},
    convert::mappings_in,
};

pub fn as_olm_decodes(mut object: Value) -> Value {
    let decoded = match object["kind"].text() {
        "Deployment" => {
            for containers in [
                "/spec/template/spec/containers",
                "/spec/template/spec/initContainers",
            ] {
                mappings_in(&mut object, containers).for_each(clean_container);
            }
            through::<Deployment>(&object)
        }
        kinds::CRD => through::<CustomResourceDefinition>(&object),
        "Service" => through::<core::Service>(&object),
        "ConfigMap" => through::<core::ConfigMap>(&object),
        "ServiceAccount" => through::<core::ServiceAccount>(&object),
        "NetworkPolicy" => through::<NetworkPolicy>(&object),
        "Role" => through::<rbac::Role>(&object),
        "ClusterRole" => through::<rbac::ClusterRole>(&object),
        "RoleBinding" => through::<rbac::RoleBinding>(&object),
        "ClusterRoleBinding" => through::<rbac::ClusterRoleBinding>(&object),
        _ => None,
    };
    decoded.unwrap_or(object)
}

/// `None` if it is of another API version, or is not valid. The cluster then says why.
fn through<T: Serialize + DeserializeOwned>(object: &Value) -> Option<Value> {
    serde_json::to_value(T::deserialize(object).ok()?).ok()
}

fn clean_container(container: &mut Value) {
    for amounts in ["/resources/limits", "/resources/requests"] {
        let amounts = container
            .pointer_mut(amounts)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|amounts| amounts.values_mut());
        amounts
            .filter(|amount| amount.is_number())
            .for_each(|amount| *amount = amount.to_string().into());
    }
    for (list, keys) in [
        ("env", &["name"][..]),
        ("ports", &["containerPort", "protocol"]),
    ] {
        if let Some(items) = container.get_mut(list).and_then(Value::as_array_mut) {
            // The last of a name wins.
            let key = |item: &Value| {
                keys.iter()
                    .map(|key| item[key].to_string().replace("null", "\"TCP\""))
                    .collect::<Vec<_>>()
            };
            let mut seen = HashSet::new();
            items.reverse();
            items.retain(|item| seen.insert(key(item)));
            items.reverse();
        }
    }
}
