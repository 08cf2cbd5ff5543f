//! Drops schema descriptions from the CRDs of bundles that are too large to install inline.

use std::collections::HashMap;

use super::schema;
use crate::catalog::{Code, Finding, Json, Package, suggest};

pub fn slim(package: &mut Package, findings: &mut Vec<Finding>) {
    let mut slimmed: HashMap<blake3::Hash, Json> = HashMap::new();
    for bundle in package
        .bundles
        .iter_mut()
        .filter(|bundle| !bundle.fits_install_plan())
    {
        let before = bundle.install_plan_size();
        for crd in bundle
            .manifests
            .iter_mut()
            .filter(|manifest| manifest.is_crd())
        {
            crd.json = slimmed
                .entry(crd.json.digest())
                .or_insert_with(|| without_descriptions(&crd.json))
                .clone();
        }
        let sizes = format!(
            "from {} to {}",
            suggest::size(before),
            suggest::size(bundle.install_plan_size())
        );
        let verdict = if bundle.fits_install_plan() {
            "so it fits now"
        } else {
            "which is still too large"
        };
        let message = format!(
            "without schema descriptions, {} goes {sizes}, {verdict}",
            bundle.name
        );
        let finding = Finding::note(Code::Slimmed, message)
            .help("`kubectl explain` will show no text for its fields");
        findings.push(
            finding
                .at(crate::catalog::Origin::file(bundle.origin.file.clone()))
                .in_bundle(&bundle.name),
        );
    }
}

fn without_descriptions(crd: &Json) -> Json {
    let mut crd = crd.to_value();
    for root in schema::roots(&mut crd) {
        schema::visit(root, &mut |schema| drop(schema.shift_remove("description")));
    }
    Json::from(&crd)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keeps_what_is_only_named_description() {
        let crd = |text: Option<&str>| {
            let mut field = json!({"type": "object", "default": {"description": "kept"}});
            text.into_iter()
                .for_each(|text| field["description"] = text.into());
            let schema =
                json!({"properties": {"description": field, "properties": {"items": field}}});
            Json::from(&json!({"spec": {"versions": [{"schema": {"openAPIV3Schema": schema}}]}}))
        };
        assert_eq!(without_descriptions(&crd(Some("dropped"))), crd(None));
    }
}
