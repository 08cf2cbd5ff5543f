//! What OLM v1 refuses, beyond what OLM v0 does.

use std::collections::HashSet;

use super::BundleCheck;
use crate::{
    catalog::Bundle,
    finding::{Code, Finding},
    kube::{Csv, is_dns_subdomain},
};

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    if check.options.target.olm_v1 {
        check_features(check, csv);
        check_dependencies(check);
        check_repeated_names(check, csv);
        check_webhooks(check, csv);
    }
}

fn refused(bundle: &Bundle, reason: &str, help: &str) -> Finding {
    let message = format!("OLM v1 refuses {}: {reason}", bundle.name);
    Finding::error(Code::OlmV1, message).help(help)
}

fn check_features(check: &mut BundleCheck, csv: &Csv) {
    const MODES: &str = "/spec/installModes";
    if !csv.install_modes().contains(&"AllNamespaces") && !check.csv_has_wrong_type_in(MODES) {
        let reason = "it does not support the AllNamespaces install mode";
        let help = "support that mode: the others are behind a feature gate";
        check.report_in_csv(MODES, refused(check.bundle, reason, help));
    }
    if !csv.spec.api_services.owned.is_empty() {
        let help = "serve the API through a CRD, or install it with OLM v0";
        let finding = refused(check.bundle, "it owns an APIService", help);
        check.report_in_csv("/spec/apiservicedefinitions/owned/0", finding);
    }
}

fn check_dependencies(check: &mut BundleCheck) {
    let bundle = check.bundle;
    if let Some(dependency) = bundle.properties.iter().find(|found| found.is_dependency()) {
        let help = "remove them, and tell users what to install first";
        let finding = refused(bundle, "it declares dependencies", help);
        check.report(finding.at(bundle.origin_of(dependency)));
    }
    for manifest in &bundle.manifests {
        if manifest.kind() == "Subscription" {
            let help = "remove it, and tell users what to install first";
            check.report_in(
                manifest,
                "/kind",
                refused(bundle, "it holds a Subscription", help),
            );
        }
    }
}

fn check_repeated_names(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    let mut deployments = HashSet::new();
    for (pointer, deployment) in csv.deployments() {
        if !deployments.insert(&deployment.name) {
            let finding = refused(bundle, "two deployments have one name", "rename one");
            check.report_in_csv(pointer, finding);
        }
    }
    let mut crds = HashSet::new();
    for crd in bundle.crds() {
        if !crds.insert(crd.name()) {
            let finding = refused(bundle, "it holds a CRD twice", "keep one");
            check.report_in(crd, "/metadata/name", finding);
        }
    }
}

fn check_webhooks(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    let mut names = HashSet::new();
    let mut converted = HashSet::new();
    for (pointer, webhook) in csv.webhooks() {
        let name = &webhook.generate_name;
        if !is_dns_subdomain(name.trim_end_matches('-')) || !names.insert((&webhook.kind, name)) {
            let reason = "a webhook's generateName is repeated or is no DNS name";
            let help = "give each webhook its own lower-case name";
            check.report_in_csv(&pointer, refused(bundle, reason, help));
        }
        if webhook
            .groups()
            .any(|group| group == "olm.operatorframework.io")
        {
            let reason = "a webhook covers OLM's own API group";
            let help = "remove that group from its rules";
            check.report_in_csv(&pointer, refused(bundle, reason, help));
        }
        let mut resources = webhook
            .rules
            .iter()
            .flat_map(|rule| rule.resources.iter().flatten());
        if webhook
            .groups()
            .any(|group| group == "admissionregistration.k8s.io")
            && resources.any(|name| name.contains("webhookconfiguration"))
        {
            let reason = "a webhook covers webhook configurations";
            check.report_in_csv(
                &pointer,
                refused(bundle, reason, "remove them from its rules"),
            );
        }
        for name in &webhook.conversion_crds {
            let keeps_unknown_fields = bundle.crds().any(|crd| {
                crd.name() == name && crd.as_crd().value.spec.preserve_unknown_fields == Some(true)
            });
            if !csv.owns_crd(name) || !converted.insert(name) || keeps_unknown_fields {
                let reason = format!("the conversion webhook for {name} is not allowed");
                let help = "a converted CRD must be owned, claimed once, and without preserveUnknownFields";
                check.report_in_csv(&pointer, refused(bundle, &reason, help));
            }
        }
    }
}
