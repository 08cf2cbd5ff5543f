//! Finds the values of the wrong type in a CSV that bear on an install.
//!
//! Such a value reads as empty, so the install would silently differ from what the CSV means.

use crate::{
    json::{Decoded, Fault, is_within},
    kube::Csv,
};

/// The parts that decide where the operator runs and what it watches, and the name that it runs under.
pub const PLACEMENT_PARTS: &[&str] = &[
    "/metadata/name",
    "/metadata/annotations/operatorframework.io~1suggested-namespace",
    "/spec/installModes",
];

/// The parts that objects are made from, or that say what the bundle must hold and what it needs.
pub const INSTALLED_PARTS: &[&str] = &[INSTALL_SPEC, WEBHOOKS, CRDS, API_SERVICES];

const ANNOTATIONS: &str = "/metadata/annotations";
const INSTALL_SPEC: &str = "/spec/install/spec";
const WEBHOOKS: &str = "/spec/webhookdefinitions";
const CRDS: &str = "/spec/customresourcedefinitions";
const API_SERVICES: &str = "/spec/apiservicedefinitions";

/// The fields in the description of an API that only consoles read.
const DISPLAY_FIELDS: [&str; 6] = [
    "displayName",
    "description",
    "resources",
    "specDescriptors",
    "statusDescriptors",
    "actionDescriptors",
];

/// The first value that is lost at one of these `parts`, above one or below one.
pub fn first_loss<'a>(csv: &'a Decoded<Csv>, parts: &[&str]) -> Option<&'a Fault> {
    csv.faults.iter().find(|fault| {
        let pointer = fault.pointer.as_str();
        let touches = |part: &&str| is_within(pointer, part) || is_within(part, pointer);
        fault.loses_value() && parts.iter().any(touches) && !is_only_displayed(pointer)
    })
}

fn is_only_displayed(pointer: &str) -> bool {
    if !is_within(pointer, CRDS) && !is_within(pointer, API_SERVICES) {
        return false;
    }
    let mut keys = pointer.split('/');
    keys.any(|key| {
        DISPLAY_FIELDS
            .iter()
            .any(|field| field.eq_ignore_ascii_case(key))
    })
}

/// The values that are not text in an installable CSV, but that its objects hold as text.
pub fn turned_into_text(csv: &Decoded<Csv>) -> impl Iterator<Item = &Fault> {
    csv.faults.iter().filter(|fault| {
        let copied = [ANNOTATIONS, INSTALL_SPEC, WEBHOOKS];
        copied.iter().any(|part| is_within(&fault.pointer, part))
    })
}
