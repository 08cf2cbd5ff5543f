//! Puts the CSV together.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Input, Settings, rbac, webhooks};
use crate::{
    catalog::{Code, ValueExt, crd, csv, kinds, typed_version},
    convert::{mapping_at, mappings_in, without_empty},
};

const TARGETS: &str = "metadata.annotations['olm.targetNamespaces']";

pub fn make(
    input: &mut Input,
    Settings {
        package,
        version,
        replaces,
        mut base,
    }: Settings,
) -> Value {
    for i in input.of_kind(&[kinds::CSV]) {
        let fate = if base.is_none() {
            "the base of the CSV"
        } else {
            "not used: there is another base"
        };
        base.get_or_insert_with(|| input.items[i].object.clone());
        input.items[i].fate = Some(fate.to_owned());
    }
    let base = base.unwrap_or_default();
    let mut annotations = base["metadata"]["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    annotations
        .extend(namespace(input).map(|name| (csv::SUGGESTED_NAMESPACE.to_owned(), name.into())));
    let (owned, examples) = apis(input, &base);
    if !examples.is_empty() {
        annotations.insert(
            "alm-examples".into(),
            format!("{:#}", Value::from(examples)).into(),
        );
    }
    let hooks = webhooks::definitions(input);
    let needs_all = hooks.iter().any(|hook| hook["type"] == "ConversionWebhook");
    let modes = install_modes(input, needs_all);
    let [permissions, cluster_permissions] =
        rbac::permissions(input, modes.contains(&"AllNamespaces"));
    let install = without_empty(
        json!({"deployments": deployments(input), "permissions": permissions, "clusterPermissions": cluster_permissions}),
    );

    let mut spec = json!({"displayName": package});
    mapping_at(&mut spec, &[]).extend(base["spec"].as_object().cloned().unwrap_or_default());
    spec["version"] = json!(version);
    // A base is often the previous version's CSV, whose edges are not this one's.
    mapping_at(&mut spec, &[])
        .retain(|key, _| !["replaces", "skips", "release"].contains(&key.as_str()));
    spec["replaces"] = replaces
        .map(|older| {
            typed_version(older).map_or(older.to_owned(), |older| csv::name(package, &older))
        })
        .into();
    spec["installModes"] = [
        "OwnNamespace",
        "SingleNamespace",
        "MultiNamespace",
        "AllNamespaces",
    ]
    .iter()
    .map(|mode| json!({"type": mode, "supported": modes.contains(mode)}))
    .collect();
    spec["customresourcedefinitions"] = without_empty(
        json!({"owned": owned, "required": base["spec"]["customresourcedefinitions"]["required"]}),
    );
    spec["relatedImages"] = related_images(&install, &base);
    spec["install"] = json!({"strategy": "deployment", "spec": install});
    spec["webhookdefinitions"] = hooks.into();
    let metadata = json!({"name": csv::name(package, version), "labels": base["metadata"]["labels"], "annotations": annotations});
    json!({"apiVersion": csv::API_VERSION, "kind": kinds::CSV, "metadata": without_empty(metadata), "spec": without_empty(spec)})
}

/// The namespace to suggest: the Deployment's if the input defines it, else the first that it does define.
fn namespace(input: &mut Input) -> Option<String> {
    let own = input
        .of_kind(&["Deployment"])
        .first()
        .map(|i| input.items[*i].namespace().to_owned())
        .unwrap_or_default();
    let defined = input.of_kind(&["Namespace"]);
    let place = *defined
        .iter()
        .find(|i| input.items[**i].name() == own)
        .or(defined.first())?;
    let item = &mut input.items[place];
    let has_more = ["labels", "annotations"]
        .iter()
        .any(|key| !item.object["metadata"][key].is_null());
    item.fate = Some(format!(
        "the suggested namespace{}",
        if has_more {
            " (only its name: OLM does not create it)"
        } else {
            ""
        }
    ));
    Some(item.name().to_owned())
}

/// The owned CRDs, and the examples of them.
fn apis(input: &mut Input, base: &Value) -> (Vec<Value>, Vec<Value>) {
    let (mut owned, mut examples) = (Vec::new(), Vec::new());
    for i in input.of_kind(&[kinds::CRD]) {
        input.items[i].keep("an owned CRD");
        let definition = input.items[i].object.clone();
        let (name, group, kind) = (
            &definition["metadata"]["name"],
            definition["spec"]["group"].text(),
            definition["spec"]["names"]["kind"].text(),
        );
        for version in crd::versions(&definition)
            .iter()
            .filter(|version| version.served)
        {
            let described = base["spec"]["customresourcedefinitions"]["owned"]
                .items()
                .iter()
                .find(|api| api["name"] == *name && api["version"] == version.name);
            owned.push(
                described.cloned().unwrap_or_else(
                    || json!({"name": name, "version": version.name, "kind": kind, "displayName": kind}),
                ),
            );
        }
        for j in input.of_kind(&[kind]) {
            let item = &mut input.items[j];
            if item.object["apiVersion"].text().split('/').next() == Some(group) {
                item.fate = Some(
                    "an example in alm-examples: users create it after the install".to_owned(),
                );
                let mut example = item.object.clone();
                mapping_at(&mut example, &["metadata"]).shift_remove("namespace");
                examples.push(example);
            }
        }
    }
    (owned, examples)
}

/// Follows from where the operator's `WATCH_NAMESPACE` comes from. Without one, it watches everything.
fn install_modes(input: &mut Input, needs_all: bool) -> Vec<&'static str> {
    let (mut modes, mut rewritten) = (vec!["AllNamespaces"], None);
    for i in input.of_kind(&["Deployment"]) {
        for container in mappings_in(&mut input.items[i].object, "/spec/template/spec/containers") {
            for variable in mappings_in(container, "/env").filter(|variable| {
                variable["name"]
                    .text()
                    .trim_end_matches('S')
                    .ends_with("WATCH_NAMESPACE")
            }) {
                match variable["valueFrom"]["fieldRef"]["fieldPath"].text() {
                    TARGETS => modes = vec!["OwnNamespace", "SingleNamespace", "AllNamespaces"],
                    "metadata.namespace" => modes = vec!["OwnNamespace"],
                    _ if variable["value"].text().is_empty() => {}
                    _ => {
                        *variable = json!({"name": variable["name"], "valueFrom": {"fieldRef": {"fieldPath": TARGETS}}});
                        (modes, rewritten) = (vec!["OwnNamespace", "SingleNamespace"], Some(i));
                    }
                }
            }
        }
    }
    if let Some(i) = rewritten {
        input.warn(
            i,
            Code::ConversionLoss,
            "named the namespaces to watch; it now watches the one that its OperatorGroup targets",
            "target that namespace when you install it",
        );
    }
    if needs_all {
        vec!["AllNamespaces"]
    } else {
        modes
    }
}

fn deployments(input: &mut Input) -> Vec<Value> {
    let places = input.of_kind(&["Deployment"]);
    let deployment = |i: usize| {
        let item = &mut input.items[i];
        item.fate = Some("a deployment in the CSV".to_owned());
        let mut spec = item.object["spec"].clone();
        // Before apps/v1, the selector defaulted to the pods' labels.
        let labels = spec["template"]["metadata"]["labels"].clone();
        mapping_at(&mut spec, &[])
            .entry("selector")
            .or_insert(json!({"matchLabels": labels}));
        without_empty(
            json!({"name": item.name(), "label": item.object["metadata"]["labels"], "spec": spec}),
        )
    };
    places.into_iter().map(deployment).collect()
}

/// Those of the containers, those in `RELATED_IMAGE_*` variables, and those that only the base knows.
fn related_images(install: &Value, base: &Value) -> Value {
    let mut images: IndexMap<&str, String> = IndexMap::new();
    let pods = install["deployments"]
        .items()
        .iter()
        .map(|deployment| &deployment["spec"]["template"]["spec"]);
    for container in pods.flat_map(|pod| {
        pod["containers"]
            .items()
            .iter()
            .chain(pod["initContainers"].items())
    }) {
        images
            .entry(container["image"].text())
            .or_insert(container["name"].text().to_owned());
        for variable in container["env"].items() {
            let (name, value) = (variable["name"].text(), variable["value"].text());
            let looks_like_one = name.ends_with("_IMAGE")
                && value.contains('/')
                && crate::check::image_fault(value).is_none();
            if name.starts_with("RELATED_IMAGE_") || looks_like_one {
                images.entry(value).or_insert(
                    name.trim_start_matches("RELATED_IMAGE_")
                        .to_lowercase()
                        .replace('_', "-"),
                );
            }
        }
    }
    let named: BTreeSet<String> = images.values().cloned().collect();
    for listed in base["spec"]["relatedImages"]
        .items()
        .iter()
        .filter(|listed| !named.contains(listed["name"].text()))
    {
        images
            .entry(listed["image"].text())
            .or_insert(listed["name"].text().to_owned());
    }
    images
        .iter()
        .filter(|(image, _)| !image.is_empty())
        .map(|(image, name)| json!({"name": name, "image": image}))
        .collect()
}
