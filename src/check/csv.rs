//! The CSV's own fields and annotations.

use serde_json::Value;

use super::Subject;
use crate::catalog::{Code, Finding, ValueExt, csv, pointer_segment};

const ANNOTATIONS: [&str; 6] = [
    "olm.skipRange",
    "olm.operatorGroup",
    "olm.operatorNamespace",
    "olm.targetNamespaces",
    "olm.providedAPIs",
    "olm.properties",
];
const SPEC_KEYS: [&str; 8] = [
    "replaces",
    "skips",
    "minKubeVersion",
    "relatedImages",
    "installModes",
    "customresourcedefinitions",
    "apiservicedefinitions",
    "webhookdefinitions",
];

pub fn check(subject: &mut Subject) {
    let name = &subject.bundle.name;
    match subject.csv["apiVersion"].text() {
        csv::API_VERSION => {}
        "" => {
            let finding = Finding::error(
                Code::InvalidCsv,
                format!("the CSV of {name} has no apiVersion, so OLM cannot plan its install"),
            );
            subject.report_in_csv(
                finding,
                format!("add `apiVersion: {}`", csv::API_VERSION),
                "/kind",
            );
        }
        other => {
            let finding = Finding::warning(
                Code::InvalidCsv,
                format!(
                    "the CSV of {name} has the apiVersion {other}, which only lenient tools accept"
                ),
            );
            subject.report_in_csv(
                finding,
                format!("write {}", csv::API_VERSION),
                "/apiVersion",
            );
        }
    }
    let modes = subject.csv["spec"]["installModes"].items();
    // Metadata may be partial, and a mode of the wrong type has a finding of its own.
    let is_stated = (subject.bundle.csv().is_some() || !modes.is_empty())
        && modes.iter().all(|mode| !mode["supported"].is_string());
    if is_stated && csv::install_modes(subject.csv).is_empty() {
        let finding = Finding::error(
            Code::UnsupportedInstallMode,
            format!("{name} supports no install mode, so it fails in every OperatorGroup"),
        );
        subject.report_in_csv(
            finding,
            "add to spec.installModes, for example `- {type: AllNamespaces, supported: true}`",
            "/spec/installModes",
        );
    }
    misspelt_keys(subject);
    json_annotations(subject);
}

fn keys(value: &Value) -> impl Iterator<Item = &String> {
    value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
}

fn misspelt_keys(subject: &mut Subject) {
    let (name, csv) = (&subject.bundle.name, subject.csv);
    let is_near = |written: &str, meant: &str| {
        written != meant
            && written.len().abs_diff(meant.len()) <= 1
            && strsim::osa_distance(&written.to_lowercase(), &meant.to_lowercase()) <= 1
    };
    let mut found = Vec::new();
    let annotations = &csv["metadata"]["annotations"];
    for written in keys(annotations) {
        let meant = ANNOTATIONS
            .into_iter()
            .find(|meant| is_near(written, meant) || meant.strip_prefix("olm.") == Some(written));
        found.extend(
            meant
                .filter(|meant| annotations[meant].is_null())
                .map(|meant| ("/metadata/annotations", written, format!("`{meant}`"))),
        );
    }
    for written in keys(&csv["spec"]) {
        // Go matches a field in any case.
        let meant = SPEC_KEYS.into_iter().find(|meant| {
            is_near(written, meant)
                && !written.eq_ignore_ascii_case(meant)
                && csv["spec"][meant].is_null()
        });
        found.extend(meant.map(|meant| ("/spec", written, format!("`{meant}`"))));
    }
    for place in [
        "/spec",
        "/spec/annotations",
        "/metadata",
        "/metadata/labels",
    ]
    .into_iter()
    .filter(|_| annotations[ANNOTATIONS[0]].is_null())
    {
        let misplaced = csv.pointer(place).into_iter().flat_map(keys).find(|key| {
            key.trim_start_matches("olm.")
                .eq_ignore_ascii_case("skipRange")
        });
        found.extend(misplaced.map(|written| {
            (
                place,
                written,
                "the annotation `olm.skipRange`, under metadata.annotations".to_owned(),
            )
        }));
    }
    for (place, written, meant) in found {
        let finding = Finding::warning(
            Code::MisspeltKey,
            format!("OLM ignores `{written}` in {name}; did you mean {meant}?"),
        );
        subject.report_in_csv(
            finding,
            format!("write {meant}"),
            format!("{place}/{}", pointer_segment(written)),
        );
    }
}

fn json_annotations(subject: &mut Subject) {
    let name = &subject.bundle.name;
    for (key, effect) in [
        ("alm-examples", "consoles show no examples"),
        ("olm.examples", "consoles show no examples"),
        ("olm.properties", "its properties are ignored"),
    ] {
        let text = subject.csv["metadata"]["annotations"][key].text().trim();
        if let Some(error) = serde_json::from_str::<Vec<serde::de::IgnoredAny>>(text)
            .err()
            .filter(|_| !text.is_empty())
        {
            let finding = Finding::warning(
                Code::InvalidAnnotation,
                format!("the {key} annotation of {name} is not a JSON list, so {effect}"),
            );
            subject.report_in_csv(
                finding,
                format!("correct it: {error}"),
                format!("/metadata/annotations/{key}"),
            );
        }
    }
}
