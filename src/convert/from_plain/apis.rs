//! The input's CRDs become the CSV's owned APIs, and resources of those kinds become its examples.

use serde_json::{Value, json};

use super::{Fate, Input, base::Base};
use crate::{
    json::edit,
    kube::{Crd, kinds},
};

#[derive(Default)]
pub struct Apis {
    /// A description of each version that a CRD serves.
    pub owned: Vec<Value>,
    pub examples: Vec<Value>,
}

pub fn take(input: &mut Input, base: &Base) -> Apis {
    let mut apis = Apis::default();
    for index in input.of_kind(&[kinds::CRD]) {
        input.set_fate(index, Fate::OwnedCrd);
        // The CRD stays in the bundle, so its faults are reported when the bundle is checked.
        let manifest = input.items[index].manifest.clone();
        let crd = &manifest.as_crd().value;
        apis.owned.extend(descriptions(manifest.name(), crd, base));
        apis.examples.extend(take_examples(input, crd));
    }
    apis
}

fn descriptions(name: &str, crd: &Crd, base: &Base) -> Vec<Value> {
    let kind = &crd.spec.names.kind;
    let describe = |version: &str| match base.owned_crd(name, version) {
        Some(described) => described.clone(),
        None => json!({"name": name, "version": version, "kind": kind, "displayName": kind}),
    };
    crd.versions()
        .iter()
        .filter(|version| version.served)
        .map(|version| describe(&version.name))
        .collect()
}

fn take_examples(input: &mut Input, crd: &Crd) -> Vec<Value> {
    let mut examples = Vec::new();
    for index in input.of_kind(&[&crd.spec.names.kind]) {
        let item = &input.items[index];
        let group = item.manifest.api_version().split('/').next();
        if group == Some(&crd.spec.group) {
            let mut example = item.edited.clone();
            edit::mapping_at(&mut example, &["metadata"]).shift_remove("namespace");
            examples.push(example);
            input.set_fate(index, Fate::Example);
        }
    }
    examples
}
