//! The webhooks of a CSV. OLM copies each into a webhook configuration, or into the CRDs that it converts.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    ApiServer, Refusal,
    container::PORT_NUMBER,
    forms::{Form, LETTER_LABEL, PORT_NAME},
    metadata::SELECTOR,
    table::{Rule::*, Table},
};
use crate::{
    json::ValueExt,
    kube::{csv::Webhook, is_dns_subdomain},
};

/// The CSV's own schema requires the first rows, even of a conversion webhook.
#[rustfmt::skip]
pub const WEBHOOK: Table = &[
    ("type", &[Required, OneOf(&["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook", "ConversionWebhook"])]),
    ("sideEffects", &[Present]),
    ("containerPort", &[Between(0, 65_535)]),
    ("targetPort", &[Between(0, 65_535), Is(PORT_NAME)]),
    ("webhookPath", &[Is(URL_PATH)]),
    ("admissionReviewVersions", &[Required, Follows(REVIEW_VERSIONS)]),
    ("", &[
        When("type", &["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook"], ADMISSION),
        When("type", &["MutatingAdmissionWebhook"], &[("reinvocationPolicy", &[NotEmpty, OneOf(&["Never", "IfNeeded"])])]),
        When("type", &["ConversionWebhook"], &[("conversionCRDs", &[Required])]),
    ]),
];

#[rustfmt::skip]
const ADMISSION: Table = &[
    ("generateName", &[Required, Is(NAME), Is(FITS_A_LABEL)]),
    ("sideEffects", &[NotEmpty, OneOf(&["None", "NoneOnDryRun"])]),
    ("failurePolicy", &[NotEmpty, OneOf(&["Fail", "Ignore"])]),
    ("matchPolicy", &[NotEmpty, OneOf(&["Exact", "Equivalent"])]),
    ("timeoutSeconds", &[Between(1, 30)]),
    ("objectSelector", &[Follows(SELECTOR)]),
    ("rules.*.operations|apiGroups|apiVersions", &[Required, Check(wildcard_among_others)]),
    ("rules.*.operations.*", &[Required, OneOf(&["CREATE", "UPDATE", "DELETE", "CONNECT", "*"])]),
    ("rules.*.resources", &[Required, Check(covered_resource)]),
    ("rules.*.apiVersions|resources.*", &[Required]),
    ("rules.*.scope", &[NotEmpty, OneOf(&["Cluster", "Namespaced", "*"])]),
];

pub const REVIEW_VERSIONS: Table = &[
    ("", &[Unique(&[]), Check(no_known_version)]),
    ("*", &[Required, Is(LETTER_LABEL)]),
];

/// Where the API server finds the webhook that converts a CRD.
#[rustfmt::skip]
pub const CLIENT: Table = &[
    ("", &[ExactlyOne(&["url", "service"])]),
    ("url", &[Is(URL)]),
    ("service.name|namespace", &[Required]),
    ("service.port", &[PORT_NUMBER]),
    ("service.path", &[Is(URL_PATH)]),
];

const NAME: Form = Form::new(
    "a lower-case domain of at least three parts, such as widgets.example.com",
    |text| is_dns_subdomain(text) && text.split('.').count() >= 3,
);
const FITS_A_LABEL: Form = Form::new("at most 63 characters, as OLM puts it in a label", |text| {
    text.len() <= 63
});
const URL: Form = Form::new("an https URL with no user, query or fragment", |text| {
    let rest = text.strip_prefix("https://").unwrap_or("");
    let host = rest.split('/').next().unwrap_or("");
    !host.is_empty() && !host.contains(['@', ' ']) && !rest.contains(['?', '#'])
});
const URL_PATH: Form = Form::new(
    "a path of lower-case letters, digits, `-` and `.` that starts with `/`",
    |text| {
        let steps = text.strip_prefix('/');
        steps.is_some_and(|steps| steps.split_terminator('/').all(is_dns_subdomain))
    },
);

impl ApiServer {
    pub fn webhook(&self, webhook: &Webhook) -> Vec<Refusal> {
        self.apply(WEBHOOK, &json!(webhook), "")
    }
}

fn wildcard_among_others(list: &Value) -> Option<String> {
    let items = list.items();
    let is_mixed = items.len() > 1 && items.iter().any(|item| item == "*");
    is_mixed.then(|| "must hold nothing beside \"*\"".to_owned())
}

/// Names a resource that an earlier wildcard already covers.
fn covered_resource(list: &Value) -> Option<String> {
    let resources: Vec<&str> = list.items().iter().map(ValueExt::text).collect();
    if resources.len() > 1 && resources.contains(&"*/*") {
        return Some("must hold nothing beside \"*/*\"".to_owned());
    }
    // Kubernetes looks only at the last of the resources that name no subresource.
    let last_plain = resources.iter().rfind(|name| !name.contains('/'));
    if resources.contains(&"*") && last_plain != Some(&"*") {
        return Some("must hold only subresources beside \"*\"".to_owned());
    }
    let mut wildcards = HashSet::new();
    resources.iter().find_map(|name| {
        let (resource, part) = name.split_once('/')?;
        let is_covered = wildcards.contains(&(resource, "*")) || wildcards.contains(&("*", part));
        wildcards.insert((resource, part));
        is_covered.then(|| format!("holds {name:?}, which a wildcard already covers"))
    })
}

fn no_known_version(versions: &Value) -> Option<String> {
    let mut versions = versions.items().iter();
    let has_known = versions.any(|version| version == "v1" || version == "v1beta1");
    (!has_known).then(|| "must include v1 or v1beta1".to_owned())
}
