//! API versions that a cluster lacks, and the oldest cluster that a CSV accepts.

use super::BundleCheck;
use crate::{
    catalog::typed_version,
    finding::{Code, Finding},
    json::located,
    kube::{Csv, Gvk, Knowledge, KubeVersion, Manifest, Olm, apis::Absence, kinds, release},
};

const MIN_KUBE_VERSION: &str = "/spec/minKubeVersion";

pub fn check(check: &mut BundleCheck) {
    let minimum = min_kube_version(check);
    for manifest in &check.bundle.manifests {
        if let Some(finding) = api_version(check, manifest, minimum) {
            check.report_in(manifest, "/apiVersion", finding);
        }
    }
}

/// Checks the CSV's `minKubeVersion`, and returns it if OLM can read it.
fn min_kube_version(check: &mut BundleCheck) -> Option<KubeVersion> {
    let name = &check.bundle.name;
    let text = check.csv()?.spec.min_kube_version.as_deref();
    let text = text.filter(|text| !text.is_empty())?;
    let Some(version) = typed_version(text) else {
        let message = format!(
            "OLM cannot read the minKubeVersion of {name}, {text}, so the CSV stays Pending"
        );
        let finding = Finding::error(Code::MinKubeVersion, message)
            .help("write three numbers, such as 1.27.0");
        check.report_in_csv(MIN_KUBE_VERSION, check.only_for_v0(finding));
        return None;
    };
    let patch = check.options.target.kube_patch;
    if let Some(target) = check.options.target.kube_version
        && (version.major, version.minor, version.patch) > (1, target.0, patch.unwrap_or(u64::MAX))
    {
        let target = patch.map_or(target.to_string(), |patch| format!("{target}.{patch}"));
        let message = format!(
            "{name} asks for Kubernetes {text} or later, so on {target} the CSV stays Pending"
        );
        let finding = Finding::error(Code::MinKubeVersion, message)
            .help("install an older version, or upgrade the cluster");
        check.report_in_csv(MIN_KUBE_VERSION, check.only_for_v0(finding));
    }
    Some(KubeVersion(version.minor))
}

/// `minimum` is the oldest release that the CSV accepts.
fn api_version(
    check: &BundleCheck,
    manifest: &Manifest,
    minimum: Option<KubeVersion>,
) -> Option<Finding> {
    let kind = manifest.kind();
    let stated = manifest.api_version();
    let newest = release::lifetimes(kind)
        .next()
        .filter(|_| !stated.is_empty())?;
    let holder = format!("{} holds a {kind} of {stated}", check.bundle.name);
    // OLM v0 creates RBAC objects as v1, whatever version they state.
    let is_converted = kinds::is_rbac(kind) && !check.options.target.is_v1();
    let Some(own) = manifest.lifetime() else {
        let make = if is_converted {
            Finding::warning
        } else {
            Finding::error
        };
        return Some(
            make(
                Code::ApiNotServed,
                format!("{holder}, which is not a version of that built-in kind"),
            )
            .help(format!("use {}", newest.api_version)),
        );
    };
    let finding = match (check.options.target.kube_version, own.removed) {
        _ if is_converted => return None,
        (Some(target), _) if own.includes(target) => return None,
        (Some(target), _) if target < own.since => Finding::error(
            Code::ApiNotServed,
            format!(
                "{holder}, which Kubernetes serves only from {}; on {target} the install fails",
                own.since
            ),
        ),
        (Some(target), Some(removed)) => Finding::error(
            Code::ApiNotServed,
            format!(
                "{holder}, which was removed in Kubernetes {removed}; on {target} the install fails"
            ),
        ),
        (None, Some(removed)) if minimum.is_some_and(|minimum| minimum >= removed) => {
            Finding::error(
                Code::ApiNotServed,
                format!(
                    "{holder}, which was removed in Kubernetes {removed}, and its minKubeVersion rules out every earlier cluster"
                ),
            )
        }
        (None, Some(removed)) => Finding::warning(
            Code::ApiNotServed,
            format!(
                "{holder}, which was removed in Kubernetes {removed}; on later clusters the install fails"
            ),
        ),
        (_, None) => return None,
    };
    let target = check.options.target.kube_version;
    let fitting =
        release::lifetimes(kind).find(|known| target.is_none_or(|target| known.includes(target)));
    let flag = target.map_or("X.Y".to_owned(), |target| target.to_string());
    Some(finding.help(match fitting {
        Some(fitting) => format!(
            "use {}, or let olmcat convert it: add --kube-version {flag} to `serve` or `image`",
            fitting.api_version
        ),
        None => "this kind needs a later cluster".to_owned(),
    }))
}

/// Checks the APIs that the bundle needs from the cluster, and that [`check`] has no releases for.
pub fn check_add_ons(check: &mut BundleCheck, csv: &Csv) {
    let name = &check.bundle.name;
    for manifest in &check.bundle.manifests {
        let kind = manifest.kind();
        if kinds::is_from_add_on(kind) && !manifest.api_version().is_empty() {
            let api = Gvk::of_object(manifest.api_version(), kind);
            let need = format!("{name} holds a {kind} of {}", manifest.api_version());
            if let Some(finding) = absent_api(check, &api, &need, "the install fails") {
                check.report_in(manifest, "/apiVersion", finding);
            }
        }
    }
    for (pointer, api) in located("/spec/nativeAPIs", &csv.spec.native_apis) {
        let need = format!("{name} requires the native API {api}");
        if !check.csv_has_wrong_type_in(&pointer)
            && let Some(finding) = absent_api(check, api, &need, "the CSV stays Pending")
        {
            check.report_in_csv(pointer, check.only_for_v0(finding));
        }
    }
}

/// `need` starts the message, and `effect` ends it.
pub fn absent_api(check: &BundleCheck, api: &Gvk, need: &str, effect: &str) -> Option<Finding> {
    let target = &check.options.target;
    let is_named = target.kube_version.is_some();
    let is_rough = target.knowledge == Knowledge::Rough;
    let mut resolved = check
        .bundle
        .provided_apis()
        .chain(check.bundle.required_apis());
    let (finding, help) = match target.absence_of(api)? {
        // OLM installs a provider of the group first, which brings its other kinds too.
        Absence::AddOn
            if is_rough && !target.is_v1() && resolved.any(|other| other.group == api.group) =>
        {
            return None;
        }
        Absence::AddOn if is_rough && !is_named && !check.options.notes => return None,
        Absence::AddOn => {
            let message = format!("{need}, which only an add-on brings; without that {effect}");
            let make = match (is_rough, is_named) {
                (true, false) => Finding::note,
                (true, true) | (false, false) => Finding::warning,
                (false, true) => Finding::error,
            };
            let advice = match target.olm {
                Olm::V0 => "require the API in metadata/dependencies.yaml",
                Olm::V1 => "tell users to install that first",
            };
            let help = format!(
                "{advice}, or remove it; if the cluster has it, add --api-versions {}/{}",
                api.group, api.version
            );
            (make(Code::ApiNotServed, message), help)
        }
        Absence::Release(cause) => {
            let message = format!("{need}, {cause}; without it {effect}");
            let make = if is_named {
                Finding::error
            } else {
                Finding::warning
            };
            (
                make(Code::ApiNotServed, message),
                "use an API that the cluster serves, or install what brings this one".to_owned(),
            )
        }
        Absence::Unknown(cause) => {
            let message = format!("{need}, {cause}, so {effect}");
            let help = "correct its group, version and kind; the group of the core API is \"\"";
            (Finding::error(Code::ApiNotServed, message), help.to_owned())
        }
    };
    Some(finding.help(help))
}
