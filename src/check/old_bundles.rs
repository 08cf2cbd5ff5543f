//! Tells which findings are about bundles that no cluster still installs or passes through.

use std::collections::HashSet;

use crate::{
    catalog::{Bundle, Package},
    finding::{Code, Finding},
    kube::{Manifest, Target},
};

/// Sets [`Finding::is_about_old_bundle`] in the findings about `package`.
pub fn mark_old(package: &Package, target: &Target, findings: &mut [Finding]) {
    let old = old_bundles(package, target);
    for finding in findings {
        let bundle = finding.bundle.as_deref();
        finding.is_about_old_bundle |= !finding.is_error()
            && !reaches_beyond_its_bundle(&finding.code)
            && bundle.is_some_and(|name| old.contains(name));
    }
}

/// These say why users are stuck or a bundle is out of reach, whichever bundle they name.
fn reaches_beyond_its_bundle(code: &Code) -> bool {
    matches!(
        code,
        Code::MultipleHeads
            | Code::Cycle
            | Code::Stranded
            | Code::DroppedFromChannel
            | Code::ReplacesMissing
            | Code::MissingBundle
            | Code::NoChannel
            | Code::DuplicateName
            | Code::DuplicateVersion
            | Code::InvalidSkipRange
            | Code::SkipRangeTooWide
            | Code::Downgrade
            // It names only the latest of the bundles that have the dependency.
            | Code::UnmetDependency
    )
}

fn old_bundles<'a>(package: &'a Package, target: &Target) -> HashSet<&'a str> {
    let mut heads = HashSet::new();
    let mut upgraded_to = HashSet::new();
    for channel in package.all_channels() {
        let graph = channel.graph();
        heads.extend(graph.heads().into_iter().map(|entry| &entry.name));
        let mut chain = graph.chain();
        // A channel without a single head has no chain yet, and any entry may come to lie on it.
        if chain.is_empty() {
            chain.extend(&channel.entries);
        }
        upgraded_to.extend(chain.into_iter().map(|entry| &entry.name));
    }
    let is_old = |bundle: &&Bundle| {
        let mut manifests = bundle.manifests.iter();
        !heads.contains(&bundle.name)
            && (!upgraded_to.contains(&bundle.name)
                || manifests.any(|manifest| has_removed_api(manifest, target)))
    };
    let old = package.all_bundles().filter(is_old);
    old.map(|bundle| bundle.name.as_str()).collect()
}

fn has_removed_api(manifest: &Manifest, target: &Target) -> bool {
    let is_gone = |removed| target.kube_version.is_none_or(|release| release >= removed);
    manifest.removed_in().is_some_and(is_gone)
}
