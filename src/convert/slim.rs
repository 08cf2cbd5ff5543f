//! Drops schema descriptions from the CRDs of bundles that are too large to install inline.

use std::collections::HashMap;

use super::schema;
use crate::{
    catalog::{Bundle, Package},
    finding::{Code, Finding, Origin},
    json::Json,
    wording,
};

/// Slims each bundle that does not fit an InstallPlan, and adds a note that says whether it fits now.
pub fn slim(package: &mut Package, findings: &mut Vec<Finding>) {
    // The versions of a package share most of their CRDs, so each text is slimmed once.
    let mut slimmed: HashMap<blake3::Hash, Json> = HashMap::new();
    for bundle in &mut package.bundles {
        if bundle.fits_install_plan() {
            continue;
        }
        let size_before = bundle.install_plan_size();
        for manifest in &mut bundle.manifests {
            if manifest.is_crd() {
                let slim_text = slimmed
                    .entry(manifest.json.digest())
                    .or_insert_with(|| without_descriptions(&manifest.json));
                manifest.json = slim_text.clone();
            }
        }
        findings.push(note(bundle, size_before));
    }
}

fn note(bundle: &Bundle, size_before: usize) -> Finding {
    let verdict = if bundle.fits_install_plan() {
        "so it fits now"
    } else {
        "which is still too large"
    };
    let message = format!(
        "without schema descriptions, {} goes from {} to {}, {verdict}",
        bundle.name,
        wording::size(size_before),
        wording::size(bundle.install_plan_size()),
    );
    Finding::note(Code::Slimmed, message)
        .help("`kubectl explain` will show no text for its fields")
        .at(Origin::file(bundle.origin.file.clone()))
        .in_bundle(&bundle.name)
}

fn without_descriptions(crd: &Json) -> Json {
    let mut crd = crd.to_value();
    schema::edit_all(&mut crd, |schema| {
        schema.shift_remove("description");
    });
    Json::from(&crd)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A CRD whose resource has fields that are named like keywords, each described by `field`.
    fn crd(field: &Value) -> Json {
        let schema = json!({"properties": {"description": field, "properties": {"items": field}}});
        Json::from(&json!({"spec": {"versions": [{"schema": {"openAPIV3Schema": schema}}]}}))
    }

    #[test]
    fn keeps_what_is_only_named_description() {
        let described = json!({"description": "dropped", "default": {"description": "kept"}});
        let bare = json!({"default": {"description": "kept"}});
        assert_eq!(without_descriptions(&crd(&described)), crd(&bare));
    }
}
