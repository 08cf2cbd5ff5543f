//! Bundles that are too large for the way that OLM gets them.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::BundleCheck;
use crate::{
    catalog::{Bundle, MESSAGE_LIMIT},
    finding::{Code, Finding, Severity},
    wording,
};

/// OLM unpacks a bundle image into a ConfigMap, with each file gzipped and then in base64.
const CONFIG_MAP_LIMIT: usize = 1 << 20;
const NEAR_CONFIG_MAP_LIMIT: usize = CONFIG_MAP_LIMIT * 85 / 100;

const SHRINK_IT: &str = "drop descriptions from its CRDs, or shrink its icon";
const SLIM_OR_PUBLISH_IT: &str =
    "add --slim to drop its CRDs' descriptions, or publish it with `olmcat image --bundle-image`";

pub fn check(check: &mut BundleCheck) {
    let bundle = check.bundle;
    // A bundle folder normally becomes an image, but every command other than `validate` is about
    // to serve it inline.
    let is_folder = bundle.annotations_origin.is_some();
    let may_become_image = check.options.deep && is_folder;
    let finding = if !bundle.image.is_empty() {
        image_finding(bundle)
    } else if bundle.fits_install_plan() {
        None
    } else if may_become_image {
        Some(folder_finding(bundle))
    } else {
        Some(install_plan_finding(bundle))
    };
    if let Some(finding) = finding {
        check.report_in_csv("/metadata/name", finding);
    }
}

/// Judges a bundle folder that is too large to be installed inline.
fn folder_finding(bundle: &Bundle) -> Finding {
    let name = &bundle.name;
    let plan = wording::size(bundle.install_plan_size());
    let inline = format!("its InstallPlan takes about {plan}, and etcd stores 1.5 MiB");
    if let Some(size) = packed_size_above(bundle, CONFIG_MAP_LIMIT) {
        let message = format!(
            "{name} can be installed neither inline nor from an image: {inline}; \
             gzipped and in base64 it takes {}, and OLM unpacks an image into 1 MiB",
            wording::size(size)
        );
        return Finding::error(Code::TooLarge, message).help(SHRINK_IT);
    }
    let message =
        format!("{name} installs from an image, but not inline from `olmcat serve`: {inline}");
    Finding::warning(Code::TooLarge, message).help(SLIM_OR_PUBLISH_IT)
}

fn install_plan_finding(bundle: &Bundle) -> Finding {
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
    Finding::error(Code::TooLarge, message).help(SLIM_OR_PUBLISH_IT)
}

/// Judges a bundle that OLM is to unpack from an image.
pub fn image_finding(bundle: &Bundle) -> Option<Finding> {
    let size = packed_size_above(bundle, NEAR_CONFIG_MAP_LIMIT)?;
    let (severity, verdict) = if size > CONFIG_MAP_LIMIT {
        (Severity::Error, "more than")
    } else {
        (Severity::Warning, "close to")
    };
    let message = format!(
        "{} takes {} gzipped and in base64, which is {verdict} the 1 MiB that OLM can unpack an image into",
        bundle.name,
        wording::size(size)
    );
    Some(Finding::new(severity, Code::TooLarge, message).help(SHRINK_IT))
}

/// Its size in the ConfigMap, if that is above `limit`.
fn packed_size_above(bundle: &Bundle, limit: usize) -> Option<usize> {
    let texts = || bundle.manifests.iter().map(|manifest| manifest.json.text());
    let size_at = |level| texts().map(|text| packed_size(text, level)).sum::<usize>();
    // Each measure is slower and smaller than the one before, and most bundles need only the first.
    if in_base64(texts().map(str::len).sum()) <= limit || size_at(Compression::fast()) <= limit {
        return None;
    }
    let size = size_at(Compression::default());
    (size > limit).then_some(size)
}

fn packed_size(text: &str, level: Compression) -> usize {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    let packed = encoder
        .write_all(text.as_bytes())
        .and_then(|()| encoder.finish());
    in_base64(packed.map_or(text.len(), |bytes| bytes.len()))
}

fn in_base64(bytes: usize) -> usize {
    bytes.div_ceil(3) * 4
}
