//! Rewrites objects to the API versions that one Kubernetes release serves.

mod crd_to_v1;
mod crd_to_v1beta1;
mod structural;

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::mapping_at;
use crate::catalog::{
    Bundle, Code, Finding, Json, Manifest, ValueExt, crd,
    kube::{self, KubeVersion},
    suggest,
};

/// What a conversion had to give up, each as a phrase.
type Losses = BTreeSet<String>;

pub struct Converter {
    target: KubeVersion,
    /// Versions of a package share most of their files.
    done: HashMap<blake3::Hash, (Json, Losses)>,
}

impl Converter {
    pub fn new(target: KubeVersion) -> Self {
        Self {
            target,
            done: HashMap::new(),
        }
    }

    pub fn bundle(&mut self, bundle: &mut Bundle, findings: &mut Vec<Finding>) {
        let losses = bundle
            .manifests
            .iter_mut()
            .filter_map(|manifest| self.manifest(manifest));
        findings.extend(losses.map(|finding| finding.in_bundle(&bundle.name)));
    }

    /// Returns the finding about what was lost, if anything was.
    pub fn manifest(&mut self, manifest: &mut Manifest) -> Option<Finding> {
        let (target, kind, stated) = (
            self.target,
            manifest.kind(),
            manifest.outline()["apiVersion"].text(),
        );
        let wanted = kube::lifetimes(kind)
            .find(|known| known.includes(target))?
            .api_version;
        // A custom resource may share a built-in kind's name.
        let group = |api: &'_ str| api.split_once('/').map(|(group, _)| group.to_owned());
        let is_foreign = group(stated).is_some()
            && kube::lifetimes(kind).all(|known| group(known.api_version) != group(stated));
        if is_foreign
            || kube::lifetimes(kind)
                .any(|known| known.api_version == stated && known.includes(target))
        {
            return None;
        }
        let convert = || {
            let (mut object, mut losses) = (manifest.json.to_value(), Losses::new());
            convert(&mut object, wanted, target, &mut losses);
            (Json::from(&object), losses)
        };
        let (json, losses) = self
            .done
            .entry(manifest.json.digest())
            .or_insert_with(convert);
        let message = format!(
            "as {wanted}, the {kind} {} loses {}",
            manifest.name(),
            suggest::list(&*losses)
        );
        manifest.json = json.clone();
        let finding = Finding::warning(Code::ConversionLoss, message).help(format!(
            "check that the operator copes, or write it as {wanted} yourself"
        ));
        (!losses.is_empty()).then(|| finding.at(manifest.origin.at("/apiVersion")))
    }
}

fn convert(object: &mut Value, wanted: &str, target: KubeVersion, losses: &mut Losses) {
    let was_v1 = object["apiVersion"] == crd::V1;
    mapping_at(object, &[]).insert("apiVersion".into(), wanted.into());
    match wanted {
        crd::V1 => crd_to_v1::convert(object, losses),
        crd::V1BETA1 if was_v1 => crd_to_v1beta1::convert(object, target, losses),
        "policy/v1" => {
            let spec = mapping_at(object, &["spec"]);
            // An empty selector matched no pod, and would now match all. An absent one matches none in both.
            let is_empty = |selector: &Value| {
                selector["matchLabels"]
                    .as_object()
                    .is_none_or(|labels| labels.is_empty())
                    && selector["matchExpressions"].items().is_empty()
            };
            spec.retain(|key, value| key != "selector" || !is_empty(value));
        }
        "policy/v1beta1" => {
            let spec = mapping_at(object, &["spec"]);
            losses.extend(
                spec.shift_remove("unhealthyPodEvictionPolicy")
                    .map(|_| "unhealthyPodEvictionPolicy".to_owned()),
            );
            if spec
                .get("selector")
                .and_then(Value::as_object)
                .is_some_and(|selector| selector.is_empty())
            {
                losses.insert("its empty selector, which there matches no pod".to_owned());
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests;
