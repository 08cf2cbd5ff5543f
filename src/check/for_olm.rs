//! Applies the rules to the bundles of a plan, where only what stops OLM is an error.

use std::collections::HashMap;

use rayon::prelude::*;

use super::{BundleCheck, Options, apply_rules, crds::Verdicts, image_fault};
use crate::{
    admission::ApiServer,
    catalog::{Bundle, Package},
    finding::{Code, Finding, Severity},
    kube::{Csv, Manifest, Target, csv::OPERATOR_NAMESPACE},
};

/// It keeps the verdicts on CRDs, which the versions of a package often share.
#[derive(Default)]
pub struct BundleRules(Verdicts);

impl BundleRules {
    /// Judges the CRDs that are to come, on all cores.
    pub fn prepare(&mut self, crds: &[&Manifest], target: &Target) {
        let server = ApiServer {
            release: target.release(),
            is_thorough: true,
        };
        let distinct: HashMap<_, _> = crds
            .par_iter()
            .map(|crd| (crd.json.digest(), crd))
            .collect();
        let verdicts = distinct
            .into_par_iter()
            .map(|(digest, crd)| (digest, server.crd(crd)));
        self.0.par_extend(verdicts);
    }

    /// The package need not hold any manifests. Every call must be for the same release.
    /// `namespace` is empty if the bundle should work in any.
    pub fn for_olm(
        &mut self,
        package: &Package,
        bundle: &Bundle,
        target: &Target,
        namespace: &str,
    ) -> Vec<Finding> {
        let options = Options {
            target: target.clone(),
            deep: true,
            notes: false,
        };
        let csv = package.csv_of(bundle);
        let fixed = csv
            .as_ref()
            .and_then(|csv| csv.view::<Csv>().value.annotation(OPERATOR_NAMESPACE));
        let is_at_home = fixed.is_some_and(|fixed| fixed == namespace && !fixed.is_empty());
        let mut check = BundleCheck::new(package, bundle, csv.as_ref(), &options);
        check.namespace = namespace;
        let mut findings = apply_rules(check, &mut self.0);
        findings.retain(|finding| finding.severity != Severity::Note);
        for finding in &mut findings {
            finding.package = Some(package.name.clone());
            if target.is_v1() && !finding.is_error() {
                continue;
            }
            if finding.code == Code::TooLarge && !bundle.fits_install_plan() {
                // A plan is about the bundle as these sources serve it, and not as an image made of it.
                finding.severity = Severity::Error;
                finding.help = Some("publish it as a bundle image, or serve it with --slim; then pass --allow too-large".into());
            } else if finding.code == Code::TakenForCopy
                && pointer_of(finding).ends_with(OPERATOR_NAMESPACE)
            {
                finding.severity = if is_at_home {
                    Severity::Warning
                } else {
                    Severity::Error
                };
            } else if !stops_olm(finding, bundle) {
                finding.severity = Severity::Warning;
            }
        }
        findings
    }
}

fn pointer_of(finding: &Finding) -> &str {
    finding.origin.as_ref().map_or("", |origin| &origin.pointer)
}

/// `validate` also gives errors for what only opm refuses, and for what installs and cannot work.
fn stops_olm(finding: &Finding, bundle: &Bundle) -> bool {
    let pointer = pointer_of(finding);
    match finding.code {
        Code::InvalidMetadata | Code::InvalidVersion | Code::NoDeployments => false,
        Code::InvalidName => !finding.stops_opm,
        Code::InvalidImage => needs_invalid_image(bundle),
        Code::OwnedCrdMissing => pointer.ends_with("/name") || is_awaited_version(pointer, bundle),
        _ => true,
    }
}

fn is_awaited_version(pointer: &str, bundle: &Bundle) -> bool {
    bundle
        .csv()
        .map(|csv| &csv.as_csv().value)
        .is_none_or(|csv| {
            let mut owned = csv.owned_crds();
            owned
                .any(|(place, entry)| pointer.ends_with(&(place + "/version")) && csv.awaits(entry))
        })
}

/// OLM pulls the bundle's image and waits for its pods, but never looks at a related image.
fn needs_invalid_image(bundle: &Bundle) -> bool {
    let csv = bundle.csv().map(|csv| &csv.as_csv().value);
    let containers = csv.into_iter().flat_map(Csv::containers);
    let mut images = containers.map(|(_, one)| one.image.as_deref().unwrap_or_default());
    let is_invalid = |image: &str| image_fault(image).is_some();
    images.any(|image| image.is_empty() || is_invalid(image))
        || (!bundle.image.is_empty() && is_invalid(&bundle.image))
}
