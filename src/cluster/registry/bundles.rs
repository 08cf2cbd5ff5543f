//! What OLM's clients trip over in a bundle that a registry server sends.

use prost::Message;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    api,
    catalog::MESSAGE_LIMIT,
    finding::{Code, Finding, ObjectRef},
    json,
    kube::{Csv, kinds},
    wording,
};

/// Judges a bundle of the ListBundles stream, which the catalog operator reads.
pub fn faults_in_listing(bundle: &api::Bundle) -> Vec<Finding> {
    let name = &bundle.csv_name;
    let mut findings = Vec::new();
    if bundle.encoded_len() > MESSAGE_LIMIT {
        let message = format!(
            "{name} is listed as a message of {}, over OLM's 4 MiB, \
             which stops every Subscription that can see this catalog",
            wording::size(bundle.encoded_len())
        );
        findings.push(Finding::error(Code::TooLarge, message).help(
            "publish it as a bundle image, \
             or serve the catalog with olmcat, which keeps within the limit",
        ));
    }
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let mut properties = bundle.properties.iter();
    if let Some(property) = properties.find(|property| !is_json(&property.value)) {
        let kind = &property.r#type;
        let message =
            format!("the {kind} property of {name} is not JSON, so OLM cannot install it");
        findings.push(Finding::error(Code::InvalidMetadata, message).help("correct the property"));
    }
    findings
}

/// Judges the head of a channel, which the package server and OLM 0.10 ask for.
pub fn fault_in_head(head: &api::Bundle, channel: &str) -> Option<Finding> {
    let name = &head.csv_name;
    let csv = json::parse::<Csv>(&head.csv_json).ok();
    let is_mapping = head.csv_json.trim_start().starts_with('{');
    // The values of a wrong type in it are reported when the server's content is validated.
    let Some(csv) = csv.filter(|_| is_mapping).map(|csv| csv.value) else {
        let message = format!(
            "{name} has no CSV to show, \
             so channel {channel} vanishes from consoles and `kubectl get packagemanifests`"
        );
        let help = "add an olm.csv.metadata property to the head of each channel";
        let finding = Finding::warning(Code::MissingCsv, message).help(help);
        return Some(finding.in_channel(channel));
    };
    if !csv.spec.related_images.is_empty() && csv.spec.install.strategy != "deployment" {
        let message = format!(
            "{name} has related images and no `deployment` install strategy, \
             which crashes OLM's package server"
        );
        let help = "set spec.install.strategy to `deployment`";
        let finding = Finding::error(Code::InvalidCsv, message).help(help);
        return Some(finding.about(ObjectRef::new(kinds::CSV, name)));
    }
    if head.encoded_len() > MESSAGE_LIMIT {
        let message = format!("{name} is over 4 MiB, so channel {channel} vanishes from consoles");
        let help = "serve it with --slim, or publish it as a bundle image";
        let finding = Finding::warning(Code::TooLarge, message).help(help);
        return Some(finding.in_channel(channel));
    }
    let is_inline = head.bundle_path.is_empty() && !head.object.is_empty();
    let mut objects = head.object.iter();
    if is_inline && !objects.any(|object| *object == head.csv_json || is_csv(object)) {
        let message = format!("{name} has no CSV among its objects, which crashes OLM 0.10");
        let help = "put the CSV in `object` as well as in `csvJson`";
        return Some(Finding::warning(Code::MissingCsv, message).help(help));
    }
    None
}

fn is_csv(text: &str) -> bool {
    #[derive(Deserialize)]
    struct AnyObject {
        kind: String,
    }
    serde_json::from_str::<AnyObject>(text).is_ok_and(|object| object.kind == kinds::CSV)
}
