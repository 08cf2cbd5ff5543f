//! Webhooks, with the Services and the certificates that OLM would have made for them.

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Placement;
use crate::{
    catalog::{ValueExt, kinds},
    convert::{mapping_at, mappings_in, without_empty},
};

const INJECT: &str = "cert-manager.io/inject-ca-from";
/// Volume, folder, and the names of the certificate and the key there.
const MOUNTS: [(&str, &str, [&str; 2]); 2] = [
    (
        "webhook-cert",
        "/tmp/k8s-webhook-server/serving-certs",
        ["tls.crt", "tls.key"],
    ),
    (
        "apiservice-cert",
        "/apiserver.local.config/certificates",
        ["apiserver.crt", "apiserver.key"],
    ),
];

fn find<'a>(objects: &'a mut [Value], kind: &str, name: &str) -> Option<&'a mut Value> {
    objects
        .iter_mut()
        .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
}

fn service_name(deployment: &str) -> String {
    let stem = deployment.replace('.', "-");
    format!("{}-service", &stem[..stem.floor_char_boundary(55)])
}

fn port(webhook: &Value) -> u64 {
    webhook["containerPort"]
        .as_u64()
        .filter(|port| *port > 0)
        .unwrap_or(443)
}

pub fn add(csv: &Value, placement: &Placement, objects: &mut Vec<Value>) -> anyhow::Result<()> {
    let mut by_deployment: IndexMap<&str, Vec<&Value>> = IndexMap::new();
    for webhook in csv["spec"]["webhookdefinitions"].items() {
        by_deployment
            .entry(webhook["deploymentName"].text())
            .or_default()
            .push(webhook);
    }
    for (name, webhooks) in by_deployment {
        let (service, namespace) = (service_name(name), placement.namespace);
        let certificate = format!("{service}-cert");
        let deployment = find(objects, "Deployment", name).with_context(|| {
            format!("a webhook is served by the deployment {name:?}, which the CSV lacks")
        })?;
        mount_certificate(deployment, &certificate);
        let selector = deployment["spec"]["selector"]["matchLabels"].clone();
        let ports: IndexMap<u64, Value> = webhooks
            .iter()
            .map(|webhook| {
                (
                    port(webhook),
                    webhook
                        .get("targetPort")
                        .cloned()
                        .unwrap_or(port(webhook).into()),
                )
            })
            .collect();
        let ports: Value = ports
            .iter()
            .map(|(port, target)| json!({"name": port.to_string(), "port": port, "targetPort": target}))
            .collect();
        let hosts =
            ["", ".svc", ".svc.cluster.local"].map(|end| format!("{service}.{namespace}{end}"));
        let metadata = |name: &str| json!({"name": name, "namespace": namespace});
        objects.retain(|object| {
            !(object["kind"] == "Service" && object["metadata"]["name"] == *service)
        });
        objects.extend([
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(&service), "spec": {"selector": selector, "ports": ports}}),
            json!({"apiVersion": "cert-manager.io/v1", "kind": "Issuer", "metadata": metadata(&certificate), "spec": {"selfSigned": {}}}),
            json!({"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": metadata(&certificate), "spec": {
                "secretName": certificate,
                "issuerRef": {"name": certificate},
                "dnsNames": hosts,
            }}),
        ]);
        for webhook in webhooks {
            let client = json!({"service": without_empty(json!({"namespace": namespace, "name": service, "path": webhook["webhookPath"], "port": port(webhook)}))});
            let authority = format!("{namespace}/{certificate}");
            if webhook["type"] == "ConversionWebhook" {
                ensure!(
                    placement.watched.is_empty(),
                    "a conversion webhook needs an operator that watches all namespaces"
                );
                add_conversion(webhook, &client, &authority, objects)?;
            } else {
                add_admission(webhook, &client, &authority, placement, objects);
            }
        }
    }
    Ok(())
}

fn add_conversion(
    webhook: &Value,
    client: &Value,
    authority: &str,
    objects: &mut [Value],
) -> anyhow::Result<()> {
    for name in webhook["conversionCRDs"].items().iter().map(ValueExt::text) {
        let crd = find(objects, kinds::CRD, name).with_context(|| {
            format!("a webhook converts the CRD {name}, which the bundle lacks")
        })?;
        mapping_at(crd, &["metadata", "annotations"]).insert(INJECT.into(), authority.into());
        let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": webhook["admissionReviewVersions"]}});
        let conversion = match crd["apiVersion"] == crate::catalog::crd::V1BETA1 {
            true => {
                json!({"strategy": "Webhook", "webhookClientConfig": client, "conversionReviewVersions": webhook["admissionReviewVersions"]})
            }
            false => conversion,
        };
        mapping_at(crd, &["spec"]).insert("conversion".into(), conversion);
    }
    Ok(())
}

fn add_admission(
    webhook: &Value,
    client: &Value,
    authority: &str,
    placement: &Placement,
    objects: &mut Vec<Value>,
) {
    let is_mutating = webhook["type"] == "MutatingAdmissionWebhook";
    let kind = if is_mutating {
        "MutatingWebhookConfiguration"
    } else {
        "ValidatingWebhookConfiguration"
    };
    let name = webhook["generateName"].text().trim_end_matches('-');
    let mut hook = json!({"name": name, "clientConfig": client});
    let copied = [
        "rules",
        "failurePolicy",
        "matchPolicy",
        "objectSelector",
        "sideEffects",
        "timeoutSeconds",
        "admissionReviewVersions",
    ];
    for key in copied
        .into_iter()
        .chain(is_mutating.then_some("reinvocationPolicy"))
    {
        hook[key] = webhook[key].clone();
    }
    if !placement.watched.is_empty() {
        hook["namespaceSelector"] = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": placement.watched}]});
    }
    // OLM generates a suffix, so two webhooks may share a name.
    let mut names = (1..).map(|n| {
        if n == 1 {
            name.to_owned()
        } else {
            format!("{name}-{n}")
        }
    });
    let name = names.find(|name| find(objects, kind, name).is_none());
    let metadata = json!({"name": name, "annotations": {INJECT: authority}});
    objects.push(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "webhooks": [without_empty(hook)]}));
}

/// Replaces whatever the deployment mounts in those places.
fn mount_certificate(deployment: &mut Value, secret: &str) {
    let list = |holder: &mut Value, key: &str| {
        mapping_at(holder, &[])
            .get(key)
            .map(|items| items.items().to_vec())
            .unwrap_or_default()
    };
    let mut replaced: Vec<Value> = MOUNTS.iter().map(|(volume, ..)| (*volume).into()).collect();
    for container in mappings_in(deployment, "/spec/template/spec/containers") {
        let is_ours = |mount: &Value| {
            MOUNTS.iter().any(|(volume, path, _)| {
                mount["name"] == *volume || mount["mountPath"].text().trim_end_matches('/') == *path
            })
        };
        let (old, mut mounts): (Vec<Value>, Vec<Value>) = list(container, "volumeMounts")
            .into_iter()
            .partition(is_ours);
        replaced.extend(old.iter().map(|mount| mount["name"].clone()));
        mounts.extend(MOUNTS.map(|(volume, path, _)| json!({"name": volume, "mountPath": path})));
        container["volumeMounts"] = mounts.into();
    }
    let Some(pod) = deployment.pointer_mut("/spec/template/spec") else {
        return;
    };
    let mounts = ["containers", "initContainers"]
        .iter()
        .flat_map(|key| pod[key].items())
        .flat_map(|container| container["volumeMounts"].items());
    let in_use: Vec<Value> = mounts
        .map(|mount| mount["name"].clone())
        .filter(|name| !replaced[..MOUNTS.len()].contains(name))
        .collect();
    let mut volumes = list(pod, "volumes");
    volumes
        .retain(|volume| !replaced.contains(&volume["name"]) || in_use.contains(&volume["name"]));
    volumes.extend(MOUNTS.map(|(volume, _, [certificate, key])| {
        json!({"name": volume, "secret": {"secretName": secret, "items": [{"key": "tls.crt", "path": certificate}, {"key": "tls.key", "path": key}]}})
    }));
    pod["volumes"] = volumes.into();
}
