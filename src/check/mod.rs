//! The rules that `validate` applies to a package, with one file for each family.
//!
//! A rule never changes the package and does not know where it came from. It gives an error for what
//! OLM or opm would refuse, could not work, or strands users. It gives a warning for what works,
//! though probably not as meant, and a note for a matter of style.

mod apis;
mod bundle_check;
mod crds;
mod csv;
mod dependencies;
mod edges;
mod heads;
mod images;
mod names;
mod objects;
mod olm_v1;
mod practice;
mod presentation;
mod properties;
mod size;
mod webhooks;
mod workloads;

use std::collections::HashSet;

use self::bundle_check::BundleCheck;
pub use self::{dependencies::needs, images::image_fault};
use crate::{
    catalog::Package,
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
    size::check,
    objects::check,
    apis::check,
    crds::check,
];

/// These run for each bundle that has a CSV, or the metadata to make one from.
const CSV_RULES: &[fn(&mut BundleCheck, &Csv)] = &[
    csv::check,
    workloads::check,
    webhooks::check,
    olm_v1::check,
    presentation::check,
    practice::check,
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
    for bundle in package.all_bundles() {
        // Making a CSV from every bundle's metadata would slow each start, and OLM shows only heads.
        let is_csv_wanted = bundle.csv().is_some()
            || heads.contains(&*bundle.name)
            || *options != Options::default();
        let csv_text = is_csv_wanted.then(|| package.csv_of(bundle)).flatten();
        let mut check = BundleCheck::new(package, bundle, csv_text.as_ref(), options);
        for rule in BUNDLE_RULES {
            rule(&mut check);
        }
        if let Some(csv) = check.csv() {
            for rule in CSV_RULES {
                rule(&mut check, csv);
            }
        }
        findings.extend(check.finish());
    }
    findings
}
