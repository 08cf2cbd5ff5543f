//! Bundles too large for the way that OLM gets them.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::Subject;
use crate::catalog::{Bundle, Code, Finding, MESSAGE_LIMIT, suggest};

/// OLM unpacks a bundle image into a ConfigMap, with each file gzipped.
const CONFIG_MAP_LIMIT: usize = 1 << 20;

pub fn check(subject: &mut Subject) {
    let bundle = subject.bundle;
    let name = &bundle.name;
    if !bundle.fits_install_plan() {
        let size = suggest::size(bundle.install_plan_size());
        let message_size =
            bundle.inline_size() + bundle.csv().map_or(0, |csv| csv.json.text().len());
        let effect = if message_size > MESSAGE_LIMIT {
            "; it is listed without them, to keep within OLM's 4 MiB messages"
        } else {
            ""
        };
        let message = format!(
            "{name} cannot be installed inline: its InstallPlan takes about {size}, and etcd stores 1.5 MiB{effect}"
        );
        let help = "add --slim to drop its CRDs' descriptions, or publish it with `olmcat image --bundle-image`";
        subject.report_in_csv(
            Finding::error(Code::TooLarge, message),
            help,
            "/metadata/name",
        );
    } else if let Some(size) =
        packed_size(bundle).filter(|size| *size > CONFIG_MAP_LIMIT * 85 / 100)
    {
        let (make, verdict): (fn(Code, String) -> Finding, _) = if size > CONFIG_MAP_LIMIT {
            (Finding::error, "more than")
        } else {
            (Finding::warning, "close to")
        };
        let message = format!(
            "{name} takes {} gzipped, which is {verdict} the 1 MiB that OLM can unpack an image into",
            suggest::size(size)
        );
        subject.report_in_csv(
            make(Code::TooLarge, message),
            "drop descriptions from its CRDs, or shrink its icon",
            "/metadata/name",
        );
    }
}

/// `None` unless it is pulled as an image and could be near the limit.
fn packed_size(bundle: &Bundle) -> Option<usize> {
    let texts = || bundle.manifests.iter().map(|manifest| manifest.json.text());
    if bundle.image.is_empty() || texts().map(str::len).sum::<usize>() < CONFIG_MAP_LIMIT * 85 / 100
    {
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
