//! Bundles that are too large for the way that OLM gets them.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::BundleCheck;
use crate::{
    catalog::{Bundle, MESSAGE_LIMIT},
    finding::{Code, Finding, Severity},
    wording,
};

/// OLM unpacks a bundle image into a ConfigMap, with each file gzipped.
const CONFIG_MAP_LIMIT: usize = 1 << 20;
const NEAR_CONFIG_MAP_LIMIT: usize = CONFIG_MAP_LIMIT * 85 / 100;

pub fn check(check: &mut BundleCheck) {
    let bundle = check.bundle;
    if let Some(finding) = install_plan_finding(bundle).or_else(|| image_finding(bundle)) {
        check.report_in_csv("/metadata/name", finding);
    }
}

fn install_plan_finding(bundle: &Bundle) -> Option<Finding> {
    if bundle.fits_install_plan() {
        return None;
    }
    // A message holds the CSV a second time, in a field of its own.
    let message_size = bundle.inline_size() + bundle.csv().map_or(0, |csv| csv.json.text().len());
    let effect = if message_size > MESSAGE_LIMIT {
        "; it is listed without them, to keep within OLM's 4 MiB messages"
    } else {
        ""
    };
    let message = format!(
        "{} cannot be installed inline: its InstallPlan takes about {}, and etcd stores 1.5 MiB{effect}",
        bundle.name,
        wording::size(bundle.install_plan_size())
    );
    let help = "add --slim to drop its CRDs' descriptions, or publish it with `olmcat image --bundle-image`";
    Some(Finding::error(Code::TooLarge, message).help(help))
}

fn image_finding(bundle: &Bundle) -> Option<Finding> {
    let size = packed_size(bundle).filter(|size| *size > NEAR_CONFIG_MAP_LIMIT)?;
    let (severity, verdict) = if size > CONFIG_MAP_LIMIT {
        (Severity::Error, "more than")
    } else {
        (Severity::Warning, "close to")
    };
    let message = format!(
        "{} takes {} gzipped, which is {verdict} the 1 MiB that OLM can unpack an image into",
        bundle.name,
        wording::size(size)
    );
    let help = "drop descriptions from its CRDs, or shrink its icon";
    Some(Finding::new(severity, Code::TooLarge, message).help(help))
}

/// Its size when gzipped. That is worked out only for an image that could be near the limit.
fn packed_size(bundle: &Bundle) -> Option<usize> {
    let texts = || bundle.manifests.iter().map(|manifest| manifest.json.text());
    if bundle.image.is_empty() || texts().map(str::len).sum::<usize>() < NEAR_CONFIG_MAP_LIMIT {
        return None;
    }
    let packed = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder
            .write_all(text.as_bytes())
            .and_then(|()| encoder.finish())
            .map(|bytes| bytes.len())
            .ok()
    };
    texts().map(packed).sum()
}
