//! A CSV's webhooks: their configurations, and the Service in front of each Deployment that serves them.

use indexmap::IndexMap;
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec},
        core::v1::{Service, ServicePort, ServiceSpec},
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use serde_json::{Value, json};

use super::{
    Error, Maker, Objects, Placement,
    certificate::{self, injection, secret_under_v1, service_name},
    named, shipped,
};
use crate::{
    json::{
        Json,
        edit::{self, without_empty},
    },
    kube::{Csv, crd, csv::Webhook, kinds},
};

/// Adds the objects of every webhook, and mounts a certificate in those of the `deployments` that serve one.
pub fn add(
    csv: &Csv,
    placement: &Placement,
    maker: Maker,
    deployments: &mut [Deployment],
    objects: &mut Objects,
) -> Result<(), Error> {
    let mut by_deployment: IndexMap<&str, Vec<&Webhook>> = IndexMap::new();
    for webhook in &csv.spec.webhooks {
        let served = by_deployment.entry(&webhook.deployment_name).or_default();
        served.push(webhook);
    }
    for (name, webhooks) in by_deployment {
        let spec = find_deployment(deployments, name)?;
        if let Some(pod) = &mut spec.template.spec {
            certificate::mount(pod, &secret_under_v1(name));
        }
        let mut service = service(name, spec, &webhooks, placement.namespace);
        certificate::request(name, &mut service.metadata, maker, objects);
        objects.replace(&service);
        for webhook in webhooks {
            if webhook.kind == "ConversionWebhook" {
                add_conversion(webhook, placement, maker, objects)?;
            } else {
                add_admission(webhook, placement, maker, objects);
            }
        }
    }
    Ok(())
}

fn find_deployment<'a>(
    deployments: &'a mut [Deployment],
    name: &str,
) -> Result<&'a mut DeploymentSpec, Error> {
    deployments
        .iter_mut()
        .find(|deployment| deployment.metadata.name.as_deref() == Some(name))
        .map(|deployment| &mut deployment.spec)
        .ok_or_else(|| Error::WebhookDeploymentMissing {
            deployment: name.to_owned(),
        })
}

fn service(
    deployment: &str,
    spec: &DeploymentSpec,
    webhooks: &[&Webhook],
    namespace: &str,
) -> Service {
    let mut ports = IndexMap::new();
    for webhook in webhooks {
        let port = webhook.service_port();
        let target = webhook.target_port.clone();
        let listed = ServicePort {
            name: Some(port.to_string()),
            port,
            target_port: Some(target.unwrap_or(IntOrString::Int(port))),
            ..ServicePort::default()
        };
        ports.insert(port, listed);
    }
    ports.sort_keys();
    Service {
        metadata: named(&service_name(deployment), Some(namespace)),
        spec: Some(ServiceSpec {
            selector: spec.selector.match_labels.clone(),
            ports: Some(ports.into_values().collect()),
            ..ServiceSpec::default()
        }),
        status: None,
    }
}

/// Tells the API server where to call the webhook.
fn client_config(webhook: &Webhook, namespace: &str) -> Value {
    let service = without_empty(json!({
        "namespace": namespace,
        "name": service_name(&webhook.deployment_name),
        "path": webhook.webhook_path,
        "port": webhook.service_port(),
    }));
    json!({"service": service})
}

/// Points each CRD that the webhook converts at the webhook's Service.
fn add_conversion(
    webhook: &Webhook,
    placement: &Placement,
    maker: Maker,
    objects: &mut Objects,
) -> Result<(), Error> {
    if !placement.watches_all() {
        return Err(Error::ConversionNeedsAllNamespaces);
    }
    let mut client = client_config(webhook, placement.namespace);
    let service = edit::mapping_at(&mut client, &["service"]);
    service.entry("path").or_insert("/".into());
    let review_versions = &webhook.admission_review_versions;
    for name in &webhook.conversion_crds {
        let Some(manifest) = objects.find_mut(kinds::CRD, name) else {
            return Err(Error::ConvertedCrdMissing { crd: name.clone() });
        };
        let conversion = if manifest.api_version() == crd::V1BETA1 {
            json!({
                "strategy": "Webhook",
                "webhookClientConfig": client,
                "conversionReviewVersions": review_versions,
            })
        } else {
            json!({
                "strategy": "Webhook",
                "webhook": {"clientConfig": client, "conversionReviewVersions": review_versions},
            })
        };
        let mut object = manifest.json.to_value();
        let (key, value) = injection(&webhook.deployment_name, placement.namespace, maker);
        let annotations = edit::mapping_at(&mut object, &["metadata", "annotations"]);
        annotations.insert(key, value.into());
        let spec = edit::mapping_at(&mut object, &["spec"]);
        spec.insert("conversion".to_owned(), conversion);
        manifest.json = Json::from(&shipped::as_olm_decodes(kinds::CRD, object));
    }
    Ok(())
}

/// Adds a configuration that holds this one webhook.
fn add_admission(webhook: &Webhook, placement: &Placement, maker: Maker, objects: &mut Objects) {
    let is_mutating = webhook.kind == "MutatingAdmissionWebhook";
    let kind = if is_mutating {
        "MutatingWebhookConfiguration"
    } else {
        "ValidatingWebhookConfiguration"
    };
    let name = webhook.generate_name.trim_end_matches('-');
    let configured = without_empty(json!({
        "name": name,
        "clientConfig": client_config(webhook, placement.namespace),
        "rules": webhook.rules,
        "failurePolicy": webhook.failure_policy,
        "matchPolicy": webhook.match_policy,
        "objectSelector": webhook.object_selector,
        "sideEffects": webhook.side_effects,
        "timeoutSeconds": webhook.timeout_seconds,
        "admissionReviewVersions": webhook.admission_review_versions,
        "reinvocationPolicy": webhook.reinvocation_policy.as_ref().filter(|_| is_mutating),
        "namespaceSelector": namespace_selector(placement),
    }));
    let (key, value) = injection(&webhook.deployment_name, placement.namespace, maker);
    objects.push(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {
            "name": unused_name(kind, name, objects),
            "annotations": {key: value},
        },
        "webhooks": [configured],
    }));
}

/// Limits a webhook to the namespaces that its operator watches.
fn namespace_selector(placement: &Placement) -> Option<Value> {
    if placement.watches_all() {
        return None;
    }
    let is_watched = json!({
        "key": "kubernetes.io/metadata.name",
        "operator": "In",
        "values": placement.watched,
    });
    Some(json!({"matchExpressions": [is_watched]}))
}

/// Two webhooks may have the same `generateName`, because OLM v0 adds a random suffix to it.
fn unused_name(kind: &str, wanted: &str, objects: &Objects) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while objects.contains(kind, &name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}
