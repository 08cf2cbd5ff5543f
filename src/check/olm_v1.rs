//! What OLM v1 refuses, beyond what OLM v0 does.

use std::collections::HashSet;

use super::Subject;
use crate::catalog::{Code, Finding, ValueExt, csv, is_dns_subdomain, property};

pub fn check(subject: &mut Subject) {
    if !subject.options.olm_v1 {
        return;
    }
    let (bundle, mut refusals) = (subject.bundle, Vec::new());
    let mut refuse =
        |what: &str, help: &'static str, origin| refusals.push((what.to_owned(), help, origin));
    if !csv::install_modes(subject.csv).contains(&"AllNamespaces") {
        refuse(
            "it does not support the AllNamespaces install mode",
            "support that mode: the others are behind a feature gate",
            subject.in_csv("/spec/installModes"),
        );
    }
    if let Some((pointer, _)) = subject.list("/spec/apiservicedefinitions/owned").next() {
        refuse(
            "it owns an APIService",
            "serve the API through a CRD, or install it with OLM v0",
            subject.in_csv(pointer),
        );
    }
    let is_dependency = |kind: &str| {
        [
            property::PACKAGE_REQUIRED,
            property::GVK_REQUIRED,
            property::CONSTRAINT,
        ]
        .contains(&kind)
    };
    if let Some(found) = bundle
        .properties
        .iter()
        .find(|found| is_dependency(&found.kind))
    {
        refuse(
            "it declares dependencies",
            "remove them, and tell users what to install first",
            bundle.origin_of(found),
        );
    }
    for manifest in bundle
        .manifests
        .iter()
        .filter(|manifest| manifest.kind() == "Subscription")
    {
        refuse(
            "it holds a Subscription",
            "remove it, and tell users what to install first",
            manifest.origin.at("/kind"),
        );
    }
    let (mut deployments, mut definitions, mut webhooks, mut converted) = (
        HashSet::new(),
        HashSet::new(),
        HashSet::new(),
        HashSet::new(),
    );
    for (pointer, _) in subject
        .deployments()
        .filter(|(_, deployment)| !deployments.insert(deployment["name"].text()))
    {
        refuse(
            "two deployments have one name",
            "rename one",
            subject.in_csv(pointer),
        );
    }
    for definition in subject
        .crds()
        .filter(|definition| !definitions.insert(definition.name()))
    {
        refuse(
            "it holds a CRD twice",
            "keep one",
            definition.origin.at("/metadata/name"),
        );
    }
    for (pointer, webhook) in subject.list("/spec/webhookdefinitions") {
        let (name, origin) = (webhook["generateName"].text(), || subject.in_csv(&pointer));
        if !is_dns_subdomain(name.trim_end_matches('-'))
            || !webhooks.insert((webhook["type"].text(), name))
        {
            refuse(
                "a webhook's generateName is repeated or is no DNS name",
                "give each webhook its own lower-case name",
                origin(),
            );
        }
        if webhook["rules"]
            .items()
            .iter()
            .flat_map(|rule| rule["apiGroups"].items())
            .any(|group| *group == "olm.operatorframework.io")
        {
            refuse(
                "a webhook covers OLM's own API group",
                "remove that group from its rules",
                origin(),
            );
        }
        for name in webhook["conversionCRDs"].items().iter().map(ValueExt::text) {
            let is_owned = subject
                .list("/spec/customresourcedefinitions/owned")
                .any(|(_, api)| api["name"] == name);
            let keeps_unknown = subject.crds().any(|definition| {
                definition.name() == name
                    && definition.outline()["spec"]["preserveUnknownFields"] == true
            });
            if !is_owned || !converted.insert(name) || keeps_unknown {
                refuse(
                    &format!("the conversion webhook for {name} is not allowed"),
                    "a converted CRD must be owned, claimed once, and without preserveUnknownFields",
                    origin(),
                );
            }
        }
    }
    for (what, help, origin) in refusals {
        subject.report(
            Finding::error(
                Code::OlmV1,
                format!("OLM v1 refuses {}: {what}", bundle.name),
            ),
            help,
            origin,
        );
    }
}
