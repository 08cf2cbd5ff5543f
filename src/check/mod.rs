//! Rules over a package. They never change it and do not know where it came from.

mod skip_range;

use crate::catalog::{Finding, Package};

/// What the catalog is checked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub kube_version: Option<crate::catalog::kube::KubeVersion>,
    pub olm_v1: bool,
    pub notes: bool,
}

/// Every finding about a settled package, its unserved channels and bundles included.
pub fn package(package: &Package, _options: &Options) -> Vec<Finding> {
    let mut findings = Vec::new();
    skip_range::check(package, &mut findings);
    findings
}
pub fn needs(_package: &Package) -> Vec<crate::catalog::Need> {
    Vec::new()
}
