//! CRDs: valid, and the ones that the CSV owns.

use super::Subject;
use crate::catalog::{
    Code, Finding, Manifest, ValueExt, crd, is_dns_label, is_dns_subdomain, suggest,
};

pub fn check(subject: &mut Subject) {
    let bundle = &subject.bundle.name;
    let owned: Vec<_> = subject
        .list("/spec/customresourcedefinitions/owned")
        .collect();
    for definition in subject.crds() {
        if let Some((pointer, problem)) = fault(definition) {
            let finding = Finding::error(
                Code::InvalidCrd,
                format!(
                    "a cluster refuses the CRD {} of {bundle}: {problem}",
                    definition.name()
                ),
            );
            subject.report(
                finding,
                "correct the CRD; `kubectl apply --dry-run=server` checks it in full",
                definition.origin.at(pointer),
            );
        } else if !subject.csv.is_null()
            && !owned
                .iter()
                .any(|(_, api)| api["name"] == definition.name())
        {
            let finding = Finding::warning(
                Code::UnownedCrd,
                format!(
                    "{bundle} installs the CRD {}, but its CSV does not own it",
                    definition.name()
                ),
            );
            subject.report(
                finding,
                "list it under spec.customresourcedefinitions.owned, or remove the file",
                definition.origin.at("/metadata/name"),
            );
        }
    }
    if !subject.shows_its_manifests() {
        return;
    }
    for (pointer, api) in owned {
        let (name, version) = (api["name"].text(), api["version"].text());
        let named: Vec<&Manifest> = subject
            .crds()
            .filter(|definition| definition.name() == name)
            .collect();
        let served: Vec<&str> = named
            .iter()
            .flat_map(|definition| crd::versions(definition.outline()))
            .filter(|found| found.served)
            .map(|found| found.name)
            .collect();
        if named.is_empty() {
            let message = format!(
                "{bundle} owns the CRD {name} but does not hold it, so the CSV stays Pending: \"CRD is not present\""
            );
            let hint = suggest::hint(name, subject.crds().map(Manifest::name));
            subject.report_in_csv(
                Finding::error(Code::OwnedCrdMissing, message),
                format!("add the CRD to the bundle, or move the entry to `required`{hint}"),
                pointer + "/name",
            );
        } else if !served.contains(&version) && !served.is_empty() {
            let message = format!(
                "{bundle} owns version {version:?} of {name}, which the CRD does not serve, so the CSV stays Pending"
            );
            subject.report_in_csv(
                Finding::error(Code::OwnedCrdMissing, message),
                format!("own a version that it serves: {}", suggest::list(served)),
                pointer + "/version",
            );
        }
    }
}

/// Kubernetes' own validation, outside the schema.
fn fault(definition: &Manifest) -> Option<(&'static str, String)> {
    let value = definition.outline();
    let (spec, is_v1) = (&value["spec"], value["apiVersion"] == crd::V1);
    let (group, plural, versions) = (
        spec["group"].text(),
        spec["names"]["plural"].text(),
        crd::versions(value),
    );
    let stored = versions.iter().filter(|version| version.storage).count();
    let first = spec["versions"][0]["name"].as_str();
    Some(if !group.contains('.') || !is_dns_subdomain(group) {
        (
            "/spec/group",
            format!("its group, {group:?}, is not a domain with a dot"),
        )
    } else if !is_dns_label(plural) || spec["names"]["kind"].text().is_empty() {
        (
            "/spec/names",
            "it needs a kind and a lower-case plural".to_owned(),
        )
    } else if definition.name() != format!("{plural}.{group}") {
        (
            "/metadata/name",
            format!("its name must be {plural}.{group}"),
        )
    } else if !matches!(spec["scope"].as_str(), Some("Namespaced" | "Cluster"))
        && (is_v1 || !spec["scope"].text().is_empty())
    {
        (
            "/spec/scope",
            "its scope must be Namespaced or Cluster".to_owned(),
        )
    } else if stored != 1 || is_v1 && first.is_none() {
        (
            "/spec/versions",
            "`versions` must hold exactly one with `storage: true`".to_owned(),
        )
    } else if let Some(twice) = versions.iter().enumerate().find(|(i, version)| {
        versions[..*i]
            .iter()
            .any(|earlier| earlier.name == version.name)
    }) {
        (
            "/spec/versions",
            format!("it lists version {} twice", twice.1.name),
        )
    } else if let Some(bad) = versions.iter().find(|version| {
        !is_dns_label(version.name) || !version.name.starts_with(char::is_alphabetic)
    }) {
        (
            "/spec/versions",
            format!("{:?} is not a version name such as v1alpha1", bad.name),
        )
    } else if is_v1
        && spec["versions"]
            .items()
            .iter()
            .any(|version| version["schema"]["openAPIV3Schema"].is_null())
    {
        (
            "/spec/versions",
            "in apiextensions.k8s.io/v1 each version needs a schema".to_owned(),
        )
    } else if is_v1 && spec["preserveUnknownFields"] == true {
        (
            "/spec/preserveUnknownFields",
            "in apiextensions.k8s.io/v1 preserveUnknownFields belongs in the schema".to_owned(),
        )
    } else if is_v1
        && crd::is_protected(group)
        && value["metadata"]["annotations"][crd::APPROVAL]
            .text()
            .is_empty()
    {
        (
            "/spec/group",
            format!(
                "a group under k8s.io needs the annotation {}",
                crd::APPROVAL
            ),
        )
    } else if !is_v1
        && first.is_some_and(|first| {
            spec["version"]
                .as_str()
                .is_some_and(|version| version != first)
        })
    {
        (
            "/spec/version",
            "`version` must be the first of `versions`".to_owned(),
        )
    } else {
        return None;
    })
}
