//! How an operator presents itself in a console. Nothing here stops an install.

use serde::Deserialize;

use super::{BundleCheck, Options};
use crate::{
    catalog::{Format, Package},
    finding::{Code, Finding},
    json::{self, located},
    kube::{
        Csv, Gvk,
        csv::{self, Icon},
        data::decode_base64,
    },
};

const ICON_TYPES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/svg+xml"];
const CAPABILITIES: [&str; 5] = [
    "Basic Install",
    "Seamless Upgrades",
    "Full Lifecycle",
    "Deep Insights",
    "Auto Pilot",
];
const CATEGORIES: [&str; 18] = [
    "AI/Machine Learning",
    "Application Runtime",
    "Big Data",
    "Cloud Provider",
    "Database",
    "Developer Tools",
    "Drivers and plugins",
    "Integration & Delivery",
    "Logging & Tracing",
    "Modernization & Migration",
    "Monitoring",
    "Networking",
    "Observability",
    "OpenShift Optional",
    "Security",
    "Storage",
    "Streaming & Messaging",
    "Virtualization",
];

pub fn check_package(package: &Package, _: &Options, findings: &mut Vec<Finding>) {
    if let Some(icon) = &package.icon
        && package.format == Format::Fbc
        && decode_base64(&icon.base64data).is_err()
    {
        let message = format!(
            "the icon of {} is not base64, so opm refuses the catalog",
            package.name
        );
        let finding = Finding::error(Code::InvalidMetadata, message)
            .help("encode the image again, or remove the icon");
        findings.push(finding.at(package.origin.at("/icon/base64data")));
    }
}

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    if check.options.notes {
        check_fields(check, csv);
        check_annotations(check, csv);
        check_examples(check, csv);
    }
}

/// `problem` follows the name of the bundle in the message.
fn note(check: &mut BundleCheck, pointer: &str, problem: &str, help: &str) {
    if !check.csv_has_wrong_type_in(pointer) {
        let message = format!("{} {problem}", check.bundle.name);
        check.report_in_csv(
            pointer,
            Finding::note(Code::Presentation, message).help(help),
        );
    }
}

fn check_fields(check: &mut BundleCheck, csv: &Csv) {
    let spec = &csv.spec;
    if spec.display_name.is_empty() {
        note(
            check,
            "/spec/displayName",
            "has no display name",
            "set spec.displayName",
        );
    }
    if spec.provider.name.is_empty() {
        note(
            check,
            "/spec/provider",
            "names no provider",
            "set spec.provider.name",
        );
    }
    let mut maintainers = located("/spec/maintainers", &spec.maintainers);
    if let Some((pointer, _)) =
        maintainers.find(|(_, who)| who.name.is_empty() || !who.email.contains('@'))
    {
        let problem = "has a maintainer without a name or an email address";
        note(check, &pointer, problem, "give both");
    }
    let mut links = located("/spec/links", &spec.links);
    if let Some((pointer, _)) =
        links.find(|(_, link)| link.name.is_empty() || !link.url.contains("://"))
    {
        note(
            check,
            &pointer,
            "has a link without a name or a whole URL",
            "give both",
        );
    }
    if !matches!(&spec.icon[..], [icon] if is_usable(icon)) {
        let help = "give one GIF, JPEG, PNG or SVG, with its mediatype";
        note(check, "/spec/icon", "does not have one usable icon", help);
    }
    if let Some((pointer, _)) = csv.owned_crds().find(|(_, crd)| crd.description.is_empty()) {
        note(
            check,
            &pointer,
            "does not describe a CRD that it owns",
            "add `description`",
        );
    }
}

fn is_usable(icon: &Icon) -> bool {
    !icon.base64data.is_empty() && ICON_TYPES.contains(&&*icon.mediatype)
}

fn check_annotations(check: &mut BundleCheck, csv: &Csv) {
    if csv
        .annotation("capabilities")
        .is_some_and(|level| !CAPABILITIES.contains(&level))
    {
        let pointer = "/metadata/annotations/capabilities";
        let help =
            "use Basic Install, Seamless Upgrades, Full Lifecycle, Deep Insights or Auto Pilot";
        note(check, pointer, "has an unknown capability level", help);
    }
    let mut categories = csv
        .annotation("categories")
        .unwrap_or("")
        .split(',')
        .map(str::trim);
    if let Some(odd) = categories.find(|name| !name.is_empty() && !CATEGORIES.contains(name)) {
        let pointer = "/metadata/annotations/categories";
        let problem = format!("has the unknown category {odd:?}");
        note(
            check,
            pointer,
            &problem,
            "use one of OperatorHub's categories",
        );
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Example {
    api_version: String,
    kind: String,
}

fn check_examples(check: &mut BundleCheck, csv: &Csv) {
    const PLACE: &str = "/metadata/annotations/alm-examples";
    let usual = csv.annotation(csv::EXAMPLES);
    let old = csv.annotation(csv::OLD_EXAMPLES);
    if usual.is_some() && old.is_some() {
        note(
            check,
            PLACE,
            "has both alm-examples and olm.examples",
            "keep alm-examples",
        );
    }
    // Another rule reports an annotation that is not a JSON list.
    let examples = match json::parse::<Vec<Example>>(usual.or(old).unwrap_or("[]")) {
        Ok(examples) if !examples.has_wrong_type("") => examples.value,
        _ => return,
    };
    let shown: Vec<&String> = examples.iter().map(|example| &example.kind).collect();
    let mut owned: Vec<&String> = csv.spec.crds.owned.iter().map(|crd| &crd.kind).collect();
    owned.extend(
        csv.spec
            .api_services
            .owned
            .iter()
            .map(|service| &service.kind),
    );
    if let Some(kind) = shown.iter().find(|kind| !owned.contains(kind)) {
        let problem = format!("shows an example of {kind}, which it does not own");
        note(
            check,
            PLACE,
            &problem,
            "own that API, or remove the example",
        );
    }
    let is_provided = |example: &Example| {
        let api = Gvk::of_object(&example.api_version, &example.kind);
        check
            .bundle
            .provided_apis()
            .any(|provided| *provided == api)
    };
    let mut of_owned_kinds = examples
        .iter()
        .filter(|example| owned.contains(&&example.kind));
    if let Some(example) = of_owned_kinds.find(|example| !is_provided(example)) {
        let problem = format!(
            "shows an example of {} with the apiVersion {:?}, which it does not provide",
            example.kind, example.api_version
        );
        note(
            check,
            PLACE,
            &problem,
            "give the example the group and a version of its CRD",
        );
    }
    if let Some(kind) = owned.iter().find(|kind| !shown.contains(kind)) {
        let problem = format!("has no example of {kind}");
        note(
            check,
            PLACE,
            &problem,
            "add one to the alm-examples annotation",
        );
    }
}
