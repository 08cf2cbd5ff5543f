//! The properties that opm decodes and that are no dependencies. One wrong type stops the catalog.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::BundleCheck;
use crate::{
    catalog::{
        made_csv::{self, CsvMetadata},
        property::{self, PackageVersion},
    },
    finding::{Code, Finding, Origin},
    json::Fault,
    kube::{Csv, csv},
};

/// The value of an `olm.channel` property.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChannelPriority {
    channel_name: String,
    priority: i64,
}

/// An item of the CSV's `olm.properties` annotation, with its value as it is written.
#[derive(Deserialize)]
struct Annotated<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    value: &'a RawValue,
}

pub fn check(check: &mut BundleCheck) {
    let bundle = check.bundle;
    for stated in &bundle.properties {
        let faults = match stated.kind.as_str() {
            property::PACKAGE => &stated.value.view::<PackageVersion>().faults,
            property::CHANNEL => &stated.value.view::<ChannelPriority>().faults,
            property::CSV_METADATA => &stated.value.view::<CsvMetadata>().faults,
            _ => continue,
        };
        for fault in faults {
            let origin = bundle.origin_of(stated).at(&fault.pointer);
            report(check, &stated.kind, fault, origin);
        }
    }
    if check.options.deep {
        csv_metadata(check);
        if let Some(csv) = check.csv() {
            annotated_numbers(check, csv);
        }
    }
}

fn report(check: &mut BundleCheck, kind: &str, fault: &Fault, origin: Origin) {
    let name = &check.bundle.name;
    let message = format!("opm cannot decode the {kind} property of {name}: {fault}");
    let finding = Finding::fatal_to_opm(Code::InvalidMetadata, message).help(fault.help());
    check.report(finding.at(origin));
}

/// Reports the faults of the metadata that are not reported as faults of the CSV made from it.
fn csv_metadata(check: &mut BundleCheck) {
    let bundle = check.bundle;
    let Some(metadata) = &bundle.csv_metadata else {
        return;
    };
    let made_csv = check.decoded_csv.filter(|_| bundle.csv().is_none());
    for fault in &metadata.view::<CsvMetadata>().faults {
        let place = made_csv::place_in_csv(&fault.pointer);
        let mut reported = made_csv.iter().flat_map(|csv| &csv.faults);
        if !reported.any(|other| Some(&other.pointer) == place.as_ref()) {
            let origin = bundle.origin.at("/properties");
            report(check, property::CSV_METADATA, fault, origin);
        }
    }
}

fn annotated_numbers(check: &mut BundleCheck, csv: &Csv) {
    let text = csv.annotation(csv::PROPERTIES).unwrap_or("[]");
    // Another rule reports an annotation that is no such list.
    for item in serde_json::from_str::<Vec<Annotated>>(text).unwrap_or_default() {
        if let Some(finding) = property::misread_number(&item.kind, item.value.get()) {
            check.report_in_csv("/metadata/annotations/olm.properties", finding);
        }
    }
}
