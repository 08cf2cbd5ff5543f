//! Admission and conversion webhooks become the CSV's definitions, from which OLM makes them anew.

use k8s_openapi::{
    api::{admissionregistration::v1::ServiceReference, core::v1::ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Fate, Input, input::Item, views::WithSpec};
use crate::{
    convert::crd_conversion::Conversion,
    finding::{Code, Finding},
    json::edit,
    kube::kinds,
};

const MUTATING: &str = "MutatingWebhookConfiguration";
const VALIDATING: &str = "ValidatingWebhookConfiguration";
const CONVERSION: &str = "ConversionWebhook";
const DEFAULT_PORT: i32 = 443;

/// One item of the CSV's `webhookdefinitions`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    /// There is none if an error was reported instead.
    #[serde(flatten)]
    backend: Option<Backend>,
    #[serde(rename = "type")]
    kind: &'static str,
    generate_name: String,
    #[serde(rename = "conversionCRDs")]
    conversion_crds: Vec<String>,
    admission_review_versions: Vec<String>,
    side_effects: String,
    rules: Value,
    failure_policy: Value,
    match_policy: Value,
    object_selector: Value,
    timeout_seconds: Value,
    reinvocation_policy: Value,
}

/// Where a webhook is served.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Backend {
    deployment_name: String,
    /// In spite of its name, this is the port of the Service.
    container_port: i32,
    target_port: Option<IntOrString>,
    webhook_path: Option<String>,
}

/// A MutatingWebhookConfiguration or a ValidatingWebhookConfiguration, of either API version.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Configuration {
    webhooks: Vec<AdmissionWebhook>,
}

/// The fields that are trees go into the CSV as they are written, and are checked there.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AdmissionWebhook {
    name: String,
    client_config: ClientConfig,
    admission_review_versions: Option<Vec<String>>,
    side_effects: Option<String>,
    rules: Value,
    failure_policy: Value,
    match_policy: Value,
    object_selector: Value,
    timeout_seconds: Value,
    reinvocation_policy: Value,
    /// A CSV cannot state this field or the next.
    namespace_selector: Value,
    match_conditions: Value,
}

/// Its `caBundle` is not read, because OLM replaces it and manifests often hold a placeholder there.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct ClientConfig {
    service: Option<ServiceReference>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct CrdSpec {
    conversion: Conversion<ClientConfig>,
}

impl Definition {
    pub fn is_conversion(&self) -> bool {
        self.kind == CONVERSION
    }

    pub fn is_served_by(&self, deployment: &str) -> bool {
        let backend = self.backend.as_ref();
        backend.is_some_and(|backend| backend.deployment_name == deployment)
    }

    pub fn to_value(&self) -> Value {
        edit::without_empty(json!(self))
    }
}

pub fn take(input: &mut Input) -> Vec<Definition> {
    let mut definitions = Vec::new();
    for index in input.of_kind(&[MUTATING, VALIDATING]) {
        input.set_fate(index, Fate::WebhookConfiguration);
        for webhook in input.read::<Configuration>(index).webhooks {
            definitions.push(take_admission(input, index, webhook));
        }
    }
    for index in input.of_kind(&[kinds::CRD]) {
        definitions.extend(take_conversion(input, index));
    }
    definitions
}

fn take_admission(input: &mut Input, index: usize, webhook: AdmissionWebhook) -> Definition {
    let backend = take_backend(input, index, webhook.client_config);
    for (key, value) in [
        ("namespaceSelector", &webhook.namespace_selector),
        ("matchConditions", &webhook.match_conditions),
    ] {
        if !edit::is_empty(value) {
            input.warn(
                index,
                Code::ConversionLoss,
                &format!("loses its {key}, which a CSV cannot state"),
                "OLM limits a webhook to the OperatorGroup's namespaces",
            );
        }
    }
    let kind = match input.items[index].kind() {
        MUTATING => "MutatingAdmissionWebhook",
        _ => "ValidatingAdmissionWebhook",
    };
    // A CSV must state these two, which a v1beta1 configuration could leave out.
    let review_versions = webhook.admission_review_versions;
    let side_effects = webhook.side_effects;
    Definition {
        backend,
        kind,
        generate_name: webhook.name,
        conversion_crds: Vec::new(),
        admission_review_versions: review_versions.unwrap_or_else(|| vec!["v1beta1".to_owned()]),
        side_effects: side_effects.unwrap_or_else(|| "None".to_owned()),
        rules: webhook.rules,
        failure_policy: webhook.failure_policy,
        match_policy: webhook.match_policy,
        object_selector: webhook.object_selector,
        timeout_seconds: webhook.timeout_seconds,
        reinvocation_policy: webhook.reinvocation_policy,
    }
}

/// Moves the conversion webhook of a CRD, if it has one, into a definition.
fn take_conversion(input: &mut Input, index: usize) -> Option<Definition> {
    let spec = input.read::<WithSpec<CrdSpec>>(index).spec;
    let webhook = spec.conversion.into_webhook()?;
    let admission_review_versions = webhook.review_versions();
    let backend = take_backend(input, index, webhook.client_config);

    // OLM points the CRD at its own Service and certificate.
    let crd = &mut input.items[index];
    edit::mapping_at(&mut crd.edited, &["spec"]).shift_remove("conversion");
    edit::mapping_at(&mut crd.edited, &["metadata", "annotations"])
        .retain(|key, _| !key.starts_with("cert-manager.io/"));
    Some(Definition {
        backend,
        kind: CONVERSION,
        generate_name: format!("c{}", crd.name()),
        conversion_crds: vec![crd.name().to_owned()],
        admission_review_versions,
        side_effects: "None".to_owned(),
        ..Definition::default()
    })
}

/// Finds where a webhook of the object at `holder` is served, or reports an error.
fn take_backend(input: &mut Input, holder: usize, client: ClientConfig) -> Option<Backend> {
    let backend = client
        .service
        .and_then(|reference| take_service(input, reference));
    if backend.is_none() {
        let message = format!(
            "a webhook of {} is not served by any Deployment in the input",
            input.items[holder].name()
        );
        let help = "add its Service, with a selector that matches the Deployment's pods";
        input.report(
            holder,
            Finding::error(Code::InvalidWebhook, message).help(help),
        );
    }
    backend
}

/// Follows a reference to its Service, and that to the Deployment whose pods it selects.
fn take_service(input: &mut Input, reference: ServiceReference) -> Option<Backend> {
    let mut services = input.of_kind(&["Service"]).into_iter();
    let index = services.find(|index| input.items[*index].name() == reference.name)?;
    let service = input.read::<WithSpec<ServiceSpec>>(index).spec;
    let deployment = input.deployments().find(|item| selects(&service, item))?;
    let deployment_name = deployment.name().to_owned();

    let ports: Vec<_> = service.ports.into_iter().flatten().collect();
    // A Service with more ports serves something else too, such as metrics, so it is kept.
    if ports.len() <= 1 {
        input.set_fate(index, Fate::WebhookService);
    }
    let port = reference.port.unwrap_or(DEFAULT_PORT);
    let listed = ports.into_iter().find(|listed| listed.port == port);
    Some(Backend {
        deployment_name,
        container_port: port,
        target_port: listed.and_then(|listed| listed.target_port),
        webhook_path: reference.path,
    })
}

fn selects(service: &ServiceSpec, deployment: &Item) -> bool {
    let Some(selector) = &service.selector else {
        return false;
    };
    let label = |key: &String| deployment.pod_labels()?.get(key);
    selector
        .iter()
        .all(|(key, value)| label(key) == Some(value))
}
