//! Frees the pods from certificates that nothing will issue.
//!
//! A bundle cannot ask cert-manager for a certificate, so a pod that mounts one would never start.
//! OLM issues a certificate of its own to each Deployment that serves webhooks, and such a Deployment
//! gets that one instead. Any other loses the volume, with a warning.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::Container;
use serde::Deserialize;
use serde_json::Value;

use super::{Fate, Input, input::Item, views::WithSpec, volumes, webhooks::Definition};
use crate::{
    finding::{Code, Finding},
    install::certificate_secret,
    kube::csv::all_containers,
};

const CERT_MANAGER_GROUPS: [&str; 2] = ["cert-manager.io/", "certmanager.k8s.io/"];
/// With this annotation, a Service asks OpenShift to put a certificate in the Secret that it names.
const SERVING_SECRET: &str = "service.beta.openshift.io/serving-cert-secret-name";

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CertificateSpec {
    secret_name: Option<String>,
}

pub fn replace(input: &mut Input, webhooks: &[Definition]) {
    let missing = missing_secrets(input);
    // These Secrets were mounted by some pod that gets nothing in their place.
    let mut unreplaced = HashSet::new();
    for index in input.of_kind(&["Deployment"]) {
        let name = input.items[index].name();
        if webhooks.iter().any(|webhook| webhook.is_served_by(name)) {
            mount_olms_secret(input, index, &missing);
        } else {
            unreplaced.extend(unmount(input, index, &missing));
        }
        refuse_secret_in_variables(input, index, &missing);
    }
    if webhooks.is_empty() {
        return;
    }
    for index in input.of_kind(&["Certificate", "Issuer"]) {
        if is_cert_managers(&input.items[index]) {
            let secret = issued_secret(input, index);
            if secret.is_none_or(|secret| !unreplaced.contains(&secret)) {
                input.set_fate(index, Fate::WebhookCertificate);
            }
        }
    }
}

fn is_cert_managers(item: &Item) -> bool {
    let api_version = item.manifest.api_version();
    CERT_MANAGER_GROUPS
        .iter()
        .any(|group| api_version.starts_with(group))
}

/// The Secret that a Certificate asks for.
fn issued_secret(input: &mut Input, index: usize) -> Option<String> {
    let certificate: WithSpec<CertificateSpec> = input.read(index);
    certificate.spec.secret_name
}

/// The Secrets that would have been made for objects which the bundle does not keep.
fn missing_secrets(input: &mut Input) -> HashSet<String> {
    let mut missing = HashSet::new();
    for index in input.of_kind(&["Certificate"]) {
        if is_cert_managers(&input.items[index]) {
            missing.extend(issued_secret(input, index));
        }
    }
    for index in input.of_kind(&["Service"]) {
        if input.items[index].fate == Some(Fate::WebhookService)
            && let Some(mut annotations) = input.read_metadata(index).annotations
            && let Some(Value::String(secret)) = annotations.shift_remove(SERVING_SECRET)
        {
            missing.insert(secret);
        }
    }
    for index in input.of_kind(&["Secret"]) {
        missing.remove(input.items[index].name());
    }
    missing
}

fn edited_pod(deployment: &mut Item) -> Option<&mut Value> {
    deployment.edited.pointer_mut("/spec/template/spec")
}

fn mount_olms_secret(input: &mut Input, index: usize, missing: &HashSet<String>) {
    let olms_secret = certificate_secret(input.items[index].name());
    let Some(pod) = edited_pod(&mut input.items[index]) else {
        return;
    };
    volumes::leave_webhook_folder_to_olm(pod);
    for secret in volumes::redirect(pod, missing, &olms_secret) {
        let problem = format!(
            "mounted the Secret {secret}, which nothing makes now; it mounts OLM's {olms_secret} instead"
        );
        let help =
            "that one has only tls.crt and tls.key, and is valid for the webhooks' Service alone";
        input.warn(index, Code::ConversionLoss, &problem, help);
    }
}

/// Returns the names of the Secrets that the Deployment no longer mounts.
fn unmount(input: &mut Input, index: usize, missing: &HashSet<String>) -> Vec<String> {
    let Some(pod) = edited_pod(&mut input.items[index]) else {
        return Vec::new();
    };
    let secrets = volumes::remove(pod, missing);
    for secret in &secrets {
        let problem = format!(
            "mounted the Secret {secret}, which nothing makes now; that is left out of its volumes"
        );
        let help = "have the operator make its own certificate, and remove the flags that name those files";
        input.warn(index, Code::ConversionLoss, &problem, help);
    }
    secrets
}

/// Nothing can stand in for a variable that is read from a missing Secret, so that is an error.
fn refuse_secret_in_variables(input: &mut Input, index: usize, missing: &HashSet<String>) {
    let deployment = &input.items[index];
    let containers = deployment.pod().into_iter().flat_map(all_containers);
    let Some(secret) = containers
        .flat_map(required_secrets)
        .find(|secret| missing.contains(*secret))
    else {
        return;
    };
    let message = format!(
        "the Deployment {} reads the Secret {secret}, which nothing would make",
        deployment.name()
    );
    let help = "a bundle cannot hold a Certificate; make that variable `optional`, or remove it";
    input.report(
        index,
        Finding::error(Code::ConversionLoss, message).help(help),
    );
}

/// The Secrets without which the container does not get its variables, and so does not start.
fn required_secrets(container: &Container) -> Vec<&str> {
    let mut secrets = Vec::new();
    for variable in container.env.iter().flatten() {
        if let Some(source) = &variable.value_from
            && let Some(secret) = &source.secret_key_ref
            && secret.optional != Some(true)
        {
            secrets.push(secret.name.as_str());
        }
    }
    for source in container.env_from.iter().flatten() {
        if let Some(secret) = &source.secret_ref
            && secret.optional != Some(true)
        {
            secrets.push(secret.name.as_str());
        }
    }
    secrets
}
