//! What a bundle requires and provides must be stated so that OLM can resolve it.

use std::collections::HashSet;

use serde_json::Value;

use super::Subject;
use crate::catalog::{Code, Finding, Gvk, Need, Package, Range, Requirement, ValueExt, property};

const MAX_CONSTRAINT_BYTES: usize = 128 << 10;

pub fn check(subject: &mut Subject) {
    let name = &subject.bundle.name;
    for found in &subject.bundle.properties {
        let (problem, help) = match found.kind.as_str() {
            property::PACKAGE_REQUIRED => (
                package_fault(&found.to_value()),
                "write a range such as `>=1.0.0 <2.0.0`: with this one, OLM resolves nothing",
            ),
            property::GVK_REQUIRED => (
                api_fault(&found.to_value()),
                "state the API's group, version and kind",
            ),
            property::CONSTRAINT if found.value.len() > MAX_CONSTRAINT_BYTES => (
                Some("a constraint is larger than OLM's 128 KiB".to_owned()),
                "shorten it",
            ),
            property::CONSTRAINT => (
                constraint_fault(&found.to_value()),
                "correct it: with this one, OLM resolves nothing",
            ),
            property::GVK
                if found
                    .gvk(property::GVK)
                    .is_some_and(|api| api.version.is_empty() || api.kind.is_empty()) =>
            {
                let finding = Finding::error(
                    Code::InvalidMetadata,
                    format!(
                        "{name} provides an API whose version or kind is missing, or is not text"
                    ),
                );
                subject.report(
                    finding,
                    "state the API's group, version and kind",
                    found.origin.clone(),
                );
                continue;
            }
            _ => continue,
        };
        if let Some(problem) = problem {
            let finding = Finding::error(
                Code::InvalidDependency,
                format!("a dependency of {name} is not valid: {problem}"),
            );
            subject.report(finding, help, subject.bundle.origin_of(found));
        }
    }
}

fn package_fault(value: &Value) -> Option<String> {
    let (name, range) = (
        value["packageName"].text(),
        property::spelling(&value["versionRange"]),
    );
    if name.is_empty() {
        return Some("it names no package".to_owned());
    }
    range
        .parse::<Range>()
        .err()
        .map(|cause| format!("the range for {name}, `{range}`, does not parse: {cause}"))
}

fn api_fault(value: &Value) -> Option<String> {
    let api = Gvk::from(value);
    (api.version.is_empty() || api.kind.is_empty())
        .then(|| format!("the API `{api}` is incomplete"))
}

fn constraint_fault(value: &Value) -> Option<String> {
    let stated: Vec<&str> = ["cel", "package", "gvk", "all", "any", "not"]
        .into_iter()
        .filter(|key| !value[*key].is_null())
        .collect();
    match stated[..] {
        ["cel"] => value["cel"]["rule"]
            .text()
            .is_empty()
            .then(|| "a `cel` constraint has no rule".to_owned()),
        ["package"] => package_fault(&value["package"]),
        ["gvk"] => api_fault(&value["gvk"]),
        [compound] => value[compound]["constraints"]
            .items()
            .iter()
            .find_map(constraint_fault),
        _ => Some(
            "a constraint must hold exactly one of cel, package, gvk, all, any and not".to_owned(),
        ),
    }
}

/// Each distinct requirement, as the latest bundle with it states it.
pub fn needs(package: &Package) -> Vec<Need> {
    let (mut needs, mut seen) = (Vec::new(), HashSet::new());
    for bundle in package.bundles.iter().rev() {
        for found in bundle
            .properties
            .iter()
            .filter(|found| found.kind.ends_with(".required") && seen.insert(&found.value))
        {
            let Some(requirement) = found.requirement() else {
                continue;
            };
            let is_valid = match &requirement {
                Requirement::Api(_) => api_fault(&found.to_value()).is_none(),
                Requirement::Package { .. } => package_fault(&found.to_value()).is_none(),
            };
            let finding = Finding::warning(
                Code::UnmetDependency,
                format!("{} requires {requirement}, which this catalog does not hold", bundle.name),
            )
            .help(
                "add it, or make sure that another catalog in the cluster has it: OLM installs nothing until one does",
            );
            let finding = finding.at(bundle.origin_of(found)).in_bundle(&bundle.name);
            needs.extend(is_valid.then_some(Need {
                requirement,
                finding,
            }));
        }
    }
    needs
}
