//! A bundle's CRDs must be valid, and must be the ones that its CSV owns.

use std::collections::HashSet;

use super::BundleCheck;
use crate::{
    finding::{Code, Finding},
    json::{Decoded, located},
    kube::{
        Crd, Csv, Manifest,
        crd::{self, Version},
        is_dns_label, is_dns_subdomain,
    },
    wording,
};

const VERSIONS: &str = "/spec/versions";
const OWNED: &str = "/spec/customresourcedefinitions/owned";

pub fn check(check: &mut BundleCheck) {
    for manifest in check.bundle.crds() {
        let is_valid = check_validity(check, manifest);
        if is_valid && let Some(csv) = check.csv() {
            check_is_owned(check, csv, manifest);
        }
    }
    if let Some(csv) = check.csv()
        && check.has_all_objects()
    {
        check_owned_are_present(check, csv);
    }
}

/// Reports what a cluster would refuse the CRD for, and returns whether there was nothing.
fn check_validity(check: &mut BundleCheck, manifest: &Manifest) -> bool {
    let decoded = manifest.as_crd();
    let invalid = |problem: &dyn std::fmt::Display| {
        let message = format!(
            "a cluster refuses the CRD {} of {}: {problem}",
            manifest.name(),
            check.bundle.name
        );
        Finding::error(Code::InvalidCrd, message)
    };
    let mut found = Vec::new();
    for fault in &decoded.faults {
        found.push((fault.pointer.as_str(), invalid(fault).help(fault.help())));
    }
    let is_v1 = manifest.api_version() == crd::V1;
    let mut problems = name_problems(decoded, is_v1);
    problems.extend(version_problems(decoded, is_v1));
    for (pointer, problem) in problems {
        if !decoded.has_wrong_type(pointer) {
            let help = "correct the CRD; `kubectl apply --dry-run=server` checks it in full";
            found.push((pointer, invalid(&problem).help(help)));
        }
    }
    let is_valid = found.is_empty();
    for (pointer, finding) in found {
        check.report_in(manifest, pointer, finding);
    }
    is_valid
}

/// A JSON pointer into a CRD, and what Kubernetes' own validation finds wrong there.
type Problem = (&'static str, String);

fn name_problems(decoded: &Decoded<Crd>, is_v1: bool) -> Vec<Problem> {
    let crd = &decoded.value;
    let spec = &crd.spec;
    let group = &spec.group;
    let mut problems = Vec::new();
    if !group.contains('.') || !is_dns_subdomain(group) {
        let problem = format!("its group, {group:?}, is not a domain with a dot");
        problems.push(("/spec/group", problem));
    }
    let has_plural = is_dns_label(&spec.names.plural);
    let lacks_plural = !has_plural && !decoded.has_wrong_type("/spec/names/plural");
    let lacks_kind = spec.names.kind.is_empty() && !decoded.has_wrong_type("/spec/names/kind");
    if lacks_plural || lacks_kind {
        let problem = "it needs a kind and a lower-case plural".to_owned();
        problems.push(("/spec/names", problem));
    }
    // The right name is not known until both of its parts are valid.
    let name = format!("{}.{group}", spec.names.plural);
    if problems.is_empty() && has_plural && crd.metadata.name.as_ref() != Some(&name) {
        problems.push(("/metadata/name", format!("its name must be {name}")));
    }
    let is_scope_defaulted = !is_v1 && spec.scope.is_empty();
    if !matches!(&*spec.scope, "Namespaced" | "Cluster") && !is_scope_defaulted {
        let problem = "its scope must be Namespaced or Cluster".to_owned();
        problems.push(("/spec/scope", problem));
    }
    if is_v1 && crd::is_protected(group) && !crd.is_approved() {
        let problem = format!(
            "a group under k8s.io needs the annotation {}",
            crd::APPROVAL
        );
        problems.push(("/spec/group", problem));
    }
    problems
}

fn version_problems(decoded: &Decoded<Crd>, is_v1: bool) -> Vec<Problem> {
    let crd = &decoded.value;
    let spec = &crd.spec;
    let versions = crd.versions();
    let mut problems = Vec::new();
    let stored = versions.iter().filter(|version| version.storage).count();
    let is_count_wrong =
        stored > 1 || (stored == 0 && !has_wrong_type_in_versions(decoded, "storage"));
    if is_count_wrong || (is_v1 && spec.versions.is_empty()) {
        let problem = "`versions` must hold exactly one with `storage: true`".to_owned();
        problems.push((VERSIONS, problem));
    }
    let mut seen = HashSet::new();
    for (pointer, Version { name, .. }) in located(VERSIONS, &versions) {
        if decoded.has_wrong_type(&format!("{pointer}/name")) {
            continue;
        }
        if !seen.insert(name) {
            problems.push((VERSIONS, format!("it lists version {name} twice")));
        } else if !is_dns_label(name) || !name.starts_with(char::is_alphabetic) {
            problems.push((
                VERSIONS,
                format!("{name:?} is not a version name such as v1alpha1"),
            ));
        }
    }
    let lacks_schema = |(pointer, version): (String, &Version)| {
        !version.has_schema() && !decoded.has_wrong_type_in(&format!("{pointer}/schema"))
    };
    if is_v1 && located(VERSIONS, &spec.versions).any(lacks_schema) {
        let problem = "in apiextensions.k8s.io/v1 each version needs a schema".to_owned();
        problems.push((VERSIONS, problem));
    }
    if is_v1 && spec.preserve_unknown_fields {
        let problem = "in apiextensions.k8s.io/v1 preserveUnknownFields belongs in the schema";
        problems.push(("/spec/preserveUnknownFields", problem.to_owned()));
    }
    if !is_v1
        && let (Some(version), Some(first)) = (&spec.version, spec.versions.first())
        && *version != first.name
    {
        let problem = "`version` must be the first of `versions`".to_owned();
        problems.push(("/spec/version", problem));
    }
    problems
}

/// Whether this key of some version has the wrong type.
fn has_wrong_type_in_versions(decoded: &Decoded<Crd>, key: &str) -> bool {
    let mut versions = located(VERSIONS, &decoded.value.spec.versions);
    versions.any(|(pointer, _)| decoded.has_wrong_type(&format!("{pointer}/{key}")))
}

fn check_is_owned(check: &mut BundleCheck, csv: &Csv, manifest: &Manifest) {
    if csv.owns_crd(manifest.name()) || check.csv_has_wrong_type_in(OWNED) {
        return;
    }
    let message = format!(
        "{} installs the CRD {}, but its CSV does not own it",
        check.bundle.name,
        manifest.name()
    );
    let finding = Finding::warning(Code::UnownedCrd, message)
        .help("list it under spec.customresourcedefinitions.owned, or remove the file");
    check.report_in(manifest, "/metadata/name", finding);
}

fn check_owned_are_present(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    for (pointer, owned) in csv.owned_crds() {
        let name = &owned.name;
        let named: Vec<&Manifest> = bundle.crds().filter(|crd| crd.name() == name).collect();
        let served: Vec<String> = named
            .iter()
            .flat_map(|crd| crd.as_crd().value.versions())
            .filter(|version| version.served)
            .map(|version| version.name)
            .collect();
        let is_unclear = |crd: &&Manifest| {
            has_wrong_type_in_versions(crd.as_crd(), "name")
                || has_wrong_type_in_versions(crd.as_crd(), "served")
        };
        if named.iter().any(is_unclear) {
            continue;
        }
        let (place, message, help) = if named.is_empty() {
            let message = format!(
                "{} owns the CRD {name} but does not hold it, so the CSV stays Pending: \"CRD is not present\"",
                bundle.name
            );
            let hint = wording::hint(name, bundle.crds().map(Manifest::name));
            let help = format!("add the CRD to the bundle, or move the entry to `required`{hint}");
            (pointer + "/name", message, help)
        } else if !served.is_empty() && !served.contains(&owned.version) {
            let message = format!(
                "{} owns version {:?} of {name}, which the CRD does not serve, so the CSV stays Pending",
                bundle.name, owned.version
            );
            let help = format!("own a version that it serves: {}", wording::list(served));
            (pointer + "/version", message, help)
        } else {
            continue;
        };
        if !check.csv_has_wrong_type_in(&place) {
            check.report_in_csv(
                place,
                Finding::error(Code::OwnedCrdMissing, message).help(help),
            );
        }
    }
}
