//! How an operator presents itself, and good practice. Nothing here stops an install.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Options, Subject, grants};
use crate::catalog::{Code, Finding, Format, Package, ValueExt, crd};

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

pub fn check_package(package: &Package, options: &Options, findings: &mut Vec<Finding>) {
    if package.format == Format::Fbc
        && package
            .icon
            .as_ref()
            .is_some_and(|icon| BASE64_STANDARD.decode(&icon.base64data).is_err())
    {
        let finding = Finding::error(
            Code::InvalidMetadata,
            format!(
                "the icon of {} is not base64, so opm refuses the catalog",
                package.name
            ),
        );
        findings.push(
            finding
                .help("encode the image again, or remove the icon")
                .at(package.origin.at("/icon/base64data")),
        );
    }
    let is_usual = |name: &str| {
        ["candidate", "fast", "stable"]
            .iter()
            .any(|tier| name.starts_with(tier))
    };
    for channel in package
        .channels
        .iter()
        .filter(|channel| options.notes && !is_usual(&channel.name))
    {
        let finding = Finding::note(
            Code::GoodPractice,
            format!(
                "the name of channel {} does not say how stable it is",
                channel.name
            ),
        );
        findings.push(
            finding
                .help("start it with candidate, fast or stable")
                .at(channel.origin.clone()),
        );
    }
}

/// Code, place in the CSV, problem, and what to do.
type Note = (Code, String, String, &'static str);

pub fn check(subject: &mut Subject) {
    if subject.options.notes {
        for (code, pointer, problem, help) in
            [presentation(subject), examples(subject), practice(subject)].concat()
        {
            subject.report_in_csv(
                Finding::note(code, format!("{} {problem}", subject.bundle.name)),
                help,
                pointer,
            );
        }
    }
}

fn presentation(subject: &Subject) -> Vec<Note> {
    let (spec, annotations, mut notes) = (
        &subject.csv["spec"],
        &subject.csv["metadata"]["annotations"],
        Vec::new(),
    );
    let mut note = |pointer: &str, problem: &str, help| {
        notes.push((
            Code::Presentation,
            pointer.to_owned(),
            problem.to_owned(),
            help,
        ))
    };
    if spec["displayName"].text().is_empty() {
        note(
            "/spec/displayName",
            "has no display name",
            "set spec.displayName",
        );
    }
    if spec["provider"]["name"].text().is_empty() {
        note(
            "/spec/provider",
            "names no provider",
            "set spec.provider.name",
        );
    }
    if let Some((pointer, _)) = subject
        .list("/spec/maintainers")
        .find(|(_, who)| who["name"].text().is_empty() || !who["email"].text().contains('@'))
    {
        note(
            &pointer,
            "has a maintainer without a name or an email address",
            "give both",
        );
    }
    if let Some((pointer, _)) = subject
        .list("/spec/links")
        .find(|(_, link)| link["name"].text().is_empty() || !link["url"].text().contains("://"))
    {
        note(
            &pointer,
            "has a link without a name or a whole URL",
            "give both",
        );
    }
    let is_usable = |icon: &Value| {
        !icon["base64data"].text().is_empty()
            && ["image/gif", "image/jpeg", "image/png", "image/svg+xml"]
                .contains(&icon["mediatype"].text())
    };
    if !matches!(spec["icon"].items(), [icon] if is_usable(icon)) {
        note(
            "/spec/icon",
            "does not have one usable icon",
            "give one GIF, JPEG, PNG or SVG, with its mediatype",
        );
    }
    if annotations["capabilities"]
        .as_str()
        .is_some_and(|level| !CAPABILITIES.contains(&level))
    {
        note(
            "/metadata/annotations/capabilities",
            "has an unknown capability level",
            "use Basic Install, Seamless Upgrades, Full Lifecycle, Deep Insights or Auto Pilot",
        );
    }
    if let Some(odd) = annotations["categories"]
        .text()
        .split(',')
        .map(str::trim)
        .find(|name| !name.is_empty() && !CATEGORIES.contains(name))
    {
        note(
            "/metadata/annotations/categories",
            &format!("has the unknown category {odd:?}"),
            "use one of OperatorHub's categories",
        );
    }
    if let Some((pointer, _)) = subject
        .list("/spec/customresourcedefinitions/owned")
        .find(|(_, api)| api["description"].text().is_empty())
    {
        note(
            &pointer,
            "does not describe a CRD that it owns",
            "add `description`",
        );
    }
    notes
}

fn examples(subject: &Subject) -> Vec<Note> {
    let annotations = &subject.csv["metadata"]["annotations"];
    let note = |problem: String, help| {
        (
            Code::Presentation,
            "/metadata/annotations/alm-examples".to_owned(),
            problem,
            help,
        )
    };
    let (usual, old) = (
        annotations["alm-examples"].as_str(),
        annotations["olm.examples"].as_str(),
    );
    let shown: Value = serde_json::from_str(usual.or(old).unwrap_or("[]")).unwrap_or_default();
    let owned = subject
        .list("/spec/customresourcedefinitions/owned")
        .chain(subject.list("/spec/apiservicedefinitions/owned"));
    let owned: Vec<&str> = owned.map(|(_, api)| api["kind"].text()).collect();
    let kinds: Vec<&str> = shown
        .items()
        .iter()
        .map(|example| example["kind"].text())
        .collect();
    let lacking = owned
        .iter()
        .find(|kind| !kinds.contains(kind))
        .filter(|_| shown.is_array());
    [
        usual.and(old).map(|_| {
            note(
                "has both alm-examples and olm.examples".to_owned(),
                "keep alm-examples",
            )
        }),
        kinds.iter().find(|kind| !owned.contains(kind)).map(|kind| {
            note(
                format!("shows an example of {kind}, which it does not own"),
                "own that API, or remove the example",
            )
        }),
        lacking.map(|kind| {
            note(
                format!("has no example of {kind}"),
                "add one to the alm-examples annotation",
            )
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn practice(subject: &Subject) -> Vec<Note> {
    let (bundle, mut notes) = (subject.bundle, Vec::new());
    let mut note = |pointer: &str, problem: &str, help| {
        notes.push((
            Code::GoodPractice,
            pointer.to_owned(),
            problem.to_owned(),
            help,
        ))
    };
    if subject.csv["spec"]["minKubeVersion"].is_null() {
        note(
            "/spec",
            "states no minKubeVersion",
            "set it to the oldest Kubernetes that the operator is tested on",
        );
    }
    if !subject.csv["metadata"]["annotations"]["olm.properties"].is_null() {
        note(
            "/metadata/annotations/olm.properties",
            "declares properties in an annotation",
            "move them to metadata/properties.yaml",
        );
    }
    if bundle.release.is_empty() && !bundle.name.ends_with(&format!(".v{}", bundle.version)) {
        note(
            "/metadata/name",
            "is not named <name>.v<version>",
            "follow that form in later versions",
        );
    }
    if let Some((pointer, _)) = subject
        .containers()
        .iter()
        .find(|(_, container)| container["resources"]["requests"].is_null())
    {
        note(
            pointer,
            "has a container that requests no resources",
            "set resources.requests, which quotas require",
        );
    }
    for (group, resource, problem, help) in [
        (
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            "may create CRDs itself",
            "put its CRDs in the bundle, so that OLM can upgrade them safely",
        ),
        (
            "policy",
            "poddisruptionbudgets",
            "may write disruption budgets",
            "make sure that none of them can block a node drain",
        ),
    ] {
        let may_create = |permission: &Value| {
            permission["rules"]
                .items()
                .iter()
                .any(|rule| grants(rule, group, resource, &["create"]))
        };
        if let Some((pointer, _)) = subject
            .permissions()
            .find(|(_, permission)| may_create(permission))
        {
            note(&pointer, problem, help);
        }
    }
    let is_capped = bundle
        .properties
        .iter()
        .any(|found| found.kind == "olm.maxOpenShiftVersion");
    if !is_capped
        && subject
            .crds()
            .any(|definition| definition.outline()["apiVersion"] == crd::V1BETA1)
    {
        note(
            "/metadata/name",
            "uses a removed API and does not hold back OpenShift upgrades",
            "add the property olm.maxOpenShiftVersion: \"4.8\"",
        );
    }
    notes
}
