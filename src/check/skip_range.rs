//! A skipRange must parse.

use std::collections::HashSet;

use crate::catalog::{Code, Edge, Finding, Package, Range};

pub fn check(package: &Package, findings: &mut Vec<Finding>) {
    let mut seen = HashSet::new();
    let entries = package.channels.iter().chain(&package.unserved_channels).flat_map(|channel| &channel.entries);
    for entry in entries.filter(|entry| !entry.skip_range.is_empty() && seen.insert((&entry.name, &entry.skip_range))) {
        if let Err(cause) = entry.skip_range.parse::<Range>() {
            let message =
                format!("the skipRange of {}, `{}`, is not a valid range: {cause}", entry.name, entry.skip_range);
            let finding = Finding::error(Code::InvalidSkipRange, message)
                .help("write it as `>=1.0.0 <1.2.0`: OLM ignores this one, and opm refuses the package");
            findings.push(finding.at(entry.origin_of(Edge::SkipRange)).in_bundle(&entry.name));
        }
    }
}
