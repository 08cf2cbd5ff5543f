//! The marks by which OLM tells a copied CSV from an installed one. It never starts a copy, and says nothing.

use super::BundleCheck;
use crate::{
    finding::{Code, Finding, Severity},
    kube::{Csv, csv::OPERATOR_NAMESPACE},
};

const COPIED_FROM: &str = "olm.copiedFrom";

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    let name = &check.bundle.name;
    let mut labels = csv.metadata.labels.iter();
    if labels.any(|all| all.contains_key(COPIED_FROM)) {
        let message = format!(
            "{name} has the label {COPIED_FROM}, so OLM takes it for a copy and never starts it"
        );
        let finding = Finding::error(Code::TakenForCopy, message).help("remove the label");
        check.report_in_csv(format!("/metadata/labels/{COPIED_FROM}"), finding);
    }
    if let Some(namespace) = csv.annotation(OPERATOR_NAMESPACE) {
        let severity = match namespace == csv.default_namespace(&check.package.name) {
            true => Severity::Warning,
            false => Severity::Error,
        };
        let message = format!(
            "{name} has the annotation {OPERATOR_NAMESPACE}, so in any namespace but {namespace:?} OLM takes it for a copy and never starts it"
        );
        let finding = Finding::new(severity, Code::TakenForCopy, message)
            .help("remove the annotation, which OLM sets by itself");
        check.report_in_csv(
            format!("/metadata/annotations/{OPERATOR_NAMESPACE}"),
            finding,
        );
    }
}
