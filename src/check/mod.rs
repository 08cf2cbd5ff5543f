//! The rules that `validate` applies to a package, with one file for each family.
//!
//! A rule never changes the package and does not know where it came from. It gives an error for what
//! OLM or opm would refuse, could not work, or strands users. It gives a warning for what works,
//! though probably not as meant, and a note for a matter of style.

mod apis;
mod bundle_check;
mod copies;
mod crds;
mod csv;
mod dependencies;
mod dropped_keys;
mod edges;
mod for_olm;
mod heads;
mod images;
mod names;
mod objects;
mod old_bundles;
mod olm_v1;
mod openshift;
mod practice;
mod presentation;
mod properties;
mod references;
mod rights;
mod size;
mod webhooks;
mod workloads;

use std::collections::HashSet;

use self::bundle_check::BundleCheck;
pub use self::{
    dependencies::needs, for_olm::BundleRules, images::image_fault, old_bundles::mark_old,
    olm_v1::weigh_strays, openshift::max_openshift_version, size::image_finding as size_as_image,
};
use crate::{
    catalog::{Bundle, Package},
    finding::Finding,
    kube::{Csv, Target},
};

/// What the catalog is checked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub target: Target,
    /// Whether the rules that take time run too. They would slow `serve` and `index`.
    pub deep: bool,
    /// Whether matters of style are reported.
    pub notes: bool,
}

/// These run once for each package.
const PACKAGE_RULES: &[fn(&Package, &Options, &mut Vec<Finding>)] = &[
    names::check_package,
    olm_v1::check_package,
    edges::check_package,
    heads::check_package,
    presentation::check_package,
    practice::check_package,
];

/// These run for each bundle.
const BUNDLE_RULES: &[fn(&mut BundleCheck)] = &[
    names::check,
    images::check,
    dependencies::check,
    properties::check,
    |check| check.under_v0(size::check),
    olm_v1::check_bundle,
    objects::check,
    apis::check,
];

/// These run for each bundle that has a CSV, or the metadata to make one from.
const CSV_RULES: &[fn(&mut BundleCheck, &Csv)] = &[
    csv::check,
    |check, csv| check.under_v0(|check| copies::check(check, csv)),
    workloads::check,
    webhooks::check,
    olm_v1::check,
    presentation::check,
    practice::check,
];

/// These run for the same bundles, but only in a deep check.
const DEEP_RULES: &[fn(&mut BundleCheck, &Csv)] = &[
    csv::check_as_object,
    webhooks::check_configurations,
    apis::check_add_ons,
    dropped_keys::check_csv,
    images::check_operands,
    openshift::check,
    references::check,
    rights::check,
];

/// Every finding about a settled package, its unserved channels and bundles included.
pub fn package(package: &Package, options: &Options) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rule in PACKAGE_RULES {
        rule(package, options, &mut findings);
    }
    let heads: HashSet<&str> = package
        .channels
        .iter()
        .filter_map(|channel| Some(&*channel.graph().head()?.name))
        .collect();
    let mut crd_verdicts = crds::Verdicts::default();
    for bundle in package.all_bundles() {
        // Making a CSV from every bundle's metadata would slow each start, and OLM shows only heads.
        let is_csv_wanted = bundle.csv().is_some()
            || heads.contains(&*bundle.name)
            || *options != Options::default();
        let csv_text = is_csv_wanted.then(|| package.csv_of(bundle)).flatten();
        let check = BundleCheck::new(package, bundle, csv_text.as_ref(), options);
        findings.extend(apply_rules(check, &mut crd_verdicts));
    }
    findings
}

/// The findings about one bundle alone. The package need not hold any manifests.
pub fn bundle(package: &Package, bundle: &Bundle, options: &Options) -> Vec<Finding> {
    let csv_text = package.csv_of(bundle);
    let check = BundleCheck::new(package, bundle, csv_text.as_ref(), options);
    apply_rules(check, &mut crds::Verdicts::default())
}

fn apply_rules(mut check: BundleCheck, crd_verdicts: &mut crds::Verdicts) -> Vec<Finding> {
    for rule in BUNDLE_RULES {
        rule(&mut check);
    }
    crds::check(&mut check, crd_verdicts);
    if let Some(csv) = check.csv() {
        let deep_rules = if check.options.deep { DEEP_RULES } else { &[] };
        for rule in CSV_RULES.iter().chain(deep_rules) {
            rule(&mut check, csv);
        }
    }
    check.finish()
}
