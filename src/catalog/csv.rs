//! What a bundle's manifests say about it: its version, edges, APIs and images.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Bundle, Code, Entry, Finding, Gvk, Icon, Json, Manifest, Origin, Property, RelatedImage,
    ValueExt, Version,
    property::{self, GVK, GVK_REQUIRED, spelling},
};

pub const API_VERSION: &str = "operators.coreos.com/v1alpha1";
pub const SUGGESTED_NAMESPACE: &str = "operatorframework.io/suggested-namespace";

/// Where an operator runs unless the user says otherwise.
pub fn default_namespace(package: &str, csv: &Value) -> String {
    let suggested = csv["metadata"]["annotations"][SUGGESTED_NAMESPACE]
        .as_str()
        .filter(|name| super::is_dns_label(name));
    suggested.unwrap_or(package).to_owned()
}

/// The customary name of a CSV, in the characters that Kubernetes allows.
pub fn name(package: &str, version: &Version) -> String {
    format!(
        "{package}.v{}",
        version.to_string().replace('+', "-").to_lowercase()
    )
}

/// Parses a version strictly, as OLM does for a CSV and opm for a file-based catalog.
pub fn parse_version(bundle: &str, text: &str, origin: Origin) -> Result<Version, Box<Finding>> {
    text.parse().map_err(|_| {
        let message = match text {
            "" => format!("{bundle} states no version"),
            _ => format!("{bundle} has the version {text}, which is not a semantic version"),
        };
        let help = match text.strip_prefix('v').filter(|rest| rest.parse::<Version>().is_ok()) {
            Some(rest) => format!("write it without the `v`: {rest}"),
            None => "write three numbers, such as 1.2.0; a rebuild can be 1.2.0+1 and a preview 1.2.0-rc.1".to_owned(),
        };
        Box::new(Finding::loss(Code::InvalidVersion, message).help(help).at(origin).in_bundle(bundle))
    })
}

/// The bundle that `csv` and the manifests beside it make. `declared` are the properties and
/// dependencies from its metadata folder.
pub fn bundle(
    package: &str,
    csv: &Manifest,
    manifests: Vec<Manifest>,
    declared: Vec<Property>,
) -> Result<Bundle, Box<Finding>> {
    if csv.name().is_empty() {
        let finding = Finding::loss(
            Code::InvalidMetadata,
            "the ClusterServiceVersion has no name",
        );
        return Err(finding
            .help(format!("set metadata.name, such as {package}.v1.0.0"))
            .at(csv.origin.at("/metadata"))
            .into());
    }
    let spec = &csv.outline()["spec"];
    let version_origin = csv.origin.at("/spec/version");
    let version = parse_version(
        csv.name(),
        &spelling(&spec["version"]),
        version_origin.clone(),
    )?;
    let mut bundle = Bundle::new(csv.name(), version, csv.origin.clone());
    bundle.release = spelling(&spec["release"]);
    bundle.related_images = related_images(spec);

    let mut properties = declared;
    properties.extend(annotated_properties(csv));
    // The CSV decides the version, whatever a declared property says.
    properties.retain(|property| property.kind != property::PACKAGE);
    properties.push(Property::package(
        package,
        spec["version"].text(),
        &bundle.release,
        version_origin,
    ));
    properties.extend(
        manifests
            .iter()
            .filter(|manifest| manifest.is_crd())
            .flat_map(crd_apis),
    );
    properties.extend(csv_apis(csv));
    bundle.properties = normalize(properties);
    bundle.manifests = manifests;
    Ok(bundle)
}

/// Sorts derived properties as opm does, without repeats.
pub fn normalize(mut properties: Vec<Property>) -> Vec<Property> {
    for property in &mut properties {
        if let Some(api) = property.gvk(GVK) {
            *property = Property::api(GVK, &api, property.origin.clone());
        }
    }
    properties.sort_by(|a, b| (&a.kind, &a.value).cmp(&(&b.kind, &b.value)));
    properties.dedup_by(|a, b| a.kind == b.kind && a.value == b.value);
    properties
}

/// The edges that a CSV states.
pub fn entry(csv: &Manifest) -> Entry {
    let value = csv.outline();
    let name = |value: &Value| spelling(value).trim().to_owned();
    Entry {
        name: csv.name().to_owned(),
        replaces: name(&value["spec"]["replaces"]),
        skips: value["spec"]["skips"]
            .items()
            .iter()
            .map(name)
            .filter(|name| !name.is_empty())
            .collect(),
        skip_range: spelling(&value["metadata"]["annotations"]["olm.skipRange"]),
        origin: csv.origin.clone(),
        from_csv: true,
        ..Entry::default()
    }
}

pub fn icon(csv: &Manifest) -> Option<Icon> {
    let icon = &csv.outline()["spec"]["icon"][0];
    let base64data: String = icon["base64data"].text().split_whitespace().collect();
    (!base64data.is_empty()).then(|| Icon {
        base64data,
        mediatype: icon["mediatype"].text().to_owned(),
    })
}

/// The install modes that a CSV supports, such as `AllNamespaces`.
pub fn install_modes(csv: &Value) -> Vec<&str> {
    let modes = csv["spec"]["installModes"].items().iter();
    modes
        .filter(|mode| mode["supported"] == true)
        .map(|mode| mode["type"].text())
        .collect()
}

fn annotated_properties(csv: &Manifest) -> Vec<Property> {
    let text = csv.outline()["metadata"]["annotations"]["olm.properties"].text();
    let list: Value = serde_json::from_str(text).unwrap_or_default();
    let origin = csv.origin.at("/metadata/annotations/olm.properties");
    let typed = list
        .items()
        .iter()
        .filter(|item| !item["type"].text().is_empty());
    typed
        .map(|item| Property::new(item["type"].text(), item["value"].clone(), origin.clone()))
        .collect()
}

/// Every version of the CRD, served or not, as opm lists them.
fn crd_apis(crd: &Manifest) -> Vec<Property> {
    let spec = &crd.outline()["spec"];
    let versions = spec["versions"]
        .items()
        .iter()
        .map(|version| version["name"].text());
    (versions
        .chain([spec["version"].text()])
        .filter(|version| !version.is_empty()))
    .map(|version| Gvk::new(spec["group"].text(), version, spec["names"]["kind"].text()))
    .map(|api| Property::api(GVK, &api, crd.origin.clone()))
    .collect()
}

fn csv_apis(csv: &Manifest) -> Vec<Property> {
    let mut properties = Vec::new();
    for (section, list, kind) in [
        ("apiservicedefinitions", "owned", GVK),
        ("apiservicedefinitions", "required", GVK_REQUIRED),
        ("customresourcedefinitions", "required", GVK_REQUIRED),
    ] {
        for (i, item) in csv.outline()["spec"][section][list]
            .items()
            .iter()
            .enumerate()
        {
            let mut api = Gvk::from(item);
            if section == "customresourcedefinitions" {
                api.group = item["name"]
                    .text()
                    .split_once('.')
                    .unwrap_or_default()
                    .1
                    .to_owned();
            }
            properties.push(Property::api(
                kind,
                &api,
                csv.origin.at(format!("/spec/{section}/{list}/{i}")),
            ));
        }
    }
    properties
}

/// The images that the CSV lists, and those of its containers.
pub fn related_images(spec: &Value) -> Vec<RelatedImage> {
    let mut images: BTreeSet<(&str, &str)> = spec["relatedImages"]
        .items()
        .iter()
        .map(|item| (item["image"].text(), item["name"].text()))
        .collect();
    for deployment in spec["install"]["spec"]["deployments"].items() {
        let pod = &deployment["spec"]["template"]["spec"];
        for container in pod["containers"]
            .items()
            .iter()
            .chain(pod["initContainers"].items())
        {
            let image = container["image"].text();
            if images
                .range((image, "")..)
                .next()
                .is_none_or(|(listed, _)| *listed != image)
            {
                images.insert((image, ""));
            }
        }
    }
    let named = images.into_iter().filter(|(image, _)| !image.is_empty());
    named
        .map(|(image, name)| RelatedImage {
            name: name.to_owned(),
            image: image.to_owned(),
        })
        .collect()
}

const CLUSTER_FIELDS: [&str; 3] = ["uid", "resourceVersion", "selfLink"];

/// Removes what a cluster added to a CSV that was saved from it, which would fail the install.
pub fn remove_cluster_fields(csv: &mut Manifest) -> Option<Finding> {
    let is_set = |field: &&str| !spelling(&csv.outline()["metadata"][*field]).is_empty();
    let field = CLUSTER_FIELDS.into_iter().find(is_set)?;
    let mut value = csv.json.to_value();
    let mut remove = |pointer: &str, keys: &[&str]| {
        if let Some(fields) = value.pointer_mut(pointer).and_then(Value::as_object_mut) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    remove("", &["status"]);
    remove("/metadata", &CLUSTER_FIELDS);
    remove("/metadata/labels", &["olm.copiedFrom"]);
    remove(
        "/metadata/annotations",
        &[
            "olm.operatorGroup",
            "olm.operatorNamespace",
            "olm.targetNamespaces",
        ],
    );
    csv.json = Json::from(&value);
    let message = format!(
        "{} was saved from a cluster; it is served without the fields that the cluster added",
        csv.name()
    );
    let help = "remove uid, resourceVersion, selfLink and status: opm serves them, and the install then fails";
    Some(
        Finding::warning(Code::ClusterFields, message)
            .help(help)
            .at(csv.origin.at(format!("/metadata/{field}")))
            .in_bundle(csv.name()),
    )
}
