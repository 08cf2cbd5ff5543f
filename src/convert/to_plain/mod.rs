//! What OLM would have created for a bundle, as plain manifests. The rules are those of OLM v1.

mod rbac;
mod typed;
mod webhooks;

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use super::{mapping_at, mappings_in, without_empty};
use crate::catalog::{Bundle, Manifest, ValueExt, csv, kinds, suggest};

pub struct Placement<'a> {
    pub namespace: &'a str,
    /// None means all.
    pub watched: Vec<&'a str>,
}

impl<'a> Placement<'a> {
    /// With nothing asked for, an operator watches all namespaces if it can, and else its own.
    pub fn new(csv: &Value, namespace: &'a str, asked: &'a [String]) -> anyhow::Result<Self> {
        let modes = csv::install_modes(csv);
        let watched: Vec<&str> = match asked {
            [] if modes.contains(&"AllNamespaces") => Vec::new(),
            [] => vec![namespace],
            asked => asked.iter().map(String::as_str).collect(),
        };
        let needed = match watched[..] {
            [] => "AllNamespaces",
            [only] if only == namespace => "OwnNamespace",
            [_] if !modes.contains(&"SingleNamespace") && modes.contains(&"MultiNamespace") => {
                "MultiNamespace"
            }
            [_] => "SingleNamespace",
            _ => "MultiNamespace",
        };
        let name = csv["metadata"]["name"].text();
        ensure!(!modes.is_empty(), "{name} supports no install mode");
        ensure!(
            modes.contains(&needed),
            "{name} does not support the {needed} install mode, only {}; choose --watch-namespace to fit",
            suggest::list(&modes)
        );
        Ok(Self { namespace, watched })
    }
}

/// In an order that `kubectl apply` accepts.
pub fn objects(bundle: &Bundle, placement: &Placement) -> anyhow::Result<Vec<Value>> {
    let Some(csv) = bundle.csv().map(|csv| csv.json.to_value()) else {
        bail!("{} has no ClusterServiceVersion", bundle.name)
    };
    refuse_what_needs_olm(bundle, &csv)?;
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": placement.namespace}}),
    ];
    for manifest in bundle
        .manifests
        .iter()
        .filter(|manifest| !manifest.is_csv() && !is_example(bundle, manifest))
    {
        // OLM applies them in order, so the last of a name wins.
        objects.retain(|earlier| {
            (earlier["kind"].text(), earlier["metadata"]["name"].text())
                != (manifest.kind(), manifest.name())
        });
        objects.push(placed(manifest.json.to_value(), placement.namespace));
    }
    rbac::add(&csv, placement, &mut objects);
    objects.extend(
        csv["spec"]["install"]["spec"]["deployments"]
            .items()
            .iter()
            .map(|item| deployment(item, &csv, placement)),
    );
    webhooks::add(&csv, placement, &mut objects)?;
    objects.sort_by_key(|object| match object["kind"].text() {
        "Namespace" => 0,
        kinds::CRD => 1,
        "ServiceAccount" => 2,
        "ClusterRole" | "Role" => 3,
        "ClusterRoleBinding" | "RoleBinding" => 4,
        "Deployment" => 6,
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => 7,
        _ => 5,
    });
    Ok(objects.into_iter().map(typed::as_olm_decodes).collect())
}

/// A resource of the bundle's own API. OLM never creates one, and it cannot be applied along with its CRD.
pub fn is_example(bundle: &Bundle, manifest: &Manifest) -> bool {
    let group = manifest.outline()["apiVersion"]
        .text()
        .split_once('/')
        .unwrap_or_default()
        .0;
    let mut definitions = bundle
        .manifests
        .iter()
        .filter(|other| other.is_crd())
        .map(|crd| &crd.outline()["spec"]);
    definitions.any(|spec| spec["group"] == group && spec["names"]["kind"] == manifest.kind())
}

fn refuse_what_needs_olm(bundle: &Bundle, csv: &Value) -> anyhow::Result<()> {
    let (name, spec) = (&bundle.name, &csv["spec"]);
    if let Some(api) = spec["apiservicedefinitions"]["owned"].items().first() {
        bail!(
            "{name} cannot work without OLM: it owns the APIService {}, whose certificates and RBAC only OLM sets up",
            api["group"].text()
        );
    }
    if let Some(subscription) = bundle
        .manifests
        .iter()
        .find(|manifest| manifest.kind() == "Subscription")
    {
        bail!(
            "{name} cannot work without OLM: it holds the Subscription {}",
            subscription.name()
        );
    }
    ensure!(
        !spec["install"]["spec"]["deployments"].items().is_empty(),
        "{name} has no deployment, so its manifests would run nothing"
    );
    for owned in spec["customresourcedefinitions"]["owned"]
        .items()
        .iter()
        .map(|api| api["name"].text())
    {
        ensure!(
            bundle
                .manifests
                .iter()
                .any(|manifest| manifest.is_crd() && manifest.name() == owned),
            "{name} owns the CRD {owned}, but does not hold it"
        );
    }
    Ok(())
}

/// One of the bundle's own objects, moved to where OLM would create it.
fn placed(mut object: Value, namespace: &str) -> Value {
    let is_namespaced = kinds::is_namespaced(object["kind"].text());
    mapping_at(&mut object, &[]).shift_remove("status");
    let metadata = mapping_at(&mut object, &["metadata"]);
    metadata.retain(|key, value| {
        ["name", "labels", "annotations", "finalizers"].contains(&key.as_str()) && !value.is_null()
    });
    metadata.extend(is_namespaced.then(|| ("namespace".to_owned(), namespace.into())));
    for subject in mappings_in(&mut object, "/subjects").filter(|subject| {
        subject["kind"] == "ServiceAccount" && subject["namespace"].text().is_empty()
    }) {
        subject["namespace"] = namespace.into();
    }
    object
}

fn deployment(item: &Value, csv: &Value, placement: &Placement) -> Value {
    let metadata = without_empty(
        json!({"name": item["name"], "namespace": placement.namespace, "labels": item["label"]}),
    );
    let mut deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": item["spec"]});
    mapping_at(&mut deployment, &["spec"]).insert("revisionHistoryLimit".into(), 1.into());
    let annotations = mapping_at(
        &mut deployment,
        &["spec", "template", "metadata", "annotations"],
    );
    for (key, value) in csv["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten()
    {
        annotations
            .entry(key)
            .or_insert_with(|| crate::catalog::property::spelling(value).into());
    }
    annotations.insert(
        "olm.targetNamespaces".into(),
        placement.watched.join(",").into(),
    );
    annotations.insert("olm.operatorNamespace".into(), placement.namespace.into());
    deployment
}
