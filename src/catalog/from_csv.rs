//! What a bundle's manifests say about it: its version, edges, APIs and images.

use std::{borrow::Cow, collections::BTreeSet};

use serde_json::Value;

use super::{
    Bundle, Entry, Meaning, Property, Version,
    property::{self, GVK, GVK_REQUIRED, Written},
};
use crate::{
    finding::{Code, Finding, Origin},
    json::{self, Fault, Json, located},
    kube::{
        Csv, Gvk, Manifest,
        csv::{self, Icon, RelatedImage},
    },
};

const NAME: &str = "/metadata/name";
const VERSION: &str = "/spec/version";

/// The customary name of a CSV, in the characters that Kubernetes allows.
pub fn name(package: &str, version: &Version) -> String {
    format!(
        "{package}.v{}",
        version.to_string().replace('+', "-").to_lowercase()
    )
}

/// Parses a version strictly, as OLM does for a CSV and opm for a file-based catalog.
pub fn parse_version(bundle: &str, text: &str, origin: Origin) -> Result<Version, Box<Finding>> {
    const HOW_TO_WRITE: &str =
        "write three numbers, such as 1.2.0; a rebuild can be 1.2.0+1 and a preview 1.2.0-rc.1";
    if let Ok(version) = text.parse() {
        return Ok(version);
    }
    let message = match text {
        "" => format!("{bundle} states no version"),
        _ => format!("{bundle} has the version {text}, which is not a semantic version"),
    };
    let help = match text.strip_prefix('v') {
        Some(rest) if rest.parse::<Version>().is_ok() => {
            format!("write it without the `v`: {rest}")
        }
        _ => HOW_TO_WRITE.to_owned(),
    };
    let finding = Finding::loss(Code::InvalidVersion, message)
        .help(help)
        .at(origin)
        .in_bundle(bundle);
    Err(Box::new(finding))
}

/// The key of `spec` that this pointer names, if opm reads that key only in its own case. OLM reads
/// every key in any case, but the catalog's versions, edges, APIs and images are as opm finds them.
pub fn exact_key(pointer: &str) -> Option<&'static str> {
    const EXACT_KEYS: [&str; 8] = [
        "version",
        "release",
        "replaces",
        "skips",
        "icon",
        "relatedImages",
        "customresourcedefinitions",
        "apiservicedefinitions",
    ];
    let written = pointer.strip_prefix("/spec/")?;
    let mut keys = EXACT_KEYS.into_iter();
    keys.find(|key| key.eq_ignore_ascii_case(written))
}

/// The CSV without the keys that opm passes over because of their case.
fn as_opm_reads(csv: &Manifest) -> Cow<'_, Manifest> {
    let miscased = csv.as_csv().miscased_keys.iter();
    let ignored: Vec<&String> = miscased.filter(|key| exact_key(key).is_some()).collect();
    if ignored.is_empty() {
        return Cow::Borrowed(csv);
    }
    let mut value = csv.json.to_value();
    if let Some(spec) = value.pointer_mut("/spec").and_then(Value::as_object_mut) {
        spec.retain(|key, _| !ignored.contains(&&format!("/spec/{key}")));
    }
    Cow::Owned(Manifest {
        json: Json::from(&value),
        origin: csv.origin.clone(),
    })
}

/// The finding for a value of the wrong type in the CSV of this bundle. It has no place yet.
pub fn wrong_type(bundle: &str, fault: &Fault) -> Finding {
    let message = format!("OLM cannot decode the CSV of {bundle}: {fault}");
    Finding::error(Code::InvalidCsv, message).help(fault.help())
}

/// The values of a wrong type in a CSV of which [`bundle`] could make nothing. No rule sees such a
/// CSV, so they would otherwise stay hidden until its name or version is mended.
pub fn other_wrong_types(csv: &Manifest) -> Vec<Finding> {
    let mut findings = Vec::new();
    for fault in &csv.as_csv().faults {
        if fault.pointer != NAME && fault.pointer != VERSION {
            let name = Some(csv.name()).filter(|name| !name.is_empty());
            let finding = wrong_type(name.unwrap_or("this bundle"), fault);
            findings.push(finding.at(csv.origin.at(&fault.pointer)));
        }
    }
    findings
}

/// Fails if the CSV has no name, or if its name or its version is not text.
fn check_identity(package: &str, csv: &Manifest) -> Result<(), Box<Finding>> {
    let faults = &csv.as_csv().faults;
    let fault_at = |pointer| faults.iter().find(|fault| fault.pointer == pointer);
    let finding = if let Some(fault) = fault_at(NAME) {
        let message = format!("the ClusterServiceVersion has no usable name: {fault}");
        Finding::loss(Code::InvalidMetadata, message)
            .help(fault.help())
            .at(csv.origin.at(NAME))
    } else if csv.name().is_empty() {
        let message = "the ClusterServiceVersion has no name";
        Finding::loss(Code::InvalidMetadata, message)
            .help(format!("set metadata.name, such as {package}.v1.0.0"))
            .at(csv.origin.at("/metadata"))
    } else if let Some(fault) = fault_at(VERSION).filter(|fault| fault.loses_value()) {
        let message = format!("{} has no usable version: {fault}", csv.name());
        Finding::loss(Code::InvalidVersion, message)
            .help(fault.help())
            .at(csv.origin.at(VERSION))
            .in_bundle(csv.name())
    } else {
        return Ok(());
    };
    Err(Box::new(finding))
}

/// The bundle that `csv` and the manifests beside it make. `declared` are the properties and
/// dependencies from its metadata folder.
pub fn bundle(
    package: &str,
    csv: &Manifest,
    manifests: Vec<Manifest>,
    declared: Vec<Property>,
) -> Result<Bundle, Box<Finding>> {
    let csv = &*as_opm_reads(csv);
    check_identity(package, csv)?;
    let view = &csv.as_csv().value;
    let spec = &view.spec;
    let version_origin = csv.origin.at(VERSION);
    let version = parse_version(csv.name(), &spec.version, version_origin.clone())?;
    let mut bundle = Bundle::new(csv.name(), version, csv.origin.clone());
    bundle.release = spec.release.clone();
    bundle.related_images = related_images(view);
    bundle.manifests = manifests;

    let mut properties = declared;
    properties.extend(annotated_properties(csv));
    // The CSV decides the version, whatever a declared property says.
    properties.retain(|property| property.kind != property::PACKAGE);
    properties.push(Property::package(
        package,
        &spec.version,
        &spec.release,
        version_origin,
    ));
    for crd in bundle.crds() {
        let apis = crd.as_crd().value.apis();
        properties.extend(apis.map(|api| Property::api(GVK, &api, crd.origin.clone())));
    }
    properties.extend(csv_apis(csv));
    bundle.properties = normalize(properties);
    Ok(bundle)
}

/// Sorts derived properties as opm does, without repeats.
pub fn normalize(mut properties: Vec<Property>) -> Vec<Property> {
    for property in &mut properties {
        // A value with a fault stays as it is, for a rule to report.
        if let Meaning::ProvidedApi(api) = property.meaning()
            && api.faults.is_empty()
        {
            *property = Property::api(GVK, &api.value, property.origin.clone());
        }
    }
    properties.sort_by(|a, b| (&a.kind, a.value.text()).cmp(&(&b.kind, b.value.text())));
    properties.dedup_by(|a, b| a.kind == b.kind && a.value == b.value);
    properties
}

/// The edges that a CSV states.
pub fn entry(csv: &Manifest) -> Entry {
    let csv = as_opm_reads(csv);
    let view = &csv.as_csv().value;
    let skips = view.spec.skips.iter().map(|name| name.trim().to_owned());
    Entry {
        name: csv.name().to_owned(),
        replaces: view.spec.replaces.trim().to_owned(),
        skips: skips.filter(|name| !name.is_empty()).collect(),
        skip_range: view.annotation(csv::SKIP_RANGE).unwrap_or("").to_owned(),
        origin: csv.origin.clone(),
        from_csv: true,
        ..Entry::default()
    }
}

/// The CSV's first icon, without the line breaks that people put in base64.
pub fn icon(csv: &Manifest) -> Option<Icon> {
    let csv = as_opm_reads(csv);
    let icon = csv.as_csv().value.spec.icon.first()?;
    let base64data: String = icon.base64data.split_whitespace().collect();
    (!base64data.is_empty()).then(|| Icon {
        base64data,
        mediatype: icon.mediatype.clone(),
    })
}

/// The properties in the CSV's annotation. A rule reports whatever is passed over here.
fn annotated_properties(csv: &Manifest) -> Vec<Property> {
    let annotation = csv.as_csv().value.annotation(csv::PROPERTIES);
    let Some(Ok(list)) = annotation.map(json::parse::<Vec<Written>>) else {
        return Vec::new();
    };
    let origin = csv.origin.at("/metadata/annotations/olm.properties");
    let mut properties = Vec::new();
    for (pointer, item) in located("", &list.value) {
        let mut faults = list.faults.iter();
        let is_sound = !faults.any(|fault| json::is_within(&fault.pointer, &pointer));
        if is_sound && !item.kind.is_empty() {
            properties.push(Property::new(
                &item.kind,
                item.value.clone(),
                origin.clone(),
            ));
        }
    }
    properties
}

/// The APIs that the CSV provides or requires. Those of its owned CRDs come from the CRDs themselves.
fn csv_apis(csv: &Manifest) -> Vec<Property> {
    const OWNED_SERVICES: &str = "/spec/apiservicedefinitions/owned";
    const REQUIRED_SERVICES: &str = "/spec/apiservicedefinitions/required";
    const REQUIRED_CRDS: &str = "/spec/customresourcedefinitions/required";
    let decoded = csv.as_csv();
    let spec = &decoded.value.spec;
    let mut properties = Vec::new();
    let mut add = |kind: &str, api: Gvk, pointer: String| {
        // An item that is no mapping names no API, and has a finding of its own.
        if !decoded.has_wrong_type(&pointer) {
            properties.push(Property::api(kind, &api, csv.origin.at(pointer)));
        }
    };
    for (pointer, service) in located(OWNED_SERVICES, &spec.api_services.owned) {
        add(GVK, service.api(), pointer);
    }
    for (pointer, service) in located(REQUIRED_SERVICES, &spec.api_services.required) {
        add(GVK_REQUIRED, service.api(), pointer);
    }
    for (pointer, crd) in located(REQUIRED_CRDS, &spec.crds.required) {
        add(GVK_REQUIRED, crd.api(), pointer);
    }
    properties
}

/// The images that the CSV lists, and those of its containers, sorted by reference.
pub fn related_images(csv: &Csv) -> Vec<RelatedImage> {
    let listed = csv.spec.related_images.iter();
    let mut images: BTreeSet<(&str, &str)> =
        listed.map(|item| (&*item.image, &*item.name)).collect();
    let listed: BTreeSet<&str> = images.iter().map(|(image, _)| *image).collect();
    for (_, container) in csv.containers() {
        if let Some(image) = container
            .image
            .as_deref()
            .filter(|image| !listed.contains(image))
        {
            images.insert((image, ""));
        }
    }
    images
        .into_iter()
        .filter(|(image, _)| !image.is_empty())
        .map(|(image, name)| RelatedImage {
            name: name.to_owned(),
            image: image.to_owned(),
        })
        .collect()
}

/// Removes what a cluster added to a CSV that was saved from it, which would fail the install.
pub fn remove_cluster_fields(csv: &mut Manifest) -> Option<Finding> {
    let metadata = &csv.as_csv().value.metadata;
    let cluster_fields = [
        ("uid", &metadata.uid),
        ("resourceVersion", &metadata.resource_version),
        ("selfLink", &metadata.self_link),
    ];
    let is_set = |value: &Option<String>| value.as_ref().is_some_and(|text| !text.is_empty());
    let (field, _) = cluster_fields
        .into_iter()
        .find(|(_, value)| is_set(value))?;
    let mut value = csv.json.to_value();
    let mut remove = |pointer: &str, keys: &[&str]| {
        if let Some(fields) = value.pointer_mut(pointer).and_then(Value::as_object_mut) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    remove("", &["status"]);
    remove("/metadata", &cluster_fields.map(|(key, _)| key));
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
            .in_bundle(csv.name())
            .about(csv.reference()),
    )
}
