//! Keys that OLM or the API server drops without a word, so that what they say has no effect.

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    json::{UnknownKey, field_name, is_within},
    kube::{Csv, Manifest},
    wording,
};

/// The parts of a CSV that decide how the operator runs. The rest is only shown.
const ACTIVE_PARTS: [&str; 2] = ["/spec/install", "/spec/webhookdefinitions"];

pub fn check_csv(check: &mut BundleCheck, _: &Csv) {
    if let Some(csv) = check.bundle.csv() {
        report(check, csv, &csv.as_csv().unknown_keys);
    }
}

pub fn report(check: &mut BundleCheck, manifest: &Manifest, keys: &[UnknownKey]) {
    for UnknownKey { pointer, known } in keys {
        let Some((parent, key)) = pointer.rsplit_once('/') else {
            continue;
        };
        let key = field_name(&format!("/{key}"));
        let is_active =
            !manifest.is_csv() || ACTIVE_PARTS.iter().any(|part| is_within(pointer, part));
        // These are meant for other tools, or are what a cluster adds to an object.
        let is_foreign = key.starts_with("x-") && !key.starts_with("x-kubernetes")
            || is_within(pointer, "/status");
        let is_note = !is_active || is_foreign;
        if is_note && !check.options.notes {
            continue;
        }
        // The rule for near misses in a CSV has the better words for these.
        if manifest.is_csv()
            && matches!(parent, "/spec" | "/metadata")
            && check.has_reported(manifest, pointer)
        {
            continue;
        }
        let subject = if manifest.is_csv() {
            format!("the CSV of {}", check.bundle.name)
        } else {
            check.describe(manifest)
        };
        let message = format!(
            "a cluster drops the unknown key `{key}` from {}{subject}",
            place(parent)
        );
        let help = match wording::nearest(&key, known.iter().copied()).first() {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "check its spelling and its indentation, or remove it".to_owned(),
        };
        let make = if is_note {
            Finding::note
        } else {
            Finding::warning
        };
        check.report_in(
            manifest,
            pointer,
            make(Code::MisspeltKey, message).help(help),
        );
    }
}

/// Names the mapping at `pointer` by the last few keys, since the finding also has a line.
fn place(pointer: &str) -> String {
    const KEYS_SHOWN: usize = 3;
    let ends = pointer.rmatch_indices('/').map(|(at, _)| &pointer[at..]);
    let from_keys = ends.filter(|end| !end[1..].starts_with(|c: char| c.is_ascii_digit()));
    let end = from_keys.take(KEYS_SHOWN).last();
    end.map_or_else(String::new, |end| format!("{} in ", field_name(end)))
}
