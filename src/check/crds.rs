//! A bundle's CRDs must be valid, and must be the ones that its CSV owns.

use std::collections::HashMap;

use rustls_pki_types::{CertificateDer, pem::PemObject};

use super::BundleCheck;
use crate::{
    admission::Verdict,
    finding::{Code, Finding},
    json::{Decoded, located},
    kube::{Crd, Csv, Manifest, data::decode_base64},
    wording,
};

const VERSIONS: &str = "/spec/versions";
const OWNED: &str = "/spec/customresourcedefinitions/owned";
const FIRST_TO_CHECK_CA_BUNDLES: u64 = 31;

/// The verdict on each distinct CRD of a package, whose versions often share one.
pub type Verdicts = HashMap<blake3::Hash, Verdict>;

pub fn check(check: &mut BundleCheck, verdicts: &mut Verdicts) {
    for manifest in check.bundle.crds() {
        let known = verdicts.entry(manifest.json.digest());
        let verdict = known.or_insert_with(|| check.api_server().crd(manifest));
        check.report_verdict(manifest, Code::InvalidCrd, verdict);
        if verdict.refusals.is_empty()
            && let Some(csv) = check.csv()
        {
            check_is_owned(check, csv, manifest);
        }
    }
    if check.options.deep {
        check_names_are_free(check);
        check_ca_bundles(check);
    }
    if let Some(csv) = check.csv()
        && check.has_all_objects()
    {
        check_owned_are_present(check, csv);
    }
}

/// A cluster stores a CRD with a name that another one of its group has, but never serves it.
fn check_names_are_free(check: &mut BundleCheck) {
    let mut owners = HashMap::new();
    for manifest in check.bundle.crds() {
        let crd = &manifest.as_crd().value;
        let clash = crd.claimed_names().into_iter().find_map(|name| {
            let owner = *owners
                .entry((&crd.spec.group, name.clone()))
                .or_insert(manifest.name());
            (owner != manifest.name()).then_some((name, owner))
        });
        if let Some((name, owner)) = clash {
            let message = format!(
                "{} takes the name {name}, which {owner} has too, so a cluster serves only one of them and the install never ends",
                check.describe(manifest)
            );
            let help = "give each CRD of a group its own kind, plural, singular and short names";
            check.report_in(
                manifest,
                "/spec/names",
                Finding::error(Code::InvalidCrd, message).help(help),
            );
        }
    }
}

/// A cluster stores such a CRD too, and never serves it. OLM would set a real value only afterwards.
fn check_ca_bundles(check: &mut BundleCheck) {
    if check.options.target.release().0 < FIRST_TO_CHECK_CA_BUNDLES {
        return;
    }
    for manifest in check.bundle.crds() {
        let text = manifest.as_crd().value.conversion_ca_bundle();
        let pem = text
            .and_then(|text| decode_base64(text).ok())
            .unwrap_or_default();
        if !pem.is_empty() && !CertificateDer::pem_slice_iter(&pem).any(|found| found.is_ok()) {
            let message = format!(
                "{} has a caBundle that holds no certificate, so Kubernetes 1.{FIRST_TO_CHECK_CA_BUNDLES} and later never serve it, and the install never ends",
                check.describe(manifest)
            );
            let finding = Finding::error(Code::InvalidCaBundle, message)
                .help("remove the placeholder: OLM sets the caBundle by itself");
            check.report_in(
                manifest,
                "/spec/conversion/webhook/clientConfig/caBundle",
                finding,
            );
        }
    }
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
        let versions = named.iter().flat_map(|crd| crd.as_crd().value.versions());
        let is_defined = versions
            .clone()
            .any(|version| version.name == owned.version);
        let served = versions.filter(|version| version.served);
        let served: Vec<String> = served.map(|version| version.name).collect();
        let is_awaited = csv.awaits(owned);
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
        } else if !served.is_empty()
            && !served.contains(&owned.version)
            && (is_awaited || !is_defined)
        {
            let effect = if is_awaited {
                "the CSV stays Pending"
            } else {
                "opm refuses the bundle"
            };
            let message = format!(
                "{} owns version {:?} of {name}, which the CRD does not serve, so {effect}",
                bundle.name, owned.version
            );
            let help = format!("own a version that it serves: {}", wording::list(served));
            (pointer + "/version", message, help)
        } else if let Some(kind) = other_kind(named[0], &owned.kind) {
            let message = format!(
                "{} owns the kind {:?} of {name}, but the CRD defines {kind}, so opm refuses the bundle",
                bundle.name, owned.kind
            );
            (pointer + "/kind", message, format!("write {kind}"))
        } else {
            continue;
        };
        if !check.csv_has_wrong_type_in(&place) {
            let mut finding = Finding::error(Code::OwnedCrdMissing, message).help(help);
            if !named.is_empty() {
                finding = check.only_for_v0(finding);
            }
            check.report_in_csv(place, finding);
        }
    }
}

/// The kind that the CRD defines, if it defines one and that is not the `owned` one.
fn other_kind<'a>(crd: &'a Manifest, owned: &str) -> Option<&'a str> {
    let kind = &crd.as_crd().value.spec.names.kind;
    (!kind.is_empty() && kind != owned).then_some(kind)
}
