//! API versions that a cluster lacks, and the oldest cluster that a CSV accepts.

use super::Subject;
use crate::catalog::{
    Code, Finding, Manifest, ValueExt,
    kube::{self, KubeVersion},
    property::spelling,
    typed_version,
};

pub fn check(subject: &mut Subject) {
    let minimum = min_kube_version(subject);
    for manifest in &subject.bundle.manifests {
        if let Some(finding) = api_version(subject, manifest, minimum) {
            subject
                .findings
                .push(finding.at(manifest.origin.at("/apiVersion")));
        }
    }
}

fn min_kube_version(subject: &mut Subject) -> Option<KubeVersion> {
    let (name, text) = (
        &subject.bundle.name,
        spelling(&subject.csv["spec"]["minKubeVersion"]),
    );
    if text.is_empty() {
        return None;
    }
    let Some(version) = typed_version(&text) else {
        let finding = Finding::error(
            Code::MinKubeVersion,
            format!(
                "OLM cannot read the minKubeVersion of {name}, {text}, so the CSV stays Pending"
            ),
        );
        subject.report_in_csv(
            finding,
            "write three numbers, such as 1.27.0",
            "/spec/minKubeVersion",
        );
        return None;
    };
    if let Some(target) = subject
        .options
        .kube_version
        .filter(|target| (version.major, version.minor) > (1, target.0))
    {
        let finding = Finding::error(
            Code::MinKubeVersion,
            format!(
                "{name} asks for Kubernetes {text} or later, so on {target} the CSV stays Pending"
            ),
        );
        subject.report_in_csv(
            finding,
            "install an older version, or upgrade the cluster",
            "/spec/minKubeVersion",
        );
    }
    Some(KubeVersion(version.minor))
}

fn api_version(
    subject: &Subject,
    manifest: &Manifest,
    minimum: Option<KubeVersion>,
) -> Option<Finding> {
    let (kind, stated) = (manifest.kind(), manifest.outline()["apiVersion"].text());
    let newest = kube::lifetimes(kind)
        .next()
        .filter(|_| !stated.is_empty())?;
    let holder = format!("{} holds a {kind} of {stated}", subject.bundle.name);
    let Some(own) = kube::lifetimes(kind).find(|known| known.api_version == stated) else {
        // OLM creates RBAC objects through typed clients, whatever version they state.
        let make = if kind.contains("Role") {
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
    let finding = match (subject.options.kube_version, own.removed) {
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
    let target = subject.options.kube_version;
    let fitting =
        kube::lifetimes(kind).find(|known| target.is_none_or(|target| known.includes(target)));
    let flag = target.map_or("X.Y".to_owned(), |target| target.to_string());
    Some(finding.help(match fitting {
        Some(fitting) => format!(
            "use {}, or let olmcat convert it: add --kube-version {flag} to `serve` or `image`",
            fitting.api_version
        ),
        None => "this kind needs a later cluster".to_owned(),
    }))
}
