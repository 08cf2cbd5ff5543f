//! Rewrites objects to the API versions that one Kubernetes release serves.

mod crd_to_v1;
mod crd_to_v1beta1;
mod disruption_budget;
mod keywords;
mod structural;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    catalog::Bundle,
    finding::{Code, Finding},
    json::{self, Json, edit},
    kube::{KubeVersion, Manifest, api_group, crd, release},
    wording,
};

/// What a conversion had to give up. Each phrase completes "the object loses ...".
type Losses = BTreeSet<String>;

/// Converts objects for one release. An object whose API version that release serves stays as it is.
pub struct Converter {
    target: KubeVersion,
    /// The versions of a package share most of their files, so each text is converted once.
    converted: HashMap<blake3::Hash, (Json, Losses)>,
}

impl Converter {
    pub fn new(target: KubeVersion) -> Self {
        Self {
            target,
            converted: HashMap::new(),
        }
    }

    /// Converts the bundle's manifests, and adds a warning for each one that loses something.
    pub fn bundle(&mut self, bundle: &mut Bundle, findings: &mut Vec<Finding>) {
        for warning in self.manifests(&mut bundle.manifests) {
            findings.push(warning.in_bundle(&bundle.name));
        }
    }

    /// Converts the manifests, and returns a warning for each one that loses something.
    pub fn manifests<'a>(
        &mut self,
        manifests: impl IntoIterator<Item = &'a mut Manifest>,
    ) -> Vec<Finding> {
        let manifests = manifests.into_iter();
        manifests
            .filter_map(|manifest| self.manifest(manifest))
            .collect()
    }

    fn manifest(&mut self, manifest: &mut Manifest) -> Option<Finding> {
        let wanted = wanted_api_version(manifest, self.target)?;
        let (json, losses) = self
            .converted
            .entry(manifest.json.digest())
            .or_insert_with(|| convert(manifest, wanted, self.target));
        let warning = (!losses.is_empty()).then(|| loss_warning(manifest, wanted, losses));
        manifest.json = json.clone();
        warning
    }
}

/// The first API version among `objects` that Kubernetes has removed, and the release that did so.
pub fn first_removed(objects: &[Manifest]) -> Option<(&str, KubeVersion)> {
    objects.iter().find_map(|object| {
        let stated = object.api_version();
        let lifetime = object.lifetime()?;
        Some((stated, lifetime.removed?))
    })
}

/// The newest API version that `target` serves, if the manifest has to be converted to it.
fn wanted_api_version(manifest: &Manifest, target: KubeVersion) -> Option<&'static str> {
    let stated = manifest.api_version();
    let known = || release::lifetimes(manifest.kind());
    // A custom resource may have the same kind as a built-in one, but it has another group.
    let is_custom = api_group(stated).is_some()
        && known().all(|api| api_group(api.api_version) != api_group(stated));
    let is_served = known().any(|api| api.api_version == stated && api.includes(target));
    if is_custom || is_served {
        return None;
    }
    let newest = known().find(|api| api.includes(target))?;
    Some(newest.api_version)
}

fn convert(manifest: &Manifest, wanted: &str, target: KubeVersion) -> (Json, Losses) {
    let mut losses = Losses::new();
    let old = &manifest.json;
    let mut object: Value = match wanted {
        crd::V1 => crd_to_v1::convert(old, &mut losses),
        crd::V1BETA1 if manifest.api_version() == crd::V1 => {
            crd_to_v1beta1::convert(old, target, &mut losses)
        }
        "policy/v1" => disruption_budget::to_v1(old),
        "policy/v1beta1" => disruption_budget::to_v1beta1(old, &mut losses),
        // The other kinds have the same fields in each of their versions.
        _ => old.to_value(),
    };
    edit::set(&mut object, "apiVersion", wanted);
    (Json::from(&object), losses)
}

/// Reads the fields that a conversion writes anew. A value of the wrong type counts as a loss.
fn read<T: DeserializeOwned + Default>(object: &Json, losses: &mut Losses) -> T {
    let decoded = json::decode::<T>(object.text());
    for fault in decoded.faults.iter().filter(|fault| fault.loses_value()) {
        losses.insert(format!("the invalid value at {}", fault.pointer));
    }
    decoded.value
}

fn loss_warning(manifest: &Manifest, wanted: &str, losses: &Losses) -> Finding {
    let message = format!(
        "as {wanted}, the {} {} loses {}",
        manifest.kind(),
        manifest.name(),
        wording::list(losses)
    );
    let help = format!("check that the operator copes, or write it as {wanted} yourself");
    Finding::warning(Code::ConversionLoss, message)
        .help(help)
        .at(manifest.origin.at("/apiVersion"))
}
