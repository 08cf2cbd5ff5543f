//! Gives lines to findings that were made from an index, which knows only the file of each manifest.

use super::{Request, Result, request::Found};
use crate::{
    catalog::Bundle,
    finding::{Finding, Origin},
};

impl Request {
    /// The index must have been built from this request. The packages at fault are read again.
    pub fn locate(&self, findings: &mut [Finding]) -> Result<()> {
        let lacks_line = |finding: &Finding| {
            let pointer = finding.origin.as_ref().map(|origin| &*origin.pointer);
            finding.excerpt.is_none() && pointer.is_some_and(|pointer| !pointer.is_empty())
        };
        if !findings.iter().any(lacks_line) {
            return Ok(());
        }
        let Found { sources, overlays } = self.find_packages()?;
        let published = sources.package_sources.iter().map(|source| (source, false));
        for (source, is_overlay) in published.chain(overlays.iter().map(|source| (source, true))) {
            let is_about_it =
                |one: &Finding| lacks_line(one) && one.package.as_ref() == Some(&source.name);
            if !findings.iter().any(is_about_it) {
                continue;
            }
            let bundles = match is_overlay {
                true => source
                    .read_overlay()
                    .0
                    .into_iter()
                    .map(|(bundle, _)| bundle)
                    .collect(),
                false => source.read().0.bundles,
            };
            for finding in findings.iter_mut().filter(|one| is_about_it(one)) {
                finding.origin = full_origin(finding, &bundles).or(finding.origin.take());
            }
            source.locate(findings);
        }
        Ok(())
    }
}

/// A finding about an object that the bundle does not ship, such as a Deployment, points into the CSV.
fn full_origin(finding: &Finding, bundles: &[Bundle]) -> Option<Origin> {
    let (stored, name) = (finding.origin.as_ref()?, finding.bundle.as_ref()?);
    let bundle = bundles.iter().find(|bundle| bundle.name == *name)?;
    let object = finding.object.as_ref();
    let shipped = object.and_then(|object| bundle.object(&object.kind, &object.name));
    let whole = &shipped.or(bundle.csv())?.origin;
    (whole.file == stored.file).then(|| whole.at(&stored.pointer))
}
