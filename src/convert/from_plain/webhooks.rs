//! Webhook configurations become the CSV's definitions. OLM then makes the Service and the certificate.

use serde_json::{Value, json};

use super::Input;
use crate::{
    catalog::{Code, Finding, ValueExt, kinds},
    convert::{mapping_at, mappings_in, without_empty},
};

const CERTIFICATES: &str = "/tmp/k8s-webhook-server/serving-certs";

pub fn definitions(input: &mut Input) -> Vec<Value> {
    let mut definitions = Vec::new();
    for i in input.of_kind(&[
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ]) {
        let kind = input.items[i]
            .kind()
            .replace("WebhookConfiguration", "AdmissionWebhook");
        input.items[i].fate = Some("in the CSV's webhookdefinitions".to_owned());
        for hook in input.items[i].object["webhooks"].items().to_vec() {
            let mut definition = backend(input, i, &hook["clientConfig"]["service"]);
            (definition["type"], definition["generateName"]) =
                (kind.as_str().into(), hook["name"].clone());
            // v1beta1 had defaults for these two.
            (
                definition["admissionReviewVersions"],
                definition["sideEffects"],
            ) = (json!(["v1beta1"]), "None".into());
            let copied = [
                "admissionReviewVersions",
                "sideEffects",
                "rules",
                "failurePolicy",
                "matchPolicy",
                "objectSelector",
                "timeoutSeconds",
                "reinvocationPolicy",
            ];
            copied
                .into_iter()
                .filter(|key| !hook[*key].is_null())
                .for_each(|key| definition[key] = hook[key].clone());
            for key in ["namespaceSelector", "matchConditions"]
                .into_iter()
                .filter(|key| !without_empty(hook.clone())[*key].is_null())
            {
                input.warn(
                    i,
                    Code::ConversionLoss,
                    &format!("loses its {key}, which a CSV cannot state"),
                    "OLM limits a webhook to the OperatorGroup's namespaces",
                );
            }
            definitions.push(without_empty(definition));
        }
    }
    for i in input.of_kind(&[kinds::CRD]) {
        let conversion = input.items[i].object["spec"]["conversion"].clone();
        if conversion["strategy"] == "Webhook" {
            let hook = conversion.get("webhook").unwrap_or(&conversion);
            let client = hook
                .get("clientConfig")
                .unwrap_or(&hook["webhookClientConfig"]);
            let mut definition = backend(input, i, &client["service"]);
            let name = input.items[i].name();
            let own = json!({"type": "ConversionWebhook", "generateName": format!("c{name}"), "conversionCRDs": [name], "sideEffects": "None",
                "admissionReviewVersions": hook.get("conversionReviewVersions").unwrap_or(&json!(["v1beta1"]))});
            mapping_at(&mut definition, &[]).extend(own.as_object().cloned().unwrap_or_default());
            definitions.push(without_empty(definition));
            // OLM points the CRD at its own Service.
            mapping_at(&mut input.items[i].object, &["spec"]).shift_remove("conversion");
            mapping_at(&mut input.items[i].object, &["metadata", "annotations"])
                .retain(|key, _| !key.starts_with("cert-manager.io/"));
        }
    }
    for i in input
        .of_kind(&["Certificate", "Issuer"])
        .into_iter()
        .filter(|_| !definitions.is_empty())
    {
        if input.items[i].object["apiVersion"]
            .text()
            .starts_with("cert-manager.io/")
        {
            input.items[i].fate =
                Some("not needed: OLM issues the webhooks' certificate".to_owned());
        }
    }
    definitions
}

/// Follows a Service to the Deployment behind it, and gives the fields that say where a webhook is served.
fn backend(input: &mut Input, holder: usize, reference: &Value) -> Value {
    let service = input
        .of_kind(&["Service"])
        .into_iter()
        .find(|i| reference["name"] == input.items[*i].name());
    let spec = service
        .map(|i| input.items[i].object["spec"].clone())
        .unwrap_or_default();
    let selects = |i: &usize| {
        let labels = &input.items[*i].object["spec"]["template"]["metadata"]["labels"];
        spec["selector"]
            .as_object()
            .is_some_and(|selector| selector.iter().all(|(key, value)| labels[key] == *value))
    };
    let (Some(service), Some(deployment)) = (
        service,
        input.of_kind(&["Deployment"]).into_iter().find(selects),
    ) else {
        let item = &input.items[holder];
        let finding = Finding::error(
            Code::InvalidWebhook,
            format!(
                "a webhook of {} is not served by any Deployment in the input",
                item.name()
            ),
        );
        input.findings.push(
            finding
                .help("add its Service, with a selector that matches the Deployment's pods")
                .at(item.origin.at("/kind")),
        );
        return json!({});
    };
    if spec["ports"].items().len() <= 1 {
        input.items[service].fate = Some("not needed: OLM makes the webhooks' Service".to_owned());
    }
    let port = reference["port"].as_u64().unwrap_or(443);
    let target = spec["ports"]
        .items()
        .iter()
        .find(|listed| listed["port"] == port)
        .and_then(|listed| listed.get("targetPort"));
    drop_certificate_volume(&mut input.items[deployment].object);
    json!({"deploymentName": input.items[deployment].name(), "containerPort": port, "targetPort": target, "webhookPath": reference["path"]})
}

/// The pod would wait for ever for cert-manager's Secret. OLM mounts its own in that place.
fn drop_certificate_volume(deployment: &mut Value) {
    let mut volumes = Vec::new();
    for container in mappings_in(deployment, "/spec/template/spec/containers") {
        if let Some(mounts) = container
            .get_mut("volumeMounts")
            .and_then(Value::as_array_mut)
        {
            let is_certificate =
                |mount: &mut Value| mount["mountPath"].text().trim_end_matches('/') == CERTIFICATES;
            volumes.extend(
                mounts
                    .extract_if(.., is_certificate)
                    .map(|mount| mount["name"].clone()),
            );
        }
    }
    if let Some(listed) = deployment
        .pointer_mut("/spec/template/spec/volumes")
        .and_then(Value::as_array_mut)
    {
        listed.retain(|volume| !volumes.contains(&volume["name"]));
    }
}
