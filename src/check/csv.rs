//! The CSV's own fields and annotations.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::BundleCheck;
use crate::{
    catalog::{from_csv, property::Written},
    finding::{Code, Finding},
    json::{self, located, pointer_segment},
    kube::{Csv, csv},
    wording,
};

/// The annotations that OLM reads or writes.
const ANNOTATIONS: [&str; 6] = [
    csv::SKIP_RANGE,
    "olm.operatorGroup",
    csv::OPERATOR_NAMESPACE,
    "olm.targetNamespaces",
    "olm.providedAPIs",
    csv::PROPERTIES,
];

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    wrong_types(check);
    api_version(check, csv);
    install_modes(check, csv);
    misspelt_annotations(check, csv);
    misspelt_spec_keys(check, csv);
    miscased_spec_keys(check);
    misplaced_skip_range(check, csv);
    json_annotations(check, csv);
    annotated_properties(check, csv);
}

/// OLM decodes a CSV into Go types. One value of the wrong type fails the install, and makes the
/// package server drop the channel.
fn wrong_types(check: &mut BundleCheck) {
    for fault in check.decoded_csv.into_iter().flat_map(|csv| &csv.faults) {
        let finding = from_csv::wrong_type(&check.bundle.name, fault);
        check.report_in_csv(&fault.pointer, finding);
    }
}

fn api_version(check: &mut BundleCheck, csv: &Csv) {
    let name = &check.bundle.name;
    match csv.api_version.as_str() {
        csv::API_VERSION => {}
        _ if check.csv_has_wrong_type_in("/apiVersion") => {}
        "" => {
            let message =
                format!("the CSV of {name} has no apiVersion, so OLM cannot plan its install");
            let help = format!("add `apiVersion: {}`", csv::API_VERSION);
            check.report_in_csv(
                "/kind",
                Finding::error(Code::InvalidCsv, message).help(help),
            );
        }
        other => {
            let message = format!(
                "the CSV of {name} has the apiVersion {other}, which only lenient tools accept"
            );
            let help = format!("write {}", csv::API_VERSION);
            let finding = Finding::warning(Code::InvalidCsv, message).help(help);
            check.report_in_csv("/apiVersion", finding);
        }
    }
}

/// Checks the CSV as the API server does when OLM creates it, and the RBAC that OLM makes of it.
pub fn check_as_object(check: &mut BundleCheck, csv: &Csv) {
    // The metadata that stands in for a CSV lacks most of what is judged here.
    if check.bundle.csv().is_some() {
        let refusals = check.api_server().csv(csv, check.options.target.olm);
        check.report_refusals("", "the CSV", Code::InvalidCsv, refusals);
    }
}

fn install_modes(check: &mut BundleCheck, csv: &Csv) {
    const PLACE: &str = "/spec/installModes";
    const KNOWN: [&str; 4] = [
        "OwnNamespace",
        "SingleNamespace",
        "MultiNamespace",
        "AllNamespaces",
    ];
    let name = &check.bundle.name;
    let modes = &csv.spec.install_modes;
    // The metadata that stands in for a CSV may leave the modes out.
    let are_stated = check.bundle.csv().is_some() || !modes.is_empty();
    if !are_stated || check.csv_has_wrong_type_in(PLACE) {
        return;
    }
    let mut seen = HashSet::new();
    for (pointer, mode) in located(PLACE, modes) {
        let kind = &mode.name;
        let finding = if !seen.insert(kind) {
            let message = format!(
                "{name} lists the install mode {kind} twice, so it fails in every OperatorGroup"
            );
            check
                .only_for_v0(Finding::error(Code::UnsupportedInstallMode, message).help("keep one"))
        } else if mode.supported && !KNOWN.contains(&&**kind) {
            let message = format!(
                "OLM ignores the install mode {kind:?} of {name}{}",
                wording::hint(kind, KNOWN)
            );
            Finding::warning(Code::MisspeltKey, message)
                .help(format!("write {}", wording::alternatives(&KNOWN)))
        } else {
            continue;
        };
        check.report_in_csv(pointer + "/type", finding);
    }
    if !csv.install_modes().iter().any(|mode| KNOWN.contains(mode)) {
        let message =
            format!("{name} supports no install mode, so it fails in every OperatorGroup");
        let help =
            "add to spec.installModes, for example `- {type: AllNamespaces, supported: true}`";
        let finding = Finding::error(Code::UnsupportedInstallMode, message).help(help);
        check.report_in_csv(PLACE, finding);
    }
}

/// Whether one slip of the fingers, or the case of its letters, sets `written` apart from `meant`.
fn is_near(written: &str, meant: &str) -> bool {
    written != meant
        && written.len().abs_diff(meant.len()) <= 1
        && strsim::osa_distance(&written.to_lowercase(), &meant.to_lowercase()) <= 1
}

/// The keys of the mapping at `place` that OLM has no field for.
fn unknown_keys<'a>(check: &BundleCheck<'a>, place: &str) -> Vec<&'a str> {
    let pointers = check
        .decoded_csv
        .into_iter()
        .flat_map(|csv| &csv.unknown_keys);
    pointers
        .filter_map(|key| key.pointer.rsplit_once('/'))
        .filter(|(parent, _)| parent.eq_ignore_ascii_case(place))
        .map(|(_, key)| key)
        .collect()
}

fn report_misspelt(check: &mut BundleCheck, place: &str, written: &str, meant: &str) {
    let name = &check.bundle.name;
    let message = format!("OLM ignores `{written}` in {name}; did you mean {meant}?");
    let finding = Finding::warning(Code::MisspeltKey, message).help(format!("write {meant}"));
    check.report_in_csv(format!("{place}/{}", pointer_segment(written)), finding);
}

fn misspelt_annotations(check: &mut BundleCheck, csv: &Csv) {
    for (written, _) in csv.metadata.annotations.iter().flatten() {
        let is_meant =
            |meant: &&str| is_near(written, meant) || meant.strip_prefix("olm.") == Some(written);
        if let Some(meant) = ANNOTATIONS.into_iter().find(is_meant)
            && csv.annotation(meant).is_none()
        {
            report_misspelt(
                check,
                "/metadata/annotations",
                written,
                &format!("`{meant}`"),
            );
        }
    }
}

fn misspelt_spec_keys(check: &mut BundleCheck, csv: &Csv) {
    let spec = &csv.spec;
    let keys_and_absence = [
        ("replaces", spec.replaces.is_empty()),
        ("skips", spec.skips.is_empty()),
        ("minKubeVersion", spec.min_kube_version.is_none()),
        ("relatedImages", spec.related_images.is_empty()),
        ("installModes", spec.install_modes.is_empty()),
        ("customresourcedefinitions", spec.crds.is_empty()),
        ("apiservicedefinitions", spec.api_services.is_empty()),
        ("webhookdefinitions", spec.webhooks.is_empty()),
    ];
    for written in unknown_keys(check, "/spec") {
        for (meant, is_absent) in keys_and_absence {
            if is_absent && is_near(written, meant) {
                report_misspelt(check, "/spec", written, &format!("`{meant}`"));
            }
        }
    }
}

fn miscased_spec_keys(check: &mut BundleCheck) {
    let Some(decoded) = check.decoded_csv else {
        return;
    };
    for pointer in &decoded.miscased_keys {
        if let Some(meant) = from_csv::exact_key(pointer) {
            let written = pointer.trim_start_matches("/spec/");
            let name = &check.bundle.name;
            let message =
                format!("a catalog ignores `{written}` in {name}; did you mean `{meant}`?");
            let finding =
                Finding::warning(Code::MisspeltKey, message).help(format!("write `{meant}`"));
            check.report_in_csv(pointer, finding);
        }
    }
}

/// A skipRange is an annotation, and people put it in each of the places that look alike.
fn misplaced_skip_range(check: &mut BundleCheck, csv: &Csv) {
    if csv.annotation(csv::SKIP_RANGE).is_some() {
        return;
    }
    let labels = csv.metadata.labels.iter().flatten();
    let places = [
        ("/spec", unknown_keys(check, "/spec")),
        (
            "/spec/annotations",
            csv.spec.annotations.keys().map(String::as_str).collect(),
        ),
        ("/metadata", unknown_keys(check, "/metadata")),
        (
            "/metadata/labels",
            labels.map(|(key, _)| key.as_str()).collect(),
        ),
    ];
    let is_skip_range = |key: &&str| {
        key.trim_start_matches("olm.")
            .eq_ignore_ascii_case("skipRange")
    };
    for (place, keys) in places {
        if let Some(written) = keys.into_iter().find(is_skip_range) {
            let meant = "the annotation `olm.skipRange`, under metadata.annotations";
            report_misspelt(check, place, written, meant);
        }
    }
}

fn json_annotations(check: &mut BundleCheck, csv: &Csv) {
    for (key, effect) in [
        (csv::EXAMPLES, "consoles show no examples"),
        (csv::OLD_EXAMPLES, "consoles show no examples"),
        (csv::PROPERTIES, "its properties are ignored"),
    ] {
        let Some(text) = csv
            .annotation(key)
            .map(str::trim)
            .filter(|text| !text.is_empty())
        else {
            continue;
        };
        if let Err(error) = serde_json::from_str::<Vec<IgnoredAny>>(text) {
            let name = &check.bundle.name;
            let message = format!("the {key} annotation of {name} is not a JSON list, so {effect}");
            let finding = Finding::warning(Code::InvalidAnnotation, message)
                .help(format!("correct it: {error}"));
            check.report_in_csv(format!("/metadata/annotations/{key}"), finding);
        }
    }
}

fn annotated_properties(check: &mut BundleCheck, csv: &Csv) {
    let annotation = csv.annotation(csv::PROPERTIES);
    let Some(Ok(list)) = annotation.map(json::parse::<Vec<Written>>) else {
        return;
    };
    // An annotation that is no list at all is reported with the other JSON annotations.
    for fault in list.faults.iter().filter(|fault| !fault.pointer.is_empty()) {
        let name = &check.bundle.name;
        let message = format!(
            "a property in the olm.properties annotation of {name} is ignored: item {fault}"
        );
        let finding = Finding::warning(Code::InvalidAnnotation, message).help(fault.help());
        check.report_in_csv("/metadata/annotations/olm.properties", finding);
    }
}
